"""NumPy arrays of Python objects, as pandas, lists and dicts bring them, read without a Python step for each cell."""

import datetime
from contextlib import suppress
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
from numba import types

from posteriori.data.fingerprint_table import numbered
from posteriori.data.fingerprints import number_fingerprints
from posteriori.runtime.jit import object_kernel
from posteriori.runtime.records import Array

_FEW_CELLS = 5000  # for fewer, pandas is done before a kernel could be loaded
_PROBE = 1000  # cells that show whether a column shares its objects
_NUMBERS = {"floating", "integer", "mixed-integer-float", "decimal", "integer-na"}  # as pandas names them
_NOTHINGS = {type(None), float, type(pd.NA), type(pd.NaT)}

# Two functions of Python's stable C interface, which take the addresses of objects.
_is_instance = types.ExternalFunction("PyObject_IsInstance", types.intc(types.intp, types.intp))
_hash = types.ExternalFunction("PyObject_Hash", types.intp(types.intp))


def factorize(column: Array) -> tuple[Array, Array]:
    """Codes into the distinct values, with -1 for None, NaN and the like."""
    if len(column) < _FEW_CELLS:
        return _factorize_by_value(column)
    column = np.ascontiguousarray(column)
    keys = np.frombuffer(column, np.intp)  # an array of objects holds their addresses
    if not _shares_objects(column):
        addresses, keys = keys, np.empty(len(column), np.intp)
        _hash_strings(addresses, id(str), keys)
    codes, first_rows = numbered(number_fingerprints(keys))
    merged_codes, values = _factorize_by_value(column[first_rows])
    if len(values) < len(first_rows):
        codes = merged_codes.astype(np.int32).take(codes)
    return codes, values


def _shares_objects(column: Array) -> bool:
    """Readers of CSV and Parquet make one object for each distinct value, so its address can stand for it."""
    probe = column[-_PROBE:]
    known = probe[~pd.isna(probe)]
    addresses = np.unique(np.frombuffer(known, np.intp))
    return bool(len(addresses) < 0.99 * len(known))


@object_kernel
def _hash_strings(addresses: Array, string_type: int, keys: Array) -> None:
    """A string keeps its 64-bit hash once it has one. Any other object is left as its address."""
    for row in range(len(addresses)):
        address = addresses[row]
        keys[row] = _hash(address) if _is_instance(address, string_type) == 1 else address


def _factorize_by_value(column: Array) -> tuple[Array, Array]:
    try:
        return pd.factorize(column)
    except TypeError:  # a cell holds a list or the like
        return pd.factorize(_texts(column))


def _texts(column: Array) -> Array:
    texts = np.fromiter(map(str, column), object, len(column))
    texts[pd.isna(column)] = None
    return texts


def as_strings(column: Array) -> pa.Array:
    """Every cell as a string, whatever its type."""
    try:
        return pa.array(column, pa.large_string(), from_pandas=True)
    except (pa.ArrowException, UnicodeError):
        encoded = [text and text.encode(errors="replace") for text in _texts(column)]  # for lone surrogates
        return pa.array(encoded, pa.large_string())


def as_arrow(column: Array) -> pa.Array:
    """The cells in their own type if they share one, and otherwise as strings for the parser to read."""
    if len(column) >= _FEW_CELLS and _shares_objects(column):
        codes, values = factorize(column)
        return _as_arrow(values).take(pa.array(codes, mask=codes < 0))
    return _as_arrow(column)


def _as_arrow(column: Array) -> pa.Array:
    sort = pd.api.types.infer_dtype(column)
    if sort == "string":
        return as_strings(column)
    if sort == "empty":
        return pa.nulls(len(column))
    if sort in ("integer", "boolean") or (sort not in _NUMBERS and _is_of_one_type(column)):
        with suppress(pa.ArrowException, OverflowError, TypeError):
            return pa.array(column, from_pandas=True)
    if sort == "timedelta":  # too long for microseconds
        with suppress(pa.ArrowException):
            return pa.array(column, pa.duration("s"), from_pandas=True)
    is_missing = pd.isna(column)
    if sort in _NUMBERS:
        with suppress(OverflowError):
            return pa.array(np.where(is_missing, np.nan, column).astype(np.float64), from_pandas=True)
    known = column[~is_missing]
    if len(known) < len(column):  # some marks for missing, such as NaT, hide the type of the rest
        return _as_arrow(known).take(pa.array(np.cumsum(~is_missing) - 1, mask=is_missing))
    if not any(isinstance(cell, str | int | float | Decimal | np.generic | datetime.date) for cell in known):
        return pa.array([{}] * len(column))  # of no kind that a family takes
    return as_strings(np.fromiter(map(_spelling, column), object, len(column)))


def _is_of_one_type(column: Array) -> bool:
    """Arrow would cut the times off datetimes that it found among dates."""
    cell_types = set(map(type, column)) - _NOTHINGS
    return len(cell_types) == 1 and cell_types.isdisjoint([list, tuple, set, dict, np.ndarray])


def _spelling(cell: object) -> str:
    """A number is written as 175e-2, which means the same whatever the decimal mark of the strings around it."""
    if not isinstance(cell, float | np.floating | Decimal) or not np.isfinite(float(cell)):
        return str(cell)
    is_negative, digits, exponent = Decimal(str(cell)).as_tuple()
    return f"{'-' * is_negative}{''.join(map(str, digits))}e{exponent}"
