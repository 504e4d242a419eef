"""The rows that the search works on, dealt into folds so that no row is judged by a copy of itself."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from posteriori.auto.selection.ranks import Ranked
from posteriori.data.labels import LabelledBatch
from posteriori.data.sampling import place_in_run, priorities
from posteriori.data.sources.table import Table
from posteriori.runtime.jit import kernel
from posteriori.runtime.records import Array, offsets_of
from posteriori.summaries.cell_counts import count_codes

FOLDS = 5
_CHANCE = 0.05  # a row that was this likely to recur is no copy
_REPETITIVE = 4.5  # with more rows than this for each of a few distinct ones, repeats are the table's nature
_STIR = 0x2545F4914F6CDD1D
_HEAVIEST = 8  # times the median weight in a class


@dataclass(frozen=True)
class Sample:
    """Observations in an order that depends on their ranks and the seed alone."""

    table: Table
    rows: Array  # each observation's row of the table
    classes: Array
    labels: Array
    units: Array  # the weight of one observation of each class
    weights: Array  # in those units
    folds: Array
    validation: Array  # the observations that terms are scored on, sorted by fold

    @cached_property
    def groups(self) -> Array:
        return (self.folds * len(self.classes) + self.labels).astype(np.int32)

    @cached_property
    def validation_folds(self) -> list[slice]:
        """Where each fold lies among the judges."""
        ends = offsets_of(np.bincount(self.folds[self.validation], minlength=FOLDS))
        return [slice(start, stop) for start, stop in pairwise(ends.tolist())]

    @property
    def judges(self) -> Array:
        return self.validation

    @property
    def judged(self) -> list[slice]:
        return self.validation_folds

    def outside_folds(self, sums: Array) -> Array:
        """From sums for each of ``groups``, those without each fold, of shape (folds, classes, ...)."""
        sums = sums.reshape(FOLDS, len(self.classes), *sums.shape[1:])
        return sums.sum(axis=0) - sums

    def counts(self, codes: Array, offsets: Array) -> Array:
        """For codes (terms, observations), the weight outside each fold, of shape (folds, classes, cells)."""
        counts = np.zeros((FOLDS * len(self.classes), offsets[-1]))
        count_codes(np.ascontiguousarray(codes.T), self.groups, self.weights, offsets, counts)
        return self.outside_folds(counts).clip(0)

    def look_up(self, tables: Array, codes: Array, offsets: Array) -> Array:
        """From tables (variants, folds, classes, cells), evidence (terms, variants, classes, judges)."""
        cells = codes.take(self.validation, axis=1) + offsets[:-1, None].astype(np.int32)
        cells += (self.folds[self.validation] * tables[0, 0].size).astype(np.int32)
        return _look_up(
            np.ascontiguousarray(tables, np.float32).reshape(len(tables), -1), cells, *tables.shape[2:]
        )


def assign_folds(
    drawn: LabelledBatch, columns: Sequence[Ranked], marks: Sequence[Array], judges: int, seed: int
) -> Sample:
    """``marks`` are whole numbers that tell rows apart by whatever else they hold, such as text.

    Identical rows are joined, so weights and repeats come to the same. Where chance explains a repeat, it is
    spread over the folds again. Otherwise it is a copy, as oversampling makes, and stays in one.
    """
    content = np.zeros(len(drawn.labels), np.int64)
    for ranks in [*(column.ranks for column in columns), *marks]:
        content = (content ^ content >> 29 ^ ranks) * _STIR + 1
    _, rows, joined = np.unique(
        drawn.labels + priorities(content, seed), return_index=True, return_inverse=True
    )
    labels = drawn.labels[rows]
    weights: Array = np.bincount(joined, drawn.weights)
    is_repetitive = len(joined) / len(rows) > max(_REPETITIVE, len(rows) / 10)
    natural = _by_chance(columns, marks, rows, content[rows]) | is_repetitive
    kin = _kin(columns, rows, natural)
    units = _units(labels, weights, natural, len(drawn.classes))
    weights = weights / units[labels]
    pieces = np.where(natural, np.clip(np.rint(weights), 1, FOLDS), 1).astype(np.int64)
    weights = np.where(natural, weights / pieces, np.minimum(weights, _HEAVIEST))
    rows, labels, weights = (np.repeat(part, pieces) for part in (rows, labels, weights))
    folds = np.arange(len(rows)) % FOLDS
    folds = np.where(np.repeat(natural, pieces), folds, np.repeat(folds[offsets_of(pieces)[kin]], pieces))
    sizes = np.bincount(labels)
    # Each class judges in proportion to its size, but a rare one more.
    turn = place_in_run(labels) / np.maximum(sizes, len(rows) / (4 * len(sizes)))[labels]
    chosen = np.sort(np.argsort(turn, kind="stable")[: max(judges, len(sizes))])
    chosen = chosen[np.argsort(folds[chosen], kind="stable")]
    return Sample(drawn.table, rows, drawn.classes, labels, units, weights, folds, chosen)


def _by_chance(columns: Sequence[Ranked], marks: Sequence[Array], rows: Array, content: Array) -> Array:
    """Columns depend on each other, so only a row's three rarest values say how unlikely it is."""
    rarest = np.ones((3, len(rows)))
    for column in columns:
        ranks = column.ranks[rows]
        share = (np.bincount(ranks) / len(rows))[ranks]
        for kept in rarest:
            kept[:], share = np.minimum(kept, share), np.maximum(kept, share)
    _, alike, labels = np.unique(content, return_inverse=True, return_counts=True)
    return (labels[alike] > 1) | ((len(rows) * rarest.prod(axis=0) > _CHANCE) & (not marks))


def _kin(columns: Sequence[Ranked], rows: Array, natural: Array) -> Array:
    """For each row, the first that is nearly a copy of it, as one customer's monthly records are.

    Such rows agree in the three rarest values that each shares with any other row, which chance would not bring.
    """
    rarest, values = np.ones((3, len(rows))), np.zeros((3, len(rows)), np.int64)
    for at, column in enumerate(columns):
        ranks = column.ranks[rows]
        count = np.bincount(ranks)[ranks]
        share, value = np.where(count > 1, count / len(rows), 1), ranks * len(columns) + at
        for kept, own in zip(rarest, values, strict=True):
            is_rarer = share < kept
            kept[:], share = np.minimum(kept, share), np.maximum(kept, share)
            own[:], value = np.where(is_rarer, value, own), np.where(is_rarer, own, value)
    signature = (values[0] * _STIR + values[1]) * _STIR + values[2]
    is_alone = natural | (len(rows) * rarest.prod(axis=0) > _CHANCE)
    _, first, alike = np.unique(signature, return_index=True, return_inverse=True)
    return np.where(is_alone, np.arange(len(rows)), first[alike])


def _units(labels: Array, weights: Array, natural: Array, classes: int) -> Array:
    """Weights that only rescale the rows, or a whole class, must not pass for more evidence."""
    single = weights[~natural]
    units = np.full(classes, np.median(single) if len(single) else min(1.0, weights.min()))
    if len(single) and np.ptp(single):
        for label in np.unique(labels[~natural]):
            own = weights[~natural & (labels == label)]
            units[label] = np.minimum(own, _HEAVIEST * np.median(own)).mean()
    return units


@kernel
def _look_up(tables: Array, cells: Array, classes: int, width: int) -> Array:
    evidence = np.empty((len(cells), len(tables), classes, cells.shape[1]), np.float32)
    for term in range(len(cells)):
        for variant in range(len(tables)):
            for label in range(classes):
                table, out = tables[variant, label * width :], evidence[term, variant, label]
                for judge, cell in enumerate(cells[term]):
                    out[judge] = table[np.uint32(cell)]
    return evidence
