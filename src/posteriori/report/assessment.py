"""A model's quality and its worst mistakes, always from rows that the scoring fit never saw."""

import warnings
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from posteriori.data import columns as cells
from posteriori.data.examples import Examples
from posteriori.evaluation.evaluation import Evaluation
from posteriori.evaluation.running import cross_validated, outcomes_of
from posteriori.explanation.explaining import Explainer
from posteriori.explanation.wording import factor_text
from posteriori.models.classifier import Classifier
from posteriori.models.scorer import decide
from posteriori.plots.sample import MOST_ROWS, Data, Sample, draw_sample, index_of, rows_of
from posteriori.runtime.errors import DataWarning, PosterioriError
from posteriori.runtime.records import Array

_FOLDS = 5
_MISTAKES = 6
_REASONS = 4
_MOST_REFITTED_ROWS = 10_000  # for a model that is fitted afresh in each fold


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
    rival: Any
    reasons: list[Reason]


@dataclass(frozen=True)
class Assessment:
    sample: Sample | None = None
    evaluation: Evaluation | None = None
    mistakes: list[Mistake] = field(default_factory=list)
    held_out: bool = False
    like_training: bool = False  # rows said to be held out have the class counts of the training rows
    obstacle: str = ""  # why there is no evaluation


def assess(model: Classifier, data: Data | None, held_out: bool) -> Assessment:
    if data is None:
        return Assessment(obstacle="the report was made without data.")
    rows, index = rows_of(model, data), index_of(data)
    if not isinstance(rows, Examples):
        return Assessment(draw_sample(model, rows, index), obstacle="the data has no labels.")
    kept = getattr(model, "_kept", None)
    if held_out and (kept is None or kept[0] is not data[0]):
        with rows.repeatable() as rows:
            return _on_new_rows(model, rows, draw_sample(model, rows, index))
    sample = draw_sample(model, rows, index, most=MOST_ROWS if model._one_pass else _MOST_REFITTED_ROWS)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DataWarning)  # the model's own fit gave them
            return _by_cross_validation(model, sample)
    except PosterioriError as error:
        return Assessment(sample, obstacle=f"cross-validation failed. {error}")


def _on_new_rows(model: Classifier, examples: Examples, sample: Sample) -> Assessment:
    evaluation = Evaluation(model.classes_, outcomes_of(model, examples), "scored by the fitted model")
    proba = model._fit.scorer.proba(sample.table)
    worst = _worst(proba, decide(proba, model.threshold_), sample.truth)
    counts = evaluation.confusion.sum(axis=1).to_numpy()
    alike = counts.shape == model.class_count_.shape and np.allclose(counts, model.class_count_, 1e-9, 0)
    return Assessment(sample, evaluation, _explained(model, sample, worst), True, alike)


def _by_cross_validation(model: Classifier, sample: Sample) -> Assessment:
    assert sample.labels is not None
    beside = {"labels": cells.as_array(sample.labels.tolist()), "weights": sample.weights}
    examples = Examples(sample.table, sample.features, beside=beside)
    classes, outcomes, count = cross_validated(model, examples, _FOLDS, 0)
    evaluation = Evaluation(classes, outcomes, f"{count}-fold cross-validation")
    scored = evaluation.scored
    worst = scored.position[_worst(scored.proba, scored.decided, scored.truth)][: len(sample.table) // 4]
    if not len(worst):
        return Assessment(sample, evaluation)
    # The model itself may have learnt from these rows, so a fit that lacks them explains them.
    weights = np.where(np.isin(np.arange(len(sample.table)), worst), 0, sample.weights)
    without = clone(model).fit(replace(examples, beside=beside | {"weights": weights}))
    return Assessment(sample, evaluation, _explained(without, sample, worst))


def _worst(proba: Array, decided: Array, truth: Array) -> Array:
    """The mistaken rows that gave their true class the least probability, with a few to spare."""
    wrong = np.flatnonzero(decided != truth)
    own = np.where(truth[wrong] < 0, 0, proba[wrong, truth[wrong]])
    return wrong[np.argsort(own, kind="stable")[: _MISTAKES + 2]]


def _explained(model: Classifier, sample: Sample, rows: Array) -> list[Mistake]:
    if not len(rows):
        return []
    assert sample.labels is not None
    explanation = Explainer(model._fit, sample.table.take(rows)).explain(model.threshold_)
    strongest, classes = explanation.strongest(_REASONS), explanation.classes.tolist()
    mistakes = []
    for at, (row, winner, rival) in enumerate(zip(rows, *explanation._contest, strict=True)):
        own, said, runner_up = strongest[strongest["row"] == at], classes[winner], classes[rival]
        reasons = [
            Reason(
                text, factor_text(abs(pull)), said if pull > 0 else runner_up, abs(pull / own["pull"].iloc[0])
            )
            for text, pull in zip(own["text"], own["pull"], strict=True)
        ]
        confidence = explanation.proba[at, winner]
        mistakes.append(Mistake(sample.names[row], sample.labels[row], said, confidence, runner_up, reasons))
    return [mistake for mistake in mistakes if mistake.said != mistake.truth][:_MISTAKES]
