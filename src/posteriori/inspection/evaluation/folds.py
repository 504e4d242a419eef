"""Dividing rows into folds, batch by batch."""

from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from posteriori.data.labels import LabelledBatch
from posteriori.data.parsing import columns as cells
from posteriori.data.sources.source import Request
from posteriori.data.training import TrainingData
from posteriori.runtime.errors import ParameterError
from posteriori.runtime.jit import kernel
from posteriori.runtime.records import Array, offsets_of


@dataclass(frozen=True)
class Stratified:
    """Shares the folds out evenly among the classes of each batch, and at random among the rows of a class."""

    count: int
    seed: int

    def of(self, rows: LabelledBatch) -> Array:
        random = np.random.default_rng([self.seed, rows.table.partition, rows.table.start])
        piles = np.where(rows.weights > 0, rows.labels + 1, 0)
        cards = random.permutation(self.count).astype(np.int32)
        cards = np.tile(cards, -(-len(piles) // self.count))
        return _deal(cards, piles, offsets_of(np.bincount(piles)), random.random(len(piles)))


@kernel
def _deal(cards: Array, piles: Array, starts: Array, chances: Array) -> Array:
    """Each row draws one of the cards that are left in its pile."""
    dealt, tops = np.empty(len(piles), np.int32), starts.copy()
    for row, pile in enumerate(piles):
        top = tops[pile]
        drawn = top + int(chances[row] * (starts[pile + 1] - top))
        dealt[row], cards[drawn] = cards[drawn], cards[top]
        tops[pile] += 1
    return dealt


@dataclass(frozen=True)
class Given:
    """A fold for each row, which travels beside the rows."""

    count: int

    def of(self, rows: LabelledBatch) -> Array:
        return rows.table.side_arrays["folds"]


def fold_numbers(folds: Any, training: TrainingData) -> Array:
    """Each row's fold, from a label for each row, (train, test) pairs, or a scikit-learn splitter."""
    if hasattr(folds, "split") and not isinstance(folds, str):
        batches = training.map_reduce(lambda rows: [rows.classes[rows.labels]], list.__add__, Request(()))
        labels = cells.factorize(np.concatenate(batches))[0]
        try:
            folds = list(folds.split(np.zeros((len(labels), 1)), labels))
        except ValueError as error:
            raise ParameterError(
                f"{error} To keep groups together, give each row's fold or group as folds."
            ) from None
    if not isinstance(folds, Iterable) or isinstance(folds, str):
        raise ParameterError(
            f"folds must be a number, a fold for each row, splits or a splitter, not {folds!r}."
        )
    folds = folds if hasattr(folds, "__len__") else list(folds)
    if isinstance(folds, list | tuple) and folds and isinstance(folds[0], list | tuple):
        return _from_splits(folds)
    codes = cells.factorize(cells.as_column(folds))[0]
    if len(codes) and codes.min() < 0:
        raise ParameterError("folds has a blank. Give every row a fold.")
    return np.unique(codes, return_inverse=True)[1].astype(np.int32)


def _from_splits(splits: Any) -> Array:
    tested = np.concatenate([test for _, test in splits])
    count = len(tested)
    if not np.array_equal(np.sort(tested), np.arange(count)) or any(
        len(train) + len(test) != count for train, test in splits
    ):
        raise ParameterError(
            "The splits must test each row once, and train on all the other rows. "
            "For other splits, use scikit-learn's cross_validate."
        )
    numbers = np.empty(count, np.int32)
    numbers[tested] = np.repeat(np.arange(len(splits)), [len(test) for _, test in splits])
    return numbers


def check_count(count: Any) -> int:
    if not isinstance(count, Integral) or count < 2:
        raise ParameterError(f"Cross-validation needs at least 2 folds, not {count!r}.")
    return int(count)
