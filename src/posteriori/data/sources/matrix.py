"""A table that is one dense two-dimensional array."""

from collections.abc import Iterable, Iterator
from typing import Any, Self

import numpy as np

from posteriori.data.parsing.columns import holds_plain_numbers, plain, plain_floats
from posteriori.data.sources.coded import Coded, own_codes
from posteriori.data.sources.table import TILE_CELLS, Table, Tile
from posteriori.runtime.jit import kernel
from posteriori.runtime.lanes import prefetch
from posteriori.runtime.records import Array, Name, Names

_ALL = slice(0, None)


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

    def _rows(self, rows: Any) -> Self:
        if isinstance(rows, slice) or not self._is_worth_a_kernel(rows):
            values = self.values[rows]
        else:
            values = np.empty((len(rows), self.values.shape[1]), self.values.dtype)
            _take_rows(self.values, rows, values)
        return self._like(values=values, row_count=len(values))

    def _is_worth_a_kernel(self, rows: Array) -> bool:
        is_large = len(rows) * self.values.shape[1] > TILE_CELLS // 4
        return is_large and holds_plain_numbers(self.values) and self.values.flags.c_contiguous

    def _select(self, columns: Names) -> Any:
        """An index for the columns, which is a slice, and so copies nothing, if they are side by side."""
        if columns == self.names:
            return _ALL
        at = [self.positions[name] for name in columns]
        return slice(at[0], at[-1] + 1) if at == list(range(at[0], at[-1] + 1)) else at

    def numbers(self, columns: Names, *, whole_rows: bool = False) -> Any:
        if self.values.dtype in (np.float64, np.float32) and isinstance(at := self._select(columns), slice):
            return [Tile(_ALL, _ALL, self.values if at is _ALL else self.values[:, at])]
        return super().numbers(columns, whole_rows=whole_rows)

    def stored_numbers(self, columns: Names) -> Iterable[Tile]:
        if not holds_plain_numbers(self.values):
            return self.numbers(columns)
        if isinstance(at := self._select(columns), slice):
            return [Tile(_ALL, _ALL, self.values if at is _ALL else self.values[:, at])]
        height = max(1, TILE_CELLS // len(at))
        runs = (slice(top, top + height) for top in range(0, self.row_count, height))
        return (Tile(rows, _ALL, self.values[rows].take(at, axis=1)) for rows in runs)

    def gather(self, columns: Names) -> Array:
        if self.values.dtype.kind in "fiubO":
            at = self._select(columns)
            if (numbers := plain_floats(self.values if at is _ALL else self.values[:, at])) is not None:
                return numbers
        # Column by column, dates are converted and bad cells are named.
        return super().gather(columns)

    def row_categories(self, columns: Names) -> list[Any]:
        if self.values.dtype.kind not in "Ofiu":
            return super().row_categories(columns)
        return list(map(plain, self.values[0, self._select(columns)].tolist()))

    def categories(self, columns: Names, room: int) -> Iterator[Coded]:
        if isinstance(at := self._select(columns), slice) and (coded := own_codes(self.values[:, at], room)):
            return iter([coded])
        return super().categories(columns, room)


@kernel
def _take_rows(values: Array, rows: Array, taken: Array) -> None:
    """NumPy waits for each row to come from memory before it asks for the next."""
    for at in range(len(rows)):
        ahead, row = rows[min(at + 12, len(rows) - 1)], rows[at]
        for column in range(0, min(values.shape[1], 128), 8):
            prefetch(values, ahead, column)
        for column in range(values.shape[1]):
            taken[at, column] = values[row, column]
