"""Telling a table's header from the titles above it, the units under it and its rows of data."""

import re
import statistics
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import pairwise
from typing import NamedTuple

from posteriori.data.files.profiles import (
    ColumnProfile,
    Likeness,
    Row,
    TableProfile,
    fullness,
    is_figure,
    word_count,
)

LEAST_SHARE_OF_ROWS = 0.3  # among the first lines of a table. The others may be titles and notes

_RULE = re.compile(r"(?=.*[-=_]{3})[-=_+|: ]++|```\w*")
_MOST_TITLE_ROWS = 30  # that are full enough to be taken for a header at first
_MOST_SUBHEADINGS = 4  # a survey's export has the questions and their identifiers, and a logger's has units
_SCALE_LENGTH = 6  # one row of data in 360 is in order by chance at this length
_SHORTEST_PAGE = 15  # a row that comes again more often than this is data
_YEARS = range(1800, 2200)


class Votes(NamedTuple):
    """How many cells of a row look like data, and how many like names."""

    for_data: int
    for_header: int
    proves_header: bool  # a word stands above a column of figures


def is_rule(row: Row) -> bool:
    """Whether a row only draws a line, as databases print under a header, or fences pasted Markdown."""
    return all(_RULE.fullmatch(cell) for cell in row if cell) and any(row)


def usual_width(rows: Sequence[Sequence[object]]) -> int:
    # Counting from the end settles a tie for the table, not for a title above it.
    return Counter(map(len, reversed(rows))).most_common(1)[0][0] if rows else 0


class HeaderFinder:
    """Judges each of a table's first rows by the rows below it. Rows are given by their index."""

    def __init__(self, rows: Sequence[Row], missing: Collection[str]) -> None:
        self.rows, self._missing = rows, missing
        self.filled = [index for index, row in enumerate(rows) if any(row)]
        table = [rows[index] for index in self.filled]
        # Titles and comments may outnumber a small table's rows, but do not make it one column wide.
        wider = [row for row in table if len(row) > 1]
        uncommented = [row for row in table if not row[0].startswith("#")]
        is_wider = len(wider) > max(2, LEAST_SHARE_OF_ROWS * len(uncommented))
        self.width = usual_width(wider if is_wider else table)

    def _profile_below(self, index: int) -> TableProfile:
        """The rows below one that may be the header, without its copies if it may come again on each page."""
        row = self.rows[index]
        below = [self.rows[later] for later in self.filled if later > index]
        others = TableProfile([other for other in below if other != row], self._missing)
        is_rare = below.count(row) * _SHORTEST_PAGE <= len(below)
        if is_rare or others.likenesses(row)[Likeness.WORD_AMONG_FIGURES]:
            return others
        return TableProfile(below, self._missing)

    def row_with(self, names: Collection[str]) -> int | None:
        """The first row that holds all these names."""
        wanted = set(names)
        candidates = self.filled[:_MOST_TITLE_ROWS] if wanted else []
        is_wide_enough = (index for index in candidates if len(self.rows[index]) >= self.width - 1)
        return next((index for index in is_wide_enough if wanted.issubset(self.rows[index])), None)

    def likeliest_header(self) -> int:
        """The first row that is well filled, unless a better header follows it before the data begins."""
        header = self._first_well_filled()
        for later in [index for index in self.filled if index > header][:_MOST_TITLE_ROWS]:
            if self._is_better_header(later, header):
                header = later
            elif self._is_plainly_data(later):
                break
        return header

    def _first_well_filled(self) -> int:
        full_width = [index for index in self.filled if len(self.rows[index]) == self.width]
        fullnesses = [fullness(self.rows[index]) for index in full_width]
        # A title fills one cell, so that is enough only where no row fills more.
        enough = max(statistics.median_high(fullnesses) // 2 + 1, min(2, max(fullnesses)))
        for index in self.filled:
            row = self.rows[index]
            if is_rule(row) or (row[0].startswith("#") and len(row) != self.width):
                continue
            if self._is_over_row_names(row) or fullness(row) >= enough:
                return index
        return full_width[0]

    def _is_over_row_names(self, row: Row) -> bool:
        return len(row) == self.width > 1 and not row[0] and all(row[1:])

    def _is_better_header(self, later: int, first: int) -> bool:
        names, title = [cell for cell in self.rows[later] if cell], self.rows[first]
        if self._is_over_row_names(title) or len(set(names)) < len(names) or is_rule(names):
            return False
        if fullness(title) > len(names) == self.width:  # a sentence may split into more cells than a row has
            return _stands_out(self.rows[later], self._profile_below(later))
        if len(names) < fullness(title) or (len(names) == fullness(title) and not self._may_be_title(first)):
            return False
        if len(title) < len(names):  # too short for a header, unless the rows start with their names
            return not self.votes(later).for_data
        return _stands_out(self.rows[later], self._profile_below(later))

    def _may_be_title(self, index: int) -> bool:
        """Whether a row is a comment, a key with a figure, names of groups of columns, or stands apart."""
        cells = [cell for cell in self.rows[index] if cell]
        is_key_and_figure = len(cells) == 2 and not is_figure(cells[0]) and is_figure(cells[1])
        stands_apart = index + 1 not in self.filled
        return cells[0].startswith("# ") or is_key_and_figure or len(set(cells)) < len(cells) or stands_apart

    def _is_plainly_data(self, index: int) -> bool:
        """Two cells must fit their columns, as one may by chance in a title such as ``Year,2024``."""
        return _fitting(self._profile_below(index).likenesses(self.rows[index])) > 1

    def subheadings(self, header: int) -> list[int]:
        """The rows of units, descriptions or dashes between a header and its data."""
        below = [index for index in self.filled if index > header]
        found: list[int] = []
        for index in below[:_MOST_SUBHEADINGS]:
            has_rows_below = len(below) - len(found) > _MOST_SUBHEADINGS
            can_tell = self.width > 1 and has_rows_below
            if not (is_rule(self.rows[index]) or (can_tell and self._is_subheading(index, header))):
                break
            found.append(index)
        return found

    def _is_subheading(self, index: int, header: int) -> bool:
        """Its copies show that it is data, unless they stand under copies of the header."""
        depth = index - header
        below = (later for later in self.filled if later > index)
        rows = [self.rows[later] for later in below if self.rows[later - depth] != self.rows[header]]
        row, profile = self.rows[index], TableProfile(rows, self._missing)
        if not _stands_out(row, profile):
            return False
        if profile.likenesses(row)[Likeness.WORD_AMONG_FIGURES]:
            return True
        return any(_is_description(cell, profile[position]) for position, cell in enumerate(row))

    def votes(self, index: int) -> Votes:
        """Whether a row is a header. Numbers that are names, such as years, have no vote."""
        row, profile = self.rows[index], self._profile_below(index)
        if _numbers_are_names(row, profile):
            row = ["" if is_figure(cell) else cell for cell in row]
        found = profile.likenesses(row)
        for_data = _fitting(found)
        for_header = found.total() - found[Likeness.MISSING] - for_data
        if not found[Likeness.WORD_AMONG_FIGURES]:
            return Votes(for_data, for_header, proves_header=False)
        if for_data > 2 * for_header:  # it may be one odd cell in a row of data, so it is left a tie
            return Votes(for_data, for_data, proves_header=False)
        return Votes(0, for_header, proves_header=True)

    def first_row_of_data(self) -> int:
        """In a table without a header, the first row that is no title or comment."""
        return next((index for index in self.filled if not self._is_title(index)), self.filled[0])

    def _is_title(self, index: int) -> bool:
        row = self.rows[index]
        if len(row) < self.width:
            return len(row) == 1 or row[0].startswith("#") or not any(map(is_figure, row))
        # A spreadsheet pads it with empty cells.
        is_lone_phrase = self.width > 2 and fullness(row) == 1 and word_count(row[0]) > 1
        return is_lone_phrase and word_count(row[0]) > self._profile_below(index)[0].most_words

    def could_not_be_data(self, index: int, profile: TableProfile) -> bool:
        """Whether a copy of this row further down can only be a copy. A header of 0 and 1 could also be a row."""
        found = profile.likenesses(self.rows[index])
        unlike = (Likeness.UNKNOWN, Likeness.NEW_CATEGORY, Likeness.WORD_AMONG_FIGURES)
        return self.width > 1 and any(found[likeness] for likeness in unlike)


def _stands_out(row: Row, profile: TableProfile) -> bool:
    """Whether no cell of a row is like its column, and some clearly are not."""
    found = profile.likenesses(row)
    if found[Likeness.SAME_VALUE] or found[Likeness.SAME_SHAPE]:
        return False
    return found[Likeness.WORD_AMONG_FIGURES] > 0 or found[Likeness.NEW_CATEGORY] > 1


def _is_description(cell: str, column: ColumnProfile) -> bool:
    """A rare category stands out too, but is no question, and has about as few words as the others."""
    is_question = len(cell) > 1 and cell.endswith("?")
    return column.holds_categories and (is_question or word_count(cell) > column.most_words + 1)


def _fitting(found: Counter[Likeness]) -> int:
    return found[Likeness.SAME_VALUE] + found[Likeness.SAME_SHAPE] + found[Likeness.SAME_STYLE]


def _numbers_are_names(row: Row, profile: TableProfile) -> bool:
    """Whether a row's numbers count its columns, are years, or step along a scale such as of wavelengths."""
    numbers = _numbers(row)
    if len(numbers) < 2 or not _is_monotonic(numbers):
        return False
    if all(number in _YEARS for number in numbers) or numbers == list(range(len(numbers))):
        return True
    steps = {later - earlier for earlier, later in pairwise(numbers)}
    has_word_to_decide = any(cell[:1].isalpha() for cell in row)
    shortest_scale = 3 if len(steps) == 1 or has_word_to_decide else _SCALE_LENGTH
    if len(numbers) < shortest_scale:
        return False
    below = profile.rows[:_MOST_TITLE_ROWS]
    ordered_rows = sum(_is_monotonic(_numbers(other)) for other in below)
    return 2 * ordered_rows < len(below)  # or the columns merely differ in size


def _numbers(row: Row) -> list[float]:
    return [float(cell) for cell in row if cell.replace(".", "", 1).isdecimal()]


def _is_monotonic(numbers: Sequence[float]) -> bool:
    steps = [later - earlier for earlier, later in pairwise(numbers)]
    return all(step > 0 for step in steps) or all(step < 0 for step in steps)
