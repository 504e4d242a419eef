"""How much each column and each word matters, from the fitted model alone."""

from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd

from posteriori.models.fit import Fit
from posteriori.models.scorer import is_text
from posteriori.runtime.errors import ParameterError, listing
from posteriori.runtime.records import Name


def importances(fit: Fit) -> pd.Series:
    """Each predictor's mean absolute evidence, as shares. A term over several columns is divided among them."""
    totals: dict[Name, float] = defaultdict(float)
    for evidence in fit.scorer.evidence:
        for term, amount in zip(
            evidence.terms, evidence.importance(fit.classes.shares).tolist(), strict=True
        ):
            for name in term:
                totals[name] += amount / len(term)
    names = pd.Index(list(fit.schema.names), tupleize_cols=False)
    shares = np.array([totals.get(name, 0.0) for name in fit.schema.names])
    return pd.Series(shares / shares.sum() if shares.any() else shares, names, name="importance")


def telling_words(fit: Fit, column: Name | None, top: int) -> pd.DataFrame:
    """For each class, the words whose evidence for it is largest once their frequency is taken into account."""
    texts: list[Any] = [evidence for evidence in fit.scorer.evidence if is_text(evidence)]
    chosen = [text for text in texts if column in (None, text.columns[0])]
    if not chosen:
        names = listing(dict.fromkeys(text.columns[0] for text in texts)) or "none"
        raise ParameterError(
            f"The model has no text column {'' if column is None else repr(column)}. It has: {names}."
        )
    frames = []
    for text in chosen:
        slope, count = text.slope, text.slope.shape[1]
        lead = (count * slope - slope.sum(axis=1, keepdims=True)) / max(1, count - 1)
        # A word seen once has a large lead by luck; the root of its frequency discounts that.
        telling = lead * np.sqrt(text.usual)[:, None]
        for label, name in enumerate(fit.tally.classes.tolist()):
            best = np.argsort(-telling[:, label], kind="stable")[:top]
            words = text.counter.phrases.take(best).to_pylist()
            own = {
                "column": text.columns[0],
                "word": words,
                "evidence": lead[best, label],
                "rank": -telling[best, label],
            }
            frames.append(pd.DataFrame({"class": [name] * len(best), **own}))
    ranked = pd.concat(frames).sort_values(["class", "rank"], kind="stable").query("evidence > 0")
    return ranked.groupby("class").head(top).drop(columns="rank").reset_index(drop=True)
