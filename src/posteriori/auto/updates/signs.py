"""The signs that a model's terms no longer suit its rows.

Each sign is a count of rows: of all, of those outside the searched ranges, of a class that came late, or of those
with a value in a column that was empty at first. It falls due at counts that grow geometrically, so that all the
searches of a stream together cost only a few times the last.
"""

from collections import Counter
from collections.abc import Hashable, Iterable
from math import inf
from typing import NamedTuple

import numpy as np

from posteriori.auto.search import SearchRows
from posteriori.auto.terms.column_terms import NumberTerms
from posteriori.auto.terms.weighted import Intercept
from posteriori.data.parsing import columns as cells
from posteriori.data.sources.table import Table
from posteriori.engine.schema import Plan
from posteriori.runtime.records import Array, Names

CLASS, COLUMN = "class", "column"


class Sign(NamedTuple):
    sort: str
    subject: Hashable = None


ROWS, OUTSIDE = Sign("rows"), Sign("outside")

STREAM_GROWTH = 1.5  # a search on two thirds of the rows is nearly as good as one on all
FIT_GROWTH = 3.0  # whoever calls fit expects the first updates to keep its terms
_LOADED_GROWTH = 9.0  # the rows that it lacks are then a tenth of all
_SIGN_GROWTH = 2.0
_FIRST_DUE = {CLASS: 4, COLUMN: 20}  # a search can make nothing of fewer rows
_SETTLED_CLASS = 100  # rows, past which a class's weights gain little from more
_OUTSIDE_SHARE, _FEWEST_OUTSIDE = 1 / 3, 50  # of the searched rows, and in all


class Signs:
    def __init__(self, plan: Plan, learnt_rows: int) -> None:
        """For a model of which no row is at hand."""
        intercept = intercept_of(plan)
        self._early_classes = set(intercept.weights.labels.tolist())
        self._late_columns = set(plan.schema.empty_columns)
        self._counts: Counter[Sign] = Counter()
        self._due_at: dict[Sign, float] = {ROWS: inf, OUTSIDE: inf}
        if not has_terms(plan):
            self._due_at[ROWS] = 0
        elif intercept.outgrown_at is not None:
            self._due_at[ROWS] = _LOADED_GROWTH * learnt_rows
        self._ranged: Names = ()
        self._lowest = self._highest = np.zeros(0)

    def tally(self, table: Table, labels: Array) -> Counter[Sign]:
        """The signs in some rows."""
        tally = Counter({ROWS: len(labels)})
        for label, count in Counter(labels.tolist()).items():
            if label not in self._early_classes:
                tally[Sign(CLASS, label)] = count
        for name in self._late_columns:
            if name in table.positions:
                tally[Sign(COLUMN, name)] = int(np.count_nonzero(has_value(table.column(name))))
        if self._ranged:
            values = table.gather(self._ranged)
            is_outside = (values < self._lowest) | (values > self._highest)
            # Among many columns, most rows are outside in some. Only a column that many have left is a sign.
            for position, count in enumerate(is_outside.sum(axis=0).tolist()):
                if count:
                    tally[Sign(OUTSIDE.sort, position)] = count
        return tally

    def due(self, tally: Counter[Sign]) -> set[Sign]:
        """The signs that these rows bring to the count for another search."""
        return {sign for sign, count in tally.items() if self._counts[sign] + count >= self._threshold(sign)}

    def _threshold(self, sign: Sign) -> float:
        if sign in self._due_at:
            return self._due_at[sign]
        return self._due_at[OUTSIDE] if sign.sort == OUTSIDE.sort else _FIRST_DUE[sign.sort]

    def add(self, tally: Counter[Sign]) -> None:
        self._counts.update(tally)

    def postpone(self, signs: Iterable[Sign]) -> None:
        for sign in signs:
            count = self._counts[sign]
            is_settled = sign.sort == CLASS and count >= _SETTLED_CLASS
            self._due_at[sign] = (
                inf if is_settled else max(_SIGN_GROWTH * count, _FIRST_DUE.get(sign.sort, 0))
            )

    def restart(self, plan: Plan, searched: SearchRows, growth: float) -> None:
        """Count from the search that made this plan."""
        self._late_columns.update(plan.schema.empty_columns)
        self._counts = Counter(
            {sign: count for sign, count in self._counts.items() if sign.sort in _FIRST_DUE}
        )
        self._due_at = {}
        self.postpone(self._counts)
        self._counts[ROWS] = searched.total
        self._due_at[ROWS] = int(growth * searched.total) + 1
        self._due_at[OUTSIDE] = max(_FEWEST_OUTSIDE, _OUTSIDE_SHARE * searched.total)
        # A running date is always past its range, and its terms are made to allow for that.
        families = [block.family for block in plan.blocks if isinstance(block.family, NumberTerms)]
        self._ranged = tuple(
            name for terms in families for name in terms.bins.columns if name not in terms.dates
        )
        self._lowest, self._highest = np.full(len(self._ranged), np.nan), np.full(len(self._ranged), np.nan)
        for _, strip, values in searched.batch.table.numbers(self._ranged) if self._ranged else ():
            self._lowest[strip] = np.fmin(self._lowest[strip], np.fmin.reduce(values))
            self._highest[strip] = np.fmax(self._highest[strip], np.fmax.reduce(values))


def has_value(column: cells.Column) -> Array:
    codes, _ = cells.categories_of(column)
    return codes >= 0


def intercept_of(plan: Plan) -> Intercept:
    return next(block.family for block in plan.blocks if isinstance(block.family, Intercept))


def has_terms(plan: Plan) -> bool:
    return len(plan.blocks) > 1
