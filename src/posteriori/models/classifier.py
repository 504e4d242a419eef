"""Fitting, updating, merging and predicting, once for every estimator."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError

from posteriori.data import columns as cells
from posteriori.data.examples import Dataset, Examples
from posteriori.data.source import Request, Source
from posteriori.data.table import Table
from posteriori.families.family import Block
from posteriori.models.fit import Fit, Settings
from posteriori.models.maturing import reconsidered
from posteriori.models.online.learner import OnlineLearner
from posteriori.models.online.updates import are_known, few_labels
from posteriori.models.planning import Rules, plan
from posteriori.models.priors import class_prior
from posteriori.models.schema import BLANK, Schema
from posteriori.models.scorer import Scorer
from posteriori.models.tally import Tally, used_columns
from posteriori.models.targets import check_spellings, check_tally, declared_classes
from posteriori.models.threshold import most_accurate, sketch_scores
from posteriori.runtime.errors import ParameterError, warn
from posteriori.runtime.records import Array
from posteriori.runtime.threads import using
from posteriori.summaries.sketch import Sketch

_BOUNDED_SETTINGS = (("threshold", 1), ("min_probability", 0.5), ("max_evidence", np.inf))
_FEW_ROWS = 16  # too few to be worth cutting into batches


class Classifier(ClassifierMixin, BaseEstimator):
    """A prior plus a sum of evidence. Subclasses say which families model which columns."""

    # Estimators that do not take these parameters behave as with these values.
    priors: Any = None
    threshold: Any = None
    max_evidence: float | None = None
    min_probability: float | None = None
    n_jobs: int | None = None

    _state: Fit | None = None
    _online: OnlineLearner | None = None  # if there is one, it holds rows that the state lacks

    def _rules(self) -> Rules:
        raise NotImplementedError

    def _plan(self, examples: Examples) -> tuple[Schema, list[Block]]:
        return plan(examples, self._rules())

    @property
    def _one_pass(self) -> bool:
        """Whether summarising the rows once is all that fitting does."""
        return not isinstance(self.threshold, str)

    def _reads_twice(self, like: Fit | None) -> bool:
        return not self._one_pass if like is None else isinstance(self.threshold, str)

    def _settings(self) -> Settings:
        for name, highest in _BOUNDED_SETTINGS:
            value = getattr(self, name)
            if value is None or (isinstance(value, Real) and 0 <= float(value) <= highest):
                continue
            if (name, value) != ("threshold", "accuracy"):
                tuned = ", or 'accuracy'" if name == "threshold" else ""
                raise ParameterError(f"{name} must be a number from 0 to {highest}{tuned}, not {value!r}.")
        return Settings(
            None if self.priors is None else copy(self.priors),
            self.max_evidence,
            self.min_probability,
            self.n_jobs,
        )

    @property
    def _layout(self) -> Fit:
        """The fit for its classes and columns alone, since its summaries may lack the latest rows."""
        if self._state is None:
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self._state

    @property
    def _fit(self) -> Fit:
        return self._layout if (online := self._online) is None else online.settled()

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        if state.pop("_online", None) is not None:  # a copy must not share what changes in place
            state["_state"] = self._fit
        return state

    def __sklearn_is_fitted__(self) -> bool:
        return self._state is not None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        return tags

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
        return self._learn(Examples.of(X, y, sample_weight))

    def partial_fit(self, X: Any, y: Any = None, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn from more rows. New classes, categories and words may appear at any time.

        ``X``, ``y`` and ``sample_weight`` are as in ``fit``; a target or weight column that was named before
        need not be named again. ``classes`` adds classes that have no rows yet.
        """
        if self._state is None:
            return self._learn(Examples.of(X, y, sample_weight), whole=False, declared=classes)
        if self._learn_online(X, y, classes, sample_weight):
            return self
        examples = self._examples(X, y, sample_weight)
        return self._learn(examples, like=self._resumed(), whole=False, declared=classes)

    def _resumed(self) -> Fit:
        """The fit that an update builds on."""
        return self._fit

    def _learn_online(self, X: Any, y: Any, classes: Any, sample_weight: Any) -> bool:
        """Take a few plain rows in place, or change nothing and return False."""
        fit, online = self._layout, self._online
        if isinstance(self.threshold, str) or (few := few_labels(X, y, sample_weight, fit.schema)) is None:
            return False
        if online is None and not OnlineLearner.can_continue(fit):
            return False
        known = fit.class_positions
        if not are_known(few[0], known) or not (classes is None or are_known(classes, known)):
            return False
        rows, settings = self._open(X), self._settings()
        if not isinstance(rows, Table) or rows.row_count != len(few[0]):
            return False
        if settings.priors is not None:
            class_prior(settings.priors, fit.tally.classes, fit.tally.class_weight, complete=False)
        if online is None:
            online = self._online = OnlineLearner(self._resumed())
        return online.learn(rows, *few, settings)

    def _learn(
        self, examples: Examples, like: Fit | None = None, whole: bool = True, declared: Any = None
    ) -> Self:
        """``like`` is a fit whose plan to keep. Unless ``whole``, the rows are added to its own."""
        settings, before = self._settings(), None if whole else like
        with using(self.n_jobs), examples.repeatable(needed=self._reads_twice(like)) as examples:
            schema, blocks = self._plan(examples) if like is None else self._replan(examples, like)
            request = Request(used_columns(blocks), schema.kinds)
            tally = added = examples.fold(partial(Tally.of, blocks=blocks), Tally.merge, request)
            if before is not None:
                schema, tally = reconsidered(
                    schema if added.rows else before.schema, before.tally.merge(added)
                )
            check_tally(tally, examples, whole)
            if declared is None:
                check_spellings(tally.classes, None if before is None else before.tally.classes)
            else:
                tally = tally.with_classes(declared_classes(declared, tally.classes, added.rows))
            if settings.priors is not None:
                class_prior(settings.priors, tally.classes, tally.class_weight, complete=whole)
            state = Fit(
                schema, tally, settings, None, set() if before is None or before.told is None else before.told
            )
            if added.unlabelled:
                warn(
                    f"{added.unlabelled:,} row(s) have no label in column {examples.target!r}, and are left out."
                )
            if whole:
                self._check_whole(state)
            if self.threshold is not None:
                state = self._with_threshold(state, examples, before)
        self._state = state
        self._online = None
        return self

    def _check_whole(self, fit: Fit) -> None:
        """Estimate now, so that the errors and warnings of a whole fit come from the call that made it."""
        _ = fit.scorer

    def _replan(self, examples: Examples, before: Fit) -> tuple[Schema, Sequence[Block]]:
        """The fitted plan, with a family for any column that was blank until now."""
        schema = before.schema
        waiting = [
            name for name, why in schema.left_out.items() if why == BLANK and name in examples.source.names
        ]
        if not waiting:
            return schema, before.tally.blocks
        found, blocks = plan(replace(examples, features=schema.names, excluded={}), self._rules(), waiting)
        return schema.extended(found, waiting), [*before.tally.blocks, *blocks]

    def _with_threshold(self, state: Fit, examples: Examples, before: Fit | None) -> Fit:
        if len(state.tally.classes) > 2 and before is None:
            warn(f"threshold applies to two classes, so with {len(state.tally.classes)} it has no effect.")
        if len(state.tally.classes) != 2 or not isinstance(self.threshold, str):
            return state
        scores = examples.fold(partial(sketch_scores, scorer=state.scorer), Sketch.merge, state.request)
        return state.with_scores(scores, None if before is None else before.training_scores)

    def merge(self, other: Self) -> Self:
        """A new model, equal to one fitted on the rows of both. It takes its settings from this one."""
        if type(other) is not type(self):
            raise ParameterError(f"A {type(self).__name__} cannot be merged with a {type(other).__name__}.")
        left, right = self._fit, other._fit
        schema = left.schema.merge(right.schema)
        self._check_mergeable(other)
        tally = left.tally.merge(right.tally).without(schema.left_out)
        state = Fit(schema, tally, self._settings())
        if state.settings.priors is not None:
            class_prior(state.settings.priors, tally.classes, tally.class_weight, complete=False)
        merged = copy(self)
        merged._state = state.with_scores(left.training_scores, right.training_scores)
        return merged

    def _check_mergeable(self, other: Self) -> None:
        self._fit.tally.check_compatible(other._fit.tally)

    def _open(self, data: Any) -> Source:
        fit = self._layout
        return fit.schema.open(
            data.source if isinstance(data, Dataset) else data, fit.columns, type(self).__name__
        )

    def _examples(self, data: Any, target: Any = None, weight: Any = None) -> Examples:
        """Labelled rows for a fitted model, which remembers its target and weight columns."""
        schema = self._fit.schema
        examples = Examples.of(data, target, weight, usual=(schema.target, schema.weight))
        source = schema.conform(examples.source, self._fit.columns, type(self).__name__, examples.features)
        return replace(examples, source=source, label_kind=cells.kind_of(self.classes_))

    def _compute(self, data: Any, compute: Callable[[Table], Array], *shape: int, dtype: Any = float) -> Any:
        return self._collect(self._open(data), compute, *shape, dtype=dtype)

    def _collect(self, source: Source, compute: Callable[[Table], Array], *shape: int, dtype: Any) -> Any:
        if isinstance(source, Table) and 0 < source.row_count <= _FEW_ROWS:
            return compute(source)
        with using(self.n_jobs):
            return source.collect(compute, self._layout.request, np.empty((0, *shape), dtype))

    def _score(
        self, data: Any, method: Callable[[Scorer, Table], Array], *shape: int, dtype: Any = float
    ) -> Any:
        source, online = self._open(data), self._online
        if online is not None and isinstance(source, Table) and (scorer := online.scorer_of(source)):
            return method(scorer, source)
        return self._collect(source, partial(method, self._fit.scorer), *shape, dtype=dtype)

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

    @property
    def classes_(self) -> Array:
        """The labels, sorted."""
        return self._layout.tally.classes

    @property
    def class_count_(self) -> Array:
        """The total weight of each class's rows."""
        return self._fit.tally.class_weight.copy()

    @property
    def class_prior_(self) -> Array:
        """The prior probability of each class."""
        return self._fit.new_classes().prior

    @property
    def threshold_(self) -> float | None:
        """The probability from which the second of two classes is predicted. None means the likeliest class."""
        if len(self.classes_) != 2 or self.threshold is None:
            return None
        if not isinstance(self.threshold, str):
            return float(self.threshold)
        return None if self._fit.training_scores is None else most_accurate(self._fit.training_scores)

    @property
    def n_features_in_(self) -> int:
        return len(self._fit.schema.names)

    @property
    def feature_names_in_(self) -> Array:
        schema = self._fit.schema
        if not schema.named or not all(isinstance(name, str) for name in schema.names):
            raise AttributeError("The model was fitted on columns without names.")
        return np.array(schema.names, object)
