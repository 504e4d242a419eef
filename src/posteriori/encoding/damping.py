"""Presence that counts for less in a row where much is present, since such evidence overlaps."""

from collections.abc import Iterator

import numpy as np

from posteriori.data.sources.sparse import Entries, SparseMatrix
from posteriori.data.sources.table import Table
from posteriori.encoding.counts import ColumnCounts, Counted
from posteriori.encoding.words import Words
from posteriori.runtime.records import Array


def damped(entries: Entries) -> Entries:
    """Each row of zeros and ones, divided by the root of its sum."""
    entries = entries.trimmed()
    running = np.concatenate([[0], np.cumsum(entries.values)])
    sums = np.diff(running[entries.starts])
    return entries._replace(values=entries.values / np.repeat(np.sqrt(sums.clip(1)), np.diff(entries.starts)))


class DampedWords(Words):
    def count(self, table: Table, weights: Array | None = None) -> Iterator[Counted]:
        return (piece._replace(counts=damped(piece.counts)) for piece in super().count(table, weights))


class DampedCounts(ColumnCounts):
    def count(self, table: Table, weights: Array | None = None) -> Iterator[Counted]:
        if isinstance(table, SparseMatrix):
            return (piece._replace(counts=damped(piece.counts)) for piece in super().count(table, weights))
        return self._count_dense(table)

    def _count_dense(self, table: Table) -> Iterator[Counted]:
        table.check_numbers(self.columns)
        for rows, strip, values in table.numbers(self.columns, whole_rows=True):
            present = values > self.above
            yield Counted(rows, strip, present / np.sqrt(present.sum(axis=1, keepdims=True).clip(1)))
