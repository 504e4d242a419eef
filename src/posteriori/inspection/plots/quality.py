"""The plots of an evaluation or a comparison: confusion, calibration, ROC, precision against recall, and gains."""

from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from posteriori.inspection.evaluation.evaluation import Evaluation
from posteriori.inspection.evaluation.ranking import Ranking
from posteriori.inspection.explanation.wording import amount_text, class_title, share_text, shorten
from posteriori.inspection.plots import style
from posteriori.inspection.plots.canvas import drawing
from posteriori.runtime.errors import ParameterError, listing
from posteriori.runtime.records import Array

MOST_CONFUSED = 25  # classes in a confusion table, whose cells must hold their numbers
_MOST_COLOURS = len(style.PALETTE)  # more classes than colours are drawn as their mean
_MOST_POINTS = 500  # of a curve, which is about one for each pixel
_SMALL_PROBABILITY = 0.05  # if half the bins lie under this, they would crowd into a corner
_SHADES = LinearSegmentedColormap.from_list("shades", ["white", style.BLUE])
_DIAGONAL: dict[str, Any] = {"color": style.FAINT, "linestyle": "--", "linewidth": 1, "zorder": 0}

Look = Mapping[str, Any]  # properties of a line


class _CurveKind(NamedTuple):
    points: Callable[[Ranking], tuple[Array, Array]]
    across: str
    up: str
    measure: str | None  # that sums the curve up
    title: str


_CURVES = {
    "roc": _CurveKind(
        lambda ranking: (ranking.false_rate, ranking.recall),
        "false positive rate",
        "true positive rate",
        "auc",
        "ROC, area",
    ),
    "precision_recall": _CurveKind(
        lambda ranking: (ranking.recall, ranking.precision),
        "recall",
        "precision",
        "average_precision",
        "Average precision",
    ),
    "gains": _CurveKind(
        lambda ranking: (ranking.flagged, ranking.recall),
        "share of rows flagged",
        "share of the class found",
        None,
        "Gains",
    ),
}


def plot_evaluation(evaluation: Evaluation, kind: str | None, **options: Any) -> Figure:
    _check_kind(kind, [None, "confusion", "calibration", *_CURVES])
    kinds = ["confusion", "calibration", "roc"] if kind is None else [kind]
    side = 4.2
    if "confusion" in kinds:
        side += 0.16 * np.clip(len(evaluation.classes) - 4, 0, MOST_CONFUSED - 4)
    needs_legend = kinds[-1] in _CURVES and has_curve_for_each_class(evaluation)
    with drawing(**options) as canvas:
        for ax, panel in zip(canvas.panels(len(kinds), side + 0.2, side), kinds, strict=True):
            draw_quality(ax, evaluation, panel, canvas.line)
        return canvas.finish(canvas.class_keys(evaluation.classes) if needs_legend else [])


def plot_comparison(evaluations: Mapping[str, Evaluation], kind: str, **options: Any) -> Figure:
    _check_kind(kind, [*_CURVES, "calibration"])
    first = next(iter(evaluations.values()))
    with drawing(**options) as canvas:
        ax = canvas.panel(4.8, 4.6)
        keys = []
        for turn, (name, evaluation) in enumerate(evaluations.items()):
            look = style.line(turn) | canvas.line
            score = _draw_contender(ax, evaluation, kind, look)
            keys.append((Line2D([], [], **look), f"{shorten(name, 20)}{score}"))
        if kind == "calibration":
            _frame_calibration(ax, evaluations.values())
        else:
            _frame_curves(ax, first, kind)
        _name_subject(ax, first, kind, is_mean=True)
        ax.set_title("Calibration error" if kind == "calibration" else _CURVES[kind].title)
        return canvas.finish(keys)


def _draw_contender(ax: Axes, evaluation: Evaluation, kind: str, look: Look) -> str:
    """Draw one model's curve, and return the figure that follows its name in the legend."""
    if kind == "calibration":
        if not evaluation.trial.has_probabilities:
            return " (none)"
        _draw_reliability(ax, evaluation, look)
        return f" ({evaluation.calibration_error:.3f})"
    curve = _CURVES[kind]
    _draw_one_curve(ax, evaluation, curve, look)
    return "" if curve.measure is None else f" ({evaluation.trial.value(curve.measure):.3f})"


def _check_kind(kind: str | None, kinds: list[str | None]) -> None:
    if kind not in kinds:
        raise ParameterError(f"kind must be one of {listing(filter(None, kinds))}, not {kind!r}.")


def draw_quality(ax: Axes, evaluation: Evaluation, kind: str, look: Look) -> None:
    if kind == "confusion":
        _draw_confusion(ax, evaluation)
        return
    if kind in _CURVES:
        _draw_curves(ax, evaluation, kind, look)
    elif evaluation.trial.has_probabilities:
        _draw_reliability(ax, evaluation, {**style.line(0), **look})
        _frame_calibration(ax, [evaluation])
        ax.set_title(f"Calibration error {evaluation.calibration_error:.3f}")
    else:
        ax.set(title="The model gives no probabilities", xticks=[], yticks=[])
    _name_subject(ax, evaluation, kind, is_mean=not has_curve_for_each_class(evaluation))


def _name_subject(ax: Axes, evaluation: Evaluation, kind: str, *, is_mean: bool) -> None:
    if evaluation.positive is not None:
        style.note(ax, f"for {shorten(class_title(evaluation.positive))}")
    elif is_mean and kind in _CURVES:
        style.note(ax, "the mean of each class against the rest")


def _show_percentages(ax: Axes) -> None:
    for axis in ax.xaxis, ax.yaxis:
        axis.set_major_formatter(lambda share, _: f"{100 * share:g}%")


# Confusion


def _draw_confusion(ax: Axes, evaluation: Evaluation) -> None:
    """Shaded by the share of each true class, so that rare classes show."""
    table = evaluation.trial.confusion.table(MOST_CONFUSED)
    counts = table.to_numpy()
    totals = counts.sum(axis=1, keepdims=True)
    shares = counts / np.where(totals > 0, totals, 1)
    ax.imshow(shares, cmap=_SHADES, vmin=0, vmax=1, aspect="auto")
    is_small = len(counts) <= 8
    for true, predicted in np.argwhere((counts > 0) | is_small):
        ink = "white" if shares[true, predicted] > 0.6 else style.INK
        text = amount_text(counts[true, predicted].item())
        ax.text(predicted, true, text, ha="center", va="center", size=10 if is_small else 7, color=ink)
    style.name_ticks(ax.xaxis, table.columns, 18)
    style.name_ticks(ax.yaxis, table.index, 18)
    title = f"Accuracy {share_text(evaluation.accuracy)}"
    if len(table) < len(evaluation.trial.confusion.support):
        title += f", {len(table)} commonest classes"
    ax.set(xlabel="predicted", ylabel="true", title=title)


# Calibration


def _draw_reliability(ax: Axes, evaluation: Evaluation, look: Look) -> None:
    """A dot for each bin, with the interval of its observed share."""
    table = evaluation.calibration
    ax.plot(table["stated"], table["observed"], **{"marker": "o", "markersize": 4, "clip_on": False, **look})
    ax.vlines(table["stated"], table["low"], table["high"], color=look["color"], linewidth=1, alpha=0.45)


def _frame_calibration(ax: Axes, evaluations: Collection[Evaluation]) -> None:
    """Where most probabilities are small, square-root scales spread them out and still show a share of 0."""
    ax.plot([0, 1], [0, 1], **_DIAGONAL)
    tables = [evaluation.calibration for evaluation in evaluations if evaluation.trial.has_probabilities]
    top = 1.0
    if tables and tables[0]["stated"].median() < _SMALL_PROBABILITY:
        highest = max(table[["stated", "high"]].to_numpy().max() for table in tables)
        top = float(np.clip(1.1 * highest, 1e-4, 1))
        roots = (lambda share: np.sqrt(np.abs(share)) * np.sign(share), lambda root: root * np.abs(root))
        ax.set_xscale("function", functions=roots)
        ax.set_yscale("function", functions=roots)
        ticks = _root_ticks(top)
        ax.set(xticks=ticks, yticks=ticks)
    observed = "share right" if next(iter(evaluations)).positive is None else "share observed"
    ax.set(xlim=(0, top), ylim=(0, top), xlabel="stated probability", ylabel=observed)
    _show_percentages(ax)


def _root_ticks(top: float) -> list[float]:
    """Round shares that stand at least a seventh of the axis apart."""
    ticks = [0.0]
    for share in np.outer(10.0 ** np.arange(-6, 1), [1, 2, 5]).ravel():
        if share <= top and np.sqrt(share) - np.sqrt(ticks[-1]) > np.sqrt(top) / 7:
            ticks.append(float(share))
    return ticks


# Curves of the ranking


def has_curve_for_each_class(evaluation: Evaluation) -> bool:
    return evaluation.positive is None and len(evaluation.classes) <= _MOST_COLOURS


def _draw_curves(ax: Axes, evaluation: Evaluation, kind: str, look: Look) -> None:
    curve = _CURVES[kind]
    if has_curve_for_each_class(evaluation):
        for position, ranking in evaluation.trial.of_ranking.rankings():
            ax.plot(*_thinned(*curve.points(ranking)), **{**style.line(position), **look})
    else:
        _draw_one_curve(ax, evaluation, curve, {**style.line(0), **look})
        _mark_decisions(ax, evaluation, kind)
    _frame_curves(ax, evaluation, kind)
    if np.isnan(evaluation.auc):
        ax.set_title("A ranking needs two classes")
    elif curve.measure is None:
        ax.set_title(curve.title)
    else:
        ax.set_title(f"{curve.title} {evaluation.trial.value(curve.measure):.3f}")


def _draw_one_curve(ax: Axes, evaluation: Evaluation, curve: _CurveKind, look: Look) -> None:
    """That of the class of interest, or else the mean over the classes."""
    curves = (curve.points(ranking) for _, ranking in evaluation.trial.of_ranking.rankings())
    if evaluation.positive is not None:
        for across, up in curves:
            ax.plot(*_thinned(across, up), **look)
        return
    grid = np.linspace(0, 1, _MOST_POINTS)
    heights = [np.interp(grid, across, up) for across, up in curves]
    if heights:
        ax.plot(grid, np.mean(heights, axis=0), **look)


def _thinned(across: Array, up: Array) -> tuple[Array, Array]:
    """Points at even steps along the curve, so that a million rows make a small picture."""
    if len(across) <= _MOST_POINTS:
        return across, up
    travelled = np.concatenate([[0], np.hypot(np.diff(across), np.diff(up)).cumsum()])
    kept = np.unique(np.searchsorted(travelled, np.linspace(0, travelled[-1], _MOST_POINTS)))
    return across[kept], up[kept]


def _mark_decisions(ax: Axes, evaluation: Evaluation, kind: str) -> None:
    """A dot where the model's own decisions lie."""
    position = evaluation.trial.decision.positive
    if position is None or np.isnan(evaluation.auc):
        return
    effect = evaluation.trial.confusion.flagging(position)
    across, up = {
        "roc": (effect.false_rate, effect.recall),
        "precision_recall": (effect.recall, effect.precision),
        "gains": (effect.flagged, effect.recall),
    }[kind]
    ax.scatter([across], [up], 36, style.ink(), edgecolors="white", zorder=3, clip_on=False)


def _frame_curves(ax: Axes, evaluation: Evaluation, kind: str) -> None:
    """With the line that guessing would give."""
    position = evaluation.trial.decision.positive
    if kind != "precision_recall":
        ax.plot([0, 1], [0, 1], **_DIAGONAL)
    elif position is not None:
        ax.axhline(evaluation.trial.confusion.flagging(position).base_rate, **_DIAGONAL)
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), xlabel=_CURVES[kind].across, ylabel=_CURVES[kind].up)
    _show_percentages(ax)
