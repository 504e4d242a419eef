"""Drift in a column of text: in its commonest words, and in the share of words that the model does not know."""

from typing import cast

import numpy as np
import pyarrow.compute as pc

from posteriori.data.labels import LabelledBatch
from posteriori.data.parsing.columns import strings_of
from posteriori.data.sources.table import Table
from posteriori.encoding.cells import FIRST, MISSING, UNSEEN
from posteriori.encoding.words import Words
from posteriori.evidence.tokens import WordEvidence
from posteriori.inspection.drift.by_cells import SEEN_ONCE
from posteriori.inspection.drift.measures import chance_of_counts, ratio, shares_of
from posteriori.inspection.drift.watch import BeforeAndAfter, Change, StandIns, Watch, changes_of_cells
from posteriori.runtime.records import Array
from posteriori.summaries.totals import Totals

_COMMONEST = 30  # words that get a cell of their own
_WELL_KNOWN = (
    20  # occurrences; a rarer word's evidence is so fitted to its own texts that it always seems to move
)
_SHORTEST = 0.5  # as a share of the training texts' length; see _missing_in_training


class WordWatch(Watch):
    """``totals`` has the training count of each word. If it ``has_every_word``, unseen ones are a sign of drift."""

    def __init__(self, words: Words, totals: Array, rows: float, *, has_every_word: bool) -> None:
        self.columns = words.columns
        self.words = words
        self.totals = totals
        self.rows = rows
        self.has_every_word = has_every_word
        self.commonest = np.argsort(-totals, kind="stable")[:_COMMONEST]
        self.commonest = self.commonest[totals[self.commonest] > SEEN_ONCE]

    def tally(self, table: Table, weights: Array) -> Array:
        """The unseen words, the rows with no text, the count of each known word, and then all the rows."""
        one_class = np.zeros(len(table), np.int32)
        rows = LabelledBatch(table, np.zeros(1), one_class, weights, weights.sum()[None])
        found = Totals.of_text(rows, self.words)
        positions = self.words.positions_of(cast(Words, found.counter))
        cells = np.where(positions < 0, UNSEEN, FIRST + positions)
        tally = np.bincount(cells, found.totals[0], FIRST + len(self.totals) + 1).astype(np.float64)
        lengths = pc.binary_length(strings_of(table.column(self.columns[0]))).fill_null(0)
        tally[MISSING], tally[-1] = weights[np.asarray(lengths) == 0].sum(), weights.sum()
        return tally

    def compare(self, tally: Array) -> BeforeAndAfter:
        counts, rows = tally[FIRST:-1], tally[-1]
        # New texts will bring new words about as often as training had words seen once (Good, 1953).
        is_seen_once = self.totals < SEEN_ONCE
        expected_unseen = self.totals[is_seen_once].sum()
        before = self._cells(
            self.totals * ~is_seen_once, expected_unseen, self._missing_in_training(tally), self.rows
        )
        after = self._cells(counts, tally[UNSEEN], tally[MISSING], rows)
        missing, unseen = tally[[MISSING]] / rows, ratio(tally[[UNSEEN]], tally[UNSEEN] + counts.sum())
        return BeforeAndAfter(before, after, chance_of_counts(before, after), missing, unseen)

    def _cells(self, counts: Array, unseen: float, missing: float, rows: float) -> Array:
        """The words of one text are not independent, so each text is one case, divided among the cells."""
        common = counts[self.commonest]
        words = np.array([unseen * self.has_every_word, 0, *common, max(0, counts.sum() - common.sum())])
        cells = (rows - missing) * shares_of(words)
        cells[MISSING] = missing
        return cells[None]

    def _missing_in_training(self, tally: Array) -> float:
        """The model does not count its rows without text, so they are estimated from the words per row.

        That is rough, so their share counts as unchanged unless the words per row have at least halved.
        """
        words, rows = tally[UNSEEN] + tally[FIRST:-1].sum(), tally[-1]
        share_with_text = 1 - tally[MISSING] / rows
        relative_length = ratio(words / rows, self.totals.sum() / self.rows)
        if relative_length < _SHORTEST:
            share_with_text = min(1, share_with_text / relative_length) if relative_length else 1
        return self.rows * (1 - share_with_text)

    def share_known(self, column: int) -> float:
        """The model does not count its rows without text."""
        return 1.0

    def changes(self, tally: Array, comparison: BeforeAndAfter, column: int) -> list[Change]:
        common = [f'"{word}"' for word in self.words.phrases.take(self.commonest).to_pylist()]
        return changes_of_cells(["unseen words", "missing", *common, "other words"], comparison, column)

    def stand_ins(self, tally: Array, quantiles: Array) -> StandIns:
        """Texts cannot be made up from counts of words. See ``mean_shift``."""
        no_text = [np.full(quantiles.shape[1], None)]
        return StandIns(no_text, no_text)

    def mean_shift(self, tally: Array, evidence: WordEvidence) -> Array:
        """How much more the well-known words add to each class's score, on average, than they did in training."""
        change = tally[FIRST:-1] / tally[-1] - self.totals / self.rows
        positions = pc.index_in(evidence.words, self.words.phrases).fill_null(-1).to_numpy()
        is_counted = np.isfinite(evidence.values).all(axis=1) & (positions >= 0)
        is_counted &= self.totals[positions] >= _WELL_KNOWN
        return change[positions[is_counted]] @ evidence.values[is_counted]
