"""Rows that live in Dask partitions. Work goes to the partitions, and only its results come back."""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from copy import copy
from functools import cached_property
from typing import Any, Self

import dask
import dask.array as da
import numpy as np
import pandas as pd

from posteriori.data.files import Files
from posteriori.data.sources.dask_pairing import (
    pair,
    paired_by_partition,
    paired_by_position,
    partitions_of,
    reordering_steps,
)
from posteriori.data.sources.dask_tasks import Misaligned, Pass, map_reduce, open_partition
from posteriori.data.sources.files import FileSource
from posteriori.data.sources.in_memory import as_table
from posteriori.data.sources.source import Request, Result, Source, progress_listener
from posteriori.data.sources.table import Table
from posteriori.runtime.errors import DataError
from posteriori.runtime.kinds import Kind
from posteriori.runtime.records import Array, Name, Names

# The first rows, from which the columns' types are judged, must be quick to bring to the client.
_PREVIEW_CELLS = 2**22
_FEWEST_PREVIEW_ROWS, _MOST_PREVIEW_ROWS = 1000, 100_000


class Partitions(Source):
    """A Dask DataFrame or array."""

    is_lazy = True
    _is_read_again = False

    def __init__(self, collection: Any) -> None:
        if collection.ndim != 2:
            raise DataError(
                "Expected a Dask DataFrame or a 2D array. Reshape your data: use to_frame() on a Series, "
                "or array[:, None] for a single column."
            )
        self.is_array = isinstance(collection, da.Array)
        self.collection = collection.rechunk({1: -1}) if self.is_array else collection
        self.outline = as_table(_stand_in_for(collection))
        self.names, self.named = self.outline.names, self.outline.named

    def renamed(self, names: Names) -> Self:
        twin = copy(self)
        twin.names = names
        return twin

    @property
    def is_numeric(self) -> bool:
        return self.outline.is_numeric

    @cached_property
    def _is_shuffled(self) -> bool:
        return bool(reordering_steps(partitions_of(self.collection)))

    @contextmanager
    def repeatable(self) -> Iterator[Source]:
        """Samples and folds go by the position of a row, so every pass must find it in the same place.

        Dask divides a table anew for each choice of columns, so all are then read. Shuffled rows are sorted.
        """
        twin = copy(self)
        twin._is_read_again = True
        yield twin

    def _with_columns(self, columns: Names) -> tuple[Any, Names]:
        """The collection with these columns at least, and the names of those it has. Dask skips the others."""
        if self.is_array or self._is_read_again or not 0 < len(columns) < len(self.names):
            return self.collection, self.names
        stored = dict(zip(self.names, self.collection.columns, strict=True))
        names = tuple(dict.fromkeys(columns))
        return self.collection[[stored[name] for name in names]], names

    @cached_property
    def _first_rows(self) -> Table:
        """Taken across partitions, so that how the rows are divided does not change a column's family."""
        wanted = int(np.clip(_PREVIEW_CELLS // len(self.names), _FEWEST_PREVIEW_ROWS, _MOST_PREVIEW_ROWS))
        waiting = partitions_of(self.collection)
        heads: list[Any] = []
        while waiting and (lacking := wanted - sum(map(len, heads))) > 0:
            # Each wave doubles the partitions read, so that many small ones take few rounds.
            wave, waiting = waiting[: len(heads) + 1], waiting[len(heads) + 1 :]
            heads += dask.compute(*(dask.delayed(_head)(partition, lacking) for partition in wave))
        heads = [head for head in heads if len(head)] or heads[:1]  # an empty one may be of other types
        return as_table(np.concatenate(heads) if self.is_array else pd.concat(heads, ignore_index=True))

    def preview(self, columns: Names) -> Table:
        return self._first_rows.renamed(self.names)

    def kind(self, name: Name) -> Kind:
        if (kind := super().kind(name)) is not Kind.EMPTY:
            return kind
        collection, names = self._with_columns([name])
        tasks = (dask.delayed(_kind)(partition, names.index(name)) for partition in partitions_of(collection))
        return next((kind for kind in dask.compute(*tasks) if kind is not Kind.EMPTY), Kind.EMPTY)

    def batches(self, request: Request) -> Iterator[Table]:
        start = 0
        for number, partition in enumerate(partitions_of(self.collection)):
            table = open_partition(partition.compute(), number, self.names)
            table.start, table.conventions = start, self.conventions
            start += len(table)
            yield from table.batches(request)

    def map_reduce_or_none(
        self,
        summarise: Callable[[Table], Result],
        merge: Callable[[Result, Result], Result],
        request: Request,
    ) -> Result | None:
        collection, names = self._with_columns(request.columns)
        work = Pass(
            summarise,
            request,
            names,
            self.conventions_for(request),
            sorts_rows=self._is_read_again and self._is_shuffled,
        )
        if partitions := paired_by_partition(collection, request.side_arrays):
            with suppress(Misaligned):
                return map_reduce(work, merge, partitions)
        return map_reduce(work, merge, paired_by_position(collection, request.side_arrays))

    def collect(self, compute: Callable[[Table], Array], request: Request, empty: Array) -> Any:
        """A lazy result. Only a Series or DataFrame is sure to stay in step with a frame that it is assigned to."""
        collection, names = self._with_columns(request.columns)
        work = Pass(compute, request, names, self.conventions)
        if not self.is_array and (empty.ndim == 1 or self._is_shuffled):
            outline = _like_frame(empty, _stand_in_for(collection).index)
            return collection.map_partitions(
                _collect_frame, dask.delayed(work), empty, meta=outline, enforce_metadata=False
            )
        shipped = dask.delayed(work)
        blocks = []
        for number, partition in enumerate(partitions_of(collection)):
            length = collection.chunks[0][number] if self.is_array else np.nan
            results = dask.delayed(Pass.collect)(shipped, partition, number, empty)
            blocks.append(da.from_delayed(results, (length, *empty.shape[1:]), meta=empty))
        return da.concatenate(blocks)


class FilePartitions(FileSource):
    """Files that the workers of a cluster read for themselves, from the same paths."""

    def __init__(self, files: Files, client: Any) -> None:
        super().__init__(files)
        self.client = client

    def map_reduce_or_none(
        self,
        summarise: Callable[[Table], Result],
        merge: Callable[[Result, Result], Result],
        request: Request,
    ) -> Result | None:
        if request.side_arrays:
            raise DataError("On a cluster, the labels and weights of files must be columns of those files.")
        return map_reduce(
            Pass(summarise, request, self.names, self.conventions),
            merge,
            [dask.delayed(pair)(part) for part in self.parts()],
        )

    def map(self, compute: Callable[[Table], Result], request: Request) -> Iterator[Result]:
        shipped = self.client.compute(dask.delayed(Pass(compute, request, self.names, self.conventions)))
        # Only so many parts are in flight, or their results would fill the workers' memory.
        window = 2 * max(1, sum(self.client.nthreads().values()))
        parts = self.parts()
        waiting, running = deque(parts), deque[Any]()
        while waiting or running:
            while waiting and len(running) < window:
                running.append(self.client.submit(Pass.map, shipped, waiting.popleft(), pure=False))
            yield from running.popleft().result()
            if listener := progress_listener.get():
                listener(1 - (len(waiting) + len(running)) / len(parts))


def _stand_in_for(collection: Any) -> Any:
    """An array or frame with the collection's columns and types, made without computing it."""
    if isinstance(collection, da.Array):
        return np.zeros((1, collection.shape[1]), collection.dtype)
    from dask.dataframe.utils import make_meta

    return make_meta(collection)


def _head(partition: Any, row_count: int) -> Any:
    return partition.iloc[:row_count] if hasattr(partition, "iloc") else partition[:row_count]


def _kind(partition: Any, position: int) -> Kind:
    table = as_table(partition)
    return table.kind(table.names[position])


def _collect_frame(
    rows: pd.DataFrame, work: Pass, empty: Array, partition_info: dict[str, Any] | None = None
) -> pd.Series | pd.DataFrame:
    number = partition_info["number"] if partition_info else 0
    return _like_frame(work.collect(rows, number, empty), rows.index)


def _like_frame(results: Array, index: pd.Index) -> pd.Series | pd.DataFrame:
    return pd.Series(results, index) if results.ndim == 1 else pd.DataFrame(results, index)
