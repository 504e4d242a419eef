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
from posteriori.evidence.linear import Linear
from posteriori.evidence.lookup import Lookup
from posteriori.evidence.multivariate_normal import QuadraticForm
from posteriori.evidence.quadratic import Quadratic
from posteriori.evidence.shape import Evidence
from posteriori.inspection.plots.distributions import (
    Continuous,
    Span,
    normal,
    poisson,
    running,
    smoothed,
    steps,
)
from posteriori.runtime.records import Array, Name

_NODES, _NODE_WEIGHTS = np.polynomial.legendre.leggauss(8)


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
    plain = normal(evidence.mean[at], np.sqrt(evidence.variance[at]))
    if evidence.background is None:
        return plain
    share, (centre, scale) = evidence.outliers, evidence.background[at]

    def mixed(own: Any, wide: Any) -> Callable[[Array], Array]:
        return lambda x: (1 - share) * own(x) + share * wide(x[:, None], centre, scale)

    return Continuous(plain.landmarks, mixed(plain.pdf, stats.cauchy.pdf), mixed(plain.cdf, stats.cauchy.cdf))


@_marginal.register
def _of_form(evidence: QuadraticForm, name: Name, seen: Span | None) -> Marginal | None:
    design, at = evidence.design, evidence.columns.index(name)
    own = design.owners[evidence.used] == at
    means = (evidence.centre + evidence.offset)[:, own].T
    if at < len(design.numbers):
        deviation = np.linalg.norm(evidence.cholesky[:, own], axis=(1, 2))
        return normal(means[0], np.broadcast_to(deviation, len(evidence.offset))) if own.any() else None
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
    shares, counts = np.exp(evidence.values[cells.span(term)]), evidence.counts[:, cells.span(term)].T
    is_distribution = np.allclose(shares.sum(axis=0), 1)  # and not ratios, or weighted evidence
    shares = shares if is_distribution else _normalised(counts)
    if isinstance(cells, Levels):
        return categories(name, cells.labels(term), shares)
    edges = cells.edges_of(term)
    return steps(edges, shares, seen) if is_distribution else smoothed(edges, shares, seen, counts.sum())


@_marginal.register
def _of_curve(evidence: Curve, name: Name, seen: Span | None) -> Marginal:
    at = evidence.columns.index(name)
    typical, repeats = np.unique(evidence.typical[:, at], return_counts=True)
    knots = evidence.bins.edges_of(at)
    if not len(knots):
        return Continuous(typical)

    def pdf(x: Array) -> Array:
        values = evidence.at(at, x)
        # Where no class has any density, the evidence is 0 for all.
        return np.exp(values) * (values.any(axis=1, keepdims=True) | (not evidence.is_density))

    if not evidence.is_density:  # Bayes' rule: the ratio times the column's overall distribution
        shares = _normalised(repeats[:, None] * pdf(typical))
        return smoothed((typical[1:] + typical[:-1]) / 2, shares, seen, np.inf)

    def cdf(x: Array) -> Array:
        cuts = np.union1d(knots, x)
        half = np.diff(cuts)[:, None] / 2
        heights = pdf((cuts[:-1, None] + half * (1 + _NODES)).ravel()).reshape(len(half), len(_NODES), -1)
        return running(half * (_NODE_WEIGHTS @ heights))[np.searchsorted(cuts, x)]

    margin = 0.15 * np.ptp(typical) or np.ptp(knots) / 2
    return Continuous(np.array([typical[0] - margin, *typical, typical[-1] + margin]), pdf, cdf)


@_marginal.register
def _of_linear(evidence: Linear, name: Name, seen: Span | None) -> Marginal | None:
    if not isinstance(evidence.counter, ColumnCounts):
        return None
    at = evidence.columns.index(name)
    if evidence.intercept is None and evidence.counter.above is not None:
        return _binarized(name, evidence.counter.above, None)
    if evidence.intercept is None:
        if not np.allclose(np.exp(evidence.slope).sum(axis=0), 1):
            return Continuous(np.array([0, max(3, 4 * evidence.mean_count[at])]))
        # A multinomial count depends on the row's total, so the totals are taken as Poisson.
        return poisson(evidence.mean_count.sum() * np.exp(evidence.slope[at]))
    if evidence.factorial:
        return poisson(-evidence.intercept[at])
    shares = np.exp(_absent_and_present(evidence, at))
    if evidence.veto is not None:
        shares[_absent_and_present(evidence.veto, at) > 0] = 0
    return _binarized(name, evidence.counter.above or 0.0, shares)


def _binarized(name: Name, above: float, shares: Array | None) -> Discrete:
    cells = Bins.of([name], [np.array([np.nextafter(above, np.inf)])])
    return Discrete(cells, [above, above + 1], shares, [f"up to {above:g}", f"over {above:g}"])


def _absent_and_present(line: Linear, at: int) -> Array:
    return np.outer([0, 1], line.slope[at]) + (0 if line.intercept is None else line.intercept[at])


def categories(name: Name, levels: Sequence[Any], shares: Array | None = None) -> Discrete:
    return Discrete(Levels([name], [levels]), levels, shares)


def _normalised(counts: Array) -> Array:
    return counts / counts.sum(axis=0).clip(1e-300)
