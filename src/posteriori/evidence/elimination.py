"""The inner loops that marginalise missing values out of a multivariate normal density.

Eliminating the missing dimensions from a precision matrix leaves its Schur complement, which is the precision of
the known ones. For scores, it is enough to eliminate them from their own block, bordered by the row's deviations.
"""

from typing import NamedTuple

import numpy as np

from posteriori.runtime.jit import inlined, kernel
from posteriori.runtime.lanes import WIDTH, Lanes, aligned_zeros, load, spread, store
from posteriori.runtime.records import Array


class _Workspace(NamedTuple):
    """For one row at a time. The lanes hold classes."""

    missing: Array  # the dimensions that it lacks
    known: Array
    triangle: Array  # the bordered block, packed
    scratch: Array


def densities(centred: Array, precisions: Array, offsets: Array) -> Array:
    """Each class's log density, less the log normaliser that all the dimensions would have.

    ``precisions`` is (used * used, classes) and ``offsets`` is (used, classes).
    """
    size = int(np.isnan(centred).sum(axis=1).max(initial=0)) + 1
    missing, known = np.empty((2, centred.shape[1]), np.int64)
    workspace = _Workspace(missing, known, aligned_zeros(size * (size + 1) // 2), aligned_zeros(2 * size))
    squares = np.empty((len(centred), offsets.shape[1]))
    pivots = np.full(
        (size, *squares.shape), 2 * np.pi
    )  # so that a place which stays unused adds nothing below
    _densities(centred, precisions, offsets, workspace, pivots, squares)
    return -(squares + np.log(pivots / (2 * np.pi)).sum(axis=0)) / 2


@kernel
def _densities(
    centred: Array, precisions: Array, offsets: Array, workspace: _Workspace, pivots: Array, squares: Array
) -> None:
    missing, known, triangle, scratch = workspace
    width = len(known)
    deviations = np.empty((width, WIDTH))
    for row in range(len(centred)):
        count = _sort_dimensions(centred[row], missing, known)
        for label in range(0, squares.shape[1], WIDTH):
            # The squared distance with the missing deviations at 0, from the lower triangle alone.
            distance = spread(0.0)
            for i in range(width - count):
                deviation = spread(centred[row, known[i]]) - load(offsets, known[i], label)
                store(deviations, i, 0, deviation)
                on_diagonal = load(precisions, known[i] * (width + 1), label) * deviation
                off_diagonal = _row_product(precisions, known[i] * width, label, known, deviations, i)
                distance = distance + deviation * (on_diagonal + off_diagonal + off_diagonal)

            for i in range(count):
                start = missing[i] * width
                for j in range(i + 1):
                    store(triangle, _packed(i, j), 0, load(precisions, start + missing[j], label))
                border = _row_product(precisions, start, label, known, deviations, width - count)
                store(triangle, _packed(count, i), 0, border)
            store(triangle, _packed(count, count), 0, distance)

            _eliminate(triangle, count, scratch)
            store(squares, row, label, load(triangle, _packed(count, count), 0))
            for i in range(count):
                store(pivots[i], row, label, load(triangle, _packed(i, i), 0))


@inlined
def _sort_dimensions(row: Array, missing: Array, known: Array) -> int:
    """List the missing dimensions and the known ones, without a branch. Returns how many are missing."""
    count = 0
    for dimension in range(len(row)):
        missing[count] = known[dimension - count] = dimension
        count += np.isnan(row[dimension])
    return count


@inlined
def _packed(i: int, j: int) -> int:
    """The place of an entry in a packed lower triangle."""
    return (i * (i + 1) >> 1) + j


@inlined
def _row_product(
    precisions: Array, start: int, label: int, known: Array, deviations: Array, count: int
) -> Lanes:
    """The row of the precision matrices that begins at ``start``, times the first few deviations."""
    sums = spread(0.0)
    for i in range(count):
        sums = sums + load(precisions, start + known[i], label) * load(deviations, i, 0)
    return sums


@kernel
def _eliminate(triangle: Array, count: int, scratch: Array) -> None:
    """Eliminate ``count`` dimensions from the one that borders them, as in an LDL factorisation.

    Their pivots stay on the diagonal.
    """
    inverses = count + 1  # the scratch holds one scaled row and, from here on, one over each pivot
    for j in range(count + 1):
        for k in range(j):
            store(scratch, k, 0, load(triangle, _packed(j, k), 0) * load(scratch, inverses + k, 0))
        for i in range(j, count + 1):
            entry = load(triangle, _packed(i, j), 0)
            for k in range(j):
                entry = entry - load(triangle, _packed(i, k), 0) * load(scratch, k, 0)
            store(triangle, _packed(i, j), 0, entry)
        store(scratch, inverses + j, 0, spread(1.0) / load(triangle, _packed(j, j), 0))


@kernel
def restrict(precision: Array, is_missing: Array, products: Array) -> Array:
    """Turn each ``v @ precision`` in ``products`` (rows, vectors, used) into the same for the known dimensions alone.

    That is Gaussian elimination of the missing dimensions. Returns half the log determinant of their block.
    """
    width = len(precision)
    half_log_det = np.zeros(len(is_missing))
    factor = np.empty((width, width))  # a row of the Cholesky factor for each dimension eliminated so far
    for row in range(len(is_missing)):
        vectors, step = products[row], 0
        for pivot in range(width):
            if not is_missing[row, pivot]:
                continue
            for j in range(width):
                factor[step, j] = precision[pivot, j]
            for earlier in range(step):
                amount = factor[earlier, pivot]
                for j in range(width):
                    factor[step, j] -= amount * factor[earlier, j]
            half_log_det[row] += np.log(factor[step, pivot]) / 2
            scale = 1 / np.sqrt(factor[step, pivot])
            for j in range(width):
                factor[step, j] *= scale
            for vector in range(len(vectors)):
                amount = vectors[vector, pivot] * scale
                for j in range(width):
                    vectors[vector, j] -= amount * factor[step, j]
            step += 1
        for pivot in range(width if step else 0):
            if is_missing[row, pivot]:
                vectors[:, pivot] = 0  # and not the rounding that is left there
    return half_log_det
