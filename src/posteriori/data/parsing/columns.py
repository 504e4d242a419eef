"""One column, which is a NumPy array or an Arrow array, as numbers, categories or strings."""

import datetime
import unicodedata
from collections.abc import Mapping
from decimal import Decimal
from functools import lru_cache
from typing import Any, TypeAlias, TypeGuard

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from posteriori.data.fingerprint_table import numbered
from posteriori.data.fingerprints import fixed_width_fingerprints, string_fingerprints
from posteriori.data.parsing import cells, dates, numbers, objects
from posteriori.runtime.kinds import Kind
from posteriori.runtime.records import Array

Column: TypeAlias = Array | pa.Array | pa.ChunkedArray
Category = str | int | float | bool

SECONDS_A_DAY = 86_400
_TICKS_A_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_FEW_CELLS = 16  # a loop over so few is quicker than a call to pandas
_SMALL_CODES = 1024
_GOLDEN_RATIO = 0.6180339887498949  # its multiples spread evenly, and in step with no pattern in the rows
_NUMPY_TIMES = {np.datetime64, np.timedelta64}
_ARROW_STRINGS = (pa.large_string(), pa.string(), pa.string_view())
_NUMPY_KINDS: Mapping[str, Kind] = {
    **dict.fromkeys("fiu", Kind.NUMBER),
    **dict.fromkeys("Mm", Kind.DATE),
    **dict.fromkeys("US", Kind.STRING),
    "b": Kind.BOOLEAN,
}


class UnreadableCell(Exception):
    """A cell that is not a number. The table that owns the column turns this into a message."""

    def __init__(self, row: int, value: object) -> None:
        self.row, self.value = row, value


# In another form


def as_arrow(column: Column) -> cells.ArrowColumn:
    if not isinstance(column, np.ndarray):
        return column
    if column.dtype == object:
        return objects.as_arrow(column)
    if column.dtype.kind in "Mm":
        return pa.array(column.astype(f"{column.dtype.kind}8[us]"))
    if column.dtype.kind not in _NUMPY_KINDS:
        return pa.array([{}] * len(column))  # of no kind that a family takes
    return pa.array(column.astype(str) if column.dtype.kind == "S" else column, from_pandas=True)


def as_list(column: Column) -> list[Any]:
    return column.tolist() if isinstance(column, np.ndarray) else cells.plain(column).to_pylist()


# What a column holds


def kind_of(column: Column) -> Kind:
    """The kind that the cells are stored as. Strings may yet spell another."""
    if isinstance(column, np.ndarray) and column.dtype != object:
        return _NUMPY_KINDS.get(column.dtype.kind, Kind.OTHER)
    return cells.kind_of(as_arrow(column).type)


def is_declared_categorical(column: Column) -> bool:
    return not isinstance(column, np.ndarray) and pa.types.is_dictionary(column.type)


def holds_objects(column: Column) -> bool:
    return isinstance(column, np.ndarray) and column.dtype == object


def holds_plain_numbers(column: Column) -> bool:
    """Whether it is an array of numbers that kernels can read as they are."""
    return isinstance(column, np.ndarray) and column.dtype.char in "fdbhilqBHILQ" and column.dtype.isnative


def holds_arrow_strings(column: Column) -> TypeGuard[cells.ArrowColumn]:
    return not isinstance(column, np.ndarray) and column.type in _ARROW_STRINGS


def is_empty(column: Column) -> bool:
    """Whether the column has no value at all."""
    if not isinstance(column, np.ndarray):
        if column.null_count == len(column) or not pa.types.is_floating(column.type):
            return bool(column.null_count == len(column))
        column = column.to_numpy(zero_copy_only=False)
    return column.dtype.kind in "fOMm" and bool(pd.isna(column[:1]).all() and pd.isna(column).all())


# Choosing rows


def take(column: Column, rows: Array) -> Column:
    if isinstance(column, np.ndarray):
        return column[rows]
    if pa.types.is_dictionary(column.type):
        return cells.coded(column).take(rows)
    return cells.plain(column).take(rows)


@lru_cache(maxsize=16)  # every column of a table asks for the same ones
def spread_rows(row_count: int, wanted: int) -> Array:
    """Up to ``wanted`` rows from all over a table, whose top may be empty or sorted."""
    if row_count <= wanted:
        return np.arange(row_count)
    # One row from each of as many equal stretches.
    stretches = np.arange(wanted + 1) * row_count // wanted
    within = np.arange(wanted) * _GOLDEN_RATIO % 1
    return stretches[:-1] + (within * np.diff(stretches)).astype(np.intp)


def spread(column: Column, wanted: int) -> Column:
    """The cells of ``spread_rows``."""
    return column if len(column) <= wanted else take(column, spread_rows(len(column), wanted))


# As numbers


def numbers_of(column: Column) -> Array:
    """The cells as numbers, with NaN for missing values. Dates become days since 1970, and durations days."""
    if not isinstance(column, np.ndarray):
        return _arrow_numbers(column)
    if column.dtype.kind in "fiub":
        return column
    if column.dtype.kind in "Mm":
        return _days(column)
    floats = plain_floats(column)
    return _arrow_numbers(as_arrow(column)) if floats is None else floats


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
    unit, _ = np.datetime_data(times.dtype)
    if unit in ("Y", "M", "generic"):  # these have no fixed length
        unit = "s"
    elif unit in ("ps", "fs", "as"):  # a day overflows in these
        unit = "ns"
    since_1970 = times.astype(f"{times.dtype.kind}8[{unit}]", copy=False).view(f"m8[{unit}]")
    return since_1970 / np.timedelta64(1, "D")


def _arrow_numbers(column: cells.ArrowColumn) -> Array:
    if pa.types.is_floating(column.type) or pa.types.is_integer(column.type):
        return column.to_numpy(zero_copy_only=False)
    column = cells.plain(column)
    kind = cells.kind_of(column.type)
    if kind is Kind.DATE:
        column = column.cast(pa.timestamp("ms")) if pa.types.is_date(column.type) else column
        ticks = column.cast(pa.int32() if column.type.bit_width == 32 else pa.int64())
        return _arrow_numbers(ticks) / _TICKS_A_SECOND[column.type.unit] / SECONDS_A_DAY
    if kind is Kind.STRING:
        return _arrow_numbers(_unparsed_strings(column))
    if kind is Kind.OTHER:
        raise UnreadableCell(pc.index(column.is_valid(), True).as_py(), "something else")
    return _arrow_numbers(column.cast(pa.float64(), safe=False))


def _unparsed_strings(column: cells.ArrowColumn) -> pa.Array:
    """Strings that came apart from any table, such as weights, have no conventions but the usual ones."""
    text = cells.trimmed(column, ("", *cells.MISSING_MARKS))
    values = numbers.read(text, ".")
    if not cells.count(values):
        values = dates.read(text, day_first=True)
    if values.null_count > text.null_count:
        row = pc.index(pc.and_(text.is_valid(), values.is_null()), True).as_py()
        raise UnreadableCell(row, text[row].as_py())
    return values


# As strings


def strings_of(column: Column) -> pa.Array:
    """The cells as one Arrow array of ``large_string``."""
    if isinstance(column, np.ndarray):
        return objects.as_strings(column.astype(object, copy=False))
    return cells.whole(cells.plain(column).cast(pa.large_string()))


# As categories


def factorize(column: Column) -> tuple[Array, Array]:
    """Codes into an array of values, with -1 for missing ones. Some of the values may not occur."""
    if holds_arrow_strings(column):
        strings = cells.whole(cells.plain(column))
        codes, first_rows = numbered(string_fingerprints(strings))
        return codes, strings.take(first_rows).to_numpy(zero_copy_only=False)
    if not isinstance(column, np.ndarray):
        coded = cells.coded(column)
        indices = coded.indices.cast(pa.int32())
        codes = (indices.fill_null(-1) if indices.null_count else indices).to_numpy()
        values = coded.dictionary.to_numpy(zero_copy_only=False)
    elif (bound := _bound_of_small_codes(column)) is not None:
        return column, np.arange(bound + 1, dtype=column.dtype)
    elif column.dtype.kind == "U":
        codes, first_rows = numbered(fixed_width_fingerprints(column))
        return codes, column[first_rows]
    else:
        codes, values = objects.factorize(column) if column.dtype == object else pd.factorize(column)
    if values.dtype.kind in "Of":
        is_missing = pd.isna(values) | (values == "")
        if is_missing.any():
            new_codes = np.where(is_missing, -1, np.cumsum(~is_missing) - 1)
            return recoded(codes, new_codes), values[~is_missing]
    return codes, values


def _bound_of_small_codes(column: Array) -> int | None:
    """Small whole numbers from 0 are their own codes. The union of their bits is at least the largest."""
    if column.dtype.kind not in "iu" or not len(column):
        return None
    bound = int(np.bitwise_or.reduce(column))
    return bound if 0 <= bound < _SMALL_CODES else None


def recoded(codes: Array, new_codes: Array | list[int]) -> Array:
    """Each code replaced by its new one. -1 stays -1."""
    return np.append(new_codes, -1).astype(np.int32).take(codes)


def categories_as_written(column: Column) -> tuple[Array, list[Any]]:
    """As ``factorize``, with the values as Python strings, numbers and booleans."""
    if len(column) <= _FEW_CELLS and holds_objects(column):
        return _numbered([cell or None if type(cell) is str else plain(cell) for cell in column])
    codes, values = factorize(column)
    if values.dtype.kind in "Mm":
        return codes, numbers_of(values).tolist()
    if values.dtype.kind in "OS" and pd.api.types.infer_dtype(values) != "string":
        new_codes, categories = _numbered(list(map(plain, values)))
        return recoded(codes, new_codes), categories
    return codes, values.tolist()


def categories_of(column: Column) -> tuple[Array, list[Any]]:
    """As ``categories_as_written``, but strings that differ only in outer spaces or Unicode form are one."""
    codes, categories = categories_as_written(column)
    if _are_tidy(categories):
        return codes, categories
    new_codes, categories = _numbered(list(map(plain, categories)))
    return recoded(codes, new_codes), categories


def _are_tidy(categories: list[Any]) -> bool:
    try:
        are_trimmed = list(map(str.strip, categories)) == categories
    except TypeError:
        return str not in set(map(type, categories))
    return are_trimmed and unicodedata.is_normalized("NFC", "".join(categories))


def _numbered(categories: list[Any]) -> tuple[Array, list[Any]]:
    code_of: dict[Category, int] = {}
    codes = [
        -1 if category is None else code_of.setdefault(category, len(code_of)) for category in categories
    ]
    return np.array(codes, np.int32), list(code_of)


def holds_infinity(categories: list[Any]) -> bool:
    if not categories or isinstance(categories[0], str):
        return False
    return np.inf in categories or -np.inf in categories


def plain(value: Any) -> Category | None:
    """A category as a value that JSON can hold, or None if it is missing."""
    if type(value) is str:
        return (value.strip() if value.isascii() else cells.tidy(value)) or None
    if type(value) in (int, float, bool):
        return value if value == value else None
    if pd.isna(value) is True:
        return None
    if isinstance(value, datetime.date | datetime.time | datetime.timedelta | np.datetime64 | Decimal):
        return float(numbers_of(np.array([value], object))[0])
    value = value.item() if isinstance(value, np.generic) else value
    return value if type(value) in (bool, int, float) else plain(str(value))
