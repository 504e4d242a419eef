"""The values of each column with their weight in each class: exact up to a cap, and bucketed past it.

Past the cap, low mantissa bits are dropped until the occupied buckets fit, and each bucket keeps its
mean. A merge coarsens to the coarser side, so the result does not depend on order or chunking.
"""

from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Annotated

import numpy as np

from posteriori.data.labels import LabelledBatch
from posteriori.data.sources.table import TILE_CELLS
from posteriori.encoding.cells import Bins
from posteriori.runtime.records import Array, Names, checked_end, offsets_of, union
from posteriori.summaries import buckets
from posteriori.summaries.cell_counts import CellCounts
from posteriori.summaries.summary import NotLearnt, Summary, check_size, remainder

_MOST_BUCKETS = 8192  # they are then typically 0.1% to 0.4% of their value wide
_FEWEST_BUCKETS = 512
_WEIGHTS_A_COLUMN = 2**18  # 2 MB
TELLING_SHARE = 1 / 16  # of the columns, after which their size foretells that of the rest


def cap_for(class_count: int) -> int:
    """The most buckets a column may have. Many classes get fewer, to bound the memory."""
    return max(_FEWEST_BUCKETS, min(_MOST_BUCKETS, _WEIGHTS_A_COLUMN // max(1, class_count)))


class Sketch(Summary):
    """Column ``j`` has the buckets ``offsets[j]`` up to ``offsets[j + 1]``, in rising order."""

    weighted_fields = ("weights",)

    columns: Names
    offsets: Array
    dropped_bits: Annotated[Array, "columns"]
    keys: Annotated[Array, "buckets"]
    values: Annotated[Array, "buckets"]
    weights: Annotated[Array, "classes buckets"]

    @property
    def numbers(self) -> Names:
        return self.columns

    def sizes(self) -> Mapping[str, int]:
        return {"columns": len(self.columns), "buckets": checked_end(self.offsets, len(self.columns))}

    # From rows

    @classmethod
    def of(cls, rows: LabelledBatch, columns: Names) -> "Sketch":
        table, class_count = rows.table, len(rows.classes)
        cap = cap_for(class_count)
        width = max(buckets.STRIP, TILE_CELLS // len(table))
        transposed = np.empty((min(width, len(columns)), len(table)))
        parts, bucket_count = [], 0
        for left in range(0, len(columns), width):
            names = columns[left : left + width]
            for run, strip, values in table.numbers(names):
                if not buckets.transpose(values, rows.weights[run], transposed, strip.start, run.start):
                    table.check_numbers(columns, weights=rows.weights)
            parts.append(
                buckets.of_strip(transposed[: len(names)], rows.labels, rows.weights, class_count, cap)
            )
            bucket_count += len(parts[-1].keys)
            share_done = max((left + len(names)) / len(columns), TELLING_SHARE)
            _check_size(bucket_count / share_done, len(columns), class_count)
        return cls._joined(columns, parts)

    @classmethod
    def empty(cls, columns: Names, class_count: int) -> "Sketch":
        offsets = np.zeros(len(columns) + 1, np.int64)
        return cls(
            columns, offsets, offsets[1:], np.zeros(0, np.uint64), np.zeros(0), np.zeros((class_count, 0))
        )

    @classmethod
    def _joined(cls, columns: Names, parts: list[buckets.Buckets]) -> "Sketch":
        """This empties ``parts`` as it goes, so that no bucket is held twice."""
        offsets = offsets_of(np.concatenate([part.lengths for part in parts]))
        dropped_bits = np.concatenate([part.dropped_bits for part in parts])
        stop = int(offsets[-1])
        keys, values = np.empty(stop, np.uint64), np.empty(stop)
        weights = np.empty((parts[0].weights.shape[1], stop))
        while parts:
            part = parts.pop()
            span = slice(stop - len(part.keys), stop)
            keys[span], values[span], weights[:, span] = part.keys, part.values, part.weights.T
            stop = span.start
        return cls(columns, offsets, dropped_bits, keys, values, weights)

    # Arithmetic

    def merge(self, other: "Sketch") -> "Sketch":
        columns, places = union(self.columns, other.columns)
        left = self._side(np.arange(len(self.columns)), len(columns))
        right = other._side(places, len(columns))
        cap = cap_for(len(self.weights))
        most_buckets = np.minimum(left.stops - left.starts + right.stops - right.starts, cap).sum()
        _check_size(most_buckets, len(columns), len(self.weights))
        return self._joined(columns, [buckets.merge(left, right, cap)])

    def _side(self, places: Array, column_count: int) -> buckets.Side:
        starts, stops, dropped_bits = np.zeros((3, column_count), np.int64)
        starts[places] = self.offsets[:-1]
        stops[places] = self.offsets[1:]
        dropped_bits[places] = self.dropped_bits
        return buckets.Side(starts, stops, dropped_bits, self.keys, self.values, self.weights)

    def subtract(self, other: "Sketch") -> "Sketch":
        """Buckets that were joined stay joined, so the result may be coarser than a fit on the remaining rows."""
        places = self._buckets_of(other)
        removed = np.array([np.bincount(places, weights, len(self.keys)) for weights in other.weights])
        weights = remainder(self.weights, removed)
        owners = np.repeat(np.arange(len(self.columns)), np.diff(self.offsets))
        if weights.min(initial=0) < 0:
            raise NotLearnt.in_column(self.columns[owners[(weights < 0).any(axis=0).argmax()]])
        # A bucket's mean moves away from the values that leave it.
        deviations = (other.values - self.values[places]) * other.weights.sum(axis=0)
        kept = np.flatnonzero(weights.any(axis=0))
        shift = np.bincount(places, deviations, len(self.keys))[kept] / weights.sum(axis=0)[kept]
        keys, owners = self.keys[kept], owners[kept]
        values = np.clip(self.values[kept] - shift, *buckets.bounds(keys, self.dropped_bits[owners]))
        offsets = offsets_of(np.bincount(owners, minlength=len(self.columns)))
        return Sketch(self.columns, offsets, self.dropped_bits, keys, values, weights.take(kept, axis=1))

    def _buckets_of(self, other: "Sketch") -> Array:
        """The bucket here that holds each bucket of a sketch of some of the same rows."""
        places = np.empty(len(other.keys), np.intp)
        columns = union(self.columns, other.columns)[1]
        for other_column, (column, span) in enumerate(zip(columns, other._spans(), strict=True)):
            start, stop = self.offsets[column : column + 2]
            extra_bits = self.dropped_bits[column] - other.dropped_bits[other_column]
            wanted = other.keys[span] >> np.uint64(max(extra_bits, 0))
            places[span] = start + np.searchsorted(self.keys[start:stop], wanted)
            if extra_bits < 0 or (places[span] == stop).any() or (self.keys[places[span]] != wanted).any():
                raise NotLearnt.in_column(self.columns[column])
        return places

    # Reading it

    def _spans(self) -> Iterator[slice]:
        return (slice(start, stop) for start, stop in pairwise(self.offsets.tolist()))

    def __iter__(self) -> Iterator[tuple[Array, Array]]:
        """Each column's values, and their weights by class."""
        return ((self.values[span], self.weights[:, span]) for span in self._spans())

    def part(self, columns: slice) -> "Sketch":
        """Some neighbouring columns."""
        offsets = self.offsets[columns.start : columns.stop + 1]
        span = slice(offsets[0], offsets[-1])
        return Sketch(
            self.columns[columns],
            offsets - offsets[0],
            self.dropped_bits[columns],
            self.keys[span],
            self.values[span],
            np.ascontiguousarray(self.weights[:, span]),
        )

    def binned(self, bins: Bins) -> CellCounts:
        cells = np.concatenate([bins.cells_of(term, values) for term, (values, _) in enumerate(self)])
        counts = [np.bincount(cells, weights, bins.offsets[-1]) for weights in self.weights]
        return CellCounts(bins, np.array(counts, np.float64))

    def class_weights(self) -> Array:
        """The weight of the known values, of shape (classes, columns)."""
        totals = np.zeros((len(self.weights), len(self.columns)))
        occupied = np.diff(self.offsets).nonzero()[0]
        if len(occupied):
            totals[:, occupied] = np.add.reduceat(self.weights, self.offsets[occupied], axis=1)
        return totals


def _check_size(bucket_count: float, column_count: int, class_count: int) -> None:
    check_size(
        bucket_count * (2 + class_count),  # a key, a value, and a weight for each class
        f"Keeping the values of {column_count:,} columns in {class_count:,} classes",
        "Use fewer columns, round the values, or use a family that keeps none, such as Gaussian().",
    )
