"""A table of separate columns, as pandas, polars and Arrow hold them."""

from collections import Counter
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from posteriori.data.parsing import columns as cells
from posteriori.data.sources.matrix import Matrix
from posteriori.data.sources.table import TILE_CELLS, Table
from posteriori.runtime.errors import DataError, listing
from posteriori.runtime.records import Name, Names


class Frame(Table):
    """Columns that are fetched when first needed, so that unused ones cost nothing."""

    _fewest_rows = 2048

    def __init__(self, names: Names, row_count: int, fetch: Callable[[int], cells.Column]) -> None:
        self.names = distinct(names)
        self.row_count = row_count
        self.fetch = cache(fetch)

    def column(self, name: Name) -> cells.Column:
        return self.fetch(self.positions[name])

    def _rows(self, rows: Any) -> Self:
        fetch = self.fetch
        if isinstance(rows, slice):
            return self._like(row_count=rows.stop - rows.start, fetch=lambda at: fetch(at)[rows])
        return self._like(row_count=len(rows), fetch=cache(lambda at: cells.take(fetch(at), rows)))

    def cells_per_row(self, width: int) -> int:
        return 256 if self.is_documents else 2 * width + 16


def distinct(names: Names) -> tuple[Name, ...]:
    if len(set(names)) < len(names):
        twice = [name for name, count in Counter(names).items() if count > 1]
        raise DataError(f"More than one column is named {listing(twice)}. Give each column its own name.")
    return tuple(names)


def from_columns(columns: Mapping[Name, Any]) -> Frame:
    arrays = [cells.as_column(values) for values in columns.values()]
    if len({len(array) for array in arrays}) > 1:
        raise DataError(f"The columns {listing(columns)} are not all of one length.")
    return Frame(list(columns), len(arrays[0]) if arrays else 0, arrays.__getitem__)


def from_documents(texts: cells.Column) -> Frame:
    frame = from_columns({"text": texts})
    frame.named, frame.is_documents = False, True
    return frame


def from_arrow(table: pa.Table | pa.RecordBatch) -> Frame:
    def fetch(at: int) -> cells.Column:
        column = table.column(at)
        if isinstance(column, pa.ChunkedArray) and column.num_chunks == 1:
            column = column.chunk(0)
        is_plain = isinstance(column, pa.FloatingPointArray | pa.IntegerArray) and not column.null_count
        return column.to_numpy() if is_plain else column

    return Frame(table.schema.names, table.num_rows, fetch)


def from_pandas(frame: pd.DataFrame) -> Table:
    names = frame.columns.tolist()
    if _is_cheap_as_matrix(frame):
        return Matrix(frame.to_numpy(), distinct(names))
    return Frame(names, len(frame), lambda at: cells.as_column(_stored(frame, at)))


def _stored(frame: pd.DataFrame, at: int) -> Any:
    """A column's own array. The public ways to it build a Series, which takes ten times as long."""
    values = frame._get_column_array(at)
    is_plain_time = isinstance(values.dtype, np.dtype) and values.dtype.kind in "Mm"
    return np.asarray(values) if is_plain_time else values


def _is_cheap_as_matrix(frame: pd.DataFrame) -> bool:
    """Whether the frame holds numbers of one type, and is either small or already one array underneath."""
    if not frame.size:
        return False
    first, last = _stored(frame, 0), _stored(frame, frame.shape[1] - 1)
    if not all(map(cells.holds_plain_numbers, (first, last))) or len(set(frame.dtypes.tolist())) > 1:
        return False
    if frame.size <= TILE_CELLS:
        return True
    return first.base is last.base is not None and np.may_share_memory(frame.iloc[:2].to_numpy(), first)
