"""Evidence that is a quadratic form in many columns: the log of a multivariate normal density."""

from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
from typing import Annotated

import numpy as np
from scipy.linalg import solve_triangular

from posteriori.data.table import Table
from posteriori.encoding.design import Design
from posteriori.evidence.shape import Evidence, strength
from posteriori.runtime.jit import kernel
from posteriori.runtime.lanes import WIDTH, load, prefetch, spread, store, total
from posteriori.runtime.records import Array, Names
from posteriori.runtime.threads import serial_blas

_TILE_CELLS = 2**16
_LOG_TAU = np.log(2 * np.pi)


class QuadraticForm(Evidence):
    """Normal densities over the ``used`` dimensions of a design. Blanks are marginalised out.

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
        identity = np.eye(len(self.used))
        return np.array(
            [solve_triangular(factor, identity, lower=True, check_finite=False).T for factor in self.cholesky]
        )

    @cached_property
    def precision(self) -> Array:
        return self.whitening @ self.whitening.swapaxes(1, 2)

    @cached_property
    def log_norm(self) -> Array:
        return -np.log(np.einsum("cjj->cj", self.cholesky)).sum(axis=1) - len(self.used) * _LOG_TAU / 2

    @cached_property
    def line(self) -> tuple[Array, Array]:
        """With a shared covariance, the slope (used, classes) and the intercept in ``x - centre``."""
        half = solve_triangular(self.cholesky[0], self.offset.T, lower=True, check_finite=False)
        slope = solve_triangular(self.cholesky[0], half, lower=True, trans="T", check_finite=False)
        return np.ascontiguousarray(slope), -(half**2).sum(axis=0) / 2

    @cached_property
    def _white_offset(self) -> Array:
        return np.einsum("cj,cjk->ck", self.offset, self.whitening)

    def _centred(self, table: Table) -> Iterator[tuple[slice, Array, Array]]:
        """Rows of the used dimensions less the centre, and which of those rows have blanks."""
        everything = len(self.used) == len(self.design.owners)
        for rows, values in self.design.rows(table, max(256, _TILE_CELLS // len(self.design.owners))):
            if not everything and np.isinf(values).any():
                self.check(table)
            centred, incomplete = _centre(
                values if everything else values[:, self.used], self.centre.reshape(1, -1)
            )
            if len(incomplete) and np.isinf(centred[incomplete]).any():
                self.check(table)
            yield rows, centred, incomplete

    def _threads(self, table: Table) -> AbstractContextManager[None]:
        return serial_blas() if len(table) > 16 else nullcontext()

    def add_to(self, table: Table, scores: Array) -> None:
        with self._threads(table):
            for rows, centred, incomplete in self._centred(table):
                if self.shared:
                    own = centred @ self.line[0]
                    own += self.line[1]
                else:
                    own = np.empty((len(centred), len(self.offset)))
                    _normal_scores(centred, self.whitening, self._white_offset, self.log_norm, own)
                if len(incomplete):
                    own[incomplete] = self._by_dimension(centred[incomplete]).sum(axis=1)
                scores[rows] += own

    def add_common(self, table: Table, scores: Array) -> None:
        for rows, centred, _ in self._centred(table) if self.shared else ():
            scores[rows] += self._log_density_parts(centred, 0).sum(axis=1, keepdims=True)

    def split(self, table: Table) -> Array:
        terms = np.zeros((len(table), len(self.columns), len(self.offset)))
        owners, starts = np.unique(self.design.owners[self.used], return_index=True)
        with self._threads(table):
            for rows, centred, _ in self._centred(table):
                parts = self._by_dimension(centred)
                terms[rows, owners] = (
                    parts if len(owners) == len(self.used) else np.add.reduceat(parts, starts, axis=1)
                )
        return terms

    def _by_dimension(self, centred: Array) -> Array:
        """Each dimension's part of the evidence, of shape (rows, used, classes). That of a blank is 0."""
        if not self.shared:
            return np.stack(
                [self._log_density_parts(centred - own, at) for at, own in enumerate(self.offset)], axis=2
            )
        blank, slopes = np.isnan(centred), self.line[0].T[None]
        if blank.any():
            slopes = np.repeat(slopes, len(centred), axis=0)
            _marginalise(self.precision[0], blank, slopes)
            centred = np.where(blank, 0, centred)
        return slopes.swapaxes(1, 2) * (centred[:, :, None] - self.offset.T / 2)

    def _log_density_parts(self, deviations: Array, matrix: int) -> Array:
        """The log density, split so that each dimension has its own variance's part and an equal share of the rest."""
        blank = np.isnan(deviations)
        deviations = np.where(blank, 0, deviations)
        pull = deviations @ self.precision[matrix]
        log_norm = self.log_norm[matrix] + blank.sum(axis=1) * _LOG_TAU / 2
        if blank.any():
            log_norm -= _marginalise(self.precision[matrix], blank, pull[:, None])
        alone = ~blank * (-np.log((self.cholesky[matrix] ** 2).sum(axis=1)) / 2)
        rest = (log_norm - alone.sum(axis=1)) / (~blank).sum(axis=1).clip(1)
        return alone + ~blank * rest[:, None] - deviations * pull / 2

    def axes(self, prior: Array, tolerance: float = 1e-4) -> tuple[Array, Array]:
        """With a shared covariance: Fisher's axes (used, axes), and the variance between classes along each."""
        white = (self.offset - prior @ self.offset) @ self.whitening[0] * np.sqrt(prior)[:, None]
        _, spreads, directions = np.linalg.svd(white, full_matrices=False)
        count = min(len(prior) - 1, np.count_nonzero(spreads > tolerance * spreads.max(initial=0)))
        axes = self.whitening[0] @ directions[:count].T
        # An axis has no sign of its own, so the last class is put on the positive side.
        return axes * np.where((self.offset[-1] - prior @ self.offset) @ axes < 0, -1, 1), spreads[
            :count
        ] ** 2

    def project(self, table: Table, matrix: Array) -> Array:
        """``(x - centre) @ matrix``, where a blank takes its expected value given the rest of its row."""
        projected = np.empty((len(table), matrix.shape[1]))
        with self._threads(table):
            for rows, centred, incomplete in self._centred(table):
                if len(incomplete):
                    pull = np.nan_to_num(centred[incomplete]) @ self.precision[0]
                    _marginalise(self.precision[0], np.isnan(centred[incomplete]), pull[:, None])
                    centred[incomplete] = pull @ self.cholesky[0] @ self.cholesky[0].T
                projected[rows] = centred @ matrix
        return projected

    def importance(self, shares: Array) -> Array:
        random = np.random.default_rng(0)
        labels = np.searchsorted(np.cumsum(shares[:-1]), (np.arange(512) + 0.5) / 512)
        draws = random.standard_normal((len(labels), len(self.used)))
        for label in np.unique(labels):
            draws[labels == label] = draws[labels == label] @ self.cholesky[0 if self.shared else label].T
        each = strength(self._by_dimension(draws + self.offset[labels])).mean(axis=0)
        return np.bincount(self.design.owners[self.used], each, len(self.columns))

    def check(self, table: Table) -> None:
        if self.design.numbers:
            table.check_numbers(self.design.numbers)


@kernel
def _centre(values: Array, centre: Array) -> tuple[Array, Array]:
    centred, incomplete, count = np.empty(values.shape), np.empty(len(values), np.int64), 0
    for row in range(len(values)):
        probe = spread(0.0)
        for column in range(0, values.shape[1], WIDTH):
            prefetch(values, row + 16, column + (row & 7))
            deviation = load(values, row, column) - load(centre, 0, column)
            store(centred, row, column, deviation)
            probe = probe + deviation * spread(0.0)
        incomplete[count] = row
        count += total(probe) != 0
    return centred, incomplete[:count]


@kernel
def _normal_scores(
    centred: Array, whitening: Array, white_offset: Array, log_norm: Array, scores: Array
) -> None:
    """Whiten and square in registers, four rows at a time. The matrices are upper triangular."""
    width, last = centred.shape[1], len(centred) - 1
    for label in range(len(whitening)):
        matrix = whitening[label]
        for a in range(0, len(centred), 4):
            b, c, d = min(a + 1, last), min(a + 2, last), min(a + 3, last)
            qa = qb = qc = qd = spread(0.0)
            for k in range(0, width, WIDTH):
                za = zb = zc = zd = spread(0.0) - load(white_offset, label, k)
                for j in range(np.uint64(min(k + WIDTH, width))):
                    entry = load(matrix, j, k)
                    za, zb = za + spread(centred[a, j]) * entry, zb + spread(centred[b, j]) * entry
                    zc, zd = zc + spread(centred[c, j]) * entry, zd + spread(centred[d, j]) * entry
                qa, qb, qc, qd = qa + za * za, qb + zb * zb, qc + zc * zc, qd + zd * zd
            scores[a, label], scores[b, label] = (
                log_norm[label] - total(qa) / 2,
                log_norm[label] - total(qb) / 2,
            )
            scores[c, label], scores[d, label] = (
                log_norm[label] - total(qc) / 2,
                log_norm[label] - total(qd) / 2,
            )


@kernel
def _marginalise(precision: Array, blank: Array, pulls: Array) -> Array:
    """Turn each ``v @ precision`` in ``pulls`` (rows, vectors, used) into the same for the known dimensions alone.

    That is Gaussian elimination of the blank dimensions. Returns half the log determinant of their block.
    """
    width = len(precision)
    half_log_det, gone, factor = np.zeros(len(blank)), np.empty(width, np.int64), np.empty((width, width))
    for row in range(len(blank)):
        count = 0
        for j in range(width):
            gone[count] = j
            count += blank[row, j]
        for step in range(count):
            j = gone[step]
            for k in range(0, width, WIDTH):
                own = load(precision, j, k)
                for before in range(step):
                    own = own - spread(factor[before, j]) * load(factor, before, k)
                store(factor, step, k, own)
            root = np.sqrt(factor[step, j])
            half_log_det[row] += np.log(root)
            for k in range(width):
                factor[step, k] /= root
            for vector in range(pulls.shape[1]):
                amount = pulls[row, vector, j] / root
                for k in range(width):
                    pulls[row, vector, k] -= amount * factor[step, k]
        for j in gone[:count]:
            for vector in range(pulls.shape[1]):
                pulls[row, vector, j] = 0
    return half_log_det
