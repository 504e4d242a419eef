"""The kernels of a normal density mixed with a Cauchy background. See ``Quadratic``."""

import numpy as np

from posteriori.data.sources.table import LARGEST
from posteriori.runtime.jit import inlined, kernel
from posteriori.runtime.lanes import WIDTH, Lanes, at_least, exp, highest, load, prefetch, spread, store
from posteriori.runtime.records import Array

FARTHEST = 1e15  # in background scales; past it, the background is taken as flat
_BLOCK = 64


@inlined
def _lift(number: float, centre: float, precision: float, is_used: bool) -> float:
    """One over the background's shape. It is 0 for a blank or an ignored column, and NaN for a bad value."""
    distance = min(abs(number - centre) * precision, FARTHEST)
    lift = np.nan if abs(number) > LARGEST else is_used * (1 + distance * distance)
    return 0.0 if np.isnan(number) else lift


@inlined
def _normal(deviation: Lanes, curvature: Lanes, peak: Lanes) -> Lanes:
    return exp(peak - curvature * deviation * deviation, -600.0)


@kernel
def add_mixtures(
    values: Array, left: int, mean: Array, curvature: Array, peak: Array, background: Array, scores: Array
) -> None:
    """The lanes hold rows. One log of a product is far cheaper than a log for each column."""
    classes, numbers, lifts = scores.shape[1], np.zeros((1, _BLOCK)), np.zeros((1, _BLOCK))
    products = np.ones((classes, _BLOCK))
    for top in range(0, len(values), _BLOCK):
        height = min(_BLOCK, len(values) - top)
        for column in range(values.shape[1]):
            j, largest = left + column, spread(0.0)
            centre, precision, is_used = background[j, 0], 1 / background[j, 1], curvature[j, 0] != 0
            for row in range(height):
                prefetch(values, top + row + _BLOCK, column)
                numbers[0, row] = values[np.uint64(top + row), np.uint64(column)]
            for row in range(_BLOCK):
                number = numbers[0, row] if row < height else np.nan
                lifts[0, row] = _lift(number, centre, precision, is_used)
                numbers[0, row] = 0.0 if np.isnan(number) else number
            for k in range(classes):
                own = spread(mean[j, k]), spread(curvature[j, k]), spread(peak[j, k])
                for row in range(0, height, WIDTH):
                    normal, product = (
                        _normal(load(numbers, 0, row) - own[0], own[1], own[2]),
                        load(products, k, row),
                    )
                    product = product + product * normal * load(lifts, 0, row)
                    store(products, k, row, product)
                    largest = at_least(largest, product)
            if column == values.shape[1] - 1 or highest(largest) > 1e200:
                for row in range(height):
                    for k in range(classes):
                        scores[top + row, k] += np.log(products[k, row])
                        products[k, row] = 1


@kernel
def split_mixtures(
    values: Array, mean: Array, curvature: Array, peak: Array, background: Array, terms: Array
) -> None:
    """The density over the background's part of it, for each cell and class."""
    for row in range(len(values)):
        for j in range(values.shape[1]):
            lift = _lift(values[row, j], background[j, 0], 1 / background[j, 1], curvature[j, 0] != 0)
            number = spread(values[row, j] if lift else 0.0)
            for k in range(0, terms.shape[1], WIDTH):
                normal = _normal(number - load(mean, j, k), load(curvature, j, k), load(peak, j, k))
                store(terms, row * values.shape[1] + j, k, spread(1.0) + normal * spread(lift))
