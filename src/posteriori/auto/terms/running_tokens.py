"""The totals of AutoBayes's tokens as they change in place, with what else it takes to score one row."""

from dataclasses import replace
from typing import NamedTuple, Self

from posteriori.auto.terms.token_matrix import sorts_of
from posteriori.auto.terms.token_tuning import Tuned
from posteriori.data.sources.table import Table
from posteriori.encoding.counts import Counter
from posteriori.encoding.phrase_index import with_room
from posteriori.encoding.words import Words
from posteriori.runtime.records import Array
from posteriori.summaries.running import RunningSummary
from posteriori.summaries.running_totals import RowCounts, RunningTotals, RunningWords
from posteriori.summaries.summary import ROUNDING
from posteriori.summaries.totals import Totals


class TokenTraits(NamedTuple):
    """What each token's evidence depends on, beside its totals."""

    sorts: Array
    tuned_rows: Array  # in the tuned slopes, or -1

    @classmethod
    def of(cls, counter: Counter, tuned: Tuned) -> Self:
        return cls(sorts_of(counter), tuned.rows_of(counter))


class RunningTokens(RunningSummary):
    def __init__(self, summary: Totals, tuned: Tuned, *, grows: bool) -> None:
        is_text = isinstance(summary.counter, Words)
        self.totals = RunningWords(summary, grows=grows) if is_text else RunningTotals(summary)
        self._tuned = tuned
        self._traits = TokenTraits.of(summary.counter, tuned)
        self._described = len(summary.counter)  # how many tokens have traits; the arrays have room to spare

    def read(self, row: Table, label: int, weight: float) -> RowCounts | None:
        counts = self.totals.read(row, label, weight)
        if counts is not None and weight < 0 and self._empties_a_listed_word(counts.positions, -weight):
            return None
        return counts

    def _empties_a_listed_word(self, positions: Array, weight: float) -> bool:
        """Such a word must leave the family too, which only the general path can see to."""
        if not isinstance(self.totals, RunningWords):
            return False
        is_emptied = self.totals.totals[positions].sum(axis=1) <= weight * (1 + ROUNDING)
        if self.totals.grows:
            is_emptied &= self.traits_of(positions).tuned_rows >= 0
        return bool(is_emptied.any())

    def add(self, reading: RowCounts, label: int, weight: float) -> None:
        self.totals.add(reading, label, weight)

    def frozen(self) -> Totals:
        return self.totals.frozen()

    def traits_of(self, positions: Array) -> TokenTraits:
        if isinstance(self.totals, RunningWords) and positions.max(initial=-1) >= self._described:
            self._describe_new_words(self.totals)
        return TokenTraits(self._traits.sorts[positions], self._traits.tuned_rows[positions])

    def _describe_new_words(self, words: RunningWords) -> None:
        spelling, offsets = words.index.spelled_out(self._described)
        new_traits = TokenTraits.of(
            replace(words.counter, spelling=spelling, spelling_offsets=offsets), self._tuned
        )
        new = slice(self._described, words.index.size)
        self._traits = TokenTraits(*(with_room(trait, new.stop) for trait in self._traits))
        for trait, of_new in zip(self._traits, new_traits, strict=True):
            trait[new] = of_new
        self._described = new.stop
