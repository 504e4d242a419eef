"""Folds by time or by group, made of buckets.

Where to cut the times, or how to balance the groups, is known only when all rows have been read. So rows
are first summarised in small buckets of their key, and the buckets are then shared out among the folds.
That needs neither an extra pass over the data nor memory for every row.
"""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import accumulate

import numpy as np

from posteriori.data.labels import LabelledBatch, unite_classes
from posteriori.data.sources.source import Request
from posteriori.data.training import TrainingData
from posteriori.engine.folds import Folds, Portion, whole_rows
from posteriori.engine.held_out import all_classes
from posteriori.engine.schema import Plan
from posteriori.engine.statistics import Statistics, used_columns
from posteriori.families.family import Block
from posteriori.inspection.evaluation.splitting.keys import RowKey
from posteriori.runtime.records import Array

# At least half of them are filled, so the sizes of even folds differ by an eighth at most.
_BUCKETS_PER_FOLD = 16
_FINEST, _COARSEST = -64, 1023  # the powers of two that a bucket's width may be


@dataclass(frozen=True)
class KeyBuckets:
    """The statistics of the rows in each occupied range of a key. They do not depend on the batches."""

    most: int
    exponent: int  # the ranges are 2 ** exponent wide
    starts: Array  # rising
    statistics: list[Statistics]

    @classmethod
    def of(cls, training: TrainingData, key: RowKey, folds: int, plan: Plan | None) -> "KeyBuckets":
        """Without a plan only the classes are counted, and no predictor is read."""
        blocks = () if plan is None else plan.blocks
        request = Request(()) if plan is None else Request(used_columns(blocks), plan.schema.kinds)
        of_batch = partial(cls._of_batch, key, blocks, _BUCKETS_PER_FOLD * (folds + 1))
        return training.map_reduce(of_batch, cls.merge, request)

    @classmethod
    def _of_batch(cls, key: RowKey, blocks: Sequence[Block], most: int, batch: LabelledBatch) -> "KeyBuckets":
        numbers = key.numbers(batch)
        distinct = np.unique(numbers[batch.weights > 0] if batch.weights.any() else numbers[:0])
        exponent = _least_exponent(distinct, most, _FINEST)
        starts = np.unique(_rounded_down(distinct, exponent))
        portions = whole_rows(batch, _bucket_of(numbers, starts), len(starts))
        statistics = [Statistics.of(portion.taken_from(batch).compact(), blocks) for portion in portions]
        if statistics:
            statistics[0] = replace(statistics[0], unlabelled=batch.unlabelled)
        return cls(most, exponent, starts, statistics)

    def merge(self, other: "KeyBuckets") -> "KeyBuckets":
        both = np.concatenate([self.starts, other.starts])
        exponent = _least_exponent(np.unique(both), self.most, max(self.exponent, other.exponent))
        starts, bucket = np.unique(_rounded_down(both, exponent), return_inverse=True)
        statistics = _merged_by(bucket, self.statistics + other.statistics, len(starts))
        return KeyBuckets(self.most, exponent, starts, statistics)

    def class_weights(self) -> Array:
        """Of shape (buckets, classes)."""
        classes = all_classes(part.classes for part in self.statistics)
        weights = np.zeros((len(self.starts), len(classes)))
        for row, part in zip(weights, self.statistics, strict=True):
            row[unite_classes(classes, part.classes)[2]] = part.class_weight
        return weights


def _rounded_down(numbers: Array, exponent: int) -> Array:
    return np.ldexp(np.floor(np.ldexp(numbers, -exponent)), exponent)


def _least_exponent(rising: Array, most: int, lowest: int) -> int:
    """The narrowest ranges of which these numbers occupy no more than ``most``."""

    def fits(exponent: int) -> bool:
        gaps = np.diff(_rounded_down(rising, exponent))
        return int(np.count_nonzero(gaps)) < most

    return lowest + bisect_left(range(lowest, _COARSEST), True, key=fits)


def _bucket_of(numbers: Array, starts: Array) -> Array:
    return np.maximum(np.searchsorted(starts, numbers, side="right") - 1, 0)


def _merged_by(owners: Array, parts: Sequence[Statistics], count: int) -> list[Statistics]:
    owned: list[list[Statistics]] = [[] for _ in range(count)]
    for owner, part in zip(owners.tolist(), parts, strict=True):
        owned[owner].append(part)
    return [reduce(Statistics.merge, group) for group in owned]


@dataclass(frozen=True)
class BucketFolds(Folds):
    """Folds that keep each bucket whole."""

    key: RowKey
    starts: Array
    piece_of_bucket: Array
    count: int

    def pieces(self, batch: LabelledBatch) -> list[Portion]:
        buckets = _bucket_of(self.key.numbers(batch), self.starts)
        return whole_rows(batch, self.piece_of_bucket[buckets], self._piece_count)

    def tested(self, batch: LabelledBatch) -> list[Portion]:
        return self.pieces(batch)

    def statistics_of_pieces(self, buckets: KeyBuckets) -> list[Statistics]:
        return _merged_by(self.piece_of_bucket, buckets.statistics, self._piece_count)

    @property
    def _piece_count(self) -> int:
        return int(self.piece_of_bucket.max()) + 1


def group_folds(key: RowKey, buckets: KeyBuckets, count: int, seed: int) -> BucketFolds:
    """With fewer groups than ``count``, each group is a fold."""
    count = min(count, len(buckets.starts))
    fold_of_bucket = share_out(buckets.class_weights(), count, seed)
    return BucketFolds(key, buckets.starts, fold_of_bucket, count)


def share_out(class_weights: Array, count: int, seed: int) -> Array:
    """A fold for each item, so that every class is spread as evenly as whole items allow.

    Large items go first, each to the fold that has least of its classes so far.
    """
    shares = class_weights / np.maximum(class_weights.sum(axis=0), np.finfo(float).tiny)
    jitter = np.random.default_rng(seed).uniform(0.5, 1, len(shares))  # so that repeats differ
    loads = np.zeros((count, shares.shape[1]))
    fold_of_item = np.empty(len(shares), np.intp)
    for turn, item in enumerate(np.argsort(-shares.sum(axis=1) * jitter)):
        fold = turn if turn < count else (loads @ shares[item]).argmin()
        fold_of_item[item] = fold
        loads[fold] += shares[item]
    return fold_of_item


@dataclass(frozen=True)
class TimeFolds(BucketFolds):
    """The pieces are periods. Each but the first is tested by a model of all the earlier ones."""

    @classmethod
    def of(cls, key: RowKey, buckets: KeyBuckets, count: int) -> "TimeFolds":
        """Periods of about equal weight. Rows of one time stay together, so there may be fewer folds."""
        weights = np.array([part.class_weight.sum() for part in buckets.statistics])
        if len(weights) <= count + 1:
            period_of_bucket = np.arange(len(weights))
        else:
            middles = (weights.cumsum() - weights / 2) / weights.sum()
            period_of_bucket = np.unique(np.floor(middles * (count + 1)), return_inverse=True)[1]
        return cls(key, buckets.starts, period_of_bucket, int(period_of_bucket.max(initial=0)))

    def tested(self, batch: LabelledBatch) -> list[Portion]:
        return self.pieces(batch)[1:]

    def training_weights(self, batch: LabelledBatch, fold: int) -> Array:
        return batch.weights * (self.key.numbers(batch) < self.period_starts[fold + 1])

    def training_statistics(self, pieces: Sequence[Statistics]) -> Iterator[Statistics]:
        return accumulate(pieces[:-1], Statistics.merge)

    @property
    def period_starts(self) -> Array:
        first_buckets = np.searchsorted(self.piece_of_bucket, np.arange(self.count + 1))
        return self.starts[first_buckets]
