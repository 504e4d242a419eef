"""Multiplying counts by slopes, for each way in which counts are stored."""

import numpy as np

from posteriori.data.sources.sparse import ColumnEntries, Entries
from posteriori.encoding.counts import AS_THEY_ARE, Rule, counted, counted_lanes, excess, is_valid
from posteriori.evidence.fours import four_rows, load_four, store_four
from posteriori.runtime.jit import inlined, kernel
from posteriori.runtime.lanes import WIDTH, Lanes, load, prefetch, spread, store, total
from posteriori.runtime.records import Array

# A tile of a dense matrix is checked, and then multiplied while it is still in the first-level cache.
_TILE_ROWS = 16
_TILE_COLUMNS = 256
_CACHE_LINE = 8  # slopes
_ENTRIES_AHEAD = 24  # how far ahead to ask for slopes, which covers the wait for memory


def add_products(
    counts: Array | Entries | ColumnEntries, slope: Array, scores: Array, rule: Rule = AS_THEY_ARE
) -> bool:
    """Add ``counts @ slope`` to ``scores``. Returns False, part way, if a value is not valid."""
    if isinstance(counts, Entries):
        return _by_rows(counts, slope, scores, *rule)
    if isinstance(counts, ColumnEntries):
        return _by_columns(counts, slope, scores, *rule)
    return _by_tiles(counts, slope, scores, *rule)


@kernel
def _by_rows(entries: Entries, slope: Array, scores: Array, above: float, lowest: float) -> bool:
    """Two registers of classes at a time. The first look at a row also checks it, and fetches what lies ahead."""
    starts, columns, values = entries
    last_entry, classes = np.uint64(max(len(columns) - 1, 0)), scores.shape[1]
    for row in range(len(scores)):
        of_row = range(np.uint64(starts[row]), np.uint64(starts[row + 1]))
        first = second = spread(0.0)
        for entry in of_row:
            if not is_valid(values[entry], lowest):
                return False
            count = spread(counted(values[entry], above))
            coming = columns[min(entry + np.uint64(_ENTRIES_AHEAD), last_entry)]
            prefetch(slope, coming, 0)
            first = first + count * load(slope, columns[entry], 0)
            if classes > WIDTH:
                second = second + count * load(slope, columns[entry], WIDTH)
                for label in range(classes - 1, 0, -_CACHE_LINE):
                    prefetch(slope, coming, label)
        _add_two(scores, row, 0, first, second)
        for label in range(2 * WIDTH, classes, 2 * WIDTH):
            first = second = spread(0.0)
            for entry in of_row:
                count = spread(counted(values[entry], above))
                first = first + count * load(slope, columns[entry], label)
                second = second + count * load(slope, columns[entry], label + WIDTH)
            _add_two(scores, row, label, first, second)
    return True


@inlined
def _add_two(scores: Array, row: int, label: int, first: Lanes, second: Lanes) -> None:
    store(scores, row, label, load(scores, row, label) + first)
    if label + WIDTH < scores.shape[1]:
        store(scores, row, label + WIDTH, load(scores, row, label + WIDTH) + second)


@kernel
def _by_columns(entries: ColumnEntries, slope: Array, scores: Array, above: float, lowest: float) -> bool:
    starts, stops, rows, values, top = entries
    for column in range(len(starts)):
        for entry in range(np.uint64(starts[column]), np.uint64(stops[column])):
            if not is_valid(values[entry], lowest):
                return False
            row, count = np.uint64(rows[entry] - top), counted(values[entry], above)
            for label in range(scores.shape[1]):
                scores[row, label] += count * slope[column, label]
    return True


@kernel
def _by_tiles(values: Array, slope: Array, scores: Array, above: float, lowest: float) -> bool:
    counts, faults = np.zeros((_TILE_ROWS, _TILE_COLUMNS + WIDTH)), spread(0.0)
    for left in range(0, values.shape[1], _TILE_COLUMNS):
        width = min(_TILE_COLUMNS, values.shape[1] - left)
        for top in range(0, len(values), _TILE_ROWS):
            height = min(_TILE_ROWS, len(values) - top)
            for row in range(height):
                for column in range(0, width, WIDTH):
                    # Each row asks for another column of the group, in case they lie apart in memory.
                    prefetch(values, top + row + _TILE_ROWS, left + column + (row & 7))
                    stored = load(values, top + row, left + column)
                    faults = faults + excess(stored, lowest)
                    store(counts, row, column, counted_lanes(stored, above))
            for row in range(0, height, 4):
                rows = four_rows(top + row, len(values))
                for label in range(0, scores.shape[1], WIDTH):
                    a, b, c, d = load_four(scores, rows, label)
                    for column in range(width):
                        slopes = load(slope, left + column, label)
                        a = a + spread(counts[row, column]) * slopes
                        b = b + spread(counts[row + 1, column]) * slopes
                        c = c + spread(counts[row + 2, column]) * slopes
                        d = d + spread(counts[row + 3, column]) * slopes
                    store_four(scores, rows, label, (a, b, c, d))
    return total(faults) == 0
