"""Evidence that is read from the nodes of decision trees."""

from collections.abc import Collection, Mapping
from functools import cached_property
from typing import Annotated

import numpy as np

from posteriori.data.sources.table import Table
from posteriori.encoding.cells import Bins, Levels
from posteriori.encoding.trees import STOP, Trees
from posteriori.evidence.marginals import Continuous, Marginal, Span, categories
from posteriori.evidence.shape import Evidence
from posteriori.runtime.jit import kernel
from posteriori.runtime.records import Array, Name, Names

_ROWS_AT_ONCE = 4096  # enough to make reading the columns cheap, while their nodes stay in the cache


class TreeEvidence(Evidence):
    """Each tree adds the values of the node at which a row ends up. Those of a root are 0.

    The terms are the columns. Each step down a tree changes the values, and the change belongs to the column
    that the step tested, so the terms add up exactly (Saabas, "Interpreting random forests", 2014).
    """

    trees: Trees
    values: Annotated[Array, "nodes classes"]
    column_importance: Annotated[
        Array, "columns"
    ]  # measured on rows, since trees have no density to draw from

    @property
    def columns(self) -> Names:
        return self.trees.columns

    def sizes(self) -> Mapping[str, int]:
        if self.values[self.trees.node_offsets[:-1]].any():
            raise ValueError("the root of a tree holds evidence")
        return {"nodes": len(self.trees.left), "columns": len(self.columns)}

    def add_to(self, table: Table, scores: Array) -> None:
        for top in range(0, len(table), _ROWS_AT_ONCE):
            rows = slice(top, top + _ROWS_AT_ONCE)
            ends = self.trees.codes(table.slice(rows.start, rows.stop))
            _add_nodes(ends, self.trees.node_offsets, self.values, scores[rows])

    def split(self, table: Table) -> Array:
        return self.split_ranks(self.trees.feature_ranks(table))

    def split_given(self, table: Table, known: Collection[Name]) -> Array:
        """A row stops at the first test of an unknown column, where the values are a mean over what follows."""
        is_known = np.array([name in known for name in self.columns])
        ranks = self.trees.feature_ranks(table)
        ranks[:, ~is_known[self.trees.owners]] = STOP
        return self.split_ranks(ranks)[:, is_known]

    def split_ranks(self, ranks: Array) -> Array:
        """As ``split``, given the rows' ranks in the trees' features."""
        trees = self.trees
        terms = np.zeros((len(ranks), len(self.columns), self.values.shape[1]))
        for top in range(0, len(ranks), _ROWS_AT_ONCE):
            rows = slice(top, top + _ROWS_AT_ONCE)
            _add_steps(trees.walk(ranks[rows]), trees.node_offsets, trees.parent, *self._steps, terms[rows])
        return terms

    @cached_property
    def _steps(self) -> tuple[Array, Array]:
        """For each node, the column that was tested to reach it, and how the values changed."""
        trees = self.trees
        return trees.owners[trees.feature[trees.parent]], self.values - self.values[trees.parent]

    def importance(self, shares: Array) -> Array:
        return self.column_importance

    def marginal(self, name: Name, seen: Span | None) -> Marginal:
        """Trees tell only where the values lie."""
        for cells in self.trees.inputs:
            if name in cells.columns and isinstance(cells, Levels):
                return categories(name, cells.labels(cells.columns.index(name)))
            if name in cells.columns and isinstance(cells, Bins):
                return Continuous(cells.edges_of(cells.columns.index(name)))
        return Continuous(np.array(seen or ()))  # they read only the parts of a date

    def check(self, table: Table) -> None:
        """Finding the cells has already checked the values."""


@kernel
def _add_nodes(ends: Array, node_offsets: Array, values: Array, scores: Array) -> None:
    for tree in range(ends.shape[1]):
        for row in range(len(ends)):
            node = np.uint64(node_offsets[tree] + ends[row, tree])
            for label in range(scores.shape[1]):
                scores[row, label] += values[node, label]


@kernel
def _add_steps(
    ends: Array, node_offsets: Array, parent: Array, tested: Array, change: Array, terms: Array
) -> None:
    for row in range(len(ends)):
        for tree in range(ends.shape[1]):
            node = node_offsets[tree] + ends[row, tree]
            while node != node_offsets[tree]:
                for label in range(terms.shape[2]):
                    terms[row, tested[node], label] += change[node, label]
                node = parent[node]
