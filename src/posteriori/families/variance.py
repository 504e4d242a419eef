"""Keeping variances positive, by the same rules in every family."""

import numpy as np

from posteriori.families.context import Classes
from posteriori.runtime.records import Array, Names

FLOOR = 1e-9  # as a share of the column's overall variance


def settle(variance: Array, weight: Array, overall: Array, classes: Classes, columns: Names) -> Array:
    """Mend (classes, columns) variances. Those of a constant column become infinite, so that it is ignored.

    A class with no spread and a weight under 2 has too little to go on, and borrows from the others.
    """
    if variance.all():
        return np.maximum(variance, FLOOR * overall)
    lone = (variance == 0) & (weight < 2) & (overall > 0)
    if lone.any():
        lenders = np.where(lone, 0, weight)
        lent = lenders.sum(axis=0)
        borrowed = np.where(lent > 0, (lenders * variance).sum(axis=0) / lent.clip(1e-300), overall)
        variance = np.where(lone, borrowed, variance)
        message = "Class {classes} has only one row with a value in column {columns}, so it borrows the others' spread."
        classes.note_cells(lone, columns, message)
    return np.where(overall > 0, np.maximum(variance, FLOOR * overall), np.inf)


def overall_moments(weight: Array, mean: Array, squares: Array) -> tuple[Array, Array]:
    """The mean and variance of each column over all classes. That of a constant column is exactly 0."""
    total = weight.sum(axis=0).clip(1e-300)
    origin = mean[weight.argmax(axis=0), np.arange(mean.shape[1])]
    centre = origin + (weight * (mean - origin)).sum(axis=0) / total
    return centre, (squares + weight * (mean - centre) ** 2).sum(axis=0) / total
