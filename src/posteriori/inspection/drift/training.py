"""Turning each of a model's summaries into watches."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import singledispatchmethod
from typing import cast

import numpy as np

from posteriori.encoding.calendar import CalendarBins
from posteriori.encoding.cells import FIRST, MISSING, Bins, Levels
from posteriori.encoding.counts import ColumnCounts
from posteriori.encoding.words import Words
from posteriori.engine.fitted import FittedModel
from posteriori.families.family import Block
from posteriori.inspection.drift.by_cells import BinWatch, CategoryWatch, CellWatch
from posteriori.inspection.drift.by_moments import MomentWatch, TrainingMoments
from posteriori.inspection.drift.by_words import WordWatch
from posteriori.inspection.drift.measures import group_starts, ratio
from posteriori.inspection.drift.watch import RANGES, Watch
from posteriori.runtime.kinds import Kind
from posteriori.runtime.records import Array, Name, Names
from posteriori.summaries.cell_counts import CellCounts
from posteriori.summaries.moments import Moments
from posteriori.summaries.ranges import Ranges
from posteriori.summaries.scatter import Scatter
from posteriori.summaries.sketch import Sketch
from posteriori.summaries.summary import Summary
from posteriori.summaries.totals import Totals

_SKETCH_RANGES = 5 * RANGES  # finer than the PSI needs, to follow the evidence


@dataclass(frozen=True)
class TrainingRows:
    """What a model remembers of its rows, with the classes taken together."""

    model: FittedModel

    @property
    def unit(self) -> float:
        """The weight of one case. Weights are frequencies, but each row is at least one case."""
        return min(1.0, self.model.class_weight.sum() / self.model.statistics.rows)

    @property
    def count(self) -> float:
        return self.model.class_weight.sum() / self.unit

    def watches(self) -> list[Watch]:
        """If a column is in several, the first is the one to go by."""
        found = [
            watch
            for block, summary in self.model.statistics.by_block()
            for watch in self._watches(summary, block)
        ]
        return sorted(
            found, key=lambda watch: type(watch) is CellWatch
        )  # a date's cycles say less than the date

    def share_known(self, name: Name) -> float:
        """The share of the rows that had a value in one column."""
        holding = (
            (block, summary) for block, summary in self.model.statistics.by_block() if name in block.columns
        )
        watches = (watch for block, summary in holding for watch in self._watches(summary, block))
        return next(
            (watch.share_known(watch.columns.index(name)) for watch in watches if name in watch.columns), 1.0
        )

    @property
    def ranges(self) -> Ranges:
        """Those of the columns that new rows must have."""
        ranges = self.model.statistics.ranges or Ranges((), np.zeros(0), np.zeros(0))
        return ranges.without(set(ranges.columns) - set(self.model.columns))

    def limits(self, columns: Names) -> tuple[Array, Array]:
        """The lowest and the highest training value of each column, or NaN if they are not known."""
        if self.model.statistics.ranges is None:
            return np.full(len(columns), np.nan), np.full(len(columns), np.nan)
        ranges = self.model.statistics.ranges.of_columns(columns)
        has_values = ranges.low <= ranges.high
        return np.where(has_values, ranges.low, np.nan), np.where(has_values, ranges.high, np.nan)

    @singledispatchmethod
    def _watches(self, summary: Summary, block: Block) -> Iterator[Watch]:
        """Other summaries are about several columns together, each of which has a summary of its own too."""
        return iter(())

    @_watches.register
    def _of_cells(self, summary: CellCounts, block: Block) -> Iterator[Watch]:
        cells, counts = summary.cells, summary.counts.sum(axis=0) / self.unit
        if isinstance(cells, Levels):
            yield CategoryWatch(cells, self._with_missing(cells, counts))
        elif isinstance(cells, Bins):
            yield self._bin_watch(cells, counts)
        elif isinstance(cells, CalendarBins):
            yield CellWatch(cells, counts)

    @_watches.register
    def _of_sketch(self, summary: Sketch, block: Block) -> Iterator[Watch]:
        edges = []
        for values, weights in summary:
            starts = group_starts(weights.sum(axis=0), _SKETCH_RANGES)[1:]
            between = (values[starts - 1] + values[starts]) / 2
            # A constant column gets a range of its own, so that any other value shows.
            edges.append(
                between if len(values) != 1 else values[0] + np.array([-1e-6, 1e-6]) * (abs(values[0]) or 1)
            )
        bins = Bins.of(summary.columns, edges)
        yield self._bin_watch(bins, summary.binned(bins).counts.sum(axis=0) / self.unit)

    @_watches.register
    def _of_moments(self, summary: Moments, block: Block) -> Iterator[Watch]:
        yield self._moment_watch(summary.columns, summary.weight, summary.mean, summary.squares.sum(axis=0))

    @_watches.register
    def _of_scatter(self, summary: Scatter, block: Block) -> Iterator[Watch]:
        share_known = 1 - summary.missing.sum(axis=0) / self.model.class_weight.sum()
        if summary.pairwise is not None:
            summary = summary.of_known_cells()
        design, numbers = summary.design, slice(len(summary.design.numbers))
        # The rows that the means come from stand for all those that have a value.
        scale = share_known * ratio(self.model.class_weight.sum(), summary.weight.sum())
        weight = np.outer(summary.weight, scale)
        if design.numbers:
            squares = np.diagonal(summary.within) * scale
            yield self._moment_watch(
                design.numbers, weight[:, numbers], summary.mean[:, numbers], squares[numbers]
            )
        if design.levels.columns:
            counts = np.zeros(design.levels.offsets[-1])
            is_level = np.ones(len(counts), bool)
            is_level[design.levels.offsets[:-1, None] + np.arange(FIRST)] = False
            counts[is_level] = (weight * summary.mean).sum(axis=0)[numbers.stop :].clip(0) / self.unit
            yield CategoryWatch(design.levels, self._with_missing(design.levels, counts))

    @_watches.register
    def _of_totals(self, summary: Totals, block: Block) -> Iterator[Watch]:
        totals = summary.totals.sum(axis=0) / self.unit
        if isinstance(summary.counter, Words):
            has_every_word = getattr(block.family, "grows", True)
            yield WordWatch(summary.counter, totals, self.count, has_every_word=has_every_word)
            return
        columns, above = summary.columns, cast(ColumnCounts, summary.counter).above
        known = np.broadcast_to(summary.known.sum(axis=0) / self.unit, totals.shape)
        moments = TrainingMoments(
            known, ratio(totals, known), np.full(len(totals), np.nan), *self.limits(columns)
        )
        yield MomentWatch(columns, self.count, moments, self._is_date(columns), above)

    def _moment_watch(self, columns: Names, weight: Array, class_means: Array, within: Array) -> Watch:
        known = weight.sum(axis=0)
        mean = ratio((weight * class_means).sum(axis=0), known)
        between = (weight * (class_means - mean) ** 2).sum(axis=0)
        moments = TrainingMoments(
            known / self.unit, mean, ratio(within + between, known), *self.limits(columns)
        )
        return MomentWatch(columns, self.count, moments, self._is_date(columns))

    def _bin_watch(self, bins: Bins, counts: Array) -> Watch:
        dates = {name for name in bins.columns if self.model.schema.kinds.get(name) is Kind.DATE}
        return BinWatch(bins, self._with_missing(bins, counts), dates)

    def _with_missing(self, cells: Levels | Bins, counts: Array) -> Array:
        """A row that is in none of a column's cells had no value there."""
        uncounted = self.count - np.add.reduceat(counts, cells.offsets[:-1])
        counts[cells.offsets[:-1] + MISSING] += np.where(uncounted > 1e-9 * self.count, uncounted, 0)
        return counts

    def _is_date(self, columns: Names) -> Array:
        return np.array([self.model.schema.kinds.get(name) is Kind.DATE for name in columns])
