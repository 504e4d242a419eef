"""Sums of products of coordinates, for each cluster of each class."""

from itertools import pairwise
from typing import Annotated

import numpy as np

from posteriori.runtime.jit import kernel
from posteriori.runtime.lanes import WIDTH, load, spread, store, total
from posteriori.runtime.records import Array, Names, offsets_of
from posteriori.summaries.summary import Summary

_TIE = 1e-9  # distances this close are equal, so that rounding, and hence units, cannot decide


class ClusterSums(Summary):
    """Each matrix is the weighted sum of ``outer([x, 1], [x, 1])``, so it also holds the sum and the weight.

    Raw sums lose no precision here, because coordinates are centred and bounded.
    """

    columns: Names
    sums: Annotated[Array, "classes clusters augmented augmented"]

    def merge(self, other: "ClusterSums") -> "ClusterSums":
        return ClusterSums(self.columns, self.sums + other.sums)


def sum_products(points: Array, groups: Array, weights: Array, count: int) -> Array:
    """The matrices of ``count`` groups of points."""
    ends = offsets_of(np.bincount(groups, minlength=count))
    ordered = _grouped(points, groups, np.sqrt(weights), ends[:-1].copy())
    sums = np.zeros((count, ordered.shape[1], ordered.shape[1]))
    for own, (start, stop) in zip(sums, pairwise(ends.tolist()), strict=True):
        if start < stop:
            np.dot(ordered[start:stop].T, ordered[start:stop], own)
    return sums


@kernel
def _grouped(points: Array, groups: Array, roots: Array, cursors: Array) -> Array:
    width = points.shape[1]
    ordered = np.empty((len(points), width + 1))
    for row in range(len(points)):
        at = cursors[groups[row]]
        cursors[groups[row]] += 1
        for column in range(0, width, WIDTH):
            store(ordered, at, column, load(points, row, column) * spread(roots[row]))
        ordered[at, width] = roots[row]
    return ordered


@kernel
def nearest_centres(points: Array, labels: Array, centres: Array, counts: Array) -> Array:
    """For each point, which of the first ``counts[label]`` rows of ``centres[label]`` is nearest."""
    nearest = np.zeros(len(points), np.int64)
    for row in range(len(points)):
        own, least = centres[labels[row]], np.inf
        for cluster in range(counts[labels[row]] if counts[labels[row]] > 1 else 0):
            squares = spread(0.0)
            for column in range(0, points.shape[1], WIDTH):
                gap = load(points, row, column) - load(own, cluster, column)
                squares = squares + gap * gap
            distance = total(squares)
            if distance < least - _TIE:
                nearest[row], least = cluster, distance
    return nearest
