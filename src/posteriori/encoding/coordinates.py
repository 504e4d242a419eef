"""Rows as points with bounded, centred coordinates, which no outlier or blank can throw far."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Annotated

import numpy as np

from posteriori.data.table import LARGEST, Table
from posteriori.encoding.cells import BLANK, FIRST, Bins, Levels, edges_up_to
from posteriori.runtime.jit import kernel
from posteriori.runtime.records import Array, Names, Record, offsets_of


class Warp(Record):
    """A rising map of each numeric column: straight between its knots, and flat outside them."""

    knots: Bins  # its edges, of which each column has at least two
    heights: Annotated[Array, "edges"]

    def sizes(self) -> Mapping[str, int]:
        if (np.diff(self.knots.edge_offsets) < 2).any():
            raise ValueError("a column has too few knots")
        return {"edges": len(self.knots.edges)}

    @cached_property
    def slopes(self) -> Array:
        """Of the segment that starts at each knot."""
        with np.errstate(all="ignore"):  # the last knot of each column starts no segment
            return np.diff(self.heights) / np.diff(self.knots.edges)


class Coordinates(Record):
    """A dimension for each numeric column, then one for each listed level. There is a view for each warp.

    A level's coordinate is twice its indicator less its share. A blank is 0 in all its column's dimensions.
    """

    warps: Sequence[Warp]
    levels: Levels
    shares: Annotated[Array, "indicators"]

    @property
    def numbers(self) -> Names:
        return self.warps[0].knots.columns

    @cached_property
    def columns(self) -> Names:
        return (*self.numbers, *self.levels.columns)

    @cached_property
    def owners(self) -> Array:
        """The position in ``columns`` that each dimension comes from."""
        widths = np.concatenate([np.ones(len(self.numbers), np.int64), self.levels.widths - FIRST])
        return np.repeat(np.arange(len(widths)), widths)

    def sizes(self) -> Mapping[str, int]:
        if any(warp.knots.columns != self.numbers for warp in self.warps):
            raise ValueError("the warps are of different columns")
        return {"indicators": len(self.owners) - len(self.numbers)}

    def points(self, table: Table) -> Array:
        """Of shape (views, rows, dimensions)."""
        points = np.empty((len(self.warps), len(table), len(self.owners)))
        for rows, strip, values in table.numbers(self.numbers) if self.numbers else ():
            for warp, view in zip(self.warps, points, strict=True):
                knots, offsets = warp.knots.edges, warp.knots.edge_offsets[strip.start :]
                if not _interpolate(
                    values, knots, offsets, warp.heights, warp.slopes, view[rows], strip.start
                ):
                    table.check_numbers(self.numbers)
        if self.levels.columns:
            starts = offsets_of(self.levels.widths - FIRST)
            _indicate(self.levels.codes(table), starts, self.shares, points, len(self.numbers))
        return points


@kernel
def _interpolate(
    values: Array, knots: Array, offsets: Array, heights: Array, slopes: Array, points: Array, left: int
) -> bool:
    sound = True
    for top in range(0, len(values), 64):
        for column in range(values.shape[1]):
            first, last = offsets[column], offsets[column + 1] - 1
            for row in range(top, min(top + 64, len(values))):
                value = values[np.uint64(row), column]
                sound &= not abs(value) > LARGEST
                clipped = min(max(value, knots[np.uint64(first)]), knots[np.uint64(last)])
                knot = np.uint64(first + edges_up_to(knots, first + 1, last - first - 1, clipped))
                height = heights[knot] + slopes[knot] * (clipped - knots[knot])
                points[np.uint64(row), np.uint64(left + column)] = height if value == value else 0.0
    return sound


@kernel
def _indicate(codes: Array, starts: Array, shares: Array, points: Array, left: int) -> None:
    for view in points:
        for row in range(len(codes)):
            for column in range(codes.shape[1]):
                cell = codes[row, column]
                for level in range(starts[column], starts[column + 1]):
                    is_own = cell - FIRST == level - starts[column]
                    view[row, np.uint64(left + level)] = 2 * (is_own - shares[level]) * (cell != BLANK)
