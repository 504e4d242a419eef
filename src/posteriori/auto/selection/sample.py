"""The rows that the search works on, in folds such that no row is validated by a copy of itself."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from posteriori.auto.selection.copies import content_hashes, first_relatives, rare_values
from posteriori.auto.selection.ranks import Feature
from posteriori.data.labels import LabelledBatch
from posteriori.data.sampling import place_in_run, priorities
from posteriori.data.sources.table import Table
from posteriori.runtime.jit import kernel
from posteriori.runtime.records import Array, offsets_of
from posteriori.summaries.cell_counts import count_codes

FOLDS = 5
_REPETITIVE = (
    4.5  # with more rows than this for each of a few distinct ones, repeats are natural to the table
)
_HEAVIEST = 8  # times the median weight of its class, so that one row cannot decide a test
_RARE_CLASS = 4  # a class under a quarter of an equal share gives more of its rows for validation


@dataclass(frozen=True)
class Sample:
    """Observations, sorted by class and then in an order that depends on their ranks and the seed alone."""

    table: Table
    rows: Array  # each observation's row of the table
    classes: Array
    labels: Array
    units: Array  # the weight of one observation of each class
    weights: Array  # in those units
    folds: Array
    relatives: Array  # the same number for observations that are nearly copies of each other
    validation: Array  # the observations that terms are scored on, sorted by fold
    seed: int

    @cached_property
    def groups(self) -> Array:
        """A number for each observation's fold and class together."""
        return (self.folds * len(self.classes) + self.labels).astype(np.int32)

    @cached_property
    def validation_folds(self) -> list[slice]:
        """Where each fold lies in ``validation``."""
        ends = offsets_of(np.bincount(self.folds[self.validation], minlength=FOLDS))
        return [slice(start, stop) for start, stop in pairwise(ends.tolist())]

    @cached_property
    def independent_weights(self) -> Array:
        """Weights by which a set of near copies counts as one observation, for tests that have no folds."""
        return self.weights / np.bincount(self.relatives)[self.relatives]

    @property
    def balanced_size(self) -> float:
        """How many observations in equal classes would tell as much. A rare class makes a large table small."""
        class_weight = np.bincount(self.labels, self.independent_weights)
        shares = class_weight / class_weight.sum()
        return float(class_weight.sum() * (1 - shares @ shares) / (1 - 1 / len(shares)))

    def outside_folds(self, sums: Array) -> Array:
        """From sums for each of ``groups``, those without each fold, of shape (folds, classes, ...)."""
        by_fold = sums.reshape(FOLDS, len(self.classes), *sums.shape[1:])
        return by_fold.sum(axis=0) - by_fold

    def counts(self, codes: Array, offsets: Array) -> Array:
        """For codes (terms, observations), the weight outside each fold, of shape (folds, classes, cells)."""
        counts = np.zeros((FOLDS * len(self.classes), offsets[-1]))
        count_codes(np.ascontiguousarray(codes.T), self.groups, self.weights, offsets, counts)
        return self.outside_folds(counts).clip(0)

    def add_looked_up(self, table: Array, codes: Array, observations: Array, evidence: Array) -> None:
        """Add one term's ``table`` (variants, folds, classes, cells) to (variants, classes, observations).

        ``codes`` has the cell of every observation, and each of those given reads the table of its fold.
        """
        by_class = np.ascontiguousarray(table.transpose(0, 2, 1, 3), np.float32)
        _add_looked_up(by_class.reshape(*evidence.shape[:2], -1), codes, self.folds, observations, evidence)

    def weighted_sum(self, terms: Iterable[tuple[Array, Array]], weights: Array) -> Array:
        """Scores (classes, observations) from terms' tables and codes, and weights (terms, variants, classes)."""
        observations = np.arange(len(self.labels))
        scores = np.zeros((1, len(self.classes), len(observations)), np.float32)
        for (table, codes), term_weights in zip(terms, weights, strict=True):
            summed = np.einsum("vk,vfkc->fkc", term_weights, table)
            self.add_looked_up(summed[None], codes, observations, scores)
        return scores[0]


def assign_folds(
    drawn: LabelledBatch, features: Sequence[Feature], marks: Sequence[Array], validation_size: int, seed: int
) -> Sample:
    """``marks`` are whole numbers that tell rows apart by whatever else they hold, such as text.

    Identical rows are joined, so weights and repeats come to the same. Where chance explains a repeat, it is
    spread over the folds again. Otherwise it is a copy, as oversampling makes, and stays in one.
    """
    content = content_hashes([*(feature.ranks for feature in features), *marks], len(drawn.labels))
    sort_keys = drawn.labels + priorities(content, seed)
    _, rows, distinct_row = np.unique(sort_keys, return_index=True, return_inverse=True)
    labels = drawn.labels[rows]
    weights: Array = np.bincount(distinct_row, drawn.weights)

    rarest, rarest_shared = rare_values(features, rows)
    _, same_content, label_counts = np.unique(content[rows], return_inverse=True, return_counts=True)
    has_several_labels = label_counts[same_content] > 1
    is_repetitive = len(distinct_row) / len(rows) > max(_REPETITIVE, len(rows) / 10)
    by_chance = has_several_labels | is_repetitive | (rarest.is_common & (not marks))

    units = _units(labels, weights, by_chance, len(drawn.classes))
    weights = weights / units[labels]
    pieces = np.where(by_chance, np.clip(np.rint(weights), 1, FOLDS), 1).astype(np.int64)
    weights = np.where(by_chance, weights / pieces, np.minimum(weights, _HEAVIEST))

    # Each piece is an observation. It takes the next fold in turn, or that of its first relative.
    origin = np.repeat(np.arange(len(rows)), pieces)
    first_relative = offsets_of(pieces)[first_relatives(rarest_shared, by_chance)]
    relatives = np.where(by_chance[origin], np.arange(len(origin)), first_relative[origin])
    folds = relatives % FOLDS
    validation = _validation_rows(labels[origin], folds, validation_size)
    return Sample(
        table=drawn.table,
        rows=rows[origin],
        classes=drawn.classes,
        labels=labels[origin],
        units=units,
        weights=weights[origin],
        folds=folds,
        relatives=relatives,
        validation=validation,
        seed=seed,
    )


def _units(labels: Array, weights: Array, by_chance: Array, class_count: int) -> Array:
    """The weight of one observation. Rescaling all the rows, or one class, must not pass for more evidence."""
    single = weights[~by_chance]
    units = np.full(class_count, np.median(single) if len(single) else min(1.0, weights.min()))
    if len(single) and np.ptp(single):
        for label in np.unique(labels[~by_chance]):
            of_class = weights[~by_chance & (labels == label)]
            units[label] = np.minimum(of_class, _HEAVIEST * np.median(of_class)).mean()
    return units


def _validation_rows(labels: Array, folds: Array, count: int) -> Array:
    """About ``count`` observations, sorted by fold: some of every class, in proportion unless it is rare."""
    class_sizes = np.bincount(labels)
    smallest = len(labels) / (_RARE_CLASS * len(class_sizes))
    turn = place_in_run(labels) / np.maximum(class_sizes, smallest)[labels]
    chosen = np.sort(np.argsort(turn, kind="stable")[: max(count, len(class_sizes))])
    return chosen[np.argsort(folds[chosen], kind="stable")]


@kernel
def _add_looked_up(table: Array, codes: Array, folds: Array, observations: Array, evidence: Array) -> None:
    """The last axis of ``table`` holds the cells of one fold after another."""
    width = table.shape[2] // FOLDS
    cells = np.empty(len(observations), np.uint32)
    for place, observation in enumerate(observations):
        cells[place] = folds[observation] * width + codes[observation]
    for variant in range(table.shape[0]):
        for label in range(table.shape[1]):
            values, sums = table[variant, label], evidence[variant, label]
            for place in range(len(cells)):
                sums[place] += values[cells[place]]
