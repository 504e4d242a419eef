"""Columns of categories as codes, which small whole numbers already are."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from posteriori.data.parsing.columns import holds_plain_numbers
from posteriori.runtime.jit import inlined, kernel
from posteriori.runtime.records import Array

_NOT_A_CODE = 2**31 - 1
_ALWAYS_ROOM = 32  # levels that a column may have however few its rows
_LEVELS_A_CELL = 4  # with more, clearing their counts would take longer than hashing the cells


class Coded(NamedTuple):
    """Neighbouring columns as codes into their ``levels``. A negative or NaN code is a missing value."""

    codes: Array
    levels: Sequence[Sequence[Any]]  # of each column; some may not occur


def as_codes(values: Array, room: int) -> Coded | None:
    """The matrix as it is, if it holds only NaN and whole numbers from 0 that need at most ``room`` levels."""
    if not holds_plain_numbers(values):
        return None
    bounds = np.zeros(values.shape[1], np.int64)
    find_bounds = _bound_by_rows if values.flags.c_contiguous and len(bounds) > 1 else _bound_by_columns
    find_bounds(values, bounds)
    widest = bounds.max() + 1
    if widest > _ALWAYS_ROOM and bounds.sum() > min(room, _LEVELS_A_CELL * values.size):
        return None
    return Coded(values, [range(bound + 1) for bound in bounds.tolist()])


@inlined
def _bits(value: Any) -> Any:
    """The code itself, 0 for a missing value, and very many bits for anything else."""
    code = np.int64(value if 0 <= value < _NOT_A_CODE else 0)
    return code if (code == value) | (value != value) else _NOT_A_CODE


# The union of a column's bits is at least its largest code, and less than twice that.
@kernel
def _bound_by_rows(values: Array, bounds: Array) -> None:
    for row in range(values.shape[0]):
        for column in range(values.shape[1]):
            bounds[column] |= _bits(values[row, column])


@kernel
def _bound_by_columns(values: Array, bounds: Array) -> None:
    for column in range(values.shape[1]):
        bits = 0
        for row in range(values.shape[0]):
            bits |= _bits(values[row, column])
        bounds[column] = bits
