"""How much each column and each word matters, from the fitted model alone."""

from collections import defaultdict
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from posteriori.engine.fitted import FittedModel
from posteriori.runtime.errors import ParameterError, listing
from posteriori.runtime.records import Array, Name

_CANDIDATES = 10  # for each word that is shown


def importances(fit: FittedModel) -> pd.Series:
    """Each predictor's mean absolute evidence, as shares. A term over several columns is divided among them."""
    totals: dict[Name, float] = defaultdict(float)
    for evidence in fit.scorer.evidence:
        amounts = evidence.importance(fit.class_context().shares).tolist()
        for term, amount in zip(evidence.terms, amounts, strict=True):
            for name in term:
                totals[name] += amount / len(term)
    names = pd.Index(list(fit.schema.names), tupleize_cols=False)
    shares = np.array([totals.get(name, 0.0) for name in fit.schema.names])
    return pd.Series(shares / shares.sum() if shares.any() else shares, names, name="importance")


def ranked(fit: FittedModel) -> pd.Series:
    """The importance of the columns that the model reads, from the highest down."""
    read = {name for evidence in fit.scorer.evidence for name in evidence.columns} - fit.left_out.keys()
    shares = importances(fit)
    return shares[[name in read for name in shares.index]].sort_values(ascending=False, kind="stable")


def text_columns(fit: FittedModel) -> list[Name]:
    return [evidence.columns[0] for evidence in fit.scorer.evidence if evidence.is_text]


def check_top(top: Any) -> None:
    if not isinstance(top, Integral) or top < 1:
        raise ParameterError(f"top must be a whole number of at least 1, not {top!r}.")


def telling_words(fit: FittedModel, column: Name | None, top: int) -> pd.DataFrame:
    """For each class, the words that give it the largest lead over every other, allowing for their frequency."""
    check_top(top)
    texts = [own for own in fit.scorer.evidence if own.is_text and column in (None, own.columns[0])]
    if not texts:
        named, present = "" if column is None else f" {column!r}", listing(text_columns(fit)) or "none"
        raise ParameterError(f"The model has no text column{named}. It has: {present}.")
    words = pd.concat([_telling(text, fit.scorer.classes, top) for text in texts])
    words = words.sort_values(["class", "score"], ascending=[True, False], kind="stable")
    return words.groupby("class").head(top).drop(columns="score").reset_index(drop=True)


def _telling(text: Any, classes: Array, top: int) -> pd.DataFrame:
    found = text.words()
    leading, lead = _leaders(found.values)
    # A word seen once has a large lead by luck; the root of its frequency discounts that.
    score = np.minimum(lead, 30) * np.sqrt(text.mean_count)
    order = np.argsort(-score, kind="stable")[: np.count_nonzero(score > 0)]
    best = order[pd.Series(order).groupby(leading[order]).cumcount() < _CANDIDATES * top]
    best = best[_say_something_new(text.counter.phrases.take(best).to_pylist(), leading[best].tolist())]
    words = text.counter.phrases.take(best).to_pylist()
    facts = {"column": [text.columns[0]] * len(best), "word": words, "evidence": lead[best]}
    return pd.DataFrame({"class": classes[leading[best]], **facts, "score": score[best]})


def _say_something_new(phrases: list[str], labels: list[int]) -> Array:
    """Whether each phrase is free of the words that come before it, by themselves, for the same class."""
    listed, is_new = set[tuple[int, str]](), np.zeros(len(phrases), bool)
    for at, (phrase, label) in enumerate(zip(phrases, labels, strict=True)):
        is_new[at] = listed.isdisjoint((label, word) for word in phrase.split())
        listed.add((label, phrase))
    return is_new


def _leaders(slope: Array) -> tuple[Array, Array]:
    """The class that each word favours most, and by how much over the next."""
    highest = np.sort(slope, axis=1)[:, -2:]
    with np.errstate(invalid="ignore"):
        return slope.argmax(axis=1), np.nan_to_num(highest[:, -1] - highest[:, 0], posinf=np.inf)
