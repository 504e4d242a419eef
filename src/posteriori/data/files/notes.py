"""Recognising what people put among and below a table's rows: remarks, and a row of totals."""

import re
from collections.abc import Collection, Sequence
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

from posteriori.data.files.headers import is_rule
from posteriori.data.files.layout import Layout
from posteriori.data.files.profiles import Likeness, Row, TableProfile, column_of, fullness, word_count
from posteriori.data.parsing import cells, numbers
from posteriori.runtime.errors import warn

Aside = Literal["a note", "totals", "units or descriptions", "the header again"]

FOOTER_ROWS = 40  # notes further up are found as those among the rows are

_NOTE_START = re.compile(r"(?:#+|\*+|//) |©|(?i:notes?|sources?) ?(?::|$)")
_TOTAL = re.compile(r"(?i:(?:grand )?tota(?:ls?|le|al|ux)|sum(?:me|ma|a)?|gesamt\w*|итого|合[計计]) ?:?")
_ROUNDING = 1e-3  # how far a total may be from the sum of its rounded parts
_ROWS_TO_KNOW_NAMES = 10  # fewer say little about how long a column's names can be
_FOOTNOTE_ROWS = 5  # below an empty row, in which even one odd word is taken for a note
_SAMPLED_CELLS = 20  # notes and totals are recognised by a row's first cells


class Asides:
    """Judges rows by the first rows of their table, and warns once of each kind that is left out."""

    def __init__(self, layout: Layout, rows: Sequence[Row], missing: Collection[str]) -> None:
        self.width = layout.width
        self.leftmost = min(layout.positions.values())
        self._row_width = max(layout.width, 0 if layout.header is None else len(rows[layout.header]))
        self.headings = [rows[index] for index in layout.repeatable]
        body = _before_footnotes(rows[layout.first_row :])
        body = [row for row in body if any(row) and row not in self.headings]
        self._first_rows = [row[: self.leftmost + _SAMPLED_CELLS] for row in body]
        whole = [cut for cut, row in zip(self._first_rows, body, strict=True) if len(row) >= self.width]
        self._profile = TableProfile(whole, missing)
        self._told: set[Aside] = set()

    def is_news(self, aside: Aside) -> bool:
        return aside not in self._told

    def tell(self, aside: Aside, place: str) -> None:
        self._told.add(aside)
        others = " Nor is any other like it." if aside in ("a note", "the header again") else ""
        warn(f"{place} holds {aside}, so it is not read as a row.{others}")

    @property
    def may_hide_notes(self) -> bool:
        """Whether a note that is padded with empty cells can be told from a row. In free text it cannot."""
        return self.width > 1 and not self._profile[self.leftmost].is_prose

    def is_note(self, row: Row) -> bool:
        """Whether a row is a remark that starts at the left, and nothing else in it fits its column."""
        if self.width == 1 or not any(row[: self.leftmost + 1]):
            return False
        is_short = len(row) < self.width
        if is_rule(row):
            return is_short or fullness(row) == len(row)
        remark = next(cell for cell in row if cell)
        column = self._profile[self.leftmost]
        if remark in column.values or self._fits(row, self.leftmost + 1):
            return False
        if _NOTE_START.match(remark) or (is_short and remark.startswith("#")):
            return is_short or not column.is_prose
        if column.is_prose or not column.count or (fullness(row) > 1 and not is_short):
            return False
        extra_words = word_count(remark) - column.most_words
        if is_short or column.holds_figures:
            return extra_words > 0 and column.likeness(remark) is not Likeness.MISSING
        # This could also be a row with nothing but a long name, the more so in a narrow table.
        needed = 1 if column.holds_categories and self.width > 3 else 2
        return extra_words >= needed and column.count >= _ROWS_TO_KNOW_NAMES

    def _fits(self, row: Row, start: int) -> bool:
        """Whether any cell from this position on is like the others of its column."""
        positions = range(start, min(len(row), self.leftmost + _SAMPLED_CELLS))
        found = {self._profile[position].likeness(row[position]) for position in positions if row[position]}
        return bool(found & {Likeness.SAME_VALUE, Likeness.SAME_SHAPE})

    def footer(self, last_rows: Sequence[Row]) -> list[tuple[int, Aside]]:
        """The notes and totals that end a table, with their indexes, from the top down."""
        found: list[tuple[int, Aside]] = []
        gaps = [index for index, row in enumerate(last_rows) if not any(row)]
        for index in reversed(range(len(last_rows))):
            row = last_rows[index]
            is_set_apart = any(0 < index - gap <= _FOOTNOTE_ROWS for gap in gaps)
            if self.is_note(row) or self._is_stray_phrase(row) or (is_set_apart and self._is_foreign(row)):
                found.append((index, "a note"))
            elif self._is_totals(row):
                found.append((index, "totals"))
            elif any(row):
                break
        return found[::-1]

    def _is_stray_phrase(self, row: Row) -> bool:
        """Whether a line has several words, the wrong number of cells, and nothing that fits a column."""
        has_wrong_width = len(row) < self.width or any(row[self._row_width :])
        if self.width == 1 or not has_wrong_width or word_count(" ".join(row)) < 2:
            return False
        return not self._fits(row, self.leftmost)

    def _is_foreign(self, row: Row) -> bool:
        """Whether a row starts with a word that its column does not have, and has nothing else that a row might."""
        if self.width == 1 or len(row) <= self.leftmost or self._fits(row, self.leftmost):
            return False
        likeness = self._profile[self.leftmost].likeness(row[self.leftmost])
        others = (position for position, cell in enumerate(row) if cell and position != self.leftmost)
        is_new = likeness in (Likeness.NEW_CATEGORY, Likeness.WORD_AMONG_FIGURES)
        return is_new and all(self._profile[position].holds_figures for position in others)

    def _is_totals(self, row: Row) -> bool:
        """Whether a row is a label such as Total and then numbers, one as large as the first rows' sum."""
        row = row[: self.leftmost + _SAMPLED_CELLS]
        filled = [position for position, cell in enumerate(row) if cell]
        if len(filled) < 2 or not _TOTAL.fullmatch(row[filled[0]]):
            return False
        label, *figures = filled
        above = [other for other in self._first_rows if other != row]
        if row[label] in column_of(above, label) or any(row[position][0].isalpha() for position in figures):
            return False
        return any(
            _is_sum(row[position], column_of(above, position), decimal)
            for position in figures
            for decimal in ".,"
        )


def _before_footnotes(rows: Sequence[Row]) -> Sequence[Row]:
    """In a short file the first rows reach to the end, where what is set apart must not count as usual."""
    last_indexes = range(max(_ROWS_TO_KNOW_NAMES, len(rows) - _FOOTNOTE_ROWS - 1), len(rows))
    return rows[: next((index for index in last_indexes if not any(rows[index])), None)]


def _is_sum(cell: str, first_cells: list[str], decimal: str) -> bool:
    """Whether a cell could be the sum of a column that starts with these cells."""
    values = numbers.read(cells.trimmed(pa.array([cell, *first_cells], pa.string())), decimal)
    total, parts = values[0].as_py(), values[1:]
    if total is None or pc.not_equal(parts, 0).true_count < 2:
        return False
    subtotal = pc.sum(parts).as_py()
    if pc.min(parts).as_py() < 0:
        return abs(total - subtotal) <= _ROUNDING * abs(subtotal)
    return total >= (1 - _ROUNDING) * subtotal
