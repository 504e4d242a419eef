"""Each row's evidence, term by term."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import softmax

from posteriori.explanation.wording import reason
from posteriori.models.scorer import decide
from posteriori.runtime import limits
from posteriori.runtime.errors import LimitError
from posteriori.runtime.records import Array


class Occasional(NamedTuple):
    """The evidence of the terms that most rows lack, such as words, in the order of the rows."""

    rows: Array
    terms: Array
    counts: Array
    values: Array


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
    values : array of shape (rows, terms, classes)
        Each term's evidence, less its mean over the classes.
    """

    classes: Array
    terms: list[Any]
    baseline: Array
    _regular: Array  # (rows, the first terms, classes)
    _occasional: Occasional
    _describe: Callable[[Array, Array, Array], Sequence[str]]  # rows, terms and counts, in words
    _threshold: float | None
    _index: pd.Index

    def __len__(self) -> int:
        return len(self._regular)

    def __repr__(self) -> str:
        head = [f"Explanation of {len(self):,} row(s) in {len(self.terms):,} terms"]
        return "\n".join(
            head
            + [
                f"{label}: {'; '.join(own)}"
                for label, own in zip(self.predictions, self._reasons(3, 5), strict=False)
            ]
        )

    @cached_property
    def values(self) -> Array:
        rows, terms, _, values = self._occasional
        if not len(rows):
            return self._regular
        check_size(len(self), len(self.terms), len(self.classes))
        every = np.zeros((len(self), len(self.terms), len(self.classes)))
        every[:, : self._regular.shape[1]] = self._regular
        every[rows, terms] = values
        return every

    @cached_property
    def proba(self) -> Array:
        """The probabilities that the terms add up to."""
        rows, _, _, values = self._occasional
        summing = sparse.csr_array((np.ones(len(rows)), (rows, np.arange(len(rows)))), (len(self), len(rows)))
        return softmax(self.baseline + np.einsum("rtc->rc", self._regular) + summing @ values, axis=1)

    @property
    def predictions(self) -> Array:
        return self.classes[decide(self.proba, self._threshold)]

    @cached_property
    def _contest(self) -> tuple[Array, Array]:
        """Each row's predicted class, and its closest rival."""
        winner = decide(self.proba, self._threshold)
        scores = self.baseline + np.einsum("rtc->rc", self._regular)
        np.add.at(scores, self._occasional.rows, self._occasional.values)
        scores[np.arange(len(self)), winner] = -np.inf
        return winner, scores.argmax(axis=1)

    def strongest(self, top: int, rows: slice = slice(None)) -> pd.DataFrame:
        """Each row's ``top`` terms by their pull between the predicted class and its closest rival.

        The columns are ``row`` (a position), ``term``, ``text``, ``pull`` (log odds), ``winner`` and ``rival``.
        """
        winner, rival = self._contest
        at = np.arange(len(self))[rows]
        pulls = self._regular[at, :, winner[at]] - self._regular[at, :, rival[at]]
        kept = np.argsort(-np.abs(pulls), axis=1, kind="stable")[:, :top]
        own = Occasional(*(part[np.isin(self._occasional.rows, at)] for part in self._occasional))
        entries = np.arange(len(own.rows))
        row = np.concatenate([np.repeat(at, kept.shape[1]), own.rows])
        term = np.concatenate([kept.ravel(), own.terms])
        count = np.concatenate([np.ones(kept.size), own.counts])
        own_pulls = own.values[entries, winner[own.rows]] - own.values[entries, rival[own.rows]]
        pull = np.concatenate([np.take_along_axis(pulls, kept, 1).ravel(), own_pulls])
        order = np.lexsort((-np.abs(pull), row))
        order = order[
            (np.arange(len(order)) - np.searchsorted(row[order], row[order]) < top)
            & (np.abs(pull[order]) > 1e-12)
        ]
        row, term = row[order], term[order]
        text = pd.Series(self._describe(row, term, count[order]), dtype=object)
        contest = {"winner": self.classes[winner[row]], "rival": self.classes[rival[row]]}
        return pd.DataFrame({"row": row, "term": term, "text": text, "pull": pull[order], **contest})

    def reasons(self, top: int = 3) -> list[list[str]]:
        """For each row, its strongest terms in plain words, such as ``income = 21,000: 3.1x toward default``.

        The factor is what the term does to the odds between the predicted class and its closest rival.
        """
        return self._reasons(top, len(self))

    def _reasons(self, top: int, count: int) -> list[list[str]]:
        found = self.strongest(top, slice(count))
        reasons: list[list[str]] = [[] for _ in range(min(count, len(self)))]
        columns = (found[name].tolist() for name in ("row", "text", "pull", "winner", "rival"))
        for row, text, pull, winner, rival in zip(*columns, strict=True):
            reasons[row].append(reason(text, pull, winner, rival))
        return reasons

    def to_frame(self) -> pd.DataFrame:
        """One line for each row and term that it has, with one column of evidence for each class."""
        count, width, _ = self._regular.shape
        rows = np.concatenate([np.repeat(np.arange(count), width), self._occasional.rows])
        terms = np.concatenate([np.tile(np.arange(width), count), self._occasional.terms])
        values = np.concatenate([self._regular.reshape(-1, len(self.classes)), self._occasional.values])
        order = np.argsort(rows, kind="stable")
        index = pd.MultiIndex.from_arrays(
            [self._index[rows[order]], np.fromiter(self.terms, object)[terms[order]]], names=["row", "term"]
        )
        return pd.DataFrame(values[order], index, self.classes)


def check_size(*shape: int) -> None:
    if np.prod(shape, dtype=float) > limits.EXPLANATION_CELLS:
        raise LimitError(
            f"An array of {' x '.join(f'{length:,}' for length in shape)} values passes the limit of "
            f"{limits.EXPLANATION_CELLS:,}. Explain fewer rows at a time; for text, use reasons() or to_frame()."
        )
