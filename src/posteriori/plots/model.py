"""The plots of a fitted model: choosing columns and rows, and handing them to the plot that was asked for."""

from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from posteriori.data.formula import column_named_or_at
from posteriori.explanation.facts import left_out
from posteriori.explanation.importance import ranked, text_columns
from posteriori.explanation.wording import column_title, shorten
from posteriori.models.classifier import Classifier
from posteriori.models.fit import Fit
from posteriori.plots import style
from posteriori.plots.canvas import Canvas
from posteriori.plots.columns import FEW_CLASSES, Panel
from posteriori.plots.rankings import draw_words, plot_importance
from posteriori.plots.rows import plot_axes, plot_boundary, plot_log_odds
from posteriori.plots.sample import Data, Sample, draw_sample, index_of, rows_of
from posteriori.plots.variables import Numeric, Variable, variable_of
from posteriori.runtime.errors import ParameterError, listing
from posteriori.runtime.records import Name

KINDS = ("pdf", "cdf", "posterior", "log_odds", "boundary", "importance", "axes")
_PANELS = 6
_BARS = 20
_GIVE_DATA = "Give data, or fit with keep_data=True."


def plot_model(
    model: Classifier, kind: str, data: Data | None, features: Any, row: Any, **options: Any
) -> Figure:
    if kind not in KINDS:
        raise ParameterError(f"kind must be one of {listing(KINDS)}, not {kind!r}.")
    fit, canvas = model._fit, Canvas(**options)
    if kind == "importance":
        ranking = ranked(fit)
        return plot_importance(canvas, ranking, _chosen(fit, ranking, features, _BARS))
    if data is None and row is not None:
        raise ParameterError(f"There is no data to find row {row!r} in. {_GIVE_DATA}")
    sample = None if data is None else draw_sample(model, rows_of(model, data), index_of(data), row)
    if kind == "axes":
        return plot_axes(canvas, fit, sample)
    if kind == "boundary":
        return plot_boundary(canvas, fit, model.threshold_, sample, *_plane(fit, features, sample))
    if kind != "log_odds":
        names = _chosen(fit, ranked(fit), features, len(canvas.given) or _PANELS)
        return _plot_columns(canvas, fit, kind, names, sample)
    if sample is None:
        raise ParameterError(f"The log odds are those of rows. {_GIVE_DATA}")
    return plot_log_odds(canvas, fit, model.threshold_, sample)


def _plot_columns(canvas: Canvas, fit: Fit, kind: str, names: list[Name], sample: Sample | None) -> Figure:
    has_words = not set(names).isdisjoint(text_columns(fit))
    height = 4.4 if has_words or len(fit.scorer.classes) > FEW_CLASSES else 3.2
    for ax, name in zip(canvas.panels(len(names), height=height), names, strict=True):
        if name in text_columns(fit):
            draw_words(ax, fit, name)
        elif variable := variable_of(fit, name, sample):
            getattr(Panel(ax, fit, sample, canvas.line), kind)(variable)
        else:
            ax.set(xticks=[], yticks=[], xlabel=shorten(column_title(name)))
            style.note(ax, "no values to draw: give data that has some")
    return canvas.finish(canvas.class_keys(fit.scorer.classes), fit.schema.target)


def _chosen(fit: Fit, ranking: pd.Series, features: Any, usual: int) -> list[Name]:
    """The columns that were asked for by name or position, or else the most important."""
    if features is None:
        names = ranking.index[:usual].tolist()
    else:
        several = pd.api.types.is_list_like(features) and not isinstance(features, tuple)
        several = several or (isinstance(features, tuple) and features not in fit.schema.names)
        keys = features if several else [features]
        names = list(dict.fromkeys(column_named_or_at(key, fit.schema.names, "features") for key in keys))
    for name in names:
        if name not in ranking.index:
            why = left_out(fit).get(name, "it adds no evidence")
            raise ParameterError(f"Column {name!r} is left out of the model: {why}.")
    if not names:
        raise ParameterError("There is no column to draw.")
    return names


def _plane(fit: Fit, features: Any, sample: Sample | None) -> tuple[Variable, Variable]:
    """The two columns of a boundary. By default, numbers come before categories."""
    names = _chosen(fit, ranked(fit), features, _BARS)
    if features is None:
        names = [name for name in names if name not in text_columns(fit)]
    elif len(names) != 2:
        raise ParameterError(f"A boundary is drawn over two columns, but features has {len(names)}.")
    variables = [variable for name in names if (variable := variable_of(fit, name, sample))]
    if features is None:
        variables.sort(key=lambda variable: not isinstance(variable, Numeric))
    if len(variables) < 2:
        raise ParameterError("A boundary needs two columns of numbers or categories with known values.")
    return variables[0], variables[1]
