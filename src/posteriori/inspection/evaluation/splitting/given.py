"""Folds that the user gives: a fold for each row, (train, test) pairs, or a scikit-learn splitter."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from posteriori.data.labels import LabelledBatch
from posteriori.data.parsing import columns as cells
from posteriori.data.parsing.intake import as_column
from posteriori.data.sources.source import Request
from posteriori.data.training import TrainingData
from posteriori.engine.folds import Folds, Portion, whole_rows
from posteriori.engine.statistics import Statistics
from posteriori.inspection.evaluation.splitting.keys import RowKey
from posteriori.runtime.errors import ParameterError
from posteriori.runtime.mentions import mention
from posteriori.runtime.records import Array


@dataclass(frozen=True)
class NumberedFolds(Folds):
    """Each row's fold travels beside the rows."""

    count: int

    def tested(self, batch: LabelledBatch) -> list[Portion]:
        return whole_rows(batch, np.asarray(batch.table.side_arrays["folds"]), self.count)


@dataclass(frozen=True)
class ListedFolds(Folds):
    """Splits that may overlap or leave rows out. How often each uses a row travels beside the rows."""

    count: int

    def tested(self, batch: LabelledBatch) -> list[Portion]:
        uses = batch.table.side_arrays
        return [Portion.of(batch.weights * uses[_side_name("test", fold)]) for fold in range(self.count)]

    def training_weights(self, batch: LabelledBatch, fold: int) -> Array:
        return batch.weights * batch.table.side_arrays[_side_name("training", fold)]

    def pieces(self, batch: LabelledBatch) -> list[Portion]:
        return [Portion.of(self.training_weights(batch, fold)) for fold in range(self.count)]

    def training_statistics(self, pieces: Sequence[Statistics]) -> Iterator[Statistics]:
        return iter(pieces)


def _side_name(use: str, fold: int) -> str:
    return f"{use} rows of split {fold}"


class _Split(NamedTuple):
    training: Array | None  # None stands for all the other rows, and saves memory in leave-one-out
    test: Array


def given_folds(folds: Any, training: TrainingData, key: RowKey | None) -> tuple[TrainingData, Folds]:
    """The rows with their folds beside them. The folds must respect the ``key``, if there is one."""
    is_splitter = hasattr(folds, "split") and not isinstance(folds, str | bytes)
    if not is_splitter and (not isinstance(folds, Iterable) or isinstance(folds, str | bytes)):
        raise ParameterError(
            f"folds must be a number, a fold for each row, splits or a splitter, not {folds!r}."
        )
    if not is_splitter:
        first = next(items := iter(folds), None)
        if not isinstance(first, list | tuple):
            return _from_labels(folds if hasattr(folds, "__len__") else [first, *items], training, key)
        folds = chain([first], items)

    labels, keys = _labels_and_keys(training, key)
    pairs = _split_with(folds, labels, key, keys) if is_splitter else folds
    splits = [_checked(pair, len(labels), key, keys) for pair in pairs]
    if not splits:
        raise ParameterError("folds gave no split.")
    return _from_splits(splits, len(labels), training)


def _from_labels(labels: Any, training: TrainingData, key: RowKey | None) -> tuple[TrainingData, Folds]:
    if key is not None:
        raise ParameterError(
            f"A fold for each row leaves nothing for {key.role} to decide. Give one of them."
        )
    codes = cells.factorize(as_column(labels))[0]
    if len(codes) and codes.min() < 0:
        raise ParameterError("folds has a missing value. Give every row a fold.")
    distinct, fold_of_row = np.unique(codes, return_inverse=True)
    return _numbered(fold_of_row, len(distinct), training)


def _numbered(fold_of_row: Array, count: int, training: TrainingData) -> tuple[TrainingData, Folds]:
    check_fold_count(count)
    side_arrays = {**training.side_arrays, "folds": fold_of_row.astype(np.int32)}
    return replace(training, side_arrays=side_arrays), NumberedFolds(count)


def check_fold_count(count: int, fewest: int = 2) -> None:
    if count < fewest:
        raise ParameterError(
            f"Cross-validation needs at least {fewest} fold{'s' * (fewest > 1)}, "
            f"but {mention('folds')} gives {count}."
        )


def _labels_and_keys(training: TrainingData, key: RowKey | None) -> tuple[Array, Array]:
    """Codes of the labels, and the keys, of all the rows. A splitter needs them in memory."""
    batches = training.map_reduce(partial(_of_batch, key), list.__add__, Request(()))
    labels, keys = (np.concatenate(parts) for parts in zip(*batches, strict=True))
    return cells.factorize(labels)[0], keys


def _of_batch(key: RowKey | None, batch: LabelledBatch) -> list[tuple[Array, Array]]:
    labels = batch.classes[batch.labels] if len(batch.classes) else np.full(len(batch.labels), None)
    return [(labels, np.zeros(0) if key is None else key.values(batch))]


def _split_with(
    splitter: Any, labels: Array, key: RowKey | None, keys: Array
) -> Iterator[tuple[Array, Array]]:
    """With a time, the splitter sees the rows in order of time."""
    role = key and key.role
    order = np.argsort(keys, kind="stable") if role == "time" else np.arange(len(labels))
    groups = keys if role == "groups" else None
    try:
        for training, test in splitter.split(np.zeros((len(labels), 1)), labels[order], groups):
            yield order[training], order[test]
    except ValueError as error:
        raise ParameterError(f"{type(splitter).__name__} cannot split these rows: {error}") from None


def _checked(pair: Any, row_count: int, key: RowKey | None, keys: Array) -> _Split:
    try:
        training, test = (np.arange(row_count)[np.asarray(rows)] for rows in pair)
    except (IndexError, ValueError):
        raise ParameterError(
            f"Each split in folds must be (train, test): two lists of positions among the {row_count:,} rows."
        ) from None
    if np.isin(test, training).any():
        raise ParameterError("A split in folds tests rows that it trains on, which would flatter the model.")
    if key is not None and key.role == "groups" and not set(keys[test]).isdisjoint(keys[training]):
        raise ParameterError(
            "These folds divide a group. With groups, give a number or a splitter like GroupKFold."
        )
    if key is not None and key.role == "time" and keys[training].max() > keys[test].min():
        raise ParameterError("These folds train on the future. With time, give a number or TimeSeriesSplit.")
    uses = np.bincount(np.concatenate([training, test]), minlength=row_count)
    return _Split(None if (uses == 1).all() else training, test)


def _from_splits(
    splits: Sequence[_Split], row_count: int, training: TrainingData
) -> tuple[TrainingData, Folds]:
    tested = np.concatenate([split.test for split in splits])
    is_tested_once = np.bincount(tested, minlength=row_count) == 1
    if is_tested_once.all() and all(split.training is None for split in splits):
        fold_of_row = np.empty(row_count, np.int32)
        fold_of_row[tested] = np.repeat(np.arange(len(splits)), [len(split.test) for split in splits])
        return _numbered(fold_of_row, len(splits), training)

    side_arrays = dict(training.side_arrays)
    for fold, split in enumerate(splits):
        in_test = _uses(split.test, row_count)
        side_arrays[_side_name("test", fold)] = in_test
        in_training = 1 - in_test if split.training is None else _uses(split.training, row_count)
        side_arrays[_side_name("training", fold)] = in_training
    return replace(training, side_arrays=side_arrays), ListedFolds(len(splits))


def _uses(rows: Array, row_count: int) -> Array:
    uses = np.bincount(rows, minlength=row_count)
    return uses.astype(np.min_scalar_type(uses.max()))
