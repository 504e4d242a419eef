"""Checking that the values in a file are of the types that a part of a model declares."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import cache
from types import UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

import numpy as np
from numpy.typing import ArrayLike

from posteriori.families import Family

Test = Callable[[Any], bool]


def check_types(python_class: type, arguments: Mapping[str, Any]) -> None:
    """Raise a ValueError for an argument that the class's annotations do not allow."""
    tests = _tests_of_fields(python_class)
    for name, value in arguments.items():
        if not tests[name](value):
            raise ValueError(f"{name} is of the wrong type")


@cache
def _tests_of_fields(python_class: Any) -> dict[str, Test]:
    annotations = get_type_hints(python_class.__init__ if issubclass(python_class, Family) else python_class)
    return {name: _test_for(declared) for name, declared in annotations.items()}


def _test_for(declared: Any) -> Test:
    origin, members = get_origin(declared) or declared, get_args(declared)
    if origin is Any or declared is ArrayLike:  # a family checks its own array of settings
        return lambda value: True
    if origin in (Union, UnionType):
        alternatives = [_test_for(member) for member in members]
        return lambda value: any(test(value) for test in alternatives)
    if origin is Sequence and members[0] is Any:  # names or categories
        return lambda value: isinstance(value, range) or (_is_sequence(value) and _can_be_keys(value))
    if origin is Sequence:
        is_item = _test_for(members[0])
        return lambda value: _is_sequence(value) and all(map(is_item, value))
    if origin is np.ndarray:
        return _is_plain_array
    allowed = int | float if origin is float else origin
    return lambda value: isinstance(value, allowed)


def _is_sequence(value: Any) -> bool:
    return isinstance(value, list | tuple | range)


def _is_plain_array(value: Any) -> bool:
    return (
        isinstance(value, np.ndarray)
        and value.dtype.isnative
        and (value.dtype != object or _can_be_keys(value))
    )


def _can_be_keys(values: Iterable[Any]) -> bool:
    return all(issubclass(kind, Hashable) for kind in set(map(type, values)))
