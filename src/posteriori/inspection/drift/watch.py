"""What drift asks of each kind of summary."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

from posteriori.data.sources.table import Table
from posteriori.inspection.drift.measures import psi_by_cell, shares_of
from posteriori.inspection.explanation.wording import share_text
from posteriori.runtime.records import Array, Names

RANGES = 10  # PSI is usually taken over deciles, and its usual limits assume so


class BeforeAndAfter(NamedTuple):
    """The training rows and the new ones, for each column of a watch.

    The counts are of shape (columns, cells). The first two cells are the unseen values and the missing ones.
    """

    before: Array
    after: Array
    chance: Array  # that rows from the training population would differ as much
    missing: Array  # the share of the new rows
    unseen: Array


class Change(NamedTuple):
    """One fact about a column, in training and in the new rows."""

    subject: str
    before: str
    after: str
    size: float  # how much of the drift it accounts for
    shares: tuple[float, float] | None = None

    def __str__(self) -> str:
        return f"{self.subject}: from {self.before} to {self.after}"


class StandIns(NamedTuple):
    """For each column, made-up values that are distributed as the training ones, and as the new ones."""

    before: Sequence[Array]
    after: Sequence[Array]


class Watch(ABC):
    """What the training rows were like in some columns, and how to count new rows in the same way."""

    columns: Names

    @abstractmethod
    def share_known(self, column: int) -> float:
        """The share of the training rows that had a value."""

    @abstractmethod
    def tally(self, table: Table, weights: Array) -> Array:
        """Sums over one batch of new rows. Those of several batches add up."""

    @abstractmethod
    def compare(self, tally: Array) -> BeforeAndAfter: ...

    @abstractmethod
    def changes(self, tally: Array, comparison: BeforeAndAfter, column: int) -> list[Change]:
        """What a person needs to see how one column has moved."""

    @abstractmethod
    def stand_ins(self, tally: Array, quantiles: Array) -> StandIns:
        """The values at some quantiles, of shape (columns, rows)."""


def changes_of_cells(subjects: Sequence[str], comparison: BeforeAndAfter, column: int) -> list[Change]:
    """For the first cells, as many as there are subjects, leaving out those that are empty on both sides."""
    before, after = comparison.before[column], comparison.after[column]
    facts = zip(subjects, shares_of(before), shares_of(after), psi_by_cell(before, after), strict=False)
    return [
        Change(subject, share_text(old), share_text(new), size, (old, new))
        for subject, old, new, size in facts
        if old or new
    ]
