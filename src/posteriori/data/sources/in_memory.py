"""Whatever a user holds in memory, as a table."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from posteriori.data.parsing import columns as cells
from posteriori.data.sources.frame import from_arrow, from_columns, from_documents, from_pandas
from posteriori.data.sources.matrix import Matrix
from posteriori.data.sources.source import Request, Source
from posteriori.data.sources.sparse import SparseMatrix
from posteriori.data.sources.table import Table
from posteriori.runtime.errors import DataError
from posteriori.runtime.kinds import Kind


def library_of(value: Any) -> str:
    """The package that a value's type comes from, which is known without importing it."""
    return type(value).__module__.partition(".")[0]


def as_table(data: Any) -> Table:
    if type(data) is dict:
        return _from_mapping(data)
    if type(data) is list and len(data) == 1 and type(data[0]) is str:
        return _from_document(data)
    if isinstance(data, np.ndarray):
        return _from_array(_unmasked(data) if isinstance(data, np.ma.MaskedArray) else np.asarray(data))
    if sparse.issparse(data):  # before mappings, since one sparse format is a dict
        _refuse_complex(data.dtype)
        return SparseMatrix(data)
    if isinstance(data, Mapping):
        return _from_mapping(data)
    if isinstance(data, pd.DataFrame):
        return from_pandas(data)
    if isinstance(data, pa.Table | pa.RecordBatch):
        return from_arrow(data)
    if library_of(data) == "polars" and hasattr(data, "columns"):
        return from_arrow(pa.table(data))
    if isinstance(data, list | tuple) and data and isinstance(data[0], Mapping):
        return from_pandas(pd.DataFrame(list(data), dtype=object))
    try:
        values = cells.as_column(data)
    except ValueError:
        raise DataError("The rows are not all of one length. Use None for a missing cell.") from None
    return _from_array(values) if isinstance(values, np.ndarray) else _from_one_column(values)


def joined(source: Source, request: Request) -> Table:
    """All the rows of a source in memory."""
    return (
        source
        if isinstance(source, Table)
        else from_arrow(arrow_table(source, request)).renamed(request.columns)
    )


def arrow_table(source: Source, request: Request) -> pa.Table:
    names = [str(name) for name in request.columns]
    parts = [
        pa.table([batch.column(name) for name in request.columns], names) for batch in source.batches(request)
    ]
    return (
        pa.concat_tables(parts, promote_options="permissive") if parts else pa.table([[]] * len(names), names)
    )


def _from_mapping(data: Mapping[Any, Any]) -> Table:
    """Columns by name, or the cells of one row."""
    for values in data.values():
        if not hasattr(values, "__len__") or isinstance(values, str | bytes | Mapping):
            return Matrix(np.fromiter(data.values(), object, len(data))[None], tuple(data))
    return from_columns(data)


def _from_document(texts: list[str]) -> Table:
    """One text, for which a frame would take longer to set up than to score."""
    row = Matrix(np.array([texts], object), ("text",))
    row.named, row.is_documents = False, True
    return row


def _unmasked(values: Any) -> Any:
    return values.astype(np.float64 if values.dtype.kind in "fiub" else object).filled(np.nan)


def _from_array(values: Any) -> Table:
    _refuse_complex(values.dtype)
    if values.ndim == 2:
        return Matrix(values if values.dtype.isnative else values.astype(values.dtype.newbyteorder()))
    if values.dtype.names:
        return from_columns({name: values[name] for name in values.dtype.names})
    if values.ndim == 1:
        return _from_one_column(cells.as_column(values))
    found = f"an array with {values.ndim} dimensions" if values.ndim else repr(values.item())
    raise DataError(f"Expected a table, a 2D array, a list of texts or a path, but got {found}.")


def _from_one_column(values: cells.Column) -> Table:
    if len(values) and cells.kind_of(values) not in (Kind.STRING, Kind.EMPTY):
        raise DataError(
            "Expected a 2D array, got a 1D array instead. Reshape your data: use array.reshape(-1, 1) "
            "for a single column, or array.reshape(1, -1) for a single row."
        )
    return from_documents(values)


def _refuse_complex(dtype: Any) -> None:
    if dtype.kind == "c":
        raise DataError("Complex data not supported. Give the real and imaginary parts as two columns.")
