"""The means of some columns in each class, and how they vary together."""

from collections.abc import Mapping
from dataclasses import replace
from functools import reduce
from typing import Annotated

import numpy as np

from posteriori.data.labels import Labelled
from posteriori.encoding.cells import FIRST, Levels
from posteriori.encoding.design import Design
from posteriori.runtime import limits
from posteriori.runtime.errors import LimitError
from posteriori.runtime.jit import kernel
from posteriori.runtime.lanes import WIDTH, load, prefetch, spread, store, total
from posteriori.runtime.records import Array, Names, union
from posteriori.runtime.threads import serial_blas
from posteriori.summaries.summary import Summary

_TILE_CELLS = 2**18


class Scatter(Summary):
    """Sums of products of deviations from the class means, over the rows that have no blank.

    They are kept either ``pooled`` or ``by_class``. ``third`` and ``fourth`` hold the sums of
    ``d[j]**2 * d[k]`` and ``d[j]**2 * d[k]**2``, which Ledoit and Wolf's shrinkage needs.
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

    @property
    def columns(self) -> Names:
        return self.design.columns

    @property
    def within(self) -> Array:
        return np.asarray(self.pooled) if self.by_class is None else self.by_class.sum(axis=0)

    def sizes(self) -> Mapping[str, int]:
        return {"dimensions": len(self.design.owners)}

    @classmethod
    def of(cls, rows: Labelled, design: Design, *, pooled: bool, higher: bool = False) -> "Scatter":
        width, classes = len(design.owners), len(rows.classes)
        _check_size(design, 1 if pooled else classes)
        height = max(_TILE_CELLS // max(1, width), 64 * classes, min(width, 2048))

        def of_tile(at: slice, values: Array) -> "Scatter":
            deviations, weights, ends, *sums = _group(values, rows.labels[at], rows.weights[at], classes)
            if not np.abs(sums[1]).max(initial=0) < 1e150 or sums[2].any():
                rows.table.slice(at.start, at.stop).check_numbers(design.numbers, weights=rows.weights[at])
            scatter = cls(design, *sums)
            if pooled:
                return replace(scatter, pooled=deviations.T @ deviations)
            groups = np.split(deviations, ends[:-1])
            scatter = replace(scatter, by_class=np.array([group.T @ group for group in groups]))
            if not higher:
                return scatter
            # The deviations carry the root of their weight, so their squares carry all of it.
            squares = np.split(deviations**2 / np.sqrt(weights)[:, None], ends[:-1])
            third = np.array([square.T @ group for square, group in zip(squares, groups, strict=True)])
            return replace(scatter, third=third, fourth=np.array([square.T @ square for square in squares]))

        with serial_blas():
            return reduce(cls.merge, (of_tile(*tile) for tile in design.rows(rows.table, height)))

    def merge(self, other: "Scatter") -> "Scatter":
        left, right = (self, other) if self.design is other.design else _on_shared_design(self, other)
        weight = left.weight + right.weight
        share = right.weight / np.where(weight > 0, weight, 1)
        gap = right.mean - left.mean
        mean = left.mean + gap * share[:, None]
        merged = Scatter(
            left.design, weight, mean, left.incomplete + right.incomplete, left.blank + right.blank
        )
        between = gap * np.sqrt(left.weight * share)[:, None]
        if left.pooled is not None:
            return replace(merged, pooled=left.pooled + right.within + between.T @ between)
        merged = replace(
            merged, by_class=between[:, :, None] * between[:, None, :] + left.by_class + right.by_class
        )
        if left.third is None:
            return merged
        third, fourth = np.add(left._higher_about(mean), right._higher_about(mean))
        return replace(merged, third=third, fourth=fourth)

    def _higher_about(self, centre: Array) -> tuple[Array, Array]:
        """``third`` and ``fourth`` with deviations taken from another centre, by the binomial theorem."""
        assert self.by_class is not None
        assert self.third is not None
        shift, weight = self.mean - centre, self.weight[:, None, None]
        j, k = shift[:, :, None], shift[:, None, :]
        own = np.einsum("cjj->cj", self.by_class)[:, :, None]
        third = self.third + k * own + 2 * j * self.by_class + weight * j * j * k
        half = 2 * k * self.third + k * k * own
        return third, self.fourth + half + half.swapaxes(1, 2) + 4 * j * k * self.by_class + weight * (
            j * k
        ) ** 2


def _check_size(design: Design, matrices: int) -> None:
    if matrices * len(design.owners) ** 2 > limits.COVARIANCE_CELLS:
        widest = int(np.bincount(design.owners).argmax())
        cause = (
            f" Column {design.columns[widest]!r} has the most categories."
            if widest >= len(design.numbers)
            else ""
        )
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
        return side.placed("dimensions", own, len(design.owners), design=design)

    return widened(left, np.arange(len(left.design.numbers)), cells[0]), widened(right, places, cells[1])


def _is_level(levels: Levels) -> Array:
    return np.arange(levels.offsets[-1]) - np.repeat(levels.offsets[:-1], levels.widths) >= FIRST


@kernel
def _group(values: Array, labels: Array, weights: Array, classes: int) -> tuple[Array, ...]:
    """The complete rows, sorted by class, less their class's mean, times the root of their weight."""
    width = values.shape[1]
    weight, incomplete, ends = np.zeros(classes), np.zeros(classes), np.zeros(classes, np.int64)
    origin, shift, blank = np.zeros((classes, width)), np.zeros((classes, width)), np.zeros((classes, width))
    complete = np.zeros(len(values), np.bool_)
    for row in range(len(values)):
        label, probe = labels[row], spread(0.0)
        for column in range(0, width, WIDTH):
            prefetch(values, row + 16, column + (row & 7))
            probe = probe + load(values, row, column) * spread(0.0)
        if total(probe) != 0:
            incomplete[label] += weights[row]
            for column in range(width):
                blank[label, column] += weights[row] * np.isnan(values[row, column])
        elif weights[row] > 0:
            for column in range(0, width, WIDTH):
                value = load(values, row, column)
                if ends[label] == 0:
                    store(origin, label, column, value)
                deviation = value - load(origin, label, column)
                store(shift, label, column, load(shift, label, column) + spread(weights[row]) * deviation)
            complete[row] = True
            weight[label] += weights[row]
            ends[label] += 1
    count = 0
    for label in range(classes):
        for column in range(width if weight[label] else 0):
            origin[label, column] += shift[label, column] / weight[label]
        ends[label], count = count, count + ends[label]
    deviations, kept_weights = np.empty((count, width)), np.empty(count)
    for row in range(len(values)):
        if complete[row]:
            label, root = labels[row], spread(np.sqrt(weights[row]))
            for column in range(0, width, WIDTH):
                store(
                    deviations,
                    ends[label],
                    column,
                    (load(values, row, column) - load(origin, label, column)) * root,
                )
            kept_weights[ends[label]] = weights[row]
            ends[label] += 1
    return deviations, kept_weights, ends, weight, origin, incomplete, blank
