"""Flags that several commands share, declared once as the fields of a dataclass."""

import inspect
from collections.abc import Callable
from dataclasses import is_dataclass
from functools import wraps
from typing import Any


def with_groups_spread(command: Callable[..., None]) -> Callable[..., None]:
    """The command as Typer must see it: each dataclass among its parameters is replaced by its fields.

    The command itself still receives one instance of the dataclass.
    """
    groups: dict[str, type] = {}
    spread: list[inspect.Parameter] = []
    for parameter in inspect.signature(command).parameters.values():
        if isinstance(parameter.annotation, type) and is_dataclass(parameter.annotation):
            groups[parameter.name] = parameter.annotation
            spread += inspect.signature(parameter.annotation).parameters.values()
        else:
            spread.append(parameter)

    @wraps(command)
    def regrouped(**given: Any) -> None:
        for name, group in groups.items():
            fields = inspect.signature(group).parameters
            given[name] = group(**{field: given.pop(field) for field in fields})
        command(**given)

    keywords = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in spread]
    regrouped.__signature__ = inspect.Signature(keywords)  # type: ignore[attr-defined]
    regrouped.__annotations__ = {parameter.name: parameter.annotation for parameter in spread}
    return regrouped
