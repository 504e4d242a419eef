"""What a user can say about a file where it does not speak for itself."""

import codecs
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from posteriori.runtime.errors import ParameterError, listing

_TYPES = ("string", "number", "date", "boolean")
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "space": " ", "pipe": "|"}


@dataclass(frozen=True)
class ReadOptions:
    """Overrides for reading files. Whatever is left out is taken from each file.

    Parameters
    ----------
    encoding : str, optional
    separator : str, optional
        One character, or ``"tab"``.
    sheet : str, optional
        The sheet of a workbook.
    decimal : {".", ","}, optional
    day_first : bool, optional
        How to read 01/02/2024.
    quotes : bool, optional
        Whether quotes wrap cells. ``False`` makes them plain text.
    types : mapping, optional
        For a column, ``"string"``, ``"number"``, ``"date"`` or ``"boolean"``. A fitted model keeps its own.
    missing : sequence of str, optional
        Words that stand for a missing value in every column of text files and workbooks, such as ``["unknown"]``.
    """

    encoding: str | None = None
    separator: str | None = None
    sheet: str | None = None
    decimal: str | None = None
    day_first: bool | None = None
    quotes: bool | None = None
    types: Mapping[str, str] = field(default_factory=dict)
    missing: Sequence[str] = ()

    def __post_init__(self) -> None:
        if self.separator is not None:
            separator = _SEPARATOR_NAMES.get(self.separator.lower(), self.separator)
            if len(separator) != 1 or not separator.isascii() or separator in '"\r\n\0':
                raise ParameterError(
                    f"The separator must be one ASCII character such as ';', or 'tab', not {separator!r}."
                )
            object.__setattr__(self, "separator", separator)
        if isinstance(self.missing, str):
            object.__setattr__(self, "missing", (self.missing,))
        if self.decimal not in (None, ".", ","):
            raise ParameterError(f"The decimal mark must be '.' or ',', not {self.decimal!r}.")
        if unknown := [kind for kind in self.types.values() if kind not in _TYPES]:
            raise ParameterError(f"There is no type {unknown[0]!r}. Choose from {listing(_TYPES)}.")
        if self.encoding is not None:
            try:
                codecs.encode("a", self.encoding).decode(self.encoding)
            except (LookupError, ValueError, TypeError, AttributeError):
                raise ParameterError(
                    f"There is no encoding {self.encoding!r}. Usual ones are utf-8, cp1252 and utf-16."
                ) from None


def find_column(name: str, names: Sequence[str]) -> str | None:
    """Return the column called ``name``, else the only one that differs in letter case or outer spaces."""
    return name if name in names else find_columns([name], names).get(name)


def find_columns(wanted: Sequence[str], names: Sequence[str]) -> dict[str, str]:
    """Pair the wanted names with those that differ in letter case or outer spaces, wherever just one does."""

    def unique(spellings: Sequence[str]) -> dict[str, str]:
        counts = Counter(own.strip().casefold() for own in spellings)
        return {key: own for own in spellings if counts[key := own.strip().casefold()] == 1}

    offered = unique(names)
    return {name: offered[key] for key, name in unique(wanted).items() if key in offered}
