"""The rows on LDA's discriminant axes.

With few rows for each column, the axes fit the noise: even shuffled labels make clean clusters of the training
rows. Each of those is then placed by a fit that left it out, as a new row would be.
"""

from collections.abc import Callable

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from scipy.linalg import orthogonal_procrustes

from posteriori.engine.fitted import FittedModel
from posteriori.engine.folds import deal
from posteriori.evidence.marginals import Span
from posteriori.evidence.shape import Projection
from posteriori.inspection.plots import points, style
from posteriori.inspection.plots.canvas import Canvas
from posteriori.inspection.plots.sample import ShownRows
from posteriori.inspection.plots.variables import bulk, padded
from posteriori.runtime.errors import ParameterError, PosterioriError
from posteriori.runtime.records import Array

# Noise sets two equal classes 2 * sqrt(dimensions / rows) deviations apart, which is a third of one at this ratio.
_ENOUGH_ROWS_PER_DIMENSION = 30
_FOLDS = 5
_MARGIN = 3  # deviations around the class means, if there are no rows to draw


def plot_axes(canvas: Canvas, model: FittedModel, sample: ShownRows | None) -> Figure:
    """The rows and the class means on the first two axes, or in strips if there is only one."""
    projection = _projection(model)
    in_strips = len(projection.separation) == 1
    ax = canvas.panel(5.8, 4.6)
    coordinates, means, remark = _honest_coordinates(model, projection, sample)
    mean_x, mean_y = means[:, 0], np.arange(len(means)) if in_strips else means[:, 1]

    def place(rows: ShownRows) -> tuple[Array, Array]:
        found = coordinates(rows)
        return found[:, 0], points.strips(model, rows) + points.jitter(rows) if in_strips else found[:, 1]

    across, up = ((along.min() - _MARGIN, along.max() + _MARGIN) for along in (mean_x, mean_y))
    if sample is not None:
        x, y = place(sample)
        across, up = _around(mean_x, x, sample), _around(mean_y, y, sample)
        points.scatter(ax, sample, place, across, up)
    if remark:
        style.note(ax, remark)
    colours = [style.colour(label) for label in range(len(means))]
    ax.scatter(mean_x, mean_y, 130, colours, marker="P", edgecolors=style.ink(), zorder=3, gid="means")

    shares = projection.separation / projection.separation.sum()
    names = [f"axis {number} ({share:.1%} of the separation)" for number, share in enumerate(shares, 1)]
    ax.set(xlim=across, ylim=up, xlabel=names[0], ylabel="" if in_strips else names[1])
    if in_strips:
        points.name_strips(ax, model.classes)
    mean_key = Line2D([], [], linestyle="", marker="P", markersize=9, mfc="white", mec=style.INK)
    return canvas.finish([*points.point_keys(model), (mean_key, "class mean")], model.schema.target)


def _projection(model: FittedModel) -> Projection:
    projection = next(filter(None, (shape.projection(model.prior) for shape in model.scorer.evidence)), None)
    if projection is None:
        raise ParameterError("Only LDA has discriminant axes. Try kind='boundary'.")
    if not len(projection.separation):
        raise ParameterError("The classes have the same means, so there are no discriminant axes.")
    return projection


def _honest_coordinates(
    model: FittedModel, projection: Projection, sample: ShownRows | None
) -> tuple[Callable[[ShownRows], Array], Array, str | None]:
    """How to place rows, where the class means go, and what the reader must be told."""

    def as_fitted(rows: ShownRows) -> Array:
        return projection.project(rows.table)

    if model.class_weight.sum() >= _ENOUGH_ROWS_PER_DIMENSION * projection.dimensions:
        return as_fitted, projection.class_means, None
    is_whole_training = sample and sample.may_be_training_of(model) and len(sample.table) == sample.total
    held_out = _held_out(model, projection, sample) if sample and is_whole_training else None
    if sample is None or held_out is None:
        return as_fitted, projection.class_means, "not held out: training rows and means look too far apart"

    def as_held_out(rows: ShownRows) -> Array:
        if rows is sample:
            return held_out
        same_row = sample.priority == rows.priority[0]  # the marked row, unless it has no label or weight
        return held_out[same_row] if same_row.any() else as_fitted(rows)

    means = projection.class_means.copy()
    for label, members in sample.by_class():
        if label >= 0:
            means[label] = np.average(held_out[members], axis=0, weights=sample.weights[members])
    return as_held_out, means, "held out: each row is placed by a fit that left it out"


def _held_out(model: FittedModel, projection: Projection, sample: ShownRows) -> Array | None:
    """Each row on the axes of a fit without it, turned to match the model's. None if the rows are too few."""
    folds = deal(sample.truth + 1, _FOLDS, np.random.default_rng(0))
    coordinates = np.empty((len(folds), len(projection.separation)))
    for fold in np.unique(folds):
        try:
            of_fold = _projection(model.refit(sample.training(folds != fold)))
        except PosterioriError:
            return None
        if of_fold.class_means.shape != projection.class_means.shape:
            return None
        rotation, _ = orthogonal_procrustes(of_fold.class_means, projection.class_means)
        tested = np.flatnonzero(folds == fold)
        coordinates[tested] = of_fold.project(sample.table.take(tested)) @ rotation
    return coordinates


def _around(means: Array, positions: Array, sample: ShownRows) -> Span:
    return padded(bulk(*means[:, None], *(positions[rows] for _, rows in sample.by_class())) or (0, 0))
