"""Anything that holds rows, as a source."""

import os
import sys
from typing import Any

import numpy as np
import pyarrow as pa

from posteriori.data.files import SUFFIXES, Files
from posteriori.data.sources.in_memory import as_table, library_of
from posteriori.data.sources.source import Source
from posteriori.data.sources.streams import ArrowStream, FileSource


def open_source(data: Any, *, documents: bool = False) -> Source:
    """With ``documents``, a list of strings is text even if each string looks like the name of a file."""
    if isinstance(data, np.ndarray | dict):
        return as_table(data)
    if isinstance(data, Source):
        return data
    if isinstance(data, Files):
        return FileSource(data)
    if isinstance(data, str | os.PathLike) or _is_path_list(data, documents):
        return FileSource(Files(data))
    if is_dask(data):
        from posteriori.data.sources.cluster import Partitions

        return Partitions(data)
    if library_of(data) == "polars" and hasattr(data, "collect_batches"):
        batches = (batch for part in data.collect_batches() for batch in pa.table(part).to_batches())
        return ArrowStream(
            pa.RecordBatchReader.from_batches(pa.table(data.clear().collect()).schema, batches)
        )
    if hasattr(data, "__arrow_c_stream__") and not _is_in_memory(data):
        return ArrowStream(pa.RecordBatchReader.from_stream(data))
    return as_table(data)


def is_dask(data: Any) -> bool:
    return "dask" in sys.modules and sys.modules["dask"].is_dask_collection(data)


def _is_in_memory(data: Any) -> bool:
    return hasattr(type(data), "__array__") and library_of(data) not in ("duckdb", "_duckdb")


def _is_path_list(data: Any, documents: bool) -> bool:
    if not isinstance(data, list | tuple) or not data:
        return False
    return all(
        isinstance(item, os.PathLike)
        or (not documents and isinstance(item, str) and item.lower().endswith(SUFFIXES))
        for item in data
    )
