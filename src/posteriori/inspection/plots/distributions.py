"""Distributions of a number, one for each class, as functions to draw."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import stats
from scipy.special import ndtr

from posteriori.runtime.records import Array

Span = tuple[float, float]
_DEVIATIONS = np.linspace(-3.2, 3.2, 33)
_WILDLY_WIDER = 50
_FEW_BINS = 12


@dataclass(frozen=True)
class Continuous:
    """The functions map numbers to arrays of shape (numbers, classes)."""

    landmarks: Array  # values that cover the bulk of the distribution, and that a curve must not step over
    pdf: Callable[[Array], Array] | None = None
    cdf: Callable[[Array], Array] | None = None


def normal(mean: Array, deviation: Array) -> Continuous:
    # A class that an outlier has stretched would squeeze all the others into one line.
    tame = deviation <= _WILDLY_WIDER * np.quantile(deviation, 0.5, method="higher")
    return Continuous(
        (mean + np.outer(_DEVIATIONS, deviation))[:, tame].ravel(),
        lambda x: stats.norm.pdf(x[:, None], mean, deviation),
        lambda x: stats.norm.cdf(x[:, None], mean, deviation),
    )


def poisson(rate: Array) -> Continuous:
    low, high = stats.poisson.ppf([[0.001], [0.999]], rate)
    counts = np.unique(np.linspace(low.min(), max(high.max(), 2), 100).round())
    return Continuous(
        _either_side(np.append(counts - 0.5, counts[-1] + 0.5)),
        lambda x: stats.poisson.pmf(np.floor(x[:, None] + 0.5), rate),
        lambda x: stats.poisson.cdf(x[:, None], rate),
    )


def steps(edges: Array, shares: Array, seen: Span | None) -> Continuous:
    """Each bin's share is spread evenly over it. ``seen`` is the range of the data, if there is any."""
    if not len(edges):
        return Continuous(np.array(seen or ()))
    cuts = _closed(edges, seen)
    heights = np.pad(shares / np.diff(cuts)[:, None], ((1, 1), (0, 0)))
    return Continuous(
        _either_side(cuts),
        lambda x: heights[np.searchsorted(cuts, x, "right")],
        lambda x: np.transpose([np.interp(x, cuts, own) for own in running(shares).T]),
    )


def smoothed(edges: Array, shares: Array, seen: Span | None, rows: float) -> Continuous:
    """As ``steps``, but blurred if there are many, since narrow bins of raw counts look like noise."""
    if len(edges) < _FEW_BINS:
        return steps(edges, shares, seen)
    cuts, below = _closed(edges, seen), running(shares)
    low, first, third, high = np.transpose(
        [np.interp([0.01, 0.25, 0.75, 0.99], own, cuts) for own in below.T]
    )
    # Silverman's rule, except that more rows than the bins can resolve do not narrow it.
    width = np.maximum(third - first, (high - low) / 20) / 1.34 * min(rows / len(low), 2000) ** -0.2
    width = np.maximum(width, 0.7 * np.median(np.diff(cuts)))
    heights = shares / np.diff(cuts)[:, None]

    def blurred(x: Array, edge: Callable[[Array], Array]) -> Array:
        distances = (x[:, None, None] - cuts[:, None]) / width
        return (-np.diff(edge(distances), axis=1) * heights).sum(axis=1).clip(0)

    reach = 3 * (third - first).max() or np.inf
    left, right = max(low.min(), first.min() - reach), min(high.max(), third.max() + reach)
    return Continuous(
        np.array([left - 2 * width.max(), right + 2 * width.max()]),
        lambda x: blurred(x, ndtr),
        lambda x: blurred(x, lambda z: width * (z * ndtr(z) + stats.norm.pdf(z))),
    )


def running(masses: Array) -> Array:
    """The mass below each cut, given that between the cuts."""
    return np.pad(np.cumsum(masses, axis=0), ((1, 0), (0, 0)))


def _closed(edges: Array, seen: Span | None) -> Array:
    """The edges, with ends for the open bins: as wide as their neighbours, or as far as the data goes."""
    widths = np.diff(edges) if len(edges) > 1 else [abs(edges[0]) or 1.0]
    low, high = edges[0] - widths[0], edges[-1] + widths[-1]
    return np.array([min(low, seen[0]), *edges, max(high, seen[1])] if seen else [low, *edges, high])


def _either_side(cuts: Array) -> Array:
    gap = 1e-6 * np.ptp(cuts)
    return np.concatenate([cuts - gap, cuts + gap])
