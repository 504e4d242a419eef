"""Drift in columns whose training rows were counted by category or by range."""

from collections.abc import Collection
from functools import cached_property
from itertools import pairwise

import numpy as np

from posteriori.data.sources.table import Table
from posteriori.encoding.cells import FIRST, MISSING, UNSEEN, Bins, Cells, Levels
from posteriori.evidence.shape import pieces
from posteriori.inspection.drift.measures import chance_of_counts, group_starts, shares_of
from posteriori.inspection.drift.watch import (
    RANGES,
    BeforeAndAfter,
    Change,
    StandIns,
    Watch,
    changes_of_cells,
)
from posteriori.inspection.explanation.wording import date_text, value_text
from posteriori.runtime.records import Array, Name
from posteriori.summaries.cell_counts import count_codes

_MOST_CATEGORIES = 25  # more are pooled, or the PSI would mostly measure the noise in the rare ones
_WIDEST = 256  # columns that count toward the size of a piece, since a short piece of many is slow to read
SEEN_ONCE = 1.5  # a count under this, which allows for rounding and for decay


class CellWatch(Watch):
    """Compares cells that have an order, pooled into deciles. ``counts`` has the training rows in each cell."""

    most_groups = RANGES

    def __init__(self, cells: Cells, counts: Array) -> None:
        self.columns = cells.columns
        self.cells = cells
        self.counts = counts

    def tally(self, table: Table, weights: Array) -> Array:
        counts, one_class = np.zeros((1, len(self.counts))), np.zeros(len(table), np.int32)
        for rows in pieces(slice(0, len(table)), min(len(self.columns), _WIDEST)):
            codes = self.cells.quiet_codes(table.slice(rows.start, rows.stop))
            count_codes(codes, one_class[rows], weights[rows], self.cells.offsets, counts)
        return counts[0]

    def compare(self, tally: Array) -> BeforeAndAfter:
        before, after = np.zeros((2, len(self.columns), FIRST + self.most_groups))
        for column, (order, starts) in enumerate(self._groups):
            for grouped, counts in (
                (before, self._expected(column)),
                (after, self._of_column(tally, column)),
            ):
                grouped[column, :FIRST] = counts[:FIRST]
                grouped[column, FIRST : FIRST + len(starts)] = np.add.reduceat(counts[FIRST:][order], starts)
        shares = shares_of(after)
        return BeforeAndAfter(
            before, after, chance_of_counts(before, after), shares[:, MISSING], shares[:, UNSEEN]
        )

    def share_known(self, column: int) -> float:
        return 1 - shares_of(self._of_column(self.counts, column))[MISSING]

    def changes(self, tally: Array, comparison: BeforeAndAfter, column: int) -> list[Change]:
        order, starts = self._groups[column]
        groups = [
            self._group_text(column, order[start:stop]) for start, stop in pairwise([*starts, len(order)])
        ]
        return changes_of_cells(["unseen", "missing", *groups], comparison, column)

    def stand_ins(self, tally: Array, quantiles: Array) -> StandIns:
        before: list[Array] = []
        after: list[Array] = []
        for column, of_column in enumerate(quantiles):
            values = self._values(column)
            for side, counts in ((before, self._expected(column)), (after, self._of_column(tally, column))):
                cells = np.searchsorted(np.cumsum(shares_of(counts))[:-1], of_column)
                side.append(values[cells])
        return StandIns(before, after)

    @cached_property
    def _groups(self) -> list[tuple[Array, Array]]:
        """For each column, the order of its cells and where each group starts in that."""
        orders = map(self._order, range(len(self.columns)))
        return [
            (order, group_starts(self.counts[self.cells.span(column)][order], self.most_groups))
            for column, order in enumerate(orders)
        ]

    def _of_column(self, counts: Array, column: int) -> Array:
        return counts[self.cells.offsets[column] : self.cells.offsets[column + 1]]

    def _expected(self, column: int) -> Array:
        return self._of_column(self.counts, column)

    def _order(self, column: int) -> Array:
        return np.arange(self.cells.widths[column] - FIRST)

    def _group_text(self, column: int, cells: Array) -> str:
        labels = self.cells.labels(column)
        first, last = value_text(labels[cells[0]]), value_text(labels[cells[-1]])
        return first if len(cells) == 1 else f"{first} … {last}"

    def _values(self, column: int) -> Array:
        """A value that falls in each cell, where one can be told."""
        return np.full(self.cells.widths[column], np.nan)


class BinWatch(CellWatch):
    cells: Bins

    def __init__(self, cells: Bins, counts: Array, dates: Collection[Name]) -> None:
        super().__init__(cells, counts)
        self.dates = dates

    def _group_text(self, column: int, cells: Array) -> str:
        edges = self.cells.edges_of(column).tolist()
        is_date = self.columns[column] in self.dates
        write = (lambda days: date_text(np.ceil(days))) if is_date else value_text
        low = write(edges[cells[0] - 1]) if cells[0] > 0 else None
        high = write(edges[cells[-1]]) if cells[-1] < len(edges) else None
        if low and high:
            return f"{low} to {high}"
        if low:
            return f"{low} or later" if is_date else f"{low} and over"
        if high:
            return f"before {high}" if is_date else f"under {high}"
        return "any value"

    def _values(self, column: int) -> Array:
        edges = self.cells.edges_of(column)
        if not len(edges):
            return super()._values(column)
        middles = (edges[1:] + edges[:-1]) / 2
        return np.array([*[np.nan] * FIRST, np.nextafter(edges[0], -np.inf), *middles, edges[-1]])


class CategoryWatch(CellWatch):
    most_groups = _MOST_CATEGORIES
    cells: Levels

    def _expected(self, column: int) -> Array:
        """New rows will bring new categories about as often as training had ones seen once (Good, 1953)."""
        counts = super()._expected(column).copy()
        of_levels = counts[FIRST:]
        seen_once = of_levels[of_levels < SEEN_ONCE].sum()
        # Every category gives up the same amount to pay for them (absolute discounting: Ney et al., 1994).
        discounts = np.minimum(of_levels, seen_once / max(1, np.count_nonzero(of_levels)))
        of_levels -= discounts
        counts[UNSEEN] += discounts.sum()
        return counts

    def _order(self, column: int) -> Array:
        """By name. Pooling by count would set the lucky categories apart, which new rows would then let down."""
        levels = self.cells.levels[column]
        by_name = sorted(range(len(levels)), key=lambda cell: (isinstance(levels[cell], str), levels[cell]))
        return np.array(by_name, np.intp)

    def _values(self, column: int) -> Array:
        return np.array([*[None] * FIRST, *self.cells.levels[column]], object)
