"""Where a plot is drawn: the caller's axes or a new figure, with the caller's labels and line style."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from io import BytesIO
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.cbook import normalize_kwargs
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from posteriori.inspection.explanation.wording import shorten
from posteriori.inspection.plots import style
from posteriori.runtime.errors import ParameterError, listing
from posteriori.runtime.records import Array

_AXES_SETTINGS = ("title", "xlabel", "ylabel", "xlim", "ylim")
_MOST_IN_LEGEND = 24
_LEGEND_ROW = 0.2  # inches
CHARACTER_WIDTH = 0.07  # inches, in the size of tick labels

Key = tuple[Artist, object]  # a legend's sample and its name


class StyledFigure(Figure):
    """Some settings are read only when a figure is drawn or saved, so this one keeps its style then too."""

    def draw(self, renderer: Any) -> None:
        with style.house_style():
            super().draw(renderer)

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with style.house_style():
            super().savefig(*arguments, **options)

    def _repr_png_(self) -> bytes:
        """Notebooks show plain figures only once pyplot has been used. This one shows itself."""
        png = BytesIO()
        self.savefig(png, format="png")
        return png.getvalue()


@contextmanager
def drawing(**options: Any) -> Iterator["Canvas"]:
    """A canvas with the caller's options, in the house style for as long as it is drawn on."""
    canvas = Canvas(**options)
    with style.house_style(on_dark=any(map(style.is_dark, canvas.given))):
        yield canvas


class Canvas:
    """A plot asks it for panels, draws on them, and returns ``finish()``."""

    def __init__(self, ax: Any = None, figsize: Any = None, **options: Any) -> None:
        self.given: list[Axes] = [] if ax is None else list(np.ravel(ax))
        self.figsize = figsize
        self.settings = {name: options.pop(name) for name in _AXES_SETTINGS if name in options}
        self.line = normalize_kwargs(options, Line2D)
        if unknown := [name for name in self.line if not hasattr(Line2D, f"set_{name}")]:
            raise ParameterError(
                f"A plot has no option {listing(unknown)}. It takes ax, figsize, {', '.join(_AXES_SETTINGS)} "
                "and the properties of matplotlib's lines."
            )

    def panels(self, count: int, width: float = 4.2, height: float = 3.2) -> list[Axes]:
        if 0 < len(self.given) < count:
            raise ParameterError(f"This plot has {count} panels, so ax must be a list of {count} axes.")
        self.axes = self.given[:count]
        if not self.given:
            across = 2 if count == 4 else min(count, 3)
            down = -(-count // across)
            size = (max(6.0, across * width), max(3.8 if count == 1 else 0, down * height))
            figure = StyledFigure(self.figsize or size, layout="constrained")
            self.axes = [figure.add_subplot(down, across, panel + 1) for panel in range(count)]
        for ax in self.axes:
            style.dress(ax)
        return self.axes

    def panel(self, width: float = 6.0, height: float = 4.2) -> Axes:
        return self.panels(1, width, height)[0]

    def class_keys(self, classes: Array) -> list[Key]:
        return [
            (Line2D([], [], **style.line(label) | self.line), name)
            for label, name in enumerate(classes.tolist())
        ]

    def finish(self, keys: Sequence[Key] = (), title: object = None) -> Figure:
        """Apply the caller's labels, add the legend, and keep every ``$`` from being read as mathematics."""
        figure: Any = self.axes[0].figure.figure  # the axes may be in a subfigure
        settings = dict(self.settings)
        if "title" in settings and len(self.axes) > 1 and not self.given:
            figure.suptitle(settings.pop("title"), parse_math=False)
        for ax in self.axes:
            ax.set(**settings)
            clearance = 6 + style.NOTE_HEIGHT * len(style.notes_of(ax))
            ax.set_title(ax.get_title(), size=11, color=style.ink(), pad=clearance)
            for text in (ax.title, ax.xaxis.label, ax.yaxis.label, *ax.texts):
                text.set_parse_math(False)
        if keys:
            self._add_legend(figure, keys, title)
        return figure

    def _add_legend(self, figure: Figure, keys: Sequence[Key], title: object) -> None:
        if len(keys) > _MOST_IN_LEGEND:
            rest = (Line2D([], [], linestyle=""), f"and {len(keys) - _MOST_IN_LEGEND + 1:,} more")
            keys = [*keys[: _MOST_IN_LEGEND - 1], rest]
        handles, names = [handle for handle, _ in keys], [shorten(name, 28) for _, name in keys]
        look: Mapping[str, Any] = {
            "title": None if title is None else shorten(title, 28),
            "frameon": False,
            "fontsize": 9,
            "title_fontsize": 9,
            "alignment": "left",
        }
        if self.given:
            legend = self.axes[-1].legend(handles, names, ncols=1 + len(keys) // 11, **look)
        else:
            legend = figure.legend(handles, names, loc="outside right center", **look)
            if not self.figsize:
                width, height = figure.get_size_inches()
                width += 0.6 + CHARACTER_WIDTH * max(map(len, names))
                figure.set_size_inches(width, max(height, _LEGEND_ROW * (len(keys) + 2)))
        for text in (*legend.get_texts(), legend.get_title()):
            text.set_parse_math(False)
