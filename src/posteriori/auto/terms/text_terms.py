"""Terms of text and of wide sparse matrices. They all fold into one line in the damped presence of each token."""

from collections.abc import Collection, Iterator
from typing import Annotated, Any

import numpy as np
from scipy import sparse
from scipy.optimize import minimize

from posteriori.auto.selection.sample import FOLDS, Sample
from posteriori.auto.selection.solver import ValidationRows
from posteriori.auto.terms.token_matrix import Bag, sorts_of
from posteriori.auto.terms.weighted import CandidateTerms, Weighted, Weights
from posteriori.data.labels import LabelledBatch
from posteriori.data.sources.sparse import Entries
from posteriori.encoding.counts import Counter
from posteriori.encoding.damping import DampedCounts, DampedWords, damped
from posteriori.encoding.words import Words
from posteriori.evidence.linear import Linear
from posteriori.families.context import Classes, Parameters
from posteriori.families.family import Block
from posteriori.runtime.records import Array, Name, Names, Record
from posteriori.runtime.threads import parallel_map
from posteriori.summaries.totals import Totals

_ESTIMATES = ("bold", "cautious", "telling", "share")
_SEARCHED_CELLS = 4_000_000
_TUNED_CELLS = 100_000
_TUNED_RIDGE = 0.1


def token_evidence(totals: Array, shares: Array) -> Iterator[Array]:
    """Each of the estimates, of shape (tokens, classes). ``shares`` are the classes' among all tokens."""
    seen = totals.sum(axis=1, keepdims=True)
    shares = shares + 1e-12
    yield np.log((totals / shares + 0.3) / (seen + 0.3))
    yield (cautious := np.log((totals / shares + 3) / (seen + 3)))
    yield cautious * cautious.std(axis=1, keepdims=True)
    yield 4 * (totals - seen * shares) / (seen + 1)


class Tuned(Record):
    """Evidence for the commoner tokens that was fitted to them all together, and so stays as it is."""

    words: Words | None
    tokens: Annotated[Array, "tuned"]  # positions, where the tokens are columns
    slope: Annotated[Array, "tuned learnt"]


class TokenEvidence(Weighted):
    heading = "tokens"
    variants = (*_ESTIMATES, *(f"{name}, phrases" for name in _ESTIMATES), "tuned")

    def __init__(self, counter: Counter, grows: bool, tuned: Tuned, weights: Weights) -> None:
        self.counter = counter
        self.grows = grows
        self.tuned = tuned
        self.weights = weights

    def term_names(self) -> Names:
        return self.counter.columns if isinstance(self.counter, Words) else ["all columns"]

    def summarise(self, rows: LabelledBatch, block: Block) -> Totals:
        if self.grows and isinstance(self.counter, Words):
            return Totals.of_text(rows, self.counter)
        return Totals.of(rows, self.counter)

    def estimate(self, summary: Totals, classes: Classes) -> Linear:
        units, weights = self.weights.among(classes)
        counter, totals = summary.counter, np.ascontiguousarray(summary.totals.T) / units
        slope, shares, sorts = np.zeros_like(totals), _shares(totals.sum(axis=0)), sorts_of(counter)
        by_sort = weights[0, :-1].reshape(2, len(_ESTIMATES), -1).swapaxes(0, 1)
        for own, evidence in zip(by_sort, token_evidence(totals, shares), strict=True):
            slope += own[sorts] * evidence
        places = self.weights.places(classes.labels)
        tokens, tuned = self.tuned.tokens, self.tuned.slope[:, places] * (places >= 0) * weights[0, -1]
        if isinstance(counter, Words) and self.tuned.words is not None:
            tokens = counter.united(self.tuned.words)[1]
        slope[tokens[tokens < len(slope)]] += tuned[tokens < len(slope)]
        mean_count = summary.totals.sum(axis=0) / summary.rows.sum().clip(1e-300)
        reader = (DampedWords if isinstance(counter, Words) else DampedCounts)(**counter.contents())
        return Linear(reader, slope, mean_count / np.sqrt(max(1, mean_count.sum())))

    def tables(self, summary: Any, classes: Classes) -> Iterator[Parameters]:
        slope = self.estimate(summary, classes).slope
        slope = slope - slope.mean(axis=1, keepdims=True)
        if isinstance(summary.counter, Words):
            yield Parameters(summary.columns[0], summary.counter.phrases.to_pylist(), slope.T)
        else:
            for name, own in zip(summary.columns, slope, strict=True):
                yield Parameters(name, ["present"], own[:, None])


def _shares(weight: Array) -> Array:
    return weight / (weight.sum() + 1e-300)


class TokenOffer(CandidateTerms):
    """With ``grows``, the sample was all the rows, so the vocabulary may grow without filling memory."""

    ridge = (4,) * len(TokenEvidence.variants)

    def __init__(self, sample: Sample, bag: Bag, grows: bool) -> None:
        self.sample, self.counter, self.grows = sample, bag.counter, grows
        classes, present = len(sample.classes), bag.present[sample.rows]
        members = sparse.csr_array(
            (sample.weights, (sample.groups, np.arange(len(sample.rows)))),
            (FOLDS * classes, len(sample.rows)),
        )
        masses = sample.outside_folds(members @ present.sum(axis=1))
        # A token of one row is never known to the other folds, so it has no part in the search.
        self.frequency = np.bincount(present.indices, minlength=present.shape[1])
        self.tokens = np.flatnonzero(self.frequency >= self._least_frequency(2, _SEARCHED_CELLS))
        present = present[:, self.tokens]
        self.totals = (members @ present).toarray().reshape(FOLDS, classes, -1).swapaxes(1, 2)
        self.rows = damped(Entries(present.indptr, present.indices, present.data)).as_scipy(len(self.tokens))
        self.tunable = np.flatnonzero(self.frequency[self.tokens] >= self._least_frequency(3, _TUNED_CELLS))
        self.sorts = sorts_of(bag.counter)[self.tokens]
        folds = parallel_map(lambda fold: self._judge(fold, _shares(masses[fold])), range(FOLDS))
        self.evidence = np.concatenate(list(folds), axis=2, dtype=np.float32)[None]
        self.shares = _shares(masses.sum(axis=0))

    def _least_frequency(self, least: int, cells: int) -> int:
        most = max(100, cells // len(self.sample.classes))
        return least if len(self.frequency) <= most else max(least, np.sort(self.frequency)[-most - 1] + 1)

    def _judge(self, fold: int, shares: Array) -> Array:
        sample = self.sample
        totals = np.delete(self.totals, fold, axis=0).sum(axis=0)
        judged = self.rows[sample.judges[sample.judged[fold]]]
        estimates = list(token_evidence(totals, shares))
        scores = [judged @ (own * (self.sorts == sort)[:, None]) for sort in (0, 1) for own in estimates]
        tuned = self._tune(np.flatnonzero(sample.folds != fold), totals, shares)
        return np.array([*scores, judged[:, self.tunable] @ tuned]).swapaxes(1, 2)

    def _tune(self, rows: Array, totals: Array, shares: Array) -> Array:
        """Each token's evidence times a weight of its own for each class, as in Wang and Manning (2012)."""
        judges = ValidationRows(self.sample.labels[rows], self.sample.weights[rows], len(shares))
        present, evidence = (
            self.rows[rows][:, self.tunable],
            next(token_evidence(totals[self.tunable], shares)),
        )
        if not evidence.size:
            return evidence
        offset = np.log(judges.prior + 1e-9)[:, None]
        scale = 1 / np.sqrt((present**2).sum(axis=0)[:, None] * evidence**2 * 0.02 + _TUNED_RIDGE)

        def objective(scaled: Array) -> tuple[float, Array]:
            weights = scaled.reshape(scale.shape) * scale
            loss, proba = judges.loss(np.ascontiguousarray((present @ (weights * evidence)).T) + offset)
            gradient = present.T @ judges.residuals(proba).T * evidence + _TUNED_RIDGE * weights
            return loss + _TUNED_RIDGE * (weights**2).sum() / 2, (gradient * scale).ravel()

        found = minimize(
            objective, np.zeros(scale.size), jac=True, method="L-BFGS-B", options={"maxiter": 15, "maxcor": 5}
        )
        return found.x.reshape(scale.shape) * scale * evidence

    def block(self, weights: Array, used: Collection[Name]) -> Block | None:
        if not weights.any():
            return None
        slope = self._tune(np.arange(len(self.sample.rows)), self.totals.sum(axis=0), self.shares)
        counter, tokens, words = self.counter, self.tokens[self.tunable], None
        if isinstance(counter, Words):
            words = counter.subset(tokens)
            counter = counter.subset(tokens[:0] if self.grows else self.tokens)
        family = TokenEvidence(
            counter, self.grows, Tuned(words, tokens, slope), Weights.of(self.sample, weights)
        )
        return Block(family, counter.columns)
