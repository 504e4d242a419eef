"""Evidence that is read from a table, by category, by bin or by cell of a grid."""

from collections.abc import Mapping, Sequence
from typing import Annotated

import numpy as np

from posteriori.data.table import Table
from posteriori.encoding.cells import Cells
from posteriori.evidence.shape import Evidence, Term, strength
from posteriori.runtime.jit import kernel
from posteriori.runtime.lanes import WIDTH, load, spread, store
from posteriori.runtime.records import Array, Names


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
        _add_cells(self.cells.codes(table), self.cells.offsets, self.values, scores)

    def split(self, table: Table) -> Array:
        return self.values.take(self.cells.codes(table) + self.cells.offsets[:-1], axis=0)

    def importance(self, shares: Array) -> Array:
        weight, starts = self.counts.sum(axis=0), self.cells.offsets[:-1]
        return np.add.reduceat(weight * strength(self.values), starts) / np.add.reduceat(weight, starts).clip(
            1e-300
        )

    def check(self, table: Table) -> None:
        """Any value has a cell."""


@kernel
def _add_cells(codes: Array, offsets: Array, values: Array, scores: Array) -> None:
    width = codes.shape[1]
    for row in range(len(codes)):
        for k in range(0, scores.shape[1], WIDTH):
            # Two sums, so that each addition need not wait for the one before.
            even, odd = load(scores, row, k), spread(0.0)
            for term in range(0, width - 1, 2):
                even = even + load(values, offsets[term] + codes[row, term], k)
                odd = odd + load(values, offsets[term + 1] + codes[row, term + 1], k)
            if width & 1:
                even = even + load(values, offsets[width - 1] + codes[row, width - 1], k)
            store(scores, row, k, even + odd)
