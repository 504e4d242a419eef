"""A model's quality and its worst mistakes, always from rows that the scoring fit never saw."""

import warnings
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from posteriori.data.training import TrainingData
from posteriori.engine.fitted import FittedModel
from posteriori.engine.recipe import Recipe
from posteriori.inspection.evaluation.evaluation import Evaluation
from posteriori.inspection.evaluation.running import cross_validated, outcomes_of
from posteriori.inspection.explanation.explanation import Explanation
from posteriori.inspection.explanation.wording import factor_text
from posteriori.inspection.plots.sample import Data, Sample, draw_sample, index_of, rows_of
from posteriori.runtime.errors import DataWarning, PosterioriError
from posteriori.runtime.records import Array

_FOLDS = 5
_MISTAKES = 6
_REASONS = 4
_ROWS_FOR_A_SPLIT = 4_000  # from here on, a model that must be fitted afresh for each fold is fitted once


class Method(StrEnum):
    HELD_OUT = "held out"
    FOLDS = "folds"
    SPLIT = "split"


class Reason(NamedTuple):
    text: str
    factor: str
    toward: Any
    length: float  # as a share of the row's strongest


class Mistake(NamedTuple):
    row: Any
    truth: Any
    said: Any
    confidence: float
    reasons: list[Reason]


@dataclass(frozen=True)
class Assessment:
    sample: Sample | None = None
    evaluation: Evaluation | None = None
    mistakes: list[Mistake] = field(default_factory=list)
    method: Method | None = None
    was_training: bool = False  # rows that were said to be held out are those that the model learnt from
    obstacle: str = ""  # why there is no evaluation


def assess(model: FittedModel, recipe: Recipe, data: Data | None, held_out: bool) -> Assessment:
    if data is None:
        return Assessment(obstacle="the report was made without data.")
    rows, index = rows_of(model, data), index_of(data)
    if not isinstance(rows, TrainingData):
        return Assessment(draw_sample(model, rows, index), obstacle="the data has no labels.")
    with rows.repeatable(needed=held_out) as rows, warnings.catch_warnings():
        warnings.simplefilter("ignore", DataWarning)  # the model's own fit gave them
        sample = draw_sample(model, rows, index)
        if held_out:
            evaluation = Evaluation(model.classes, outcomes_of(model, rows), "scored by the fitted model")
            if not _learnt_from(model, rows, evaluation, sample):
                mistakes = _explained(model, sample, _worst_of(model, sample, np.arange(len(sample.table))))
                return Assessment(sample, evaluation, mistakes, Method.HELD_OUT)
        is_slow = not recipe.is_one_pass and sample.fair().sum() >= _ROWS_FOR_A_SPLIT
        try:
            return replace((_by_split if is_slow else _by_folds)(recipe, sample), was_training=held_out)
        except PosterioriError as error:
            return Assessment(sample, obstacle=f"a fit on part of the rows failed. {error}")


def _learnt_from(model: FittedModel, rows: TrainingData, evaluation: Evaluation, sample: Sample) -> bool:
    """Whether these rows alone give the very same model."""
    counts = evaluation.confusion.sum(axis=1).to_numpy()
    if counts.shape != model.class_weight.shape or not np.allclose(counts, model.class_weight, 1e-9, 0):
        return False
    twin = model.refit(rows)
    return np.allclose(twin.scorer.scores(sample.table), model.scorer.scores(sample.table))


def _by_split(recipe: Recipe, sample: Sample) -> Assessment:
    """Fit on three quarters of the rows, and score the rest."""
    fair = sample.fair()
    tested = sample.fair(fair.sum() // 4)
    other = recipe.fit(sample.training(fair & ~tested))
    evaluation = Evaluation(other.classes, outcomes_of(other, sample.training(tested)), "one split")
    mistakes = _explained(other, sample, _worst_of(other, sample, np.flatnonzero(tested)))
    return Assessment(sample, evaluation, mistakes, Method.SPLIT)


def _by_folds(recipe: Recipe, sample: Sample) -> Assessment:
    fair = sample.fair()
    classes, outcomes, count = cross_validated(recipe, sample.training(fair), _FOLDS, 0)
    evaluation = Evaluation(classes, outcomes, f"{count}-fold cross-validation")
    scored, mistakes = evaluation.scored, []
    worst = scored.position[_worst(scored.proba, scored.decided, scored.truth)][: fair.sum() // 4]
    if len(worst):
        # The model itself may have learnt from these rows, so a fit that lacks them explains them.
        fair[worst] = False
        mistakes = _explained(recipe.fit(sample.training(fair)), sample, worst)
    return Assessment(sample, evaluation, mistakes, Method.FOLDS)


def _truth(model: FittedModel, sample: Sample, rows: Array) -> Array:
    """The position of each row's label among the model's classes, or -1."""
    assert sample.labels is not None
    return pd.Index(model.classes).get_indexer(sample.labels[rows])


def _worst_of(model: FittedModel, sample: Sample, rows: Array) -> Array:
    proba = model.scorer.proba(sample.table.take(rows))
    return rows[_worst(proba, model.decision.choose(proba), _truth(model, sample, rows))]


def _worst(proba: Array, decided: Array, truth: Array) -> Array:
    """The mistaken rows that gave their true class the least probability, with a few to spare."""
    wrong = np.flatnonzero(decided != truth)
    own = np.where(truth[wrong] < 0, 0, proba[wrong, truth[wrong]])
    return wrong[np.argsort(own, kind="stable")[: _MISTAKES + 2]]


def _explained(model: FittedModel, sample: Sample, rows: Array) -> list[Mistake]:
    if not len(rows):
        return []
    assert sample.labels is not None
    explanation = Explanation(model, sample.table.take(rows))
    (winners, rivals), truth = explanation.contest, _truth(model, sample, rows)
    strongest = explanation.strongest(_REASONS, against=np.where(truth < 0, rivals, truth))
    mistakes = []
    for at, (row, said) in enumerate(zip(rows, explanation.predictions.tolist(), strict=True)):
        own, confidence = strongest[strongest["row"] == at], explanation.proba[at, winners[at]]
        pulls = own["pull"].abs()
        reasons = list(map(Reason, own["text"], map(factor_text, pulls), own["toward"], pulls / pulls.max()))
        mistakes.append(Mistake(sample.names[row], sample.labels.item(row), said, confidence, reasons))
    return [mistake for mistake in mistakes if mistake.said != mistake.truth][:_MISTAKES]
