"""What the report shows of each column: curves for numbers, a table for categories, and words for text."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, logit

from posteriori.engine.fitted import FittedModel
from posteriori.evidence.marginals import categories
from posteriori.inspection.explanation.importance import ranked_pairs, telling_words, text_columns
from posteriori.inspection.explanation.wording import factor_text
from posteriori.inspection.plots.effects import margin_of_error
from posteriori.inspection.plots.probing import cycles_of, evidence_given, posterior_given
from posteriori.inspection.plots.sample import ShownRows
from posteriori.inspection.plots.variables import Nominal, Numeric, Variable, variable_of
from posteriori.inspection.report.pictures import Picture, column_picture, cycle_picture, pair_picture
from posteriori.runtime.records import Array, Name

_FEW_VALUES = 6  # a column of numbers with no more is shown as categories
_WORDS = 8  # for each class
_MOST_WORD_LISTS = 20
_PAIRS = 3  # one line of cards


class Gauge(NamedTuple):
    """The probability of the positive class of two. Lengths are shares of the card's width."""

    proba: float
    length: float
    interval: tuple[float, float] | None


class Level(NamedTuple):
    text: str
    proba: list[float]
    factor: str
    toward: Any
    gauge: Gauge | None


@dataclass(frozen=True)
class ColumnCard:
    name: Name
    picture: Picture | None = None
    levels: Sequence[Level] = ()
    hidden: int = 0
    words: Sequence[tuple[Any, list[str]]] = ()
    part: str | None = None  # of a date


class PairCard(NamedTuple):
    across: Name
    up: Name
    picture: Picture


def cards_of(model: FittedModel, names: Iterable[Name], sample: ShownRows | None) -> list[ColumnCard]:
    """A card for each column, and one more for each cycle of a date."""
    cards = []
    for name in names:
        cards.append(_card(model, name, sample))
        cards += [
            ColumnCard(name, cycle_picture(model, cycle), part=cycle.part) for cycle in cycles_of(model, name)
        ]
    return cards


def pair_cards(model: FittedModel, sample: ShownRows | None) -> list[PairCard]:
    cards = []
    for pair in ranked_pairs(model)[:_PAIRS]:
        across, up = (variable_of(model, name, sample) for name in pair)
        if across and up:
            cards.append(PairCard(across.name, up.name, pair_picture(model, across, up)))
    return cards


def _card(model: FittedModel, name: Name, sample: ShownRows | None) -> ColumnCard:
    if name in text_columns(model):
        words = telling_words(model, name, _WORDS).groupby("class")["word"].agg(list)
        return ColumnCard(name, words=list(words.items())[:_MOST_WORD_LISTS])
    variable = variable_of(model, name, sample)
    if isinstance(variable, Numeric) and sample is not None:
        variable = _as_levels_if_few(variable, sample)
    if isinstance(variable, Nominal):
        return ColumnCard(name, levels=_levels(model, variable), hidden=variable.hidden)
    return ColumnCard(name, column_picture(model, variable, sample) if variable else None)


def _as_levels_if_few(variable: Numeric, sample: ShownRows) -> Variable:
    """A curve would show mostly values that never occur."""
    values = variable.positions(sample.table)
    distinct = np.unique(values[np.isfinite(values)]).tolist()
    if not 0 < len(distinct) <= min(_FEW_VALUES, len(values) / 4):
        return variable
    return Nominal(
        variable.name, variable.is_date, categories(variable.name, distinct), [*range(len(distinct))]
    )


def _levels(model: FittedModel, variable: Nominal) -> list[Level]:
    known, classes = {variable.name: variable.values(variable.grid())}, model.classes.tolist()
    proba, evidence = (
        np.nan_to_num(posterior_given(model, known)),
        np.nan_to_num(evidence_given(model, known)),
    )
    gauges = _gauges(model, variable, proba) if len(classes) == 2 else [None] * len(proba)
    return [
        Level(text, shares.tolist(), factor_text(max(0, pulls.max())), classes[pulls.argmax()], gauge)
        for text, shares, pulls, gauge in zip(variable.texts(), proba, evidence, gauges, strict=True)
    ]


def _gauges(model: FittedModel, variable: Nominal, proba: Array) -> list[Gauge]:
    """They are scaled to the highest, since a rare class would otherwise leave them all empty."""
    positive = proba[:, model.decision.positive]
    full_width = min(1, 1.3 * positive.max()) or 1
    margin = margin_of_error(model, variable, variable.grid())
    intervals: list[Any] = [None] * len(positive)
    if margin is not None:
        bounds = expit(logit(positive)[:, None] + np.outer(margin, [-1, 1]))
        intervals = list(map(tuple, (bounds / full_width).clip(0, 1).tolist()))
    return list(map(Gauge, positive.tolist(), (positive / full_width).tolist(), intervals))
