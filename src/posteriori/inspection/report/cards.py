"""What the report shows of each column: curves for numbers, a table for categories, and words for text."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from posteriori.engine.fitted import FittedModel
from posteriori.evidence.marginals import categories
from posteriori.inspection.explanation.importance import telling_words, text_columns
from posteriori.inspection.explanation.wording import factor_text
from posteriori.inspection.plots.probing import evidence_given, posterior_given
from posteriori.inspection.plots.sample import Sample
from posteriori.inspection.plots.variables import Nominal, Numeric, Variable, variable_of
from posteriori.inspection.report.pictures import Picture, column_picture
from posteriori.runtime.records import Name

_FEW_VALUES = 6
_WORDS = 8
_MOST_WORD_LISTS = 20


class Level(NamedTuple):
    text: str
    proba: list[float]
    factor: str
    toward: Any


@dataclass(frozen=True)
class Card:
    name: Name
    picture: Picture | None = None
    levels: Sequence[Level] = ()
    hidden: int = 0
    words: Sequence[tuple[Any, list[str]]] = ()


def card_of(fit: FittedModel, name: Name, sample: Sample | None) -> Card:
    if name in text_columns(fit):
        words = telling_words(fit, name, _WORDS).groupby("class")["word"].agg(list)
        return Card(name, words=list(words.items())[:_MOST_WORD_LISTS])
    variable = variable_of(fit, name, sample)
    if isinstance(variable, Numeric) and sample is not None:
        variable = _as_levels_if_few(variable, sample)
    if isinstance(variable, Nominal):
        return Card(name, levels=_levels(fit, variable), hidden=variable.hidden)
    return Card(name, column_picture(fit, variable, sample) if variable else None)


def _as_levels_if_few(variable: Numeric, sample: Sample) -> Variable:
    """A curve would show mostly values that never occur."""
    values = variable.positions(sample.table)
    distinct = np.unique(values[np.isfinite(values)]).tolist()
    if not 0 < len(distinct) <= min(_FEW_VALUES, len(values) / 4):
        return variable
    return Nominal(
        variable.name, variable.is_date, categories(variable.name, distinct), [*range(len(distinct))]
    )


def _levels(fit: FittedModel, variable: Nominal) -> list[Level]:
    known, classes = {variable.name: variable.values(variable.grid())}, fit.scorer.classes.tolist()
    proba, evidence = np.nan_to_num(posterior_given(fit, known)), np.nan_to_num(evidence_given(fit, known))
    return [
        Level(text, own.tolist(), factor_text(max(0, pulls.max())), classes[pulls.argmax()])
        for text, own, pulls in zip(variable.texts(), proba, evidence, strict=True)
    ]
