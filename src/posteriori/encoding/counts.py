"""Reading columns as counts."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from posteriori.data.sources.sparse import Entries, SparseMatrix
from posteriori.data.sources.table import LARGEST, Table
from posteriori.runtime.errors import ParameterError
from posteriori.runtime.jit import inlined, kernel
from posteriori.runtime.lanes import Lanes, at_least, is_above, prefetch_item, spread
from posteriori.runtime.records import Array, Names, Record, offsets_of

_PIECE_CELLS = 2**16  # cleaned at a time, so that the copy stays in the cache
_ENTRIES_AHEAD = np.uint64(512)  # a page of values, since the processor itself does not fetch across pages
_CACHE_LINE = np.uint64(8)  # values


class Rule(NamedTuple):
    """How a stored value becomes a count. Values outside ``lowest`` to ``LARGEST`` are not valid."""

    above: float = np.nan  # unless NaN, a value counts 1 if it is above this, and 0 otherwise
    lowest: float = -LARGEST


AS_THEY_ARE = Rule()


class Counted(NamedTuple):
    """Valid counts for some rows and columns. A missing cell counts as 0, and is listed in ``missing``."""

    rows: slice
    columns: slice
    counts: Any  # a matrix or Entries, or from as_stored also ColumnEntries
    missing: Entries | None = None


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

    @cached_property
    def rule(self) -> Rule:
        return Rule(np.nan if self.above is None else float(self.above), -LARGEST if self.signed else 0.0)

    def count(self, table: Table, weights: Array | None = None) -> Iterator[Counted]:
        pieces = self._sparse(table) if isinstance(table, SparseMatrix) else self._dense(table)
        for piece, is_sound in pieces:
            if not is_sound:
                table.check_numbers(self.columns, counts=not self.signed, weights=weights)
            yield piece

    def _dense(self, table: Table) -> Iterator[tuple[Counted, bool]]:
        for rows, strip, values in table.stored_numbers(self.columns):
            height = max(16, _PIECE_CELLS // values.shape[1])
            for top in range(0, len(values), height):
                part = values[top : top + height]
                counts = np.empty(part.shape)
                missing_count, invalid_count = _clean(part, counts, *self.rule)
                missing = _missing_entries(len(part), *np.isnan(part).nonzero()) if missing_count else None
                run = slice(rows.start + top, rows.start + top + len(part))
                yield Counted(run, strip, counts, missing), not invalid_count

    def _sparse(self, table: SparseMatrix) -> Iterator[tuple[Counted, bool]]:
        if self.rule.above < 0:
            raise ParameterError("A sparse matrix cannot be binarized below 0: every 0 would become a 1.")
        height = max(1, _PIECE_CELLS // table.cells_per_row(0))
        for rows, entries in table.entries(self.columns):
            for top in range(0, len(entries.starts) - 1, height):
                part = entries._replace(starts=entries.starts[top : top + height + 1]).trimmed()
                counts = np.empty(len(part.values))
                as_one_row = part.values.reshape(1, -1), counts.reshape(1, -1)
                missing_count, invalid_count = _clean(*as_one_row, *self.rule)
                row_count, missing = len(part.starts) - 1, None
                if missing_count:
                    is_missing = np.isnan(part.values)
                    missing = _missing_entries(row_count, part.rows()[is_missing], part.columns[is_missing])
                run = slice(rows.start + top, rows.start + top + row_count)
                yield Counted(run, slice(0, None), part._replace(values=counts), missing), not invalid_count


def as_stored(counter: Counter, table: Table) -> tuple[Iterable[Counted], Rule] | None:
    """The table's own values and the rule for them, for kernels that clean and check as they go.

    Such a kernel gives up at a missing or invalid value, and its caller then starts afresh with ``count``.
    """
    if type(counter) is not ColumnCounts:
        return None
    if not isinstance(table, SparseMatrix):
        return (Counted(*tile) for tile in table.stored_numbers(counter.columns)), counter.rule
    if counter.rule.above < 0:
        return None
    runs = table.stored_entries(counter.columns, summed=counter.above is not None)
    return (Counted(rows, slice(0, None), entries) for rows, entries in runs), counter.rule


@inlined
def is_valid(value: float, lowest: float) -> bool:
    return (value >= lowest) & (value <= LARGEST)


@inlined
def are_valid(entries: Entries, start: np.uint64, stop: np.uint64, lowest: float) -> bool:
    """Check one row's values, in a loop with no branch, and ask memory for the entries that lie ahead."""
    values, columns = entries.values, entries.columns
    for entry in range(start + _ENTRIES_AHEAD, stop + _ENTRIES_AHEAD, _CACHE_LINE):
        prefetch_item(values, entry)
        prefetch_item(columns, entry)
    all_valid = True
    for entry in range(start, stop):
        all_valid &= is_valid(values[entry], lowest)
    return all_valid


@inlined
def counted(value: float, above: float) -> float:
    return np.float64(value) if np.isnan(above) else np.float64(value > above)


@inlined
def counted_lanes(values: Lanes, above: float) -> Lanes:
    return values if np.isnan(above) else is_above(values, spread(above))


@inlined
def excess(values: Lanes, lowest: float) -> Lanes:
    """0 in the lanes that are valid, and something positive or NaN in the others."""
    return at_least(at_least(values - spread(LARGEST), spread(lowest) - values), spread(0.0))


def _missing_entries(height: int, rows: Array, columns: Array) -> Entries:
    starts = offsets_of(np.bincount(rows, minlength=height))
    return Entries(starts, columns.astype(np.int32), np.ones(len(rows)))


@kernel
def _clean(values: Array, counts: Array, above: float, lowest: float) -> tuple[int, int]:
    """Copy the valid values as counts, and say how many were missing and how many invalid."""
    missing = not_valid = 0
    for row in range(values.shape[0]):
        for column in range(values.shape[1]):
            value = np.float64(values[row, column])
            missing += np.isnan(value)
            not_valid += not is_valid(value, lowest)
            counts[row, column] = counted(value, above) if is_valid(value, lowest) else 0.0
    return missing, not_valid - missing
