"""The weight of each class in each category, bin or cell of a grid."""

from collections.abc import Mapping, Sequence
from itertools import compress
from typing import Annotated, Any

import numpy as np

from posteriori.data.labels import LabelledBatch
from posteriori.data.sources.table import TILE_CELLS
from posteriori.encoding.cells import FIRST, MISSING, UNSEEN, Cells, Levels
from posteriori.runtime import limits
from posteriori.runtime.errors import LimitError
from posteriori.runtime.jit import kernel
from posteriori.runtime.records import Array, Names, offsets_of
from posteriori.summaries.summary import Summary

_DIRECT_COUNTS = 2**22  # the most counts to set aside for whole numbers that may not occur


class CellCounts(Summary):
    cells: Cells
    counts: Annotated[Array, "classes cells"]

    @property
    def columns(self) -> Names:
        return self.cells.columns

    def sizes(self) -> Mapping[str, int]:
        return {"cells": int(self.cells.offsets[-1])}

    @classmethod
    def of(cls, rows: LabelledBatch, cells: Cells) -> "CellCounts":
        """Count into cells that are fixed beforehand."""
        rows = rows.weighed_only()
        counts = np.zeros((len(rows.classes), cells.offsets[-1]))
        height = max(2048, 2 * TILE_CELLS // len(cells.widths))
        for top in range(0, len(rows.table), height):
            at = slice(top, top + height)
            count_codes(
                cells.codes(rows.table.slice(top, at.stop)),
                rows.labels[at],
                rows.weights[at],
                cells.offsets,
                counts,
            )
        return cls(cells, counts)

    @classmethod
    def of_categories(cls, rows: LabelledBatch, columns: Names, *, gaps: bool = False) -> "CellCounts":
        """Count the categories that the rows turn out to hold. ``gaps`` is as in ``occupied``."""
        levels: list[Sequence[Any]] = []
        blocks = []
        for codes, own in rows.table.categories(columns, _DIRECT_COUNTS // len(rows.classes)):
            offsets = offsets_of([len(values) + FIRST for values in own])
            blocks.append(np.zeros((len(rows.classes), offsets[-1])))
            count_codes(codes, rows.labels, rows.weights, offsets + FIRST, blocks[-1])
            levels += own
        counts = blocks[0] if len(blocks) == 1 else np.concatenate(blocks, axis=1)
        return cls(Levels(columns, levels), counts).occupied(gaps=gaps)._within_limit()

    def of_columns(self, columns: Names) -> "CellCounts":
        """The counts of some of the columns of categories."""
        cells, terms = self.cells, [self.columns.index(name) for name in columns]
        counts = np.hstack([self.counts[:, cells.offsets[term] : cells.offsets[term + 1]] for term in terms])
        return CellCounts(Levels(tuple(columns), [cells.labels(term) for term in terms]), counts)

    def occurs(self) -> Array:
        """Which cells have any weight."""
        return np.asarray(self.counts.any(axis=0))

    def occupied(self, *, gaps: bool = False) -> "CellCounts":
        """Without the levels that have no weight. With ``gaps``, codes below one that has are allowed to stay."""
        cells: Any = self.cells
        kept, starts = self.occurs(), cells.offsets[:-1]
        kept[starts + UNSEEN] = kept[starts + MISSING] = True
        if kept.all():
            return self
        counts = np.add.reduceat(kept, starts, dtype=np.int64) - FIRST
        ends = np.maximum.reduceat(np.arange(len(kept)) * kept, starts) + 1 - FIRST - starts
        levels = list(cells.levels)
        for term, (count, end) in enumerate(zip(counts.tolist(), ends.tolist(), strict=True)):
            if count == end:
                levels[term] = levels[term][:end]
            elif gaps and isinstance(levels[term], range):
                levels[term] = range(end)
                kept[cells.span(term)][:end] = True
            else:
                levels[term] = list(compress(levels[term], kept[cells.span(term)].tolist()))
        return CellCounts(Levels(self.columns, levels), self.counts.compress(kept, axis=1))

    def merge(self, other: "CellCounts") -> "CellCounts":
        if self.cells is other.cells:
            return CellCounts(self.cells, self.counts + other.counts)
        cells, mine, theirs = self.cells.united(other.cells)
        counts = np.zeros((len(self.counts), cells.offsets[-1]))
        counts[:, mine] = self.counts
        counts[:, theirs] += other.counts
        return CellCounts(cells, counts)._within_limit()

    def _within_limit(self) -> "CellCounts":
        if self.cells.offsets[-1] > limits.CATEGORIES and self.cells.widths.max() - FIRST > limits.CATEGORIES:
            raise LimitError(
                f"Column {self.columns[int(self.cells.widths.argmax())]!r} has more than {limits.CATEGORIES:,} "
                "categories, which is the limit. If it is an identifier, leave it out; otherwise group its values."
            )
        return self


@kernel
def count_codes(codes: Array, labels: Array, weights: Array, offsets: Array, counts: Array) -> None:
    """Add each row's weight at ``offsets[column] + code``. A negative or NaN code goes just before the offset."""
    # A strip of columns at a time, so that the counts in use stay in the cache.
    for left in range(0, codes.shape[1], 64):
        for row in range(len(codes)):
            own, weight = counts[labels[row]], weights[row]
            for column in range(np.uint64(left), np.uint64(min(left + 64, codes.shape[1]))):
                code = codes[row, column]
                own[np.uint64(offsets[column] + (int(code) if code >= 0 else MISSING - FIRST))] += weight
