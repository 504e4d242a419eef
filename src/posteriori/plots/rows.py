"""The plots with a point for each row: log odds, the boundary over two columns, and discriminant axes."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from scipy.special import logit

from posteriori.data.sampling import priorities
from posteriori.evidence.form import QuadraticForm
from posteriori.models.fit import Fit
from posteriori.models.scorer import decide
from posteriori.plots import style
from posteriori.plots.canvas import Canvas, Key
from posteriori.plots.marginals import Span
from posteriori.plots.probing import posterior_given
from posteriori.plots.sample import Sample
from posteriori.plots.variables import Nominal, Variable, bulk, outside, padded, row_title
from posteriori.runtime.errors import ParameterError
from posteriori.runtime.records import Array

_MOST_POINTS = 3000
_MOST_STRIPS = 40
_GRID = 120


def plot_log_odds(canvas: Canvas, fit: Fit, threshold: float | None, sample: Sample) -> Figure:
    classes = fit.scorer.classes.tolist()
    if len(classes) < 2:
        raise ParameterError("Log odds need two classes, and the model has only one.")
    scores = fit.scorer.log_proba(sample.table)
    decided = decide(np.exp(scores), threshold)
    strip = np.where(sample.truth < 0, decided, sample.truth)
    wrong = (sample.truth != decided) & (sample.labels is not None)
    whose = "predicted" if sample.labels is None else "true"
    if len(classes) == 2:
        odds, subject = scores[:, 1] - scores[:, 0], style.shorten(classes[1])
    else:
        own = np.arange(len(classes)) == strip[:, None]
        odds = scores[own] - np.where(own, -np.inf, scores).max(axis=1)
        subject = f"the {whose} class against its closest rival"
    cutoff = 0.0 if threshold is None else float(logit(np.clip(threshold, 1e-9, 1 - 1e-9)))
    reach = max(1.0, abs(cutoff), *(bulk(np.abs(odds)) or ()))
    x, y = odds.clip(-reach, reach), strip + _jitter(len(strip))
    ax, shown = canvas.panel(6.4, 1.2 + 0.3 * min(len(classes), _MOST_STRIPS)), sample.thinned(_MOST_POINTS)
    right = ax.scatter(x[shown & ~wrong], y[shown & ~wrong], 12, style.MUTED, alpha=0.4, linewidths=0)
    errors = ax.scatter(x[shown & wrong], y[shown & wrong], 24, style.RED, marker="x", linewidths=1.2)
    ax.axvline(cutoff, **{"color": style.INK, "linestyle": "--", "linewidth": 1, **canvas.line})
    _name_strips(ax, classes)
    ax.set(xlim=padded((-reach, reach)), xlabel=f"log odds of {subject}", ylabel=f"{whose} class")
    _mark(ax, sample, x, y)
    if far := np.count_nonzero(shown & (np.abs(odds) > reach)):
        style.note(ax, f"{far:,} beyond the axis, drawn at its ends")
    return canvas.finish([] if sample.labels is None else [(right, "right"), (errors, "wrong")])


def plot_boundary(
    canvas: Canvas, fit: Fit, threshold: float | None, sample: Sample | None, across: Variable, up: Variable
) -> Figure:
    ax, (x, y) = canvas.panel(5.8, 4.8), np.meshgrid(across.grid(_GRID), up.grid(_GRID))
    proba = posterior_given(fit, {across.name: across.values(x.ravel()), up.name: up.values(y.ravel())})
    proba = np.nan_to_num(proba)
    decided = decide(proba, threshold)
    colours = np.array([to_rgb(style.colour(label)) for label in range(proba.shape[1])])
    depth = 0.06 + 0.3 * proba[np.arange(len(proba)), decided, None] ** 2
    shades = (1 - depth * (1 - colours[decided])).reshape(*x.shape, 3)
    ax.imshow(shades, extent=(*across.span, *up.span), origin="lower", aspect="auto", interpolation="nearest")
    if not isinstance(across, Nominal) and not isinstance(up, Nominal):
        _outline(ax, x, y, proba, threshold, canvas.line)
    if sample is not None:
        x, y = (_scattered(own, sample, seed) for seed, own in enumerate((across, up)))
        _points(ax, sample, x, y, across.span, up.span)
    across.label(ax.xaxis)
    up.label(ax.yaxis)
    return canvas.finish(_point_keys(fit), fit.schema.target)


def _outline(ax: Axes, x: Array, y: Array, proba: Array, threshold: float | None, line: Any) -> None:
    """Trace where each class's lead over the others falls to 0."""
    look = {"color": style.INK, "linewidth": 0.8, **line}
    plural: dict[str, Any] = {
        f"{name}s": [look[name]] for name in ("color", "linewidth", "linestyle") if name in look
    }
    for label in np.unique(decide(proba, threshold))[1:]:
        rival = np.delete(proba, label, axis=1).max(axis=1) if threshold is None else threshold
        ax.contour(x, y, (proba[:, label] - rival).reshape(x.shape), [0], **plural)


def plot_axes(canvas: Canvas, fit: Fit, sample: Sample | None) -> Figure:
    """The rows and the class means on LDA's first two axes, or in strips if there is only one."""
    form = next((own for own in fit.scorer.evidence if isinstance(own, QuadraticForm) and own.shared), None)
    if form is None:
        raise ParameterError("Only LDA has discriminant axes. Try kind='boundary'.")
    prior = fit.classes.prior
    matrix, spreads = form.axes(prior)
    if not len(spreads):
        raise ParameterError("The classes have the same means, so there are no discriminant axes.")
    ax, origin, flat = canvas.panel(5.8, 4.6), prior @ form.offset @ matrix[:, :2], len(spreads) == 1
    means = form.offset @ matrix[:, :2] - origin
    means = np.column_stack([means, np.arange(len(means))]) if flat else means
    spans = [(own.min() - 3, own.max() + 3) for own in means.T]
    if sample is not None:
        points = form.project(sample.table, matrix[:, :2]) - origin
        if flat:
            strip = np.where(sample.truth < 0, fit.scorer.choose(sample.table, None), sample.truth)
            points = np.column_stack([points, strip + _jitter(len(strip))])
        for at, own in enumerate(points.T):
            spans[at] = padded(
                bulk(*means[:, at, None], *(own[rows] for _, rows in sample.by_class())) or (0, 0)
            )
        _points(ax, sample, points[:, 0], points[:, 1], spans[0], spans[1])
    colours = [style.colour(label) for label in range(len(means))]
    centres = ax.scatter(means[:, 0], means[:, 1], 130, colours, marker="P", edgecolors=style.INK, zorder=3)
    names = [
        f"axis {at + 1} ({share:.1%} of the separation)" for at, share in enumerate(spreads / spreads.sum())
    ]
    ax.set(xlim=spans[0], ylim=spans[1], xlabel=names[0], ylabel="" if flat else names[1])
    centres.set_gid("means")
    if flat:
        _name_strips(ax, fit.scorer.classes.tolist())
    mean_key = Line2D([], [], linestyle="", marker="P", markersize=9, mfc="white", mec=style.INK)
    return canvas.finish([*_point_keys(fit), (mean_key, "class mean")], fit.schema.target)


def _jitter(count: int, seed: int = 0) -> Array:
    return 0.7 * (priorities(np.arange(count), seed + 2) - 0.5)


def _scattered(variable: Variable, sample: Sample, seed: int) -> Array:
    positions = variable.positions(sample.table)
    return positions + _jitter(len(positions), seed) if isinstance(variable, Nominal) else positions


def _name_strips(ax: Axes, classes: list[Any]) -> None:
    if len(classes) <= _MOST_STRIPS:
        style.name_ticks(ax.yaxis, classes, 28)
    ax.set_ylim(-0.6, len(classes) - 0.3)


def _points(ax: Axes, sample: Sample, x: Array, y: Array, across: Span, up: Span) -> None:
    shown = sample.thinned(_MOST_POINTS)
    size = 18 if shown.sum() < 1000 else 9
    for label, rows in sample.by_class():
        colour, marker = (style.MUTED, "o") if label < 0 else (style.colour(label), style.marker(label))
        rows = rows[shown[rows]]
        ax.scatter(x[rows], y[rows], size, colour, marker=marker, edgecolors="white", linewidths=0.3)
    _mark(ax, sample, x.clip(*across), y.clip(*up))
    if far := np.count_nonzero(shown & (outside(x, across) | outside(y, up))):
        style.note(ax, f"{far:,} beyond the axes")


def _mark(ax: Axes, sample: Sample, x: Array, y: Array) -> None:
    """Ring the chosen row, and say so if only some rows are drawn."""
    if (row := sample.marked) is not None:
        ax.plot(x[row], y[row], "o", ms=13, mfc="none", mec=style.INK, mew=1.5, clip_on=False, gid="marked")
        found = not np.isnan(x[row] + y[row])
        style.note(ax, f"{row_title(sample, row)} {'is ringed' if found else 'has a blank here'}")
    if (count := sample.thinned(_MOST_POINTS).sum()) < sample.total:
        style.note(ax, f"a random {count:,} of {sample.total:,} rows")


def _point_keys(fit: Fit) -> list[Key]:
    return [
        (Line2D([], [], linestyle="", marker=style.marker(label), color=style.colour(label)), name)
        for label, name in enumerate(fit.scorer.classes.tolist())
    ]
