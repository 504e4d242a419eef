"""Anything that holds rows, as a source."""

import os
import sys
from typing import Any

import numpy as np
import pyarrow as pa

from posteriori.data.files import SUFFIXES, Files, ReadOptions
from posteriori.data.sources.files import FileSource
from posteriori.data.sources.in_memory import as_table, library_of
from posteriori.data.sources.source import Source
from posteriori.data.sources.streams import ArrowStream
from posteriori.runtime.errors import ParameterError, listing
from posteriori.runtime.records import Names


def open_source(data: Any, *, documents: bool = False, expected: Names = ()) -> Source:
    """With ``documents``, a list of strings is text even if each string looks like the name of a file.

    ``expected`` are the columns of the model that the rows are for. See ``Files``.
    """
    if isinstance(data, np.ndarray | dict):
        return as_table(data)
    if isinstance(data, Source):
        return data
    if isinstance(data, Files):
        return FileSource(data)
    if _are_paths(data, documents):
        return FileSource(Files(data, expected=[name for name in expected if isinstance(name, str)]))
    if is_dask(data):
        from posteriori.data.sources.cluster import Partitions

        return Partitions(data)
    if library_of(data) == "polars" and hasattr(data, "collect_batches"):
        return ArrowStream(_batches_of_lazy_frame(data))
    if hasattr(data, "__arrow_c_stream__") and not _is_in_memory(data):
        return ArrowStream(pa.RecordBatchReader.from_stream(data))
    return as_table(data)


def open_with_options(data: Any, options: ReadOptions) -> Source:
    if _are_paths(data, documents=False):
        return FileSource(Files(data, options))
    of_cells = {name: getattr(options, name) for name in ("missing", "decimal", "day_first", "types")}
    if options != ReadOptions(**of_cells):
        raise ParameterError(
            f"Only {listing(of_cells)} can be given for data that is already open. The other options are for paths."
        )
    return open_source(data).with_options(options)


def is_dask(data: object) -> bool:
    return "dask" in sys.modules and sys.modules["dask"].is_dask_collection(data)


def _batches_of_lazy_frame(frame: Any) -> pa.RecordBatchReader:
    import polars as pl

    frame = frame.cast({pl.Int128: pl.Float64})  # Arrow has no such integers
    schema = pa.table(frame.clear().collect()).schema
    batches = (batch for part in frame.collect_batches() for batch in pa.table(part).to_batches())
    return pa.RecordBatchReader.from_batches(schema, batches)


def _is_in_memory(data: object) -> bool:
    return hasattr(type(data), "__array__") and library_of(data) not in ("duckdb", "_duckdb")


def _are_paths(data: object, documents: bool) -> bool:
    if isinstance(data, str | os.PathLike):
        return True
    if not isinstance(data, list | tuple) or not data:
        return False
    return all(isinstance(item, os.PathLike) or (not documents and _names_a_table(item)) for item in data)


def _names_a_table(item: object) -> bool:
    return isinstance(item, str) and item.lower().endswith(SUFFIXES)
