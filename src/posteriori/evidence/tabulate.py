"""Turning any function of one number into a curve, by halving segments until cubics fit."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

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
_SOLVE = np.linalg.inv(np.vander(_NODES, increasing=True))  # from values at the nodes to coefficients
_PREDICT = np.vander(_TRIALS, 4, increasing=True) @ _SOLVE  # and to values at the trials
_TAIL_POINTS = np.array([1e-12, 1, 2])  # past the end, in ranges of the knots

_MOST_SEGMENTS = 4096  # of one column, which bounds the size of a function that is rough everywhere
_MOST_ROUNDS = 60  # more halvings than a float has bits
_NARROWEST = 1e-11  # as a share of a segment's place; below it the nodes would round into each other
_LOWEST = -1e100  # a log density that is finite but far lower would overflow in the fit
_UNLIKELY = 20  # nats; each time a class falls this much further, it is allowed the tolerance once more


class _Segments(NamedTuple):
    columns: Array
    starts: Array
    anchors: Array  # each polynomial is in the distance from here
    coefficients: Array  # (segments, 4, classes)


def tabulate(function: Function, knots: Sequence[Array], tolerance: float) -> tuple[Array, ...]:
    """Each column's count of segments, and their starts, anchors and coefficients. With no knots it gets none.

    Beyond its first and last knot, each column goes on as a parabola that does not turn upward.
    """
    counts = np.array([max(0, len(of_column) - 1) for of_column in knots], np.int64)
    columns = np.repeat(np.arange(len(knots)), counts)
    low = np.concatenate([of_column[:-1] for of_column in knots])
    high = np.concatenate([of_column[1:] for of_column in knots])
    done = [_tails(function, knots)]
    for halvings in range(_MOST_ROUNDS + 1):
        width = high - low
        values = _sample(function, columns, low[:, None] + width[:, None] * _POINTS)
        coefficients, is_close = _fit(values, tolerance)
        is_hopeless = (width < _NARROWEST * np.abs(low)) | (counts[columns] > _MOST_SEGMENTS)
        is_final = is_close | is_hopeless | (halvings == _MOST_ROUNDS)
        scaled = coefficients[is_final]
        for power in range(1, 4):  # one division at a time, since a width cubed may underflow
            scaled[:, power:] /= width[is_final, None, None]
        done.append(_Segments(columns[is_final], low[is_final], low[is_final], scaled))

        columns, low, high = columns[~is_final], low[~is_final], high[~is_final]
        if not len(columns):
            break
        counts += np.bincount(columns, minlength=len(knots))
        middle = (low + high) / 2
        columns, low, high = np.tile(columns, 2), np.append(low, middle), np.append(middle, high)
    found = _Segments(*map(np.concatenate, zip(*done, strict=True)))
    order = np.lexsort((found.starts, found.columns))
    counts = np.bincount(found.columns, minlength=len(knots))
    return counts, found.starts[order], found.anchors[order], found.coefficients[order]


def _sample(function: Function, columns: Array, points: Array) -> Array:
    """Values of shape (points, segments, classes). Where every class is impossible there is no evidence."""
    values = function(np.repeat(columns, points.shape[1]), points.ravel())
    if not (np.abs(values) < -_LOWEST).all():
        values = np.where(np.isfinite(values), np.maximum(values, _LOWEST), -np.inf)
        values[np.isneginf(values).all(axis=1)] = 0
    return values.reshape(*points.shape, values.shape[1]).swapaxes(0, 1).copy()


def _fit(values: Array, tolerance: float) -> tuple[Array, Array]:
    """Cubics over the unit interval, and whether each segment is close enough for every class."""
    is_impossible, highest = values == -np.inf, values.max(axis=0)
    somewhere, everywhere = is_impossible.any(axis=0), is_impossible.all(axis=0)
    values = np.where(somewhere, 0, values)
    rises = values - values[0]  # so that a large constant costs no precision
    at_nodes, at_trials = rises[: len(_NODES)], rises[len(_NODES) :]
    error = np.abs(np.einsum("tn,nsc->tsc", _PREDICT, at_nodes) - at_trials).max(axis=0)
    smallest, largest = np.abs(values).min(axis=0), np.abs(values).max(axis=0)
    is_accurate = error <= tolerance * (1 + smallest / _UNLIKELY)
    # In a segment that runs from small values to vast ones, rounding at one end would swamp the other.
    is_of_one_scale = largest <= 1e4 + 100 * smallest
    coefficients = np.einsum("pn,nsc->psc", _SOLVE, at_nodes)
    coefficients[0] = np.where(somewhere, highest, coefficients[0] + values[0])
    is_close = is_accurate & is_of_one_scale & (somewhere == everywhere)
    return coefficients.swapaxes(0, 1), is_close.all(axis=1)


def _tails(function: Function, knots: Sequence[Array]) -> _Segments:
    """A parabola through three points beyond each end."""
    with_knots = [column for column, of_column in enumerate(knots) if len(of_column)]
    columns = np.repeat(np.array(with_knots, np.int64), 2)
    pairs = np.array([knots[column][[0, -1]] for column in with_knots]).reshape(-1, 2)
    ends = pairs.ravel()
    step = (pairs - pairs[:, ::-1]).reshape(-1, 1)  # outward, by the range of the knots
    values = _sample(function, columns, ends[:, None] + step * _TAIL_POINTS)
    near, middle, far = np.where(np.isneginf(values).any(axis=0), 0, values)
    bend = np.minimum((far - 2 * middle + near) / 2, 0)
    coefficients = [values[0], (middle - near - bend) / step, bend / step / step, np.zeros_like(bend)]
    starts = np.where(step[:, 0] < 0, -np.inf, ends)
    return _Segments(columns, starts, ends, np.stack(coefficients, axis=1))


def assemble(columns: Names, parts: Sequence[tuple[Array, ...]], typical: Array, is_density: bool) -> Curve:
    """One curve from what ``tabulate`` gave for neighbouring groups of columns."""
    counts, starts, anchors, coefficients = map(np.concatenate, zip(*parts, strict=True))
    bins = Bins(columns, starts[np.isfinite(starts)], offsets_of(np.maximum(counts - 1, 0)))
    # Each column's segments go after its cells for missing and unseen values, which hold zeros.
    shifts = bins.offsets[:-1] + FIRST - offsets_of(counts)[:-1]
    cells = np.arange(len(starts)) + np.repeat(shifts, counts)
    all_anchors = np.zeros(bins.offsets[-1])
    all_coefficients = np.zeros((len(all_anchors), *coefficients.shape[1:]))
    all_anchors[cells], all_coefficients[cells] = anchors, coefficients
    return Curve(bins, all_anchors, all_coefficients, typical, is_density)
