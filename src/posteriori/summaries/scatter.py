"""The means of some columns in each class, and how they vary together."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import reduce
from typing import Annotated

import numpy as np
from scipy import sparse

from posteriori.data.labels import LabelledBatch
from posteriori.data.sources.table import LARGEST
from posteriori.encoding.design import Design
from posteriori.runtime import limits
from posteriori.runtime.records import Array, Names
from posteriori.runtime.threads import serial_blas
from posteriori.summaries import pairs
from posteriori.summaries.centring import Spread, merge_means, without_rounding
from posteriori.summaries.products import Deviations, blas_for
from posteriori.summaries.summary import ROUNDING, NotLearnt, Summary, check_size, refuse_negative, remainder

_TILE_CELLS = 2**18  # 2 MB, which stays in the cache


class Scatter(Summary):
    """Sums of products of deviations from the class means, over the complete rows: those with no missing cell.

    They are kept either ``pooled`` or ``by_class``. ``third`` and ``fourth`` hold the sums of
    ``d[j]**2 * d[k]`` and ``d[j]**2 * d[k]**2``, which Ledoit and Wolf's shrinkage needs. The other rows are
    summarised ``pairwise``, in case there prove to be too few complete ones.
    """

    weighted_fields = ("weight", "incomplete", "missing", "pooled", "by_class", "third", "fourth")

    design: Design
    weight: Annotated[Array, "classes"]
    mean: Annotated[Array, "classes dimensions"]
    incomplete: Annotated[Array, "classes"]  # the weight of the rows left out
    missing: Annotated[Array, "classes dimensions"]  # and of their missing cells
    pooled: Annotated[Array | None, "dimensions dimensions"] = None
    by_class: Annotated[Array | None, "classes dimensions dimensions"] = None
    third: Annotated[Array | None, "classes dimensions dimensions"] = None
    fourth: Annotated[Array | None, "classes dimensions dimensions"] = None
    pairwise: Annotated[Array | None, "3 classes dimensions dimensions"] = None

    @property
    def columns(self) -> Names:
        return self.design.columns

    @property
    def matrices(self) -> Array:
        """The sums of products: one matrix for each class, or the pooled one alone."""
        return np.asarray(self.pooled)[None] if self.by_class is None else self.by_class

    @property
    def within(self) -> Array:
        """The sums of products of all the classes together."""
        return np.asarray(self.pooled) if self.by_class is None else self.by_class.sum(axis=0)

    @property
    def spread(self) -> Spread:
        """What the matrices say of each dimension alone."""
        weight = np.repeat(self.weight[:, None], self.mean.shape[1], axis=1)
        return Spread(weight, self.mean, np.einsum("cjj->cj", self.matrices))

    def sizes(self) -> Mapping[str, int]:
        return {"dimensions": len(self.design.owners)}

    # From rows

    @classmethod
    def of(cls, rows: LabelledBatch, design: Design, *, pooled: bool, higher: bool = False) -> "Scatter":
        width, class_count = max(1, len(design.owners)), len(rows.classes)
        matrix_count = 1 if pooled else class_count
        _check_size(design, matrix_count)
        # A tile should fit in the cache, but be tall enough to be worth merging its means and matrices.
        worth_merging = min(512 * matrix_count, 16 * _TILE_CELLS // width)
        height = max(_TILE_CELLS // width, 64 * class_count, worth_merging)
        is_incomplete = np.zeros(len(rows.labels), bool)
        # A column with no category at all has no indicator to be missing in, yet it leaves no row complete.
        weights = rows.weights * all(design.levels.levels)

        def of_tiles() -> Iterator[Scatter]:
            for run, values in design.rows(rows.table, height):
                deviations = Deviations.of(values, rows.labels[run], weights[run], class_count)
                is_incomplete[run] = (rows.weights[run] > 0) & ~deviations.is_complete
                yield cls._of_complete(design, deviations, pooled, higher)

        with blas_for(width), np.errstate(over="ignore", invalid="ignore"):
            scatter = reduce(cls.merge, of_tiles())
            largest = max(np.abs(scatter.mean).max(initial=0), np.einsum("cjj->", scatter.matrices) ** 0.5)
        if not largest < LARGEST:
            rows.table.check_numbers(design.numbers, weights=rows.weights)
        if not is_incomplete.any():
            return scatter
        with serial_blas():
            return scatter._with_incomplete(rows, is_incomplete.nonzero()[0], height)

    @classmethod
    def _of_complete(cls, design: Design, deviations: Deviations, pooled: bool, higher: bool) -> "Scatter":
        weight, mean = deviations.class_weight, deviations.mean
        common = design, weight, mean, np.zeros(weight.shape), np.zeros(mean.shape)
        products = deviations.products(pooled=pooled)
        if pooled:
            return cls(*common, pooled=products[0])
        third, fourth = deviations.higher_products() if higher else (None, None)
        return cls(*common, by_class=products, third=third, fourth=fourth)

    def _with_incomplete(self, rows: LabelledBatch, positions: Array, height: int) -> "Scatter":
        class_count = len(self.weight)
        missing, pairwise = np.zeros(self.missing.shape), None
        for top in range(0, len(positions), height):
            part = rows.take(positions[top : top + height])
            tiles = [tile for _, tile in self.design.rows(part.table, height)]
            values = np.concatenate(tiles, dtype=np.float64)
            if (np.abs(values) > LARGEST).any():
                rows.table.check_numbers(self.design.numbers, weights=rows.weights)
            one_entry_a_row = part.weights, part.labels, np.arange(len(values) + 1)
            missing += sparse.csc_array(one_entry_a_row, (class_count, len(values))) @ np.isnan(values)
            if self._has_room_for_pairs:
                added = pairs.of_rows(values, part.labels, part.weights, class_count)
                pairwise = added if pairwise is None else pairs.merge(pairwise, added)
        incomplete = np.bincount(rows.labels[positions], rows.weights[positions], class_count)
        return replace(self, incomplete=incomplete, missing=missing, pairwise=pairwise)

    @property
    def _has_room_for_pairs(self) -> bool:
        return self.mean.size * self.mean.shape[1] <= pairs.MOST_CELLS

    def of_known_cells(self) -> "Scatter":
        """An estimate of the scatter of all the rows, from every cell that is known. It needs ``pairwise``."""
        assert self.pairwise is not None
        complete = np.zeros_like(self.pairwise)
        complete[pairs.WEIGHT] = self.weight[:, None, None]
        complete[pairs.MEAN] = self.mean[:, :, None]
        complete[pairs.PRODUCTS] = 0 if self.by_class is None else self.by_class
        weights, means, products = pairs.merge(complete, self.pairwise)
        total = self.weight + self.incomplete
        known = Scatter(self.design, total, np.einsum("cjj->cj", means), np.zeros_like(total), self.missing)
        if self.pooled is not None:
            matrix = pairs.covariance(weights.sum(axis=0), products.sum(axis=0) + self.pooled, total.sum())
            return replace(known, pooled=matrix * total.sum())
        matrices = np.array(list(map(pairs.covariance, weights, products, total)))
        return replace(known, by_class=matrices * total[:, None, None])

    # Arithmetic

    def merge(self, other: "Scatter") -> "Scatter":
        left, right = self._on_shared_design(other)
        weight, mean, gap, factor = merge_means(
            left.weight[:, None], left.mean, right.weight[:, None], right.mean
        )
        sums: dict[str, Array] = {}
        # These matrices may be vast, so each sum is made in place.
        if left.pooled is not None:
            products = sums["pooled"] = (gap * factor).T @ gap
        else:
            products = sums["by_class"] = (gap * factor)[:, :, None] * gap[:, None, :]
        products += left.matrices.reshape(products.shape)
        products += right.matrices.reshape(products.shape)
        if left.third is not None:
            sums["third"], sums["fourth"] = np.add(left._higher_about(mean), right._higher_about(mean))
        sides = [side.pairwise for side in (left, right) if side.pairwise is not None]
        if sides and left._has_room_for_pairs:
            sums["pairwise"] = reduce(pairs.merge, sides)
        incomplete, missing = left.incomplete + right.incomplete, left.missing + right.missing
        return Scatter(left.design, weight[:, 0], mean, incomplete, missing, **sums)

    def _higher_about(self, centre: Array) -> tuple[Array, Array]:
        """``third`` and ``fourth`` with deviations taken from another centre, by the binomial theorem."""
        assert self.by_class is not None
        assert self.third is not None
        shift = self.mean - centre
        shift_j, shift_k = shift[:, :, None], shift[:, None, :]
        weight = self.weight[:, None, None]
        squares_j = self.spread.squares[:, :, None]
        third = self.third + shift_k * squares_j + 2 * shift_j * self.by_class + weight * shift_j**2 * shift_k
        one_sided = 2 * shift_k * self.third + shift_k**2 * squares_j
        two_sided = 4 * shift_j * shift_k * self.by_class + weight * (shift_j * shift_k) ** 2
        return third, self.fourth + one_sided + one_sided.swapaxes(1, 2) + two_sided

    def scaled(self, factor: float) -> "Scatter":
        pairwise = None if self.pairwise is None else pairs.scaled(self.pairwise, factor)
        return replace(super().scaled(factor), pairwise=pairwise)

    def subtract(self, other: "Scatter") -> "Scatter":
        before, removed = self._on_shared_design(other)
        weight = remainder(before.weight, removed.weight)
        incomplete = remainder(before.incomplete, removed.incomplete)
        if min(weight.min(), incomplete.min()) < 0:
            raise NotLearnt("their class has no rows with the same cells missing")
        missing = remainder(before.missing, removed.missing)
        refuse_negative(missing, before.columns, before.design.owners)
        # An emptied class must come to exactly 0, or its mean would be divided by rounding error.
        removed = replace(removed, weight=np.where(weight == 0, before.weight, removed.weight))
        after = replace(before, pairwise=None).merge(replace(removed, pairwise=None).scaled(-1))
        pairwise = before.pairwise if incomplete.any() else None
        if pairwise is not None and removed.pairwise is not None:
            pairwise = before._pairwise_without(pairwise, removed.pairwise)
        after = replace(after, incomplete=incomplete, missing=missing, pairwise=pairwise)
        after._clear_rounding(before, removed)
        return after._without_empty_levels()

    def _pairwise_without(self, before: Array, removed: Array) -> Array:
        after = pairs.subtract(before, removed)
        held, gone, left = (Spread(*pairs.diagonals(side)) for side in (before, removed, after))
        pairs.diagonals(after)[:] = without_rounding(held, gone, left, self.design.dimension_columns)
        return after

    def _clear_rounding(self, before: "Scatter", removed: "Scatter") -> None:
        """Mend the fresh result of a subtraction, in place. A dimension with no spread has no products either."""
        names = self.design.dimension_columns
        _, self.mean[:], squares = without_rounding(before.spread, removed.spread, self.spread, names)
        varies = squares > 0
        for products in self.matrices, self.third, self.fourth:
            if products is not None:
                products *= varies[:, :, None] & varies[:, None, :]

    def _without_empty_levels(self) -> "Scatter":
        shares = (
            self.mean if self.pairwise is None else np.vstack([self.mean, pairs.diagonals(self.pairwise)[1]])
        )
        is_indicator = self.design.owners >= len(self.design.numbers)
        refuse_negative((shares + ROUNDING) * is_indicator, self.columns, self.design.owners)
        is_kept = ~is_indicator | (shares > 1e-13).any(axis=0)
        if is_kept.all():
            return self
        return self.taken("dimensions", np.flatnonzero(is_kept), design=self.design.only(is_kept))

    def _on_shared_design(self, other: "Scatter") -> tuple["Scatter", "Scatter"]:
        if self.design is other.design:
            return self, other
        design, places, other_places = self.design.united(other.design)
        _check_size(design, len(self.matrices))
        return self._widened(design, places), other._widened(design, other_places)

    def _widened(self, design: Design, places: Array) -> "Scatter":
        """Over more dimensions. The indicator of a category that these rows never had is 0 in them."""
        if np.array_equal(places, np.arange(len(design.owners))):
            return replace(self, design=design)
        wider = self.placed("dimensions", places, len(design.owners), design=design)
        sibling = np.full(len(design.columns), -1)  # for each column, one of the dimensions that it had
        sibling[design.owners[places]] = places
        new = np.setdiff1d(np.flatnonzero(sibling[design.owners] >= 0), places)
        wider.missing[:, new] = wider.missing[:, sibling[design.owners[new]]]
        if wider.pairwise is not None:
            pairs.spread_to_new_levels(wider.pairwise, new, sibling[design.owners[new]])
        return wider


def _check_size(design: Design, matrix_count: int) -> None:
    width = len(design.owners)
    if matrix_count * width**2 <= min(limits.COVARIANCE_CELLS, limits.INDICATORS**2):
        return
    matrices = "The covariance" if matrix_count == 1 else f"{matrix_count:,} covariances"
    subject = f"{matrices} of {width:,} dimensions"
    if width - len(design.numbers) > limits.INDICATORS:
        widths = np.bincount(design.owners)
        remedy = (
            f"Column {design.columns[int(widths.argmax())]!r} has {widths.max():,} categories, each a dimension. "
            "Leave it out or group its values, or use a naive Bayes model."
        )
        check_size(matrix_count * width**2, subject, remedy, limit=8 * limits.INDICATORS**2)
    remedy = "Use fewer columns, or a naive Bayes model."
    check_size(matrix_count * width**2, subject, remedy, limit=8 * limits.COVARIANCE_CELLS)
