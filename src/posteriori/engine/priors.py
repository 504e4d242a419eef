"""The prior probability of each class."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from posteriori.runtime.errors import ParameterError, listing
from posteriori.runtime.records import Array


def class_shares(priors: Any, weight: Array) -> Array:
    """The shares of the classes in training, smoothed if the prior is."""
    weight = weight + 1 if isinstance(priors, str) and priors == "laplace" else weight
    return weight / weight.sum()


def class_prior(priors: Any, classes: Array, weight: Array, *, complete: bool = True) -> Array:
    """Unless ``complete``, classes that have a prior may be still to come."""
    if priors is None or isinstance(priors, str):
        if priors not in (None, "laplace", "uniform"):
            raise ParameterError(
                f"priors must be numbers, a mapping, 'uniform' or 'laplace', not {priors!r}."
            )
        return (
            np.full(len(classes), 1 / len(classes)) if priors == "uniform" else class_shares(priors, weight)
        )
    if isinstance(priors, Mapping | pd.Series):
        priors, labels = dict(priors.items()), classes.tolist()
        _checked(list(priors.values()))
        spelled = {str(label).lower(): label for label in labels if not isinstance(label, str)}
        priors = {
            spelled.get(str(key).lower(), key): value for key, value in priors.items()
        }  # as typed in a shell
        if lacking := [label for label in labels if label not in priors]:
            raise ParameterError(f"priors gives no probability for class {listing(lacking)}.")
        if complete and len(priors) > len(labels):
            raise ParameterError(
                f"priors names {listing(set(priors) - set(labels))}, which is not among the classes."
            )
        given = np.array([priors[label] for label in labels], np.float64)
        return given / given.sum() if given.any() else class_shares(None, weight)
    given = _checked(priors)
    if len(given) < len(classes) or (complete and len(given) > len(classes)):
        raise ParameterError(
            f"Number of priors must match number of classes: there are {len(given)} for {listing(classes.tolist())}."
        )
    return given


def _checked(priors: Any) -> Array:
    given = np.asarray(priors)
    if given.dtype.kind not in "fiu" or given.ndim != 1:
        raise ParameterError(f"priors must be one number for each class, not {priors!r}.")
    if not (given >= 0).all():
        raise ParameterError(f"priors must be non-negative, but one is {given.min():g}.")
    if not abs(given.sum() - 1) < 1e-5:
        raise ParameterError(f"The sum of the priors should be 1, but they sum to {given.sum():.6g}.")
    return given.astype(np.float64)
