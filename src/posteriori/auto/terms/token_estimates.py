"""What a token's presence says of each class, by its counts. There are four estimates, to be weighed together.

With ``seen`` for the token's rows and ``share`` for a class's part of all tokens, they are:

bold, cautious
    The log of how much commoner the token is in the class than in all, smoothed by ``_BOLD`` or ``_CAUTIOUS`` rows.
telling
    The cautious estimate times its own spread over the classes, which hushes the many tokens that say little.
share
    The class's part of the token's rows less ``share``. It is bounded, so one rare token cannot decide.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from posteriori.auto.selection.sample import FOLDS, Sample
from posteriori.auto.terms.token_matrix import TokenMatrix, sort_count
from posteriori.runtime.jit import formula, kernel, light_kernel
from posteriori.runtime.records import Array

ESTIMATES = ("bold", "cautious", "telling", "share")
_COUNT = len(ESTIMATES)
_BOLD, _CAUTIOUS = 0.3, 3.0  # a factor of ten apart, so that a blend of the two covers what lies between
_SHARE_SCALE = 4.0  # the slope of the log odds at a half, which puts shares on the scale of the others
_LEAST_SHARE = 1e-12  # for a class that has no tokens yet


class Observations(NamedTuple):
    """The rows of a token matrix, as a search sees them."""

    labels: Array
    weights: Array
    folds: Array
    validation: Array  # the rows that are scored
    class_count: int

    @classmethod
    def of(cls, sample: Sample) -> Self:
        labels, folds, validation = (
            part.astype(np.int64) for part in (sample.labels, sample.folds, sample.validation)
        )
        return cls(labels, sample.weights.astype(np.float64), folds, validation, len(sample.classes))

    def outside_folds(self, amounts: Array) -> Array:
        """The weighted sum of an amount over each class's rows outside each fold, of shape (folds, classes)."""
        groups = self.folds * self.class_count + self.labels
        sums = np.bincount(groups, self.weights * amounts, FOLDS * self.class_count).reshape(FOLDS, -1)
        return (sums.sum(axis=0) - sums).clip(0)


def slopes(totals: Array, class_totals: Array, units: Array, sorts: Array, weights: Array) -> Array:
    """The weighted sum of the estimates, of shape (tokens, classes).

    ``totals`` is (classes, tokens), and ``class_totals`` its sums over a whole vocabulary. ``units`` is the weight
    of one row of each class, and ``weights`` is (sorts, estimates, classes).
    """
    shares = _shares(class_totals / units)
    return _slopes(np.ascontiguousarray(totals), units, shares, sorts, np.ascontiguousarray(weights))


def out_of_fold(matrix: TokenMatrix, rows: Observations, row_lengths: Array) -> tuple[Array, Array]:
    """Estimate from the other folds. ``row_lengths`` counts all the tokens that the model would know.

    Returns the evidence of the validation rows, of shape (sorts x estimates, classes, rows), and how informative
    each token is, of shape (folds, tokens).
    """
    by_token = matrix.present.tocsc()
    shares = _shares(rows.outside_folds(row_lengths))
    slots = np.full(len(rows.labels), -1)
    slots[rows.validation] = np.arange(len(rows.validation))
    sums = np.zeros((sort_count(matrix.counter), len(rows.validation), _COUNT * rows.class_count), np.float32)
    informativeness = _sum_estimates(
        by_token.indptr, by_token.indices, matrix.sorts(), rows, slots, shares, sums
    )
    sums *= matrix.damping()[rows.validation, None].astype(np.float32)
    return sums.swapaxes(1, 2).reshape(-1, rows.class_count, len(rows.validation)), informativeness


def _shares(class_totals: Array) -> Array:
    return class_totals / class_totals.sum(axis=-1, keepdims=True).clip(1e-300) + _LEAST_SHARE


@formula
def _estimate(totals: Array, labels: Array, shares: Array, estimates: Array) -> float:
    """Fill ``estimates``, of shape (estimates, classes), from one token's total in each class.

    Most tokens are absent from most classes, so only the totals of the classes in ``labels`` are read.
    Returns how informative the token is: the divergence of its classes from those of all tokens, shrunk by one row.
    """
    class_count = len(shares)
    seen = 0.0
    for label in labels:
        seen += totals[label]
    bold_if_absent = math.log(_BOLD / (seen + _BOLD))
    cautious_if_absent = math.log(_CAUTIOUS / (seen + _CAUTIOUS))
    share_factor = _SHARE_SCALE / (seen + 1)
    bold, cautious, telling, share = estimates[0], estimates[1], estimates[2], estimates[3]
    for label in range(class_count):
        bold[label] = bold_if_absent
        cautious[label] = cautious_if_absent
        share[label] = -seen * share_factor * shares[label]
    divergence = rise_sum = rise_squares = 0.0
    for label in labels:
        as_if_equal_classes = totals[label] / shares[label]
        bold[label] += math.log(1 + as_if_equal_classes / _BOLD)
        rise = math.log(1 + as_if_equal_classes / _CAUTIOUS)
        cautious[label] += rise
        share[label] += totals[label] * share_factor
        divergence += totals[label] * bold[label]
        rise_sum += rise
        rise_squares += rise * rise
    mean_rise = rise_sum / class_count
    variance = rise_squares / class_count - mean_rise * mean_rise
    spread = math.sqrt(max(variance, 0.0))
    for label in range(class_count):
        telling[label] = cautious[label] * spread
    return max(divergence, 0.0) / (seen + 1)


@light_kernel
def _slopes(totals: Array, units: Array, shares: Array, sorts: Array, weights: Array) -> Array:
    class_count, token_count = totals.shape
    weighted = np.zeros((token_count, class_count))
    of_token, labels = np.empty(class_count), np.empty(class_count, np.uint32)
    estimates = np.empty((_COUNT, class_count))
    for token in range(token_count):
        label_count = 0
        for label in range(class_count):
            if totals[label, token] > 0:
                of_token[label] = totals[label, token] / units[label]
                labels[label_count] = label
                label_count += 1
        _estimate(of_token, labels[:label_count], shares, estimates)
        slope, of_sort = weighted[token], weights[sorts[token]]
        for estimate in range(_COUNT):
            for label in range(class_count):
                slope[label] += of_sort[estimate, label] * estimates[estimate, label]
    return weighted


@kernel
def _sum_estimates(
    starts: Array, holders: Array, sorts: Array, rows: Observations, slots: Array, shares: Array, sums: Array
) -> Array:
    """Add each token's estimates to the validation rows that hold it, whose places in ``sums`` are ``slots``.

    Taking one token at a time needs no table of tokens by classes. Returns how informative each is in each fold.
    """
    class_count = rows.class_count
    informativeness = np.empty((FOLDS, len(sorts)))
    outside_folds = np.empty((FOLDS, class_count))
    labels, last_token = np.empty(class_count, np.uint32), np.full(class_count, -1)
    estimates = np.empty((FOLDS, _COUNT, class_count), np.float32)
    flat_estimates = estimates.reshape(FOLDS, -1)
    for token in range(len(sorts)):
        holding_rows = holders[starts[token] : starts[token + 1]]
        label_count = 0
        for row in holding_rows:
            label = rows.labels[row]
            if last_token[label] != token:  # the first row of its class to hold this token
                last_token[label] = token
                labels[label_count] = label
                label_count += 1
                outside_folds[:, label] = 0
            for fold in range(FOLDS):
                outside_folds[fold, label] += rows.weights[row] * (fold != rows.folds[row])
        for fold in range(FOLDS):
            informativeness[fold, token] = _estimate(
                outside_folds[fold], labels[:label_count], shares[fold], estimates[fold]
            )
        for row in holding_rows:
            if slots[row] >= 0:
                of_row, of_fold = sums[sorts[token], slots[row]], flat_estimates[rows.folds[row]]
                for cell in range(len(of_row)):
                    of_row[cell] += of_fold[cell]
    return informativeness
