"""What rows with missing cells say about each pair of dimensions, from those rows in which both are known.

One array of shape (3, classes, dimensions, dimensions) holds, at ``[j, k]``, the weight of those rows,
their mean of ``j``, and their sum of products of deviations.
"""

import numpy as np

from posteriori.runtime.records import Array
from posteriori.summaries.centring import merge_means
from posteriori.summaries.summary import NotLearnt, remainder

WEIGHT, MEAN, PRODUCTS = range(3)
MOST_CELLS = 2**24  # classes times dimensions squared; past it, only complete rows are summarised


def of_rows(values: Array, labels: Array, weights: Array, class_count: int) -> Array:
    width = values.shape[1]
    pairs = np.zeros((3, class_count, width, width))
    for label in np.unique(labels):
        class_values = values[labels == label]
        root_weights = np.sqrt(weights[labels == label])[:, None]
        is_known = ~np.isnan(class_values)
        # Deviations are taken from each column's first known value, so that a large offset costs no precision.
        origin = np.nan_to_num(class_values[is_known.argmax(axis=0), np.arange(width)])
        known = is_known * root_weights
        deviations = np.where(is_known, class_values - origin, 0) * root_weights
        weight = known.T @ known
        sums = deviations.T @ known
        shift = sums / _nonzero(weight)
        pairs[WEIGHT, label] = weight
        pairs[MEAN, label] = (origin[:, None] + shift) * (weight > 0)
        pairs[PRODUCTS, label] = deviations.T @ deviations - shift * sums.T
    return pairs


def merge(left: Array, right: Array) -> Array:
    weight, mean, gap, factor = merge_means(left[WEIGHT], left[MEAN], right[WEIGHT], right[MEAN])
    products = left[PRODUCTS] + right[PRODUCTS] + gap * gap.swapaxes(1, 2) * factor
    return np.array([weight, mean, products])


def scaled(pairs: Array, factor: float) -> Array:
    return np.array([pairs[WEIGHT] * factor, pairs[MEAN], pairs[PRODUCTS] * factor])


def subtract(before: Array, removed: Array) -> Array:
    weight = remainder(before[WEIGHT], removed[WEIGHT])
    if weight.min(initial=0) < 0:
        raise NotLearnt("their class has no rows with the same cells missing")
    negated = scaled(removed, -1)
    negated[WEIGHT] = np.where(weight == 0, -before[WEIGHT], negated[WEIGHT])
    return merge(before, negated) * (weight > 0)


def diagonals(pairs: Array) -> Array:
    """The weight, mean and squares of each dimension alone, as a view of shape (3, classes, dimensions)."""
    return np.einsum("scjj->scj", pairs)


def spread_to_new_levels(pairs: Array, new: Array, siblings: Array) -> None:
    """The indicator of a category that these rows never had is known, and 0, wherever its siblings are known."""
    pairs[WEIGHT][:, new] = pairs[WEIGHT][:, siblings]
    for statistic in WEIGHT, MEAN:
        pairs[statistic][:, :, new] = pairs[statistic][:, :, siblings]


def covariance(weight: Array, products: Array, row_weight: float) -> Array:
    """The covariance that one matrix of pairs implies, mended so that its noise does not pass for structure.

    Each entry comes from different rows, so the correlations need not fit together. The eigenvalues that lie
    below the size of that noise are raised to it, which fades as rows are added or missing cells become rare.
    """
    matrix = products / _nonzero(weight)
    varying = np.flatnonzero(np.diag(matrix) > 0)
    if not len(varying):
        return matrix
    missing_share = 1 - np.diag(weight)[varying].mean() / row_weight
    if missing_share < 1e-12:
        return matrix
    block = np.ix_(varying, varying)
    scale = np.sqrt(np.diag(matrix)[varying])
    noise = np.sqrt(len(varying) * missing_share / weight[block].mean())
    eigenvalues, axes = np.linalg.eigh(matrix[block] / scale / scale[:, None])
    correlation = (axes * np.maximum(eigenvalues, noise)) @ axes.T
    scale = scale / np.sqrt(np.diag(correlation))
    matrix[block] = correlation * scale * scale[:, None]
    return matrix


def _nonzero(weight: Array) -> Array:
    return np.where(weight > 0, weight, 1)
