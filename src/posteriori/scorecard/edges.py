"""Where a column of numbers may be cut: at round numbers, and around codes such as -9 or 999.

Each function takes a column's distinct values in rising order, and the weight of each.
"""

import math
import re

import numpy as np

from posteriori.runtime.records import Array

_FINE_RANGES = 20  # of about equal weight, to be pooled; with more, the edges follow noise
_MOST_CODES = 3  # at either end of a column
_NINES = re.compile(r"-?9+[5-9]")  # surveys and credit bureaus use 95 to 99, 995 to 999 and so on
_MANY_VALUES = 10  # beside so many that are not negative, a lone -1 is a code


def round_edges(values: Array, weights: Array) -> Array:
    """Edges at round numbers that make ranges of about equal weight. A very common value gets its own range."""
    shares = weights / weights.sum()
    share_below = np.cumsum(shares)[:-1]  # of each gap between neighbouring values
    is_common = shares >= 1 / _FINE_RANGES
    # Gaps in one window serve equally well, so the roundest number in any of them is taken.
    windows = np.floor(share_below * _FINE_RANGES + 0.5 + 1e-9)
    first_gaps = np.flatnonzero(np.diff(windows, prepend=-1))
    last_gaps = np.append(first_gaps[1:], len(windows))[: len(first_gaps)] - 1
    stretches = [*zip(first_gaps, last_gaps, strict=True)]
    stretches += [(gap, gap) for gap in np.flatnonzero(is_common[:-1] | is_common[1:])]
    edges = np.unique([roundest(values[first], values[last + 1]) for first, last in stretches])
    # Of edges that fall in one gap, the first is enough.
    _, firsts = np.unique(np.searchsorted(values, edges), return_index=True)
    return edges[firsts]


def roundest(low: float, high: float) -> float:
    """The number with the fewest digits that is above ``low`` and at most ``high``."""
    if low < 0 <= high:
        return 0.0
    first_power = math.floor(math.log10(max(abs(low), abs(high))))
    for power in range(first_power, first_power - 16, -1):
        for step in (5, 1):
            multiple = math.floor(high / (step * 10.0**power) + 1e-9) * step
            candidate = float(f"{multiple}e{power}")  # which is exactly the number that a reader would type
            if low < candidate <= high:
                return candidate
    return float(high)


def count_special_codes(values: Array) -> tuple[int, int]:
    """How many of the lowest values, and of the highest, stand for something other than an amount."""
    low = _count_negative_codes(values) or _count_nines(-values[::-1])
    return low, _count_nines(values[low:])


def _count_negative_codes(values: Array) -> int:
    """A few negative whole numbers, in a column that otherwise starts from 0 or above."""
    codes, amounts = values[values < 0], values[values >= 0]
    if not 0 < len(codes) <= _MOST_CODES or len(amounts) < 2 or (codes != np.round(codes)).any():
        return 0
    # A scale from -2 to 2 runs on without a break.
    stands_apart = amounts[0] - codes[-1] > 1.5 * np.median(np.diff(amounts))
    is_lone = len(codes) == 1 and len(amounts) >= _MANY_VALUES
    return len(codes) if stands_apart or is_lone else 0


def _count_nines(values: Array) -> int:
    """Values such as 98 or 999 at the top, after a gap that is wide for the column."""
    for count in range(1, min(_MOST_CODES, len(values) - 2) + 1):
        code, below = values[-count], values[:-count]
        if not _is_nines(code):
            break
        lowest_amount = next((value for value in below if not _is_nines(value)), below[0])
        if code - below[-1] > max((below[-1] - lowest_amount) / 5, 5 * np.median(np.diff(below))):
            return count
    return 0


def _is_nines(value: float) -> bool:
    return _NINES.fullmatch(f"{value:.15g}") is not None
