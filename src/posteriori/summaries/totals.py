"""The total count of each column or word in each class."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Any

import numpy as np

from posteriori.data.labels import LabelledBatch
from posteriori.data.parsing.columns import strings_of
from posteriori.data.sources.sparse import ColumnEntries, Entries
from posteriori.encoding.counts import (
    AS_THEY_ARE,
    Counted,
    Counter,
    Rule,
    as_stored,
    counted,
    counted_lanes,
    excess,
    is_valid,
)
from posteriori.encoding.phrase_index import PhraseIndex
from posteriori.encoding.words import Words
from posteriori.runtime.jit import kernel
from posteriori.runtime.lanes import WIDTH, load, prefetch, spread, store, total
from posteriori.runtime.records import Array, Names, union
from posteriori.summaries.summary import Summary

_CACHED_TOTALS = 2**19


class Totals(Summary):
    counter: Counter
    totals: Annotated[Array, "classes counted"]
    rows: Annotated[Array, "classes"]  # the weight of the rows that were counted
    missing: Annotated[Array | None, "classes counted"] = None  # of those, the ones blank in this column

    @property
    def columns(self) -> Names:
        return self.counter.columns

    @property
    def known(self) -> Array:
        """The weight of the rows that had a value, in a shape that broadcasts against ``totals``."""
        return (
            self.rows[:, None] if self.missing is None else np.maximum(self.rows[:, None] - self.missing, 0)
        )

    def sizes(self) -> Mapping[str, int]:
        return {"counted": len(self.counter)}

    @classmethod
    def of(cls, rows: LabelledBatch, counter: Counter) -> "Totals":
        totals, missing = np.zeros((len(rows.classes), len(counter))), None
        if stored := as_stored(counter, rows.table):
            pieces, rule = stored
            if all(add_counts(piece, rows.labels, rows.weights, totals, rule) for piece in pieces):
                return cls(counter, totals, rows.class_weight)
            totals[:] = 0
        for piece in counter.count(rows.table, rows.weights):
            add_counts(piece, rows.labels, rows.weights, totals)
            if piece.missing is not None:
                missing = np.zeros_like(totals) if missing is None else missing
                add_counts(piece._replace(counts=piece.missing), rows.labels, rows.weights, missing)
        return cls(counter, totals, rows.class_weight, missing)

    @classmethod
    def of_text(cls, rows: LabelledBatch, words: Words) -> "Totals":
        """Count the phrases that the rows turn out to hold. ``words`` says how to cut the text."""
        rows, index = rows.weighed_only(), PhraseIndex()
        totals = np.zeros((len(rows.classes), 0))
        for piece in words.count_in(rows.table, index, grow=True):
            if index.size > totals.shape[1]:
                totals = np.concatenate([totals, np.zeros((len(totals), index.size))], axis=1)
            add_counts(piece, rows.labels, rows.weights, totals)
        documents = rows.class_weight
        if words.presence and (strings := strings_of(rows.table.column(words.columns[0]))).null_count:
            documents = np.bincount(rows.labels, rows.weights * np.asarray(strings.is_valid()), len(totals))
        return cls(words.of_index(index), totals[:, : index.size].copy(), documents)

    def merge(self, other: "Totals") -> "Totals":
        left, right = self, other
        if isinstance(self.counter, Words) and isinstance(other.counter, Words):
            words, places = self.counter.united(other.counter)
            totals = np.zeros((len(self.totals), len(words)))
            totals[:, : len(self.counter)] = self.totals
            totals[:, places] += other.totals
            return Totals(words, totals, self.rows + other.rows)
        if self.columns != other.columns:
            columns, places = union(self.columns, other.columns)
            left, right = self._over(columns, np.arange(len(self.columns))), other._over(columns, places)
        missing = [side.missing for side in (left, right) if side.missing is not None]
        return Totals(
            left.counter,
            left.totals + right.totals,
            left.rows + right.rows,
            np.sum(missing, 0) if missing else None,
        )

    def _over(self, columns: Names, places: Array) -> "Totals":
        """Widened to more columns, which these rows are blank in."""
        wider = self.placed("counted", places, len(columns), counter=replace(self.counter, columns=columns))
        known = np.zeros_like(wider.totals)
        known[:, places] = self.known
        return replace(wider, missing=self.rows[:, None] - known)


def add_counts(
    piece: Counted, labels: Array, weights: Array, totals: Array, rule: Rule = AS_THEY_ARE
) -> bool:
    """Add each row's counts to its class's totals. Returns False, part way, if a value is not valid."""
    add = _KERNELS.get(type(piece.counts), _add_rows)
    return add(piece.counts, labels[piece.rows], weights[piece.rows], totals, piece.columns.start, *rule)


@kernel
def _add_entries(
    entries: Entries, labels: Array, weights: Array, totals: Array, left: int, above: float, lowest: float
) -> bool:
    starts, columns, values = entries
    for row in range(len(labels)):
        own, weight = totals[labels[row], left:], weights[row]
        if totals.size > _CACHED_TOTALS and row + 1 < len(labels):
            for entry in range(np.uint64(starts[row + 1]), np.uint64(starts[row + 2])):
                prefetch(totals, labels[row + 1], np.uint32(columns[entry]))
        for entry in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            if not is_valid(values[entry], lowest):
                return False
            own[np.uint32(columns[entry])] += weight * counted(values[entry], above)
    return True


@kernel
def _add_columns(
    entries: ColumnEntries,
    labels: Array,
    weights: Array,
    totals: Array,
    left: int,
    above: float,
    lowest: float,
) -> bool:
    starts, stops, rows, values, top = entries
    for column in range(len(starts)):
        for entry in range(np.uint64(starts[column]), np.uint64(stops[column])):
            if not is_valid(values[entry], lowest):
                return False
            row = np.uint64(rows[entry] - top)
            totals[np.uint32(labels[row]), left + column] += weights[row] * counted(values[entry], above)
    return True


@kernel
def _add_rows(
    values: Array, labels: Array, weights: Array, totals: Array, left: int, above: float, lowest: float
) -> bool:
    # Whole groups of lanes, since a store to part of one would hold up the next row.
    groups, faults = -(-values.shape[1] // WIDTH), spread(0.0)
    sums = np.zeros((len(totals) * groups, WIDTH))
    for row in range(len(labels)):
        first, weight = labels[row] * groups, spread(weights[row])
        for group in range(groups):
            prefetch(values, row + 16, group * WIDTH + (row & 7))
            own = load(values, row, group * WIDTH)
            faults = faults + excess(own, lowest)
            store(sums, first + group, 0, load(sums, first + group, 0) + weight * counted_lanes(own, above))
    for label in range(len(totals)):
        for column in range(values.shape[1]):
            totals[label, left + column] += sums[label * groups + column // WIDTH, column % WIDTH]
    return total(faults) == 0


_KERNELS: dict[type, Any] = {Entries: _add_entries, ColumnEntries: _add_columns}
