"""Recognising the calls of ``partial_fit`` that bring just a few plainly labelled rows."""

from collections.abc import Collection, Mapping
from math import inf
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from posteriori.engine.online.learner import MOST_ROWS
from posteriori.engine.schema import Schema

_IN_MEMORY = (dict, list, np.ndarray, pd.DataFrame, pd.Series, sparse.sparray, sparse.spmatrix)
_LABEL_TYPES = (str, int, float, np.generic)


def few_labels(X: Any, y: Any, weights: Any, schema: Schema) -> tuple[list[Any], list[float]] | None:
    """The label and weight of each row, or None if the call is of any other sort."""
    if not isinstance(X, _IN_MEMORY) or schema.weight is not None:
        return None
    names_target = schema.named and (y is None or (isinstance(y, str) and y == schema.target))
    labels = _few([X.get(schema.target)] if names_target and isinstance(X, Mapping) else y)
    if not labels or not all(isinstance(label, _LABEL_TYPES) for label in labels):
        return None
    if weights is None:
        return labels, [1.0] * len(labels)
    weights = _few(weights)
    if len(weights) != len(labels) or not all(
        isinstance(own, int | float) and 0 < own < inf for own in weights
    ):
        return None
    return labels, list(map(float, weights))


def are_known(labels: Any, classes: Collection[Any]) -> bool:
    labels = labels.tolist() if isinstance(labels, np.ndarray) else labels
    return isinstance(labels, list | tuple) and all(
        isinstance(own, _LABEL_TYPES) and own in classes for own in labels
    )


def _few(values: Any) -> list[Any]:
    if isinstance(values, list | tuple):
        return list(values) if len(values) <= MOST_ROWS else []
    is_array = isinstance(values, np.ndarray | pd.Series) and values.ndim == 1
    return values.tolist() if is_array and len(values) <= MOST_ROWS else []
