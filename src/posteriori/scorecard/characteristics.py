"""Choosing the ranges of one column. A column with its ranges is what lenders call a characteristic."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import scipy

from posteriori.encoding.cells import FIRST
from posteriori.runtime.records import Array, Name, Record
from posteriori.scorecard.edges import count_special_codes, round_edges
from posteriori.scorecard.pooling import gain, pool_alike, pool_by_trend, pool_monotone, pooled_counts

_MOST_RANGES = 10  # beside the one for missing values
_FEWEST_ROWS = 5  # in any range
# An ordinary range needs enough rows for a steady rate, which is a smaller share of a larger table.
_STEADY_ROWS, _LEAST_SHARES = 300, (0.01, 0.05)
# A rarer category has too few rows to say which others it is like, and joins the other rare ones.
_LEAST_CATEGORY_SHARE, _FEWEST_CATEGORY_ROWS = 0.002, 20
# Sorting many categories by their rates finds a trend in any noise, so they must first differ at this level.
_SIGNIFICANCE = 0.05


class Characteristic(Record):
    """The lines of one column on the card. The last is that of missing values."""

    column: Name
    ranges: Sequence[str]  # as the card words them
    range_of_cell: Sequence[int]
    rising: Sequence[int] = ()  # ranges along which the rate of the second class must not fall
    special: Sequence[int] = ()  # the ranges of codes and of missing values
    weights: Sequence[float] = ()  # on each range's weight of evidence, once the columns are weighed

    def sizes(self) -> dict[str, int]:
        if not all(
            0 <= line < len(self.ranges) for line in (*self.range_of_cell, *self.rising, *self.special)
        ):
            raise ValueError("a cell has no range")
        return {}


def of_numbers(
    column: Name, values: Array, counts: Array, direction: int | None, given_edges: Array | None
) -> tuple[Characteristic, Array]:
    """The characteristic and its edges, from the distinct values and their counts by class.

    ``direction`` is how the rate of the second class must move: 1, -1, 0 for freely, or None to find out.
    """
    if given_edges is not None:
        return _numbers(column, given_edges, [], [], direction or 0), given_edges
    low_count, high_count = count_special_codes(values)
    rows = counts.sum(axis=0)
    regular = slice(low_count, len(values) - high_count)
    low_codes = _pool_codes(values[: regular.start], rows[: regular.start])
    high_codes = _pool_codes(values[regular.stop :], rows[regular.stop :])
    most_ranges = _MOST_RANGES - len(low_codes) - len(high_codes)
    inner, direction = _pooled_edges(values[regular], counts[:, regular], direction, most_ranges)
    # Each code's range starts at the code, and the amounts start from 0 if they can.
    below = [codes[0] for codes in low_codes[1:]]
    below += (
        [0.0 if low_codes[-1][-1] < 0 <= values[low_count] else low_codes[-1][-1] + 1] if low_codes else []
    )
    edges = np.concatenate([below, inner, [codes[0] for codes in high_codes]])
    return _numbers(column, edges, low_codes, high_codes, direction), edges


def _pool_codes(codes: Array, rows: Array) -> list[list[float]]:
    """Each code alone, except that one with very few rows joins its neighbour."""
    if rows.sum() < _FEWEST_ROWS:
        return []
    pools: list[list[float]] = []
    pooled_rows = 0.0
    for code, code_rows in zip(codes.tolist(), rows, strict=True):
        if pools and min(pooled_rows, code_rows) < _FEWEST_ROWS:
            pools[-1].append(code)
            pooled_rows += code_rows
        else:
            pools.append([code])
            pooled_rows = code_rows
    return pools


def _pooled_edges(values: Array, counts: Array, direction: int | None, most_ranges: int) -> tuple[Array, int]:
    if len(values) < 2:
        return np.empty(0), 0
    # The classes count alike, so that there is detail where a rare one is found.
    class_totals = counts.sum(axis=1, keepdims=True)
    edges = round_edges(values, (counts / np.where(class_totals, class_totals, 1)).sum(axis=0))
    fine = pooled_counts(counts, np.append(0, np.searchsorted(values, edges)))
    fewest_rows = _fewest_rows(counts)
    if direction is None:
        starts, direction = pool_by_trend(fine, fewest_rows, most_ranges)
    elif direction:
        starts = pool_monotone(fine, direction, fewest_rows, most_ranges)
    else:
        starts = pool_alike(fine, fewest_rows, most_ranges)
    return edges[starts[1:] - 1], direction


def _fewest_rows(counts: Array) -> float:
    if counts.shape[1] == 2:
        return _FEWEST_ROWS  # pooling a rare flag would lose the whole column
    least, most = np.multiply(_LEAST_SHARES, counts.sum())
    return max(_FEWEST_ROWS, float(np.clip(_STEADY_ROWS, least, most)))


def _numbers(
    column: Name, edges: Array, low_codes: list[list[float]], high_codes: list[list[float]], direction: int
) -> Characteristic:
    inner = [_spell(edge) for edge in edges[len(low_codes) : len(edges) - len(high_codes)]]
    amounts = ["any amount"]
    if inner:
        between = [f"{low} to under {high}" for low, high in pairwise(inner)]
        amounts = [f"under {inner[0]}", *between, f"{inner[-1]} and over"]
    ranges = [*map(_spell_codes, low_codes), *amounts, *map(_spell_codes, high_codes), "missing"]
    ordered = list(range(len(low_codes), len(low_codes) + len(amounts)))
    missing = len(ranges) - 1
    range_of_cell = [missing] * FIRST + list(range(missing))
    special = [line for line in range(len(ranges)) if line not in ordered]
    return Characteristic(column, ranges, range_of_cell, ordered[::direction] if direction else [], special)


def _spell(number: float) -> str:
    return f"{number:.15g}"


def _spell_codes(codes: list[float]) -> str:
    return f"{', '.join(map(_spell, codes))} (special)"


def of_categories(column: Name, levels: Sequence[Any], counts: Array) -> tuple[Characteristic, list[Any]]:
    """The characteristic and the levels that it names, from each level's counts by class.

    Rare levels are pooled as "other", which then takes new ones too. Without rare levels, a new one is missing.
    """
    rows = counts.sum(axis=0)
    is_rare = rows < max(_FEWEST_CATEGORY_ROWS, _LEAST_CATEGORY_SHARE * rows.sum())
    is_rare &= rows < rows.sum() / _MOST_RANGES  # so that a small table keeps its few categories
    common = sorted(np.flatnonzero(~is_rare).tolist(), key=lambda position: str(levels[position]))
    named = [levels[position] for position in common]
    labels, counts_of_label = [str(level) for level in named], counts[:, common]
    if is_rare.any():
        labels.append("other values")
        counts_of_label = np.column_stack([counts_of_label, counts[:, is_rare].sum(axis=1)])
    range_of_label = _pool_categories(counts_of_label)
    members = [np.flatnonzero(range_of_label == line) for line in range(len(set(range_of_label)))]
    ranges = [", ".join(labels[position] for position in pool) for pool in members]
    missing = len(ranges)
    unseen = range_of_label[-1] if is_rare.any() else missing
    range_of_cell = [unseen, missing, *range_of_label[: len(named)]]
    return Characteristic(
        column, [*ranges, "missing"], list(map(int, range_of_cell)), special=[missing]
    ), named


def _pool_categories(counts: Array) -> Array:
    """The pool of each category. Categories with like rates go together."""
    count = counts.shape[1]
    if count < 2 or scipy.special.chdtrc(count - 1, 2 * max(gain(counts), 0)) > _SIGNIFICANCE:
        return np.zeros(count, np.int64)
    # A category with few rows is placed near the middle, so that luck cannot put it among the safest.
    totals = counts.sum(axis=1, keepdims=True)
    shares = counts / totals + 1 / totals.min()
    order = np.argsort(shares[1] / shares[0], kind="stable")
    starts = pool_monotone(counts[:, order], 1, _fewest_rows(counts), _MOST_RANGES)
    return np.searchsorted(starts, np.argsort(order), "right") - 1
