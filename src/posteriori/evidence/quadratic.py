"""Evidence that is a parabola in each column: the log of a normal density."""

from collections.abc import Collection, Mapping
from functools import cached_property
from typing import Annotated

import numpy as np
from scipy.special import ndtri

from posteriori.data.sources.sparse import Entries, SparseMatrix
from posteriori.data.sources.table import Table
from posteriori.evidence.marginals import Continuous, Marginal, Span, normal
from posteriori.evidence.mixture import FARTHEST, add_mixtures, split_mixtures
from posteriori.evidence.shape import Evidence, strength
from posteriori.runtime.jit import inlined, kernel
from posteriori.runtime.lanes import WIDTH, Lanes, load, prefetch, spread, store, where_known
from posteriori.runtime.records import Array, Name, Names

_QUANTILES = ndtri((np.arange(16) + 0.5) / 16)  # of the standard normal distribution, to average over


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
                _add_parabolas(values, strip.start, *self.parabola, scores[rows])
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
def _plus_parabola(sums: Lanes, number: float, mean: Lanes, curvature: Lanes, peak: Lanes) -> Lanes:
    value = spread(number)
    deviation = value - mean
    return where_known(value, sums + (peak - deviation * deviation * curvature), sums)


@kernel
def _add_parabolas(
    values: Array, left: int, mean: Array, curvature: Array, peak: Array, scores: Array
) -> None:
    # Four rows at once, to share the loads and hide the latency. The last row stands in for those past the end.
    last = len(values) - 1
    for start in range(0, values.shape[1], 64):
        for a in range(0, len(values), 4):
            b, c, d = min(a + 1, last), min(a + 2, last), min(a + 3, last)
            for k in range(0, scores.shape[1], WIDTH):
                sa, sb = load(scores, a, k), load(scores, b, k)
                sc, sd = load(scores, c, k), load(scores, d, k)
                for j in range(start, min(start + 64, values.shape[1])):
                    prefetch(values, a + 32 + (j & 3), j)
                    own = load(mean, left + j, k), load(curvature, left + j, k), load(peak, left + j, k)
                    sa = _plus_parabola(sa, values[a, np.uint64(j)], own[0], own[1], own[2])
                    sb = _plus_parabola(sb, values[b, np.uint64(j)], own[0], own[1], own[2])
                    sc = _plus_parabola(sc, values[c, np.uint64(j)], own[0], own[1], own[2])
                    sd = _plus_parabola(sd, values[d, np.uint64(j)], own[0], own[1], own[2])
                store(scores, a, k, sa)
                store(scores, b, k, sb)
                store(scores, c, k, sc)
                store(scores, d, k, sd)


@kernel
def _split_parabolas(values: Array, mean: Array, curvature: Array, peak: Array, terms: Array) -> None:
    width, zero = values.shape[1], spread(0.0)
    for k in range(0, terms.shape[1], WIDTH):
        for row in range(len(values)):
            for j in range(width):
                own = load(mean, j, k), load(curvature, j, k), load(peak, j, k)
                store(terms, row * width + j, k, _plus_parabola(zero, values[row, j], own[0], own[1], own[2]))


@kernel
def _correct_zeros(entries: Entries, mean: Array, curvature: Array, peak: Array, scores: Array) -> None:
    """Replace the evidence of a 0 with that of the stored value, wherever there is one."""
    for row in range(len(scores)):
        for k in range(0, scores.shape[1], WIDTH):
            sums = load(scores, row, k)
            for entry in range(entries.starts[row], entries.starts[row + 1]):
                j = entries.columns[entry]
                own = load(mean, j, k), load(curvature, j, k), load(peak, j, k)
                of_zero = _plus_parabola(spread(0.0), 0.0, own[0], own[1], own[2])
                sums = _plus_parabola(sums - of_zero, entries.values[entry], own[0], own[1], own[2])
            store(scores, row, k, sums)
