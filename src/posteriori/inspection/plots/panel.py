"""What the panels about one column have in common."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from matplotlib.axes import Axes

from posteriori.engine.fitted import FittedModel
from posteriori.inspection.explanation.wording import counted
from posteriori.inspection.plots import style
from posteriori.inspection.plots.sample import ShownRows
from posteriori.inspection.plots.variables import Nominal, Variable, marked_value, outside
from posteriori.runtime.records import Array

FEW_CLASSES = 8  # more cannot be told apart as bars side by side
MOST_CURVES = 24  # as many as a legend names; the curves of more classes would only hide each other


@dataclass(frozen=True)
class Panel:
    ax: Axes
    model: FittedModel
    sample: ShownRows | None
    line: Mapping[str, Any] = field(default_factory=dict)  # the caller's style

    @property
    def has_few_classes(self) -> bool:
        return len(self.model.classes) <= FEW_CLASSES

    def curve(self, x: Array, heights: Array, label: int) -> None:
        look = {"label": str(self.model.classes.item(label)), **style.line(label), **self.line}
        self.ax.plot(x, heights, **look)

    def curves(self, x: Array, heights: Array) -> None:
        """One for each class, from heights of shape (x, classes)."""
        for label, of_class in enumerate(heights.T[:MOST_CURVES]):
            self.curve(x, of_class, label)
        if heights.shape[1] > MOST_CURVES:
            style.note(self.ax, f"only the first {MOST_CURVES} classes are drawn")

    def frame(self, variable: Variable, ylabel: str) -> None:
        """Name the axes, mark the chosen row, and say what is not shown."""
        variable.label(self.ax.xaxis)
        self.ax.set_ylabel(ylabel)
        if self.sample is not None and self.sample.marked is not None:
            position, caption = marked_value(variable, self.sample.marked)
            self.ax.axvline(position, color=style.ink(), linestyle="--", linewidth=1.2, gid="marked")
            style.note(self.ax, caption)
        if isinstance(variable, Nominal):
            if variable.hidden:
                style.note(self.ax, f"{counted(variable.hidden, 'rarer value')} not shown")
        elif self.sample is not None:
            beyond = outside(variable.positions(self.sample.table), variable.span).sum()
            if beyond:
                style.note(self.ax, f"{counted(beyond, 'row')} beyond the axis")
