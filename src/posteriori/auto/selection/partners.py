"""Features that say nothing alone, but something together with others.

Each feature is turned into a few centred contrasts. A product of contrasts that goes with the errors of the
model so far shows an interaction, and a contrast that does so by itself shows a suppressor. An idle feature's
contrasts have a mean of 0 whatever the others are, so it cannot ride on a real partner. Nothing is picked
before it is tested: Bonferroni's correction counts every product.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations, islice
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from posteriori.auto.selection.ranks import Feature
from posteriori.auto.selection.solver import ValidationRows
from posteriori.runtime.records import Array

_FALSE_ALARM = 0.01  # the chance that any idle feature gets in
_FEWEST_ROWS = 50  # with fewer, no product could pass
_MOST_ROWS = 20_000  # an interaction that more rows are needed to see is too slight to matter
_PRODUCTS = 2e9  # of numbers, in all, which is some hundredths of a second
_MOST_CONTRASTS = 1000  # their products are all held in memory at once
_MOST_LEVELS = 8  # of a category; rarer levels have too few rows to show an interaction
_IN_TRIPLES = 24  # triples are tried among this many features; their number grows with its cube
_RECHECKED = 200  # the products whose variance is worked out exactly
_CLASS_BITS = 3  # many classes are tested as this many ways to halve them


class Contrasts(NamedTuple):
    values: Array  # float32 of shape (contrasts, rows), each with a mean square of 1
    features: list[tuple[Feature, ...]]  # those that each is made of


def partners_among(
    outsiders: Sequence[Feature],
    insiders: Sequence[Feature],
    observations: Array,
    validation: ValidationRows,
    proba: Array,
) -> list[Feature]:
    """The outsiders that help, given the insiders' probabilities (classes, rows) for some observations."""
    if not outsiders or validation.weights.sum() < _FEWEST_ROWS:
        return []
    rows = slice(None, None, -(-len(observations) // _MOST_ROWS))
    labels, weights = validation.labels[rows], validation.weights[rows]
    bit_count = min(_CLASS_BITS, (validation.classes - 1).bit_length())
    affordable = min(_MOST_CONTRASTS, int(np.sqrt(_PRODUCTS / (len(labels) * bit_count))))
    tested = _contrasts(outsiders, observations[rows], weights, affordable)
    if not tested.features:
        return []
    others = _multipliers(tested, _contrasts(insiders, observations[rows], weights, affordable // 2))
    bar = -ndtri(_FALSE_ALARM / (2 * bit_count * len(tested.features) * len(others.features)))

    found: set[Feature] = set()
    for bit in range(bit_count):
        is_in_half = np.arange(validation.classes) >> bit & 1
        predicted = is_in_half @ proba[:, rows]
        for first, second in _passing(tested, others, is_in_half[labels], predicted, weights, bar):
            found.update(tested.features[first] + others.features[second])
    return [feature for feature in outsiders if feature in found]


def _passing(
    tested: Contrasts, others: Contrasts, truth: Array, predicted: Array, weights: Array, bar: float
) -> Iterator[tuple[int, int]]:
    """The products whose score test (Rao, 1948) clears the bar."""
    errors = truth - predicted
    scores = (tested.values * (weights * errors).astype(np.float32)) @ others.values.T
    # With a rare class either variance alone can be far too small, so the larger one counts.
    row_variances = weights * np.array([predicted * (1 - predicted), errors**2])
    is_promising = np.abs(scores) > 0.7 * bar * np.sqrt(row_variances[1].sum())
    promising = np.argwhere(is_promising)[np.argsort(-np.abs(scores[is_promising]), kind="stable")]
    for first, second in promising[:_RECHECKED].tolist():
        if set(tested.features[first]) & set(others.features[second]):
            continue  # a feature times itself is not centred
        product = tested.values[first] * others.values[second]
        if abs(scores[first, second]) > bar * np.sqrt((row_variances @ product**2).max()):
            yield first, second


def _multipliers(tested: Contrasts, inside: Contrasts) -> Contrasts:
    """What each tested contrast is multiplied by: 1, every contrast, and products of two leading ones."""
    values = [np.ones(tested.values.shape[1], np.float32), *inside.values, *tested.values]
    features = [(), *inside.features, *tested.features]
    leading = {made_of: position for position, made_of in reversed(list(enumerate(features))) if made_of}
    for first, second in combinations(sorted(leading.values())[:_IN_TRIPLES], 2):
        values.append(values[first] * values[second])
        features.append(features[first] + features[second])
    return Contrasts(np.array(values), features)


def _contrasts(features: Sequence[Feature], observations: Array, weights: Array, most: int) -> Contrasts:
    """Every feature's first contrast comes before any second one."""
    remaining = {feature: _contrasts_of(feature, observations, weights) for feature in features}
    values: list[Array] = []
    made_of: list[tuple[Feature, ...]] = []
    for _ in range(_MOST_LEVELS):
        for feature, contrasts in islice(remaining.items(), most - len(values)):
            if (contrast := next(contrasts, None)) is not None:
                values.append(contrast)
                made_of.append((feature,))
    return Contrasts(np.array(values, np.float32).reshape(-1, len(observations)), made_of)


def _contrasts_of(feature: Feature, observations: Array, weights: Array) -> Iterator[Array]:
    """The rank and its distance from the middle, or the indicators of the commonest levels. Then missingness."""
    ranks = feature.ranks[observations]
    share = np.bincount(ranks, weights, len(feature.values) + 1) / weights.sum()
    every_rank = np.arange(len(share))
    if feature.is_ordered:
        trend = np.append(0, feature.mid_ranks - 0.5)
        by_rank = [trend, np.abs(trend)][: len(feature.values) - 1]
    else:
        commonest = np.argsort(-share[1:], kind="stable")[: min(_MOST_LEVELS, len(feature.values) - 1)]
        by_rank = [every_rank == level + 1 for level in commonest]
    for contrast in [*by_rank, every_rank == 0]:
        centred = contrast - share @ contrast
        if (variance := share @ centred**2) > 1e-9:
            yield (centred / np.sqrt(variance)).astype(np.float32).take(ranks)
