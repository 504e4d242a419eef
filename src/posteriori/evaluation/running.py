"""Evaluating a fitted model, and cross-validating an unfitted one."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import partial, reduce
from itertools import accumulate
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import clone

from posteriori.data.examples import Examples
from posteriori.data.labels import Labelled, unite_classes
from posteriori.data.sampling import positions_of
from posteriori.data.source import Request
from posteriori.evaluation.folds import Given, Stratified, check_count, fold_numbers
from posteriori.evaluation.outcomes import Outcomes
from posteriori.families.family import Block
from posteriori.models.classifier import Classifier
from posteriori.models.fit import Fit
from posteriori.models.scorer import Scorer, decide
from posteriori.models.tally import Tally, used_columns
from posteriori.models.targets import check_tally
from posteriori.runtime.errors import DataError, DataWarning, ParameterError, warn
from posteriori.runtime.records import Array
from posteriori.runtime.threads import using

Folds = Stratified | Given
Judge = tuple[Scorer, float | None]  # a scorer and its threshold


def outcomes_of(model: Classifier, examples: Examples) -> Outcomes:
    judges = [(checked_model(model)._fit.scorer, model.threshold_)]
    with using(model.n_jobs):
        return examples.fold(
            partial(_score, judges, model.classes_, None), Outcomes.merge, model._fit.request
        )


def cross_validated(
    model: Classifier, examples: Examples, folds: Any, seed: int
) -> tuple[Array, Outcomes, int]:
    """The classes, the outcomes of scoring each row with a model that never saw it, and the number of folds."""
    with using(checked_model(model).n_jobs), examples.repeatable() as examples:
        if isinstance(folds, Integral):
            dealer: Folds = Stratified(check_count(folds), seed)
        else:
            numbers = fold_numbers(folds, examples)
            dealer = Given(check_count(int(numbers.max(initial=0)) + 1))
            examples = replace(examples, beside={**examples.beside, "folds": numbers})
        # Both passes must cut the rows at the same places, since folds are dealt within each batch.
        examples = replace(examples, even_batches=True)
        models = _merged(model, examples, dealer) if model._one_pass else _refitted(model, examples, dealer)
        classes = reduce(lambda left, right: unite_classes(left, right)[0], (own.classes_ for own in models))
        judges = [(own._fit.scorer, own.threshold_) for own in models]
        kinds = {name: kind for own in models for name, kind in own._fit.schema.kinds.items()}
        request = Request(used_columns([block for own in models for block in own._fit.tally.blocks]), kinds)
        return (
            classes,
            examples.fold(partial(_score, judges, classes, dealer), Outcomes.merge, request),
            dealer.count,
        )


def checked_model(model: Any) -> Classifier:
    if not isinstance(model, Classifier):
        raise ParameterError(f"Expected one of posteriori's models, not {type(model).__name__}.")
    return model


def _merged(model: Classifier, examples: Examples, dealer: Folds) -> list[Classifier]:
    """Summarise each fold once. The model that tests a fold is the merge of all the others."""
    settings = model._settings()
    schema, blocks = model._plan(examples)
    tallies = examples.fold(
        partial(_tallies, blocks, dealer), _merge_each, Request(used_columns(blocks), schema.kinds)
    )
    before, after = (list(accumulate(order, Tally.merge)) for order in (tallies, tallies[::-1]))
    check_tally(before[-1], examples, whole=True)
    if before[-1].unlabelled:
        warn(
            f"{before[-1].unlabelled:,} row(s) have no label in column {examples.target!r}, and are left out."
        )
    models = []
    for fold in range(dealer.count):
        rest = reduce(Tally.merge, before[:fold][-1:] + after[: dealer.count - 1 - fold][-1:])
        if not rest.rows:
            raise DataError(
                "A fold has no rows to train on. Cross-validation needs at least two rows, in two folds."
            )
        models.append(own := clone(model))
        own._state = Fit(schema, rest, settings, told=None)
    return models


def _refitted(model: Classifier, examples: Examples, dealer: Folds) -> list[Classifier]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DataWarning)  # each fold would repeat them
        return [
            clone(model).fit(replace(examples, select=partial(_outside, dealer, fold)))
            for fold in range(dealer.count)
        ]


def _outside(dealer: Folds, fold: int, rows: Labelled) -> Array:
    return dealer.of(rows) != fold


def _by_fold(rows: Labelled, dealer: Folds | None) -> list[Array]:
    """The rows of each fold that have weight."""
    if dealer is None:
        return [np.flatnonzero(rows.weights)]
    folds = np.where(rows.weights > 0, dealer.of(rows), dealer.count).astype(np.min_scalar_type(dealer.count))
    ends = np.cumsum(np.bincount(folds, minlength=dealer.count))
    return np.split(np.argsort(folds, kind="stable"), ends)[: dealer.count]


def _tallies(blocks: Sequence[Block], dealer: Folds, rows: Labelled) -> list[Tally]:
    tallies = [Tally.of(rows.take(own).compact(), blocks) for own in _by_fold(rows, dealer)]
    return [replace(tallies[0], unlabelled=rows.unlabelled), *tallies[1:]]


def _merge_each(left: list[Tally], right: list[Tally]) -> list[Tally]:
    return list(map(Tally.merge, left, right))


def _score(judges: Sequence[Judge], classes: Array, dealer: Folds | None, rows: Labelled) -> Outcomes:
    outcomes, positions = Outcomes.none(), positions_of(rows.table)
    for (scorer, threshold), at in zip(judges, _by_fold(rows, dealer), strict=True):
        if not len(at):
            continue
        own = rows if len(at) == len(rows.labels) else rows.take(at)
        proba = scorer.proba(own.table)
        decided = decide(proba, threshold)
        if len(scorer.classes) < len(classes):  # a rare class was missing from this fold's training rows
            places, narrow = unite_classes(classes, scorer.classes)[2], proba
            proba, decided = np.zeros((len(at), len(classes))), places[decided]
            proba[:, places] = narrow
        outcomes = outcomes.merge(Outcomes.of(own, positions[at], classes, proba, decided))
    return outcomes
