"""Multiplying counts by slopes, for each way in which counts are stored."""

from typing import Any

import numpy as np

from posteriori.data.sources.sparse import ColumnEntries, Entries
from posteriori.encoding.counts import AS_THEY_ARE, Rule, counted, counted_lanes, excess, is_valid
from posteriori.runtime.jit import inlined, kernel
from posteriori.runtime.lanes import WIDTH, Lanes, load, prefetch, spread, store, total
from posteriori.runtime.records import Array

_BLOCK = 16  # rows of a dense matrix that are checked, and then multiplied while still in the cache
_STRIP = 256
_CACHE_LINE = 8  # slopes


def add_products(counts: Any, slope: Array, scores: Array, rule: Rule = AS_THEY_ARE) -> bool:
    """Add ``counts @ slope`` to ``scores``. Returns False, part way, if a value is not valid."""
    return _KERNELS.get(type(counts), _by_blocks)(counts, slope, scores, *rule)


@kernel
def _by_rows(entries: Entries, slope: Any, scores: Array, above: float, lowest: float) -> bool:
    """Two registers of classes at a time. The first look at a row also checks it, and fetches what lies ahead."""
    starts, columns, values = entries
    last, classes = np.uint64(max(len(columns) - 1, 0)), scores.shape[1]
    for row in range(len(scores)):
        own = range(np.uint64(starts[row]), np.uint64(starts[row + 1]))
        first = second = spread(0.0)
        for entry in own:
            if not is_valid(values[entry], lowest):
                return False
            count, ahead = spread(counted(values[entry], above)), columns[min(entry + np.uint64(24), last)]
            prefetch(slope, ahead, 0)
            first = first + count * load(slope, columns[entry], 0)
            if classes > WIDTH:
                second = second + count * load(slope, columns[entry], WIDTH)
                for k in range(classes - 1, 0, -_CACHE_LINE):
                    prefetch(slope, ahead, k)
        _add_two(scores, row, 0, first, second)
        for k in range(2 * WIDTH, classes, 2 * WIDTH):
            first = second = spread(0.0)
            for entry in own:
                count = spread(counted(values[entry], above))
                first = first + count * load(slope, columns[entry], k)
                second = second + count * load(slope, columns[entry], k + WIDTH)
            _add_two(scores, row, k, first, second)
    return True


@inlined
def _add_two(scores: Array, row: int, k: int, first: Lanes, second: Lanes) -> None:
    store(scores, row, k, load(scores, row, k) + first)
    if k + WIDTH < scores.shape[1]:
        store(scores, row, k + WIDTH, load(scores, row, k + WIDTH) + second)


@kernel
def _by_columns(entries: ColumnEntries, slope: Any, scores: Array, above: float, lowest: float) -> bool:
    starts, stops, rows, values, top = entries
    for k in range(0, scores.shape[1], WIDTH):
        # Whole lanes, since a store to part of them holds up its neighbours.
        sums = np.zeros((len(scores), WIDTH))
        for column in range(len(starts)):
            own = load(slope, column, k)
            for entry in range(np.uint64(starts[column]), np.uint64(stops[column])):
                if not is_valid(values[entry], lowest):
                    return False
                row = rows[entry] - top
                store(sums, row, 0, load(sums, row, 0) + spread(counted(values[entry], above)) * own)
        for row in range(len(scores)):
            store(scores, row, k, load(scores, row, k) + load(sums, row, 0))
    return True


@kernel
def _by_blocks(values: Array, slope: Any, scores: Array, above: float, lowest: float) -> bool:
    counts, faults, last = np.zeros((_BLOCK, _STRIP + WIDTH)), spread(0.0), len(values) - 1
    for left in range(0, values.shape[1], _STRIP):
        width = min(_STRIP, values.shape[1] - left)
        for top in range(0, len(values), _BLOCK):
            height = min(_BLOCK, len(values) - top)
            for row in range(height):
                for j in range(0, width, WIDTH):
                    prefetch(values, top + row + _BLOCK, left + j + (row & 7))
                    own = load(values, top + row, left + j)
                    faults = faults + excess(own, lowest)
                    store(counts, row, j, counted_lanes(own, above))
            # Four rows share each load of a slope. Going backwards, the real last row overwrites those past it.
            for row in range(0, height, 4):
                a, b, c, d = (
                    top + row,
                    min(top + row + 1, last),
                    min(top + row + 2, last),
                    min(top + row + 3, last),
                )
                for k in range(0, scores.shape[1], WIDTH):
                    sa, sb, sc, sd = (
                        load(scores, a, k),
                        load(scores, b, k),
                        load(scores, c, k),
                        load(scores, d, k),
                    )
                    for j in range(width):
                        own = load(slope, left + j, k)
                        sa = sa + spread(counts[row, j]) * own
                        sb = sb + spread(counts[row + 1, j]) * own
                        sc = sc + spread(counts[row + 2, j]) * own
                        sd = sd + spread(counts[row + 3, j]) * own
                    store(scores, d, k, sd)
                    store(scores, c, k, sc)
                    store(scores, b, k, sb)
                    store(scores, a, k, sa)
    return total(faults) == 0


_KERNELS: dict[type, Any] = {Entries: _by_rows, ColumnEntries: _by_columns}
