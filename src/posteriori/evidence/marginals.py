"""The distribution of one column within each class, in a form that can be drawn."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import gammaln, ndtr, pdtr, xlogy

from posteriori.encoding.cells import Bins, Cells, Levels
from posteriori.runtime.records import Array, Name

Span = tuple[float, float]
ByClass = Callable[[Array], Array]  # from numbers to an array of shape (numbers, classes)
# From numbers and each class's count of rows to the sampling variance of the log density, by number and class.
Noise = Callable[[Array, Array], Array]

_DEVIATIONS = np.linspace(-3.2, 3.2, 33)  # they cover all but 0.14% of a normal distribution
_WILDLY_WIDER = 50  # a class so many times as wide as the typical one has been stretched by an outlier
_FEW_BINS = 12  # fewer can be read as steps
NORMAL_IQR = 1.34  # in standard deviations
_HALF_A_ROW = 0.5  # Haldane's correction, which keeps the log of an empty count finite
_RESOLVED_ROWS = 2000  # more rows than this would ask for a bandwidth finer than the bins


@dataclass(frozen=True)
class Continuous:
    """A column of numbers. Without a ``pdf``, only where its values lie is known."""

    landmarks: Array  # values that cover the bulk of the distribution, and that a curve must not step over
    pdf: ByClass | None = None
    cdf: ByClass | None = None
    noise: Noise | None = None

    @property
    def is_fitted(self) -> bool:
        return self.pdf is not None

    @property
    def has_values(self) -> bool:
        return len(self.landmarks) > 0


@dataclass(frozen=True)
class Discrete:
    """A column of a few values. Without ``shares``, only the values are known."""

    cells: Cells  # of this column alone
    values: Sequence[Any]  # one that falls in each cell
    shares: Array | None = None  # (values, classes)
    labels: Sequence[str] = ()  # if the values do not speak for themselves

    @property
    def is_fitted(self) -> bool:
        return self.shares is not None

    @property
    def has_values(self) -> bool:
        return len(self.values) > 0

    def noise(self, cells: Array, rows: Array) -> Array:
        """The sampling variance of the log of some cells' shares, given each class's count of rows."""
        assert self.shares is not None
        return count_noise(self.shares[cells], rows)


Marginal = Continuous | Discrete


def categories(name: Name, levels: Sequence[Any], shares: Array | None = None) -> Discrete:
    return Discrete(Levels([name], [levels]), levels, shares)


def yes_or_no(name: Name, above: float, shares: Array | None) -> Discrete:
    """A column of which the model sees only whether it is above a bound."""
    cells = Bins.of([name], [np.array([np.nextafter(above, np.inf)])])
    return Discrete(cells, [above, above + 1], shares, [f"up to {above:g}", f"over {above:g}"])


def normal(mean: Array, deviation: Array) -> Continuous:
    # An axis wide enough for a stretched class would squeeze all the others into one line.
    is_tame = deviation <= _WILDLY_WIDER * np.quantile(deviation, 0.5, method="higher")
    landmarks = mean[is_tame] + np.outer(_DEVIATIONS, deviation[is_tame])

    def standardised(x: Array) -> Array:
        return (x[:, None] - mean) / deviation

    def noise(x: Array, rows: Array) -> Array:
        """By the delta method: one part from the mean, and one from the variance."""
        square = standardised(x) ** 2
        return (square + (square - 1) ** 2 / 2) / rows

    return Continuous(
        landmarks.ravel(),
        pdf=lambda x: _bell(standardised(x)) / deviation,
        cdf=lambda x: ndtr(standardised(x)),
        noise=noise,
    )


def poisson(rate: Array) -> Continuous:
    reach = _DEVIATIONS[-1] * np.sqrt(rate)
    lowest, highest = max(0, (rate - reach).min()), max(2, (rate + reach).max() + 1)
    counts = np.unique(np.linspace(lowest, highest, 100).round())

    def pdf(x: Array) -> Array:
        nearest = np.floor(x[:, None] + 0.5)
        count = nearest.clip(0)
        return np.exp(xlogy(count, rate) - rate - gammaln(count + 1)) * (nearest >= 0)

    def cdf(x: Array) -> Array:
        return pdtr(np.floor(x[:, None]).clip(0), rate) * (x[:, None] >= 0)

    def noise(x: Array, rows: Array) -> Array:
        return (x[:, None] - rate) ** 2 / (rate * rows + _HALF_A_ROW)

    return Continuous(_either_side(np.append(counts - 0.5, counts[-1] + 0.5)), pdf, cdf, noise)


def steps(edges: Array, shares: Array, seen: Span | None) -> Continuous:
    """A histogram: each bin's share (bins, classes) is spread evenly over it."""
    if not len(edges):
        return Continuous(np.array(seen or ()))
    cuts, below = _closed(edges, seen), mass_below(shares)
    heights = np.pad(shares / np.diff(cuts)[:, None], ((1, 1), (0, 0)))
    return Continuous(
        _either_side(cuts),
        pdf=lambda x: heights[np.searchsorted(cuts, x, "right")],
        cdf=lambda x: np.transpose([np.interp(x, cuts, of_class) for of_class in below.T]),
        noise=lambda x, rows: count_noise(shares[np.searchsorted(edges, x, "right")], rows),
    )


def smoothed(edges: Array, shares: Array, seen: Span | None, rows: float) -> Continuous:
    """As ``steps``, but blurred if there are many, since narrow bins of raw counts look like noise."""
    if len(edges) < _FEW_BINS:
        return steps(edges, shares, seen)
    cuts = _closed(edges, seen)
    quantiles = [np.interp([0.01, 0.25, 0.75, 0.99], of_class, cuts) for of_class in mass_below(shares).T]
    low, first_quartile, third_quartile, high = np.transpose(quantiles)
    middle_half = third_quartile - first_quartile

    deviation = np.maximum(middle_half, (high - low) / 20) / NORMAL_IQR  # tied values may have no middle half
    bandwidth = silverman(deviation, rows / shares.shape[1])
    bandwidth = np.maximum(bandwidth, 0.7 * np.median(np.diff(cuts)))  # enough to hide the steps
    heights = shares / np.diff(cuts)[:, None]

    def blurred(x: Array, soft_edge: Callable[[Array], Array]) -> Array:
        distances = (x[:, None, None] - cuts[:, None]) / bandwidth
        soft_bins = -np.diff(soft_edge(distances), axis=1)
        return (soft_bins * heights).sum(axis=1).clip(0)

    def noise(x: Array, rows: Array) -> Array:
        """In the tails a bin is wider than the kernel, and all its rows count."""
        of_bin = count_noise(shares[np.searchsorted(edges, x, "right")], rows)
        return np.minimum(of_bin, kernel_noise(blurred(x, ndtr), bandwidth, rows))

    reach = 3 * middle_half.max() or np.inf  # Tukey's outer fences
    left = max(low.min(), first_quartile.min() - reach) - 2 * bandwidth.max()
    right = min(high.max(), third_quartile.max() + reach) + 2 * bandwidth.max()
    return Continuous(
        np.array([left, right]),
        pdf=lambda x: blurred(x, ndtr),
        cdf=lambda x: blurred(x, lambda z: bandwidth * (z * ndtr(z) + _bell(z))),  # the integral of ndtr
        noise=noise,
    )


def silverman(deviation: Array, rows: Array | float) -> Array:
    """The rule of thumb for a bandwidth (Silverman, Density Estimation, 1986, section 3.4)."""
    return deviation * np.minimum(rows, _RESOLVED_ROWS) ** -0.2


def count_noise(shares: Array, rows: Array) -> Array:
    """The sampling variance of the log of a share that was counted among so many rows."""
    return (1 - shares).clip(0) / (shares * rows + _HALF_A_ROW)


def kernel_noise(density: Array, bandwidth: Array, rows: Array) -> Array:
    """The same for a kernel estimate, which is as noisy as a bin 2 * sqrt(pi) bandwidths wide (section 3.3)."""
    return 1 / (density * 2 * np.sqrt(np.pi) * bandwidth * rows + _HALF_A_ROW)


def mass_below(masses: Array) -> Array:
    """The mass below each cut, given that between the cuts."""
    return np.pad(np.cumsum(masses, axis=0), ((1, 0), (0, 0)))


def normalised(counts: Array) -> Array:
    """Counts (cells, classes) as shares of their class. A class with none keeps its zeros."""
    totals = counts.sum(axis=0)
    return counts / np.where(totals > 0, totals, 1)


def _bell(z: Array) -> Array:
    return np.exp(-z * z / 2) / np.sqrt(2 * np.pi)


def _closed(edges: Array, seen: Span | None) -> Array:
    """The edges, with ends for the open bins: as wide as their neighbours, or as far as the data goes."""
    widths = np.diff(edges) if len(edges) > 1 else [abs(edges[0]) or 1.0]
    low, high = edges[0] - widths[0], edges[-1] + widths[-1]
    if seen:
        low, high = min(low, seen[0]), max(high, seen[1])
    return np.array([low, *edges, high])


def _either_side(cuts: Array) -> Array:
    """A point just before and just after each jump, so that it is drawn upright."""
    gap = 1e-6 * np.ptp(cuts)
    return np.concatenate([cuts - gap, cuts + gap])
