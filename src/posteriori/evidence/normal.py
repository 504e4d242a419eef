"""The inner loops that score rows under multivariate normal densities.

They take four rows at once, to share the loads and hide the latency. The last row stands in for those past
the end, which is harmless as long as all four are read before any is written.
"""

from typing import Any

import numpy as np

from posteriori.data.sources.table import LARGEST
from posteriori.runtime.jit import inlined, kernel
from posteriori.runtime.lanes import (
    WIDTH,
    Lanes,
    at_least,
    highest,
    load,
    prefetch,
    spread,
    store,
    total,
    where_known,
)
from posteriori.runtime.records import Array

_PANEL = 2 * WIDTH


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
) -> bool:
    """Add ``(values - centre) @ slope + intercept``, or mark the row as skipped if it is not finite.

    Returns False if a result is so vast that the values deserve a look.
    """
    last, largest = len(values) - 1, spread(0.0)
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
            largest = at_least(largest, sa * sa + sb * sb + sc * sc + sd * sd)
            sa, sb = _plus_if_sound(scores, a, k, sa, skipped), _plus_if_sound(scores, b, k, sb, skipped)
            sc, sd = _plus_if_sound(scores, c, k, sc, skipped), _plus_if_sound(scores, d, k, sd, skipped)
            store(scores, a, k, sa)
            store(scores, b, k, sb)
            store(scores, c, k, sc)
            store(scores, d, k, sd)
    return highest(largest) < LARGEST


@kernel
def subtract(values: Array, centre: Array, centred: Array, skipped: Array) -> None:
    """Also marks the rows that are not finite, or nearly too large, as skipped."""
    for row in range(len(values)):
        probe = spread(0.0)
        for column in range(0, values.shape[1], WIDTH):
            prefetch(values, row + 16, column + (row & 7))
            deviation = load(values, row, column) - load(centre, 0, column)
            store(centred, row, column, deviation)
            probe = probe + deviation * deviation * spread(1e9)
        skipped[row] |= _is_unsound(probe)


def in_panels(whitening: Array) -> Array:
    """Each matrix cut into strips two registers wide, one below the other, so that they are read in order."""
    count, width = len(whitening), whitening.shape[1]
    padded = np.zeros((count, width, width + -width % _PANEL))
    padded[:, :, :width] = whitening
    strips = padded.reshape(count, width, padded.shape[2] // _PANEL, _PANEL).swapaxes(1, 2)
    return strips.reshape(count, padded.shape[2] // _PANEL * width, _PANEL).copy()


@kernel
def add_densities(
    centred: Array, panels: Array, white_offset: Array, log_norm: Array, skipped: Array, scores: Array
) -> None:
    """Whiten and square in registers. The matrices are upper triangular."""
    width, last, zero = centred.shape[1], len(centred) - 1, spread(0.0)
    for label in range(len(panels)):
        matrix = panels[label]
        for a in range(0, len(centred), 4):
            b, c, d = min(a + 1, last), min(a + 2, last), min(a + 3, last)
            if skipped[a] & skipped[b] & skipped[c] & skipped[d]:
                continue
            qa = qb = qc = qd = zero
            for k in range(0, width, _PANEL):
                la = lb = lc = ld = zero - load(white_offset, label, k)
                ra = rb = rc = rd = zero - load(white_offset, label, k + WIDTH)
                for j in range(np.uint64(min(k + _PANEL, width))):
                    at = k // _PANEL * width + np.int64(j)
                    left, right = load(matrix, at, 0), load(matrix, at, WIDTH)
                    xa, xb = spread(centred[a, j]), spread(centred[b, j])
                    la, ra, lb, rb = la + xa * left, ra + xa * right, lb + xb * left, rb + xb * right
                    xc, xd = spread(centred[c, j]), spread(centred[d, j])
                    lc, rc, ld, rd = lc + xc * left, rc + xc * right, ld + xd * left, rd + xd * right
                qa, qb = qa + la * la + ra * ra, qb + lb * lb + rb * rb
                qc, qd = qc + lc * lc + rc * rc, qd + ld * ld + rd * rd
            for row, squares in enumerate((total(qa), total(qb), total(qc), total(qd)), a):
                if row <= last and not skipped[row]:
                    scores[row, label] += log_norm[label] - squares / 2


@kernel
def multiply_out(centred: Array, dimensions: Array, factors: Array, is_bent: bool, parts: Array) -> None:
    """Each row of ``parts`` runs over dimensions and classes. If bent, it holds what to add to the slope."""
    root, slope, height = factors[0], factors[1], factors[2]
    for row in range(len(centred)):
        values, own = centred[row], parts[row]
        for at in range(len(own)):
            own[at] = height[at] + (values[dimensions[at]] - root[at]) * (
                slope[at] + (own[at] if is_bent else 0.0)
            )
