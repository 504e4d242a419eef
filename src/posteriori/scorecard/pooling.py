"""Pooling neighbouring ranges until each is large enough and differs from the next.

Counts have the shape (2 classes, ranges). A pooling is given as the first range of each pool.
"""

import numpy as np
import scipy

from posteriori.runtime.records import Array

# Monotone pools cannot follow noise far, so they stay apart for a small gain in log likelihood.
_LEAST_GAIN = 0.2
# Left free to go up and down, the rates can follow noise, so each step must be significant at 1%.
_LEAST_FREE_GAIN = 3.3
# A trend may turn only if that is beyond chance, and also adds this share to what the column says.
_GAIN_TO_TURN, _SHARE_TO_TURN = 8.0, 0.1


def pooled_counts(counts: Array, starts: Array) -> Array:
    return np.add.reduceat(counts, starts, axis=1)


def log_likelihood(counts: Array) -> Array:
    """Of the labels in each range, at that range's own rate."""
    rows = counts.sum(axis=0)
    return scipy.special.xlogy(counts, counts).sum(axis=0) - scipy.special.xlogy(rows, rows)


def gain(counts: Array) -> float:
    """How much likelier the labels are with a rate for each range than with one for all, in nats."""
    return float(log_likelihood(counts).sum() - log_likelihood(counts.sum(axis=1)))


def pool_alike(
    counts: Array, fewest_rows: float, most_pools: int, least_gain: float = _LEAST_FREE_GAIN
) -> Array:
    """Join the most alike neighbours again and again, as in Kerber's ChiMerge (1992)."""
    starts = np.arange(counts.shape[1])
    while len(starts) > 1:
        pools = pooled_counts(counts, starts)
        apart = log_likelihood(pools)
        loss = apart[:-1] + apart[1:] - log_likelihood(pools[:, :-1] + pools[:, 1:])
        is_small = pools.sum(axis=0) < fewest_rows
        may_join = (loss < least_gain) | is_small[:-1] | is_small[1:] | (len(starts) > most_pools)
        if not may_join.any():
            break
        cheapest = np.where(may_join, loss, np.inf).argmin()
        starts = np.delete(starts, cheapest + 1)
    return starts


def pool_monotone(counts: Array, direction: int, fewest_rows: float, most_pools: int) -> Array:
    """Pools whose rate of the second class only rises (direction 1) or only falls (-1)."""
    rows = counts.sum(axis=0)
    isotonic = scipy.optimize.isotonic_regression(counts[1] / rows, weights=rows, increasing=direction > 0)
    starts = isotonic.blocks[:-1]
    # Joining neighbours cannot break the order of their rates.
    return starts[pool_alike(pooled_counts(counts, starts), fewest_rows, most_pools, _LEAST_GAIN)]


def pool_by_trend(counts: Array, fewest_rows: float, most_pools: int) -> tuple[Array, int]:
    """Monotone pools and their direction, unless the rates plainly turn. The direction is then 0."""
    poolings = {direction: pool_monotone(counts, direction, fewest_rows, most_pools) for direction in (1, -1)}
    poolings[0] = pool_alike(counts, fewest_rows, most_pools)
    gains = {direction: gain(pooled_counts(counts, starts)) for direction, starts in poolings.items()}
    monotone = 1 if gains[1] >= gains[-1] else -1
    turns = gains[0] - gains[monotone] > max(_GAIN_TO_TURN, _SHARE_TO_TURN * gains[monotone])
    direction = 0 if turns else monotone
    return poolings[direction], direction
