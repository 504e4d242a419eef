"""Trees whose nodes hold class counts, and the corrections that boosting found for them."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any

import numpy as np
import pandas as pd

from posteriori.auto.terms.tables import category_lifts
from posteriori.auto.terms.weighted import Weighted, Weights
from posteriori.data.labels import LabelledBatch
from posteriori.encoding.trees import Trees
from posteriori.evidence.trees import TreeEvidence
from posteriori.families.context import Classes
from posteriori.families.family import Block
from posteriori.runtime.records import Array, Names, Record
from posteriori.summaries.cell_counts import CellCounts

# Fresh rows from the same source agree less than fully with the searched ones, whose noise the trees have
# followed. Only agreement under this is taken for a change.
_FULL_AGREEMENT = 0.6


class Corrections(Record):
    """What the search learnt about some trees. It stays as it is, like the weights of other terms."""

    trees: Trees
    values: Annotated[Array, "nodes learnt"]
    counts: Annotated[Array, "learnt nodes"]  # the searched observations that ended in each node
    column_importance: Annotated[Array, "columns"]

    def sizes(self) -> Mapping[str, int]:
        return {"nodes": len(self.trees.left), "columns": len(self.trees.columns)}


class TreeTerms(Weighted):
    """A node's evidence is its correction, moved by how its counts have changed since the search.

    With the searched rows' counts, that is the boosted trees exactly. Further rows move it as they would move a
    random forest: by the change in the log of the node's class shares, averaged over the trees. If the counts
    come to contradict the searched ones, or are forgotten, the corrections fade and that forest is what is left.
    """

    heading, variants = "trees", ("importance",)

    def __init__(self, corrections: Corrections, weights: Weights) -> None:
        self.corrections = corrections
        self.weights = weights  # of the forest

    def by_column(self, columns: Names) -> dict[Any, Any]:
        return {}

    def summarise(self, rows: LabelledBatch, block: Block) -> CellCounts:
        return CellCounts.of(rows, self.corrections.trees)

    def estimate(self, summary: CellCounts, classes: Classes) -> TreeEvidence:
        corrections, trees = self.corrections, self.corrections.trees
        units, weights = self.weights.among(classes)
        places = self.weights.places(classes.labels)
        is_learnt = places >= 0

        counts = _with_descendants(trees, summary.counts / units[:, None])
        searched_counts = _with_descendants(trees, corrections.counts)
        lifts = _lifts(counts)
        searched_lifts = _lifts(searched_counts)[places] * is_learnt[:, None]
        standing = _agreement(lifts, searched_lifts, searched_counts.sum(axis=0) * (trees.left == 0))

        forest = (lifts - standing * searched_lifts).T * weights[0, 0] / len(trees.widths)
        values = standing * corrections.values[:, places] * is_learnt + forest
        values -= np.repeat(values[trees.node_offsets[:-1]], trees.widths, axis=0)
        return TreeEvidence(trees, np.ascontiguousarray(values), corrections.column_importance)

    def overview(self) -> Iterator[tuple[str, pd.DataFrame]]:
        trees, importance = self.corrections.trees, self.corrections.column_importance
        names = pd.Index(list(trees.columns), tupleize_cols=False)
        frame = pd.DataFrame({"mean evidence": importance.round(4)}, names)
        heading = f"Columns in {len(trees.widths):,} trees with {np.count_nonzero(trees.left == 0):,} leaves"
        yield heading, frame.iloc[np.argsort(-importance, kind="stable")]


def _with_descendants(trees: Trees, counts: Array) -> Array:
    """From the counts (classes, nodes) of the rows that end in each node, those of the rows that reach it."""
    by_node = counts.T.copy()
    for level in reversed(trees.levels[:-1]):
        splits = level[trees.left[level] > 0]
        first = trees.first_child[splits]
        by_node[splits] += by_node[first] + by_node[first + 1]
    return by_node.T


def _lifts(counts: Array) -> Array:
    """Each node's evidence (classes, nodes), as if it were a category."""
    overall = counts[:, 0]
    return category_lifts(counts, (overall / max(overall.sum(), 1e-300))[:, None])


def _agreement(lifts: Array, searched_lifts: Array, leaf_weight: Array) -> float:
    """From 0 to 1: how far the leaves still favour the classes that they favoured in the search."""
    slope = (lifts * searched_lifts).sum(axis=0) @ leaf_weight
    slope /= max((searched_lifts**2).sum(axis=0) @ leaf_weight, 1e-300)
    return float(np.clip(slope / _FULL_AGREEMENT, 0, 1))
