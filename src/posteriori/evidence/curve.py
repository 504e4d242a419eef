"""Evidence that is any function of one number, held as a piecewise cubic."""

from collections.abc import Mapping
from typing import Annotated, Any

import numpy as np

from posteriori.data.sources.table import Table
from posteriori.encoding.cells import Bins
from posteriori.evidence.shape import Evidence, strength
from posteriori.runtime.jit import inlined, kernel
from posteriori.runtime.lanes import WIDTH, Lanes, load, spread, store, where_known
from posteriori.runtime.records import Array, Names


class Curve(Evidence):
    """In each bin, the evidence is a polynomial in the distance from that bin's anchor."""

    bins: Bins
    anchors: Annotated[Array, "cells"]
    coefficients: Annotated[Array, "cells 4 classes"]  # from the constant up
    typical: Annotated[Array, "points columns"]  # evenly spaced quantiles of the training values
    is_density: bool = True  # otherwise it is the log of P(class | value) / P(class)

    @property
    def columns(self) -> Names:
        return self.bins.columns

    def sizes(self) -> Mapping[str, int]:
        return {"cells": int(self.bins.offsets[-1]), "columns": len(self.columns)}

    def _run(self, table: Table, out: Array, split: bool) -> None:
        flat = self.coefficients.reshape(-1, out.shape[1])
        cubics, codes = (self.bins.offsets, self.anchors, flat), self.bins.codes(table)
        for rows, strip, values in table.numbers(self.columns):
            _add_cubics(values, rows.start, strip.start, codes, cubics, split, out)

    def add_to(self, table: Table, scores: Array) -> None:
        self._run(table, scores, False)

    def split(self, table: Table) -> Array:
        terms = np.zeros((len(table) * len(self.columns), self.coefficients.shape[2]))
        self._run(table, terms, True)
        return terms.reshape(len(table), len(self.columns), -1)

    def at(self, term: int, values: Array) -> Array:
        """The evidence of some values of one column, of shape (values, classes)."""
        cells = self.bins.cells_of(term, values)
        distance, coefficients = (values - self.anchors[cells])[:, None], self.coefficients[cells]
        return np.polynomial.polynomial.polyval(distance, coefficients.swapaxes(0, 1), tensor=False)

    def importance(self, shares: Array) -> Array:
        each = [strength(self.at(term, values)).mean() for term, values in enumerate(self.typical.T)]
        return np.array(each)


@inlined
def _cubic(coefficients: Array, cell: int, k: int, distance: Lanes) -> Lanes:
    value = load(coefficients, 4 * cell + 3, k) * distance + load(coefficients, 4 * cell + 2, k)
    value = value * distance + load(coefficients, 4 * cell + 1, k)
    return value * distance + load(coefficients, 4 * cell, k)


@kernel
def _add_cubics(
    values: Array, top: int, left: int, codes: Array, cubics: Any, split: bool, out: Array
) -> None:
    """Add to one row of ``out`` for each row of values or, with ``split``, for each cell."""
    offsets, anchors, coefficients = cubics
    for start in range(0, values.shape[1], 16):  # a strip's coefficients stay in the cache
        for row in range(len(values)):
            for k in range(0, out.shape[1], WIDTH):
                sums = spread(0.0)
                for j in range(start, min(start + 16, values.shape[1])):
                    column = np.uint64(left + j)
                    cell = offsets[column] + codes[np.uint64(top + row), column]
                    distance = spread(values[row, np.uint64(j)] - anchors[np.uint64(cell)])
                    term = where_known(distance, _cubic(coefficients, cell, k, distance), spread(0.0))
                    sums = sums + term
                    if split:
                        store(out, (top + row) * codes.shape[1] + left + j, k, term)
                if not split:
                    store(out, top + row, k, load(out, top + row, k) + sums)
