"""The sample's columns as ranks, which no choice of units can change, and cutting them into cells."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from posteriori.data.parsing import columns as cells
from posteriori.data.sources.table import LARGEST, TILE_CELLS, Table
from posteriori.encoding.calendar import CYCLES, DAY, CalendarBins
from posteriori.encoding.cells import FIRST, MISSING, UNSEEN, Bins, Cells, Levels
from posteriori.runtime.records import Array, Name, Names

# The forms of a feature. The others are the keys of CYCLES.
NUMBER, CATEGORY, DATE = "number", "category", "date"

_WIDEST_TIE = 1 / 8  # of the rank axis, so that a column of mostly zeros keeps detail in the rest
_NEARLY_HALF = 0.49999999  # an edge at the very middle could be a new whole number, which rounding would tip
_DATE_MARGIN = 0.5 / DAY  # half a second, which is far more than any route's rounding
# Times of day and durations are counted in days too. Few of them reach this, and few columns of dates stay
# within it of 1970.
_LONGEST_DURATION = 1000


class Cut(NamedTuple):
    """A feature in cells."""

    feature: "Feature"
    marks: Any  # the edges of its ranges, or its levels
    codes: Array  # the cell of each row
    width: int  # the number of cells


@dataclass(frozen=True, eq=False)
class Feature:
    """A column, or one part of a column of dates, as ranks."""

    name: Name
    form: str
    values: Array  # distinct, in rising order
    ranks: Array  # each row's position in values plus 1, or 0 where it is missing
    row_weights: Array

    @cached_property
    def weight(self) -> Array:
        """Of each value."""
        return np.bincount(self.ranks, self.row_weights, len(self.values) + 1)[1:]

    @property
    def is_ordered(self) -> bool:
        return self.form != CATEGORY

    @property
    def varies(self) -> bool:
        has_missing = not self.ranks.all()
        return len(self.values) + has_missing > 1

    def of_rows(self, rows: Array, weights: Array) -> "Feature":
        return replace(self, ranks=self.ranks[rows], row_weights=weights)

    def cut(self, most: int, least_weight: float = 0) -> Cut:
        """Into at most ``most`` ranges of about equal weight, or the ``most`` commonest levels.

        A date also gets an empty range at each end, for the dates before and after those of training.
        """
        cell_of_rank = np.full(len(self.values) + 1, UNSEEN, np.int32)
        cell_of_rank[0] = MISSING
        if not self.is_ordered:
            commonest = np.sort(np.argsort(-self.weight, kind="stable")[:most])
            kept = commonest[self.weight[commonest] >= least_weight]
            cell_of_rank[kept + 1] = np.arange(len(kept)) + FIRST
            return Cut(self, self.values[kept].tolist(), cell_of_rank.take(self.ranks), len(kept) + FIRST)

        last_values = self._range_ends(most)
        below, above = self.values[last_values], self.values[last_values + 1]
        edges = np.maximum(below + _NEARLY_HALF * (above - below), np.nextafter(below, np.inf))
        values_in_range = np.diff(last_values, prepend=-1, append=len(self.values) - 1)
        cell_of_rank[1:] = np.repeat(np.arange(len(edges) + 1) + FIRST, values_in_range)
        if self.form == DATE:
            edges = np.concatenate([self.values[:1] - _DATE_MARGIN, edges, self.values[-1:] + _DATE_MARGIN])
            cell_of_rank[1:] += 1
        return Cut(self, edges, cell_of_rank.take(self.ranks), len(edges) + 1 + FIRST)

    def _range_ends(self, most: int) -> Array:
        """The positions of the values that end a range, except the last."""
        if len(self.values) <= max(1, most // 3):
            return np.arange(len(self.values) - 1)  # each value can have a range to itself
        range_of_value = (self.mid_ranks * most + 1e-9).astype(np.int64)
        return np.flatnonzero(np.diff(range_of_value))

    @cached_property
    def mid_ranks(self) -> Array:
        """Of each value."""
        return rank_axis(self.weight)


def rank_axis(weight: Array) -> Array:
    """The mid-rank, from 0 to 1, of values with these weights along the last axis."""
    for _ in range(3):  # capping a tie lowers the total, and so the cap
        weight = np.minimum(weight, _WIDEST_TIE * weight.sum(axis=-1, keepdims=True))
    up_to = np.cumsum(weight, axis=-1)
    return (up_to - weight / 2) / (up_to[..., -1:] + 1e-30)


def features_of(
    table: Table, numbers: Names, dates: Names, categories: Names, weights: Array
) -> Iterator[Feature]:
    """One at a time, so that a caller can drop most of a very wide table's. ``dates`` are among ``numbers``."""
    strip_width = max(1, 4 * TILE_CELLS // len(table))
    for left in range(0, len(numbers), strip_width):
        names = numbers[left : left + strip_width]
        for name, column in zip(names, np.ascontiguousarray(table.gather(names).T), strict=True):
            feature = _ranked(name, NUMBER, column, weights)
            farthest = np.abs(feature.values[[0, -1]]).max() if len(feature.values) else 0
            if farthest > LARGEST:
                table.check_numbers([name])
            if name in dates and farthest > _LONGEST_DURATION:
                yield from _parts_of_date(replace(feature, form=DATE), column)
            else:
                yield feature
    for name in categories:
        yield _ranked_levels(name, table, weights)


def _ranked(name: Name, form: str, column: Array, weights: Array) -> Feature:
    values, positions = np.unique(column, return_inverse=True)
    ranks = positions.astype(np.int32) + 1
    if np.isnan(values[-1]):
        ranks[ranks == len(values)] = 0
        values = values[:-1]
    return Feature(name, form, values, ranks, weights)


def _parts_of_date(date: Feature, days: Array) -> Iterator[Feature]:
    """The running date, and each cycle that has come round twice. One seen once is the date in disguise."""
    yield date
    seconds_covered = (date.values[-1] - date.values[0] + 1) * DAY
    for part, cycle in CYCLES.items():
        if seconds_covered >= 2 * cycle.period:
            feature = _ranked(date.name, part, cycle.position(days), date.row_weights)
            if len(feature.values) > 1:
                yield feature


def _ranked_levels(name: Name, table: Table, weights: Array) -> Feature:
    """Levels are sorted by value, so that the order of the rows does not matter."""
    codes, levels = cells.categories_of(table.column(name))
    occurring = np.flatnonzero(np.bincount(codes.astype(np.intp) + 1, minlength=1)[1:]).tolist()
    order = sorted(occurring, key=lambda code: (isinstance(levels[code], str), levels[code]))
    rank_of_code = np.zeros(len(levels) + 1, np.int32)  # the last is for a missing value, whose code is -1
    rank_of_code[order] = np.arange(len(order)) + 1
    return Feature(name, CATEGORY, np.array(levels, object)[order], rank_of_code[codes], weights)


def names_of(cuts: Sequence[Cut]) -> tuple[Name, ...]:
    return tuple(cut.feature.name for cut in cuts)


def bins_of(cuts: Sequence[Cut]) -> Bins:
    return Bins.of(names_of(cuts), [cut.marks for cut in cuts])


def levels_of(cuts: Sequence[Cut]) -> Levels:
    return Levels(names_of(cuts), [cut.marks for cut in cuts])


def codes_of(cuts: Sequence[Cut]) -> Array:
    """Of shape (features, rows)."""
    return np.array([cut.codes for cut in cuts])


def by_encoding(cuts: Sequence[Cut]) -> list[list[Cut]]:
    """The cuts in groups that one ``Cells`` can hold. Running dates go with the numbers."""
    groups: dict[str, list[Cut]] = {form: [] for form in (NUMBER, CATEGORY, *CYCLES)}
    for cut in cuts:
        form = cut.feature.form
        groups[NUMBER if form == DATE else form].append(cut)
    return [group for group in groups.values() if group]


def cells_of(cuts: Sequence[Cut]) -> Cells:
    """The encoding of one such group."""
    form = cuts[0].feature.form
    if form in CYCLES:
        return CalendarBins(names_of(cuts), form, bins_of(cuts))
    return levels_of(cuts) if form == CATEGORY else bins_of(cuts)
