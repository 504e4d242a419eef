"""Two-way tables: the cells that pairs of columns make together."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from posteriori.data.sources.table import Table
from posteriori.encoding.cells import Bins, Cells, Levels
from posteriori.runtime.records import Array, Name


class Grid(Cells):
    """A pair's cell is its first column's cell, times the second's width, plus the second's cell.

    ``columns`` are those of ``bins`` followed by those of ``levels``.
    """

    bins: Bins
    levels: Levels
    pairs: Sequence[tuple[Name, Name]]

    @property
    def terms(self) -> Sequence[tuple[Name, ...]]:
        return self.pairs

    def sizes(self) -> Mapping[str, int]:
        if list(self.columns) != [*self.bins.columns, *self.levels.columns]:
            raise ValueError("the sides of a grid do not match its columns")
        if not {name for pair in self.pairs for name in pair} <= set(self.columns):
            raise ValueError("a pair is not of the grid's columns")
        return {}

    @cached_property
    def sides(self) -> Array:
        """The position in ``columns`` of each pair's two columns."""
        positions = {name: position for position, name in enumerate(self.columns)}
        return np.array([[positions[first], positions[second]] for first, second in self.pairs])

    @cached_property
    def shapes(self) -> Array:
        """The number of cells along each pair's two sides."""
        return np.concatenate([self.bins.widths, self.levels.widths]).astype(np.int32)[self.sides]

    @cached_property
    def widths(self) -> Array:
        return self.shapes.prod(axis=1)

    def codes(self, table: Table) -> Array:
        of_columns = np.hstack(
            [cells.quiet_codes(table) for cells in (self.bins, self.levels) if cells.columns]
        )
        first = of_columns.take(self.sides[:, 0], axis=1)
        second = of_columns.take(self.sides[:, 1], axis=1)
        return first * self.shapes[:, 1] + second
