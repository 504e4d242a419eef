"""The family behind a scorecard: fixed ranges, whose weights of evidence come from counts."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import scipy

from posteriori.data.labels import LabelledBatch
from posteriori.encoding.cells import Cells
from posteriori.evidence.lookup import Lookup
from posteriori.families.context import Classes, Parameters
from posteriori.families.family import Block, Family
from posteriori.runtime.errors import DataError, listing
from posteriori.runtime.records import Array, Record
from posteriori.scorecard.characteristics import Characteristic
from posteriori.summaries.cell_counts import CellCounts

_FEW_ROWS = 5  # of a class in a range; with fewer, its weight of evidence would be wild or infinite


class PointsScale(Record):
    """A score of ``points`` means ``odds`` to 1 against the class ``risky``."""

    points: float
    odds: float
    double_every: float
    risky: Any = None  # its label, once the classes are known


def range_counts(characteristic: Characteristic, cell_counts: Array) -> Array:
    """From one column's counts (classes, cells) to its counts (classes, ranges)."""
    size = len(characteristic.ranges)
    return np.array([np.bincount(characteristic.range_of_cell, counts, size) for counts in cell_counts])


def log_ratios(characteristic: Characteristic, counts: Array) -> Array:
    """For each range, the log of its share of the second class over its share of the first."""
    totals = counts.sum(axis=1, keepdims=True)
    if len(counts) != 2 or not totals.all():
        return np.zeros(counts.shape[1])
    # Half a row of the rarer class, and the same share of the other, pull a thin range toward no evidence.
    is_thin = counts.min(axis=0) < _FEW_ROWS
    shares = counts / totals + is_thin * 0.5 / totals.min()
    ratios = np.log(shares[1] / shares[0])
    # The ranges were pooled to be monotone on a sample. All the rows, or later ones, may not quite agree.
    rising = list(characteristic.rising)
    if (np.diff(ratios[rising]) < 0).any():
        rows = counts.sum(axis=0)[rising] + 1e-9  # a range that the user gave may be empty
        ratios[rising] = scipy.optimize.isotonic_regression(ratios[rising], weights=rows).x
    return ratios


def information_values(counts: Array, ratios: Array) -> Array:
    """Each range's part of the divergence between the two classes (Kullback's J)."""
    shares = counts / counts.sum(axis=1, keepdims=True)
    return (shares[1] - shares[0]) * ratios


class WeightOfEvidence(Family):
    """Each characteristic adds its weight times the log likelihood ratio of a row's range.

    A card has one of these for its numbers and one for its categories. ``offset`` is added to the log odds of
    the second of the two ``labels``.
    """

    joint = True

    def __init__(
        self,
        cells: Cells,
        characteristics: Sequence[Characteristic],
        labels: Sequence[Any],
        offset: float,
        scale: PointsScale,
    ) -> None:
        self.cells = cells
        self.characteristics = characteristics
        self.labels = labels
        self.offset = offset
        self.scale = scale

    def __repr__(self) -> str:
        return "WeightOfEvidence()"

    def class_of_interest(self) -> Any:
        return self.scale.risky

    def check(self) -> None:
        cell_counts = [len(characteristic.range_of_cell) for characteristic in self.characteristics]
        self._require("characteristics", cell_counts == self.cells.widths.tolist(), "one for each column")

    def summarise(self, rows: LabelledBatch, block: Block) -> CellCounts:
        if strangers := [label for label in rows.classes.tolist() if label not in self.labels]:
            raise DataError(
                f"A scorecard has two classes, {listing(self.labels)}, so it cannot learn {listing(strangers)}."
            )
        return CellCounts.of(rows, self.cells)

    def counted(self, summary: CellCounts) -> Iterator[tuple[Characteristic, Array]]:
        """Each characteristic with its counts (classes, ranges)."""
        by_column = np.split(summary.counts, self.cells.offsets[1:-1], axis=1)
        for characteristic, cell_counts in zip(self.characteristics, by_column, strict=True):
            yield characteristic, range_counts(characteristic, cell_counts)

    def estimate(self, summary: CellCounts, classes: Classes) -> Lookup:
        log_odds = [
            (characteristic.weights * log_ratios(characteristic, counts))[list(characteristic.range_of_cell)]
            for characteristic, counts in self.counted(summary)
        ]
        return Lookup(self.cells, np.outer(np.concatenate(log_odds), self._sides(classes)), summary.counts)

    def intercept(self, classes: Classes) -> Array:
        return self.offset * self._sides(classes)

    def _sides(self, classes: Classes) -> Array:
        """How log odds of the second class are shared between the classes' scores."""
        return np.array([0.5 if label == self.labels[1] else -0.5 for label in classes.labels.tolist()])

    def tables(self, summary: CellCounts, classes: Classes) -> Iterator[Parameters]:
        for characteristic, counts in self.counted(summary):
            totals = counts.sum(axis=1, keepdims=True)
            yield Parameters(
                characteristic.column, characteristic.ranges, counts / np.where(totals, totals, 1)
            )
