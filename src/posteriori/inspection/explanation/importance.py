"""How much each column, pair and word matters, from the fitted model alone."""

from collections import defaultdict
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from posteriori.engine.fitted import FittedModel
from posteriori.evidence.shape import STRONGEST, Term
from posteriori.evidence.tokens import WordEvidence
from posteriori.runtime.errors import ParameterError, listing
from posteriori.runtime.records import Array, Name

_CANDIDATES = 10  # for each word that is shown, since phrases that repeat a word are dropped


def term_importances(model: FittedModel) -> dict[Term, float]:
    """Each term's mean absolute evidence."""
    totals: dict[Term, float] = defaultdict(float)
    class_shares = model.class_context().shares
    for evidence in model.scorer.evidence:
        for term, amount in zip(evidence.terms, evidence.importance(class_shares).tolist(), strict=True):
            totals[term] += amount
    return totals


def importances(model: FittedModel) -> pd.Series:
    """Each predictor's mean absolute evidence, as shares. A term over several columns is divided among them."""
    totals = dict.fromkeys(model.schema.names, 0.0)
    for term, amount in term_importances(model).items():
        for name in term:
            totals[name] += amount / len(term)
    amounts = np.array(list(totals.values()))
    names = pd.Index(list(totals), tupleize_cols=False)
    return pd.Series(amounts / (amounts.sum() or 1), names, name="importance")


def ranked(model: FittedModel) -> pd.Series:
    """The importance of the columns that the model reads, from the highest down."""
    read = {name for evidence in model.scorer.evidence for name in evidence.columns} - model.left_out.keys()
    shares = importances(model)
    return shares[[name in read for name in shares.index]].sort_values(ascending=False, kind="stable")


def ranked_pairs(model: FittedModel) -> list[Term]:
    """The pairs of columns that have a term of their own, the strongest first."""
    amounts = term_importances(model)
    strongest_first = sorted(amounts, key=amounts.__getitem__, reverse=True)
    return [term for term in strongest_first if len(term) == 2 and amounts[term] > 0]


def text_columns(model: FittedModel) -> list[Name]:
    return [evidence.columns[0] for evidence in model.scorer.evidence if evidence.is_text]


def check_top(top: Any) -> None:
    if not isinstance(top, Integral) or top < 1:
        raise ParameterError(f"top must be a whole number of at least 1, not {top!r}.")


def telling_words(model: FittedModel, column: Name | None, top: int) -> pd.DataFrame:
    """For each class, the words that give it the largest lead over every other, allowing for their frequency."""
    check_top(top)
    candidates = [
        _candidates(words, evidence.columns[0], model.classes, _CANDIDATES * top)
        for evidence in model.scorer.evidence
        if column in (None, evidence.columns[0]) and (words := evidence.words())
    ]
    if not candidates:
        named = "" if column is None else f" {column!r}"
        raise ParameterError(
            f"The model has no text column{named}. It has: {listing(text_columns(model)) or 'none'}."
        )
    ordered = pd.concat(candidates).sort_values(["class", "score"], ascending=[True, False], kind="stable")
    return ordered.groupby("class").head(top).drop(columns="score").reset_index(drop=True)


def _candidates(evidence: WordEvidence, column: Name, classes: Array, most: int) -> pd.DataFrame:
    """At most so many of one column's best words for each class."""
    leader, lead = _leaders(evidence.values)
    # A word seen once has a large lead by luck; the root of its frequency discounts that.
    score = np.minimum(lead, STRONGEST) * np.sqrt(evidence.frequency)
    order = np.argsort(-score, kind="stable")[: np.count_nonzero(score > 0)]
    rank_in_class = pd.Series(order).groupby(leader[order]).cumcount()
    best = order[rank_in_class < most]
    best = best[_say_something_new(evidence.words.take(best).to_pylist(), leader[best].tolist())]
    return pd.DataFrame(
        {
            "class": classes[leader[best]],
            "column": [column] * len(best),
            "word": evidence.words.take(best).to_pylist(),
            "evidence": lead[best],
            "score": score[best],
        }
    )


def _say_something_new(phrases: list[str], labels: list[int]) -> Array:
    """Whether each phrase is free of the words that come before it, by themselves, for the same class."""
    listed: set[tuple[int, str]] = set()
    is_new = np.zeros(len(phrases), bool)
    for position, (phrase, label) in enumerate(zip(phrases, labels, strict=True)):
        is_new[position] = listed.isdisjoint((label, word) for word in phrase.split())
        listed.add((label, phrase))
    return is_new


def _leaders(values: Array) -> tuple[Array, Array]:
    """The class that each word favours most, and by how much over the next."""
    best_two = np.sort(values, axis=1)[:, -2:]
    with np.errstate(invalid="ignore"):  # a word that rules out every class has no lead
        lead = np.nan_to_num(best_two[:, -1] - best_two[:, 0], posinf=np.inf)
    return values.argmax(axis=1), lead
