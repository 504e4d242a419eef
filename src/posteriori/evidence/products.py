"""Multiplying counts by slopes, for each way in which counts are stored."""

import numpy as np

from posteriori.data.sources.sparse import ColumnEntries, Entries
from posteriori.encoding.counts import AS_THEY_ARE, Rule, are_valid, counted, counted_lanes, excess, is_valid
from posteriori.evidence.fours import four_rows, load_four, store_four
from posteriori.runtime.jit import inlined, kernel
from posteriori.runtime.lanes import WIDTH, Lanes, load, prefetch, spread, store, total
from posteriori.runtime.records import Array

# A tile of a dense matrix is checked, and then multiplied while it is still in the first-level cache.
_TILE_ROWS = 16
_TILE_COLUMNS = 256
_SLOPES_AHEAD = np.uint64(32)  # entries, which covers the wait for the last-level cache


def add_products(
    counts: Array | Entries | ColumnEntries, slope: Array, scores: Array, rule: Rule = AS_THEY_ARE
) -> bool:
    """Add ``counts @ slope`` to ``scores``. Returns False, part way, if a value is not valid."""
    if isinstance(counts, Entries):
        multiply = _by_rows_of_two if scores.shape[1] == 2 else _by_rows
        return multiply(counts, slope, scores, *rule)
    if isinstance(counts, ColumnEntries):
        return _by_columns(counts, slope, scores, *rule)
    return _by_tiles(counts, slope, scores, *rule)


@kernel
def _by_rows_of_two(entries: Entries, slope: Array, scores: Array, above: float, lowest: float) -> bool:
    """For two classes, where a register's load would mostly reach into a second cache line."""
    starts, columns, values = entries
    for row in range(len(scores)):
        start, stop = np.uint64(starts[row]), np.uint64(starts[row + 1])
        if not are_valid(entries, start, stop, lowest):
            return False
        first = second = 0.0
        for entry in range(start, stop):
            count, column = counted(values[entry], above), np.uint32(columns[entry])
            first += count * slope[column, 0]
            second += count * slope[column, 1]
        scores[row, 0] += first
        scores[row, 1] += second
    return True


@kernel
def _by_rows(entries: Entries, slope: Array, scores: Array, above: float, lowest: float) -> bool:
    """Up to three registers of classes at a time, while the slopes of later entries are being fetched."""
    starts, columns, values = entries
    last = np.uint64(max(len(columns) - 1, 0))
    for row in range(len(scores)):
        start, stop = np.uint64(starts[row]), np.uint64(starts[row + 1])
        if not are_valid(entries, start, stop, lowest):
            return False
        for label in range(0, scores.shape[1], 3 * WIDTH):
            has_second, has_third = label + WIDTH < scores.shape[1], label + 2 * WIDTH < scores.shape[1]
            first = second = third = spread(0.0)
            for entry in range(start, stop):
                count, column = spread(counted(values[entry], above)), np.uint32(columns[entry])
                later = np.uint32(columns[min(entry + _SLOPES_AHEAD, last)])
                prefetch(slope, later, label)
                first = first + count * load(slope, column, label)
                if has_second:
                    prefetch(slope, later, label + WIDTH)
                    second = second + count * load(slope, column, label + WIDTH)
                if has_third:
                    prefetch(slope, later, label + 2 * WIDTH)
                    third = third + count * load(slope, column, label + 2 * WIDTH)
            _add_lanes(scores, row, label, first)
            _add_lanes(scores, row, label + WIDTH, second)
            _add_lanes(scores, row, label + 2 * WIDTH, third)
    return True


@inlined
def _add_lanes(scores: Array, row: int, label: int, sums: Lanes) -> None:
    if label < scores.shape[1]:
        store(scores, row, label, load(scores, row, label) + sums)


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
