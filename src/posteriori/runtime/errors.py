"""The errors and the warning that posteriori raises."""

import warnings
from collections.abc import Iterable
from itertools import islice


class PosterioriError(ValueError):
    """The root of every error that posteriori raises on purpose."""


class DataError(PosterioriError):
    """The data cannot be used as it is. The message says where, and what to do."""


class ParameterError(PosterioriError):
    """An argument has a value that makes no sense."""


class LimitError(DataError):
    """The input is past one of the stated limits."""


class ModelFileError(PosterioriError):
    """A model file is damaged, foreign or too new."""


class DataWarning(UserWarning):
    """The fit went ahead, but something about the data deserves a look."""


def warn(message: str) -> None:
    warnings.warn(message, DataWarning, stacklevel=3)


def listing(values: Iterable[object], most: int = 8) -> str:
    """Quote the first few values for a message: ``'a', 'b', ...``."""
    shown = [repr(value) for value in islice(values, most + 1)]
    return ", ".join(shown if len(shown) <= most else [*shown[:most], "..."])
