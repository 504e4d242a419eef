"""Telling free text, dates and identifiers from categories, by a look at some rows."""

import re
from collections.abc import Sequence
from enum import Enum, auto

import numpy as np

from posteriori.data.files.cells import MISSING_MARKS
from posteriori.data.parsing import columns as cells
from posteriori.data.scripts import UNSPACED_RANGES
from posteriori.runtime.records import Name

ENOUGH_ROWS = 200  # to settle that a column is not text
MANY_VALUES = 50
_SENTENCE = 4  # words
_GLANCE = 1000
_GOLDEN = 0.6180339887498949  # its multiples spread evenly, and in step with no pattern in the rows
_SCRUTINY = 2**19
_SURELY_IDENTIFIER = 10_000  # fewer rows than this cannot fill memory, and are judged on all the data later
# A word of a script without spaces has about two characters.
_WORD = re.compile(rf"[{UNSPACED_RANGES}]{{1,2}}|[^\s{UNSPACED_RANGES}]+")
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d{1,6})?)?(Z|[-+]\d\d:?\d\d)?)?")
_PLAIN_NUMBER = re.compile(r"-?(?!0\d)\d{0,15}\.?\d+([eE][-+]?\d+)?")
_IDENTIFIER_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|no|nr|number|key|row|serial|idx|index)\.?|id[\W_].*|row_?names?|unnamed: 0)"
    r"|.*[a-z](I[dD]|No|Number|Key)"
)


class Strings(Enum):
    CATEGORIES = auto()
    TEXT = auto()
    DATES = auto()
    NUMBERS = auto()
    IDENTIFIERS = auto()


def judge_strings(column: cells.Column) -> Strings:
    rows, values = _known(_glance(column), _GLANCE)
    if rows < _GLANCE // 10 and len(column) > _GLANCE:
        rows, values = _known(column, _SCRUTINY)  # nearly blank
    if len(values) > 20 and all(_ISO_DATE.fullmatch(str(value)) for value in values):
        return Strings.DATES
    if len(values) > 20 and _are_numbers(values):
        return Strings.NUMBERS
    if _is_text(rows, values):
        return Strings.TEXT
    if len(values) >= 0.99 * rows and _all_differ(column, _SURELY_IDENTIFIER):
        return Strings.IDENTIFIERS
    return Strings.CATEGORIES


def _glance(column: cells.Column) -> cells.Column:
    """Rows from all over the column, since its top may be blank or sorted."""
    if len(column) <= _GLANCE:
        return column
    return cells.take(
        column, (np.sort(np.arange(_GLANCE) * _GOLDEN % 1) * min(len(column), _SCRUTINY)).astype(int)
    )


def _are_numbers(values: list[object]) -> bool:
    """Whether a mark for missing, such as "?", is all that kept a reader from taking them for numbers."""
    spelt = [text for value in values if (text := str(value).strip()) not in MISSING_MARKS]
    return len(spelt) < len(values) and all(map(_PLAIN_NUMBER.fullmatch, spelt))


def _word_count(values: Sequence[object]) -> float:
    first = [_WORD.findall(str(value)[:200]) for value in values[:100]]
    return sum(map(len, first)) / max(1, len(first))


def are_sentences(values: Sequence[object]) -> bool:
    return _word_count(values) >= _SENTENCE


def _is_text(rows: int, values: list[object]) -> bool:
    """Whether these distinct values of so many rows say more as words than as wholes."""
    if (length := _word_count(values)) >= _SENTENCE:
        return len(values) > MANY_VALUES or 2 * len(values) > rows
    # Short phrases are text if they seldom repeat while their words often do.
    if length < 1.5 or len(values) < (0.8 if len(values) <= MANY_VALUES else 0.4) * rows:
        return False
    words = _WORD.findall(" ".join(str(value)[:200] for value in values))
    return len(set(words)) <= 0.8 * len(words)


def is_named_like_identifier(name: Name) -> bool:
    return isinstance(name, str) and _IDENTIFIER_NAME.fullmatch(name) is not None


def holds_serial_numbers(column: cells.Column) -> bool:
    numbers = cells.numbers_of(column[:_GLANCE])
    return bool((numbers == np.round(numbers)).all()) and never_repeats(column)


def never_repeats(column: cells.Column) -> bool:
    return _all_differ(column, 100)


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
        if len(column) <= count:
            break
    return rows >= fewest and len(values) >= 0.999 * rows
