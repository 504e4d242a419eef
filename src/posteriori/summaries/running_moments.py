"""Means and variances that change in place."""

import struct
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, reduce
from operator import itemgetter
from typing import Any

import numpy as np

from posteriori.data.sources.table import LARGEST, Table
from posteriori.runtime.jit import kernel
from posteriori.runtime.records import Array, Name
from posteriori.summaries.centring import merge_means
from posteriori.summaries.moments import Moments
from posteriori.summaries.ranges import Ranges, no_extremes, note_value
from posteriori.summaries.running import RunningSummary
from posteriori.summaries.wild_values import DROWNS

_WEIGHT, _MEAN, _SQUARES = range(3)
_SAFE_SHARE = 1e-3  # a subtraction that leaves more than this share needs no mending of its rounding


class RunningMoments(RunningSummary):
    def __init__(self, summary: Moments) -> None:
        self.columns = summary.columns
        self.wild = summary.wild
        self.all_wild = reduce(Moments.plus, self.wild) if self.wild else None
        self.moments = np.stack(summary.ordinary.spread)
        # Those of the rows that are learnt, and of those that are forgotten.
        self.extremes = np.stack([no_extremes(len(self.columns))] * 2)
        self._row = np.empty(len(self.columns))
        self._row_bytes = self._row.data
        self._pack = struct.Struct(f"{len(self.columns)}d").pack_into

    @cached_property
    def _get_cells(self) -> Callable[[dict[Name, Any]], tuple[Any, ...]]:
        first = self.columns[0]
        return itemgetter(*self.columns) if len(self.columns) > 1 else lambda cells: (cells[first],)

    def read(self, row: Table, label: int, weight: float) -> Array | None:
        values = np.ascontiguousarray(row.gather(self.columns)[0])
        return values if _is_ordinary(values, label, weight, self.moments) else None

    def read_cells(self, cells: dict[Name, Any], label: int, weight: float) -> Array | None:
        is_readable = self._take_in(cells) and _is_ordinary(self._row, label, weight, self.moments)
        return self._row if is_readable else None

    def add_cells(self, cells: dict[Name, Any], label: int, weight: float) -> bool:
        return self._take_in(cells) and _add_if_ordinary(
            self._row, label, weight, self.moments, self.extremes
        )

    def _take_in(self, cells: dict[Name, Any]) -> bool:
        """Copy the cells to ``_row``, if they are all numbers."""
        try:
            self._pack(self._row_bytes, 0, *self._get_cells(cells))
        except (KeyError, TypeError, OverflowError, struct.error):
            return False
        return True

    def add(self, reading: Array, label: int, weight: float) -> None:
        _add_row(reading, label, weight, self.moments, self.extremes)

    def updated(self, ranges: Ranges) -> Ranges:
        learnt, forgotten = (Ranges.of_extremes(self.columns, extremes) for extremes in self.extremes)
        return ranges.merge(learnt).subtract(forgotten)

    def frozen(self) -> Moments:
        moments = self.moments.copy()
        ordinary = Moments(self.columns, moments[_WEIGHT], moments[_MEAN], moments[_SQUARES])
        if self.all_wild is None:
            return ordinary
        return replace(ordinary.plus(self.all_wild), parts=[ordinary, *self.wild])


@kernel
def _is_ordinary(values: Array, label: int, weight: float, moments: Array) -> bool:
    """Whether the row can come or go without a value that is invalid or wild, or a spread that vanishes."""
    for column, value in enumerate(values):
        if np.isnan(value):
            continue
        held, squares = moments[_WEIGHT, label, column], moments[_SQUARES, label, column]
        total, _, gap, factor = merge_means(held, moments[_MEAN, label, column], weight, value)
        new_squares = squares + gap * gap * factor
        if abs(value) > LARGEST or new_squares > DROWNS * squares > 0:
            return False
        if total < _SAFE_SHARE * held or total < 0 or new_squares < _SAFE_SHARE * squares:
            return False
    return True


@kernel
def _add_row(values: Array, label: int, weight: float, moments: Array, extremes: Array) -> None:
    noted = extremes[int(weight < 0)]
    for column, value in enumerate(values):
        if not np.isnan(value):
            note_value(noted, column, value)
            held, held_mean = moments[_WEIGHT, label, column], moments[_MEAN, label, column]
            total, mean, gap, factor = merge_means(held, held_mean, weight, value)
            moments[_WEIGHT, label, column] = total
            moments[_MEAN, label, column] = mean
            moments[_SQUARES, label, column] += gap * gap * factor


@kernel
def _add_if_ordinary(values: Array, label: int, weight: float, moments: Array, extremes: Array) -> bool:
    is_ordinary = _is_ordinary(values, label, weight, moments)
    if is_ordinary:
        _add_row(values, label, weight, moments, extremes)
    return is_ordinary
