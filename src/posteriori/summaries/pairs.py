"""What rows with blanks say about each pair of dimensions, from those rows in which both are known.

One array of shape (3, classes, dimensions, dimensions) holds, at ``[j, k]``, the weight of those rows,
their mean of ``j``, and their sum of products of deviations.
"""

import numpy as np

from posteriori.runtime.records import Array

MOST_CELLS = 2**24  # classes times dimensions squared; past it, only complete rows are summarised


def of_rows(values: Array, labels: Array, weights: Array, classes: int) -> Array:
    pairs = np.zeros((3, classes, values.shape[1], values.shape[1]))
    for label in np.unique(labels):
        own, root = values[labels == label], np.sqrt(weights[labels == label])[:, None]
        is_known = own == own
        origin = np.nan_to_num(own[is_known.argmax(axis=0), np.arange(own.shape[1])])
        known, deviations = is_known * root, np.where(is_known, own - origin, 0) * root
        weight, sums = known.T @ known, deviations.T @ known
        shift = sums / _nonzero(weight)
        pairs[:, label] = (
            weight,
            (origin[:, None] + shift) * (weight > 0),
            deviations.T @ deviations - shift * sums.T,
        )
    return pairs


def merge(left: Array, right: Array) -> Array:
    weight = left[0] + right[0]
    share, gap = right[0] / _nonzero(weight), right[1] - left[1]
    between = gap * gap.swapaxes(1, 2) * left[0] * share
    return np.array([weight, left[1] + gap * share, left[2] + right[2] + between])


def spread_to_new_levels(pairs: Array, new: Array, siblings: Array) -> None:
    """The indicator of a category that these rows never had is known, and 0, wherever its siblings are known."""
    pairs[0][:, new] = pairs[0][:, siblings]
    pairs[:2, :, :, new] = pairs[:2, :, :, siblings]


def covariance(weight: Array, products: Array, rows: float) -> Array:
    """The covariance that one matrix of pairs implies, mended so that its noise does not pass for structure.

    Each entry comes from different rows, so the correlations need not fit together. The eigenvalues that lie
    below the size of that noise are raised to it, which fades as rows are added or blanks become rare.
    """
    matrix = products / _nonzero(weight)
    varying = np.flatnonzero(np.diag(matrix) > 0)
    blank_share = 1 - np.diag(weight)[varying].sum() / (rows * len(varying)) if len(varying) else 0
    if blank_share < 1e-12:
        return matrix
    block, scale = np.ix_(varying, varying), np.sqrt(np.diag(matrix)[varying])
    noise = np.sqrt(len(varying) * blank_share / weight[block].mean())
    spreads, axes = np.linalg.eigh(matrix[block] / scale / scale[:, None])
    correlation = (axes * np.maximum(spreads, noise)) @ axes.T
    scale = scale / np.sqrt(np.diag(correlation))
    matrix[block] = correlation * scale * scale[:, None]
    return matrix


def _nonzero(weight: Array) -> Array:
    return np.where(weight > 0, weight, 1)
