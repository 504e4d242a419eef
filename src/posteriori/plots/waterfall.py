"""One row's evidence, as steps from the prior to the prediction."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from posteriori.explanation.explanation import Explanation
from posteriori.plots import style
from posteriori.plots.canvas import Canvas
from posteriori.plots.sample import position_of
from posteriori.plots.variables import padded
from posteriori.runtime.errors import ParameterError


def plot_waterfall(explanation: Explanation, row: Any, top: int, **options: Any) -> Figure:
    if top < 1:
        raise ParameterError(f"top must be at least 1, not {top!r}.")
    canvas, at = Canvas(**options), position_of(row, explanation._index, len(explanation))
    winner, rival = (int(side[at]) for side in explanation._contest)
    terms = explanation.strongest(len(explanation.terms), slice(at, at + 1))
    steps = [("prior", explanation.baseline[winner] - explanation.baseline[rival])]
    steps += zip(terms["text"][:top], terms["pull"][:top], strict=True)
    if len(terms) > top:
        steps.append((f"{len(terms) - top:,} other term(s)", terms["pull"][top:].sum()))
    pulls = np.array([pull for _, pull in steps])
    ends = np.cumsum(pulls)
    widths, lefts = np.append(pulls, ends[-1]), np.append(ends - pulls, 0)
    colours = [style.MUTED, *(style.colour(winner if pull > 0 else rival) for pull in pulls[1:]), style.INK]

    ax, y = canvas.panel(7.2, 1.3 + 0.32 * len(widths)), np.arange(len(widths))
    ax.barh(y, widths, 0.66, lefts, color=colours)
    ax.vlines(ends, y[:-1] - 0.33, y[1:] + 0.33, style.MUTED, linewidth=0.7)
    ax.axvline(0, **{"color": style.FAINT, "linewidth": 1, "zorder": 0, **canvas.line})
    for place, width, right in zip(y, widths, np.maximum(lefts, lefts + widths), strict=True):
        ax.annotate(f"{width:+.3g}", (right, place), (4, 0), textcoords="offset points", va="center", size=8)
    style.name_ticks(ax.yaxis, [*(text for text, _ in steps), "total"], 40)
    low, high = padded((min(0, ends.min()), max(0, ends.max())), 0.03)
    names = [style.shorten(explanation.classes[side], 22) for side in (winner, rival)]
    ax.set(
        xlim=(low, high + 0.14 * (high - low)),
        ylim=(len(y) - 0.4, -0.6),
        xlabel=f"log odds of {names[0]} against {names[1]}",
        title=f"Row {style.shorten(explanation._index[at], 20)}: {names[0]}, {explanation.proba[at, winner]:.1%}",
    )
    keys = [
        (Patch(color=style.colour(side)), name) for side, name in zip((winner, rival), names, strict=True)
    ]
    return canvas.finish(keys, "toward")
