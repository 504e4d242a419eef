"""The prior probability of each class."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from posteriori.runtime.errors import ParameterError, listing
from posteriori.runtime.mentions import mention
from posteriori.runtime.records import Array

_SUM_TOLERANCE = 1e-5  # scikit-learn's, which lets thirds be typed to five places


def class_shares(priors: Any, weight: Array) -> Array:
    """The shares of the classes in training, smoothed if the prior is."""
    if isinstance(priors, str) and priors == "laplace":
        weight = weight + 1
    return weight / weight.sum()


def class_prior(priors: Any, classes: Array, weight: Array, *, complete: bool = True) -> Array:
    """Unless ``complete``, classes that have a prior may be still to come."""
    if isinstance(priors, Mapping | pd.Series):
        return _by_label(dict(priors.items()), classes.tolist(), weight, complete)
    if priors is not None and not isinstance(priors, str):
        return _by_position(priors, classes.tolist(), complete)
    if priors == "uniform":
        return np.full(len(classes), 1 / len(classes))
    if priors in (None, "laplace"):
        return class_shares(priors, weight)
    raise ParameterError(
        f"{mention('priors')} must be numbers, a mapping, 'uniform' or 'laplace', not {priors!r}."
    )


def rescaled(priors: Any) -> Any:
    """A sequence of priors scaled to sum to 1, as most of scikit-learn's classes allow. Anything else as it is."""
    if not isinstance(priors, list | tuple | np.ndarray):
        return priors
    given = np.asarray(priors)
    is_usable = given.dtype.kind in "fiu" and (given >= 0).all() and 0 < given.sum() < np.inf
    return given / given.sum() if is_usable and abs(given.sum() - 1) >= _SUM_TOLERANCE else priors


def _by_label(priors: dict[Any, float], labels: list[Any], weight: Array, complete: bool) -> Array:
    _checked(list(priors.values()))
    # In a shell, the labels 1 and True can only be typed as strings.
    by_spelling = {str(label).lower(): label for label in labels if not isinstance(label, str)}
    priors = {by_spelling.get(str(key).lower(), key): value for key, value in priors.items()}
    if lacking := [label for label in labels if label not in priors]:
        raise ParameterError(f"{mention('priors')} gives no probability for class {listing(lacking)}.")
    if complete and len(priors) > len(labels):
        unknown = listing(set(priors) - set(labels))
        raise ParameterError(f"{mention('priors')} names {unknown}, which is not among the classes.")
    given = np.array([priors[label] for label in labels], np.float64)
    return given / given.sum() if given.any() else class_shares(None, weight)


def _by_position(priors: Any, labels: list[Any], complete: bool) -> Array:
    given = _checked(priors)
    if len(given) < len(labels) or (complete and len(given) > len(labels)):
        raise ParameterError(
            f"Number of priors must match number of classes: there are {len(given)} for {listing(labels)}."
        )
    return given


def _checked(priors: Any) -> Array:
    given = np.asarray(priors)
    if given.dtype.kind not in "fiu" or given.ndim != 1:
        raise ParameterError(f"{mention('priors')} must be one number for each class, not {priors!r}.")
    if not (given >= 0).all():
        raise ParameterError(f"{mention('priors')} must be non-negative, but one is {given.min():g}.")
    if not abs(given.sum() - 1) < _SUM_TOLERANCE:
        raise ParameterError(f"The sum of the priors should be 1, but they sum to {given.sum():.6g}.")
    return given.astype(np.float64)
