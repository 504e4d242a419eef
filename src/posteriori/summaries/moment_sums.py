"""The inner loops that sum each column's values and their squares in each class.

Deviations are taken from the first value seen, the origin, so that a large offset costs no precision. The four
sums of ``WIDTH`` neighbouring columns in one class are four neighbouring rows of one matrix.
"""

import numpy as np

from posteriori.data.sources.sparse import Entries
from posteriori.runtime.jit import formula, kernel, light_kernel
from posteriori.runtime.lanes import (
    WIDTH,
    aligned_zeros,
    load,
    load_row,
    prefetch,
    spread,
    store_row,
    where_known,
)
from posteriori.runtime.records import Array
from posteriori.summaries.centring import Spread
from posteriori.summaries.ranges import no_extremes, note_lanes, note_value

_ORIGIN, _WEIGHT, _SUM, _SQUARES = range(4)
_CACHED_SUMS = 2**10  # classes times columns whose sums, 32 kB of them, stay in the first-level cache
_FEW_CELLS = (
    2**13
)  # up to here, a plain loop takes a few microseconds, and vector code is not worth compiling
_PREFETCHED_CELLS = 1024  # how far ahead to ask for values, which covers the wait for memory
_LARGEST_SQUARE = 1e300


class MomentSums:
    """The sums of one batch, while they are being added up."""

    def __init__(self, class_count: int, column_count: int) -> None:
        self.class_count = class_count
        self.column_count = column_count
        groups = -(-column_count // WIDTH)
        self.sums = aligned_zeros(groups * class_count * 4)
        self.sums[_ORIGIN::4] = np.nan
        self.extremes = no_extremes(column_count)

    def add_dense(self, values: Array, labels: Array, weights: Array, first_column: int) -> None:
        """``first_column`` must be a multiple of ``WIDTH``."""
        add = _add_cells if values.size <= _FEW_CELLS else _add_rows
        add(values, labels, weights, self.class_count, self.sums, self.extremes, first_column)

    def add_sparse(self, entries: Entries, labels: Array, weights: Array, missing: Array) -> None:
        """Add the stored values, and the weight of the missing ones to ``missing``."""
        _add_entries(entries, labels, weights, self.sums, self.extremes, missing)

    def centred(self) -> tuple[Spread, bool]:
        """The moments, and whether every value was small enough to square."""
        weight, mean, squares = np.zeros((3, self.class_count, self.column_count))
        is_finite = _centre(weight, mean, squares, self.sums)
        return Spread(weight, mean, squares), is_finite


@formula
def _first_row(label: int, column: int, class_count: int) -> int:
    return 4 * (column // WIDTH * class_count + label)


@formula
def _add_value(sums: Array, first: int, lane: int, value: float, weight: float) -> None:
    if sums[first + _WEIGHT, lane] == 0:
        sums[first + _ORIGIN, lane] = value
    deviation = value - sums[first + _ORIGIN, lane]
    sums[first + _WEIGHT, lane] += weight
    sums[first + _SUM, lane] += weight * deviation
    sums[first + _SQUARES, lane] += weight * deviation * deviation


@light_kernel
def _add_cells(
    values: Array,
    labels: Array,
    weights: Array,
    class_count: int,
    sums: Array,
    extremes: Array,
    first_column: int,
) -> None:
    for row in range(len(values)):
        for column in range(values.shape[1]):
            value = np.float64(values[row, column])
            if weights[row] > 0 and not np.isnan(value):
                first = _first_row(labels[row], first_column + column, class_count)
                _add_value(sums, first, column % WIDTH, value, weights[row])
                note_value(extremes, first_column + column, value)


@kernel
def _add_rows(
    values: Array,
    labels: Array,
    weights: Array,
    class_count: int,
    sums: Array,
    extremes: Array,
    first_column: int,
) -> None:
    """As ``_add_cells``, a register of columns at a time."""
    zero = spread(0.0)
    strip = max(64, _CACHED_SUMS // class_count // WIDTH * WIDTH)
    rows_ahead = 1 + _PREFETCHED_CELLS // min(max(64, values.shape[1]), strip)
    first_group = first_column // WIDTH
    for left in range(0, values.shape[1], strip):
        for row in range(len(values)):
            if weights[row] == 0:
                continue
            label, weight = labels[row], spread(weights[row])
            group = first_group + left // WIDTH
            for column in range(left, min(left + strip, values.shape[1]), WIDTH):
                # Each row asks for another column of the group, in case they lie apart in memory.
                prefetch(values, row + rows_ahead, column + (row & 7))
                first = 4 * (group * class_count + label)
                value = load(values, row, column)
                note_lanes(extremes, group, value)
                origin = load_row(sums, first + _ORIGIN)
                origin = where_known(origin, origin, value)
                known_weight = where_known(value, weight, zero)
                deviation = where_known(value, value - origin, zero)
                weighted = weight * deviation
                store_row(sums, first + _ORIGIN, origin)
                store_row(sums, first + _WEIGHT, load_row(sums, first + _WEIGHT) + known_weight)
                store_row(sums, first + _SUM, load_row(sums, first + _SUM) + weighted)
                store_row(sums, first + _SQUARES, load_row(sums, first + _SQUARES) + weighted * deviation)
                group += 1


@kernel
def _add_entries(
    entries: Entries, labels: Array, weights: Array, sums: Array, extremes: Array, missing: Array
) -> None:
    for row in range(len(labels)):
        label, weight = labels[row], weights[row]
        if weight == 0:
            continue
        for entry in range(entries.starts[row], entries.starts[row + 1]):
            column, value = entries.columns[entry], entries.values[entry]
            if value != value:
                missing[label, column] += weight
            else:
                _add_value(sums, _first_row(label, column, len(missing)), column % WIDTH, value, weight)
                note_value(extremes, column, np.float64(value))


@light_kernel
def _centre(weight: Array, mean: Array, squares: Array, sums: Array) -> bool:
    is_finite = True
    for label in range(len(weight)):
        for column in range(weight.shape[1]):
            first, lane = _first_row(label, column, len(weight)), column % WIDTH
            if sums[first + _WEIGHT, lane] > 0:
                shift = sums[first + _SUM, lane] / sums[first + _WEIGHT, lane]
                about_origin = sums[first + _SQUARES, lane]
                weight[label, column] = sums[first + _WEIGHT, lane]
                mean[label, column] = sums[first + _ORIGIN, lane] + shift
                squares[label, column] = max(about_origin - shift * sums[first + _SUM, lane], 0.0)
                is_finite &= mean[label, column] * mean[label, column] + about_origin < _LARGEST_SQUARE
    return is_finite
