"""scikit-learn's four naive Bayes classes for counts and categories, with its parameters and attributes."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from posteriori.engine.planning import Rules
from posteriori.engine.settings import Settings
from posteriori.estimators.drop_in import DiscreteModel
from posteriori.families.codes import Codes
from posteriori.families.counts import Bernoulli, Complement, Multinomial, UnroundedBernoulli
from posteriori.runtime.records import Array


class _CountModel(DiscreteModel):
    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = not isinstance(self, BernoulliNB)
        return tags

    @property
    def _fitted(self) -> Array:
        return self._family.fitted(self._summary, self._current_model.class_context())

    @property
    def feature_count_(self) -> Array:
        """The weighted total of each feature in each class."""
        return self._summary.totals.copy()

    @property
    def feature_log_prob_(self) -> Array:
        """The smoothed log of P(feature | class)."""
        with np.errstate(divide="ignore"):
            return np.log(self._fitted)


class MultinomialNB(_CountModel):
    """Naive Bayes for counts, such as how often each word occurs in a text.

    It takes scikit-learn's parameters and gives its numbers. It also accepts missing values, frames and files.

    Parameters
    ----------
    alpha : float or array of shape (n_features,), default=1.0
        Added to every count, so that a feature never seen in a class does not rule it out.
    force_alpha : bool, default=True
        If False, an ``alpha`` under 1e-10 is raised to that.
    fit_prior : bool, default=True
        If False, all classes are equally likely beforehand.
    class_prior : array of shape (n_classes,), optional
        Prior probabilities, in the order of ``classes_``. Overrides ``fit_prior``.
    n_jobs : int, optional
        The most threads to use. By default, all free cores.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    class_count_, class_log_prior_ : ndarray of shape (n_classes,)
        The total weight and the log prior probability of each class.
    feature_count_ : ndarray of shape (n_classes, n_features)
        The weighted total of each feature in each class.
    feature_log_prob_ : ndarray of shape (n_classes, n_features)
        The smoothed log of P(feature | class).

    See Also
    --------
    ComplementNB : Often better when the classes differ much in size.
    NaiveBayes : Takes the texts themselves.

    Examples
    --------
    >>> import posteriori as po
    >>> po.MultinomialNB().fit([[3, 0], [0, 2]], ["ham", "spam"]).predict([[0, 1]]).tolist()
    ['spam']
    """

    def _rules(self) -> Rules:
        return Rules(Multinomial(self._alpha))


class ComplementNB(_CountModel):
    """Naive Bayes for counts, which scores a class by how badly all the other classes fit.

    That suits classes that differ much in size. It takes scikit-learn's parameters and gives its numbers.

    Parameters
    ----------
    alpha : float or array of shape (n_features,), default=1.0
        Added to every count, so that a feature never seen in a class does not rule it out.
    force_alpha : bool, default=True
        If False, an ``alpha`` under 1e-10 is raised to that.
    fit_prior : bool, default=True
        Only changes ``class_log_prior_``, since this model predicts without a prior.
    class_prior : array of shape (n_classes,), optional
        Likewise.
    norm : bool, default=False
        Scale each class's weights to sum to 1.
    n_jobs : int, optional
        The most threads to use. By default, all free cores.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    class_count_, class_log_prior_ : ndarray of shape (n_classes,)
        The total weight and the log prior probability of each class.
    feature_count_ : ndarray of shape (n_classes, n_features)
        The weighted total of each feature in each class.
    feature_all_ : ndarray of shape (n_features,)
        The same over all classes.
    feature_log_prob_ : ndarray of shape (n_classes, n_features)
        What each count adds to each class's score.

    References
    ----------
    Rennie, Shih, Teevan and Karger (2003), "Tackling the poor assumptions of naive Bayes text classifiers".

    Examples
    --------
    >>> import posteriori as po
    >>> po.ComplementNB().fit([[3, 0], [2, 1], [0, 2]], ["ham", "ham", "spam"]).predict([[0, 1]]).tolist()
    ['spam']
    """

    def __init__(
        self,
        *,
        alpha: ArrayLike = 1.0,
        force_alpha: bool = True,
        fit_prior: bool = True,
        class_prior: ArrayLike | Mapping[Any, float] | None = None,
        norm: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(
            alpha=alpha, force_alpha=force_alpha, fit_prior=fit_prior, class_prior=class_prior, n_jobs=n_jobs
        )
        self.norm = norm

    def _rules(self) -> Rules:
        return Rules(Complement(self._alpha, self.norm))

    def _settings(self) -> Settings:
        return super()._settings()._replace(ignore_prior=True)

    @property
    def feature_log_prob_(self) -> Array:
        """What each count adds to each class's score."""
        return self._fitted

    @property
    def feature_all_(self) -> Array:
        """The weighted total of each feature over all classes."""
        return self._summary.totals.sum(axis=0)


class BernoulliNB(_CountModel):
    """Naive Bayes for features that are present or absent, where an absence is evidence too.

    It takes scikit-learn's parameters and gives its numbers. It also accepts missing values, frames and files.

    Parameters
    ----------
    alpha : float or array of shape (n_features,), default=1.0
        Added to every count, so that a feature never seen in a class does not rule it out.
    force_alpha : bool, default=True
        If False, an ``alpha`` under 1e-10 is raised to that.
    binarize : float or None, default=0.0
        A value above this is present. With None, the values must already lie between 0 and 1.
    fit_prior : bool, default=True
        If False, all classes are equally likely beforehand.
    class_prior : array of shape (n_classes,), optional
        Prior probabilities, in the order of ``classes_``. Overrides ``fit_prior``.
    n_jobs : int, optional
        The most threads to use. By default, all free cores.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    class_count_, class_log_prior_ : ndarray of shape (n_classes,)
        The total weight and the log prior probability of each class.
    feature_count_ : ndarray of shape (n_classes, n_features)
        The weight of the rows of each class that have each feature.
    feature_log_prob_ : ndarray of shape (n_classes, n_features)
        The smoothed log of P(feature is present | class).

    Examples
    --------
    >>> import posteriori as po
    >>> po.BernoulliNB().fit([[1, 0], [1, 1], [0, 1]], ["ham", "ham", "spam"]).predict([[1, 0]]).tolist()
    ['ham']
    """

    def __init__(
        self,
        *,
        alpha: ArrayLike = 1.0,
        force_alpha: bool = True,
        binarize: float | None = 0.0,
        fit_prior: bool = True,
        class_prior: ArrayLike | Mapping[Any, float] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(
            alpha=alpha, force_alpha=force_alpha, fit_prior=fit_prior, class_prior=class_prior, n_jobs=n_jobs
        )
        self.binarize = binarize

    def _rules(self) -> Rules:
        family = UnroundedBernoulli if self.binarize is None else Bernoulli
        return Rules(family(self._alpha, self.binarize))


class CategoricalNB(DiscreteModel):
    """Naive Bayes for columns of categories.

    On integer codes it takes scikit-learn's parameters and gives its numbers. It also accepts strings and
    missing values, and a category that training never saw adds no evidence.

    Parameters
    ----------
    alpha : float, default=1.0
        Added to every count, so that a category never seen in a class does not rule it out.
    force_alpha : bool, default=True
        If False, an ``alpha`` under 1e-10 is raised to that.
    fit_prior : bool, default=True
        If False, all classes are equally likely beforehand.
    class_prior : array of shape (n_classes,), optional
        Prior probabilities, in the order of ``classes_``. Overrides ``fit_prior``.
    min_categories : int or array of shape (n_features,), optional
        Smooth over at least this many codes, although training has fewer.
    n_jobs : int, optional
        The most threads to use. By default, all free cores.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    class_count_, class_log_prior_ : ndarray of shape (n_classes,)
        The total weight and the log prior probability of each class.
    n_categories_ : ndarray of shape (n_features,)
        The number of categories of each column.
    category_count_ : list of ndarray of shape (n_classes, n_categories)
        For each column, the weight of each category in each class.
    feature_log_prob_ : list of ndarray of shape (n_classes, n_categories)
        For each column, the smoothed log of P(category | class).

    Examples
    --------
    >>> import posteriori as po
    >>> model = po.CategoricalNB().fit([["sun"], ["sun"], ["rain"]], ["walk", "walk", "bus"])
    >>> model.predict([["sun"]]).tolist()
    ['walk']
    """

    def __init__(
        self,
        *,
        alpha: float = 1.0,
        force_alpha: bool = True,
        fit_prior: bool = True,
        class_prior: ArrayLike | Mapping[Any, float] | None = None,
        min_categories: ArrayLike | None = None,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(
            alpha=alpha, force_alpha=force_alpha, fit_prior=fit_prior, class_prior=class_prior, n_jobs=n_jobs
        )
        self.min_categories = min_categories

    def _rules(self) -> Rules:
        return Rules(Codes(self._alpha, self.min_categories))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = True
        return tags

    def _by_column(self, values: Array) -> list[Array]:
        cells = self._evidence.cells
        return [values[:, cells.span(term)].copy() for term in range(len(cells.columns))]

    @property
    def n_categories_(self) -> Array:
        """The number of categories of each column."""
        return np.array([len(levels) for levels in self._evidence.cells.levels])

    @property
    def category_count_(self) -> list[Array]:
        """For each column, the weight of each category in each class."""
        return self._by_column(self._evidence.counts)

    @property
    def feature_log_prob_(self) -> list[Array]:
        """For each column, the smoothed log of P(category | class)."""
        return self._by_column(self._evidence.values.T)
