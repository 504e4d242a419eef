"""Counts of categories that change in place."""

from math import inf
from typing import Any

import numpy as np

from posteriori.data.parsing.cells import TRUTHS
from posteriori.data.parsing.prose import MANY_VALUES, are_sentences
from posteriori.data.sources.table import Table
from posteriori.encoding.aliases import twin_of
from posteriori.encoding.cells import FIRST, UNSEEN, Levels
from posteriori.runtime import limits
from posteriori.runtime.records import Array, Name
from posteriori.summaries.cell_counts import CellCounts
from posteriori.summaries.running import RunningSummary
from posteriori.summaries.summary import ROUNDING

Level = Any  # None stands for a missing value


class RunningColumn:
    """The counts of one column. Those of a level are copied to a list when a row first touches it."""

    def __init__(self, summary: CellCounts, term: int, *, codes: bool) -> None:
        assert isinstance(summary.cells, Levels)
        self.name = summary.columns[term]
        self.levels = summary.cells.levels[term]
        self.cell_of = summary.cells.finders[term].by_value
        self.first_counts = summary.of_term(term).T
        self.touched: dict[Level, list[float]] = {}
        self.level_count = len(self.levels)
        self.known: list[float] = (
            self.first_counts[FIRST:].sum(axis=0).tolist()
        )  # each class's weight of values
        self._codes = codes
        self._holds_strings = len(self.levels) > 0 and isinstance(self.levels[0], str)
        self._new_spellings: set[str] = set()
        self._forgotten: set[Level] = set()

    def counts(self, level: Level) -> list[float] | None:
        """The weight of a level in each class, or None if the column has no level spelt exactly so."""
        if level not in self.touched and level in self.cell_of:
            self.touched[level] = self.first_counts[self.cell_of[level]].tolist()
        return None if level in self._forgotten else self.touched.get(level)

    def may_be_respelt(self, value: Level) -> bool:
        """Whether a value that is no level might be another spelling of one."""
        spelling = _loose_spelling(value)
        return self.cell_of[value] != UNSEEN or spelling in self._new_spellings or spelling in TRUTHS

    def needs_no_parsing(self, value: Level) -> bool:
        """Whether a new value is a level just as it is, as plain strings are in a column of strings."""
        return self._holds_strings and type(value) is str and value != ""

    def _is_code(self, level: Level) -> bool:
        """Whether this level's coming or going could change which codes count."""
        return self._codes and (isinstance(self.levels, range) or not isinstance(level, str))

    def can_take(self, level: Level, label: int, weight: float) -> bool:
        counts = self.counts(level)
        if weight < 0:
            is_held = counts is not None and counts[label] * (1 + ROUNDING) + weight >= 0
            return is_held and not (self._is_code(level) and sum(counts or ()) + 2 * weight < 0)
        if counts is not None:
            return True
        if self._is_code(level):
            return False
        if self.level_count <= 2 * MANY_VALUES and isinstance(level, str) and are_sentences([level]):
            return False  # the column could prove to be text
        if self.level_count.bit_count() == 1 and self.level_count > max(MANY_VALUES, sum(self.known) / 2):
            return False  # each time that its levels double, it is judged whether it is an identifier
        has_room = 8 * self.level_count * len(self.known) < limits.SUMMARY_BYTES
        return has_room and self.level_count < limits.CATEGORIES and level not in (inf, -inf)

    def add(self, level: Level, label: int, weight: float) -> None:
        counts = self.touched.get(level)
        if counts is None or level in self._forgotten:
            counts = self.touched[level] = [0.0] * len(self.known)
            self._forgotten.discard(level)
            self._new_spellings.add(_loose_spelling(level))
            self.level_count += 1
        counts[label] += weight
        if level is not None:
            self.known[label] += weight
        if weight < 0 and counts[label] <= -weight * ROUNDING:
            counts[label] = 0.0
            if self.known[label] <= -weight * ROUNDING:
                self.known[label] = 0.0
            if level is not None and not any(counts):
                self._forgotten.add(level)
                self.level_count -= 1

    def frozen(self) -> tuple[Any, Array]:
        """The levels, and the counts of their cells in the shape (cells, classes)."""
        new_levels = [level for level in self.touched if level not in self.cell_of]
        old_levels = [level for level in self.touched if level in self.cell_of]
        counts = np.vstack([self.first_counts, *(self.touched[level] for level in new_levels)])
        if old_levels:
            counts[[self.cell_of[level] for level in old_levels]] = [
                self.touched[level] for level in old_levels
            ]
        return ([*self.levels, *new_levels] if new_levels else self.levels), counts


def _loose_spelling(value: Level) -> str:
    """The same for any two spellings of one category, and perhaps for some that are not."""
    text = value if isinstance(value, str) else str(twin_of(value))
    return text.strip().lower().lstrip("+0").removesuffix(".0") if text.isascii() else ""


class RunningCategories(RunningSummary):
    """With ``codes``, the levels stand for every code up to the largest, so rows may not add or remove any."""

    def __init__(self, summary: CellCounts, *, codes: bool = False) -> None:
        self.names = summary.columns
        self.columns = [RunningColumn(summary, term, codes=codes) for term in range(len(self.names))]
        self._codes = codes

    def read(self, row: Table, label: int, weight: float) -> list[Level] | None:
        levels = row.row_categories(self.names)
        for column, level in zip(self.columns, levels, strict=True):
            if not column.can_take(level, label, weight):
                return None
        return levels

    def read_cells(self, cells: dict[Name, Any], label: int, weight: float) -> list[Level] | None:
        levels = []
        for column in self.columns:
            level = cells.get(column.name)
            if type(level) not in (str, int, bool):
                return None
            if weight < 0 or level not in column.touched:
                is_as_parsed = column.counts(level) is not None or column.needs_no_parsing(level)
                if not is_as_parsed or not column.can_take(level, label, weight):
                    return None
            levels.append(level)
        return levels

    def add(self, reading: list[Level], label: int, weight: float) -> None:
        for position, column in enumerate(self.columns):
            column.add(reading[position], label, weight)

    def frozen(self) -> CellCounts:
        levels, counts = zip(*(column.frozen() for column in self.columns), strict=True)
        summary = CellCounts(Levels(self.names, list(levels)), np.vstack(counts).T.copy())
        return summary.occupied(gaps=self._codes)
