"""LDA and QDA, with scikit-learn's parameters and fitted attributes."""

from collections.abc import Callable
from numbers import Integral, Real
from typing import Any

import numpy as np

from posteriori.data.sources.table import Table
from posteriori.engine.fitted import FittedModel
from posteriori.engine.planning import Rules
from posteriori.estimators.model import Model
from posteriori.estimators.typed_bases import TransformerMixin
from posteriori.evidence.multivariate_normal import QuadraticForm
from posteriori.families.categorical import Categorical
from posteriori.families.multivariate import MultivariateGaussian
from posteriori.families.text import Text
from posteriori.runtime.errors import ParameterError
from posteriori.runtime.records import Array
from posteriori.summaries.scatter import Scatter


class _Discriminant(Model):
    solver: str
    shrinkage: Any
    tol: Any
    covariance_estimator: Any

    def _check(self, *solvers: str) -> None:
        if self.solver not in solvers:
            raise ParameterError(f"solver must be {' or '.join(map(repr, solvers))}, not {self.solver!r}.")
        if not (isinstance(self.tol, Real) and float(self.tol) >= 0):
            raise ParameterError(f"tol must be a number of at least 0, not {self.tol!r}.")
        if self.covariance_estimator is not None:
            raise ParameterError(
                "covariance_estimator needs every row at once, and this model keeps only summaries. "
                "Use shrinkage='auto' or a number."
            )

    @property
    def _joint(self) -> tuple[Any, Any, QuadraticForm]:
        """The multivariate family, its summary and its evidence."""
        statistics = self.fitted_model_.statistics
        for block, summary, evidence in zip(
            statistics.blocks, statistics.summaries, self.fitted_model_.scorer.evidence, strict=True
        ):
            if isinstance(evidence, QuadraticForm):
                return block.family, summary, evidence
        raise AttributeError("The model has no numeric columns.")

    @property
    def _form(self) -> QuadraticForm:
        return self._joint[2]

    def _scatter(self) -> Scatter:
        family, summary, _ = self._joint
        return family.usable(summary, self.fitted_model_.class_context())

    def _covariances(self) -> Array:
        return self._joint[0].covariances(self._scatter(), self.fitted_model_.class_context())

    @property
    def priors_(self) -> Array:
        return self.class_prior_

    @property
    def means_(self) -> Array:
        return self._scatter().mean.copy()

    def _compute(self, X: Any, compute: Callable[[Table], Array], *shape: int) -> Any:
        model = self.fitted_model_
        return model.collect(model.open(X), compute, *shape)

    def _decision_scores(self, table: Table) -> Array:
        raise NotImplementedError

    def decision_function(self, X: Any) -> Any:
        """The log posterior up to a constant in each row. With two classes, the log odds of the second."""
        scores = self._compute(X, self._decision_scores, len(self.classes_))
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores


class LinearDiscriminantAnalysis(TransformerMixin, _Discriminant):
    """Normal classes with one covariance. Categorical columns are taken as indicators.

    The parameters are scikit-learn's, and ``ddof=1`` gives R's numbers. Every solver does the same work;
    ``solver`` only decides what it does in scikit-learn, such as whether ``transform`` centres.
    """

    def __init__(
        self, solver: str = "svd", shrinkage: Any = None, priors: Any = None, n_components: int | None = None,
        store_covariance: bool = False, tol: float = 1e-4, covariance_estimator: Any = None, *, ddof: float = 0,
        n_jobs: int | None = None,
    ) -> None:  # fmt: skip
        self.solver = solver
        self.shrinkage = shrinkage
        self.priors = priors
        self.n_components = n_components
        self.store_covariance = store_covariance
        self.tol = tol
        self.covariance_estimator = covariance_estimator
        self.ddof = ddof
        self.n_jobs = n_jobs

    def _rules(self) -> Rules:
        self._check("svd", "lsqr", "eigen")
        if self.n_components is not None and not (
            isinstance(self.n_components, Integral) and self.n_components > 0
        ):
            raise ParameterError(f"n_components must be a positive whole number, not {self.n_components!r}.")
        pool = "rows" if self.solver == "svd" or self.priors is None else "priors"
        family = MultivariateGaussian(True, self.shrinkage, self.ddof, pool=pool)
        return Rules(family, family, Text())

    def _check_fit(self, fit: FittedModel) -> None:
        widths = [len(form.design.owners) for form in fit.scorer.evidence if isinstance(form, QuadraticForm)]
        most = min(len(fit.statistics.classes) - 1, sum(widths))
        if self.n_components is not None and self.n_components > most:
            raise ParameterError(
                f"n_components cannot be larger than min(n_features, n_classes - 1), which is {most} "
                f"with {sum(widths)} feature(s) and {len(fit.statistics.classes)} class(es)."
            )

    @property
    def covariance_(self) -> Array:
        return self._covariances()[0]

    @property
    def xbar_(self) -> Array:
        return self.priors_ @ self.means_

    @property
    def _origin(self) -> Array:
        """The point that scikit-learn measures from, less the centre."""
        return self.priors_ @ self._form.offset if self.solver == "svd" else -self._form.centre

    def _common_line(self) -> tuple[Array, float]:
        """The line in ``x - centre`` by which scikit-learn's scores exceed the evidence in every class."""
        slope = self._form.solve(self._origin)
        return -slope, self._origin @ slope / 2

    def _line(self) -> tuple[Array, Array]:
        form, (common_slope, common_intercept) = self._form, self._common_line()
        slope = form.line[0] + common_slope[:, None]
        intercept = self.fitted_model_.scorer.baseline + form.line[1] + common_intercept - form.centre @ slope
        slope = self._form.widened(slope).T
        return (np.diff(slope, axis=0), np.diff(intercept)) if len(slope) == 2 else (slope, intercept)

    @property
    def coef_(self) -> Array:
        return self._line()[0]

    @property
    def intercept_(self) -> Array:
        return self._line()[1]

    def _decision_scores(self, table: Table) -> Array:
        scores, (slope, intercept) = self.fitted_model_.scorer.checked_scores(table), self._common_line()
        return scores + self._form.project(table, slope[:, None]) + intercept

    @property
    def scalings_(self) -> Array:
        """The discriminant axes, of shape (dimensions, axes). Along each, the spread within classes is 1."""
        return self._form.widened(self._form.axes(self.priors_, self.tol)[0])

    @property
    def explained_variance_ratio_(self) -> Array:
        between = self._form.axes(self.priors_, self.tol)[1]
        return (between / between.sum())[: self.n_components]

    def transform(self, X: Any) -> Any:
        """The rows on the discriminant axes. A blank takes its expected value, given the rest of its row."""
        form = self._form
        axes = form.axes(self.priors_, self.tol)[0][:, : self.n_components]
        origin = self._origin @ axes
        return self._compute(X, lambda table: form.project(table, axes) - origin, axes.shape[1])

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        count = len(self.explained_variance_ratio_)
        return np.array([f"lineardiscriminantanalysis{axis}" for axis in range(count)], object)


class QuadraticDiscriminantAnalysis(_Discriminant):
    """Normal classes, each with its own covariance. Categorical columns are scored as independent terms.

    The parameters are scikit-learn's, and ``ddof=1`` gives R's numbers.
    """

    def __init__(
        self, *, solver: str = "svd", shrinkage: Any = None, priors: Any = None, reg_param: float = 0.0,
        store_covariance: bool = False, tol: float = 1e-4, covariance_estimator: Any = None, ddof: float = 0,
        n_jobs: int | None = None,
    ) -> None:  # fmt: skip
        self.solver = solver
        self.shrinkage = shrinkage
        self.priors = priors
        self.reg_param = reg_param
        self.store_covariance = store_covariance
        self.tol = tol
        self.covariance_estimator = covariance_estimator
        self.ddof = ddof
        self.n_jobs = n_jobs

    def _rules(self) -> Rules:
        self._check("svd", "eigen")
        return Rules(
            MultivariateGaussian(False, self.shrinkage, self.ddof, self.reg_param), Categorical(), Text()
        )

    def _decision_scores(self, table: Table) -> Array:
        return self.fitted_model_.scorer.checked_scores(table) + len(self._form.used) * np.log(2 * np.pi) / 2

    @property
    def covariance_(self) -> list[Array]:
        return list(self._covariances())

    @property
    def scalings_(self) -> list[Array]:
        return list(np.linalg.eigvalsh(self._covariances())[:, ::-1])

    @property
    def rotations_(self) -> list[Array]:
        return list(np.linalg.eigh(self._covariances())[1][:, :, ::-1])
