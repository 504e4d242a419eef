"""Building a part of a model only from values of the types that it declares."""

from collections.abc import Hashable, Sequence
from functools import cache
from types import UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

import numpy as np

from posteriori.auto.weighted import Weighted
from posteriori.families.family import Family


def built(kind: Any, fields: dict[str, Any]) -> Any:
    """An instance whose parts are of the types that its fields, or a family's settings, are declared with."""
    for name, declared in _declared(kind).items():
        if name in fields and not _is_of(fields[name], declared):
            raise ValueError(f"{name} is of the wrong type")
    return kind(**fields)


@cache
def _declared(kind: Any) -> dict[str, Any]:
    if not issubclass(kind, Family):
        return get_type_hints(kind)
    # Other families check their settings themselves, and take more sorts of value than they declare.
    return get_type_hints(kind.__init__) if issubclass(kind, Weighted) else {}


def _is_of(value: Any, declared: Any) -> bool:
    origin, parts = get_origin(declared) or declared, get_args(declared)
    if origin in (Union, UnionType):
        return any(_is_of(value, part) for part in parts)
    if origin is Sequence and isinstance(value, str):
        return False
    if origin is Sequence and parts[0] is not Any:
        return isinstance(value, Sequence) and all(_is_of(item, parts[0]) for item in value)
    if origin is Sequence:
        return isinstance(value, range) or (isinstance(value, Sequence) and _can_be_keys(value))
    if origin is np.ndarray and isinstance(value, np.ndarray):
        return value.dtype.isnative and (value.dtype != object or _can_be_keys(value))
    return origin is Any or isinstance(value, int | float if origin is float else origin)


def _can_be_keys(values: Any) -> bool:
    return all(issubclass(kind, Hashable) for kind in set(map(type, values)))
