"""Copies of labelled rows, which can be joined into one table however they came."""

from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
from scipy import sparse

from posteriori.data.parsing import columns as cells
from posteriori.data.sources.frame import from_columns
from posteriori.data.sources.matrix import Matrix
from posteriori.data.sources.sparse import SparseMatrix
from posteriori.data.sources.table import Table
from posteriori.data.training import TrainingData
from posteriori.engine.schema import Schema
from posteriori.runtime.records import Array, Name, Names

_OBJECT_BYTES = 200  # about what an array, or a short string in one, takes beside its data


class HeldRows(NamedTuple):
    """The rows of one update. Nothing that their giver does later can change them."""

    values: Array | sparse.csr_array | dict[Name, cells.Column]
    labels: Array
    weights: Array
    declared_categories: Names

    @classmethod
    def of(cls, table: Table, schema: Schema, labels: Array, weights: Array) -> Self:
        values: Array | sparse.csr_array | dict[Name, cells.Column]
        if isinstance(table, SparseMatrix) and not schema.named:
            values = sparse.csr_array(table.take(np.arange(len(table))).matrix)
        elif table.is_numeric and table.names == schema.names:
            values = table.gather(schema.names)
        else:
            names = [name for name in searchable_columns(schema) if name in table.positions]
            values = {name: _copied(table.column(name)) for name in names}
        return cls(values, labels, weights, table.declared_categories)

    @property
    def nbytes(self) -> int:
        if isinstance(self.values, dict):
            return sum(map(_column_bytes, self.values.values()))
        if isinstance(self.values, np.ndarray):
            return _OBJECT_BYTES + self.values.nbytes
        return 4 * _OBJECT_BYTES + self.values.data.nbytes + self.values.indices.nbytes

    def absent_columns(self, schema: Schema) -> list[Name]:
        if not isinstance(self.values, dict):
            return []
        return [name for name in searchable_columns(schema) if name not in self.values]

    def column(self, name: Name, schema: Schema) -> cells.Column:
        if isinstance(self.values, dict):
            return self.values[name] if name in self.values else np.full(len(self.labels), None)
        position = schema.names.index(name)
        if isinstance(self.values, np.ndarray):
            return self.values[:, position]
        return self.values[:, [position]].toarray()[:, 0]


def searchable_columns(schema: Schema) -> Names:
    """The predictors that are in use, that did not help, or that have had no value so far."""
    gone = schema.left_out.keys() - set(schema.empty_columns)
    return tuple(name for name in schema.names if name not in gone) if gone else schema.names


def joined(pieces: Sequence[HeldRows], schema: Schema) -> TrainingData:
    """The rows of all the pieces, as training data in the form of the first."""
    table: Table
    if sparse.issparse(pieces[0].values):
        table = SparseMatrix(sparse.vstack([_as_sparse(piece, schema) for piece in pieces], "csr"))
    elif all(isinstance(piece.values, np.ndarray) for piece in pieces):
        table = Matrix(np.concatenate([piece.values for piece in pieces]), schema.names)
    else:
        names = searchable_columns(schema)
        table = from_columns(
            {name: _end_to_end(piece.column(name, schema) for piece in pieces) for name in names}
        )
    table.named, table.is_documents = schema.named, schema.documents
    table.declared_categories = tuple({name for piece in pieces for name in piece.declared_categories})
    side_arrays = {
        "labels": np.concatenate([piece.labels for piece in pieces]),
        "weights": np.concatenate([piece.weights for piece in pieces]),
    }
    table.types = schema.kinds
    source = table.remembering(schema.conventions)
    return TrainingData(source, schema.names, side_arrays=side_arrays, more_to_come=True)


def _copied(column: cells.Column) -> cells.Column:
    """Arrow's arrays cannot change, but a slice would keep all of its parent alive."""
    if isinstance(column, np.ndarray):
        return column.copy()
    return pa.concat_arrays(column.chunks if isinstance(column, pa.ChunkedArray) else [column])


def _column_bytes(column: cells.Column) -> int:
    if not isinstance(column, np.ndarray) or column.dtype != object:
        return _OBJECT_BYTES + column.nbytes
    some = column[:: 1 + len(column) // 100].tolist()
    text_bytes = sum(len(cell) for cell in some if isinstance(cell, str)) * len(column) // max(1, len(some))
    return _OBJECT_BYTES + 8 * column.nbytes + text_bytes


def _as_sparse(piece: HeldRows, schema: Schema) -> sparse.csr_array:
    if isinstance(piece.values, dict):
        return sparse.csr_array(
            np.transpose([cells.numbers_of(piece.column(name, schema)) for name in schema.names])
        )
    return sparse.csr_array(piece.values)


def _end_to_end(parts: Iterable[cells.Column]) -> cells.Column:
    """One column, of a type that suits every part, or else of strings."""
    arrays = []
    # Thousands of single rows are joined by NumPy first, which is far quicker than converting each.
    for numpy_type, run in groupby(parts, lambda part: str(getattr(part, "dtype", ""))):
        alike = list(run)
        arrays += [cells.as_arrow(np.concatenate(alike))] if numpy_type else alike
    is_categorical = any(map(cells.is_declared_categorical, arrays))
    arrays = list(map(_plain, arrays))
    try:
        tables = [pa.table([array], ["column"]) for array in arrays]
        column = pa.concat_tables(tables, promote_options="permissive").column(0).combine_chunks()
    except pa.ArrowException:
        column = pa.concat_arrays(list(map(cells.strings_of, arrays)))
    return column.dictionary_encode() if is_categorical else column


def _plain(array: pa.Array) -> pa.Array:
    """Not coded, and of no type at all if it has no value."""
    if cells.is_empty(array):
        return pa.nulls(len(array))
    return array.dictionary_decode() if pa.types.is_dictionary(array.type) else array
