"""The inner loops that score rows under multivariate normal densities.

They take four rows at once, to share the loads and hide the latency. The last row stands in for those past
the end, which is harmless as long as all four are read before any is written.
"""

from typing import Any

import numpy as np

from posteriori.runtime.jit import inlined, kernel
from posteriori.runtime.lanes import WIDTH, Lanes, load, prefetch, spread, store, total, where_known
from posteriori.runtime.records import Array


@inlined
def _is_unsound(values: Lanes) -> bool:
    return total(values * spread(0.0)) != 0


@inlined
def _plus_if_sound(scores: Array, row: Any, k: int, sums: Lanes, skipped: Array) -> Lanes:
    skipped[row] |= _is_unsound(sums)
    return load(scores, row, k) + where_known(sums * spread(0.0), sums, spread(0.0))


@kernel
def add_lines(
    values: Array, centre: Array, slope: Array, intercept: Array, scores: Array, skipped: Array
) -> None:
    """Add ``(values - centre) @ slope + intercept``, or mark the row as skipped if it is not finite."""
    last = len(values) - 1
    for top in range(0, len(values), 4):
        a, b = np.uint64(top), np.uint64(min(top + 1, last))
        c, d = np.uint64(min(top + 2, last)), np.uint64(min(top + 3, last))
        for k in range(0, scores.shape[1], WIDTH):
            sa = sb = sc = sd = load(intercept, 0, k)
            for j in range(np.uint64(values.shape[1])):
                prefetch(values, top + 32 + (j & 3), j)
                own, middle = load(slope, j, k), spread(centre[j])
                sa, sb = (
                    sa + (spread(values[a, j]) - middle) * own,
                    sb + (spread(values[b, j]) - middle) * own,
                )
                sc, sd = (
                    sc + (spread(values[c, j]) - middle) * own,
                    sd + (spread(values[d, j]) - middle) * own,
                )
            sa, sb = _plus_if_sound(scores, a, k, sa, skipped), _plus_if_sound(scores, b, k, sb, skipped)
            sc, sd = _plus_if_sound(scores, c, k, sc, skipped), _plus_if_sound(scores, d, k, sd, skipped)
            store(scores, a, k, sa)
            store(scores, b, k, sb)
            store(scores, c, k, sc)
            store(scores, d, k, sd)


@kernel
def subtract(values: Array, centre: Array, centred: Array, skipped: Array) -> None:
    """Also marks the rows that are not finite as skipped."""
    for row in range(len(values)):
        probe = spread(0.0)
        for column in range(0, values.shape[1], WIDTH):
            prefetch(values, row + 16, column + (row & 7))
            deviation = load(values, row, column) - load(centre, 0, column)
            store(centred, row, column, deviation)
            probe = probe + deviation
        skipped[row] |= _is_unsound(probe)


def in_panels(whitening: Array) -> Array:
    """Each matrix cut into strips as wide as the lanes, one below the other, so that they are read in order."""
    count, width = len(whitening), whitening.shape[1]
    padded = np.zeros((count, width, width + -width % WIDTH))
    padded[:, :, :width] = whitening
    strips = padded.reshape(count, width, padded.shape[2] // WIDTH, WIDTH).swapaxes(1, 2)
    return strips.reshape(count, padded.shape[2] // WIDTH * width, WIDTH).copy()


@kernel
def add_densities(
    centred: Array, panels: Array, white_offset: Array, log_norm: Array, skipped: Array, scores: Array
) -> None:
    """Whiten and square in registers. The matrices are upper triangular."""
    width, last = centred.shape[1], len(centred) - 1
    for label in range(len(panels)):
        matrix = panels[label]
        for a in range(0, len(centred), 4):
            b, c, d = min(a + 1, last), min(a + 2, last), min(a + 3, last)
            if skipped[a] & skipped[b] & skipped[c] & skipped[d]:
                continue
            qa = qb = qc = qd = spread(0.0)
            for k in range(0, width, WIDTH):
                za = zb = zc = zd = spread(0.0) - load(white_offset, label, k)
                for j in range(np.uint64(min(k + WIDTH, width))):
                    entry = load(matrix, k // WIDTH * width + np.int64(j), 0)
                    za, zb = za + spread(centred[a, j]) * entry, zb + spread(centred[b, j]) * entry
                    zc, zd = zc + spread(centred[c, j]) * entry, zd + spread(centred[d, j]) * entry
                qa, qb, qc, qd = qa + za * za, qb + zb * zb, qc + zc * zc, qd + zd * zd
            for row, squares in enumerate((total(qa), total(qb), total(qc), total(qd)), a):
                if row <= last and not skipped[row]:
                    scores[row, label] += log_norm[label] - squares / 2


@kernel
def marginalise(precision: Array, blank: Array, pulls: Array) -> Array:
    """Turn each ``v @ precision`` in ``pulls`` (rows, vectors, used) into the same for the known dimensions alone.

    That is Gaussian elimination of the blank dimensions. Returns half the log determinant of their block.
    """
    width = len(precision)
    half_log_det, gone = np.zeros(len(blank)), np.empty(width, np.int64)
    factor = np.empty((width, width + -width % WIDTH))
    for row in range(len(blank)):
        count, vectors = 0, pulls[row]
        for j in range(width):
            gone[count] = j
            count += blank[row, j]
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
