"""The means of some columns in each class, and how they vary together."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import reduce
from typing import Annotated, Any

import numpy as np

from posteriori.encoding.design import Design
from posteriori.runtime import limits
from posteriori.runtime.records import Array, Names
from posteriori.summaries import pairs
from posteriori.summaries.centring import Spread, merge_means, without_rounding
from posteriori.summaries.summary import ROUNDING, NotLearnt, check_size, refuse_negative, remainder
from posteriori.summaries.wild_values import DROWNS, MOST_WILD, WithWildParts

_WILD_CELLS = 2**22  # of matrices, that wild rows may take to be kept apart
_FEWEST_TO_JUDGE = 3  # rows, for their spread to say that others are wild


class Scatter(WithWildParts):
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
    parts: Sequence["Scatter"] = ()

    @property
    def columns(self) -> Names:
        return self.design.columns

    @property
    def numbers(self) -> Names:
        return self.design.numbers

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

    @property
    def has_room_for_pairs(self) -> bool:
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

    def as_one_class(self) -> "Scatter":
        """The scatter of the complete rows about their overall mean."""
        weight = self.weight.sum(keepdims=True)
        centre = (self.weight / weight @ self.mean)[None]
        gap = self.mean - centre
        products = self.within + (gap * self.weight[:, None]).T @ gap
        whole = Scatter(
            self.design, weight, centre, np.zeros(1), np.zeros(centre.shape), by_class=products[None]
        )
        if self.third is None:
            return whole
        third, fourth = np.sum(self._higher_about(centre), axis=1, keepdims=True)
        return replace(whole, third=third, fourth=fourth)

    # Arithmetic

    def merge(self, other: "Scatter") -> "Scatter":
        lighter, heavier = sorted([self.ordinary, other.ordinary], key=lambda side: side.weight.sum())
        merged = self.plus(other)
        wild = [*self.wild, *other.wild]
        ordinary = self.ordinary.plus(other.ordinary) if wild else merged
        if ordinary._drowns(heavier):
            return merged.with_parts(heavier, [*wild, lighter])
        return merged.with_parts(ordinary, wild)

    def plus(self, other: "Scatter") -> "Scatter":
        """The scatter of both, with nothing kept apart."""
        left, right = self._on_shared_design(other)
        weight, mean, gap, factor = merge_means(
            left.weight[:, None], left.mean, right.weight[:, None], right.mean
        )
        sums: dict[str, Any] = {}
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
        if sides and left.has_room_for_pairs:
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

    def _scaled_alone(self, factor: float) -> "Scatter":
        pairwise = None if self.pairwise is None else pairs.scaled(self.pairwise, factor)
        return replace(super()._scaled_alone(factor), pairwise=pairwise)

    def subtract(self, other: "Scatter") -> "Scatter":
        if not self.parts:
            return self._minus(other)
        wild, unmatched = list(self.wild), []
        for gone in other.parts or [other]:
            match = next((part for part in wild if part._has_same_rows(gone)), None)
            if match is None:
                unmatched.append(gone)
            else:
                wild.remove(match)
        try:
            ordinary = self.ordinary._minus(reduce(Scatter.plus, unmatched)) if unmatched else self.ordinary
        except NotLearnt:  # the rows may hold only some of a group that is kept apart as one
            return self._minus(other)
        ordinary = ordinary._without_empty_levels()
        return reduce(Scatter.plus, wild, ordinary).with_parts(ordinary, wild)

    def _minus(self, other: "Scatter") -> "Scatter":
        before, removed = self._on_shared_design(other)
        weight = remainder(before.weight, removed.weight)
        incomplete = remainder(before.incomplete, removed.incomplete)
        if min(weight.min(), incomplete.min()) < 0:
            raise NotLearnt("their class has no rows with the same cells missing")
        missing = remainder(before.missing, removed.missing)
        refuse_negative(missing, before.columns, before.design.owners)
        # An emptied class must come to exactly 0, or its mean would be divided by rounding error.
        removed = replace(removed, weight=np.where(weight == 0, before.weight, removed.weight))
        after = replace(before, pairwise=None).plus(replace(removed, pairwise=None).scaled(-1))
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

    # Wild rows

    def with_parts(self, ordinary: "Scatter", wild: Sequence["Scatter"]) -> "Scatter":
        """Keep as many wild rows apart as there is room for, and let the others join the ordinary ones."""
        if not wild:
            return self
        room = min(MOST_WILD, _WILD_CELLS // max(1, self.matrices.size))
        kept = [part._without_empty_levels() for part in wild[:room]]
        parts = [reduce(Scatter.plus, wild[room:], ordinary), *kept] if kept else ()
        return replace(self, parts=parts)

    def _drowns(self, part: "Scatter") -> bool:
        """Whether some number's squares here are so large as to swallow those that a part of the rows has."""
        count = len(part.design.numbers)
        if self.design.numbers != part.design.numbers or part.weight.sum() < _FEWEST_TO_JUDGE:
            return False
        squares, of_part = (np.einsum("cjj->j", side.matrices)[:count] for side in (self, part))
        return bool(((squares > DROWNS * of_part) & (of_part > 0)).any())

    def _has_same_rows(self, other: "Scatter") -> bool:
        left, right = self._on_shared_design(other)
        fields = [(side.weight, side.incomplete, side.mean, side.spread.squares) for side in (left, right)]
        return all(np.allclose(one, other, ROUNDING, atol=0) for one, other in zip(*fields, strict=True))

    # Dimensions

    def _on_shared_design(self, other: "Scatter") -> tuple["Scatter", "Scatter"]:
        if self.design is other.design:
            return self, other
        design, places, other_places = self.design.united(other.design)
        check_covariance_size(design, len(self.matrices))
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


def check_covariance_size(design: Design, matrix_count: int) -> None:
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
