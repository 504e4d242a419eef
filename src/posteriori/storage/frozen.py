"""Users' own families in model files. A file names the class, but never causes an import."""

from collections.abc import Iterator, Sequence
from typing import Any

from posteriori.evidence.shape import Evidence
from posteriori.families.context import Classes, Parameters
from posteriori.families.family import Family
from posteriori.runtime.errors import ModelFileError


def is_built_in(family: type) -> bool:
    return family.__module__.startswith("posteriori.") and family is not Frozen


def name_of(family: type) -> str:
    return family.__name__ if is_built_in(family) else f"{family.__module__}.{family.__qualname__}"


def known_family(name: str, root: type[Family] = Family) -> type[Family] | None:
    """The family of this name among those that the program has already defined, the newest first."""
    for family in reversed(root.__subclasses__()):
        if (
            found := family
            if name_of(family) == name and family is not Frozen
            else known_family(name, family)
        ):
            return found
    return None


class Frozen(Family):
    """Stands in for a family whose class is not defined. It scores from the saved evidence, but cannot learn."""

    def __init__(
        self, name: str, settings: dict[str, Any], saved: Sequence[Evidence] = (), summary: Any = None
    ) -> None:
        self.name = name
        self.settings = settings
        self.saved = saved
        self.summary = summary

    def __repr__(self) -> str:
        return f"{self.name}({', '.join(f'{name}={value!r}' for name, value in self.settings.items())})"

    def __eq__(self, other: object) -> bool:
        raise self._refusal()

    __hash__ = Family.__hash__

    def _refusal(self) -> ModelFileError:
        return ModelFileError(
            f"To learn more, the model needs its family {self.name}. Import that before loading the model."
        )

    def summarise(self, *_: Any) -> Any:
        raise self._refusal()

    def evidence(self, summary: Any, classes: Classes) -> list[Evidence]:
        if summary is not self.summary:
            raise self._refusal()
        return list(self.saved)

    def tables(self, summary: Any, classes: Classes) -> Iterator[Parameters]:
        return iter(())
