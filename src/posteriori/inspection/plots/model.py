"""The plots of a fitted model: choosing columns and rows, and handing them to the plot that was asked for."""

from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from posteriori.data.formula import column_named_or_at
from posteriori.engine.fitted import FittedModel
from posteriori.inspection.explanation.importance import ranked, text_columns
from posteriori.inspection.explanation.wording import column_title, shorten
from posteriori.inspection.plots import style
from posteriori.inspection.plots.canvas import Canvas
from posteriori.inspection.plots.columns import FEW_CLASSES, Panel
from posteriori.inspection.plots.rankings import draw_words, plot_importance
from posteriori.inspection.plots.rows import plot_axes, plot_boundary, plot_log_odds
from posteriori.inspection.plots.sample import Data, Sample, draw_sample, index_of, rows_of
from posteriori.inspection.plots.variables import Numeric, Variable, variable_of
from posteriori.runtime.errors import ParameterError, listing
from posteriori.runtime.records import Name

KINDS = ("pdf", "cdf", "posterior", "log_odds", "boundary", "importance", "axes")
_PANELS = 6
_BARS = 20
_GIVE_DATA = "Give data, or fit with keep_data=True."


def plot_model(
    model: FittedModel, kind: str, data: Data | None, features: Any, row: Any, **options: Any
) -> Figure:
    if kind not in KINDS:
        raise ParameterError(f"kind must be one of {listing(KINDS)}, not {kind!r}.")
    canvas = Canvas(**options)
    if kind == "importance":
        ranking = ranked(model)
        return plot_importance(canvas, ranking, _chosen(model, ranking, features, _BARS))
    if data is None and row is not None:
        raise ParameterError(f"There is no data to find row {row!r} in. {_GIVE_DATA}")
    sample = None if data is None else draw_sample(model, rows_of(model, data), index_of(data), row)
    if kind == "axes":
        return plot_axes(canvas, model, sample)
    if kind == "boundary":
        return plot_boundary(canvas, model, model.decision, sample, *_plane(model, features, sample))
    if kind != "log_odds":
        names = _chosen(model, ranked(model), features, len(canvas.given) or _PANELS)
        return _plot_columns(canvas, model, kind, names, sample)
    if sample is None:
        raise ParameterError(f"The log odds are those of rows. {_GIVE_DATA}")
    return plot_log_odds(canvas, model, model.decision, sample)


def _plot_columns(
    canvas: Canvas, model: FittedModel, kind: str, names: list[Name], sample: Sample | None
) -> Figure:
    has_words = not set(names).isdisjoint(text_columns(model))
    height = 4.4 if has_words or len(model.scorer.classes) > FEW_CLASSES else 3.2
    for ax, name in zip(canvas.panels(len(names), height=height), names, strict=True):
        if name in text_columns(model):
            draw_words(ax, model, name)
        elif variable := variable_of(model, name, sample):
            getattr(Panel(ax, model, sample, canvas.line), kind)(variable)
        else:
            ax.set(xticks=[], yticks=[], xlabel=shorten(column_title(name)))
            style.note(ax, "no values to draw: give data that has some")
    return canvas.finish(canvas.class_keys(model.scorer.classes), model.schema.target)


def _chosen(model: FittedModel, ranking: pd.Series, features: Any, usual: int) -> list[Name]:
    """The columns that were asked for by name or position, or else the most important."""
    if features is None:
        names = ranking.index[:usual].tolist()
    else:
        several = pd.api.types.is_list_like(features) and not isinstance(features, tuple)
        several = several or (isinstance(features, tuple) and features not in model.schema.names)
        keys = features if several else [features]
        names = list(dict.fromkeys(column_named_or_at(key, model.schema.names, "features") for key in keys))
    for name in names:
        if name not in ranking.index:
            why = model.left_out.get(name, "it adds no evidence")
            raise ParameterError(f"Column {name!r} is left out of the model: {why}.")
    if not names:
        raise ParameterError("There is no column to draw.")
    return names


def _plane(model: FittedModel, features: Any, sample: Sample | None) -> tuple[Variable, Variable]:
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
