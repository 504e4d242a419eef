"""The weight, mean and spread of each column in each class."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from math import isclose
from typing import Annotated

import numpy as np

from posteriori.data.labels import LabelledBatch
from posteriori.data.sources.sparse import SparseMatrix
from posteriori.runtime import limits
from posteriori.runtime.records import Array, Names
from posteriori.summaries.centring import Spread, merge_means, without_rounding
from posteriori.summaries.moment_sums import MomentSums
from posteriori.summaries.ranges import Ranges
from posteriori.summaries.summary import (
    NotLearnt,
    check_size,
    on_shared_columns,
    refuse_negative,
    remainder,
)
from posteriori.summaries.wild_values import (
    DROWNS,
    MOST_WILD,
    WithWildParts,
    note_steps,
    suspect_columns,
    wild_rows,
)

_STILL_WILD = 100  # times the squares of the rest; once they have caught up, a wild value joins them


class Moments(WithWildParts):
    """``squares`` is the weighted sum of squared deviations from the mean. Missing cells have no weight.

    Each wild part has just the one column of its value.
    """

    weighted_fields = ("weight", "squares")

    columns: Names
    weight: Annotated[Array, "classes columns"]
    mean: Annotated[Array, "classes columns"]
    squares: Annotated[Array, "classes columns"]
    parts: Sequence["Moments"] = ()

    @property
    def numbers(self) -> Names:
        return self.columns

    # From rows

    @classmethod
    def of(cls, rows: LabelledBatch, columns: Names) -> "Moments":
        class_count = len(rows.classes)
        if 3 * class_count * len(columns) > limits.MODEL_BYTES // 16:
            subject = f"The moments of {len(columns):,} columns in {class_count:,} classes"
            check_size(3 * class_count * len(columns), subject, limit=limits.MODEL_BYTES // 2)
        sums = MomentSums(class_count, len(columns))
        if isinstance(rows.table, SparseMatrix):
            return cls._of_sparse(rows, rows.table, columns, sums)
        steps = np.empty(len(columns))
        for run, strip, values in rows.table.stored_numbers(columns):
            sums.add_dense(values, rows.labels[run], rows.weights[run], strip.start)
            if run.start == 0:
                note_steps(values, steps[strip])
        moments = cls._of_sums(sums, rows, columns)
        if rows.noted_ranges is not None:
            rows.noted_ranges.append(Ranges.of_extremes(columns, sums.extremes))
        variance = moments.squares.sum(axis=0) / rows.class_weight.sum()
        suspects = suspect_columns(variance, steps)
        return moments._with_wild_values_apart(rows, suspects) if len(suspects) else moments

    @classmethod
    def _of_sums(cls, sums: MomentSums, rows: LabelledBatch, columns: Names) -> "Moments":
        spread, is_finite = sums.centred()
        if not is_finite:
            rows.table.check_numbers(columns, weights=rows.weights)
        return cls(columns, *spread)

    @classmethod
    def _of_sparse(
        cls, rows: LabelledBatch, table: SparseMatrix, columns: Names, sums: MomentSums
    ) -> "Moments":
        missing = np.zeros((len(rows.classes), len(columns)))
        for run, entries in table.entries(columns):
            sums.add_sparse(entries, rows.labels[run], rows.weights[run], missing)
        stored = cls._of_sums(sums, rows, columns)
        unstored = rows.class_weight[:, None] - stored.weight - missing
        unstored[unstored < 1e-12 * stored.weight] = 0  # what rounding left of a column that stores every row
        if rows.noted_ranges is not None:
            stored_range, zero = (
                Ranges.of_extremes(columns, sums.extremes),
                np.where(unstored.any(axis=0), 0, np.inf),
            )
            rows.noted_ranges.append(stored_range.merge(Ranges(columns, zero, 0 - zero)))
        zeros = np.zeros_like(unstored)
        return stored.plus(cls(columns, unstored, zeros, zeros))

    def _with_wild_values_apart(self, rows: LabelledBatch, suspects: Array) -> "Moments":
        ordinary, wild = self._copy(), []
        for column in suspects.tolist():
            name = self.columns[column]
            values = rows.table.gather([name])
            far_rows = wild_rows(values[:, 0], rows.weights)
            if not len(far_rows):
                continue
            for row in far_rows:
                part = Moments((name,), *np.zeros((3, len(self.weight), 1)))
                part.weight[rows.labels[row]] = rows.weights[row]
                part.mean[rows.labels[row]] = values[row]
                wild.append(part)
            weights = rows.weights.copy()
            weights[far_rows] = 0
            sums = MomentSums(len(self.weight), 1)
            sums.add_dense(values, rows.labels, weights, 0)
            for array, of_the_rest in zip(ordinary.spread, sums.centred()[0], strict=True):
                array[:, column] = of_the_rest[:, 0]
        return self._with_parts(ordinary, wild)

    # Arithmetic

    @property
    def spread(self) -> Spread:
        return Spread(self.weight, self.mean, self.squares)

    def plus(self, other: "Moments") -> "Moments":
        """The moments of both, with nothing kept apart."""
        left, right = on_shared_columns(self, other)
        weight, mean, gap, factor = merge_means(left.weight, left.mean, right.weight, right.mean)
        return Moments(left.columns, weight, mean, left.squares + right.squares + gap * gap * factor)

    def _minus(self, other: "Moments") -> "Moments":
        before, removed = on_shared_columns(self, other)
        weight = remainder(before.weight, removed.weight)
        refuse_negative(weight, before.columns)
        removed_weight = np.where(weight == 0, before.weight, removed.weight)
        after = before.plus(Moments(before.columns, -removed_weight, removed.mean, -removed.squares))
        return Moments(
            before.columns, *without_rounding(before.spread, removed.spread, after.spread, before.columns)
        )

    def merge(self, other: "Moments") -> "Moments":
        left, right = on_shared_columns(self.ordinary, other.ordinary)
        ordinary = left.plus(right)
        wild = [*self.wild, *other.wild]
        left_is_heavier = left.weight >= right.weight
        heavier_squares = np.where(left_is_heavier, left.squares, right.squares)
        is_drowned = (ordinary.squares > DROWNS * heavier_squares) & (heavier_squares > 0)
        if not wild and not is_drowned.any():
            return ordinary
        left, right = left._copy(), right._copy()
        for label, column in np.argwhere(is_drowned)[:MOST_WILD].tolist():
            lighter = right if left_is_heavier[label, column] else left
            wild.append(lighter._take_out(label, column))
        return self.plus(other)._with_parts(left.plus(right), wild)

    def subtract(self, other: "Moments") -> "Moments":
        if not self.parts:
            return self._minus(other)
        removed = on_shared_columns(self.ordinary, other.ordinary)[1]._copy()
        wild, removed_wild = list(self.wild), list(other.wild)
        for part in self.wild:  # alone in its cell, a wild value has nothing to stand out from
            label, column = part._label, removed.columns.index(part.columns[0])
            if removed.weight[label, column]:
                removed_wild.append(removed._take_out(label, column))
        for gone in removed_wild:
            index = next((index for index, part in enumerate(wild) if part._holds(gone)), None)
            if index is None:
                removed = removed.plus(gone)
            else:
                wild[index] = wild[index]._minus(gone)
        try:
            ordinary = self.ordinary._minus(removed)
        except NotLearnt:  # the rows may hold only some of a group that is kept apart as one
            return self._minus(other)
        wild = [part for part in wild if part.weight.any()]
        return reduce(Moments.plus, wild, ordinary)._with_parts(ordinary, wild)

    # Wild values

    def _copy(self) -> "Moments":
        return Moments(self.columns, self.weight.copy(), self.mean.copy(), self.squares.copy())

    def _take_out(self, label: int, column: int) -> "Moments":
        """Move one cell to a part of its own. This changes the arrays, so it is for copies."""
        part = Moments((self.columns[column],), *np.zeros((3, len(self.weight), 1)))
        for source, target in zip(self.spread, part.spread, strict=True):
            target[label] = source[label, column]
            source[label, column] = 0
        return part

    @property
    def _label(self) -> int:
        """The class of a wild part."""
        return int(self.weight.argmax())

    def _holds(self, other: "Moments") -> bool:
        """Whether this wild part has the same values as another, with at least its weight."""
        cell = other._label, 0
        return (
            self.columns == other.columns
            and remainder(self.weight, other.weight)[cell] >= 0
            and isclose(self.mean[cell], other.mean[cell], rel_tol=1e-12)
            and isclose(self.squares[cell], other.squares[cell], rel_tol=1e-9)
        )

    def _with_parts(self, ordinary: "Moments", wild: Sequence["Moments"]) -> "Moments":
        """Keep the wildest parts apart, and let the others join the ordinary values."""
        kept: list[Moments] = []
        for part in sorted(wild, key=ordinary._wildness, reverse=True):
            if len(kept) < MOST_WILD and ordinary._wildness(part) > _STILL_WILD:
                kept.append(part)
            else:
                ordinary = ordinary.plus(part)
        return replace(self, parts=[ordinary, *kept] if kept else ())

    def _wildness(self, part: "Moments") -> float:
        """The squares that a wild part would add to its cell, as a multiple of those that are there."""
        cell = part._label, self.columns.index(part.columns[0])
        weight, mean, squares = (array[part._label, 0] for array in part.spread)
        added = float(squares + weight * (mean - self.mean[cell]) ** 2)
        return added / float(self.squares[cell]) if self.squares[cell] else np.inf
