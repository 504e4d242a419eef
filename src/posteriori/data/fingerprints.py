"""Telling categories apart by 64-bit fingerprints, so that no cell has to become a Python object.

Two values with one fingerprint are taken to be the same. Among the five million categories that a column may
have, the chance that this happens to any pair is under one in a million.
"""

from typing import Any

import numpy as np
import pyarrow as pa

from posteriori.runtime.jit import inlined, kernel
from posteriori.runtime.records import Array

BLANK_PRINT = np.uint64(0)  # of a null, an empty string and NaN
_ALL_VALID = np.zeros(0, np.uint8)
_ALL_VALID.flags.writeable = False
_FEWEST_SLOTS = 512  # a nearly empty table seldom needs a second look, which is a mispredicted branch
_SPARE = 4  # slots for each entry, at least


def string_prints(strings: pa.Array) -> Array:
    """The fingerprints of a ``string`` or ``large_string`` array."""
    validity, offset_buffer, text = strings.buffers()
    stored = np.dtype(np.int64 if pa.types.is_large_string(strings.type) else np.int32)
    offsets = np.frombuffer(offset_buffer, stored, len(strings) + 1, stored.itemsize * strings.offset)
    if text is None or text.size < 8:
        text = bytes(text or b"").ljust(8)
    eights = np.ndarray(len(text) - 7, np.uint64, text, strides=(1,))  # item i is text[i : i + 8]
    valid = np.frombuffer(validity, np.uint8) if strings.null_count else _ALL_VALID
    arrays = eights, offsets.astype(np.int64, copy=False), valid
    for array in arrays:
        array.flags.writeable = False  # one compiled version serves every buffer
    prints = np.empty(len(strings), np.uint64)
    _print_strings(*arrays, strings.offset, prints)
    return prints


def number_prints(numbers: Array) -> Array:
    """The fingerprints of numbers, in which 1, 1.0 and True are alike."""
    if numbers.dtype.kind != "f":
        keys, blank = numbers.astype(np.int64), None
    else:
        numbers = numbers.astype(np.float64, copy=False)
        whole = (numbers == np.floor(numbers)) & (np.abs(numbers) < 2.0**63)
        keys = np.where(whole, np.where(whole, numbers, 0).astype(np.int64), numbers.view(np.int64))
        blank = np.isnan(numbers)
    prints = keys.view(np.uint64)
    _print_numbers(prints)
    if blank is not None:
        prints[blank] = BLANK_PRINT
    return prints


def numbered(prints: Array) -> tuple[Array, Array]:
    """Codes from 0 in the order of first sight, with -1 for blanks, and the row where each is first seen."""
    codes, first_rows = np.empty(len(prints), np.int32), np.empty(len(prints), np.int64)
    table, done, count = PrintTable(np.array([BLANK_PRINT]), np.array([-1])), 0, 0
    while True:
        done, count = _number(prints, done, count, table.slots, codes, first_rows)
        if done == len(prints):
            return codes, first_rows[:count]
        seen = np.append(prints[first_rows[:count]], BLANK_PRINT)
        table = PrintTable(seen, np.append(np.arange(count), -1), room=8 * count)


class PrintTable:
    """A hash table from fingerprints to whole numbers. Of two equal fingerprints, the later counts."""

    def __init__(self, prints: Array, numbers: Array, room: int = 0) -> None:
        size = max(_FEWEST_SLOTS, 1 << (_SPARE * max(room, len(prints))).bit_length())
        self.slots = np.zeros((size, 2), np.int64)  # a fingerprint, then its number plus 2; 0 if free
        _insert(prints, numbers.astype(np.int64), self.slots)

    def look_up(self, prints: Array, absent: int, found: Array, column: int) -> None:
        """Write each fingerprint's number down a column of ``found``."""
        _look_up(prints, self.slots, absent, found, column)


@inlined
def _mix(state: Any) -> Any:
    """A one-to-one scramble that keeps 0."""
    state = (state ^ state >> np.uint64(32)) * np.uint64(0x9E3779B97F4A7C15)
    state = (state ^ state >> np.uint64(29)) * np.uint64(0xBF58476D1CE4E5B9)
    return state ^ state >> np.uint64(32)


@kernel
def _print_numbers(keys: Array) -> None:
    for row in range(len(keys)):
        keys[row] = _mix(
            keys[row] ^ np.uint64(0x7FF8A5A5A5A5A5A5)
        )  # a NaN, so that the number 0 is not blank


@kernel
def _print_strings(eights: Array, offsets: Array, valid: Array, first_bit: int, prints: Array) -> None:
    for row in range(len(prints)):
        start, length, bit = offsets[row], offsets[row + 1] - offsets[row], first_bit + row
        if len(valid):
            length *= valid[np.uint64(bit >> 3)] >> (bit & 7) & 1
        # The last eight bytes, or all if there are fewer. Nothing is read outside the buffer.
        kept = min(length, 8)
        at = max(start + length - 8, 0)
        tail = eights[np.uint64(at)] << np.uint64(8 * (at + 8 - start - length) & 63)
        tail = tail >> np.uint64(64 - 8 * kept & 63) & -np.uint64(kept > 0)
        # The first eight too, if there are more. That covers most categories without a branch on the length.
        head = eights[np.uint64(min(start, len(eights) - 1))] & -np.uint64(length > 8)
        state = _mix(head + np.uint64(length) * np.uint64(0xD6E8FEB86659FD93))
        for middle in range(start + 8, start + length - 8, 8):
            state = _mix(state ^ eights[np.uint64(middle)])
        prints[row] = _mix(state ^ tail)


@inlined
def _slot(slots: Array, wanted: Any) -> Any:
    """The slot that holds this fingerprint, or the free one where it belongs."""
    mask = np.uint64(len(slots) - 1)
    slot = wanted & mask
    while np.uint64(slots[slot, 0]) != wanted and slots[slot, 1]:
        slot = slot + np.uint64(1) & mask
    return slot


@kernel
def _insert(prints: Array, numbers: Array, slots: Array) -> None:
    for row in range(len(prints)):
        slot = _slot(slots, prints[row])
        slots[slot, 0], slots[slot, 1] = prints[row], numbers[row] + 2


@kernel
def _look_up(prints: Array, slots: Array, absent: int, found: Array, column: int) -> None:
    for row in range(len(prints)):
        stored = slots[_slot(slots, prints[row]), 1]
        found[row, np.uint64(column)] = stored - 2 if stored else absent


@kernel
def _number(
    prints: Array, done: int, count: int, slots: Array, codes: Array, first_rows: Array
) -> tuple[int, int]:
    """Go on from row ``done`` with ``count`` codes given out, and stop early if the table gets too full."""
    for row in range(np.uint64(done), np.uint64(len(prints))):
        slot = _slot(slots, prints[row])
        if not slots[slot, 1]:
            if _SPARE * count > len(slots):
                return np.int64(row), count
            slots[slot, 0], slots[slot, 1], first_rows[count] = prints[row], count + 2, row
            count += 1
        codes[row] = slots[slot, 1] - 2
    return len(prints), count
