"""Rows in memory. A table is a source, and it is also what every batch of any source is."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from posteriori.data.parsing import columns as cells
from posteriori.data.sources.coded import Coded, own_codes
from posteriori.data.sources.source import Request, Source
from posteriori.runtime.errors import DataError
from posteriori.runtime.kinds import Kind
from posteriori.runtime.records import Array, Name, Names
from posteriori.runtime.threads import row_ranges

TILE_CELLS = 2**19  # copies are made in pieces of this size, which stay in the cache
STRIP = 64
LARGEST = 1e150  # the square of anything larger overflows
_FIT_ROWS = 2**19
_THREAD_CELLS = 2**18  # less work than this is not worth a thread


class Tile(NamedTuple):
    """A rectangle of numbers, and where it lies among the rows and the columns asked for."""

    rows: slice
    columns: slice
    values: Any


def _position(row: int) -> str:
    return f"row {row + 1} (position {row})"


class Table(Source):
    """Columns of equal length, read as numbers, categories or strings."""

    row_count: int
    start = 0  # the position of the first row within the whole source
    partition = 0  # in a cluster, positions count from the start of each partition
    earlier_rows = 0  # in the partitions before this one, if the request asked for that
    _fewest_rows = 64
    kept: Any = None  # see Request
    side_arrays: Mapping[str, cells.Column]
    place: Callable[[int], str] = staticmethod(_position)

    def __len__(self) -> int:
        return self.row_count

    @abstractmethod
    def column(self, name: Name) -> cells.Column: ...

    @abstractmethod
    def _rows(self, rows: slice | Array) -> Self: ...

    @cached_property
    def positions(self) -> Any:
        return (
            self.names if isinstance(self.names, range) else {name: at for at, name in enumerate(self.names)}
        )

    def _like(self, **changes: Any) -> Self:
        twin = object.__new__(type(self))
        twin.__dict__ = self.__dict__ | changes
        return twin

    def slice(self, start: int, stop: int) -> Self:
        if start == 0 and stop >= self.row_count:
            return self
        part = self._rows(slice(start, min(stop, self.row_count)))
        if self.kept is not None:
            part.kept = self.kept[start:stop]
        part.start, part.place = self.start + start, lambda row: self.place(start + row)
        return part

    def take(self, rows: Array) -> Self:
        part = self._rows(rows)
        part.place = lambda row: self.place(int(rows[row]))
        return part

    def renamed(self, names: Names) -> Self:
        twin = self._like(names=names)
        twin.__dict__.pop("positions", None)
        return twin

    def preview(self, columns: Names) -> "Table":
        return self

    def kind(self, name: Name) -> Kind:
        return cells.kind_of(self.column(name))

    def cells_per_row(self, width: int) -> int:
        """Roughly what it costs to read ``width`` columns of one row."""
        return max(1, width)

    def batches(self, request: Request) -> Iterator["Table"]:
        for rows in self._cuts(request):
            yield self.slice(rows.start, rows.stop)

    def _cuts(self, request: Request) -> "list[Any]":
        if request.even_batches:
            size = max(4096, 2**23 // self.cells_per_row(len(self.names)))
            return [slice(top, top + size) for top in range(0, self.row_count, size)]
        count, cost = self.row_count, self.cells_per_row(len(request.columns)) + request.scores
        size = _FIT_ROWS if not request.scores else max(self._fewest_rows, 4 * TILE_CELLS // cost)
        if count > size * len(cuts := row_ranges(count, max(1, _THREAD_CELLS // cost))):
            parts = -(-count // (size * len(cuts))) * len(cuts)
            return [slice(count * part // parts, count * (part + 1) // parts) for part in range(parts)]
        return cuts if count else []

    def numbers(self, columns: Names, *, whole_rows: bool = False) -> Iterator[Tile]:
        """The columns as float64 or float32, NaN for blanks, in tiles of any memory layout."""
        strips = max(1, TILE_CELLS // STRIP // self.row_count)
        width = len(columns) if whole_rows else min(len(columns), strips * STRIP)
        height = max(TILE_CELLS // width, 256)
        for top in range(0, self.row_count, height):
            part = self.slice(top, top + height)
            for left in range(0, len(columns), width):
                values = part.gather(columns[left : left + width])
                yield Tile(slice(top, top + height), slice(left, left + width), values)

    def gather(self, columns: Names) -> Array:
        """The columns as one new float64 matrix."""
        values = np.empty((len(columns), self.row_count))
        for row, name in zip(values, columns, strict=True):
            try:
                row[:] = cells.numbers_of(self.column(name))
            except cells.UnreadableCell as cell:
                raise DataError(
                    f"Column {name!r} should hold numbers, but {self.place(cell.row)} has {cell.value!r}. "
                    "Correct the cell or leave it blank."
                ) from None
        return values.T

    def stored_numbers(self, columns: Names) -> Iterable[Tile]:
        """As ``numbers``, except that whole numbers may keep their type."""
        return self.numbers(columns)

    def categories(self, columns: Names, room: int) -> Iterator[Coded]:
        """The columns in order. Whole numbers are their own codes if that takes no more than ``room`` levels."""
        for name in columns:
            column = self.column(name)
            if isinstance(column, np.ndarray) and (coded := own_codes(column[:, None], room)):
                yield coded
                continue
            codes, levels = cells.categories_of(column)
            if cells.holds_infinity(levels):
                self.check_numbers([name])
            yield Coded(codes.astype(np.int32, copy=False)[:, None], [levels])

    def row_categories(self, columns: Names) -> list[Any]:
        """The categories of a table that has one row, with None for a blank."""
        coded = (cells.categories_of(self.column(name)) for name in columns)
        return [None if codes[0] < 0 else levels[codes[0]] for codes, levels in coded]

    def check_numbers(self, columns: Names, *, counts: bool = False, weights: Array | None = None) -> None:
        """Raise for the first cell that is infinite or, among counts, negative.

        Kernels only notice that something is wrong. This slower search then finds it.
        """
        faults = []
        for rows, strip, values in self._entries(columns):
            bad = (np.abs(values, dtype=np.float64) > LARGEST) | (counts & (values < 0))
            first = np.flatnonzero(bad if weights is None else bad & (weights[rows] > 0))[:1]
            faults += [(int(rows[at]), int(strip[at]), float(values[at])) for at in first]
        if not faults:
            return
        row, column, value = min(faults)
        found = f"Column {columns[column]!r} has {value:g} in {self.place(row)}."
        if np.isinf(value):
            raise DataError(f"{found} Infinity is not a missing value: correct the cell or leave it blank.")
        if abs(value) > LARGEST:
            raise DataError(f"{found} Numbers past {LARGEST:g} are too large to compute with: rescale it.")
        raise DataError(f"Negative values in data cannot be counts. {found} Correct it, or use Gaussian().")

    def _entries(self, columns: Names) -> Iterator[tuple[Array, Array, Array]]:
        """Rows, columns and values of the cells that are negative or huge, row by row."""
        for rows, strip, values in self.numbers(columns):
            at = np.nonzero((values < 0) | (values > np.float64(LARGEST)))
            yield at[0] + rows.start, at[1] + strip.start, values[at]
