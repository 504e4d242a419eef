"""Building an ONNX graph with ordinary expressions, in which each operation on a ``Tensor`` adds a node."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any, TypeAlias

import numpy as np
from onnx import GraphProto, NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

from posteriori.runtime.errors import LimitError
from posteriori.runtime.records import Array

# A constant's type is NumPy's: an int is an int64, and a float a double.
Input: TypeAlias = "Tensor | Array | Sequence[int] | float | str"

# The oldest versions that have regular expressions and lookups of doubles.
IR_VERSION = 9
OPERATOR_SETS = {"": 20, "ai.onnx.ml": 4, "com.microsoft": 1}
_DOMAINS = {"LabelEncoder": "ai.onnx.ml", "TreeEnsembleRegressor": "ai.onnx.ml", "Tokenizer": "com.microsoft"}

_MOST_BYTES = 2**31  # of a protocol buffer


@dataclass(frozen=True)
class Tensor:
    graph: "Graph"
    name: str

    def apply(self, operator: str, *more: Input, **attributes: Any) -> "Tensor":
        """Any of ONNX's operators, with this tensor as its first input."""
        return self.graph.apply(operator, self, *more, **attributes)

    def __add__(self, other: Input) -> "Tensor":
        return self.apply("Add", other)

    def __sub__(self, other: Input) -> "Tensor":
        return self.apply("Sub", other)

    def __mul__(self, other: Input) -> "Tensor":
        return self.apply("Mul", other)

    def __truediv__(self, other: Input) -> "Tensor":
        return self.apply("Div", other)

    def __lt__(self, other: Input) -> "Tensor":
        return self.apply("Less", other)

    def __gt__(self, other: Input) -> "Tensor":
        return self.apply("Greater", other)

    def __and__(self, other: "Tensor") -> "Tensor":
        return self.apply("And", other)

    def __or__(self, other: "Tensor") -> "Tensor":
        return self.apply("Or", other)

    def __invert__(self) -> "Tensor":
        return self.apply("Not")

    def equals(self, other: Input) -> "Tensor":
        return self.apply("Equal", other)

    def choose(self, if_true: Input, otherwise: Input) -> "Tensor":
        return self.apply("Where", if_true, otherwise)

    def take(self, positions: Input, axis: int = 0) -> "Tensor":
        """Position -1 is the last."""
        return self.apply("Gather", positions, axis=axis)

    def positions_in(self, table: Array) -> "Tensor":
        """``table[self]``."""
        return self.graph.apply("Gather", table, self)

    def only(self, is_kept: "Tensor") -> "Tensor":
        """``self.ravel()[is_kept]``."""
        return self.apply("Compress", is_kept)

    def replaced(self, positions: Input, values: Input) -> "Tensor":
        """A vector with other values at some positions."""
        return self.apply("ScatterElements", positions, values)

    def sliced(self, start: int, stop: int = 2**62) -> "Tensor":
        return self.apply("Slice", [start], [stop])

    def reshape(self, *shape: int) -> "Tensor":
        return self.apply("Reshape", np.array(shape, np.int64))

    def with_axis(self, axis: int) -> "Tensor":
        return self.apply("Unsqueeze", [axis])

    def transpose(self, *axes: int) -> "Tensor":
        return self.apply("Transpose", perm=axes or (1, 0))

    def astype(self, dtype: type) -> "Tensor":
        return self.apply("Cast", to=_element_type(dtype))

    def sum(self, axis: int = 0) -> "Tensor":
        return self.apply("ReduceSum", [axis], keepdims=0)

    def max(self, axis: int = 0) -> "Tensor":
        return self.apply("ReduceMax", [axis], keepdims=0)

    def min(self, axis: int = 0) -> "Tensor":
        return self.apply("ReduceMin", [axis], keepdims=0)

    def running_count(self, **attributes: int) -> "Tensor":
        """How many of a vector's truths hold, up to and including each."""
        return self.astype(np.int64).apply("CumSum", 0, **attributes)

    def nonzero(self) -> "Tensor":
        """The positions of a vector's truths that hold."""
        return self.apply("NonZero").reshape(-1)

    def size(self) -> "Tensor":
        return self.apply("Size")

    def positions(self) -> "Tensor":
        """0, 1, 2 and so on, for a vector."""
        return self.graph.apply("Range", 0, self.size(), 1)

    def find(self, found: Mapping[Any, int], otherwise: int) -> "Tensor":
        """``found.get(element, otherwise)``, where the keys are all strings, all integers or all doubles."""
        return self.apply(
            "LabelEncoder",
            keys_tensor=self.graph.stored(np.array(list(found), object if _are_strings(found) else None)),
            values_tensor=self.graph.stored(np.array(list(found.values()), np.int64)),
            default_tensor=self.graph.stored(np.array([otherwise], np.int64)),
        )


def _element_type(dtype: type) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def _are_strings(keys: Collection[Any]) -> bool:
    return isinstance(next(iter(keys)), str)


@dataclass
class _Scope:
    """The main graph, or the body of a branch or a loop."""

    nodes: list[NodeProto] = field(default_factory=list)
    constants: list[TensorProto] = field(default_factory=list)
    declarations: list[ValueInfoProto] = field(default_factory=list)

    def as_graph(
        self, name: str, inputs: Sequence[ValueInfoProto], outputs: Sequence[ValueInfoProto]
    ) -> GraphProto:
        return helper.make_graph(
            self.nodes, name, inputs, outputs, self.constants, value_info=self.declarations
        )


class Graph:
    def __init__(self, reserved_names: Collection[str]) -> None:
        self._names: Iterator[str] = (
            name for number in count() if (name := f"t{number}") not in reserved_names
        )
        self._scopes = [_Scope()]
        self._stored_bytes = 0

    def _new_tensor(self) -> Tensor:
        return Tensor(self, next(self._names))

    def stored(self, values: Array, name: str | None = None) -> TensorProto:
        self._stored_bytes += values.nbytes
        if self._stored_bytes >= _MOST_BYTES:
            raise LimitError("The model's tables take over 2 GB, which is more than an ONNX file can hold.")
        return numpy_helper.from_array(values, name)

    def tensor(self, value: Input) -> Tensor:
        if isinstance(value, Tensor):
            return value
        constant = self._new_tensor()
        values = np.array(value, object) if isinstance(value, str) else np.asarray(value)
        self._scopes[-1].constants.append(self.stored(values, constant.name))
        return constant

    def apply(self, operator: str, *inputs: Input, **attributes: Any) -> Tensor:
        (output,) = self.apply_many(operator, inputs, 1, **attributes)
        return output

    def apply_many(
        self, operator: str, inputs: Sequence[Input], outputs: int, **attributes: Any
    ) -> list[Tensor]:
        """An operator that has several outputs."""
        results = [self._new_tensor() for _ in range(outputs)]
        self._add_node(operator, inputs, [result.name for result in results], attributes)
        return results

    def _add_node(
        self, operator: str, inputs: Sequence[Input], outputs: Sequence[str], attributes: Mapping[str, Any]
    ) -> None:
        names = [self.tensor(value).name for value in inputs]
        node = helper.make_node(operator, names, outputs, domain=_DOMAINS.get(operator), **attributes)
        self._scopes[-1].nodes.append(node)

    def declare(self, tensor: Tensor, dtype: type, shape: Sequence[int | None]) -> None:
        """State the type of a result that ONNX's own tools cannot infer, since they do not know its operator."""
        declaration = helper.make_tensor_value_info(tensor.name, _element_type(dtype), shape)
        self._scopes[-1].declarations.append(declaration)

    def concatenate(self, parts: Sequence[Input], axis: int = 0) -> Tensor:
        return self.tensor(parts[0]) if len(parts) == 1 else self.apply("Concat", *parts, axis=axis)

    # Control flow. Each function is called once, to record the body.

    def branch(
        self, test: Tensor, if_true: Callable[[], Sequence[Input]], otherwise: Sequence[Input]
    ) -> list[Tensor]:
        """The results of ``if_true``, which runs only if the test holds, or else some that are at hand."""
        bodies = {"then_branch": self._body([], if_true), "else_branch": self._body([], lambda: otherwise)}
        return self.apply_many("If", [test], len(otherwise), **bodies)

    def for_each(
        self, function: Callable[..., Tensor], tensors: Sequence[Tensor], dtype: type, length: int
    ) -> Tensor:
        """A matrix of the function's results, vectors of this type and length, for each row of the tensors."""
        # ONNX Runtime's Scan would fail on no rows.
        body = self._loop_body(lambda row: [function(*(tensor.take(row) for tensor in tensors))], 0)
        body.output[1].type.CopyFrom(helper.make_tensor_type_proto(_element_type(dtype), [length]))
        return self.apply("Loop", tensors[0].apply("Shape").take(0), np.array(True), body=body)

    def repeat(
        self, turns: Input, step: Callable[..., Sequence[Tensor]], state: Sequence[Input]
    ) -> list[Tensor]:
        """The state after ``state = step(turn, *state)`` for each turn from 0."""
        body = self._loop_body(step, len(state))
        return self.apply_many("Loop", [turns, np.array(True), *state], len(state), body=body)

    def _loop_body(self, step: Callable[..., Sequence[Tensor]], carried_count: int) -> GraphProto:
        turn = helper.make_tensor_value_info(self._new_tensor().name, TensorProto.INT64, [])
        goes_on = helper.make_tensor_value_info(self._new_tensor().name, TensorProto.BOOL, [])
        carried = [helper.make_empty_tensor_value_info(self._new_tensor().name) for _ in range(carried_count)]
        return self._body(
            [turn, goes_on, *carried], lambda turn, goes_on, *state: [goes_on, *step(turn, *state)]
        )

    def _body(self, inputs: Sequence[ValueInfoProto], function: Callable[..., Sequence[Input]]) -> GraphProto:
        self._scopes.append(_Scope())
        results = function(*(Tensor(self, value.name) for value in inputs))
        # A body may not return a tensor that it did not make itself.
        copies = [self.apply("Identity", result) for result in results]
        outputs = [helper.make_empty_tensor_value_info(copy.name) for copy in copies]
        return self._scopes.pop().as_graph(self._new_tensor().name, inputs, outputs)

    def finished(
        self, name: str, inputs: Sequence[ValueInfoProto], outputs: Sequence[tuple[ValueInfoProto, Tensor]]
    ) -> GraphProto:
        for declared, tensor in outputs:
            self._add_node("Identity", [tensor], [declared.name], {})
        (scope,) = self._scopes
        return scope.as_graph(name, inputs, [declared for declared, _ in outputs])
