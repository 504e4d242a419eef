"""The numbers of an explanation: a block of the terms that every row has, and lists of those that few have."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from posteriori.evidence.shape import IMPOSSIBLE
from posteriori.runtime.jit import kernel
from posteriori.runtime.lanes import WIDTH, load, spread, store
from posteriori.runtime.records import Array

_FEW_CLASSES = 4


class Tokens(NamedTuple):
    """The words or sparse columns of each row. Those of row ``i`` are the entries from ``starts[i]`` on."""

    starts: Array
    tokens: Array  # a position in the model's vocabulary
    counts: Array
    values: Array  # (entries, classes)

    def rows(self) -> Array:
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))

    def of_rows(self, rows: slice) -> "Tokens":
        starts = self.starts[rows.start : rows.stop + 1]
        own = slice(starts[0], starts[-1])
        return Tokens(starts - own.start, self.tokens[own], self.counts[own], self.values[own])


class Parts(NamedTuple):
    block: Array  # (rows, terms, classes)
    lists: Sequence[Tokens]

    def of_rows(self, rows: slice) -> "Parts":
        """A view, through which the values can be changed."""
        return Parts(self.block[rows], [own.of_rows(rows) for own in self.lists])

    def runs(self) -> list[tuple[Array, Array]]:
        """The block and each list alike: where each row's entries start, and their values."""
        count, width, classes = self.block.shape
        block = np.arange(count + 1) * width, self.block.reshape(-1, classes)
        return [block, *((own.starts, own.values) for own in self.lists)]

    def totals(self) -> Array:
        totals = np.zeros((len(self.block), self.block.shape[2]))
        for starts, values in self.runs():
            _add_runs(starts, values, totals)
        return totals

    def make_finite(self) -> None:
        """Where a term rules a class out, put a number that all the row's other terms cannot make up for."""
        depth = np.full(len(self.block), -IMPOSSIBLE)
        runs = [(np.repeat(np.arange(len(depth)), np.diff(starts)), own) for starts, own in self.runs()]
        for rows, values in runs:
            depth += 2 * np.bincount(rows, np.abs(_finite(values)).max(axis=1), len(depth))
        for rows, values in runs:
            at = np.isinf(values).any(axis=1)
            values[at] = centred(np.maximum(values[at], -2 * depth[rows[at], None]))

    def limit(self, most: float) -> None:
        """Leave no class more than ``most`` below the best of its term."""
        for _, values in self.runs():
            if values.size and not -most / 2 < values.min() <= values.max() < most / 2:
                lowest = np.maximum(values.max(axis=1, keepdims=True), IMPOSSIBLE) - most
                at = (values < lowest).any(axis=1)
                values[at] = centred(np.maximum(values[at], lowest[at]))


def centred(values: Array) -> Array:
    return values - values.mean(axis=-1, keepdims=True)


def _finite(values: Array) -> Array:
    return np.where(np.isinf(values), 0, values)


def add_centred(terms: Array, places: Array, is_first: Array, block: Array) -> bool:
    """Add each term less its mean over the classes, at its place in the block. Says whether all were finite.

    A term that ``is_first`` at its place overwrites it, so the block need not be cleared.
    """
    width, classes = block.shape[1:]
    # A tuple's length is known when the kernel is compiled, and short loops of known length are unrolled.
    few = (0,) * classes if classes <= _FEW_CLASSES else ()
    return _add_centred(terms.reshape(-1), places, is_first, width, classes, few, block.reshape(-1))


@kernel
def _add_centred(
    terms: Array, places: Array, is_first: Array, width: int, count: int, few: tuple[int, ...], block: Array
) -> bool:
    classes, sound = np.uint64(len(few) or count), True
    share, at = 1 / classes, np.uint64(0)
    for row in range(len(terms) // (len(places) * count)):
        for term in range(len(places)):
            to, mean = np.uint64(row * width + places[term]) * classes, 0.0
            for label in range(classes):
                mean += terms[at + label] * share
            if not abs(mean) < np.inf:
                sound, mean = False, 0.0
            if is_first[term]:
                for label in range(classes):
                    block[to + label] = terms[at + label] - mean
            else:
                for label in range(classes):
                    block[to + label] += terms[at + label] - mean
            at += classes
    return sound


@kernel
def _add_runs(starts: Array, values: Array, totals: Array) -> None:
    for row in range(len(totals)):
        for k in range(0, totals.shape[1], WIDTH):
            sums = spread(0.0)
            for entry in range(starts[row], starts[row + 1]):
                sums = sums + load(values, entry, k)
            store(totals, row, k, load(totals, row, k) + sums)


@kernel
def strongest_entries(
    starts: Array, values: Array, winner: Array, rival: Array, top: int
) -> tuple[Array, Array]:
    """Each row's entries that pull hardest between two classes, and their pulls, which are 0 past the last."""
    entries, pulls = np.zeros((len(winner), top), np.int64), np.zeros((len(winner), top))
    for row in range(len(winner)):
        found = 0
        for entry in range(starts[row], starts[row + 1]):
            pull, place = values[entry, winner[row]] - values[entry, rival[row]], found
            while place > 0 and abs(pull) > abs(pulls[row, place - 1]):
                if place < top:
                    entries[row, place], pulls[row, place] = entries[row, place - 1], pulls[row, place - 1]
                place -= 1
            if place < top:
                entries[row, place], pulls[row, place] = entry, pull
                found = min(found + 1, top)
    return entries, pulls
