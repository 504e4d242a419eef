"""A model for each fold that has not seen the fold's rows. Tuning and cross-validation both need them."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import Any

import numpy as np

from posteriori.data.labels import LabelledBatch, unite_classes
from posteriori.data.sources.source import Request
from posteriori.data.training import TrainingData
from posteriori.engine.fitted import FittedModel
from posteriori.engine.folds import Folds
from posteriori.engine.schema import Plan
from posteriori.engine.scorer import Scorer
from posteriori.engine.statistics import Statistics, used_columns
from posteriori.engine.tuning import sketch_scores
from posteriori.families.family import Block
from posteriori.runtime.errors import DataWarning
from posteriori.runtime.records import Array
from posteriori.summaries.sketch import Sketch

Selection = Callable[[LabelledBatch], Array]


def summarise_pieces(training: TrainingData, plan: Plan, folds: Folds) -> list[Statistics]:
    """The statistics of each of the folds' pieces, all in one pass."""
    request = Request(used_columns(plan.blocks), plan.schema.kinds)
    return training.map_reduce(partial(_summarise_batch, plan.blocks, folds), _merge_each, request)


def _summarise_batch(blocks: Sequence[Block], folds: Folds, batch: LabelledBatch) -> list[Statistics]:
    first, *others = (
        Statistics.of(piece.taken_from(batch).compact(), blocks) for piece in folds.pieces(batch)
    )
    return [replace(first, unlabelled=batch.unlabelled), *others]


def _merge_each(left: list[Statistics], right: list[Statistics]) -> list[Statistics]:
    return list(map(Statistics.merge, left, right))


def refitted_models(
    fit: Callable[[TrainingData], FittedModel], training: TrainingData, folds: Folds
) -> Iterator[FittedModel]:
    """A whole fit for each fold, for models that do more than summarise their rows."""
    for fold in range(folds.count):
        selection = partial(_training_shares, training.select, folds, fold)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DataWarning)  # each fold would repeat them
            model = fit(replace(training, select=selection))
        yield model


def _training_shares(outer: Selection | None, folds: Folds, fold: int, batch: LabelledBatch) -> Array:
    """The share of each row's weight that trains one fold. The rows may be those of an outer fold."""
    weights = batch.weights
    if outer is not None:
        batch = batch._replace(weights=weights * outer(batch))
    shares = np.zeros(len(weights))
    return np.divide(folds.training_weights(batch, fold), weights, out=shares, where=weights > 0)


def all_classes(of_parts: Iterable[Array]) -> Array:
    """A fold or a batch may lack a rare class."""
    return reduce(lambda known, more: unite_classes(known, more)[0], of_parts, np.zeros(0))


def request_for(models: Sequence[FittedModel]) -> Request:
    """What one pass must read for all of these models to score it."""
    blocks = [block for model in models for block in model.statistics.blocks]
    kinds = {name: kind for model in models for name, kind in model.schema.kinds.items()}
    return Request(used_columns(blocks), kinds)


def held_out_scores(
    models: Sequence[FittedModel], training: TrainingData, folds: Folds, positive_label: Any
) -> Sketch:
    """The scores of all the rows, each from the model of its fold."""
    scorers = [model.scorer for model in models]
    sketch_batch = partial(_sketch_batch, scorers, folds, positive_label)
    return training.map_reduce(sketch_batch, Sketch.merge, request_for(models))


def _sketch_batch(
    scorers: Sequence[Scorer], folds: Folds, positive_label: Any, batch: LabelledBatch
) -> Sketch:
    sketches = [
        sketch_scores(tested.taken_from(batch), scorer, positive_label)
        for scorer, tested in zip(scorers, folds.tested(batch), strict=True)
    ]
    return reduce(Sketch.merge, sketches)
