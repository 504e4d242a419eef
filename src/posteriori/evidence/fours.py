"""Helpers for kernels that take four rows at once, with the classes in the lanes of a register.

The four rows share each load of a parameter, and no addition has to wait for the one before it.
"""

from posteriori.runtime.jit import inlined
from posteriori.runtime.lanes import Lanes, load, store
from posteriori.runtime.records import Array

Rows = tuple[int, int, int, int]
Four = tuple[Lanes, Lanes, Lanes, Lanes]


@inlined
def four_rows(top: int, count: int) -> Rows:
    """The last row stands in for any past the end. That is harmless if all four are read before any is written."""
    last = count - 1
    return top, min(top + 1, last), min(top + 2, last), min(top + 3, last)


@inlined
def load_four(matrix: Array, rows: Rows, column: int) -> Four:
    a, b, c, d = rows
    return load(matrix, a, column), load(matrix, b, column), load(matrix, c, column), load(matrix, d, column)


@inlined
def store_four(matrix: Array, rows: Rows, column: int, values: Four) -> None:
    """Backwards, so that the real last row is written after those that stand in for it."""
    store(matrix, rows[3], column, values[3])
    store(matrix, rows[2], column, values[2])
    store(matrix, rows[1], column, values[1])
    store(matrix, rows[0], column, values[0])
