"""From scores to probabilities and decisions."""

import numpy as np

from posteriori.runtime.jit import kernel, light_kernel
from posteriori.runtime.lanes import WIDTH, at_least, exp, is_above, load, spread, store
from posteriori.runtime.records import Array

_BLOCK = 32  # rows that are turned on their side in the first-level cache
_UNDERFLOW = -708.0  # odds with a lower log count as 0


@light_kernel
def fill_rows(scores: Array, row: Array) -> None:
    """Set every row of ``scores`` to the one in a (1, classes) matrix."""
    for position in range(len(scores)):
        for label in range(scores.shape[1]):
            scores[position, label] = row[0, label]


@kernel
def softmax(scores: Array, best: Array, totals: Array) -> int:
    """Turn each row into probabilities, and note its highest score and its total of ``exp(score - highest)``.

    Returns the first row with a NaN or no possible class, or -1. The last two arrays have the shape (1, rows).
    """
    classes = scores.shape[1]
    block = np.zeros((classes, _BLOCK))  # the lanes hold rows, so that none is idle however few the classes
    for top in range(0, len(scores), _BLOCK):
        height = min(_BLOCK, len(scores) - top)
        for label in range(classes):
            for row in range(height):
                block[label, row] = scores[np.uint64(top + row), label]
        for row in range(0, height, WIDTH):
            highest = load(block, 0, row)
            for label in range(1, classes):
                highest = at_least(highest, load(block, label, row))
            sums = spread(0.0)
            for label in range(classes):
                gap = load(block, label, row) - highest
                odds = exp(gap, _UNDERFLOW) * is_above(gap, spread(_UNDERFLOW))
                store(block, label, row, odds)
                sums = sums + odds
            for label in range(classes):
                store(block, label, row, load(block, label, row) / sums)
            store(best, 0, top + row, highest)
            store(totals, 0, top + row, sums)
        for label in range(classes):
            for row in range(height):
                scores[np.uint64(top + row), label] = block[label, row]
    for row in range(len(scores)):
        if np.isnan(totals[0, row]):
            return row
    return -1


@light_kernel
def find_best(scores: Array, places: Array) -> int:
    """Write where each row's highest score is. Returns as ``softmax`` does."""
    for row in range(len(scores)):
        best, place = scores[row, 0], 0
        probe = best  # the sum, which is NaN if any score is
        for label in range(1, scores.shape[1]):
            is_better = scores[row, label] > best  # used without a branch, which could not be predicted
            place += is_better * (label - place)
            best = scores[row, label] if is_better else best
            probe += scores[row, label]
        if np.isnan(probe) or np.isinf(best):
            return row
        places[row] = place
    return -1
