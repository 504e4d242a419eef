"""What the first rows of a table look like, by which a header or a note is told from a row of data."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from enum import Enum, auto
from functools import cached_property

from posteriori.data.parsing.cells import MISSING_MARKS

Row = Sequence[str]  # of trimmed cells

_FIGURE = re.compile(r"\W*\d")
_RUN_OF_DIGITS = re.compile(r"[-+]?[.,]?\d[\d.,]*(?:[eE][-+]?\d+)?")
# A column's name seldom has three words or 30 bytes, and does not end as a sentence does.
_SENTENCE_WORDS = 3
_SENTENCE_BYTES = 30
_PROSE_WORDS = 6  # a column with cells this long is free text, in which anything may stand
# A column's categories count as known once they have come this often on average, in at least so many rows.
_KNOWN_REPEATS = 5
_KNOWN_ROWS = 15
_JUDGED_CELLS = 20  # at each end of a row


def is_figure(cell: str) -> bool:
    """Whether a cell starts with a digit, signs aside, as numbers, amounts, times and most dates do."""
    return _FIGURE.match(cell) is not None


def word_count(cell: str) -> int:
    return len(cell.split())


def fullness(row: Row) -> int:
    return sum(map(bool, row))


def column_of(rows: Sequence[Row], position: int) -> list[str]:
    return [row[position] for row in rows if position < len(row)]


def _is_sentence(cell: str) -> bool:
    is_long = len(cell.encode()) > _SENTENCE_BYTES and "," not in cell  # not a row that was left unsplit
    return is_long or word_count(cell) >= _SENTENCE_WORDS or cell[-1] in ".!"


def _shape(figure: str) -> str:
    """``9%`` for 12.5%, and ``9/9/9`` for 31/01/2024."""
    return _RUN_OF_DIGITS.sub("9", figure)


class Likeness(Enum):
    """How a cell compares with the rest of its column."""

    MISSING = auto()
    SAME_VALUE = auto()
    SAME_SHAPE = auto()  # a number among numbers, or a date among dates
    SAME_STYLE = auto()  # a sentence among sentences
    UNKNOWN = auto()
    NEW_CATEGORY = auto()
    WORD_AMONG_FIGURES = auto()


class ColumnProfile:
    """The values that one column has in the first rows."""

    def __init__(self, cells: Sequence[str], missing: Collection[str]) -> None:
        self._missing = missing
        self.values = Counter(cell for cell in cells if cell not in missing)
        self.count = self.values.total()

    @cached_property
    def holds_figures(self) -> bool:
        return 2 * sum(count for value, count in self.values.items() if is_figure(value)) > self.count

    @cached_property
    def holds_categories(self) -> bool:
        return self.count >= max(_KNOWN_ROWS, _KNOWN_REPEATS * len(self.values))

    @cached_property
    def most_words(self) -> int:
        return max(map(word_count, self.values), default=0)

    @property
    def is_prose(self) -> bool:
        return self.most_words >= _PROSE_WORDS

    def likeness(self, cell: str) -> Likeness:
        if cell in self._missing:
            return Likeness.MISSING
        if cell in self.values:
            return Likeness.SAME_VALUE
        if is_figure(cell) and (self.holds_figures or not self.values):
            shape = _shape(cell)
            fits = any(_shape(value) == shape for value in self.values or ["9"])
            return Likeness.SAME_SHAPE if fits else Likeness.UNKNOWN
        if not self.holds_figures and _shape(cell) != cell and _shape(cell) in map(_shape, self.values):
            return Likeness.SAME_SHAPE  # a code such as A17
        if self.holds_figures:
            return Likeness.WORD_AMONG_FIGURES
        if _is_sentence(cell) and 2 * sum(map(_is_sentence, self.values)) > len(self.values):
            return Likeness.SAME_STYLE
        return Likeness.NEW_CATEGORY if self.holds_categories else Likeness.UNKNOWN


class TableProfile:
    """A profile of each column of some rows. Each is made when it is first needed, as tables may be very wide."""

    def __init__(self, rows: Sequence[Row], missing: Collection[str] = ()) -> None:
        # Titles and notes fill one cell, so such rows are left out wherever there are others.
        self.rows = [row for row in rows if len(row) - row.count("") > 1] or rows
        self._missing = {"", *MISSING_MARKS, *missing}
        self._columns: dict[int, ColumnProfile] = {}

    def __getitem__(self, position: int) -> ColumnProfile:
        if position not in self._columns:
            self._columns[position] = ColumnProfile(column_of(self.rows, position), self._missing)
        return self._columns[position]

    def likenesses(self, row: Row) -> Counter[Likeness]:
        """How the cells at either end of a row compare with their columns. More would only cost time."""
        positions = range(len(row))
        judged = {*positions[:_JUDGED_CELLS], *positions[-_JUDGED_CELLS:]}
        return Counter(self[position].likeness(row[position]) for position in judged)
