"""A vocabulary that can grow: the position of each phrase, and its spelling."""

from copy import copy
from typing import NamedTuple, Self

import numpy as np

from posteriori.data.fingerprint_table import FingerprintTable
from posteriori.data.fingerprints import span_fingerprints
from posteriori.runtime import limits
from posteriori.runtime.errors import LimitError
from posteriori.runtime.jit import light_kernel
from posteriori.runtime.records import Array


class Spans(NamedTuple):
    """Phrases, which may overlap: phrase ``i`` is ``text[starts[i] : stops[i]]``."""

    text: Array  # UTF-8 bytes, then padding
    starts: Array
    stops: Array


class PhraseIndex:
    """Phrases, numbered in the order of first sight."""

    def __init__(self) -> None:
        self._table = FingerprintTable()
        # Both arrays have room to spare, so that adding a phrase seldom copies the others.
        self._spelling = np.zeros(0, np.uint8)
        self._offsets = np.zeros(1, np.int64)

    @property
    def size(self) -> int:
        return self._table.count

    def copy(self) -> Self:
        twin = copy(self)
        twin._table = self._table.copy()
        twin._spelling = self._spelling.copy()
        twin._offsets = self._offsets.copy()
        return twin

    def spelled_out(self, first: int = 0) -> tuple[Array, Array]:
        """The phrases from position ``first`` on in UTF-8, end to end, and the offsets between them."""
        offsets = self._offsets[first : self.size + 1]
        return self._spelling[offsets[0] : offsets[-1]].copy(), offsets - offsets[0]

    def find(self, phrases: Spans) -> Array:
        """The position of each phrase, or -1."""
        return self._table.find(span_fingerprints(*phrases))

    def add(self, phrases: Spans) -> Array:
        """The position of each phrase, after adding those that are new."""
        size_before = self.size
        positions, new = self._table.add(span_fingerprints(*phrases))
        if self.size > limits.VOCABULARY:
            raise LimitError(
                f"A text column has more than {limits.VOCABULARY:,} distinct words and phrases, "
                "which is the limit. Lower ngrams, or remove codes and identifiers from the text."
            )
        if len(new):
            self._offsets = with_room(self._offsets, self.size + 1)
            offsets = self._offsets[size_before : self.size + 1]
            while not _spell(new, phrases, offsets, self._spelling):
                self._spelling = with_room(self._spelling, offsets[-1])
        return positions


def with_room(array: Array, length: int) -> Array:
    """The array, or if it is shorter than ``length`` a copy that is twice that."""
    if len(array) >= length:
        return array
    longer = np.zeros(2 * length, array.dtype)
    longer[: len(array)] = array
    return longer


@light_kernel
def _spell(chosen: Array, phrases: Spans, offsets: Array, spelling: Array) -> bool:
    """Copy the chosen phrases to ``spelling``, from ``offsets[0]`` on, and fill in the other offsets.

    Returns False, with only the offsets filled in, if they do not fit.
    """
    text, starts, stops = phrases
    for index, phrase in enumerate(chosen):
        offsets[index + 1] = offsets[index] + stops[phrase] - starts[phrase]
    if offsets[-1] > len(spelling):
        return False
    for index, phrase in enumerate(chosen):
        for byte in range(stops[phrase] - starts[phrase]):
            spelling[offsets[index] + byte] = text[starts[phrase] + byte]
    return True
