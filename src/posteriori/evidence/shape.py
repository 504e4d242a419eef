"""What every shape of evidence can do."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from posteriori.data.sources.table import Table
from posteriori.runtime.records import Array, Name, Names, Record

Term = tuple[Name, ...]


class Evidence(Record):
    """A sum of terms, each of which gives every class a log likelihood."""

    if TYPE_CHECKING:

        @property
        def columns(self) -> Names: ...

    @property
    def terms(self) -> Sequence[Term]:
        """The columns that each term reads."""
        return [(name,) for name in self.columns]

    def add_to(self, table: Table, scores: Array) -> None:
        """Add the evidence to ``scores`` (rows, classes). A bad value may make its row NaN: see ``check``."""
        raise NotImplementedError

    def add_common(self, table: Table, scores: Array) -> None:
        """Add the part of the log density that ``add_to`` skips because all classes share it."""

    def split(self, table: Table) -> Array:
        """What ``add_to`` adds, term by term, of shape (rows, terms, classes)."""
        raise NotImplementedError

    def importance(self, shares: Array) -> Array:
        """The mean absolute evidence of each term, over rows drawn from the model with these class shares."""
        raise NotImplementedError

    def check(self, table: Table) -> None:
        """Raise for a value that cannot be scored."""
        table.check_numbers(self.columns)


IMPOSSIBLE = -1000.0  # stands for a log of 0 wherever evidence is averaged or shown; its exp is exactly 0


def strength(values: Array) -> Array:
    """The mean absolute difference between each class's evidence and the mean over the classes."""
    values = np.where(np.isneginf(values), -30.0, values)
    return np.abs(values - values.mean(axis=-1, keepdims=True)).mean(axis=-1)
