"""Folds that are made from other folds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from posteriori.data.labels import LabelledBatch
from posteriori.engine.folds import Folds, Portion
from posteriori.engine.statistics import Statistics
from posteriori.runtime.records import Array


class RepeatedFolds(Folds):
    """Several rounds of cross-validation with the same number of folds, one after another."""

    def __init__(self, rounds: Sequence[Folds]) -> None:
        self.rounds = rounds
        self.per_round = rounds[0].count
        self.count = self.per_round * len(rounds)

    def tested(self, batch: LabelledBatch) -> list[Portion]:
        return [portion for folds in self.rounds for portion in folds.tested(batch)]

    def training_weights(self, batch: LabelledBatch, fold: int) -> Array:
        return self.rounds[fold // self.per_round].training_weights(batch, fold % self.per_round)

    def training_statistics(self, pieces: Sequence[Statistics]) -> Iterator[Statistics]:
        for first, folds in zip(range(0, self.count, self.per_round), self.rounds, strict=True):
            yield from folds.training_statistics(pieces[first : first + self.per_round])


@dataclass(frozen=True)
class LastFold(Folds):
    """One split alone, for a model that takes too long to fit many times."""

    folds: Folds
    count: int = 1

    def tested(self, batch: LabelledBatch) -> list[Portion]:
        return self.folds.tested(batch)[-1:]

    def training_weights(self, batch: LabelledBatch, fold: int) -> Array:
        return self.folds.training_weights(batch, self.folds.count - 1)

    def pieces(self, batch: LabelledBatch) -> list[Portion]:
        return [Portion.of(self.training_weights(batch, 0))]

    def training_statistics(self, pieces: Sequence[Statistics]) -> Iterator[Statistics]:
        return iter(pieces)
