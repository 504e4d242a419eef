"""One row's evidence, as steps from the prior to the prediction."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from posteriori.evidence.shape import IMPOSSIBLE
from posteriori.inspection.explanation.explanation import Explanation
from posteriori.inspection.explanation.importance import check_top
from posteriori.inspection.explanation.wording import class_title, counted, share_text, shorten
from posteriori.inspection.plots import style
from posteriori.inspection.plots.canvas import Canvas
from posteriori.inspection.plots.sample import position_of
from posteriori.inspection.plots.variables import padded
from posteriori.runtime.records import Array


def plot_waterfall(explanation: Explanation, row: Any, top: int, **options: Any) -> Figure:
    check_top(top)
    canvas, at = Canvas(**options), position_of(row, explanation.index, len(explanation))
    winner, rival = (int(side[at]) for side in explanation.contest)
    baseline = np.maximum(explanation.baseline, IMPOSSIBLE)
    terms = explanation.strongest(max(1, len(explanation.terms)), slice(at, at + 1))
    texts, pulls = ["prior", *terms["text"][:top]], [baseline[winner] - baseline[rival], *terms["pull"][:top]]
    if len(terms) > top:
        texts.append(counted(len(terms) - top, "other term"))
        pulls.append(terms["pull"][top:].sum())
    colours = [style.colour(winner if pull > 0 else rival) for pull in pulls[1:]]

    ax = canvas.panel(5.2 + 0.07 * min(44, max(map(len, texts))), 1.6 + 0.32 * len(texts))
    _draw_steps(ax, np.array(pulls), [style.MUTED, *colours, style.INK])
    ax.axvline(0, **{"color": style.FAINT, "linewidth": 1, "zorder": 0, **canvas.line})
    style.name_ticks(ax.yaxis, [*texts, "total"], 44)
    names = {side: shorten(class_title(explanation.classes.tolist()[side]), 22) for side in (winner, rival)}
    confidence = share_text(explanation.proba[at, winner])
    ax.set_title(f"Row {shorten(explanation.index[at], 20)}: {names[winner]} ({confidence})")
    ax.set_xlabel(f"log odds of {names[winner]} against {names[rival]}")
    return canvas.finish([(Patch(color=style.colour(side)), name) for side, name in names.items()], "toward")


def _draw_steps(ax: Axes, pulls: Array, colours: list[str]) -> None:
    """Each bar starts where the one above ends, and the last is their total."""
    ends = np.cumsum(pulls)
    widths, lefts, y = np.append(pulls, ends[-1]), np.append(ends - pulls, 0), np.arange(len(pulls) + 1)
    ax.barh(y, widths, 0.66, lefts, color=colours)
    ax.vlines(ends, y[:-1] - 0.33, y[1:] + 0.33, style.MUTED, linewidth=0.7)
    for place, width, right in zip(y, widths, np.maximum(lefts, lefts + widths), strict=True):
        text = f"{width:+.2f}" if abs(width) < 1000 else f"{width:+.3g}"
        ax.annotate(text, (right, place), (4, 0), textcoords="offset points", va="center", size=8)
    low, high = padded((min(0, ends.min()), max(0, ends.max())), 0.03)
    ax.set(xlim=(low, high + 0.14 * (high - low)), ylim=(len(y) - 0.4, -0.6))
    style.number_ticks(ax.xaxis, (low, high))
