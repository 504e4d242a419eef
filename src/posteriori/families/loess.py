"""Orange's local regression of the class on one number, with a window that holds what it should."""

from collections.abc import Iterator
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
from scipy.special import expit

from posteriori.evidence.curve import Curve
from posteriori.families.categorical import lend_ratios
from posteriori.families.context import Classes, Parameters
from posteriori.families.family import Family
from posteriori.families.smooth import curve_of
from posteriori.runtime.jit import kernel
from posteriori.runtime.lanes import WIDTH, load, spread, store
from posteriori.runtime.records import Array, offsets_of
from posteriori.summaries.sketch import Sketch


class Loess(Family):
    """P(class | value), from a weighted straight line through the rows nearest each point of a grid.

    Parameters
    ----------
    window : number, default 0.5
        The share of the total weight that each line is fitted to.
    points : int, default 50
        The size of the grid. Between its points the probabilities are interpolated; outside, held.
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
        # Like Orange's, the window holds at least three rows, but of the lightest, so that the unit of weight is free.
        wanted = max(3 * weights.min(initial=np.inf, where=weights > 0), self.window * totals.sum())
        line = _local_lines(values, weights.T.copy(), totals, grid, wanted * (1 - 1e-12))
        # The ends are squashed so that no probability reaches 0 or 1.
        ends = expit(np.log(9) * (10 * line - np.where(line > 0.5, 8, 2)))
        squashed = np.where((line > 0.9) | (line < 0.1), ends, line)
        return values[grid], (squashed / squashed.sum(axis=1, keepdims=True)).T

    def estimate(self, summary: Sketch, classes: Classes) -> Curve:
        def describe(part: Sketch) -> Any:
            empty = classes.note_empty(part.class_weights(), part.columns) | (classes.shares == 0)[:, None]
            grids, ratios = [], []
            for (values, weights), own in zip(part, empty.T, strict=True):
                grid, probability = self._fit(values, weights)
                ratio = probability / classes.shares.clip(1e-300)[:, None]
                grids.append(grid)
                ratios.append(lend_ratios(ratio, own[:, None], classes.shares).T)
            starts = offsets_of([len(grid) for grid in grids])
            return partial(_log_interpolated, starts, np.concatenate(grids), np.concatenate(ratios)), grids

        return curve_of(summary, describe, tolerance=2e-7, is_density=False)

    def tables(self, summary: Any, classes: Classes) -> Iterator[Parameters]:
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
    lines, leverage = np.empty((len(grid), weights.shape[1])), np.empty(len(values))
    for point, centre in enumerate(grid):
        low, high = _window(values, totals, centre, wanted)
        middle, inside = values[centre], range(np.uint64(low), np.uint64(high))
        radius = max(middle - values[low], values[high - 1] - middle)
        scale, weight, first, second = 1 / radius if radius else 0.0, 0.0, 0.0, 0.0
        for at in inside:
            u = (values[at] - middle) * scale
            leverage[at] = max(0.0, 1 - abs(u) ** 3) ** 3
            own = leverage[at] * totals[at]
            weight, first, second = weight + own, first + own * u, second + own * u * u
        mean, variance = first / weight, second / weight - (first / weight) ** 2
        tilt = mean / variance if variance > 1e-10 else 0.0
        for at in inside:
            leverage[at] *= 1 - tilt * ((values[at] - middle) * scale - mean)
        for k in range(0, weights.shape[1], WIDTH):
            sums = spread(0.0)
            for at in inside:
                sums = sums + spread(leverage[at]) * load(weights, at, k)
            store(lines, point, k, sums * spread(1 / weight))
    return lines


@kernel
def _log_interpolated(starts: Array, points: Array, heights: Array, columns: Array, x: Array) -> Array:
    out = np.empty((len(x), heights.shape[1]))
    for row in range(len(x)):
        first, last = starts[columns[row]], starts[columns[row] + 1] - 1
        at = first + np.searchsorted(points[first + 1 : last], x[row])
        part = min(max((x[row] - points[at]) / (points[at + 1] - points[at]), 0.0), 1.0)
        for label in range(heights.shape[1]):
            out[row, label] = np.log((1 - part) * heights[at, label] + part * heights[at + 1, label])
    return out
