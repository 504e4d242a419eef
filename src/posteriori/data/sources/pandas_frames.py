"""A pandas frame as a table, by the cheapest of its public ways."""

import numpy as np
import pandas as pd

from posteriori.data.parsing import columns as cells
from posteriori.data.parsing.intake import as_column
from posteriori.data.sources.frame import Frame, distinct
from posteriori.data.sources.matrix import FEW_ROWS, Matrix
from posteriori.data.sources.table import TILE_CELLS, Table
from posteriori.runtime.records import Array

# The types of column whose cells, as Python objects, are read just as the column would be.
_SAME_AS_OBJECTS = {
    pd.StringDtype,
    *(type(np.dtype(name)) for name in (float, np.int64, np.int32, bool, object)),
}
_SHORT_COLUMN = 4096  # rows, which take less time to copy than pandas takes to hand over their column


def from_pandas(frame: pd.DataFrame) -> Table:
    names = frame.columns.tolist()
    values = _as_matrix(frame)
    table: Table
    if values is not None:
        table = Matrix(values, distinct(names))
    elif frame.columns.nlevels == 1 and str in set(map(type, names)):
        table = Frame(names, len(frame), lambda position: as_column(frame[names[position]]))
    else:  # by position takes twice as long, but no name can be mistaken for something else
        table = Frame(names, len(frame), lambda position: as_column(frame.iloc[:, position]))
    table.is_from_pandas = True
    return table


def _as_matrix(frame: pd.DataFrame) -> Array | None:
    """The frame as one array, if that is cheaper than a Series for each column and loses nothing."""
    if not frame.size:
        return None
    dtypes = frame.dtypes.values
    sorts = set(map(type, dtypes))
    if len(sorts) == 1 and _are_one_plain_number_type(dtypes):
        is_small = frame.size <= TILE_CELLS or len(frame) <= _SHORT_COLUMN
        return frame.to_numpy() if is_small or _is_one_array(frame) else None
    if len(frame) > FEW_ROWS or not sorts <= _SAME_AS_OBJECTS:
        return None
    # Whole numbers beside floats alone would be made floats.
    if len(frame) == 1 and pd.StringDtype in sorts and len(sorts) > 1:
        return frame.iloc[0].values[None]
    return frame.to_numpy(object)


def _are_one_plain_number_type(dtypes: Array) -> bool:
    first = dtypes[0]
    return (
        isinstance(first, np.dtype)
        and cells.holds_plain_numbers(np.empty(0, first))
        and len(set(dtypes)) == 1
    )


def _is_one_array(frame: pd.DataFrame) -> bool:
    """Two views of its first rows share memory only if neither had to be put together."""
    return np.may_share_memory(frame.iloc[:2].to_numpy(), frame.iloc[:2].to_numpy())
