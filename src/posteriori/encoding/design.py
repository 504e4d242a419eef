"""Several columns as one matrix of numbers, for the families that model them jointly."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import compress

import numpy as np

from posteriori.data.sources.table import Table
from posteriori.encoding.cells import FIRST, Levels
from posteriori.runtime.errors import listing
from posteriori.runtime.records import Array, Names, Record, union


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

    @property
    def dimension_columns(self) -> Names:
        """The column that each dimension comes from."""
        return [self.columns[owner] for owner in self.owners.tolist()]

    def indicators(self) -> Iterator[tuple[Sequence[object], Array]]:
        """The levels of each categorical column, and their dimensions."""
        for column, levels in enumerate(self.levels.levels, len(self.numbers)):
            yield levels, np.flatnonzero(self.owners == column)

    def labels(self, dimensions: Array) -> list[object]:
        """A number's name, or ``column=level`` for an indicator."""
        columns = zip(self.levels.columns, self.levels.levels, strict=True)
        every = [*self.numbers, *(f"{name}={level}" for name, levels in columns for level in levels)]
        return [every[dimension] for dimension in dimensions]

    def listed(self, dimensions: Array) -> str:
        """The columns that some dimensions come from, for a message."""
        return listing(self.columns[owner] for owner in np.unique(self.owners[dimensions]))

    def united(self, other: "Design") -> tuple["Design", Array, Array]:
        """The dimensions of both, and where those of each side stand among them."""
        numbers, other_numbers = union(self.numbers, other.numbers)
        levels, cells, other_cells = self.levels.united(other.levels)
        dimension_of_cell = len(numbers) + np.cumsum(_is_level(levels)) - 1
        indicators = dimension_of_cell[cells][_is_level(self.levels)]
        other_indicators = dimension_of_cell[other_cells][_is_level(other.levels)]
        places = np.concatenate([np.arange(len(self.numbers)), indicators])
        return Design(numbers, levels), places, np.concatenate([other_numbers, other_indicators])

    def only(self, is_kept: Array) -> "Design":
        """Without the levels whose dimensions are not kept."""
        levels = [list(compress(levels, is_kept[dimensions])) for levels, dimensions in self.indicators()]
        return Design(self.numbers, Levels(self.levels.columns, levels))

    def rows(self, table: Table, height: int) -> Iterator[tuple[slice, Array]]:
        """The matrix, at most ``height`` rows at a time. A missing or unseen category makes its indicators NaN."""
        if not self.levels.columns:
            for run, _, values in table.numbers(self.numbers, whole_rows=True):
                for top in range(0, len(values), height):
                    part = values[top : top + height]
                    yield slice(run.start + top, run.start + top + len(part)), part
            return
        terms = self.owners[len(self.numbers) :] - len(self.numbers)
        cell_of_indicator = np.arange(len(terms)) - np.searchsorted(terms, terms) + FIRST
        for top in range(0, len(table), height):
            piece = table.slice(top, top + height)
            codes = self.levels.codes(piece)[:, terms]
            indicators = np.where(codes < FIRST, np.nan, codes == cell_of_indicator)
            values = np.hstack([piece.gather(self.numbers), indicators]) if self.numbers else indicators
            yield slice(top, top + height), values


def _is_level(levels: Levels) -> Array:
    """Which cells are categories, and not those of unseen or missing values."""
    return np.arange(levels.offsets[-1]) - np.repeat(levels.offsets[:-1], levels.widths) >= FIRST
