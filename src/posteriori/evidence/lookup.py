"""Evidence that is read from a table, by category, by bin or by cell of a grid."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Annotated

import numpy as np

from posteriori.data.sources.table import Table
from posteriori.encoding.cells import Cells
from posteriori.evidence.shape import Evidence, Term, strength
from posteriori.runtime.jit import kernel
from posteriori.runtime.lanes import WIDTH, aligned_zeros, load, prefetch, store
from posteriori.runtime.records import Array, Names

_MOST_PADDED = 2**16  # cache lines
_CACHED_VALUES = 2**15  # terms are taken in strips with about this many values


class Lookup(Evidence):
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
        count, classes = self.values.shape
        groups = -(-classes // WIDTH)
        if count * groups > _MOST_PADDED:
            return self.values
        padded = aligned_zeros(count * groups).reshape(count, groups * WIDTH)
        padded[:, :classes] = self.values
        return padded

    def split(self, table: Table) -> Array:
        codes = self.cells.codes(table)
        terms = np.empty((codes.size, self.values.shape[1]))
        _split_cells(codes, self.cells.offsets, self._padded, terms)
        return terms.reshape(*codes.shape, self.values.shape[1])

    def importance(self, shares: Array) -> Array:
        weight, starts = self.counts.sum(axis=0), self.cells.offsets[:-1]
        totals = np.add.reduceat(weight, starts).clip(1e-300)
        return np.add.reduceat(weight * strength(self.values), starts) / totals

    def check(self, table: Table) -> None:
        """Any value has a cell."""


@kernel
def _add_cells(codes: Array, offsets: Array, values: Array, scores: Array) -> None:
    # Four rows at once, so that no addition waits for the one before. The last row stands in for those past the end.
    last, left = len(codes) - 1, 0
    while left < codes.shape[1]:
        right = min(left + 8, codes.shape[1])
        while right < codes.shape[1] and (offsets[right] - offsets[left]) * values.shape[1] < _CACHED_VALUES:
            right += 1
        for a in range(0, len(codes), 4):
            b, c, d = min(a + 1, last), min(a + 2, last), min(a + 3, last)
            for ahead in range(4):
                prefetch(codes, a + 16 + ahead, left)
            for k in range(0, scores.shape[1], WIDTH):
                sa, sb, sc, sd = (
                    load(scores, a, k),
                    load(scores, b, k),
                    load(scores, c, k),
                    load(scores, d, k),
                )
                for term in range(np.uint64(left), np.uint64(right)):
                    sa = sa + load(values, offsets[term] + codes[a, term], k)
                    sb = sb + load(values, offsets[term] + codes[b, term], k)
                    sc = sc + load(values, offsets[term] + codes[c, term], k)
                    sd = sd + load(values, offsets[term] + codes[d, term], k)
                store(scores, a, k, sa)
                store(scores, b, k, sb)
                store(scores, c, k, sc)
                store(scores, d, k, sd)
        left = right


@kernel
def _split_cells(codes: Array, offsets: Array, values: Array, terms: Array) -> None:
    for k in range(0, terms.shape[1], WIDTH):
        for row in range(len(codes)):
            for term in range(codes.shape[1]):
                store(
                    terms, row * codes.shape[1] + term, k, load(values, offsets[term] + codes[row, term], k)
                )
