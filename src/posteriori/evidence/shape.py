"""What every shape of evidence can do. Scoring, explaining and drawing ask the shape, and never test its type."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from itertools import compress
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from posteriori.data.sources.table import TILE_CELLS, Table
from posteriori.evidence.marginals import Marginal, Span
from posteriori.evidence.tokens import TokenTerms, WordEvidence
from posteriori.runtime.records import Array, Name, Names, Record

Term = tuple[Name, ...]  # the columns that it reads

IMPOSSIBLE = -1000.0  # stands for a log of 0 wherever evidence is added up or shown; its exp is exactly 0
STRONGEST = 30.0  # in a ranking, ruling a class out counts as this much, so that it does not drown all else
_FEWEST_ROWS = 16  # in a piece of a table; with fewer, the calls would cost more than the arithmetic


class Projection(NamedTuple):
    """Fisher's discriminant axes, with their origin at the mean of the classes."""

    separation: Array  # the variance between the classes along each axis
    class_means: Array  # (classes, axes)
    dimensions: int  # of the space that the axes were found in
    project: Callable[[Table], Array]  # to (rows, axes)


class CycleEvidence(NamedTuple):
    """What the hour, the weekday or the season of a date says."""

    column: Name
    part: str
    ranges: Sequence[str]
    values: Array  # (ranges, classes)


class Evidence(Record, ABC):
    """A sum of terms, each of which gives every class a log likelihood.

    A new shape has ``columns`` and writes the five abstract methods. The others have defaults built on those.
    """

    if TYPE_CHECKING:

        @property
        def columns(self) -> Names: ...

    @property
    def terms(self) -> Sequence[Term]:
        """The terms, in the order in which ``split`` and ``importance`` give them. No two are the same."""
        return [(name,) for name in self.columns]

    # Scoring

    @abstractmethod
    def add_to(self, table: Table, scores: Array) -> None:
        """Add the evidence to ``scores`` (rows, classes). A bad value may make its row NaN: see ``check``."""

    def add_common(self, table: Table, scores: Array) -> None:
        """Add the part of the log density that ``add_to`` skips because all classes share it."""

    def add_capped(self, table: Table, scores: Array, cap: float) -> None:
        """Add each term, with no class more than ``cap`` below that term's best class."""
        for rows in pieces(slice(0, len(table)), len(self.terms) * scores.shape[1]):
            terms = self.split(table.slice(rows.start, rows.stop))
            scores[rows] += capped(terms, cap).sum(axis=1)

    def check(self, table: Table) -> None:
        """Raise for a value that cannot be scored."""
        table.check_numbers(self.columns)

    def ruling_out(self, row: Table) -> list[Name]:
        """The columns whose evidence makes some class impossible for this one row."""
        is_finite = np.isfinite(self.split(row)[0]).all(axis=1)
        return [name for term in compress(self.terms, ~is_finite) for name in term]

    # Explaining

    @abstractmethod
    def split(self, table: Table) -> Array:
        """What ``add_to`` adds, term by term, of shape (rows, terms, classes)."""

    @abstractmethod
    def importance(self, shares: Array) -> Array:
        """The mean ``strength`` of each term, over rows drawn from the model with these class shares."""

    def tokens(self, table: Table) -> TokenTerms | None:
        """A finer or leaner ``split``, if each row has only a few of many words or sparse columns."""
        return None

    @property
    def is_text(self) -> bool:
        """Whether it reads the words of one column of text."""
        return False

    def words(self) -> WordEvidence | None:
        """What each word says, if it reads text."""
        return None

    # Drawing

    @abstractmethod
    def marginal(self, name: Name, seen: Span | None) -> Marginal:
        """The values that one of its columns takes and, if it knows, their distribution in each class.

        ``seen`` is the range of the data that is drawn beside it, which closes any open-ended bins.
        """

    @abstractmethod
    def split_given(self, table: Table, known: Collection[Name]) -> Array:
        """What the ``known`` columns say when the others are unknown, of shape (rows, any terms, classes).

        The table has NaN in the other columns. They are not missing values, from which a model may have
        learnt something: they are to be left out, or averaged over.
        """

    def cycles(self, name: Name) -> list[CycleEvidence]:
        """The parts of a date column that come round again, which an axis of dates is too coarse to show."""
        return []

    def projection(self, prior: Array) -> Projection | None:
        """The axes that separate the classes best, if it has any."""
        return None


def pieces(rows: slice, values_per_row: int) -> list[slice]:
    """Cut some rows into runs whose values fit in the processor's cache."""
    height = max(_FEWEST_ROWS, TILE_CELLS // max(1, values_per_row))
    return [slice(top, min(top + height, rows.stop)) for top in range(rows.start, rows.stop, height)]


def capped(values: Array, cap: float) -> Array:
    """With no class more than ``cap`` below the best, along the last axis."""
    best = values.max(axis=-1, keepdims=True)
    best = np.where(np.isneginf(best), IMPOSSIBLE, best)
    return np.maximum(values, best - cap)


def centred(values: Array) -> Array:
    """Less their mean over the classes, which changes no probability."""
    return values - values.mean(axis=-1, keepdims=True)


def strength(values: Array) -> Array:
    """The mean absolute difference between each class's evidence and the mean over the classes."""
    values = np.where(np.isneginf(values), -STRONGEST, values)
    return np.abs(centred(values)).mean(axis=-1)


def labels_in_proportion(shares: Array, count: int) -> Array:
    """So many class positions, with each class as near to its share as can be."""
    quantiles = (np.arange(count) + 0.5) / count
    return np.searchsorted(np.cumsum(shares[:-1]), quantiles)
