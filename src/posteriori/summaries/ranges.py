"""The lowest and the highest training value of each numeric column, by which to tell that new values are strange."""

from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from typing import Annotated

import numpy as np

from posteriori.data.labels import LabelledBatch
from posteriori.data.sources.sparse import SparseMatrix
from posteriori.data.sources.table import Table
from posteriori.runtime.jit import formula, inlined
from posteriori.runtime.lanes import (
    WIDTH,
    Lanes,
    aligned_zeros,
    any_outside,
    at_least,
    load_row,
    spread,
    store_row,
)
from posteriori.runtime.records import Array, Name, Names, Record, union

_SIDE_BY_SIDE = 64  # rows; NumPy reduces long rows far faster than short ones
_SINGLE_PRECISION = 2.0**-23  # a value that has been stored in it may have moved by this share


class Ranges(Record):
    """A column that has had no value has a ``low`` of infinity and a ``high`` of minus infinity."""

    columns: Names
    low: Annotated[Array, "columns"]
    high: Annotated[Array, "columns"]

    def sizes(self) -> Mapping[str, int]:
        return {"columns": len(self.columns)}

    @classmethod
    def of(cls, rows: LabelledBatch, columns: Names) -> "Ranges":
        """This reads the columns. Summaries that would feel the cost note extremes as they go instead."""
        table, low, high = (
            rows.weighed_only().table,
            np.full(len(columns), np.inf),
            np.full(len(columns), -np.inf),
        )
        for _, strip, values in table.stored_numbers(columns) if columns else ():
            low[strip] = np.fmin(low[strip], _reduced(np.fmin, values))
            high[strip] = np.fmax(high[strip], _reduced(np.fmax, values))
        return cls(columns, low, high)

    @classmethod
    def of_extremes(cls, columns: Names, extremes: Array) -> "Ranges":
        return cls(columns, extremes[::2].flatten()[: len(columns)], extremes[1::2].flatten()[: len(columns)])

    def merge(self, other: "Ranges") -> "Ranges":
        if self.columns == other.columns:
            return Ranges(self.columns, np.minimum(self.low, other.low), np.maximum(self.high, other.high))
        columns, _ = union(self.columns, other.columns)
        return self.of_columns(columns).merge(other.of_columns(columns))

    def subtract(self, other: "Ranges") -> "Ranges":
        """The next value inward is not known, so a range cannot shrink when rows are forgotten.

        An end that they may have set is rounded outward, to two digits of the width, so that it is not their value.
        """
        gone = other.of_columns(self.columns)
        width = np.where(self.high > self.low, self.high - self.low, np.abs(self.low))
        step = 10 ** (np.floor(np.log10(np.where(np.isfinite(width) & (width > 0), width, 1))) - 1)
        low = np.where(gone.low <= self.low, np.minimum(np.floor(self.low / step) * step, self.low), self.low)
        high = np.where(
            gone.high >= self.high, np.maximum(np.ceil(self.high / step) * step, self.high), self.high
        )
        return Ranges(self.columns, low, high)

    @cached_property
    def positions(self) -> dict[Name, int]:
        return {name: position for position, name in enumerate(self.columns)}

    def of_columns(self, columns: Names) -> "Ranges":
        """Any that it lacks have had no value."""
        if columns == self.columns:
            return self
        positions = [self.positions.get(name, -1) for name in columns]
        return Ranges(
            columns, np.append(self.low, np.inf)[positions], np.append(self.high, -np.inf)[positions]
        )

    def without(self, columns: Collection[Name]) -> "Ranges":
        return (
            self.of_columns(tuple(name for name in self.columns if name not in columns)) if columns else self
        )

    def weight_outside(self, table: Table, weights: Array, margin: float = 0.0) -> Array:
        """For each column, the weight of the rows that lie outside its range by more than ``margin`` widths."""
        low, high = self._widened(margin)
        outside = np.zeros(len(self.columns))
        if not self.columns:
            return outside
        if isinstance(table, SparseMatrix):
            zero_is_outside = (low > 0) | (high < 0)
            for rows, entries in table.entries(self.columns):
                _, columns, values = entries = entries.trimmed()
                change = 1.0 * ((values < low[columns]) | (values > high[columns])) - zero_is_outside[columns]
                outside += np.bincount(columns, change * weights[rows][entries.rows()], len(outside))
            return outside + zero_is_outside * weights.sum()
        for rows, strip, values in table.numbers(self.columns):
            is_outside = (values < low[strip]) | (values > high[strip])
            if is_outside.any():
                outside[strip] += np.einsum("r,rc->c", weights[rows], is_outside)
        return outside

    def _widened(self, margin: float) -> tuple[Array, Array]:
        has_values = self.low <= self.high
        low, high = np.where(has_values, self.low, 0), np.where(has_values, self.high, 0)
        slack = margin * (high - low) + _SINGLE_PRECISION * np.maximum(np.abs(low), np.abs(high))
        return self.low - slack, self.high + slack


def joined_ranges(rows: LabelledBatch, noted: Sequence[Ranges], numbers: Sequence[Names]) -> Ranges:
    """The ranges of several groups of columns, of which those that are not yet ``noted`` are read."""
    if len(noted) == len(numbers) == 1:
        return noted[0]
    known = {name for ranges in noted for name in ranges.columns}
    joined = Ranges.of(
        rows, tuple(dict.fromkeys(name for group in numbers for name in group if name not in known))
    )
    for ranges in noted:
        joined = ranges.merge(joined)
    return joined


def _reduced(extreme: np.ufunc, values: Array) -> Array:
    whole = len(values) - len(values) % _SIDE_BY_SIDE
    if whole and values.flags.c_contiguous:
        of_blocks = extreme.reduce(values[:whole].reshape(whole // _SIDE_BY_SIDE, -1))
        values = np.concatenate([of_blocks.reshape(_SIDE_BY_SIDE, -1), values[whole:]])
    return extreme.reduce(values)


# Extremes are ranges while a kernel is finding them. Each WIDTH columns have a row of lows and a row of highs.


def no_extremes(column_count: int) -> Array:
    extremes = aligned_zeros(2 * -(-column_count // WIDTH))
    extremes[::2], extremes[1::2] = np.inf, -np.inf
    return extremes


@formula
def note_value(extremes: Array, column: int, value: float) -> None:
    row, lane = column // WIDTH * 2, column % WIDTH
    extremes[row, lane] = min(extremes[row, lane], value)
    extremes[row + 1, lane] = max(extremes[row + 1, lane], value)


@inlined
def note_lanes(extremes: Array, group: int, values: Lanes) -> None:
    """For one register of columns. A new record is rare, so testing for one is cheaper than storing each time."""
    low, high, zero = load_row(extremes, 2 * group), load_row(extremes, 2 * group + 1), spread(0.0)
    if any_outside(values, low, high):
        store_row(extremes, 2 * group, zero - at_least(zero - low, zero - values))
        store_row(extremes, 2 * group + 1, at_least(high, values))
