"""Recognising the row of totals that people put below a table."""

import re
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from posteriori.data.files import cells, numbers
from posteriori.data.files.layout import Row, column_of
from posteriori.runtime.errors import warn

_LABEL = re.compile(r"(?i:(?:grand )?tota(?:ls?|le|al|ux)|sum(?:me|ma|a)?|gesamt\w*|итого|合[計计]) ?:?")
_ROUNDING = 1e-3


def is_totals_row(row: Row, first_rows: Sequence[Row]) -> bool:
    """Whether a row is a label such as Total and then numbers, one as large as the first rows' sum."""
    filled = [position for position, cell in enumerate(row) if cell]
    if len(filled) < 2 or not _LABEL.fullmatch(row[filled[0]]):
        return False
    label, *figures = filled
    above = [other for other in first_rows if other != row]
    if row[label] in column_of(above, label) or any(row[at][:1].isalpha() for at in figures):
        return False
    return any(_sums(row[at], column_of(above, at), mark) for at in figures for mark in ".,")


def _sums(cell: str, column: list[str], decimal: str) -> bool:
    values = numbers.read(cells.trimmed(pa.array([cell, *column], pa.string())), decimal)
    total, parts = values[0].as_py(), values[1:]
    if total is None or pc.not_equal(parts, 0).true_count < 2:
        return False
    subtotal = pc.sum(parts).as_py()
    if pc.min(parts).as_py() < 0:
        return abs(total - subtotal) <= _ROUNDING * abs(subtotal)
    return total >= (1 - _ROUNDING) * subtotal


def tell_of_totals(place: str) -> None:
    warn(f"{place} holds totals, so it is not read as a row.")
