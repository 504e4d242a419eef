"""A column as an axis of a plot: which values it shows, where they lie and what they are called."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib import dates
from matplotlib.axis import Axis

from posteriori.data.sources.table import Table
from posteriori.encoding.cells import FIRST
from posteriori.engine.fitted import FittedModel
from posteriori.evidence.marginals import Continuous, Discrete, Span
from posteriori.inspection.explanation.importance import text_columns
from posteriori.inspection.explanation.wording import (
    MOST_DAYS,
    cell_texts,
    column_title,
    date_text,
    shorten,
    value_text,
)
from posteriori.inspection.plots import style
from posteriori.inspection.plots.probing import marginal_of
from posteriori.inspection.plots.sample import Sample
from posteriori.runtime.errors import ParameterError
from posteriori.runtime.kinds import Kind
from posteriori.runtime.records import Array, Name

_MOST_LEVELS = 12


@dataclass(frozen=True)
class Numeric:
    name: Name
    is_date: bool
    marginal: Continuous
    span: Span

    def positions(self, table: Table) -> Array:
        return table.gather([self.name])[:, 0]

    def grid(self, count: int) -> Array:
        return np.linspace(*self.span, count)

    def fine_grid(self) -> Array:
        marks = self.marginal.landmarks
        return np.union1d(self.grid(200), marks[(marks > self.span[0]) & (marks < self.span[1])])

    def values(self, positions: Array) -> Array:
        return positions

    def label(self, axis: Axis) -> None:
        _frame(axis, self.name, self.span)
        if self.is_date and max(map(abs, self.span)) < MOST_DAYS:
            # Matplotlib, too, counts dates in days from 1970.
            axis.set_major_locator(locator := dates.AutoDateLocator(minticks=3, maxticks=7))
            axis.set_major_formatter(dates.ConciseDateFormatter(locator))
        else:
            style.number_ticks(axis, self.span)


@dataclass(frozen=True)
class Nominal:
    name: Name
    is_date: bool
    marginal: Discrete
    shown: list[int]  # the commonest cells, in the order to draw them

    @property
    def span(self) -> Span:
        return -0.5, len(self.shown) - 0.5

    @property
    def hidden(self) -> int:
        return len(self.marginal.values) - len(self.shown)

    def texts(self) -> list[str]:
        write = date_text if self.is_date else value_text
        labels, values = self.marginal.labels, self.marginal.values
        return [labels[at] if labels else write(values[at]) for at in self.shown]

    def positions(self, table: Table) -> Array:
        """NaN for a blank or unseen value, and infinity for one that is too rare to be shown."""
        places = np.full(FIRST + len(self.marginal.values), np.inf)
        places[:FIRST], places[FIRST + np.array(self.shown, int)] = np.nan, range(len(self.shown))
        return places[self.marginal.cells.codes(table)[:, 0]]

    def grid(self, count: int = 0) -> Array:
        return np.arange(len(self.shown))

    def values(self, positions: Array) -> Array:
        return np.array([self.marginal.values[at] for at in self.shown], object)[positions]

    def label(self, axis: Axis) -> None:
        style.name_ticks(axis, self.texts(), 16)
        _frame(axis, self.name, self.span)


Variable = Numeric | Nominal


def _frame(axis: Axis, name: Name, span: Span) -> None:
    axis.set_label_text(shorten(column_title(name), 40))
    axis.axes.set(**{"xlim" if axis is axis.axes.xaxis else "ylim": span})


def variable_of(fit: FittedModel, name: Name, sample: Sample | None) -> Variable | None:
    """None if neither the model nor the data says what values the column takes."""
    if name in text_columns(fit):
        raise ParameterError(f"Column {name!r} holds text, which cannot be an axis. Choose another.")
    kind = fit.schema.kinds.get(name, Kind.NUMBER)
    marginal, seen = marginal_of(fit, name, None), None
    if sample is not None and not isinstance(marginal, Discrete):
        values = sample.table.gather([name])[:, 0]
        seen = bulk(*(values[rows] for _, rows in sample.by_class()))
        marginal = marginal_of(fit, name, seen)
    if isinstance(marginal, Discrete):
        shown = _commonest(marginal, fit.class_context().shares)
        return Nominal(name, kind is Kind.DATE, marginal, shown) if shown else None
    if seen is None and not len(marginal.landmarks):
        return None
    span = padded(seen) if seen else padded((marginal.landmarks.min(), marginal.landmarks.max()), 0)
    return Numeric(name, kind is Kind.DATE, marginal, span)


def _commonest(marginal: Discrete, class_shares: Array) -> list[int]:
    values: Any = marginal.values
    weight = np.zeros(len(values)) if marginal.shares is None else marginal.shares @ class_shares
    kept = np.argsort(-weight, kind="stable")[:_MOST_LEVELS].tolist()
    return sorted(kept, key=lambda at: (isinstance(values[at], str), values[at]))


def bulk(*groups: Array) -> Span | None:
    """The range of the values without the wild ones. Each group's core is inside, however small it is."""
    known = [finite for own in groups if len(finite := own[np.isfinite(own)])]
    if not known:
        return None
    cores = np.array([np.quantile(own, [0.1, 0.9], method="nearest") for own in known])
    low, high, values = cores.min(), cores.max(), np.concatenate(known)
    reach = 2 * (high - low) or np.inf
    tame = values[(values >= low - reach) & (values <= high + reach)]
    return float(tame.min()), float(tame.max())


def padded(span: Span, share: float = 0.06) -> Span:
    margin = share * (span[1] - span[0]) if span[1] > span[0] else max(0.5, 1e-3 * abs(span[0]))
    return span[0] - margin, span[1] + margin


def outside(positions: Array, span: Span) -> Array:
    return (positions < span[0]) | (positions > span[1])


def marked_value(variable: Variable, row: Sample) -> tuple[float, str]:
    """Where the row lies, or the nearest edge, and a caption with its value."""
    position = variable.positions(row.table)[0]
    text = cell_texts(row.table.column(variable.name), np.arange(1), is_date=variable.is_date)[0] or "missing"
    position = np.nan if np.isinf(position) else np.clip(position, *padded(variable.span, -0.005))
    return float(position), f"{row_title(row)}: {text}"


def row_title(row: Sample) -> str:
    return f"row {shorten(row.names[0], 20)}"
