"""scikit-learn's protocol around a ``FittedModel``: fitting, updating, merging and predicting."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from functools import partial
from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn.exceptions import NotFittedError

from posteriori.data.sources.source import Source
from posteriori.data.sources.table import Table
from posteriori.data.training import TrainingData
from posteriori.engine.decisions import Costs, check_named_classes
from posteriori.engine.fitted import FittedModel
from posteriori.engine.online import OnlineLearner, few_rows
from posteriori.engine.planning import Rules
from posteriori.engine.recipe import Recipe
from posteriori.engine.scorer import Scorer
from posteriori.engine.settings import Settings
from posteriori.estimators.typed_bases import BaseEstimator, ClassifierMixin
from posteriori.runtime.errors import ParameterError, warn
from posteriori.runtime.mentions import mention
from posteriori.runtime.records import Array


class Classifier(ClassifierMixin, BaseEstimator):
    """A prior plus a sum of evidence. Subclasses say which families model which columns."""

    # Estimators that do not take these parameters behave as with these values.
    priors: Any = None
    positive: Any = None
    threshold: Any = None
    costs: Costs | None = None
    max_evidence: float | None = None
    min_probability: float | None = None
    n_jobs: int | None = None
    keep_data: bool = False

    _model: FittedModel | None = None
    _online: OnlineLearner | None = None  # if there is one, it holds rows that the model lacks
    _online_is_current = False  # whether it was made with the present parameters
    _warnings_given: set[str]
    _kept: tuple[Any, Any, Any] | None = None  # the arguments of fit, with keep_data

    # From parameters to a recipe

    def _rules(self) -> Rules:
        raise NotImplementedError

    def _settings(self) -> Settings:
        settings = Settings(
            priors=copy(self.priors),
            max_evidence=self.max_evidence,
            min_probability=self.min_probability,
            n_jobs=self.n_jobs,
            threshold=self.threshold,
            positive=self.positive,
            costs=copy(self.costs),
        )
        settings.check()
        return settings

    def _recipe(self) -> Recipe:
        return Recipe(type(self).__name__, self._rules(), self._settings())

    @contextmanager
    def _learning(self, *, afresh: bool = False) -> Iterator[Recipe]:
        """The recipe by which this very estimator learns, which may keep something between calls."""
        yield self._recipe()

    # The fitted model

    @property
    def _last_batch_model(self) -> FittedModel:
        """The model for its classes and columns alone, since its summaries may lack the latest single rows."""
        if self._model is None:
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self._model

    @property
    def _update_lock(self) -> threading.RLock:
        """Updates take turns, so that none is lost. Predictions do not wait for them."""
        # It is made on first use, since scikit-learn forbids constructors to do more than store parameters.
        return vars(self).get("_lock") or vars(self).setdefault("_lock", threading.RLock())

    @property
    def _current_model(self) -> FittedModel:
        """The model of all the rows so far. It may not be estimated yet."""
        online = self._online
        model = self._last_batch_model if online is None else online.settled()
        if self._scores_as_asked(model):
            return model
        with self._update_lock:
            model = self._last_batch_model if self._online is None else self._online.settled()
            model = self._with_scoring_options(model)
            self._adopt(model, self._warnings_given)
        return model

    def _scores_as_asked(self, model: FittedModel) -> bool:
        """Whether the model is up to date with the parameters that take effect without another fit."""
        fitted = model.settings
        asked = self.threshold, self.positive, self.costs, self.n_jobs
        return asked == (fitted.threshold, fitted.positive, fitted.costs, fitted.n_jobs)

    def _with_scoring_options(self, model: FittedModel) -> FittedModel:
        settings = self._settings()
        if (settings.positive, settings.costs) != (model.settings.positive, model.settings.costs):
            check_named_classes(settings.positive, settings.costs, model.classes)
        model = model.with_scoring_options(settings)
        if settings.tunes_threshold and model.tuned_threshold is None:
            warn(
                f"{mention('threshold', self.threshold)} is tuned by fit. "
                "Until then, the likeliest class is predicted."
            )
        return model

    @property
    def fitted_model_(self) -> FittedModel:
        """What has been learnt so far, as an immutable value that later updates do not change."""
        model = self._current_model
        _warn_of_notes(model, self._warnings_given)
        return model

    def _adopt(self, model: FittedModel, warnings_given: set[str]) -> Self:
        self._warnings_given = warnings_given
        self._model = model
        self._online = None
        return self

    def _adopt_whole_fit(self, model: FittedModel) -> Self:
        """Estimate at once, so that errors and warnings come from the call that caused them."""
        warnings_given: set[str] = set()
        _warn_of_notes(model, warnings_given)
        self._check_fit(model)
        return self._adopt(model, warnings_given)

    def _check_fit(self, model: FittedModel) -> None:
        """Raise if a parameter proves not to suit the data."""

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        state.pop("_kept", None)  # rows stay out of pickles
        # A copy must not share what changes in place.
        state.pop("_lock", None)
        if state.pop("_online", None) is not None:
            state["_model"] = self._current_model
        if "_warnings_given" in state:
            state["_warnings_given"] = set(self._warnings_given)
        return state

    def __sklearn_is_fitted__(self) -> bool:
        return self._model is not None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        return tags

    # Learning

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn from these rows alone.

        Parameters
        ----------
        X : table-like
            A pandas, polars or Arrow table or stream, an array, a sparse matrix, a dict of columns, a list of
            rows or of texts, one or more paths, a Dask collection, or a ``Dataset``.
        y : array-like of shape (n_rows,) or str, optional
            The labels, the name of their column, or a formula such as ``"default ~ . - id"``. It may be left
            out when ``X`` names its own target.
        sample_weight : array-like of shape (n_rows,) or str, optional
            Frequencies, or the name of their column. A weight of 2 counts the row twice.

        Returns
        -------
        self
            The fitted estimator. If the call fails, it is left as it was.

        Examples
        --------
        >>> import posteriori as po
        >>> pets = {"kg": [3, 4, 20, 30], "kind": ["cat", "cat", "dog", "dog"]}
        >>> po.NaiveBayes().fit(pets, "kind").classes_.tolist()
        ['cat', 'dog']
        """
        training = TrainingData.of(X, y, sample_weight)
        with self._update_lock, self._learning(afresh=True) as recipe:
            self._adopt_whole_fit(recipe.fit(training))
            self._kept = (X, y, sample_weight) if self.keep_data else None
        return self

    def partial_fit(self, X: Any, y: Any = None, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn from more rows. New classes, categories and words may appear at any time.

        Several threads may call it at once. A prediction made meanwhile sees the old model or the new one.

        Parameters
        ----------
        X : table-like
            Rows, in any form that ``fit`` takes, or a dict of one row.
        y : array-like of shape (n_rows,) or str, optional
            As in ``fit``. A target column that was named before need not be named again.
        classes : array-like, optional
            Classes to add although they have no rows yet.
        sample_weight : array-like of shape (n_rows,) or str, optional
            As in ``fit``. A weight column that was named before need not be named again.

        Returns
        -------
        self
            The updated estimator. If the call fails, it is left as it was.

        Examples
        --------
        >>> import posteriori as po
        >>> model = po.NaiveBayes().fit({"kg": [3, 4, 20, 30], "kind": ["cat", "cat", "dog", "dog"]}, "kind")
        >>> model.partial_fit({"kg": [400, 500], "kind": ["cow", "cow"]}).predict({"kg": 420}).tolist()
        ['cow']
        """
        with self._update_lock:
            if self._update_online(X, y, sample_weight, 1.0, classes):
                return self
            if self._model is None:
                training = TrainingData.of(X, y, sample_weight)
                with self._learning(afresh=True) as recipe:
                    return self._adopt(recipe.begin(training, classes), set())
            model = self._current_model
            training = model.open_labelled(X, y, sample_weight)
            with self._learning() as recipe:
                return self._adopt(recipe.update(model, training, classes), self._warnings_given)

    def forget(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Unlearn some rows: the inverse of ``partial_fit``.

        The result equals a fit on the remaining rows. A word, category or class that only these rows had is
        gone from the model. What was chosen from the rows stays: each column's family, a tuned threshold, and
        the structure of ``AutoBayes`` or ``Scorecard``.

        Parameters
        ----------
        X : table-like
            Rows that were learnt, in any form that ``fit`` takes, or a dict of one row.
        y : array-like of shape (n_rows,) or str, optional
            The labels that they were learnt with, as in ``partial_fit``.
        sample_weight : array-like of shape (n_rows,) or str, optional
            The weights that they have in the model: those that they were learnt with, times any ``decay``.

        Returns
        -------
        self
            The updated estimator.

        Raises
        ------
        DataError
            If the rows cannot have been learnt, or are all that the model has. It is then left as it was.

        Examples
        --------
        Move a message to its right class:

        >>> import posteriori as po
        >>> model = po.NaiveBayes().fit(["cheap pills", "lunch today", "cheap watches"], ["spam", "ham", "ham"])
        >>> model.forget(["cheap watches"], ["ham"]).partial_fit(["cheap watches"], ["spam"]).class_count_.tolist()
        [1.0, 2.0]
        """
        with self._update_lock:
            if self._update_online(X, y, sample_weight, -1.0):
                return self
            model = self._current_model
            training = model.open_labelled(X, y, sample_weight)
            with self._learning() as recipe:
                return self._adopt(recipe.forget(model, training), self._warnings_given)

    def decay(self, factor: float) -> Self:
        """Age all the rows so far, so that those still to come count for more.

        Parameters
        ----------
        factor : float
            Above 0 and at most 1. The result equals a fit with every weight so far multiplied by it. For a
            half-life of ``n`` updates, decay by ``0.5 ** (1 / n)`` before each.

        Returns
        -------
        self
            The updated estimator.

        Examples
        --------
        >>> import posteriori as po
        >>> model = po.GaussianNB().fit([[1], [2], [8], [9]], ["a", "a", "b", "b"])
        >>> model.decay(0.5).partial_fit([[3]], ["a"]).class_count_.tolist()
        [2.0, 1.0]
        """
        if isinstance(factor, bool) or not (isinstance(factor, Real) and 0 < float(factor) <= 1):
            raise ParameterError(
                f"The factor of {mention('decay')} must be above 0 and at most 1, not {factor!r}."
            )
        with self._update_lock, self._learning() as recipe:
            return self._adopt(recipe.decay(self._current_model, float(factor)), self._warnings_given)

    def _update_online(self, X: Any, y: Any, sample_weight: Any, sign: float, classes: Any = None) -> bool:
        """Learn a few plain rows in place, or with a ``sign`` of -1 forget one. False means that nothing changed."""
        online = self._online if self._online_is_current else None
        is_one_dict = type(X) is dict and sample_weight is None and classes is None
        if is_one_dict and online is not None and online.update_cells(X, y, sign):
            return True
        few = None if self._model is None else few_rows(self._model, X, y, sample_weight, classes)
        if few is None:
            return False
        if online is None:
            model = self._recipe().resume(self._current_model)
            if not OnlineLearner.suits(model):
                return False
            model.check_priors(complete=False)
            online = OnlineLearner(model)
        table, labels, weights = few
        if not online.update(table, labels, [sign * weight for weight in weights]):
            return False
        vars(self).update(_online=online, _online_is_current=True)
        return True

    def __setattr__(self, name: str, value: Any) -> None:
        """Notice a change of parameters, since checking them all would take longer than learning a row does."""
        if self._online_is_current and not name.startswith("_"):
            self._online_is_current = False
        super().__setattr__(name, value)

    def merge(self, other: Self) -> Self:
        """Join two models that learnt from different rows.

        Parameters
        ----------
        other : estimator
            A fitted model of the same class, with the same columns and families.

        Returns
        -------
        estimator
            A new model, equal to one fitted on the rows of both. It takes its settings from this one.

        Examples
        --------
        >>> import posteriori as po
        >>> north = po.GaussianNB().fit([[1], [2], [8], [9]], ["a", "a", "b", "b"])
        >>> south = po.GaussianNB().fit([[0], [3], [7], [8]], ["a", "a", "b", "b"])
        >>> north.merge(south).class_count_.tolist()
        [4.0, 4.0]
        """
        if type(other) is not type(self):
            raise ParameterError(f"A {type(self).__name__} cannot be merged with a {type(other).__name__}.")
        merged = self._recipe().merge(self._current_model, other._current_model)
        return copy(self)._adopt(merged, set())

    # Predicting

    def _scoring(self, X: Any) -> tuple[FittedModel, Source, Scorer]:
        """One state of the model, the rows as it reads them, and its scorer, whatever other threads are doing."""
        online = self._online
        if online is None or not self._scores_as_asked(online.first_model):
            model = self.fitted_model_
            return model, model.open(X), model.scorer
        source = online.first_model.open(X)
        if isinstance(source, Table) and (scorer := online.scorer_of(source)):
            _warn_once(online.notes, self._warnings_given)
            return online.first_model, source, scorer
        model = online.settled()
        _warn_of_notes(model, self._warnings_given)
        return model, source, model.scorer

    def predict(self, X: Any) -> Any:
        """Decide the class of each row.

        Parameters
        ----------
        X : table-like
            Rows, in any form that ``fit`` takes, or a dict of one row. Columns are matched by name.

        Returns
        -------
        ndarray of shape (n_rows,)
            The labels. For Dask input, a lazy Dask array.

        Examples
        --------
        >>> import posteriori as po
        >>> po.GaussianNB().fit([[1], [2], [8], [9]], ["a", "a", "b", "b"]).predict([[3], [7]]).tolist()
        ['a', 'b']
        """
        model, source, scorer = self._scoring(X)
        return model.collect(
            source, partial(scorer.predict, decision=model.decision), dtype=model.classes.dtype
        )

    def predict_proba(self, X: Any) -> Any:
        """Give the probability of each class.

        Parameters
        ----------
        X : table-like
            Rows, in any form that ``fit`` takes, or a dict of one row. Columns are matched by name.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            In the order of ``classes_``. For Dask input, a lazy Dask array.

        Examples
        --------
        >>> import posteriori as po
        >>> po.GaussianNB().fit([[1], [2], [8], [9]], ["a", "a", "b", "b"]).predict_proba([[5]]).round(2).tolist()
        [[0.5, 0.5]]
        """
        model, source, scorer = self._scoring(X)
        return model.collect(source, scorer.proba, len(model.classes))

    def predict_log_proba(self, X: Any) -> Any:
        """Give the logs of ``predict_proba``, which are exact even where a probability underflows.

        Parameters
        ----------
        X : table-like
            Rows, in any form that ``fit`` takes, or a dict of one row. Columns are matched by name.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            In the order of ``classes_``. For Dask input, a lazy Dask array.
        """
        model, source, scorer = self._scoring(X)
        return model.collect(source, scorer.log_proba, len(model.classes))

    def predict_joint_log_proba(self, X: Any) -> Any:
        """Give the log of each class's prior times its likelihood, not normalised.

        Parameters
        ----------
        X : table-like
            Rows, in any form that ``fit`` takes, or a dict of one row. Columns are matched by name.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            In the order of ``classes_``. For Dask input, a lazy Dask array.
        """
        model, source, scorer = self._scoring(X)
        return model.collect(source, scorer.joint_log_proba, len(model.classes))

    # Fitted attributes

    @property
    def classes_(self) -> Array:
        """The labels, sorted."""
        return self._last_batch_model.classes

    @property
    def class_count_(self) -> Array:
        """The total weight of each class's rows."""
        return self._current_model.class_weight.copy()

    @property
    def class_prior_(self) -> Array:
        """The prior probability of each class."""
        return self._current_model.prior

    @property
    def threshold_(self) -> float | None:
        """The probability from which the positive class is predicted: given, tuned, or implied by ``costs``.

        It is None if the likeliest class is predicted, or if costs decide among more than two classes.
        """
        model = self._last_batch_model
        decision = model.decision if self._scores_as_asked(model) else self._current_model.decision
        return (
            decision.cutoff if decision.costs is not None and len(model.classes) == 2 else decision.threshold
        )

    @property
    def n_features_in_(self) -> int:
        """The number of predictors that the model was fitted on, including those that it left out."""
        return len(self._last_batch_model.schema.names)

    @property
    def feature_names_in_(self) -> Array:
        """The names of those predictors, if they are all strings."""
        schema = self._last_batch_model.schema
        if not schema.named or not all(isinstance(name, str) for name in schema.names):
            raise AttributeError("The model was fitted on columns without names.")
        return np.array(schema.names, object)


def _warn_of_notes(model: FittedModel, given: set[str]) -> None:
    _warn_once(model.estimate.warnings, given)


def _warn_once(messages: list[str], given: set[str]) -> None:
    """Give each warning once, however many updates repeat it."""
    for message in messages:
        if message not in given:
            warn(message)
            given.add(message)
