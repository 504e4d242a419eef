"""Densities of points in each class. Their logs leave out whatever all classes share."""

from collections.abc import Mapping
from functools import cached_property
from typing import Annotated

import numpy as np
from scipy.linalg import cho_solve

from posteriori.evidence.density_kernels import FREEDOM, closeness, split_densities
from posteriori.runtime.records import Array, Record

__all__ = ["FREEDOM", "Normals", "Prototypes", "marginal_factors"]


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
        slope, intercept = self.line
        return slope @ points.T + intercept[:, None]

    def parts(self, points: Array) -> Array:
        """Each dimension's part of those, of shape (points, classes, dimensions)."""
        slope, _ = self.line
        return slope * (points[:, None] - self.mean / 2)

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
        """The factor on each prototype's distances that stands for its share and its spread."""
        with np.errstate(divide="ignore"):
            log_height = np.log(self.share) - np.log(np.einsum("cpjj->cpj", self.cholesky)).sum(axis=2)
        return np.exp((log_height.max() - log_height) / self.power)

    def scores(self, points: Array) -> Array:
        return -self.power * np.log(-closeness(points, self.handicap, self.mean, self.cholesky))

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

    @cached_property
    def _apart(self) -> list[Array]:
        """With each prototype as a class of its own."""
        return [part.reshape(-1, 1, *part.shape[2:]) for part in (self.handicap, self.mean, self.cholesky)]

    def parts(self, points: Array) -> Array:
        classes, prototypes, _ = self.mean.shape
        nearest = np.zeros((classes, len(points)), np.int64)
        if prototypes > 1:
            nearest = closeness(points, *self._apart).reshape(classes, prototypes, -1).argmax(axis=1)
        return split_densities(points, nearest, self.mean, self._precision, self._height_parts, self.power)

    def draw(self, labels: Array, random: np.random.Generator) -> Array:
        shares = self.share[labels]
        prototypes = (shares / random.exponential(size=shares.shape)).argmax(axis=1)  # each by its share
        mean, cholesky = self.mean[labels, prototypes], self.cholesky[labels, prototypes]
        return mean + np.einsum("rjk,rk->rj", cholesky, random.standard_normal(mean.shape))
