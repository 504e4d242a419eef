"""Adding a prior and evidence up to posteriors and decisions."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from posteriori.data.sources.table import Table
from posteriori.engine.bounds import floored
from posteriori.engine.decisions import Decision
from posteriori.engine.softmax import fill_rows, find_best, softmax
from posteriori.evidence.shape import Evidence
from posteriori.runtime.errors import DataError, listing
from posteriori.runtime.mentions import mention
from posteriori.runtime.records import Array, Record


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
                evidence.add_capped(table, scores, self.max_evidence)
        return scores

    def relative_scores(self, table: Table) -> Array:
        """The scores less that of each row's best class."""
        scores = self.checked_scores(table)
        return scores - scores.max(axis=1, keepdims=True)

    def checked_scores(self, table: Table) -> Array:
        """The scores, or an error that names the cause if some row has no possible class."""
        scores = self.scores(table)
        self._likeliest(table, scores)
        return scores

    def _likeliest(self, table: Table, scores: Array) -> Array:
        positions = np.empty(len(scores), np.intp)
        bad_row = find_best(scores, positions)
        if bad_row >= 0:
            self._refuse(table, bad_row)
        return positions

    def _normalise(self, table: Table, scores: Array) -> tuple[Array, Array]:
        """Turn scores into probabilities in place. Returns each row's highest score and total, as ``softmax`` does."""
        highest, totals = np.empty((1, len(scores))), np.empty((1, len(scores)))
        bad_row = softmax(scores, highest, totals)
        if bad_row >= 0:
            self._refuse(table, bad_row)
        return highest[0], totals[0]

    def joint_log_proba(self, table: Table) -> Array:
        scores = self.checked_scores(table)
        for evidence in self.evidence:
            evidence.add_common(table, scores)
        return scores

    def proba(self, table: Table) -> Array:
        proba = self.scores(table)
        self._normalise(table, proba)
        return floored(proba, self.min_probability) if self.min_probability else proba

    def log_proba(self, table: Table) -> Array:
        if self.min_probability:
            return np.log(self.proba(table))
        scores = self.scores(table)
        best, totals = self._normalise(table, scores.copy())
        scores -= best[:, None]
        scores -= np.log(totals)[:, None]
        return scores

    def choose(self, table: Table, decision: Decision) -> Array:
        """The position of each row's predicted class."""
        if decision.is_likeliest:  # which needs no probabilities
            return self._likeliest(table, self.scores(table))
        return decision.choose(self.proba(table))

    def predict(self, table: Table, decision: Decision) -> Array:
        return self.classes[self.choose(table, decision)]

    def _refuse(self, table: Table, row: int) -> None:
        table = table.slice(row, row + 1)
        against = []
        for evidence in self.evidence:
            evidence.check(table)  # a value that cannot be scored is the likelier cause
            against += evidence.ruling_out(table)
        raise DataError(
            f"Every class is impossible for {table.place(0)}: its values in {listing(dict.fromkeys(against))} "
            f"rule them all out. Use smoothing (alpha or m above 0), or set {mention('max_evidence')}."
        )


def result_names(classes: Array) -> list[str]:
    return ["prediction", *(f"p_{label}" for label in classes.tolist())]
