"""scikit-learn's protocol around a ``FittedModel``: fitting, updating, merging and predicting."""

from collections.abc import Callable
from copy import copy
from functools import partial
from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError

from posteriori.data.sources.table import Table
from posteriori.data.training import TrainingData
from posteriori.engine.fitted import FittedModel
from posteriori.engine.online.learner import OnlineLearner
from posteriori.engine.online.updates import are_known, few_labels
from posteriori.engine.planning import Rules
from posteriori.engine.priors import class_prior
from posteriori.engine.recipe import Recipe
from posteriori.engine.scorer import Scorer
from posteriori.engine.settings import Settings
from posteriori.runtime.errors import ParameterError, warn
from posteriori.runtime.records import Array

_HIGHEST_VALUES = {"threshold": 1, "min_probability": 0.5, "max_evidence": np.inf}


class Classifier(ClassifierMixin, BaseEstimator):
    """A prior plus a sum of evidence. Subclasses say which families model which columns."""

    # Estimators that do not take these parameters behave as with these values.
    priors: Any = None
    threshold: Any = None
    max_evidence: float | None = None
    min_probability: float | None = None
    n_jobs: int | None = None

    _model: FittedModel | None = None
    _online: OnlineLearner | None = None  # if there is one, it holds rows that the model lacks
    _warnings_given: set[str]

    # From parameters to a recipe

    def _rules(self) -> Rules:
        raise NotImplementedError

    def _settings(self) -> Settings:
        for name, highest in _HIGHEST_VALUES.items():
            value = getattr(self, name)
            if value is None or (isinstance(value, Real) and 0 <= float(value) <= highest):
                continue
            if (name, value) != ("threshold", "accuracy"):
                tuned = ", or 'accuracy'" if name == "threshold" else ""
                raise ParameterError(f"{name} must be a number from 0 to {highest}{tuned}, not {value!r}.")
        priors = None if self.priors is None else copy(self.priors)
        return Settings(priors, self.max_evidence, self.min_probability, self.n_jobs, False, self.threshold)

    def _recipe(self) -> Recipe:
        return Recipe(type(self).__name__, self._rules(), self._settings())

    # The fitted model

    @property
    def _last_batch_model(self) -> FittedModel:
        """The model for its classes and columns alone, since its summaries may lack the latest single rows."""
        if self._model is None:
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self._model

    @property
    def _current_model(self) -> FittedModel:
        """The model of all the rows so far. It may not be estimated yet."""
        online = self._online
        model = self._last_batch_model if online is None else online.settled()
        if (model.settings.threshold, model.settings.n_jobs) == (self.threshold, self.n_jobs):
            return model
        # These two parameters take effect without another fit.
        model = model.with_scoring_options(self.threshold, self.n_jobs)
        self._model, self._online = model, None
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
        # A copy must not share what changes in place.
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
        X : frame, Arrow stream, array, lists, sparse matrix, path(s), Dask collection or Dataset
        y : labels, a column name or a formula, optional
            It may be left out when ``X`` names its own target.
        sample_weight : weights or a column name, optional
            Frequencies: a weight of 2 counts the row twice.
        """
        training = TrainingData.of(X, y, sample_weight)
        return self._adopt_whole_fit(self._recipe().fit(training))

    def partial_fit(self, X: Any, y: Any = None, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn from more rows. New classes, categories and words may appear at any time.

        ``X``, ``y`` and ``sample_weight`` are as in ``fit``; a target or weight column that was named before
        need not be named again. ``classes`` adds classes that have no rows yet.
        """
        if self._model is None:
            training = TrainingData.of(X, y, sample_weight)
            return self._adopt(self._recipe().begin(training, classes), set())
        if self._learn_online(X, y, classes, sample_weight):
            return self
        model = self._current_model
        training = model.open_labelled(X, y, sample_weight)
        return self._adopt(self._recipe().update(model, training, classes), self._warnings_given)

    def _learn_online(self, X: Any, y: Any, classes: Any, sample_weight: Any) -> bool:
        """Take a few plain rows in place, or change nothing and return False."""
        model, online = self._last_batch_model, self._online
        if isinstance(self.threshold, str) or (few := few_labels(X, y, sample_weight, model.schema)) is None:
            return False
        if online is None and not OnlineLearner.can_continue(model):
            return False
        known = model.class_positions
        if not are_known(few[0], known) or not (classes is None or are_known(classes, known)):
            return False
        rows, settings = model.open(X), self._settings()
        if not isinstance(rows, Table) or rows.row_count != len(few[0]):
            return False
        if settings.priors is not None:
            class_prior(settings.priors, model.classes, model.class_weight, complete=False)
        if online is None:
            online = self._online = OnlineLearner(self._recipe().resume(model))
        return online.learn(rows, *few, settings)

    def merge(self, other: Self) -> Self:
        """A new model, equal to one fitted on the rows of both. It takes its settings from this one."""
        if type(other) is not type(self):
            raise ParameterError(f"A {type(self).__name__} cannot be merged with a {type(other).__name__}.")
        merged = self._recipe().merge(self._current_model, other._current_model)
        return copy(self)._adopt(merged, set())

    # Predicting

    def _score(
        self, X: Any, method: Callable[[Scorer, Table], Array], *shape: int, dtype: Any = float
    ) -> Any:
        source, online = self._last_batch_model.open(X), self._online
        if online is not None and isinstance(source, Table) and (scorer := online.scorer_of(source)):
            return method(scorer, source)
        model = self.fitted_model_
        return model.collect(source, partial(method, model.scorer), *shape, dtype=dtype)

    def predict(self, X: Any) -> Any:
        """The class of each row. ``X`` is as in ``fit``, or a dict for one row."""
        return self._score(X, partial(Scorer.predict, threshold=self.threshold_), dtype=self.classes_.dtype)

    def predict_proba(self, X: Any) -> Any:
        """The probability of each class, of shape (rows, classes), in the order of ``classes_``."""
        return self._score(X, Scorer.proba, len(self.classes_))

    def predict_log_proba(self, X: Any) -> Any:
        """The logs of ``predict_proba``, exact even where the probability underflows."""
        return self._score(X, Scorer.log_proba, len(self.classes_))

    def predict_joint_log_proba(self, X: Any) -> Any:
        """The log of the prior times the likelihood, not normalised."""
        return self._score(X, Scorer.joint_log_proba, len(self.classes_))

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
        """The probability from which the second of two classes is predicted. None means the likeliest class."""
        model = self._last_batch_model
        return (
            model.threshold if model.settings.threshold == self.threshold else self._current_model.threshold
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
    """Give each of the estimate's warnings once, however many updates repeat it."""
    for message in model.estimate.warnings:
        if message not in given:
            warn(message)
            given.add(message)
