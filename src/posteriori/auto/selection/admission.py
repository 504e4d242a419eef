"""Admitting the terms that earn a place on rows which they did not learn from, and weighing them together."""

from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from posteriori.auto.selection.sample import Sample
from posteriori.auto.selection.solver import (
    Problem,
    ValidationRows,
    solve,
    unearning,
    weights_by_class,
    without_overlap,
)
from posteriori.auto.terms.weighted import CandidateTerms
from posteriori.runtime.jit import kernel
from posteriori.runtime.records import Array

_FALSE_DISCOVERIES = 0.05  # lenient, since only features that matter have terms
_COST = 0.2  # in nats for each unit of weight, so that a useless term gets exactly 0
_SURE = 0.5  # past this trust in some term, the labels are plainly not noise
_TRUST_ON_TRIAL = 0.2  # of a term that failed its test, but is tried because the labels are not noise
_NEGLIGIBLE = 0.002  # of the loss
_SPARE_VARIANTS, _SPARE_CELLS = 90, 20_000_000  # room for the whole rows and the pairs
_MOST_PULLED = 50  # more variants than this share their pull, or together they would outvote the rows
_PRIOR_ROWS = 700  # with a balanced size of this, the weights that terms have beforehand count for half
_PRIOR_RIDGE = 8.0  # holds a weight within about a third of the one it has beforehand


class Penalties(NamedTuple):
    """For each variant of some candidate terms."""

    trust: Array  # from 0, which keeps it out, to 1
    cost: Array
    ridge: Array


class Stack:
    """The admitted variants of some candidate terms, and their weights so far."""

    def __init__(self, sample: Sample) -> None:
        class_count = len(sample.classes)
        rows = sample.validation
        self.validation = ValidationRows(sample.labels[rows], sample.weights[rows], class_count)
        self._prior_share = 1 / (1 + (sample.balanced_size / _PRIOR_ROWS) ** 2)
        self._places: dict[CandidateTerms, Array] = {}  # each variant's place in the problem, or -1
        self._trust = np.zeros(0)
        self._evidence = np.zeros((0, class_count, len(rows)), np.float32)  # the problem's, and room for more
        self._problem = Problem(self.validation, self._evidence, np.zeros(0), np.zeros(0))
        self._solution = solve(self._problem, np.zeros(0), np.zeros(class_count))
        self._prior_proba = self._solution.proba

    @property
    def proba(self) -> Array:
        """Of the validation rows, under the weights so far."""
        return self._solution.proba

    @property
    def is_sure(self) -> bool:
        """Whether some term has passed its test so well that the labels cannot be noise."""
        return bool(self._trust.max(initial=0) > _SURE)

    def add(self, candidates: Sequence[CandidateTerms], *, as_corrections: bool = False) -> None:
        """Admit the variants that pass their test or have a prior weight, and solve again.

        Terms that are meant ``as_corrections`` are tested against the model so far, and others against the prior.
        """
        if not candidates:
            return
        trust, cost, ridge = self._penalties(candidates, as_corrections)
        is_admitted = trust > 0
        places = np.where(is_admitted, len(self._trust) + np.cumsum(is_admitted) - 1, -1)
        ends = np.cumsum([len(terms.flat) for terms in candidates])[:-1]
        self._make_room(len(self._trust) + int(is_admitted.sum()))
        for terms, new_places in zip(candidates, np.split(places, ends), strict=True):
            self._places[terms] = new_places
            for variant in np.flatnonzero(new_places >= 0):
                self._evidence[new_places[variant]] = terms.flat[variant]
        self._trust = np.concatenate([self._trust, trust[is_admitted]])
        self._problem = Problem(
            self.validation,
            self._evidence[: len(self._trust)],
            np.concatenate([self._problem.cost, cost[is_admitted]]),
            np.concatenate([self._problem.ridge, ridge[is_admitted]]),
        )
        start = np.concatenate([self._solution.weights, np.zeros(is_admitted.sum())])
        self._solution = solve(self._problem, start, self._solution.intercept)

    def _make_room(self, variant_count: int) -> None:
        """With some to spare, since copying the evidence at each stage would take longer than solving."""
        if variant_count <= len(self._evidence):
            return
        shape = self._evidence.shape[1:]
        spare = min(_SPARE_VARIANTS, _SPARE_CELLS // (shape[0] * shape[1]))
        larger = np.empty((variant_count + spare, *shape), np.float32)
        larger[: len(self._trust)] = self._problem.evidence
        self._evidence = larger

    def _penalties(self, candidates: Sequence[CandidateTerms], as_corrections: bool) -> Penalties:
        proba = self.proba if as_corrections else self._prior_proba
        residuals = self.validation.residuals(proba)
        row_weights = self.validation.weights.astype(np.float32)
        tests = [_score_test(terms.flat, proba, residuals, row_weights) for terms in candidates]
        gain, variance = np.hstack(tests)
        z = gain / np.sqrt(variance + 1e-9)
        bar = _bar(z, np.concatenate([terms.for_each_variant(terms.tries) for terms in candidates]))
        trust = 1 - (bar / np.maximum(z, bar)) ** 2  # the non-negative garrote's shrinkage (Breiman, 1995)

        ridge = np.concatenate([terms.for_each_variant(terms.ridge) for terms in candidates])
        cost = np.full(len(z), _COST)
        if as_corrections and self.is_sure:
            # A weak term is then worth a try, at a price that chance would seldom meet.
            price = np.concatenate([terms.for_each_variant(terms.price) for terms in candidates])
            cost += price * np.sqrt(variance) * (1 - trust)
            trust = np.maximum(trust, _TRUST_ON_TRIAL * self._trust.max() ** 2) * (z > 0)
        else:
            ridge = ridge + 2 * variance * (
                1 - trust
            )  # which shrinks a barely trusted term to next to nothing
        ridge = ridge / np.maximum(trust, 1e-9)

        return self._with_priors(candidates, Penalties(trust, cost, ridge))

    def _with_priors(self, candidates: Sequence[CandidateTerms], tested: Penalties) -> Penalties:
        """Few rows cannot test a term. One that has a weight beforehand is admitted, and drawn toward it."""
        prior = np.concatenate([terms.for_each_variant(terms.prior_weight) for terms in candidates])
        has_prior = prior > 0
        if not has_prior.any():
            return tested
        variants = [variant for terms in candidates for variant in terms.flat]
        evidence = np.array(list(compress(variants, has_prior)))
        prior[has_prior] = without_overlap(self.validation, evidence, prior[has_prior])
        trust = np.maximum(tested.trust, _TRUST_ON_TRIAL)
        # A small prior is also surer.
        ridge = np.minimum(tested.ridge, _PRIOR_RIDGE / np.sqrt(prior.clip(0.01)))
        pull = self._prior_share * min(1, _MOST_PULLED / len(evidence))
        cost = (1 - pull) * tested.cost - pull * ridge * prior
        return Penalties(*np.where(has_prior, [trust, cost, ridge], tested))

    def _drop(self, is_dropped: Array) -> None:
        kept = ~is_dropped
        if kept.all():
            return
        new_place = np.append(np.where(kept, np.cumsum(kept) - 1, -1), -1)  # the last is for places of -1
        self._places = {terms: new_place[places] for terms, places in self._places.items()}
        self._trust = self._trust[kept]
        for place in np.flatnonzero(kept & (new_place[:-1] < np.arange(len(kept)))):
            self._evidence[new_place[place]] = self._evidence[place]
        _, _, cost, ridge = self._problem
        self._problem = Problem(self.validation, self._evidence[: len(self._trust)], cost[kept], ridge[kept])
        self._solution = self._solution._replace(weights=self._solution.weights[kept])

    def prune(self, candidates: CandidateTerms) -> None:
        """Drop those of some terms that earn too little for what they cost to compute."""
        terms = self._places[candidates].reshape(candidates.evidence.shape[:2])
        is_dropped = unearning(self._solution, list(terms), _NEGLIGIBLE * abs(self._solution.loss))
        if is_dropped.any():
            self._drop(is_dropped | (self._solution.weights == 0))
            self._solution = solve(self._problem, self._solution.weights, self._solution.intercept)

    def finish(self) -> tuple[dict[CandidateTerms, Array], Array]:
        """The weights (terms, variants, classes) of each set of candidates, and the intercepts."""
        weights, intercept = weights_by_class(self._problem, self._solution, 1 / self._trust)
        weights = np.vstack([weights, np.zeros(self.validation.classes)])  # for places of -1
        return {
            terms: weights[places].reshape(terms.evidence.shape[:3]) for terms, places in self._places.items()
        }, intercept


def _bar(z: Array, tries: Array) -> Array:
    """The z-score that Benjamini and Hochberg's procedure (1995) asks of each term."""
    discoveries = len(z)
    while True:
        bar = -ndtri(_FALSE_DISCOVERIES * max(1, discoveries) / (max(1, len(z)) * tries))
        passing = int(np.count_nonzero(z > bar))
        if passing >= discoveries:
            return bar
        discoveries = passing


@kernel
def _score_test(evidence: Array, proba: Array, residuals: Array, weights: Array) -> Array:
    """How fast each term lowers the loss, and the variance of that if the term were noise (Rao, 1948)."""
    class_count, row_count = proba.shape
    results = np.zeros((2, len(evidence)))
    for term in range(len(evidence)):
        mean, mean_square, gain = np.zeros((3, row_count), np.float32)
        for label in range(class_count):
            values, chance, residual = evidence[term, label], proba[label], residuals[label]
            for row in range(row_count):
                mean[row] += chance[row] * values[row]
                mean_square[row] += chance[row] * values[row] ** 2
                gain[row] -= residual[row] * values[row]
        total_gain = expected_variance = observed_variance = 0.0
        for row in range(row_count):
            total_gain += gain[row]
            expected_variance += weights[row] * (mean_square[row] - mean[row] ** 2)
            observed_variance += gain[row] ** 2 / weights[row]
        results[0, term] = total_gain
        results[1, term] = max(expected_variance, observed_variance)
    return results
