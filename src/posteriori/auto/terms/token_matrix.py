"""Text and wide sparse matrices, as the tokens that each row holds.

A token here is anything whose presence is evidence: a word, a pair of words, a character n-gram or a sparse column.
"""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
import pyarrow.compute as pc
from scipy import sparse

from posteriori.data.parsing.columns import strings_of
from posteriori.data.sampling import priorities
from posteriori.data.sources.table import Table
from posteriori.encoding.counts import ColumnCounts, Counted, Counter
from posteriori.encoding.damping import damping
from posteriori.encoding.phrase_index import PhraseIndex
from posteriori.encoding.words import Words
from posteriori.families.family import Family
from posteriori.families.text import Text
from posteriori.runtime.records import Array, Name, Names, offsets_of

# The sorts of token. Each has weights of its own, and a sparse column counts as a word.
WORD, PHRASE, CHARACTERS = range(3)


class UndeclaredText(Text):
    """Plans a column of text that the user said nothing about, for which AutoBayes may try characters."""


class Bag(NamedTuple):
    """A column of text or a set of sparse columns, before its tokens are counted."""

    counter: Counter
    marks: Array  # a whole number for each row, which differs where the rows do
    may_add_characters: bool = False

    @classmethod
    def of_text(cls, table: Table, column: Name, family: Family) -> Self:
        characters = family.character_lengths if isinstance(family, Text) else None
        words = Words.empty(column, 1, 2, presence=True, punctuation=True)
        ranks = pc.rank(strings_of(table.column(column)), tiebreaker="dense")
        marks = np.asarray(ranks).astype(np.int64)
        return cls(replace(words, characters=characters), marks, isinstance(family, UndeclaredText))

    @classmethod
    def of_counts(cls, table: Table, columns: Names) -> Self:
        counter = ColumnCounts(columns, above=0.0, signed=True)
        random_codes = np.floor(2**30 * priorities(np.arange(len(columns))))
        marks = TokenMatrix.of(table, counter).present @ random_codes
        return cls(counter, marks.astype(np.int64))


class TokenMatrix(NamedTuple):
    counter: Counter  # all the tokens that were met
    tokens: Array  # those that the matrix has a column for, as positions in the counter
    present: sparse.csr_array  # booleans of shape (rows, tokens)

    @classmethod
    def of(cls, table: Table, counter: Counter) -> Self:
        """Count the table's tokens. A counter of words takes on those that it meets."""
        if isinstance(counter, Words):
            index = PhraseIndex()
            pieces = list(map(_present_in, counter.count_in(table, index, grow=True)))
            counter = counter.of_index(index)
        else:
            pieces = list(map(_present_in, counter.count(table)))
        lengths, columns = map(np.concatenate, zip(*pieces, strict=True))
        # SciPy would widen the columns to match starts of 64 bits.
        starts = offsets_of(lengths).astype(sparse.get_index_dtype(maxval=len(columns)))
        present = sparse.csr_array((np.ones(len(columns), bool), columns, starts), (len(table), len(counter)))
        return cls(counter, np.arange(len(counter)), present)

    def commonest(self, most: int) -> Self:
        """At most that many tokens. One of a single row is left out, as no other fold could have learnt it."""
        frequency = np.bincount(self.present.indices, minlength=len(self.tokens))
        kept = np.flatnonzero(frequency > 1)
        if len(kept) > most:
            kept = np.sort(kept[np.argsort(-frequency[kept], kind="stable")[:most]])
        return self._replace(tokens=self.tokens[kept], present=self.present[:, kept])

    def sorts(self) -> Array:
        return sorts_of(self.counter, self.tokens)

    def row_lengths(self) -> Array:
        return np.diff(self.present.indptr)

    def damping(self) -> Array:
        """What each token of a row counts for."""
        return damping(self.row_lengths())


def sort_count(counter: Counter) -> int:
    return 3 if isinstance(counter, Words) and counter.characters else 2


def sorts_of(counter: Counter, tokens: Array | None = None) -> Array:
    """The sort of each token, or of those at some positions."""
    sorts = np.full(len(counter if tokens is None else tokens), WORD)
    if isinstance(counter, Words):
        spellings = counter.phrases if tokens is None else counter.phrases.take(tokens)
        sorts[np.asarray(pc.match_substring(spellings, " "))] = PHRASE
        if counter.characters:
            is_bracketed = pc.and_(pc.starts_with(spellings, "["), pc.ends_with(spellings, "]"))
            sorts[np.asarray(is_bracketed)] = CHARACTERS
    return sorts


def _present_in(piece: Counted) -> tuple[Array, Array]:
    """How many tokens each row of the piece holds, and which."""
    starts, columns, values = piece.counts.trimmed()
    if values.all():
        return np.diff(starts), columns.astype(np.int32)
    is_present = values != 0
    return np.diff(offsets_of(is_present)[starts]), columns[is_present].astype(np.int32)
