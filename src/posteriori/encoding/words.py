"""A vocabulary of words and phrases, and counting them in text."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from posteriori.data.parsing.columns import strings_of
from posteriori.data.sources.sparse import Entries
from posteriori.data.sources.table import Table
from posteriori.encoding.counts import Counted, Counter
from posteriori.encoding.tokens import PADDING, Tokens, eight_at_a_time, tokenize
from posteriori.runtime import limits
from posteriori.runtime.errors import LimitError
from posteriori.runtime.jit import inlined, kernel
from posteriori.runtime.lanes import prefetch
from posteriori.runtime.records import Array, checked_end

_PIECE_BYTES = 2**18
_ALL = slice(0, None)
# Masks that keep the first 0 to 16 bytes of two numbers.
_KEEP = (np.uint8(255) * np.tri(17, 16, -1, np.uint8)).view(np.uint64)


class Words(Counter):
    """The phrases of ``shortest`` to ``longest`` tokens that one text column was seen to hold."""

    shortest: int
    longest: int
    presence: bool  # count a phrase once in each document
    punctuation: bool
    spelling: Array  # the phrases in UTF-8, end to end
    spelling_offsets: Array

    @classmethod
    def empty(
        cls, column: Any, shortest: int, longest: int, presence: bool, punctuation: bool = False
    ) -> "Words":
        return cls(
            (column,), shortest, longest, presence, punctuation, np.zeros(0, np.uint8), np.zeros(1, np.int64)
        )

    def __len__(self) -> int:
        return len(self.spelling_offsets) - 1

    def sizes(self) -> Mapping[str, int]:
        if self.spelling.dtype != np.uint8 or self.spelling.shape != (
            checked_end(self.spelling_offsets, len(self)),
        ):
            raise ValueError("the vocabulary is cut short")
        if not 1 <= self.shortest <= self.longest or len(self.columns) != 1:
            raise ValueError("the phrase lengths are out of order")
        return {}

    @cached_property
    def phrases(self) -> pa.Array:
        return pa.LargeStringArray.from_buffers(
            len(self), *map(pa.py_buffer, (self.spelling_offsets, self.spelling))
        )

    @cached_property
    def _index(self) -> "Index":
        index = Index()
        index.find(*self._spans(), grow=True)
        return index

    def _spans(self) -> tuple[Array, Array, Array]:
        """The phrases as ``Index.find`` takes them."""
        return _lengthened(self.spelling, PADDING), self.spelling_offsets[:-1], self.spelling_offsets[1:]

    def count(self, table: Table, weights: Array | None = None) -> Iterator[Counted]:
        return self.count_in(table, self._index, grow=False)

    def count_in(self, table: Table, index: "Index", *, grow: bool) -> Iterator[Counted]:
        """Count through ``index``. With ``grow`` it learns new phrases; without, they are skipped."""
        strings = strings_of(table.column(self.columns[0]))
        height = max(1, _PIECE_BYTES * len(strings) // strings.nbytes) if len(strings) > 1 else 1
        for top in range(0, len(strings), height):
            tokens = tokenize(strings[top : top + height], punctuation=self.punctuation)
            starts, first, last = _phrases(tokens, self.shortest, self.longest)
            found = index.find(tokens.text, first, last, grow=grow)
            entries = Entries(*_known(starts, found, self.presence))
            yield Counted(slice(top, top + len(starts) - 1), _ALL, entries)

    def of_index(self, index: "Index") -> "Words":
        offsets = index.offsets[: index.size + 1].copy()
        words = replace(self, spelling=index.spelling[: offsets[-1]].copy(), spelling_offsets=offsets)
        words.__dict__["_index"] = index
        return words

    def united(self, other: "Words") -> tuple["Words", Array]:
        """These phrases followed by the new ones of ``other``, and where each of ``other`` stands in that."""
        places = self._index.find(*other._spans(), grow=False)
        if (places >= 0).all():
            return self, places
        index = self._index.copy()
        places = index.find(*other._spans(), grow=True)
        return self.of_index(index), places


class Index:
    """A hash table of phrases. Two phrases are the same if their 64-bit hashes are."""

    def __init__(self) -> None:
        self.size = 0
        self.slots = np.zeros((64, 2), np.uint64)  # a hash, then its position plus 1
        self.spelling = np.zeros(0, np.uint8)
        self.offsets = np.zeros(1, np.int64)

    def copy(self) -> "Index":
        twin = Index()
        twin.size = self.size
        twin.slots, twin.spelling, twin.offsets = self.slots.copy(), self.spelling.copy(), self.offsets.copy()
        return twin

    def find(self, text: Array, first: Array, last: Array, *, grow: bool) -> Array:
        """The position of each ``text[first[i] : last[i]]``, or -1. The text must end in ``PADDING``."""
        hashes = _hashes(eight_at_a_time(text), first, last)
        if not grow:
            return _look_up(hashes, self.slots)
        phrases, found, done = (hashes, text, first, last), np.empty(len(first), np.int32), 0
        while True:
            done, self.size = _learn(phrases, done, found, self.slots, self.size, self.spelling, self.offsets)
            if done == len(found):
                return found
            self._enlarge(int(last[done] - first[done]))

    def _enlarge(self, needed: int) -> None:
        if self.size > limits.VOCABULARY:
            raise LimitError(
                f"A text column has more than {limits.VOCABULARY:,} distinct words and phrases, "
                "which is the limit. Lower ngrams, or remove codes and identifiers from the text."
            )
        if self.size + 1 >= len(self.offsets):
            self.slots = _rehash(self.slots, 4 * len(self.slots))
            self.offsets = _lengthened(self.offsets, len(self.slots) // 2 - len(self.offsets))
        room = max(8 * len(self.offsets), 2 * (int(self.offsets[self.size]) + needed))
        self.spelling = _lengthened(self.spelling, max(0, room - len(self.spelling)))


def _lengthened(array: Array, more: int) -> Array:
    return np.concatenate([array, np.zeros(more, array.dtype)])


@kernel
def _phrases(tokens: Tokens, shortest: int, longest: int) -> tuple[Array, Array, Array]:
    """Where each document's phrases start in the list of all, and the bytes that each phrase spans."""
    bounds, documents = tokens.bounds, tokens.documents
    lengths = min(longest, documents[-1]) - shortest + 1
    most = documents[-1] * max(0, lengths)
    first, last = np.empty(most, np.int64), np.empty(most, np.int64)
    starts = np.zeros(len(documents), np.int64)
    count = 0
    for document in range(len(documents) - 1):
        for length in range(shortest, shortest + lengths):
            for token in range(documents[document], documents[document + 1] - length + 1):
                first[count], last[count] = bounds[token] + 1, bounds[token + length]
                count += 1
        starts[document + 1] = count
    return starts, first[:count], last[:count]


@inlined
def _mix(state: Any) -> Any:
    """A one-to-one scramble, after which every bit depends on every other."""
    state = (state ^ state >> np.uint64(32)) * np.uint64(0x9E3779B97F4A7C15)
    state = (state ^ state >> np.uint64(29)) * np.uint64(0xBF58476D1CE4E5B9)
    return state ^ state >> np.uint64(32)


@kernel
def _hashes(eights: Array, first: Array, last: Array) -> Array:
    """No phrase holds a zero byte, so those of up to eight bytes can never share a hash."""
    hashes = np.empty(len(first), np.uint64)
    for phrase in range(len(first)):
        at, state = first[phrase], np.uint64(0)
        # Most words fit in sixteen bytes, and reading that many whatever the length spares a branch.
        while last[phrase] - at > 16:
            state = _mix(state ^ eights[np.uint64(at)])
            at += 8
        left = np.uint64(last[phrase] - at)
        state = _mix(state ^ eights[np.uint64(at)] & _KEEP[left, 0])
        hashes[phrase] = _mix(state ^ eights[np.uint64(at + 8)] & _KEEP[left, 1])
    return hashes


@inlined
def _slot(slots: Array, wanted: Any) -> Any:
    """The slot that holds this hash, or the empty one where it belongs."""
    mask = np.uint64(len(slots) - 1)
    slot = wanted & mask
    while slots[slot, 0] != wanted and slots[slot, 1]:
        slot = (slot + np.uint64(1)) & mask
    return slot


@inlined
def _slot_in_turn(slots: Array, hashes: Array, phrase: int) -> Any:
    prefetch(slots, hashes[min(phrase + 16, len(hashes) - 1)] & np.uint64(len(slots) - 1), 0)
    return _slot(slots, hashes[phrase])


@kernel
def _look_up(hashes: Array, slots: Array) -> Array:
    found = np.empty(len(hashes), np.int32)
    for phrase in range(len(hashes)):
        found[phrase] = np.int64(slots[_slot_in_turn(slots, hashes, phrase), 1]) - 1
    return found


@kernel
def _learn(
    phrases: Any, done: int, found: Array, slots: Array, size: int, spelling: Array, offsets: Array
) -> tuple[int, int]:
    """Look phrases up from ``done`` on and add the new ones, stopping early if one finds no room."""
    hashes, text, first, last = phrases
    for phrase in range(done, len(hashes)):
        slot = _slot_in_turn(slots, hashes, phrase)
        if not slots[slot, 1]:
            end = offsets[size] + last[phrase] - first[phrase]
            if size + 1 >= len(offsets) or end > len(spelling):
                return phrase, size
            for at in range(last[phrase] - first[phrase]):
                spelling[offsets[size] + at] = text[first[phrase] + at]
            size += 1
            offsets[size] = end
            slots[slot, 0], slots[slot, 1] = hashes[phrase], size
        found[phrase] = np.int64(slots[slot, 1]) - 1
    return len(hashes), size


@kernel
def _rehash(slots: Array, size: int) -> Array:
    larger = np.zeros((size, 2), np.uint64)
    for old in range(len(slots)):
        if slots[old, 1]:
            slot = _slot(larger, slots[old, 0])
            larger[slot, 0], larger[slot, 1] = slots[old, 0], slots[old, 1]
    return larger


@kernel
def _known(starts: Array, found: Array, once: bool) -> tuple[Array, Array, Array]:
    """Sparse rows of the phrases that were found, each at most once in a document if ``once``."""
    size = 16
    for document in range(len(starts) - 1 if once else 0):
        while size < 4 * (starts[document + 1] - starts[document]):
            size *= 2
    seen = np.full(size, -1, np.int64)  # a small hash table of where each phrase was last kept
    kept_starts, kept = np.zeros(len(starts), np.int32), np.empty(len(found), np.int32)
    count = 0
    for document in range(len(starts) - 1):
        for phrase in found[starts[document] : starts[document + 1]]:
            if phrase < 0:
                continue
            if once:
                slot = phrase * 40503 & size - 1
                while seen[slot] >= kept_starts[document] and kept[seen[slot]] != phrase:
                    slot = slot + 1 & size - 1
                if seen[slot] >= kept_starts[document]:
                    continue
                seen[slot] = count
            kept[count] = phrase
            count += 1
        kept_starts[document + 1] = count
    return kept_starts, kept[:count], np.ones(count)
