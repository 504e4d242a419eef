"""Reading columns as counts."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from posteriori.data.sparse import Entries, SparseMatrix
from posteriori.data.table import LARGEST, Table
from posteriori.runtime.errors import ParameterError
from posteriori.runtime.jit import kernel
from posteriori.runtime.records import Array, Names, Record, offsets_of

_DENSE_CELLS = 2**16
_SPARSE_ENTRIES = 2**16


class Counted(NamedTuple):
    """Valid counts for some rows and columns. A blank counts as 0, and is also listed in ``blanks``."""

    rows: slice
    columns: slice
    counts: Any  # a matrix, or Entries
    blanks: Entries | None = None


class Counter(Record):
    """Turns a table into counts of a fixed list of things."""

    columns: Names

    def __len__(self) -> int:
        raise NotImplementedError

    def count(self, table: Table, weights: Array | None = None) -> Iterator[Counted]:
        """Rows whose weight is 0 are not checked."""
        raise NotImplementedError


class ColumnCounts(Counter):
    """Columns that already hold counts. With ``above``, a value counts 1 if it is above that, else 0."""

    above: float | None = None
    signed: bool = False

    def __len__(self) -> int:
        return len(self.columns)

    def count(self, table: Table, weights: Array | None = None) -> Iterator[Counted]:
        rule = (np.nan if self.above is None else float(self.above), -LARGEST if self.signed else 0.0)
        for piece, sound in (
            self._sparse(table, rule) if isinstance(table, SparseMatrix) else self._dense(table, rule)
        ):
            if not sound:
                table.check_numbers(self.columns, counts=not self.signed, weights=weights)
            yield piece

    def _dense(self, table: Table, rule: tuple[float, float]) -> Iterator[tuple[Counted, bool]]:
        for rows, strip, values in table.numbers(self.columns):
            height = max(64, _DENSE_CELLS // values.shape[1])
            for top in range(0, len(values), height):
                part = values[top : top + height]
                counts = np.empty(part.shape)
                blank, invalid = _clean(part, counts, *rule)
                blanks = _blank_entries(len(part), *np.isnan(part).nonzero()) if blank else None
                own = slice(rows.start + top, rows.start + top + len(part))
                yield Counted(own, strip, counts, blanks), not invalid

    def _sparse(self, table: SparseMatrix, rule: tuple[float, float]) -> Iterator[tuple[Counted, bool]]:
        if rule[0] < 0:
            raise ParameterError("A sparse matrix cannot be binarized below 0: every 0 would become a 1.")
        height = max(1, _SPARSE_ENTRIES // table.cells_per_row(0))
        for rows, entries in table.entries(self.columns):
            for top in range(0, len(entries.starts) - 1, height):
                part = entries._replace(starts=entries.starts[top : top + height + 1]).trimmed()
                counts = np.empty(len(part.values))
                blank, invalid = _clean(part.values.reshape(1, -1), counts.reshape(1, -1), *rule)
                own = slice(rows.start + top, rows.start + top + len(part.starts) - 1)
                at = np.isnan(part.values) if blank else None
                blanks = (
                    _blank_entries(own.stop - own.start, part.rows()[at], part.columns[at]) if blank else None
                )
                yield Counted(own, slice(0, None), part._replace(values=counts), blanks), not invalid


def _blank_entries(height: int, rows: Array, columns: Array) -> Entries:
    return Entries(
        offsets_of(np.bincount(rows, minlength=height)), columns.astype(np.int32), np.ones(len(rows))
    )


@kernel
def _clean(values: Array, counts: Array, above: float, lowest: float) -> tuple[int, int]:
    """Copy the valid values as counts, and say how many were blank and how many invalid."""
    blank = other = 0
    for row in range(values.shape[0]):
        for column in range(values.shape[1]):
            value = np.float64(values[row, column])
            valid = (value >= lowest) & (value <= LARGEST)
            blank += value != value
            other += not valid
            count = value if above != above else np.float64(value > above)
            counts[row, column] = count if valid else 0.0
    return blank, other - blank
