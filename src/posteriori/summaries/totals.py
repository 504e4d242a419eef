"""The total count of each column or word in each class."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated

import numpy as np

from posteriori.data.labels import LabelledBatch
from posteriori.data.parsing.columns import strings_of
from posteriori.encoding.counts import Counter, as_stored
from posteriori.encoding.phrase_index import PhraseIndex
from posteriori.encoding.words import Words
from posteriori.runtime import limits
from posteriori.runtime.records import Array, Names, union
from posteriori.summaries.count_sums import add_counts
from posteriori.summaries.summary import (
    ROUNDING,
    NotLearnt,
    Summary,
    check_size,
    lost_in_rounding,
    refuse_negative,
    remainder,
)

HUGE_COUNT = 1e12  # a total this large has too few digits left for the ordinary counts in it


class Totals(Summary):
    """The weighted sum of each count in each class, and the weight of the rows behind it."""

    weighted_fields = ("totals", "rows", "missing")

    counter: Counter
    totals: Annotated[Array, "classes counted"]
    rows: Annotated[Array, "classes"]  # the weight of the rows that were counted
    missing: Annotated[Array | None, "classes counted"] = None  # of those, the ones with no value here

    @property
    def columns(self) -> Names:
        return self.counter.columns

    @property
    def known(self) -> Array:
        """The weight of the rows that had a value, in a shape that broadcasts against ``totals``."""
        if self.missing is None:
            return self.rows[:, None]
        return np.maximum(self.rows[:, None] - self.missing, 0)

    def sizes(self) -> Mapping[str, int]:
        return {"counted": len(self.counter)}

    @classmethod
    def of(cls, rows: LabelledBatch, counter: Counter) -> "Totals":
        """Count what ``counter`` lists, and nothing else."""
        check_totals_size(counter, len(counter), len(rows.classes))
        totals = np.zeros((len(rows.classes), len(counter)))
        if stored := as_stored(counter, rows.table):
            pieces, rule = stored
            if all(add_counts(piece, rows.labels, rows.weights, totals, rule) for piece in pieces):
                return cls(counter, totals, rows.class_weight)
            totals[:] = 0  # a value was missing or invalid, which the slower way below deals with
        missing = None
        for piece in counter.count(rows.table, rows.weights):
            add_counts(piece, rows.labels, rows.weights, totals)
            if piece.missing is not None:
                missing = np.zeros_like(totals) if missing is None else missing
                add_counts(piece._replace(counts=piece.missing), rows.labels, rows.weights, missing)
        return cls(counter, totals, rows.class_weight, missing)

    @classmethod
    def of_text(cls, rows: LabelledBatch, words: Words) -> "Totals":
        """Count the phrases that the rows turn out to hold. ``words`` says how to cut the text."""
        rows = rows.weighed_only()
        index = PhraseIndex()
        totals = np.zeros((len(rows.classes), 0))
        for piece in words.count_in(rows.table, index, grow=True):
            if index.size > totals.shape[1]:
                wider = np.zeros((len(totals), room_for(words, index.size, len(totals))))
                wider[:, : totals.shape[1]] = totals
                totals = wider
            add_counts(piece, rows.labels, rows.weights, totals)
        documents = rows.class_weight
        if words.presence and (strings := strings_of(rows.table.column(words.columns[0]))).null_count:
            documents = np.bincount(rows.labels, rows.weights * np.asarray(strings.is_valid()), len(totals))
        return cls(words.of_index(index), totals[:, : index.size].copy(), documents)

    def among(self, positions: Array, class_count: int) -> "Totals":
        check_totals_size(self.counter, len(self.counter), class_count)
        return super().among(positions, class_count)

    def merge(self, other: "Totals") -> "Totals":
        rows = self.rows + other.rows
        if isinstance(self.counter, Words) and isinstance(other.counter, Words):
            words, places = self.counter.united(other.counter)
            check_totals_size(words, len(words), len(rows))
            totals = np.zeros((len(rows), len(words)))
            totals[:, : len(self.counter)] = self.totals
            totals[:, places] += other.totals
            return Totals(words, totals, rows)
        left, right = self._on_shared_columns(other)
        missing = [side.missing for side in (left, right) if side.missing is not None]
        return Totals(left.counter, left.totals + right.totals, rows, np.sum(missing, 0) if missing else None)

    def subtract(self, other: "Totals") -> "Totals":
        rows = remainder(self.rows, other.rows)
        if rows.min() < 0:
            raise NotLearnt.in_column(self.columns[0])
        if isinstance(self.counter, Words) and isinstance(other.counter, Words):
            return Totals(*self._without_words(self.counter, other.counter, other.totals), rows)
        before, removed = self._on_shared_columns(other)
        totals = remainder(before.totals, removed.totals)
        refuse_negative(totals, before.columns)
        is_lost = (removed.totals > HUGE_COUNT) & (totals < ROUNDING * before.totals) & (rows > 0)[:, None]
        if is_lost.any():
            raise lost_in_rounding(before.columns[int(is_lost.any(axis=0).argmax())])
        if before.missing is None and removed.missing is None:
            return Totals(before.counter, totals, rows)
        missing = remainder(before._missing_or_zeros(), removed._missing_or_zeros())
        refuse_negative(missing, before.columns)
        return Totals(before.counter, totals, rows, missing if missing.any() else None)

    def _without_words(self, words: Words, removed_words: Words, removed: Array) -> tuple[Words, Array]:
        places = words.positions_of(removed_words)
        totals = self.totals.copy()
        is_learnt = places >= 0
        if is_learnt.all():
            totals[:, places] = remainder(totals[:, places], removed)
            is_learnt = totals[:, places].min(axis=0) >= 0
        if not is_learnt.all():
            phrase = removed_words.phrases[is_learnt.argmin()].as_py()
            raise NotLearnt(
                f"their class has {phrase!r} less often than they do in column {self.columns[0]!r}"
            )
        occurs = totals.max(axis=0) > 0
        is_fixed_vocabulary = words is removed_words
        if is_fixed_vocabulary or occurs.all():
            return words, totals
        return words.subset(occurs), totals.compress(occurs, axis=1)

    def _missing_or_zeros(self) -> Array:
        return np.zeros_like(self.totals) if self.missing is None else self.missing

    def _on_shared_columns(self, other: "Totals") -> tuple["Totals", "Totals"]:
        if self.columns == other.columns:
            return self, other
        columns, places = union(self.columns, other.columns)
        return self._widened(columns, np.arange(len(self.columns))), other._widened(columns, places)

    def _widened(self, columns: Names, places: Array) -> "Totals":
        """Over more columns, in which these rows have no value."""
        wider = self.placed("counted", places, len(columns), counter=replace(self.counter, columns=columns))
        known = np.zeros_like(wider.totals)
        known[:, places] = self.known
        return replace(wider, missing=self.rows[:, None] - known)


def check_totals_size(counter: Counter, counted: int, class_count: int) -> None:
    if 8 * counted * class_count <= limits.SUMMARY_BYTES:
        return
    if isinstance(counter, Words):
        subject = f"Counting the {counted:,} or more words of column {counter.columns[0]!r} in {class_count:,} classes"
        check_size(counted * class_count, subject, "Count fewer phrases, or group the classes.")
    # Columns are given, not found along the way, so they are refused only where no model file could hold them.
    subject = f"Counting {counted:,} columns in {class_count:,} classes"
    check_size(counted * class_count, subject, limit=limits.MODEL_BYTES // 2)


def room_for(words: Words, size: int, class_count: int) -> int:
    """How many words to make room for when a vocabulary has grown to ``size``: twice that, within the limit."""
    check_totals_size(words, size, class_count)
    return min(2 * size, limits.SUMMARY_BYTES // (8 * class_count))
