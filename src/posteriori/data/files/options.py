"""What a user can say about a file where it does not speak for itself."""

import codecs
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral, Real

from posteriori.runtime.errors import ParameterError, listing
from posteriori.runtime.mentions import mention

_TYPES = ("string", "number", "date", "boolean")
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "space": " ", "pipe": "|"}


@dataclass(frozen=True)
class ReadOptions:
    """How to read files. Whatever is left out is taken from each file.

    Parameters
    ----------
    encoding : str, optional
        The encoding of text, such as ``"cp1252"``.
    separator : str, optional
        One character, ``"tab"``, or ``"space"`` for any run of spaces.
    sheet : str, optional
        The sheet of a workbook.
    decimal : {".", ","}, optional
        The decimal mark.
    day_first : bool, optional
        Whether 01/02/2024 is the first of February.
    quotes : bool, optional
        Whether quotes wrap cells. ``False`` makes them plain text.
    types : mapping, optional
        For a column, ``"string"``, ``"number"``, ``"date"`` or ``"boolean"``. A fitted model keeps its own.
    missing : sequence of str or numbers, optional
        Marks that stand for a missing value in every column, such as ``["unknown", -999]``.
    header : bool, optional
        Whether the table has a row of column names. Without one, the columns are called ``column 1``,
        ``column 2`` and so on. By default it must have one, and a first row that looks like data is refused.
    header_line : int, optional
        The line, or the row of a sheet, that holds the column names, counting from 1. Those above are skipped.

    See Also
    --------
    Files : Takes these options.

    Examples
    --------
    >>> import pathlib, tempfile, posteriori as po
    >>> path = pathlib.Path(tempfile.mkdtemp(), "plants.data")
    >>> _ = path.write_text("6.8,reed\\n15.5,rush\\n")
    >>> po.Files(path, po.ReadOptions(header=False)).names
    ('column 1', 'column 2')
    """

    encoding: str | None = None
    separator: str | None = None
    sheet: str | None = None
    decimal: str | None = None
    day_first: bool | None = None
    quotes: bool | None = None
    types: Mapping[str, str] = field(default_factory=dict)
    missing: Sequence[str] = ()
    header: bool | None = None
    header_line: int | None = None

    def __post_init__(self) -> None:
        if self.separator is not None:
            object.__setattr__(self, "separator", _separator(self.separator))
        marks = [self.missing] if isinstance(self.missing, str | Real) else self.missing
        object.__setattr__(self, "missing", tuple(map(str, marks)))
        if self.decimal not in (None, ".", ","):
            raise ParameterError(f"The decimal mark must be '.' or ',', not {self.decimal!r}.")
        if unknown := [kind for kind in self.types.values() if kind not in _TYPES]:
            raise ParameterError(f"There is no type {unknown[0]!r}. Choose from {listing(_TYPES)}.")
        if self.encoding is not None:
            _check_encoding(self.encoding)
        if self.header_line is not None or not isinstance(self.header, bool | None):
            self._check_header()

    def _check_header(self) -> None:
        line = mention("ReadOptions.header_line")
        # To pandas, header=0 is the first line. Here it would mean that there is none.
        if not isinstance(self.header, bool | None):
            raise ParameterError(f"header must be True or False, not {self.header!r}. {line} names a line.")
        if not isinstance(self.header_line, Integral) or self.header_line < 1:
            raise ParameterError(f"{line} counts lines from 1, so it cannot be {self.header_line!r}.")
        if self.header is False:
            raise ParameterError(f"Give {mention('ReadOptions.header', False)} or {line}, not both.")


def _separator(given: str) -> str:
    separator = _SEPARATOR_NAMES.get(given.lower(), given)
    if len(separator) != 1 or not separator.isascii() or separator in '"\r\n\0':
        raise ParameterError(
            f"The separator must be one ASCII character such as ';', or 'tab' or 'space', not {given!r}."
        )
    return separator


def _check_encoding(encoding: str) -> None:
    try:
        codecs.encode("a", encoding).decode(encoding)  # which also refuses codecs such as base64
    except (LookupError, ValueError, TypeError, AttributeError):
        raise ParameterError(
            f"There is no encoding {encoding!r}. Usual ones are utf-8, cp1252 and utf-16."
        ) from None


def find_column(name: str, names: Sequence[str]) -> str | None:
    """Return the column called ``name``, else the only one that differs in letter case or outer spaces."""
    return name if name in names else find_columns([name], names).get(name)


def find_columns(wanted: Sequence[str], names: Sequence[str]) -> dict[str, str]:
    """Pair the wanted names with those that differ in letter case or outer spaces, wherever just one does."""
    offered = _by_folded_name(names)
    return {name: offered[folded] for folded, name in _by_folded_name(wanted).items() if folded in offered}


def _by_folded_name(names: Sequence[str]) -> dict[str, str]:
    """The names by their spelling without case or outer spaces, but for those that share one."""
    folded = [name.strip().casefold() for name in names]
    counts = Counter(folded)
    return {key: name for key, name in zip(folded, names, strict=True) if counts[key] == 1}
