"""The inner loops that score complete rows under multivariate normal densities."""

import numpy as np

from posteriori.data.sources.table import LARGEST
from posteriori.evidence.fours import Four, Rows, four_rows, store_four
from posteriori.runtime.jit import inlined, kernel
from posteriori.runtime.lanes import (
    WIDTH,
    Lanes,
    at_least,
    highest,
    load,
    prefetch,
    spread,
    total,
    where_known,
)
from posteriori.runtime.records import Array

_PANEL = 2 * WIDTH  # columns of a matrix; with four rows, their sums fill eight registers
_ROWS_AHEAD = 32  # how far ahead to ask for values, which covers the wait for memory


@inlined
def _cells(values: Array, rows: Rows, column: int) -> Four:
    """One column of four rows, each repeated in every lane. Unsigned indices spare a test for negative ones."""
    a, b, c, d = np.uint64(rows[0]), np.uint64(rows[1]), np.uint64(rows[2]), np.uint64(rows[3])
    return (
        spread(values[a, column]),
        spread(values[b, column]),
        spread(values[c, column]),
        spread(values[d, column]),
    )


@inlined
def _plus_if_finite(scores: Array, row: int, label: int, sums: Lanes, skipped: Array) -> Lanes:
    probe = sums * spread(0.0)  # NaN in any lane that is not finite
    skipped[np.uint64(row)] |= total(probe) != 0
    return load(scores, row, label) + where_known(probe, sums, spread(0.0))


@kernel
def add_lines(
    values: Array, centre: Array, slope: Array, intercept: Array, scores: Array, skipped: Array
) -> bool:
    """Add ``(values - centre) @ slope + intercept``, or mark the row as skipped if it is not finite.

    Returns False if a result is so vast that the values deserve a look.
    """
    largest = spread(0.0)
    for top in range(0, len(values), 4):
        rows = four_rows(top, len(values))
        for label in range(0, scores.shape[1], WIDTH):
            a = b = c = d = load(intercept, 0, label)
            for column in range(np.uint64(values.shape[1])):
                prefetch(values, top + _ROWS_AHEAD + (column & 3), column)
                cells, middle = _cells(values, rows, column), spread(centre[column])
                slopes = load(slope, column, label)
                a = a + (cells[0] - middle) * slopes
                b = b + (cells[1] - middle) * slopes
                c = c + (cells[2] - middle) * slopes
                d = d + (cells[3] - middle) * slopes
            largest = at_least(largest, a * a + b * b + c * c + d * d)
            a = _plus_if_finite(scores, rows[0], label, a, skipped)
            b = _plus_if_finite(scores, rows[1], label, b, skipped)
            c = _plus_if_finite(scores, rows[2], label, c, skipped)
            d = _plus_if_finite(scores, rows[3], label, d, skipped)
            store_four(scores, rows, label, (a, b, c, d))
    return highest(largest) < LARGEST


@kernel
def subtract(values: Array, centre: Array, centred: Array, skipped: Array) -> None:
    """Also marks the rows that are not finite, or nearly too large, as skipped."""
    for row in range(len(values)):
        is_sound = True
        for column in range(values.shape[1]):
            deviation = values[row, column] - centre[column]
            centred[row, column] = deviation
            is_sound &= abs(deviation) < LARGEST / 2
        skipped[row] |= not is_sound


def in_panels(whitening: Array) -> Array:
    """Each matrix cut into panels of columns, one below the other, so that they are read in order."""
    count, width = len(whitening), whitening.shape[1]
    panels = -(-width // _PANEL)
    padded = np.zeros((count, width, panels * _PANEL))
    padded[:, :, :width] = whitening
    by_panel = padded.reshape(count, width, panels, _PANEL).swapaxes(1, 2)
    return by_panel.reshape(count, panels * width, _PANEL).copy()


@inlined
def _plus_products(sums: Four, cells: Four, factors: Lanes) -> Four:
    a, b, c, d = sums
    return a + cells[0] * factors, b + cells[1] * factors, c + cells[2] * factors, d + cells[3] * factors


@inlined
def _plus_squares(sums: Four, values: Four) -> Four:
    a, b, c, d = values
    return sums[0] + a * a, sums[1] + b * b, sums[2] + c * c, sums[3] + d * d


@kernel
def add_densities(
    centred: Array, panels: Array, white_offset: Array, log_norm: Array, skipped: Array, scores: Array
) -> None:
    """Whiten and square in registers, whose lanes hold dimensions. The matrices are upper triangular."""
    width, zero = centred.shape[1], spread(0.0)
    for label in range(len(panels)):
        matrix = panels[label]
        for top in range(0, len(centred), 4):
            rows = four_rows(top, len(centred))
            if skipped[rows[0]] & skipped[rows[1]] & skipped[rows[2]] & skipped[rows[3]]:
                continue
            squares = zero, zero, zero, zero
            for left in range(0, width, _PANEL):
                start = zero - load(white_offset, label, left)
                first_half = start, start, start, start
                start = zero - load(white_offset, label, left + WIDTH)
                second_half = start, start, start, start
                for dimension in range(np.uint64(min(left + _PANEL, width))):
                    cells, line = (
                        _cells(centred, rows, dimension),
                        left // _PANEL * width + np.int64(dimension),
                    )
                    first_half = _plus_products(first_half, cells, load(matrix, line, 0))
                    second_half = _plus_products(second_half, cells, load(matrix, line, WIDTH))
                squares = _plus_squares(_plus_squares(squares, first_half), second_half)
            distances = total(squares[0]), total(squares[1]), total(squares[2]), total(squares[3])
            for row, distance in enumerate(distances, top):
                if row < len(centred) and not skipped[row]:
                    scores[row, label] += log_norm[label] - distance / 2


@kernel
def multiply_out(centred: Array, dimensions: Array, factors: Array, is_bent: bool, parts: Array) -> None:
    """Each row of ``parts`` runs over dimensions and classes. If bent, it comes holding what to add to the slope."""
    root, slope, height = factors[0], factors[1], factors[2]
    for row in range(len(centred)):
        values, of_row = centred[row], parts[row]
        for part in range(len(of_row)):
            bend = of_row[part] if is_bent else 0.0
            of_row[part] = height[part] + (values[dimensions[part]] - root[part]) * (slope[part] + bend)
