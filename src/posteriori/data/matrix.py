"""A table that is one dense two-dimensional array."""

from collections.abc import Iterable, Iterator
from typing import Any, Self

import numpy as np

from posteriori.data.coded import Coded, own_codes
from posteriori.data.columns import holds_plain_numbers, plain
from posteriori.data.table import Table, Tile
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
        values = self.values[rows]
        return self._like(values=values, row_count=len(values))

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
        if holds_plain_numbers(self.values) and isinstance(at := self._select(columns), slice):
            return [Tile(_ALL, _ALL, self.values[:, at])]
        return self.numbers(columns)

    def gather(self, columns: Names) -> Array:
        if self.values.dtype.kind in "fiubO":
            try:
                return self.values[:, self._select(columns)].astype(np.float64)
            except (TypeError, ValueError, OverflowError):
                pass  # column by column, dates are converted and bad cells are named
        return super().gather(columns)

    def only_row(self, columns: Names) -> list[Any] | None:
        if self.row_count > 1 or self.values.dtype != object:
            return None
        return [plain(self.values[0, self.positions[name]]) for name in columns]

    def categories(self, columns: Names, room: int) -> Iterator[Coded]:
        if isinstance(at := self._select(columns), slice) and (coded := own_codes(self.values[:, at], room)):
            return iter([coded])
        return super().categories(columns, room)
