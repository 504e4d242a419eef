"""NumPy arrays of Python objects, as pandas, lists and dicts bring them, read without a Python step for each cell."""

import datetime
from collections import Counter
from contextlib import suppress
from decimal import Decimal
from itertools import repeat

import numpy as np
import pandas as pd
import pyarrow as pa
from numba import types

from posteriori.data.fingerprint_table import numbered
from posteriori.data.parsing.cells import MISSING_MARKS, kind_of
from posteriori.runtime.jit import inlined, kernel, object_kernel
from posteriori.runtime.kinds import Kind
from posteriori.runtime.records import Array

_FEW_CELLS = 5000  # for fewer, pandas is done before a kernel could be loaded
_PROBE = 200  # cells that show whether a column shares its objects
_NUMBERS = {"floating", "integer", "mixed-integer-float", "decimal", "integer-na"}  # as pandas names them
_GOLDEN_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # Knuth's multiplicative hashing
_NOTHINGS = {type(None), float, type(pd.NA), type(pd.NaT)}

# Two functions of Python's stable C interface, which take the addresses of objects.
_is_instance = types.ExternalFunction("PyObject_IsInstance", types.intc(types.intp, types.intp))
_hash = types.ExternalFunction("PyObject_Hash", types.intp(types.intp))


def factorize(column: Array) -> tuple[Array, Array]:
    """Codes into the distinct values, with -1 for None, NaN and the like."""
    if len(column) < _FEW_CELLS:
        return _factorize_by_value(column)
    column = np.ascontiguousarray(column)
    addresses = np.frombuffer(column, np.intp)  # which is what an array of objects holds
    fingerprints = np.empty(len(column), np.uint64)
    if _shares_objects(column):
        _fingerprint_addresses(addresses, fingerprints)
    else:
        _fingerprint_strings(addresses, id(str), fingerprints)
    codes, first_rows = numbered(fingerprints)
    # Objects at different addresses may still be equal, or missing.
    merged_codes, values = _factorize_by_value(column[first_rows])
    if len(values) < len(first_rows):
        codes = merged_codes.astype(np.int32).take(codes)
    return codes, values


def _shares_objects(column: Array) -> bool:
    """Readers of CSV and Parquet make one object for each distinct value, so its address can stand for it."""
    uses = Counter(map(id, column[-_PROBE:].tolist()))
    # One object that repeats is likely to be None, which says nothing about the others.
    return len(uses) <= 2 or uses.most_common(2)[1][1] > 1


@inlined
def _fingerprint(key: int) -> np.uint64:
    """Addresses differ only in their middle bits, so these are spread over all. Only -1 gives 0, and no key is -1."""
    product = np.uint64(key + 1) * _GOLDEN_MULTIPLIER
    return product ^ (product >> np.uint64(32))


@kernel
def _fingerprint_addresses(addresses: Array, fingerprints: Array) -> None:
    for row in range(len(addresses)):
        fingerprints[row] = _fingerprint(addresses[row])


@object_kernel
def _fingerprint_strings(addresses: Array, string_type: int, fingerprints: Array) -> None:
    """A string keeps its 64-bit hash once it has one. Any other object is known by its address."""
    for row in range(len(addresses)):
        address = addresses[row]
        is_string = _is_instance(address, string_type) == 1
        fingerprints[row] = _fingerprint(_hash(address) if is_string else address)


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
    if sort in _NUMBERS:
        with suppress(OverflowError, TypeError, ValueError):
            return pa.array(column.astype(np.float64), from_pandas=True)
    is_missing = pd.isna(column)
    known = column[~is_missing]
    if len(known) < len(column):  # some marks for missing, such as NaT, hide the type of the rest
        return _as_arrow(known).take(pa.array(np.cumsum(~is_missing) - 1, mask=is_missing))
    if not any(isinstance(cell, str | int | float | Decimal | np.generic | datetime.date) for cell in known):
        return pa.array([{}] * len(column))  # of no kind that a family takes
    return _from_mixture(column)


def _from_mixture(column: Array) -> pa.Array:
    """Numbers among which stand a few marks such as "?" stay numbers. Any other mixture is written out."""
    is_string = np.fromiter(map(isinstance, column, repeat(str)), bool, len(column))
    if is_string.any() and set(map(str.strip, column[is_string])) <= {"", *MISSING_MARKS}:
        others = _as_arrow(np.where(is_string, np.nan, column))
        if kind_of(others.type) is Kind.NUMBER:
            return others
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
