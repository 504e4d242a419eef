"""Making covariance matrices fit to invert: shrinkage, collinear dimensions, and Cholesky factors."""

from typing import NamedTuple

import numpy as np
import scipy  # which imports scipy.linalg only when it is first used

from posteriori.families.context import TINY
from posteriori.runtime.records import Array
from posteriori.summaries.scatter import Scatter

ROWS_A_DIMENSION = 10  # the usual rule of thumb for how many rows estimate a covariance well enough
_SINGULAR = 1e-9  # the share of a dimension's variance that the others must leave unexplained
_LEAST_SHRINKAGE = 1e-6
_NEGLIGIBLE_COEFFICIENT = 1e-4  # in standard deviations
# The variance given to a direction in which no row varies: too little to matter, but not singular.
_SLACK = 100 * _SINGULAR


def diagonals(matrices: Array) -> Array:
    """The diagonal of each matrix, as a view that can be written to."""
    return np.einsum("cjj->cj", matrices)


def ledoit_wolf(summary: Scatter, variance: Array) -> tuple[Array, Array]:
    """How far to shrink each class's correlations, and the diagonal to shrink toward.

    Ledoit and Wolf (2004), "A well-conditioned estimator for large-dimensional covariance matrices", on
    standardised columns, as scikit-learn applies it.
    """
    assert summary.fourth is not None
    weight = summary.weight.clip(TINY)[:, None, None]
    covariance = summary.matrices / weight
    varies = diagonals(covariance) > 0
    unit = np.where(varies, diagonals(covariance), 1)
    scale = unit[:, :, None] * unit[:, None, :]
    squared_correlations = (covariance**2 / scale).sum(axis=(1, 2))
    fourth_moments = (summary.fourth / weight / scale).sum(axis=(1, 2))
    noise = (fourth_moments - squared_correlations) / weight.ravel()
    mean_variance = varies.mean(axis=1)
    distance = squared_correlations - varies.shape[1] * mean_variance**2  # from the target, squared
    amount = np.where(distance > 1e-12, np.clip(noise, 0, distance) / distance.clip(1e-12), 0)
    return amount[:, None], mean_variance[:, None] * np.where(varies, variance, 1)


class Collinearity(NamedTuple):
    """The dimensions that are combinations of those before them."""

    is_dependent: Array
    coefficients: Array  # (other dimensions, dependent ones), in standard deviations
    deviation: Array

    @classmethod
    def of(cls, covariance: Array) -> "Collinearity | None":
        """None if there are none. The covariance is overwritten."""
        deviation = np.sqrt(covariance.diagonal())
        correlation = covariance
        correlation /= deviation
        correlation /= deviation[:, None]
        factor = correlation.copy()
        diagonals(factor[None])[:] += 1e-12  # so that the factoring goes on past a dependent dimension
        has_failed = scipy.linalg.lapack.dpotrf(factor.T, overwrite_a=True)[1]
        is_dependent = factor.diagonal() ** 2 < _SINGULAR
        if has_failed or not is_dependent.any():
            return None
        others = correlation[~is_dependent]
        return cls(
            is_dependent, np.linalg.solve(others[:, ~is_dependent], others[:, is_dependent]), deviation
        )

    @property
    def sources(self) -> Array:
        """The dimensions that the dependent ones are made of."""
        matters = np.abs(self.coefficients).max(axis=1) > _NEGLIGIBLE_COEFFICIENT
        return np.flatnonzero(~self.is_dependent)[matters]

    def share_out(self, covariance: Array, offsets: Array) -> None:
        """Change both in place, so that solving with the covariance acts as its pseudo-inverse would.

        The collinear dimensions then share their effect, and any of them can stand in for one that is missing.
        """
        constant_sums = np.zeros((len(self.is_dependent), self.coefficients.shape[1]))
        constant_sums[self.is_dependent] = np.eye(self.coefficients.shape[1])
        constant_sums[~self.is_dependent] = -self.coefficients
        # The pseudo-inverse is that of the standardised dimensions, so that their units do not matter.
        scale = np.sqrt(covariance.diagonal())[:, None]
        still = np.linalg.qr(constant_sums / self.deviation[:, None] * scale).Q
        offsets -= (offsets @ (still / scale)) @ (still * scale).T
        covariance += _SLACK * (still * scale) @ (still * scale).T


def cholesky_factors(covariances: Array, weight: Array) -> tuple[Array, Array]:
    """The factors of covariances with positive diagonals, and which had their correlations shrunk.

    If one has to be shrunk, so are all that have few rows. Left sharp, they would lose every new row to it.
    The covariances are overwritten.
    """
    width = covariances.shape[1]
    scale = np.sqrt(diagonals(covariances))[:, :, None]
    correlations = covariances
    correlations /= scale
    correlations /= scale.swapaxes(1, 2)
    factors = correlations.copy()
    is_shrunk = np.array([not _factorise(factor) for factor in factors])
    if is_shrunk.any():
        is_shrunk |= weight < ROWS_A_DIMENSION * width
    for index in is_shrunk.nonzero()[0]:
        amount = _oracle_shrinkage(correlations[index], weight[index])
        np.multiply(correlations[index], 1 - amount, out=factors[index])
        np.fill_diagonal(factors[index], 1)
        _factorise(factors[index])
    factors *= scale
    return factors, is_shrunk


def _oracle_shrinkage(correlation: Array, weight: float) -> float:
    """Chen, Wiesel, Eldar and Hero (2010), "Shrinkage algorithms for MMSE covariance estimation"."""
    width = len(correlation)
    squares = float(np.vdot(correlation, correlation))
    amount = (squares + width**2) / ((weight + 1) * max(squares - width, 1e-9))
    return float(np.clip(amount, _LEAST_SHRINKAGE, 1))


def _factorise(correlation: Array) -> bool:
    """Replace a C-ordered matrix with its lower Cholesky factor. Returns whether it is far enough from singular."""
    if not len(correlation):
        return True
    has_failed = scipy.linalg.lapack.dpotrf(correlation.T, overwrite_a=True)[1]
    return not has_failed and correlation.diagonal().min() ** 2 >= _SINGULAR
