"""What a model says when it knows only one or two columns.

The other columns are unknown, which is not the same as a blank that a model has learnt from.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from scipy.special import logsumexp, softmax

from posteriori.data.sources.frame import Frame
from posteriori.encoding.grid import Grid
from posteriori.engine.fitted import FittedModel
from posteriori.engine.scorer import floored
from posteriori.evidence.density_margins import DensityMargins, weighted_gaps
from posteriori.evidence.linear import Linear
from posteriori.evidence.lookup import Lookup
from posteriori.evidence.multivariate_normal import QuadraticForm
from posteriori.evidence.shape import IMPOSSIBLE, Evidence
from posteriori.runtime.records import Array, Name

Known = Mapping[Name, Array]


def posterior_given(fit: FittedModel, known: Known) -> Array:
    """The probabilities, of shape (values, classes). They are NaN where every class is impossible."""
    with np.errstate(invalid="ignore"):
        proba = softmax(_scores(fit, known), axis=1)
    return floored(proba, fit.scorer.min_probability) if fit.scorer.min_probability else proba


def evidence_given(fit: FittedModel, known: Known) -> Array:
    """What the values add to the log odds of each class against all the others."""
    return _log_odds(_scores(fit, known)) - _log_odds(_prior(fit)[None])


def _log_odds(scores: Array) -> Array:
    with np.errstate(invalid="ignore"):
        scores = np.maximum(scores - scores.max(axis=1, keepdims=True), IMPOSSIBLE)
    is_best = np.arange(scores.shape[1]) == scores.argmax(axis=1)[:, None]
    # Taking the best class from the total would leave no digits of the rest.
    behind = logsumexp(np.where(is_best, IMPOSSIBLE, scores), axis=1, keepdims=True)
    rest = np.log1p((np.exp(behind) - np.exp(scores) * ~is_best).clip(0))
    return scores - np.where(is_best, behind, rest)


def _prior(fit: FittedModel) -> Array:
    """The baseline without AutoBayes's intercepts, which are there to offset all its terms together."""
    return fit.scorer.baseline - sum(
        block.family.intercept(fit.class_context()) for block in fit.statistics.blocks
    )


def _scores(fit: FittedModel, known: Known) -> Array:
    readers = [own for own in fit.scorer.evidence if not known.keys().isdisjoint(own.columns)]
    if any(isinstance(own, Linear) and not getattr(own.counter, "signed", False) for own in readers):
        known = {name: _as_counts(values) for name, values in known.items()}
    table = _table(fit, known, len(next(iter(known.values()))))
    if all(name in known for own in fit.scorer.evidence for name in own.columns):
        return fit.scorer.scores(table)
    narrowed = [_narrowed(own, known) for own in readers if not isinstance(own, DensityMargins)]
    narrowed = [own for own in narrowed if not isinstance(own, QuadraticForm) or len(own.used)]
    baseline, nothing = _prior(fit), _table(fit, {}, 1)
    for evidence in narrowed:
        others = [known.keys().isdisjoint(term) for term in evidence.terms]
        baseline = baseline - np.asarray(evidence.split(nothing))[0, others].sum(axis=0)
    scores = replace(fit.scorer, baseline=baseline, evidence=narrowed).scores(table)
    return scores + sum(
        _marginal_gaps(own, known, table) for own in readers if isinstance(own, DensityMargins)
    )


def _as_counts(values: Array) -> Array:
    """An axis runs a little past the data, and so may run below 0."""
    return values.clip(0) if values.dtype.kind == "f" else values


def _table(fit: FittedModel, known: Known, count: int) -> Frame:
    blank = np.full(count, np.nan)
    return Frame(fit.columns, count, lambda at: known.get(fit.columns[at], blank))


def _narrowed(evidence: Evidence, known: Known) -> Evidence:
    if isinstance(evidence, QuadraticForm):
        return _marginal_form(evidence, known)
    if isinstance(evidence, Lookup) and isinstance(evidence.cells, Grid):
        return _averaged_pairs(evidence, evidence.cells, known)
    return evidence


def _marginal_form(form: QuadraticForm, known: Known) -> QuadraticForm:
    """A form over the known columns alone, since marginalising the rest row by row takes cubic time."""
    kept = np.array([form.columns[at] in known for at in form.design.owners[form.used]], bool)
    cholesky = _marginal_factors(form.cholesky, kept)
    return replace(
        form, used=form.used[kept], centre=form.centre[kept], offset=form.offset[:, kept], cholesky=cholesky
    )


def _marginal_gaps(gaps: DensityMargins, known: Known, table: Frame) -> Array:
    """The whole-row terms with each density's marginal over the known columns in its place."""
    kept = np.array([gaps.columns[at] in known for at in gaps.coordinates.owners], bool)
    points = gaps.coordinates.points(table)[0].compress(kept, axis=2)
    scores = np.zeros((len(table), gaps.weights.shape[2]))
    for density, view, weights in zip(gaps.densities, gaps.views, gaps.weights, strict=True):
        mean, cholesky = density.mean.compress(kept, axis=-1), _marginal_factors(density.cholesky, kept)
        marginal = replace(density, mean=mean, cholesky=cholesky)
        scores += weighted_gaps(marginal.scores(points[view]), weights)
    return scores


def _marginal_factors(cholesky: Array, kept: Array) -> Array:
    rows = cholesky[..., kept, :]
    return np.linalg.cholesky(rows @ rows.swapaxes(-1, -2))


def _averaged_pairs(pairs: Lookup, grid: Grid, known: Known) -> Lookup:
    """A pair of which one column is known says what it says on average for training rows with that value."""
    values, weight = pairs.values.copy(), pairs.counts.sum(axis=0)
    for at, (first, second) in enumerate(grid.pairs):
        if (first in known) != (second in known):
            cells, unknown = slice(*grid.offsets[at : at + 2]), int(first in known)
            table, own = (
                values[cells].reshape(*grid.shapes[at], -1),
                weight[cells].reshape(*grid.shapes[at], 1),
            )
            table[:] = (own * table).sum(unknown, keepdims=True) / own.sum(unknown, keepdims=True).clip(
                1e-300
            )
    return replace(pairs, values=values)
