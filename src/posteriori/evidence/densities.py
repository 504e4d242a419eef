"""Densities of points in each class. Their logs leave out whatever all classes share."""

from collections.abc import Mapping
from functools import cached_property
from typing import Annotated, Any

import numpy as np
from scipy.linalg import cho_solve

from posteriori.runtime.jit import inlined, kernel
from posteriori.runtime.lanes import WIDTH, Lanes, aligned_zeros, at_least, load, spread, store
from posteriori.runtime.records import Array, Record

FREEDOM = 8.0  # of Student's t
_TILE = 4 * WIDTH


def marginal_factors(cholesky: Array, is_kept: Array) -> Array:
    """The Cholesky factors of the covariances of some dimensions, given those of all."""
    rows = cholesky[..., is_kept, :]
    return np.linalg.cholesky(rows @ rows.swapaxes(-1, -2))


class Normals(Record):
    """A normal density for each class, all with one covariance, as in LDA."""

    mean: Annotated[Array, "classes dimensions"]
    cholesky: Annotated[Array, "dimensions dimensions"]

    @cached_property
    def line(self) -> tuple[Array, Array]:
        """The slope (classes, dimensions) and the intercept of the log densities."""
        slope = cho_solve((self.cholesky, True), self.mean.T, check_finite=False).T
        return slope, -(slope * self.mean).sum(axis=1) / 2

    def scores(self, points: Array) -> Array:
        """The log densities, of shape (classes, points)."""
        return self.line[0] @ points.T + self.line[1][:, None]

    def parts(self, points: Array) -> Array:
        """Each dimension's part of those, of shape (points, classes, dimensions)."""
        return self.line[0] * points[:, None] - self.line[0] * self.mean / 2

    def draw(self, labels: Array, random: np.random.Generator) -> Array:
        return self.mean[labels] + random.standard_normal(self.mean[labels].shape) @ self.cholesky.T


class Prototypes(Record):
    """Each class has some Student's t densities, and a point gets the highest of them, each times its share.

    The log of one is ``-power * log(handicap * (FREEDOM + squared Mahalanobis distance))``.
    """

    share: Annotated[Array, "classes prototypes"]  # 0 where a class has fewer prototypes
    mean: Annotated[Array, "classes prototypes dimensions"]
    cholesky: Annotated[Array, "classes prototypes dimensions dimensions"]

    def sizes(self) -> Mapping[str, int]:
        if not self.share.any(axis=1).all():
            raise ValueError("a class has no prototype")
        return {}

    @property
    def power(self) -> float:
        return (FREEDOM + self.mean.shape[2]) / 2

    @cached_property
    def handicap(self) -> Array:
        with np.errstate(divide="ignore"):
            log_height = np.log(self.share) - np.log(np.einsum("cpjj->cpj", self.cholesky)).sum(axis=2)
        return np.exp((log_height.max() - log_height) / self.power)

    def scores(self, points: Array) -> Array:
        return -self.power * np.log(-_closeness(points, self.handicap, self.mean, self.cholesky))

    @cached_property
    def _precision(self) -> Array:
        whitening = np.linalg.inv(self.cholesky)
        return whitening.swapaxes(2, 3) @ whitening

    @cached_property
    def _height_parts(self) -> Array:
        """Each dimension answers for its own variance, and for an equal share of the rest of the height."""
        alone = -np.log((self.cholesky**2).sum(axis=3)) / 2
        rest = -self.power * np.log(self.handicap * FREEDOM) - alone.sum(axis=2)
        return alone + rest[:, :, None] / alone.shape[2]

    def parts(self, points: Array) -> Array:
        classes, prototypes, _ = self.mean.shape
        nearest = np.zeros((classes, len(points)), np.int64)
        if prototypes > 1:
            apart = (
                part.reshape(-1, 1, *part.shape[2:]) for part in (self.handicap, self.mean, self.cholesky)
            )
            nearest = _closeness(points, *apart).reshape(classes, prototypes, -1).argmax(axis=1)
        return _split(points, nearest, self.mean, self._precision, self._height_parts, self.power)

    def draw(self, labels: Array, random: np.random.Generator) -> Array:
        own = labels, (self.share[labels] / random.exponential(size=self.share[labels].shape)).argmax(axis=1)
        noise = random.standard_normal(self.mean[own].shape)
        return self.mean[own] + np.einsum("rjk,rk->rj", self.cholesky[own], noise)


def _closeness(points: Array, handicap: Array, mean: Array, cholesky: Array) -> Array:
    """Minus the least ``handicap * (FREEDOM + distance)`` in each class, of shape (classes, points)."""
    closeness = np.empty((len(mean), len(points)))
    tile, white = np.split(aligned_zeros(8 * points.shape[1]), 2)
    _whiten(points, handicap, mean, cholesky, tile, white, closeness)
    return closeness


@inlined
def _four(matrix: Array, j: int, centre: float) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """Dimension ``j`` of a tile's points, less a centre."""
    own = spread(centre)
    a, b = load(matrix, 4 * j, 0) - own, load(matrix, 4 * j + 1, 0) - own
    return a, b, load(matrix, 4 * j + 2, 0) - own, load(matrix, 4 * j + 3, 0) - own


@inlined
def _less(values: Any, entry: float, others: Any) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    own = spread(entry)
    a, b = values[0] - own * others[0], values[1] - own * others[1]
    return a, b, values[2] - own * others[2], values[3] - own * others[3]


@inlined
def _keep(white: Array, j: int, values: Any, scale: float, far: Any) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """Store a whitened dimension, and add its squares to the distances."""
    own = spread(scale)
    a, b, c, d = values[0] * own, values[1] * own, values[2] * own, values[3] * own
    for place, lanes in enumerate((a, b, c, d)):
        store(white, 4 * j + place, 0, lanes)
    return far[0] + a * a, far[1] + b * b, far[2] + c * c, far[3] + d * d


@kernel
def _distances(tile: Array, mean: Array, factor: Array, white: Array) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """FREEDOM plus the squared distances, by forward substitution. Two dimensions share each load."""
    far = spread(FREEDOM), spread(FREEDOM), spread(FREEDOM), spread(FREEDOM)
    if len(mean) % 2:
        far = _keep(white, 0, _four(tile, 0, mean[0]), 1 / factor[0, 0], far)
    for j in range(len(mean) % 2, len(mean), 2):
        first, second, upper, lower = (
            _four(tile, j, mean[j]),
            _four(tile, j + 1, mean[j + 1]),
            factor[j],
            factor[j + 1],
        )
        for i in range(j):
            done = _four(white, i, 0.0)
            first, second = _less(first, upper[i], done), _less(second, lower[i], done)
        far = _keep(white, j, first, 1 / upper[j], far)
        far = _keep(white, j + 1, _less(second, lower[j], _four(white, j, 0.0)), 1 / lower[j + 1], far)
    return far


@kernel
def _whiten(
    points: Array, handicap: Array, mean: Array, cholesky: Array, tile: Array, white: Array, closeness: Array
) -> None:
    """The lanes of four registers hold points, so that none is wasted on the triangle."""
    for top in range(0, len(points), _TILE):
        for row in range(min(_TILE, len(points) - top)):
            point, register, lane = points[top + row], row // WIDTH, np.uint64(row % WIDTH)
            for j in range(len(point)):
                tile[np.uint64(4 * j + register), lane] = point[j]
        for label in range(len(mean)):
            a = b = c = d = spread(-np.inf)
            for own in range(mean.shape[1]):
                if handicap[label, own] < np.inf:
                    far = _distances(tile, mean[label, own], cholesky[label, own], white)
                    weight = spread(-handicap[label, own])
                    a, b = at_least(far[0] * weight, a), at_least(far[1] * weight, b)
                    c, d = at_least(far[2] * weight, c), at_least(far[3] * weight, d)
            for place, lanes in enumerate((a, b, c, d)):
                store(closeness, label, top + place * WIDTH, lanes)


@kernel
def _split(
    points: Array, nearest: Array, mean: Array, precision: Array, heights: Array, power: float
) -> Array:
    """Each dimension takes the fall in the log density in proportion to its part of the distance."""
    width = points.shape[1]
    parts, deviation = np.empty((len(points), len(mean), width)), np.empty((2, width))
    for label in range(len(mean)):
        for row in range(len(points)):
            own = nearest[label, row]
            matrix = precision[label, own]
            for j in range(width):
                deviation[0, j] = points[row, j] - mean[label, own, j]
            for j in range(0, width, 4 * WIDTH):
                a = b = c = d = spread(0.0)
                for i in range(width):
                    amount = spread(deviation[0, i])
                    a, b = a + amount * load(matrix, i, j), b + amount * load(matrix, i, j + WIDTH)
                    c, d = (
                        c + amount * load(matrix, i, j + 2 * WIDTH),
                        d + amount * load(matrix, i, j + 3 * WIDTH),
                    )
                store(deviation, 1, j, a)
                store(deviation, 1, j + WIDTH, b)
                store(deviation, 1, j + 2 * WIDTH, c)
                store(deviation, 1, j + 3 * WIDTH, d)
            distance = 1e-300
            for j in range(width):
                distance += deviation[0, j] * deviation[1, j]
            fall = power * np.log1p(distance / FREEDOM) / distance
            for j in range(width):
                parts[row, label, j] = heights[label, own, j] - fall * deviation[0, j] * deviation[1, j]
    return parts
