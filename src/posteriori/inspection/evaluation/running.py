"""Evaluating a fitted model, and cross-validating unfitted ones."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import reduce
from typing import NamedTuple, TypeGuard

from posteriori.data.sources.table import Table
from posteriori.data.training import TrainingData
from posteriori.engine.decisions import (
    Decision,
    check_named_classes,
)
from posteriori.engine.fitted import FittedModel
from posteriori.engine.held_out import all_classes, refitted_models, summarise_pieces
from posteriori.engine.recipe import Recipe
from posteriori.engine.statistics import Statistics, warn_of_unlabelled
from posteriori.engine.targets import check_has_rows, check_is_categorical
from posteriori.inspection.evaluation.evaluation import Evaluation
from posteriori.inspection.evaluation.focus import Focus
from posteriori.inspection.evaluation.foreign import ForeignClassifier
from posteriori.inspection.evaluation.outcomes import Outcomes
from posteriori.inspection.evaluation.scoring import outcomes_of
from posteriori.inspection.evaluation.splitting.joining import larger_folds
from posteriori.inspection.evaluation.splitting.scheme import Division, Scheme
from posteriori.inspection.evaluation.trial import Trial
from posteriori.runtime.errors import DataError, DataWarning
from posteriori.runtime.records import Array
from posteriori.runtime.threads import thread_limit

Learner = Recipe | ForeignClassifier


class Validated(NamedTuple):
    evaluation: Evaluation
    models: list[FittedModel]  # for each fold; none for another library's classifier


def evaluated(model: FittedModel, training: TrainingData, focus: Focus) -> Evaluation:
    asked = focus.among(model.classes)
    decision = Decision(
        positive=model.decision.positive if focus.positive is None else asked.positive,
        costs=model.decision.costs if focus.costs is None else asked.costs,
    )
    with thread_limit(model.settings.n_jobs):
        outcomes = outcomes_of([model], model.classes, training)
    return Evaluation(Trial(model.classes, decision, outcomes, "scored by the fitted model"))


def accuracy_of(model: FittedModel, training: TrainingData) -> float:
    """As ``evaluated``, but it keeps no rows."""
    with thread_limit(model.settings.n_jobs):
        outcomes = outcomes_of([model], model.classes, training, room=0)
    return Evaluation(Trial(model.classes, model.decision, outcomes, "")).accuracy


def cross_validated(learner: Learner, training: TrainingData, scheme: Scheme, focus: Focus) -> Validated:
    """A model of one pass reads the rows twice: once to summarise the folds, and once to score them."""
    with divided(training, scheme, [learner]) as division:
        return validated_on(division, learner, focus)


@contextmanager
def divided(training: TrainingData, scheme: Scheme, learners: Sequence[Learner]) -> Iterator[Division]:
    """The rows in folds that these learners share."""
    with training.repeatable() as training:
        training, key = scheme.keyed(training)
        recipe = next(filter(_is_one_pass, learners), None)
        with thread_limit(None if recipe is None else recipe.settings.n_jobs):
            # In memory, reading the key by itself costs less than summarising its many small buckets.
            rides_along = key is not None and not isinstance(training.source, Table)
            division = scheme.divide(training, key, recipe if rides_along else None)
        yield division


def _is_one_pass(learner: Learner) -> TypeGuard[Recipe]:
    return isinstance(learner, Recipe) and learner.is_one_pass


def validated_on(division: Division, learner: Learner, focus: Focus) -> Validated:
    if isinstance(learner, Recipe):
        focus = focus.completed_by(learner.settings)
    classes, outcomes, models = _held_out(learner, division)
    if focus.positive is None and models:
        focus = focus._replace(positive=models[0].named_positive)
    trial = Trial(
        classes,
        focus.among(classes),
        outcomes,
        division.method,
        folds=division.fold_table(),
        are_groups=division.groups is not None,
        has_probabilities=isinstance(learner, Recipe) or learner.has_probabilities,
    )
    evaluation = Evaluation(trial)
    larger = larger_folds(division.folds, outcomes, len(classes))
    if larger is not None:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DataWarning)  # they have just been given
            ranked_classes, ranked, _ = _held_out(learner, replace(division, folds=larger, summarised=None))
        if len(ranked_classes) == len(classes):
            evaluation = Evaluation(replace(trial, in_larger_folds=ranked))
    return Validated(evaluation, models)


def _held_out(learner: Learner, division: Division) -> tuple[Array, Outcomes, list[FittedModel]]:
    """The classes, the outcomes of scoring each row with a fit that never saw it, and those fits."""
    if not isinstance(learner, Recipe):
        return *learner.held_out_outcomes(division), []
    training, folds = division.training, division.folds
    with thread_limit(learner.settings.n_jobs):
        if learner.is_one_pass:
            models = _merged_models(learner, division)
        else:
            models = list(refitted_models(learner.fit, training, folds))
        classes = all_classes(model.classes for model in models)
        return classes, outcomes_of(models, classes, training, folds, division.groups), models


def _merged_models(recipe: Recipe, division: Division) -> list[FittedModel]:
    """Each piece of the data is summarised once, and a fold's model is a merge of pieces."""
    training, folds, summarised = division.training, division.folds, division.summarised
    if summarised is not None and summarised.recipe is recipe:
        plan, pieces = summarised.plan, summarised.pieces
    else:
        plan = recipe.plan(training)
        pieces = summarise_pieces(training, plan, folds)
    _check_whole(reduce(Statistics.merge, map(_counts_only, pieces)), recipe, training)
    models = []
    for statistics in folds.training_statistics(pieces):
        if not statistics.rows:
            raise DataError(
                "A fold has no rows to train on. Cross-validation needs rows in at least two folds."
            )
        models.append(FittedModel(recipe.name, plan.schema, statistics, recipe.settings))
    return models


def _counts_only(statistics: Statistics) -> Statistics:
    return replace(statistics, blocks=(), summaries=())


def _check_whole(whole: Statistics, recipe: Recipe, training: TrainingData) -> None:
    """The checks that a fit on all the rows would make."""
    check_has_rows(whole)
    check_is_categorical(whole, training.target)
    check_named_classes(recipe.settings.positive, recipe.settings.costs, whole.classes)
    warn_of_unlabelled(whole, training.target)
