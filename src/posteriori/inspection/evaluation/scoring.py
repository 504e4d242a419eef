"""Scoring labelled rows, each with the model of its fold."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from posteriori.data.labels import LabelledBatch, unite_classes
from posteriori.data.sampling import positions_of
from posteriori.data.sources.table import Table
from posteriori.data.training import TrainingData
from posteriori.engine.decisions import Decision
from posteriori.engine.fitted import FittedModel
from posteriori.engine.folds import Folds, Portion
from posteriori.engine.held_out import request_for
from posteriori.engine.scorer import Scorer
from posteriori.inspection.evaluation.outcomes import Outcomes, ScoredRows, sample_size
from posteriori.inspection.evaluation.splitting.keys import RowKey
from posteriori.runtime.records import Array

_CELLS_IN_MEMORY = 2**26  # the probabilities that are kept of data that is itself in memory: 512 MB
_CELLS_AT_ONCE = 2**22  # so that many classes do not make a batch's probabilities huge


class Predictions(NamedTuple):
    """What one fold's model says. It may lack a rare class that its training rows lacked."""

    classes: Array
    proba: Array
    decided: Array

    def among(self, classes: Array) -> "Predictions":
        if len(classes) == len(self.classes):
            return self
        places = unite_classes(classes, self.classes)[2]
        proba = np.zeros((len(self.proba), len(classes)))
        proba[:, places] = self.proba
        return Predictions(classes, proba, places[self.decided])


@dataclass(frozen=True)
class HeldOutBatch:
    """All that measuring needs to know of a batch, apart from the predictions."""

    positions: Array
    units: Array
    labels: list[Any]
    label_of_row: Array
    portions: list[Portion]  # for each fold
    times_tested: Array  # for each row

    @classmethod
    def of(cls, batch: LabelledBatch, folds: Folds | None, groups: RowKey | None) -> "HeldOutBatch":
        """Without folds, all rows are tested at once."""
        positions = positions_of(batch.table)
        units = positions if groups is None else groups.numbers(batch)
        portions = [Portion.of(batch.weights)] if folds is None else folds.tested(batch)
        times_tested = batch.weights > 0 if folds is None else _times_tested(portions, batch.weights)
        return cls(positions, units, batch.classes.tolist(), batch.labels, portions, times_tested)

    def outcomes(self, predict: Callable[[int, Array], Predictions], classes: Array, room: int) -> Outcomes:
        """``predict`` takes a fold and some rows of the batch."""
        rows = int(np.count_nonzero(self.times_tested))
        start = Outcomes(room, rows, batches=((int(self.positions[0]), len(self.positions)),))
        return reduce(Outcomes.merge, self._outcomes_by_slice(predict, classes, room), start)

    def _outcomes_by_slice(
        self, predict: Callable[[int, Array], Predictions], classes: Array, room: int
    ) -> Iterator[Outcomes]:
        known = {label: position for position, label in enumerate(classes.tolist())}
        truth_of_label = np.array([known.get(label, -1) for label in self.labels], np.int32)
        step = _CELLS_AT_ONCE // len(classes)
        for fold, portion in enumerate(self.portions):
            for first in range(0, len(portion.rows), step):
                rows = portion.rows[first : first + step]
                predictions = predict(fold, rows).among(classes)
                labels = self.label_of_row[rows]
                positions = self.positions[rows]
                times_tested = self.times_tested[rows]
                scored = ScoredRows(
                    position=positions,
                    unit=positions if self.units is self.positions else self.units[rows],
                    fold=np.broadcast_to(np.int32(fold), len(rows)),
                    truth=truth_of_label[labels],
                    decided=predictions.decided,
                    weight=portion.weights[first : first + step] / times_tested,
                    times_tested=times_tested,
                    proba=predictions.proba,
                )
                yield Outcomes.of(scored, self.labels, labels, room)


def _times_tested(portions: list[Portion], weights: Array) -> Array:
    """For each row, how many times over its weight is tested."""
    tested = np.zeros(len(weights))
    for portion in portions:
        tested[portion.rows] += portion.weights
    return np.divide(tested, weights, out=tested, where=weights > 0)


def room_for(training: TrainingData, class_count: int) -> int:
    """How many scored rows to keep."""
    is_in_memory = isinstance(training.source, Table)
    return _CELLS_IN_MEMORY // class_count if is_in_memory else sample_size(class_count)


def outcomes_of(
    models: Sequence[FittedModel],
    classes: Array,
    training: TrainingData,
    folds: Folds | None = None,
    groups: RowKey | None = None,
    room: int | None = None,
) -> Outcomes:
    """Score the rows in one pass, with a model for each fold or, without folds, with a single model."""
    room = room_for(training, len(classes)) if room is None else room
    rules = [(model.scorer, model.decision) for model in models]  # the summaries need not go to a cluster
    if folds is None:
        models[0].warn_of_strange_values(training.source)
    request = models[0].request if folds is None else request_for(models)
    score_batch = partial(_score_batch, rules, classes, folds, groups, room)
    return training.map_reduce(score_batch, Outcomes.merge, request)


def _score_batch(
    rules: Sequence[tuple[Scorer, Decision]],
    classes: Array,
    folds: Folds | None,
    groups: RowKey | None,
    room: int,
    batch: LabelledBatch,
) -> Outcomes:
    def predict(fold: int, rows: Array) -> Predictions:
        scorer, decision = rules[fold]
        proba = scorer.proba(batch.table if len(rows) == len(batch.table) else batch.table.take(rows))
        return Predictions(scorer.classes, proba, decision.choose(proba))

    return HeldOutBatch.of(batch, folds, groups).outcomes(predict, classes, room)
