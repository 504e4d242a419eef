"""Rows as points: scattering them by class, setting them in strips, and ringing the chosen one."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from posteriori.data.sampling import priorities
from posteriori.engine.fitted import FittedModel
from posteriori.evidence.marginals import Span
from posteriori.inspection.explanation.wording import counted
from posteriori.inspection.plots import style
from posteriori.inspection.plots.canvas import Key
from posteriori.inspection.plots.sample import ShownRows
from posteriori.inspection.plots.variables import outside, row_title
from posteriori.runtime.records import Array

MOST_POINTS = 3000  # more would only hide each other
MOST_STRIPS = 40  # that are named
_STRIP_HEIGHT = 0.7

Placing = Callable[[ShownRows], tuple[Array, Array]]  # where rows lie, across and up


def strips(model: FittedModel, sample: ShownRows) -> Array:
    """Each row's true class or, if that is not known, the predicted one."""
    return np.where(sample.truth < 0, model.scorer.choose(sample.table, model.decision), sample.truth)


def jitter(sample: ShownRows, seed: int = 0) -> Array:
    """It depends on the row alone, so that a ring lands on its row's point."""
    row_numbers = np.floor(2**50 * sample.priority)
    return _STRIP_HEIGHT * (priorities(row_numbers, seed) - 0.5)


def name_strips(ax: Axes, classes: Array) -> None:
    if len(classes) <= MOST_STRIPS:
        style.name_ticks(ax.yaxis, classes.tolist(), 28)
    ax.set_ylim(-0.6, len(classes) - 0.4)


def scatter(ax: Axes, sample: ShownRows, place: Placing, across: Span, up: Span) -> None:
    x, y = place(sample)
    is_shown = sample.fair(MOST_POINTS)
    size = 18 if is_shown.sum() < MOST_POINTS / 3 else 9
    commonest_first = sorted(
        sample.by_class(), key=lambda group: -len(group[1])
    )  # so rare classes lie on top
    for label, rows in commonest_first:
        shown, marker = rows[is_shown[rows]], "o" if label < 0 else style.marker(label)
        ax.scatter(x[shown], y[shown], size, style.colour(label), marker=marker, edgecolors="white", lw=0.3)
    annotate(ax, sample, place, across, up)
    beyond = int((is_shown & (outside(x, across) | outside(y, up))).sum())
    if beyond:
        style.note(ax, f"{counted(beyond, 'row')} beyond the axes")


def annotate(ax: Axes, sample: ShownRows, place: Placing, across: Span, up: Span) -> None:
    """Ring the chosen row, and say so if only some rows are drawn."""
    if sample.marked is not None:
        x, y = place(sample.marked)
        ring: dict[str, Any] = {"ms": 13, "mfc": "none", "mec": style.ink(), "mew": 1.5}
        ax.plot(x.clip(*across), y.clip(*up), "o", clip_on=False, gid="marked", **ring)
        remark = "has a missing value" if np.isnan(x + y)[0] else "is ringed"
        style.note(ax, f"{row_title(sample.marked)} {remark}")
    count = sample.fair(MOST_POINTS).sum()
    if count < sample.total:
        style.note(ax, f"a random {count:,} of {sample.total:,} rows")


def point_keys(model: FittedModel) -> list[Key]:
    return [
        (Line2D([], [], linestyle="", marker=style.marker(label), color=style.colour(label)), name)
        for label, name in enumerate(model.classes.tolist())
    ]
