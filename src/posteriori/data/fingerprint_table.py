"""The hash table behind categories and vocabularies: from fingerprints to whole numbers.

Arrow's ``dictionary_encode`` does a part of this job, but it takes about twice as long,
and it can neither keep its table between batches nor take phrases that overlap in one text.
"""

from copy import copy
from typing import Self

import numpy as np

from posteriori.data.fingerprints import MISSING_FINGERPRINT
from posteriori.runtime.jit import inlined, kernel
from posteriori.runtime.lanes import prefetch
from posteriori.runtime.records import Array

ABSENT = -1

# A slot holds a fingerprint and its number. Numbers are stored shifted, so that memory full of zeros is free slots.
_FINGERPRINT, _NUMBER = 0, 1
_SHIFT = 2
# A nearly empty table seldom needs a second probe, which is a mispredicted branch. So a table is kept a
# sixteenth full for as long as it fits in the processor's cache, and up to half full beyond that.
_SPARSE_FACTOR = 16
_CACHED_SLOTS = 2**13
_FIRST_ROOM = 256  # most columns have fewer categories than this, and so never have to grow their table
_GROWTH = 8
_LOOK_AHEAD = 16  # how many fingerprints ahead a slot is asked for, to hide the wait for memory


class FingerprintTable:
    """A hash table with linear probing. It starts with ``fingerprints``, whose ``numbers`` are at least -1.

    Of two equal fingerprints, the later counts.
    """

    def __init__(
        self, fingerprints: Array | None = None, numbers: Array | None = None, room: int = 0
    ) -> None:
        self.count = 0  # the next number that ``add`` gives out
        if fingerprints is None or numbers is None:
            self._slots = _free_slots(room)
            return
        self._slots = _free_slots(max(room, len(fingerprints)))
        _insert(fingerprints, numbers.astype(np.int64) + _SHIFT, self._slots)
        self.count = int(numbers.max(initial=-1)) + 1

    def copy(self) -> Self:
        twin = copy(self)
        twin._slots = self._slots.copy()
        return twin

    def find(self, fingerprints: Array) -> Array:
        """The number of each fingerprint, or ``ABSENT``."""
        numbers = np.empty(len(fingerprints), np.int32)
        _find(fingerprints, self._slots, ABSENT, numbers)
        return numbers

    def find_into(self, fingerprints: Array, absent: int, numbers: Array) -> bool:
        """Write the number of each fingerprint, or else ``absent``. Returns whether any was absent."""
        return _find(fingerprints, self._slots, absent, numbers)

    def add(self, fingerprints: Array) -> tuple[Array, Array]:
        """The number of each fingerprint, the new ones being numbered in turn, and where each new one first is."""
        numbers = np.empty(len(fingerprints), np.int32)
        first_seen = np.empty(len(fingerprints), np.int64)
        count_before, done = self.count, np.int64(0)
        while True:
            unfilled = first_seen[self.count - count_before :]
            done, self.count = _add(fingerprints, done, self.count, self._slots, numbers, unfilled)
            if done == len(fingerprints):
                return numbers, first_seen[: self.count - count_before]
            self._grow(most_new=len(fingerprints) - int(done))

    def _grow(self, most_new: int) -> None:
        wanted = min(_GROWTH * self.count, self.count + most_new)
        larger = _free_slots(max(wanted, len(self._slots) // 2))
        fingerprints, shifted_numbers = self._slots.T.copy()
        _insert(fingerprints.view(np.uint64), shifted_numbers, larger)
        self._slots = larger


def numbered(fingerprints: Array) -> tuple[Array, Array]:
    """Codes from 0 in the order of first sight, with -1 for missing values, and the row where each is first."""
    room = min(len(fingerprints), _FIRST_ROOM)
    return FingerprintTable(np.array([MISSING_FINGERPRINT]), np.array([-1]), room).add(fingerprints)


def _free_slots(room: int) -> Array:
    """Slots for ``room`` entries. Their number is a power of two, so that a mask takes the remainder."""
    room = max(room, 1)
    wanted = max(min(_SPARSE_FACTOR * room, _CACHED_SLOTS), 2 * room)
    return np.zeros((1 << wanted.bit_length(), 2), np.int64)


@inlined
def _slot_of(fingerprint: np.uint64, slots: Array) -> int:
    """The slot that holds this fingerprint, or the free one where it belongs."""
    mask = np.uint64(len(slots) - 1)
    slot = fingerprint & mask
    while np.uint64(slots[slot, _FINGERPRINT]) != fingerprint and slots[slot, _NUMBER]:
        slot = (slot + np.uint64(1)) & mask
    return slot  # type: ignore[return-value]


@inlined
def _slot_in_turn(fingerprints: Array, index: int, slots: Array) -> int:
    """As ``_slot_of``, for a loop over all the fingerprints."""
    if len(slots) > 2 * _CACHED_SLOTS:
        upcoming = min(np.uint64(index) + np.uint64(_LOOK_AHEAD), np.uint64(len(fingerprints) - 1))
        prefetch(slots, fingerprints[upcoming] & np.uint64(len(slots) - 1), 0)
    return _slot_of(fingerprints[index], slots)


@kernel
def _insert(fingerprints: Array, shifted_numbers: Array, slots: Array) -> None:
    for index in range(len(fingerprints)):
        if shifted_numbers[index]:
            slot = _slot_of(fingerprints[index], slots)
            slots[slot, _FINGERPRINT] = fingerprints[index]
            slots[slot, _NUMBER] = shifted_numbers[index]


@kernel
def _find(fingerprints: Array, slots: Array, absent: int, numbers: Array) -> bool:
    misses = 0
    for index in range(np.uint64(len(fingerprints))):
        stored = slots[_slot_in_turn(fingerprints, index, slots), _NUMBER]
        numbers[index] = stored - _SHIFT if stored else absent
        misses += stored == 0
    return misses > 0


@kernel
def _add(
    fingerprints: Array, done: np.int64, count: int, slots: Array, numbers: Array, first_seen: Array
) -> tuple[np.int64, int]:
    """Go on from ``done``, and stop early if the table gets half full. Returns the new ``done`` and ``count``."""
    added = 0
    for index in range(np.uint64(done), np.uint64(len(fingerprints))):
        slot = _slot_in_turn(fingerprints, index, slots)
        if not slots[slot, _NUMBER]:
            if 2 * (count + added) >= len(slots):
                return np.int64(index), count + added
            slots[slot, _FINGERPRINT] = fingerprints[index]
            slots[slot, _NUMBER] = count + added + _SHIFT
            first_seen[added] = index
            added += 1
        numbers[index] = slots[slot, _NUMBER] - _SHIFT
    return np.int64(len(fingerprints)), count + added
