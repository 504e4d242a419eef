"""Making the scatter of a batch of rows."""

from collections.abc import Iterator
from dataclasses import replace
from functools import reduce

import numpy as np
from scipy import sparse

from posteriori.data.labels import LabelledBatch
from posteriori.data.sources.table import LARGEST
from posteriori.encoding.design import Design
from posteriori.runtime.records import Array
from posteriori.runtime.threads import serial_blas
from posteriori.summaries import pairs
from posteriori.summaries.products import Deviations, blas_for
from posteriori.summaries.ranges import Ranges, no_extremes
from posteriori.summaries.scatter import Scatter, check_covariance_size
from posteriori.summaries.wild_values import MOST_WILD, note_steps, suspect_columns, wild_rows

_TILE_CELLS = 2**18  # 2 MB, which stays in the cache


class Scattering:
    """How to summarise rows: with one ``pooled`` matrix or one for each class, and with ``higher`` moments or not."""

    def __init__(self, design: Design, class_count: int, *, pooled: bool, higher: bool) -> None:
        self.design = design
        self.class_count = class_count
        self.pooled = pooled
        self.higher = higher
        matrix_count = 1 if pooled else class_count
        check_covariance_size(design, matrix_count)
        # A tile should fit in the cache, but be tall enough to be worth merging its means and matrices.
        width = max(1, len(design.owners))
        worth_merging = min(512 * matrix_count, 16 * _TILE_CELLS // width)
        self.height = max(_TILE_CELLS // width, 64 * class_count, worth_merging)
        self._steps = np.empty(len(design.numbers))
        self._extremes = no_extremes(width)

    def of(self, rows: LabelledBatch) -> Scatter:
        scatter = self._of_rows(rows)
        if rows.noted_ranges is not None and self.design.numbers and all(self.design.levels.levels):
            rows.noted_ranges.append(Ranges.of_extremes(self.design.numbers, self._extremes))
        squares = np.einsum("cjj->j", scatter.matrices)[: len(self._steps)]
        far_rows = np.zeros(0, np.intp)
        for column in suspect_columns(squares / rows.class_weight.sum(), self._steps).tolist():
            values = rows.table.gather([self.design.numbers[column]])[:, 0]
            far_rows = np.union1d(far_rows, wild_rows(values, rows.weights))
        if not 0 < len(far_rows) <= MOST_WILD:
            return scatter
        weights = rows.weights.copy()
        weights[far_rows] = 0
        wild = [self._of_rows(rows.take(row)) for row in far_rows[:, None]]
        return scatter.with_parts(self._of_rows(rows._replace(weights=weights)), wild)

    def _of_rows(self, rows: LabelledBatch) -> Scatter:
        is_incomplete = np.zeros(len(rows.labels), bool)
        with blas_for(len(self.design.owners)), np.errstate(over="ignore", invalid="ignore"):
            scatter = reduce(Scatter.plus, self._of_tiles(rows, is_incomplete))
            largest = max(np.abs(scatter.mean).max(initial=0), np.einsum("cjj->", scatter.matrices) ** 0.5)
        if not largest < LARGEST:
            rows.table.check_numbers(self.design.numbers, weights=rows.weights)
        if not is_incomplete.any():
            return scatter
        with serial_blas():
            return self._with_incomplete(scatter, rows, is_incomplete.nonzero()[0])

    def _of_tiles(self, rows: LabelledBatch, is_incomplete: Array) -> Iterator[Scatter]:
        """The scatter of each tile's complete rows. The others are marked in ``is_incomplete``."""
        # A column with no category at all has no indicator to be missing in, yet it leaves no row complete.
        weights = rows.weights if all(self.design.levels.levels) else np.zeros(len(rows.weights))
        for run, values in self.design.rows(rows.table, self.height):
            if run.start == 0:
                note_steps(values, self._steps)
            deviations = Deviations.of(
                values, rows.labels[run], weights[run], self.class_count, self._extremes
            )
            is_incomplete[run] = (rows.weights[run] > 0) & ~deviations.is_complete
            weight, mean = deviations.class_weight, deviations.mean
            common = self.design, weight, mean, np.zeros(weight.shape), np.zeros(mean.shape)
            products = deviations.products(pooled=self.pooled)
            if self.pooled:
                yield Scatter(*common, pooled=products[0])
            else:
                third, fourth = deviations.higher_products() if self.higher else (None, None)
                yield Scatter(*common, by_class=products, third=third, fourth=fourth)

    def _with_incomplete(self, scatter: Scatter, rows: LabelledBatch, positions: Array) -> Scatter:
        missing, pairwise = np.zeros(scatter.missing.shape), None
        for top in range(0, len(positions), self.height):
            part = rows.take(positions[top : top + self.height])
            tiles = [tile for _, tile in self.design.rows(part.table, self.height)]
            values = np.concatenate(tiles, dtype=np.float64)
            if (np.abs(values) > LARGEST).any():
                rows.table.check_numbers(self.design.numbers, weights=rows.weights)
            one_entry_a_row = part.weights, part.labels, np.arange(len(values) + 1)
            missing += sparse.csc_array(one_entry_a_row, (self.class_count, len(values))) @ np.isnan(values)
            if scatter.has_room_for_pairs:
                added = pairs.of_rows(values, part.labels, part.weights, self.class_count)
                pairwise = added if pairwise is None else pairs.merge(pairwise, added)
        incomplete = np.bincount(rows.labels[positions], rows.weights[positions], self.class_count)
        return replace(scatter, incomplete=incomplete, missing=missing, pairwise=pairwise)
