"""A table of separate columns, as pandas, polars and Arrow hold them."""

from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache
from typing import Any, Self

import pyarrow as pa

from posteriori.data.parsing import columns as cells
from posteriori.data.parsing.intake import as_column
from posteriori.data.sources.table import Table
from posteriori.runtime.errors import DataError, listing
from posteriori.runtime.records import Array, Name, Names

_DOCUMENT_CELLS = 256  # about what a text costs to score, counted in numbers


class Frame(Table):
    """Columns that are fetched by position when first needed, so that unused ones cost nothing."""

    _fewest_batch_rows = 2048  # each batch takes a few calls for each column

    def __init__(self, names: Names, row_count: int, fetch: Callable[[int], cells.Column]) -> None:
        self.names = distinct(names)
        self.row_count = row_count
        self.fetch: Callable[[int], cells.Column] = cache(fetch)

    def column(self, name: Name) -> cells.Column:
        return self.fetch(self.positions[name])

    def _rows(self, rows: slice | Array) -> Self:
        fetch = self.fetch
        if isinstance(rows, slice):
            return self._like(row_count=rows.stop - rows.start, fetch=lambda position: fetch(position)[rows])
        return self._like(
            row_count=len(rows), fetch=cache(lambda position: cells.take(fetch(position), rows))
        )

    def _with_columns(self, changed: Mapping[Name, cells.Column]) -> "Frame":
        return with_columns(self, changed)

    def cells_per_row(self, width: int) -> int:
        return _DOCUMENT_CELLS if self.is_documents else 2 * width + 16


def with_columns(table: Table, changed: Mapping[Name, cells.Column]) -> Frame:
    """A frame with the table's rows and all that is known of them, but with other cells in some columns."""
    names, stored = table.names, table._like().column

    def fetch(position: int) -> cells.Column:
        name = names[position]
        return _without_wrapping(changed[name]) if name in changed else stored(name)

    frame = object.__new__(Frame)
    vars(frame).update(vars(table._like()), fetch=cache(fetch))
    return frame


def distinct(names: Names) -> tuple[Name, ...]:
    if len(set(names)) < len(names):
        twice = [name for name, count in Counter(names).items() if count > 1]
        raise DataError(f"More than one column is named {listing(twice)}. Give each column its own name.")
    return tuple(names)


def from_columns(columns: Mapping[Name, Any]) -> Frame:
    arrays = [as_column(values) for values in columns.values()]
    if len({len(array) for array in arrays}) > 1:
        raise DataError(f"The columns {listing(columns)} are not all of one length.")
    return Frame(list(columns), len(arrays[0]) if arrays else 0, arrays.__getitem__)


def from_documents(texts: cells.Column) -> Frame:
    frame = from_columns({"text": texts})
    frame.named, frame.is_documents = False, True
    return frame


def from_arrow(table: pa.Table | pa.RecordBatch) -> Frame:
    return Frame(
        table.schema.names, table.num_rows, lambda position: _without_wrapping(table.column(position))
    )


def from_narwhals(frame: Any) -> Frame:
    """A polars frame, or that of any other library that narwhals knows."""
    with suppress(pa.ArrowInvalid):
        return from_arrow(pa.table(frame))
    # Some column is of a type that Arrow lacks.
    names = frame.columns

    def fetch(position: int) -> cells.Column:
        return _without_wrapping(as_column(frame.get_column(names[position]).to_native()))

    return Frame(names, len(frame), fetch)


def _without_wrapping(column: cells.Column) -> cells.Column:
    """An Arrow column as one array, or as NumPy's, where that takes no copy."""
    if isinstance(column, pa.ChunkedArray) and column.num_chunks == 1:
        column = column.chunk(0)
    if isinstance(column, pa.FloatingPointArray | pa.IntegerArray) and not column.null_count:
        return column.to_numpy()
    return column
