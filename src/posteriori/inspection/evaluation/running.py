"""Evaluating a fitted model, and cross-validating an unfitted one."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import partial, reduce
from itertools import accumulate
from numbers import Integral
from typing import Any

import numpy as np

from posteriori.data.labels import LabelledBatch, unite_classes
from posteriori.data.sampling import positions_of
from posteriori.data.sources.source import Request
from posteriori.data.training import TrainingData
from posteriori.engine.decisions import Decision
from posteriori.engine.fitted import FittedModel
from posteriori.engine.recipe import Recipe
from posteriori.engine.scorer import Scorer
from posteriori.engine.statistics import Statistics, used_columns, warn_of_unlabelled
from posteriori.engine.targets import check_has_rows, check_is_categorical
from posteriori.families.family import Block
from posteriori.inspection.evaluation.folds import Given, Stratified, check_count, fold_numbers
from posteriori.inspection.evaluation.outcomes import Outcomes
from posteriori.runtime.errors import DataError, DataWarning
from posteriori.runtime.records import Array
from posteriori.runtime.threads import thread_limit

Folds = Stratified | Given
Judge = tuple[Scorer, Decision]


def outcomes_of(model: FittedModel, training: TrainingData) -> Outcomes:
    judges = [(model.scorer, model.decision)]
    with thread_limit(model.settings.n_jobs):
        return training.map_reduce(
            partial(_score, judges, model.classes, None), Outcomes.merge, model.request
        )


def cross_validated(
    recipe: Recipe, training: TrainingData, folds: Any, seed: int
) -> tuple[Array, Outcomes, int]:
    """The classes, the outcomes of scoring each row with a model that never saw it, and the number of folds."""
    with thread_limit(recipe.settings.n_jobs), training.repeatable() as training:
        if isinstance(folds, Integral):
            dealer: Folds = Stratified(check_count(folds), seed)
        else:
            numbers = fold_numbers(folds, training)
            dealer = Given(check_count(int(numbers.max(initial=0)) + 1))
            training = replace(training, side_arrays={**training.side_arrays, "folds": numbers})
        # Both passes must cut the rows at the same places, since folds are dealt within each batch.
        training = replace(training, even_batches=True)
        models = (
            _merged(recipe, training, dealer) if recipe.is_one_pass else _refitted(recipe, training, dealer)
        )
        classes = reduce(lambda left, right: unite_classes(left, right)[0], (own.classes for own in models))
        judges = [(own.scorer, own.decision) for own in models]
        kinds = {name: kind for own in models for name, kind in own.schema.kinds.items()}
        request = Request(used_columns([block for own in models for block in own.statistics.blocks]), kinds)
        return (
            classes,
            training.map_reduce(partial(_score, judges, classes, dealer), Outcomes.merge, request),
            dealer.count,
        )


def _merged(recipe: Recipe, training: TrainingData, dealer: Folds) -> list[FittedModel]:
    """Summarise each fold once. The model that tests a fold is the merge of all the others."""
    schema, blocks = recipe.plan(training)
    tallies = training.map_reduce(
        partial(_tallies, blocks, dealer), _merge_each, Request(used_columns(blocks), schema.kinds)
    )
    whole = reduce(Statistics.merge, tallies)
    check_has_rows(whole)
    check_is_categorical(whole, training.target)
    warn_of_unlabelled(whole, training.target)
    training_sets = leave_one_fold_out(tallies)
    if not all(statistics.rows for statistics in training_sets):
        raise DataError(
            "A fold has no rows to train on. Cross-validation needs at least two rows, in two folds."
        )
    return [FittedModel(recipe.name, schema, statistics, recipe.settings) for statistics in training_sets]


def leave_one_fold_out(folds: Sequence[Statistics]) -> list[Statistics]:
    """For each of two or more folds, the merge of all the others.

    Merging from both ends keeps the work in proportion to the number of folds.
    """
    from_first = list(accumulate(folds[:-1], Statistics.merge))
    from_last = list(accumulate(folds[:0:-1], Statistics.merge))
    inner = map(Statistics.merge, from_first[:-1], from_last[-2::-1] if len(folds) > 2 else ())
    return [from_last[-1], *inner, from_first[-1]]


def _refitted(recipe: Recipe, training: TrainingData, dealer: Folds) -> list[FittedModel]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DataWarning)  # each fold would repeat them
        return [
            recipe.fit(replace(training, select=partial(_outside, dealer, fold)))
            for fold in range(dealer.count)
        ]


def _outside(dealer: Folds, fold: int, rows: LabelledBatch) -> Array:
    return dealer.of(rows) != fold


def _by_fold(rows: LabelledBatch, dealer: Folds | None) -> list[Array]:
    """The rows of each fold that have weight."""
    if dealer is None:
        return [np.flatnonzero(rows.weights)]
    folds = np.where(rows.weights > 0, dealer.of(rows), dealer.count).astype(np.min_scalar_type(dealer.count))
    ends = np.cumsum(np.bincount(folds, minlength=dealer.count))
    return np.split(np.argsort(folds, kind="stable"), ends)[: dealer.count]


def _tallies(blocks: Sequence[Block], dealer: Folds, rows: LabelledBatch) -> list[Statistics]:
    tallies = [Statistics.of(rows.take(own).compact(), blocks) for own in _by_fold(rows, dealer)]
    return [replace(tallies[0], unlabelled=rows.unlabelled), *tallies[1:]]


def _merge_each(left: list[Statistics], right: list[Statistics]) -> list[Statistics]:
    return list(map(Statistics.merge, left, right))


def _score(judges: Sequence[Judge], classes: Array, dealer: Folds | None, rows: LabelledBatch) -> Outcomes:
    outcomes, positions = Outcomes.none(), positions_of(rows.table)
    for (scorer, decision), at in zip(judges, _by_fold(rows, dealer), strict=True):
        if not len(at):
            continue
        own = rows if len(at) == len(rows.labels) else rows.take(at)
        proba = scorer.proba(own.table)
        decided = decision.choose(proba)
        if len(scorer.classes) < len(classes):  # a rare class was missing from this fold's training rows
            places, narrow = unite_classes(classes, scorer.classes)[2], proba
            proba, decided = np.zeros((len(at), len(classes))), places[decided]
            proba[:, places] = narrow
        outcomes = outcomes.merge(Outcomes.of(own, positions[at], classes, proba, decided))
    return outcomes
