"""The values of each column with their weight in each class: exact up to a cap, and bucketed past it.

Past the cap, low mantissa bits are dropped until the occupied buckets fit, and each bucket keeps its
mean. A merge coarsens to the coarser side, so the result does not depend on order or chunking.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated

import numpy as np

from posteriori.data.labels import LabelledBatch
from posteriori.data.sources.table import TILE_CELLS
from posteriori.encoding.cells import Bins
from posteriori.runtime.records import Array, Names, checked_end, offsets_of, union
from posteriori.summaries import buckets
from posteriori.summaries.cell_counts import CellCounts
from posteriori.summaries.summary import Summary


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
    def of(cls, rows: LabelledBatch, columns: Names) -> "Sketch":
        table, classes, parts = rows.table, len(rows.classes), []
        cap, width = cap_for(classes), max(buckets.STRIP, TILE_CELLS // len(table))
        strip = np.empty((min(width, len(columns)), len(table)))
        for left in range(0, len(columns), width):
            names = columns[left : left + width]
            for at, own, values in table.numbers(names):
                if not buckets.transpose(values, rows.weights[at], strip, own.start, at.start):
                    table.check_numbers(columns, weights=rows.weights)
            parts.append(buckets.of_strip(strip[: len(names)], rows.labels, rows.weights, classes, cap))
        return cls._joined(columns, parts)

    @classmethod
    def empty(cls, columns: Names, class_count: int) -> "Sketch":
        offsets = np.zeros(len(columns) + 1, np.int64)
        keys, values, weights = np.zeros(0, np.uint64), np.zeros(0), np.zeros((class_count, 0))
        return cls(columns, offsets, offsets[1:], keys, values, weights)

    @classmethod
    def _joined(cls, columns: Names, parts: Sequence[buckets.Buckets]) -> "Sketch":
        lengths, dropped, keys, values, weights = map(np.concatenate, zip(*parts, strict=True))
        return cls(columns, offsets_of(lengths), dropped, keys, values, np.ascontiguousarray(weights.T))

    def merge(self, other: "Sketch") -> "Sketch":
        columns, places = union(self.columns, other.columns)
        sides = self._side(np.arange(len(self.columns)), len(columns)), other._side(places, len(columns))
        return self._joined(columns, [buckets.merge(*sides, cap_for(len(self.weights)))])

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
        arrays = self.keys[own], self.values[own], np.ascontiguousarray(self.weights[:, own])
        return Sketch(self.columns[at], offsets - offsets[0], self.dropped_bits[at], *arrays)

    def binned(self, bins: Bins) -> CellCounts:
        cells = np.concatenate([bins.cells_of(term, values) for term, (values, _) in enumerate(self)])
        counts = [np.bincount(cells, own, bins.offsets[-1]) for own in self.weights]
        return CellCounts(bins, np.array(counts, np.float64))

    def class_weights(self) -> Array:
        """The weight of the known values, of shape (classes, columns)."""
        totals = np.zeros((len(self.weights), len(self.columns)))
        if len(occupied := np.diff(self.offsets).nonzero()[0]):
            totals[:, occupied] = np.add.reduceat(self.weights, self.offsets[occupied], axis=1)
        return totals
