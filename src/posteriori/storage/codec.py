"""A model's parts as JSON, with the arrays set aside. Decoding builds only types that are listed here."""

import datetime
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from posteriori.families.family import Block, Family
from posteriori.models.fit import Settings
from posteriori.runtime.errors import ParameterError
from posteriori.runtime.kinds import Kind
from posteriori.runtime.records import Array, Record
from posteriori.storage.declared import built
from posteriori.storage.frozen import Frozen, known_family, name_of

_TUPLES: dict[str, Any] = {"Block": Block, "Settings": Settings}
_SIMPLE = (str, int, float, bool, type(None))


class Encoder:
    def __init__(self) -> None:
        self.arrays: list[Array] = []

    def encode(self, value: Any) -> Any:
        """Anything but a list or a simple value becomes an object whose ``type`` says what it was."""
        if type(value) in _SIMPLE:
            return value
        if isinstance(value, list):
            return [item if type(item) in _SIMPLE else self.encode(item) for item in value]
        kind, content = self._describe(value)
        return content if kind is None else {"type": kind, "value": content}

    def _fields(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        return {name: self.encode(value) for name, value in fields.items()}

    def _describe(self, value: Any) -> tuple[str | None, Any]:
        match value:
            case Kind():
                return "kind", value.value
            case np.ndarray() if value.dtype.kind in "OT":
                return "objects", self.encode(value.tolist())
            case np.ndarray():
                self.arrays.append(value)
                return "array", len(self.arrays) - 1
            case np.generic():
                return None, self.encode(value.item())
            case Record() if Record.types.get(type(value).__name__) is type(value):
                return type(value).__name__, self._fields(value.contents())
            case Block() | Settings():
                return type(value).__name__, self._fields(value._asdict())
            case Frozen():
                return "family", {"name": value.name, "settings": self._fields(value.settings)}
            case Family():
                return "family", {
                    "name": name_of(type(value)),
                    "settings": self._fields(value.get_params(deep=False)),
                }
            case range():
                return "range", [value.start, value.stop, value.step]
            case tuple():
                return "tuple", self.encode(list(value))
            case Mapping() | pd.Series():
                return "mapping", [[self.encode(key), self.encode(item)] for key, item in value.items()]
            case datetime.date():
                return "datetime" if isinstance(value, datetime.datetime) else "date", value.isoformat()
            case stats.rv_continuous() | stats.rv_discrete() if type(vars(stats).get(value.name)) is type(
                value
            ):
                return "scipy", value.name
        raise ParameterError(
            f"The model cannot be saved: it holds {value!r}, which is not a number, string or list."
        )


class Decoder:
    """``size`` is that of the unpacked file. Each item of a range has some bytes of its own there."""

    def __init__(self, read_array: Callable[[int], Array], size: int) -> None:
        self.read_array, self.size = read_array, size

    def decode(self, value: Any) -> Any:
        if isinstance(value, list):
            return [item if type(item) in _SIMPLE else self.decode(item) for item in value]
        return self._build(value["type"], value["value"]) if isinstance(value, dict) else value

    def _fields(self, fields: dict[str, Any]) -> dict[str, Any]:
        return {name: self.decode(value) for name, value in fields.items()}

    def _build(self, kind: str, content: Any) -> Any:
        match kind:
            case "kind":
                return Kind(content)
            case "objects":
                return np.fromiter(self.decode(content), object)
            case "array":
                return self.read_array(content)
            case "family":
                family, settings = known_family(content["name"]), self._fields(content["settings"])
                return Frozen(content["name"], settings) if family is None else built(family, settings)
            case "range" if len(range(*content)) <= self.size:
                return range(*content)
            case "tuple":
                return tuple(self.decode(content))
            case "mapping":
                return dict(self.decode(content))
            case "date" | "datetime":
                return (datetime.date if kind == "date" else datetime.datetime).fromisoformat(content)
            case "scipy" if isinstance(
                law := vars(stats).get(content), stats.rv_continuous | stats.rv_discrete
            ):
                return law
        return built(_TUPLES.get(kind) or Record.types[kind], self._fields(content))
