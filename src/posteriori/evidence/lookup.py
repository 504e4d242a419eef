"""Evidence that is read from a table, by category, by bin or by cell of a grid."""

from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from typing import Annotated, cast

import numpy as np

from posteriori.data.sources.table import Table
from posteriori.encoding.calendar import CalendarBins
from posteriori.encoding.cells import FIRST, Bins, Cells, Levels
from posteriori.encoding.grid import Grid
from posteriori.evidence.fours import four_rows, load_four, store_four
from posteriori.evidence.marginals import Continuous, Marginal, Span, categories, normalised, smoothed, steps
from posteriori.evidence.shape import CycleEvidence, Evidence, Term, strength
from posteriori.runtime.jit import inlined, kernel
from posteriori.runtime.lanes import WIDTH, load, padded_rows, prefetch, store
from posteriori.runtime.records import Array, Name, Names

_MOST_PADDED = 2**16  # cache lines, or 4 MB; a larger table would no longer stay in the cache
_CACHED_VALUES = (
    2**15
)  # terms are taken in strips with about this many values, which fit the second-level cache
_NARROWEST_STRIP = 8  # terms; with fewer, reading and writing the scores would cost more than the lookups
_ROWS_AHEAD = 16


class Lookup(Evidence):
    """Each row falls into one cell of each term, and gets that cell's values."""

    cells: Cells
    values: Annotated[Array, "cells classes"]
    counts: Annotated[Array, "classes cells"]  # the training weight in each cell

    @property
    def columns(self) -> Names:
        return self.cells.columns

    @property
    def terms(self) -> Sequence[Term]:
        return self.cells.terms

    def sizes(self) -> Mapping[str, int]:
        return {"cells": int(self.cells.offsets[-1])}

    def add_to(self, table: Table, scores: Array) -> None:
        _add_cells(self.cells.codes(table), self.cells.offsets, self._padded, scores)

    @cached_property
    def _padded(self) -> Array:
        """The values with each cell on cache lines of its own, unless that would crowd them out of the cache."""
        return padded_rows(self.values, _MOST_PADDED)

    def check(self, table: Table) -> None:
        """Any value has a cell."""

    def split(self, table: Table) -> Array:
        codes = self.cells.codes(table)
        terms = np.empty((codes.size, self.values.shape[1]))
        _split_cells(codes, self.cells.offsets, self._padded, terms)
        return terms.reshape(*codes.shape, self.values.shape[1])

    def importance(self, shares: Array) -> Array:
        weight, starts = self.counts.sum(axis=0), self.cells.offsets[:-1]
        totals = np.add.reduceat(weight, starts)
        return np.add.reduceat(weight * strength(self.values), starts) / np.where(totals > 0, totals, 1)

    def split_given(self, table: Table, known: Collection[Name]) -> Array:
        if isinstance(self.cells, CalendarBins):  # along an axis of dates it would be drawn as noise
            return np.zeros((len(table), 0, self.values.shape[1]))
        codes, parts = self.cells.codes(table), []
        for term, names in enumerate(self.terms):
            is_known = [name in known for name in names]
            if all(is_known):
                parts.append(self.values[self._cells_of(term)][codes[:, term]])
            elif any(is_known):
                parts.append(self._averaged(term, unknown_side=is_known.index(False))[codes[:, term]])
        return np.stack(parts, axis=1) if parts else np.zeros((len(table), 0, self.values.shape[1]))

    def _cells_of(self, term: int) -> slice:
        return slice(self.cells.offsets[term], self.cells.offsets[term + 1])

    def _two_way(self, pair: int, by_cell: Array) -> Array:
        """A pair's part of an array (cells, classes), with an axis for each of its columns."""
        return by_cell[self._cells_of(pair)].reshape(*cast(Grid, self.cells).shapes[pair], -1)

    def _averaged(self, pair: int, unknown_side: int) -> Array:
        """A pair's values, each replaced by the mean over the training rows that share its known side."""
        values = self._two_way(pair, self.values)
        weight = self._two_way(pair, self.counts.T).sum(axis=2, keepdims=True)
        totals = weight.sum(unknown_side, keepdims=True)
        means = (weight * values).sum(unknown_side, keepdims=True) / np.where(totals > 0, totals, 1)
        return np.broadcast_to(means, values.shape).reshape(-1, values.shape[2])

    def cycles(self, name: Name) -> list[CycleEvidence]:
        if not isinstance(self.cells, CalendarBins) or name not in self.columns:
            return []
        term = self.columns.index(name)
        return [
            CycleEvidence(name, self.cells.part, self.cells.labels(term), self.values[self.cells.span(term)])
        ]

    def marginal(self, name: Name, seen: Span | None) -> Marginal:
        if isinstance(self.cells, CalendarBins):
            return Continuous(np.empty(0))
        if isinstance(self.cells, Grid):
            sides = self.cells.bins if name in self.cells.bins.columns else self.cells.levels
            return _of_cells(sides, name, seen, self._side_counts(name), None)
        cells = self.cells.span(self.columns.index(name))
        shares = np.exp(self.values[cells])
        is_distribution = np.allclose(shares.sum(axis=0), 1)  # and not ratios, or weighted evidence
        return _of_cells(self.cells, name, seen, self.counts.T[cells], shares if is_distribution else None)

    def _side_counts(self, name: Name) -> Array:
        """The counts (cells, classes) of a column's known values, from the first pair that has it."""
        pair = next(term for term, names in enumerate(self.terms) if name in names)
        other_side = 1 - self.terms[pair].index(name)
        return self._two_way(pair, self.counts.T).sum(axis=other_side)[FIRST:]


def _of_cells(cells: Cells, name: Name, seen: Span | None, counts: Array, fitted: Array | None) -> Marginal:
    """One column's ``fitted`` shares or, without them, those of its training counts."""
    column = cells.columns.index(name)
    shares = normalised(counts) if fitted is None else fitted
    if isinstance(cells, Levels):
        return categories(name, cells.labels(column), shares)
    edges = cast(Bins, cells).edges_of(column)
    return smoothed(edges, shares, seen, counts.sum()) if fitted is None else steps(edges, shares, seen)


@kernel
def _add_cells(codes: Array, offsets: Array, values: Array, scores: Array) -> None:
    left = 0
    while left < codes.shape[1]:
        right = _end_of_strip(offsets, left, values.shape[1])
        for top in range(0, len(codes), 4):
            rows = four_rows(top, len(codes))
            for row in range(top, top + 4):
                prefetch(codes, row + _ROWS_AHEAD, left)
            for label in range(0, scores.shape[1], WIDTH):
                a, b, c, d = load_four(scores, rows, label)
                for term in range(np.uint64(left), np.uint64(right)):
                    a = a + load(values, offsets[term] + codes[rows[0], term], label)
                    b = b + load(values, offsets[term] + codes[rows[1], term], label)
                    c = c + load(values, offsets[term] + codes[rows[2], term], label)
                    d = d + load(values, offsets[term] + codes[rows[3], term], label)
                store_four(scores, rows, label, (a, b, c, d))
        left = right


@inlined
def _end_of_strip(offsets: Array, left: int, values_per_cell: int) -> int:
    terms = len(offsets) - 1
    right = min(left + _NARROWEST_STRIP, terms)
    while right < terms and (offsets[right] - offsets[left]) * values_per_cell < _CACHED_VALUES:
        right += 1
    return right


@kernel
def _split_cells(codes: Array, offsets: Array, values: Array, terms: Array) -> None:
    """``terms`` has a row for each code."""
    width = codes.shape[1]
    for row in range(len(codes)):
        for label in range(0, terms.shape[1], WIDTH):
            for term in range(width):
                store(terms, row * width + term, label, load(values, offsets[term] + codes[row, term], label))
