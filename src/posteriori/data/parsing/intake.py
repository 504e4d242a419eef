"""Whatever a library calls a column, as a NumPy array or an Arrow array."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from posteriori.data.parsing.columns import Column
from posteriori.runtime.records import Array


def as_column(values: Any) -> Column:
    """Any one-dimensional collection as a column, without a copy where it can be helped."""
    if isinstance(values, pd.Series | pd.Index):
        values = values.values if isinstance(values.dtype, np.dtype) else values.array
    if isinstance(values, np.ndarray):
        return _from_numpy(values)
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values
    if isinstance(values, pd.api.extensions.ExtensionArray):
        return _from_pandas(values)
    if hasattr(values, "__arrow_c_stream__"):
        return _from_series(values)
    return as_array(values)


def _from_numpy(values: Array) -> Column:
    if isinstance(values, np.ma.MaskedArray):
        is_masked, values = np.ma.getmaskarray(values), with_native_type(values.data)
        if not is_masked.any():
            return values
        if values.ndim == 1 and values.dtype.kind in "fiub":
            return pa.array(values, mask=is_masked)
        nothing: Any = values.dtype.type("NaT") if values.dtype.kind in "Mm" else None
        return np.where(is_masked, nothing, values)
    return with_native_type(np.asarray(values))


def with_native_type(values: Array) -> Array:
    """The array in a type that kernels and Arrow take."""
    dtype = values.dtype
    if dtype.char in "egT":  # half floats, long doubles and strings of any length
        return values.astype(object if dtype.char == "T" else np.float64)
    return values if dtype.isnative else values.astype(dtype.newbyteorder())


def _from_pandas(values: Any) -> Column:
    if isinstance(values, pd.arrays.ArrowExtensionArray):
        return values.__arrow_array__()
    if isinstance(values, pd.Categorical) and isinstance(
        values.categories, pd.IntervalIndex | pd.PeriodIndex
    ):
        return pa.array(values.rename_categories(str))
    if isinstance(values, pd.arrays.PeriodArray):
        return np.asarray(values.to_timestamp())
    if isinstance(values, pd.arrays.IntervalArray):
        return np.asarray(values)
    try:
        return pa.array(values)
    except (pa.ArrowException, TypeError, UnicodeError):  # sparse, or categories of mixed types
        return np.asarray(values)


def _from_series(values: Any) -> Column:
    """A column of polars, or of any other library that speaks Arrow."""
    try:
        return pa.chunked_array(values)
    except pa.ArrowInvalid:  # a type that Arrow lacks
        import narwhals as nw

        series = nw.from_native(values, series_only=True)
        if not series.dtype.is_integer():
            return np.fromiter(series.to_list(), object, len(series))
        fits = series.null_count() == len(series) or -(2**63) <= series.min() <= series.max() < 2**63
        return pa.chunked_array(series.cast(nw.Int64 if fits else nw.Float64).to_native())


def as_array(values: Any) -> Array:
    """Like ``np.asarray``, but numbers that sit among strings stay numbers."""
    first = values
    while isinstance(first, list | tuple) and first:
        first = first[0]
    if isinstance(first, str):
        return np.array(values, object)
    array = np.asarray(values)
    return np.array(values, object) if array.dtype.kind in "US" and first is not values else array
