"""What the report shows of each column: curves for numbers, a table for categories, and words for text."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from posteriori.explanation.wording import factor_text
from posteriori.models.fit import Fit
from posteriori.plots.probing import evidence_given, posterior_given
from posteriori.plots.rankings import best_words
from posteriori.plots.sample import Sample
from posteriori.plots.variables import Nominal, holds_text, variable_of
from posteriori.report.pictures import column_picture
from posteriori.runtime.records import Name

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
    picture: str = ""
    levels: Sequence[Level] = ()
    hidden: int = 0
    words: Sequence[tuple[Any, list[str]]] = ()


def card_of(fit: Fit, name: Name, sample: Sample | None) -> Card:
    if holds_text(fit, name):
        words = best_words(fit, name, _WORDS).groupby("class")["word"].agg(list)
        return Card(name, words=list(words.items())[:_MOST_WORD_LISTS])
    variable = variable_of(fit, name, sample)
    if isinstance(variable, Nominal):
        return Card(name, levels=_levels(fit, variable), hidden=variable.hidden)
    return Card(name, column_picture(fit, variable, sample) if variable else "")


def _levels(fit: Fit, variable: Nominal) -> list[Level]:
    known, classes = {variable.name: variable.values(variable.grid())}, fit.scorer.classes.tolist()
    proba, evidence = np.nan_to_num(posterior_given(fit, known)), np.nan_to_num(evidence_given(fit, known))
    return [
        Level(text, own.tolist(), factor_text(pulls.max()), classes[pulls.argmax()])
        for text, own, pulls in zip(variable.texts(), proba, evidence, strict=True)
    ]
