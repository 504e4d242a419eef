"""Telling free text and identifiers from categories, by a look at the first rows."""

import re
from enum import Enum, auto

import numpy as np

from posteriori.data import columns as cells
from posteriori.runtime.records import Name

_GLANCE = 1000
_SCRUTINY = 2**19
_SURELY_IDENTIFIER = 10_000  # fewer rows than this cannot fill memory, and are judged on all the data later
_WORD = re.compile(
    r"[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]{1,2}|[^\s\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]+"
)
_IDENTIFIER_NAME = re.compile(r"(?i:(.*[\W_])?id|id[\W_].*|index|row_?names?|unnamed: 0)|.*[a-z]I[dD]")


class Strings(Enum):
    CATEGORIES = auto()
    TEXT = auto()
    IDENTIFIERS = auto()


def judge_strings(column: cells.Column) -> Strings:
    rows, values = _known(column, _GLANCE)
    if rows < 20 < len(column) // _GLANCE:
        rows, values = _known(column, _SCRUTINY)  # nearly blank at the top
    phrases = [_WORD.findall(str(value)) for value in values[:100]]
    length = sum(map(len, phrases)) / max(1, len(phrases))
    if length >= 4 and (len(values) > 50 or 2 * len(values) > rows):
        return Strings.TEXT
    # Short phrases are text if they hardly repeat while their words do.
    if (
        length >= 2
        and len(values) >= 0.8 * rows
        and len({word for own in phrases for word in own}) <= 0.8 * length * len(phrases)
    ):
        return Strings.TEXT
    if len(values) >= 0.99 * rows and _all_differ(column, _SURELY_IDENTIFIER):
        return Strings.IDENTIFIERS
    return Strings.CATEGORIES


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
    rows, values = _known(column, _SCRUTINY)
    return rows >= fewest and len(values) >= 0.999 * rows
