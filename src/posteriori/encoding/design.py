"""Several columns as one matrix of numbers, for the families that model them jointly."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from posteriori.data.sources.table import Table
from posteriori.encoding.cells import FIRST, Levels
from posteriori.runtime.errors import listing
from posteriori.runtime.records import Array, Names, Record


def dimension_owners(numbers: Names, indicators: Sequence[int] | Array) -> Array:
    """Each number has one dimension, and each column of categories one for each of its indicators."""
    widths = np.concatenate([np.ones(len(numbers)), indicators]).astype(np.int64)
    return np.repeat(np.arange(len(widths)), widths)


class Design(Record):
    """The numeric columns, then one indicator for each level of the categorical ones."""

    numbers: Names
    levels: Levels

    @cached_property
    def columns(self) -> Names:
        return (*self.numbers, *self.levels.columns) if self.levels.columns else self.numbers

    @cached_property
    def owners(self) -> Array:
        """The position in ``columns`` that each dimension comes from."""
        return dimension_owners(self.numbers, self.levels.widths - FIRST)

    def labels(self, dimensions: Array) -> list[object]:
        pairs = zip(self.levels.columns, self.levels.levels, strict=True)
        every = [*self.numbers, *(f"{name}={level}" for name, levels in pairs for level in levels)]
        return [every[at] for at in dimensions]

    def listed(self, dimensions: Array) -> str:
        """The columns that some dimensions come from, for a message."""
        return listing(self.columns[at] for at in np.unique(self.owners[dimensions]))

    def rows(self, table: Table, height: int) -> Iterator[tuple[slice, Array]]:
        """The matrix, at most ``height`` rows at a time. A blank or unseen category makes its indicators NaN."""
        if not self.levels.columns:
            for rows, _, values in table.numbers(self.numbers, whole_rows=True):
                for top in range(0, len(values), height):
                    part = values[top : top + height]
                    yield slice(rows.start + top, rows.start + top + len(part)), part
            return
        owners = self.owners[len(self.numbers) :] - len(self.numbers)
        own_cell = np.arange(len(owners)) - np.searchsorted(owners, owners) + FIRST
        for top in range(0, len(table), height):
            piece = table.slice(top, top + height)
            codes = self.levels.codes(piece)[:, owners]
            indicators = np.where(codes < FIRST, np.nan, codes == own_cell)
            values = np.hstack([piece.gather(self.numbers), indicators]) if self.numbers else indicators
            yield slice(top, top + height), values
