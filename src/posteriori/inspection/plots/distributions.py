"""The panels that show how one column is distributed in each class: the model's curves, over the data."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from posteriori.inspection.plots import style
from posteriori.inspection.plots.panel import MOST_CURVES, Panel
from posteriori.inspection.plots.variables import Nominal, Numeric, Variable
from posteriori.runtime.records import Array

_TALLEST = (
    5  # times the typical class's peak; a nearly constant class has a spike, which must not flatten the rest
)
_GROUP_WIDTH = 0.8  # of the bars of one category, side by side


class _Group(NamedTuple):
    """The known values of one class in the data."""

    label: int
    positions: Array
    shares: Array  # the rows' weights, which add up to 1


def draw_pdf(panel: Panel, variable: Variable) -> None:
    if isinstance(variable, Nominal):
        _draw_shares(panel, variable)
        return
    peaks = _draw_histograms(panel, variable)
    if variable.marginal.pdf is not None:
        x = variable.fine_grid()
        heights = variable.marginal.pdf(x)
        panel.curves(x, heights)
        peaks += heights[:, :MOST_CURVES].max(axis=0).tolist()
    peaks = [peak for peak in peaks if peak > 0]
    if peaks:
        typical = float(np.quantile(peaks, 0.5, method="lower"))
        panel.ax.set_ylim(0, 1.05 * min(max(peaks), _TALLEST * typical))
    _frame(panel, variable, "density")


def draw_cdf(panel: Panel, variable: Variable) -> None:
    if isinstance(variable, Nominal):
        _draw_shares(panel, variable)
        return
    for label, positions, shares in _groups(panel, variable)[:MOST_CURVES]:
        order = np.argsort(positions)
        x = np.clip([-np.inf, *positions[order], np.inf], *variable.span)
        below = [0, *np.cumsum(shares[order]), 1]
        panel.ax.step(x, below, where="post", color=style.colour(label), linewidth=1, alpha=0.55)
    if variable.marginal.cdf is not None:
        x = variable.fine_grid()
        panel.curves(x, variable.marginal.cdf(x))
    panel.ax.set_ylim(-0.02, 1.02)
    _frame(panel, variable, "cumulative probability")


def _frame(panel: Panel, variable: Variable, ylabel: str) -> None:
    panel.frame(variable, ylabel)
    if not variable.marginal.is_fitted:
        style.note(panel.ax, "the model has no distribution of this column")


def _groups(panel: Panel, variable: Variable) -> list[_Group]:
    if panel.sample is None:
        return []
    positions, groups = variable.positions(panel.sample.table), []
    for label, rows in panel.sample.by_class():
        known = rows[~np.isnan(positions[rows])]
        if len(known):
            weights = panel.sample.weights[known]
            groups.append(_Group(label, positions[known], weights / weights.sum()))
    return groups


def _draw_histograms(panel: Panel, variable: Numeric) -> list[float]:
    """Returns the height of each."""
    groups = [group for group in _groups(panel, variable) if group.label < MOST_CURVES]
    peaks = []
    if not groups:
        return []
    edges, alpha = _bin_edges(variable, groups), 0.25 if panel.has_few_classes else 0.08
    for label, positions, shares in groups:
        heights = np.histogram(positions, edges, weights=shares)[0] / np.diff(edges)
        panel.ax.stairs(heights, edges, fill=True, color=style.colour(label), alpha=alpha, linewidth=0)
        peaks.append(float(heights.max()))
    return peaks


def _bin_edges(variable: Numeric, groups: list[_Group]) -> Array:
    values = np.concatenate([group.positions for group in groups])
    low, high = variable.span
    bins = np.clip(2 * np.sqrt(len(values) / len(groups)), 10, 40)
    width = (high - low) / bins
    if (values == np.round(values)).all():  # bins that hold unequal numbers of integers would be jagged
        low, width = np.floor(low) - 0.5, max(1, round(width))
    return low + width * np.arange(np.ceil((high - low) / width) + 1)


def _draw_shares(panel: Panel, variable: Nominal) -> None:
    model_shares, count = variable.marginal.shares, len(variable.shown)
    fitted = {} if model_shares is None else dict(enumerate(model_shares[variable.shown].T))
    found = {}
    for label, positions, shares in _groups(panel, variable):
        cells = positions.clip(0, count).astype(
            int
        )  # the values that are not shown share one cell at the end
        found[label] = np.bincount(cells, shares, count)[:count]
    if panel.has_few_classes:
        _draw_bars(panel, variable.grid(), fitted, found)
        _frame(panel, variable, "share of the class")
    else:
        _draw_discs(panel, variable.grid(), fitted, found)
        _frame(panel, variable, "share of each class")


def _draw_bars(panel: Panel, x: Array, fitted: Mapping[int, Array], found: Mapping[int, Array]) -> None:
    """Bars for the model, and dots for the data. With no model, pale bars are the data."""
    ax, count = panel.ax, len(panel.model.classes)
    width = _GROUP_WIDTH / count
    shifts = np.append(width * (np.arange(count) - (count - 1) / 2), 0)  # the last is for rows of no class
    for label, shares in (fitted or found).items():
        alpha = 1 if fitted else 0.4
        ax.bar(x + shifts[label], shares, width, color=style.colour(label), alpha=alpha, linewidth=0)
    size = np.clip(160 / (count * len(x)), 2, 5)
    for label, shares in found.items():
        look: dict[str, Any] = {"mfc": style.colour(label), "mec": style.ink(), "mew": size / 6, "ms": size}
        ax.plot(x + shifts[label], shares, "o", clip_on=False, **look)
    ax.margins(y=0.06)
    ax.set_ylim(bottom=0)


def _draw_discs(panel: Panel, x: Array, fitted: Mapping[int, Array], found: Mapping[int, Array]) -> None:
    """Bars would be too thin, so each class has a line of discs for the model and rings for the data."""
    ax, count = panel.ax, len(panel.model.classes)
    largest = max((shares.max() for shares in (*fitted.values(), *found.values())), default=0) or 1
    diameter = min(200 / count, 16)  # of the largest disc, in points
    area = diameter**2 / largest
    for label, shares in fitted.items():
        ax.scatter(x, np.full(len(x), label), area * shares, style.colour(label), linewidths=0)
    for label, shares in found.items():
        ax.scatter(x, np.full(len(x), label), area * shares, "none", edgecolors=style.ink(), lw=0.4)
    ax.set(ylim=(count, -1.5), yticks=[])
