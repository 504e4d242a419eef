"""The values of each column with their weight in each class: exact up to a cap, and bucketed past it.

Past the cap, low mantissa bits are dropped until the occupied buckets fit, and each bucket keeps its
mean. A merge coarsens to the coarser side, so the result does not depend on order or chunking.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Any

import numpy as np

from posteriori.data.labels import Labelled
from posteriori.data.table import LARGEST, TILE_CELLS
from posteriori.encoding.cells import Bins
from posteriori.runtime.jit import inlined, kernel
from posteriori.runtime.lanes import prefetch
from posteriori.runtime.records import Array, Names, checked_end, offsets_of, union
from posteriori.summaries.cell_counts import CellCounts
from posteriori.summaries.summary import Summary

_SIGN = np.uint64(1 << 63)
_STRIP = 8  # columns that share a cache line are read together


def cap_for(class_count: int) -> int:
    """The most buckets a column may have. Many classes get fewer, to bound the memory."""
    return max(512, min(8192, 2**18 // max(1, class_count)))


class Sketch(Summary):
    """Column ``j`` has the buckets ``offsets[j]`` up to ``offsets[j + 1]``, in rising order."""

    columns: Names
    offsets: Array
    dropped_bits: Annotated[Array, "columns"]
    keys: Annotated[Array, "buckets"]
    values: Annotated[Array, "buckets"]
    weights: Annotated[Array, "classes buckets"]

    def sizes(self) -> Mapping[str, int]:
        return {"columns": len(self.columns), "buckets": checked_end(self.offsets, len(self.columns))}

    @classmethod
    def of(cls, rows: Labelled, columns: Names) -> "Sketch":
        table, classes, parts = rows.table, len(rows.classes), []
        width = max(_STRIP, TILE_CELLS // len(table))
        strip = np.empty((min(width, len(columns)), len(table)))
        for left in range(0, len(columns), width):
            names = columns[left : left + width]
            for at, own, values in table.numbers(names):
                if not _transpose(values, rows.weights[at], strip, own.start, at.start):
                    table.check_numbers(columns, weights=rows.weights)
            parts.append(_sketch(strip[: len(names)], rows.labels, rows.weights, classes, cap_for(classes)))
        return cls._joined(columns, parts)

    @classmethod
    def empty(cls, columns: Names, class_count: int) -> "Sketch":
        offsets = np.zeros(len(columns) + 1, np.int64)
        return cls(
            columns, offsets, offsets[1:], np.zeros(0, np.uint64), np.zeros(0), np.zeros((class_count, 0))
        )

    @classmethod
    def _joined(cls, columns: Names, parts: Sequence[tuple[Array, ...]]) -> "Sketch":
        lengths, dropped, keys, values, weights = (
            np.concatenate(arrays) for arrays in zip(*parts, strict=True)
        )
        return cls(columns, offsets_of(lengths), dropped, keys, values, np.ascontiguousarray(weights.T))

    def merge(self, other: "Sketch") -> "Sketch":
        columns, places = union(self.columns, other.columns)
        sides = self._side(np.arange(len(self.columns)), len(columns)), other._side(places, len(columns))
        return self._joined(columns, [_merge(*sides, cap_for(len(self.weights)))])

    def _side(self, places: Array, count: int) -> tuple[Array, ...]:
        start, stop, dropped = np.zeros((3, count), np.int64)
        start[places], stop[places], dropped[places] = self.offsets[:-1], self.offsets[1:], self.dropped_bits
        return start, stop, dropped, self.keys, self.values, self.weights

    def __iter__(self) -> Iterator[tuple[Array, Array]]:
        """Each column's values, and their weights by class."""
        for start, stop in zip(self.offsets, self.offsets[1:], strict=False):
            yield self.values[start:stop], self.weights[:, start:stop]

    def part(self, at: slice) -> "Sketch":
        """Some neighbouring columns."""
        offsets = self.offsets[at.start : at.stop + 1]
        own = slice(offsets[0], offsets[-1])
        weights = np.ascontiguousarray(self.weights[:, own])
        return Sketch(
            self.columns[at],
            offsets - offsets[0],
            self.dropped_bits[at],
            self.keys[own],
            self.values[own],
            weights,
        )

    def binned(self, bins: Bins) -> CellCounts:
        every = np.concatenate([bins.cells_of(term, values) for term, (values, _) in enumerate(self)])
        return CellCounts(
            bins, np.array([np.bincount(every, own, bins.offsets[-1]) for own in self.weights], np.float64)
        )

    def class_weights(self) -> Array:
        """The weight of the known values, of shape (classes, columns)."""
        totals = np.zeros((len(self.weights), len(self.columns)))
        if len(occupied := np.diff(self.offsets).nonzero()[0]):
            totals[:, occupied] = np.add.reduceat(self.weights, self.offsets[occupied], axis=1)
        return totals


@kernel
def _transpose(values: Array, weights: Array, strip: Array, left: int, top: int) -> bool:
    sound = True
    for row in range(len(values)):
        prefetch(values, row + 24, 0)
        prefetch(values, row + 24, _STRIP - 1)
        for column in range(values.shape[1]):
            value = values[row, column] + 0.0 if weights[row] else np.nan  # adding 0 turns -0 into 0
            sound &= not abs(value) > LARGEST
            strip[np.uint64(left + column), np.uint64(top + row)] = value
    return sound


@inlined
def _key(bits: Any) -> Any:
    """The bits of a float, changed so that they sort as the floats do."""
    return ~bits if bits & _SIGN else bits | _SIGN


@inlined
def _slot(table: Array, keys: Array, key: Any) -> Any:
    mask = np.uint64(len(table) - 1)
    slot = (key * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(40) & mask
    while table[slot] >= 0 and keys[np.uint64(table[slot])] != key:
        slot = (slot + np.uint64(1)) & mask
    return slot


@kernel
def _bits_to_drop(keys: Array, cap: int) -> int:
    """The fewest low bits whose loss leaves at most ``cap`` distinct keys. The keys must be sorted."""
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
def _coarsen(keys: Array, values: Array, weights: Array, bits: int) -> int:
    """Drop bits from sorted keys and join the buckets that then match, in place. Returns how many remain."""
    count, held = 0, 0.0
    for at in range(len(keys)):
        key, weight = keys[at] >> np.uint64(bits), 0.0
        for label in range(weights.shape[1]):
            weight += weights[at, label]
        if count and keys[count - 1] == key:
            held += weight
            values[count - 1] += (values[at] - values[count - 1]) * (weight / held)
            for label in range(weights.shape[1]):
                weights[count - 1, label] += weights[at, label]
        else:
            keys[count], values[count], held = key, values[at], weight
            for label in range(weights.shape[1]):
                weights[count, label] = weights[at, label]
            count += 1
    return count


@kernel
def _order(keys: Array) -> Array:
    """The order that sorts the keys, by bytes from the lowest, skipping those in which all agree."""
    order, spare, varying = np.arange(len(keys)), np.empty(len(keys), np.int64), np.uint64(0)
    for key in keys:
        varying |= key ^ keys[0]
    for shift in range(0, 64, 8):
        if varying >> np.uint64(shift) & np.uint64(255):
            starts = np.zeros(257, np.int64)
            for key in keys:
                starts[(key >> np.uint64(shift) & np.uint64(255)) + np.uint64(1)] += 1
            for byte in range(256):
                starts[byte + 1] += starts[byte]
            for at in order:
                byte = keys[at] >> np.uint64(shift) & np.uint64(255)
                spare[starts[byte]] = at
                starts[byte] += 1
            order, spare = spare, order
    return order


@kernel
def _sketch(strip: Array, labels: Array, row_weights: Array, classes: int, cap: int) -> tuple[Array, ...]:
    """Hash the values of each row of ``strip`` into buckets, coarsening whenever there are too many."""
    room = min(cap + cap // 4, strip.shape[1]) + 1
    size = 8
    while size < 4 * room:
        size *= 2
    lengths, dropped = np.zeros(len(strip), np.int64), np.zeros(len(strip), np.int64)
    keys, values = np.empty(len(strip) * room, np.uint64), np.empty(len(strip) * room)
    weights = np.empty((len(strip) * room, classes))
    table, own_keys = np.empty(size, np.int16), np.empty(room, np.uint64)
    buckets = np.empty(
        (room, classes + 2)
    )  # a first value, the weighted deviations from it, the class weights
    used = 0
    for column in range(len(strip)):
        numbers, bits = strip[column], strip[column].view(np.uint64)
        row = count = 0
        while True:
            table[:] = -1
            for at in range(count):
                own_keys[at], buckets[at, 0], buckets[at, 1] = keys[used + at], values[used + at], 0.0
                for label in range(classes):
                    buckets[at, 2 + label] = weights[used + at, label]
                table[_slot(table, own_keys, own_keys[at])] = at
            row, count = _fill(
                numbers, bits, labels, row_weights, row, dropped[column], table, own_keys, buckets, count
            )
            for place, at in enumerate(_order(own_keys[:count])):
                total = 0.0
                for label in range(classes):
                    weights[used + place, label] = buckets[at, 2 + label]
                    total += buckets[at, 2 + label]
                keys[used + place], values[used + place] = (
                    own_keys[at],
                    buckets[at, 0] + buckets[at, 1] / total,
                )
            own = slice(used, used + count)
            if count > cap:
                more = _bits_to_drop(keys[own], cap)
                count = _coarsen(keys[own], values[own], weights[own], more)
                dropped[column] += more
            if row == len(numbers):
                break
        lengths[column] = count
        used += count
    return lengths, dropped, keys[:used], values[:used], weights[:used]


@kernel
def _fill(
    numbers: Array, bits: Array, labels: Array, weights: Array, first: int, dropped: int,
    table: Array, keys: Array, buckets: Array, count: int,
) -> tuple[Any, int]:  # fmt: skip
    """Add rows from ``first`` on until they end or the buckets run out. Returns the next row and the buckets used."""
    for row in range(np.uint64(first), np.uint64(len(numbers))):
        value = numbers[row]
        if value != value:
            continue
        key = _key(bits[row]) >> np.uint64(dropped)
        slot = _slot(table, keys, key)
        if table[slot] < 0:
            if count == len(keys):
                return np.int64(row), count
            table[slot], keys[count] = count, key
            buckets[count] = 0.0
            buckets[count, 0] = value
            count += 1
        at = np.uint64(table[slot])
        buckets[at, 1] += weights[row] * (value - buckets[at, 0])
        buckets[at, np.uint64(2 + labels[row])] += weights[row]
    return len(numbers), count


@kernel
def _merge(left: Any, right: Any, cap: int) -> tuple[Array, ...]:
    left_start, left_stop, left_dropped, left_keys, left_values, left_weights = left
    right_start, right_stop, right_dropped, right_keys, right_values, right_weights = right
    size, classes = len(left_keys) + len(right_keys), len(left_weights)
    keys, values, weights = np.empty(size, np.uint64), np.empty(size), np.empty((size, classes))
    lengths, dropped = np.zeros(len(left_start), np.int64), np.zeros(len(left_start), np.int64)
    used = 0
    for column in range(len(lengths)):
        bits = max(left_dropped[column], right_dropped[column])
        left_more, right_more = (
            np.uint64(bits - left_dropped[column]),
            np.uint64(bits - right_dropped[column]),
        )
        i, j = left_start[column], right_start[column]
        own = slice(used, used + left_stop[column] - i + right_stop[column] - j)
        for at in range(own.start, own.stop):
            if j == right_stop[column] or (
                i < left_stop[column] and left_keys[i] >> left_more <= right_keys[j] >> right_more
            ):
                keys[at], values[at] = left_keys[i] >> left_more, left_values[i]
                for label in range(classes):
                    weights[at, label] = left_weights[label, i]
                i += 1
            else:
                keys[at], values[at] = right_keys[j] >> right_more, right_values[j]
                for label in range(classes):
                    weights[at, label] = right_weights[label, j]
                j += 1
        more = _bits_to_drop(keys[own], cap)
        lengths[column], dropped[column] = _coarsen(keys[own], values[own], weights[own], more), bits + more
        used += lengths[column]
    return lengths, dropped, keys[:used], values[:used], weights[:used]
