"""Each row's evidence, term by term."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax

from posteriori.engine.decisions import Decision
from posteriori.inspection.explanation.importance import check_top
from posteriori.inspection.explanation.parts import Parts, strongest_entries
from posteriori.inspection.explanation.terms import Terms
from posteriori.inspection.explanation.wording import class_title, counted, factor_text, share_text
from posteriori.runtime import limits
from posteriori.runtime.errors import LimitError
from posteriori.runtime.records import Array

_ROWS_PRINTED = 5
_NO_PULL = 1e-9  # anything less is rounding


@dataclass(repr=False, eq=False)
class Explanation:
    """The evidence behind each prediction, in log odds. It is exact:
    the softmax of ``baseline + values.sum(1)`` is ``predict_proba``.

    Attributes
    ----------
    classes : array of shape (classes,)
    terms : list
        A column's name, ``"a & b"`` for a pair, ``"text: word"`` for a word, and names in
        brackets for the cap and the floor.
    baseline : array of shape (classes,)
        The scores before any column is read.
    index : pandas.Index
        The rows' labels if they came from pandas, and otherwise their positions.
    values : array of shape (rows, terms, classes)
        Each term's evidence, less its mean over the classes.
    """

    classes: Array
    terms: list[Any]
    baseline: Array
    index: pd.Index
    _parts: Parts
    _terms: Terms
    _decision: Decision

    def __len__(self) -> int:
        return len(self.index)

    def __repr__(self) -> str:
        lines = [f"Explanation of {counted(len(self), 'row')} in {counted(len(self.terms), 'term')}"]
        winners, labels = self.contest[0], self.classes.tolist()
        for at, reasons in enumerate(self._reasons(3, min(len(self), _ROWS_PRINTED))):
            confidence = share_text(self.proba[at, winners[at]])
            lines.append(f"Row {self.index[at]}: {class_title(labels[winners[at]])} ({confidence})")
            lines += [f"  {reason}" for reason in reasons]
        if len(self) > _ROWS_PRINTED:
            lines.append(f"and {counted(len(self) - _ROWS_PRINTED, 'more row')}")
        return "\n".join(lines)

    @property
    def nbytes(self) -> int:
        """The memory that the evidence takes. Words and sparse columns take it only where a row has them."""
        return self._parts.block.nbytes + sum(array.nbytes for own in self._parts.lists for array in own)

    @cached_property
    def values(self) -> Array:
        block, lists = self._parts
        if not lists:
            return block
        check_size(*(shape := (len(self), len(self.terms), len(self.classes))))
        values = np.zeros(shape)
        values[:, : block.shape[1]] = block
        for at, own in enumerate(lists):
            values[own.rows(), self._terms.places(at, own.tokens)] = own.values
        return values

    @cached_property
    def scores(self) -> Array:
        """The baseline plus all the terms, of shape (rows, classes)."""
        return self.baseline + self._parts.totals()

    @cached_property
    def proba(self) -> Array:
        """The probabilities that the terms add up to."""
        return softmax(self.scores, axis=1)

    @property
    def predictions(self) -> Array:
        return self.classes[self.contest[0]]

    @cached_property
    def contest(self) -> tuple[Array, Array]:
        """The positions in ``classes`` of each row's prediction, and of its closest rival."""
        winner, others = self._decision.choose(self.proba), np.nan_to_num(self.scores)
        others[np.arange(len(self)), winner] = -np.inf
        return winner, others.argmax(axis=1)

    def strongest(
        self, top: int = 3, rows: slice = slice(None), against: Array | None = None
    ) -> pd.DataFrame:
        """Each row's ``top`` terms by their pull between the predicted class and its closest rival.

        The columns are ``row`` (a position), ``term``, ``text``, ``pull`` (log odds) and ``toward`` (a class).
        ``against`` gives each row another rival, as a position in ``classes``.
        """
        check_top(top)
        rows = slice(*rows.indices(len(self))[:2])
        parts, winner = self._parts.of_rows(rows), self.contest[0][rows]
        rival = np.arange(len(self.classes))[self.contest[1] if against is None else against][rows]
        row, run, entry, pull = _strongest_of_all(parts, winner, rival, top)
        toward = self.classes[np.where(pull > 0, winner[row], rival[row])]
        places, texts = self._described(parts, row + rows.start, run, entry)
        terms = np.fromiter(self.terms, object, len(self.terms))[places]
        return pd.DataFrame(
            {"row": row + rows.start, "term": terms, "text": texts, "pull": pull, "toward": toward}
        )

    def _described(self, parts: Parts, rows: Array, runs: Array, entries: Array) -> tuple[Array, Array]:
        """The places among the terms of some entries of the parts' runs, and their texts."""
        places, texts = entries % max(1, parts.block.shape[1]), np.empty(len(rows), object)
        texts[runs == 0] = self._terms.texts(rows[runs == 0], places[runs == 0])
        for at, (own, vocabulary) in enumerate(zip(parts.lists, self._terms.vocabularies, strict=True)):
            if (chosen := runs == at + 1).any():
                tokens, counts = own.tokens[entries[chosen]], own.counts[entries[chosen]]
                places[chosen] = self._terms.places(at, tokens)
                texts[chosen] = vocabulary.texts(self._terms.table, rows[chosen], tokens, counts)
        return places, texts

    def reasons(self, top: int = 3) -> list[list[str]]:
        """For each row, its strongest terms in plain words, such as ``income = 21,000: 3.1x toward default``.

        The factor is what the term does to the odds between the predicted class and its closest rival.
        """
        return self._reasons(top, len(self))

    def _reasons(self, top: int, count: int) -> list[list[str]]:
        found, titles = (
            self.strongest(top, slice(count)),
            {own: class_title(own) for own in self.classes.tolist()},
        )
        reasons: list[list[str]] = [[] for _ in range(count)]
        columns = (found[name].tolist() for name in ("row", "text", "pull", "toward"))
        for row, text, pull, toward in zip(*columns, strict=True):
            reasons[row].append(f"{text}: {factor_text(abs(pull))} toward {titles[toward]}")
        return reasons

    def to_frame(self) -> pd.DataFrame:
        """One line for each row and term that it has, with one column of evidence for each class."""
        (count, width, _), lists = self._parts.block.shape, self._parts.lists
        rows = np.concatenate([np.repeat(np.arange(count), width), *(own.rows() for own in lists)])
        listed = (self._terms.places(at, own.tokens) for at, own in enumerate(lists))
        places = np.concatenate([np.tile(np.arange(width), count), *listed])
        values = np.concatenate([values for _, values in self._parts.runs()])
        order = np.argsort(rows, kind="stable")
        labels = self.index.to_flat_index(), np.fromiter(self.terms, object, len(self.terms))
        codes, levels = zip(*(pd.factorize(own, use_na_sentinel=False) for own in labels), strict=True)
        index = pd.MultiIndex(levels, [codes[0][rows[order]], codes[1][places[order]]], names=["row", "term"])
        return pd.DataFrame(values[order], index, self.classes)


def _strongest_of_all(parts: Parts, winner: Array, rival: Array, top: int) -> tuple[Array, ...]:
    """The row, run, entry and pull of each row's strongest entries, whichever run they are in."""
    found = [
        strongest_entries(starts, values, winner, rival, min(top, np.diff(starts).max(initial=0)))
        for starts, values in parts.runs()
    ]
    entries, pulls = map(np.hstack, zip(*found, strict=True))
    runs = np.repeat(np.arange(len(found)), [own.shape[1] for own, _ in found])
    order = np.argsort(-np.abs(pulls), axis=1, kind="stable")[:, :top]
    row, rank = np.nonzero(np.abs(np.take_along_axis(pulls, order, axis=1)) > _NO_PULL)
    column = order[row, rank]
    return row, runs[column], entries[row, column], pulls[row, column]


def check_size(*shape: int) -> None:
    if np.prod(shape, dtype=float) > limits.EXPLANATION_CELLS:
        raise LimitError(
            f"An array of {' x '.join(f'{length:,}' for length in shape)} values passes the limit of "
            f"{limits.EXPLANATION_CELLS:,}. Explain fewer rows at a time; for text, use reasons() or to_frame()."
        )
