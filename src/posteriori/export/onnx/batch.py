"""``Values`` in ONNX: one tensor that holds them for all the rows."""

from collections.abc import Sequence
from functools import cached_property
from typing import Self

import numpy as np

from posteriori.export.arithmetic.values import Operand, Operation, Values, shape_of
from posteriori.export.onnx.graph import Input, Tensor
from posteriori.runtime.records import Array, offsets_of

_OPERATORS = {
    Operation.ADD: "Add",
    Operation.SUBTRACT: "Sub",
    Operation.MULTIPLY: "Mul",
    Operation.DIVIDE: "Div",
    Operation.ROOT: "Sqrt",
    Operation.EXP: "Exp",
    Operation.LOG: "Log",
    Operation.ABS: "Abs",
    Operation.FLOOR: "Floor",
    Operation.GREATEST: "Max",
    Operation.LEAST: "Min",
    Operation.LESS: "Less",
    Operation.EQUAL: "Equal",
    Operation.IS_MISSING: "IsNaN",
    Operation.CHOOSE: "Where",
}


class BatchValues(Values):
    """The tensor has the shape ``(*shape, rows)``.

    With the rows last, tensors broadcast just as one row's values do, and the runtime's inner loops are long.
    """

    def __init__(self, tensor: Tensor, shape: tuple[int, ...], *, has_rows_first: bool = False) -> None:
        self.shape = shape
        self._given = tensor
        self._has_rows_first = has_rows_first

    @cached_property
    def tensor(self) -> Tensor:
        return self._given.transpose() if self._has_rows_first else self._given

    @cached_property
    def by_row(self) -> Tensor:
        """A vector as the matrix (rows, elements), which the model's output and a few operators need."""
        return self._given if self._has_rows_first else self._given.transpose()

    def _like(self, tensor: Tensor, shape: tuple[int, ...]) -> Self:
        return type(self)(tensor, shape)

    def apply(self, operation: Operation, *operands: Operand) -> Self:
        if operation is Operation.SQUARE:
            return self * self
        if operation is Operation.OR_ZERO:
            # Shrink would do it in one node, but ONNX Runtime rounds its result to single precision.
            return self.apply(Operation.CHOOSE, self.is_missing(), 0.0, self)
        result = self.tensor.graph.apply(_OPERATORS[operation], *map(as_input, operands))
        return self._like(result, np.broadcast_shapes(*map(shape_of, operands)))

    def sum(self, axis: int = 0) -> Self:
        return self._like(self.tensor.sum(axis), self.shape[:axis] + self.shape[axis + 1 :])

    def count(self) -> Self:
        return self._like(self.tensor.astype(np.float64), self.shape).sum()

    def max(self) -> Self:
        return self._like(self.tensor.max(), self.shape[1:])

    def argmax(self) -> Self:
        # One more element, the lowest finite double, wins only over minus infinity.
        padded = self.by_row.apply("Pad", [0, 0, 0, 1], np.finfo(float).min)
        return self._like(padded.apply("ArgMax", axis=1, keepdims=0), ())

    def softmax(self) -> Self:
        return type(self)(self.by_row.apply("Softmax"), self.shape, has_rows_first=True)

    def __getitem__(self, index: int | Array) -> Self:
        if np.array_equal(index, np.arange(self.shape[0])):
            return self
        return self._like(self.tensor.take(np.asarray(index, np.int64)), np.shape(index) + self.shape[1:])

    def reshape(self, *shape: int) -> Self:
        return self._like(self.tensor.reshape(*shape, -1), shape)

    def __rmatmul__(self, matrix: Array) -> Self:
        return self._like(self.tensor.graph.apply("MatMul", matrix, self.tensor), (len(matrix),))

    def look_up(self, tables: Sequence[Array]) -> Self:
        starts = offsets_of([table.shape[-1] for table in tables])[:-1]
        positions = self + starts if len(tables) > 1 else self
        entries = np.concatenate(tables, axis=-1)
        found = self.tensor.graph.apply("Gather", entries, positions.tensor, axis=-1)
        return self._like(found, entries.shape[:-1] + self.shape)


def as_input(operand: Operand) -> Input:
    """A constant gets an axis for the rows, along which it broadcasts."""
    if isinstance(operand, BatchValues):
        return operand.tensor
    constant = np.asarray(operand)
    return constant.astype(np.float64 if constant.dtype.kind == "f" else np.int64)[..., None]
