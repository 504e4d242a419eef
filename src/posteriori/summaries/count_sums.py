"""The inner loops that add rows of counts to their classes' totals, for each way in which counts are stored.

Unsigned indices spare Numba its test for negative ones.
"""

from collections.abc import Callable

import numpy as np

from posteriori.data.sources.sparse import ColumnEntries, Entries
from posteriori.encoding.counts import (
    AS_THEY_ARE,
    Counted,
    Rule,
    are_valid,
    counted,
    counted_lanes,
    excess,
    is_valid,
)
from posteriori.runtime.jit import kernel
from posteriori.runtime.lanes import WIDTH, load, prefetch, spread, store, total
from posteriori.runtime.records import Array

_CACHED_TOTALS = 2**19  # more than this do not stay in the cache, so it pays to ask for them ahead
_ROWS_AHEAD = 16


def add_counts(
    piece: Counted, labels: Array, weights: Array, totals: Array, rule: Rule = AS_THEY_ARE
) -> bool:
    """Add each row's counts to its class's totals. Returns False, part way, if a value is not valid."""
    add = _KERNELS.get(type(piece.counts), _add_dense_rows)
    return add(piece.counts, labels[piece.rows], weights[piece.rows], totals, piece.columns.start, *rule)


@kernel
def _add_sparse_rows(
    entries: Entries, labels: Array, weights: Array, totals: Array, left: int, above: float, lowest: float
) -> bool:
    starts, columns, values = entries
    for row in range(len(labels)):
        class_totals, weight = totals[labels[row], left:], weights[row]
        if totals.size > _CACHED_TOTALS and row + 1 < len(labels):
            for entry in range(np.uint64(starts[row + 1]), np.uint64(starts[row + 2])):
                prefetch(totals, labels[row + 1], np.uint32(columns[entry]))
        start, stop = np.uint64(starts[row]), np.uint64(starts[row + 1])
        if not are_valid(entries, start, stop, lowest):
            return False
        for entry in range(start, stop):
            class_totals[np.uint32(columns[entry])] += weight * counted(values[entry], above)
    return True


@kernel
def _add_sparse_columns(
    entries: ColumnEntries,
    labels: Array,
    weights: Array,
    totals: Array,
    left: int,
    above: float,
    lowest: float,
) -> bool:
    starts, stops, rows, values, top = entries
    for column in range(len(starts)):
        for entry in range(np.uint64(starts[column]), np.uint64(stops[column])):
            if not is_valid(values[entry], lowest):
                return False
            row = np.uint64(rows[entry] - top)
            totals[np.uint32(labels[row]), left + column] += weights[row] * counted(values[entry], above)
    return True


@kernel
def _add_dense_rows(
    values: Array, labels: Array, weights: Array, totals: Array, left: int, above: float, lowest: float
) -> bool:
    # The sums are kept in whole registers, since a store to part of one would hold up the next row.
    groups = -(-values.shape[1] // WIDTH)
    sums = np.zeros((len(totals) * groups, WIDTH))
    faults = spread(0.0)
    for row in range(len(labels)):
        first, weight = labels[row] * groups, spread(weights[row])
        for group in range(groups):
            prefetch(values, row + _ROWS_AHEAD, group * WIDTH + (row & 7))
            cells = load(values, row, group * WIDTH)
            faults = faults + excess(cells, lowest)
            store(sums, first + group, 0, load(sums, first + group, 0) + weight * counted_lanes(cells, above))
    for label in range(len(totals)):
        for column in range(values.shape[1]):
            totals[label, left + column] += sums[label * groups + column // WIDTH, column % WIDTH]
    return total(faults) == 0


_KERNELS: dict[type, Callable[..., bool]] = {Entries: _add_sparse_rows, ColumnEntries: _add_sparse_columns}
