"""Running counts of categories, for the Categorical family."""

from math import log
from typing import Any

import numpy as np

from posteriori.data.parsing.inference import MANY_VALUES, are_sentences
from posteriori.data.sources.table import Table
from posteriori.encoding.aliases import TRUTHS, twin_of
from posteriori.encoding.cells import FIRST, MISSING, Levels
from posteriori.engine.online.running import Running
from posteriori.families.categorical import Categorical, Codes
from posteriori.runtime import limits
from posteriori.runtime.records import Array
from posteriori.summaries.cell_counts import CellCounts


class _Column:
    """The counts of one column: those it started with, which stay as they are, and those added since."""

    def __init__(self, summary: CellCounts, term: int) -> None:
        cells: Any = summary.cells
        self.cell_of = cells.finders[term].by_value
        self.holds_codes = isinstance(cells.levels[term], range)
        self.settled = summary.counts[:, cells.offsets[term] : cells.offsets[term + 1]].T
        self.recent: dict[Any, list[float]] = {}  # None stands for a blank
        self.level_count = len(cells.levels[term])
        self.known = self.settled[FIRST:].sum(axis=0).tolist()  # the weight of each class's values

    def has(self, level: Any) -> bool:
        return level in self.cell_of or level in self.recent

    def add(self, level: Any, label: int, weight: float) -> None:
        if level not in self.recent:
            self.level_count += level not in self.cell_of
            self.recent[level] = [0.0] * len(self.known)
        self.recent[level][label] += weight
        if level is not None:
            self.known[label] += weight

    def counts(self, level: Any) -> list[float]:
        if level not in self.cell_of:
            return self.recent[level]
        counts = self.settled[self.cell_of[level]].tolist()
        return (
            [sum(both) for both in zip(counts, self.recent[level], strict=True)]
            if level in self.recent
            else counts
        )

    def recent_counts(self) -> tuple[list[Any], Array]:
        """The levels that rows were added to, and the counts of their cells."""
        levels = [level for level in self.recent if level is not None]
        counts = np.zeros((FIRST + len(levels), len(self.known)))
        counts[MISSING] = self.recent.get(None, 0.0)
        if levels:
            counts[FIRST:] = [self.recent[level] for level in levels]
        return levels, counts.T


def _may_be_alias(level: Any, column: _Column) -> bool:
    return level in TRUTHS or level in column.cell_of.aliases or str(level) != str(level).strip(" ")


class RunningCategories(Running):
    def __init__(self, family: Categorical, summary: CellCounts) -> None:
        self.alpha, self.first_summary = family.alpha, summary
        self.reads_codes = isinstance(family, Codes)
        counted = family.completed(summary) if isinstance(family, Codes) else summary
        self.columns = [_Column(counted, term) for term in range(len(summary.columns))]

    def read(self, row: Table) -> list[Any] | None:
        levels = row.row_categories(self.first_summary.columns)
        return levels if all(map(self._can_take, self.columns, levels)) else None

    def _can_take(self, column: _Column, level: Any) -> bool:
        if column.has(level):
            return True
        if self.reads_codes and (column.holds_codes or not isinstance(level, str)):
            return False  # it could change which codes count
        if column.level_count <= 2 * MANY_VALUES and isinstance(level, str) and are_sentences([level]):
            return False  # the column could prove to be text
        return level not in (np.inf, -np.inf) and column.level_count < limits.CATEGORIES

    def add(self, reading: list[Any], label: int, weight: float) -> None:
        for column, level in zip(self.columns, reading, strict=True):
            column.add(level, label, weight)

    def add_evidence(self, row: Table, scores: Array) -> bool:
        alpha, sums = self.alpha, [0.0] * len(scores)
        for column, level in zip(self.columns, row.row_categories(self.first_summary.columns), strict=True):
            may_be_identifier = not self.reads_codes and sum(column.known) == column.level_count
            if not alpha or not all(column.known) or may_be_identifier or level in (np.inf, -np.inf):
                return False
            if not column.has(level) and _may_be_alias(level, column):
                return False
            level = level if column.has(level) else twin_of(level)
            if level is not None and column.has(level):
                for label, count in enumerate(column.counts(level)):
                    sums[label] += log((count + alpha) / (column.known[label] + alpha * column.level_count))
        scores += sums
        return True

    def summary(self) -> CellCounts:
        levels, counts = zip(*(column.recent_counts() for column in self.columns), strict=True)
        recent = CellCounts(Levels(self.first_summary.columns, list(levels)), np.concatenate(counts, axis=1))
        return self.first_summary.merge(recent)
