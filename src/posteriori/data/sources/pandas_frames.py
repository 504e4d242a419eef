"""A pandas frame as a table, by the cheapest of its public ways."""

import numpy as np
import pandas as pd

from posteriori.data.parsing import columns as cells
from posteriori.data.sources.frame import Frame, distinct
from posteriori.data.sources.matrix import Matrix
from posteriori.data.sources.table import TILE_CELLS, Table
from posteriori.runtime.records import Array

_EXACT_WHOLE_NUMBERS = 2**53


def from_pandas(frame: pd.DataFrame) -> Table:
    names = frame.columns.tolist()
    values = _as_matrix(frame)
    table: Table
    if values is not None:
        table = Matrix(values, distinct(names))
    elif frame.columns.nlevels == 1 and str in set(map(type, names)):
        table = Frame(names, len(frame), lambda position: cells.as_column(frame[names[position]]))
    else:  # by position takes twice as long, but no name can be mistaken for something else
        table = Frame(names, len(frame), lambda position: cells.as_column(frame.iloc[:, position]))
    table.is_from_pandas = True
    return table


def _as_matrix(frame: pd.DataFrame) -> Array | None:
    """The frame as one array, if that is cheaper than a Series for each column and loses nothing."""
    if not frame.size:
        return None
    dtypes = set(frame.dtypes.values)
    if len(dtypes) == 1 and _holds_plain_numbers(*dtypes):
        is_small = frame.size <= TILE_CELLS
        return frame.to_numpy() if is_small or _is_one_array(frame) else None
    if len(frame) > 1 or any(isinstance(dtype, pd.CategoricalDtype | pd.PeriodDtype) for dtype in dtypes):
        return None
    row = frame.iloc[0].values
    if not isinstance(row, np.ndarray):
        return None
    is_exact = row.dtype == object or (
        row.dtype == np.float64 and not (abs(row) > _EXACT_WHOLE_NUMBERS).any()
    )
    return row[None] if is_exact else None


def _holds_plain_numbers(dtype: object) -> bool:
    return isinstance(dtype, np.dtype) and cells.holds_plain_numbers(np.empty(0, dtype))


def _is_one_array(frame: pd.DataFrame) -> bool:
    """Two views of its first rows share memory only if neither had to be put together."""
    return np.may_share_memory(frame.iloc[:2].to_numpy(), frame.iloc[:2].to_numpy())
