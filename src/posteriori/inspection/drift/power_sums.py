"""The first four moments of new values, from sums that add up over batches.

The values are first standardised by the training mean and deviation, so that raw sums lose no precision.
"""

from typing import NamedTuple

import numpy as np

from posteriori.data.sources.sparse import Entries, SparseMatrix
from posteriori.data.sources.table import LARGEST, Table
from posteriori.inspection.drift.measures import ratio
from posteriori.runtime.jit import inlined, kernel
from posteriori.runtime.records import Array, Names

_POWERS = 5  # from 0 to 4: the fourth tells how far a variance can be trusted
_FARTHEST = 1e30  # deviations; past it, the square of a fourth power would overflow


class Standardiser(NamedTuple):
    mean: Array
    deviation: Array
    above: float  # unless it is NaN, a value first becomes 1 if it is above this, and 0 otherwise


class SampleMoments(NamedTuple):
    """Of each column's standardised values."""

    rows: Array
    known: Array  # the rows that have a value
    mean: Array
    variance: Array
    fourth: Array  # the central moment

    @classmethod
    def of(cls, sums: Array) -> "SampleMoments":
        known = sums[:, 0]
        mean, square, cube, fourth = ratio(sums[:, 1:_POWERS].T, known)
        variance = (square - mean**2).clip(0)
        central_fourth = fourth - 4 * mean * cube + 6 * mean**2 * square - 3 * mean**4
        return cls(sums[:, _POWERS], known, mean, variance, central_fourth)


def power_sums(table: Table, columns: Names, weights: Array, standardiser: Standardiser) -> Array:
    """For each column, the weighted sum of each power of its known values, and then the weight of all the rows."""
    sums, is_sound = np.zeros((len(columns), _POWERS + 1)), True
    if isinstance(table, SparseMatrix):
        for rows, entries in table.entries(columns):
            is_sound &= _add_sparse(entries, weights[rows], *standardiser, sums)
    else:
        mean, deviation, above = standardiser
        for rows, strip, values in table.numbers(columns):
            is_sound &= _add_dense(values, weights[rows], mean[strip], deviation[strip], above, sums[strip])
    if not is_sound:
        table.check_numbers(columns)
    sums[:, _POWERS] = weights.sum()
    return sums


@inlined
def _standardised(value: float, mean: float, deviation: float, above: float) -> float:
    counted = value if np.isnan(above) else np.float64(value > above)
    return min(max((counted - mean) / deviation, -_FARTHEST), _FARTHEST)


@inlined
def _add_powers(value: float, weight: float, sums: Array, column: int) -> None:
    term = weight
    for power in range(_POWERS):
        sums[column, power] += term
        term *= value


@kernel
def _add_dense(
    values: Array, weights: Array, mean: Array, deviation: Array, above: float, sums: Array
) -> bool:
    """Returns False if a value is infinite or too large."""
    for row in range(len(values)):
        for column in range(values.shape[1]):
            value = np.float64(values[row, column])
            if abs(value) <= LARGEST:
                standardised = _standardised(value, mean[column], deviation[column], above)
                _add_powers(standardised, weights[row], sums, column)
            elif not np.isnan(value):
                return False
    return True


@kernel
def _add_sparse(
    entries: Entries, weights: Array, mean: Array, deviation: Array, above: float, sums: Array
) -> bool:
    zeros = np.full(len(sums), weights.sum())  # the weight of the rows that store nothing in each column
    for row in range(len(weights)):
        for entry in range(entries.starts[row], entries.starts[row + 1]):
            value, column = np.float64(entries.values[entry]), entries.columns[entry]
            zeros[column] -= weights[row]
            if abs(value) <= LARGEST:
                standardised = _standardised(value, mean[column], deviation[column], above)
                _add_powers(standardised, weights[row], sums, column)
            elif not np.isnan(value):
                return False
    for column in range(len(sums)):
        _add_powers(_standardised(0.0, mean[column], deviation[column], above), zeros[column], sums, column)
    return True
