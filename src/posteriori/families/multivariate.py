"""The multivariate normal distribution: LDA with one covariance, QDA with one for each class."""

from collections.abc import Iterator, Sequence
from typing import cast

import numpy as np

from posteriori.data.labels import LabelledBatch
from posteriori.encoding.cells import Levels
from posteriori.encoding.design import Design
from posteriori.evidence.multivariate_normal import QuadraticForm
from posteriori.evidence.shape import Evidence
from posteriori.families.context import TINY, Classes, Coefficients, Parameters
from posteriori.families.covariance import (
    ROWS_A_DIMENSION,
    Collinearity,
    cholesky_factors,
    diagonals,
    ledoit_wolf,
)
from posteriori.families.family import Block, Family
from posteriori.families.variance import FLOOR, overall_moments, settle
from posteriori.runtime.errors import DataError, listing
from posteriori.runtime.records import Array
from posteriori.runtime.threads import serial_blas
from posteriori.summaries import pairs
from posteriori.summaries.cell_counts import CellCounts
from posteriori.summaries.products import blas_for
from posteriori.summaries.scatter import Scatter
from posteriori.summaries.scattering import Scattering


class MultivariateGaussian(Family):
    """One normal density over several columns, which lets them be correlated.

    Rows with a missing cell are left out of the means and covariances. Where that would lose most rows and
    leave too few, every known cell is used instead. At prediction, missing cells are marginalised out.
    Categorical columns are taken as indicators.

    Parameters
    ----------
    shared : bool, default=True
        One covariance for all classes (LDA), or one for each (QDA).
    shrinkage : "auto" or float from 0 to 1, optional
        Move each covariance toward a multiple of the identity; ``"auto"`` uses Ledoit and Wolf's amount.
        By default only a singular covariance is shrunk, toward its own diagonal.
    ddof : float, default=0
        Taken off each class's weight in the divisor. 1 gives R's numbers.
    reg_param : float from 0 to 1, default=0
        Move each covariance toward the identity itself.
    pool : {"rows", "priors"}, default="rows"
        How a shared covariance weighs the classes.

    See Also
    --------
    LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis : Give this family every numeric column.

    Examples
    --------
    Let two columns be correlated, and keep the rest independent:

    >>> import posteriori as po
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> po.NaiveBayes(columns={(2, 3): po.MultivariateGaussian(shared=False)}).fit(X, y).score(X, y) > 0.95
    True
    """

    reads = ("numbers", "categories")
    joint = True

    def __init__(
        self,
        shared: bool = True,
        shrinkage: float | str | None = None,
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
        if self.shrinkage is not None and not self._shrinks_automatically:
            self._require_number("shrinkage", 0, 1)
        self._require_number("ddof")
        self._require_number("reg_param", 0, 1)
        self._require_choice("pool", "rows", "priors")

    @property
    def _shrinks_automatically(self) -> bool:
        return isinstance(self.shrinkage, str) and self.shrinkage == "auto"

    @property
    def _is_regularised(self) -> bool:
        return bool(self.shrinkage or self.reg_param)

    def summarise(self, rows: LabelledBatch, block: Block) -> Scatter:
        design = Design(block.columns, Levels((), []))
        if block.discrete:
            numbers = tuple(name for name in block.columns if name not in block.discrete)
            levels = CellCounts.of_categories(rows, block.discrete).levels
            design = Design(numbers, Levels(block.discrete, levels))
        pooled = self.shared and self.pool == "rows" and not self._shrinks_automatically
        return Scattering(design, len(rows.classes), pooled=pooled, higher=self._shrinks_automatically).of(
            rows
        )

    def usable(self, summary: Scatter, classes: Classes) -> Scatter:
        """The scatter to estimate from: that of the complete rows, unless they are too few."""
        if not summary.incomplete.any():
            return summary
        complete, incomplete = summary.weight.sum(), summary.incomplete.sum()
        wanted = ROWS_A_DIMENSION * summary.mean.shape[1] * (1 if self.shared else len(classes))
        lacks_complete_rows = (summary.weight == 0) & (classes.weight > 0)
        are_too_few = lacks_complete_rows.any() or complete < min(incomplete, wanted)
        columns = summary.design.listed(summary.missing.sum(axis=0) > 0)
        described = f"{incomplete:,.10g} row(s) with a missing value in column {columns}"
        if summary.pairwise is None or not are_too_few:
            _refuse_missing(summary, classes, lacks_complete_rows[:, None] & (summary.missing > 0))
            classes.notes.append(
                f"{described} count in the priors, but are left out of the means and covariances."
            )
            return summary
        is_known = summary.weight[:, None] + pairs.diagonals(summary.pairwise)[pairs.WEIGHT] > 0
        _refuse_missing(summary, classes, lacks_complete_rows[:, None] & ~is_known & is_known.any(axis=0))
        classes.notes.append(
            f"{described} would leave too few complete rows, so means and covariances use every known cell."
        )
        with serial_blas():
            return summary.of_known_cells()

    def covariances(self, summary: Scatter, classes: Classes) -> Array:
        """One matrix, or one for each class, shrunk as asked but not yet mended."""
        freedom = np.maximum(summary.weight - self.ddof, 0)
        if summary.by_class is None:
            matrices = summary.matrices / max(freedom.sum(), TINY)
        else:
            matrices = summary.by_class / np.where(freedom > 0, freedom, np.inf)[:, None, None]
        if self._is_regularised:
            self._regularise(matrices, summary)
        if self.shared and summary.by_class is not None:
            shares = classes.prior if self.pool == "priors" else freedom / max(freedom.sum(), TINY)
            return np.tensordot(shares, matrices, 1)[None]
        return matrices

    def total_covariance(self, summary: Scatter) -> Array:
        """That of all the rows, whatever their class, shrunk in the same way."""
        whole = summary.as_one_class()
        matrices = whole.matrices / max(whole.weight[0] - self.ddof, TINY)
        if self._is_regularised:
            self._regularise(matrices, whole)
        return matrices[0]

    def _regularise(self, matrices: Array, summary: Scatter) -> None:
        variance = diagonals(matrices)
        if summary.fourth is not None and self._shrinks_automatically:
            amount, target = ledoit_wolf(summary, variance)
        else:
            # An estimate from single cells has no fourth moments, but it comes already shrunk.
            amount = np.array(0.0 if self._shrinks_automatically else self.shrinkage or 0.0)
            target = variance.mean(axis=1, keepdims=True)
        added = (1 - self.reg_param) * amount * target + self.reg_param
        matrices *= np.reshape((1 - self.reg_param) * (1 - amount), (-1, 1, 1))
        variance += added

    def estimate(self, summary: Scatter, classes: Classes) -> QuadraticForm:
        summary = self.usable(summary, classes)
        weight, mean, squares = summary.spread
        squares = np.tile(squares.sum(axis=0) / len(classes), (len(classes), 1))
        centre, overall = overall_moments(weight, mean, squares)
        offsets = np.where(weight > 0, mean - centre, 0)
        with blas_for(len(overall)):
            matrices = self.covariances(summary, classes)
            used = self._useful_dimensions(summary.design, matrices, overall, classes)
            collinearity = self._collinearity(summary, offsets, used, classes)
            if collinearity is not None and not self._shares_out(classes):
                used, collinearity = used[~collinearity.is_dependent], None
            if len(used) < len(overall):
                matrices = matrices[:, used[:, None], used]
            offsets = offsets.take(used, axis=1)
            self._mend_variances(diagonals(matrices), summary, used, overall[used], classes)
            if collinearity is not None:
                collinearity.share_out(matrices[0], offsets)
            support = summary.weight.sum(keepdims=True) if self.shared else summary.weight
            factors, is_shrunk = cholesky_factors(matrices, support)
        if shrunk := classes.labels[is_shrunk & (classes.weight > 0)].tolist():
            whose = "The covariance" if self.shared else f"The covariance of class {listing(shrunk)}"
            classes.notes.append(
                f"{whose} is singular or nearly so, as with too few rows, so its correlations are shrunk toward 0."
            )
        return QuadraticForm(summary.design, used, centre[used], offsets, factors)

    def _useful_dimensions(self, design: Design, matrices: Array, overall: Array, classes: Classes) -> Array:
        """Those that vary, less one indicator of each categorical column, since the others imply it."""
        is_useful = overall > 0
        if self._is_regularised and not classes.version_1_variances:
            # Regularising gives a constant number some variance, and scikit-learn then scores it.
            is_useful[: len(design.numbers)] |= diagonals(matrices)[:, : len(design.numbers)].all(axis=0)
        for levels, dimensions in design.indicators():
            seen = [pair for pair in zip(map(str, levels), dimensions, strict=True) if is_useful[pair[1]]]
            if seen:
                is_useful[min(seen)[1]] = False  # the first by name, whatever order the rows came in
        return np.flatnonzero(is_useful)

    def _shares_out(self, classes: Classes) -> bool:
        """Whether collinear columns share their effect. Otherwise the later ones are left out."""
        return self.shared and not classes.version_1_variances

    def _collinearity(
        self, summary: Scatter, offsets: Array, used: Array, classes: Classes
    ) -> Collinearity | None:
        # With too few rows, all columns would seem dependent.
        if self._is_regularised or not 0 < len(used) <= summary.weight.sum() - 1:
            return None
        between = offsets[:, used] * np.sqrt(summary.weight)[:, None]
        overall = summary.within[used[:, None], used]
        overall += between.T @ between
        found = Collinearity.of(overall)
        if found is not None:
            dependent = listing(summary.design.labels(used[found.is_dependent]))
            sources = listing(summary.design.labels(used[found.sources]))
            outcome = "they share one effect" if self._shares_out(classes) else "it is left out"
            classes.notes.append(f"Column {dependent} is collinear with the columns {sources}, so {outcome}.")
        return found

    def _mend_variances(
        self, variance: Array, summary: Scatter, used: Array, overall: Array, classes: Classes
    ) -> None:
        """In place."""
        if not self.shared:
            weight = summary.spread.weight[:, used]
            settled = settle(variance, weight, overall, classes, summary.design.labels(used))
            variance[:] = np.where(overall > 0, settled, variance)
        elif variance.any() or summary.weight.sum() > len(classes):
            np.maximum(variance, FLOOR * overall, out=variance)
        else:  # one row in each class says nothing of the spread within them
            variance[:] = overall

    def coefficients(self, evidence: Sequence[Evidence], classes: Classes) -> Coefficients | None:
        if not self.shared:
            return None
        form = cast(QuadraticForm, evidence[0])
        slopes, at_centre = form.line
        return Coefficients(form.design.labels(form.used), slopes, at_centre - form.centre @ slopes)

    def tables(self, summary: Scatter, classes: Classes) -> Iterator[Parameters]:
        summary = self.usable(summary, classes)
        design = summary.design
        deviation = np.sqrt(diagonals(self.covariances(summary, classes)))
        moments = np.stack(np.broadcast_arrays(summary.mean, deviation), axis=2)
        for dimension, name in enumerate(design.numbers):
            yield Parameters(name, ("mean", "sd"), moments[:, dimension])
        for name, (levels, dimensions) in zip(design.levels.columns, design.indicators(), strict=True):
            yield Parameters(name, levels, summary.mean[:, dimensions])


def _refuse_missing(summary: Scatter, classes: Classes, is_fault: Array) -> None:
    """Raise for the first class that has a fault in this (classes, dimensions) mask."""
    for label in np.flatnonzero(is_fault.any(axis=1)):
        raise DataError(
            f"Class {classes.labels.tolist()[label]!r} has no complete row, because of missing values in column "
            f"{summary.design.listed(is_fault[label])}. "
            "Leave the column out, or use naive Bayes, which skips single cells."
        )
