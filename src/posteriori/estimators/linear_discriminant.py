"""LDA, with scikit-learn's parameters and fitted attributes."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np
import scipy  # which imports scipy.linalg only when it is first used
from numpy.typing import ArrayLike

from posteriori.data.sources.table import Table
from posteriori.engine.fitted import FittedModel
from posteriori.engine.planning import Rules
from posteriori.estimators.discriminant import DiscriminantModel, JointBlock
from posteriori.estimators.typed_bases import TransformerMixin
from posteriori.families.multivariate import MultivariateGaussian
from posteriori.families.text import Text
from posteriori.runtime.errors import ParameterError
from posteriori.runtime.records import Array


class LinearDiscriminantAnalysis(TransformerMixin, DiscriminantModel):
    """Normal classes with one covariance, so that the log odds are linear in the columns.

    It takes scikit-learn's parameters and gives its numbers. It also accepts weights, missing values and
    updates. Numbers and booleans are one dimension each, and a categorical column is one for each category.

    Parameters
    ----------
    solver : {"svd", "lsqr", "eigen"}, default="svd"
        All do the same work here. It decides which of scikit-learn's conventions apply, such as whether
        ``transform`` centres the rows.
    shrinkage : "auto" or float from 0 to 1, optional
        Move the covariance toward a multiple of the identity; ``"auto"`` uses Ledoit and Wolf's amount.
        By default only a singular covariance is shrunk.
    priors : array of shape (n_classes,) or mapping, optional
        Prior probabilities. By default, the weighted shares of the classes.
    n_components : int, optional
        How many axes ``transform`` gives, at most one fewer than the classes. Prediction uses them all.
    store_covariance : bool, default=False
        Has no effect: ``covariance_`` is always there.
    tol : float, default=1e-4
        An axis along which the classes spread less than this share of the first is dropped.
    covariance_estimator : None
        Any other value is refused, since it would need every row at once.
    ddof : float, default=0
        Taken off each class's weight in the divisor of a covariance. 1 gives R's numbers.
    keep_data : bool, default=False
        Keep a reference to the data given to ``fit``, for plots and reports. It is never saved.
    n_jobs : int, optional
        The most threads to use. By default, all free cores.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    priors_ : ndarray of shape (n_classes,)
        The prior probability of each class.
    means_ : ndarray of shape (n_classes, n_dimensions)
        The mean of each dimension in each class.
    covariance_ : ndarray of shape (n_dimensions, n_dimensions)
        The covariance within classes.
    coef_ : ndarray of shape (n_classes, n_dimensions) or (1, n_dimensions)
        The slopes of ``decision_function``. ``summary()`` shows them by name.
    intercept_ : ndarray of shape (n_classes,) or (1,)
        Its intercepts.
    scalings_ : ndarray of shape (n_dimensions, n_axes)
        The discriminant axes. Along each, the spread within classes is 1.
    explained_variance_ratio_ : ndarray of shape (n_components,)
        Each axis's share of the variance between classes.
    xbar_ : ndarray of shape (n_dimensions,)
        The overall mean, with the classes weighted by their priors.

    See Also
    --------
    QuadraticDiscriminantAnalysis : A covariance for each class.

    Examples
    --------
    >>> import posteriori as po
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> model = po.LinearDiscriminantAnalysis().fit(X, y)
    >>> model.score(X, y), model.transform(X).shape
    (0.98, (150, 2))
    """

    def __init__(
        self,
        solver: str = "svd",
        shrinkage: float | str | None = None,
        priors: ArrayLike | Mapping[Any, float] | None = None,
        n_components: int | None = None,
        store_covariance: bool = False,
        tol: float = 1e-4,
        covariance_estimator: None = None,
        *,
        ddof: float = 0,
        keep_data: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.solver = solver
        self.shrinkage = shrinkage
        self.priors = priors
        self.n_components = n_components
        self.store_covariance = store_covariance
        self.tol = tol
        self.covariance_estimator = covariance_estimator
        self.ddof = ddof
        self.keep_data = keep_data
        self.n_jobs = n_jobs

    def _rules(self) -> Rules:
        self._check_parameters("svd", "lsqr", "eigen")
        wanted = self.n_components
        if wanted is not None and not (isinstance(wanted, Integral) and wanted > 0):
            raise ParameterError(f"n_components must be a positive whole number, not {wanted!r}.")
        pool = "rows" if self.solver == "svd" or self.priors is None else "priors"
        family = MultivariateGaussian(True, self.shrinkage, self.ddof, pool=pool)
        return Rules(family, family, Text(), numbers_as_given=True)

    def _check_fit(self, model: FittedModel) -> None:
        super()._check_fit(model)
        if self.n_components is None:
            return
        joint = JointBlock.of(model)
        width = 0 if joint is None else len(joint.form.design.owners)
        most = min(len(model.classes) - 1, width)
        if self.n_components > most:
            raise ParameterError(
                f"n_components cannot be larger than min(n_features, n_classes - 1), which is {most} "
                f"with {width} feature(s) and {len(model.classes)} class(es)."
            )

    @property
    def covariance_(self) -> Array:
        """The covariance within classes."""
        return self._covariances()[0]

    @property
    def xbar_(self) -> Array:
        """The overall mean, with the classes weighted by their priors."""
        return self.priors_ @ self.means_

    # The lines

    @property
    def _origin(self) -> Array:
        """The point that scikit-learn measures from, less the centre of the evidence."""
        form = self._joint.form
        return self.priors_ @ form.offset if self.solver == "svd" else -form.centre

    def _common_line(self) -> tuple[Array, float]:
        """The line in ``x - centre`` by which scikit-learn's scores exceed the evidence in every class."""
        slope = self._joint.form.solve(self._origin)
        return -slope, self._origin @ slope / 2

    def _lines(self) -> tuple[Array, Array]:
        form = self._joint.form
        common_slope, common_intercept = self._common_line()
        class_slopes, class_intercepts = form.line
        slopes = class_slopes + common_slope[:, None]
        at_centre = self.fitted_model_.estimate.baseline + class_intercepts + common_intercept
        intercepts = at_centre - form.centre @ slopes
        slopes = form.widened(slopes).T
        return (np.diff(slopes, axis=0), np.diff(intercepts)) if len(slopes) == 2 else (slopes, intercepts)

    @property
    def coef_(self) -> Array:
        """The slopes of ``decision_function``."""
        return self._lines()[0]

    @property
    def intercept_(self) -> Array:
        """The intercepts of ``decision_function``."""
        return self._lines()[1]

    def _decision_scores(self, table: Table) -> Array:
        scores = self.fitted_model_.scorer.checked_scores(table)
        slope, intercept = self._common_line()
        return scores + self._joint.form.project(table, slope[:, None]) + intercept

    # The axes

    def _axes(self) -> tuple[Array, Array]:
        """Fisher's axes over the dimensions in use, and the variance between classes along each."""
        family, _, form = self._joint
        if self.solver != "eigen" or not len(form.used):
            return form.axes(self.priors_, self.tol)
        # This solver takes what lies between the classes to be the total covariance less that within them.
        total = family.total_covariance(self._scatter())[form.used[:, None], form.used]
        within = form.cholesky[0] @ form.cholesky[0].T
        between, axes = scipy.linalg.eigh(total - within, within)
        last_class = form.offset[-1] - self.priors_ @ form.offset
        axes *= np.where(last_class @ axes < 0, -1, 1)
        return axes[:, ::-1], between[::-1]

    @property
    def _component_count(self) -> int:
        return self.n_components or len(self.classes_) - 1

    @property
    def scalings_(self) -> Array:
        """The discriminant axes, of shape (dimensions, axes). Along each, the spread within classes is 1."""
        return self._joint.form.widened(self._axes()[0])

    @property
    def explained_variance_ratio_(self) -> Array:
        """Each axis's share of the variance between classes."""
        between = self._axes()[1]
        return (between / between.sum())[: self._component_count]

    def transform(self, X: Any) -> Any:
        """Project rows on the discriminant axes.

        Parameters
        ----------
        X : table-like
            Rows, in any form that ``fit`` takes. A missing cell takes its expected value, given its row.

        Returns
        -------
        ndarray of shape (n_rows, n_components)
            The last class lies on the positive side of each axis.
        """
        form = self._joint.form
        axes = np.ascontiguousarray(self._axes()[0][:, : self._component_count])
        origin = self._origin @ axes
        return self._compute(X, lambda table: form.project(table, axes) - origin, axes.shape[1])

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> Array:
        """Name the columns that ``transform`` gives.

        Parameters
        ----------
        input_features : array-like of str, optional
            Only checked against the number of columns that the model was fitted on.

        Returns
        -------
        ndarray of shape (n_components,)
            ``lineardiscriminantanalysis0`` and so on.
        """
        if input_features is not None and np.size(input_features) != self.n_features_in_:
            raise ParameterError(f"input_features should have length equal to {self.n_features_in_}.")
        count = len(self.explained_variance_ratio_)
        return np.array([f"lineardiscriminantanalysis{axis}" for axis in range(count)], object)
