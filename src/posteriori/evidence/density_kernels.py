"""The inner loops of ``Prototypes``: the distance from points to each prototype, and its parts."""

import numpy as np

from posteriori.evidence.fours import Four
from posteriori.runtime.jit import inlined, kernel
from posteriori.runtime.lanes import WIDTH, aligned_zeros, at_least, load, spread, store
from posteriori.runtime.records import Array

FREEDOM = 8.0  # of Student's t: tails heavy enough that one odd value does not overrule the rest of its row
_TILE = (
    4 * WIDTH
)  # points. The lanes of four registers hold them, so that none is wasted on a triangular matrix


def closeness(points: Array, handicap: Array, mean: Array, cholesky: Array) -> Array:
    """Minus the least ``handicap * (FREEDOM + squared distance)`` in each class, of shape (classes, points)."""
    found = np.empty((len(mean), len(points)))
    height = 4 * points.shape[1]  # four registers for each dimension
    memory = aligned_zeros(2 * height)
    tile, white = memory[:height], memory[height:]
    _closeness(points, handicap, mean, cholesky, tile, white, found)
    return found


@kernel
def _closeness(
    points: Array, handicap: Array, mean: Array, cholesky: Array, tile: Array, white: Array, found: Array
) -> None:
    for top in range(0, len(points), _TILE):
        for row in range(min(_TILE, len(points) - top)):
            point, register, lane = points[top + row], row // WIDTH, np.uint64(row % WIDTH)
            for dimension in range(len(point)):
                tile[np.uint64(4 * dimension + register), lane] = point[dimension]
        for label in range(len(mean)):
            a = b = c = d = spread(-np.inf)
            for prototype in range(mean.shape[1]):
                if handicap[label, prototype] < np.inf:
                    distances = _distances(tile, mean[label, prototype], cholesky[label, prototype], white)
                    weight = spread(-handicap[label, prototype])
                    a, b = at_least(distances[0] * weight, a), at_least(distances[1] * weight, b)
                    c, d = at_least(distances[2] * weight, c), at_least(distances[3] * weight, d)
            for register, lanes in enumerate((a, b, c, d)):
                store(found, label, top + register * WIDTH, lanes)


@kernel
def _distances(tile: Array, mean: Array, factor: Array, white: Array) -> Four:
    """FREEDOM plus the squared distances, by forward substitution. Two dimensions share each load."""
    distances = spread(FREEDOM), spread(FREEDOM), spread(FREEDOM), spread(FREEDOM)
    if len(mean) % 2:
        distances = _keep(white, 0, _dimension(tile, 0, mean[0]), 1 / factor[0, 0], distances)
    for j in range(len(mean) % 2, len(mean), 2):
        first, second = _dimension(tile, j, mean[j]), _dimension(tile, j + 1, mean[j + 1])
        upper, lower = factor[j], factor[j + 1]
        for i in range(j):
            earlier = _dimension(white, i, 0.0)
            first, second = _less(first, upper[i], earlier), _less(second, lower[i], earlier)
        distances = _keep(white, j, first, 1 / upper[j], distances)
        second = _less(second, lower[j], _dimension(white, j, 0.0))
        distances = _keep(white, j + 1, second, 1 / lower[j + 1], distances)
    return distances


@inlined
def _dimension(tile: Array, j: int, centre: float) -> Four:
    """Dimension ``j`` of a tile's points, less a centre."""
    middle = spread(centre)
    a, b = load(tile, 4 * j, 0) - middle, load(tile, 4 * j + 1, 0) - middle
    c, d = load(tile, 4 * j + 2, 0) - middle, load(tile, 4 * j + 3, 0) - middle
    return a, b, c, d


@inlined
def _less(values: Four, multiple: float, others: Four) -> Four:
    times = spread(multiple)
    a, b = values[0] - times * others[0], values[1] - times * others[1]
    c, d = values[2] - times * others[2], values[3] - times * others[3]
    return a, b, c, d


@inlined
def _keep(white: Array, j: int, values: Four, scale: float, distances: Four) -> Four:
    """Store a whitened dimension, and add its squares to the distances."""
    times = spread(scale)
    a, b, c, d = values[0] * times, values[1] * times, values[2] * times, values[3] * times
    for register, lanes in enumerate((a, b, c, d)):
        store(white, 4 * j + register, 0, lanes)
    return distances[0] + a * a, distances[1] + b * b, distances[2] + c * c, distances[3] + d * d


@kernel
def split_densities(
    points: Array, nearest: Array, mean: Array, precision: Array, heights: Array, power: float
) -> Array:
    """Each dimension takes the fall in the log density in proportion to its part of the distance."""
    width = points.shape[1]
    parts, deviation, pull = np.empty((len(points), len(mean), width)), np.empty(width), np.empty((1, width))
    for label in range(len(mean)):
        for row in range(len(points)):
            prototype = nearest[label, row]
            for j in range(width):
                deviation[j] = points[row, j] - mean[label, prototype, j]
            _multiply(deviation, precision[label, prototype], pull)
            distance = 1e-300  # so that the fall has its limit at the mean itself
            for j in range(width):
                distance += deviation[j] * pull[0, j]
            fall = power * np.log1p(distance / FREEDOM) / distance
            for j in range(width):
                parts[row, label, j] = heights[label, prototype, j] - fall * deviation[j] * pull[0, j]
    return parts


@inlined
def _multiply(vector: Array, matrix: Array, product: Array) -> None:
    """``vector @ matrix``, four registers of it at a time."""
    for left in range(0, len(vector), 4 * WIDTH):
        a = b = c = d = spread(0.0)
        for i in range(len(vector)):
            amount = spread(vector[i])
            a = a + amount * load(matrix, i, left)
            b = b + amount * load(matrix, i, left + WIDTH)
            c = c + amount * load(matrix, i, left + 2 * WIDTH)
            d = d + amount * load(matrix, i, left + 3 * WIDTH)
        store(product, 0, left, a)
        store(product, 0, left + WIDTH, b)
        store(product, 0, left + 2 * WIDTH, c)
        store(product, 0, left + 3 * WIDTH, d)
