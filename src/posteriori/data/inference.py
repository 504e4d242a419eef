"""Telling free text, dates and identifiers from categories, by a look at the first rows."""

import re
from enum import Enum, auto

import numpy as np

from posteriori.data import columns as cells
from posteriori.runtime.records import Name

_GLANCE = 1000
_SCRUTINY = 2**19
_SURELY_IDENTIFIER = 10_000  # fewer rows than this cannot fill memory, and are judged on all the data later
_UNSPACED = (
    r"\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"  # about two characters a word
)
_WORD = re.compile(rf"[{_UNSPACED}]{{1,2}}|[^\s{_UNSPACED}]+")
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d{1,6})?)?(Z|[-+]\d\d:?\d\d)?)?")
_IDENTIFIER_NAME = re.compile(r"(?i:(.*[\W_])?id|id[\W_].*|index|row_?names?|unnamed: 0)|.*[a-z]I[dD]")


class Strings(Enum):
    CATEGORIES = auto()
    TEXT = auto()
    DATES = auto()
    IDENTIFIERS = auto()


def judge_strings(column: cells.Column) -> Strings:
    rows, values = _known(column, _GLANCE)
    if rows < 20 < len(column) // _GLANCE:
        rows, values = _known(column, _SCRUTINY)  # nearly blank at the top
    if len(values) > 20 and all(_ISO_DATE.fullmatch(str(value)) for value in values):
        return Strings.DATES
    if _is_text(rows, values):
        return Strings.TEXT
    if len(values) >= 0.99 * rows and _all_differ(column, _SURELY_IDENTIFIER):
        return Strings.IDENTIFIERS
    return Strings.CATEGORIES


def _is_text(rows: int, values: list[object]) -> bool:
    """Whether these distinct values of so many rows say more as words than as wholes."""
    first = [_WORD.findall(str(value)[:200]) for value in values[:100]]
    length = sum(map(len, first)) / max(1, len(first))
    if length >= 4:
        return len(values) > 50 or 2 * len(values) > rows
    # Short phrases are text if they seldom repeat while their words often do.
    if length < 1.5 or len(values) < (0.8 if len(values) <= 50 else 0.4) * rows:
        return False
    words = _WORD.findall(" ".join(str(value)[:200] for value in values))
    return len(set(words)) <= 0.8 * len(words)


def is_named_like_identifier(name: Name) -> bool:
    return isinstance(name, str) and _IDENTIFIER_NAME.fullmatch(name) is not None


def holds_serial_numbers(column: cells.Column) -> bool:
    numbers = cells.numbers_of(column[:_GLANCE])
    return bool((numbers == np.round(numbers)).all()) and _all_differ(column, 100)


def _known(column: cells.Column, count: int) -> tuple[int, list[object]]:
    """How many of the first cells are not blank, and their distinct values."""
    codes, values = cells.factorize(column[:count])
    codes = codes[codes >= 0]
    return len(codes), values[np.flatnonzero(np.bincount(codes.astype(np.intp)))].tolist()


def _all_differ(column: cells.Column, fewest: int) -> bool:
    if len(column) < fewest:
        return False
    allowed = 0.001 * min(len(column), _SCRUTINY)
    for count in (2 * _SURELY_IDENTIFIER, _SCRUTINY):  # a short look rules out most columns
        rows, values = _known(column, count)
        if rows - len(values) > allowed:
            return False
    return rows >= fewest and len(values) >= 0.999 * rows
