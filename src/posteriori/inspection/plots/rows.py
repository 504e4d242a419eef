"""The plots with a point for each row: log odds, the boundary over two columns, and discriminant axes."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from scipy.special import logit

from posteriori.data.sampling import priorities
from posteriori.engine.decisions import Decision
from posteriori.engine.fitted import FittedModel
from posteriori.evidence.marginals import Span
from posteriori.evidence.multivariate_normal import QuadraticForm
from posteriori.inspection.explanation.wording import class_title, counted, shorten
from posteriori.inspection.plots import style
from posteriori.inspection.plots.canvas import Canvas, Key
from posteriori.inspection.plots.probing import posterior_given
from posteriori.inspection.plots.sample import Sample
from posteriori.inspection.plots.variables import Nominal, Variable, bulk, outside, padded, row_title
from posteriori.runtime.errors import ParameterError
from posteriori.runtime.records import Array

_MOST_POINTS = 3000
_MOST_STRIPS = 40
_GRID = 160

Placing = Callable[[Sample], tuple[Array, Array]]  # where rows lie, across and up


def plot_log_odds(canvas: Canvas, fit: FittedModel, decision: Decision, sample: Sample) -> Figure:
    """A strip for each class, in which the mistakes stand out."""
    classes = fit.scorer.classes.tolist()
    if len(classes) < 2:
        raise ParameterError("Log odds need two classes, and the model has only one.")
    place = partial(_in_strips, fit, decision)
    (odds, y), shown = place(sample), sample.fair(_MOST_POINTS)
    wrong = (sample.truth != fit.scorer.choose(sample.table, decision)) & (sample.labels is not None)
    cutoff = float(logit(np.clip(decision.cutoff, 1e-9, 1 - 1e-9))) if len(classes) == 2 else 0.0
    reach = max(1.0, abs(cutoff), *(bulk(np.abs(odds)) or ()))
    x, span = odds.clip(-reach, reach), padded((-reach, reach))

    ax = canvas.panel(6.4, 1.2 + 0.3 * min(len(classes), _MOST_STRIPS))
    right = ax.scatter(x[shown & ~wrong], y[shown & ~wrong], 12, style.MUTED, alpha=0.4, linewidths=0)
    errors = ax.scatter(x[shown & wrong], y[shown & wrong], 18, style.RED, marker="x", linewidths=1)
    ax.axvline(cutoff, **{"color": style.INK, "linestyle": "--", "linewidth": 1, **canvas.line})
    _name_strips(ax, classes)
    whose = "predicted" if sample.labels is None else "true"
    subject = (
        class_title(fit.positive_label)
        if len(classes) == 2
        else f"the {whose} class against its closest rival"
    )
    ax.set(xlim=span, xlabel=f"log odds of {shorten(subject, 50)}", ylabel=f"{whose} class")
    style.number_ticks(ax.xaxis, span)
    _annotate(ax, sample, place, (-reach, reach), ax.get_ylim())
    if far := (shown & (np.abs(odds) > reach)).sum():
        style.note(ax, f"{counted(far, 'row')} beyond the axis, drawn at its ends")
    return canvas.finish([] if sample.labels is None else [(right, "right"), (errors, "wrong")])


def _in_strips(fit: FittedModel, decision: Decision, sample: Sample) -> tuple[Array, Array]:
    scores, strip = fit.scorer.log_proba(sample.table), _strips(fit, decision, sample)
    own = (
        np.arange(scores.shape[1])
        == (strip if scores.shape[1] > 2 else np.full_like(strip, decision.positive))[:, None]
    )
    return scores[own] - np.where(own, -np.inf, scores).max(axis=1), strip + _jitter(sample)


def _strips(fit: FittedModel, decision: Decision, sample: Sample) -> Array:
    """Each row's true class or, if that is not known, the predicted one."""
    return np.where(sample.truth < 0, fit.scorer.choose(sample.table, decision), sample.truth)


def plot_boundary(
    canvas: Canvas,
    fit: FittedModel,
    decision: Decision,
    sample: Sample | None,
    across: Variable,
    up: Variable,
) -> Figure:
    """The plane is tinted by the predicted class, more deeply where the model is surer."""
    ax, (x, y) = canvas.panel(5.8, 4.8), np.meshgrid(across.grid(_GRID), up.grid(_GRID))
    proba = posterior_given(fit, {across.name: across.values(x.ravel()), up.name: up.values(y.ravel())})
    proba = np.nan_to_num(proba)
    decided = decision.choose(proba)
    colours = np.array([to_rgb(style.colour(label)) for label in range(proba.shape[1])])
    depth = 0.06 + 0.3 * proba[np.arange(len(proba)), decided, None] ** 2
    shades = (1 - depth * (1 - colours[decided])).reshape(*x.shape, 3)
    ax.imshow(shades, extent=(*across.span, *up.span), origin="lower", aspect="auto", interpolation="nearest")
    if not isinstance(across, Nominal) and not isinstance(up, Nominal):
        _outline(ax, x, y, proba, decision, canvas.line)
    if sample is not None:
        _scatter(
            ax, sample, lambda rows: (_along(across, rows, 0), _along(up, rows, 1)), across.span, up.span
        )
    if len(fit.columns) > 2:
        style.note(ax, "with the other columns unknown")
    across.label(ax.xaxis)
    up.label(ax.yaxis)
    return canvas.finish(_point_keys(fit), fit.schema.target)


def _along(variable: Variable, sample: Sample, seed: int) -> Array:
    positions = variable.positions(sample.table)
    return positions + _jitter(sample, seed) if isinstance(variable, Nominal) else positions


def _outline(ax: Axes, x: Array, y: Array, proba: Array, decision: Decision, line: Mapping[str, Any]) -> None:
    """Trace where each class's lead over the others falls to 0."""
    look = {"color": style.INK, "linewidth": 0.8, "linestyle": "-", **line}
    plural: dict[str, Any] = {f"{name}s": [look[name]] for name in ("color", "linewidth", "linestyle")}
    for label in np.unique(decision.choose(proba))[1:]:
        lead = decision.lead(proba, label)
        ax.contour(x, y, lead.reshape(x.shape), [0], **plural)


def plot_axes(canvas: Canvas, fit: FittedModel, sample: Sample | None) -> Figure:
    """The rows and the class means on LDA's first two axes, or in strips if there is only one."""
    form = next((own for own in fit.scorer.evidence if isinstance(own, QuadraticForm) and own.shared), None)
    if form is None:
        raise ParameterError("Only LDA has discriminant axes. Try kind='boundary'.")
    matrix, spreads = form.axes(fit.prior)
    if not len(spreads):
        raise ParameterError("The classes have the same means, so there are no discriminant axes.")
    matrix, classes, in_strips = matrix[:, :2], fit.scorer.classes.tolist(), len(spreads) == 1
    origin = fit.prior @ form.offset @ matrix
    means = (form.offset @ matrix - origin).T
    means = [means[0], np.arange(len(classes)) if in_strips else means[1]]

    def place(rows: Sample) -> tuple[Array, Array]:
        points = (form.project(rows.table, matrix) - origin).T
        return points[0], _strips(fit, fit.decision, rows) + _jitter(rows) if in_strips else points[1]

    ax, spans = canvas.panel(5.8, 4.6), [(own.min() - 3, own.max() + 3) for own in means]
    if sample is not None:
        spans = [_around(*own, sample) for own in zip(means, place(sample), strict=True)]
        _scatter(ax, sample, place, spans[0], spans[1])
    colours = [style.colour(label) for label in range(len(classes))]
    ax.scatter(means[0], means[1], 130, colours, marker="P", edgecolors=style.INK, zorder=3, gid="means")
    names = [f"axis {at} ({own / spreads.sum():.1%} of the separation)" for at, own in enumerate(spreads, 1)]
    ax.set(xlim=spans[0], ylim=spans[1], xlabel=names[0], ylabel="" if in_strips else names[1])
    if in_strips:
        _name_strips(ax, classes)
    mean_key = Line2D([], [], linestyle="", marker="P", markersize=9, mfc="white", mec=style.INK)
    return canvas.finish([*_point_keys(fit), (mean_key, "class mean")], fit.schema.target)


def _around(means: Array, points: Array, sample: Sample) -> Span:
    return padded(bulk(*means[:, None], *(points[rows] for _, rows in sample.by_class())) or (0, 0))


def _jitter(sample: Sample, seed: int = 0) -> Array:
    """It depends on the row alone, so that a ring lands on its row's point."""
    return 0.7 * (priorities(np.floor(2**50 * sample.priority), seed) - 0.5)


def _name_strips(ax: Axes, classes: list[Any]) -> None:
    if len(classes) <= _MOST_STRIPS:
        style.name_ticks(ax.yaxis, classes, 28)
    ax.set_ylim(-0.6, len(classes) - 0.4)


def _scatter(ax: Axes, sample: Sample, place: Placing, across: Span, up: Span) -> None:
    (x, y), shown = place(sample), sample.fair(_MOST_POINTS)
    size = 18 if shown.sum() < 1000 else 9
    for label, rows in sorted(sample.by_class(), key=lambda own: -len(own[1])):  # rare classes on top
        colour, marker = (style.MUTED, "o") if label < 0 else (style.colour(label), style.marker(label))
        rows = rows[shown[rows]]
        ax.scatter(x[rows], y[rows], size, colour, marker=marker, edgecolors="white", linewidths=0.3)
    _annotate(ax, sample, place, across, up)
    if far := (shown & (outside(x, across) | outside(y, up))).sum():
        style.note(ax, f"{counted(far, 'row')} beyond the axes")


def _annotate(ax: Axes, sample: Sample, place: Placing, across: Span, up: Span) -> None:
    """Ring the chosen row, and say so if only some rows are drawn."""
    if sample.marked is not None:
        x, y = (own.clip(*span) for own, span in zip(place(sample.marked), (across, up), strict=True))
        ax.plot(x, y, "o", ms=13, mfc="none", mec=style.INK, mew=1.5, clip_on=False, gid="marked")
        style.note(ax, f"{row_title(sample.marked)} {'has a blank' if np.isnan(x + y)[0] else 'is ringed'}")
    if (count := sample.fair(_MOST_POINTS).sum()) < sample.total:
        style.note(ax, f"a random {count:,} of {sample.total:,} rows")


def _point_keys(fit: FittedModel) -> list[Key]:
    return [
        (Line2D([], [], linestyle="", marker=style.marker(label), color=style.colour(label)), name)
        for label, name in enumerate(fit.scorer.classes.tolist())
    ]
