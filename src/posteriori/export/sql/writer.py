"""The ``Writer`` of SQL, which works each part of the arithmetic out in a step of the query."""

from collections.abc import Iterable, Sequence
from itertools import chain

import numpy as np
from sqlglot import exp

from posteriori.encoding.cells import FIRST, MISSING, Levels
from posteriori.encoding.trees import STOP, Trees
from posteriori.encoding.words import Words
from posteriori.engine.fitted import FittedModel
from posteriori.export.arithmetic.categories import are_doubles
from posteriori.export.arithmetic.columnwise import rounded
from posteriori.export.arithmetic.writer import Writer
from posteriori.export.sql.dialect import Dialect
from posteriori.export.sql.formulas import Formulas
from posteriori.export.sql.phrases import phrases_in
from posteriori.export.sql.reading import SourceRow, cell_of_code, cell_of_number
from posteriori.export.sql.steps import Steps
from posteriori.export.sql.syntax import Sql, below, coalesce, equal, integer, is_null, or_zero, plus, when
from posteriori.families.text import Text
from posteriori.runtime.errors import LimitError
from posteriori.runtime.mentions import mention
from posteriori.runtime.records import Array, Name

# A number that is read twice is passed on by every step in between, and a step's width is limited.
_MOST_REMEMBERED = 400
_MOST_WORD_WEIGHTS = 5_000_000  # some 70 MB of SQL, which takes many seconds to write and to parse


class SqlWriter(Writer[Formulas]):
    language = "SQL"
    terms_at_once = 100  # so that no step is too wide for a database, however wide the table

    def __init__(self, model: FittedModel, dialect: Dialect) -> None:
        super().__init__(model)
        self.steps = Steps()
        self._dialect = dialect
        self._row = SourceRow(model, dialect)
        self._numbers: dict[Name, Sql] = {}

    def _vector(self, elements: Iterable[Sql]) -> Formulas:
        elements = list(elements)
        return Formulas(elements, (len(elements),), self._dialect, self.steps)

    def _step(self, title: str, values: Iterable[tuple[str, Sql]]) -> Formulas:
        return self._vector(self.steps.add(title, values))

    # Reading a row

    def read_numbers(self, names: Sequence[Name]) -> Formulas:
        if len(self._numbers) > _MOST_REMEMBERED:
            self._numbers.clear()
        unread = [name for name in dict.fromkeys(names) if name not in self._numbers]
        columns = self._row.numbers(unread, self.steps)
        self._numbers.update(zip(unread, columns, strict=True))
        return self._vector(self._numbers[name] for name in names)

    def categories(self, levels: Levels, terms: Sequence[int] | Array) -> Formulas:
        by_name = {levels.columns[term]: levels.labels(term) for term in terms}
        numeric = [name for name, labels in by_name.items() if labels and are_doubles(labels)]
        textual = [name for name in by_name if name not in numeric]
        numbers = self.number_codes(numeric).elements.tolist() if numeric else []
        codes = self.steps.add("codes", [(f"code_{name}", self._row.code(name)) for name in textual])

        cells = {}
        for name, number in zip(numeric, numbers, strict=True):
            cells[name] = cell_of_number(number, by_name[name], self._dialect)
        for name, code in zip(textual, codes, strict=True):
            cells[name] = cell_of_code(code, name, self.text_cells(by_name[name]), self._dialect)
        return self._step("categories", [(f"cell_{name}", cells[name]) for name in by_name])

    def bins(self, numbers: Formulas, edges: Sequence[Array]) -> Formulas:
        cells = []
        for number, its_edges in zip(numbers.elements, edges, strict=True):
            cell = integer(FIRST)
            if len(its_edges):
                cell = plus(cell, self._dialect.edges_up_to(its_edges, number))
            cells.append((f"bin_{number.name}", when(is_null(number), integer(MISSING), cell)))
        return self._step("bins", cells)

    def word_totals(self, words: Words, weights: Array) -> Formulas:
        (name,) = words.columns
        if weights.size > _MOST_WORD_WEIGHTS:
            raise LimitError(
                f"Column {name!r} has {len(words):,} words and phrases, whose {weights.size:,} weights are more than "
                f"the {_MOST_WORD_WEIGHTS:,} that a query may hold. Export the model with {mention('to_onnx')}, "
                f"or fit on single words with {mention('columns', {name: Text()})}."
            )
        text = self.steps.add_one("text", self._row.text(name))
        positions = phrases_in(text, words, self._dialect, self.steps)
        totals = [
            when(is_null(text), exp.Null(), or_zero(self._total(row, positions))) for row in rounded(weights)
        ]
        return self._vector(totals).kept("word_total")

    def _total(self, table: Array, positions: Sql) -> Sql:
        entry = self._dialect.entry(table, exp.column("place"))
        return self._dialect.fill(self._dialect.summing_template, entry=entry, places=positions)

    # Building arrays

    def constant(self, numbers: Array) -> Formulas:
        return self._vector(self._dialect.as_double(self._dialect.number(number)) for number in numbers)

    def concatenate(self, parts: Sequence[Formulas]) -> Formulas:
        return self._vector(chain.from_iterable(part.elements for part in parts))

    # Loops

    def tree_totals(self, trees: Trees, ranks: Formulas, entries: Array) -> Formulas:
        dialect, node = self._dialect, exp.column("node")
        # A leaf tests one more feature, whose rank always ends the walk.
        features = np.where(trees.left > 0, trees.feature, len(ranks.elements))
        all_ranks = self.steps.add_one("ranks", dialect.vector([*ranks.elements, integer(STOP)]))
        rank = dialect.item(all_ranks, dialect.entry(features, node))
        goes_left = exp.Between(
            this=rank, low=dialect.entry(trees.low, node), high=dialect.entry(trees.high, node)
        )
        walk = dialect.fill(
            dialect.walking_template,
            roots=dialect.array(trees.node_offsets[:-1]),
            depth=integer(trees.depth),
            has_ended=equal(rank, integer(STOP)),
            next_node=plus(dialect.entry(trees.first_child, node), when(goes_left, integer(0), integer(1))),
        )
        ends = self.steps.add_one("tree_nodes", walk)
        return self._vector(self._total(of_class, ends) for of_class in entries).kept("tree_total")

    def least_squared_lengths(self, matrices: Sequence[Array], point: Formulas) -> Formulas:
        lengths = (self._dialect.least_squared_length(stack, point.elements.tolist()) for stack in matrices)
        return self._vector(lengths).kept("squared_length")

    def _is_incomplete(self, point: Formulas) -> Sql:
        missing_count = point.is_missing().count().kept("missing_count")
        return below(integer(0), missing_count.elements.item())

    def marginal_correction(
        self, precision: Array, point: Formulas, left: Formulas, right: Formulas | Array
    ) -> Formulas:
        dialect = self._dialect
        is_incomplete = self._is_incomplete(point)
        nothing = dialect.array(np.zeros(0))

        def if_needed(elements: Array) -> Sql:
            return when(is_incomplete, dialect.vector(elements.tolist()), nothing)

        whole_point = self.steps.add_one("whole_point", if_needed(point.elements))
        matrices = self.steps.add("precision", [("precision", dialect.array(matrix)) for matrix in precision])
        corrections = []
        for position, sides in enumerate(zip(left.elements, left.elements_of(right), strict=True)):
            left_side, right_side = self.steps.add("sides", [("side", if_needed(side)) for side in sides])
            eliminated = dialect.fill(
                dialect.elimination_template,
                precision=matrices[position if len(matrices) > 1 else 0],
                point=whole_point,
                left=left_side,
                right=right_side,
            )
            corrections.append(self.steps.add_one("correction", when(is_incomplete, eliminated, integer(0))))
        return self._vector(corrections)

    def filled_in(self, point: Formulas, slopes: Array, sweeps: int) -> Formulas:
        dialect = self._dialect
        is_incomplete = self._is_incomplete(point)
        whole_point = self.steps.add_one(
            "whole_point", when(is_incomplete, dialect.vector([*point.elements]))
        )
        swept = dialect.swept(whole_point, slopes, sweeps)
        filled = self.steps.add_one("filled_point", when(is_incomplete, swept))
        values = (coalesce(x, dialect.item(filled, integer(index))) for index, x in enumerate(point.elements))
        return self._vector(values).kept("filled")
