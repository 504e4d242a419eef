"""Telling rows that recur by chance from copies, which hold no new evidence.

Oversampling makes exact copies, and one customer's monthly records are near copies. If a row were validated
by its own copy, every term would look better than it is.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from posteriori.auto.selection.ranks import Feature
from posteriori.runtime.jit import kernel
from posteriori.runtime.records import Array

_CHANCE = 0.05  # a row that is expected to recur this many times by chance is no copy
_RAREST = 3  # columns depend on each other, so only this many of a row's values say how unlikely it is
_MULTIPLIER = 0x2545F4914F6CDD1D  # that of xorshift* (Vigna, 2016), which spreads small numbers over all bits


def content_hashes(ranks: Sequence[Array], row_count: int) -> Array:
    """A number for each row that only rows with the same ranks share."""
    hashes = np.zeros(row_count, np.int64)
    for column in ranks:
        hashes = (hashes ^ hashes >> 29 ^ column) * _MULTIPLIER + 1
    return hashes


class RareValues(NamedTuple):
    """The rarest values of each of some distinct rows."""

    is_common: Array  # whether chance would bring another row with all of them
    signature: Array  # a hash of them


def rare_values(features: Sequence[Feature], rows: Array) -> tuple[RareValues, RareValues]:
    """Among all of each row's values, and among those that it shares with some other row."""
    shares = np.ones((2, len(rows), _RAREST))
    values = np.zeros((2, len(rows), _RAREST), np.int64)
    for position, feature in enumerate(features):
        ranks = feature.ranks[rows]
        _keep_rarest(ranks, np.bincount(ranks), position, len(features), shares, values)
    is_common = len(rows) * shares.prod(axis=2) > _CHANCE
    signatures = [content_hashes(list(of_kind.T), len(rows)) for of_kind in values]
    return RareValues(is_common[0], signatures[0]), RareValues(is_common[1], signatures[1])


def first_relatives(shared: RareValues, recurs_by_chance: Array) -> Array:
    """For each row, the first that is nearly a copy of it: the two agree in values too rare for chance."""
    _, first, group = np.unique(shared.signature, return_index=True, return_inverse=True)
    stands_alone = recurs_by_chance | shared.is_common
    return np.where(stands_alone, np.arange(len(group)), first[group])


@kernel
def _keep_rarest(
    ranks: Array, counts: Array, feature: int, feature_count: int, shares: Array, values: Array
) -> None:
    """Insert one feature's values into each row's sorted lists. The second list skips unique values."""
    for row in range(len(ranks)):
        count = counts[ranks[row]]
        for kind in range(2 if count > 1 else 1):
            share = count / len(ranks)
            value = np.int64(ranks[row]) * feature_count + feature
            for place in range(_RAREST):
                if share < shares[kind, row, place]:
                    share, shares[kind, row, place] = shares[kind, row, place], share
                    value, values[kind, row, place] = values[kind, row, place], value
