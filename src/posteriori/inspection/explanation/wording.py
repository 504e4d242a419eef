"""Names, values and evidence in plain words."""

import datetime
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from posteriori.data.parsing import columns as cells
from posteriori.runtime.records import Array

MOST_DAYS = 100_000  # from 1970, either way, for a number to be shown as a date
_LARGEST_FACTOR = 1_000_000
_FEW_CELLS = 16  # are written one by one; of more, each distinct value is written once
_EPOCH = datetime.datetime(1970, 1, 1)


def one_line(text: str) -> str:
    """With spaces for line breaks, and for the codes that would steer a terminal."""
    if text.isprintable():
        return text
    return " ".join("".join(character if character.isprintable() else " " for character in text).split())


def shorten(name: object, longest: int = 36) -> str:
    """On one line, and cut in the middle, since long names often differ only at the end."""
    text, tail = one_line(str(name)), longest // 3
    return text if len(text) <= longest else f"{text[: longest - tail - 1]}…{text[-tail:]}"


def column_title(name: object) -> str:
    return one_line(name) if isinstance(name, str) else f"column {name}"


def class_title(label: object) -> str:
    """A bare number would read as an amount."""
    is_number = isinstance(label, int | float) and not isinstance(label, bool)
    return f"class {label}" if is_number else one_line(str(label))


def cell_texts(column: cells.Column, rows: Array, *, is_date: bool) -> list[str | None]:
    """Some cells of a column as a person would write them, with None for a missing one."""
    if len(rows) <= _FEW_CELLS and not is_date:
        few = (
            column[rows].tolist() if isinstance(column, np.ndarray) else [column[row].as_py() for row in rows]
        )
        return [None if value is None else value_text(value) for value in map(cells.plain, few)]
    column = cells.take(column, rows)
    codes, values = cells.categories_of(cells.numbers_of(column) if is_date else column)
    write: Callable[[Any], str] = value_text
    if is_date:
        write = span_text if _holds_spans(column) else date_text
    return np.array([*map(write, values), None], object)[codes].tolist()


def _holds_spans(column: cells.Column) -> bool:
    """Durations or times of day."""
    if isinstance(column, np.ndarray) and column.dtype != object:
        return column.dtype.kind == "m"
    cells_in_order = column if isinstance(column, np.ndarray) else (cell.as_py() for cell in column)
    first_known = next((cell for cell in cells_in_order if not pd.isna(cell)), None)
    return isinstance(first_known, datetime.timedelta | datetime.time)


def span_text(days: float) -> str:
    return str(datetime.timedelta(seconds=round(days * cells.SECONDS_A_DAY)))


def date_text(days: float) -> str:
    if abs(days) >= MOST_DAYS:
        return f"{days:.4g} days"
    return str(_EPOCH + datetime.timedelta(seconds=round(days * cells.SECONDS_A_DAY))).removesuffix(
        " 00:00:00"
    )


def value_text(value: Any) -> str:
    if isinstance(value, str):
        return shorten(value, 48)
    if isinstance(value, bool):
        return str(value)
    if 1e5 <= abs(value) < 1e15:
        return f"{value:,.0f}"
    return f"{value:.6g}" if abs(value) < 10_000 else f"{value:,.7g}"  # no comma, since it may be a year


def factor_text(log_odds: float) -> str:
    if log_odds > math.log(_LARGEST_FACTOR):
        return f"over {_LARGEST_FACTOR:,}x"
    factor = math.exp(log_odds)
    decimals = sum(factor < bound for bound in (10, 1.1, 1.01))  # enough to tell it from 1
    return f"{factor:,.{decimals}f}x"


def share_text(share: float) -> str:
    """Nothing is rounded to none or to all."""
    if 0 < share < 0.001:
        return f"{share:.2%}" if share >= 0.0001 else "under 0.01%"
    return "over 99.9%" if 0.9995 <= share < 1 else f"{share:.1%}"


def amount_text(weight: float) -> str:
    """A number of rows, which may be weighted."""
    return f"{weight:,.0f}" if weight == round(weight) or weight > 100 else f"{weight:.3g}"


def counted(count: float, noun: str, plural: str = "") -> str:
    return f"{count:,.0f} {noun if count == 1 else plural or noun + 's'}"
