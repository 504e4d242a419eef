"""Whatever a user holds in memory, as a table."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from operator import itemgetter
from typing import Any, cast

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from posteriori.data.parsing import columns as cells
from posteriori.data.parsing.intake import as_column, with_native_type
from posteriori.data.sources.frame import from_arrow, from_columns, from_documents, from_narwhals
from posteriori.data.sources.matrix import Matrix
from posteriori.data.sources.pandas_frames import from_pandas
from posteriori.data.sources.source import Request, Source
from posteriori.data.sources.sparse import SparseMatrix
from posteriori.data.sources.table import Table
from posteriori.runtime.errors import DataError
from posteriori.runtime.kinds import Kind
from posteriori.runtime.records import Array


def library_of(value: object) -> str:
    """The package that a value's type comes from, which is known without importing it."""
    return type(value).__module__.partition(".")[0]


def as_table(data: Any) -> Table:
    # The ways to give one row come first, since they are the ones for which these tests take noticeable time.
    if type(data) is dict:
        return _from_mapping(data)
    if type(data) is list and len(data) == 1 and type(data[0]) is str:
        return _from_document(data)
    if isinstance(data, np.ndarray):
        return _from_array(data)
    if isinstance(data, pd.DataFrame):
        return from_pandas(data)
    if sparse.issparse(data):  # before mappings, since one sparse format is a dict
        _refuse_complex(data.dtype)
        return SparseMatrix(
            data if data.dtype.char != "g" and data.dtype.isnative else data.astype(np.float64)
        )
    if isinstance(data, Mapping):
        return _from_mapping(data)
    if isinstance(data, pa.Table | pa.RecordBatch):
        return from_arrow(data)
    if isinstance(data, Iterator):  # such as a csv.DictReader
        return as_table(list(data))
    if isinstance(data, list | tuple) and data and isinstance(data[0], Mapping):
        return _from_records(data)
    if hasattr(data, "columns"):
        import narwhals as nw

        frame = nw.from_native(data, eager_only=True, pass_through=True)
        if isinstance(frame, nw.DataFrame):
            return from_narwhals(frame)
    try:
        values = as_column(data)
    except ValueError:
        raise DataError("The rows are not all of one length. Use None for a missing cell.") from None
    return _from_array(values) if isinstance(values, np.ndarray) else _from_one_column(values)


def joined(source: Source, request: Request) -> Table:
    """All the rows of a source in memory."""
    if isinstance(source, Table):
        return source.parsed(request)
    return from_arrow(arrow_table(source, request)).renamed(request.columns)


def arrow_table(source: Source, request: Request) -> pa.Table:
    """All the rows of a source as one Arrow table."""
    parts = [columns_as_arrow(batch, request.columns) for batch in source.batches(request)]
    if not parts:
        return pa.table({str(name): [] for name in request.columns})
    return pa.concat_tables(parts, promote_options="permissive")


def columns_as_arrow(table: Table, columns: Sequence[Any]) -> pa.Table:
    arrays = [
        cells.as_arrow(column) if cells.holds_objects(column) else column
        for column in map(table.column, columns)
    ]
    return pa.table(arrays, [str(name) for name in columns])


def _from_mapping(data: Mapping[Any, Any]) -> Table:
    """Columns by name, or the cells of one row."""
    for values in data.values():
        if not hasattr(values, "__len__") or isinstance(values, str | bytes | Mapping):
            return _from_row(data)
    return from_columns(data)


def _from_row(row: Mapping[Any, Any]) -> Table:
    return Matrix(np.fromiter(row.values(), object, len(row))[None], tuple(row))


def _from_records(rows: Sequence[Mapping[Any, Any]]) -> Table:
    """A mapping for each row. A key that a row lacks is a missing value."""
    if len(rows) == 1:
        return _from_row(rows[0])
    names = tuple(rows[0])
    try:
        values = _cells_by_name(rows, names)
        if values is None:
            names = tuple(dict.fromkeys(chain.from_iterable(rows)))
            nothing = dict.fromkeys(names)
            values = _cells_by_name([{**nothing, **row} for row in rows], names)
    except TypeError:
        raise DataError("The first row is a dict, so all the rows must be.") from None
    return Matrix(cast(Array, values), names)


def _cells_by_name(rows: Sequence[Mapping[Any, Any]], names: Sequence[Any]) -> Array | None:
    """The cells as a matrix, or None unless every row has just these keys."""
    cell_count = len(rows) * len(names)
    if sum(map(len, rows)) != cell_count:
        return None
    if not names:
        return np.empty((len(rows), 0), object)
    by_row = map(itemgetter(*names), rows)
    try:
        flat = np.fromiter(chain.from_iterable(by_row) if len(names) > 1 else by_row, object, cell_count)
    except KeyError:
        return None
    return flat.reshape(len(rows), len(names))


def _from_document(texts: list[str]) -> Table:
    """One text, for which a frame would take longer to set up than to score."""
    row = Matrix(np.array([texts], object), ("text",))
    row.named, row.is_documents = False, True
    return row


def _from_array(values: Array) -> Table:
    _refuse_complex(values.dtype)
    if values.dtype.names and values.ndim == 1:
        return from_columns({name: values[name] for name in values.dtype.names})
    if values.ndim == 2:
        if isinstance(values, np.ma.MaskedArray):
            values = np.ma.filled(
                values.astype(np.float64 if values.dtype.kind in "fiub" else object), np.nan
            )
        return Matrix(with_native_type(np.asarray(values)))
    if values.ndim == 1:
        return _from_one_column(as_column(values))
    found = f"an array with {values.ndim} dimensions" if values.ndim else repr(values.item())
    raise DataError(f"Expected a table, a 2D array, a list of texts or a path, but got {found}.")


def _from_one_column(values: cells.Column) -> Table:
    if len(values) and cells.kind_of(cells.spread(values, 100)) not in (Kind.STRING, Kind.EMPTY):
        raise DataError(
            "Expected a 2D array, got a 1D array instead. Reshape your data: use array.reshape(-1, 1) "
            "for a single column, or array.reshape(1, -1) for a single row."
        )
    return from_documents(values)


def _refuse_complex(dtype: np.dtype[Any]) -> None:
    if dtype.kind == "c":
        raise DataError("Complex data not supported. Give the real and imaginary parts as two columns.")
