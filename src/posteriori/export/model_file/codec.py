"""A model's parts as JSON, with the arrays set aside. Decoding builds only what the vocabulary lists."""

import datetime
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import scipy

from posteriori.export.model_file.declared import check_types
from posteriori.export.model_file.own_families import StandIn, defined_family, qualified_name
from posteriori.export.model_file.vocabulary import PARTS, TAGS
from posteriori.families import FAMILIES, Family
from posteriori.runtime.errors import ParameterError
from posteriori.runtime.kinds import Kind
from posteriori.runtime.records import Array

Json = Any

_SIMPLE = (str, int, float, bool, type(None))
_FAMILY_NAMES = {family: name for name, family in FAMILIES.items()}


class Encoder:
    """Anything but a list or a simple value becomes an object whose ``type`` says what it was.

    A summary and its evidence share arrays and vocabularies, so each of those is written once.
    """

    def __init__(self) -> None:
        self.arrays: list[Array] = []
        # By id. The value is held too, so that its id cannot pass to another.
        self._written: dict[int, tuple[Any, dict[str, Json]]] = {}
        self._repeated_parts = 0

    def encode(self, value: Any) -> Json:
        if type(value) in _SIMPLE:
            return value
        if isinstance(value, list):
            return [item if type(item) in _SIMPLE else self.encode(item) for item in value]
        if isinstance(value, np.generic):
            return self.encode(value.item())
        if id(value) in self._written:
            return self._repeat(self._written[id(value)][1])
        tag, content = self._describe(value)
        encoded = {"type": tag, "value": content}
        if tag == "array" or tag in PARTS:
            self._written[id(value)] = value, encoded
        return encoded

    def _repeat(self, first: dict[str, Json]) -> Json:
        if first["type"] == "array":
            return first
        if "id" not in first:
            first["id"] = self._repeated_parts
            self._repeated_parts += 1
        return {"type": "repeat", "value": first["id"]}

    def _describe(self, value: Any) -> tuple[str, Json]:
        if type(value) in TAGS:
            tag = TAGS[type(value)]
            attributes = PARTS[tag].attributes
            return tag, {field: self.encode(getattr(value, name)) for field, name in attributes.items()}
        match value:
            case Kind():
                return "kind", value.value
            case np.ndarray() if value.dtype.kind in "OT":
                return "objects", self.encode(value.tolist())
            case np.ndarray():
                self.arrays.append(value)
                return "array", len(self.arrays) - 1
            case StandIn():
                return "own family", self._family(value.name, value.settings)
            case Family() if type(value) in _FAMILY_NAMES:
                return "family", self._family(_FAMILY_NAMES[type(value)], value.get_params(deep=False))
            case Family():
                return "own family", self._family(qualified_name(type(value)), value.get_params(deep=False))
            case range():
                return "range", [value.start, value.stop, value.step]
            case tuple():
                return "tuple", self.encode(list(value))
            case Mapping() | pd.Series():
                return "mapping", [[self.encode(key), self.encode(item)] for key, item in value.items()]
            case datetime.datetime():
                return "datetime", value.isoformat()
            case datetime.date():
                return "date", value.isoformat()
            case _ if type(_scipy_distribution(getattr(value, "name", ""))) is type(value):
                return "scipy", value.name
        raise ParameterError(
            f"The model cannot be saved: it holds {value!r}, which is not a number, string or list."
        )

    def _family(self, name: str, settings: Mapping[str, Any]) -> Json:
        return {
            "name": name,
            "settings": {setting: self.encode(value) for setting, value in settings.items()},
        }


class Decoder:
    """The inverse of ``Encoder``. ``size`` is that of the unpacked file, which bounds what it may describe."""

    def __init__(self, read_array: Callable[[int], Array], size: int) -> None:
        self.read_array = read_array
        self.size = size
        self._repeated_parts: dict[int, Any] = {}

    def decode(self, value: Json) -> Any:
        if isinstance(value, list):
            return [item if type(item) in _SIMPLE else self.decode(item) for item in value]
        if not isinstance(value, dict):
            return value
        built = self._build(value["type"], value["value"])
        if "id" in value:
            self._repeated_parts[value["id"]] = built
        return built

    def _build(self, tag: str, content: Json) -> Any:
        match tag:
            case "repeat":
                return self._repeated_parts[content]
            case "kind":
                return Kind(content)
            case "objects":
                return np.fromiter(self.decode(content), object)
            case "array":
                return self.read_array(content)
            case "family":
                return FAMILIES[content["name"]](**self._settings(content))
            case "own family":
                family, settings = defined_family(content["name"]), self._settings(content)
                return StandIn(content["name"], settings) if family is None else family(**settings)
            case "range" if (
                len(range(*content)) <= self.size
            ):  # each item has some bytes of its own somewhere
                return range(*content)
            case "tuple":
                return tuple(self.decode(content))
            case "mapping":
                return dict(self.decode(content))
            case "date":
                return datetime.date.fromisoformat(content)
            case "datetime":
                return datetime.datetime.fromisoformat(content)
            case "scipy" if (distribution := _scipy_distribution(content)) is not None:
                return distribution
        python_class, attributes = PARTS[tag]
        arguments = {attributes[field]: self.decode(item) for field, item in content.items()}
        check_types(python_class, arguments)
        return python_class(**arguments)

    def _settings(self, family: Json) -> dict[str, Any]:
        return {name: self.decode(value) for name, value in family["settings"].items()}


def _scipy_distribution(name: Any) -> Any:
    """The distribution that ``scipy.stats`` has under this name, or None."""
    found = vars(scipy.stats).get(name)
    return found if isinstance(found, scipy.stats.rv_continuous | scipy.stats.rv_discrete) else None
