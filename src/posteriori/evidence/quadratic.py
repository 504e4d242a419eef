"""Evidence that is a parabola in each column: the log of a normal density."""

from collections.abc import Collection, Mapping
from functools import cached_property
from typing import Annotated

import numpy as np
from scipy.special import ndtri

from posteriori.data.sources.sparse import Entries, SparseMatrix
from posteriori.data.sources.table import Table
from posteriori.evidence.fours import four_rows, load_four, store_four
from posteriori.evidence.marginals import Continuous, Marginal, Span, normal
from posteriori.evidence.mixture import FARTHEST, add_mixtures, split_mixtures
from posteriori.evidence.shape import Evidence, strength
from posteriori.runtime.jit import inlined, kernel, stand_in_for
from posteriori.runtime.lanes import WIDTH, Lanes, load, prefetch, spread, store, where_known
from posteriori.runtime.records import Array, Name, Names

_QUANTILES = ndtri((np.arange(16) + 0.5) / 16)  # of the standard normal distribution, to average over
_FEW_VALUES = 16
_STRIP = 64  # columns whose parameters stay in the first-level cache
_ROWS_AHEAD = 32  # how far ahead to ask for values, which covers the wait for memory

_Parabola = tuple[Lanes, Lanes, Lanes]


class Quadratic(Evidence):
    """A normal density for each column and class. A column whose variances are infinite is ignored.

    With ``outliers``, that share of each density is one Cauchy distribution, the ``background``, common to
    all classes. The evidence is then the log of the density over the background's part, so it fades to 0.
    """

    columns: Names
    mean: Annotated[Array, "columns classes"]
    variance: Annotated[Array, "columns classes"]
    outliers: float = 0.0
    background: Annotated[Array | None, "columns 2"] = None  # centre and scale

    def sizes(self) -> Mapping[str, int]:
        if self.outliers and self.background is None:
            raise ValueError("the background is missing")
        return {"columns": len(self.columns)}

    @cached_property
    def parabola(self) -> tuple[Array, Array, Array]:
        """``mean``, ``curvature`` and ``peak`` of ``peak - curvature * (x - mean) ** 2``."""
        peak = -0.5 * np.log(2 * np.pi * self.variance)
        if self.background is not None:
            peak += np.log((1 / self.outliers - 1) * np.pi * self.background[:, 1:])
        peak[self.variance == np.inf] = 0
        return self.mean, 0.5 / self.variance, peak

    def add_to(self, table: Table, scores: Array) -> None:
        if isinstance(table, SparseMatrix) and self.background is None:
            mean, curvature, peak = self.parabola
            scores += (peak - curvature * mean**2).sum(axis=0)
            for rows, entries in table.entries(self.columns):
                _correct_zeros(entries, *self.parabola, scores[rows])
            return
        for rows, strip, values in table.numbers(self.columns):
            if self.background is None:
                add = _add_few_parabolas if values.size <= _FEW_VALUES else _add_parabolas
                add(values, strip.start, *self.parabola, scores[rows])
            else:
                add_mixtures(values, strip.start, *self.parabola, self.background, scores[rows])

    def add_common(self, table: Table, scores: Array) -> None:
        if self.background is not None:
            for rows, strip, values in table.numbers(self.columns):
                scores[rows] += np.nansum(self.log_background(values, strip), axis=1, keepdims=True)

    def log_background(self, values: Array, strip: slice) -> Array:
        """The log of the background's part of the density."""
        assert self.background is not None
        centre, scale = self.background[strip].T
        distance = np.minimum(np.abs(values - centre) / scale, FARTHEST)
        density = self.outliers / (np.pi * scale * (1 + distance**2))
        return np.log(density) * np.isfinite(self.variance[strip, 0])

    def split(self, table: Table) -> Array:
        return self.evaluate(table.gather(self.columns))

    def evaluate(self, values: Array, columns: slice | list[int] = slice(None)) -> Array:
        """The evidence of a (rows, columns) matrix of values, of shape (rows, columns, classes)."""
        mean, curvature, peak = self.parabola
        parabola = mean[columns], curvature[columns], peak[columns]
        terms = np.empty((values.size, mean.shape[1]))
        if self.background is None:
            _split_parabolas(values, *parabola, terms)
        else:
            split_mixtures(values, *parabola, self.background[columns], terms)
            np.log(terms, out=terms)
        return terms.reshape(*values.shape, mean.shape[1])

    def importance(self, shares: Array) -> Array:
        deviations = np.sqrt(np.where(np.isfinite(self.variance), self.variance, 0))
        total = np.zeros(len(self.columns))
        for share, mean, deviation in zip(shares, self.mean.T, deviations.T, strict=True):
            typical_values = mean + np.outer(_QUANTILES, deviation)
            total += share * strength(self.evaluate(typical_values)).mean(axis=0)
        return total

    def split_given(self, table: Table, known: Collection[Name]) -> Array:
        columns = [column for column, name in enumerate(self.columns) if name in known]
        return self.evaluate(table.gather([self.columns[column] for column in columns]), columns)

    def marginal(self, name: Name, seen: Span | None) -> Marginal:
        column = self.columns.index(name)
        if np.isinf(self.variance[column]).any():
            return Continuous(self.mean[column])
        bell = normal(self.mean[column], np.sqrt(self.variance[column]))
        if self.background is None:
            return bell
        centre, scale = self.background[column]

        def pdf(x: Array) -> Array:
            assert bell.pdf is not None
            cauchy = 1 / (np.pi * scale * (1 + ((x - centre) / scale) ** 2))
            return (1 - self.outliers) * bell.pdf(x) + self.outliers * cauchy[:, None]

        def cdf(x: Array) -> Array:
            assert bell.cdf is not None
            cauchy = 0.5 + np.arctan((x - centre) / scale) / np.pi
            return (1 - self.outliers) * bell.cdf(x) + self.outliers * cauchy[:, None]

        return Continuous(bell.landmarks, pdf, cdf, bell.noise)


@inlined
def _parabola(mean: Array, curvature: Array, peak: Array, column: int, label: int) -> _Parabola:
    return load(mean, column, label), load(curvature, column, label), load(peak, column, label)


@inlined
def _plus_parabola(sums: Lanes, number: float, parabola: _Parabola) -> Lanes:
    """A missing value adds nothing."""
    mean, curvature, peak = parabola
    value = spread(number)
    deviation = value - mean
    return where_known(value, sums + (peak - deviation * deviation * curvature), sums)


@kernel
def _add_parabolas(
    values: Array, left: int, mean: Array, curvature: Array, peak: Array, scores: Array
) -> None:
    for start in range(0, values.shape[1], _STRIP):
        for top in range(0, len(values), 4):
            rows = four_rows(top, len(values))
            for label in range(0, scores.shape[1], WIDTH):
                a, b, c, d = load_four(scores, rows, label)
                for column in range(start, min(start + _STRIP, values.shape[1])):
                    prefetch(values, top + _ROWS_AHEAD + (column & 3), column)
                    parabola = _parabola(mean, curvature, peak, left + column, label)
                    a = _plus_parabola(a, values[rows[0], np.uint64(column)], parabola)
                    b = _plus_parabola(b, values[rows[1], np.uint64(column)], parabola)
                    c = _plus_parabola(c, values[rows[2], np.uint64(column)], parabola)
                    d = _plus_parabola(d, values[rows[3], np.uint64(column)], parabola)
                store_four(scores, rows, label, (a, b, c, d))


@stand_in_for(_add_parabolas)
def _add_few_parabolas(
    values: Array, left: int, mean: Array, curvature: Array, peak: Array, scores: Array
) -> None:
    """As ``_add_parabolas``, for a first try on a few values, which should not wait for the compiler."""
    for row in range(len(values)):
        for column in range(values.shape[1]):
            value, term = np.float64(values[row, column]), left + column
            if np.isnan(value):
                continue
            for label in range(scores.shape[1]):
                deviation = value - mean[term, label]
                scores[row, label] += peak[term, label] - deviation * deviation * curvature[term, label]


@kernel
def _split_parabolas(values: Array, mean: Array, curvature: Array, peak: Array, terms: Array) -> None:
    """``terms`` has a row for each cell."""
    width = values.shape[1]
    for label in range(0, terms.shape[1], WIDTH):
        for row in range(len(values)):
            for column in range(width):
                parabola = _parabola(mean, curvature, peak, column, label)
                store(
                    terms,
                    row * width + column,
                    label,
                    _plus_parabola(spread(0.0), values[row, column], parabola),
                )


@kernel
def _correct_zeros(entries: Entries, mean: Array, curvature: Array, peak: Array, scores: Array) -> None:
    """Replace the evidence of a 0 with that of the stored value, wherever there is one."""
    for row in range(len(scores)):
        for entry in range(np.uint64(entries.starts[row]), np.uint64(entries.starts[row + 1])):
            column, value = np.uint64(entries.columns[entry]), np.float64(entries.values[entry])
            for label in range(scores.shape[1]):
                centre, bend = mean[column, label], curvature[column, label]
                if np.isnan(value):
                    scores[row, label] -= peak[column, label] - bend * centre * centre
                else:
                    scores[row, label] += bend * value * (2 * centre - value)
