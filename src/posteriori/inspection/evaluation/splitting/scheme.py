"""From the arguments of ``cross_validate`` to folds."""

from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, NamedTuple

import pandas as pd

from posteriori.data.training import TrainingData
from posteriori.engine.folds import Folds, Stratified
from posteriori.engine.recipe import Recipe
from posteriori.engine.schema import Plan
from posteriori.engine.statistics import Statistics
from posteriori.inspection.evaluation.splitting.buckets import BucketFolds, KeyBuckets, TimeFolds, group_folds
from posteriori.inspection.evaluation.splitting.combined import LastFold, RepeatedFolds
from posteriori.inspection.evaluation.splitting.given import ListedFolds, check_fold_count, given_folds
from posteriori.inspection.evaluation.splitting.keys import RowKey, with_key
from posteriori.runtime.errors import DataError, ParameterError
from posteriori.runtime.mentions import mention

# Each bucket of a key has its own summaries, which for a wider table would take too much memory.
_MOST_COLUMNS_IN_BUCKETS = 500


class SummarisedPieces(NamedTuple):
    """What a recipe of one pass learnt while the folds were being found."""

    recipe: Recipe
    plan: Plan
    pieces: list[Statistics]


@dataclass(frozen=True)
class Division:
    """Rows, and the folds that they are divided into."""

    training: TrainingData
    folds: Folds
    key: RowKey | None
    method: str  # in words
    summarised: SummarisedPieces | None = None

    @property
    def groups(self) -> RowKey | None:
        return self.key if self.key is not None and self.key.role == "groups" else None

    def fold_table(self) -> pd.DataFrame:
        """What sets each fold apart: its round, or the start of its period."""
        table = pd.DataFrame(index=pd.RangeIndex(self.folds.count, name="fold"))
        folds = self.folds.folds if isinstance(self.folds, LastFold) else self.folds
        if isinstance(self.folds, RepeatedFolds):
            table["repeat"] = table.index // self.folds.per_round
        if isinstance(folds, TimeFolds):
            starts = folds.period_starts[-len(table) :]
            table["start"] = pd.to_datetime(starts, unit="D").round("s") if folds.key.is_date else starts
        return table

    def last_fold(self) -> "Division":
        return replace(self, folds=LastFold(self.folds), method="one split", summarised=None)


@dataclass(frozen=True)
class Scheme:
    """How the user wants the rows divided. See ``cross_validate`` for the fields."""

    folds: Any = 10
    time: Any = None
    groups: Any = None
    repeats: int = 1
    seed: int = 0

    def __post_init__(self) -> None:
        if not isinstance(self.repeats, Integral) or self.repeats < 1:
            raise ParameterError(f"{mention('repeats')} must be a whole number from 1, not {self.repeats!r}.")
        if not isinstance(self.seed, Integral) or self.seed < 0:
            raise ParameterError(f"random_state must be a whole number from 0, not {self.seed!r}.")
        if self.time is not None and self.groups is not None:
            raise ParameterError(
                f"Give {mention('time')} or {mention('groups')}, not both: "
                "a group that spans several periods cannot stay in one fold."
            )
        if self.repeats > 1 and (self.time is not None or not isinstance(self.folds, Integral | None)):
            raise ParameterError(
                f"{mention('repeats')} needs random folds. These would be the same each time."
            )
        if isinstance(self.folds, Integral):
            check_fold_count(int(self.folds), fewest=2 if self.time is None else 1)

    @property
    def has_key(self) -> bool:
        return self.time is not None or self.groups is not None

    def keyed(self, training: TrainingData) -> tuple[TrainingData, RowKey | None]:
        """The rows, ready to be divided."""
        # Every pass must cut the rows at the same places, since folds are dealt within each batch.
        training = replace(training, even_batches=True)
        if self.time is not None:
            return with_key(training, "time", self.time)
        if self.groups is not None:
            return with_key(training, "groups", self.groups)
        return training, None

    def divide(self, training: TrainingData, key: RowKey | None, recipe: Recipe | None = None) -> Division:
        """Folds by a key take a pass over the rows. Given a ``recipe``, that pass also summarises them."""
        if not isinstance(self.folds, Integral):
            training, folds = given_folds(self.folds, training, key)
            return Division(training, folds, key, self._method(folds, key))
        count = int(self.folds)
        seeds = range(self.seed, self.seed + self.repeats)
        if key is None:
            return self._repeated(training, [Stratified(count, seed) for seed in seeds], key)

        is_narrow = len(training.features) <= _MOST_COLUMNS_IN_BUCKETS
        plan = recipe.plan(training) if recipe is not None and is_narrow else None
        buckets = KeyBuckets.of(training, key, count, plan)
        if len(buckets.starts) < 2:
            raise DataError(
                f"{mention(key.role)} is the same for all labelled rows, so it cannot divide them."
            )
        rounds: list[BucketFolds]
        if key.role == "time":
            rounds = [TimeFolds.of(key, buckets, count)]
        else:
            rounds = [group_folds(key, buckets, count, seed) for seed in seeds]
        division = self._repeated(training, [*rounds], key)
        if recipe is None or plan is None:
            return division
        pieces = [piece for folds in rounds for piece in folds.statistics_of_pieces(buckets)]
        return replace(division, summarised=SummarisedPieces(recipe, plan, pieces))

    def _repeated(self, training: TrainingData, rounds: list[Folds], key: RowKey | None) -> Division:
        folds = RepeatedFolds(rounds) if len(rounds) > 1 else rounds[0]
        return Division(training, folds, key, self._method(rounds[0], key))

    def _method(self, folds: Folds, key: RowKey | None) -> str:
        if key is not None and key.role == "time":
            method = f"{folds.count}-fold out-of-time validation"
        elif isinstance(folds, ListedFolds):
            method = f"validation on {folds.count} given split{'s' * (folds.count > 1)}"
        else:
            method = f"{folds.count}-fold cross-validation"
        if key is not None and (key.role == "groups" or key.column is not None):
            method += f" by {'group' if key.column is None else key.column}"
        return method if self.repeats == 1 else f"{method}, repeated {self.repeats} times"
