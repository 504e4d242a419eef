"""Rows as points with bounded, centred coordinates, which no outlier or missing value can throw far."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Annotated

import numpy as np

from posteriori.data.sources.table import LARGEST, Table
from posteriori.encoding.cells import FIRST, Bins, Levels
from posteriori.encoding.design import dimension_owners
from posteriori.runtime.jit import inlined, kernel
from posteriori.runtime.lanes import WIDTH, Lanes, at_least, load, prefetch, spread, store, total, where_known
from posteriori.runtime.records import Array, Names, Record, offsets_of

SWEEPS = 4  # of Gauss-Seidel; filled-in values hardly move after so many


class Warp(Record):
    """A rising map of each numeric column: straight between its knots, and flat outside them."""

    knots: Bins  # its edges, of which each column has at least two
    heights: Annotated[Array, "edges"]

    def sizes(self) -> Mapping[str, int]:
        if (np.diff(self.knots.edge_offsets) < 2).any():
            raise ValueError("a column has too few knots")
        return {"edges": len(self.knots.edges)}

    @cached_property
    def segments(self) -> Array:
        """The start, the slope and the rise of each, of shape (segments, 3, columns). Spare ones are 0."""
        edges = self.knots.edges
        counts = np.diff(self.knots.edge_offsets) - 1
        last_knots = self.knots.edge_offsets[1:] - 1
        starts = np.delete(np.arange(len(edges)), last_knots)
        rises = self.heights[starts + 1] - self.heights[starts]
        slopes = rises / (edges[starts + 1] - edges[starts]).clip(1e-300)
        segments = np.zeros((len(counts), counts.max(), 3))
        is_used = np.arange(counts.max()) < counts[:, None]
        segments[is_used] = np.transpose([edges[starts], slopes, rises])
        return np.ascontiguousarray(segments.transpose(1, 2, 0))

    def apply(self, values: Array, left: int, points: Array) -> bool:
        """Write the heights of some columns, from ``left`` on. Says whether all the values were sound."""
        lowest = self.heights[None, self.knots.edge_offsets[left:-1]]
        segments = self.segments.reshape(-1, self.segments.shape[2])
        return _add_up_segments(values, lowest, segments, points, left)


class Coordinates(Record):
    """A dimension for each numeric column, then one for each of the first ``counts`` levels of each other column.

    There is a view for each warp. A level's coordinate is twice its indicator less its share. A missing value or
    an unseen category takes about the value that the rest of its row predicts: starting from 0, such dimensions
    are regressed on all the others in turn, ``SWEEPS`` times over.
    """

    warps: Sequence[Warp]
    levels: Levels
    counts: Sequence[int]
    shares: Annotated[Array, "indicators"]
    regressions: Annotated[Array, "views dimensions dimensions"]

    @property
    def numbers(self) -> Names:
        return self.warps[0].knots.columns

    @cached_property
    def columns(self) -> Names:
        return (*self.numbers, *self.levels.columns)

    @cached_property
    def owners(self) -> Array:
        """The position in ``columns`` that each dimension comes from."""
        return dimension_owners(self.numbers, self.counts)

    def sizes(self) -> Mapping[str, int]:
        if any(warp.knots.columns != self.numbers for warp in self.warps):
            raise ValueError("the warps are of different columns")
        if len(self.counts) != len(self.levels.columns) or (self.counts > self.levels.widths - FIRST).any():
            raise ValueError("the indicators do not match the levels")
        dimensions = len(self.owners)
        return {
            "indicators": dimensions - len(self.numbers),
            "dimensions": dimensions,
            "views": len(self.warps),
        }

    def points(self, table: Table) -> tuple[Array, Array]:
        """Of shape (views, rows, dimensions), and whether each row has each column."""
        points = np.empty((len(self.warps), len(table), len(self.owners)))
        if self.numbers:
            self._warp_numbers(table, points)
        if self.levels.columns:
            starts = offsets_of(self.counts)
            _indicate(self.levels.quiet_codes(table), starts, self.shares, points, len(self.numbers))
        known = np.ones((len(table), len(self.columns)), bool)
        _fill_in(points, self.regressions, self.owners, known)
        return points, known

    def _warp_numbers(self, table: Table, points: Array) -> None:
        for rows, strip, values in table.numbers(self.numbers):
            for warp, view in zip(self.warps, points, strict=True):
                if not warp.apply(values, strip.start, view[rows]):
                    table.check_numbers(self.numbers)


@inlined
def _rise_below(values: Lanes, start: Lanes, slope: Lanes, rise: Lanes) -> Lanes:
    """The part of one segment's rise that lies below the values."""
    zero = spread(0.0)
    unbounded = at_least((values - start) * slope, zero)
    return zero - at_least(zero - unbounded, zero - rise)  # the lesser of the two


@kernel
def _add_up_segments(values: Array, lowest: Array, segments: Array, points: Array, left: int) -> bool:
    """Adding up every segment, for several columns at once, is quicker than searching for the right one.

    Two rows share each load of a segment. The last row stands in for one past the end.
    """
    largest_square = spread(0.0)
    for row in range(0, len(values), 2):
        next_row = min(row + 1, len(values) - 1)
        for column in range(0, values.shape[1], WIDTH):
            prefetch(values, row + 16, column + (row & 7))
            first = load(values, row, column)
            second = load(values, next_row, column)
            largest_square = at_least(at_least(largest_square, first * first), second * second)
            first_height = second_height = load(lowest, 0, column)
            for segment in range(0, len(segments), 3):
                start = load(segments, segment, left + column)
                slope = load(segments, segment + 1, left + column)
                rise = load(segments, segment + 2, left + column)
                first_height = first_height + _rise_below(first, start, slope, rise)
                second_height = second_height + _rise_below(second, start, slope, rise)
            store(points, row, left + column, where_known(first, first_height, first))
            store(points, next_row, left + column, where_known(second, second_height, second))
    return total(largest_square) <= LARGEST**2


@kernel
def _indicate(codes: Array, starts: Array, shares: Array, points: Array, left: int) -> None:
    """Write the coordinates of the levels, from ``left`` on. They are NaN for a missing or unseen value."""
    for view in points:
        for row in range(len(codes)):
            for column in range(codes.shape[1]):
                cell = codes[row, column]
                for level in range(starts[column], starts[column + 1]):
                    indicator = cell - FIRST == level - starts[column]
                    coordinate = 2 * (indicator - shares[level])
                    view[row, np.uint64(left + level)] = np.nan if cell < FIRST else coordinate


@kernel
def _fill_in(points: Array, regressions: Array, owners: Array, known: Array) -> None:
    """Replace each NaN by what the rest of its row predicts, and mark its column as not ``known``."""
    width = len(owners)
    missing = np.empty(width, np.int64)
    for row in range(len(known)):
        # Most rows are complete, and their sum shows that quickly.
        row_sum = spread(0.0)
        for dimension in range(0, width, WIDTH):
            row_sum = row_sum + load(points[0], row, dimension)
        if not np.isnan(total(row_sum)):
            continue
        missing_count = 0
        for dimension in range(width):
            if np.isnan(points[0, row, dimension]):
                known[row, owners[dimension]] = False
                missing[missing_count] = dimension
                missing_count += 1
        for view in range(len(points)):
            coordinates, slopes = points[view], regressions[view]
            for place in range(missing_count):
                coordinates[row, missing[place]] = 0
            for step in range(SWEEPS * missing_count):
                dimension = missing[step % missing_count]
                predicted = spread(0.0)
                for other in range(0, width, WIDTH):
                    predicted = predicted + load(slopes, dimension, other) * load(coordinates, row, other)
                coordinates[row, dimension] = total(predicted)
