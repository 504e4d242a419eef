"""Adding a prior and evidence up to posteriors and decisions."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from posteriori.data.table import TILE_CELLS, Table
from posteriori.encoding.words import Words
from posteriori.evidence.linear import Linear
from posteriori.evidence.shape import IMPOSSIBLE, Evidence, Scattered
from posteriori.models.softmax import fill_rows, normalise, subtract_best
from posteriori.runtime.errors import DataError, listing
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
                continue
            height = max(16, TILE_CELLS // (table.cells_per_row(len(evidence.columns)) * len(self.classes)))
            for top in range(0, len(table), height):
                piece = table.slice(top, top + height)
                scores[top : top + height] += capped_total(
                    evidence, evidence.split(piece), len(piece), self.max_evidence
                )
        return scores

    def relative_scores(self, table: Table) -> Array:
        """The scores less that of each row's best class."""
        return self._relative(table, self.scores(table))

    def checked_scores(self, table: Table) -> Array:
        self._relative(table, scores := self.scores(table))
        return scores

    def _relative(self, table: Table, scores: Array) -> Array:
        relative = np.empty(scores.shape)
        if (row := subtract_best(scores, relative)) >= 0:
            self._refuse(table, row)
        return relative

    def joint_log_proba(self, table: Table) -> Array:
        scores = self.checked_scores(table)
        for evidence in self.evidence:
            evidence.add_common(table, scores)
        return scores

    def proba(self, table: Table) -> Array:
        scores = self.scores(table)
        relative = self._relative(table, scores)
        normalise(np.exp(relative, out=relative), scores, np.empty(len(scores)))
        return floored(scores, self.min_probability) if self.min_probability else scores

    def log_proba(self, table: Table) -> Array:
        if self.min_probability:
            return np.log(self.proba(table))
        relative, totals = self.relative_scores(table), np.empty(len(table))
        normalise(np.exp(relative), np.empty_like(relative), totals)
        relative -= np.log(totals)[:, None]
        return relative

    def choose(self, table: Table, threshold: float | None) -> Array:
        """The position of each row's predicted class."""
        if threshold is None:
            return self.relative_scores(table).argmax(axis=1)
        return decide(self.proba(table), threshold)

    def predict(self, table: Table, threshold: float | None) -> Array:
        return self.classes[self.choose(table, threshold)]

    def _refuse(self, table: Table, row: int) -> None:
        table = table.slice(row, row + 1)
        against = []
        for evidence in self.evidence:
            evidence.check(table)
            parts = evidence.split(table)
            if isinstance(parts, Scattered):
                columns = evidence.columns
                against += [
                    columns[min(term, len(columns) - 1)]
                    for term in parts.terms[~np.isfinite(parts.values).all(axis=1)]
                ]
            else:
                against += [
                    name
                    for term, own in zip(evidence.terms, parts[0], strict=True)
                    if not np.isfinite(own).all()
                    for name in term
                ]
        raise DataError(
            f"Every class is impossible for {table.place(0)}: its values in {listing(dict.fromkeys(against))} "
            "rule them all out. Use smoothing (alpha or m above 0), or set max_evidence."
        )


def decide(proba: Array, threshold: float | None) -> Array:
    return proba.argmax(axis=1) if threshold is None else (proba[:, 1] >= threshold).astype(np.intp)


def result_names(classes: Array) -> list[str]:
    return ["prediction", *(f"p_{label}" for label in classes.tolist())]


def is_text(evidence: Evidence) -> bool:
    return isinstance(evidence, Linear) and isinstance(evidence.counter, Words)


def capped(values: Array, cap: float) -> Array:
    """With no class more than ``cap`` below the best, along the last axis."""
    best = values.max(axis=-1, keepdims=True)
    return np.maximum(values, np.where(np.isneginf(best), IMPOSSIBLE, best) - cap)


def capped_total(evidence: Evidence, parts: Array | Scattered, row_count: int, cap: float) -> Array:
    """The sum of the terms after each is capped. The words of a text are capped together, as one column."""
    if not isinstance(parts, Scattered):
        return capped(parts, cap).sum(axis=1)
    values, rest = parts.values, parts.rest
    if not is_text(evidence):
        intercept = getattr(evidence, "intercept", None)
        if intercept is None or rest is None:
            values = capped(values, cap)
        else:
            lifted = capped(intercept, cap)
            values, rest = (
                capped(values + intercept[parts.terms], cap) - lifted[parts.terms],
                rest + (lifted - intercept).sum(axis=0),
            )
    totals = np.zeros((row_count, values.shape[1])) if rest is None else rest.copy()
    np.add.at(totals, parts.rows, values)
    return capped(totals, cap) if is_text(evidence) else totals


def floored(proba: Array, floor: float) -> Array:
    """Lift the probabilities under ``floor`` to it, and scale the others down to make room."""
    low = proba < floor
    while True:
        room = (1 - floor * low.sum(axis=1, keepdims=True)) / np.where(low, 0, proba).sum(
            axis=1, keepdims=True
        )
        result = np.where(low, floor, proba * room)
        if not (sunk := result < floor).any():
            return result
        low |= sunk
