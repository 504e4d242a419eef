"""The panels that show one column: its distribution in each class, and the posterior against it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from posteriori.engine.fitted import FittedModel
from posteriori.inspection.explanation.wording import counted
from posteriori.inspection.plots import style
from posteriori.inspection.plots.probing import evidence_given, posterior_given
from posteriori.inspection.plots.sample import Sample
from posteriori.inspection.plots.variables import Nominal, Numeric, Variable, marked_value, outside
from posteriori.runtime.records import Array

FEW_CLASSES = 8
_RUG_ROWS = 600
_STRONGEST = np.log(2000)


@dataclass(frozen=True)
class Panel:
    ax: Axes
    fit: FittedModel
    sample: Sample | None
    line: Mapping[str, Any] = field(default_factory=dict)

    def pdf(self, variable: Variable) -> None:
        if isinstance(variable, Nominal):
            return self._shares(variable)
        groups = self._groups(variable)
        peaks = [self._histogram(*group, _bin_edges(variable, groups)) for group in groups]
        if variable.marginal.pdf is not None:
            x = variable.fine_grid()
            self._curves(x, heights := variable.marginal.pdf(x))
            peaks += heights.max(axis=0).tolist()
        # A class that is nearly constant has a spike, which must not flatten the others.
        if peaks := [peak for peak in peaks if peak > 0]:
            self.ax.set_ylim(0, 1.05 * min(max(peaks), 5 * float(np.quantile(peaks, 0.5, method="lower"))))
        return self._frame(variable, "density", variable.marginal.pdf is not None)

    def cdf(self, variable: Variable) -> None:
        if isinstance(variable, Nominal):
            return self._shares(variable)
        for label, values, weights in self._groups(variable):
            order = np.argsort(values)
            x = np.clip([-np.inf, *values[order], np.inf], *variable.span)
            below = [0, *np.cumsum(weights[order]) / weights.sum(), 1]
            self.ax.step(x, below, where="post", color=_data_colour(label), linewidth=1, alpha=0.55)
        if variable.marginal.cdf is not None:
            self._curves(x := variable.fine_grid(), variable.marginal.cdf(x))
        self.ax.set_ylim(-0.02, 1.02)
        return self._frame(variable, "cumulative probability", variable.marginal.cdf is not None)

    def posterior(self, variable: Variable) -> None:
        x = variable.fine_grid() if isinstance(variable, Numeric) else variable.grid()
        proba = posterior_given(self.fit, {variable.name: variable.values(x)})
        if isinstance(variable, Nominal):
            for label, (own, top) in enumerate(zip(proba.T, proba.cumsum(axis=1).T, strict=True)):
                self.ax.bar(x, own, 0.75, top - own, color=style.colour(label), edgecolor="white", lw=0.5)
            self.ax.set_ylim(0, 1)
        else:
            self._curves(x, proba)
            # Among many classes none may come near 1.
            top = 1.02 if proba.shape[1] <= FEW_CLASSES else 1.05 * np.nan_to_num(proba).max() or 1
            self._rug(variable, top)
            self.ax.set_ylim(-0.08 * top, top)
        self._frame(variable, "probability")

    def evidence(self, variable: Numeric) -> None:
        """The factor by which each value multiplies the odds of each class."""
        x = variable.fine_grid()
        self._curves(x, evidence := evidence_given(self.fit, {variable.name: x}))
        reach = float(np.clip(1.1 * np.abs(np.nan_to_num(evidence)).max(), np.log(2.2), _STRONGEST))
        factors = (
            (10, 100, 1000) if reach > np.log(100) else (3, 10, 30) if reach > np.log(5) else (1.5, 2, 3)
        )
        texts = [*(f"÷{factor:,}" for factor in factors), "1", *(f"×{factor:,}" for factor in factors)]
        self.ax.set_yticks([*-np.log(factors), 0, *np.log(factors)], texts)
        self.ax.axhline(0, color=style.FAINT, linewidth=1, zorder=0)
        self.ax.set(ylim=(-reach, reach), ylabel="odds")

    def _curves(self, x: Array, heights: Array) -> None:
        for label, name in enumerate(self.fit.scorer.classes.tolist()):
            self.ax.plot(x, heights[:, label], **{"label": str(name), **style.line(label), **self.line})

    def _groups(self, variable: Variable) -> list[tuple[int, Array, Array]]:
        """Each class's known values in the data, with their weights."""
        if self.sample is None:
            return []
        values = variable.positions(self.sample.table)
        known = [(label, rows[~np.isnan(values[rows])]) for label, rows in self.sample.by_class()]
        return [(label, values[rows], self.sample.weights[rows]) for label, rows in known if len(rows)]

    def _histogram(self, label: int, values: Array, weights: Array, edges: Array) -> float:
        heights = np.histogram(values, edges, weights=weights)[0] / weights.sum() / np.diff(edges)
        alpha = 0.25 if len(self.fit.scorer.classes) <= FEW_CLASSES else 0.08
        self.ax.stairs(heights, edges, fill=True, color=_data_colour(label), alpha=alpha, linewidth=0)
        return float(heights.max())

    def _shares(self, variable: Nominal) -> None:
        model, count = variable.marginal.shares, len(variable.shown)
        fitted = dict(enumerate(() if model is None else model[variable.shown].T))
        found = {
            label: np.bincount(values.clip(0, count).astype(int), weights, count)[:count] / weights.sum()
            for label, values, weights in self._groups(variable)
        }
        is_few = len(self.fit.scorer.classes) <= FEW_CLASSES
        (self._bars if is_few else self._bubbles)(variable.grid(), fitted, found)
        self._frame(variable, "share of the class" if is_few else "share of each class", model is not None)

    def _bars(self, x: Array, fitted: Mapping[int, Array], found: Mapping[int, Array]) -> None:
        """Bars for the model, and dots for the data. With no model, pale bars are the data."""
        count = len(self.fit.scorer.classes)
        shifts = np.append(0.8 * ((np.arange(count) + 0.5) / count - 0.5), 0)
        for label, own in (fitted or found).items():
            colour, alpha = _data_colour(label), 1 if fitted else 0.4
            self.ax.bar(x + shifts[label], own, 0.8 / count, color=colour, alpha=alpha, linewidth=0)
        size = np.clip(160 / (count * len(x)), 2, 5)
        for label, own in found.items():
            look: dict[str, Any] = {"mfc": _data_colour(label), "mec": style.INK, "mew": size / 6, "ms": size}
            self.ax.plot(x + shifts[label], own, "o", clip_on=False, **look)
        self.ax.margins(y=0.06)
        self.ax.set_ylim(bottom=0)

    def _bubbles(self, x: Array, fitted: Mapping[int, Array], found: Mapping[int, Array]) -> None:
        """Bars would be too thin, so each class has a line of discs for the model and rings for the data."""
        count = len(self.fit.scorer.classes)
        largest = max((own.max() for own in (*fitted.values(), *found.values())), default=0) or 1
        area = min(200 / count, 16) ** 2 / largest
        for label, own in fitted.items():
            self.ax.scatter(x, np.full(len(x), label), area * own, style.colour(label), linewidths=0)
        for label, own in found.items():
            self.ax.scatter(x, np.full(len(x), label), area * own, "none", edgecolors=style.INK, lw=0.4)
        self.ax.set(ylim=(count, -1.5), yticks=[])

    def _rug(self, variable: Numeric, top: float) -> None:
        if self.sample is not None:
            rows = self.sample.fair(_RUG_ROWS)
            x = variable.positions(self.sample.table)[rows]
            colours = [_data_colour(label) for label in self.sample.truth[rows].tolist()]
            self.ax.vlines(x, -0.07 * top, -0.03 * top, colours, linewidth=0.8, alpha=0.6)

    def _frame(self, variable: Variable, ylabel: str, fitted: bool = True) -> None:
        ax, sample = self.ax, self.sample
        variable.label(ax.xaxis)
        ax.set_ylabel(ylabel)
        if sample is not None and sample.marked is not None:
            position, caption = marked_value(variable, sample.marked)
            ax.axvline(position, color=style.INK, linestyle="--", linewidth=1.2, gid="marked")
            style.note(ax, caption)
        if not fitted:
            style.note(ax, "the model has no distribution of this column")
        if isinstance(variable, Nominal):
            if variable.hidden:
                style.note(ax, f"{counted(variable.hidden, 'rarer value')} not shown")
        elif sample is not None and (count := outside(variable.positions(sample.table), variable.span).sum()):
            style.note(ax, f"{counted(count, 'row')} beyond the axis")


def _data_colour(label: int) -> str:
    return style.MUTED if label < 0 else style.colour(label)


def _bin_edges(variable: Numeric, groups: list[tuple[int, Array, Array]]) -> Array:
    values = np.concatenate([own for _, own, _ in groups])
    low, high = variable.span
    width = (high - low) / np.clip(2 * np.sqrt(len(values) / len(groups)), 10, 40)
    if (values == np.round(values)).all():  # bins that hold unequal numbers of integers would be jagged
        low, width = np.floor(low) - 0.5, max(1, round(width))
    return low + width * np.arange(np.ceil((high - low) / width) + 1)
