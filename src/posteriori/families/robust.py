"""A normal distribution that outliers do not pull."""

import math
from collections.abc import Iterator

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

_MAD_TO_SD = 1.4826  # one over the upper quartile of a standard normal
_GROUPS = 256  # a column that is already bucketed is fitted through this many points
_FARTHEST = 1e6  # deviations; the normal distribution function has long been flat there
_MOST_STEPS = 200  # a fit takes about ten
_CONVERGED = 1e-7  # a step, in deviations
_VALUE, _HEIGHT, _SHARE = range(3)  # of a point of the empirical distribution function


class RobustGaussian(Family):
    """A normal density fitted to the bulk of each class, so that wild values do not move it.

    Parameters
    ----------
    method : {"cdf", "mad"}, default="cdf"
        Least squares on the empirical distribution function, or the median and the median absolute deviation.
    ecdf : {"mid", "upper"}, default="mid"
        The height of the empirical function at each value. ``"upper"`` is libml's, which sits too high.
    outliers : float, default=0.01
        Mix in this share of a heavy-tailed density common to all classes, so that a wild value in a row
        to be scored carries no evidence.

    Examples
    --------
    >>> import posteriori as po
    >>> pets = {"kg": [3, 4, 5, 4000, 20, 25, 30], "kind": ["cat"] * 4 + ["dog"] * 3}
    >>> po.NaiveBayes(numeric=po.RobustGaussian("mad")).fit(pets, "kind").tables_["kg"]["mean"].to_dict()
    {'cat': 4.5, 'dog': 25.0}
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
        background = None
        if self.outliers:
            background = np.stack([centre, np.where(scale > 0, scale, 1)], axis=1)
        return Quadratic(sketch.columns, mean.T.copy(), variance.T.copy(), float(self.outliers), background)

    def _fit(self, sketch: Sketch) -> Array:
        """The mean and deviation in each class, then the centre and scale of the whole column."""
        mean, deviation = centre_and_scale(sketch)
        step_share = 0.5 if self.ecdf == "mid" else 1.0  # how far up its own step the function is at a value
        height = math.nan if self.method == "mad" else step_share
        _refine(sketch.offsets, sketch.values, sketch.weights, sketch.dropped_bits, height, mean, deviation)
        return np.array(np.broadcast_arrays(mean, deviation, *centre_and_scale(pooled(sketch))))

    def tables(self, summary: Sketch, classes: Classes) -> Iterator[Parameters]:
        return normal_tables(self.estimate(summary, classes))


@kernel
def _refine(
    offsets: Array, values: Array, weights: Array, dropped: Array, height: float, mean: Array, sd: Array
) -> None:
    """Replace each quantile scale with the MAD, then fit the distribution function unless ``height`` is NaN."""
    for column in range(len(offsets) - 1):
        span = slice(offsets[column], offsets[column + 1])
        for label in range(len(weights)):
            centre = mean[label, column]
            mad = _median_deviation(values[span], weights[label][span], centre)
            if mad > 0:
                sd[label, column] = _MAD_TO_SD * mad
            scale = sd[label, column]
            if np.isnan(height) or scale == 0:
                continue
            groups = _GROUPS if dropped[column] else 0
            points = _ecdf(values[span], weights[label][span], centre, scale, height, groups)
            if len(points) >= 3:  # a curve with two parameters passes through any two points
                shift, stretch = _least_squares(points)
                mean[label, column] = centre + scale * shift
                sd[label, column] = scale * stretch


@kernel
def _median_deviation(values: Array, weights: Array, centre: float) -> float:
    """The values are sorted, so walking outward from the centre sorts their deviations."""
    deviations, sorted_weights = np.empty(len(values)), np.empty(len(values))
    above = np.searchsorted(values, centre)
    below = above - 1
    for place in range(len(values)):
        if below < 0 or (above < len(values) and values[above] - centre <= centre - values[below]):
            deviations[place], sorted_weights[place] = values[above] - centre, weights[above]
            above += 1
        else:
            deviations[place], sorted_weights[place] = centre - values[below], weights[below]
            below -= 1
    median = np.zeros(1)
    weighted_quantiles(deviations, sorted_weights, np.full(1, 0.5), median)
    return median[0]


@kernel
def _ecdf(values: Array, weights: Array, centre: float, scale: float, height: float, groups: int) -> Array:
    """Points of the empirical function of the standardised values: one a value, or else one for each group."""
    total = weights.sum()
    points = np.zeros((len(values) + 1, 3))
    count, share_below = 0, 0.0
    for index in range(len(values)):
        share = weights[index] / total
        if share > 0:
            standardised = min(max((values[index] - centre) / scale, -_FARTHEST), _FARTHEST)
            points[count, _VALUE] += share * standardised
            points[count, _HEIGHT] += share * (share_below + height * share)
            points[count, _SHARE] += share
            share_below += share
            if groups == 0 or points[count, _SHARE] * groups >= 1:
                count += 1
    if points[count, _SHARE] > 0:
        count += 1
    for point in range(count):
        points[point, _VALUE] /= points[point, _SHARE]
        points[point, _HEIGHT] /= points[point, _SHARE]
    return points[:count]


@kernel
def _misfit(points: Array, shift: float, stretch: float) -> tuple[float, float, float]:
    """The weighted sum of squares, and the Gauss-Newton step from here in ``shift`` and in ``stretch``."""
    squares = 0.0
    shift_shift = shift_stretch = stretch_stretch = 0.0  # the normal equations' matrix
    shift_pull = stretch_pull = 0.0  # and their right side
    for point in range(len(points)):
        share = points[point, _SHARE]
        z = (points[point, _VALUE] - shift) / stretch
        residual = points[point, _HEIGHT] - 0.5 * math.erfc(-z / math.sqrt(2))
        by_shift = -math.exp(-z * z / 2) / math.sqrt(2 * math.pi) / stretch
        by_stretch = by_shift * z
        squares += share * residual * residual
        shift_shift += share * by_shift * by_shift
        shift_stretch += share * by_shift * by_stretch
        stretch_stretch += share * by_stretch * by_stretch
        shift_pull += share * by_shift * residual
        stretch_pull += share * by_stretch * residual
    determinant = shift_shift * stretch_stretch - shift_stretch * shift_stretch
    if not determinant > 1e-14 * shift_shift * stretch_stretch:
        return squares, 0.0, 0.0
    shift_step = (stretch_stretch * shift_pull - shift_stretch * stretch_pull) / determinant
    stretch_step = (shift_shift * stretch_pull - shift_stretch * shift_pull) / determinant
    return squares, shift_step, stretch_step


@kernel
def _least_squares(points: Array) -> tuple[float, float]:
    """The normal distribution function nearest to the points. A step that does not help is halved."""
    shift, stretch, fraction = 0.0, 1.0, 1.0
    squares, shift_step, stretch_step = _misfit(points, shift, stretch)
    for _ in range(_MOST_STEPS):
        if fraction * (abs(shift_step) + abs(stretch_step)) < _CONVERGED * stretch:
            break
        new_shift = shift + fraction * shift_step
        new_stretch = stretch + fraction * stretch_step
        outcome = _misfit(points, new_shift, new_stretch)
        if new_stretch > 0 and outcome[0] <= squares:
            shift, stretch = new_shift, new_stretch
            squares, shift_step, stretch_step = outcome
            fraction = min(1.0, 2 * fraction)
        else:
            fraction /= 2
    return shift, stretch
