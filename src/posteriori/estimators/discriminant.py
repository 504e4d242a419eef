"""What LDA and QDA share, and QDA, with scikit-learn's parameters and fitted attributes."""

from collections.abc import Callable, Mapping
from numbers import Real
from typing import Any, ClassVar, NamedTuple, cast

import numpy as np
from numpy.typing import ArrayLike

from posteriori.data.sources.table import Table
from posteriori.engine.fitted import FittedModel
from posteriori.engine.planning import Rules
from posteriori.engine.priors import rescaled
from posteriori.engine.settings import Settings
from posteriori.estimators.model import Model
from posteriori.evidence.multivariate_normal import QuadraticForm
from posteriori.families.categorical import Categorical
from posteriori.families.multivariate import MultivariateGaussian
from posteriori.families.text import Text
from posteriori.runtime.errors import ParameterError, warn
from posteriori.runtime.records import Array
from posteriori.summaries.scatter import Scatter


class JointBlock(NamedTuple):
    """The block of a model that has the multivariate normal density."""

    family: MultivariateGaussian
    summary: Scatter
    form: QuadraticForm

    @classmethod
    def of(cls, model: FittedModel) -> "JointBlock | None":
        for (block, summary), evidence in zip(
            model.statistics.by_block(), model.estimate.evidence, strict=True
        ):
            if isinstance(block.family, MultivariateGaussian):
                return cls(block.family, cast(Scatter, summary), cast(QuadraticForm, evidence[0]))
        return None


class DiscriminantModel(Model):
    """A model with one multivariate normal density over its numeric columns."""

    # scikit-learn's classes take no weights, so its routing must pass weights by unless they are asked for.
    __metadata_request__fit: ClassVar = {"sample_weight": False}

    solver: str
    tol: float
    covariance_estimator: None

    def _check_parameters(self, *solvers: str) -> None:
        if self.solver not in solvers:
            raise ParameterError(f"solver must be {' or '.join(map(repr, solvers))}, not {self.solver!r}.")
        if not (isinstance(self.tol, Real) and self.tol >= 0):
            raise ParameterError(f"tol must be a number of at least 0, not {self.tol!r}.")
        if self.covariance_estimator is not None:
            raise ParameterError(
                "covariance_estimator needs every row at once, and this model keeps only summaries. "
                "Use shrinkage='auto' or a number."
            )

    def _settings(self) -> Settings:
        settings = super()._settings()
        return settings._replace(priors=rescaled(settings.priors))

    def _check_fit(self, model: FittedModel) -> None:
        if rescaled(self.priors) is not self.priors:
            warn(f"The priors sum to {np.sum(self.priors):.6g}, so they are rescaled to sum to 1.")

    @property
    def _joint(self) -> JointBlock:
        joint = JointBlock.of(self.fitted_model_)
        if joint is None:
            raise AttributeError("The model has no numeric columns.")
        return joint

    def _scatter(self) -> Scatter:
        family, summary, _ = self._joint
        return family.usable(summary, self.fitted_model_.class_context())

    def _covariances(self) -> Array:
        return self._joint.family.covariances(self._scatter(), self.fitted_model_.class_context())

    @property
    def priors_(self) -> Array:
        """The prior probability of each class."""
        return self.class_prior_

    @property
    def means_(self) -> Array:
        """The mean of each dimension in each class."""
        return self._scatter().mean.copy()

    def _compute(self, X: Any, compute: Callable[[Table], Array], width: int) -> Any:
        model = self.fitted_model_
        return model.collect(model.open(X), compute, width)

    def _decision_scores(self, table: Table) -> Array:
        raise NotImplementedError

    def decision_function(self, X: Any) -> Any:
        """Give the log posterior of each class, up to a constant in each row.

        Parameters
        ----------
        X : table-like
            Rows, in any form that ``fit`` takes, or a dict of one row.

        Returns
        -------
        ndarray of shape (n_rows, n_classes) or (n_rows,)
            With two classes, just the log odds of the second.
        """
        scores = self._compute(X, self._decision_scores, len(self.classes_))
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores


class QuadraticDiscriminantAnalysis(DiscriminantModel):
    """Normal classes, each with a covariance of its own, so that the boundaries between them curve.

    It takes scikit-learn's parameters and gives its numbers. It also accepts weights, missing values and
    updates, and scores categorical columns and text as independent terms.

    Parameters
    ----------
    solver : {"svd", "eigen"}, default="svd"
        Both do the same work here.
    shrinkage : "auto" or float from 0 to 1, optional
        Move each covariance toward a multiple of the identity; ``"auto"`` uses Ledoit and Wolf's amount.
        By default only a singular covariance is shrunk.
    priors : array of shape (n_classes,) or mapping, optional
        Prior probabilities. By default, the weighted shares of the classes.
    reg_param : float from 0 to 1, default=0.0
        Move each covariance this far toward the identity itself.
    store_covariance : bool, default=False
        Has no effect: ``covariance_`` is always there.
    tol : float, default=1e-4
        Has no effect: a covariance is judged singular without regard to units, and is then shrunk.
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
        The mean of each numeric column in each class.
    covariance_ : list of ndarray of shape (n_dimensions, n_dimensions)
        The covariance of each class.
    scalings_, rotations_ : list of ndarray
        The eigenvalues of each covariance, largest first, and its eigenvectors as columns.

    See Also
    --------
    LinearDiscriminantAnalysis : One covariance for all classes, which needs fewer rows.

    Examples
    --------
    Two classes with the same mean, told apart by their spread:

    >>> import posteriori as po
    >>> model = po.QuadraticDiscriminantAnalysis().fit([[-1], [1], [-9], [9]], ["calm", "calm", "wild", "wild"])
    >>> model.predict([[0], [6]]).tolist()
    ['calm', 'wild']
    """

    def __init__(
        self,
        *,
        solver: str = "svd",
        shrinkage: float | str | None = None,
        priors: ArrayLike | Mapping[Any, float] | None = None,
        reg_param: float = 0.0,
        store_covariance: bool = False,
        tol: float = 1e-4,
        covariance_estimator: None = None,
        ddof: float = 0,
        keep_data: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.solver = solver
        self.shrinkage = shrinkage
        self.priors = priors
        self.reg_param = reg_param
        self.store_covariance = store_covariance
        self.tol = tol
        self.covariance_estimator = covariance_estimator
        self.ddof = ddof
        self.keep_data = keep_data
        self.n_jobs = n_jobs

    def _rules(self) -> Rules:
        self._check_parameters("svd", "eigen")
        family = MultivariateGaussian(False, self.shrinkage, self.ddof, self.reg_param)
        return Rules(family, Categorical(), Text(), numbers_as_given=True)

    def _decision_scores(self, table: Table) -> Array:
        """scikit-learn leaves out the density's factor of two pi."""
        scores = self.fitted_model_.scorer.checked_scores(table)
        return scores + len(self._joint.form.used) * np.log(2 * np.pi) / 2

    @property
    def covariance_(self) -> list[Array]:
        """The covariance of each class."""
        return list(self._covariances())

    @property
    def scalings_(self) -> list[Array]:
        """The variances of each class along its principal axes, largest first."""
        return list(np.linalg.eigvalsh(self._covariances())[:, ::-1])

    @property
    def rotations_(self) -> list[Array]:
        """The principal axes of each class, as columns."""
        return list(np.linalg.eigh(self._covariances()).eigenvectors[:, :, ::-1])
