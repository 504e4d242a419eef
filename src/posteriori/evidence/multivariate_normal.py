"""Evidence that is a quadratic form in many columns: the log of a multivariate normal density."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import cached_property
from typing import Annotated

import numpy as np
from scipy.linalg import cho_solve, lapack, solve_triangular

from posteriori.data.sources.table import LARGEST, Table
from posteriori.encoding.design import Design
from posteriori.evidence import elimination, marginals, normal
from posteriori.evidence.densities import marginal_factors
from posteriori.evidence.marginals import Continuous, Marginal, Span
from posteriori.evidence.shape import Evidence, Projection, labels_in_proportion, strength
from posteriori.runtime.records import Array, Name, Names
from posteriori.runtime.threads import serial_blas

_TILE_CELLS = 2**16  # half a megabyte, which stays in the second-level cache
_FEW_ROWS = 16  # BLAS starts no threads for them
_DRAWS = 512  # enough to rank the columns by importance
_LOG_TAU = np.log(2 * np.pi)


class QuadraticForm(Evidence):
    """Normal densities over the ``used`` dimensions of a design. Missing values are marginalised out.

    With one covariance for all classes, the quadratic part is common to them and the evidence is linear.
    """

    design: Design
    used: Annotated[Array, "used"]
    centre: Annotated[Array, "used"]
    offset: Annotated[Array, "classes used"]  # each class's mean less the centre
    cholesky: Annotated[Array, "matrices used used"]  # of each covariance, or of the one they share

    @property
    def columns(self) -> Names:
        return self.design.columns

    @property
    def shared(self) -> bool:
        return len(self.cholesky) == 1

    def sizes(self) -> Mapping[str, int]:
        if len(self.cholesky) not in (1, len(self.offset)):
            raise ValueError("the covariances do not match the classes")
        return {}

    @cached_property
    def whitening(self) -> Array:
        """Matrices ``W`` for which ``(x - mean) @ W`` has unit covariance."""
        if not len(self.used):
            return self.cholesky
        return np.array([lapack.dtrtri(factor.T)[0] for factor in self.cholesky])

    @cached_property
    def precision(self) -> Array:
        with serial_blas():
            return self.whitening @ self.whitening.swapaxes(1, 2)

    @cached_property
    def _precision_by_class(self) -> Array:
        return self.precision.reshape(len(self.precision), -1).T.copy()

    @cached_property
    def log_norm(self) -> Array:
        return -np.log(np.einsum("cjj->cj", self.cholesky)).sum(axis=1) - len(self.used) * _LOG_TAU / 2

    @cached_property
    def line(self) -> tuple[Array, Array]:
        """With a shared covariance, the slope (used, classes) and the intercept in ``x - centre``."""
        slope = np.ascontiguousarray(self.solve(self.offset.T))
        return slope, -(slope * self.offset.T).sum(axis=0) / 2

    def solve(self, vectors: Array) -> Array:
        """The shared covariance's inverse times these."""
        return cho_solve((self.cholesky[0].T, False), vectors, check_finite=False)

    def widened(self, values: Array) -> Array:
        """With a row of zeros for each dimension that is not used."""
        wide = np.zeros((len(self.design.owners), *values.shape[1:]))
        wide[self.used] = values
        return wide

    @cached_property
    def _wide_line(self) -> tuple[Array, Array, Array]:
        return self.widened(self.centre), self.widened(self.line[0]), self.line[1][None]

    @cached_property
    def _panels(self) -> tuple[Array, Array]:
        return normal.in_panels(self.whitening), np.einsum("cj,cjk->ck", self.offset, self.whitening)

    def _tiles(self, table: Table, cells: int = _TILE_CELLS) -> Iterator[tuple[slice, Array]]:
        return self.design.rows(table, max(256, cells // max(1, len(self.design.owners))))

    def _centred(self, table: Table, values: Array) -> Array:
        """The used dimensions of some of the table's rows, less the centre."""
        if (np.abs(values) > np.float64(LARGEST)).any():
            self.check(table)
        return values.take(self.used, axis=1) - self.centre

    def _threads(self, table: Table) -> AbstractContextManager[None]:
        return serial_blas() if len(table) > _FEW_ROWS else nullcontext()

    def add_to(self, table: Table, scores: Array) -> None:
        height = max(16, 8 * _TILE_CELLS // max(1, self.offset.size))
        cells = 64 * _TILE_CELLS if self.shared else _TILE_CELLS  # a line makes no copy to keep in the cache
        for rows, values in self._tiles(table, cells):
            skipped = self._add_complete(table, values, scores[rows])
            for top in range(0, len(skipped), height):
                part = skipped[top : top + height]
                scores[rows][part] += self._marginal_scores(self._centred(table, values[part]))

    def _add_complete(self, table: Table, values: Array, scores: Array) -> Array:
        """Returns the positions of the rows that it skips, for a missing or infinite value."""
        skipped = np.zeros(len(values), bool)
        if self.shared:
            if not normal.add_lines(values, *self._wide_line, scores, skipped):
                self.check(table)
            return skipped.nonzero()[0]
        if len(self.used) < values.shape[1]:
            skipped |= np.isinf(values).any(axis=1)
            values = values.take(self.used, axis=1)
        centred = np.empty(values.shape)
        normal.subtract(values, self.centre, centred, skipped)
        normal.add_densities(centred, *self._panels, self.log_norm, skipped, scores)
        return skipped.nonzero()[0]

    def _marginal_scores(self, centred: Array) -> Array:
        if not self.shared:
            return self.log_norm + elimination.densities(
                centred, self._precision_by_class, self.offset.T.copy()
            )
        slopes, known = self._slopes(centred)
        return np.einsum("rcj,rj->rc", slopes, known) - np.einsum("rcj,cj->rc", slopes, self.offset) / 2

    def add_common(self, table: Table, scores: Array) -> None:
        if not self.shared:
            return
        for rows, values in self._tiles(table):
            squares, log_norm = self._marginal(self._centred(table, values), 0)
            scores[rows] += (log_norm - squares.sum(axis=1) / 2)[:, None]

    def split(self, table: Table) -> Array:
        parts = np.empty((len(table), len(self.design.owners), len(self.offset)))
        with self._threads(table):
            for rows, values in self._tiles(table):
                skipped = self._split_complete(values, parts[rows])
                if len(skipped):
                    of_used = self._by_dimension(self._centred(table, values[skipped]))
                    parts[rows][skipped] = self.widened(of_used.swapaxes(0, 1)).swapaxes(0, 1)
        if not self.design.levels.columns:
            return parts
        terms = np.zeros((len(table), len(self.columns), len(self.offset)))
        owners, starts = np.unique(self.design.owners, return_index=True)
        terms[:, owners] = np.add.reduceat(parts, starts, axis=1)
        return terms

    def _split_complete(self, values: Array, parts: Array) -> Array:
        """A quicker ``_by_dimension``. Returns the positions of the rows that it skips."""
        centred, skipped = np.empty(values.shape), np.zeros(len(values), bool)
        normal.subtract(values, self.widened(self.centre), centred, skipped)
        factors, bend = self._factors
        flat = parts.reshape(len(values), -1)
        if bend is not None:
            with np.errstate(invalid="ignore"):
                np.matmul(centred, bend, out=flat)
        dimensions = np.arange(values.shape[1], dtype=np.uint32).repeat(parts.shape[2])
        normal.multiply_out(centred, dimensions, factors, bend is not None, flat)
        return skipped.nonzero()[0]

    @cached_property
    def _factors(self) -> tuple[Array, Array | None]:
        """Each dimension's part in each class is ``height + (x - root) * (slope + x @ bend)``."""
        if self.shared:
            slope, _ = self.line
            root, height, bend = self.offset.T / 2, np.zeros(slope.shape), None
        else:
            root = self.offset.T
            slope = np.einsum("cj,cjk->kc", self.offset, self.precision) / 2
            at_mean = np.zeros((1, len(self.used)))
            heights = [self._log_density_parts(at_mean, label) for label in range(len(self.offset))]
            height = np.concatenate(heights).T
            bend = self.widened(self.widened(-self.precision.T / 2).swapaxes(0, 1))  # along both of its axes
            bend = bend.reshape(len(bend), len(bend) * len(self.offset))
        return np.array([self.widened(factor).ravel() for factor in (root, slope, height)]), bend

    def _by_dimension(self, centred: Array) -> Array:
        """Each dimension's part of the evidence, of shape (rows, used, classes). That of a missing one is 0."""
        if self.shared:
            slopes, known = self._slopes(centred)
            return slopes.swapaxes(1, 2) * (known[:, :, None] - self.offset.T / 2)
        parts = [self._log_density_parts(centred - offset, label) for label, offset in enumerate(self.offset)]
        return np.stack(parts, axis=2)

    def _slopes(self, centred: Array) -> tuple[Array, Array]:
        """Each row's slopes (rows, classes, used) given which dimensions it has, and the rows with 0 where missing."""
        is_missing, slopes = np.isnan(centred), self.line[0].T[None]
        if not is_missing.any():
            return slopes, centred
        slopes = np.repeat(slopes, len(centred), axis=0)
        elimination.restrict(self.precision[0], is_missing, slopes)
        return slopes, np.where(is_missing, 0, centred)

    def _marginal(self, deviations: Array, matrix: int) -> tuple[Array, Array]:
        """Over each row's known dimensions: their parts of the squared distance, and the log normaliser."""
        is_missing = np.isnan(deviations)
        deviations = np.where(is_missing, 0, deviations)
        pull = deviations @ self.precision[matrix]
        lost = (
            elimination.restrict(self.precision[matrix], is_missing, pull[:, None]) if is_missing.any() else 0
        )
        return deviations * pull, self.log_norm[matrix] + is_missing.sum(axis=1) * _LOG_TAU / 2 - lost

    def _log_density_parts(self, deviations: Array, matrix: int) -> Array:
        """The log density, split so that each dimension has its own variance's part and an equal share of the rest."""
        known = ~np.isnan(deviations)
        squares, log_norm = self._marginal(deviations, matrix)
        variances = (self.cholesky[matrix] ** 2).sum(axis=1)
        alone = known * -np.log(variances) / 2
        rest = (log_norm - alone.sum(axis=1)) / known.sum(axis=1).clip(1)
        return alone + known * rest[:, None] - squares / 2

    def axes(self, prior: Array, tolerance: float = 1e-4) -> tuple[Array, Array]:
        """With a shared covariance: Fisher's (1936) axes (used, axes), and the variance between classes along each."""
        factor, apart = self.cholesky[0], self.offset - prior @ self.offset
        white = solve_triangular(factor, apart.T * np.sqrt(prior), lower=True, check_finite=False)
        directions, spreads, _ = np.linalg.svd(white, full_matrices=False)
        count = min(len(prior) - 1, np.count_nonzero(spreads > tolerance * spreads.max(initial=0)))
        axes = solve_triangular(factor, directions[:, :count], lower=True, trans="T", check_finite=False)
        # An axis has no sign of its own, so the last class is put on the positive side.
        return axes * np.where(apart[-1] @ axes < 0, -1, 1), spreads[:count] ** 2

    def projection(self, prior: Array) -> Projection | None:
        if not self.shared:
            return None
        axes, separation = self.axes(prior)
        means = self.offset @ axes
        origin = prior @ means
        return Projection(
            separation, means - origin, len(self.used), lambda table: self.project(table, axes) - origin
        )

    def project(self, table: Table, matrix: Array) -> Array:
        """``(x - centre) @ matrix``, where a missing value takes its expected value given the rest of its row."""
        projected = np.zeros((len(table), matrix.shape[1]))
        line = self.widened(self.centre), self.widened(matrix), np.zeros((1, matrix.shape[1]))
        for rows, values in self._tiles(table):
            skipped = np.zeros(len(values), bool)
            normal.add_lines(values, *line, projected[rows], skipped)
            if skipped.any():
                with self._threads(table):
                    projected[rows][skipped] = self._filled(self._centred(table, values[skipped])) @ matrix
        return projected

    def _filled(self, centred: Array) -> Array:
        is_missing = np.isnan(centred)
        pull = np.where(is_missing, 0, centred) @ self.precision[0]
        elimination.restrict(self.precision[0], is_missing, pull[:, None])
        return pull @ self.cholesky[0] @ self.cholesky[0].T

    def importance(self, shares: Array) -> Array:
        random = np.random.default_rng(0)
        labels = labels_in_proportion(shares, _DRAWS)
        draws = random.standard_normal((len(labels), len(self.used)))
        for label in np.unique(labels):
            draws[labels == label] = draws[labels == label] @ self.cholesky[0 if self.shared else label].T
        by_dimension = strength(self._by_dimension(draws + self.offset[labels])).mean(axis=0)
        return np.bincount(self.design.owners[self.used], by_dimension, len(self.columns))

    def check(self, table: Table) -> None:
        if self.design.numbers:
            table.check_numbers(self.design.numbers)

    def split_given(self, table: Table, known: Collection[Name]) -> Array:
        """From a form over the known columns alone, since marginalising the rest row by row takes cubic time."""
        is_known = np.array([self.columns[owner] in known for owner in self.design.owners[self.used]], bool)
        if not is_known.any():
            return np.zeros((len(table), 0, len(self.offset)))
        narrowed = replace(
            self,
            used=self.used[is_known],
            centre=self.centre[is_known],
            offset=self.offset[:, is_known],
            cholesky=marginal_factors(self.cholesky, is_known),
        )
        total = np.zeros((len(table), len(self.offset)))
        narrowed.add_to(table, total)
        return total[:, None]

    def marginal(self, name: Name, seen: Span | None) -> Marginal:
        design, column = self.design, self.columns.index(name)
        dimensions = design.owners[self.used] == column
        means = (self.centre + self.offset)[:, dimensions].T
        if column < len(design.numbers):
            if not dimensions.any():
                return Continuous(np.empty(0))
            deviation = np.linalg.norm(self.cholesky[:, dimensions], axis=(1, 2))
            return marginals.normal(means[0], np.broadcast_to(deviation, len(self.offset)))
        # The mean of an indicator is its level's share, and one level is left out as implied by the others.
        levels = design.levels.levels[column - len(design.numbers)]
        is_used = np.isin(np.flatnonzero(design.owners == column), self.used)
        if np.count_nonzero(~is_used) != 1:
            return marginals.categories(name, levels)
        shares = np.empty((len(levels), len(self.offset)))
        shares[is_used], shares[~is_used] = means, (1 - means.sum(axis=0)).clip(0)
        return marginals.categories(name, levels, shares)
