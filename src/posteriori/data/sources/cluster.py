"""Rows that live in Dask partitions. Work goes to the partitions, and only its results come back."""

from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import replace
from functools import cached_property, reduce
from typing import Any, Self

import dask
import dask.array as da
import numpy as np
import pandas as pd

from posteriori.data.files import Files
from posteriori.data.parsing import columns as cells
from posteriori.data.sources.in_memory import as_table
from posteriori.data.sources.source import Request, Result, Source, progress_listener
from posteriori.data.sources.streams import FileSource
from posteriori.data.sources.table import Table
from posteriori.runtime.errors import DataError
from posteriori.runtime.kinds import Kind
from posteriori.runtime.records import Array, Name, Names, offsets_of
from posteriori.runtime.threads import thread_limit

_PREVIEW_ROWS = 100_000
_PREVIEW_CELLS = 2**22
_FAN_IN = 8

Merge = Callable[[Any, Any], Any]


class _Misaligned(Exception):
    """A partition and its labels or weights differ in length."""


class _Pass:
    """One pass over the parts, as an object that Dask ships once and does not look into.

    Each method is a task. A part is opened inside the task that uses it, since an open table cannot travel.
    """

    def __init__(self, work: Callable[[Table], Any], request: Request, names: Names) -> None:
        self.work, self.request, self.names = work, replace(request, side_arrays={}), names

    def map_reduce(self, part: Any, index: int, merge: Merge, side_arrays: Mapping[str, Any]) -> Any:
        def summarise(batch: Table) -> Any:
            batch.partition = index
            return self.work(batch)

        if any(len(values) != len(part) for values in side_arrays.values()):
            raise _Misaligned
        source = part if isinstance(part, Source) else _open(part, index, self.names)
        with thread_limit(1):  # Dask gives each core its own task
            return source.map_reduce_or_none(summarise, merge, replace(self.request, side_arrays=side_arrays))

    def collect(self, part: Any, index: int, empty: Array) -> Array:
        with thread_limit(1):
            return _open(part, index, self.names).collect(self.work, self.request, empty)

    def map(self, part: FileSource) -> list[Any]:
        with thread_limit(1):
            return list(part.map(self.work, self.request))


def _map_reduce(
    work: _Pass, merge: Merge, parts: Sequence[Any], side_arrays: Mapping[str, Sequence[Any]]
) -> Any:
    """Summarise each part where it lives, and merge the summaries as a tree."""
    shipped = dask.delayed(work)
    level = [
        dask.delayed(_Pass.map_reduce)(
            shipped, part, index, merge, {role: side_arrays[role][index] for role in side_arrays}
        )
        for index, part in enumerate(parts)
    ]
    while len(level) > 1:
        groups = (level[at : at + _FAN_IN] for at in range(0, len(level), _FAN_IN))
        level = [dask.delayed(_merged)(merge, group) for group in groups]
    return level[0].compute()


def _merged(merge: Merge, results: Sequence[Any]) -> Any:
    found = [result for result in results if result is not None]
    return reduce(merge, found) if found else None


class Partitions(Source):
    """A Dask DataFrame or array."""

    def __init__(self, collection: Any) -> None:
        self.is_array = isinstance(collection, da.Array)
        if collection.ndim != 2:
            raise DataError(
                "Expected a Dask DataFrame or a 2D array. Reshape your data: use to_frame() on a Series, "
                "or array[:, None] for a single column."
            )
        self.collection = collection.rechunk({1: -1}) if self.is_array else collection
        empty = np.zeros((1, collection.shape[1]), collection.dtype) if self.is_array else collection._meta
        self.outline = as_table(empty)
        self.names, self.named = self.outline.names, self.outline.named

    def renamed(self, names: Names) -> Self:
        twin = copy(self)
        twin.names = names
        return twin

    @property
    def is_numeric(self) -> bool:
        return self.outline.is_numeric

    def _parts(self, columns: Names) -> tuple[list[Any], Names]:
        """The delayed partitions and the names of their columns. Dask leaves other columns unread."""
        if self.is_array or not 0 < len(columns) < len(self.names):
            return _pieces(self.collection), self.names
        stored, names = (
            dict(zip(self.names, self.collection.columns, strict=True)),
            tuple(dict.fromkeys(columns)),
        )
        return _pieces(self.collection[[stored[name] for name in names]]), names

    @cached_property
    def _first_rows(self) -> Table:
        """Taken across partitions, so that how the rows are divided does not change a column's family."""
        wanted = max(1000, min(_PREVIEW_ROWS, _PREVIEW_CELLS // len(self.names)))
        waiting = _pieces(self.collection)
        heads: list[Any] = []
        while waiting and (missing := wanted - sum(map(len, heads))) > 0:
            wave, waiting = waiting[: len(heads) + 1], waiting[len(heads) + 1 :]
            heads += dask.compute(*(dask.delayed(_head)(piece, missing) for piece in wave))
        return as_table(np.concatenate(heads) if self.is_array else pd.concat(heads, ignore_index=True))

    def preview(self, columns: Names) -> Table:
        return self._first_rows.renamed(self.names)

    def kind(self, name: Name) -> Kind:
        if (kind := super().kind(name)) is not Kind.EMPTY:
            return kind
        parts, names = self._parts([name])
        kinds = dask.compute(*(dask.delayed(_kind)(part, names.index(name)) for part in parts))
        return next((kind for kind in kinds if kind is not Kind.EMPTY), Kind.EMPTY)

    def batches(self, request: Request) -> Iterator[Table]:
        start = 0
        for index, piece in enumerate(_pieces(self.collection)):
            table = _open(piece.compute(), index, self.names)
            table.start, start = start, start + len(table)
            yield from table.batches(request)

    def map_reduce_or_none(
        self,
        summarise: Callable[[Table], Result],
        merge: Callable[[Result, Result], Result],
        request: Request,
    ) -> Result | None:
        parts, names = self._parts(request.columns)
        work, side_arrays = _Pass(summarise, request, names), request.side_arrays
        # Labels usually come from the same table, and counting each partition's rows would take a pass.
        pieces = {
            role: _pieces(values) for role, values in side_arrays.items() if dask.is_dask_collection(values)
        }
        if all(len(pieces.get(role, ())) == len(parts) for role in side_arrays):
            with suppress(_Misaligned):
                return _map_reduce(work, merge, parts, pieces)
        return _map_reduce(
            work, merge, parts, {role: _cut(side_arrays[role], self._lengths, role) for role in side_arrays}
        )

    @cached_property
    def _lengths(self) -> tuple[int, ...]:
        if self.is_array and not np.isnan(self.collection.shape[0]):
            return self.collection.chunks[0]
        return dask.compute(*map(dask.delayed(len), self._parts(self.names[:1])[0]))

    def collect(self, compute: Callable[[Table], Array], request: Request, empty: Array) -> Any:
        parts, names = self._parts(request.columns)
        shipped = dask.delayed(_Pass(compute, request, names))
        lengths = self.collection.chunks[0] if self.is_array else [np.nan] * len(parts)
        results = (dask.delayed(_Pass.collect)(shipped, part, at, empty) for at, part in enumerate(parts))
        shapes = ((length, *empty.shape[1:]) for length in lengths)
        return da.concatenate(
            [da.from_delayed(*own, meta=empty) for own in zip(results, shapes, strict=True)]
        )


class FilePartitions(FileSource):
    """Files that the workers of a cluster read for themselves, from the same paths."""

    def __init__(self, files: Files, client: Any) -> None:
        super().__init__(files)
        self.client = client
        self._parts = [FileSource(part) for part in files.parts()]

    def _respelt(self, names: Names) -> Self:
        twin = super()._respelt(names)
        twin._parts = [part._respelt(names) for part in self._parts]
        return twin

    def map_reduce_or_none(
        self,
        summarise: Callable[[Table], Result],
        merge: Callable[[Result, Result], Result],
        request: Request,
    ) -> Result | None:
        if request.side_arrays:
            raise DataError("On a cluster, the labels and weights of files must be columns of those files.")
        return _map_reduce(_Pass(summarise, request, self.names), merge, self._parts, {})

    def map(self, compute: Callable[[Table], Result], request: Request) -> Iterator[Result]:
        shipped = self.client.compute(dask.delayed(_Pass(compute, request, self.names)))
        # Only so many parts are in flight, or their results would fill the workers' memory.
        window = 2 * max(1, sum(self.client.nthreads().values()))
        waiting, running = deque(self._parts), deque[Any]()
        while waiting or running:
            while waiting and len(running) < window:
                running.append(self.client.submit(_Pass.map, shipped, waiting.popleft(), pure=False))
            yield from running.popleft().result()
            if listener := progress_listener.get():
                listener(1 - (len(waiting) + len(running)) / len(self._parts))


def _pieces(collection: Any) -> list[Any]:
    pieces = collection.to_delayed()
    return list(pieces.ravel()) if isinstance(collection, da.Array) else pieces


def _head(piece: Any, rows: int) -> Any:
    return piece.iloc[:rows] if hasattr(piece, "iloc") else piece[:rows]


def _kind(piece: Any, position: int) -> Kind:
    table = as_table(piece)
    return table.kind(table.names[position])


def _open(piece: Any, index: int, names: Names) -> Table:
    table = as_table(piece).renamed(names)
    table.place = lambda row: f"partition {index}, {Table.place(row)}"
    return table


def _cut(values: Any, lengths: Sequence[int], role: str) -> list[Any]:
    """Labels or weights in pieces of these lengths."""
    if not dask.is_dask_collection(values):
        values = cells.as_column(values)
    elif not isinstance(values, da.Array):
        values = values.map_partitions(np.asarray).compute_chunk_sizes()
    elif np.isnan(values.shape[0]):
        values = values.copy().compute_chunk_sizes()
    starts = offsets_of(lengths)
    if len(values) != starts[-1]:
        raise DataError(f"There are {starts[-1]:,} rows but {len(values):,} {role}. Give one for each row.")
    if isinstance(values, da.Array):
        return _pieces(values.rechunk({0: tuple(lengths)}))
    return [values[start : start + length] for start, length in zip(starts, lengths, strict=False)]
