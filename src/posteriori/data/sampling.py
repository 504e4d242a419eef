"""Random choices of rows that every pass, thread and worker makes alike."""

import numpy as np

from posteriori.data.table import Table
from posteriori.runtime.records import Array


def positions_of(table: Table) -> Array:
    """A number for each row that no other row of the source has."""
    first = (table.partition << 40) + table.start
    return np.arange(first, first + len(table))


def priorities(numbers: Array, seed: int = 0) -> Array:
    """A value from 0 to 1 for each whole number, which looks random but is fixed by the number and the seed."""
    bits = (numbers.astype(np.uint64) + np.uint64(seed + 1 << 32 | seed + 1)) * np.uint64(0x9E3779B97F4A7C15)
    for multiplier in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):  # Steele, Lea and Flood's SplitMix (2014)
        bits ^= bits >> np.uint64(29)
        bits *= np.uint64(multiplier)
    return (bits >> np.uint64(11)) / 2.0**53
