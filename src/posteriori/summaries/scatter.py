"""The means of some columns in each class, and how they vary together."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import reduce
from typing import Annotated, Any

import numpy as np
from scipy import sparse

from posteriori.data.labels import LabelledBatch
from posteriori.data.sources.table import LARGEST
from posteriori.encoding.cells import FIRST, Levels
from posteriori.encoding.design import Design
from posteriori.runtime import limits
from posteriori.runtime.errors import LimitError
from posteriori.runtime.records import Array, Names, union
from posteriori.runtime.threads import serial_blas
from posteriori.summaries import pairs
from posteriori.summaries.products import Deviations, blas_for
from posteriori.summaries.summary import Summary

_TILE_CELLS = 2**18


class Scatter(Summary):
    """Sums of products of deviations from the class means, over the rows that have no blank.

    They are kept either ``pooled`` or ``by_class``. ``third`` and ``fourth`` hold the sums of
    ``d[j]**2 * d[k]`` and ``d[j]**2 * d[k]**2``, which Ledoit and Wolf's shrinkage needs. The rows that do have
    a blank are summarised ``pairwise``, in case there prove to be too few complete ones.
    """

    design: Design
    weight: Annotated[Array, "classes"]
    mean: Annotated[Array, "classes dimensions"]
    incomplete: Annotated[Array, "classes"]  # the weight of the rows left out
    blank: Annotated[Array, "classes dimensions"]  # and of their blank cells
    pooled: Annotated[Array | None, "dimensions dimensions"] = None
    by_class: Annotated[Array | None, "classes dimensions dimensions"] = None
    third: Annotated[Array | None, "classes dimensions dimensions"] = None
    fourth: Annotated[Array | None, "classes dimensions dimensions"] = None
    pairwise: Annotated[Array | None, "3 classes dimensions dimensions"] = None

    @property
    def columns(self) -> Names:
        return self.design.columns

    @property
    def within(self) -> Array:
        return np.asarray(self.pooled) if self.by_class is None else self.by_class.sum(axis=0)

    def sizes(self) -> Mapping[str, int]:
        return {"dimensions": len(self.design.owners)}

    @classmethod
    def of(cls, rows: LabelledBatch, design: Design, *, pooled: bool, higher: bool = False) -> "Scatter":
        width, classes = max(1, len(design.owners)), len(rows.classes)
        matrices = 1 if pooled else classes
        _check_size(design, matrices)
        # A tile should fit in the cache, but be tall enough to be worth merging its matrices.
        height = max(_TILE_CELLS // width, 64 * classes, min(512 * matrices, 16 * _TILE_CELLS // width))
        is_incomplete = np.zeros(len(rows.labels), bool)
        # A column with no category at all has no indicator to be blank in, yet it leaves no row complete.
        can_be_complete = all(design.levels.levels)

        def of_tiles() -> Iterator[Scatter]:
            for at, values in design.rows(rows.table, height):
                deviations = Deviations.of(
                    values, rows.labels[at], rows.weights[at] * can_be_complete, classes
                )
                is_incomplete[at] = (rows.weights[at] > 0) & ~deviations.complete
                yield cls._of_complete(design, deviations, pooled, higher)

        with blas_for(width), np.errstate(over="ignore", invalid="ignore"):
            scatter = reduce(cls.merge, of_tiles())
            if not max(np.abs(scatter.mean).max(initial=0), np.trace(scatter.within) ** 0.5) < LARGEST:
                rows.table.check_numbers(design.numbers, weights=rows.weights)
        if not is_incomplete.any():
            return scatter
        with serial_blas():
            return scatter._with_incomplete(rows, is_incomplete.nonzero()[0], height)

    @classmethod
    def _of_complete(cls, design: Design, deviations: Deviations, pooled: bool, higher: bool) -> "Scatter":
        weight, mean, products = deviations.class_weight, deviations.mean, deviations.products(pooled=pooled)
        common = design, weight, mean, np.zeros(weight.shape), np.zeros(mean.shape)
        if pooled:
            return cls(*common, products[0])
        return cls(*common, None, products, *(deviations.higher_products() if higher else ()))

    def _with_incomplete(self, rows: LabelledBatch, positions: Array, height: int) -> "Scatter":
        classes, blank, pairwise = len(self.weight), np.zeros(self.blank.shape), None
        for top in range(0, len(positions), height):
            part = rows.take(positions[top : top + height])
            values = np.concatenate(
                [own for _, own in self.design.rows(part.table, height)], dtype=np.float64
            )
            if (np.abs(values) > LARGEST).any():
                rows.table.check_numbers(self.design.numbers, weights=rows.weights)
            membership = part.weights, part.labels, np.arange(len(values) + 1)
            blank += sparse.csc_array(membership, (classes, len(values))) @ np.isnan(values)
            if self._has_room_for_pairs:
                own = pairs.of_rows(values, part.labels, part.weights, classes)
                pairwise = own if pairwise is None else pairs.merge(pairwise, own)
        incomplete = np.bincount(rows.labels[positions], rows.weights[positions], classes)
        return replace(self, incomplete=incomplete, blank=blank, pairwise=pairwise)

    @property
    def _has_room_for_pairs(self) -> bool:
        return self.mean.size * self.mean.shape[1] <= pairs.MOST_CELLS

    def merge(self, other: "Scatter") -> "Scatter":
        left, right = (self, other) if self.design is other.design else _on_shared_design(self, other)
        weight = left.weight + right.weight
        share = right.weight / np.where(weight > 0, weight, 1)
        gap = right.mean - left.mean
        mean, between = left.mean + gap * share[:, None], gap * np.sqrt(left.weight * share)[:, None]
        sums: dict[str, Array] = {}
        if left.pooled is not None:
            sums["pooled"] = _added(between.T.copy() @ between, left.pooled, right.pooled)
        else:
            sums["by_class"] = _added(
                between[:, :, None] * between[:, None, :], left.by_class, right.by_class
            )
        if left.third is not None:
            sums["third"], sums["fourth"] = np.add(left._higher_about(mean), right._higher_about(mean))
        sides = [side.pairwise for side in (left, right) if side.pairwise is not None]
        if sides and left._has_room_for_pairs:
            sums["pairwise"] = reduce(pairs.merge, sides)
        incomplete, blank = left.incomplete + right.incomplete, left.blank + right.blank
        return Scatter(left.design, weight, mean, incomplete, blank, **sums)

    def of_known_cells(self) -> "Scatter":
        """An estimate of the scatter of all the rows, from every cell that is known. It needs ``pairwise``."""
        assert self.pairwise is not None
        complete = np.zeros_like(self.pairwise)
        complete[0], complete[1] = self.weight[:, None, None], self.mean[:, :, None]
        complete[2] = 0 if self.by_class is None else self.by_class
        weights, means, products = pairs.merge(complete, self.pairwise)
        total = self.weight + self.incomplete
        known = Scatter(self.design, total, np.einsum("cjj->cj", means), 0 * total, self.blank)
        if self.pooled is not None:
            matrix = pairs.covariance(weights.sum(axis=0), products.sum(axis=0) + self.pooled, total.sum())
            return replace(known, pooled=matrix * total.sum())
        matrices = np.array(list(map(pairs.covariance, weights, products, total)))
        return replace(known, by_class=matrices * total[:, None, None])

    def _higher_about(self, centre: Array) -> tuple[Array, Array]:
        """``third`` and ``fourth`` with deviations taken from another centre, by the binomial theorem."""
        assert self.by_class is not None
        assert self.third is not None
        shift, weight = self.mean - centre, self.weight[:, None, None]
        j, k = shift[:, :, None], shift[:, None, :]
        own = np.einsum("cjj->cj", self.by_class)[:, :, None]
        third = self.third + k * own + 2 * j * self.by_class + weight * j * j * k
        half = 2 * k * self.third + k * k * own
        crossed = 4 * j * k * self.by_class + weight * (j * k) ** 2
        return third, self.fourth + half + half.swapaxes(1, 2) + crossed


def _added(fresh: Array, *others: Any) -> Array:
    """The sum, made in place, since these matrices may be vast."""
    for other in others:
        fresh += other
    return fresh


def _check_size(design: Design, matrices: int) -> None:
    if matrices * len(design.owners) ** 2 > limits.COVARIANCE_CELLS:
        widest = int(np.bincount(design.owners).argmax())
        is_discrete = widest >= len(design.numbers)
        cause = f" Column {design.columns[widest]!r} has the most categories." if is_discrete else ""
        raise LimitError(
            f"{matrices} covariance matrices over {len(design.owners):,} dimensions pass the limit of "
            f"{limits.COVARIANCE_CELLS:,} cells.{cause} Use fewer columns, or a naive Bayes model."
        )


def _on_shared_design(left: Scatter, right: Scatter) -> tuple[Scatter, Scatter]:
    """Both over the same dimensions. The indicator of a category that one side never saw is 0 there."""
    numbers, places = union(left.design.numbers, right.design.numbers)
    levels, *cells = left.design.levels.united(right.design.levels)
    design = Design(numbers, levels)
    _check_size(design, 1 if left.pooled is not None else len(left.weight))
    is_level = _is_level(levels)
    dimension = len(numbers) + np.cumsum(is_level) - 1

    def widened(side: Scatter, own_numbers: Array, own_cells: Array | slice) -> Scatter:
        own = np.concatenate([own_numbers, dimension[own_cells][_is_level(side.design.levels)]])
        if np.array_equal(own, np.arange(len(design.owners))):
            return replace(side, design=design)
        wider = side.placed("dimensions", own, len(design.owners), design=design)
        if wider.pairwise is not None:
            sibling = np.full(len(design.columns), -1)
            sibling[design.owners[own]] = own
            new = np.setdiff1d(np.flatnonzero(sibling[design.owners] >= 0), own)
            pairs.spread_to_new_levels(wider.pairwise, new, sibling[design.owners[new]])
        return wider

    return widened(left, np.arange(len(left.design.numbers)), cells[0]), widened(right, places, cells[1])


def _is_level(levels: Levels) -> Array:
    return np.arange(levels.offsets[-1]) - np.repeat(levels.offsets[:-1], levels.widths) >= FIRST
