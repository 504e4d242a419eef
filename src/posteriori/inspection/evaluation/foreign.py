"""Cross-validating other libraries' classifiers on the same folds. They need the rows in memory."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse
from scipy.special import expit, softmax
from sklearn.base import clone, is_classifier
from sklearn.utils.validation import has_fit_parameter

from posteriori.data.labels import LabelledBatch, unite_classes
from posteriori.data.parsing.intake import as_array
from posteriori.data.sources.in_memory import arrow_table
from posteriori.data.sources.source import Request
from posteriori.engine.folds import are_frequencies
from posteriori.engine.held_out import all_classes
from posteriori.inspection.evaluation.outcomes import Outcomes
from posteriori.inspection.evaluation.scoring import HeldOutBatch, Predictions, room_for
from posteriori.inspection.evaluation.splitting.scheme import Division
from posteriori.runtime.errors import ParameterError
from posteriori.runtime.records import Array, Names


class _ReadBatch(NamedTuple):
    held_out: HeldOutBatch
    classes: Array
    training_weights: list[Array]  # for each fold
    cells: pa.Table | None


@dataclass(frozen=True)
class ForeignClassifier:
    """A classifier with scikit-learn's protocol, and the data as the user gave it."""

    estimator: Any
    data: Any

    @classmethod
    def of(cls, estimator: Any, data: Any) -> "ForeignClassifier":
        if (
            isinstance(estimator, type)
            or not hasattr(estimator, "__sklearn_tags__")
            or not is_classifier(estimator)
        ):
            raise ParameterError(
                f"Expected a classifier of posteriori's or scikit-learn's kind, not {estimator!r}."
            )
        return cls(estimator, data)

    @property
    def has_probabilities(self) -> bool:
        return hasattr(self.estimator, "predict_proba")

    def held_out_outcomes(self, division: Division) -> tuple[Array, Outcomes]:
        """The classes, and the outcomes of scoring each row with a fit that never saw it."""
        training = division.training
        X = _predictors_as_given(self.data, training.source.names, training.features)
        batches = _read(division, with_cells=X is None)
        if X is None:
            X = pa.concat_tables([batch.cells for batch in batches], promote_options="permissive").to_pandas()
        classes, y = _labels(batches)

        fits = []
        for fold in range(division.folds.count):
            weights = np.concatenate([batch.training_weights[fold] for batch in batches])
            fits.append(self._fitted(X, y, weights))

        def predict(first_row: int, fold: int, rows: Array) -> Predictions:
            return _predictions(fits[fold], _take(X, first_row + rows))

        room = room_for(training, len(classes))
        outcomes, first_row = Outcomes(room), 0
        for batch in batches:
            outcomes = outcomes.merge(batch.held_out.outcomes(partial(predict, first_row), classes, room))
            first_row += len(batch.held_out.positions)
        return classes, outcomes

    def _fitted(self, X: Any, y: Array, weights: Array) -> Any:
        estimator = clone(self.estimator)
        rows = np.flatnonzero(weights)
        weights = weights[rows]
        if (weights == 1).all():
            return estimator.fit(_take(X, rows), y[rows])
        if has_fit_parameter(estimator, "sample_weight"):
            return estimator.fit(_take(X, rows), y[rows], sample_weight=weights)
        if not are_frequencies(weights):
            raise ParameterError(
                f"The fit of {type(estimator).__name__} takes no sample_weight, so the weights must be whole "
                "numbers, by which rows can be repeated."
            )
        rows = np.repeat(rows, weights.round().astype(np.intp))
        return estimator.fit(_take(X, rows), y[rows])


def _predictors_as_given(data: Any, names: Names, features: Names) -> Any:
    """Frames, arrays and lists keep their type, which a pipeline may rely on. Anything else gives None."""
    if isinstance(data, pd.Series) or (isinstance(data, list) and len(data) > 0 and _are_texts(data, names)):
        return np.asarray(data, object)
    if not isinstance(data, pd.DataFrame | np.ndarray) and not sparse.issparse(data):
        return None
    data = data.tocsr() if sparse.issparse(data) else data
    if len(features) == len(names):
        return data
    positions = pd.Index(names).get_indexer(pd.Index(features))
    return data.iloc[:, positions] if isinstance(data, pd.DataFrame) else data[:, positions]


def _are_texts(data: list[Any], names: Names) -> bool:
    return len(names) == 1 and isinstance(data[0], str)


def _read(division: Division, *, with_cells: bool) -> list[_ReadBatch]:
    training, folds, groups = division.training, division.folds, division.groups
    columns = training.features if with_cells else ()
    request = Request(columns, {name: training.source.kind(name) for name in columns})

    def read_batch(batch: LabelledBatch) -> list[_ReadBatch]:
        weights = [folds.training_weights(batch, fold) for fold in range(folds.count)]
        table = arrow_table(batch.table, request) if with_cells else None
        return [_ReadBatch(HeldOutBatch.of(batch, folds, groups), batch.classes, weights, table)]

    return training.map_reduce(read_batch, list.__add__, request)


def _labels(batches: Sequence[_ReadBatch]) -> tuple[Array, Array]:
    """The classes, and every row's label. A row without one has no weight, and stands under the first."""
    classes = all_classes(batch.classes for batch in batches)
    codes = []
    for batch in batches:
        places = unite_classes(classes, batch.classes)[2]
        codes.append(np.append(places, 0)[batch.held_out.label_of_row])
    return classes, as_array(classes.tolist())[np.concatenate(codes)]


def _take(X: Any, rows: Array) -> Any:
    return X.iloc[rows] if isinstance(X, pd.DataFrame) else X[rows]


def _predictions(fitted: Any, X: Any) -> Predictions:
    """A classifier without probabilities gets numbers that rank the rows as its scores or answers do."""
    classes = np.asarray(fitted.classes_)
    decided = pd.Index(classes).get_indexer(np.ravel(fitted.predict(X)))
    if hasattr(fitted, "predict_proba"):
        proba = fitted.predict_proba(X)
    elif hasattr(fitted, "decision_function"):
        scores = fitted.decision_function(X)
        proba = expit(np.column_stack([-scores, scores])) if scores.ndim == 1 else softmax(scores, axis=1)
    else:
        proba = decided[:, None] == np.arange(len(classes))
    return Predictions(classes, np.ascontiguousarray(proba, np.float64), decided)
