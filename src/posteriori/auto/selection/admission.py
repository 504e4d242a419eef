"""Admitting the terms that stand out from chance, and weighing them against each other."""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtri

from posteriori.auto.selection.sample import Sample
from posteriori.auto.selection.solver import Problem, ValidationRows, by_class, solve, worth
from posteriori.auto.terms.weighted import CandidateTerms
from posteriori.runtime.jit import kernel
from posteriori.runtime.records import Array, offsets_of

_FALSE_DISCOVERIES = 0.05
_COST = 0.2
_SURE = 0.5  # past this trust in some term, the labels are plainly not noise
_NEGLIGIBLE = 0.002  # of the loss


class Stack:
    """The admitted terms of some offers, and their weights so far."""

    def __init__(self, sample: Sample) -> None:
        self.judges = ValidationRows(
            sample.labels[sample.validation], sample.weights[sample.validation], len(sample.classes)
        )
        self.places: dict[CandidateTerms, Array] = {}  # each term's place in the problem, or -1
        self.trust = np.zeros(0)
        self._tested: dict[CandidateTerms, Array] = {}
        evidence = np.zeros((0, len(sample.classes), len(sample.validation)), np.float32)
        self.problem = Problem(self.judges, evidence, np.zeros(0), np.zeros(0))
        self.solution = solve(self.problem, np.zeros(0), np.zeros(len(sample.classes)))

    @property
    def residuals(self) -> Array:
        return self.judges.residuals(self.solution.proba)

    def _test(self, offers: Sequence[CandidateTerms]) -> tuple[Array, Array, Array]:
        """Each term's z-score against the model so far, the bar that it must clear, and its variance."""
        for offer in set(offers) - self._tested.keys():
            weights = self.judges.weights.astype(np.float32)
            self._tested[offer] = _score_test(offer.flat, self.solution.proba, self.residuals, weights)
        gain, variance = np.hstack([self._tested[offer] for offer in offers])
        z = gain / np.sqrt(variance + 1e-9)
        tries = np.repeat([offer.tries for offer in offers], [len(offer.flat) for offer in offers])
        return z, _bar(z, tries), variance

    def strengths(self, offers: Sequence[CandidateTerms]) -> list[float]:
        """How far the best variant of each term is above its bar."""
        if not offers:
            return []
        z, bar, _ = self._test(offers)
        variants = np.concatenate([[offer.evidence.shape[1]] * len(offer.evidence) for offer in offers])
        return np.maximum.reduceat(z - bar, offsets_of(variants)[:-1]).round(3).tolist()

    def add(self, offers: Sequence[CandidateTerms]) -> None:
        """Admit the terms that pass their test, and solve again."""
        flat, (z, bar, variance) = [offer.flat for offer in offers], self._test(offers)
        trust = 1 - (bar / np.maximum(z, bar)) ** 2
        ridge = np.concatenate([np.tile(offer.ridge, len(offer.evidence)) for offer in offers])
        cost = np.full(len(z), _COST)
        if (surest := self.trust.max(initial=0)) > _SURE:
            # With real signal about, a weak term is worth a try, at a price that chance would rarely meet.
            trust, cost = np.maximum(trust, 0.2 * surest**2) * (z > 0), cost + np.sqrt(variance) / 2
        else:
            ridge = ridge + 2 * variance * (1 - trust)
        admitted = trust > 0
        self._drop(self.solution.weights == 0)
        places = np.where(admitted, len(self.trust) + np.cumsum(admitted) - 1, -1)
        ends = np.cumsum([len(own) for own in flat])[:-1]
        self.places |= dict(zip(offers, np.split(places, ends), strict=True))
        evidence = [
            own if kept.all() else own[kept] for own, kept in zip(flat, np.split(admitted, ends), strict=True)
        ]
        self.trust = np.concatenate([self.trust, trust[admitted]])
        self.problem = Problem(
            self.judges,
            np.concatenate([self.problem.evidence, *evidence]),
            np.concatenate([self.problem.cost, cost[admitted]]),
            np.concatenate([self.problem.ridge, ridge[admitted] / trust[admitted]]),
        )
        start = np.concatenate([self.solution.weights, np.zeros(admitted.sum())])
        self.solution = solve(self.problem, start, self.solution.intercept)

    def _drop(self, dropped: Array) -> None:
        kept = ~dropped
        moved = np.append(np.where(kept, np.cumsum(kept) - 1, -1), -1)
        self.places = {offer: moved[places] for offer, places in self.places.items()}
        self.trust = self.trust[kept]
        self.problem = Problem(self.judges, *(part[kept] for part in self.problem[1:]))
        self.solution = self.solution._replace(weights=self.solution.weights[kept])

    def prune(self, offer: CandidateTerms) -> None:
        """Drop those of an offer's terms that earn too little for what they cost to compute."""
        terms = self.places[offer].reshape(offer.evidence.shape[:2])
        worths = np.array([worth(self.solution, own) for own in terms])
        budget = _NEGLIGIBLE * self.solution.loss
        for count in range(np.count_nonzero(worths < budget), 0, -1):
            weakest = terms[np.argsort(worths, kind="stable")[:count]].ravel()
            if 0 < worth(self.solution, weakest) < count * budget:
                self._drop(np.isin(np.arange(len(self.trust)), weakest) | (self.solution.weights == 0))
                self.solution = solve(self.problem, self.solution.weights, self.solution.intercept)
                return

    def finish(self) -> tuple[dict[CandidateTerms, Array], Array]:
        """Each offer's weights (terms, variants, classes), and the intercepts."""
        weights, intercept = by_class(self.problem, self.solution, 1 / self.trust)
        weights = np.vstack([weights, np.zeros(self.judges.classes)])
        shaped = {offer: weights[at].reshape(offer.evidence.shape[:3]) for offer, at in self.places.items()}
        return shaped, intercept


def _bar(z: Array, tries: Array) -> Array:
    """The z-score that Benjamini and Hochberg's procedure asks of each term."""
    found = len(z)
    while True:
        bar = -ndtri(_FALSE_DISCOVERIES * max(1, found) / (max(1, len(z)) * tries))
        if (passing := int(np.count_nonzero(z > bar))) >= found:
            return bar
        found = passing


@kernel
def _score_test(evidence: Array, proba: Array, residuals: Array, weights: Array) -> Array:
    """How fast each term lowers the loss, and the variance of that if the term were noise."""
    classes, judges = proba.shape
    results = np.zeros((2, len(evidence)))
    for term in range(len(evidence)):
        mean, square, gain = np.zeros((3, judges), np.float32)
        for label in range(classes):
            own, chance, residual = evidence[term, label], proba[label], residuals[label]
            for judge in range(judges):
                mean[judge] += chance[judge] * own[judge]
                square[judge] += chance[judge] * own[judge] ** 2
                gain[judge] -= residual[judge] * own[judge]
        total = expected = seen = 0.0
        for judge in range(judges):
            total += gain[judge]
            expected += weights[judge] * (square[judge] - mean[judge] ** 2)
            seen += gain[judge] ** 2 / weights[judge]
        results[0, term], results[1, term] = total, max(expected, seen)
    return results
