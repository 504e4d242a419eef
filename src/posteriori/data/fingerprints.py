"""64-bit fingerprints of categories and words, so that none has to become a Python object.

Two values with one fingerprint are taken to be the same. Among the five million categories that a column may
have, the chance that this happens to any pair is under one in a million. Fingerprints are never saved.
"""

from typing import Any

import numpy as np
import pyarrow as pa
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from posteriori.runtime.jit import inlined, kernel
from posteriori.runtime.records import Array

MISSING_FINGERPRINT = np.uint64(0)  # of a null, an empty string and NaN
PADDING = 16  # spare bytes after a text, which is read sixteen bytes at a time whatever its length

# Row n holds two masks, which between them keep the first n of sixteen bytes.
_FIRST_BYTES = (np.uint8(255) * np.tri(17, 16, -1, np.uint8)).view(np.uint64)
# Odd numbers whose bits have no pattern. The salts hold a byte that UTF-8 never has, so no text can cancel them.
_FIRST_SALT = np.uint64(0xFF3779B97F4A7C15)
_SECOND_SALT = np.uint64(0xFE58476D1CE4E5B9)
_MULTIPLIER = np.uint64(0xD6E8FEB86659FD93)


def eight_at_a_time(text: Array) -> Array:
    """A view of bytes in which item ``i`` is ``text[i : i + 8]`` as one little-endian number."""
    return np.ndarray(len(text) - 7, np.uint64, text, strides=(1,))


def span_fingerprints(text: Array, starts: Array, stops: Array) -> Array:
    """The fingerprint of each ``text[starts[i] : stops[i]]``. ``PADDING`` bytes must follow every span."""
    fingerprints = np.empty(len(starts), np.uint64)
    _hash_spans(eight_at_a_time(text), starts, stops, fingerprints)
    return fingerprints


def string_fingerprints(strings: pa.Array) -> Array:
    """The fingerprints of a ``string`` or ``large_string`` array."""
    text, offsets = string_buffers(strings)
    fingerprints = _fingerprints_end_to_end(text, offsets)
    if strings.null_count:
        fingerprints *= _validity(strings)
    return fingerprints


def fixed_width_fingerprints(strings: Array) -> Array:
    """The fingerprints of NumPy's fixed-width strings, which are comparable only within one array."""
    width = strings.itemsize
    text = np.ascontiguousarray(strings).view(np.uint8)
    fingerprints = _fingerprints_end_to_end(text, width * np.arange(len(strings) + 1))
    empty_string = _fingerprints_end_to_end(np.zeros(width, np.uint8), np.array([0, width]))
    fingerprints[fingerprints == empty_string] = MISSING_FINGERPRINT
    return fingerprints


def number_fingerprints(numbers: Array) -> Array:
    """The fingerprints of numbers, in which 1, 1.0 and True are alike."""
    if numbers.dtype.kind != "f":
        return _scrambled(numbers.astype(np.int64))
    numbers = numbers.astype(np.float64, copy=False)
    is_whole = (numbers == np.floor(numbers)) & (np.abs(numbers) < 2.0**63)
    as_integers = np.where(is_whole, numbers, 0).astype(np.int64)
    fingerprints = _scrambled(np.where(is_whole, as_integers, numbers.view(np.int64)))
    fingerprints[np.isnan(numbers)] = MISSING_FINGERPRINT
    return fingerprints


def string_buffers(strings: pa.Array) -> tuple[Array, Array]:
    """The UTF-8 bytes behind an Arrow array, and where each string starts in them and the last one stops."""
    _, offset_buffer, text_buffer = strings.buffers()
    text = np.frombuffer(text_buffer or b"", np.uint8)
    if not len(strings):
        return text, np.zeros(1, np.int64)
    stored = np.dtype(np.int64 if pa.types.is_large_string(strings.type) else np.int32)
    offsets = np.frombuffer(offset_buffer, stored, len(strings) + 1, stored.itemsize * strings.offset)
    return text, offsets.astype(np.int64, copy=False)


def padded(text: Array) -> Array:
    """A copy of the bytes with ``PADDING`` after them."""
    return np.concatenate([text, np.zeros(PADDING, np.uint8)])


def _fingerprints_end_to_end(text: Array, offsets: Array) -> Array:
    """The fingerprints of strings that lie end to end in a buffer that may have no padding."""
    fingerprints = np.empty(len(offsets) - 1, np.uint64)
    # All but the last few strings are padded by those that follow. These few are read from a padded copy.
    safe = int(offsets[1:].searchsorted(len(text) - PADDING))
    if safe:
        _hash_end_to_end(text, offsets[: safe + 1], fingerprints[:safe])
    if safe < len(fingerprints):
        rest = padded(text[offsets[safe] : offsets[-1]])
        _hash_end_to_end(rest, offsets[safe:] - offsets[safe], fingerprints[safe:])
    return fingerprints


def _hash_end_to_end(text: Array, offsets: Array, fingerprints: Array) -> None:
    eights = eight_at_a_time(text)
    # Only some of Arrow's buffers are writable, and Numba would compile a version for each combination.
    eights.flags.writeable = offsets.flags.writeable = False
    _hash_spans(eights, offsets[:-1], offsets[1:], fingerprints)


def _validity(strings: pa.Array) -> Array:
    """1 for each string and 0 for each null."""
    first_byte, first_bit = divmod(strings.offset, 8)
    bitmap = np.frombuffer(strings.buffers()[0], np.uint8)[first_byte:]
    return np.unpackbits(bitmap, count=first_bit + len(strings), bitorder="little")[first_bit:]


def _scrambled(integers: Array) -> Array:
    """Each step is one to one, and the first keeps 0 apart from a missing value."""
    fingerprints = (integers.view(np.uint64) ^ _FIRST_SALT) * _MULTIPLIER
    fingerprints ^= fingerprints >> np.uint64(32)
    return fingerprints


@intrinsic
def _folded_product(_: Any, left: Any, right: Any) -> Any:
    """The upper half of the 128-bit product, xor the lower half: the mixing step of Wang Yi's wyhash.

    Numba has no wide product, and mixing with 64-bit ones takes 1.3 to 1.7 times as long.
    """

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        wide, narrow = ir.IntType(128), ir.IntType(64)
        product = builder.mul(*(builder.zext(argument, wide) for argument in arguments))
        upper = builder.lshr(product, wide(64))
        return builder.trunc(builder.xor(product, upper), narrow)

    return types.uint64(types.uint64, types.uint64), build


@inlined
def _absorb(state: np.uint64, first: np.uint64, second: np.uint64) -> np.uint64:
    """The state after sixteen more bytes."""
    return _folded_product(first ^ _FIRST_SALT, second ^ _SECOND_SALT ^ state)


@kernel
def _hash_spans(eights: Array, starts: Array, stops: Array, fingerprints: Array) -> None:
    # Positions are unsigned, which spares Numba's check for a negative index.
    eight, sixteen = np.uint64(8), np.uint64(16)
    for span in range(len(starts)):
        position, stop = np.uint64(starts[span]), np.uint64(stops[span])
        state = (stop - position) * _MULTIPLIER
        while stop - position > sixteen:
            state = _absorb(state, eights[position], eights[position + eight])
            position += sixteen
        # Most words fit in sixteen bytes, and reading that many whatever the length spares a branch.
        remaining = stop - position
        first = eights[position] & _FIRST_BYTES[remaining, 0]
        second = eights[position + eight] & _FIRST_BYTES[remaining, 1]
        fingerprint = _folded_product(_absorb(state, first, second), _MULTIPLIER)
        fingerprints[span] = fingerprint if remaining else MISSING_FINGERPRINT
