"""What a model says when it knows only one or two columns."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from scipy.special import expit, logsumexp, softmax

from posteriori.data.frame import Frame
from posteriori.evidence.form import QuadraticForm
from posteriori.evidence.linear import Linear
from posteriori.evidence.shape import IMPOSSIBLE, Evidence
from posteriori.models.fit import Fit
from posteriori.models.scorer import floored
from posteriori.runtime.records import Array, Name

Known = Mapping[Name, Array]


def posterior_given(fit: Fit, known: Known) -> Array:
    """The probabilities, of shape (values, classes). They are NaN where every class is impossible."""
    with np.errstate(invalid="ignore"):
        proba = softmax(_scores(fit, known), axis=1)
    return floored(proba, fit.scorer.min_probability) if fit.scorer.min_probability else proba


def evidence_given(fit: Fit, known: Known) -> Array:
    """What the values add to the log odds of each class against all the others."""
    return _log_odds(_scores(fit, known)) - _log_odds(fit.scorer.baseline[None])


def prior_of(fit: Fit) -> Array:
    return expit(_log_odds(fit.scorer.baseline[None]))[0]


def _log_odds(scores: Array) -> Array:
    with np.errstate(invalid="ignore"):
        scores = np.maximum(scores - scores.max(axis=1, keepdims=True), IMPOSSIBLE)
    rest = [logsumexp(np.delete(scores, label, axis=1), axis=1) for label in range(scores.shape[1])]
    return scores - np.maximum(np.transpose(rest), IMPOSSIBLE)


def _scores(fit: Fit, known: Known) -> Array:
    readers = [_narrowed(own, known) for own in fit.scorer.evidence if known.keys() & set(own.columns)]
    readers = [own for own in readers if not isinstance(own, QuadraticForm) or len(own.used)]
    if any(isinstance(own, Linear) and not getattr(own.counter, "signed", False) for own in readers):
        known = {name: _as_counts(values) for name, values in known.items()}
    baseline, nothing = fit.scorer.baseline, _table(fit, {}, 1)
    for evidence in readers:
        # The other columns are unknown, which is not the same as a blank that a model has learnt from.
        others = [not known.keys() & set(term) for term in evidence.terms]
        baseline = baseline - np.asarray(evidence.split(nothing))[0, others].sum(axis=0)
    count = len(next(iter(known.values())))
    return replace(fit.scorer, baseline=baseline, evidence=readers).scores(_table(fit, known, count))


def _as_counts(values: Array) -> Array:
    """An axis runs a little past the data, and so may run below 0."""
    return values.clip(0) if values.dtype.kind == "f" else values


def _table(fit: Fit, known: Known, count: int) -> Frame:
    blank = np.full(count, np.nan)
    return Frame(fit.columns, count, lambda at: known.get(fit.columns[at], blank))


def _narrowed(evidence: Evidence, known: Known) -> Evidence:
    """A form over the known columns alone, since marginalising the rest row by row takes cubic time."""
    if not isinstance(evidence, QuadraticForm):
        return evidence
    kept = np.array([evidence.columns[at] in known for at in evidence.design.owners[evidence.used]], bool)
    factors = evidence.cholesky[:, kept]
    return replace(
        evidence,
        used=evidence.used[kept],
        centre=evidence.centre[kept],
        offset=evidence.offset[:, kept],
        cholesky=np.linalg.cholesky(factors @ factors.swapaxes(1, 2)),
    )
