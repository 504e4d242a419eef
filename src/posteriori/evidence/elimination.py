"""The inner loops that marginalise blanks out of a multivariate normal density.

Eliminating the blank dimensions from a precision matrix leaves the precision of the known ones. For scores, it
is enough to eliminate them from their own block, bordered by the row's deviations. The lanes hold the classes.
"""

from typing import Any

import numpy as np

from posteriori.runtime.jit import inlined, kernel
from posteriori.runtime.lanes import WIDTH, Lanes, aligned_zeros, load, spread, store
from posteriori.runtime.records import Array


@inlined
def _part(row: Array, gone: Array, kept: Array) -> int:
    """List the blank dimensions and the known ones. Returns how many are blank."""
    count = 0
    for j in range(len(row)):
        gone[count] = kept[j - count] = j
        count += row[j] != row[j]
    return count


@inlined
def _at(i: int, j: int) -> int:
    """The place of an entry in a packed lower triangle."""
    return (i * (i + 1) >> 1) + j


@kernel
def _eliminate(triangle: Array, count: int, scratch: Array) -> None:
    """Eliminate ``count`` dimensions from the one that borders them. Their pivots stay on the diagonal."""
    inverses = count + 1  # the scratch holds one scaled row and, from here on, one over each pivot
    for j in range(count + 1):
        for k in range(j):
            store(scratch, k, 0, load(triangle, _at(j, k), 0) * load(scratch, inverses + k, 0))
        for i in range(j, count + 1):
            entry = load(triangle, _at(i, j), 0)
            for k in range(j):
                entry = entry - load(triangle, _at(i, k), 0) * load(scratch, k, 0)
            store(triangle, _at(i, j), 0, entry)
        store(scratch, inverses + j, 0, spread(1.0) / load(triangle, _at(j, j), 0))


def densities(centred: Array, precisions: Array, offsets: Array) -> Array:
    """Each class's log density, less the log normaliser that all the dimensions would have.

    ``precisions`` is (used * used, classes) and ``offsets`` is (used, classes).
    """
    size = int(np.isnan(centred).sum(axis=1).max(initial=0)) + 1
    gone, kept = np.empty((2, centred.shape[1]), np.int64)
    workspace = gone, kept, aligned_zeros(size * (size + 1) // 2), aligned_zeros(2 * size)
    squares = np.empty((len(centred), offsets.shape[1]))
    pivots = np.full((size, *squares.shape), 2 * np.pi)  # a place that no blank takes adds nothing below
    _densities(centred, precisions, offsets, workspace, pivots, squares)
    return -(squares + np.log(pivots / (2 * np.pi)).sum(axis=0)) / 2


@kernel
def _densities(
    centred: Array, precisions: Array, offsets: Array, workspace: Any, pivots: Array, squares: Array
) -> None:
    gone, kept, triangle, scratch = workspace
    width, deviations = len(kept), np.empty((len(kept), WIDTH))
    for row in range(len(centred)):
        count = _part(centred[row], gone, kept)
        for k in range(0, squares.shape[1], WIDTH):
            squared = spread(0.0)
            for i in range(width - count):
                deviation = spread(centred[row, kept[i]]) - load(offsets, kept[i], k)
                store(deviations, i, 0, deviation)
                own = load(precisions, kept[i] * (width + 1), k) * deviation
                others = _pull(precisions, kept[i] * width, k, kept, deviations, i)
                squared = squared + deviation * (own + others + others)
            for i in range(count):
                for place in range(i + 1):
                    store(triangle, _at(i, place), 0, load(precisions, gone[i] * width + gone[place], k))
                store(
                    triangle,
                    _at(count, i),
                    0,
                    _pull(precisions, gone[i] * width, k, kept, deviations, width - count),
                )
            store(triangle, _at(count, count), 0, squared)
            _eliminate(triangle, count, scratch)
            store(squares, row, k, load(triangle, _at(count, count), 0))
            for i in range(count):
                store(pivots[i], row, k, load(triangle, _at(i, i), 0))


@inlined
def _pull(precisions: Array, start: int, k: int, kept: Array, deviations: Array, count: int) -> Lanes:
    """One row of the precision matrices times the first few deviations."""
    sums = spread(0.0)
    for place in range(count):
        sums = sums + load(precisions, start + kept[place], k) * load(deviations, place, 0)
    return sums


@kernel
def restrict(precision: Array, blank: Array, pulls: Array) -> Array:
    """Turn each ``v @ precision`` in ``pulls`` (rows, vectors, used) into the same for the known dimensions alone.

    That is Gaussian elimination of the blank dimensions. Returns half the log determinant of their block.
    """
    width = len(precision)
    half_log_det, gone = np.zeros(len(blank)), np.empty(width, np.int64)
    factor = np.empty((width, width + -width % WIDTH))
    for row in range(len(blank)):
        count, vectors = 0, pulls[row]
        for dimension in range(width):
            gone[count] = dimension
            count += blank[row, dimension]
        for step in range(count):
            j = np.uint64(gone[step])
            pivot = precision[j, j]
            for before in range(step):
                pivot -= factor[before, j] ** 2
            half_log_det[row] += np.log(pivot) / 2
            scale = 1 / np.sqrt(pivot)
            for k in range(0, width, WIDTH):
                own = load(precision, j, k)
                for before in range(step):
                    own = own - spread(factor[before, j]) * load(factor, before, k)
                store(factor, step, k, own * spread(scale))
            for vector in range(len(vectors)):
                amount = spread(vectors[vector, j] * scale)
                for k in range(0, width, WIDTH):
                    store(vectors, vector, k, load(vectors, vector, k) - amount * load(factor, step, k))
        for step in range(count):
            for vector in range(len(vectors)):
                vectors[vector, gone[step]] = 0
    return half_log_det
