"""A table that is a SciPy sparse matrix. It is never made dense, except one small tile at a time."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from posteriori.data.parsing.conventions import Conventions
from posteriori.data.sources.coded import Coded
from posteriori.data.sources.matrix import Matrix
from posteriori.data.sources.source import Request
from posteriori.data.sources.table import TILE_CELLS, Table
from posteriori.runtime.errors import DataError
from posteriori.runtime.jit import kernel
from posteriori.runtime.records import Array, Name, Names

_TRANSPOSED_ENTRIES = 4 * TILE_CELLS  # at a time, which bounds the copy that is made of a CSC matrix


class Entries(NamedTuple):
    """Sparse rows: row ``i`` has ``values[k]`` in ``columns[k]`` for ``starts[i] <= k < starts[i + 1]``."""

    starts: Array
    columns: Array
    values: Array

    def rows(self) -> Array:
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))

    def trimmed(self) -> "Entries":
        """The same rows, without the entries of other rows around them."""
        span = slice(self.starts[0], self.starts[-1])
        return Entries(self.starts - span.start, self.columns[span], self.values[span])

    def summed(self, width: int) -> "Entries":
        """With the entries that are stored for one cell added up."""
        if not _has_repeats(self.starts, self.columns, width):
            return self
        matrix = self.as_scipy(width).astype(np.float64)
        matrix.sum_duplicates()
        return Entries(matrix.indptr, matrix.indices, matrix.data)

    def as_scipy(self, width: int) -> sparse.csr_array:
        starts, columns, values = self.trimmed()
        return sparse.csr_array((values, columns, starts), shape=(len(starts) - 1, width))


class ColumnEntries(NamedTuple):
    """Sparse columns: ``j`` has ``values[k]`` in row ``rows[k] - top`` for ``starts[j] <= k < stops[j]``."""

    starts: Array
    stops: Array
    rows: Array
    values: Array
    top: int


class SparseMatrix(Table):
    """A run of rows of a CSR or CSC matrix. An entry that is not stored is 0."""

    named = False

    def __init__(self, matrix: Any) -> None:
        if matrix.ndim != 2:
            raise DataError("A sparse matrix must have two dimensions. Reshape your data.")
        if matrix.format != "csr" and not (matrix.format == "csc" and matrix.has_canonical_format):
            matrix = matrix.tocsr()
        self.matrix = matrix
        self.first = 0
        self.row_count, width = matrix.shape
        self.names = range(width)

    @property
    def is_numeric(self) -> bool:
        return True

    def parsed(self, request: Request) -> Table:
        return self

    def conventions_for(self, request: Request) -> Conventions:
        return self.conventions

    def cells_per_row(self, width: int) -> int:
        return 1 + self.matrix.nnz // max(1, self.matrix.shape[0])

    def _rows(self, rows: slice | Array) -> Self:
        if isinstance(rows, slice):
            return self._like(first=self.first + rows.start, row_count=rows.stop - rows.start)
        return self._like(matrix=self.matrix[rows + self.first].tocsr(), first=0, row_count=len(rows))

    def entries(self, columns: Names) -> Iterator[tuple[slice, Entries]]:
        """The entries of the columns, a run of rows at a time. Those stored for one cell are added up."""
        return ((rows, entries.summed(len(columns))) for rows, entries in self._runs(columns))

    def _runs(self, columns: Names) -> Iterator[tuple[slice, Entries]]:
        whole = columns == self.names
        if whole and self.matrix.format == "csr":
            yield slice(0, None), self._as_entries()
            return
        height = max(1, _TRANSPOSED_ENTRIES // self.cells_per_row(0))
        positions = None if whole else [self.positions[name] for name in columns]
        for top in range(0, self.row_count, height):
            entries = self.slice(top, top + height)._as_entries()
            if positions is not None:
                part = entries.as_scipy(len(self.names))[:, positions]
                entries = Entries(part.indptr, part.indices, part.data)
            yield slice(top, top + height), entries

    def stored_entries(
        self, columns: Names, *, summed: bool
    ) -> Iterable[tuple[slice, Entries | ColumnEntries]]:
        """As ``entries``, except that a CSC matrix may stay as it is, and a cell may repeat unless ``summed``."""
        if self.matrix.format == "csc" and columns == self.names:
            return [(slice(0, None), self._by_columns())]
        return self.entries(columns) if summed else self._runs(columns)

    def _by_columns(self) -> ColumnEntries:
        matrix, stop = self.matrix, self.first + self.row_count
        starts, stops = matrix.indptr[:-1], matrix.indptr[1:]
        if self.first > 0:
            starts = _first_from(matrix.indptr, matrix.indices, self.first)
        if stop < matrix.shape[0]:
            stops = _first_from(matrix.indptr, matrix.indices, stop)
        return ColumnEntries(starts, stops, matrix.indices, matrix.data, self.first)

    def _as_entries(self) -> Entries:
        matrix, stop = self.matrix, self.first + self.row_count
        if matrix.format == "csr":
            return Entries(matrix.indptr[self.first : stop + 1], matrix.indices, matrix.data)
        return Entries(*_transpose(self._by_columns(), self.row_count))

    def gather(self, columns: Names) -> Array:
        parts = [entries.as_scipy(len(columns)).toarray() for _, entries in self.entries(columns)]
        return np.concatenate(parts, dtype=np.float64)

    def column(self, name: Name) -> Array:
        return self.gather([name])[:, 0]

    def row_categories(self, columns: Names) -> list[Any]:
        return Matrix(self.gather(columns), columns).row_categories(columns)

    def categories(self, columns: Names, room: int) -> Iterator[Coded]:
        width = max(1, 4 * TILE_CELLS // self.row_count)
        for left in range(0, len(columns), width):
            strip = columns[left : left + width]
            dense = Matrix(self.gather(strip), strip)
            dense.place = self.place
            yield from dense.categories(strip, room)

    def _odd_cells(self, columns: Names) -> Iterator[tuple[Array, Array, Array]]:
        for rows, entries in self.entries(columns):
            entries = entries.trimmed()
            yield entries.rows() + rows.start, entries.columns, entries.values.astype(np.float64)


@kernel
def _has_repeats(starts: Array, columns: Array, width: int) -> bool:
    """Only a row whose columns do not rise can hold one twice, and that is far quicker to rule out."""
    stored, falls = columns[starts[0] : starts[-1]], 0
    for entry in range(len(stored) - 1):
        falls += stored[entry + 1] <= stored[entry]
    # A fall from one row to the next does not count.
    for row in range(1, len(starts) - 1):
        if starts[0] < starts[row] < starts[row + 1]:
            falls -= columns[starts[row]] <= columns[starts[row] - 1]
    if not falls:
        return False
    last_row = np.zeros(width, np.int32)
    for row in range(len(starts) - 1):
        for entry in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            if last_row[np.uint32(columns[entry])] > row:
                return True
            last_row[np.uint32(columns[entry])] = row + 1
    return False


@kernel
def _first_from(starts: Array, rows: Array, top: int) -> Array:
    """Where each column of a CSC matrix has its first entry in row ``top`` or below."""
    first = np.empty(len(starts) - 1, starts.dtype)
    for column in range(len(first)):
        low, high = np.int64(starts[column]), np.int64(starts[column + 1])
        while low < high:
            middle = (low + high) >> 1
            low, high = (middle + 1, high) if rows[middle] < top else (low, middle)
        first[column] = low
    return first


@kernel
def _transpose(entries: ColumnEntries, height: int) -> tuple[Array, Array, Array]:
    """From columns to rows, by a counting sort."""
    starts, stops, rows, values, top = entries
    row_starts = np.zeros(height + 2, starts.dtype)
    for column in range(len(starts)):
        for entry in range(starts[column], stops[column]):
            row_starts[rows[entry] - top + 2] += 1
    for row in range(2, len(row_starts)):
        row_starts[row] += row_starts[row - 1]
    new_columns = np.empty(row_starts[-1], rows.dtype)
    new_values = np.empty(row_starts[-1], values.dtype)
    for column in range(len(starts)):
        for entry in range(starts[column], stops[column]):
            # Each row's start serves as its cursor, and ends up as the start of the next.
            place = row_starts[rows[entry] - top + 1]
            row_starts[rows[entry] - top + 1] += 1
            new_columns[place], new_values[place] = column, values[entry]
    return row_starts[:-1], new_columns, new_values
