"""The kernels of a normal density mixed with a Cauchy background. See ``Quadratic``.

Each gives the mixture over the background's part of it: ``1 + normal * lift``.
"""

import numpy as np

from posteriori.data.sources.table import LARGEST
from posteriori.runtime.jit import inlined, kernel
from posteriori.runtime.lanes import WIDTH, Lanes, at_least, exp, highest, load, prefetch, spread, store
from posteriori.runtime.records import Array

FARTHEST = 1e15  # in background scales; past it, the background is taken as flat
_BLOCK = 64  # rows whose products stay in the first-level cache
_FAINTEST = -600.0  # a log density; anything lower adds nothing to 1, even at the farthest lift
_LARGEST_PRODUCT = 1e200  # leaves room for one more factor before a product overflows


@inlined
def _lift(number: float, centre: float, precision: float, is_used: bool) -> float:
    """One over the background's shape. It is 0 for a missing value or an ignored column, and NaN for a bad value."""
    distance = min(abs(number - centre) * precision, FARTHEST)
    lift = np.nan if abs(number) > LARGEST else is_used * (1 + distance * distance)
    return 0.0 if np.isnan(number) else lift


@inlined
def _normal(deviation: Lanes, curvature: Lanes, peak: Lanes) -> Lanes:
    return exp(peak - curvature * deviation * deviation, _FAINTEST)


@kernel
def add_mixtures(
    values: Array, left: int, mean: Array, curvature: Array, peak: Array, background: Array, scores: Array
) -> None:
    """The lanes hold rows. One log of a product is far cheaper than a log for each column."""
    classes = scores.shape[1]
    numbers, lifts, products = np.zeros((1, _BLOCK)), np.zeros((1, _BLOCK)), np.ones((classes, _BLOCK))
    for top in range(0, len(values), _BLOCK):
        height = min(_BLOCK, len(values) - top)
        for offset in range(values.shape[1]):
            column = left + offset
            centre, precision = background[column, 0], 1 / background[column, 1]
            is_used = curvature[column, 0] != 0
            for row in range(height):
                prefetch(values, top + row + _BLOCK, offset)
                numbers[0, row] = values[np.uint64(top + row), np.uint64(offset)]
            for row in range(_BLOCK):
                number = numbers[0, row] if row < height else np.nan
                lifts[0, row] = _lift(number, centre, precision, is_used)
                numbers[0, row] = 0.0 if np.isnan(number) else number

            largest = spread(0.0)
            for label in range(classes):
                class_mean = spread(mean[column, label])
                class_curvature, class_peak = spread(curvature[column, label]), spread(peak[column, label])
                for row in range(0, height, WIDTH):
                    normal = _normal(load(numbers, 0, row) - class_mean, class_curvature, class_peak)
                    product = load(products, label, row)
                    product = product + product * normal * load(lifts, 0, row)
                    store(products, label, row, product)
                    largest = at_least(largest, product)

            if offset == values.shape[1] - 1 or highest(largest) > _LARGEST_PRODUCT:
                for row in range(height):
                    for label in range(classes):
                        scores[top + row, label] += np.log(products[label, row])
                        products[label, row] = 1


@kernel
def split_mixtures(
    values: Array, mean: Array, curvature: Array, peak: Array, background: Array, terms: Array
) -> None:
    """``terms`` has a row for each cell. The lanes hold classes, and the caller takes the logs."""
    width = values.shape[1]
    for row in range(len(values)):
        for column in range(width):
            is_used = curvature[column, 0] != 0
            lift = _lift(values[row, column], background[column, 0], 1 / background[column, 1], is_used)
            number = spread(values[row, column] if lift else 0.0)
            for label in range(0, terms.shape[1], WIDTH):
                deviation = number - load(mean, column, label)
                normal = _normal(deviation, load(curvature, column, label), load(peak, column, label))
                store(terms, row * width + column, label, spread(1.0) + normal * spread(lift))
