"""From a model's evidence to scores, probabilities and a decision, in the order that ``Scorer`` takes."""

from dataclasses import replace
from typing import Generic, NamedTuple, cast

import numpy as np

from posteriori.engine.decisions import Decision
from posteriori.engine.fitted import FittedModel
from posteriori.engine.scorer import Scorer
from posteriori.export.arithmetic.shapes import terms_of
from posteriori.export.arithmetic.values import Values, where
from posteriori.export.arithmetic.writer import V, Writer
from posteriori.scorecard.card import POINTS, Card


class Posterior(NamedTuple, Generic[V]):
    proba: V  # missing for a row that the model refuses
    choice: V  # the position of the predicted class; for a refused row, the number of classes


def posterior(model: FittedModel, writer: Writer[V]) -> Posterior[V]:
    scorer = model.scorer
    scores = _scores(scorer, writer)

    if writer.faults is not None:
        scores = where(writer.faults > 0.0, -np.inf, scores).kept("score")
    proba = scores.softmax().kept("proba")
    if scorer.min_probability:
        proba = _floored(proba, float(scorer.min_probability)).kept("proba")
    if model.decision.is_likeliest:
        choice = scores.argmax()
    else:
        choice = where(proba[0].is_missing(), len(scorer.classes), _decide(model.decision, proba))
    return Posterior(cast(V, proba), cast(V, choice.kept("chosen_class")))


def total_points(card: Card, writer: Writer[V]) -> V:
    """A scorecard's total. Only differences between classes are written out, so it is scored against a 0."""
    lookups = [replace(lookup, values=lookup.values * [0, 1]) for lookup in card.points]
    scores = _scores(Scorer(np.arange(2), np.zeros(2), lookups), writer)
    return cast(V, (scores[1] - scores[0]).kept(POINTS))


def _scores(scorer: Scorer, writer: Writer) -> Values:
    scores = None
    for evidence in scorer.evidence:
        for terms in terms_of(evidence, scorer.max_evidence, writer):
            so_far = scorer.baseline if scores is None else scores
            total = terms.sum(axis=1) if len(terms.shape) > 1 else terms
            scores = (total + so_far).kept("score")
    return writer.constant(scorer.baseline).kept("score") if scores is None else scores


def _floored(odds: Values, floor: float) -> Values:
    """Probabilities in proportion to the odds, but none less than the floor.

    Each class proposes that those with lower odds be lifted to the floor, which gives a divisor for the others.
    Every wrong proposal gives too small a divisor.
    """
    by_class = odds.reshape(odds.shape[0], 1)
    is_lifted = by_class < odds  # of shape (classes, proposals)
    remaining_odds = where(is_lifted, 0.0, by_class).sum()
    remaining_probability = 1.0 - is_lifted.count() * floor
    divisor = (remaining_odds / remaining_probability).max().kept("total_odds")
    proba = odds / divisor
    return where(proba < floor, floor, proba)


def _decide(decision: Decision, proba: Values) -> Values:
    if decision.costs is not None:
        gain = -decision.costs.T.astype(float) @ proba.bounded(1e-200, 1.0)
        return gain.kept("expected_gain").argmax()
    if decision.threshold is None or decision.positive is None:
        return proba.argmax()
    is_positive = np.arange(proba.shape[0]) == decision.positive
    likeliest_other = (proba - 2.0 * is_positive).argmax() if proba.shape[0] != 2 else 1 - decision.positive
    return where(proba[decision.positive] < float(decision.threshold), likeliest_other, decision.positive)
