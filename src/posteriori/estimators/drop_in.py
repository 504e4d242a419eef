"""What scikit-learn's five naive Bayes classes share: one family for every column, and its rules for priors."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from posteriori.data.training import TrainingData
from posteriori.engine.fitted import FittedModel
from posteriori.engine.planning import Rules
from posteriori.engine.priors import rescaled
from posteriori.engine.recipe import Recipe
from posteriori.engine.settings import Settings
from posteriori.estimators.model import Model
from posteriori.families.gaussian import Gaussian
from posteriori.families.variance import FLOOR, overall_moments
from posteriori.runtime.records import Array

_LEAST_ALPHA = 1e-10  # scikit-learn's, without force_alpha


class _OneFamilyRecipe(Recipe):
    def resume(self, model: FittedModel) -> FittedModel:
        """As in scikit-learn, an update takes up any change of the smoothing."""
        model = super().resume(model)
        (block,) = model.statistics.blocks
        family = self.rules.numeric
        if family == block.family:
            return model
        family.check()
        return replace(model, statistics=replace(model.statistics, blocks=[block._replace(family=family)]))


class _DiscreteRecipe(_OneFamilyRecipe):
    def _summarised(self, training: TrainingData, classes: Any) -> FittedModel:
        """As in scikit-learn, a class stays although its rows have no weight, as they may in bagging."""
        labels = training.side_arrays.get("labels")
        model = super()._summarised(training, classes)
        if classes is not None or "weights" not in training.side_arrays or not isinstance(labels, np.ndarray):
            return model
        return replace(model, statistics=model.statistics.with_classes(np.unique(labels)))


class OneFamilyModel(Model):
    """A model of one block, whose family, summary and evidence give scikit-learn's fitted attributes."""

    def _recipe(self) -> Recipe:
        return _OneFamilyRecipe(type(self).__name__, self._rules(), self._settings())

    @property
    def _family(self) -> Any:
        return self._current_model.statistics.blocks[0].family

    @property
    def _summary(self) -> Any:
        return self._current_model.statistics.summaries[0]

    @property
    def _evidence(self) -> Any:
        return self.fitted_model_.scorer.evidence[0]


class DiscreteModel(OneFamilyModel):
    """The parameters that scikit-learn's four models of counts and categories have in common."""

    def __init__(
        self,
        *,
        alpha: ArrayLike = 1.0,
        force_alpha: bool = True,
        fit_prior: bool = True,
        class_prior: ArrayLike | Mapping[Any, float] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.alpha = alpha
        self.force_alpha = force_alpha
        self.fit_prior = fit_prior
        self.class_prior = class_prior
        self.n_jobs = n_jobs

    @property
    def _alpha(self) -> Any:
        alpha: Any = self.alpha
        if self.force_alpha or np.min(alpha) < 0:  # a negative one is left for the family to refuse
            return alpha
        return np.maximum(alpha, _LEAST_ALPHA)

    def _settings(self) -> Settings:
        is_uniform = self.class_prior is None and not self.fit_prior
        return super()._settings()._replace(priors="uniform" if is_uniform else rescaled(self.class_prior))

    def _recipe(self) -> Recipe:
        return _DiscreteRecipe(type(self).__name__, self._rules(), self._settings())

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True
        return tags

    @property
    def class_log_prior_(self) -> Array:
        """The log of each class's prior probability."""
        with np.errstate(divide="ignore"):
            return np.log(self.class_prior_)


class GaussianNB(OneFamilyModel):
    """Naive Bayes with a normal density for each column in each class.

    It takes scikit-learn's parameters and gives its numbers. It also accepts missing values, sparse matrices,
    frames and files.

    Parameters
    ----------
    priors : array of shape (n_classes,), optional
        Prior probabilities, in the order of ``classes_``. By default, the weighted shares of the classes.
    var_smoothing : float or None, default=1e-9
        This share of the largest column variance is added to every variance. With None, a class with no
        spread borrows the other classes' instead, and the columns' units do not matter.
    n_jobs : int, optional
        The most threads to use. By default, all free cores.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    class_count_, class_prior_ : ndarray of shape (n_classes,)
        The total weight and the prior probability of each class.
    theta_, var_ : ndarray of shape (n_classes, n_features)
        The mean and the variance of each column in each class.
    epsilon_ : float
        What ``var_smoothing`` adds to every variance.

    See Also
    --------
    NaiveBayes : Also takes categories and text, and treats a column of 0 and 1 as a yes or no.

    Examples
    --------
    >>> import posteriori as po
    >>> model = po.GaussianNB().fit([[1], [3], [7], [9]], ["a", "a", "b", "b"])
    >>> model.theta_.tolist(), model.predict([[4]]).tolist()
    ([[2.0], [8.0]], ['a'])
    """

    def __init__(
        self,
        *,
        priors: ArrayLike | Mapping[Any, float] | None = None,
        var_smoothing: float | None = 1e-9,
        n_jobs: int | None = None,
    ) -> None:
        self.priors = priors
        self.var_smoothing = var_smoothing
        self.n_jobs = n_jobs

    def _rules(self) -> Rules:
        return Rules(Gaussian(var_smoothing=self.var_smoothing))

    @property
    def theta_(self) -> Array:
        """The mean of each column in each class."""
        return self._evidence.mean.T.copy()

    @property
    def var_(self) -> Array:
        """The variance of each column in each class."""
        variance = self._evidence.variance.T
        return np.where(np.isfinite(variance), variance, self.epsilon_)

    @property
    def epsilon_(self) -> float:
        """What ``var_smoothing`` adds to every variance."""
        _, overall = overall_moments(*self._summary.spread)
        share = self._family.var_smoothing
        return float((FLOOR if share is None else share) * overall.max())
