"""A table that is one dense two-dimensional array."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from posteriori.data.columns import plain
from posteriori.data.table import Coded, Table, Tile
from posteriori.runtime.jit import kernel
from posteriori.runtime.records import Array, Name, Names

SMALL_CODES = 256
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

    def categories(self, columns: Names) -> Iterator[Coded]:
        if (
            self.is_numeric
            and self.values.dtype != np.float16
            and isinstance(at := self._select(columns), slice)
        ):
            codes = self.values[:, at]
            # Small whole numbers, which is what encoders produce, are their own codes.
            if (count := _count_small_codes(codes if codes.strides[0] >= codes.strides[1] else codes.T)) > 0:
                return iter([Coded(_ALL, codes, range(count))])
        return super().categories(columns)


@kernel
def _count_small_codes(values: Array) -> int:
    """A bound on the codes, or 0 if the values are not all blanks or small whole numbers."""
    bits = 0
    for row in range(values.shape[0]):
        for column in range(values.shape[1]):
            value = values[row, column]
            code = int(value) if 0 <= value < SMALL_CODES else 0
            bits |= code if (code == value) | (value != value) else SMALL_CODES
        if bits >= SMALL_CODES:
            return 0
    return bits + 1
