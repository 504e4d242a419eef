"""The arithmetic of means and of squared deviations from them, which every summary of moments shares."""

from typing import NamedTuple, TypeVar

import numpy as np

from posteriori.runtime.jit import formula
from posteriori.runtime.records import Array, Names
from posteriori.summaries.summary import NotLearnt, lost_in_rounding

Number = TypeVar("Number", float, Array)

_SQUARES_ROUNDING = 1e-10  # the share of a sum of squares that may be rounding error, after many updates
_MEAN_ROUNDING = 1e-14  # and of a mean
_CLEARLY = 1000  # this many times the rounding error cannot be put down to it
_DWARFS = 1e4  # a value this many times the rest leaves no digits of their squares
_MAY_HIDE_VALUES = 1e7  # what remains beside a larger value may only seem to be all zeros


@formula
def merge_means(
    weight: Number, mean: Number, added_weight: Number, added_mean: Number
) -> tuple[Number, Number, Number, Number]:
    """Join two groups, by the pairwise update of Chan, Golub and LeVeque (1983). A negative weight takes one away.

    Returns the weight and mean of both, the ``gap`` between their means, and a ``factor``. The joint sum of
    products of deviations is that of each group, plus ``factor`` times the product of the gaps.
    """
    total = weight + added_weight
    share = added_weight / (total + (total == 0))
    gap = added_mean - mean
    return total, mean + gap * share, gap, weight * share


class Spread(NamedTuple):
    """Arrays of shape (classes, columns). ``squares`` may instead have one row, pooled over the classes."""

    weight: Array
    mean: Array
    squares: Array


def without_rounding(before: Spread, removed: Spread, after: Spread, columns: Names) -> Spread:
    """Mend the result of a subtraction, so that values which are all equal have exactly no spread.

    Raises if no rows could have that result, or if the removed values were so large that it is all error.
    """
    is_pooled = len(after.squares) < len(after.weight)
    is_touched = removed.weight > 0
    is_empty = after.weight == 0

    # How large the numbers in the subtraction were, and so how much rounding error its results may hold.
    gap = np.abs(removed.mean - before.mean) * is_touched
    removed_deviation = np.sqrt(removed.squares / removed.weight.clip(1e-300))
    size = np.abs(before.mean) + gap + removed_deviation * (gap > 0)
    mean_error = _MEAN_ROUNDING * size * before.weight / np.where(is_empty, np.inf, after.weight)
    error_of_gap = _MEAN_ROUNDING * size * gap * removed.weight
    if is_pooled:
        error_of_gap = error_of_gap.sum(axis=0, keepdims=True)
        is_touched = removed.weight.sum(axis=0, keepdims=True) > 0
    error = _SQUARES_ROUNDING * before.squares + error_of_gap

    # Squares cannot be negative, and rows that empty a cell must have had its very mean and squares.
    is_impossible = (after.squares < -_CLEARLY * error) | (is_empty & (gap > 1e-6 * size + 1e-12))
    if not is_pooled:
        is_impossible |= is_empty & (after.squares > _CLEARLY * error + 1e-12 * size**2)
    if is_impossible.any():
        raise NotLearnt.in_column(columns[is_impossible.any(axis=0).argmax()])

    # Squares within the error mean that the remaining values are equal, unless the removed ones dwarfed them.
    is_flat = is_touched & (after.squares <= error)
    seems_zero = np.abs(after.mean) <= _CLEARLY * mean_error
    is_drowned = np.where(seems_zero, size > _MAY_HIDE_VALUES, size > _DWARFS * np.abs(after.mean))
    is_lost = is_flat & is_drowned & (gap > 0) & (after.weight > 1)
    if is_lost.any():
        raise lost_in_rounding(columns[is_lost.any(axis=0).argmax()])

    mean = np.where(is_empty | (is_flat & seems_zero), 0, after.mean)
    mean = _equalised(mean, is_flat & ~is_empty, _CLEARLY * mean_error, is_empty)
    is_cleared = is_flat if is_pooled else is_flat | is_empty
    return Spread(after.weight, mean, np.where(is_cleared, 0, after.squares))


def _equalised(mean: Array, is_flat: Array, error: Array, is_empty: Array) -> Array:
    """A column that has become constant must have the very same mean in every class."""
    surest_class = np.where(is_empty, np.inf, error * is_flat).argmin(axis=0)
    surest_mean = mean[surest_class, np.arange(mean.shape[1])]
    return np.where(is_flat & (np.abs(mean - surest_mean) <= error), surest_mean, mean)
