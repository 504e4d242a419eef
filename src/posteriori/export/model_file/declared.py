"""Checking that the values in a file are of the types that a part of a model declares."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import cache
from types import UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

import numpy as np

from posteriori.families import Family


def check_types(python_class: type, arguments: Mapping[str, Any]) -> None:
    """Raise a ValueError for an argument that the class's annotations do not allow."""
    for name, declared in _annotations(python_class).items():
        if name in arguments and not _is_of(arguments[name], declared):
            raise ValueError(f"{name} is of the wrong type")


@cache
def _annotations(python_class: Any) -> dict[str, Any]:
    return get_type_hints(python_class.__init__ if issubclass(python_class, Family) else python_class)


def _is_of(value: Any, declared: Any) -> bool:
    origin, members = get_origin(declared) or declared, get_args(declared)
    if origin is Any:
        return True
    if origin in (Union, UnionType):
        return any(_is_of(value, member) for member in members)
    if origin is Sequence:
        return _is_sequence_of(value, members[0])
    if origin is np.ndarray and isinstance(value, np.ndarray):
        return value.dtype.isnative and (value.dtype != object or _can_be_keys(value))
    return isinstance(value, int | float if origin is float else origin)


def _is_sequence_of(value: Any, declared: Any) -> bool:
    if isinstance(value, str) or not isinstance(value, Sequence):
        return False
    if declared is Any:  # names or categories
        return isinstance(value, range) or _can_be_keys(value)
    return all(_is_of(item, declared) for item in value)


def _can_be_keys(values: Iterable[Any]) -> bool:
    return all(issubclass(kind, Hashable) for kind in set(map(type, values)))
