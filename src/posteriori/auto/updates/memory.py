"""The rows that an AutoBayes estimator holds, so that it can search again.

They live in memory only. A saved, pickled or copied estimator starts with none, and holds only those of its updates.
"""

from collections import Counter
from typing import NamedTuple

import numpy as np

from posteriori.auto.search import SearchRows
from posteriori.auto.updates.held_rows import HeldRows
from posteriori.auto.updates.signs import Sign, Signs, has_terms, intercept_of
from posteriori.data.sources.table import Table
from posteriori.engine.fitted import FittedModel
from posteriori.engine.schema import Plan
from posteriori.runtime.records import Array

MOST_BYTES = 2**27


class Arrival(NamedTuple):
    """The rows of an update that is under way."""

    rows: HeldRows
    tally: Counter[Sign]
    due: set[Sign]


class RowMemory:
    """It changes in place, and only once an update has succeeded."""

    def __init__(self) -> None:
        self.clear()
        self.is_new = True

    def clear(self) -> None:
        self.is_new = False
        self.holds_a_sample = False  # whether the rows stand for all that the model has learnt
        self._pieces: list[HeldRows] = []
        self._aged_after: list[float] = []  # for each piece, the factor of decay between it and the next
        self.weight = 0.0
        self._nbytes = 0
        self._signs: Signs | None = None

    def is_of_use(self, model: FittedModel) -> bool:
        """Whether holding more of this model's rows could lead to a search."""
        if not has_terms(model.plan) or self._pieces:
            return True
        intercept = intercept_of(model.plan)
        awaits_rows = intercept.outgrown_at is not None or bool(model.schema.empty_columns)
        return intercept.searches_again and awaits_rows

    def receive(self, model: FittedModel, table: Table, labels: Array, weights: Array) -> Arrival:
        """Look at rows that ``model`` is about to learn."""
        if self._signs is None:
            self._signs = Signs(model.plan, model.statistics.rows)
        tally = self._signs.tally(table, labels)
        return Arrival(HeldRows.of(table, model.schema, labels, weights), tally, self._signs.due(tally))

    def add(self, arrival: Arrival) -> None:
        """Hold rows that were learnt without a new search."""
        assert self._signs is not None
        self._signs.add(arrival.tally)
        self._signs.postpone(arrival.due)
        self._hold(arrival.rows)

    def hold_sample(self, plan: Plan, rows: SearchRows) -> None:
        """Start with the rows that a first search drew."""
        batch = rows.batch
        self._signs = Signs(plan, rows.total)
        self.holds_a_sample = True
        self._hold(HeldRows.of(batch.table, plan.schema, batch.classes[batch.labels], batch.weights))

    def searched(self, plan: Plan, rows: SearchRows, growth: float) -> None:
        """Count the signs from this search on."""
        if self._signs is not None:
            self._signs.restart(plan, rows, growth)

    def decay(self, factor: float) -> None:
        if self._pieces:
            self._aged_after[-1] *= factor
            self.weight *= factor

    def pieces(self) -> list[HeldRows]:
        """The rows, with the weights that they have by now."""
        factors = np.cumprod(self._aged_after[::-1])[::-1]
        aged = zip(self._pieces, factors, strict=True)
        return [piece._replace(weights=piece.weights * factor) for piece, factor in aged]

    def _hold(self, rows: HeldRows) -> None:
        self.is_new = False
        self._pieces.append(rows)
        self._aged_after.append(1.0)
        self.weight += float(rows.weights.sum())
        self._nbytes += rows.nbytes
        if self._nbytes > MOST_BYTES:
            self.clear()
