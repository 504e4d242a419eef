"""The inner loops of the value sketch. A bucket's key is the bits of its values, less the dropped ones."""

from typing import Any, NamedTuple

import numpy as np

from posteriori.data.sources.table import LARGEST
from posteriori.runtime.jit import inlined, kernel
from posteriori.runtime.lanes import prefetch
from posteriori.runtime.records import Array

STRIP = 8  # columns that share a cache line are read together
_FIRST_VALUE, _DEVIATIONS, _WEIGHTS = range(3)  # what a bucket holds while it is being filled
_SLOT_BITS = 16
_BLOCK = 512
# Numba would compile a kernel that is passed a plain 0 once more, just for that value.
_ZERO: Any = np.int64(0)


class Buckets(NamedTuple):
    """The buckets of some columns, end to end."""

    lengths: Array
    dropped_bits: Array
    keys: Array
    values: Array
    weights: Array  # (buckets, classes)

    @classmethod
    def with_room(cls, columns: int, count: int, classes: int) -> "Buckets":
        lengths, dropped_bits = np.zeros((2, columns), np.int64)
        return cls(
            lengths, dropped_bits, np.empty(count, np.uint64), np.empty(count), np.empty((count, classes))
        )

    def trimmed(self) -> "Buckets":
        count = self.lengths.sum()
        return self._replace(keys=self.keys[:count], values=self.values[:count], weights=self.weights[:count])


def of_strip(strip: Array, labels: Array, weights: Array, classes: int, cap: int) -> Buckets:
    """The buckets of each row of ``strip``, which is one column of the table."""
    room = min(cap + cap // 4, strip.shape[1]) + 1
    out = Buckets.with_room(len(strip), len(strip) * room, classes)
    slots = np.empty(1 << min(_SLOT_BITS, (4 * room).bit_length()), np.int16)
    table = slots, np.empty(room, np.uint64), np.empty((room, _WEIGHTS + classes))
    _of_strip(strip, labels, weights, cap, table, np.empty((2, room), np.int64), out)
    return out.trimmed()


def merge(left: Any, right: Any, cap: int) -> Buckets:
    """Each side is the start, stop and dropped bits of each column, then keys, values and weights by class."""
    out = Buckets.with_room(len(left[0]), len(left[3]) + len(right[3]), len(left[5]))
    _merge(left, right, cap, out)
    return out.trimmed()


@kernel
def transpose(values: Array, weights: Array, strip: Array, left: int, top: int) -> bool:
    """Copy into ``strip``, with blanks for rows of weight 0. Returns whether no value is too large."""
    sound = True
    for row in range(len(values)):
        prefetch(values, row + 24, 0)
        prefetch(values, row + 24, STRIP - 1)
        for column in range(values.shape[1]):
            value = values[row, column] + 0.0 if weights[row] else np.nan  # adding 0 turns -0 into 0
            sound &= not abs(value) > LARGEST
            strip[np.uint64(left + column), np.uint64(top + row)] = value
    return sound


@kernel
def _of_strip(
    strip: Array, labels: Array, weights: Array, cap: int, table: Any, spare: Array, out: Buckets
) -> None:
    """Hash values into buckets, and coarsen those whenever they run out."""
    start = _ZERO
    for column in range(len(strip)):
        row = count = _ZERO
        while row < strip.shape[1]:
            _load(out, start, count, table)
            row, count = _fill(strip[column], labels, weights, row, out.dropped_bits[column], table, count)
            _unload(table, _order(table[1], count, spare), out, start)
            count = _coarsen(out, column, start, count, cap)
        start += count


@inlined
def _key(value: float) -> Any:
    """Flipping the sign bit of a positive float, and every bit of a negative one, makes them sort as integers."""
    bits = np.float64(value).view(np.int64)
    return np.uint64(bits ^ (bits >> 63 | -1 << 63))


@inlined
def _slot(slots: Array, keys: Array, key: Any) -> Any:
    """The slot that holds this key's bucket, or the empty one where it belongs."""
    mask = np.uint64(len(slots) - 1)
    slot = (key * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(64 - _SLOT_BITS) & mask
    while slots[slot] >= 0 and keys[np.uint16(slots[slot])] != key:
        slot = (slot + np.uint64(1)) & mask
    return slot


@kernel
def _load(source: Buckets, start: int, count: int, table: Any) -> None:
    slots, keys, sums = table
    for slot in range(len(slots)):
        slots[slot] = -1
    for at in range(count):
        keys[at], sums[at, _FIRST_VALUE] = source.keys[start + at], source.values[start + at]
        sums[at, _DEVIATIONS] = 0
        for label in range(source.weights.shape[1]):
            sums[at, _WEIGHTS + label] = source.weights[start + at, label]
        slots[_slot(slots, keys, keys[at])] = at


@kernel
def _fill(
    numbers: Array, labels: Array, weights: Array, row: int, dropped: int, table: Any, count: int
) -> tuple[int, int]:
    """Add rows from ``row`` on until they end or the buckets run out. Returns the next row and the buckets used."""
    slots, keys, sums = table
    found, found_rows = np.empty(_BLOCK, np.uint16), np.empty(_BLOCK, np.uint64)
    while row < len(numbers) and count < len(keys):
        # Finding a block's buckets before adding to any keeps each search from waiting on the last addition.
        stop, known = min(row + min(_BLOCK, len(keys) - count), len(numbers)), 0
        for own in range(np.uint64(row), np.uint64(stop)):
            value = numbers[own]
            if value != value:
                continue
            key = _key(value) >> np.uint64(dropped)
            slot = _slot(slots, keys, key)
            if slots[slot] < 0:
                slots[slot], keys[count], sums[count, _FIRST_VALUE] = count, key, value
                for place in range(_DEVIATIONS, sums.shape[1]):
                    sums[count, place] = 0
                count += 1
            found[known], found_rows[known] = slots[slot], own
            known += 1
        for place in range(known):
            at, own = found[place], found_rows[place]
            sums[at, _DEVIATIONS] += weights[own] * (numbers[own] - sums[at, _FIRST_VALUE])
            sums[at, np.uint32(_WEIGHTS + labels[own])] += weights[own]
        row = stop
    return row, count


@kernel
def _unload(table: Any, order: Array, out: Buckets, start: int) -> None:
    _, keys, sums = table
    for place in range(len(order)):
        at, total = order[place], 0.0
        for label in range(out.weights.shape[1]):
            out.weights[start + place, label] = sums[at, _WEIGHTS + label]
            total += sums[at, _WEIGHTS + label]
        out.keys[start + place] = keys[at]
        out.values[start + place] = sums[at, _FIRST_VALUE] + sums[at, _DEVIATIONS] / total


@kernel
def _order(keys: Array, count: int, spare: Array) -> Array:
    """The order that sorts the first keys, by bytes from the lowest, skipping those in which all agree."""
    order, other, starts, varying = spare[0], spare[1], np.empty(257, np.int64), np.uint64(0)
    for at in range(count):
        order[at] = at
        varying |= keys[at] ^ keys[0]
    for shift in range(np.uint64(0), np.uint64(64), np.uint64(8)):
        if np.uint8(varying >> shift):
            for byte in range(257):
                starts[byte] = 0
            for at in range(count):
                starts[np.uint8(keys[at] >> shift) + 1] += 1
            for byte in range(256):
                starts[byte + 1] += starts[byte]
            for place in range(count):
                own = np.uint8(keys[order[place]] >> shift)
                other[starts[own]] = order[place]
                starts[own] += 1
            order, other = other, order
    return order[:count]


@kernel
def _bits_to_drop(keys: Array, cap: int) -> int:
    """The fewest low bits whose loss leaves at most ``cap`` distinct keys. The keys must be sorted."""
    if len(keys) <= cap:
        return 0
    parted_at = np.zeros(65, np.int64)  # neighbours, by the length of the low bits in which they differ
    for at in range(1, len(keys)):
        difference, length = keys[at] ^ keys[at - 1], 0
        for step in (32, 16, 8, 4, 2, 1):
            moved = step * (difference >> np.uint64(step) != 0)
            difference >>= np.uint64(moved)
            length += moved
        parted_at[length + (difference != 0)] += 1
    distinct, bits = len(keys) - parted_at[0], 0
    while distinct > cap:
        bits += 1
        distinct -= parted_at[bits]
    return bits


@kernel
def _coarsen(out: Buckets, column: int, start: int, length: int, cap: int) -> int:
    """Drop bits from one column's sorted keys until they fit, and join equal ones. Returns how many remain."""
    keys, values, weights = out.keys, out.values, out.weights
    bits, last, held = _bits_to_drop(keys[start : start + length], cap), start - 1, 0.0
    for at in range(start, start + length):
        key, weight = keys[at] >> np.uint64(bits), 0.0
        joins = last >= start and keys[last] == key
        if not joins:
            last, held = last + 1, 0.0
            keys[last], values[last] = key, values[at]
        for label in range(weights.shape[1]):
            weight += weights[at, label]
            weights[last, label] = weights[at, label] + (weights[last, label] if joins else 0.0)
        held += weight
        values[last] += (values[at] - values[last]) * (weight / held)
    out.dropped_bits[column] += bits
    out.lengths[column] = last + 1 - start
    return out.lengths[column]


@kernel
def _merge(left: Any, right: Any, cap: int, out: Buckets) -> None:
    left_start, left_stop, left_dropped, left_keys, left_values, left_weights = left
    right_start, right_stop, right_dropped, right_keys, right_values, right_weights = right
    start = _ZERO
    for column in range(len(out.lengths)):
        out.dropped_bits[column] = max(left_dropped[column], right_dropped[column])
        left_more = np.uint64(out.dropped_bits[column] - left_dropped[column])
        right_more = np.uint64(out.dropped_bits[column] - right_dropped[column])
        i, j = left_start[column], right_start[column]
        length = left_stop[column] - i + right_stop[column] - j
        for at in range(start, start + length):
            if j == right_stop[column] or (
                i < left_stop[column] and left_keys[i] >> left_more <= right_keys[j] >> right_more
            ):
                out.keys[at], out.values[at] = left_keys[i] >> left_more, left_values[i]
                for label in range(len(left_weights)):
                    out.weights[at, label] = left_weights[label, i]
                i += 1
            else:
                out.keys[at], out.values[at] = right_keys[j] >> right_more, right_values[j]
                for label in range(len(right_weights)):
                    out.weights[at, label] = right_weights[label, j]
                j += 1
        start += _coarsen(out, column, start, length, cap)
