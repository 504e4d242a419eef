"""The plots of a fitted model: choosing columns and rows, and handing them to the plot that was asked for."""

from collections.abc import Callable
from typing import Any

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from posteriori.data.formula import column_named_or_at
from posteriori.engine.fitted import FittedModel
from posteriori.inspection.explanation.importance import ranked, ranked_pairs, text_columns
from posteriori.inspection.explanation.wording import class_title, column_title, shorten
from posteriori.inspection.plots import style
from posteriori.inspection.plots.canvas import Canvas, Key, drawing
from posteriori.inspection.plots.discriminant import plot_axes
from posteriori.inspection.plots.distributions import draw_cdf, draw_pdf
from posteriori.inspection.plots.effects import draw_cycle, draw_pair, draw_posterior
from posteriori.inspection.plots.panel import FEW_CLASSES, Panel
from posteriori.inspection.plots.probing import cycles_of
from posteriori.inspection.plots.rankings import draw_words, plot_importance
from posteriori.inspection.plots.rows import plot_boundary, plot_log_odds
from posteriori.inspection.plots.sample import Data, ShownRows, draw_sample, index_of, rows_of
from posteriori.inspection.plots.variables import Numeric, Variable, variable_of
from posteriori.runtime.errors import ParameterError, listing
from posteriori.runtime.records import Name

KINDS = ("pdf", "cdf", "posterior", "pairs", "log_odds", "boundary", "importance", "axes")
_OF_ONE_COLUMN: dict[str, Callable[[Panel, Variable], None]] = {
    "pdf": draw_pdf,
    "cdf": draw_cdf,
    "posterior": draw_posterior,
}
_PANELS = 6  # by default
_BARS = 20
_GIVE_DATA = "Give data, or fit with keep_data=True."


def plot_model(
    model: FittedModel, kind: str, data: Data | None, features: Any, row: Any, **options: Any
) -> Figure:
    if kind not in KINDS:
        raise ParameterError(f"kind must be one of {listing(KINDS)}, not {kind!r}.")
    sample = None if kind == "importance" else _sample(model, data, row)
    with drawing(**options) as canvas:
        match kind:
            case "importance":
                ranking = ranked(model)
                return plot_importance(canvas, ranking, _chosen(model, ranking, features, _BARS))
            case "axes":
                return plot_axes(canvas, model, sample)
            case "boundary":
                return plot_boundary(canvas, model, sample, *_plane(model, features, sample))
            case "pairs":
                return _plot_pairs(canvas, model, features, sample)
            case "log_odds":
                if sample is None:
                    raise ParameterError(f"The log odds are those of rows. {_GIVE_DATA}")
                return plot_log_odds(canvas, model, sample)
            case _:
                return _plot_columns(canvas, model, kind, features, sample)


def _sample(model: FittedModel, data: Data | None, row: Any) -> ShownRows | None:
    if data is not None:
        return draw_sample(model, rows_of(model, data), index_of(data), row)
    if row is not None:
        raise ParameterError(f"There is no data to find row {row!r} in. {_GIVE_DATA}")
    return None


def _plot_columns(
    canvas: Canvas, model: FittedModel, kind: str, features: Any, sample: ShownRows | None
) -> Figure:
    names = _chosen(model, ranked(model), features, len(canvas.given) or _PANELS)
    texts = set(names) & set(text_columns(model))
    height = 4.4 if texts or len(model.classes) > FEW_CLASSES else 3.2
    with_cycles = kind == "posterior" and not canvas.given
    cycles = [cycle for name in names for cycle in cycles_of(model, name)] if with_cycles else []
    axes = canvas.panels(len(names) + len(cycles), height=height)
    for ax, cycle in zip(axes[len(names) :], cycles, strict=True):
        draw_cycle(Panel(ax, model, sample, canvas.line), cycle)
    for ax, name in zip(axes, names, strict=False):
        if name in texts:
            draw_words(ax, model, name)
        elif variable := variable_of(model, name, sample):
            _OF_ONE_COLUMN[kind](Panel(ax, model, sample, canvas.line), variable)
        else:
            ax.set(xticks=[], yticks=[], xlabel=shorten(column_title(name)))
            style.note(ax, "no values to draw: give data that has some")
    keys = canvas.class_keys(model.classes)
    if kind == "posterior" and len(model.classes) == 2:
        keys = [*keys, *_uncertainty_keys(model)]
    return canvas.finish(keys, model.schema.target)


def _uncertainty_keys(model: FittedModel) -> list[Key]:
    assert model.decision.positive is not None
    band = Patch(color=style.colour(model.decision.positive), alpha=0.2, linewidth=0)
    return [(band, "95% interval"), (Line2D([], [], color=style.MUTED, linestyle=":"), "prior")]


def _plot_pairs(canvas: Canvas, model: FittedModel, features: Any, sample: ShownRows | None) -> Figure:
    """The strongest pairs. With ``features``, those that hold the one column named, or two of several."""
    pairs = ranked_pairs(model)
    if features is not None:
        names = set(_chosen(model, ranked(model), features, 0))
        pairs = [pair for pair in pairs if len(names.intersection(pair)) == min(2, len(names))]
    if not pairs:
        which = "" if features is None else " of those columns"
        raise ParameterError(f"The model has no term for a pair{which}. Try kind='boundary'.")
    pairs = pairs[: len(canvas.given) or _PANELS]
    for ax, pair in zip(canvas.panels(len(pairs), 4.6, 3.6), pairs, strict=True):
        across, up = (variable_of(model, name, sample) for name in pair)
        if across and up:
            draw_pair(Panel(ax, model, sample), across, up)
    keys = [
        (Patch(color=style.colour(label)), class_title(name))
        for label, name in enumerate(model.classes.tolist())
    ]
    return canvas.finish(keys, "toward")


def _chosen(model: FittedModel, ranking: pd.Series, features: Any, count: int) -> list[Name]:
    """The columns that were asked for by name or position, or else so many of the most important."""
    if features is None:
        names = ranking.index[:count].tolist()
    else:
        is_one_name = isinstance(features, tuple) and features in model.schema.names
        keys = features if pd.api.types.is_list_like(features) and not is_one_name else [features]
        names = list(dict.fromkeys(column_named_or_at(key, model.schema.names, "features") for key in keys))
    for name in names:
        if name not in ranking.index:
            why = model.left_out.get(name, "it adds no evidence")
            raise ParameterError(f"Column {name!r} is left out of the model: {why}.")
    if not names:
        raise ParameterError("There is no column to draw.")
    return names


def _plane(model: FittedModel, features: Any, sample: ShownRows | None) -> tuple[Variable, Variable]:
    """The two columns of a boundary. By default, numbers come before categories."""
    names = _chosen(model, ranked(model), features, _BARS)
    if features is None:
        names = [name for name in names if name not in text_columns(model)]
    elif len(names) != 2:
        raise ParameterError(f"A boundary is drawn over two columns, but features has {len(names)}.")
    variables = [variable for name in names if (variable := variable_of(model, name, sample))]
    if features is None:
        variables.sort(key=lambda variable: not isinstance(variable, Numeric))
    if len(variables) < 2:
        raise ParameterError("A boundary needs two columns of numbers or categories with known values.")
    return variables[0], variables[1]
