"""Reading one column, which is a NumPy array or an Arrow array, as numbers, categories or strings."""

import datetime
import re
from contextlib import suppress
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from posteriori.data.files.cells import MISSING_MARKS
from posteriori.data.fingerprint_table import numbered
from posteriori.data.fingerprints import fixed_width_fingerprints, string_fingerprints
from posteriori.runtime.kinds import Kind
from posteriori.runtime.records import Array

Column = Any
SECONDS_A_DAY = 86_400
_TICKS_A_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_FEW = 16
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_NUMPY_TIMES = {np.datetime64, np.timedelta64}
_ARROW_STRINGS = (pa.large_string(), pa.string(), pa.string_view())
_DTYPE_KINDS = {"b": Kind.BOOLEAN, "M": Kind.DATE, "m": Kind.DATE, "U": Kind.STRING, "S": Kind.STRING}
_OBJECT_KINDS = {
    "empty": Kind.EMPTY,
    "boolean": Kind.BOOLEAN,
    "string": Kind.STRING,
    **dict.fromkeys(["floating", "integer", "mixed-integer-float", "decimal", "integer-na"], Kind.NUMBER),
    **dict.fromkeys(["date", "datetime", "datetime64", "time", "timedelta", "timedelta64"], Kind.DATE),
}


class UnreadableCell(Exception):
    """A cell that is not a number. The table that owns the column turns this into a message."""

    def __init__(self, row: int, value: object) -> None:
        self.row, self.value = row, value


def as_column(values: Any) -> Column:
    """Any one-dimensional collection as a column, without a copy where it can be helped."""
    if isinstance(values, pd.Series | pd.Index):
        values = values.values if isinstance(values.dtype, np.dtype) else values.array
    if isinstance(values, np.ndarray):
        return values.astype(object) if values.dtype.kind == "T" else np.asarray(values)
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values
    if isinstance(values, pd.Categorical) and isinstance(
        values.categories, pd.IntervalIndex | pd.PeriodIndex
    ):
        return pa.array(values.rename_categories(str))
    if isinstance(values, pd.arrays.IntervalArray | pd.arrays.PeriodArray):
        return np.asarray(values)
    if isinstance(values, pd.api.extensions.ExtensionArray):
        try:
            return pa.array(values)
        except (pa.ArrowException, TypeError):  # sparse, or categories of mixed types
            return np.asarray(values)
    if hasattr(values, "__arrow_c_stream__"):
        return pa.chunked_array(values)
    return as_array(values)


def as_array(values: Any) -> Array:
    """Like ``np.asarray``, but numbers that sit among strings stay numbers."""
    first = values
    while isinstance(first, list | tuple) and first:
        first = first[0]
    if isinstance(first, str):
        return np.array(values, object)
    array = np.asarray(values)
    return np.array(values, object) if array.dtype.kind in "US" and first is not values else array


def is_declared_categorical(column: Column) -> bool:
    return not isinstance(column, np.ndarray) and pa.types.is_dictionary(column.type)


def kind_of(column: Column) -> Kind:
    if not isinstance(column, np.ndarray):
        return _arrow_kind(column.type)
    if column.dtype.kind in "fiu":
        return Kind.NUMBER
    if column.dtype != object:
        return _DTYPE_KINDS.get(column.dtype.kind, Kind.OTHER)
    if kind := _OBJECT_KINDS.get(pd.api.types.infer_dtype(column)):
        return kind
    # A mixture goes with its majority, so that a stray word among numbers is reported, not learnt.
    known = column[~pd.isna(column)][:1000]
    numbers = sum(isinstance(value, Real) for value in known)
    strings = sum(isinstance(value, str) for value in known)
    return Kind.NUMBER if numbers > strings else Kind.STRING if strings else Kind.OTHER


def _arrow_kind(arrow: pa.DataType) -> Kind:
    types = pa.types
    if types.is_dictionary(arrow):
        return _arrow_kind(arrow.value_type)
    if types.is_floating(arrow) or types.is_integer(arrow) or types.is_decimal(arrow):
        return Kind.NUMBER
    if arrow in _ARROW_STRINGS:
        return Kind.STRING
    if types.is_boolean(arrow):
        return Kind.BOOLEAN
    if types.is_temporal(arrow) and not types.is_interval(arrow):
        return Kind.DATE
    return Kind.EMPTY if types.is_null(arrow) else Kind.OTHER


def holds_times(column: Column) -> bool:
    """Whether its type says so, without a look at the cells."""
    return (
        column.dtype.kind in "Mm" if isinstance(column, np.ndarray) else _arrow_kind(column.type) is Kind.DATE
    )


def holds_integers(column: Column) -> bool:
    return column.dtype.kind in "iu" if isinstance(column, np.ndarray) else pa.types.is_integer(column.type)


def is_empty(column: Column) -> bool:
    """Whether the column has no value at all."""
    if not isinstance(column, np.ndarray):
        return bool(column.null_count == len(column))
    return column.dtype.kind in "fO" and bool(pd.isna(column[0]) is True and pd.isna(column).all())


def numbers_of(column: Column) -> Array:
    """The cells as numbers, with NaN for blanks. Dates become days since 1970, and durations days."""
    if not isinstance(column, np.ndarray):
        return _arrow_numbers(column)
    if column.dtype.kind in "fiub":
        return column
    if column.dtype.kind in "Mm":
        return _days(column)
    if (numbers := plain_floats(column)) is not None:
        return numbers
    return np.array([_cell_number(row, value) for row, value in enumerate(column.tolist())], np.float64)


def plain_floats(values: Array) -> Array | None:
    """The values as float64, or None if some need a closer look."""
    # NumPy would take its own times for the count of ticks that they hold.
    if values.dtype == object and not _NUMPY_TIMES.isdisjoint(map(type, values.ravel().tolist())):
        return None
    try:
        return values.astype(np.float64)
    except (TypeError, ValueError, OverflowError):
        return None


def _days(times: Array) -> Array:
    # Months have no fixed length, and a day in the finest units overflows.
    unit, kind = np.datetime_data(times.dtype)[0], times.dtype.kind
    unit = "s" if unit in ("Y", "M", "generic") else "ns" if unit in ("ps", "fs", "as") else unit
    return times.astype(f"{kind}8[{unit}]", copy=False).view(f"m8[{unit}]") / np.timedelta64(1, "D")


def _arrow_numbers(column: Column) -> Array:
    arrow = column.type
    if pa.types.is_floating(arrow) or pa.types.is_integer(arrow):
        return column.to_numpy(zero_copy_only=False)
    if pa.types.is_dictionary(arrow):
        codes, values = _dictionary(column)
        return _arrow_numbers(values.take(pa.array(codes, mask=codes < 0)))
    kind = _arrow_kind(arrow)
    if kind is Kind.DATE:
        column = column.cast(pa.timestamp("ms")) if pa.types.is_date(arrow) else column
        ticks = column.cast(pa.int32() if column.type.bit_width == 32 else pa.int64())
        return _arrow_numbers(ticks) / _TICKS_A_SECOND[column.type.unit] / SECONDS_A_DAY
    if kind is Kind.STRING and (dates := _parsed_dates(column)) is not None:
        return _arrow_numbers(dates)
    if kind in (Kind.STRING, Kind.OTHER):
        return numbers_of(column.to_numpy(zero_copy_only=False))
    return _arrow_numbers(column.cast(pa.float64()))


def _parsed_dates(strings: Column) -> Column | None:
    """The strings as times, if all are ISO dates."""
    for zone in (None, "UTC"):
        with suppress(pa.ArrowInvalid):
            return _takeable(strings).cast(pa.timestamp("us", zone))
    return None


def _cell_number(row: int, value: Any) -> float:
    if _is_missing(value) or (isinstance(value, str) and value.strip() in MISSING_MARKS):
        return np.nan
    if isinstance(value, datetime.timedelta):
        return value.total_seconds() / SECONDS_A_DAY
    if isinstance(value, datetime.date | datetime.time):
        return float(_arrow_numbers(pa.array([value]))[0])
    if isinstance(value, np.datetime64 | np.timedelta64):
        return float(numbers_of(np.array([value]))[0])
    try:
        if isinstance(value, str) and _ISO_DATE.match(value):
            return _cell_number(row, datetime.datetime.fromisoformat(value))
        return float(value)
    except (TypeError, ValueError, OverflowError):
        raise UnreadableCell(row, value) from None


def _is_missing(value: Any) -> bool:
    return not value.strip() if isinstance(value, str) else pd.isna(value) is True


def strings_of(column: Column) -> pa.Array:
    """The cells as one Arrow array of ``large_string``."""
    if isinstance(column, np.ndarray):
        try:
            return pa.array(column.astype(object, copy=False), pa.large_string(), from_pandas=True)
        except (pa.ArrowException, UnicodeError):
            cells = [None if _is_missing(cell) else str(cell).encode(errors="replace") for cell in column]
            return pa.array(cells, pa.large_string())
    if pa.types.is_dictionary(column.type):
        codes, values = _dictionary(column)
        return strings_of(values).take(pa.array(codes, mask=codes < 0))
    return _one_chunk(column.cast(pa.large_string()))


def take(column: Column, rows: Array) -> Column:
    if isinstance(column, np.ndarray):
        return column[rows]
    return _takeable(column).take(rows)


def _takeable(column: Column) -> Column:
    return column.cast(pa.large_string()) if pa.types.is_string_view(column.type) else column


def _one_chunk(column: Column) -> pa.Array:
    if isinstance(column, pa.Array):
        return column
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def holds_plain_numbers(column: Column) -> bool:
    """Whether it is an array of numbers that kernels can read as they are."""
    return isinstance(column, np.ndarray) and column.dtype.char in "fdbhilqBHILQ" and column.dtype.isnative


def holds_arrow_strings(column: Column) -> bool:
    return not isinstance(column, np.ndarray) and column.type in _ARROW_STRINGS


def flat_strings(column: Column) -> pa.Array:
    """Arrow strings as one array whose text lies end to end."""
    return _one_chunk(_takeable(column))


def factorize(column: Column) -> tuple[Array, Array]:
    """Codes into an array of values, with -1 for blanks. Some of the values may not occur."""
    if holds_arrow_strings(column):
        strings = flat_strings(column)
        codes, first_rows = numbered(string_fingerprints(strings))
        return codes, strings.take(first_rows).to_numpy(zero_copy_only=False)
    if not isinstance(column, np.ndarray):
        codes, dictionary = _dictionary(column)
        values = dictionary.to_numpy(zero_copy_only=False)
    elif (
        column.dtype.kind in "iu"
        and len(column)
        and (bits := int(np.bitwise_or.reduce(column))) in range(1024)
    ):
        return column, np.arange(bits + 1, dtype=column.dtype)
    elif column.dtype.kind == "U":
        codes, first_rows = numbered(fixed_width_fingerprints(column))
        return codes, column[first_rows]
    else:
        codes, values = _factorize_with_pandas(column)
    if values.dtype.kind in "Of" and (blank := pd.isna(values) | (values == "")).any():
        return np.append(np.where(blank, -1, np.cumsum(~blank) - 1), -1)[codes], values[~blank]
    return codes, values


def _factorize_with_pandas(column: Array) -> tuple[Array, Array]:
    try:
        return pd.factorize(column)
    except TypeError:  # a cell holds a list or the like
        return pd.factorize(np.array([None if _is_missing(cell) else str(cell) for cell in column], object))


def _dictionary(column: Column) -> tuple[Array, pa.Array]:
    encoded = column if pa.types.is_dictionary(column.type) else pc.dictionary_encode(column)
    encoded = _one_chunk(encoded)
    codes = encoded.indices.cast(pa.int32())
    return (codes.fill_null(-1) if codes.null_count else codes).to_numpy(), _takeable(encoded.dictionary)


def categories_of(column: Column) -> tuple[Array, list[Any]]:
    """As ``factorize``, with the values as Python strings, numbers and booleans."""
    if len(column) <= _FEW and isinstance(column, np.ndarray) and column.dtype == object:
        seen: dict[Any, int] = {}
        few = [-1 if cell is None else seen.setdefault(cell, len(seen)) for cell in map(plain, column)]
        return np.array(few, np.int32), list(seen)
    codes, values = factorize(column)
    if values.dtype.kind in "Mm":
        return codes, numbers_of(values).tolist()
    if values.dtype.kind in "OS" and pd.api.types.infer_dtype(values) != "string":
        return codes, [plain(value) for value in values]
    return codes, values.tolist()


def holds_infinity(categories: list[Any]) -> bool:
    return (
        bool(categories)
        and not isinstance(categories[0], str)
        and (np.inf in categories or -np.inf in categories)
    )


def plain(value: Any) -> Any:
    """A category as a value that JSON can hold, or None for a blank."""
    if type(value) is str:
        return value or None
    if type(value) in (int, float, bool):
        return value if value == value else None
    if pd.isna(value) is True:
        return None
    if isinstance(value, datetime.date | datetime.time | datetime.timedelta | np.datetime64 | Decimal):
        return _cell_number(0, value)
    value = value.item() if isinstance(value, np.generic) else value
    return value if type(value) in (bool, int, float) else str(value) or None
