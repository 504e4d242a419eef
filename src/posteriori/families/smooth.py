"""What the families built on the value sketch share: quantiles, scales, and making a curve."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from posteriori.evidence.curve import Curve
from posteriori.evidence.tabulate import Function, assemble, tabulate
from posteriori.families.context import Classes
from posteriori.runtime.jit import kernel
from posteriori.runtime.records import Array
from posteriori.runtime.threads import parallel_map, row_ranges
from posteriori.summaries.sketch import TELLING_SHARE, Sketch
from posteriori.summaries.summary import check_size

_PART_CELLS = 2**19  # 4 MB, which bounds the working memory of each thread
_CURVE_CELLS = 2000  # roughly what tabulating a column takes, beside its sketch
_TYPICAL_LEVELS = (np.arange(32) + 0.5) / 32  # the quantiles over which a curve's importance is averaged
_TAILS = np.array([0.25, 0.1, 0.01, 0.0])
# What a standard normal spans between those tails. A sample's whole range is taken as six deviations.
_TAIL_WIDTHS = np.array([1.349, *(-2 * ndtri(_TAILS[1:3])), 6.0])


class Description(NamedTuple):
    """The evidence of some columns, as a function of column and value, and the points to start tabulating from."""

    function: Function
    knots: Sequence[Array]


def filled(sketch: Sketch, classes: Classes) -> Sketch:
    """With the whole column's values in each class that has none of its own."""
    is_empty = classes.note_empty(sketch.class_weights(), sketch.columns)
    if not is_empty.any():
        return sketch
    lent = np.repeat(is_empty, np.diff(sketch.offsets), axis=1) * sketch.weights.sum(axis=0)
    return replace(sketch, weights=sketch.weights + lent)


def pooled(sketch: Sketch) -> Sketch:
    """All the classes as one."""
    return replace(sketch, weights=sketch.weights.sum(axis=0, keepdims=True))


def quantiles(sketch: Sketch, levels: Array) -> Array:
    """Quantiles of shape (classes, columns, levels), equal to NumPy's on repeated rows. Levels must rise."""
    return _quantiles(sketch.offsets, sketch.values, sketch.weights, levels)


def centre_and_scale(sketch: Sketch) -> tuple[Array, Array]:
    """The median, and a standard deviation from the narrowest range of quantiles that is not empty."""
    found = quantiles(sketch, np.concatenate([_TAILS[::-1], [0.5], 1 - _TAILS]))
    lower, median, upper = np.split(found, [len(_TAILS), len(_TAILS) + 1], axis=-1)
    scales = (upper - lower[..., ::-1]) / _TAIL_WIDTHS
    narrowest = (scales > 0).argmax(axis=-1, keepdims=True)
    return median[..., 0], np.take_along_axis(scales, narrowest, axis=-1)[..., 0]


def in_parts(sketch: Sketch) -> list[slice]:
    """The columns in groups, for threads to share and to bound what each group needs."""
    cells_a_column = sketch.weights.size // max(1, len(sketch.columns)) + _CURVE_CELLS
    size = max(1, _PART_CELLS // cells_a_column)
    parts = []
    for run in row_ranges(len(sketch.columns), max(1, size // 16)):
        parts += [slice(start, min(start + size, run.stop)) for start in range(run.start, run.stop, size)]
    return parts


def curve_of(
    sketch: Sketch, describe: Callable[[Sketch], Description], *, tolerance: float, is_density: bool = True
) -> Curve:
    """Tabulate what ``describe`` gives for each group of columns.

    A constant or empty column says nothing about the class, so it gets no curve.
    """

    def tabulate_part(columns: slice) -> tuple[Array, ...]:
        part = sketch.part(columns)
        function, knots = describe(part)
        varies = np.diff(part.offsets) > 1
        knots = [points if is_kept else points[:0] for points, is_kept in zip(knots, varies, strict=True)]
        return tabulate(function, knots, tolerance)

    parts = in_parts(sketch)
    tables, cells = [], 0
    for part, table in zip(parts, parallel_map(tabulate_part, parts), strict=True):
        tables.append(table)
        cells += sum(array.size for array in table)
        share_done = max(part.stop / len(sketch.columns), TELLING_SHARE)
        subject = f"The curves of {len(sketch.columns):,} columns in {len(sketch.weights):,} classes"
        check_size(cells / share_done, subject, "Use fewer columns, or Histogram() or Gaussian().")
    typical = quantiles(pooled(sketch), _TYPICAL_LEVELS)[0].T.copy()
    return assemble(sketch.columns, tables, typical, is_density)


@kernel
def weighted_quantiles(values: Array, weights: Array, levels: Array, out: Array) -> None:
    """Each row is a stretch of one unit of weight, and a quantile is the mean value over one such stretch."""
    total, unit = 0.0, 1.0
    for weight in weights:
        total += weight
        unit = min(unit, weight) if weight > 0 else unit
    if total == 0:
        return
    current, weight_below = 0, 0.0
    for place in range(len(levels)):
        start = (total - unit) * levels[place]
        while current < len(values) - 1 and weight_below + weights[current] <= start + 1e-9 * unit:
            weight_below += weights[current]
            current += 1
        following = current + 1
        while following < len(values) and weights[following] == 0:
            following += 1
        overlap = (
            start + unit - weight_below - weights[current]
        ) / unit  # of the stretch with the next value
        out[place] = values[current]
        if overlap > 1e-9 and following < len(values):
            out[place] += overlap * (values[following] - values[current])


@kernel
def _quantiles(offsets: Array, values: Array, weights: Array, levels: Array) -> Array:
    out = np.zeros((len(weights), len(offsets) - 1, len(levels)))
    for label in range(len(weights)):
        for column in range(len(offsets) - 1):
            span = slice(offsets[column], offsets[column + 1])
            weighted_quantiles(values[span], weights[label][span], levels, out[label, column])
    return out
