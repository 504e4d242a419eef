"""What a user can say about a file where it does not speak for itself."""

import codecs
from collections.abc import Sequence
from dataclasses import dataclass

from posteriori.runtime.errors import ParameterError

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "space": " ", "pipe": "|"}


@dataclass(frozen=True)
class ReadOptions:
    """Overrides for reading files. Whatever is left as ``None`` is taken from each file."""

    encoding: str | None = None
    separator: str | None = None
    sheet: str | None = None
    decimal: str | None = None
    day_first: bool | None = None

    def __post_init__(self) -> None:
        if self.separator is not None:
            separator = _SEPARATOR_NAMES.get(self.separator.lower(), self.separator)
            if len(separator) != 1 or not separator.isascii() or separator in '"\r\n\0':
                raise ParameterError(
                    f"The separator must be one ASCII character such as ';', or 'tab', not {separator!r}."
                )
            object.__setattr__(self, "separator", separator)
        if self.decimal not in (None, ".", ","):
            raise ParameterError(f"The decimal mark must be '.' or ',', not {self.decimal!r}.")
        if self.encoding is not None:
            try:
                codecs.encode("a", self.encoding).decode(self.encoding)
            except (LookupError, ValueError, TypeError, AttributeError):
                raise ParameterError(
                    f"There is no encoding {self.encoding!r}. Usual ones are utf-8, cp1252 and utf-16."
                ) from None


def find_column(name: str, names: Sequence[str]) -> str | None:
    """Return the column called ``name``, else the only one that differs in letter case or outer spaces."""
    if name in names:
        return name
    wanted = name.strip().casefold()
    matches = [other for other in names if other.strip().casefold() == wanted]
    return matches[0] if len(matches) == 1 else None
