"""The sample's columns as ranks, which no choice of units can change, and cutting them into cells."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from posteriori.data.parsing import columns as cells
from posteriori.data.sources.table import LARGEST, TILE_CELLS, Table
from posteriori.encoding.cells import FIRST, MISSING, UNSEEN, Bins, Levels
from posteriori.runtime.records import Array, Name, Names

_WIDEST_TIE = 1 / 8  # of the rank axis, so that a column of mostly zeros keeps detail in the rest


class Cut(NamedTuple):
    """A column in cells: its edges or its levels, and the cell of each row."""

    name: Name
    marks: Any
    codes: Array
    width: int


class Ranked(NamedTuple):
    name: Name
    is_number: bool
    values: Array  # distinct, in rising order
    ranks: Array  # each row's position in values plus 1, or 0 for a blank
    weight: Array  # of each value

    @classmethod
    def of(cls, name: Name, is_number: bool, values: Array, ranks: Array, weights: Array) -> "Ranked":
        return cls(name, is_number, values, ranks, np.bincount(ranks, weights, len(values) + 1)[1:])

    def over(self, rows: Array, weights: Array) -> "Ranked":
        return self.of(self.name, self.is_number, self.values, self.ranks[rows], weights)

    def cut(self, most: int, least_weight: float = 0) -> Cut:
        """Into at most ``most`` ranges of about equal weight, or the ``most`` commonest levels."""
        cell = np.full(len(self.values) + 1, UNSEEN, np.int32)
        cell[0] = MISSING
        if self.is_number:
            after = self._breaks(most)
            low, high = self.values[after], self.values[after + 1]
            # Just off the middle, where a new whole number could fall to either side by rounding.
            marks = np.maximum(low + 0.49999999 * (high - low), np.nextafter(low, np.inf))
            cell[1:] = np.repeat(
                np.arange(len(after) + 1) + FIRST, np.diff([-1, *after, len(self.values) - 1])
            )
            return Cut(self.name, marks, cell[self.ranks], len(marks) + 1 + FIRST)
        kept = np.sort(np.argsort(-self.weight, kind="stable")[:most])
        kept = kept[self.weight[kept] >= least_weight]
        cell[kept + 1] = np.arange(len(kept)) + FIRST
        return Cut(self.name, self.values[kept].tolist(), cell[self.ranks], len(kept) + FIRST)

    def _breaks(self, most: int) -> Array:
        """The positions of the values that end a range, except the last."""
        if len(self.values) <= max(1, most // 3):
            return np.arange(len(self.values) - 1)
        return np.flatnonzero(np.diff((rank_axis(self.weight) * most + 1e-9).astype(np.int64)))


def rank_axis(weight: Array) -> Array:
    """The mid-rank, from 0 to 1, of values with these weights along the last axis."""
    for _ in range(3):
        weight = np.minimum(weight, _WIDEST_TIE * weight.sum(axis=-1, keepdims=True))
    below = np.cumsum(weight, axis=-1)
    return (below - weight / 2) / (below[..., -1:] + 1e-30)


def ranked_columns(table: Table, numbers: Names, categories: Names, weights: Array) -> Iterator[Ranked]:
    width = max(1, 4 * TILE_CELLS // len(table))
    for left in range(0, len(numbers), width):
        strip = numbers[left : left + width]
        for name, column in zip(strip, np.ascontiguousarray(table.gather(strip).T), strict=True):
            values, places = np.unique(column, return_inverse=True)
            known = len(values) - int(np.isnan(values[-1]))
            if known and max(-values[0], values[known - 1]) > LARGEST:
                table.check_numbers([name])
            yield Ranked.of(name, True, values[:known], np.where(places < known, places + 1, 0), weights)
    for name in categories:
        codes, levels = cells.categories_of(table.column(name))
        occurring = np.flatnonzero(np.bincount(codes.astype(np.intp) + 1, minlength=1)[1:]).tolist()
        order = sorted(occurring, key=lambda at: (isinstance(levels[at], str), levels[at]))
        rank = np.zeros(len(levels) + 1, np.int64)
        rank[order] = np.arange(len(order)) + 1
        yield Ranked.of(name, False, np.array(levels, object)[order], rank[codes], weights)


def association(column: Ranked, labels: Array, weights: Array, classes: int) -> float:
    """Pearson's chi-square between the class and the column's cells, as a z-score."""
    cut = column.cut(4 if column.is_number else 50)
    counts = np.bincount(cut.codes * classes + labels, weights, cut.width * classes).reshape(-1, classes)
    counts = counts[counts.any(axis=1)]
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    freedom = (len(counts) - 1) * (classes - 1)
    return (
        float((((counts - expected) ** 2 / expected).sum() - freedom) / np.sqrt(2 * freedom))
        if freedom
        else -np.inf
    )


def bins_of(cuts: Sequence[Cut]) -> Bins:
    return Bins.of(tuple(cut.name for cut in cuts), [cut.marks for cut in cuts])


def levels_of(cuts: Sequence[Cut]) -> Levels:
    return Levels(tuple(cut.name for cut in cuts), [cut.marks for cut in cuts])


def codes_of(cuts: Sequence[Cut]) -> Array:
    """Of shape (columns, rows)."""
    return np.array([cut.codes for cut in cuts])
