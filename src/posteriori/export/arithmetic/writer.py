"""What a language must offer beyond arithmetic: reading a row's columns, and the few steps that need a loop."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import ClassVar, Generic, TypeVar, cast

import numpy as np

from posteriori.data.sources.table import LARGEST
from posteriori.encoding.aliases import Level
from posteriori.encoding.cells import Levels
from posteriori.encoding.trees import Trees
from posteriori.encoding.words import Words
from posteriori.engine.fitted import FittedModel
from posteriori.export.arithmetic.categories import TextCells
from posteriori.export.arithmetic.values import Values, missing_where, where
from posteriori.runtime.kinds import Kind
from posteriori.runtime.records import Array, Name

V = TypeVar("V", bound=Values)


class Writer(ABC, Generic[V]):
    """Writes one export of one model."""

    language: ClassVar[str]  # for messages
    terms_at_once: ClassVar[int]

    def __init__(self, model: FittedModel) -> None:
        self.model = model
        self.faults: Values | None = None  # how many of the numbers read so far the model refuses
        self._checked: set[tuple[Name, bool]] = set()

    def groups(self, is_used: Array) -> Iterator[Array]:
        """The positions of the terms that are used, as many at a time as the language can take."""
        used = np.flatnonzero(is_used)
        for start in range(0, len(used), self.terms_at_once):
            yield used[start : start + self.terms_at_once]

    def numbers(self, names: Sequence[Name], *, are_counts: bool = False) -> V:
        """These columns as numbers. A row with one that is infinite, or a negative count, will be refused."""
        numbers = self.unchecked_numbers(names)
        checks = {(name, are_counts) for name in names}
        if not checks <= self._checked:
            self._checked |= checks
            sizes = where(numbers < 0.0, np.inf, numbers) if are_counts else abs(numbers)
            faults = (sizes > LARGEST).count()
            self.faults = (faults if self.faults is None else self.faults + faults).kept("faults")
        return numbers

    def unchecked_numbers(self, names: Sequence[Name]) -> V:
        """These columns as numbers, with the user's marks for a missing value, such as -999, made missing."""
        schema = self.model.schema
        numbers: Values = self.read_numbers(names)
        is_amount = np.array([schema.kinds.get(name) not in (Kind.DATE, Kind.BOOLEAN) for name in names])
        for mark in schema.conventions.missing_numbers:
            as_single = float(np.float32(mark))  # in a REAL column, -999.9 is not quite that
            for stored in sorted({mark, as_single}):
                is_mark = numbers.equals(np.where(is_amount, stored, np.nan))
                numbers = missing_where(is_mark, numbers).kept("unmarked")
        return cast(V, numbers)

    def number_codes(self, names: Sequence[Name]) -> V:
        """Columns of categories that are numbers. Among truth values, a stray word is just an unseen category."""
        checked = [name for name in names if self.model.schema.kinds.get(name) is not Kind.BOOLEAN]
        if checked:
            self.numbers(checked)
        return self.unchecked_numbers(names)

    def text_cells(self, levels: Sequence[Level]) -> TextCells:
        return TextCells.of(levels, self.model.schema.conventions.missing)

    # Chances to save work, which a language may take

    def numbers_to_square(self, names: Sequence[Name]) -> V:
        """As ``numbers``, for a formula in which an infinite number makes every class impossible anyway."""
        return self.numbers(names)

    def with_shortcut(self, point: V, formula: Callable[[], V], if_complete: V) -> V:
        """The formula's result, which is known to be ``if_complete`` where the point lacks nothing."""
        return formula()

    # Reading a row

    @abstractmethod
    def read_numbers(self, names: Sequence[Name]) -> V:
        """These columns as the numbers that they store. Dates are days since 1970."""

    @abstractmethod
    def categories(self, levels: Levels, terms: Sequence[int] | Array) -> V:
        """The row's cell in each of these terms."""

    @abstractmethod
    def bins(self, numbers: V, edges: Sequence[Array]) -> V:
        """The cell of each number among its own rising edges, counted as in ``Bins``."""

    @abstractmethod
    def word_totals(self, words: Words, weights: Array) -> V:
        """``weights @ counts``, given the counts of the phrases in the row's text. They are missing if it is."""

    # Building arrays

    @abstractmethod
    def constant(self, numbers: Array) -> V:
        """The same numbers for every row."""

    @abstractmethod
    def concatenate(self, parts: Sequence[V]) -> V:
        """The parts end to end, along their first axis."""

    # Loops

    @abstractmethod
    def tree_totals(self, trees: Trees, ranks: V, entries: Array) -> V:
        """Walk down each tree by the row's ranks, and add up ``entries`` (classes, nodes) where the walks end."""

    @abstractmethod
    def least_squared_lengths(self, matrices: Sequence[Array], point: V) -> V:
        """For each stack of matrices, the least squared length of ``matrix @ (1, *point)``."""

    @abstractmethod
    def marginal_correction(self, precision: Array, point: V, left: V, right: V | Array) -> V:
        """For each class, what marginalising out the missing dimensions of ``point`` adds to a normal log density.

        ``precision`` is a stack of one matrix ``P`` for all classes, or of one for each. ``left`` and ``right``
        have the shape (classes, dimensions). With ``m`` the missing dimensions, the result is
        ``-(P @ left)[m] @ inverse(P[m, m]) @ (P @ right)[m] - log(det(P[m, m])) / 2``, which is 0 if there are none.
        """

    @abstractmethod
    def filled_in(self, point: V, slopes: Array, sweeps: int) -> V:
        """The point without missing numbers.

        They start as 0. Then, ``sweeps`` times over, each such dimension ``j`` in turn becomes ``slopes[j] @ point``.
        """
