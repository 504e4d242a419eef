"""A table that is one dense two-dimensional array."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Self

import numpy as np

from posteriori.data.parsing.columns import Column, holds_plain_numbers, plain, plain_floats
from posteriori.data.parsing.in_memory import plain_row
from posteriori.data.sources.coded import Coded, as_codes
from posteriori.data.sources.frame import with_columns
from posteriori.data.sources.source import Request
from posteriori.data.sources.table import TILE_CELLS, Table, Tile
from posteriori.runtime.jit import kernel
from posteriori.runtime.kinds import Kind
from posteriori.runtime.lanes import prefetch
from posteriori.runtime.records import Array, Name, Names

_ALL = slice(0, None)
FEW_ROWS = 16  # a loop over their cells is quicker than a parser's calls for each column
_ROWS_AHEAD = 12  # about as many loads as a core can have under way
_CACHE_LINE = 8  # numbers
_PREFETCHED_COLUMNS = 128  # beyond these, the processor sees for itself what is coming
_FEWEST_TILE_ROWS = 64


class Matrix(Table):
    """A NumPy array of numbers, or of objects of any kind."""

    def __init__(self, values: Array, names: Names | None = None) -> None:
        self.values = values
        self.row_count = len(values)
        self.named = names is not None
        self.names = range(values.shape[1]) if names is None else names

    @property
    def is_numeric(self) -> bool:
        return self.values.dtype.kind in "fiu"

    def column(self, name: Name) -> Array:
        return self.values[:, self.positions[name]]

    def _rows(self, rows: slice | Array) -> Self:
        if isinstance(rows, slice) or not self._is_worth_a_kernel(rows):
            values = self.values[rows]
        else:
            values = np.empty((len(rows), self.values.shape[1]), self.values.dtype)
            _take_rows(self.values, rows, values)
        return self._like(values=values, row_count=len(values))

    def _is_worth_a_kernel(self, rows: Array) -> bool:
        is_large = len(rows) * self.values.shape[1] > TILE_CELLS // 4
        return is_large and holds_plain_numbers(self.values) and self.values.flags.c_contiguous

    def _with_columns(self, changed: Mapping[Name, Column]) -> Table:
        return with_columns(self, changed)

    def parsed(self, request: Request) -> Table:
        conventions, stored = self.conventions, self.values.dtype.kind
        if (
            conventions.missing
            or self.overrides.missing
            or (conventions.lost_to_pandas and self.is_from_pandas)
        ):
            return super().parsed(request)
        if stored in "fiub" and not (request.kinds and Kind.DATE in request.kinds.values()):
            return self
        if stored != "O" or self.row_count > FEW_ROWS or self.overrides.decimal:
            return super().parsed(request)
        for row in self.values.tolist():
            parsed_row = plain_row(row, self.names, request.kind_of_each, conventions)
            if parsed_row is row:
                continue
            # Several rows of strings may between them prove a convention.
            if parsed_row is None or self.row_count > 1:
                return super().parsed(request)
            return self._like(values=np.fromiter(parsed_row, object, len(row))[None])
        return self

    def _select(self, columns: Names) -> slice | list[int]:
        """An index for the columns, which is a slice, and so copies nothing, if they are side by side."""
        if columns == self.names:
            return _ALL
        positions = [self.positions[name] for name in columns]
        first, last = positions[0], positions[-1]
        return slice(first, last + 1) if positions == list(range(first, last + 1)) else positions

    def _selected(self, index: slice | list[int]) -> Array:
        return self.values if index is _ALL else self.values[:, index]

    def numbers(self, columns: Names, *, whole_rows: bool = False) -> Iterable[Tile]:
        if self.values.dtype in (np.float64, np.float32):
            index = self._select(columns)
            if isinstance(index, slice):
                return [Tile(_ALL, _ALL, self._selected(index))]
            return self._tiles_of(index)
        return super().numbers(columns, whole_rows=whole_rows)

    def stored_numbers(self, columns: Names) -> Iterable[Tile]:
        if not holds_plain_numbers(self.values):
            return self.numbers(columns)
        index = self._select(columns)
        if isinstance(index, slice):
            return [Tile(_ALL, _ALL, self._selected(index))]
        return self._tiles_of(index)

    def _tiles_of(self, index: list[int]) -> Iterator[Tile]:
        """Copies of columns that lie apart, small enough to be still in the cache when they are used."""
        positions = np.array(index, np.uint64)
        height = max(_FEWEST_TILE_ROWS, TILE_CELLS // 8 // len(index))
        for top in range(0, self.row_count, height):
            rows = slice(top, top + height)
            part = self.values[rows]
            if part.flags.c_contiguous and self.values.size > TILE_CELLS // 4:
                values = np.empty((len(part), len(index)), part.dtype)
                _take_columns(part, positions, values)
            else:
                values = part[:, index]
            yield Tile(rows, _ALL, values)

    def gather(self, columns: Names) -> Array:
        if self.values.dtype.kind in "fiubO":
            numbers = plain_floats(self._selected(self._select(columns)))
            if numbers is not None:
                return numbers
        # Column by column, dates are converted and bad cells are named.
        return super().gather(columns)

    def row_categories(self, columns: Names) -> list[Any]:
        if self.values.dtype.kind not in "Ofiu":
            return super().row_categories(columns)
        return list(map(plain, self.values[0, self._select(columns)].tolist()))

    def categories(self, columns: Names, room: int) -> Iterator[Coded]:
        index = self._select(columns)
        if isinstance(index, slice) and (coded := as_codes(self._selected(index), room)):
            return iter([coded])
        return super().categories(columns, room)


@kernel
def _take_rows(values: Array, rows: Array, taken: Array) -> None:
    """NumPy waits for each row to come from memory before it asks for the next."""
    for index in range(len(rows)):
        upcoming = rows[min(index + _ROWS_AHEAD, len(rows) - 1)]
        for column in range(0, min(values.shape[1], _PREFETCHED_COLUMNS), _CACHE_LINE):
            prefetch(values, upcoming, column)
        row = rows[index]
        for column in range(values.shape[1]):
            taken[index, column] = values[row, column]


@kernel
def _take_columns(values: Array, columns: Array, taken: Array) -> None:
    for row in range(len(values)):
        for index in range(len(columns)):
            taken[row, index] = values[row, columns[index]]
