"""The report's figures, as data addresses. Names stay in the page, where any script can be shown and searched."""

from base64 import b64encode
from collections.abc import Callable
from io import BytesIO
from typing import Any, NamedTuple

from matplotlib.figure import Figure

from posteriori.engine.fitted import FittedModel
from posteriori.inspection.evaluation.evaluation import Evaluation
from posteriori.inspection.plots import style
from posteriori.inspection.plots.columns import Panel
from posteriori.inspection.plots.sample import Sample
from posteriori.inspection.plots.variables import Numeric

# Margins are fixed, since working them out would double the time that a figure takes.
_LEFT, _WIDTH = 0.18, 0.78


class Picture(NamedTuple):
    address: str
    notes: list[str]


def column_picture(fit: FittedModel, variable: Numeric, sample: Sample | None) -> Picture:
    figure = Figure((4.2, 3.0))
    above, below = figure.add_axes((_LEFT, 0.44, _WIDTH, 0.54)), figure.add_axes((_LEFT, 0.13, _WIDTH, 0.27))
    Panel(above, fit, sample).evidence(variable)
    Panel(below, fit, sample).pdf(variable)
    above.set(xlim=variable.span, xticks=[])
    below.set(xlabel="", yticks=[])
    for ax in (above, below):
        ax.yaxis.set_label_coords(-0.18, 0.5)
    notes = style.notes_of(below)
    for note in notes:
        note.remove()
    return Picture(_address(figure), [note.get_text() for note in notes])


def quality_picture(draw: Callable[[Any, Evaluation, Any], None], evaluation: Evaluation) -> str:
    figure = Figure((4.2, 3.4))
    draw(ax := figure.add_axes((_LEFT, 0.14, _WIDTH, 0.83)), evaluation, {})
    ax.set_title("")
    return _address(figure)


def _address(figure: Figure) -> str:
    for ax in figure.axes:
        style.dress(ax)
    figure.savefig(svg := BytesIO(), format="svg", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{b64encode(svg.getvalue()).decode()}"
