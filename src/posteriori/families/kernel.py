"""Kernel density estimates."""

from collections.abc import Iterator
from functools import partial
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from posteriori.evidence.curve import Curve
from posteriori.families.context import Classes, Parameters
from posteriori.families.family import Family
from posteriori.families.smooth import Description, centre_and_scale, curve_of, filled, pooled, quantiles
from posteriori.families.variance import settle
from posteriori.runtime.jit import kernel
from posteriori.runtime.lanes import WIDTH, at_least, exp, load, spread, total
from posteriori.runtime.records import Array
from posteriori.summaries.sketch import Sketch

_RULES = {"nrd0": 0.9, "nrd": 1.06}
_REACH = np.array([4.0, 16.0, 64.0])  # how far past the data the density is tabulated, in bandwidths
_CROWD = 1 / 8  # values within this many bandwidths of each other are summed as two
_NEGLIGIBLE = 16  # a kernel this far below the nearest, in logs, is left out


class KernelDensity(Family):
    """A Gaussian kernel on every training value. Its tails keep decaying, however far a value is.

    Parameters
    ----------
    bandwidth : "nrd0", "nrd" or a number, default "nrd0"
        R's rules of thumb, applied to each column in each class, or a width in the column's units.
    adjust : number, default 1
        A factor on the bandwidth.
    """

    def __init__(self, bandwidth: str | float = "nrd0", adjust: float = 1) -> None:
        self.bandwidth = bandwidth
        self.adjust = adjust

    def check(self) -> None:
        width: Any = self.bandwidth
        is_rule, is_number = isinstance(width, str) and width in _RULES, isinstance(width, Real)
        self._require(
            "bandwidth", is_rule or (is_number and 0 < width < np.inf), "'nrd0', 'nrd' or a positive number"
        )
        self._require_number("adjust", 1e-6)

    def _bandwidths(self, sketch: Sketch, classes: Classes) -> Array:
        weight = sketch.class_weights()
        if not isinstance(self.bandwidth, str):
            return np.full(weight.shape, float(self.bandwidth * self.adjust))
        quartile_scale = np.diff(quantiles(sketch, np.array([0.25, 0.75])))[..., 0] / 1.34
        deviation = _deviations(sketch.offsets, sketch.values, sketch.weights)
        scale = np.where(quartile_scale > 0, np.minimum(deviation, quartile_scale), deviation)
        overall_scale = centre_and_scale(pooled(sketch))[1][0]
        variance = settle(scale**2, weight, overall_scale**2, classes, sketch.columns)
        return self.adjust * _RULES[self.bandwidth] * np.sqrt(variance) * weight.clip(1) ** -0.2

    def estimate(self, summary: Sketch, classes: Classes) -> Curve:
        def describe(part: Sketch) -> Any:
            widths = self._bandwidths(part, classes)
            widths = np.where(np.isfinite(widths), widths, 1.0)
            kernels = _Kernels.of(part, widths)
            knots = [_knots(values, own) for (values, _), own in zip(part, widths.T, strict=True)]
            return Description(partial(_log_densities, kernels), knots)

        return curve_of(filled(summary, classes), describe, tolerance=1e-4)

    def tables(self, summary: Any, classes: Classes) -> Iterator[Parameters]:
        widths = self._bandwidths(filled(summary, classes), classes)
        for name, own in zip(summary.columns, widths.T[:, :, None], strict=True):
            yield Parameters(name, ("bandwidth",), np.where(np.isfinite(own), own, 0))


class _Kernels(NamedTuple):
    """The kernels of class ``c`` in column ``j`` are those from ``starts[c, j]`` up to ``starts[c, j + 1]``."""

    starts: Array
    centres: Array
    shares: Array
    widths: Array  # (classes, columns)

    @classmethod
    def of(cls, sketch: Sketch, widths: Array) -> "_Kernels":
        centres, shares = np.empty((2, np.count_nonzero(sketch.weights)))
        kernels = cls(np.empty((len(widths), len(sketch.offsets)), np.int64), centres, shares, widths)
        _place(sketch.offsets, sketch.values, sketch.weights, sketch.class_weights(), kernels)
        return kernels


def _knots(values: Array, widths: Array) -> Array:
    """Close enough together, wherever there are values, that no bump can hide between two."""
    if not len(values):
        return values
    step = 2 * widths.min()
    firsts = np.flatnonzero(np.diff(np.floor((values - values[0]) / step), prepend=-1))
    reach = widths.max() * _REACH
    return np.unique(np.concatenate([values[0] - reach, values[firsts], values[-1] + reach]))


@kernel
def _deviations(offsets: Array, values: Array, weights: Array) -> Array:
    """Standard deviations with R's divisor, of shape (classes, columns)."""
    out = np.zeros((len(weights), len(offsets) - 1))
    for label in range(len(weights)):
        for column in range(len(offsets) - 1):
            weight, mean, squares, unit = 0.0, 0.0, 0.0, 1.0
            for at in range(offsets[column], offsets[column + 1]):
                own = weights[label, at]
                if own > 0:
                    gap, weight, unit = values[at] - mean, weight + own, min(unit, own)
                    squares += gap * gap * (weight - own) * (own / weight)
                    mean += gap * (own / weight)
            out[label, column] = np.sqrt(squares / (weight - unit)) if squares > 0 else 0.0
    return out


@kernel
def _place(offsets: Array, values: Array, weights: Array, totals: Array, kernels: _Kernels) -> None:
    """Stand two kernels in for each crowd of values, with the same weight, mean, variance and skewness."""
    starts, centres, shares, widths = kernels
    count = 0
    for label in range(len(weights)):
        starts[label, 0] = count
        for column in range(len(offsets) - 1):
            at, stop, width = offsets[column], offsets[column + 1], widths[label, column]
            while at < stop:
                if weights[label, at] == 0:
                    at += 1
                    continue
                origin, weight, first, second, third = values[at], 0.0, 0.0, 0.0, 0.0
                while at < stop and values[at] - origin <= _CROWD * width:
                    own, gap = weights[label, at], (values[at] - origin) / width
                    weight, first, second = weight + own, first + own * gap, second + own * gap * gap
                    third, at = third + own * gap**3, at + 1
                mean, share = first / weight, weight / totals[label, column]
                variance = second / weight - mean**2
                if variance > 1e-12:
                    lean = (third / weight - 3 * mean * variance - mean**3) / (2 * variance)
                    half = np.sqrt(variance + lean**2)
                    centres[count] = origin + (mean + lean - half) * width
                    shares[count] = share * (half + lean) / (2 * half)
                    count += 1
                    mean, share = mean + lean + half, share * (half - lean) / (2 * half)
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
            above = min(first + np.searchsorted(centres[first:stop], value), stop - 1)
            nearest = above - (above > first and value - centres[above - 1] < centres[above] - value)
            distance = (value - centres[nearest]) / width
            reach = width * np.sqrt(distance**2 + 2 * (_NEGLIGIBLE - np.log(shares[nearest])))
            low = first + np.searchsorted(centres[first:nearest], value - reach)
            high = nearest + 1 + np.searchsorted(centres[nearest + 1 : stop], value + reach)
            near, near_shares = centres[low:high].reshape(1, -1), shares[low:high].reshape(1, -1)
            sums = spread(0.0)
            for at in range(0, high - low, WIDTH):
                # The lanes past the end hold a share of 0, but must not hold an exponent that overflows.
                gap = (load(near, 0, at) - spread(centres[nearest])) * spread(1 / width)
                excess = at_least(gap * (spread(0.5) * gap - spread(distance)), spread(0.0))
                sums = sums + load(near_shares, 0, at) * exp(spread(0.0) - excess, -600.0)
            out[point, label] = np.log(total(sums) / (width * np.sqrt(2 * np.pi))) - distance**2 / 2
    return out
