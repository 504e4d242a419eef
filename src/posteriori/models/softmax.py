"""From scores to probabilities.

Each step writes to another array than it reads, since a short row that is loaded just after its neighbour
was stored would have to wait for it.
"""

import numpy as np

from posteriori.runtime.jit import kernel
from posteriori.runtime.lanes import WIDTH, at_least, highest, load, load_or, spread, store, total
from posteriori.runtime.records import Array


@kernel
def fill_rows(scores: Array, row: Array) -> None:
    """Set every row of ``scores`` to the one in a (1, classes) matrix."""
    for at in range(len(scores)):
        for k in range(0, scores.shape[1], WIDTH):
            store(scores, at, k, load(row, 0, k))


@kernel
def subtract_best(scores: Array, relative: Array) -> int:
    """Write each row less its highest score. Returns the first row with a NaN or no possible class, or -1."""
    lowest = spread(-np.inf)
    for row in range(len(scores)):
        best = load_or(scores, row, 0, lowest)
        for k in range(WIDTH, scores.shape[1], WIDTH):
            best = at_least(best, load_or(scores, row, k, lowest))
        best, sums = spread(highest(best)), spread(0.0)
        for k in range(0, scores.shape[1], WIDTH):
            own = load_or(scores, row, k, lowest) - best
            sums = sums + own
            store(relative, row, k, own)
        if np.isnan(total(sums)):
            return row
    return -1


@kernel
def normalise(values: Array, shares: Array, totals: Array) -> None:
    """Write each row over its total, and the totals."""
    for row in range(len(values)):
        sums = spread(0.0)
        for k in range(0, values.shape[1], WIDTH):
            sums = sums + load(values, row, k)
        totals[row] = total(sums)
        for k in range(0, values.shape[1], WIDTH):
            store(shares, row, k, load(values, row, k) / spread(totals[row]))
