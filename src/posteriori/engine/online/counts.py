"""Running totals of words or of count columns."""

from typing import Any

import numpy as np

from posteriori.data.sources.sparse import Entries
from posteriori.data.sources.table import Table
from posteriori.encoding.counts import Counted
from posteriori.encoding.words import Words
from posteriori.engine.online.running import Running
from posteriori.families.counts import Complement, CountFamily, Multinomial
from posteriori.families.text import Text
from posteriori.runtime import limits
from posteriori.runtime.jit import kernel
from posteriori.runtime.records import Array
from posteriori.summaries.totals import Totals

Counts = tuple[Array, Array]  # the positions of what one row counts, and its counts of them


class RunningTotals(Running):
    """Any family of counts can learn in place. Those whose evidence is a sum of log shares can also score."""

    def __init__(self, family: CountFamily, summary: Totals) -> None:
        self.first_summary, self.counter = summary, summary.counter
        self.totals, self.rows = summary.totals.T.copy(), summary.rows.copy()
        self.sums = summary.totals.sum(axis=1)
        self.is_complement = isinstance(family, Complement)
        adds_log_shares = isinstance(family, Multinomial) or (
            isinstance(family, Complement) and not family.norm
        )
        self.can_score = (
            adds_log_shares and summary.missing is None and np.ndim(family.alpha) == 0 and family.alpha > 0
        )
        self.alpha = family.alpha

    @property
    def size(self) -> int:
        return len(self.counter)

    def read(self, row: Table) -> Any:
        return self._counts(row)

    def _counts(self, row: Table) -> Counts | None:
        return _only_row(*self.counter.count(row))

    def add(self, reading: Any, label: int, weight: float) -> None:
        places, counts = reading
        _add_counts(places, counts, label, weight, self.totals, self.sums)
        self.rows[label] += weight

    def add_evidence(self, row: Table, scores: Array) -> bool:
        if not self.can_score or not self.size or (counts := self._counts(row)) is None:
            return False
        _add_log_shares(
            *counts, self.totals, self.sums, float(self.alpha), self.size, self.is_complement, scores
        )
        return True

    def summary(self) -> Totals:
        return Totals(
            self.counter, self.totals[: self.size].T.copy(), self.rows.copy(), self.first_summary.missing
        )


class RunningWords(RunningTotals):
    """The vocabulary grows in an index of its own, and the totals have room to spare."""

    counter: Words

    def __init__(self, family: Text, summary: Totals) -> None:
        super().__init__(family._counts(), summary)
        self.index = self.counter.index.copy()

    @property
    def size(self) -> int:
        return self.index.size

    def read(self, row: Table) -> Table | None:
        (text,) = row.row_categories(self.counter.columns)
        is_plain = isinstance(text, str) and self.size + self.counter.longest * len(text) < limits.VOCABULARY
        return row if is_plain else None

    def _counts(self, row: Table, *, grow: bool = False) -> Counts | None:
        return _only_row(*self.counter.count_in(row, self.index, grow=grow))

    def add(self, reading: Table, label: int, weight: float) -> None:
        counts = self._counts(reading, grow=True)
        if self.size > len(self.totals):
            self.totals = np.concatenate([self.totals, np.zeros((self.size, len(self.sums)))])
        super().add(counts, label, weight)

    def summary(self) -> Totals:
        if self.size > len(self.counter):
            self.counter = self.counter.of_index(self.index.copy())
        return super().summary()


def _only_row(piece: Counted, *others: Counted) -> Counts | None:
    if others or piece.missing is not None:
        return None
    if isinstance(piece.counts, Entries):
        return piece.counts.columns, piece.counts.values
    return np.arange(piece.counts.size, dtype=np.int32), piece.counts[0]


@kernel
def _add_counts(places: Array, counts: Array, label: int, weight: float, totals: Array, sums: Array) -> None:
    for entry, place in enumerate(places):
        totals[place, label] += weight * counts[entry]
        sums[label] += weight * counts[entry]


@kernel
def _add_log_shares(
    places: Array,
    counts: Array,
    totals: Array,
    sums: Array,
    alpha: float,
    size: int,
    complement: bool,
    scores: Array,
) -> None:
    """Each count times the log of its share in the class or, for the complement, less that in the other classes."""
    all_sums = sums.sum()
    for entry, place in enumerate(places):
        in_all = totals[place].sum()
        for label in range(len(scores)):
            part, whole = totals[place, label], sums[label]
            if complement:
                scores[label] -= counts[entry] * np.log(
                    (in_all - part + alpha) / (all_sums - whole + alpha * size)
                )
            else:
                scores[label] += counts[entry] * np.log((part + alpha) / (whole + alpha * size))
