"""Presence that counts for less in a row where much is present, since such evidence overlaps.

Each thing that a row holds counts one over the root of their number, so every row has a Euclidean length of 1.
"""

from collections.abc import Iterator

import numpy as np

from posteriori.data.sources.sparse import Entries, SparseMatrix
from posteriori.data.sources.table import Table
from posteriori.encoding.counts import ColumnCounts, Counted, Counter
from posteriori.encoding.words import Words
from posteriori.runtime.records import Array, offsets_of


class DampedWords(Words):
    """Words, of which only those in the vocabulary count toward the damping."""

    def count(self, table: Table, weights: Array | None = None) -> Iterator[Counted]:
        return map(_damped, super().count(table, weights))


class DampedCounts(ColumnCounts):
    def count(self, table: Table, weights: Array | None = None) -> Iterator[Counted]:
        if isinstance(table, SparseMatrix):
            return map(_damped, super().count(table, weights))
        return self._count_dense(table)

    def _count_dense(self, table: Table) -> Iterator[Counted]:
        table.check_numbers(self.columns)
        for rows, strip, values in table.numbers(self.columns, whole_rows=True):
            present = values > self.above
            yield Counted(rows, strip, present * damping(present.sum(axis=1, keepdims=True)))


def damping(present_count: Array) -> Array:
    """What each thing counts for, in rows that hold so many."""
    return 1 / np.sqrt(np.maximum(present_count, 1))


def damped_counter(counter: Counter) -> Counter:
    """A counter of the same things, which damps them."""
    if not isinstance(counter, Words):
        return DampedCounts(**counter.contents())
    words = DampedWords(**counter.contents())
    vars(words)["index"] = counter.index  # spares building it again
    return words


def _damped(piece: Counted) -> Counted:
    """For a piece whose counts are sparse zeros and ones."""
    starts, columns, values = piece.counts.trimmed()
    row_lengths = starts[1:] - starts[:-1]
    present_count = row_lengths if values.all() else np.diff(offsets_of(values > 0)[starts])
    damped = values * np.repeat(damping(present_count), row_lengths)
    return piece._replace(counts=Entries(starts, columns, damped))
