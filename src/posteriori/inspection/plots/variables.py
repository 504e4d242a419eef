"""A column as an axis of a plot: which values it shows, where they lie and what they are called."""

from dataclasses import dataclass, replace
from typing import Any, cast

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
from posteriori.inspection.plots.probing import evidence_given, marginal_of
from posteriori.inspection.plots.sample import ShownRows
from posteriori.runtime.errors import ParameterError
from posteriori.runtime.kinds import Kind
from posteriori.runtime.records import Array, Name

_MOST_LEVELS = 12  # the months just fit
_CURVE_POINTS = 200
_MOST_LANDMARKS = 1000  # each class brings its own, and every class is scored at all of them
_MONTHS = "january february march april may june july august september october november december"
_WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday"
_SHORTEST_ABBREVIATION = 2
_CORE = 0.1, 0.9  # the quantiles of a class that an axis always covers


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
        marks = np.unique(marks[(marks > self.span[0]) & (marks < self.span[1])])
        step = 1 + len(marks) // _MOST_LANDMARKS
        return np.union1d(self.grid(_CURVE_POINTS), marks[::step])

    def values(self, positions: Array) -> Array:
        return positions

    def noise(self, positions: Array, rows: Array) -> Array | None:
        """The sampling variance of each class's log density, if the model has one."""
        return None if self.marginal.noise is None else self.marginal.noise(positions, rows)

    def label(self, axis: Axis) -> None:
        _frame(axis, self.name, self.span)
        if self.is_date and max(map(abs, self.span)) < MOST_DAYS:
            # Matplotlib, too, counts dates in days from 1970.
            locator = dates.AutoDateLocator(minticks=3, maxticks=7)
            axis.set_major_locator(locator)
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
        return [labels[cell] if labels else write(values[cell]) for cell in self.shown]

    def positions(self, table: Table) -> Array:
        """NaN for a missing or unseen value, and infinity for one that is too rare to be shown."""
        places = np.full(FIRST + len(self.marginal.values), np.inf)
        places[:FIRST] = np.nan
        places[FIRST + np.array(self.shown, int)] = self.grid()
        return places[self.marginal.cells.codes(table)[:, 0]]

    def grid(self, count: int = 0) -> Array:
        return np.arange(len(self.shown))

    def fine_grid(self) -> Array:
        return self.grid()

    def noise(self, positions: Array, rows: Array) -> Array | None:
        is_fitted = self.marginal.is_fitted
        return self.marginal.noise(np.array(self.shown)[positions], rows) if is_fitted else None

    def values(self, positions: Array) -> Array:
        return np.array([self.marginal.values[cell] for cell in self.shown], object)[positions]

    def label(self, axis: Axis) -> None:
        style.name_ticks(axis, self.texts(), 16)
        _frame(axis, self.name, self.span)


Variable = Numeric | Nominal


def _frame(axis: Axis, name: Name, span: Span) -> None:
    axis.set_label_text(shorten(column_title(name), 40))
    axis.axes.set(**{"xlim" if axis is axis.axes.xaxis else "ylim": span})


def variable_of(model: FittedModel, name: Name, sample: ShownRows | None) -> Variable | None:
    """None if neither the model nor the data says what values the column takes."""
    if name in text_columns(model):
        raise ParameterError(f"Column {name!r} holds text, which cannot be an axis. Choose another.")
    is_date, marginal = model.schema.kinds.get(name) is Kind.DATE, marginal_of(model, name, None)
    if isinstance(marginal, Discrete):
        if not marginal.has_values:
            return None
        return _in_order(model, Nominal(name, is_date, marginal, _commonest(model, marginal)))
    seen = None
    if sample is not None:
        values = sample.table.gather([name])[:, 0]
        seen = bulk(*(values[rows] for _, rows in sample.by_class()))
    if seen is not None:
        return Numeric(name, is_date, cast(Continuous, marginal_of(model, name, seen)), padded(seen))
    if not marginal.has_values:
        return None
    return Numeric(name, is_date, marginal, padded((marginal.landmarks.min(), marginal.landmarks.max()), 0))


def _commonest(model: FittedModel, marginal: Discrete) -> list[int]:
    if marginal.shares is None:
        return list(range(min(len(marginal.values), _MOST_LEVELS)))
    overall_shares = marginal.shares @ model.class_context().shares
    return np.argsort(-overall_shares, kind="stable")[:_MOST_LEVELS].tolist()


def _in_order(model: FittedModel, variable: Nominal) -> Nominal:
    """Numbers, months and weekdays in their own order, and other categories by their effect."""
    values = variable.values(variable.grid())
    keys = _natural_ranks(values.tolist())
    if keys is None:
        evidence = np.nan_to_num(evidence_given(model, {variable.name: values})).round(9)
        favoured = evidence.argmax(axis=1)
        if model.decision.positive is not None:
            keys = list(zip(-evidence[:, model.decision.positive], map(str, values), strict=True))
        else:
            keys = list(zip(favoured, -evidence.max(axis=1), map(str, values), strict=True))
    order = sorted(range(len(keys)), key=keys.__getitem__)
    return replace(variable, shown=[variable.shown[position] for position in order])


def _natural_ranks(values: list[Any]) -> list[Any] | None:
    if not any(isinstance(value, str) for value in values):
        return values
    for names in (_MONTHS.split(), _WEEKDAYS.split()):
        ranks = [_rank_among(names, str(value)) for value in values]
        if None not in ranks:
            return ranks
    return None


def _rank_among(names: list[str], text: str) -> int | None:
    """The position of the one name that the text spells or abbreviates."""
    start = text.strip(" .").casefold()
    matches = [position for position, name in enumerate(names) if name.startswith(start)]
    return matches[0] if len(matches) == 1 and len(start) >= _SHORTEST_ABBREVIATION else None


def bulk(*groups: Array) -> Span | None:
    """The range of the values without the wild ones. Each group's core is inside, however small it is."""
    known = [group[np.isfinite(group)] for group in groups if np.isfinite(group).any()]
    if not known:
        return None
    cores = np.array([np.quantile(group, _CORE, method="nearest") for group in known])
    low, high, values = cores.min(), cores.max(), np.concatenate(known)
    reach = 2 * (high - low) or np.inf
    tame = values[(values >= low - reach) & (values <= high + reach)]
    return float(tame.min()), float(tame.max())


def padded(span: Span, share: float = 0.06) -> Span:
    margin = share * (span[1] - span[0]) if span[1] > span[0] else max(0.5, 1e-3 * abs(span[0]))
    return span[0] - margin, span[1] + margin


def outside(positions: Array, span: Span) -> Array:
    return (positions < span[0]) | (positions > span[1])


def marked_value(variable: Variable, row: ShownRows) -> tuple[float, str]:
    """Where the row lies, or the nearest edge, and a caption with its value."""
    position = variable.positions(row.table)[0]
    text = cell_texts(row.table.column(variable.name), np.arange(1), is_date=variable.is_date)[0] or "missing"
    just_inside = padded(variable.span, -0.005)
    position = np.nan if np.isinf(position) else np.clip(position, *just_inside)
    return float(position), f"{row_title(row)}: {text}"


def row_title(row: ShownRows) -> str:
    return f"row {shorten(row.names[0], 20)}"
