"""Kernel density estimates."""

from collections.abc import Iterator
from numbers import Real
from typing import Any

import numpy as np

from posteriori.evidence.curve import Curve
from posteriori.families.context import Classes, Parameters
from posteriori.families.family import Family
from posteriori.families.smooth import centre_and_scale, curve_of, filled, pooled, quantiles
from posteriori.families.variance import settle
from posteriori.runtime.jit import kernel
from posteriori.runtime.lanes import WIDTH, at_least, exp, load, spread, total
from posteriori.runtime.records import Array, offsets_of
from posteriori.summaries.sketch import Sketch

_RULES = {"nrd0": 0.9, "nrd": 1.06}
_REACH = np.array([4.0, 16.0, 64.0])  # how far past the data the density is tabulated, in bandwidths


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
        sound = (
            0 < float(width) < np.inf
            if isinstance(width, Real)
            else isinstance(width, str) and width in _RULES
        )
        self._require("bandwidth", sound, "'nrd0', 'nrd' or a positive number")
        self._require_number("adjust", 1e-6)

    def _bandwidths(self, sketch: Sketch, classes: Classes) -> Array:
        weight = sketch.class_weights()
        if not isinstance(self.bandwidth, str):
            return np.full(weight.shape, float(self.bandwidth * self.adjust))
        quartile_scale = np.diff(quantiles(sketch, np.array([0.25, 0.75])))[..., 0] / 1.34
        deviation = _deviations(sketch.offsets, sketch.values, sketch.weights)
        scale = np.where(quartile_scale > 0, np.minimum(deviation, quartile_scale), deviation)
        variance = settle(
            scale**2, weight, centre_and_scale(pooled(sketch))[1][0] ** 2, classes, sketch.columns
        )
        return self.adjust * _RULES[self.bandwidth] * np.sqrt(variance) * weight.clip(1) ** -0.2

    def estimate(self, summary: Sketch, classes: Classes) -> Curve:
        def describe(part: Sketch) -> Any:
            widths = self._bandwidths(part, classes)
            widths = np.where(np.isfinite(widths), widths, 1.0)
            # Each class gets its own list of values, so that the sums pass over none of weight 0.
            labels, buckets = part.weights.nonzero()
            runs = labels * len(part.columns) + np.searchsorted(part.offsets, buckets, "right") - 1
            starts = offsets_of(np.bincount(runs, minlength=widths.size))
            shares = part.weights[labels, buckets] / part.class_weights().ravel()[runs]
            lists = starts, part.values[buckets], shares, widths
            return (lambda columns, x: _log_densities(columns, x, *lists)), [
                _knots(values, own) for (values, _), own in zip(part, widths.T, strict=True)
            ]

        return curve_of(filled(summary, classes), describe, tolerance=1e-4)

    def tables(self, summary: Any, classes: Classes) -> Iterator[Parameters]:
        widths = self._bandwidths(filled(summary, classes), classes)
        for name, own in zip(summary.columns, widths.T[:, :, None], strict=True):
            yield Parameters(name, ("bandwidth",), np.where(np.isfinite(own), own, 0))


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
def _log_densities(
    columns: Array, x: Array, starts: Array, values: Array, shares: Array, widths: Array
) -> Array:
    """The exact sum over the kernels that are near enough to matter, relative to the nearest."""
    out = np.empty((len(x), len(widths)))
    for label in range(len(widths)):
        for point in range(len(x)):
            run = label * widths.shape[1] + columns[point]
            own, width = values[starts[run] : starts[run + 1]], widths[label, columns[point]]
            above = min(np.searchsorted(own, x[point]), len(own) - 1)
            nearest = above - (above > 0 and x[point] - own[above - 1] < own[above] - x[point])
            distance = (x[point] - own[nearest]) / width
            reach = width * np.sqrt(distance**2 + 2 * (16 - np.log(shares[starts[run] + nearest])))
            low = min(np.searchsorted(own, x[point] - reach), nearest)
            high = max(np.searchsorted(own, x[point] + reach), nearest + 1)
            near, near_shares = (
                own[low:high].reshape(1, -1),
                shares[starts[run] + low : starts[run] + high].reshape(1, -1),
            )
            sums = spread(0.0)
            for at in range(0, high - low, WIDTH):
                # The lanes past the end hold a share of 0, but must not hold an exponent that overflows.
                gap = (load(near, 0, at) - spread(own[nearest])) * spread(1 / width)
                excess = at_least(gap * (spread(0.5) * gap - spread(distance)), spread(0.0))
                sums = sums + load(near_shares, 0, at) * exp(spread(0.0) - excess)
            out[point, label] = np.log(total(sums) / (width * np.sqrt(2 * np.pi))) - distance**2 / 2
    return out
