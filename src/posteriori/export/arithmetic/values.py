"""The operands of an exported formula."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from enum import Enum, auto
from typing import Self, TypeAlias

import numpy as np

from posteriori.runtime.records import Array

Operand: TypeAlias = "Values | Array | float"


class Operation(Enum):
    """What a language must be able to do to each element."""

    ADD = auto()
    SUBTRACT = auto()
    MULTIPLY = auto()
    DIVIDE = auto()
    SQUARE = auto()
    ROOT = auto()
    EXP = auto()
    LOG = auto()
    ABS = auto()
    FLOOR = auto()
    GREATEST = auto()
    LEAST = auto()
    LESS = auto()
    EQUAL = auto()
    IS_MISSING = auto()
    OR_ZERO = auto()
    CHOOSE = auto()


class Values(ABC):
    """An array of fixed ``shape`` that the exported model works out for each row.

    Operations broadcast as in NumPy. Classes run along the first axis and terms along the last, so that a value
    for each term combines with a table of shape (classes, terms).

    Elements are numbers, cells or truths. As a constant, a number is always a ``float`` and a cell an ``int``.
    A missing number, whose constant is NaN, makes arithmetic missing and a comparison false. The greatest or least
    of several values is undefined if only some of them are missing.
    """

    shape: tuple[int, ...]
    __array_ufunc__ = None  # NumPy leaves ``array + values`` to this class

    @abstractmethod
    def apply(self, operation: Operation, *operands: Operand) -> Self:
        """The operation on each element of the operands, among which these values are."""

    @abstractmethod
    def sum(self, axis: int = 0) -> Self: ...

    @abstractmethod
    def max(self) -> Self:
        """The greatest along the first axis."""

    @abstractmethod
    def argmax(self) -> Self:
        """The position of the first of the greatest numbers in a vector, or its length if all are minus infinity."""

    @abstractmethod
    def __getitem__(self, index: int | Array) -> Self:
        """One position along the first axis, or an array of them."""

    @abstractmethod
    def reshape(self, *shape: int) -> Self: ...

    @abstractmethod
    def __rmatmul__(self, matrix: Array) -> Self:
        """A constant matrix times this vector."""

    @abstractmethod
    def look_up(self, tables: Sequence[Array]) -> Self:
        """For a vector of cells and a table of shape (..., cells) for each: their entries, as (..., terms)."""

    def kept(self, name: str) -> Self:
        """The same values, worked out once however often they are read. ``name`` is for the export's readers."""
        return self

    def bounded(self, scales: Array | float, farthest: Array | float) -> Self:
        """The same numbers, made safe to multiply in a language that fails on overflow or underflow.

        A number may become 0 where it is negligible beside its scale, and be cut off at ``farthest``.
        """
        return self

    def __add__(self, other: Operand) -> Self:
        return self.apply(Operation.ADD, self, other)

    def __radd__(self, other: Operand) -> Self:
        return self.apply(Operation.ADD, other, self)

    def __sub__(self, other: Operand) -> Self:
        return self.apply(Operation.SUBTRACT, self, other)

    def __rsub__(self, other: Operand) -> Self:
        return self.apply(Operation.SUBTRACT, other, self)

    def __mul__(self, other: Operand) -> Self:
        return self.apply(Operation.MULTIPLY, self, other)

    def __rmul__(self, other: Operand) -> Self:
        return self.apply(Operation.MULTIPLY, other, self)

    def __truediv__(self, other: Operand) -> Self:
        return self.apply(Operation.DIVIDE, self, other)

    def __lt__(self, other: Operand) -> Self:  # type: ignore[misc]
        return self.apply(Operation.LESS, self, other)

    def __gt__(self, other: Operand) -> Self:  # type: ignore[misc]
        return self.apply(Operation.LESS, other, self)

    def __abs__(self) -> Self:
        return self.apply(Operation.ABS, self)

    def equals(self, other: Operand) -> Self:
        return self.apply(Operation.EQUAL, self, other)

    def squared(self) -> Self:
        return self.apply(Operation.SQUARE, self)

    def root(self) -> Self:
        return self.apply(Operation.ROOT, self)

    def exp(self) -> Self:
        return self.apply(Operation.EXP, self)

    def log(self) -> Self:
        return self.apply(Operation.LOG, self)

    def floor(self) -> Self:
        return self.apply(Operation.FLOOR, self)

    def at_least(self, lowest: Operand) -> Self:
        return self.apply(Operation.GREATEST, self, lowest)

    def at_most(self, highest: Operand) -> Self:
        return self.apply(Operation.LEAST, self, highest)

    def is_missing(self) -> Self:
        return self.apply(Operation.IS_MISSING, self)

    def or_zero(self) -> Self:
        """With 0 for each missing number."""
        return self.apply(Operation.OR_ZERO, self)

    @property
    def best_possible(self) -> "Values":
        """The greatest along the first axis, or missing where that is minus infinity."""
        best = self.max()
        return missing_where(best.equals(-np.inf), best)

    def softmax(self) -> Self:
        """A vector's exponentials as shares of their total. They are missing if all are of minus infinity."""
        odds = (self - self.best_possible).exp().kept("odds")
        return odds / odds.sum().kept("total_odds")

    def count(self) -> Self:
        """How many truths along the first axis hold, as a number."""
        return self.apply(Operation.CHOOSE, self, 1.0, 0.0).sum()


def where(test: Values, if_true: Operand, otherwise: Operand) -> Values:
    return test.apply(Operation.CHOOSE, test, if_true, otherwise)


def missing_where(test: Values, values: Operand) -> Values:
    return where(test, np.nan, values)


def shape_of(operand: Operand) -> tuple[int, ...]:
    return operand.shape if isinstance(operand, Values) else np.shape(operand)
