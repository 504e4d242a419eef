"""Bins and trees, each as one node of the graph: ONNX's ensemble of decision trees, with an output for each tree.

Its outputs are single-precision, so its leaves hold only the number of a cell. The evidence is looked up afterwards.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from posteriori.encoding.cells import MISSING
from posteriori.encoding.trees import STOP, Trees
from posteriori.export.onnx.graph import Tensor
from posteriori.runtime.records import Array


@dataclass(slots=True)
class _Node:
    tree: int
    mode: str
    feature: int = 0
    threshold: float = 0.0
    if_true: int = 0
    if_false: int = 0
    cell: int = 0  # of a leaf


class _Ensemble:
    """A node's number is its position among all. A tree's nodes are added together, its root first."""

    def __init__(self) -> None:
        self.nodes: list[_Node] = []

    def add(self, node: _Node) -> int:
        self.nodes.append(node)
        return len(self.nodes) - 1

    def cells(self, features: Tensor) -> Tensor:
        """From doubles of shape (features, rows) to the cells, of shape (trees, rows)."""
        nodes = self.nodes
        leaves = [number for number, node in enumerate(nodes) if node.mode == "LEAF"]
        cells = features.transpose().apply(
            "TreeEnsembleRegressor",
            n_targets=nodes[-1].tree + 1,
            nodes_nodeids=range(len(nodes)),
            nodes_treeids=[node.tree for node in nodes],
            nodes_modes=[node.mode for node in nodes],
            nodes_featureids=[node.feature for node in nodes],
            nodes_values_as_tensor=features.graph.stored(np.array([node.threshold for node in nodes], float)),
            nodes_truenodeids=[node.if_true for node in nodes],
            nodes_falsenodeids=[node.if_false for node in nodes],
            target_nodeids=leaves,
            target_treeids=[nodes[leaf].tree for leaf in leaves],
            target_ids=[nodes[leaf].tree for leaf in leaves],
            target_weights=[float(nodes[leaf].cell) for leaf in leaves],
        )
        return cells.astype(np.int64).transpose()


def find_bins(numbers: Tensor, edges: Sequence[Array]) -> Tensor:
    """Each column gets a tree that is a binary search among its edges."""
    ensemble = _Ensemble()

    def search(column: int, thresholds: list[float], lowest_cell: int) -> int:
        if not thresholds:
            return ensemble.add(_Node(column, "LEAF", cell=lowest_cell))
        middle = len(thresholds) // 2
        test = _Node(column, "BRANCH_GTE", column, thresholds[middle])
        number = ensemble.add(test)
        test.if_false = search(column, thresholds[:middle], lowest_cell)
        test.if_true = search(column, thresholds[middle + 1 :], lowest_cell + middle + 1)
        return number

    for column, its_edges in enumerate(edges):
        # Only NaN fails to reach minus infinity, and the missing cell lies just before the first bin.
        search(column, [-np.inf, *its_edges.tolist()], MISSING)
    return ensemble.cells(numbers)


def walk_trees(ranks: Tensor, trees: Trees) -> Tensor:
    """The node, among those of all the trees, at which the walk down each tree ends."""
    ensemble = _Ensemble()
    may_stop = np.maximum.reduceat(trees.ranks, trees.feature_offsets[:-1]) == STOP
    splits = np.column_stack([trees.feature, trees.low, trees.high, trees.first_child]).tolist()

    def walk(tree: int, node: int) -> int:
        """A split becomes a chain of up to three tests. A row that fails them all goes left."""
        feature, low, high, left = splits[node]
        if left == node:
            return ensemble.add(_Node(tree, "LEAF", cell=node))
        stops = [_Node(tree, "BRANCH_EQ", feature, STOP)] if may_stop[feature] else []
        goes_right = [_Node(tree, "BRANCH_LT", feature, low)] if low else []
        goes_right.append(_Node(tree, "BRANCH_GT", feature, high))
        first = len(ensemble.nodes)
        for test in stops + goes_right:
            test.if_false = ensemble.add(test) + 1
        walk(tree, left)
        right = walk(tree, left + 1)
        for test in goes_right:
            test.if_true = right
        for test in stops:
            test.if_true = ensemble.add(_Node(tree, "LEAF", cell=node))
        return first

    for tree, root in enumerate(trees.node_offsets[:-1].tolist()):
        walk(tree, root)
    return ensemble.cells(ranks.astype(np.float64))
