"""Evidence that is a straight line in each count."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Annotated, Any, cast

import numpy as np
from scipy.special import gammaln

from posteriori.data.parsing.columns import strings_of
from posteriori.data.sources.matrix import Matrix
from posteriori.data.sources.sparse import Entries, SparseMatrix
from posteriori.data.sources.table import Table
from posteriori.encoding.counts import ColumnCounts, Counter, as_stored
from posteriori.encoding.damping import DampedWords
from posteriori.encoding.words import Words
from posteriori.evidence.marginals import Continuous, Marginal, Span, poisson, yes_or_no
from posteriori.evidence.products import add_products
from posteriori.evidence.shape import Evidence, capped, centred, strength
from posteriori.evidence.tokens import TokenTerms, WordEvidence, weigh_tokens
from posteriori.runtime.lanes import WIDTH, padded_rows
from posteriori.runtime.records import Array, Name, Names

_MOST_PADDED = 2**20  # registers, or 64 MB
_MANY_ROWS = 4096  # fewer do not repay a padded copy of the slopes


class Linear(Evidence):
    """Each token adds ``intercept + slope * count``, or nothing if its count is missing.

    The tokens are columns of counts, or the words of one column of text, which then make one term together.

    Without smoothing a count can rule a class out. Infinities would make NaN in those sums, so a second
    line, ``veto``, counts the reasons against each class, and any reason makes the class impossible.
    """

    counter: Counter
    slope: Annotated[Array, "counted classes"]
    mean_count: Annotated[Array, "counted"]  # in training
    intercept: Annotated[Array | None, "counted classes"] = None
    veto: "Linear | None" = None
    factorial: bool = False  # the density also has a factor of 1 / count!, as Poisson's does

    @property
    def columns(self) -> Names:
        return self.counter.columns

    @property
    def is_text(self) -> bool:
        return isinstance(self.counter, Words)

    def sizes(self) -> Mapping[str, int]:
        return {"counted": len(self.counter)}

    def evaluate(self, tokens: Array, counts: Array) -> Array:
        """The evidence of having each count of the token at that position, of shape (counts, classes)."""
        values = counts[:, None] * self.slope[tokens]
        if self.intercept is not None:
            values += self.intercept[tokens]
        if self.veto is not None:
            values[self.veto.evaluate(tokens, counts) > 0] = -np.inf
        return values

    # Scoring

    def add_to(self, table: Table, scores: Array) -> None:
        self._add_intercepts(table, scores)
        if not self._add_as_stored(table, scores):
            for rows, strip, counts, missing in self.counter.count(table):
                add_products(counts, self.slope[strip], scores[rows])
                if missing is not None and self.intercept is not None:
                    _subtract_once(missing, self.intercept[strip], scores[rows])
        if self.veto is not None:
            reasons = np.zeros_like(scores)
            self.veto.add_to(table, reasons)
            scores[reasons > 0] = -np.inf

    @cached_property
    def _total_intercept(self) -> Array | None:
        return None if self.intercept is None else self.intercept.sum(axis=0)

    def _add_intercepts(self, table: Table, scores: Array) -> None:
        if self._total_intercept is None:
            return
        if self.is_text:
            has_text = np.asarray(strings_of(table.column(self.columns[0])).is_valid())
            scores[has_text] += self._total_intercept
        else:
            scores += self._total_intercept

    @cached_property
    def _padded_slope(self) -> Array:
        """Sparse rows wait on memory for each slope, so it pays if none straddles two cache lines."""
        return padded_rows(self.slope, _MOST_PADDED) if self.slope.shape[1] > WIDTH // 2 else self.slope

    def _add_as_stored(self, table: Table, scores: Array) -> bool:
        """The quick way, which leaves the scores alone and returns False if a value is missing or invalid."""
        stored = as_stored(self.counter, table)
        if stored is None:
            return False
        pieces, rule = stored
        slope = (
            self._padded_slope if isinstance(table, SparseMatrix) and len(table) > _MANY_ROWS else self.slope
        )
        sums = np.zeros(scores.shape)
        for rows, strip, values, _ in pieces:
            if not add_products(values, slope[strip], sums[rows], rule):
                return False
        scores += sums
        return True

    def add_common(self, table: Table, scores: Array) -> None:
        if not self.factorial:
            return
        for rows, _, counts, _ in self.counter.count(table):
            if isinstance(counts, Entries):
                log_factorials = np.bincount(
                    counts.rows(), gammaln(counts.values + 1), len(counts.starts) - 1
                )
            else:
                log_factorials = gammaln(counts + 1).sum(axis=1)
            scores[rows] -= log_factorials[:, None]

    def add_capped(self, table: Table, scores: Array, cap: float) -> None:
        if not isinstance(table, SparseMatrix):
            super().add_capped(table, scores, cap)
            return
        # Start from a row of zeros, and exchange the evidence of each column that holds something else.
        of_zero = capped(self._of_zeros(), cap)
        scores += of_zero.sum(axis=0)
        for rows, _, counts, missing in self.counter.count(table):
            of_counts = capped(self.evaluate(counts.columns, counts.values), cap)
            np.add.at(scores[rows], counts.rows(), of_counts - of_zero[counts.columns])
            if missing is not None:
                _subtract_once(missing, of_zero, scores[rows])

    def _of_zeros(self) -> Array:
        return self.evaluate(np.arange(len(self.slope)), np.zeros(len(self.slope)))

    def check(self, table: Table) -> None:
        """Counting has already checked the values."""

    # Explaining

    def split(self, table: Table) -> Array:
        if self.is_text:
            total = np.zeros((len(table), self.slope.shape[1]))
            self.add_to(table, total)
            return total[:, None]
        terms = np.empty((len(table), *self.slope.shape))
        for rows, strip, counts, missing in self.counter.count(table):
            if isinstance(counts, Entries):
                counts = counts.as_scipy(len(self.slope)).toarray()
            tile = np.multiply(counts[:, :, None], self.slope[strip], out=terms[rows, strip])
            if self.intercept is not None:
                tile += self.intercept[strip]
                if missing is not None:
                    tile[missing.rows(), missing.columns] = 0
        if self.veto is not None:
            terms[self.veto.split(table) > 0] = -np.inf
        return terms

    def tokens(self, table: Table) -> TokenTerms | None:
        if not self.is_text and not isinstance(table, SparseMatrix):
            return None
        counts, values = weigh_tokens(self.counter, table, *self._centred_line)
        if self.veto is not None:
            values[self.veto.evaluate(counts.columns, counts.values) > 0] = -np.inf
        absent = None if self.intercept is None else self._of_absent(table, counts)
        return TokenTerms(counts, values, absent, self._token_names, is_finite=self.veto is None)

    @cached_property
    def _centred_line(self) -> tuple[Array, Array | None]:
        return centred(self.slope), None if self.intercept is None else centred(self.intercept)

    def _of_absent(self, table: Table, present: Entries) -> Array:
        """The intercepts of all the tokens that are neither present nor missing, of shape (rows, classes)."""
        sums = np.zeros((len(table), self.slope.shape[1]))
        if self.intercept is None or not len(table):
            return sums
        self._add_intercepts(table, sums)
        _subtract_once(present, self.intercept, sums)
        if not self.is_text:
            for rows, _, _, missing in self.counter.count(table):
                if missing is not None:
                    _subtract_once(missing, self.intercept, sums[rows])
        if self.veto is not None:
            sums[self.veto._of_absent(table, present) > 0] = -np.inf
        return sums

    def _token_names(self, tokens: Array) -> list[Any]:
        if isinstance(self.counter, Words):
            return self.counter.phrases.take(tokens).to_pylist()
        return [self.columns[token] for token in tokens.tolist()]

    def words(self) -> WordEvidence | None:
        if not isinstance(self.counter, Words):
            return None
        values = self.slope if self.veto is None else np.where(self.veto.slope > 0, -np.inf, self.slope)
        if isinstance(self.counter, DampedWords):  # each word counts for less in a longer text
            values = values / max(1, self.mean_count.sum())
        return WordEvidence(self.counter.phrases, values, self.mean_count)

    def importance(self, shares: Array) -> Array:
        if self.intercept is None:
            by_token = self.mean_count * strength(self.slope)
        else:
            # Taken as two cases: the count is 0, or it is the usual count among those that are not.
            share_present = -np.expm1(-self.mean_count) if self.factorial else self.mean_count
            usual_count = self.mean_count / np.where(share_present > 0, share_present, 1)
            if_present = strength(self.intercept + usual_count[:, None] * self.slope)
            by_token = share_present * if_present + (1 - share_present) * strength(self.intercept)
        return by_token.sum(keepdims=True) if self.is_text else by_token

    # Drawing. A text is drawn as its words, so these are only for columns of counts.

    def marginal(self, name: Name, seen: Span | None) -> Marginal:
        token, above = self.columns.index(name), cast(ColumnCounts, self.counter).above
        if self.intercept is not None and self.factorial:
            return poisson(-self.intercept[token])
        if self.intercept is not None:  # Bernoulli
            shares = np.exp(self.evaluate(np.array([token, token]), np.array([0.0, 1.0])))
            return yes_or_no(name, above or 0.0, shares)
        if above is not None:
            return yes_or_no(name, above, None)
        if np.allclose(np.exp(self.slope).sum(axis=0), 1):
            # A multinomial count depends on the row's total, so the totals are taken as Poisson.
            return poisson(self.mean_count.sum() * np.exp(self.slope[token]))
        # The slopes are weights, not log probabilities, so only a range to draw over is known.
        return Continuous(np.array([0, max(3, 4 * self.mean_count[token])]))

    def split_given(self, table: Table, known: Collection[Name]) -> Array:
        narrowed = self._of_columns([token for token, name in enumerate(self.columns) if name in known])
        counts = table.gather(narrowed.columns)
        if not cast(ColumnCounts, self.counter).signed:
            counts = counts.clip(0)  # an axis runs a little past the data, and so may run below 0
        return narrowed.split(Matrix(counts, narrowed.columns))

    def _of_columns(self, tokens: Sequence[int]) -> "Linear":
        return replace(
            self,
            counter=replace(self.counter, columns=tuple(self.columns[token] for token in tokens)),
            slope=self.slope[tokens],
            mean_count=self.mean_count[tokens],
            intercept=None if self.intercept is None else self.intercept[tokens],
            veto=None if self.veto is None else self.veto._of_columns(tokens),
        )


def _subtract_once(entries: Entries, values: Array, scores: Array) -> None:
    """Subtract from each row the ``values`` of the tokens that it lists, whatever their counts."""
    add_products(entries._replace(values=np.full(len(entries.values), -1.0)), values, scores)
