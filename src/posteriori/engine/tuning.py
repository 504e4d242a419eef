"""Tuning a threshold. Scores are kept as a sketch, which merges and does not grow with the rows."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import expit, logsumexp

from posteriori.data.labels import LabelledBatch
from posteriori.data.sources.matrix import Matrix
from posteriori.engine.scorer import Scorer
from posteriori.runtime.records import Array
from posteriori.summaries.sketch import Sketch

_ONE_COLUMN = range(1)
_LARGEST_LOG_ODDS = 700  # its exponential is still a finite double
_DECIMALS = 10  # rows whose scores differ only by rounding must not be parted by the threshold
_TIE = 1e-12  # measures this close are equal


def _accuracy(hits: Array, false_alarms: Array, positives: float, negatives: float) -> Array:
    return (hits + negatives - false_alarms) / (positives + negatives)


def _balanced_accuracy(hits: Array, false_alarms: Array, positives: float, negatives: float) -> Array:
    return (hits / positives + 1 - false_alarms / negatives) / 2


def _f1(hits: Array, false_alarms: Array, positives: float, negatives: float) -> Array:
    return 2 * hits / (hits + false_alarms + positives)


TUNED_MEASURES: dict[str, Callable[[Array, Array, float, float], Array]] = {
    "accuracy": _accuracy,
    "balanced": _balanced_accuracy,
    "f1": _f1,
}


def no_scores() -> Sketch:
    return Sketch.empty(_ONE_COLUMN, class_count=2)


def sketch_scores(rows: LabelledBatch, scorer: Scorer, positive_label: Any) -> Sketch:
    """The log odds of the positive class, with the weight of the other rows and then of the positive ones."""
    rows = rows.weighed_only()
    labels = scorer.classes.tolist()
    if not len(rows.labels) or positive_label not in labels or len(labels) < 2:
        return no_scores()
    log_odds = _log_odds(scorer.log_proba(rows.table), labels.index(positive_label))
    log_odds = log_odds.clip(-_LARGEST_LOG_ODDS, _LARGEST_LOG_ODDS).round(_DECIMALS)
    is_positive = np.array([label == positive_label for label in rows.classes.tolist()], np.int32)
    scored = rows._replace(
        table=Matrix(log_odds[:, None]), classes=np.array([False, True]), labels=is_positive[rows.labels]
    )
    return Sketch.of(scored, _ONE_COLUMN)


def _log_odds(log_proba: Array, positive: int) -> Array:
    if log_proba.shape[1] == 2:
        return log_proba[:, positive] - log_proba[:, 1 - positive]
    others = np.delete(log_proba, positive, axis=1)
    return log_proba[:, positive] - logsumexp(others, axis=1)


def best_threshold(scores: Sketch, measure: str) -> float | None:
    """The best cut between neighbouring probabilities, or at either end. Among equals, the nearest to one half.

    It is None if the scores cannot tell: F1 and balanced accuracy need rows of both kinds.
    """
    probability = expit(scores.values)
    negatives, positives = scores.weights.sum(axis=1)
    if measure != "accuracy" and not (negatives and positives):
        return None
    if len(probability) < 2 and measure == "accuracy":
        return 0.5

    # Cut i lies just under probability i. The first flags every row, and the last flags none.
    midpoints = (probability[:-1] + probability[1:]) / 2
    cuts = np.concatenate([[0], midpoints, [np.nextafter(1, 2)]])
    weight_below = np.pad(scores.weights, [(0, 0), (1, 0)]).cumsum(axis=1)
    false_alarms = negatives - weight_below[0]
    hits = positives - weight_below[1]
    merit = TUNED_MEASURES[measure](hits, false_alarms, positives, negatives)

    # Distinct log odds may round to one probability, which no cut can part.
    probability_below = np.concatenate([[-1], probability])
    merit[cuts <= probability_below] = -np.inf

    best = np.flatnonzero(merit >= merit.max() - _TIE)
    from_under_half = best[probability_below[best] < 0.5]
    chosen = from_under_half[-1] if len(from_under_half) else best[0]
    return float(cuts[chosen])
