"""Kernel density estimates."""

from collections.abc import Iterator
from functools import partial
from numbers import Real
from typing import NamedTuple

import numpy as np

from posteriori.evidence.curve import Curve
from posteriori.families.context import Classes, Parameters
from posteriori.families.family import Family
from posteriori.families.smooth import Description, centre_and_scale, curve_of, filled, pooled, quantiles
from posteriori.families.variance import settle
from posteriori.runtime.jit import kernel
from posteriori.runtime.lanes import WIDTH, at_least, exp, load, spread, total
from posteriori.runtime.records import Array
from posteriori.summaries.centring import merge_means
from posteriori.summaries.sketch import Sketch

_RULES = {"nrd0": 0.9, "nrd": 1.06}
_REACH = np.array([4.0, 16.0, 64.0])  # how far past the data the density is tabulated, in bandwidths
_CROWD = 1 / 8  # values within this many bandwidths of each other are summed as two
_NEGLIGIBLE = 16  # a kernel this far below the nearest, in logs, is left out
_NORMAL_IQR = 1.34  # in deviations, as R rounds it
_TOLERANCE = 1e-4  # of the tabulated log density, which keeps posteriors within 1e-3 of the exact sum
_LOWEST_EXPONENT = -600.0


class KernelDensity(Family):
    """A Gaussian kernel on every training value. Its tails keep decaying, however far a value is.

    Parameters
    ----------
    bandwidth : "nrd0", "nrd" or float, default="nrd0"
        R's rules of thumb, applied to each column in each class, or a width in the column's units.
    adjust : float, default=1
        A factor on the bandwidth.

    References
    ----------
    Silverman (1986), "Density estimation for statistics and data analysis", for ``"nrd0"``, and Scott (1992),
    "Multivariate density estimation", for ``"nrd"``.

    Examples
    --------
    A class with two humps, which one normal density would miss:

    >>> import posteriori as po
    >>> trips = {"hour": [7, 8, 9, 17, 18, 19, 11, 13, 15], "why": ["work"] * 6 + ["shop"] * 3}
    >>> model = po.NaiveBayes(numeric=po.KernelDensity(bandwidth=1)).fit(trips, "why")
    >>> model.predict({"hour": [8, 13, 18]}).tolist()
    ['work', 'shop', 'work']
    """

    def __init__(self, bandwidth: str | float = "nrd0", adjust: float = 1) -> None:
        self.bandwidth = bandwidth
        self.adjust = adjust

    def check(self) -> None:
        width = self.bandwidth
        is_sound = (
            width in _RULES if isinstance(width, str) else isinstance(width, Real) and 0 < width < np.inf
        )
        self._require("bandwidth", is_sound, "'nrd0', 'nrd' or a positive number")
        self._require_number("adjust", 1e-6)

    def _bandwidths(self, sketch: Sketch, classes: Classes) -> Array:
        weight = sketch.class_weights()
        if not isinstance(self.bandwidth, str):
            return np.full(weight.shape, float(self.bandwidth * self.adjust))
        quartile_scale = np.diff(quantiles(sketch, np.array([0.25, 0.75])))[..., 0] / _NORMAL_IQR
        deviation = _deviations(sketch.offsets, sketch.values, sketch.weights)
        scale = np.where(quartile_scale > 0, np.minimum(deviation, quartile_scale), deviation)
        overall_scale = centre_and_scale(pooled(sketch))[1][0]
        variance = settle(scale**2, weight, overall_scale**2, classes, sketch.columns)
        return self.adjust * _RULES[self.bandwidth] * np.sqrt(variance) * weight.clip(1) ** -0.2

    def estimate(self, summary: Sketch, classes: Classes) -> Curve:
        def describe(part: Sketch) -> Description:
            widths = self._bandwidths(part, classes)
            widths = np.where(np.isfinite(widths), widths, 1.0)
            kernels = _Kernels.of(part, widths)
            knots = [_knots(values, widths[:, column]) for column, (values, _) in enumerate(part)]
            return Description(partial(_log_densities, kernels), knots)

        return curve_of(filled(summary, classes), describe, tolerance=_TOLERANCE)

    def tables(self, summary: Sketch, classes: Classes) -> Iterator[Parameters]:
        widths = self._bandwidths(filled(summary, classes), classes)
        widths = np.where(np.isfinite(widths), widths, 0)
        for column, name in enumerate(summary.columns):
            yield Parameters(name, ("bandwidth",), widths[:, [column]])


class _Kernels(NamedTuple):
    """The kernels of class ``c`` in column ``j`` are those from ``starts[c, j]`` up to ``starts[c, j + 1]``."""

    starts: Array
    centres: Array
    shares: Array
    widths: Array  # (classes, columns)

    @classmethod
    def of(cls, sketch: Sketch, widths: Array) -> "_Kernels":
        centres, shares = np.empty((2, np.count_nonzero(sketch.weights)))
        starts = np.empty((len(widths), len(sketch.offsets)), np.int64)
        kernels = cls(starts, centres, shares, widths)
        _place(sketch.offsets, sketch.values, sketch.weights, sketch.class_weights(), kernels)
        return kernels


def _knots(values: Array, widths: Array) -> Array:
    """Close enough together, wherever there are values, that no bump can hide between two."""
    if not len(values):
        return values
    stretches = np.floor((values - values[0]) / (2 * widths.min()))
    firsts = np.flatnonzero(np.diff(stretches, prepend=-1))
    reach = widths.max() * _REACH
    return np.unique(np.concatenate([values[0] - reach, values[firsts], values[-1] + reach]))


@kernel
def _deviations(offsets: Array, values: Array, weights: Array) -> Array:
    """Standard deviations with R's divisor, of shape (classes, columns)."""
    out = np.zeros((len(weights), len(offsets) - 1))
    for label in range(len(weights)):
        for column in range(len(offsets) - 1):
            total = mean = squares = 0.0
            unit = 1.0  # the weight of one row, if rows weigh less than 1
            for bucket in range(offsets[column], offsets[column + 1]):
                weight = weights[label, bucket]
                if weight > 0:
                    total, mean, gap, factor = merge_means(total, mean, weight, values[bucket])
                    squares += gap * gap * factor
                    unit = min(unit, weight)
            out[label, column] = np.sqrt(squares / (total - unit)) if squares > 0 else 0.0
    return out


@kernel
def _place(offsets: Array, values: Array, weights: Array, totals: Array, kernels: _Kernels) -> None:
    """Stand two kernels in for each crowd of values, with the same weight, mean, variance and skewness."""
    starts, centres, shares, widths = kernels
    count = 0
    for label in range(len(weights)):
        starts[label, 0] = count
        for column in range(len(offsets) - 1):
            bucket, stop = offsets[column], offsets[column + 1]
            width = widths[label, column]
            while bucket < stop:
                if weights[label, bucket] == 0:
                    bucket += 1
                    continue
                # The crowd's sums of powers, in bandwidths from its first value.
                origin = values[bucket]
                weight = gaps = squares = cubes = 0.0
                while bucket < stop and values[bucket] - origin <= _CROWD * width:
                    gap = (values[bucket] - origin) / width
                    weight += weights[label, bucket]
                    gaps += weights[label, bucket] * gap
                    squares += weights[label, bucket] * gap * gap
                    cubes += weights[label, bucket] * gap**3
                    bucket += 1
                share = weight / totals[label, column]
                mean = gaps / weight
                variance = squares / weight - mean**2
                if variance > 1e-12:  # two-point Gaussian quadrature
                    lean = (cubes / weight - 3 * mean * variance - mean**3) / (2 * variance)
                    half_distance = np.sqrt(variance + lean**2)
                    centres[count] = origin + (mean + lean - half_distance) * width
                    shares[count] = share * (half_distance + lean) / (2 * half_distance)
                    count += 1
                    mean += lean + half_distance
                    share *= (half_distance - lean) / (2 * half_distance)
                centres[count], shares[count] = origin + mean * width, share
                count += 1
            starts[label, column + 1] = count


@kernel
def _log_densities(kernels: _Kernels, columns: Array, x: Array) -> Array:
    """Sum the kernels that are near enough to matter, relative to the nearest, so that nothing underflows."""
    starts, centres, shares, widths = kernels
    out = np.empty((len(x), len(widths)))
    for label in range(len(widths)):
        for point in range(len(x)):
            first, stop = starts[label, columns[point]], starts[label, columns[point] + 1]
            value, width = x[point], widths[label, columns[point]]
            nearest = min(first + np.searchsorted(centres[first:stop], value), stop - 1)
            if nearest > first and value - centres[nearest - 1] < centres[nearest] - value:
                nearest -= 1
            distance = (value - centres[nearest]) / width
            reach = width * np.sqrt(distance**2 + 2 * (_NEGLIGIBLE - np.log(shares[nearest])))
            low = first + np.searchsorted(centres[first:nearest], value - reach)
            high = nearest + 1 + np.searchsorted(centres[nearest + 1 : stop], value + reach)
            near, near_shares = centres[low:high].reshape(1, -1), shares[low:high].reshape(1, -1)
            sums = spread(0.0)
            for index in range(0, high - low, WIDTH):
                gap = (load(near, 0, index) - spread(centres[nearest])) * spread(1 / width)
                # The lanes past the end hold a share of 0, but must not hold an exponent that overflows.
                fall = at_least(gap * (spread(0.5) * gap - spread(distance)), spread(0.0))
                sums = sums + load(near_shares, 0, index) * exp(spread(0.0) - fall, _LOWEST_EXPONENT)
            out[point, label] = np.log(total(sums) / (width * np.sqrt(2 * np.pi))) - distance**2 / 2
    return out
