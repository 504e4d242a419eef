"""The plots of rows beside the decision: their log odds, and the boundary over two columns."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.special import logit

from posteriori.engine.decisions import Decision
from posteriori.engine.fitted import FittedModel
from posteriori.inspection.explanation.wording import class_title, counted, shorten
from posteriori.inspection.plots import points, style
from posteriori.inspection.plots.canvas import Canvas
from posteriori.inspection.plots.probing import posterior_given
from posteriori.inspection.plots.sample import ShownRows
from posteriori.inspection.plots.variables import Nominal, Numeric, Variable, bulk, padded
from posteriori.runtime.errors import ParameterError
from posteriori.runtime.records import Array

_GRID = 160  # points along each side of a boundary
_SUREST = 1e-9  # a cut-off of 0 or 1 is drawn this near to it


def cutoff_log_odds(decision: Decision) -> float:
    return float(logit(np.clip(decision.cutoff, _SUREST, 1 - _SUREST)))


def plot_log_odds(canvas: Canvas, model: FittedModel, sample: ShownRows) -> Figure:
    """A strip for each class, in which the mistakes stand out."""
    count = len(model.classes)
    if count < 2:
        raise ParameterError("Log odds need two classes, and the model has only one.")
    place = partial(_in_strips, model)
    log_odds, y = place(sample)
    cutoff = cutoff_log_odds(model.decision) if count == 2 else 0.0
    reach = max(1.0, abs(cutoff), *(bulk(np.abs(log_odds)) or ()))
    x, span = log_odds.clip(-reach, reach), padded((-reach, reach))
    is_labelled, is_shown = sample.labels is not None, sample.fair(points.MOST_POINTS)
    is_wrong = is_labelled & (sample.truth != model.scorer.choose(sample.table, model.decision))
    right, wrong = is_shown & ~is_wrong, is_shown & is_wrong

    ax = canvas.panel(6.4, 1.2 + 0.3 * min(count, points.MOST_STRIPS))
    dots = ax.scatter(x[right], y[right], 12, style.MUTED, alpha=0.4, linewidths=0)
    crosses = ax.scatter(x[wrong], y[wrong], 18, style.RED, marker="x", linewidths=1)
    ax.axvline(cutoff, **{"color": style.ink(), "linestyle": "--", "linewidth": 1, **canvas.line})
    points.name_strips(ax, model.classes)
    whose = "true class" if is_labelled else "predicted class"
    subject = class_title(model.positive_label) if count == 2 else f"the {whose} against its closest rival"
    ax.set(xlim=span, xlabel=f"log odds of {shorten(subject, 50)}", ylabel=whose)
    style.number_ticks(ax.xaxis, span)

    points.annotate(ax, sample, place, (-reach, reach), ax.get_ylim())
    beyond = int((is_shown & (np.abs(log_odds) > reach)).sum())
    if beyond:
        style.note(ax, f"{counted(beyond, 'row')} beyond the axis, drawn at its ends")
    if sample.may_be_training_of(model):
        style.note(ax, "if these are the training rows, new rows will have more mistakes")
    return canvas.finish([(dots, "right"), (crosses, "wrong")] if is_labelled else [])


def _in_strips(model: FittedModel, sample: ShownRows) -> tuple[Array, Array]:
    """The log odds of the positive class of two, or else of each strip's own class against the best other."""
    log_proba, strips = model.scorer.log_proba(sample.table), points.strips(model, sample)
    subjects = np.full_like(strips, model.decision.positive) if len(model.classes) == 2 else strips
    is_subject = np.arange(len(model.classes)) == subjects[:, None]
    rivals = np.where(is_subject, -np.inf, log_proba).max(axis=1)
    return log_proba[is_subject] - rivals, strips + points.jitter(sample)


def plot_boundary(
    canvas: Canvas, model: FittedModel, sample: ShownRows | None, across: Variable, up: Variable
) -> Figure:
    """The plane is tinted by the predicted class, more deeply where the model is surer."""
    x, y = np.meshgrid(across.grid(_GRID), up.grid(_GRID))
    known = {across.name: across.values(x.ravel()), up.name: up.values(y.ravel())}
    proba = np.nan_to_num(posterior_given(model, known))
    predicted = model.decision.choose(proba)
    confidence = proba[np.arange(len(proba)), predicted]
    tints = style.tints(predicted, 0.06 + 0.3 * confidence**2).reshape(*x.shape, -1)

    def place(rows: ShownRows) -> tuple[Array, Array]:
        return _along(across, rows, seed=0), _along(up, rows, seed=1)

    ax = canvas.panel(5.8, 4.8)
    ax.imshow(tints, extent=(*across.span, *up.span), origin="lower", aspect="auto", interpolation="nearest")
    if isinstance(across, Numeric) and isinstance(up, Numeric):
        _outline(ax, x, y, proba, model.decision, canvas.line)
    if sample is not None:
        points.scatter(ax, sample, place, across.span, up.span)
    if len(model.columns) > 2:
        style.note(ax, "with the other columns unknown")
    across.label(ax.xaxis)
    up.label(ax.yaxis)
    return canvas.finish(points.point_keys(model), model.schema.target)


def _along(variable: Variable, sample: ShownRows, seed: int) -> Array:
    positions = variable.positions(sample.table)
    return positions + points.jitter(sample, seed) if isinstance(variable, Nominal) else positions


def _outline(ax: Axes, x: Array, y: Array, proba: Array, decision: Decision, line: Mapping[str, Any]) -> None:
    """Trace where each class's lead over the others falls to 0. The first needs no line of its own."""
    look = {"color": style.ink(), "linewidth": 0.8, "linestyle": "-", **line}
    plural: dict[str, Any] = {f"{name}s": [look[name]] for name in ("color", "linewidth", "linestyle")}
    for label in np.unique(decision.choose(proba))[1:]:
        ax.contour(x, y, decision.lead(proba, label).reshape(x.shape), [0], **plural)
