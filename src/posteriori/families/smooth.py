"""What the families built on the value sketch share: quantiles, scales, and making a curve."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from posteriori.evidence.curve import Curve
from posteriori.evidence.tabulate import Function, assemble, tabulate
from posteriori.families.context import Classes
from posteriori.runtime.jit import kernel
from posteriori.runtime.records import Array
from posteriori.runtime.threads import parallel_map, row_ranges
from posteriori.summaries.sketch import Sketch

_PART_CELLS = 2**19
_CURVE_CELLS = 2000  # roughly what tabulating a column takes, beside its sketch
_TAILS = np.array([0.25, 0.1, 0.01, 0.0])
_TAIL_WIDTHS = np.array([1.349, *(-2 * ndtri(_TAILS[1:3])), 6.0])  # of a standard normal


def filled(sketch: Sketch, classes: Classes) -> Sketch:
    """With the whole column's values in each class that has none of its own."""
    empty = classes.note_empty(sketch.class_weights(), sketch.columns)
    if not empty.any():
        return sketch
    lent = np.repeat(empty, np.diff(sketch.offsets), axis=1) * sketch.weights.sum(axis=0)
    return replace(sketch, weights=sketch.weights + lent)


def pooled(sketch: Sketch) -> Sketch:
    return replace(sketch, weights=sketch.weights.sum(axis=0, keepdims=True))


def quantiles(sketch: Sketch, levels: Array) -> Array:
    """Quantiles of shape (classes, columns, levels), equal to NumPy's on repeated rows. Levels must rise."""
    return _quantiles(sketch.offsets, sketch.values, sketch.weights, levels)


def centre_and_scale(sketch: Sketch) -> tuple[Array, Array]:
    """The median, and a standard deviation from the narrowest range of quantiles that is not empty."""
    ends = quantiles(sketch, np.concatenate([_TAILS[::-1], [0.5], 1 - _TAILS]))
    scales = (ends[..., 5:] - ends[..., 3::-1]) / _TAIL_WIDTHS
    return ends[..., 4], np.take_along_axis(scales, (scales > 0).argmax(axis=-1)[..., None], -1)[..., 0]


def in_parts(sketch: Sketch) -> list[Sketch]:
    """The columns in groups, for threads to share and to bound what each group needs."""
    cells_a_column = sketch.weights.size // max(1, len(sketch.columns)) + _CURVE_CELLS
    size = max(1, _PART_CELLS // cells_a_column)
    parts = []
    for run in row_ranges(len(sketch.columns), max(1, size // 16)):
        parts += [slice(at, min(at + size, run.stop)) for at in range(run.start, run.stop, size)]
    return list(map(sketch.part, parts))


def curve_of(
    sketch: Sketch,
    describe: Callable[[Sketch], tuple[Function, Sequence[Array]]],
    *,
    tolerance: float,
    is_density: bool = True,
) -> Curve:
    """Tabulate the function that ``describe`` gives, with its first knots, for each group of columns.

    A constant or blank column says nothing about the class, so it gets no curve.
    """

    def tabulate_part(part: Sketch) -> tuple[Array, ...]:
        function, knots = describe(part)
        varies = np.diff(part.offsets) > 1
        knots = [own if kept else own[:0] for own, kept in zip(knots, varies, strict=True)]
        return tabulate(function, knots, tolerance)

    typical = quantiles(pooled(sketch), (np.arange(32) + 0.5) / 32)[0].T.copy()
    return assemble(sketch.columns, list(parallel_map(tabulate_part, in_parts(sketch))), typical, is_density)


@kernel
def weighted_quantiles(values: Array, weights: Array, levels: Array, out: Array) -> None:
    """Each row is a stretch of one unit of weight, and a quantile is the mean value over one such stretch."""
    total, unit = 0.0, 1.0
    for weight in weights:
        total += weight
        unit = min(unit, weight) if weight > 0 else unit
    at, before = 0, 0.0
    for place in range(len(levels) if total else 0):
        start = (total - unit) * levels[place]
        while at < len(values) - 1 and before + weights[at] <= start + 1e-9 * unit:
            before += weights[at]
            at += 1
        following = at + 1
        while following < len(values) and weights[following] == 0:
            following += 1
        past = (start + unit - before - weights[at]) / unit
        out[place] = values[at]
        if past > 1e-9 and following < len(values):
            out[place] += past * (values[following] - values[at])


@kernel
def _quantiles(offsets: Array, values: Array, weights: Array, levels: Array) -> Array:
    out = np.zeros((len(weights), len(offsets) - 1, len(levels)))
    for label in range(len(weights)):
        for column in range(len(offsets) - 1):
            own = slice(offsets[column], offsets[column + 1])
            weighted_quantiles(values[own], weights[label][own], levels, out[label, column])
    return out
