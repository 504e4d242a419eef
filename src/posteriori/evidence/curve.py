"""Evidence that is any function of one number, held as a piecewise cubic."""

from collections.abc import Collection, Mapping
from functools import partial
from typing import Annotated

import numpy as np

from posteriori.data.sources.table import Table
from posteriori.encoding.cells import Bins
from posteriori.evidence import marginals
from posteriori.evidence.marginals import Continuous, Marginal, Span
from posteriori.evidence.shape import Evidence, strength
from posteriori.runtime.jit import inlined, kernel
from posteriori.runtime.lanes import WIDTH, Lanes, load, spread, store, where_known
from posteriori.runtime.records import Array, Name, Names

_STRIP = 16  # columns whose coefficients stay in the cache
_MARGIN = 0.15  # how far past the outermost quantiles a density is drawn, as a share of their range
_QUADRATURE_POINTS = 8  # between two knots, where the density is smooth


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

    def evaluate(self, column: int, values: Array) -> Array:
        """The evidence of some values of the column at that position, of shape (values, classes)."""
        cells = self.bins.cells_of(column, values)
        distance = (values - self.anchors[cells])[:, None]
        constant, linear, square, cube = self.coefficients[cells].swapaxes(0, 1)
        return constant + distance * (linear + distance * (square + distance * cube))

    def add_to(self, table: Table, scores: Array) -> None:
        self._run_kernel(table, scores, by_term=False)

    def split(self, table: Table) -> Array:
        classes = self.coefficients.shape[2]
        terms = np.zeros((len(table), len(self.columns), classes))
        self._run_kernel(table, terms.reshape(-1, classes), by_term=True)
        return terms

    def _run_kernel(self, table: Table, out: Array, *, by_term: bool) -> None:
        cubics = self.bins.offsets, self.anchors, self.coefficients.reshape(-1, out.shape[1])
        codes = self.bins.codes(table)
        for rows, strip, values in table.numbers(self.columns):
            _add_cubics(values, rows.start, strip.start, codes, cubics, by_term, out)

    def importance(self, shares: Array) -> Array:
        by_column = (self.evaluate(column, values) for column, values in enumerate(self.typical.T))
        return np.array([strength(evidence).mean() for evidence in by_column])

    def split_given(self, table: Table, known: Collection[Name]) -> Array:
        names = [name for name in self.columns if name in known]
        by_column = zip(map(self.columns.index, names), table.gather(names).T, strict=True)
        return np.stack([self.evaluate(column, values) for column, values in by_column], axis=1)

    def marginal(self, name: Name, seen: Span | None) -> Marginal:
        column = self.columns.index(name)
        typical, repeats = np.unique(self.typical[:, column], return_counts=True)
        knots = self.bins.edges_of(column)
        if not len(knots):
            return Continuous(typical)
        if not self.is_density:  # Bayes' rule: the ratio times the column's overall distribution
            shares = marginals.normalised(repeats[:, None] * np.exp(self.evaluate(column, typical)))
            return marginals.smoothed((typical[1:] + typical[:-1]) / 2, shares, seen, np.inf)
        margin = _MARGIN * np.ptp(typical) or np.ptp(knots) / 2
        landmarks = np.array([typical[0] - margin, *typical, typical[-1] + margin])
        return Continuous(
            landmarks, partial(self._pdf, column), partial(self._cdf, column), partial(self._noise, column)
        )

    def _noise(self, column: int, x: Array, rows: Array) -> Array:
        """A curve does not know how it was fitted, so it is taken to be as noisy as a kernel estimate."""
        first_quartile, third_quartile = np.quantile(self.typical[:, column], [0.25, 0.75])
        bandwidth = marginals.silverman((third_quartile - first_quartile) / marginals.NORMAL_IQR, rows)
        return marginals.kernel_noise(self._pdf(column, x), bandwidth, rows)

    def _pdf(self, column: int, x: Array) -> Array:
        evidence = self.evaluate(column, x)
        # Where no class has any density, the evidence is 0 for all.
        return np.exp(evidence) * evidence.any(axis=1, keepdims=True)

    def _cdf(self, column: int, x: Array) -> Array:
        """By Gauss-Legendre quadrature between each knot or value and the next."""
        nodes, weights = np.polynomial.legendre.leggauss(_QUADRATURE_POINTS)
        cuts = np.union1d(self.bins.edges_of(column), x)
        half_widths = np.diff(cuts)[:, None] / 2
        points = cuts[:-1, None] + half_widths * (1 + nodes)
        heights = self._pdf(column, points.ravel()).reshape(*points.shape, -1)
        return marginals.mass_below(half_widths * (weights @ heights))[np.searchsorted(cuts, x)]


@inlined
def _cubic(coefficients: Array, cell: int, label: int, distance: Lanes) -> Lanes:
    """By Horner's rule. Each cell has four rows of coefficients."""
    value = load(coefficients, 4 * cell + 3, label)
    value = value * distance + load(coefficients, 4 * cell + 2, label)
    value = value * distance + load(coefficients, 4 * cell + 1, label)
    return value * distance + load(coefficients, 4 * cell, label)


@kernel
def _add_cubics(
    values: Array,
    top: int,
    left: int,
    codes: Array,
    cubics: tuple[Array, Array, Array],
    by_term: bool,
    out: Array,
) -> None:
    """Add to one row of ``out`` for each row of values or, if ``by_term``, write one for each cell."""
    offsets, anchors, coefficients = cubics
    for start in range(0, values.shape[1], _STRIP):
        for row in range(len(values)):
            for label in range(0, out.shape[1], WIDTH):
                sums = spread(0.0)
                for offset in range(start, min(start + _STRIP, values.shape[1])):
                    column = np.uint64(left + offset)
                    cell = offsets[column] + codes[np.uint64(top + row), column]
                    distance = spread(values[row, np.uint64(offset)] - anchors[np.uint64(cell)])
                    term = where_known(distance, _cubic(coefficients, cell, label, distance), spread(0.0))
                    sums = sums + term
                    if by_term:
                        store(out, (top + row) * codes.shape[1] + left + offset, label, term)
                if not by_term:
                    store(out, top + row, label, load(out, top + row, label) + sums)
