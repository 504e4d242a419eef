"""The plots of an evaluation: confusion, calibration and ROC."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from sklearn.metrics import roc_curve

from posteriori.inspection.evaluation.evaluation import Evaluation
from posteriori.inspection.explanation.wording import amount_text, share_text
from posteriori.inspection.plots import style
from posteriori.inspection.plots.canvas import Canvas, drawing
from posteriori.runtime.errors import ParameterError, listing

_MOST_CLASSES = 25
_SHADES = LinearSegmentedColormap.from_list("shades", ["white", style.BLUE])


def plot_evaluation(evaluation: Evaluation, kind: str | None, **options: Any) -> Figure:
    with drawing(**options) as canvas:
        return _plot(canvas, evaluation, kind)


def _plot(canvas: Canvas, evaluation: Evaluation, kind: str | None) -> Figure:
    drawers = {"confusion": draw_confusion, "calibration": draw_calibration, "roc": draw_roc}
    if kind is not None and kind not in drawers:
        raise ParameterError(f"kind must be one of {listing(drawers)}, not {kind!r}.")
    kinds = list(drawers) if kind is None else [kind]
    side = 4.2 + ("confusion" in kinds) * 0.16 * max(0, min(len(evaluation.classes), _MOST_CLASSES) - 4)
    for ax, own in zip(canvas.panels(len(kinds), side + 0.2, side), kinds, strict=True):
        drawers[own](ax, evaluation, canvas.line)
    several_curves = "roc" in kinds and len(evaluation.classes) > 2
    return canvas.finish(canvas.class_keys(evaluation.classes) if several_curves else [])


def commonest_confusion(evaluation: Evaluation) -> pd.DataFrame:
    """The confusion table, cut down to the commonest true labels if there are many."""
    table = evaluation.confusion
    kept = np.sort(np.argsort(-table.to_numpy().sum(axis=1), kind="stable")[:_MOST_CLASSES])
    return table.iloc[kept, kept[kept < table.shape[1]]]


def draw_confusion(ax: Axes, evaluation: Evaluation, line: Mapping[str, Any]) -> None:
    """Shaded by the share of each true class, so that rare classes show."""
    table = commonest_confusion(evaluation)
    counts = table.to_numpy()
    shares = counts / counts.sum(axis=1, keepdims=True).clip(1e-300)
    ax.imshow(shares, cmap=_SHADES, vmin=0, vmax=1, aspect="auto")
    small = len(counts) <= 8
    for true, said in np.argwhere((counts > 0) | small):
        ink = "white" if shares[true, said] > 0.6 else style.INK
        text = amount_text(counts[true, said].item())
        ax.text(said, true, text, ha="center", va="center", size=10 if small else 7, color=ink)
    style.name_ticks(ax.xaxis, table.columns, 18)
    style.name_ticks(ax.yaxis, table.index, 18)
    cut = f", {len(table)} commonest classes" * (len(table) < len(evaluation.confusion))
    ax.set(xlabel="predicted", ylabel="true", title=f"Accuracy {share_text(evaluation.accuracy)}{cut}")


def draw_calibration(ax: Axes, evaluation: Evaluation, line: Mapping[str, Any]) -> None:
    """The area of each dot grows with the rows in its range."""
    table = evaluation.calibration
    ax.plot(table["confidence"], table["right"], **{**style.line(0), **line})
    sizes = 10 + 150 * table["weight"] / table["weight"].max()
    ax.scatter(table["confidence"], table["right"], sizes, line.get("color", style.BLUE), clip_on=False)
    _unit_square(
        ax, "stated probability", "share right", f"Calibration error {evaluation.calibration_error:.3f}"
    )


def draw_roc(ax: Axes, evaluation: Evaluation, line: Mapping[str, Any]) -> None:
    """With more than two classes, each against the rest."""
    rows, count = evaluation.scored, len(evaluation.classes)
    for label in [1] if count == 2 else range(count):
        if (own := rows.truth == label).any() and not own.all():
            false, true, _ = roc_curve(own, rows.proba[:, label], sample_weight=rows.weight)
            ax.plot(false, true, **{**style.line(label), **line})
    title = "ROC needs two classes" if np.isnan(evaluation.auc) else f"ROC, area {evaluation.auc:.3f}"
    _unit_square(ax, "false positive rate", "true positive rate", title)


def _unit_square(ax: Axes, xlabel: str, ylabel: str, title: str) -> None:
    ax.plot([0, 1], [0, 1], color=style.FAINT, linestyle="--", linewidth=1, zorder=0)
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), xlabel=xlabel, ylabel=ylabel, title=title)
