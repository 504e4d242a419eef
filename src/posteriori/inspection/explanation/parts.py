"""The numbers of an explanation: a block of the terms that every row has, and runs of those that few have."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from posteriori.evidence.shape import IMPOSSIBLE, centred
from posteriori.runtime.jit import kernel
from posteriori.runtime.records import Array

_FEW_CLASSES = 4  # up to so many, a kernel is compiled for the exact number, which doubles its speed
_NO_PULL = 1e-9  # anything less is rounding


class Run(NamedTuple):
    """Evidence listed row by row: that of row ``i`` is ``values[starts[i] : starts[i + 1]]``."""

    starts: Array
    values: Array  # (entries, classes)

    def rows(self) -> Array:
        """The row of each entry."""
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))

    def of_rows(self, rows: slice) -> "Run":
        starts = self.starts[rows.start : rows.stop + 1]
        return Run(starts - starts[0], self.values[starts[0] : starts[-1]])


class Pulls(NamedTuple):
    """The strongest terms of some rows, row by row and the strongest first."""

    rows: Array
    runs: Array  # which of ``Parts.runs()`` holds the term
    entries: Array  # and where
    log_odds: Array


class Parts(NamedTuple):
    block: Array  # (rows, terms, classes)
    tokens: Sequence[Run]  # one for each text column or sparse matrix

    def of_rows(self, rows: slice) -> "Parts":
        """A view, through which the values can be changed."""
        if rows.start == 0 and rows.stop == len(self.block):
            return self
        return Parts(self.block[rows], [run.of_rows(rows) for run in self.tokens])

    def runs(self) -> list[Run]:
        """The block, as a run, and then the tokens."""
        rows, terms, classes = self.block.shape
        starts = np.arange(0, (rows + 1) * terms, terms) if terms else np.zeros(rows + 1, np.int64)
        return [Run(starts, self.block.reshape(-1, classes)), *self.tokens]

    def totals(self) -> Array:
        """The sum of each row's terms, of shape (rows, classes)."""
        totals = np.zeros((len(self.block), self.block.shape[2]))
        for starts, values in self.runs():
            _add_run(starts, values, totals)
        return totals

    def strongest(self, rows: slice, side: Array, other_side: Array, top: int, *, one_way: bool) -> Pulls:
        """The ``top`` terms of some rows, by what they add to the log odds of one class against another.

        The two sides give a class for every row. With ``one_way``, only terms that favour the first count.
        """
        side, other_side = side[rows], other_side[rows]
        longest = self.block.shape[1] + sum(np.diff(run.starts).max(initial=0) for run in self.tokens)
        shape = min(len(side), len(other_side)), min(top, longest)
        runs, entries, pulls = np.empty(shape, np.int64), np.empty(shape, np.int64), np.zeros(shape)
        for number, (starts, values) in enumerate(self.runs() if pulls.size else ()):
            _keep_strongest(
                starts[rows.start :], values, number, side, other_side, one_way, runs, entries, pulls
            )
        found = pulls.nonzero()
        return Pulls(found[0] + rows.start, runs[found], entries[found], pulls[found])

    def make_finite(self) -> None:
        """Where a term rules a class out, put a number that all the row's other terms cannot make up for."""
        runs = [(run.rows(), run.values) for run in self.runs()]
        # A term can move two classes apart by twice its largest value.
        out_of_reach = np.full(len(self.block), -IMPOSSIBLE)
        for rows, values in runs:
            largest = np.abs(np.where(np.isinf(values), 0, values)).max(axis=1)
            out_of_reach += 2 * np.bincount(rows, largest, len(self.block))
        for rows, values in runs:
            rules_out = np.isinf(values).any(axis=1)
            lowest = -2 * out_of_reach[rows[rules_out], None]
            values[rules_out] = centred(np.maximum(values[rules_out], lowest))

    def limit(self, most: float) -> None:
        """Leave no class more than ``most`` below the best of its term."""
        for _, values in self.runs():
            if not values.size or -most / 2 < values.min() <= values.max() < most / 2:
                continue
            lowest = np.maximum(values.max(axis=1, keepdims=True), IMPOSSIBLE) - most
            is_too_wide = (values < lowest).any(axis=1)
            values[is_too_wide] = centred(np.maximum(values[is_too_wide], lowest[is_too_wide]))


def add_centred(terms: Array, places: Array, is_first: Array, block: Array) -> bool:
    """Add each term less its mean over the classes, at its place in the block. Says whether all were finite.

    A term that ``is_first`` at its place overwrites it, so the block need not be cleared.
    """
    _, width, classes = block.shape
    # A tuple's length is known when the kernel is compiled, and short loops of known length are unrolled.
    few = (0,) * classes if classes <= _FEW_CLASSES else ()
    return _add_centred(terms.reshape(-1), places, is_first, width, classes, few, block.reshape(-1))


@kernel
def _add_centred(
    terms: Array, places: Array, is_first: Array, width: int, count: int, few: tuple[int, ...], block: Array
) -> bool:
    classes = np.uint64(len(few) or count)
    share, source, all_finite = 1 / classes, np.uint64(0), True
    for row in range(len(terms) // (len(places) * count)):
        for term in range(len(places)):
            target = np.uint64(row * width + places[term]) * classes
            mean = 0.0
            for label in range(classes):
                mean += terms[source + label] * share
            if not abs(mean) < np.inf:
                all_finite, mean = False, 0.0
            if is_first[term]:
                for label in range(classes):
                    block[target + label] = terms[source + label] - mean
            else:
                for label in range(classes):
                    block[target + label] += terms[source + label] - mean
            source += classes
    return all_finite


@kernel
def _add_run(starts: Array, values: Array, totals: Array) -> None:
    for row in range(len(totals)):
        for label in range(totals.shape[1]):
            total = 0.0
            for entry in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
                total += values[entry, label]
            totals[row, label] += total


@kernel
def _keep_strongest(
    starts: Array,
    values: Array,
    run: int,
    side: Array,
    other_side: Array,
    one_way: bool,
    runs: Array,
    entries: Array,
    pulls: Array,
) -> None:
    """Insert a run's entries among each row's strongest so far. A pull of 0 marks a free place."""
    last = pulls.shape[1] - 1
    for row in range(len(pulls)):
        for entry in range(starts[row], starts[row + 1]):
            pull = values[entry, side[row]] - values[entry, other_side[row]]
            size = pull if one_way else abs(pull)
            if not size > max(_NO_PULL, abs(pulls[row, last])):
                continue
            place = last
            while place > 0 and size > abs(pulls[row, place - 1]):
                runs[row, place] = runs[row, place - 1]
                entries[row, place] = entries[row, place - 1]
                pulls[row, place] = pulls[row, place - 1]
                place -= 1
            runs[row, place], entries[row, place], pulls[row, place] = run, entry, pull
