"""Random choices of rows that every pass, thread and worker makes alike."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from posteriori.data.labels import LabelledBatch, unite_classes
from posteriori.data.sources.frame import from_arrow
from posteriori.data.sources.in_memory import columns_as_arrow
from posteriori.data.sources.source import Request, Source
from posteriori.data.sources.table import Table
from posteriori.data.training import TrainingData
from posteriori.runtime.records import Array, Names

PARTITION = 2**40  # more rows than any partition has
_RARE = 6  # a class that has under a sixth of an equal share of a sample is topped up to that


def positions_of(table: Table) -> Array:
    """A number for each row that no other row of the source has."""
    first = table.partition * PARTITION + table.start
    return np.arange(first, first + len(table))


def priorities(numbers: Array, seed: int = 0) -> Array:
    """A value from 0 to 1 for each whole number, which looks random but is fixed by the number and the seed."""
    offset = np.uint64(((seed + 1) << 32) | (seed + 1))
    bits = (numbers.astype(np.uint64) + offset) * np.uint64(0x9E3779B97F4A7C15)
    for multiplier in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):  # Steele, Lea and Flood's SplitMix (2014)
        bits ^= bits >> np.uint64(29)
        bits *= np.uint64(multiplier)
    return (bits >> np.uint64(11)) / 2.0**53


def place_in_run(ordered: Array) -> Array:
    """How many equal values come before each of some sorted values."""
    return np.arange(len(ordered)) - np.searchsorted(ordered, ordered)


class Drawn(NamedTuple):
    """The rows of lowest priority so far, in the order of the source."""

    places: Array  # see positions_of
    priority: Array
    labels: Array
    weights: Array
    classes: Array
    cells: pa.Table | None  # None if the source is in memory, and can be read at the end
    total: int  # the rows that they were drawn from

    def thinned(self, size: int) -> "Drawn":
        """The ``size`` rows of lowest priority, and more of any class that would be left with few."""
        if len(self.places) <= size:
            return self
        kept = self.priority < np.partition(self.priority, size)[size]
        fewest = size // (_RARE * len(self.classes)) + 1
        # A class that is short of rows keeps its first ones, in order of priority.
        is_short = np.bincount(self.labels[kept], minlength=len(self.classes)) < fewest
        rare = np.flatnonzero(is_short[self.labels])
        rare = rare[np.lexsort((self.priority[rare], self.labels[rare]))]
        kept[rare[place_in_run(self.labels[rare]) < fewest]] = True
        rows = np.flatnonzero(kept)
        places, priority, labels, weights = (part[rows] for part in self[:4])
        cells = None if self.cells is None else self.cells.take(rows)
        return Drawn(places, priority, labels, weights, self.classes, cells, self.total)

    def rows(self, source: Source, request: Request) -> LabelledBatch:
        """The drawn rows in memory."""
        if isinstance(source, Table):
            table = source.parsed(request)
            table = table if len(self.places) == len(table) else table.take(self.places)
        else:
            table = from_arrow(self.cells).renamed(request.columns)
            table.named, table.declared_categories = source.named, source.declared_categories
            table.place = lambda row: Table.place(int(self.places[row]) % PARTITION)
        class_weight = np.bincount(self.labels, self.weights, len(self.classes))
        return LabelledBatch(table, self.classes, self.labels, self.weights, class_weight)


class Sampler(NamedTuple):
    """The two halves of a pass that draws about ``size`` of the rows that have weight."""

    size: int
    seed: int
    copied: Names | None  # the columns to keep from batches that cannot be read again

    @classmethod
    def of(cls, source: Source, columns: Names, size: int, seed: int) -> "Sampler":
        return cls(size, seed, None if isinstance(source, Table) else columns)

    def draw(self, rows: LabelledBatch) -> Drawn:
        weighed = np.flatnonzero(rows.weights)
        places = positions_of(rows.table)[weighed]
        priority = priorities(rows.table.earlier_rows + rows.table.start + weighed, self.seed)
        drawn = Drawn(
            places, priority, rows.labels[weighed], rows.weights[weighed], rows.classes, None, len(weighed)
        )
        drawn = drawn.thinned(self.size)
        if self.copied is None:
            return drawn
        kept = rows.table.take(drawn.places % PARTITION - rows.table.start)
        return drawn._replace(cells=columns_as_arrow(kept, self.copied))

    def merge(self, left: Drawn, right: Drawn) -> Drawn:
        if not left.total or not right.total:
            return left if left.total else right
        classes, left_positions, right_positions = unite_classes(left.classes, right.classes)
        tables = [left.cells, right.cells]
        return Drawn(
            np.concatenate([left.places, right.places]),
            np.concatenate([left.priority, right.priority]),
            np.concatenate([left_positions[left.labels], right_positions[right.labels]]).astype(np.int32),
            np.concatenate([left.weights, right.weights]),
            classes,
            None if left.cells is None else pa.concat_tables(tables, promote_options="permissive"),
            left.total + right.total,
        ).thinned(self.size)


def draw(training: TrainingData, request: Request, size: int, seed: int) -> tuple[LabelledBatch, int]:
    """About ``size`` rows that have weight, in memory, and the number that they were drawn from."""
    sampler = Sampler.of(training.source, request.columns, size, seed)
    drawn = training.map_reduce(sampler.draw, sampler.merge, replace(request, counts_rows=True))
    return drawn.rows(training.source, request), drawn.total
