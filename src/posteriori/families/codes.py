"""Categories as scikit-learn's CategoricalNB takes them: every code up to the largest one counts."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from posteriori.data.labels import LabelledBatch
from posteriori.encoding.cells import MISSING, Levels
from posteriori.evidence.lookup import Lookup
from posteriori.families.categorical import Categorical, level_order, smoothed_frequencies
from posteriori.families.context import Classes
from posteriori.families.family import Block
from posteriori.summaries.cell_counts import CellCounts, zero_counts
from posteriori.summaries.running_categories import RunningCategories

# Whole numbers are codes if they stay small, or leave few gaps. Otherwise they are names, as postal codes are.
_SMALL_CODES = 10_000
_CODES_A_LEVEL = 16


class Codes(Categorical):
    """Smooths over every code up to the largest, and over at least ``min_categories`` of them."""

    def __init__(self, alpha: float = 1, min_categories: Any = None) -> None:
        self.alpha = alpha
        self.min_categories: ArrayLike | None = min_categories

    def summarise(self, rows: LabelledBatch, block: Block) -> CellCounts:
        return CellCounts.of_categories(rows, block.columns, gaps=True)

    def estimate(self, summary: CellCounts, classes: Classes) -> Lookup:
        return smoothed_frequencies(self._completed(summary), classes, self.alpha)

    def running(self, summary: CellCounts) -> RunningCategories:
        return RunningCategories(self._completed(summary), codes=True)

    def _completed(self, summary: CellCounts) -> CellCounts:
        """With the levels of each column in order, and every code among them."""
        starts = summary.cells.offsets[:-1]
        occurs = summary.occurs()
        occurs[starts + MISSING] = False
        occurring = np.add.reduceat(occurs, starts, dtype=int).tolist()
        code_counts = list(map(_code_count, summary.levels, occurring))
        if None in code_counts:
            summary = summary.occupied()  # gaps were kept for codes, which some turned out not to be
        fewest = self._fewest(len(summary.columns))
        completed = [
            sorted(levels, key=level_order) if count is None else range(max(least, count))
            for levels, count, least in zip(summary.levels, code_counts, fewest, strict=True)
        ]
        if completed == summary.levels:
            return summary
        cells = Levels(summary.columns, completed)
        return CellCounts(cells, zero_counts(cells, len(summary.counts))).merge(summary)

    def _fewest(self, column_count: int) -> list[int]:
        if self.min_categories is None:
            return [1] * column_count
        fewest = np.asarray(self.min_categories)
        is_sound = fewest.dtype.kind in "iu" and fewest.shape in ((), (column_count,)) and fewest.min() > 0
        self._require("min_categories", is_sound, "a positive whole number, or one for each column")
        return np.broadcast_to(fewest, column_count).tolist()


def _code_count(levels: Sequence[Any], occurring: int) -> int | None:
    """How many codes the levels imply, or None if they are not codes."""
    if isinstance(levels, range):
        count = len(levels)
    elif all(not isinstance(level, str) and level >= 0 and level == int(level) for level in levels):
        count = int(max(levels, default=0)) + 1
    else:
        return None
    return count if count <= max(_SMALL_CODES, _CODES_A_LEVEL * occurring) else None
