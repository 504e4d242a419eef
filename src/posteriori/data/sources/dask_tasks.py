"""The tasks that Dask runs on each partition, and merging their results as a tree."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import reduce
from typing import Any

import dask
import numpy as np
import pandas as pd

from posteriori.data.parsing.conventions import Conventions
from posteriori.data.sources.dask_pairing import Paired
from posteriori.data.sources.in_memory import as_table
from posteriori.data.sources.source import Request, Source
from posteriori.data.sources.table import Table
from posteriori.runtime.mentions import current_speller, spelled_by
from posteriori.runtime.records import Array, Names, offsets_of
from posteriori.runtime.threads import thread_limit

Merge = Callable[[Any, Any], Any]

_FAN_IN = 8  # summaries merged by one task: few enough to hold at once, enough to keep the tree shallow


class Misaligned(Exception):
    """A partition and its labels or weights differ in length."""


class Pass:
    """One pass over the partitions, as an object that Dask ships once and does not look into.

    Each public method is a task. A partition is opened inside its task, since an open table cannot travel.
    With ``sorts_rows``, each partition is first put in an order that depends on its contents alone.
    """

    def __init__(
        self,
        work: Callable[[Table], Any],
        request: Request,
        names: Names,
        conventions: Conventions,
        sorts_rows: bool = False,
    ) -> None:
        self.work = work
        self.request = replace(request, side_arrays={})
        self.names = names
        self.conventions = conventions
        self.sorts_rows = sorts_rows
        self.speller = current_speller.get()

    @contextmanager
    def _on_worker(self) -> Iterator[None]:
        with thread_limit(1), spelled_by(self.speller):  # Dask gives each core its own task
            yield

    def _open(self, rows: Any, number: int) -> Table:
        return open_partition(rows, number, self.names).remembering(self.conventions)

    def summarise(self, partition: Paired, number: int, earlier_rows: int, merge: Merge) -> Any:
        def summarise_batch(batch: Table) -> Any:
            batch.partition = number
            batch.earlier_rows = earlier_rows
            return self.work(batch)

        if any(len(values) != len(partition.rows) for values in partition.side_arrays.values()):
            raise Misaligned
        rows, side_arrays = _sorted_by_content(partition) if self.sorts_rows else partition
        with self._on_worker():
            source = rows if isinstance(rows, Source) else self._open(rows, number)
            return source.map_reduce_or_none(
                summarise_batch, merge, replace(self.request, side_arrays=side_arrays)
            )

    def collect(self, rows: Any, number: int, empty: Array) -> Array:
        with self._on_worker():
            return self._open(rows, number).collect(self.work, self.request, empty)

    def map(self, files: Any) -> list[Any]:
        with self._on_worker():
            return list(files.map(self.work, self.request))


def open_partition(rows: Any, number: int, names: Names) -> Table:
    table = as_table(rows).renamed(names)
    table.place = lambda row: f"partition {number}, {Table.place(row)}"
    return table


def _sorted_by_content(partition: Paired) -> Paired:
    parts = [partition.rows, *partition.side_arrays.values()]
    hashes = [pd.util.hash_pandas_object(pd.DataFrame(part), index=False).to_numpy() for part in parts]
    order = np.lexsort(hashes)
    rows, *side_arrays = (part.take(order, axis=0) for part in parts)
    return Paired(rows, dict(zip(partition.side_arrays, side_arrays, strict=True)))


def map_reduce(work: Pass, merge: Merge, partitions: Sequence[Any]) -> Any:
    """Summarise each ``Paired`` partition where it lives, and merge the summaries. None if there are no rows."""
    shipped = dask.delayed(work)
    summarise = dask.delayed(Pass.summarise)
    starts = _starts(partitions) if work.request.counts_rows else [0] * len(partitions)
    level = [
        summarise(shipped, partition, number, starts[number], merge)
        for number, partition in enumerate(partitions)
    ]
    while len(level) > 1:
        groups = (level[first : first + _FAN_IN] for first in range(0, len(level), _FAN_IN))
        level = [dask.delayed(_merge_all)(merge, group) for group in groups]
    return level[0].compute()


def _starts(partitions: Sequence[Any]) -> list[int]:
    """Where each partition's rows begin, so that a sample is the one that a single machine would draw."""
    lengths = dask.compute(*map(dask.delayed(_count_rows), partitions))
    return offsets_of(lengths).tolist()


def _count_rows(partition: Paired) -> int:
    rows = partition.rows
    if not isinstance(rows, Source):
        return len(rows)
    first = rows.names[0]
    with thread_limit(1):
        return sum(map(len, rows.batches(Request([first], {first: rows.kind(first)}))))


def _merge_all(merge: Merge, results: Sequence[Any]) -> Any:
    found = [result for result in results if result is not None]
    return reduce(merge, found) if found else None
