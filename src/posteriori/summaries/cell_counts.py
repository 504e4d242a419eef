"""The weight of each class in each category, bin or cell of a grid."""

from collections.abc import Mapping, Sequence
from itertools import compress
from typing import Annotated, Any

import numpy as np

from posteriori.data.labels import LabelledBatch
from posteriori.data.sources.table import TILE_CELLS
from posteriori.encoding.cells import FIRST, MISSING, UNSEEN, Bins, Cells, Levels
from posteriori.runtime import limits
from posteriori.runtime.errors import LimitError
from posteriori.runtime.jit import kernel
from posteriori.runtime.records import Array, Names, offsets_of
from posteriori.summaries.summary import NotLearnt, Summary, check_size, remainder

_DIRECT_COUNTS = 2**22  # the most counts to set aside for whole numbers that may not occur
_FEWEST_ROWS = 2048  # in a tile, so that each column's overhead is spread over many
_STRIP = 64  # columns whose counts stay in the cache together


class CellCounts(Summary):
    """The weight of each class's rows in each cell. Every row is in one cell of each term."""

    weighted_fields = ("counts",)

    cells: Cells
    counts: Annotated[Array, "classes cells"]

    @property
    def columns(self) -> Names:
        return self.cells.columns

    @property
    def levels(self) -> Sequence[Sequence[Any]]:
        """The categories of each column, if the cells are categories."""
        assert isinstance(self.cells, Levels)
        return self.cells.levels

    @property
    def numbers(self) -> Names:
        return self.columns if isinstance(self.cells, Bins) else ()

    def sizes(self) -> Mapping[str, int]:
        return {"cells": int(self.cells.offsets[-1])}

    @classmethod
    def of(cls, rows: LabelledBatch, cells: Cells) -> "CellCounts":
        """Count into cells that are fixed beforehand."""
        rows = rows.weighed_only()
        counts = zero_counts(cells, len(rows.classes))
        height = max(_FEWEST_ROWS, 2 * TILE_CELLS // len(cells.widths))
        for top in range(0, len(rows.table), height):
            run = slice(top, top + height)
            codes = cells.codes(rows.table.slice(run.start, run.stop))
            count_codes(codes, rows.labels[run], rows.weights[run], cells.offsets, counts)
        return cls(cells, counts)

    @classmethod
    def of_categories(cls, rows: LabelledBatch, columns: Names, *, gaps: bool = False) -> "CellCounts":
        """Count the categories that the rows turn out to hold. ``gaps`` is as in ``occupied``."""
        class_count = len(rows.classes)
        levels: list[Sequence[Any]] = []
        blocks = []
        cell_count = 0
        for codes, more_levels in rows.table.categories(columns, _DIRECT_COUNTS // class_count):
            levels += more_levels
            offsets = offsets_of([len(of_column) + FIRST for of_column in more_levels])
            cell_count += int(offsets[-1])
            if _may_be_too_large(cell_count, class_count):
                _check_size(Levels(columns[: len(levels)], levels), class_count)
            blocks.append(np.zeros((class_count, offsets[-1])))
            count_codes(codes, rows.labels, rows.weights, offsets + FIRST, blocks[-1])
        counts = blocks[0] if len(blocks) == 1 else np.concatenate(blocks, axis=1)
        return cls(Levels(columns, levels), counts).occupied(gaps=gaps)

    def of_columns(self, columns: Names) -> "CellCounts":
        """The counts of some of the columns of categories."""
        terms = [self.columns.index(name) for name in columns]
        levels = Levels(tuple(columns), [self.cells.labels(term) for term in terms])
        return CellCounts(levels, np.hstack([self.of_term(term) for term in terms]))

    def of_term(self, term: int) -> Array:
        """The counts of all the cells of one term, those of unseen and missing values first."""
        return self.counts[:, self.cells.offsets[term] : self.cells.offsets[term + 1]]

    def occurs(self) -> Array:
        """Which cells have any weight."""
        return np.asarray(self.counts.any(axis=0))

    def occupied(self, *, gaps: bool = False) -> "CellCounts":
        """Without the levels that have no weight. With ``gaps``, codes below one that has are allowed to stay."""
        cells = self.cells
        starts = cells.offsets[:-1]
        is_kept = self.occurs()
        is_kept[starts + UNSEEN] = is_kept[starts + MISSING] = True
        if is_kept.all():
            return self
        kept_counts = np.add.reduceat(is_kept, starts, dtype=np.int64) - FIRST
        last_kept = np.maximum.reduceat(np.arange(len(is_kept)) * is_kept, starts)
        ends = last_kept + 1 - FIRST - starts
        levels = list(self.levels)
        for term, (kept_count, end) in enumerate(zip(kept_counts.tolist(), ends.tolist(), strict=True)):
            if kept_count == end:  # only the last ones go, so a range stays a range
                levels[term] = levels[term][:end]
            elif gaps and isinstance(levels[term], range):
                levels[term] = range(end)
                is_kept[cells.span(term)][:end] = True
            else:
                levels[term] = list(compress(levels[term], is_kept[cells.span(term)].tolist()))
        return CellCounts(Levels(self.columns, levels), self.counts.compress(is_kept, axis=1))

    def among(self, positions: Array, class_count: int) -> "CellCounts":
        _check_size(self.cells, class_count)
        return super().among(positions, class_count)

    def merge(self, other: "CellCounts") -> "CellCounts":
        if self.cells is other.cells:
            return CellCounts(self.cells, self.counts + other.counts)
        cells, counts, places = self._with_room_for(other)
        counts[:, places] += other.counts
        return CellCounts(cells, counts)

    def subtract(self, other: "CellCounts") -> "CellCounts":
        cells, counts, places = self._with_room_for(other)
        counts[:, places] = remainder(counts[:, places], other.counts)
        if counts.min() < 0:
            term = np.searchsorted(cells.offsets, (counts < 0).any(axis=0).argmax(), "right") - 1
            raise NotLearnt.in_column(cells.terms[int(term)][0])
        levels_come_from_rows = isinstance(cells, Levels) and self.cells is not other.cells
        return CellCounts(cells, counts).occupied() if levels_come_from_rows else CellCounts(cells, counts)

    def _with_room_for(self, other: "CellCounts") -> tuple[Cells, Array, Array | slice]:
        """The cells of both, a copy of these counts among them, and the places of the other's cells."""
        cells, places, other_places = self.cells.united(other.cells)
        counts = zero_counts(cells, len(self.counts))
        counts[:, places] = self.counts
        return cells, counts, other_places


def zero_counts(cells: Cells, class_count: int) -> Array:
    """An empty table of counts, unless it would be too large."""
    _check_size(cells, class_count)
    return np.zeros((class_count, cells.offsets[-1]))


def _may_be_too_large(cell_count: int, class_count: int) -> bool:
    return cell_count > limits.CATEGORIES or 8 * cell_count * class_count > limits.SUMMARY_BYTES


def _check_size(cells: Cells, class_count: int) -> None:
    cell_count = int(cells.offsets[-1])
    if not _may_be_too_large(cell_count, class_count):
        return
    widest = cells.terms[int(cells.widths.argmax())][0]
    level_count = int(cells.widths.max()) - FIRST
    if level_count > limits.CATEGORIES:
        raise LimitError(
            f"Column {widest!r} has more than {limits.CATEGORIES:,} categories, which is the limit. "
            "If it is an identifier, leave it out; otherwise group its values."
        )
    check_size(
        cell_count * class_count,
        f"Counting {cell_count - FIRST * len(cells.widths):,} categories in each of {class_count:,} classes",
        f"Column {widest!r} has the most, {level_count:,}: leave it out, or group its values or the classes.",
    )


@kernel
def count_codes(codes: Array, labels: Array, weights: Array, offsets: Array, counts: Array) -> None:
    """Add each row's weight at ``offsets[column] + code``. A negative or NaN code goes just before the offset."""
    for left in range(0, codes.shape[1], _STRIP):
        right = min(left + _STRIP, codes.shape[1])
        for row in range(len(codes)):
            class_counts, weight = counts[labels[row]], weights[row]
            # Unsigned indices spare Numba its test for negative ones.
            for column in range(np.uint64(left), np.uint64(right)):
                code = codes[row, column]
                cell = offsets[column] + (int(code) if code >= 0 else MISSING - FIRST)
                class_counts[np.uint64(cell)] += weight
