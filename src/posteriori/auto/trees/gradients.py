"""The rows that one tree is grown on, and their gradients.

A row that is already predicted well has little to teach, so it is seldom drawn, and counts for more when it is:
minimal variance sampling (Ibragimov and Gusev, 2019). With many classes, the gradients are projected at random
onto a few directions, as in SketchBoost (Iosipoi and Vakhrushev, 2022), so a tree's cost does not grow with them.
"""

from typing import NamedTuple

import numpy as np

from posteriori.auto.trees.growing import WIDEST
from posteriori.runtime.jit import kernel
from posteriori.runtime.records import Array

_DRAWN_SHARE = 0.45  # more makes the trees alike, and slower to grow
_HIGHEST_CHANCE = 0.8  # so that no mislabelled row shapes every tree
_LEAST_CURVATURE = 1e-7  # float32 cannot tell a probability from 1 more finely


class DrawnGradients(NamedTuple):
    rows: Array
    gradients: Array  # float32, with a row for each of those that ends in its curvature
    noise: float  # what a split of pure noise would gain


def draw_gradients(
    proba: Array, labels: Array, weights: Array, random: np.random.Generator
) -> DrawnGradients:
    """From the rows that ``proba`` (rows, classes) covers, which are the first of ``labels`` and ``weights``."""
    row_count, class_count = proba.shape
    directions = WIDEST - 1
    # Each projection keeps the length of a gradient, on average.
    if class_count == 2:
        projection = np.array([[0], [np.sqrt(2)]])
    elif class_count <= directions:
        projection = np.eye(class_count, directions)
    else:
        projection = random.choice([-1, 1], (class_count, directions)) / np.sqrt(directions)
    curvatures, chances = np.empty((2, row_count), np.float32)
    rows = _draw(proba, labels, weights, random.random(row_count, np.float32), curvatures, chances)
    gradients = np.empty((len(rows), projection.shape[1] + 1), np.float32)
    noise = _project(
        proba, labels, weights, rows, curvatures, chances, projection.astype(np.float32), gradients
    )
    return DrawnGradients(rows, gradients, noise)


@kernel
def _draw(
    proba: Array, labels: Array, weights: Array, dice: Array, curvatures: Array, chances: Array
) -> Array:
    """Work out each row's curvature and chance, and return the rows whose die falls under their chance."""
    row_count, class_count = proba.shape
    total_need = 0.0
    for row in range(row_count):
        squares = np.float32(0)
        for label in range(class_count):
            squares += proba[row, label] ** 2
        curvatures[row] = max(1 - squares, _LEAST_CURVATURE)
        squared_gradient = max(1 - 2 * proba[row, np.uint32(labels[row])] + squares, 0)
        chances[row] = weights[row] * np.sqrt(np.float32(squared_gradient + curvatures[row]))
        total_need += chances[row]
    scale = _DRAWN_SHARE * row_count / total_need
    rows = np.empty(row_count, np.int32)
    count = 0
    for row in range(row_count):
        chances[row] = min(chances[row] * scale, _HIGHEST_CHANCE)
        rows[np.uint32(count)] = row
        count += dice[row] < chances[row]
    return rows[:count]


@kernel
def _project(
    proba: Array,
    labels: Array,
    weights: Array,
    rows: Array,
    curvatures: Array,
    chances: Array,
    projection: Array,
    gradients: Array,
) -> float:
    """Fill in ``gradients``, and return the ratio of their variance to their curvature."""
    directions = projection.shape[1]
    variance = curvature = 1e-30
    for place in range(len(rows)):
        row = np.uint32(rows[place])
        weight = weights[row] / chances[row]
        squares = np.float32(0)
        for direction in range(directions):
            gradient = projection[np.uint32(labels[row]), direction]
            for label in range(proba.shape[1]):
                gradient -= proba[row, label] * projection[label, direction]
            gradients[place, direction] = weight * gradient
            squares += gradient * gradient
        gradients[place, directions] = weight * curvatures[row]
        variance += squares * weight / chances[row]
        curvature += weight * curvatures[row]
    return variance / curvature
