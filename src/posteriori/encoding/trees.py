"""Decision trees as cells: each node of a tree is a cell, and a row falls into the one where it ends up."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Annotated

import numpy as np

from posteriori.data.sources.table import Table
from posteriori.encoding.cells import Cells
from posteriori.runtime.jit import inlined, kernel
from posteriori.runtime.records import Array, Name, checked_end, offsets_of

STOP = 255  # the rank of a value that training gave no way to place. Its row goes no further down
DEEPEST = 16
_IN_STEP = 64  # rows that walk side by side, so that none waits for its own loads


class Trees(Cells):
    """Each tree is one term, and each term of ``inputs`` is a feature that the trees can test.

    A row's cell in a feature has a rank. A node sends the row to its ``left`` child if that rank is from ``low``
    to ``high``, and otherwise to the node after that child. The same test serves for a threshold, with missing
    values (rank 0) on either side, and for a group of categories.
    """

    inputs: Sequence[Cells]
    ranks: Annotated[Array, "input_cells"]
    node_offsets: Array
    feature: Annotated[Array, "nodes"]
    low: Annotated[Array, "nodes"]
    high: Annotated[Array, "nodes"]
    left: Annotated[Array, "nodes"]  # a position within the tree, or 0 for a leaf

    @property
    def terms(self) -> Sequence[tuple[Name, ...]]:
        return [tuple(self.columns)] * len(self.widths)

    @cached_property
    def widths(self) -> Array:
        return np.diff(self.node_offsets)

    @cached_property
    def feature_offsets(self) -> Array:
        """Where the cells of each feature start in ``ranks``."""
        return offsets_of(np.concatenate([cells.widths for cells in self.inputs]))

    @cached_property
    def owners(self) -> Array:
        """The position in ``columns`` of each feature's column. A date can give several features."""
        positions = {name: position for position, name in enumerate(self.columns)}
        return np.array([positions[name] for cells in self.inputs for name in cells.columns], np.int64)

    @cached_property
    def first_child(self) -> Array:
        """Each node's left child among the nodes of all the trees. A leaf is its own."""
        roots = np.repeat(self.node_offsets[:-1], self.widths)
        return np.where(self.left > 0, roots + self.left, np.arange(len(self.left)))

    @cached_property
    def parent(self) -> Array:
        """Each node's parent among the nodes of all the trees. A root is its own."""
        parent = np.arange(len(self.left))
        splits = np.flatnonzero(self.left)
        parent[self.first_child[splits]] = splits
        parent[self.first_child[splits] + 1] = splits
        return parent

    @cached_property
    def levels(self) -> list[Array]:
        """The nodes at each depth, from the roots down."""
        levels = [self.node_offsets[:-1]]
        while len(splits := levels[-1][self.left[levels[-1]] > 0]):
            if len(levels) > DEEPEST:
                raise ValueError("a tree is too deep")
            levels.append(np.concatenate([self.first_child[splits], self.first_child[splits] + 1]))
        return levels

    @property
    def depth(self) -> int:
        """The most tests that a row can meet in one tree."""
        return len(self.levels) - 1

    @cached_property
    def _depths(self) -> Array:
        node_depth = np.zeros(len(self.left), np.int64)
        for depth, nodes in enumerate(self.levels):
            node_depth[nodes] = depth
        return np.maximum.reduceat(node_depth, self.node_offsets[:-1])

    @cached_property
    def _packed(self) -> Array:
        return pack_nodes(self.feature, self.low, self.high, self.left, self.node_offsets)

    def sizes(self) -> Mapping[str, int]:
        node_count = checked_end(self.node_offsets, len(self.node_offsets) - 1)
        if not self.inputs or not len(self.widths) or not self.widths.all():
            raise ValueError("there is no tree, or an empty one")
        if any(isinstance(cells, Trees) or len(cells.widths) != len(cells.columns) for cells in self.inputs):
            raise ValueError("a feature is not of one column")
        if {name for cells in self.inputs for name in cells.columns} != set(self.columns):
            raise ValueError("the features do not match the columns")
        room = np.repeat(self.widths, self.widths)
        highest = STOP, STOP, STOP, len(self.owners) - 1, np.maximum(room - 2, 0)
        arrays = self.ranks, self.low, self.high, self.feature, self.left
        for array, most in zip(arrays, highest, strict=True):
            if array.dtype != np.int64 or (array < 0).any() or (array > most).any():
                raise ValueError("a node of a tree points outside it")
        if (self.low > self.high).any() or not np.array_equal(
            np.sort(np.concatenate(self.levels)), np.arange(node_count)
        ):
            raise ValueError("the nodes do not form trees")
        return {"nodes": node_count, "input_cells": int(self.feature_offsets[-1])}

    def feature_ranks(self, table: Table) -> Array:
        """The rank of each row in each feature, as uint8 of shape (rows, features)."""
        cells = np.hstack([cells.quiet_codes(table) for cells in self.inputs])
        cells += self.feature_offsets[:-1].astype(np.int32)
        return self._byte_ranks.take(cells)

    @cached_property
    def _byte_ranks(self) -> Array:
        return self.ranks.astype(np.uint8)

    def codes(self, table: Table) -> Array:
        return self.walk(self.feature_ranks(table))

    def walk(self, ranks: Array) -> Array:
        """The node of each tree at which each row ends up, as int32 of shape (rows, trees)."""
        return walk_trees(ranks, self._packed, self.node_offsets, self._depths)


def pack_nodes(feature: Array, low: Array, high: Array, left: Array, node_offsets: Array) -> Array:
    """Each node as one word, so that a step is one load: 24 bits each of child and feature, then the test.

    A leaf gets a test that every rank passes, and is its own child. Walking on from it changes nothing.
    """
    is_leaf = left == 0
    place_in_tree = np.arange(len(left)) - np.repeat(node_offsets[:-1], np.diff(node_offsets))
    child = np.where(is_leaf, place_in_tree, left)
    test = np.where(is_leaf, STOP, low << 8 | (high - low))
    return (child << 40 | feature << 16 | test).astype(np.uint64)


@inlined
def _step(packed: Array, node: np.uint64, ranks: Array, row: int) -> np.uint64:
    word = packed[node]
    rank = ranks[np.uint64(row), (word >> np.uint64(16)) & np.uint64(0xFFFFFF)]
    # A rank below `low` wraps round to a large one.
    above_low = np.uint8(rank - np.uint8(word >> np.uint64(8)))
    child = (word >> np.uint64(40)) + np.uint64(above_low > np.uint8(word))
    return node if rank == STOP else child


@kernel
def walk_trees(ranks: Array, packed: Array, node_offsets: Array, depths: Array) -> Array:
    ends = np.empty((len(ranks), len(depths)), np.int32)
    nodes = np.empty(_IN_STEP, np.uint64)
    for top in range(0, len(ranks), _IN_STEP):
        height = min(_IN_STEP, len(ranks) - top)
        for tree in range(len(depths)):
            tree_nodes = packed[node_offsets[tree] :]
            for row in range(height):
                nodes[row] = 0
            for _ in range(depths[tree]):
                for row in range(height):
                    nodes[row] = _step(tree_nodes, nodes[row], ranks, top + row)
            for row in range(height):
                ends[top + row, tree] = nodes[row]
    return ends
