"""Keeping variances positive, by the same rules in every family."""

import numpy as np

from posteriori.families.context import TINY, Classes
from posteriori.runtime.jit import light_kernel
from posteriori.runtime.records import Array, Names
from posteriori.summaries.centring import merge_means

FLOOR = 1e-9  # as a share of the column's overall variance; the figure is scikit-learn's
_NO_SPREAD = 1e-14  # a share this small is rounding, as between 0.3 and 0.1 + 0.2 or in float32


def settle(variance: Array, weight: Array, overall: Array, classes: Classes, columns: Names) -> Array:
    """Mend (classes, columns) variances. Those of a constant column become infinite, so that it is ignored.

    A class with no spread would be a spike that overrules every other column, so it borrows the pooled
    variance of the classes that have some. If none has, the column separates them perfectly, and may decide.
    """
    is_flat = variance <= (0 if classes.version_1_variances else _NO_SPREAD * overall)
    is_lone = is_flat & (weight < 2) & (overall > 0)
    borrows = is_lone if classes.version_1_variances else is_flat
    lenders = np.where(borrows, 0, weight)
    lent_weight = lenders.sum(axis=0)
    pooled = (lenders * variance).sum(axis=0) / lent_weight.clip(TINY)
    # Single rows say nothing of the spread within classes, so if there are only those, the overall one is taken.
    has_only_lone_rows = ~np.where(is_lone, 0, weight).any(axis=0)
    variance = np.where(borrows, np.where(has_only_lone_rows, overall, pooled), variance)
    message = (
        "Class {classes} has only one row with a value in column {columns}, so it borrows the others' spread."
    )
    classes.note_cells(is_lone, columns, message)
    return np.where(overall > 0, np.maximum(variance, FLOOR * overall), np.inf)


def overall_moments(weight: Array, mean: Array, squares: Array) -> tuple[Array, Array]:
    """The mean and variance of each column over all classes. That of a constant column is exactly 0."""
    overall = np.zeros((3, weight.shape[1]))
    _pool_classes(weight, mean, squares, overall)
    return overall[1], overall[2]


@light_kernel
def _pool_classes(weight: Array, mean: Array, squares: Array, overall: Array) -> None:
    """Write each column's weight, mean and variance to the rows of ``overall``."""
    for label in range(len(weight)):
        for column in range(weight.shape[1]):
            total, centre, gap, factor = merge_means(
                overall[0, column], overall[1, column], weight[label, column], mean[label, column]
            )
            overall[0, column] = total
            overall[1, column] = centre
            overall[2, column] += squares[label, column] + gap * gap * factor
    for column in range(weight.shape[1]):
        overall[2, column] /= max(overall[0, column], TINY)
