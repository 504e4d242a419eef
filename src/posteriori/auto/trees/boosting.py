"""Adding trees one at a time, each to correct the errors that remain (Friedman's gradient boosting, 2001).

The trees are grown on most of the rows and tested on the rest, which decides how many are kept, if any.
"""

from typing import NamedTuple

import numpy as np

from posteriori.auto.trees.gradients import draw_gradients
from posteriori.auto.trees.growing import Growth, Tree, grow
from posteriori.encoding.trees import pack_nodes, walk_trees
from posteriori.runtime.jit import kernel
from posteriori.runtime.records import Array

# These bound the time of a prediction and the size of the model.
_MOST_TREES, _MOST_NODES, _MOST_VALUES = 300, 200_000, 1_500_000
_MOST_NODES_A_TREE = 4095  # so that one tree stays in the cache

# A table with little left to learn stops within some dozens of trees, so the first are small and cautious.
# One that goes on gets larger trees and longer steps. Gains are in units of what noise would gain.
_FIRST_GAIN, _LAST_GAIN, _GAIN_DECAY = 5.0, 1.0, 0.94
_FIRST_RATE, _RATE_GROWTH = 0.1, 0.0004
_RIDGE = 2.5  # draws a node's step toward its parent's, as strongly as ten undecided rows
_LONGEST_STEP = 6.0  # in log odds; Newton's method overshoots where a class was thought impossible
LEAST_PROBABILITY = np.float32(1e-12)

_PATIENCE = 12  # trees without progress, and an eighth of those so far, before stopping
_PROGRESS = 0.0005  # of the loss
_LEAST_GAIN, _STANDARD_ERRORS = 0.002, 1.75  # of the loss and of the gain: trees must save more than both


class BoostingRows(NamedTuple):
    """The training rows come first, and the test rows after them."""

    ranks: Array  # uint8 of shape (rows, features)
    labels: Array
    weights: Array
    proba: Array  # float32 of shape (rows, classes), by the other terms
    training_count: int


class Boosted(NamedTuple):
    trees: list[Tree]
    values: Array  # (nodes, classes), each tree's less those of its root
    counts: Array  # (classes, nodes), the weight of the rows that end in each node
    intercept: Array  # the sum of the roots' values


class PlacedTree(NamedTuple):
    tree: Tree
    ends: Array  # the node at which each row ends up

    @classmethod
    def of(cls, tree: Tree, ranks: Array) -> "PlacedTree":
        node_offsets = np.array([0, len(tree.left)])
        packed = pack_nodes(tree.feature, tree.low, tree.high, tree.left, node_offsets)
        ends = walk_trees(ranks, packed, node_offsets, np.array([tree.depth]))
        return cls(tree, ends.ravel().astype(np.uint16))


def boost(rows: BoostingRows, is_category: Array, seed: int) -> Boosted | None:
    """Trees and the values of their nodes, or None if they do not help on the test rows."""
    trees = _tested_trees(rows, is_category, np.random.default_rng(seed))
    if not trees:
        return None
    # The test rows have done their job, and now help to estimate the values.
    proba = rows.proba.copy()
    values, counts = [], []
    for number, placed in enumerate(trees):
        tree_values, tree_counts = _add_tree(placed, number, rows, len(rows.labels), proba)
        values.append(tree_values)
        counts.append(tree_counts)
    return Boosted(
        trees=[placed.tree for placed in trees],
        values=np.concatenate([of_tree - of_tree[0] for of_tree in values]),
        counts=np.ascontiguousarray(np.concatenate(counts).T),
        intercept=np.sum([of_tree[0] for of_tree in values], axis=0),
    )


def _tested_trees(rows: BoostingRows, is_category: Array, random: np.random.Generator) -> list[PlacedTree]:
    """The trees up to the one with which the test rows' loss was least."""
    ranks_by_feature = np.ascontiguousarray(rows.ranks.T)
    proba = rows.proba.copy()
    test_weights = rows.weights[rows.training_count :]
    first_losses = best_losses = _test_losses(rows, proba)
    history = [float(first_losses @ test_weights)]
    trees: list[PlacedTree] = []
    best_count = 0
    room = min(_MOST_NODES, _MOST_VALUES // proba.shape[1])
    while len(trees) < _MOST_TREES and room > 0 and _is_progressing(history):
        drawn = draw_gradients(proba[: rows.training_count], rows.labels, rows.weights, random)
        least_gain = max(_LAST_GAIN, _FIRST_GAIN * _GAIN_DECAY ** len(trees)) * drawn.noise
        growth = Growth(_features_per_node(len(is_category)), least_gain, _MOST_NODES_A_TREE)
        tree = grow(ranks_by_feature, is_category, drawn.rows, drawn.gradients, growth, random)
        placed = PlacedTree.of(tree, rows.ranks)
        _add_tree(placed, len(trees), rows, rows.training_count, proba)
        trees.append(placed)
        room -= len(tree.left)
        losses = _test_losses(rows, proba)
        history.append(float(losses @ test_weights))
        if history[-1] < history[best_count]:
            best_count, best_losses = len(trees), losses

    gains = first_losses - best_losses
    standard_error = np.sqrt(gains**2 @ test_weights)
    is_earned = gains @ test_weights > max(_LEAST_GAIN * history[0], _STANDARD_ERRORS * standard_error)
    return trees[:best_count] if is_earned else []


def _features_per_node(feature_count: int) -> int:
    """Two in five of a few features, and somewhat more than a random forest's square root of many."""
    wanted = np.ceil(min(0.4 * feature_count, 1.6 * np.sqrt(feature_count)))
    return min(feature_count, max(3, int(wanted)))


def _is_progressing(history: list[float]) -> bool:
    patience = _PATIENCE + len(history) // 8
    return len(history) <= patience or min(history[:-patience]) - min(history) > _PROGRESS * history[0]


def _test_losses(rows: BoostingRows, proba: Array) -> Array:
    tested = np.arange(rows.training_count, len(rows.labels))
    return -np.log(proba[tested, rows.labels[tested]], dtype=np.float64)


def _add_tree(
    placed: PlacedTree, number: int, rows: BoostingRows, learnt_count: int, proba: Array
) -> tuple[Array, Array]:
    """Learn a tree's values from the first rows, and apply them to the probabilities of all.

    Returns the values, and those rows' counts, both of shape (nodes, classes).
    """
    tree, ends = placed
    counts = np.zeros((len(tree.left), proba.shape[1]))
    steps = _newton_steps(tree.left, ends[:learnt_count], rows.labels, rows.weights, proba, counts)
    class_count = proba.shape[1]
    # Each class's step ignores the others', so together they would go too far by Friedman's factor.
    values = steps * (_FIRST_RATE + _RATE_GROWTH * number) * (class_count - 1) / class_count
    _apply_factors(proba, ends, np.exp(values, dtype=np.float32))
    return values, counts


@kernel
def _newton_steps(
    left: Array, ends: Array, labels: Array, weights: Array, proba: Array, counts: Array
) -> Array:
    """For each node and class, how far the count exceeds what was expected, over its variance.

    A leaf's step is shrunk toward its parent's (Agarwal and others, "Hierarchical shrinkage", 2022). A parent
    then takes the mean of its children, so that on average a test changes nothing.
    """
    node_count, class_count = len(left), proba.shape[1]
    excess = np.zeros((node_count, class_count))
    variance = np.zeros((node_count, class_count))
    node_weight = np.full(node_count, 1e-30)
    for row in range(len(ends)):
        end, weight = np.uint32(ends[row]), weights[row]
        node_weight[end] += weight
        counts[end, labels[row]] += weight
        excess[end, labels[row]] += weight
        for label in range(class_count):
            expected = weight * proba[row, label]
            excess[end, label] -= expected
            variance[end, label] += expected * (1 - proba[row, label])

    parent = np.zeros(node_count, np.int64)
    for node in range(node_count):
        if left[node]:
            parent[left[node]] = parent[left[node] + 1] = node
    for node in range(node_count - 1, 0, -1):
        node_weight[parent[node]] += node_weight[node]
        for label in range(class_count):
            excess[parent[node], label] += excess[node, label]
            variance[parent[node], label] += variance[node, label]

    steps = np.zeros((node_count, class_count))
    for node in range(node_count):
        for label in range(class_count):
            step = (excess[node, label] + _RIDGE * steps[parent[node], label]) / (
                variance[node, label] + _RIDGE
            )
            steps[node, label] = min(max(step, -_LONGEST_STEP), _LONGEST_STEP)
    for node in range(node_count - 1, -1, -1):
        first, second = left[node], left[node] + 1
        if first:
            share = node_weight[first] / (node_weight[first] + node_weight[second])
            for label in range(class_count):
                steps[node, label] = share * steps[first, label] + (1 - share) * steps[second, label]
    return steps


@kernel
def _apply_factors(proba: Array, ends: Array, factors: Array) -> None:
    """Bayes' rule with the factors of each row's node, which needs no exp for each row."""
    for row in range(len(proba)):
        node = np.uint32(ends[row])
        total = np.float32(0)
        for label in range(proba.shape[1]):
            total += proba[row, label] * factors[node, label]
        scale = np.float32(1) / total
        for label in range(proba.shape[1]):
            proba[row, label] = max(proba[row, label] * factors[node, label] * scale, LEAST_PROBABILITY)
