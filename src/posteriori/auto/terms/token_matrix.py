"""Text and wide sparse matrices as the things that each row of the sample holds."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc
from scipy import sparse

from posteriori.data.parsing.columns import strings_of
from posteriori.data.sampling import priorities
from posteriori.data.sources.table import Table
from posteriori.encoding.counts import ColumnCounts, Counted, Counter
from posteriori.encoding.phrase_index import PhraseIndex
from posteriori.encoding.words import Words
from posteriori.runtime.records import Array, Name, Names


class Bag(NamedTuple):
    counter: Counter
    present: sparse.csr_array  # (rows, counted)
    marks: Array  # a whole number for each row, which differs where the rows do

    @classmethod
    def of_text(cls, table: Table, column: Name) -> "Bag":
        words, index = Words.empty(column, 1, 2, presence=True, punctuation=True), PhraseIndex()
        present = _stacked(list(words.count_in(table, index, grow=True)), index.size)
        ranks = pc.rank(strings_of(table.column(column)), tiebreaker="dense")
        return cls(words.of_index(index), present, np.asarray(ranks).astype(np.int64))

    @classmethod
    def of_counts(cls, table: Table, columns: Names) -> "Bag":
        counter = ColumnCounts(columns, above=0.0, signed=True)
        present = _stacked(counter.count(table), len(columns))
        present.eliminate_zeros()
        codes = np.floor(2**30 * priorities(np.arange(len(columns))))
        return cls(counter, present, (present @ codes).astype(np.int64))


def _stacked(pieces: Iterable[Counted], width: int) -> sparse.csr_array:
    return sparse.vstack([piece.counts.as_scipy(width) for piece in pieces], "csr", np.float64)


def sorts_of(counter: Counter) -> Array:
    """0 for each word or column, and 1 for each phrase of two words."""
    if not isinstance(counter, Words):
        return np.zeros(len(counter), np.intp)
    return np.asarray(pc.match_substring(counter.phrases, " ")).astype(np.intp)
