"""Telling categories apart by 64-bit fingerprints, so that no cell has to become a Python object.

Two values with one fingerprint are taken to be the same. Among the five million categories that a column may
have, the chance that this happens to any pair is under one in a million.
"""

from typing import Any

import numpy as np
import pyarrow as pa
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from posteriori.runtime.jit import inlined, kernel
from posteriori.runtime.records import Array

BLANK_PRINT = np.uint64(0)  # of a null, an empty string and NaN
_PADDING = 16  # strings are read sixteen bytes at a time, whatever their length
_KEEP = np.array([256**length - 1 for length in range(9)], np.uint64)  # masks for the first 0 to 8 bytes
# Odd numbers without a pattern. The first two hold a byte that UTF-8 never has, so no text can cancel them.
_SALTS = tuple(map(np.uint64, (0xFF3779B97F4A7C15, 0xFE58476D1CE4E5B9, 0xD6E8FEB86659FD93)))


def string_prints(strings: pa.Array) -> Array:
    """The fingerprints of a ``string`` or ``large_string`` array."""
    if not len(strings):
        return np.empty(0, np.uint64)
    validity, offset_buffer, text_buffer = strings.buffers()
    stored = np.dtype(np.int64 if pa.types.is_large_string(strings.type) else np.int32)
    offsets = np.frombuffer(offset_buffer, stored, len(strings) + 1, stored.itemsize * strings.offset)
    offsets, text = offsets.astype(np.int64, copy=False), memoryview(text_buffer or b"")
    prints = np.empty(len(strings), np.uint64)
    # The last few strings lie too near the end of the buffer, and are read from a padded copy.
    if safe := int(offsets[1:].searchsorted(len(text) - _PADDING)):
        _print_text(text, offsets[: safe + 1], prints)
    if safe < len(strings):
        rest = text[offsets[safe] : offsets[-1]].tobytes() + bytes(_PADDING)
        _print_text(rest, offsets[safe:] - offsets[safe], prints[safe:])
    if strings.null_count:
        skipped, first = divmod(strings.offset, 8)
        bits = np.unpackbits(
            np.frombuffer(validity, np.uint8)[skipped:], count=first + len(prints), bitorder="little"
        )
        prints *= bits[first:]
    return prints


def _print_text(text: Any, offsets: Array, prints: Array) -> None:
    eights = np.ndarray(len(text) - 7, np.uint64, text, strides=(1,))  # item i is text[i : i + 8]
    eights.flags.writeable = offsets.flags.writeable = False  # one compiled version serves every buffer
    _print_strings(eights, offsets, prints)


def number_prints(numbers: Array) -> Array:
    """The fingerprints of numbers, in which 1, 1.0 and True are alike."""
    if numbers.dtype.kind != "f":
        keys, blank = numbers.astype(np.int64), None
    else:
        numbers = numbers.astype(np.float64, copy=False)
        whole = (numbers == np.floor(numbers)) & (np.abs(numbers) < 2.0**63)
        keys = np.where(whole, np.where(whole, numbers, 0).astype(np.int64), numbers.view(np.int64))
        blank = np.isnan(numbers)
    prints = (keys.view(np.uint64) ^ _SALTS[0]) * _SALTS[2]
    prints ^= prints >> np.uint64(32)  # each step is one to one
    if blank is not None:
        prints[blank] = BLANK_PRINT
    return prints


def numbered(prints: Array) -> tuple[Array, Array]:
    """Codes from 0 in the order of first sight, with -1 for blanks, and the row where each is first seen."""
    codes, first_rows = np.empty(len(prints), np.int32), np.empty(len(prints), np.int64)
    table, done, count = PrintTable(np.array([BLANK_PRINT]), np.array([-1]), min(len(prints), 256)), 0, 0
    while True:
        done, count = _number(prints, done, count, table.slots, codes, first_rows)
        if done == len(prints):
            return codes, first_rows[:count]
        seen = np.append(prints[first_rows[:count]], BLANK_PRINT)
        table = PrintTable(
            seen, np.append(np.arange(count), -1), room=min(16 * count, count + len(prints) - done)
        )


class PrintTable:
    """A hash table from fingerprints to whole numbers. Of two equal fingerprints, the later counts."""

    def __init__(self, prints: Array, numbers: Array, room: int = 0) -> None:
        # A nearly empty table seldom needs a second look, which is a mispredicted branch. A large one must be lean.
        room = max(room, len(prints))
        size = 1 << max(min(16 * room, 2**13), 2 * room).bit_length()
        self.slots = np.zeros((size, 2), np.int64)  # a fingerprint, then its number plus 2; 0 if free
        _insert(prints, numbers.astype(np.int64), self.slots)

    def look_up(self, prints: Array, absent: int, found: Array, column: int) -> bool:
        """Write each fingerprint's number down a column of ``found``. Returns whether any was absent."""
        return _look_up(prints, self.slots, absent, found, column)


@intrinsic
def _folded_product(_: Any, left: Any, right: Any) -> Any:
    """The upper half of the 128-bit product, xor the lower half."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        wide, narrow = ir.IntType(128), ir.IntType(64)
        product = builder.mul(*(builder.zext(argument, wide) for argument in arguments))
        return builder.trunc(builder.xor(product, builder.lshr(product, wide(64))), narrow)

    return types.uint64(types.uint64, types.uint64), build


@kernel
def _print_strings(eights: Array, offsets: Array, prints: Array) -> None:
    eight, sixteen = np.uint64(8), np.uint64(16)
    for row in range(len(offsets) - 1):
        at, stop = np.uint64(offsets[row]), np.uint64(offsets[row + 1])
        state = (stop - at) * _SALTS[2]
        while stop - at > sixteen:
            state = _folded_product(eights[at] ^ _SALTS[0], eights[at + eight] ^ _SALTS[1] ^ state)
            at += sixteen
        kept = min(stop - at, eight)
        first, second = eights[at] & _KEEP[kept], eights[at + eight] & _KEEP[stop - at - kept]
        state = _folded_product(first ^ _SALTS[0], second ^ _SALTS[1] ^ state)
        prints[row] = _folded_product(state, _SALTS[2]) & -np.uint64(kept > 0)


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
def _look_up(prints: Array, slots: Array, absent: int, found: Array, column: int) -> bool:
    misses = 0
    for row in range(len(prints)):
        stored = slots[_slot(slots, prints[row]), 1]
        found[row, np.uint64(column)] = stored - 2 if stored else absent
        misses += stored == 0
    return misses > 0


@kernel
def _number(
    prints: Array, done: int, count: int, slots: Array, codes: Array, first_rows: Array
) -> tuple[Any, int]:
    """Go on from row ``done`` with ``count`` codes given out, and stop early if the table gets too full."""
    for row in range(np.uint64(done), np.uint64(len(prints))):
        slot = _slot(slots, prints[row])
        if not slots[slot, 1]:
            if 2 * count >= len(slots):
                return np.int64(row), count
            slots[slot, 0], slots[slot, 1], first_rows[count] = prints[row], count + 2, row
            count += 1
        codes[row] = slots[slot, 1] - 2
    return len(prints), count
