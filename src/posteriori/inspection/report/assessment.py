"""Measuring a model for its report, always on rows that the scoring fit never saw."""

import warnings
from dataclasses import dataclass, field, replace
from enum import StrEnum

import numpy as np
import pandas as pd

from posteriori.data.training import TrainingData
from posteriori.engine.decisions import focus_position
from posteriori.engine.fitted import FittedModel
from posteriori.engine.recipe import Recipe
from posteriori.inspection.evaluation.evaluation import Evaluation
from posteriori.inspection.evaluation.focus import Focus
from posteriori.inspection.evaluation.running import (
    Validated,
    cross_validated,
    evaluated,
    validated_on,
)
from posteriori.inspection.evaluation.splitting.scheme import Scheme
from posteriori.inspection.plots.sample import Data, ShownRows, draw_sample, index_of, rows_of
from posteriori.inspection.report.mistakes import Mistake, worst_mistakes
from posteriori.runtime.errors import DataWarning, ParameterError, PosterioriError
from posteriori.runtime.mentions import mention

_FOLDS = 5
_ROWS_FOR_A_SPLIT = 4_000


class Method(StrEnum):
    HELD_OUT = "held out"
    FOLDS = "folds"
    SPLIT = "split"


@dataclass(frozen=True)
class Assessment:
    sample: ShownRows | None = None
    evaluation: Evaluation | None = None
    mistakes: list[Mistake] = field(default_factory=list)
    method: Method | None = None
    was_training: bool = False  # rows that were said to be held out are those that the model learnt from
    obstacle: str = ""  # why there is no evaluation


def focus_of(model: FittedModel) -> Focus:
    position = focus_position(model.named_positive, model.classes, model.class_weight)
    return Focus(None if position is None else model.classes.tolist()[position])


def assess(
    model: FittedModel, recipe: Recipe, data: Data | None, held_out: bool, scheme: Scheme
) -> Assessment:
    """The scheme's ``folds`` may be None, which leaves them to the report."""
    is_scheme_given = scheme.folds is not None or scheme.has_key or scheme.repeats > 1
    if is_scheme_given and (held_out or data is None):
        options = ", ".join(map(mention, ("folds", "time", "groups", "repeats")))
        raise ParameterError(
            f"{options} are for cross-validation, so they need data and no {mention('held_out')}."
        )
    if data is None:
        return Assessment(obstacle="the report was made without data.")
    rows = rows_of(model, data)
    if not isinstance(rows, TrainingData):
        return Assessment(draw_sample(model, rows), obstacle="the data has no labels.")

    index = index_of(data)
    index = index if isinstance(index, pd.Index) else None
    with rows.repeatable() as rows:
        sample = draw_sample(model, rows)
        if held_out:
            result = Validated(evaluated(model, rows, focus_of(model)), [model])
            if not _learnt_from(model, rows, result.evaluation, sample):
                mistakes = worst_mistakes(result, sample, index)
                return Assessment(sample, result.evaluation, mistakes, Method.HELD_OUT)
        try:
            result, method = _cross_validated(model, recipe, rows, sample, scheme)
        except PosterioriError as error:
            if is_scheme_given:
                raise
            return Assessment(sample, obstacle=f"a fit on part of the rows failed. {error}")
        mistakes = worst_mistakes(result, sample, index)
        return Assessment(sample, result.evaluation, mistakes, method, was_training=held_out)


def _learnt_from(model: FittedModel, rows: TrainingData, evaluation: Evaluation, sample: ShownRows) -> bool:
    """Whether these rows alone give the very same model."""
    weights = evaluation.trial.confusion.support
    if weights.shape != model.class_weight.shape or not np.allclose(weights, model.class_weight, 1e-9, 0):
        return False
    twin = model.refit(rows)
    probe = sample.table.slice(0, 1000)  # enough to tell two models apart, however many the classes
    return np.allclose(twin.scorer.scores(probe), model.scorer.scores(probe))


def _cross_validated(
    model: FittedModel, recipe: Recipe, rows: TrainingData, sample: ShownRows, scheme: Scheme
) -> tuple[Validated, Method]:
    # The data may have columns that the model was not given, and lack some that it left out.
    # An identifier stays out, whatever these rows would make of it.
    barred = model.schema.left_out.keys() - set(model.schema.empty_columns)
    features = [name for name in sample.features if name not in barred] if barred else sample.features
    absent = {name: why for name, why in model.left_out.items() if name not in features}
    rows = replace(rows, features=features, excluded=absent)
    is_slow = not recipe.is_one_pass and sample.total >= _ROWS_FOR_A_SPLIT
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DataWarning)  # the model's own fit gave them
        if scheme.folds is None and scheme.repeats == 1 and is_slow:
            # Three folds in time make four periods.
            quarters = replace(scheme, folds=4 if scheme.time is None else 3)
            division = quarters.divide(*quarters.keyed(rows)).last_fold()
            return validated_on(division, recipe, focus_of(model)), Method.SPLIT
        scheme = replace(scheme, folds=_FOLDS) if scheme.folds is None else scheme
        return cross_validated(recipe, rows, scheme, focus_of(model)), Method.FOLDS
