"""The family that AutoBayes makes of text or a wide sparse matrix: one line in the damped presence of each token."""

from collections.abc import Iterator
from copy import copy
from dataclasses import replace
from typing import Self

import numpy as np

from posteriori.auto.terms.running_tokens import RunningTokens, TokenTraits
from posteriori.auto.terms.token_estimates import ESTIMATES, slopes
from posteriori.auto.terms.token_matrix import WORD, sort_count
from posteriori.auto.terms.token_newcomers import newcomer_slopes
from posteriori.auto.terms.token_tuning import Tuned
from posteriori.auto.terms.weighted import Weighted, Weights
from posteriori.data.labels import LabelledBatch
from posteriori.data.sources.table import Table
from posteriori.encoding.counts import Counter
from posteriori.encoding.damping import damped_counter, damping
from posteriori.encoding.words import Words
from posteriori.evidence.linear import Linear
from posteriori.families.context import Classes, Parameters
from posteriori.families.family import Block
from posteriori.runtime.jit import light_kernel
from posteriori.runtime.records import Array, Names
from posteriori.summaries.totals import Totals

_SORT_NAMES = ("", ", phrases", ", characters")


class TokenEvidence(Weighted):
    """The weighted sum of each token's estimates and its tuned evidence.

    With ``grows``, it counts every word that it meets. Without, only those of ``counter``.
    """

    heading = "tokens"
    runs_in_place = True

    def __init__(
        self, counter: Counter, grows: bool, tuned: Tuned, weights: Weights, lifts_new_classes: bool = False
    ) -> None:
        self.counter = counter
        self.grows = grows
        self.tuned = tuned
        self.weights = weights
        self.lifts_new_classes = lifts_new_classes  # false only in models from version 1 files

    @property
    def variants(self) -> tuple[str, ...]:  # type: ignore[override]
        sort_names = _SORT_NAMES[: sort_count(self.counter)]
        return (*(estimate + sort for sort in sort_names for estimate in ESTIMATES), "tuned")

    def check(self) -> None:
        tokens, learnt = self.tuned.tokens, len(self.weights.labels)
        self._require("weights", self.weights.values.shape == (1, len(self.variants), learnt), "of its terms")
        tuned_count = len(tokens) if self.tuned.words is None else len(self.tuned.words)
        is_sound = self.tuned.slope.shape == (tuned_count, learnt) and tokens.min(initial=0) >= 0
        is_sound &= self.tuned.words is not None or tokens.max(initial=-1) < len(self.counter)
        self._require("tuned", is_sound, "of its tokens")

    def term_names(self) -> Names:
        return self.counter.columns if isinstance(self.counter, Words) else ["all columns"]

    def summarise(self, rows: LabelledBatch, block: Block) -> Totals:
        if self.grows and isinstance(self.counter, Words):
            return Totals.of_text(rows, self.counter)
        return Totals.of(rows, self.counter)

    def estimate(self, summary: Totals, classes: Classes) -> Linear:
        counter, totals = summary.counter, summary.totals
        slope = self._slopes(TokenTraits.of(counter, self.tuned), totals, totals.sum(axis=1), classes)
        mean_count = totals.sum(axis=0) / summary.rows.sum().clip(1e-300)
        return Linear(damped_counter(counter), slope, mean_count * damping(mean_count.sum()))

    def running(self, summary: Totals) -> RunningTokens:
        return RunningTokens(summary, self.tuned, grows=self.grows)

    def row_evidence(self, running: RunningTokens, row: Table, classes: Classes) -> Array | None:
        touched = running.totals.touched(row)
        if touched is None:
            return None
        traits = running.traits_of(touched.positions)
        slope = self._slopes(traits, touched.totals, touched.class_totals, classes)
        return touched.counts @ slope * damping(touched.counts.sum())

    def _slopes(self, traits: TokenTraits, totals: Array, class_totals: Array, classes: Classes) -> Array:
        """The evidence (tokens, classes) of some tokens, whose ``totals`` are (classes, tokens)."""
        units, (weights,) = self.weights.among(classes)
        estimate_weights = weights[:-1].reshape(-1, len(ESTIMATES), len(classes))
        slope = slopes(totals, class_totals, units, traits.sorts, estimate_weights)
        places = self.weights.places(classes.labels)
        is_new = places < 0
        _add_tuned(slope, traits.tuned_rows, places, self.tuned.slope, weights[-1])
        if self.lifts_new_classes and is_new.any() and not is_new.all():
            # Single words under weights that add up to 1 are as much evidence as naive Bayes takes them for.
            trust = min(1.0, estimate_weights[WORD].mean(axis=1).sum() + weights[-1].mean())
            slope[:, is_new] = newcomer_slopes(
                slope,
                totals.T / units,
                class_totals / units,
                classes.weight / units,
                traits.sorts,
                is_new,
                trust,
            )
        return slope

    def without_forgotten(self, before: Totals, after: Totals) -> tuple[Self, Totals]:
        """The family and its summary with no trace of the words that occurred ``before`` and do not ``after``."""
        if not isinstance(self.counter, Words) or self.tuned.words is None:
            return self, after

        def remains(words: Words) -> Array:
            return _occurs(words, after) | ~_occurs(words, before)

        family = copy(self)
        if not (kept := remains(self.tuned.words)).all():
            family.tuned = Tuned(
                self.tuned.words.subset(kept), self.tuned.tokens[kept], self.tuned.slope[kept]
            )
        if not (kept := remains(self.counter)).all():
            assert isinstance(after.counter, Words)
            family.counter = self.counter.subset(kept)
            still_counted = remains(after.counter)
            words = after.counter.subset(still_counted)
            after = replace(after, counter=words, totals=after.totals.compress(still_counted, axis=1))
        return family, after

    def tables(self, summary: Totals, classes: Classes) -> Iterator[Parameters]:
        slope = self.estimate(summary, classes).slope
        slope -= slope.mean(axis=1, keepdims=True)
        if isinstance(summary.counter, Words):
            yield Parameters(summary.columns[0], summary.counter.phrases.to_pylist(), slope.T)
        else:
            for name, of_column in zip(summary.columns, slope, strict=True):
                yield Parameters(name, ["present"], of_column[:, None])


def _occurs(words: Words, summary: Totals) -> Array:
    assert isinstance(summary.counter, Words)
    has_total = np.append(summary.totals.any(axis=0), False)  # the last is for position -1
    return has_total[summary.counter.positions_of(words)]


@light_kernel
def _add_tuned(slope: Array, rows: Array, places: Array, tuned: Array, weights: Array) -> None:
    """Add the weighted ``tuned[rows][:, places]``, in which -1 stands for nothing, without making a copy of it."""
    for token, row in enumerate(rows):
        for label, place in enumerate(places):
            if row >= 0 and place >= 0:
                slope[token, label] += weights[label] * tuned[row, place]
