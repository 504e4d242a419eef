"""Random choices of rows that every pass, thread and worker makes alike."""

from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from posteriori.data.examples import Examples
from posteriori.data.frame import from_arrow
from posteriori.data.in_memory import arrow_table
from posteriori.data.labels import Labelled, unite_classes
from posteriori.data.source import Request
from posteriori.data.table import Table
from posteriori.runtime.records import Array, Names

PARTITION = 2**40  # more rows than any partition has
_RARE = 6  # a class that has under a sixth of an equal share of a sample is topped up to that


def positions_of(table: Table) -> Array:
    """A number for each row that no other row of the source has."""
    first = table.partition * PARTITION + table.start
    return np.arange(first, first + len(table))


def priorities(numbers: Array, seed: int = 0) -> Array:
    """A value from 0 to 1 for each whole number, which looks random but is fixed by the number and the seed."""
    bits = (numbers.astype(np.uint64) + np.uint64(seed + 1 << 32 | seed + 1)) * np.uint64(0x9E3779B97F4A7C15)
    for multiplier in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):  # Steele, Lea and Flood's SplitMix (2014)
        bits ^= bits >> np.uint64(29)
        bits *= np.uint64(multiplier)
    return (bits >> np.uint64(11)) / 2.0**53


class Drawn(NamedTuple):
    """The rows of lowest priority so far."""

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
        is_short = np.bincount(self.labels[kept], minlength=len(self.classes)) < fewest
        rare = np.flatnonzero(is_short[self.labels])
        rare = rare[np.lexsort((self.priority[rare], self.labels[rare]))]
        kept[rare[place_in_run(self.labels[rare]) < fewest]] = True
        rows = np.flatnonzero(kept)
        places, priority, labels, weights = (part[rows] for part in self[:4])
        cells = None if self.cells is None else self.cells.take(rows)
        return Drawn(places, priority, labels, weights, self.classes, cells, self.total)


def place_in_run(ordered: Array) -> Array:
    """How many equal values come before each of some sorted values."""
    return np.arange(len(ordered)) - np.searchsorted(ordered, ordered)


def draw(examples: Examples, request: Request, size: int, seed: int) -> tuple[Labelled, int]:
    """About ``size`` rows that have weight, in memory, and the number that they were drawn from."""
    source = examples.source
    copied = None if isinstance(source, Table) else request.columns
    drawn = examples.fold(partial(_draw_batch, size, seed, copied), partial(_merge, size), request)
    if isinstance(source, Table):
        table = source if len(drawn.places) == len(source) else source.take(drawn.places)
    else:
        table = from_arrow(drawn.cells).renamed(request.columns)
        table.place = lambda row: Table.place(int(drawn.places[row]) % PARTITION)
    class_weight = np.bincount(drawn.labels, drawn.weights, len(drawn.classes))
    return Labelled(table, drawn.classes, drawn.labels, drawn.weights, class_weight), drawn.total


def _draw_batch(size: int, seed: int, copied: Names | None, rows: Labelled) -> Drawn:
    at = np.flatnonzero(rows.weights)
    places = positions_of(rows.table)[at]
    drawn = Drawn(
        places, priorities(places, seed), rows.labels[at], rows.weights[at], rows.classes, None, len(at)
    ).thinned(size)
    if copied is None:
        return drawn
    kept = rows.table.take(drawn.places % PARTITION - rows.table.start)
    return drawn._replace(cells=arrow_table(kept, Request(copied)))


def _merge(size: int, left: Drawn, right: Drawn) -> Drawn:
    if not left.total or not right.total:
        return left if left.total else right
    classes, mine, theirs = unite_classes(left.classes, right.classes)
    tables = [left.cells, right.cells]
    return Drawn(
        np.concatenate([left.places, right.places]),
        np.concatenate([left.priority, right.priority]),
        np.concatenate([mine[left.labels], theirs[right.labels]]).astype(np.int32),
        np.concatenate([left.weights, right.weights]),
        classes,
        None if left.cells is None else pa.concat_tables(tables, promote_options="permissive"),
        left.total + right.total,
    ).thinned(size)
