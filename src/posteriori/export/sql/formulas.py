"""``Values`` in SQL: an array that holds one formula for each element."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, partial
from typing import Self

import numpy as np
from sqlglot import exp

from posteriori.export.arithmetic.values import Operand, Operation, Values
from posteriori.export.sql import syntax
from posteriori.export.sql.dialect import Dialect
from posteriori.export.sql.steps import Steps
from posteriori.export.sql.syntax import Sql, call, case, integer, listed_total, times, total, when
from posteriori.runtime.records import Array

_STANDARD_OPERATIONS: dict[Operation, Callable[..., Sql]] = {
    Operation.ADD: syntax.plus,
    Operation.SUBTRACT: syntax.minus,
    Operation.MULTIPLY: syntax.times,
    Operation.DIVIDE: syntax.over,
    Operation.SQUARE: syntax.squared,
    Operation.ROOT: partial(call, "SQRT"),
    Operation.LOG: partial(call, "LN"),
    Operation.ABS: partial(call, "ABS"),
    Operation.FLOOR: partial(call, "FLOOR"),
    Operation.LESS: syntax.below,
    Operation.EQUAL: syntax.equal,
    Operation.IS_MISSING: syntax.is_null,
    Operation.OR_ZERO: syntax.or_zero,
    Operation.CHOOSE: syntax.when,
}


class Formulas(Values):
    def __init__(
        self, elements: Iterable[Sql], shape: tuple[int, ...], dialect: Dialect, steps: Steps
    ) -> None:
        self.elements = np.fromiter(elements, object).reshape(shape)
        self.shape = shape
        self._dialect = dialect
        self._steps = steps

    def _like(self, elements: Iterable[Sql], shape: tuple[int, ...]) -> Self:
        return type(self)(elements, shape, self._dialect, self._steps)

    def elements_of(self, operand: Operand) -> Array:
        if isinstance(operand, Formulas):
            return operand.elements
        constants = np.asarray(operand)
        return self._like(map(self._dialect.constant, constants.flat), constants.shape).elements

    def apply(self, operation: Operation, *operands: Operand) -> Self:
        together = np.broadcast(*map(self.elements_of, operands))
        write = self._way_to_write(operation, operands)
        return self._like((write(*arguments) for arguments in together), together.shape)

    def _way_to_write(self, operation: Operation, operands: Sequence[Operand]) -> Callable[..., Sql]:
        dialect = self._dialect
        if operation is Operation.CHOOSE and all(isinstance(result, float) for result in operands[1:]):
            return lambda *arguments: dialect.as_double(when(*arguments))
        by_dialect: dict[Operation, Callable[..., Sql]] = {
            Operation.EXP: dialect.exp,
            Operation.GREATEST: dialect.greatest,
            Operation.LEAST: dialect.least,
        }
        return (_STANDARD_OPERATIONS | by_dialect)[operation]

    def _reduced(self, combine: Callable[[list[Sql]], Sql], axis: int) -> Self:
        runs = np.moveaxis(self.elements, axis, -1)
        return self._like(map(combine, runs.reshape(-1, runs.shape[-1]).tolist()), runs.shape[:-1])

    def sum(self, axis: int = 0) -> Self:
        return self._reduced(listed_total, axis)

    def max(self) -> Self:
        return self._reduced(lambda values: self._dialect.greatest(*values), 0)

    @cached_property
    def best_possible(self) -> Self:
        impossible = self._dialect.number(-np.inf)
        best = self.max()
        return self._like(
            (call("NULLIF", value, impossible) for value in best.elements.flat), best.shape
        ).kept("best")

    def argmax(self) -> Self:
        candidates = self.kept("candidate")
        branches = ((value, integer(index)) for index, value in enumerate(candidates.elements))
        best = candidates.best_possible.elements.item()
        return self._like([case(branches, integer(self.shape[0]), of=best)], ())

    def __getitem__(self, index: int | Array) -> Self:
        chosen = self.elements[index, ...]
        return self._like(chosen.flat, chosen.shape)

    def reshape(self, *shape: int) -> Self:
        return self._like(self.elements.flat, shape)

    def __rmatmul__(self, matrix: Array) -> Self:
        return self._like(map(self._dot, matrix), (len(matrix),))

    def _dot(self, weights: Array) -> Sql:
        number = self._dialect.number
        pairs = zip(weights, self.elements, strict=True)
        products = [times(number(weight), value) for weight, value in pairs if weight]
        return total(products) if products else self._dialect.as_double(number(0))

    def look_up(self, tables: Sequence[Array]) -> Self:
        leading_shape = tables[0].shape[:-1]
        entries = (
            self._dialect.entry(table[index], cell)
            for index in np.ndindex(leading_shape)
            for table, cell in zip(tables, self.elements, strict=True)
        )
        return self._like(entries, (*leading_shape, len(tables)))

    def kept(self, name: str) -> Self:
        if all(isinstance(value, exp.Column) for value in self.elements.flat):
            return self
        return self._like(self._steps.add(name, ((name, value) for value in self.elements.flat)), self.shape)

    def bounded(self, scales: Array | float, farthest: Array | float) -> Self:
        together = np.broadcast(self.elements, scales, farthest)
        return self._like((self._dialect.bounded(*arguments) for arguments in together), self.shape).kept(
            "bounded"
        )
