"""Splitting a model's scores into the terms of an explanation."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import log_softmax

from posteriori.data.sources.table import TILE_CELLS, Table
from posteriori.engine.decisions import Decision
from posteriori.engine.fitted import FittedModel
from posteriori.evidence.shape import IMPOSSIBLE, Term
from posteriori.inspection.explanation.explanation import Explanation, check_size
from posteriori.inspection.explanation.parts import Parts, Tokens, add_centred, centred
from posteriori.inspection.explanation.terms import CAP, FLOOR, Special, Terms, Vocabulary, absent_term
from posteriori.runtime.records import Array
from posteriori.runtime.threads import parallel_map, row_ranges

_MOST_TO_UNDO = 10_000.0  # a cap or floor could not cancel more evidence than this without losing digits


class Explainer:
    """Explains one table. Evidence of several shapes about the same columns is added into one term."""

    def __init__(self, fit: FittedModel, table: Table) -> None:
        self.schema, self.scorer, self.table = fit.schema, fit.scorer, table
        self.found: Any = {own: own.tokens(table) for own in self.scorer.evidence}
        self.lines: list[Any] = [own for own in self.scorer.evidence if self.found[own]]
        self.shapes = [own for own in self.scorer.evidence if not self.found[own]]
        capped, floored = self.scorer.max_evidence is not None, bool(self.scorer.min_probability)
        self.adjustments = [CAP] * capped + [FLOOR] * floored
        # The floor lifts even a class of prior 0, which no finite term could do from minus infinity.
        self.baseline = np.maximum(self.scorer.baseline, IMPOSSIBLE if floored else -np.inf)
        absences = [absent_term(line) for line in self.lines if line.intercept is not None]
        self.terms: list[Term | Special] = [*self._column_terms(), *absences, *self.adjustments]
        self.place = {term: at for at, term in enumerate(self.terms)}
        self.targets = list(self._targets())

    def _column_terms(self) -> list[Term]:
        """Single columns in the order of the data, then pairs."""
        terms = dict.fromkeys(term for own in self.shapes for term in own.terms)
        singles = [(name,) for name in self.schema.names if (name,) in terms] if terms else []
        return [*singles, *(term for term in terms if len(term) > 1)]

    def _targets(self) -> Iterator[tuple[Array, Array]]:
        """For each shape, the places of its terms, and whether it is the first to fill each."""
        is_empty = np.ones(len(self.terms), bool)
        for shape in self.shapes:
            places = np.array([self.place[term] for term in shape.terms], np.int64)
            yield places, is_empty[places]
            is_empty[places] = False

    def explain(self, decision: Decision, index: pd.Index | None = None) -> Explanation:
        shape = len(self.table), len(self.terms), len(self.baseline)
        check_size(*shape)
        lists: list[Tokens] = []
        vocabularies = []
        for line in self.lines:
            found = self.found[line]
            tokens = np.unique(found.counts.columns)
            lists.append(Tokens(found.counts.starts, found.counts.columns, found.counts.values, found.values))
            vocabularies.append(Vocabulary(line, tokens))
        parts = Parts(np.empty(shape), lists)
        list(parallel_map(partial(self._fill_share, parts), row_ranges(len(self.table), 1024)))
        terms = Terms(self.terms, vocabularies, self.table, self.schema.kinds)
        index = pd.RangeIndex(len(self.table)) if index is None else index
        return Explanation(self.scorer.classes, terms.labels(), self.baseline, index, parts, terms, decision)

    def _fill_share(self, parts: Parts, share: slice) -> None:
        """In pieces that stay in the cache."""
        height = max(16, TILE_CELLS // (max(1, len(self.terms)) * len(self.baseline)))
        for top in range(share.start, share.stop, height):
            rows = slice(top, min(top + height, share.stop))
            self._fill(self.table.slice(rows.start, rows.stop), parts.of_rows(rows), rows)

    def _fill(self, piece: Table, parts: Parts, rows: slice) -> None:
        finite = all(line.veto is None for line in self.lines)
        for shape, target in zip(self.shapes, self.targets, strict=True):
            finite &= add_centred(np.asarray(shape.split(piece)), *target, parts.block)
        for line in self.lines:
            if line.intercept is not None:
                target = np.array([self.place[absent_term(line)]]), np.ones(1, bool)
                finite &= add_centred(self.found[line].absent[rows, None], *target, parts.block)
        if not finite:
            self.scorer.checked_scores(piece)  # raises if the fault is in the data
        if self.adjustments:
            self._adjust(piece, parts)
        elif not finite:
            parts.make_finite()

    def _adjust(self, piece: Table, parts: Parts) -> None:
        """The cap and the floor are whatever they change."""
        parts.block[:, -len(self.adjustments) :] = 0
        parts.limit(_MOST_TO_UNDO)
        so_far = self.baseline + parts.totals()
        for term in self.adjustments:
            after = self.scorer.relative_scores(piece) if term is CAP else self.scorer.log_proba(piece)
            change = _difference(np.maximum(after, -_MOST_TO_UNDO), so_far)
            parts.block[:, self.place[term]] = change
            so_far += change


def _difference(after: Array, before: Array) -> Array:
    """What to add to scores to get the probabilities of others. A class of prior 0 needs nothing."""
    change = log_softmax(after, axis=1) - log_softmax(before, axis=1)
    return centred(np.where(np.isinf(change), 0, change))
