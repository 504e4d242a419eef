"""Users' own families in model files. A file names the class, but never causes an import."""

from collections.abc import Iterator, Sequence
from typing import Any

from posteriori.evidence.shape import Evidence
from posteriori.families.context import Classes, Parameters
from posteriori.families.family import Family
from posteriori.runtime.errors import ModelFileError


def qualified_name(family: type) -> str:
    return f"{family.__module__}.{family.__qualname__}"


def defined_family(name: str) -> type[Family] | None:
    """The user's family of this name, if the program has defined it. Of several, the newest."""
    if name.partition(".")[0] == "posteriori":
        return None  # built-in families have tags of their own, under which their contents are checked
    return next((family for family in _descendants(Family) if qualified_name(family) == name), None)


def _descendants(family: type[Family]) -> Iterator[type[Family]]:
    for child in reversed(family.__subclasses__()):
        yield child
        yield from _descendants(child)


class StandIn(Family):
    """Takes the place of a family whose class is not defined. It has the saved evidence, but cannot learn."""

    saved_evidence: Sequence[Evidence] = ()
    saved_summary: Any = None  # the summary that the evidence came from

    def __init__(self, name: str, settings: dict[str, Any]) -> None:
        self.name = name
        self.settings = settings

    def __repr__(self) -> str:
        settings = ", ".join(f"{name}={value!r}" for name, value in self.settings.items())
        return f"{self.name}({settings})"

    def __eq__(self, other: object) -> bool:
        raise self._refusal()  # families are compared only to merge their summaries

    __hash__ = Family.__hash__

    def _refusal(self) -> ModelFileError:
        return ModelFileError(
            f"To learn more, the model needs its family {self.name}. Import that before loading the model."
        )

    def summarise(self, *_: Any) -> Any:
        raise self._refusal()

    def evidence(self, summary: Any, classes: Classes) -> list[Evidence]:
        if summary is not self.saved_summary:
            raise self._refusal()
        return list(self.saved_evidence)

    def tables(self, summary: Any, classes: Classes) -> Iterator[Parameters]:
        return iter(())
