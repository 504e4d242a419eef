"""A vocabulary of words and phrases, and counting them in text."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from posteriori.data.fingerprints import padded
from posteriori.data.parsing.columns import strings_of
from posteriori.data.sources.sparse import Entries
from posteriori.data.sources.table import Table
from posteriori.encoding.counts import Counted, Counter
from posteriori.encoding.phrase_index import PhraseIndex, Spans
from posteriori.encoding.phrases import are_character_lengths, list_phrases
from posteriori.encoding.tokens import tokenize
from posteriori.runtime.jit import light_kernel
from posteriori.runtime.records import Array, Name, checked_end, offsets_of

# Text is cut in pieces of about this size, so that their phrases stay in the processor's cache.
_PIECE_BYTES, _CHARACTER_PIECE_BYTES = 2**18, 2**15
_ALL_COLUMNS = slice(0, None)
_SPREADER = 40503  # 2**16 over the golden ratio, which sends neighbouring numbers to distant slots


class CutText(NamedTuple):
    """The phrases of some rows, before they are looked up."""

    rows: slice
    document_starts: Array
    phrases: Spans


class Words(Counter):
    """The phrases of ``shortest`` to ``longest`` tokens that one text column was seen to hold."""

    shortest: int
    longest: int
    presence: bool  # count a phrase once in each document
    punctuation: bool  # each punctuation mark is a token
    spelling: Array  # the phrases in UTF-8, end to end, with one space between the tokens of each
    spelling_offsets: Array
    characters: Sequence[int] | None = (
        None  # the shortest and the longest character n-gram, if they are counted
    )

    @classmethod
    def empty(
        cls, column: Name, shortest: int, longest: int, presence: bool, punctuation: bool = False
    ) -> Self:
        """A way to cut the column, which knows no phrase yet."""
        return cls((column,), shortest, longest, presence, punctuation, *PhraseIndex().spelled_out())

    def __len__(self) -> int:
        return len(self.spelling_offsets) - 1

    def sizes(self) -> Mapping[str, int]:
        spelling_bytes = checked_end(self.spelling_offsets, len(self))
        if self.spelling.dtype != np.uint8 or self.spelling.shape != (spelling_bytes,):
            raise ValueError("the vocabulary is cut short")
        if not 1 <= self.shortest <= self.longest or len(self.columns) != 1:
            raise ValueError("the phrase lengths are out of order")
        if self.characters is not None and not are_character_lengths(self.characters):
            raise ValueError("the lengths of the character n-grams are out of order")
        return {}

    @cached_property
    def phrases(self) -> pa.Array:
        offsets, spelling = pa.py_buffer(self.spelling_offsets), pa.py_buffer(self.spelling)
        return pa.LargeStringArray.from_buffers(len(self), offsets, spelling)

    @cached_property
    def index(self) -> PhraseIndex:
        """Shared by all who use these words: add phrases only to a copy."""
        index = PhraseIndex()
        index.add(self._spans())
        return index

    def count(self, table: Table, weights: Array | None = None) -> Iterator[Counted]:
        return self.count_in(table, self.index, grow=False)

    def count_in(self, table: Table, index: PhraseIndex, *, grow: bool) -> Iterator[Counted]:
        """Count through ``index``. With ``grow`` it learns new phrases; without, they are skipped."""
        return (self.count_cut(cut, index, grow=grow) for cut in self.cut(table))

    def cut(self, table: Table) -> Iterator[CutText]:
        """The phrases of the column, a run of rows at a time."""
        strings = strings_of(table.column(self.columns[0]))
        piece_bytes = _PIECE_BYTES if self.characters is None else _CHARACTER_PIECE_BYTES
        height = max(1, piece_bytes * len(strings) // strings.nbytes) if len(strings) > 1 else 1
        for top in range(0, len(strings), height):
            piece = strings[top : top + height]
            tokens = tokenize(piece, punctuation=self.punctuation)
            document_starts, phrases = list_phrases(tokens, (self.shortest, self.longest), self.characters)
            yield CutText(slice(top, top + len(piece)), document_starts, phrases)

    def count_cut(self, cut: CutText, index: PhraseIndex, *, grow: bool) -> Counted:
        """As ``count_in``, for text that is already cut."""
        positions = index.add(cut.phrases) if grow else index.find(cut.phrases)
        entries = Entries(*_known_phrases(positions, cut.document_starts, self.presence))
        return Counted(cut.rows, _ALL_COLUMNS, entries)

    def of_index(self, index: PhraseIndex) -> Self:
        """This way to cut text, with the phrases of ``index``, which must not grow afterwards."""
        spelling, offsets = index.spelled_out()
        words = replace(self, spelling=spelling, spelling_offsets=offsets)
        words.__dict__["index"] = index  # spares building it again
        return words

    def positions_of(self, other: "Words") -> Array:
        """Where each phrase of ``other`` stands among these, or -1."""
        return self.index.find(other._spans())

    def united(self, other: "Words") -> tuple[Self, Array]:
        """These phrases followed by the new ones of ``other``, and where each of ``other`` stands in that."""
        positions = self.positions_of(other)
        if (positions >= 0).all():
            return self, positions
        index = self.index.copy()
        positions = index.add(other._spans())
        return self.of_index(index), positions

    def subset(self, kept: Array) -> Self:
        """Only the phrases that ``kept`` picks, by a mask or by position, in their present order."""
        is_kept = np.zeros(len(self), bool)
        is_kept[kept] = True
        lengths = np.diff(self.spelling_offsets)
        spelling = self.spelling[np.repeat(is_kept, lengths)]
        return replace(self, spelling=spelling, spelling_offsets=offsets_of(lengths[is_kept]))

    def _spans(self) -> Spans:
        return Spans(padded(self.spelling), self.spelling_offsets[:-1], self.spelling_offsets[1:])


@light_kernel
def _known_phrases(positions: Array, document_starts: Array, once: bool) -> tuple[Array, Array, Array]:
    """Sparse rows of the phrases that have a position, each at most once in a document if ``once``."""
    document_count = len(document_starts) - 1
    # Repeats are found through a small hash table that says where each phrase was last kept. An entry from before
    # the present document counts as free, so the table never needs clearing.
    slot_count = 16
    for document in range(document_count if once else 0):
        while slot_count < 4 * (document_starts[document + 1] - document_starts[document]):
            slot_count *= 2
    last_kept, mask = np.full(slot_count, -1, np.int64), slot_count - 1
    row_starts = np.zeros(document_count + 1, np.int32)
    kept = np.empty(len(positions), np.int32)
    count = 0
    for document in range(document_count):
        row_start = count
        for phrase in positions[document_starts[document] : document_starts[document + 1]]:
            if phrase < 0:
                continue
            if once:
                slot = (phrase * _SPREADER) & mask
                while last_kept[slot] >= row_start and kept[last_kept[slot]] != phrase:
                    slot = (slot + 1) & mask
                if last_kept[slot] >= row_start:
                    continue
                last_kept[slot] = count
            kept[count] = phrase
            count += 1
        row_starts[document + 1] = count
    return row_starts, kept[:count], np.ones(count)
