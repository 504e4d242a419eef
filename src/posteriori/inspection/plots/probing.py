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
from posteriori.evidence.shape import IMPOSSIBLE, capped
from posteriori.runtime.records import Array, Name

Known = Mapping[Name, Array]  # equally many values of each column


def marginal_of(model: FittedModel, name: Name, seen: Span | None) -> Marginal:
    """A column's distribution in each class, from the first shape that has one, or else just its values."""
    readers = [evidence for evidence in model.scorer.evidence if name in evidence.columns]
    return max((evidence.marginal(name, seen) for evidence in readers), key=lambda found: found.is_fitted)


def posterior_given(model: FittedModel, known: Known) -> Array:
    """The probabilities, of shape (values, classes). They are NaN where every class is impossible."""
    with np.errstate(invalid="ignore"):
        proba = softmax(_scores(model, known), axis=1)
    floor = model.scorer.min_probability
    return floored(proba, floor) if floor else proba


def evidence_given(model: FittedModel, known: Known) -> Array:
    """What the values add to the log odds of each class against all the others."""
    return _log_odds(_scores(model, known)) - _log_odds(_log_prior(model)[None])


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
    scorer, count = model.scorer, len(next(iter(known.values())))
    unknown = np.full(count, np.nan)
    table = Frame(model.columns, count, lambda position: known.get(model.columns[position], unknown))
    knows_all = all(name in known for evidence in scorer.evidence for name in evidence.columns)
    scores = np.tile(scorer.baseline if knows_all else _log_prior(model), (count, 1))
    for evidence in scorer.evidence:
        if not known.keys().isdisjoint(evidence.columns):
            terms = evidence.split_given(table, known.keys())
            if scorer.max_evidence is not None:
                terms = capped(terms, scorer.max_evidence)
            scores += terms.sum(axis=1)
    return scores
