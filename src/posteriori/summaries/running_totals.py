"""Totals of words or of count columns that change in place."""

from typing import NamedTuple

import numpy as np

from posteriori.data.sources.sparse import Entries
from posteriori.data.sources.table import Table
from posteriori.encoding.counts import Counted
from posteriori.encoding.words import CutText, Words
from posteriori.runtime.jit import kernel
from posteriori.runtime.records import Array
from posteriori.summaries.running import RunningSummary
from posteriori.summaries.summary import residue
from posteriori.summaries.totals import HUGE_COUNT, Totals, room_for


class RowCounts(NamedTuple):
    """What one row counts. A position may come more than once."""

    positions: Array
    counts: Array


class Touched(NamedTuple):
    """All that a family needs to score one row: the totals of what it counts, and a few sums over the rest."""

    positions: Array
    counts: Array
    totals: Array  # (classes, positions)
    class_totals: Array  # over all that is counted
    size: int  # how many things are counted, such as the words of the vocabulary
    rows: Array  # the weight of each class's rows


class RunningTotals(RunningSummary):
    """The totals of a fixed list of things."""

    def __init__(self, summary: Totals) -> None:
        self.counter = summary.counter
        self.missing = summary.missing
        self.totals = summary.totals.T.copy()  # so that the classes of one thing lie side by side
        self.class_totals = summary.totals.sum(axis=1)
        self.rows = summary.rows.copy()
        self.size = len(self.counter)
        self._scratch = np.zeros(self.size)

    def read(self, row: Table, label: int, weight: float) -> RowCounts | None:
        counts = self._counts_to_learn(row)
        if counts is None or weight > 0:
            return counts
        is_held = self.missing is None and _holds(*counts, label, -weight, self.totals, self._scratch)
        return counts if is_held else None

    def _counts_to_learn(self, row: Table) -> RowCounts | None:
        return _only_row(*self.counter.count(row))

    def add(self, reading: RowCounts, label: int, weight: float) -> None:
        self._add_counts(reading, label, weight)

    def _add_counts(self, reading: RowCounts, label: int, weight: float) -> int:
        """Returns how many more things have a total than before."""
        self.rows[label] += weight
        return _add_counts(reading.positions, reading.counts, label, weight, self.totals, self.class_totals)

    def touched(self, row: Table) -> Touched | None:
        """None if the row or the rows so far have missing cells."""
        counts = _only_row(*self.counter.count(row)) if self.missing is None else None
        return None if counts is None else self._touched(*counts)

    def _touched(self, positions: Array, counts: Array) -> Touched:
        totals = self.totals.take(positions, axis=0).T
        return Touched(positions, counts, totals, self.class_totals, self.size, self.rows)

    def frozen(self) -> Totals:
        return Totals(self.counter, self.totals.T.copy(), self.rows.copy(), self.missing)


class RunningWords(RunningTotals):
    """The totals of a vocabulary, which takes in new words if it ``grows``, and then also loses forgotten ones.

    Positions never change. A word that no row has any more stays in the index, with no total, until ``frozen``.
    """

    counter: Words

    def __init__(self, summary: Totals, *, grows: bool = True) -> None:
        super().__init__(summary)
        self.grows = grows
        self.index = self.counter.index.copy() if grows else self.counter.index
        self._last_cut: tuple[str, CutText] | None = None

    def _counts_to_learn(self, row: Table) -> RowCounts | None:
        counts = self._count_words(row, grow=self.grows)
        if self.index.size > len(self.totals):
            room = room_for(self.counter, self.index.size, len(self.rows))
            self.totals = np.concatenate([self.totals, np.zeros((room - len(self.totals), len(self.rows)))])
            self._scratch = np.zeros(room)
        return counts

    def _count_words(self, row: Table, *, grow: bool) -> RowCounts | None:
        (text,) = row.row_categories(self.counter.columns)
        if not isinstance(text, str):
            is_empty = text is None and not self.counter.presence
            return RowCounts(np.zeros(0, np.int32), np.zeros(0)) if is_empty else None
        # A text is often predicted and then learnt, and cutting it takes longer than either.
        if self._last_cut is None or self._last_cut[0] != text:
            self._last_cut = text, next(self.counter.cut(row))
        return _only_row(self.counter.count_cut(self._last_cut[1], self.index, grow=grow))

    def add(self, reading: RowCounts, label: int, weight: float) -> None:
        new_words = self._add_counts(reading, label, weight)
        if self.grows:
            self.size += new_words

    def touched(self, row: Table) -> Touched | None:
        """None if the row holds no text."""
        found = self._count_words(row, grow=False)
        if found is None:
            return None
        positions, counts = found
        if self.size < self.index.size:
            is_known = positions < len(self.totals)
            is_known[is_known] = self.totals[positions[is_known]].any(axis=1)
            positions, counts = positions[is_known], counts[is_known]
        return self._touched(positions, counts)

    def frozen(self) -> Totals:
        if self.index.size > len(self.counter):
            self.counter = self.counter.of_index(self.index.copy())
        words, totals = self.counter, self.totals[: self.index.size]
        if self.size < self.index.size:
            known = np.flatnonzero(totals.any(axis=1))
            words, totals = words.subset(known), totals[known]
        return Totals(words, totals.T.copy(), self.rows.copy())


def _only_row(piece: Counted, *others: Counted) -> RowCounts | None:
    if others or piece.missing is not None:
        return None
    if isinstance(piece.counts, Entries):
        return RowCounts(piece.counts.columns, piece.counts.values)
    return RowCounts(np.arange(piece.counts.size, dtype=np.int32), piece.counts[0])


@kernel
def _holds(positions: Array, counts: Array, label: int, weight: float, totals: Array, wanted: Array) -> bool:
    """Whether a class has at least these counts. ``wanted`` is zeros, before and after."""
    is_held = True
    for entry, position in enumerate(positions):
        wanted[position] += weight * counts[entry]
        held = totals[position, label]
        is_held &= wanted[position] <= min(held + residue(held), HUGE_COUNT)
    for position in positions:
        wanted[position] = 0
    return is_held


@kernel
def _add_counts(
    positions: Array, counts: Array, label: int, weight: float, totals: Array, class_totals: Array
) -> int:
    newly_counted = 0
    for entry, position in enumerate(positions):
        before = totals[position, label]
        after = before + weight * counts[entry]
        if after <= residue(before):
            after = 0.0
        totals[position, label] = after
        class_totals[label] += after - before
        if (before == 0) != (after == 0) and totals[position].sum() == after:  # no other class has it
            newly_counted += 1 if after else -1
    return newly_counted
