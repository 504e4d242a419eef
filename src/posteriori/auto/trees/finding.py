"""From a sample and the other terms' scores to a block of trees, if trees earn a place."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from posteriori.auto.selection.ranks import DATE, Cut, Feature, by_encoding, cells_of, names_of
from posteriori.auto.selection.relevance import cell_counts
from posteriori.auto.selection.sample import Sample
from posteriori.auto.terms.weighted import Weights
from posteriori.auto.trees.boosting import LEAST_PROBABILITY, Boosted, BoostingRows, boost
from posteriori.auto.trees.family import Corrections, TreeTerms
from posteriori.data.sampling import priorities
from posteriori.encoding.cells import FIRST, MISSING, UNSEEN
from posteriori.encoding.trees import STOP, Trees
from posteriori.evidence.shape import strength
from posteriori.evidence.trees import TreeEvidence
from posteriori.families.family import Block
from posteriori.runtime.records import Array, offsets_of

_FEWEST_OBSERVATIONS, _FEWEST_A_CLASS = 1000, 50  # with fewer, the test rows could not tell trees from noise
_MOST_PROBABILITIES = 10_000_000  # every tree updates that of each class for each observation
_MOST_CELLS = STOP - 4  # leaves a rank each for missing values, rare levels and a date's two outer ranges
_LEAST_WEIGHT = 10  # of a level, or of the missing values, for the trees to learn where they belong
_TEST_ROWS, _TEST_SHARES = 6000, (0.1, 0.25)  # that many rows can show a gain of a fraction of a percent
_FOREST_WEIGHT = 0.5  # the other terms learn from new rows too, so the forest takes only half of a change
_MEASURED_CELLS = 2_000_000  # importance is measured on as many rows as have this many terms and classes
_MEASURED_ROWS = 500  # which gives each share to within a few percent of itself


class FoundTrees(NamedTuple):
    block: Block
    evidence: TreeEvidence
    intercept: Array  # what the trees add to each class, whatever the row


def suits_trees(sample: Sample) -> bool:
    class_count = len(sample.classes)
    fewest = max(_FEWEST_OBSERVATIONS, _FEWEST_A_CLASS * class_count)
    return sample.weights.sum() >= fewest and len(sample.labels) * class_count <= _MOST_PROBABILITIES


def find_trees(
    sample: Sample, features: Sequence[Feature], observations: Array, scores: Array
) -> FoundTrees | None:
    """Trees that correct the other terms, given their held-out scores (classes, observations)."""
    test_share = np.clip(_TEST_ROWS / len(observations), *_TEST_SHARES)
    is_test = priorities(sample.relatives[observations], sample.seed) < test_share
    if is_test.all() or not is_test.any():
        return None
    order = np.argsort(is_test, kind="stable")
    observations, training_count = observations[order], int(np.count_nonzero(~is_test))

    cuts = [feature.cut(_MOST_CELLS, _LEAST_WEIGHT) for feature in features]
    cuts = [cut for group in by_encoding(cuts) for cut in group]
    cell_ranks = [_cell_ranks(cut, sample, observations[:training_count]) for cut in cuts]
    ranks = np.empty((len(sample.labels), len(cuts)), np.uint8)
    for position, (cut, of_cell) in enumerate(zip(cuts, cell_ranks, strict=True)):
        ranks[:, position] = of_cell.astype(np.uint8).take(cut.codes)

    proba = softmax(scores, axis=0).T[order].clip(LEAST_PROBABILITY)
    labels, weights = sample.labels[observations], sample.weights[observations].astype(np.float32)
    rows = BoostingRows(
        ranks[observations],
        labels.astype(np.int32),
        weights,
        np.ascontiguousarray(proba, np.float32),
        training_count,
    )
    boosted = boost(rows, np.array([not cut.feature.is_ordered for cut in cuts]), sample.seed)
    if boosted is None:
        return None
    trees, used = _assembled(boosted, cuts, cell_ranks)
    importance = _importance(trees, boosted.values, rows.ranks, used)
    corrections = Corrections(trees, boosted.values, boosted.counts, importance)
    forest_weights = Weights.of(sample, np.full((1, 1, len(sample.classes)), _FOREST_WEIGHT))
    block = Block(TreeTerms(corrections, forest_weights), trees.columns)
    return FoundTrees(block, TreeEvidence(trees, boosted.values, importance), boosted.intercept)


def _cell_ranks(cut: Cut, sample: Sample, training: Array) -> Array:
    """The rank of each of a feature's cells. Values that training hardly had give no evidence."""
    counts = cell_counts(
        cut._replace(codes=cut.codes[training]),
        sample.labels[training],
        sample.weights[training],
        len(sample.classes),
    )
    is_common = counts.sum(axis=1) >= _LEAST_WEIGHT
    ranks = np.arange(cut.width) - FIRST + 1
    if not cut.feature.is_ordered:
        placed = np.delete(np.arange(cut.width), MISSING)  # the rare levels together are one more level
        ranks[placed[_level_order(counts[placed])]] = np.arange(len(placed)) + 1
    ranks[MISSING] = 0 if is_common[MISSING] else STOP
    if not is_common[UNSEEN]:
        ranks[UNSEEN] = ranks[MISSING]
    if cut.feature.form == DATE:
        ranks[[FIRST, -1]] = STOP
    return ranks


def _level_order(counts: Array) -> Array:
    """Levels in an order that puts like ones together, so that a range of them is a sensible group.

    It is along the first principal axis of their class shares (Coppersmith, Hong and Hosking, 1999).
    """
    totals = counts.sum(axis=1, keepdims=True)
    excess = counts - totals * counts.sum(axis=0) / max(totals.sum(), 1e-300)
    deviations = excess / (totals + _LEAST_WEIGHT)
    axis = np.linalg.svd(deviations * np.sqrt(totals), full_matrices=False).Vh[0]
    axis *= np.sign(axis[np.abs(axis).round(9).argmax()])  # either sign is right, so fix one
    return np.argsort((deviations @ axis).round(9), kind="stable")


def _assembled(boosted: Boosted, cuts: Sequence[Cut], cell_ranks: Sequence[Array]) -> tuple[Trees, Array]:
    """The trees over only the features that they test, and the positions of those."""
    feature, low, high, left = np.hstack(
        [(tree.feature, tree.low, tree.high, tree.left) for tree in boosted.trees]
    )
    tested = np.unique(feature[left > 0]).tolist()
    groups = by_encoding([cuts[position] for position in tested])
    position_of = {cut.feature: position for position, cut in enumerate(cuts)}
    used = np.array([position_of[cut.feature] for group in groups for cut in group])
    new_position = np.zeros(len(cuts), np.int64)
    new_position[used] = np.arange(len(used))
    trees = Trees(
        columns=tuple(dict.fromkeys(names_of([cuts[position] for position in used]))),
        inputs=[cells_of(group) for group in groups],
        ranks=np.concatenate([cell_ranks[position] for position in used]),
        node_offsets=offsets_of([len(tree.left) for tree in boosted.trees]),
        feature=new_position[feature],
        low=low,
        high=high,
        left=left,
    )
    return trees, used


def _importance(trees: Trees, values: Array, ranks: Array, used: Array) -> Array:
    """The mean strength of each column's evidence, over evenly spaced observations."""
    row_count = min(_MEASURED_ROWS, _MEASURED_CELLS // (len(trees.columns) * values.shape[1]) + 1)
    measured = np.ascontiguousarray(ranks[:: -(-len(ranks) // row_count), used])
    terms = TreeEvidence(trees, values, np.zeros(len(trees.columns))).split_ranks(measured)
    return strength(terms).mean(axis=0)
