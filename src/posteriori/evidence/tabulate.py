"""Turning any function of one number into a curve, by splitting segments until cubics fit."""

from collections.abc import Callable, Sequence

import numpy as np

from posteriori.encoding.cells import FIRST, Bins
from posteriori.evidence.curve import Curve
from posteriori.runtime.records import Array, Names, offsets_of

# The function's value for each class at pairs of a column's position and a number.
Function = Callable[[Array, Array], Array]

# A cubic is drawn through four Chebyshev nodes and tried where its error peaks. No point is quite at an
# end, so a jump at a knot does no harm.
_NODES = (1 - np.cos(np.pi * np.arange(1, 8, 2) / 8)) / 2
_TRIALS = np.array([1e-4, 0.5, 1 - 1e-4])
_POINTS = np.concatenate([_NODES, _TRIALS])
_SOLVE = np.linalg.inv(np.vander(_NODES, increasing=True))
_PREDICT = np.vander(_TRIALS, 4, increasing=True) @ _SOLVE
_MOST_SEGMENTS = 4096
_MOST_ROUNDS = 60
_LOWEST = -1e100  # a log density that is finite but far lower would overflow in the fit


def tabulate(function: Function, knots: Sequence[Array], tolerance: float) -> tuple[Array, ...]:
    """Columns, left ends, anchors and coefficients of the segments. A column with no knots gets none.

    Beyond its first and last knot, each column goes on as a parabola that does not turn upward.
    """
    columns = np.repeat(np.arange(len(knots)), [max(0, len(own) - 1) for own in knots])
    low, high = np.concatenate([own[:-1] for own in knots]), np.concatenate([own[1:] for own in knots])
    done = [_tails(function, knots)]
    segments = np.bincount(columns, minlength=len(knots))
    for round_ in range(_MOST_ROUNDS + 1):
        width = high - low
        coefficients, fits = _fit(
            _sample(function, columns, low[:, None] + width[:, None] * _POINTS), tolerance
        )
        gives_up = (width < 1e-11 * np.abs(low)) | (segments[columns] > _MOST_SEGMENTS)
        fits |= gives_up | (round_ == _MOST_ROUNDS)
        scaled = coefficients[fits]
        for power in range(1, 4):  # one division at a time, since a width cubed may underflow
            scaled[:, power:] /= width[fits, None, None]
        done.append((columns[fits], low[fits], low[fits], scaled))
        columns, low, high = columns[~fits], low[~fits], high[~fits]
        if not len(columns):
            break
        segments += np.bincount(columns, minlength=len(knots))
        middle = (low + high) / 2
        columns, low, high = np.tile(columns, 2), np.append(low, middle), np.append(middle, high)
    columns, low, anchors, coefficients = (np.concatenate(parts) for parts in zip(*done, strict=True))
    order = np.lexsort((low, columns))
    return np.bincount(columns, minlength=len(knots)), low[order], anchors[order], coefficients[order]


def _sample(function: Function, columns: Array, points: Array) -> Array:
    """Values of shape (points, segments, classes). Where every class is impossible there is no evidence."""
    values = function(np.repeat(columns, points.shape[1]), points.ravel())
    if not (np.abs(values) < -_LOWEST).all():
        values = np.where(np.isfinite(values), np.maximum(values, _LOWEST), -np.inf)
        values[np.isneginf(values).all(axis=1)] = 0
    return values.reshape(*points.shape, values.shape[1]).swapaxes(0, 1).copy()


def _fit(values: Array, tolerance: float) -> tuple[Array, Array]:
    """Cubics over the unit interval, and whether each segment is close enough for every class."""
    impossible, highest = values == -np.inf, values.max(axis=0)
    somewhere, everywhere = impossible.any(axis=0), impossible.all(axis=0)
    values = np.where(somewhere, 0, values)
    rise, size = values - values[0], np.abs(values)
    error = np.abs(np.einsum("tn,nsc->tsc", _PREDICT, rise[:4]) - rise[4:]).max(axis=0)
    # An error matters less where the class is far less likely. But a segment that runs from small values
    # to vast ones is split anyway: rounding at one end would swamp the other.
    least = size.min(axis=0)
    close = (error <= tolerance * (1 + least / 20)) & (size.max(axis=0) <= 1e4 + 100 * least)
    coefficients = np.einsum("pn,nsc->psc", _SOLVE, rise[:4])
    coefficients[0] = np.where(somewhere, highest, coefficients[0] + values[0])
    return coefficients.swapaxes(0, 1), (close & (somewhere == everywhere)).all(axis=1)


def _tails(function: Function, knots: Sequence[Array]) -> tuple[Array, ...]:
    columns = np.repeat([at for at, own in enumerate(knots) if len(own)], 2).astype(np.int64)
    pairs = np.array([(own[0], own[-1]) for own in knots if len(own)]).reshape(-1, 2)
    ends, step = pairs.ravel(), (pairs - pairs[:, ::-1]).ravel()[:, None]
    values = _sample(function, columns, ends[:, None] + step * np.array([1e-12, 1, 2]))
    near, middle, far = np.where(np.isneginf(values).any(axis=0), 0, values)
    bend = np.minimum((far - 2 * middle + near) / 2, 0)
    coefficients = [values[0], (middle - near - bend) / step, bend / step / step, 0 * bend]
    return columns, np.where(step[:, 0] < 0, -np.inf, ends), ends, np.stack(coefficients, axis=1)


def assemble(columns: Names, parts: Sequence[tuple[Array, ...]], typical: Array, is_density: bool) -> Curve:
    """One curve from what ``tabulate`` gave for neighbouring groups of columns."""
    counts, low, anchors, coefficients = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
    bins = Bins(columns, low[np.isfinite(low)], offsets_of(np.maximum(counts - 1, 0)))
    cells = np.arange(len(low)) + np.repeat(bins.offsets[:-1] + FIRST - offsets_of(counts)[:-1], counts)
    all_anchors = np.zeros(bins.offsets[-1])
    all_coefficients = np.zeros((len(all_anchors), *coefficients.shape[1:]))
    all_anchors[cells], all_coefficients[cells] = anchors, coefficients
    return Curve(bins, all_anchors, all_coefficients, typical, is_density)
