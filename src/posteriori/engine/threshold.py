"""Tuning the probability at which the second of two classes is predicted."""

import numpy as np
from scipy.special import expit

from posteriori.data.labels import LabelledBatch, unite_classes
from posteriori.data.sources.matrix import Matrix
from posteriori.engine.scorer import Scorer
from posteriori.summaries.sketch import Sketch


def sketch_scores(rows: LabelledBatch, scorer: Scorer) -> Sketch:
    """The log odds that the model gives these rows, by their true class."""
    rows = rows.weighed_only()
    if not len(rows.labels):
        return Sketch.empty(range(1), 2)
    log_odds = np.diff(scorer.log_proba(rows.table), axis=1).clip(-700, 700).round(10)
    positions = unite_classes(scorer.classes, rows.classes)[2].astype(np.int32)
    scored = rows._replace(table=Matrix(log_odds), classes=scorer.classes, labels=positions[rows.labels])
    return Sketch.of(scored, range(1))


def most_accurate(scores: Sketch) -> float:
    """The best cut between neighbouring probabilities, or at either end. Among equals, the nearest to one half."""
    probability = expit(scores.values)
    if len(probability) < 2:
        return 0.5
    cuts = np.concatenate([[0], (probability[:-1] + probability[1:]) / 2, [np.nextafter(1, 2)]])
    gain = np.concatenate([[0], np.cumsum(scores.weights[0] - scores.weights[1])])
    below = np.concatenate([[-1], probability])
    gain[cuts <= below] = -np.inf  # distinct log odds may round to one probability, which no cut can part
    best = np.flatnonzero(gain >= gain.max() - 1e-12 * scores.weights.sum())
    below_half = best[below[best] < 0.5]
    return float(cuts[below_half[-1] if len(below_half) else best[0]])
