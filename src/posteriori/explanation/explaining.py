"""Splitting a model's scores into the terms of an explanation."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import log_softmax

from posteriori.data import columns as cells
from posteriori.data.sparse import SparseMatrix
from posteriori.data.table import TILE_CELLS, Table
from posteriori.evidence.linear import Linear
from posteriori.evidence.shape import IMPOSSIBLE, Evidence, Scattered, Term
from posteriori.explanation.explanation import Explanation, Occasional, check_size
from posteriori.explanation.wording import cell_texts, value_text
from posteriori.models.fit import Fit
from posteriori.models.scorer import is_text
from posteriori.runtime.jit import kernel
from posteriori.runtime.kinds import Kind
from posteriori.runtime.lanes import WIDTH, load, spread, store, total
from posteriori.runtime.records import Array
from posteriori.runtime.threads import parallel_map

CAP, FLOOR = "(max_evidence)", "(min_probability)"


class Explainer:
    """Explains one table. Evidence of several shapes about the same columns is added into one term."""

    def __init__(self, fit: Fit, table: Table) -> None:
        self.fit, self.scorer, self.table = fit, fit.scorer, table
        self.baseline = np.maximum(self.scorer.baseline, IMPOSSIBLE)
        own = [self._regular_terms(evidence) for evidence in self.scorer.evidence]
        order = {(name,): at for at, name in enumerate(fit.schema.names if any(own) else ())}
        terms = sorted(
            dict.fromkeys(term for terms in own for term in terms),
            key=lambda term: order.get(term, len(order)),
        )
        adjustments = [CAP] * (self.scorer.max_evidence is not None) + [FLOOR] * bool(
            self.scorer.min_probability
        )
        self.terms: list[Term | str] = [*terms, *adjustments]
        place = {term: at for at, term in enumerate(self.terms)}
        self.places = [np.array([place[term] for term in terms], np.int64) for terms in own]

    def _regular_terms(self, evidence: Evidence) -> list[Any]:
        """The terms that every row has."""
        if not isinstance(evidence, Linear) or not (
            is_text(evidence) or isinstance(self.table, SparseMatrix)
        ):
            return list(evidence.terms)
        rest = f"({evidence.columns[0]}: absent words)" if is_text(evidence) else "(columns that are 0)"
        return [] if evidence.intercept is None else [rest]

    def explain(self, threshold: float | None, index: pd.Index | None = None) -> Explanation:
        count, classes = len(self.table), len(self.baseline)
        check_size(count, len(self.terms), classes)
        regular = np.zeros((count, len(self.terms), classes))
        height = max(16, min(4096, TILE_CELLS // (max(1, len(self.terms)) * classes)))
        pieces = list(
            parallel_map(partial(self._explain_rows, height=height, regular=regular), range(0, count, height))
        )
        names, occasional = self._name_occasional(pieces)
        labels = [
            term if isinstance(term, str) else term[0] if len(term) == 1 else " & ".join(map(str, term))
            for term in self.terms
        ]
        labels += [column if word is None else f"{column}: {word}" for column, word in names]
        index = pd.RangeIndex(count) if index is None else index
        describe = partial(self._describe, names)
        return Explanation(
            self.scorer.classes, labels, self.baseline, regular, occasional, describe, threshold, index
        )

    def _explain_rows(self, top: int, height: int, regular: Array) -> dict[int, Scattered]:
        piece, out, scattered = self.table.slice(top, top + height), regular[top : top + height], {}
        flat, sound = out.reshape(-1, out.shape[2]), True
        for at, (evidence, places) in enumerate(zip(self.scorer.evidence, self.places, strict=True)):
            parts = evidence.split(piece)
            if isinstance(parts, Scattered):
                scattered[at] = _summed(parts)._replace(rest=None)
                if parts.rest is None:
                    continue
                parts = parts.rest[:, None]
            sound &= _add_centred(parts.reshape(-1, parts.shape[2]), places, out.shape[1], flat)
        if not sound or any(np.isinf(own.values).any() for own in scattered.values()):
            self.scorer.relative_scores(piece)  # raises if the fault is in the data
        for at, own in scattered.items():
            centred = np.zeros_like(own.values)
            _add_centred(own.values, np.zeros(1, np.int64), 1, centred)
            scattered[at] = own._replace(values=centred)
        if CAP in self.terms or FLOOR in self.terms:
            self._adjust(piece, out, scattered)
        return {at: own._replace(rows=own.rows + top) for at, own in scattered.items()}

    def _adjust(self, piece: Table, out: Array, scattered: dict[int, Scattered]) -> None:
        """The cap and the floor are whatever they change."""
        so_far = self.baseline + out.sum(axis=1)
        for own in scattered.values():
            np.add.at(so_far, own.rows, own.values)
        for term, scores in ((CAP, self.scorer.relative_scores), (FLOOR, self.scorer.log_proba)):
            if term in self.terms:
                after = log_softmax(scores(piece), axis=1)
                change = np.where(np.isneginf(after), 0, after - log_softmax(so_far, axis=1))
                out[:, self.terms.index(term)] = change - change.mean(axis=1, keepdims=True)
                so_far += change

    def _name_occasional(
        self, pieces: list[dict[int, Scattered]]
    ) -> tuple[list[tuple[Any, str | None]], Occasional]:
        """Number the words and sparse columns that these rows have, after the regular terms."""
        names: list[tuple[Any, str | None]] = []
        found = [
            Occasional(
                np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0), np.zeros((0, len(self.baseline)))
            )
        ]
        for at in pieces[0] if pieces else ():
            evidence: Any = self.scorer.evidence[at]
            rows, terms, counts, values = (
                np.concatenate([piece[at][field] for piece in pieces]) for field in range(4)
            )
            occurs = np.bincount(terms, minlength=1) > 0
            found.append(
                Occasional(
                    rows, len(self.terms) + len(names) + (np.cumsum(occurs) - 1)[terms], counts, values
                )
            )
            if is_text(evidence):
                names += [
                    (evidence.columns[0], word)
                    for word in evidence.counter.phrases.take(occurs.nonzero()[0]).to_pylist()
                ]
            else:
                names += [(evidence.columns[column], None) for column in occurs.nonzero()[0]]
        return names, found[-1] if len(found) < 3 else Occasional(
            *map(np.concatenate, zip(*found, strict=True))
        )

    def _describe(
        self, names: list[tuple[Any, str | None]], rows: Array, terms: Array, counts: Array
    ) -> list[str]:
        texts = np.empty(len(rows), object)
        for term, at in pd.Series(terms).groupby(terms).indices.items():
            if term >= len(self.terms):
                column, word = names[term - len(self.terms)]
                texts[at] = (
                    [f"column {column} = {value_text(count)}" for count in counts[at]]
                    if word is None
                    else f'{column} has "{word}"'
                )
            elif isinstance(own := self.terms[term], str):
                texts[at] = own
            else:
                texts[at] = [
                    " and ".join(parts)
                    for parts in zip(*(self._equations(name, rows[at]) for name in own), strict=True)
                ]
        return texts.tolist()

    def _equations(self, name: Any, rows: Array) -> list[str]:
        subject = name if isinstance(name, str) else f"column {name}"
        column = cells.take(self.table.column(name), rows)
        return [
            f"{subject} = {text}" for text in cell_texts(column, self.fit.schema.kinds.get(name) is Kind.DATE)
        ]


def _summed(parts: Scattered) -> Scattered:
    """With the repeats of a word in one row added up."""
    rows, terms, counts, values = _sum_repeats(parts.rows, parts.terms, parts.counts, parts.values)
    return Scattered(rows, terms, counts, values, parts.rest)


@kernel
def _sum_repeats(
    rows: Array, terms: Array, counts: Array, values: Array
) -> tuple[Array, Array, Array, Array]:
    kept_at = np.full(terms.max() + 1 if len(terms) else 0, -1, np.int32)
    count = 0
    for entry in range(len(rows)):
        at = kept_at[terms[entry]]
        if at >= 0 and rows[at] == rows[entry]:
            counts[at] += counts[entry]
            for label in range(values.shape[1]):
                values[at, label] += values[entry, label]
        else:
            kept_at[terms[entry]], rows[count], terms[count], counts[count] = (
                count,
                rows[entry],
                terms[entry],
                counts[entry],
            )
            for label in range(values.shape[1]):
                values[count, label] = values[entry, label]
            count += 1
    return rows[:count], terms[:count], counts[:count], values[:count]


@kernel
def _add_centred(parts: Array, places: Array, width: int, out: Array) -> bool:
    """Add each term less its mean over the classes, at its place in its row. Says whether all were finite."""
    classes, sound = parts.shape[1], True
    for row in range(len(parts) // len(places)):
        for term in range(len(places)):
            at, to = row * len(places) + term, row * width + places[term]
            sums = spread(0.0)
            for k in range(0, classes, WIDTH):
                sums = sums + load(parts, at, k)
            mean = total(sums) / classes
            if not np.isfinite(mean):
                # A class that is ruled out gets a number so low that its probability is exactly 0.
                sound, lowest = False, 0.0
                for label in range(classes):
                    lowest = min(lowest, parts[at, label]) if np.isfinite(parts[at, label]) else lowest
                mean = 0.0
                for label in range(classes):
                    parts[at, label] = max(parts[at, label], lowest + IMPOSSIBLE)
                    mean += parts[at, label] / classes
            for k in range(0, classes, WIDTH):
                store(out, to, k, load(out, to, k) + load(parts, at, k) - spread(mean))
    return sound
