"""The multivariate normal distribution: LDA with one covariance, QDA with one for each class."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import linalg

from posteriori.data.labels import Labelled
from posteriori.encoding.cells import Levels
from posteriori.encoding.design import Design
from posteriori.evidence.form import QuadraticForm
from posteriori.families.context import Classes, Parameters
from posteriori.families.family import Block, Family
from posteriori.families.variance import FLOOR, overall_moments, settle
from posteriori.runtime.errors import DataError, listing
from posteriori.runtime.records import Array
from posteriori.runtime.threads import serial_blas
from posteriori.summaries.cell_counts import CellCounts
from posteriori.summaries.scatter import Scatter

_SINGULAR = 1e-9  # the share of a dimension's variance that the others must leave unexplained


class MultivariateGaussian(Family):
    """One normal density over several columns, which lets them be correlated.

    Rows with a blank are left out of the means and covariances; at prediction, blanks are marginalised out.
    Categorical columns are taken as indicators.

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
        if self.shrinkage not in (None, "auto"):
            self._require_number("shrinkage", 0, 1)
        self._require_number("ddof")
        self._require_number("reg_param", 0, 1)
        self._require_choice("pool", "rows", "priors")

    def summarise(self, rows: Labelled, block: Block) -> Scatter:
        automatic = self.shrinkage == "auto"
        pooled = self.shared and self.pool == "rows" and not automatic
        levels: Any = (
            CellCounts.of_categories(rows, block.discrete).cells if block.discrete else Levels((), [])
        )
        numbers = (
            tuple(name for name in block.columns if name not in block.discrete)
            if block.discrete
            else block.columns
        )
        if all(levels.levels):
            return Scatter.of(rows, Design(numbers, levels), pooled=pooled, higher=automatic)
        # A column that is blank throughout has no indicator to be blank in, yet no row is complete.
        nothing = rows._replace(weights=np.zeros_like(rows.weights))
        scatter = Scatter.of(nothing, Design(numbers, levels), pooled=pooled, higher=automatic)
        return replace(scatter, incomplete=rows.class_weight)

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
            if self.shrinkage == "auto":
                amount, target = _ledoit_wolf(summary, diagonal)
            added = (1 - self.reg_param) * amount * target + self.reg_param
            matrices *= np.reshape((1 - self.reg_param) * (1 - amount), (-1, 1, 1))
            diagonal += added
        if self.shared and summary.by_class is not None:
            shares = classes.prior if self.pool == "priors" else freedom / max(freedom.sum(), 1e-300)
            return np.tensordot(shares, matrices, 1)[None]
        return matrices

    def estimate(self, summary: Scatter, classes: Classes) -> QuadraticForm:
        _report_blanks(summary, classes)
        weight = np.broadcast_to(summary.weight[:, None], summary.mean.shape)
        within = summary.within
        centre, overall = overall_moments(weight, summary.mean, np.diag(within) / len(classes))
        offset = np.where(weight > 0, summary.mean - centre, 0)
        with serial_blas():
            used = self._useful(summary, within, offset, overall, classes)
            matrices = self.covariances(summary, classes)
            if len(used) < len(overall):
                matrices = matrices[:, used][:, :, used]
            variance, support = np.einsum("cjj->cj", matrices), summary.weight
            if self.shared:
                support = support.sum(keepdims=True)
                variance[:] = (
                    np.maximum(variance, FLOOR * overall[used])
                    if variance.any() or support > len(classes)
                    else overall[used]
                )
            else:
                labels = summary.design.labels()
                variance[:] = settle(
                    variance, weight[:, used], overall[used], classes, [labels[at] for at in used]
                )
            factors, shrunk = zip(*map(_cholesky, matrices, support), strict=True)
        if which := classes.labels[np.array(shrunk) & (classes.weight > 0)].tolist():
            whose = "The covariance" if self.shared else f"The covariance of class {listing(which)}"
            classes.notes.append(
                f"{whose} is singular, as with more columns than rows, so its correlations are shrunk toward 0."
            )
        return QuadraticForm(summary.design, used, centre[used], offset[:, used], np.array(factors))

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
        if self.shrinkage or self.reg_param or total - 1 < len(used):
            return used  # with too few rows, all columns would seem dependent
        between = offset[:, used] * np.sqrt(summary.weight)[:, None]
        scale = np.sqrt(overall[used] * total)
        correlation = (within[np.ix_(used, used)] + between.T @ between) / np.outer(scale, scale)
        factor, failed = (
            linalg.lapack.dpotrf(correlation + 1e-12 * np.eye(len(used)), lower=True)
            if len(used)
            else (correlation, 0)
        )
        dependent = (np.diag(factor) ** 2 < _SINGULAR) & (not failed)
        if dependent.any():
            labels = design.labels()
            classes.notes.append(
                f"Column {listing(labels[at] for at in used[dependent])} is collinear with the columns "
                f"{listing(labels[at] for at in _sources(correlation, dependent, used))}, so it is left out."
            )
        return used[~dependent]

    def tables(self, summary: Any, classes: Classes) -> Iterator[Parameters]:
        design = summary.design
        deviation = np.broadcast_to(
            np.sqrt(np.einsum("cjj->cj", self.covariances(summary, classes))), summary.mean.shape
        )
        for at, name in enumerate(design.numbers):
            yield Parameters(name, ("mean", "sd"), np.stack([summary.mean[:, at], deviation[:, at]], axis=1))
        for at, name in enumerate(design.levels.columns):
            yield Parameters(
                name, design.levels.levels[at], summary.mean[:, design.owners == len(design.numbers) + at]
            )


def _sources(correlation: Array, dependent: Array, used: Array) -> Array:
    """The dimensions that the dependent ones are made of."""
    coefficients = np.linalg.solve(
        correlation[np.ix_(~dependent, ~dependent)], correlation[np.ix_(~dependent, dependent)]
    )
    return used[~dependent][np.abs(coefficients).max(axis=1) > 1e-4]


def _report_blanks(summary: Scatter, classes: Classes) -> None:
    design = summary.design
    for label in np.flatnonzero((summary.weight == 0) & (classes.weight > 0)):
        worst = summary.blank[label] == summary.blank[label].max(initial=0)
        raise DataError(
            f"Class {classes.labels.tolist()[label]!r} has no complete row, because of blanks in column "
            f"{listing(design.columns[at] for at in np.unique(design.owners[worst]))}. "
            "Leave the column out, or use naive Bayes, which skips single cells."
        )
    if summary.incomplete.any():
        blank = np.unique(design.owners[summary.blank.any(axis=0)])
        classes.notes.append(
            f"{summary.incomplete.sum():,.10g} row(s) with a blank in column "
            f"{listing(design.columns[at] for at in blank)} "
            "count in the priors, but are left out of the means and covariances."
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


def _cholesky(covariance: Array, weight: float) -> tuple[Array, bool]:
    """The factor of a covariance with a positive diagonal, and whether its correlations had to be shrunk."""
    if not len(covariance):
        return covariance, False
    scale = np.sqrt(np.diag(covariance))
    correlation = covariance / scale / scale[:, None]
    factor, failed = linalg.lapack.dpotrf(correlation, lower=True)
    if singular := bool(failed or np.diag(factor).min() ** 2 < _SINGULAR):
        # The oracle approximating amount of Chen, Wiesel, Eldar and Hero (2010).
        width, squares = len(scale), np.vdot(correlation, correlation)
        correlation *= 1 - np.clip((squares + width**2) / ((weight + 1) * (squares - width)), 1e-6, 1)
        np.fill_diagonal(correlation, 1)
        factor = linalg.cholesky(correlation, lower=True, overwrite_a=True, check_finite=False)
    return factor * scale[:, None], singular
