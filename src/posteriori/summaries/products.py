"""The inner loops of a scatter matrix: rows less their class's mean, and the sums of their products."""

from contextlib import AbstractContextManager, nullcontext
from typing import NamedTuple

import numpy as np

from posteriori.runtime.jit import inlined, kernel
from posteriori.runtime.lanes import WIDTH, Lanes, load, prefetch, spread, store, total
from posteriori.runtime.records import Array
from posteriori.runtime.threads import serial_blas
from posteriori.summaries.ranges import note_lanes

_WIDEST = 128  # past this BLAS is faster; below it, BLAS spends longer packing than multiplying
_SUMS = 8  # registers of sums in one patch of the matrix; no register has more lanes than this
_ROWS_AHEAD = 16
_NARROW = 16  # BLAS starts no threads for matrices of this width
_BLOCK = 64  # rows that stay in the first-level cache


def blas_for(width: int) -> AbstractContextManager[None]:
    """Keep BLAS on one thread, unless the matrices are so small that saying so would take longer than the work."""
    return serial_blas() if width > _NARROW else nullcontext()


class Deviations(NamedTuple):
    """The complete rows, sorted by class, less their class's mean, times the root of their weight."""

    values: Array  # with zeros on the right, up to a multiple of _SUMS
    weights: Array
    offsets: Array  # class c has the rows offsets[c] up to offsets[c + 1]
    class_weight: Array
    mean: Array
    is_complete: Array  # which of the given rows these are: those with weight and no missing cell or infinity

    @classmethod
    def of(
        cls, values: Array, labels: Array, weights: Array, class_count: int, extremes: Array
    ) -> "Deviations":
        """It notes the ``extremes`` of all the rows that have weight, complete or not."""
        width = values.shape[1]
        padded = width + -width % _SUMS
        class_weight, counts = np.zeros(class_count), np.zeros(class_count, np.int64)
        origin, shift = np.zeros((2, class_count, padded))
        is_complete = np.zeros(len(values), bool)
        _add_up(values, labels, weights, is_complete, counts, class_weight, origin, shift, extremes)
        shift /= np.where(class_weight > 0, class_weight, 1)[:, None]
        mean = (origin + shift)[:, :width].copy()
        offsets = np.concatenate([[0], counts.cumsum()])
        sorted_values, sorted_weights = np.empty((offsets[-1], padded)), np.empty(offsets[-1])
        _sort(values, labels, weights, is_complete, mean, offsets[:-1].copy(), sorted_values, sorted_weights)
        return cls(sorted_values, sorted_weights, offsets, class_weight, mean, is_complete)

    def _groups(self) -> list[Array]:
        return np.split(self.values[:, : self.mean.shape[1]], self.offsets[1:-1])

    def products(self, *, pooled: bool) -> Array:
        """Each class's ``values.T @ values``, or one matrix for all."""
        width, padded = self.mean.shape[1], self.values.shape[1]
        if width > _WIDEST:
            groups = [self.values[:, :width]] if pooled else self._groups()
            products = np.empty((len(groups), width, width))
            for group, out in zip(groups, products, strict=True):
                np.matmul(group.T, group, out=out)
            return products
        offsets = self.offsets[[0, -1]] if pooled else self.offsets
        products = np.zeros((len(offsets) - 1, padded, padded))
        _add_products(self.values, offsets, products)
        return products[:, :width, :width].copy()

    def higher_products(self) -> tuple[Array, Array]:
        """Each class's weighted sums of ``d[j]**2 * d[k]`` and of ``d[j]**2 * d[k]**2``."""
        # The values carry the root of their weight, so their squares would carry all of it.
        squares = self._replace(values=self.values**2 / np.sqrt(self.weights)[:, None])
        third = [square.T @ group for square, group in zip(squares._groups(), self._groups(), strict=True)]
        return np.array(third), squares.products(pooled=False)


@kernel
def _add_up(
    values: Array, labels: Array, weights: Array, is_complete: Array, counts: Array, class_weight: Array,
    origin: Array, shift: Array, extremes: Array,
) -> None:  # fmt: skip
    """Sum the deviations from each class's first complete row, so that a large offset costs no precision."""
    for row in range(len(values)):
        if weights[row] == 0:
            continue
        label = labels[row]
        probe = spread(0.0)  # a missing or infinite value times 0 turns this to NaN
        for column in range(0, values.shape[1], WIDTH):
            prefetch(values, row + _ROWS_AHEAD, column + (row & 7))
            value = load(values, row, column)
            note_lanes(extremes, column // WIDTH, value)
            probe = probe + value * spread(0.0)
        if total(probe) != 0:
            continue
        for column in range(0, values.shape[1], WIDTH):
            value = load(values, row, column)
            if counts[label] == 0:
                store(origin, label, column, value)
            deviation = value - load(origin, label, column)
            store(shift, label, column, load(shift, label, column) + spread(weights[row]) * deviation)
        is_complete[row] = True
        class_weight[label] += weights[row]
        counts[label] += 1


@kernel
def _sort(
    values: Array, labels: Array, weights: Array, is_complete: Array, mean: Array, places: Array,
    sorted_values: Array, sorted_weights: Array,
) -> None:  # fmt: skip
    """Write each complete row's weighted deviations to the next of its class's ``places``."""
    for row in range(len(values)):
        if is_complete[row]:
            label, root = labels[row], spread(np.sqrt(weights[row]))
            place = places[label]
            for column in range(0, sorted_values.shape[1], WIDTH):
                deviation = load(values, row, column) - load(mean, label, column)
                store(sorted_values, place, column, deviation * root)
            sorted_weights[place] = weights[row]
            places[label] += 1


@inlined
def _add(matrix: Array, row: int, column: int, sums: Lanes) -> None:
    store(matrix, row, column, load(matrix, row, column) + sums)


@kernel
def _add_products(values: Array, offsets: Array, products: Array) -> None:
    """Sum patches of the matrix in registers, on and below the diagonal, and then mirror them."""
    width = values.shape[1]
    for group in range(len(products)):
        matrix = products[group]
        for top in range(offsets[group], offsets[group + 1], _BLOCK):
            for j in range(0, width, _SUMS):
                for k in range(0, j + _SUMS, WIDTH):
                    s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = spread(0.0)
                    for row in range(top, min(top + _BLOCK, offsets[group + 1])):
                        left, right = values[np.uint64(row), np.uint64(j) :], load(values, row, k)
                        s0, s1 = s0 + spread(left[0]) * right, s1 + spread(left[1]) * right
                        s2, s3 = s2 + spread(left[2]) * right, s3 + spread(left[3]) * right
                        s4, s5 = s4 + spread(left[4]) * right, s5 + spread(left[5]) * right
                        s6, s7 = s6 + spread(left[6]) * right, s7 + spread(left[7]) * right
                    for place, sums in enumerate((s0, s1, s2, s3, s4, s5, s6, s7)):
                        _add(matrix, j + place, k, sums)
        for j in range(width):
            for k in range(j):
                matrix[k, j] = matrix[j, k]
