"""The inner loops of the value sketch. A bucket's key is the bits of its values, less the dropped ones.

Unsigned indices spare Numba its test for negative ones.
"""

from typing import NamedTuple, cast

import numpy as np

from posteriori.data.sources.table import LARGEST
from posteriori.runtime.jit import inlined, kernel
from posteriori.runtime.lanes import prefetch
from posteriori.runtime.records import Array

STRIP = 8  # columns that share a cache line are read together
_FIRST_VALUE, _DEVIATIONS, _WEIGHTS = range(3)  # what a bucket holds while it is being filled
_SLOT_BITS = 16  # enough for four slots a bucket at the largest cap
_SPREADER = 0x9E3779B97F4A7C15  # 2**64 over the golden ratio, for Knuth's multiplicative hash
_BLOCK = 512  # rows whose buckets are found together
_ROWS_AHEAD = 24
# Numba would compile a kernel that is passed a plain 0 once more, just for that value.
_ZERO = cast(int, np.int64(0))


class Buckets(NamedTuple):
    """The buckets of some columns, end to end."""

    lengths: Array
    dropped_bits: Array
    keys: Array
    values: Array
    weights: Array  # (buckets, classes)

    @classmethod
    def with_room(cls, column_count: int, bucket_count: int, class_count: int) -> "Buckets":
        lengths, dropped_bits = np.zeros((2, column_count), np.int64)
        keys = np.empty(bucket_count, np.uint64)
        return cls(lengths, dropped_bits, keys, np.empty(bucket_count), np.empty((bucket_count, class_count)))

    def trimmed(self) -> "Buckets":
        count = self.lengths.sum()
        return self._replace(keys=self.keys[:count], values=self.values[:count], weights=self.weights[:count])


class Side(NamedTuple):
    """One of two sketches to merge. Column ``j`` has the buckets ``starts[j]`` up to ``stops[j]``."""

    starts: Array
    stops: Array
    dropped_bits: Array
    keys: Array
    values: Array
    weights: Array  # (classes, buckets)


class _BucketTable(NamedTuple):
    """A hash table of one column's buckets, in the order in which they were met."""

    slots: Array  # a bucket's number, or -1
    keys: Array
    sums: Array


def of_strip(strip: Array, labels: Array, weights: Array, class_count: int, cap: int) -> Buckets:
    """The buckets of each row of ``strip``, which is one column of the table."""
    room = min(cap + cap // 4, strip.shape[1]) + 1  # some to spare, so that coarsening is rare
    slot_count = 1 << min(_SLOT_BITS, (4 * room).bit_length())
    table = _BucketTable(
        np.empty(slot_count, np.int16), np.empty(room, np.uint64), np.empty((room, _WEIGHTS + class_count))
    )
    out = Buckets.with_room(len(strip), len(strip) * room, class_count)
    _of_strip(strip, labels, weights, cap, table, np.empty((2, room), np.int64), out)
    return out.trimmed()


def merge(left: Side, right: Side, cap: int) -> Buckets:
    out = Buckets.with_room(len(left.starts), len(left.keys) + len(right.keys), len(left.weights))
    _merge(left, right, cap, out)
    return out.trimmed()


def bounds(keys: Array, dropped_bits: Array) -> tuple[Array, Array]:
    """The least and the greatest value that each bucket can hold."""
    dropped = dropped_bits.astype(np.uint64)
    lowest = keys << dropped
    highest = lowest | (np.uint64(1) << dropped) - np.uint64(1)
    return _values_of(lowest), _values_of(highest)


def _values_of(keys: Array) -> Array:
    """The inverse of ``_key``."""
    sign = np.uint64(1 << 63)
    return np.where(keys & sign, keys ^ sign, ~keys).view(np.float64)


@inlined
def _key(value: float) -> np.uint64:
    """Flipping the sign bit of a positive float, and every bit of a negative one, makes them sort as integers."""
    bits = np.float64(value).view(np.int64)
    return np.uint64(bits ^ (bits >> 63 | -1 << 63))


@kernel
def transpose(values: Array, weights: Array, strip: Array, left: int, top: int) -> bool:
    """Copy into ``strip``, with NaN for rows of weight 0. Returns whether no value is too large."""
    is_sound = True
    for row in range(len(values)):
        prefetch(values, row + _ROWS_AHEAD, 0)
        prefetch(values, row + _ROWS_AHEAD, STRIP - 1)
        for column in range(values.shape[1]):
            value = values[row, column] + 0.0 if weights[row] else np.nan  # adding 0 turns -0 into 0
            is_sound &= not abs(value) > LARGEST
            strip[np.uint64(left + column), np.uint64(top + row)] = value
    return is_sound


@kernel
def _of_strip(
    strip: Array, labels: Array, weights: Array, cap: int, table: _BucketTable, spare: Array, out: Buckets
) -> None:
    """Hash values into buckets, and coarsen those whenever they run out."""
    start = _ZERO
    for column in range(len(strip)):
        row = count = _ZERO
        while row < strip.shape[1]:
            _load(out, start, count, table)
            row, count = _fill(strip[column], labels, weights, row, out.dropped_bits[column], table, count)
            _unload(table, _sorting_order(table.keys, count, spare), out, start)
            count = _coarsen(out, column, start, count, cap)
        start += count


@inlined
def _slot(slots: Array, keys: Array, key: np.uint64) -> np.uint64:
    """The slot that holds this key's bucket, or the empty one where it belongs."""
    mask = np.uint64(len(slots) - 1)
    slot = (key * np.uint64(_SPREADER)) >> np.uint64(64 - _SLOT_BITS) & mask
    while slots[slot] >= 0 and keys[np.uint16(slots[slot])] != key:
        slot = (slot + np.uint64(1)) & mask
    return slot


@kernel
def _load(source: Buckets, start: int, count: int, table: _BucketTable) -> None:
    """Start the table afresh from the column's buckets so far."""
    slots, keys, sums = table
    for slot in range(len(slots)):
        slots[slot] = -1
    for bucket in range(count):
        keys[bucket] = source.keys[start + bucket]
        sums[bucket, _FIRST_VALUE] = source.values[start + bucket]
        sums[bucket, _DEVIATIONS] = 0
        for label in range(source.weights.shape[1]):
            sums[bucket, _WEIGHTS + label] = source.weights[start + bucket, label]
        slots[_slot(slots, keys, keys[bucket])] = bucket


@kernel
def _fill(
    numbers: Array, labels: Array, weights: Array, start: int, dropped: int, table: _BucketTable, count: int
) -> tuple[int, int]:
    """Add rows from ``start`` until they end or the buckets run out. Returns the next row and the buckets used."""
    slots, keys, sums = table
    found_buckets, found_rows = np.empty(_BLOCK, np.uint16), np.empty(_BLOCK, np.uint64)
    while start < len(numbers) and count < len(keys):
        # Finding a block's buckets before adding to any keeps each search from waiting on the last addition.
        stop = min(start + min(_BLOCK, len(keys) - count), len(numbers))
        found = 0
        for row in range(np.uint64(start), np.uint64(stop)):
            value = numbers[row]
            if value != value:
                continue
            key = _key(value) >> np.uint64(dropped)
            slot = _slot(slots, keys, key)
            if slots[slot] < 0:
                slots[slot], keys[count] = count, key
                sums[count, _FIRST_VALUE] = value
                for place in range(_DEVIATIONS, sums.shape[1]):
                    sums[count, place] = 0
                count += 1
            found_buckets[found], found_rows[found] = slots[slot], row
            found += 1
        for place in range(found):
            bucket, row = found_buckets[place], found_rows[place]
            sums[bucket, _DEVIATIONS] += weights[row] * (numbers[row] - sums[bucket, _FIRST_VALUE])
            sums[bucket, np.uint32(_WEIGHTS + labels[row])] += weights[row]
        start = stop
    return start, count


@kernel
def _unload(table: _BucketTable, order: Array, out: Buckets, start: int) -> None:
    """Write the table's buckets out in this order, each with the mean of its values."""
    _, keys, sums = table
    for place in range(len(order)):
        bucket = order[place]
        weight = 0.0
        for label in range(out.weights.shape[1]):
            out.weights[start + place, label] = sums[bucket, _WEIGHTS + label]
            weight += sums[bucket, _WEIGHTS + label]
        out.keys[start + place] = keys[bucket]
        out.values[start + place] = sums[bucket, _FIRST_VALUE] + sums[bucket, _DEVIATIONS] / weight


@kernel
def _sorting_order(keys: Array, count: int, spare: Array) -> Array:
    """A radix sort of the first keys, by bytes from the lowest, which skips the bytes in which all agree."""
    order, next_order = spare[0], spare[1]
    starts = np.empty(257, np.int64)
    varying_bits = np.uint64(0)
    for bucket in range(count):
        order[bucket] = bucket
        varying_bits |= keys[bucket] ^ keys[0]
    for shift in range(np.uint64(0), np.uint64(64), np.uint64(8)):
        if not np.uint8(varying_bits >> shift):
            continue
        for byte in range(257):
            starts[byte] = 0
        for bucket in range(count):
            starts[np.uint8(keys[bucket] >> shift) + 1] += 1
        for byte in range(256):
            starts[byte + 1] += starts[byte]
        for place in range(count):
            digit = np.uint8(keys[order[place]] >> shift)
            next_order[starts[digit]] = order[place]
            starts[digit] += 1
        order, next_order = next_order, order
    return order[:count]


@kernel
def _bits_to_drop(keys: Array, cap: int) -> int:
    """The fewest low bits whose loss leaves at most ``cap`` distinct keys. The keys must be sorted."""
    if len(keys) <= cap:
        return 0
    joined_by = np.zeros(65, np.int64)  # how many neighbours first become equal when so many bits are dropped
    for bucket in range(1, len(keys)):
        difference = keys[bucket] ^ keys[bucket - 1]
        highest_bit = 0
        for step in (32, 16, 8, 4, 2, 1):  # a binary search without branches
            moved = step * (difference >> np.uint64(step) != 0)
            difference >>= np.uint64(moved)
            highest_bit += moved
        joined_by[highest_bit + (difference != 0)] += 1
    distinct, bits = len(keys) - joined_by[0], 0
    while distinct > cap:
        bits += 1
        distinct -= joined_by[bits]
    return bits


@kernel
def _coarsen(out: Buckets, column: int, start: int, length: int, cap: int) -> int:
    """Drop bits from one column's sorted keys until they fit, and join equal ones. Returns how many remain."""
    keys, values, weights = out.keys, out.values, out.weights
    bits = _bits_to_drop(keys[start : start + length], cap)
    last, last_weight = start - 1, 0.0  # the bucket that is being written
    for bucket in range(start, start + length):
        key = keys[bucket] >> np.uint64(bits)
        joins_last = last >= start and keys[last] == key
        if not joins_last:
            last, last_weight = last + 1, 0.0
            keys[last], values[last] = key, values[bucket]
        weight = 0.0
        for label in range(weights.shape[1]):
            weight += weights[bucket, label]
            weights[last, label] = weights[bucket, label] + (weights[last, label] if joins_last else 0.0)
        last_weight += weight
        values[last] += (values[bucket] - values[last]) * (weight / last_weight)
    out.dropped_bits[column] += bits
    out.lengths[column] = last + 1 - start
    return out.lengths[column]


@kernel
def _merge(left: Side, right: Side, cap: int, out: Buckets) -> None:
    """Interleave each column's buckets in order, at the coarser side's precision, and then join equal keys."""
    start = _ZERO
    for column in range(len(out.lengths)):
        out.dropped_bits[column] = max(left.dropped_bits[column], right.dropped_bits[column])
        left_shift = np.uint64(out.dropped_bits[column] - left.dropped_bits[column])
        right_shift = np.uint64(out.dropped_bits[column] - right.dropped_bits[column])
        i, j = left.starts[column], right.starts[column]
        left_stop, right_stop = left.stops[column], right.stops[column]
        length = left_stop - i + right_stop - j
        for place in range(start, start + length):
            if j == right_stop or (
                i < left_stop and left.keys[i] >> left_shift <= right.keys[j] >> right_shift
            ):
                out.keys[place], out.values[place] = left.keys[i] >> left_shift, left.values[i]
                for label in range(len(left.weights)):
                    out.weights[place, label] = left.weights[label, i]
                i += 1
            else:
                out.keys[place], out.values[place] = right.keys[j] >> right_shift, right.values[j]
                for label in range(len(right.weights)):
                    out.weights[place, label] = right.weights[label, j]
                j += 1
        start += _coarsen(out, column, start, length, cap)
