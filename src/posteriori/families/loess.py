"""Orange's local regression of the class on one number, with a window that holds what it should."""

from collections.abc import Iterator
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
        line = _local_lines(values, weights.T.copy(), grid, float(self.window))
        # The ends are squashed so that no probability reaches 0 or 1.
        squashed = np.select(
            [line > 0.9, line < 0.1], [expit(np.log(9) * (10 * line - level)) for level in (8, 2)], line
        )
        return values[grid], (squashed / squashed.sum(axis=1, keepdims=True)).T

    def estimate(self, summary: Sketch, classes: Classes) -> Curve:
        def describe(part: Sketch) -> Any:
            empty = classes.note_empty(part.class_weights(), part.columns) | (classes.shares == 0)[:, None]
            grids, ratios = [], []
            for (values, weights), own in zip(part, empty.T, strict=True):
                grid, probability = self._fit(values, weights)
                grids.append(grid)
                ratios.append(
                    lend_ratios(
                        probability / classes.shares.clip(1e-300)[:, None], own[:, None], classes.shares
                    ).T
                )
            starts, points, heights = (
                offsets_of([len(grid) for grid in grids]),
                np.concatenate(grids),
                np.concatenate(ratios),
            )
            return (lambda columns, x: np.log(_interpolate(columns, x, starts, points, heights))), grids

        return curve_of(summary, describe, tolerance=2e-7, is_density=False)

    def tables(self, summary: Any, classes: Classes) -> Iterator[Parameters]:
        for name, (values, weights) in zip(summary.columns, summary, strict=True):
            yield Parameters(name, *self._fit(values, weights))


@kernel
def _local_lines(values: Array, weights: Array, grid: Array, window: float) -> Array:
    """For each grid point, the height of each class's line. ``weights`` is (values, classes)."""
    lines, totals = np.zeros((len(grid), weights.shape[1])), np.zeros(len(values))
    whole, lightest = 0.0, np.inf
    for at in range(len(values)):
        for label in range(weights.shape[1]):
            totals[at] += weights[at, label]
            lightest = min(lightest, weights[at, label]) if weights[at, label] else lightest
        whole += totals[at]
    wanted, closeness = max(3 * lightest, window * whole) * (1 - 1e-12), np.empty(len(values))
    for point, centre in enumerate(grid):
        low, high, held, radius = centre, centre + 1, totals[centre], 0.0
        while held < wanted and high - low < len(values):
            if high == len(values) or (
                low and values[centre] - values[low - 1] <= values[high] - values[centre]
            ):
                low -= 1
                held, radius = held + totals[low], values[centre] - values[low]
            else:
                held, radius = held + totals[high], values[high] - values[centre]
                high += 1
        scale, weight, first, second = 1 / radius if radius else 0.0, 0.0, 0.0, 0.0
        for at in range(low, high):
            u = (values[at] - values[centre]) * scale
            closeness[at] = max(0.0, 1 - abs(u) ** 3) ** 3
            own = closeness[at] * totals[at]
            weight, first, second = weight + own, first + own * u, second + own * u * u
        mean, variance = first / weight, second / weight - (first / weight) ** 2
        tilt = mean / variance if variance > 1e-10 else 0.0
        for at in range(low, high):
            leverage = closeness[at] / weight * (1 - tilt * ((values[at] - values[centre]) * scale - mean))
            for label in range(weights.shape[1]):
                lines[point, label] += leverage * weights[at, label]
    return lines


@kernel
def _interpolate(columns: Array, x: Array, starts: Array, points: Array, heights: Array) -> Array:
    out = np.empty((len(x), heights.shape[1]))
    for row in range(len(x)):
        first, last = starts[columns[row]], starts[columns[row] + 1] - 1
        at = first + np.searchsorted(points[first + 1 : last], x[row])
        part = min(max((x[row] - points[at]) / (points[at + 1] - points[at]), 0.0), 1.0)
        for label in range(heights.shape[1]):
            out[row, label] = (1 - part) * heights[at, label] + part * heights[at + 1, label]
    return out
