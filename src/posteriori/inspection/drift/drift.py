"""One pass over the new rows, and a verdict for each column."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from posteriori.data.labels import weights_of
from posteriori.data.sources.table import Table
from posteriori.engine.fitted import FittedModel
from posteriori.inspection.drift.effect import effects
from posteriori.inspection.drift.measures import and_the_rest, chance_of_counts, psi_by_cell
from posteriori.inspection.drift.training import TrainingRows
from posteriori.inspection.drift.watch import BeforeAndAfter, Change, Watch
from posteriori.inspection.explanation.wording import counted, share_text
from posteriori.runtime.errors import DataError
from posteriori.runtime.records import Array, Name
from posteriori.runtime.threads import thread_limit
from posteriori.summaries.ranges import Ranges

LEAST_PSI = 0.1  # the usual bound of a stable population (Siddiqi, Credit Risk Scorecards, 2006)
LEAST_OUTSIDE = 0.05  # the PSI cannot see how far past the outer deciles values lie, so this counts too
FALSE_ALARMS = 0.001  # the chance that any column at all is flagged in rows of the training population
_ALWAYS_OUTSIDE = 2  # of n training rows, as many lie outside the range of the others


class _Tallies(NamedTuple):
    """Sums over some batches."""

    rows: int
    weight: float
    outside: Array  # for each column that has a range
    by_watch: list[Array]

    def merge(self, other: "_Tallies") -> "_Tallies":
        by_watch = list(map(np.add, self.by_watch, other.by_watch))
        return _Tallies(
            self.rows + other.rows, self.weight + other.weight, self.outside + other.outside, by_watch
        )

    def as_cases(self) -> "_Tallies":
        """Weights are frequencies, but each row is at least one case."""
        scale = max(1.0, self.rows / self.weight)
        return _Tallies(
            self.rows, self.weight * scale, self.outside * scale, [tally * scale for tally in self.by_watch]
        )


@dataclass(frozen=True)
class Drift:
    """How some rows differ from those that a model learnt from."""

    model: FittedModel
    watches: Sequence[Watch]
    tallies: _Tallies
    ignored: Collection[Name]

    @classmethod
    def of(cls, model: FittedModel, data: Any, ignored: Collection[Name] = ()) -> "Drift":
        """The rows are weighted if they have the column that weighted the training rows."""
        source, request = model.open(data), replace(model.request, scores=0)
        weight = model.schema.weight if model.schema.weight in source.names else None
        if weight is not None and weight not in request.columns:
            request = replace(request, columns=(*request.columns, weight))
        training = TrainingRows(model)
        watches = training.watches()
        tally = partial(_tally, watches, training.ranges, weight)
        with thread_limit(model.settings.n_jobs):
            tallies = source.map_reduce(tally, _Tallies.merge, request)
        if not tallies.weight:
            raise DataError(f"Every weight in column {weight!r} is 0, so there are no rows to compare.")
        return cls(model, watches, tallies.as_cases(), ignored)

    @property
    def rows(self) -> int:
        return self.tallies.rows

    @property
    def verdict(self) -> str:
        drifted = int(self.table["drifted"].sum())
        columns = counted(len(self.table), "column")
        return f"Drift in {drifted:,} of {columns}" if drifted else f"No drift found in {columns}"

    @cached_property
    def _comparisons(self) -> list[BeforeAndAfter]:
        return [
            watch.compare(tally) for watch, tally in zip(self.watches, self.tallies.by_watch, strict=True)
        ]

    @cached_property
    def _places(self) -> dict[Name, tuple[int, int]]:
        """The watch to go by for each column that gives evidence, and the column's position in it."""
        places: dict[Name, tuple[int, int]] = {}
        for number, watch in enumerate(self.watches):
            for position, name in enumerate(watch.columns):
                places.setdefault(name, (number, position))
        left_out = {*self.model.left_out, *self.ignored}
        return {name: place for name, place in places.items() if name not in left_out}

    @cached_property
    def table(self) -> pd.DataFrame:
        """A line for each column that gives evidence, with those that move the predictions most on top."""
        psi, chance, missing, unseen = self._measures()
        outside = self._shares_outside()
        # Each column has two tests, and all of them together may raise only so many false alarms.
        bound = FALSE_ALARMS / (2 * max(1, len(self._places)))
        has_moved = (psi >= LEAST_PSI) & (chance < bound)
        has_left_range = (outside >= LEAST_OUTSIDE) & (self._chance_of_outside(outside) < bound)

        columns = self.model.columns
        is_shown = np.array([name in self._places for name in columns], bool)
        changes = [""] * len(columns)
        for column in np.flatnonzero(has_left_range).tolist():
            changes[column] = f"outside the training range: {share_text(outside[column])}"
        for column in np.flatnonzero(has_moved & is_shown).tolist():
            changes[column] = str(max(self.changes(columns[column]), key=lambda change: change.size))
        facts = {
            "psi": psi,
            "missing": missing,
            "unseen": unseen,
            "outside": outside,
            "effect": effects(self.model, self.watches, self.tallies.by_watch),
            "drifted": has_moved | has_left_range,
            "change": changes,
        }
        table = pd.DataFrame(facts, pd.Index(list(columns), name="column", tupleize_cols=False))
        return table[is_shown].sort_values(["effect", "psi"], ascending=False, kind="stable")

    def _measures(self) -> Array:
        """The PSI, its p-value, and the shares missing and unseen, for each of the model's columns."""
        positions = {name: position for position, name in enumerate(self.model.columns)}
        measures = np.full((4, len(positions)), np.nan)
        # Backwards, so that the first watch of a column prevails.
        for watch, found in zip(self.watches[::-1], self._comparisons[::-1], strict=True):
            psi = psi_by_cell(found.before, found.after).sum(axis=1)
            measures[:, [positions[name] for name in watch.columns]] = (
                psi,
                found.chance,
                found.missing,
                found.unseen,
            )
        return measures

    def _shares_outside(self) -> Array:
        """For each of the model's columns. Categories, texts and counts have no range to be outside."""
        if self.model.statistics.ranges is None:
            return np.full(len(self.model.columns), np.nan)
        weights = dict(
            zip(TrainingRows(self.model).ranges.columns, self.tallies.outside.tolist(), strict=True)
        )
        return np.array([weights.get(name, 0) for name in self.model.columns]) / self.tallies.weight

    def _chance_of_outside(self, shares: Array) -> Array:
        old_rows, new_rows = TrainingRows(self.model).count, self.tallies.weight
        before = and_the_rest(np.full(len(shares), min(_ALWAYS_OUTSIDE, old_rows)), old_rows)
        return chance_of_counts(before, and_the_rest(np.nan_to_num(shares) * new_rows, new_rows))

    def changes(self, name: Name) -> list[Change]:
        """A column's shares or moments, before and after."""
        number, position = self._places[name]
        return self.watches[number].changes(
            self.tallies.by_watch[number], self._comparisons[number], position
        )


def _tally(watches: Sequence[Watch], ranges: Ranges, weight: Name | None, table: Table) -> _Tallies:
    weights = np.ones(len(table))
    if weight is not None:
        weights = weights_of(table, table.column(weight), f"The weights in {weight!r}")
    by_watch = [watch.tally(table, weights) for watch in watches]
    return _Tallies(
        int(np.count_nonzero(weights)), weights.sum(), ranges.weight_outside(table, weights), by_watch
    )
