"""The distribution of one column within each class, as each shape of evidence implies it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import singledispatch
from typing import Any

import numpy as np
from scipy import stats

from posteriori.encoding.cells import Bins, Cells, Levels
from posteriori.encoding.counts import ColumnCounts
from posteriori.evidence.curve import Curve
from posteriori.evidence.form import QuadraticForm
from posteriori.evidence.linear import Linear
from posteriori.evidence.lookup import Lookup
from posteriori.evidence.quadratic import Quadratic
from posteriori.evidence.shape import Evidence
from posteriori.runtime.records import Array, Name

Span = tuple[float, float]
_DEVIATIONS = np.linspace(-3.2, 3.2, 33)
_NODES, _NODE_WEIGHTS = np.polynomial.legendre.leggauss(8)


@dataclass(frozen=True)
class Continuous:
    """The functions map numbers to arrays of shape (numbers, classes)."""

    landmarks: Array  # values that cover the bulk of the distribution, and that a curve must not step over
    pdf: Callable[[Array], Array] | None = None
    cdf: Callable[[Array], Array] | None = None


@dataclass(frozen=True)
class Discrete:
    cells: Cells  # of this column alone
    values: Sequence[Any]  # one that falls in each cell
    shares: Array | None = None  # (values, classes)
    labels: Sequence[str] = field(default=())  # if the values do not speak for themselves


Marginal = Continuous | Discrete


def marginal_of(readers: Sequence[Evidence], name: Name, seen: Span | None) -> Marginal | None:
    """``seen`` is the range of the data, which closes the outermost bins."""
    if len(readers) > 1:  # then none of them is a density, but a table still holds its training counts
        readers = [evidence for evidence in readers if isinstance(evidence, Lookup)]
    return next(filter(None, (_marginal(evidence, name, seen) for evidence in readers)), None)


@singledispatch
def _marginal(evidence: Evidence, name: Name, seen: Span | None) -> Marginal | None:
    return None


@_marginal.register
def _of_quadratic(evidence: Quadratic, name: Name, seen: Span | None) -> Marginal:
    at = evidence.columns.index(name)
    if np.isinf(evidence.variance[at]).any():
        return Continuous(evidence.mean[at])
    normal = _normal(evidence.mean[at], np.sqrt(evidence.variance[at]))
    if evidence.background is None:
        return normal
    share, (centre, scale) = evidence.outliers, evidence.background[at]

    def mixed(own: Any, wide: Any) -> Callable[[Array], Array]:
        return lambda x: (1 - share) * own(x) + share * wide(x[:, None], centre, scale)

    return Continuous(
        normal.landmarks, mixed(normal.pdf, stats.cauchy.pdf), mixed(normal.cdf, stats.cauchy.cdf)
    )


@_marginal.register
def _of_form(evidence: QuadraticForm, name: Name, seen: Span | None) -> Marginal | None:
    design, at = evidence.design, evidence.columns.index(name)
    own = design.owners[evidence.used] == at
    means = (evidence.centre + evidence.offset)[:, own].T
    if at < len(design.numbers):
        deviation = np.linalg.norm(evidence.cholesky[:, own], axis=(1, 2))
        return _normal(means[0], deviation) if own.any() else None
    levels = design.levels.levels[at - len(design.numbers)]
    used = np.isin(np.flatnonzero(design.owners == at), evidence.used)
    shares = np.tile((1 - means.sum(axis=0)).clip(0), (len(levels), 1))  # the level that the others imply
    shares[used] = means
    return categories(name, levels, shares if np.count_nonzero(~used) == 1 else None)


@_marginal.register
def _of_lookup(evidence: Lookup, name: Name, seen: Span | None) -> Marginal | None:
    cells: Any = evidence.cells
    if (name,) not in cells.terms:
        return None
    term = cells.terms.index((name,))
    shares = np.exp(evidence.values[cells.span(term)])
    if not np.allclose(shares.sum(axis=0), 1):  # the values are ratios or weighted, not a distribution
        shares = _normalised(evidence.counts[:, cells.span(term)].T)
    edges = None if isinstance(cells, Levels) else cells.edges_of(term)
    return categories(name, cells.labels(term), shares) if edges is None else _binned(edges, shares, seen)


@_marginal.register
def _of_curve(evidence: Curve, name: Name, seen: Span | None) -> Marginal:
    at = evidence.columns.index(name)
    typical, repeats = np.unique(evidence.typical[:, at], return_counts=True)
    knots = evidence.bins.edges_of(at)
    if not len(knots):
        return Continuous(typical)

    def pdf(x: Array) -> Array:
        return np.exp(evidence.at(at, x))

    if not evidence.is_density:  # Bayes' rule: the ratio times the column's overall distribution
        return _binned((typical[1:] + typical[:-1]) / 2, _normalised(repeats[:, None] * pdf(typical)), seen)

    def cdf(x: Array) -> Array:
        cuts = np.union1d(knots, x)
        half = np.diff(cuts)[:, None] / 2
        heights = pdf((cuts[:-1, None] + half * (1 + _NODES)).ravel()).reshape(len(half), len(_NODES), -1)
        return _running(half * (_NODE_WEIGHTS @ heights))[np.searchsorted(cuts, x)]

    margin = 0.15 * np.ptp(typical) or np.ptp(knots) / 2
    return Continuous(np.array([typical[0] - margin, *typical, typical[-1] + margin]), pdf, cdf)


@_marginal.register
def _of_linear(evidence: Linear, name: Name, seen: Span | None) -> Marginal | None:
    if not isinstance(evidence.counter, ColumnCounts):
        return None
    at = evidence.columns.index(name)
    if evidence.intercept is None:
        if not np.allclose(np.exp(evidence.slope).sum(axis=0), 1):
            return Continuous(np.array([0, max(3, 4 * evidence.usual[at])]))
        # A multinomial count depends on the row's total, so the totals are taken as Poisson.
        return _poisson(evidence.usual.sum() * np.exp(evidence.slope[at]))
    if evidence.factorial:
        return _poisson(-evidence.intercept[at])
    shares = np.exp(_absent_and_present(evidence, at))
    if evidence.veto is not None:
        shares[_absent_and_present(evidence.veto, at) > 0] = 0
    above = evidence.counter.above or 0.0
    cells = Bins.of([name], [np.array([np.nextafter(above, np.inf)])])
    return Discrete(cells, [above, above + 1], shares, [f"up to {above:g}", f"over {above:g}"])


def _absent_and_present(line: Linear, at: int) -> Array:
    return np.outer([0, 1], line.slope[at]) + (0 if line.intercept is None else line.intercept[at])


def categories(name: Name, levels: Sequence[Any], shares: Array | None = None) -> Discrete:
    return Discrete(Levels([name], [levels]), levels, shares)


def _normal(mean: Array, deviation: Array) -> Continuous:
    return Continuous(
        (mean + np.outer(_DEVIATIONS, deviation)).ravel(),
        lambda x: stats.norm.pdf(x[:, None], mean, deviation),
        lambda x: stats.norm.cdf(x[:, None], mean, deviation),
    )


def _poisson(rate: Array) -> Continuous:
    low, high = stats.poisson.ppf([[0.001], [0.999]], rate)
    counts = np.unique(np.linspace(low.min(), max(high.max(), 2), 100).round())
    return Continuous(
        _either_side(np.append(counts - 0.5, counts[-1] + 0.5)),
        lambda x: stats.poisson.pmf(np.floor(x[:, None] + 0.5), rate),
        lambda x: stats.poisson.cdf(x[:, None], rate),
    )


def _binned(edges: Array, shares: Array, seen: Span | None) -> Continuous:
    """Each bin's share is spread evenly over it. The open bins at the ends are given a width."""
    if not len(edges):
        return Continuous(np.array(seen or ()))
    widths = np.diff(edges) if len(edges) > 1 else [abs(edges[0]) or 1.0]
    low = seen[0] if seen and seen[0] < edges[0] else edges[0] - 2 * widths[0]
    high = seen[1] if seen and seen[1] > edges[-1] else edges[-1] + 2 * widths[-1]
    cuts = np.array([low, *edges, high])
    heights = np.pad(shares / np.diff(cuts)[:, None], ((1, 1), (0, 0)))
    return Continuous(
        _either_side(cuts),
        lambda x: heights[np.searchsorted(cuts, x, "right")],
        lambda x: np.transpose([np.interp(x, cuts, own) for own in _running(shares).T]),
    )


def _either_side(steps: Array) -> Array:
    gap = 1e-6 * np.ptp(steps)
    return np.concatenate([steps - gap, steps + gap])


def _running(masses: Array) -> Array:
    return np.pad(np.cumsum(masses, axis=0), ((1, 0), (0, 0)))


def _normalised(counts: Array) -> Array:
    return counts / counts.sum(axis=0).clip(1e-300)
