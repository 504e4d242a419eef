"""Orange's local regression of the class on one number, with a window that holds what it should."""

from collections.abc import Iterator
from functools import partial
from numbers import Integral

import numpy as np
from scipy.special import expit

from posteriori.evidence.curve import Curve
from posteriori.families.categorical import lend_ratios
from posteriori.families.context import TINY, Classes, Parameters
from posteriori.families.family import Family
from posteriori.families.smooth import Description, curve_of
from posteriori.runtime.jit import kernel
from posteriori.runtime.lanes import WIDTH, load, spread, store
from posteriori.runtime.records import Array, offsets_of
from posteriori.summaries.sketch import Sketch

_FEWEST_ROWS = 3  # in a window, as in Orange
_TOLERANCE = 2e-7  # of the tabulated log, which keeps posteriors within 1e-6 of the interpolation


class Loess(Family):
    """P(class | value), from a weighted straight line through the rows nearest each point of a grid.

    Parameters
    ----------
    window : float, default=0.5
        The share of the total weight that each line is fitted to.
    points : int, default=50
        The size of the grid. Between its points the probabilities are interpolated; outside, held.

    References
    ----------
    Cleveland (1979), "Robust locally weighted regression and smoothing scatterplots".

    Examples
    --------
    >>> import posteriori as po
    >>> doses = {"mg": range(12), "works": ["no"] * 4 + ["yes"] * 4 + ["no"] * 4}
    >>> po.NaiveBayes(numeric=po.Loess()).fit(doses, "works").predict({"mg": [1, 5.5, 10]}).tolist()
    ['no', 'yes', 'no']
    """

    def __init__(self, window: float = 0.5, points: int = 50) -> None:
        self.window = window
        self.points = points

    def check(self) -> None:
        self._require_number("window", 0, 1)
        self._require_number("points", 2, 1000, Integral)

    def _fit(self, values: Array, weights: Array) -> tuple[Array, Array]:
        """The grid, and the probability of each class at each of its points."""
        count = min(len(values), self.points)
        grid = np.floor(np.arange(count) * (len(values) - 1) / max(1, count - 1) + 0.5).astype(np.int64)
        totals = weights.sum(axis=0)
        lightest_row = weights.min(initial=np.inf, where=weights > 0)  # so that the unit of weight is free
        wanted = max(_FEWEST_ROWS * lightest_row, self.window * totals.sum())
        heights = _local_lines(values, weights.T.copy(), totals, grid, wanted * (1 - 1e-12))
        # As in Orange, logistic tails take over at 0.1 and 0.9, so that no probability reaches 0 or 1.
        tails = expit(np.log(9) * (10 * heights - np.where(heights > 0.5, 8, 2)))
        squashed = np.where((heights > 0.9) | (heights < 0.1), tails, heights)
        return values[grid], (squashed / squashed.sum(axis=1, keepdims=True)).T

    def estimate(self, summary: Sketch, classes: Classes) -> Curve:
        """The evidence is P(class | value) over the class's share."""

        def describe(part: Sketch) -> Description:
            is_empty = classes.note_empty(part.class_weights(), part.columns) | (classes.shares == 0)[:, None]
            grids, ratios = [], []
            for column, (values, weights) in enumerate(part):
                grid, probability = self._fit(values, weights)
                ratio = probability / classes.shares.clip(TINY)[:, None]
                grids.append(grid)
                ratios.append(lend_ratios(ratio, is_empty[:, [column]], classes.shares).T)
            starts = offsets_of([len(grid) for grid in grids])
            function = partial(_log_interpolated, starts, np.concatenate(grids), np.concatenate(ratios))
            return Description(function, grids)

        return curve_of(summary, describe, tolerance=_TOLERANCE, is_density=False)

    def tables(self, summary: Sketch, classes: Classes) -> Iterator[Parameters]:
        for name, (values, weights) in zip(summary.columns, summary, strict=True):
            yield Parameters(name, *self._fit(values, weights))


@kernel
def _window(values: Array, totals: Array, centre: int, wanted: float) -> tuple[int, int]:
    """The values nearest to one of them whose weight first reaches ``wanted``, as a start and a stop."""
    low, high, held = centre, centre + 1, totals[centre]
    while held < wanted and high - low < len(values):
        if high == len(values) or (low and values[centre] - values[low - 1] <= values[high] - values[centre]):
            low -= 1
            held += totals[low]
        else:
            held += totals[high]
            high += 1
    return low, high


@kernel
def _local_lines(values: Array, weights: Array, totals: Array, grid: Array, wanted: float) -> Array:
    """For each grid point, the height of each class's line. ``weights`` is (values, classes)."""
    lines = np.empty((len(grid), weights.shape[1]))
    leverage = np.empty(len(values))
    for point, centre in enumerate(grid):
        low, high = _window(values, totals, centre, wanted)
        window = range(np.uint64(low), np.uint64(high))
        middle = values[centre]
        radius = max(middle - values[low], values[high - 1] - middle)
        scale = 1 / radius if radius else 0.0
        weight = distances = squares = 0.0
        for index in window:
            distance = (values[index] - middle) * scale
            leverage[index] = max(0.0, 1 - abs(distance) ** 3) ** 3  # the tricube
            local_weight = leverage[index] * totals[index]
            weight += local_weight
            distances += local_weight * distance
            squares += local_weight * distance * distance
        # A line's height at the middle is a weighted mean of the rows, tilted by how lopsided the window is.
        mean = distances / weight
        variance = squares / weight - mean**2
        tilt = mean / variance if variance > 1e-10 else 0.0
        for index in window:
            leverage[index] *= 1 - tilt * ((values[index] - middle) * scale - mean)
        for label in range(0, weights.shape[1], WIDTH):
            sums = spread(0.0)
            for index in window:
                sums = sums + spread(leverage[index]) * load(weights, index, label)
            store(lines, point, label, sums * spread(1 / weight))
    return lines


@kernel
def _log_interpolated(starts: Array, points: Array, heights: Array, columns: Array, x: Array) -> Array:
    out = np.empty((len(x), heights.shape[1]))
    for row in range(len(x)):
        first, last = starts[columns[row]], starts[columns[row] + 1] - 1
        left = first + np.searchsorted(points[first + 1 : last], x[row])
        along = (x[row] - points[left]) / (points[left + 1] - points[left])
        along = min(max(along, 0.0), 1.0)
        for label in range(heights.shape[1]):
            out[row, label] = np.log((1 - along) * heights[left, label] + along * heights[left + 1, label])
    return out
