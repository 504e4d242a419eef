"""Rows as points with bounded, centred coordinates, which no outlier or blank can throw far."""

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

SWEEPS = 4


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
        counts, edges = np.diff(self.knots.edge_offsets) - 1, self.knots.edges
        starts = np.delete(np.arange(len(edges)), self.knots.edge_offsets[1:] - 1)
        rises = self.heights[starts + 1] - self.heights[starts]
        slopes = rises / (edges[starts + 1] - edges[starts]).clip(1e-300)
        segments = np.zeros((len(counts), counts.max(), 3))
        segments[np.arange(counts.max()) < counts[:, None]] = np.transpose([edges[starts], slopes, rises])
        return np.ascontiguousarray(segments.transpose(1, 2, 0))

    def apply(self, values: Array, left: int, points: Array) -> bool:
        """Write the heights of some columns, from ``left`` on. Says whether all the values were sound."""
        lowest = self.heights[None, self.knots.edge_offsets[left:-1]]
        return _climb(values, lowest, self.segments.reshape(-1, self.segments.shape[2]), points, left)


class Coordinates(Record):
    """A dimension for each numeric column, then one for each of the first ``counts`` levels of each other column.

    There is a view for each warp. A level's coordinate is twice its indicator less its share. A blank or an unseen
    category takes about the value that the rest of its row predicts: starting from 0, such dimensions are regressed
    on all the others in turn, ``SWEEPS`` times over.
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
        for rows, strip, values in table.numbers(self.numbers) if self.numbers else ():
            for warp, view in zip(self.warps, points, strict=True):
                if not warp.apply(values, strip.start, view[rows]):
                    table.check_numbers(self.numbers)
        if self.levels.columns:
            starts = offsets_of(self.counts)
            _indicate(self.levels.quiet_codes(table), starts, self.shares, points, len(self.numbers))
        known = np.ones((len(table), len(self.columns)), bool)
        _fill(points, self.regressions, self.owners, known)
        return points, known


@inlined
def _descent(values: Lanes, start: Lanes, slope: Lanes, fall: Lanes) -> Lanes:
    """Minus the part of one segment's rise that lies below the values."""
    return at_least(spread(0.0) - at_least((values - start) * slope, spread(0.0)), fall)


@kernel
def _climb(values: Array, lowest: Array, segments: Array, points: Array, left: int) -> bool:
    """Adding up every segment, for several columns at once, is quicker than searching for the right one."""
    last, squares, zero = len(values) - 1, spread(0.0), spread(0.0)
    for a in range(0, len(values), 2):
        b = min(a + 1, last)
        for column in range(0, values.shape[1], WIDTH):
            prefetch(values, a + 16, column + (a & 7))
            first, second = load(values, a, column), load(values, b, column)
            squares = at_least(at_least(squares, first * first), second * second)
            one = other = load(lowest, 0, column)
            for at in range(0, len(segments), 3):
                start, slope = load(segments, at, left + column), load(segments, at + 1, left + column)
                fall = zero - load(segments, at + 2, left + column)
                one = one - _descent(first, start, slope, fall)
                other = other - _descent(second, start, slope, fall)
            store(points, a, left + column, where_known(first, one, first))
            store(points, b, left + column, where_known(second, other, second))
    return total(squares) <= LARGEST**2


@kernel
def _indicate(codes: Array, starts: Array, shares: Array, points: Array, left: int) -> None:
    for view in points:
        for row in range(len(codes)):
            for column in range(codes.shape[1]):
                cell = codes[row, column]
                for level in range(starts[column], starts[column + 1]):
                    is_own = cell - FIRST == level - starts[column]
                    view[row, np.uint64(left + level)] = (
                        np.nan if cell < FIRST else 2 * (is_own - shares[level])
                    )


@kernel
def _fill(points: Array, regressions: Array, owners: Array, known: Array) -> None:
    blank = np.empty(len(owners), np.int64)
    for row in range(len(known)):
        probe, count = spread(0.0), 0
        for j in range(0, len(owners), WIDTH):
            probe = probe + load(points[0], row, j)
        for j in range(len(owners) if np.isnan(total(probe)) else 0):
            if np.isnan(points[0, row, j]):
                blank[count], known[row, owners[j]] = j, False
                count += 1
        for view in range(len(points) if count else 0):
            own, slopes = points[view], regressions[view]
            for at in range(count):
                own[row, blank[at]] = 0
            for step in range(SWEEPS * count):
                j, sums = blank[step % count], spread(0.0)
                for k in range(0, len(owners), WIDTH):
                    sums = sums + load(slopes, j, k) * load(own, row, k)
                own[row, j] = total(sums)
