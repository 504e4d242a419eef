"""The weight, mean and spread of each column in each class."""

from typing import Annotated

import numpy as np

from posteriori.data.labels import LabelledBatch
from posteriori.data.sources.sparse import Entries, SparseMatrix
from posteriori.runtime.jit import kernel
from posteriori.runtime.lanes import WIDTH, aligned_zeros, load, prefetch, spread, store, where_known
from posteriori.runtime.records import Array, Names
from posteriori.summaries.summary import Summary, on_shared_columns

# Deviations are taken from the first value seen, so that a large offset costs no precision.
_ORIGIN, _WEIGHT, _SUM, _SQUARES = range(4)
_CACHED_SUMS = 2**13  # classes times columns whose sums stay in the cache


class Moments(Summary):
    """``squares`` is the weighted sum of squared deviations from the mean. Blank cells have no weight."""

    columns: Names
    weight: Annotated[Array, "classes columns"]
    mean: Annotated[Array, "classes columns"]
    squares: Annotated[Array, "classes columns"]

    @classmethod
    def of(cls, rows: LabelledBatch, columns: Names) -> "Moments":
        table = rows.table
        groups = -(-len(columns) // WIDTH)
        sums = aligned_zeros(groups * len(rows.classes) * 4)
        sums[_ORIGIN::4] = np.nan
        if isinstance(table, SparseMatrix):
            blank = np.zeros((len(rows.classes), len(columns)))
            for at, entries in table.entries(columns):
                _add_entries(entries, rows.labels[at], rows.weights[at], sums, blank)
        else:
            for at, strip, values in table.stored_numbers(columns):
                _add_rows(
                    values, rows.labels[at], rows.weights[at], len(rows.classes), sums, strip.start // WIDTH
                )
        weight, mean, squares, finite = _centre(sums, len(rows.classes), len(columns))
        if not finite:
            table.check_numbers(columns, weights=rows.weights)
        moments = cls(columns, weight, mean, squares)
        if not isinstance(table, SparseMatrix):
            return moments
        zeros = rows.class_weight[:, None] - weight - blank
        zeros[zeros < 1e-12 * weight] = 0  # what rounding left of a column that stores every row
        return moments.merge(cls(columns, zeros, np.zeros_like(zeros), np.zeros_like(zeros)))

    def merge(self, other: "Moments") -> "Moments":
        """Chan, Golub and LeVeque's pairwise update (1983)."""
        left, right = on_shared_columns(self, other)
        weight = left.weight + right.weight
        share = right.weight / np.where(weight > 0, weight, 1)
        gap = right.mean - left.mean
        squares = left.squares + right.squares + gap * gap * left.weight * share
        return Moments(left.columns, weight, left.mean + gap * share, squares)


@kernel
def _add_rows(
    values: Array, labels: Array, weights: Array, classes: int, sums: Array, first_group: int
) -> None:
    zero, strip = spread(0.0), max(64, _CACHED_SUMS // classes // WIDTH * WIDTH)
    ahead = 1 + 1024 // min(max(64, values.shape[1]), strip)
    for left in range(0, values.shape[1], strip):
        for row in range(len(values)):
            if weights[row] == 0:
                continue
            weight = spread(weights[row])
            for column in range(left, min(left + strip, values.shape[1]), WIDTH):
                at = 4 * ((first_group + column // WIDTH) * classes + labels[row])
                prefetch(values, row + ahead, column + (row & 7))
                value, origin = load(values, row, column), load(sums, at + _ORIGIN, 0)
                origin = where_known(origin, origin, value)
                deviation = where_known(value, value - origin, zero)
                store(sums, at + _ORIGIN, 0, origin)
                store(sums, at + _WEIGHT, 0, load(sums, at + _WEIGHT, 0) + where_known(value, weight, zero))
                store(sums, at + _SUM, 0, load(sums, at + _SUM, 0) + weight * deviation)
                store(sums, at + _SQUARES, 0, load(sums, at + _SQUARES, 0) + weight * deviation * deviation)


@kernel
def _add_entries(entries: Entries, labels: Array, weights: Array, sums: Array, blank: Array) -> None:
    for row in range(len(labels)):
        weight = weights[row]
        for entry in range(entries.starts[row], entries.starts[row + 1] if weight else 0):
            column, value = entries.columns[entry], entries.values[entry]
            if value != value:
                blank[labels[row], column] += weight
                continue
            at, lane = 4 * (column // WIDTH * len(blank) + labels[row]), column % WIDTH
            if sums[at + _WEIGHT, lane] == 0:
                sums[at + _ORIGIN, lane] = value
            deviation = value - sums[at + _ORIGIN, lane]
            sums[at + _WEIGHT, lane] += weight
            sums[at + _SUM, lane] += weight * deviation
            sums[at + _SQUARES, lane] += weight * deviation * deviation


@kernel
def _centre(sums: Array, classes: int, columns: int) -> tuple[Array, Array, Array, bool]:
    weight, mean, squares = (
        np.zeros((classes, columns)),
        np.zeros((classes, columns)),
        np.zeros((classes, columns)),
    )
    finite = True
    for label in range(classes):
        for column in range(columns):
            at, lane = 4 * (column // WIDTH * classes + label), column % WIDTH
            if sums[at + _WEIGHT, lane] > 0:
                shift = sums[at + _SUM, lane] / sums[at + _WEIGHT, lane]
                weight[label, column] = sums[at + _WEIGHT, lane]
                mean[label, column] = sums[at + _ORIGIN, lane] + shift
                squares[label, column] = max(sums[at + _SQUARES, lane] - shift * sums[at + _SUM, lane], 0.0)
                finite &= mean[label, column] ** 2 + sums[at + _SQUARES, lane] < 1e300
    return weight, mean, squares, finite
