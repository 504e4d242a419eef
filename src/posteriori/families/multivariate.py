"""The multivariate normal distribution: LDA with one covariance, QDA with one for each class."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import linalg

from posteriori.data.labels import LabelledBatch
from posteriori.encoding.cells import Levels
from posteriori.encoding.design import Design
from posteriori.evidence.multivariate_normal import QuadraticForm
from posteriori.families.context import Classes, Parameters
from posteriori.families.family import Block, Family
from posteriori.families.variance import FLOOR, overall_moments, settle
from posteriori.runtime.errors import DataError, listing
from posteriori.runtime.records import Array
from posteriori.runtime.threads import serial_blas
from posteriori.summaries.cell_counts import CellCounts
from posteriori.summaries.products import blas_for
from posteriori.summaries.scatter import Scatter

_SINGULAR = 1e-9  # the share of a dimension's variance that the others must leave unexplained
_ROWS_A_DIMENSION = 10  # this many complete rows estimate a covariance well enough


class MultivariateGaussian(Family):
    """One normal density over several columns, which lets them be correlated.

    Rows with a blank are left out of the means and covariances. Where that would lose most rows and leave too
    few, every known cell is used instead. At prediction, blanks are marginalised out. Categorical
    columns are taken as indicators.

    Parameters
    ----------
    shared : bool, default True
        One covariance for all classes (LDA), or one for each (QDA).
    shrinkage : "auto" or a number from 0 to 1, optional
        Move each covariance toward a multiple of the identity; ``"auto"`` uses Ledoit and Wolf's amount.
        By default only a singular covariance is shrunk, toward its own diagonal.
    ddof : number, default 0
        Taken off each class's weight in the divisor. 1 gives R's numbers.
    reg_param : number from 0 to 1, default 0
        Move each covariance toward the identity itself.
    pool : {"rows", "priors"}, default "rows"
        How a shared covariance weighs the classes.
    """

    reads = ("numbers", "categories")
    joint = True

    def __init__(
        self,
        shared: bool = True,
        shrinkage: Any = None,
        ddof: float = 0,
        reg_param: float = 0,
        pool: str = "rows",
    ) -> None:
        self.shared = shared
        self.shrinkage = shrinkage
        self.ddof = ddof
        self.reg_param = reg_param
        self.pool = pool

    def check(self) -> None:
        if not (self.shrinkage is None or (isinstance(self.shrinkage, str) and self.shrinkage == "auto")):
            self._require_number("shrinkage", 0, 1)
        self._require_number("ddof")
        self._require_number("reg_param", 0, 1)
        self._require_choice("pool", "rows", "priors")

    def summarise(self, rows: LabelledBatch, block: Block) -> Scatter:
        automatic = self.shrinkage == "auto"
        pooled = self.shared and self.pool == "rows" and not automatic
        levels: Any = Levels((), [])
        numbers = block.columns
        if block.discrete:
            levels = CellCounts.of_categories(rows, block.discrete).cells
            numbers = tuple(name for name in numbers if name not in block.discrete)
        return Scatter.of(rows, Design(numbers, levels), pooled=pooled, higher=automatic)

    def usable(self, summary: Scatter, classes: Classes) -> Scatter:
        """The scatter to estimate from: that of the complete rows, unless they are too few."""
        if not summary.incomplete.any():
            return summary
        complete, incomplete = summary.weight.sum(), summary.incomplete.sum()
        blank = summary.missing.sum(axis=0) > 0
        wanted = _ROWS_A_DIMENSION * summary.mean.shape[1] * (1 if self.shared else len(classes))
        starved = (summary.weight == 0) & (classes.weight > 0)
        described = f"{incomplete:,.10g} row(s) with a blank in column {summary.design.listed(blank)}"
        if summary.pairwise is None or not (starved.any() or complete < min(incomplete, wanted)):
            _refuse_blank(summary, classes, starved[:, None] & (summary.missing > 0))
            classes.notes.append(
                f"{described} count in the priors, but are left out of the means and covariances."
            )
            return summary
        known = summary.weight[:, None] + np.einsum("cjj->cj", summary.pairwise[0]) > 0
        _refuse_blank(summary, classes, starved[:, None] & ~known & known.any(axis=0))
        classes.notes.append(
            f"{described} would leave too few complete rows, so means and covariances use every known cell."
        )
        with serial_blas():
            return summary.of_known_cells()

    def covariances(self, summary: Scatter, classes: Classes) -> Array:
        """One matrix, or one for each class, shrunk as asked but not yet mended."""
        freedom = np.maximum(summary.weight - self.ddof, 0)
        if summary.by_class is None:
            matrices = summary.within[None] / max(freedom.sum(), 1e-300)
        else:
            matrices = summary.by_class / np.where(freedom > 0, freedom, np.inf)[:, None, None]
        if self.shrinkage or self.reg_param:
            diagonal = np.einsum("cjj->cj", matrices)
            amount, target = self.shrinkage or 0, diagonal.mean(axis=1, keepdims=True)
            if self.shrinkage == "auto":  # an estimate from single cells comes already shrunk
                amount, target = (0, 0) if summary.fourth is None else _ledoit_wolf(summary, diagonal)
            added = (1 - self.reg_param) * amount * target + self.reg_param
            matrices *= np.reshape((1 - self.reg_param) * (1 - amount), (-1, 1, 1))
            diagonal += added
        if self.shared and summary.by_class is not None:
            shares = classes.prior if self.pool == "priors" else freedom / max(freedom.sum(), 1e-300)
            return np.tensordot(shares, matrices, 1)[None]
        return matrices

    def estimate(self, summary: Scatter, classes: Classes) -> QuadraticForm:
        summary = self.usable(summary, classes)
        weight, within = summary.weight[:, None].repeat(summary.mean.shape[1], axis=1), summary.within
        centre, overall = overall_moments(weight, summary.mean, np.diag(within) / len(classes))
        offset = np.where(weight > 0, summary.mean - centre, 0)
        support = summary.weight.sum(keepdims=True) if self.shared else summary.weight
        with blas_for(len(overall)):
            used = self._useful(summary, within, offset, overall, classes)
            matrices = self.covariances(summary, classes)
            if len(used) < len(overall):
                matrices = matrices[:, used[:, None], used]
            variance = np.einsum("cjj->cj", matrices)
            if not self.shared:
                variance[:] = settle(
                    variance, weight[:, used], overall[used], classes, summary.design.labels(used)
                )
            elif variance.any() or support > len(classes):
                variance[:] = np.maximum(variance, FLOOR * overall[used])
            else:  # one row in each class says nothing of the spread within them
                variance[:] = overall[used]
            factors, shrunk = _factors(matrices, support)
        if which := classes.labels[shrunk & (classes.weight > 0)].tolist():
            whose = "The covariance" if self.shared else f"The covariance of class {listing(which)}"
            classes.notes.append(
                f"{whose} is singular or nearly so, as with too few rows, so its correlations are shrunk toward 0."
            )
        return QuadraticForm(summary.design, used, centre[used], offset[:, used], factors)

    def _useful(
        self, summary: Scatter, within: Array, offset: Array, overall: Array, classes: Classes
    ) -> Array:
        """The dimensions that vary, and are not a combination of those before them."""
        design, useful = summary.design, overall > 0
        for column, levels in enumerate(design.levels.levels, len(design.numbers)):
            own = np.flatnonzero(design.owners == column)
            seen = [(str(level), at) for level, at in zip(levels, own, strict=True) if useful[at]]
            useful[[at for _, at in sorted(seen)[:1]]] = False  # the other indicators imply this one
        used, total = np.flatnonzero(useful), summary.weight.sum()
        if self.shrinkage or self.reg_param or not 0 < len(used) <= total - 1:
            return used  # with too few rows, all columns would seem dependent
        between = offset[:, used] * np.sqrt(summary.weight)[:, None]
        scale = np.sqrt(overall[used] * total)
        correlation = (within[used[:, None], used] + between.T @ between) / scale / scale[:, None]
        factor, failed = linalg.lapack.dpotrf(correlation + 1e-12 * np.eye(len(used)), lower=True)
        dependent = (np.diag(factor) ** 2 < _SINGULAR) & (not failed)
        if dependent.any():
            classes.notes.append(
                f"Column {listing(design.labels(used[dependent]))} is collinear with the columns "
                f"{listing(design.labels(_sources(correlation, dependent, used)))}, so it is left out."
            )
        return used[~dependent]

    def tables(self, summary: Any, classes: Classes) -> Iterator[Parameters]:
        summary = self.usable(summary, classes)
        design, variance = summary.design, np.einsum("cjj->cj", self.covariances(summary, classes))
        moments = np.stack(np.broadcast_arrays(summary.mean, np.sqrt(variance)), axis=2)
        for at, name in enumerate(design.numbers):
            yield Parameters(name, ("mean", "sd"), moments[:, at])
        for at, levels in enumerate(design.levels.levels, len(design.numbers)):
            yield Parameters(design.columns[at], levels, summary.mean[:, design.owners == at])


def _sources(correlation: Array, dependent: Array, used: Array) -> Array:
    """The dimensions that the dependent ones are made of."""
    coefficients = np.linalg.solve(
        correlation[np.ix_(~dependent, ~dependent)], correlation[np.ix_(~dependent, dependent)]
    )
    return used[~dependent][np.abs(coefficients).max(axis=1) > 1e-4]


def _refuse_blank(summary: Scatter, classes: Classes, at_fault: Array) -> None:
    """Raise for the first class that has a fault in this (classes, dimensions) mask."""
    for label in np.flatnonzero(at_fault.any(axis=1)):
        raise DataError(
            f"Class {classes.labels.tolist()[label]!r} has no complete row, because of blanks in column "
            f"{summary.design.listed(at_fault[label])}. "
            "Leave the column out, or use naive Bayes, which skips single cells."
        )


def _ledoit_wolf(summary: Scatter, variance: Array) -> tuple[Array, Array]:
    """Each class's shrinkage of its correlations (Ledoit and Wolf 2004), and the diagonal to shrink toward."""
    weight = summary.weight.clip(1e-300)[:, None, None]
    second: Any = summary.by_class / weight
    own = np.einsum("cjj->cj", second)
    unit = np.where(own > 0, own, 1)
    scale = unit[:, :, None] * unit[:, None, :]
    squares, width = (second**2 / scale).sum(axis=(1, 2)), own.shape[1]
    level = (own > 0).mean(axis=1)
    noise = ((summary.fourth / weight / scale).sum(axis=(1, 2)) - squares) / weight.ravel()
    distance = squares - width * level**2
    amount = np.where(distance > 1e-12, np.clip(noise, 0, distance) / distance.clip(1e-12), 0)
    return amount[:, None], level[:, None] * np.where(own > 0, variance, 1)


def _factors(covariances: Array, weight: Array) -> tuple[Array, Array]:
    """The Cholesky factors of covariances with positive diagonals, and which had their correlations shrunk.

    If one has to be shrunk, so are all that have few rows. Left sharp, they would lose every new row to it.
    The covariances are overwritten.
    """
    width = covariances.shape[1]
    scale = np.sqrt(np.einsum("cjj->cj", covariances))[:, :, None]
    correlations = covariances
    correlations /= scale
    correlations /= scale.swapaxes(1, 2)
    factors = correlations.copy()
    shrunk = np.array([not _factorise(factor) for factor in factors])
    if shrunk.any():
        shrunk |= weight < _ROWS_A_DIMENSION * width
    for at in shrunk.nonzero()[0]:
        # The oracle approximating amount of Chen, Wiesel, Eldar and Hero (2010).
        squares = np.vdot(correlations[at], correlations[at])
        amount = (squares + width**2) / ((weight[at] + 1) * max(squares - width, 1e-9))
        np.multiply(correlations[at], 1 - np.clip(amount, 1e-6, 1), out=factors[at])
        np.fill_diagonal(factors[at], 1)
        _factorise(factors[at])
    factors *= scale
    return factors, shrunk


def _factorise(correlation: Array) -> bool:
    """Replace a C-ordered matrix with its lower Cholesky factor. Returns whether it is far enough from singular."""
    if not len(correlation):
        return True
    failed = linalg.lapack.dpotrf(correlation.T, overwrite_a=True)[1]
    return not failed and correlation.diagonal().min() ** 2 >= _SINGULAR
