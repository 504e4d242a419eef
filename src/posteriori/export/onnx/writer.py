"""The ``Writer`` of ONNX, which takes all the terms of a shape, and all the rows, in each operation."""

import sys
from collections.abc import Callable, Collection, Sequence
from functools import cache

import numpy as np
from onnx import TensorProto

from posteriori.encoding.aliases import Level
from posteriori.encoding.cells import MISSING, UNSEEN, Levels
from posteriori.encoding.trees import Trees
from posteriori.encoding.words import Words
from posteriori.engine.fitted import FittedModel
from posteriori.export.arithmetic.categories import TextCells, are_doubles, number_cells
from posteriori.export.arithmetic.writer import Writer
from posteriori.export.onnx import ensembles, missing, phrases
from posteriori.export.onnx.batch import BatchValues, as_input
from posteriori.export.onnx.categories import find_strings
from posteriori.export.onnx.graph import Graph, Tensor
from posteriori.runtime.errors import ParameterError
from posteriori.runtime.kinds import Kind
from posteriori.runtime.mentions import mention
from posteriori.runtime.records import Array, Name


class OnnxWriter(Writer[BatchValues]):
    language = "ONNX"
    terms_at_once = sys.maxsize

    def __init__(self, model: FittedModel, columns: Sequence[Name], other_names: Collection[str]) -> None:
        super().__init__(model)
        self.graph = Graph({*map(str, columns), *other_names})
        # A column that no term reads keeps the type that it had in training.
        self.input_types: dict[Name, int] = {
            name: TensorProto.STRING if model.schema.kinds.get(name) is Kind.STRING else TensorProto.DOUBLE
            for name in columns
        }
        self._stacked = cache(self._stack)

    def _input(self, name: Name, element_type: int) -> Tensor:
        self.input_types[name] = element_type
        return Tensor(self.graph, str(name))

    # Each node costs a single row about a third of a microsecond, so these save much of its time.

    def numbers_to_square(self, names: Sequence[Name]) -> BatchValues:
        is_capped = self.model.scorer.max_evidence is not None
        return self.numbers(names) if is_capped else self.unchecked_numbers(names)

    def with_shortcut(
        self, point: BatchValues, formula: Callable[[], BatchValues], if_complete: BatchValues
    ) -> BatchValues:
        lacks_any = point.tensor.apply("ReduceSumSquare", keepdims=0).apply("IsNaN")
        (result,) = self.graph.branch(lacks_any, lambda: [formula().tensor], [if_complete.tensor])
        return BatchValues(result, if_complete.shape)

    # Reading a row

    def read_numbers(self, names: Sequence[Name]) -> BatchValues:
        return BatchValues(self._stacked(tuple(names), TensorProto.DOUBLE), (len(names),))

    def _stack(self, names: tuple[Name, ...], element_type: int) -> Tensor:
        columns = [self._input(name, element_type) for name in names]
        return self.graph.concatenate(columns).reshape(len(names), -1)

    def categories(self, levels: Levels, terms: Sequence[int] | Array) -> BatchValues:
        by_name = {levels.columns[term]: levels.labels(term) for term in terms}
        textual = [name for name, labels in by_name.items() if self._holds_strings(name, labels)]
        numeric = [name for name in by_name if name not in textual]
        parts = []
        if textual:
            strings = self._stacked(tuple(textual), TensorProto.STRING)
            parts.append(find_strings(strings, [self.text_cells(by_name[name]) for name in textual]))
        if numeric:
            numbers = self.number_codes(numeric)
            for position, name in enumerate(numeric):
                cells = number_cells(by_name[name]) | {np.nan: MISSING}
                parts.append(numbers[np.array([position])].tensor.find(cells, UNSEEN))
        places = {name: position for position, name in enumerate(textual + numeric)}
        in_order = np.array([places[name] for name in by_name])
        return BatchValues(self.graph.concatenate(parts), (len(places),))[in_order]

    def _holds_strings(self, name: Name, labels: Sequence[Level]) -> bool:
        if not labels:
            return self.input_types[name] == TensorProto.STRING
        if any(isinstance(label, str) for label in labels):
            return True
        if not are_doubles(labels):
            raise ParameterError(
                f"Column {name!r} has codes of more than 15 digits, which an ONNX input of doubles cannot tell "
                f"apart. Fit on them as strings, as with {mention('ReadOptions.types', {name: 'string'})}."
            )
        return False

    def bins(self, numbers: BatchValues, edges: Sequence[Array]) -> BatchValues:
        return BatchValues(ensembles.find_bins(numbers.tensor, edges), numbers.shape)

    def word_totals(self, words: Words, weights: Array) -> BatchValues:
        texts = self._input(words.columns[0], TensorProto.STRING)
        totals = phrases.word_totals(texts, words, weights)
        is_missing = texts.equals("")
        if marks := self.model.schema.conventions.missing:
            missing_cells = dict.fromkeys(("", *marks), MISSING)
            cells = find_strings(texts.with_axis(0), [TextCells(missing_cells, missing_cells, {})])
            is_missing = cells.take(0).equals(MISSING)
        return BatchValues(is_missing.choose(np.nan, totals), (len(weights),))

    # Building arrays

    def constant(self, numbers: Array) -> BatchValues:
        rows = Tensor(self.graph, str(next(iter(self.input_types)))).apply("Shape")
        return BatchValues(self.graph.apply("Expand", as_input(numbers), rows), numbers.shape)

    def concatenate(self, parts: Sequence[BatchValues]) -> BatchValues:
        joined = self.graph.concatenate([part.tensor for part in parts])
        return BatchValues(joined, (sum(part.shape[0] for part in parts),))

    # Loops

    def tree_totals(self, trees: Trees, ranks: BatchValues, entries: Array) -> BatchValues:
        ends = ensembles.walk_trees(ranks.tensor, trees)
        by_tree = self.graph.apply("Gather", entries, ends, axis=1)
        return BatchValues(by_tree.sum(axis=1), (len(entries),))

    def least_squared_lengths(self, matrices: Sequence[Array], point: BatchValues) -> BatchValues:
        # Repeating a stack's matrices makes all stacks equally high, and changes no least length.
        highest = max(map(len, matrices))
        stacks = np.array([np.resize(stack, (highest, *stack.shape[1:])) for stack in matrices])
        rows = stacks.reshape(-1, stacks.shape[-1])
        products = (rows[:, 1:] @ point + rows[:, 0]).reshape(len(stacks) * highest, stacks.shape[2])
        lengths = products.tensor.apply("ReduceSumSquare", [1], keepdims=0)
        least = lengths if highest == 1 else lengths.reshape(len(stacks), highest, -1).min(axis=1)
        return BatchValues(least, (len(stacks),))

    def marginal_correction(
        self, precision: Array, point: BatchValues, left: BatchValues, right: BatchValues | Array
    ) -> BatchValues:
        classes = left.shape[0]
        corrections = missing.marginal_correction(
            precision, point.tensor, left.tensor, as_input(right), classes
        )
        return BatchValues(corrections, (classes,))

    def filled_in(self, point: BatchValues, slopes: Array, sweeps: int) -> BatchValues:
        return BatchValues(missing.filled_in(point.tensor, slopes, sweeps), point.shape)
