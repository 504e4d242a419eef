"""What a model says when it knows only one or two columns.

The other columns are unknown, which is not the same as a missing value that a model has learnt from.
"""

from collections.abc import Mapping

import numpy as np
from scipy.special import logsumexp, softmax

from posteriori.data.sources.frame import Frame
from posteriori.engine.bounds import floored
from posteriori.engine.fitted import FittedModel
from posteriori.evidence.marginals import Marginal, Span
from posteriori.evidence.shape import IMPOSSIBLE, CycleEvidence, Term, capped, pieces
from posteriori.runtime.records import Array, Name

Known = Mapping[Name, Array]  # equally many values of each column


def marginal_of(model: FittedModel, name: Name, seen: Span | None) -> Marginal:
    """A column's distribution in each class, from the first shape that has one, or else just its values."""
    readers = [evidence for evidence in model.scorer.evidence if name in evidence.columns]
    found = [evidence.marginal(name, seen) for evidence in readers]
    return max(found, key=lambda marginal: (marginal.is_fitted, marginal.has_values))


def cycles_of(model: FittedModel, name: Name) -> list[CycleEvidence]:
    return [cycle for evidence in model.scorer.evidence for cycle in evidence.cycles(name)]


def posterior_given(model: FittedModel, known: Known) -> Array:
    """The probabilities, of shape (values, classes). They are NaN where every class is impossible."""
    with np.errstate(invalid="ignore"):
        proba = softmax(_scores(model, known), axis=1)
    floor = model.scorer.min_probability
    return floored(proba, floor) if floor else proba


def evidence_given(model: FittedModel, known: Known) -> Array:
    """What the values add to the log odds of each class against all the others."""
    return _shift_in_log_odds(model, _scores(model, known))


def cycle_evidence(model: FittedModel, cycle: CycleEvidence) -> Array:
    """The same for each range of a cycle."""
    return _shift_in_log_odds(model, _log_prior(model) + cycle.values)


def _shift_in_log_odds(model: FittedModel, scores: Array) -> Array:
    return _log_odds(scores) - _log_odds(_log_prior(model)[None])


def term_given(model: FittedModel, term: Term, known: Known) -> Array:
    """What one term says by itself about values of its columns, of shape (values, classes)."""
    table = _table(model, known)
    total = np.zeros((len(table), len(model.classes)))
    for evidence in model.scorer.evidence:
        if term in evidence.terms:
            position = evidence.terms.index(term)
            for rows in pieces(slice(0, len(table)), len(evidence.terms) * len(model.classes)):
                total[rows] += evidence.split(table.slice(rows.start, rows.stop))[:, position]
    return total


def _table(model: FittedModel, known: Known) -> Frame:
    unknown = np.full(len(next(iter(known.values()))), np.nan)
    return Frame(model.columns, len(unknown), lambda position: known.get(model.columns[position], unknown))


def _log_odds(scores: Array) -> Array:
    """Of each class against the rest, in time that grows only in step with the classes."""
    with np.errstate(invalid="ignore"):
        scores = np.maximum(scores - scores.max(axis=1, keepdims=True), IMPOSSIBLE)
    is_best = np.arange(scores.shape[1]) == scores.argmax(axis=1)[:, None]
    # The best class is kept out of the total, since taking it away again would leave no digits of the rest.
    all_but_best = logsumexp(np.where(is_best, IMPOSSIBLE, scores), axis=1, keepdims=True)
    all_but_best_and_self = (np.exp(all_but_best) - np.exp(scores)).clip(0)
    return scores - np.where(is_best, all_but_best, np.log1p(all_but_best_and_self))


def _log_prior(model: FittedModel) -> Array:
    """The baseline without any intercepts, which are there to offset all the terms together."""
    classes = model.class_context()
    return model.scorer.baseline - sum(block.family.intercept(classes) for block in model.statistics.blocks)


def _scores(model: FittedModel, known: Known) -> Array:
    scorer, table = model.scorer, _table(model, known)
    knows_all = all(name in known for evidence in scorer.evidence for name in evidence.columns)
    scores = np.tile(scorer.baseline if knows_all else _log_prior(model), (len(table), 1))
    for evidence in scorer.evidence:
        if not known.keys().isdisjoint(evidence.columns):
            terms = evidence.split_given(table, known.keys())
            if scorer.max_evidence is not None:
                terms = capped(terms, scorer.max_evidence)
            scores += terms.sum(axis=1)
    return scores
