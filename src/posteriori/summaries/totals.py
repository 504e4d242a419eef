"""The total count of each column or word in each class."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated

import numpy as np

from posteriori.data.columns import strings_of
from posteriori.data.labels import Labelled
from posteriori.data.sparse import Entries
from posteriori.encoding.counts import Counter
from posteriori.encoding.words import Index, Words
from posteriori.runtime.jit import kernel
from posteriori.runtime.records import Array, Names, union
from posteriori.summaries.summary import Summary


class Totals(Summary):
    counter: Counter
    totals: Annotated[Array, "classes counted"]
    rows: Annotated[Array, "classes"]  # the weight of the rows that were counted
    blanks: Annotated[Array | None, "classes counted"] = None  # of those, the ones blank in this column

    @property
    def columns(self) -> Names:
        return self.counter.columns

    @property
    def known(self) -> Array:
        """The weight of the rows that had a value, in a shape that broadcasts against ``totals``."""
        return self.rows[:, None] if self.blanks is None else np.maximum(self.rows[:, None] - self.blanks, 0)

    def sizes(self) -> Mapping[str, int]:
        return {"counted": len(self.counter)}

    @classmethod
    def of(cls, rows: Labelled, counter: Counter) -> "Totals":
        totals, blanks = np.zeros((len(rows.classes), len(counter))), None
        for at, strip, counts, blank in counter.count(rows.table, rows.weights):
            add = add_entries if isinstance(counts, Entries) else _add_rows
            add(counts, rows.labels[at], rows.weights[at], totals, strip.start)
            if blank is not None:
                blanks = np.zeros_like(totals) if blanks is None else blanks
                add_entries(blank, rows.labels[at], rows.weights[at], blanks, strip.start)
        return cls(counter, totals, rows.class_weight, blanks)

    @classmethod
    def of_text(cls, rows: Labelled, words: Words) -> "Totals":
        """Count the phrases that the rows turn out to hold. ``words`` says how to cut the text."""
        rows, index = rows.weighed_only(), Index()
        totals = np.zeros((len(rows.classes), 0))
        for at, _, entries, _ in words.count_in(rows.table, index, grow=True):
            if index.size > totals.shape[1]:
                totals = np.concatenate([totals, np.zeros((len(totals), index.size))], axis=1)
            add_entries(entries, rows.labels[at], rows.weights[at], totals, 0)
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
        blanks = [side.blanks for side in (left, right) if side.blanks is not None]
        return Totals(
            left.counter,
            left.totals + right.totals,
            left.rows + right.rows,
            np.sum(blanks, 0) if blanks else None,
        )

    def _over(self, columns: Names, places: Array) -> "Totals":
        """Widened to more columns, which these rows are blank in."""
        wider = self.placed("counted", places, len(columns), counter=replace(self.counter, columns=columns))
        known = np.zeros_like(wider.totals)
        known[:, places] = self.known
        return replace(wider, blanks=self.rows[:, None] - known)


@kernel
def add_entries(entries: Entries, labels: Array, weights: Array, totals: Array, left: int) -> None:
    starts, columns, values = entries
    for row in range(len(labels)):
        own, weight = totals[labels[row], left:], weights[row]
        for entry in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            own[np.uint32(columns[entry])] += weight * values[entry]


@kernel
def _add_rows(counts: Array, labels: Array, weights: Array, totals: Array, left: int) -> None:
    for row in range(len(labels)):
        own, weight = totals[labels[row], left:], weights[row]
        for column in range(counts.shape[1]):
            own[column] += weight * counts[row, column]
