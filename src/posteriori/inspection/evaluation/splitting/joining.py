"""Larger folds in which to measure a ranking, where the given ones do not hold a mix of classes.

A model leans against the rows that it left out. Where a fold is nearly all of one class, as in leave-one-out,
pooling the scores of different models therefore understates the AUC: down to 0, for a model that knows nothing
(Parker, Günter and Bedo, 2007). Rows that were scored by one and the same model can be compared fairly.
"""

from dataclasses import dataclass

import numpy as np

from posteriori.data.labels import LabelledBatch
from posteriori.engine.folds import Folds, Portion, Stratified
from posteriori.inspection.evaluation.outcomes import Outcomes
from posteriori.inspection.evaluation.splitting.buckets import BucketFolds, share_out
from posteriori.inspection.evaluation.splitting.combined import RepeatedFolds
from posteriori.inspection.evaluation.splitting.given import NumberedFolds
from posteriori.runtime.records import Array

_MOST_FOLDS = 10  # as many as cross_validate has by default
_JOINABLE = (Stratified, NumberedFolds, BucketFolds)  # those that train on all the rows that they do not test


@dataclass(frozen=True)
class JoinedFolds(Folds):
    """Larger folds, each made of whole smaller ones."""

    smaller: Folds
    owner: Array  # the larger fold of each smaller one
    count: int

    def tested(self, batch: LabelledBatch) -> list[Portion]:
        weights = np.zeros((self.count, len(batch.weights)))
        for owner, portion in zip(self.owner, self.smaller.tested(batch), strict=True):
            weights[owner, portion.rows] += portion.weights
        return list(map(Portion.of, weights))


def larger_folds(folds: Folds, outcomes: Outcomes, class_count: int) -> JoinedFolds | None:
    """None if these folds will do, or cannot be improved on."""
    folds = folds.rounds[0] if isinstance(folds, RepeatedFolds) else folds
    if type(folds) not in _JOINABLE:
        return None
    rows = _rows_by_fold_and_class(outcomes, folds.count, class_count)
    commonest = rows.sum(axis=0).argmax()
    common_rows = rows[:, commonest]
    other_rows = rows.sum(axis=1) - common_rows

    are_mostly_pure = np.mean(np.count_nonzero(rows, axis=1) < 2) > 0.5
    are_tiny = other_rows.mean() < 2
    # Every larger fold needs rows of both kinds.
    count = min(_MOST_FOLDS, int(np.count_nonzero(common_rows)), int(np.count_nonzero(other_rows)))
    if (are_mostly_pure or are_tiny) and 2 <= count < folds.count:
        return JoinedFolds(folds, share_out(rows, count, seed=0), count)
    return None


def _rows_by_fold_and_class(outcomes: Outcomes, fold_count: int, class_count: int) -> Array:
    rows = np.zeros((fold_count, 1 + class_count))  # the first column is for labels that no model knows
    for part in outcomes.kept:
        if len(part) and part.fold[0] < fold_count:  # a part is of one fold
            rows[part.fold[0]] += np.bincount(part.truth + 1, minlength=1 + class_count)
    return rows
