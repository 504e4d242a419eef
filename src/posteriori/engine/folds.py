"""Dividing rows into folds, one batch at a time, so that the data need not fit in memory."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from posteriori.data.labels import LabelledBatch
from posteriori.engine.statistics import Statistics
from posteriori.runtime.jit import kernel
from posteriori.runtime.records import Array, offsets_of

# Up to this many, the cases that a batch of frequencies stands for are dealt one by one. They take 100 MB.
_MOST_CASES = 2**22
_ROUNDING = 1e-12  # folds within a fold get weights that were scaled by a fraction, and are not quite whole


class Portion(NamedTuple):
    """Some rows of a batch, each with all of its weight or a part of it."""

    rows: Array
    weights: Array

    @classmethod
    def of(cls, weights: Array) -> "Portion":
        """The rows that have any weight."""
        rows = np.flatnonzero(weights)
        return cls(rows, weights[rows].astype(np.float64))

    def taken_from(self, batch: LabelledBatch) -> LabelledBatch:
        table = batch.table if len(self.rows) == len(batch.labels) else batch.table.take(self.rows)
        labels = batch.labels[self.rows]
        class_weight = np.bincount(labels, self.weights, len(batch.classes))
        return LabelledBatch(table, batch.classes, labels, self.weights, class_weight)


class Folds(ABC):
    """Which rows each fold tests, and which it trains on. Unless a subclass says otherwise, all the others."""

    count: int

    @abstractmethod
    def tested(self, batch: LabelledBatch) -> list[Portion]:
        """What each fold tests of this batch."""

    def training_weights(self, batch: LabelledBatch, fold: int) -> Array:
        """The weight that each row of the batch has in training the model for one fold."""
        tested = self.tested(batch)[fold]
        weights = batch.weights.copy()
        weights[tested.rows] -= tested.weights
        return np.where(weights > _ROUNDING * batch.weights, weights, 0)

    def pieces(self, batch: LabelledBatch) -> list[Portion]:
        """The portions from whose statistics ``training_statistics`` can make those of every fold."""
        return self.tested(batch)

    def training_statistics(self, pieces: Sequence[Statistics]) -> Iterator[Statistics]:
        """For each fold, the merge of all the others. Merging from both ends keeps the work linear."""
        onward = list(accumulate(reversed(pieces[1:]), Statistics.merge))  # the last covers pieces[1:]
        yield onward.pop()
        for earlier in accumulate(pieces[:-1], Statistics.merge):
            yield earlier.merge(onward.pop()) if onward else earlier


def whole_rows(batch: LabelledBatch, fold_of_row: Array, count: int) -> list[Portion]:
    """The portions of folds that divide no row. A row whose fold is ``count`` or more is in none."""
    # A stable sort of small integers is a radix sort.
    folds = np.where(batch.weights > 0, fold_of_row, count).astype(np.min_scalar_type(count))
    ends = np.bincount(folds, minlength=count).cumsum()
    rows_by_fold = np.split(np.argsort(folds, kind="stable"), ends)[:count]
    return [Portion(rows, batch.weights[rows]) for rows in rows_by_fold]


@dataclass(frozen=True)
class Stratified(Folds):
    """Random folds, each with an even share of every class.

    Whole-number weights are frequencies: the cases that a row stands for go to the folds separately.
    Other weights cannot be counts of cases, so their rows stay whole.
    """

    count: int
    seed: int

    def tested(self, batch: LabelledBatch) -> list[Portion]:
        random = np.random.default_rng([self.seed, batch.table.partition, batch.table.start])
        weights = batch.weights
        if not are_frequencies(weights):
            strata = np.where(weights > 0, batch.labels + 1, 0)
            return whole_rows(batch, deal(strata, self.count, random), self.count)
        frequencies = weights.round().astype(np.int64)
        if frequencies.sum() > _MOST_CASES:
            return self._drawn(frequencies, random)
        row_of_case = np.repeat(np.arange(len(weights)), frequencies)
        fold_of_case = deal(batch.labels[row_of_case] + 1, self.count, random)
        return [Portion.of(np.bincount(row_of_case[fold_of_case == fold])) for fold in range(self.count)]

    def _drawn(self, frequencies: Array, random: np.random.Generator) -> list[Portion]:
        """A multinomial draw for each row, which is even enough among so many cases."""
        portions = []
        for folds_left in range(self.count, 0, -1):
            drawn = random.binomial(frequencies, 1 / folds_left)
            frequencies = frequencies - drawn
            portions.append(Portion.of(drawn))
        return portions


def are_frequencies(weights: Array) -> bool:
    """Whether the weights are whole numbers, and some row stands for several cases."""
    return 1.5 < weights.max() < 2**53 and np.allclose(weights, weights.round(), rtol=_ROUNDING, atol=0)


def deal(strata: Array, count: int, random: np.random.Generator) -> Array:
    """A fold for each item, at random within its stratum and evenly across every stratum."""
    rounds = -(-len(strata) // count)
    cards = np.tile(random.permutation(count).astype(np.int32), rounds)
    return _draw_cards(cards, strata, offsets_of(np.bincount(strata)), random.random(len(strata)))


@kernel
def _draw_cards(cards: Array, strata: Array, starts: Array, chances: Array) -> Array:
    """Each stratum has its own run of the cards, and each item draws one of those left in it."""
    drawn = np.empty(len(strata), np.int32)
    tops = starts.copy()
    for item, stratum in enumerate(strata):
        top = tops[stratum]
        cards_left = starts[stratum + 1] - top
        chosen = top + int(chances[item] * cards_left)
        drawn[item] = cards[chosen]
        cards[chosen] = cards[top]
        tops[stratum] += 1
    return drawn
