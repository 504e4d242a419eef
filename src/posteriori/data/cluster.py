"""Rows that live in Dask partitions. Work goes to the partitions, and only its results come back."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import dask
import dask.array as da
import numpy as np

from posteriori.data.columns import as_column
from posteriori.data.in_memory import as_table
from posteriori.data.source import Request, Result, Source
from posteriori.data.streams import FileSource
from posteriori.data.table import Table
from posteriori.files import Files
from posteriori.runtime.errors import DataError
from posteriori.runtime.records import Array, Names, offsets_of
from posteriori.runtime.threads import using

_PREVIEW_ROWS = 100_000
_FAN_IN = 8


class Partitions(Source):
    """A Dask DataFrame or array."""

    def __init__(self, collection: Any) -> None:
        self.is_array = isinstance(collection, da.Array)
        if self.is_array and collection.ndim != 2:
            raise DataError("A Dask array must have two dimensions. Reshape your data.")
        self.collection = collection.rechunk({1: -1}) if self.is_array else collection
        empty = np.zeros((1, collection.shape[1]), collection.dtype) if self.is_array else collection._meta
        self.outline = as_table(empty)
        self.names, self.named = self.outline.names, self.outline.named

    @cached_property
    def parts(self) -> list[Any]:
        return _delayed_parts(self.collection)

    def renamed(self, names: Names) -> Self:
        twin = type(self)(self.collection)
        twin.names = names
        return twin

    @cached_property
    def _first_rows(self) -> Table:
        heads = (dask.delayed(_head)(part).compute() for part in self.parts)
        return next((as_table(head) for head in heads if len(head)), self.outline)

    @property
    def is_numeric(self) -> bool:
        return self.outline.is_numeric

    def preview(self, columns: Names) -> Table:
        return self._first_rows.renamed(self.names)

    def batches(self, request: Request) -> Iterator[Table]:
        for index, part in enumerate(self.parts):
            yield from _open(part.compute(), index, self.names).batches(request)

    def fold_or_none(
        self,
        summarise: Callable[[Table], Result],
        merge: Callable[[Result, Result], Result],
        request: Request,
    ) -> Result | None:
        beside = {role: self._cut_alike(role, values) for role, values in request.beside.items()}
        job = _Job(summarise, merge, replace(request, beside={}), self.names)
        level = [
            dask.delayed(job.summarise_part)(part, index, {role: cut[index] for role, cut in beside.items()})
            for index, part in enumerate(self.parts)
        ]
        while len(level) > 1:
            level = [
                dask.delayed(job.merge_all)(level[at : at + _FAN_IN]) for at in range(0, len(level), _FAN_IN)
            ]
        return level[0].compute()

    def _cut_alike(self, role: str, values: Any) -> list[Any]:
        """Labels or weights in pieces that match the partitions."""
        lengths = self.collection.chunks[0] if self.is_array else (np.nan,)
        if dask.is_dask_collection(values):
            if isinstance(values, da.Array) and values.shape[0] == sum(lengths):
                values = values.rechunk({0: lengths})
            if len(pieces := _delayed_parts(values)) == len(self.parts):
                return pieces
            values = values.compute()
        if np.isnan(sum(lengths)):
            lengths = dask.compute(*map(dask.delayed(len), self.parts))
        values, starts = as_column(values), offsets_of(lengths)
        if len(values) != starts[-1]:
            raise DataError(
                f"There are {starts[-1]:,} rows but {len(values):,} {role}. Give one for each row."
            )
        return [values[start : start + length] for start, length in zip(starts, lengths, strict=False)]

    def collect(self, compute: Callable[[Table], Array], request: Request, empty: Array) -> Any:
        names = self.names

        def collect_part(part: Any) -> Array:
            with using(1):
                return as_table(part).renamed(names).collect(compute, request, empty)

        lengths = self.collection.chunks[0] if self.is_array else [np.nan] * len(self.parts)
        collect_later = dask.delayed(collect_part)
        return da.concatenate(
            [
                da.from_delayed(collect_later(part), (length, *empty.shape[1:]), meta=empty)
                for part, length in zip(self.parts, lengths, strict=True)
            ]
        )


class FilePartitions(FileSource):
    """Files that the workers of a cluster read for themselves, from the same paths."""

    fold_or_none = Partitions.fold_or_none

    def __init__(self, files: Files) -> None:
        super().__init__(files)
        self.parts = [dask.delayed(FileSource)(part) for part in files.parts()]


class _Job:
    """One pass, as an object that Dask ships whole and does not look into."""

    def __init__(
        self, summarise: Callable[..., Any], merge: Callable[..., Any], request: Request, names: Names
    ):
        self.summarise, self.merge, self.request, self.names = summarise, merge, request, names

    def summarise_part(self, part: Any, index: int, beside: dict[str, Any]) -> Any:
        def summarise(batch: Table) -> Any:
            batch.partition = index
            return self.summarise(batch)

        with using(1):  # Dask gives each core its own task
            source = part if isinstance(part, Source) else _open(part, index, self.names)
            return source.fold_or_none(summarise, self.merge, replace(self.request, beside=beside))

    def merge_all(self, results: list[Any]) -> Any:
        merged = None
        for result in results:
            merged = merged if result is None else result if merged is None else self.merge(merged, result)
        return merged


def _delayed_parts(collection: Any) -> list[Any]:
    return (
        list(collection.to_delayed().ravel()) if isinstance(collection, da.Array) else collection.to_delayed()
    )


def _head(part: Any) -> Any:
    return part.iloc[:_PREVIEW_ROWS] if hasattr(part, "iloc") else part[:_PREVIEW_ROWS]


def _open(part: Any, index: int, names: Names) -> Table:
    table = as_table(part).renamed(names)
    table.place = lambda row: f"partition {index}, {Table.place(row)}"
    return table
