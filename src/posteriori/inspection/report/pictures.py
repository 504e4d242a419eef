"""The report's figures, as data addresses. Names stay in the page, where any script can be shown and searched."""

import warnings
from base64 import b64encode
from io import BytesIO
from typing import NamedTuple

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from posteriori.engine.fitted import FittedModel
from posteriori.evidence.shape import CycleEvidence
from posteriori.inspection.evaluation.evaluation import Evaluation
from posteriori.inspection.plots import style
from posteriori.inspection.plots.distributions import draw_pdf
from posteriori.inspection.plots.effects import draw_cycle, draw_evidence, draw_pair
from posteriori.inspection.plots.panel import Panel
from posteriori.inspection.plots.quality import draw_quality
from posteriori.inspection.plots.sample import ShownRows
from posteriori.inspection.plots.variables import Numeric, Variable

# Margins are fixed, since working them out would double the time that a figure takes.
_LEFT, _WIDTH = 0.18, 0.78


class Picture(NamedTuple):
    address: str
    notes: list[str]


@style.house_style()
def column_picture(model: FittedModel, variable: Numeric, sample: ShownRows | None) -> Picture:
    figure = Figure((4.2, 3.0))
    above, below = figure.add_axes((_LEFT, 0.44, _WIDTH, 0.54)), figure.add_axes((_LEFT, 0.13, _WIDTH, 0.27))
    draw_evidence(Panel(above, model, sample), variable)
    draw_pdf(Panel(below, model, sample), variable)
    above.set(xlim=variable.span, xticks=[])
    below.set(xlabel="", yticks=[])
    for ax in (above, below):
        ax.yaxis.set_label_coords(-0.18, 0.5)
    return _with_notes(figure, below)


@style.house_style()
def cycle_picture(model: FittedModel, cycle: CycleEvidence) -> Picture:
    figure = Figure((4.2, 3.0))
    ax = figure.add_axes((_LEFT, 0.2, _WIDTH, 0.78))
    draw_cycle(Panel(ax, model, None), cycle)
    ax.set_xlabel("")
    return _with_notes(figure, ax)


@style.house_style()
def pair_picture(model: FittedModel, across: Variable, up: Variable) -> Picture:
    """Its axes must name categories, so its margins are worked out, and the browser's fonts draw its text."""
    figure = Figure((4.2, 3.2), layout="constrained")
    ax = figure.add_subplot()
    draw_pair(Panel(ax, model, None), across, up)
    for axis in (ax.xaxis, ax.yaxis):
        axis.label.set_parse_math(False)
    with matplotlib.rc_context({"svg.fonttype": "none"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        return _with_notes(figure, ax)


def _with_notes(figure: Figure, ax: Axes) -> Picture:
    """The notes on the axes move into the page."""
    notes = style.notes_of(ax)
    for note in notes:
        note.remove()
    return Picture(_address(figure), [note.get_text() for note in notes])


@style.house_style()
def quality_picture(evaluation: Evaluation, kind: str) -> str:
    figure = Figure((4.2, 3.0) if kind == "calibration" else (3.4, 3.2))
    ax = figure.add_axes((0.17, 0.15, 0.78, 0.82) if kind == "calibration" else (0.2, 0.14, 0.75, 0.84))
    draw_quality(ax, evaluation, kind, {})
    ax.set_title("")  # the page gives the figures and names the class
    return _with_notes(figure, ax).address


def _address(figure: Figure) -> str:
    for ax in figure.axes:
        style.dress(ax)
    figure.savefig(svg := BytesIO(), format="svg", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{b64encode(svg.getvalue()).decode()}"
