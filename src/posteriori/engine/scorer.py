"""Adding a prior and evidence up to posteriors and decisions."""

from collections.abc import Sequence
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np

from posteriori.data.sources.sparse import SparseMatrix
from posteriori.data.sources.table import Table
from posteriori.encoding.words import Words
from posteriori.engine.bounds import add_capped, floored
from posteriori.engine.softmax import fill_rows, find_best, softmax
from posteriori.evidence.linear import Linear
from posteriori.evidence.shape import Evidence
from posteriori.runtime.errors import DataError, listing
from posteriori.runtime.records import Array, Names, Record


class Scorer(Record):
    """All that prediction needs. Each method takes one batch."""

    classes: Array
    baseline: Array  # the log prior
    evidence: Sequence[Evidence]
    max_evidence: float | None = None
    min_probability: float | None = None

    @cached_property
    def term_count(self) -> int:
        return sum(len(evidence.columns) for evidence in self.evidence)

    def scores(self, table: Table) -> Array:
        scores = np.empty((len(table), len(self.baseline)))
        fill_rows(scores, self.baseline[None])
        for evidence in self.evidence:
            if self.max_evidence is None:
                evidence.add_to(table, scores)
            else:
                add_capped(evidence, table, scores, self.max_evidence)
        return scores

    def relative_scores(self, table: Table) -> Array:
        """The scores less that of each row's best class."""
        scores = self.checked_scores(table)
        return scores - scores.max(axis=1, keepdims=True)

    def checked_scores(self, table: Table) -> Array:
        self._likeliest(table, scores := self.scores(table))
        return scores

    def _likeliest(self, table: Table, scores: Array) -> Array:
        places = np.empty(len(scores), np.intp)
        if (row := find_best(scores, places)) >= 0:
            self._refuse(table, row)
        return places

    def _normalise(self, table: Table, scores: Array) -> Array:
        """In place. Returns each row's highest score and total, as ``softmax`` notes them."""
        notes = np.empty((2, 1, len(scores)))
        if (row := softmax(scores, notes[0], notes[1])) >= 0:
            self._refuse(table, row)
        return notes[:, 0]

    def joint_log_proba(self, table: Table) -> Array:
        scores = self.checked_scores(table)
        for evidence in self.evidence:
            evidence.add_common(table, scores)
        return scores

    def proba(self, table: Table) -> Array:
        self._normalise(table, proba := self.scores(table))
        return floored(proba, self.min_probability) if self.min_probability else proba

    def log_proba(self, table: Table) -> Array:
        if self.min_probability:
            return np.log(self.proba(table))
        scores = self.scores(table)
        best, totals = self._normalise(table, scores.copy())
        scores -= best[:, None]
        scores -= np.log(totals)[:, None]
        return scores

    def choose(self, table: Table, threshold: float | None) -> Array:
        """The position of each row's predicted class."""
        if threshold is None:
            return self._likeliest(table, self.scores(table))
        return decide(self.proba(table), threshold)

    def predict(self, table: Table, threshold: float | None) -> Array:
        return self.classes[self.choose(table, threshold)]

    def _refuse(self, table: Table, row: int) -> None:
        table = table.slice(row, row + 1)
        against = [name for evidence in self.evidence for name in _ruling_out(evidence, table)]
        raise DataError(
            f"Every class is impossible for {table.place(0)}: its values in {listing(dict.fromkeys(against))} "
            "rule them all out. Use smoothing (alpha or m above 0), or set max_evidence."
        )


def _ruling_out(evidence: Evidence, row: Table) -> Names:
    """The columns whose evidence makes some class impossible. A value that cannot be scored raises instead."""
    evidence.check(row)
    if not reads_tokens(evidence, row):
        finite = np.isfinite(evidence.split(row)[0]).all(axis=1)
        return [name for term in compress(evidence.terms, ~finite) for name in term]
    assert isinstance(evidence, Linear)
    counts = np.zeros(len(evidence.slope))
    for piece in evidence.counter.count(row):
        counts[piece.counts.columns] = piece.counts.values
    finite = np.isfinite(evidence.at(np.arange(len(counts)), counts)).all(axis=1)
    at_fault: Any = [not finite.all()] if is_text(evidence) else ~finite
    return list(compress(evidence.columns, at_fault))


def decide(proba: Array, threshold: float | None) -> Array:
    return proba.argmax(axis=1) if threshold is None else (proba[:, 1] >= threshold).astype(np.intp)


def result_names(classes: Array) -> list[str]:
    return ["prediction", *(f"p_{label}" for label in classes.tolist())]


def is_text(evidence: Evidence) -> bool:
    return isinstance(evidence, Linear) and isinstance(evidence.counter, Words)


def reads_tokens(evidence: Evidence, table: Table) -> bool:
    return isinstance(evidence, Linear) and (is_text(evidence) or isinstance(table, SparseMatrix))
