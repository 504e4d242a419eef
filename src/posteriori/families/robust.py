"""A normal distribution that outliers do not pull."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from posteriori.evidence.quadratic import Quadratic
from posteriori.families.context import Classes, Parameters
from posteriori.families.family import Family
from posteriori.families.gaussian import normal_tables
from posteriori.families.smooth import centre_and_scale, filled, in_parts, pooled, weighted_quantiles
from posteriori.families.variance import settle
from posteriori.runtime.jit import kernel
from posteriori.runtime.records import Array
from posteriori.runtime.threads import parallel_map
from posteriori.summaries.sketch import Sketch

_MAD_TO_SD = 1.4826
_GROUPS = 256  # a column that is already bucketed is fitted through this many points


class RobustGaussian(Family):
    """A normal density fitted to the bulk of each class, so that wild values do not move it.

    Parameters
    ----------
    method : {"cdf", "mad"}, default "cdf"
        Least squares on the empirical distribution function, or the median and the median absolute deviation.
    ecdf : {"mid", "upper"}, default "mid"
        The height of the empirical function at each value. ``"upper"`` is libml's, which sits too high.
    outliers : number, default 0.01
        Mix in this share of a heavy-tailed density common to all classes, so that a wild value in a row
        to be scored carries no evidence.
    """

    def __init__(self, method: str = "cdf", ecdf: str = "mid", outliers: float = 0.01) -> None:
        self.method = method
        self.ecdf = ecdf
        self.outliers = outliers

    def check(self) -> None:
        self._require_choice("method", "cdf", "mad")
        self._require_choice("ecdf", "mid", "upper")
        self._require_number("outliers", 0, 0.99)

    def estimate(self, summary: Sketch, classes: Classes) -> Quadratic:
        sketch = filled(summary, classes)
        parts = list(parallel_map(self._fit, map(sketch.part, in_parts(sketch))))
        mean, deviation, centre, scale = np.concatenate(parts, axis=2)
        centre, scale = centre[0], scale[0]
        variance = settle(deviation**2, sketch.class_weights(), scale**2, classes, sketch.columns)
        background = np.stack([centre, np.where(scale > 0, scale, 1)], axis=1) if self.outliers else None
        return Quadratic(sketch.columns, mean.T.copy(), variance.T.copy(), float(self.outliers), background)

    def _fit(self, sketch: Sketch) -> Array:
        """The mean and deviation in each class, then the centre and scale of the whole column."""
        mean, deviation = centre_and_scale(sketch)
        height = math.nan if self.method == "mad" else 0.5 if self.ecdf == "mid" else 1.0
        _refine(sketch.offsets, sketch.values, sketch.weights, sketch.dropped_bits, height, mean, deviation)
        return np.array(np.broadcast_arrays(mean, deviation, *centre_and_scale(pooled(sketch))))

    def tables(self, summary: Any, classes: Classes) -> Iterator[Parameters]:
        return normal_tables(self.estimate(summary, classes))


@kernel
def _refine(
    offsets: Array, values: Array, weights: Array, dropped: Array, height: float, mean: Array, sd: Array
) -> None:
    """Replace each quantile scale with the MAD, then fit the distribution function unless ``height`` is NaN."""
    for column in range(len(offsets) - 1):
        own = slice(offsets[column], offsets[column + 1])
        for label in range(len(weights)):
            centre = mean[label, column]
            mad = _median_deviation(values[own], weights[label][own], centre)
            scale = sd[label, column] = _MAD_TO_SD * mad if mad > 0 else sd[label, column]
            if height != height or scale == 0:
                continue
            groups = _GROUPS if dropped[column] else 0
            points = _ecdf(values[own], weights[label][own], centre, scale, height, groups)
            if len(points) >= 3:  # a curve with two parameters passes through any two points
                shift, stretch = _least_squares(points)
                mean[label, column], sd[label, column] = centre + scale * shift, scale * stretch


@kernel
def _median_deviation(values: Array, weights: Array, centre: float) -> float:
    """The values are sorted, so walking outward from the centre sorts their deviations."""
    deviations, own, median = np.empty(len(values)), np.empty(len(values)), np.zeros(1)
    above = np.searchsorted(values, centre)
    below = above - 1
    for place in range(len(values)):
        if below < 0 or (above < len(values) and values[above] - centre <= centre - values[below]):
            deviations[place], own[place] = values[above] - centre, weights[above]
            above += 1
        else:
            deviations[place], own[place] = centre - values[below], weights[below]
            below -= 1
    weighted_quantiles(deviations, own, np.full(1, 0.5), median)
    return median[0]


@kernel
def _ecdf(values: Array, weights: Array, centre: float, scale: float, height: float, groups: int) -> Array:
    """Rows of a standardised value, the empirical function there, and its share of the weight."""
    total, points = weights.sum(), np.zeros((len(values) + 1, 3))
    count, before = 0, 0.0
    for at in range(len(values)):
        share = weights[at] / total
        if share > 0:
            points[count, 0] += share * min(max((values[at] - centre) / scale, -1e6), 1e6)
            points[count, 1] += share * (before + height * share)
            points[count, 2] += share
            before += share
            count += groups == 0 or points[count, 2] * groups >= 1
    count += points[count, 2] > 0
    for at in range(count):
        points[at, 0] /= points[at, 2]
        points[at, 1] /= points[at, 2]
    return points[:count]


@kernel
def _misfit(points: Array, shift: float, stretch: float) -> tuple[float, float, float]:
    """The sum of squares, and the Gauss-Newton step from here."""
    squares = aa = ab = bb = ar = br = 0.0
    for at in range(len(points)):
        z, share = (points[at, 0] - shift) / stretch, points[at, 2]
        residual = points[at, 1] - 0.5 * math.erfc(-z / math.sqrt(2))
        a = -math.exp(-z * z / 2) / math.sqrt(2 * math.pi) / stretch
        squares += share * residual * residual
        aa, ab, bb = aa + share * a * a, ab + share * a * a * z, bb + share * a * a * z * z
        ar, br = ar + share * a * residual, br + share * a * z * residual
    determinant = aa * bb - ab * ab
    if not determinant > 1e-14 * aa * bb:
        return squares, 0.0, 0.0
    return squares, (bb * ar - ab * br) / determinant, (aa * br - ab * ar) / determinant


@kernel
def _least_squares(points: Array) -> tuple[float, float]:
    shift, stretch, fraction = 0.0, 1.0, 1.0
    squares, by_shift, by_stretch = _misfit(points, shift, stretch)
    for _ in range(200):
        if fraction * (abs(by_shift) + abs(by_stretch)) < 1e-7 * stretch:
            break
        trial = shift + fraction * by_shift, stretch + fraction * by_stretch
        outcome = _misfit(points, trial[0], trial[1])
        if trial[1] > 0 and outcome[0] <= squares:
            shift, stretch = trial
            squares, by_shift, by_stretch = outcome
            fraction = min(1.0, 2 * fraction)
        else:
            fraction /= 2
    return shift, stretch
