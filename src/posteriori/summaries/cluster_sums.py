"""Sums of products of coordinates, for each cluster of each class."""

from itertools import pairwise
from typing import Annotated

import numpy as np

from posteriori.runtime.jit import kernel
from posteriori.runtime.lanes import WIDTH, load, spread, store, total
from posteriori.runtime.records import Array, Names, offsets_of
from posteriori.summaries.summary import NotLearnt, Summary, remainder

_TIE = 1e-9  # distances this close are equal, so that rounding, and hence units, cannot decide
_ROUNDING = 1e-6  # coordinates are of about unit size, so a sum's error is far under this share of its weight


class ClusterSums(Summary):
    """Each matrix is the weighted sum of ``outer([x, 1], [x, 1])``, so it also holds the sum and the weight.

    Raw sums lose no precision here, because coordinates are centred and bounded.
    """

    weighted_fields = ("sums",)

    columns: Names
    sums: Annotated[Array, "classes clusters augmented augmented"]

    @property
    def weight(self) -> Array:
        """Of each cluster of each class."""
        return self.sums[..., -1, -1]

    def merge(self, other: "ClusterSums") -> "ClusterSums":
        return ClusterSums(self.columns, self.sums + other.sums)

    def subtract(self, other: "ClusterSums") -> "ClusterSums":
        weight = remainder(self.weight, other.weight)
        sums = self.sums - other.sums
        # The sums of any rows at all make a matrix with no negative eigenvalue.
        is_touched = other.weight > 0
        lowest = np.linalg.eigvalsh(sums[is_touched])[:, 0]
        if weight.min() < 0 or (lowest < -_ROUNDING * self.weight[is_touched]).any():
            raise NotLearnt("their class has no rows like them")
        sums[weight == 0] = 0
        return ClusterSums(self.columns, sums)


def sum_products(points: Array, groups: Array, weights: Array, count: int) -> Array:
    """The matrices of ``count`` groups of points."""
    offsets = offsets_of(np.bincount(groups, minlength=count))
    ordered = _in_group_order(points, groups, np.sqrt(weights), offsets[:-1].copy())
    sums = np.zeros((count, ordered.shape[1], ordered.shape[1]))
    for matrix, (start, stop) in zip(sums, pairwise(offsets.tolist()), strict=True):
        if start < stop:
            np.dot(ordered[start:stop].T, ordered[start:stop], matrix)
    return sums


@kernel
def _in_group_order(points: Array, groups: Array, root_weights: Array, next_places: Array) -> Array:
    """Each ``[x, 1]`` times the root of its weight, with the rows of a group side by side."""
    width = points.shape[1]
    ordered = np.empty((len(points), width + 1))
    for row in range(len(points)):
        place = next_places[groups[row]]
        next_places[groups[row]] += 1
        for column in range(0, width, WIDTH):
            store(ordered, place, column, load(points, row, column) * spread(root_weights[row]))
        ordered[place, width] = root_weights[row]
    return ordered


@kernel
def nearest_centres(points: Array, labels: Array, centres: Array, counts: Array) -> Array:
    """For each point, which of the first ``counts[label]`` rows of ``centres[label]`` is nearest."""
    nearest = np.zeros(len(points), np.int64)
    for row in range(len(points)):
        label = labels[row]
        if counts[label] < 2:
            continue
        class_centres = centres[label]
        least = np.inf
        for cluster in range(counts[label]):
            squares = spread(0.0)
            for column in range(0, points.shape[1], WIDTH):
                gap = load(points, row, column) - load(class_centres, cluster, column)
                squares = squares + gap * gap
            distance = total(squares)
            if distance < least - _TIE:
                nearest[row], least = cluster, distance
    return nearest
