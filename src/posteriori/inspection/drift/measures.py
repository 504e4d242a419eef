"""How far apart two sets of counts are, and whether chance could have put them there.

Counts have the shape (columns, cells). A column with fewer cells than the others is padded with zeros.
"""

import numpy as np
from scipy.special import chdtrc, xlogy

from posteriori.runtime.records import Array

_PSEUDO_COUNT = (
    0.5  # for each cell, so that one that a small sample happens to miss is not infinitely far off
)
_LEAST_SHARE = 1e-4  # the usual floor, so that the same change does not score higher among more rows


def shares_of(counts: Array) -> Array:
    return ratio(counts, counts.sum(axis=-1, keepdims=True))


def ratio(part: Array, whole: Array | float) -> Array:
    """It is 0 where the whole is."""
    return part / np.where(whole > 0, whole, np.inf)


def psi_by_cell(before: Array, after: Array) -> Array:
    """The parts of the population stability index, which is Jeffreys's (1946) divergence between the shares."""
    middle = (shares_of(before) + shares_of(after)) / 2
    added = _PSEUDO_COUNT * np.count_nonzero(middle, axis=-1, keepdims=True) * middle
    old, new = (np.maximum(shares_of(counts + added), _LEAST_SHARE) for counts in (before, after))
    return (new - old) * np.log(new / old)


def chance_of_counts(before: Array, after: Array) -> Array:
    """The p-value of the G-test that both come from one distribution. It bears rare cells better than Pearson's."""
    pooled = shares_of(before + after)
    statistic = np.zeros(len(before))
    for counts in (before, after):
        statistic += 2 * xlogy(counts, ratio(shares_of(counts), pooled)).sum(axis=1)
    freedom = np.maximum(np.count_nonzero(pooled, axis=1) - 1, 1)
    return chdtrc(freedom, statistic.clip(0))


def and_the_rest(part: Array, whole: Array | float) -> Array:
    """Counts of two cells."""
    return np.stack([part, np.maximum(whole - part, 0)], axis=-1)


def group_starts(counts: Array, most: int) -> Array:
    """Where to cut a run of cells into about ``most`` groups of equal weight. A few cells each stay alone."""
    if len(counts) <= most:
        return np.arange(len(counts))
    middles = np.cumsum(counts) - counts / 2
    groups = (most * ratio(middles, counts.sum())).astype(int).clip(max=most - 1)
    return np.flatnonzero(np.diff(groups, prepend=-1))
