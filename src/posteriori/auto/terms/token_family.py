"""The family that AutoBayes makes of text or a wide sparse matrix: one line in the damped presence of each token."""

from collections.abc import Iterator
from typing import Annotated

import numpy as np

from posteriori.auto.terms.token_estimates import ESTIMATES, slopes
from posteriori.auto.terms.token_matrix import sort_count, sorts_of
from posteriori.auto.terms.weighted import Weighted, Weights
from posteriori.data.labels import LabelledBatch
from posteriori.encoding.counts import Counter
from posteriori.encoding.damping import damped_counter
from posteriori.encoding.words import Words
from posteriori.evidence.linear import Linear
from posteriori.families.context import Classes, Parameters
from posteriori.families.family import Block
from posteriori.runtime.records import Array, Names, Record
from posteriori.summaries.totals import Totals

_SORT_NAMES = ("", ", phrases", ", characters")


class Tuned(Record):
    """Evidence for the commoner tokens that was fitted to them all together, and so stays as it is."""

    words: Words | None
    tokens: Annotated[Array, "tuned"]  # positions, where the tokens are columns
    slope: Annotated[Array, "tuned learnt"]


class TokenEvidence(Weighted):
    """The weighted sum of each token's estimates and its tuned evidence.

    With ``grows``, it counts every word that it meets. Without, only those of ``counter``.
    """

    heading = "tokens"

    def __init__(self, counter: Counter, grows: bool, tuned: Tuned, weights: Weights) -> None:
        self.counter = counter
        self.grows = grows
        self.tuned = tuned
        self.weights = weights

    @property
    def variants(self) -> tuple[str, ...]:  # type: ignore[override]
        sort_names = _SORT_NAMES[: sort_count(self.counter)]
        return (*(estimate + sort for sort in sort_names for estimate in ESTIMATES), "tuned")

    def check(self) -> None:
        tokens, learnt = self.tuned.tokens, len(self.weights.labels)
        self._require("weights", self.weights.values.shape == (1, len(self.variants), learnt), "of its terms")
        tuned_count = len(tokens) if self.tuned.words is None else len(self.tuned.words)
        is_sound = self.tuned.slope.shape == (tuned_count, learnt) and tokens.min(initial=0) >= 0
        self._require("tuned", is_sound, "of its tokens")

    def term_names(self) -> Names:
        return self.counter.columns if isinstance(self.counter, Words) else ["all columns"]

    def summarise(self, rows: LabelledBatch, block: Block) -> Totals:
        if self.grows and isinstance(self.counter, Words):
            return Totals.of_text(rows, self.counter)
        return Totals.of(rows, self.counter)

    def estimate(self, summary: Totals, classes: Classes) -> Linear:
        counter, totals = summary.counter, summary.totals
        units, (weights,) = self.weights.among(classes)
        sorts = sorts_of(counter, np.arange(len(counter)))
        estimate_weights = weights[:-1].reshape(-1, len(ESTIMATES), len(classes))
        slope = slopes(totals, totals.sum(axis=1), units, sorts, estimate_weights)
        places = self.weights.places(classes.labels)
        tuned = self.tuned.slope[:, places] * (places >= 0) * weights[-1]
        tokens = self.tuned.tokens
        if isinstance(counter, Words) and self.tuned.words is not None:
            tokens = counter.positions_of(self.tuned.words)
        slope[tokens[tokens >= 0]] += tuned[tokens >= 0]
        mean_count = totals.sum(axis=0) / summary.rows.sum().clip(1e-300)
        return Linear(damped_counter(counter), slope, mean_count / np.sqrt(max(1, mean_count.sum())))

    def tables(self, summary: Totals, classes: Classes) -> Iterator[Parameters]:
        slope = self.estimate(summary, classes).slope
        slope -= slope.mean(axis=1, keepdims=True)
        if isinstance(summary.counter, Words):
            yield Parameters(summary.columns[0], summary.counter.phrases.to_pylist(), slope.T)
        else:
            for name, of_column in zip(summary.columns, slope, strict=True):
                yield Parameters(name, ["present"], of_column[:, None])
