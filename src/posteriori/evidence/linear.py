"""Evidence that is a straight line in each count."""

from collections.abc import Mapping
from functools import cached_property
from typing import Annotated

import numpy as np
from scipy.special import gammaln

from posteriori.data.parsing.columns import strings_of
from posteriori.data.sources.sparse import Entries
from posteriori.data.sources.table import Table
from posteriori.encoding.counts import Counter, as_stored
from posteriori.encoding.words import Words
from posteriori.evidence.products import add_products
from posteriori.evidence.shape import Evidence, strength
from posteriori.runtime.records import Array, Names


class Linear(Evidence):
    """Each counted thing adds ``intercept + slope * count``, or nothing if it is blank.

    Without smoothing a count can rule a class out. Infinities would make NaN in those sums, so a second
    line, ``veto``, counts the reasons against each class, and any reason makes the class impossible.
    """

    counter: Counter
    slope: Annotated[Array, "counted classes"]
    mean_count: Annotated[Array, "counted"]  # the mean count in training
    intercept: Annotated[Array | None, "counted classes"] = None
    veto: "Linear | None" = None
    factorial: bool = False  # the density also has a factor of 1 / count!

    @property
    def columns(self) -> Names:
        return self.counter.columns

    def sizes(self) -> Mapping[str, int]:
        return {"counted": len(self.counter)}

    @cached_property
    def _all_absent(self) -> Array | None:
        return None if self.intercept is None else self.intercept.sum(axis=0)

    def _add_intercepts(self, table: Table, scores: Array) -> None:
        if self._all_absent is None:
            return
        if isinstance(self.counter, Words):
            scores[np.asarray(strings_of(table.column(self.columns[0])).is_valid())] += self._all_absent
        else:
            scores += self._all_absent

    def add_to(self, table: Table, scores: Array) -> None:
        self._add_intercepts(table, scores)
        if not self._add_as_stored(table, scores):
            for rows, strip, counts, missing in self.counter.count(table):
                add_products(counts, self.slope[strip], scores[rows])
                if missing is not None and self.intercept is not None:
                    add_products(_negated(missing), self.intercept[strip], scores[rows])
        if self.veto is not None:
            self.veto.add_to(table, reasons := np.zeros_like(scores))
            scores[reasons > 0] = -np.inf

    def _add_as_stored(self, table: Table, scores: Array) -> bool:
        """The quick way, which leaves the scores alone and returns False if a value is blank or invalid."""
        if (stored := as_stored(self.counter, table)) is None:
            return False
        (pieces, rule), sums = stored, np.zeros(scores.shape)
        for rows, strip, values, _ in pieces:
            if not add_products(values, self.slope[strip], sums[rows], rule):
                return False
        scores += sums
        return True

    def add_common(self, table: Table, scores: Array) -> None:
        for rows, _, counts, _ in self.counter.count(table) if self.factorial else ():
            if isinstance(counts, Entries):
                sums = np.bincount(counts.rows(), gammaln(counts.values + 1), len(counts.starts) - 1)
                scores[rows] -= sums[:, None]
            else:
                scores[rows] -= gammaln(counts + 1).sum(axis=1, keepdims=True)

    def split(self, table: Table) -> Array:
        """For dense counts. Words and sparse rows have too many terms to lay out in this way."""
        terms = np.empty((len(table), *self.slope.shape))
        for rows, strip, counts, missing in self.counter.count(table):
            own = np.multiply(counts[:, :, None], self.slope[strip], out=terms[rows, strip])
            if self.intercept is not None:
                own += self.intercept[strip]
                if missing is not None:
                    own[missing.rows(), missing.columns] = 0
        if self.veto is not None:
            terms[self.veto.split(table) > 0] = -np.inf
        return terms

    def at(self, things: Array, counts: Array) -> Array:
        """The evidence of having each count of the thing at that position, of shape (counts, classes)."""
        values = counts[:, None] * self.slope[things]
        if self.intercept is not None:
            values += self.intercept[things]
        if self.veto is not None:
            values[self.veto.at(things, counts) > 0] = -np.inf
        return values

    def importance(self, shares: Array) -> Array:
        if self.intercept is None:
            each = self.mean_count * strength(self.slope)
        else:
            # Taken as two cases: the count is 0, or it is the usual count among those that are not.
            present = self.mean_count if not self.factorial else -np.expm1(-self.mean_count)
            count = (self.mean_count / present.clip(1e-300))[:, None]
            if_present = strength(self.intercept + count * self.slope)
            each = (1 - present) * strength(self.intercept) + present * if_present
        return each.sum(keepdims=True) if isinstance(self.counter, Words) else each

    def check(self, table: Table) -> None:
        """Counting has already checked the values."""


def _negated(entries: Entries) -> Entries:
    return entries._replace(values=-entries.values)
