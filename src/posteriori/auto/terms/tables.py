"""From class counts in cells to tables of evidence.

Counts have the shape (folds, classes, cells), and tables (variants, folds, classes, cells). A fitted model has
one fold, of all its rows. Saved models go on using these formulas, so their constants must not change.
"""

import numpy as np

from posteriori.auto.selection.ranks import rank_axis
from posteriori.encoding.cells import FIRST, Bins
from posteriori.runtime.records import Array

NUMBER_VARIANTS = ("fine", "smooth", "linear", "trend")
_BANDWIDTHS = (0.01, 0.07)  # on the rank axis: about one range, and about a fifth of the rows to each side
_SLACK = 0.3  # added to both counts, so that a rare class's absence from a cell says little
# The observations with the overall class shares that each cell is given: Cestnik's m-estimate (1990).
_CATEGORY_PULL, _RANGE_PULL = 2, 4
_VARIANCE_FLOOR = 0.05  # of the overall variance, so that classes which do not overlap get a finite slope
_STRIP = 64  # columns that are smoothed together; each needs a square matrix


def lift(seen: Array, expected: Array, pull: Array) -> Array:
    """The log of a count over its expectation, once ``pull`` is added to both."""
    return np.log((seen + (pull + _SLACK)) / (expected + (pull + _SLACK)))


def class_shares(counts: Array) -> Array:
    """From counts (..., classes, cells), shares (..., classes, 1)."""
    weight = counts.sum(axis=-1, keepdims=True)
    return weight / (weight.sum(axis=-2, keepdims=True) + 1e-30)


def smoothing(weight: Array, bandwidth: float | Array) -> Array:
    """Gaussian kernels that blend neighbouring ranges, given the cells' weights along the last axis."""
    ranks = rank_axis(weight[..., FIRST:]) / bandwidth
    squared_distances = (ranks[..., None] - ranks[..., None, :]) ** 2
    matrices = np.zeros((*ranks.shape[:-1], weight.shape[-1], weight.shape[-1]), weight.dtype)
    matrices[..., FIRST:, FIRST:] = np.exp(-0.5 * np.minimum(squared_distances, 60))
    matrices[..., range(FIRST), range(FIRST)] = 1  # missing values have no neighbours
    return matrices


def category_tables(counts: Array) -> Array:
    return category_lifts(counts, class_shares(counts))[None]


def category_lifts(counts: Array, shares: Array) -> Array:
    """How much commoner each class is in each cell than overall, for counts (..., classes, cells)."""
    expected = shares * counts.sum(axis=-2, keepdims=True)
    return lift(counts, expected, _CATEGORY_PULL * shares)


def number_tables(counts: Array, bins: Bins) -> Array:
    """The variants are ``NUMBER_VARIANTS``."""
    shares = class_shares(counts)
    tables = np.empty((len(NUMBER_VARIANTS), *counts.shape))
    for left in range(0, len(bins.columns), _STRIP):
        terms = range(left, min(left + _STRIP, len(bins.columns)))
        cells = slice(bins.offsets[terms.start], bins.offsets[terms.stop])
        # The columns are padded to one width, in an array (columns, folds, classes, cells).
        widths = bins.widths[terms]
        is_cell = np.arange(widths.max()) < widths[:, None]
        padded = np.zeros((*counts.shape[:2], *is_cell.shape))
        padded[:, :, is_cell] = counts[:, :, cells]
        padded = np.ascontiguousarray(padded.transpose(2, 0, 1, 3))
        weight = padded.sum(axis=(1, 2))

        variants = [_smoothed(padded, smoothing(weight, bandwidth), shares) for bandwidth in _BANDWIDTHS]
        middles = np.array([_middles(bins.edges_of(term), widths.max() - FIRST) for term in terms])
        variants += [_line(padded, middles), _line(padded, rank_axis(weight[:, FIRST:]))]
        for table, variant in zip(tables, variants, strict=True):
            table[:, :, cells] = variant.transpose(1, 2, 0, 3)[:, :, is_cell]
    return tables


def _smoothed(padded: Array, kernels: Array, shares: Array) -> Array:
    nearby = (padded.reshape(len(padded), -1, padded.shape[3]) @ kernels).reshape(padded.shape)
    expected = shares * nearby.sum(axis=2, keepdims=True)
    return lift(nearby, expected, _RANGE_PULL * shares)


def _middles(edges: Array, width: int) -> Array:
    """A value for each range, on a scale that puts the outer edges at 0 and 1."""
    middles = np.zeros(width)
    if len(edges) > 1:
        edges = (edges - edges[0]) / (edges[-1] - edges[0])
        middles[1 : len(edges)] = (edges[1:] + edges[:-1]) / 2
        # The open ranges are taken to be as wide as their neighbours.
        middles[0] = -middles[1]
        middles[len(edges)] = 2 - middles[len(edges) - 1]
    return middles


def _line(padded: Array, positions: Array) -> Array:
    """The evidence of normal densities that share a variance, given positions (columns, ranges)."""
    counts, positions = padded[..., FIRST:], positions[:, None, None]
    class_weight = counts.sum(axis=3, keepdims=True)
    range_weight = counts.sum(axis=2, keepdims=True)
    total = class_weight.sum(axis=2, keepdims=True) + 1e-300
    centred = positions - (range_weight * positions).sum(axis=3, keepdims=True) / total
    means = counts @ centred.swapaxes(2, 3) / (class_weight + 1)
    overall_variance = (range_weight * centred**2).sum(axis=3, keepdims=True) / total
    within_classes = overall_variance - (class_weight * means**2).sum(axis=2, keepdims=True) / total
    variance = within_classes + _VARIANCE_FLOOR * overall_variance + 1e-9
    line = np.zeros_like(padded)
    line[..., FIRST:] = means * (centred - means / 2) / variance
    return line
