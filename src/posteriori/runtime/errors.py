"""The errors and the warning that posteriori raises."""

import sys
import warnings
from collections.abc import Iterable
from itertools import islice

__all__ = ["DataError", "DataWarning", "LimitError", "ModelFileError", "ParameterError", "PosterioriError"]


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
    """Warn, pointing at the user's own line."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] in (
        "posteriori",
        "functools",
    ):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, DataWarning, stacklevel=level)


def listing(values: Iterable[object], most: int = 8) -> str:
    """Quote the first few values for a message: ``'a', 'b', ...``."""
    shown = [repr(value) for value in islice(values, most + 1)]
    return ", ".join(shown if len(shown) <= most else [*shown[:most], "..."])
