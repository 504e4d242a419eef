"""What happened when rows were scored, in a form that merges and does not grow with the rows."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from posteriori.data.labels import LabelledBatch
from posteriori.data.sampling import priorities
from posteriori.runtime.jit import kernel
from posteriori.runtime.records import Array

CALIBRATION_BINS = 10
_KEPT_CELLS = 2**23
_KEPT_ROWS = 2**20


@dataclass(frozen=True)
class Kept:
    """Scored rows, for the measures that need single rows. Past a bound they are a random sample."""

    position: Array
    truth: Array  # a position among the classes, or -1 for a label that the model does not know
    decided: Array
    weight: Array
    proba: Array

    def take(self, rows: Array) -> "Kept":
        return Kept(*(array[rows] for array in vars(self).values()))

    @classmethod
    def joined(cls, parts: "list[Kept]") -> "Kept":
        return cls(
            *(np.concatenate(arrays) for arrays in zip(*(vars(part).values() for part in parts), strict=True))
        )


@dataclass(frozen=True)
class Outcomes:
    rows: int
    pairs: Counter[tuple[Any, int]]  # the weight of each true label with each decided class
    losses: Array  # the weighted sums of the log loss and of the squared error
    calibration: Array  # (bins, 3): the weight, and the weighted sums of the confidence and of being right
    kept: list[Kept]
    cutoff: float = 1.0  # rows whose priority is above this have been dropped from ``kept``

    @classmethod
    def of(
        cls, rows: LabelledBatch, positions: Array, classes: Array, proba: Array, decided: Array
    ) -> "Outcomes":
        known = {label: at for at, label in enumerate(classes.tolist())}
        labels = rows.classes.tolist()
        truth = np.array([known.get(label, -1) for label in labels], np.int32)[rows.labels]
        confusion, losses = np.zeros((len(labels), len(classes))), np.zeros(2)
        calibration = np.zeros((CALIBRATION_BINS, 3))
        _measure(proba, truth, rows.labels, decided, rows.weights, confusion, losses, calibration)
        pairs = Counter(
            {(labels[true], int(said)): confusion[true, said] for true, said in np.argwhere(confusion)}
        )
        return cls(
            len(truth), pairs, losses, calibration, [Kept(positions, truth, decided, rows.weights, proba)]
        )

    @classmethod
    def none(cls) -> "Outcomes":
        return cls(0, Counter(), np.zeros(2), np.zeros((CALIBRATION_BINS, 3)), [])

    def merge(self, other: "Outcomes") -> "Outcomes":
        cutoff = min(self.cutoff, other.cutoff)
        kept = [
            part
            for side in (self, other)
            for part in (side.kept if side.cutoff == cutoff else _below(side.kept, cutoff))
        ]
        while kept and sum(len(part.truth) for part in kept) > min(
            _KEPT_ROWS, _KEPT_CELLS // kept[0].proba.shape[1]
        ):
            cutoff /= 2
            kept = _below(kept, cutoff)
        sums = self.losses + other.losses, self.calibration + other.calibration
        return Outcomes(self.rows + other.rows, self.pairs + other.pairs, *sums, kept, cutoff)


def _below(parts: list[Kept], cutoff: float) -> list[Kept]:
    return [part.take(np.flatnonzero(priorities(part.position) < cutoff)) for part in parts]


@kernel
def _measure(
    proba: Array, truth: Array, labels: Array, decided: Array, weights: Array, confusion: Array, losses: Array,
    calibration: Array,
) -> None:  # fmt: skip
    smallest = np.finfo(np.float64).eps  # where scikit-learn clips
    for row in range(len(proba)):
        weight, best, squares = weights[row], 0, 0.0
        for label in range(proba.shape[1]):
            best = label if proba[row, label] > proba[row, best] else best
            squares += (proba[row, label] - (label == truth[row])) ** 2
        own = proba[row, truth[row]] if truth[row] >= 0 else 0.0
        confusion[labels[row], decided[row]] += weight
        losses[0] -= weight * np.log(min(max(own, smallest), 1 - smallest))
        losses[1] += weight * (squares + (truth[row] < 0))
        place = min(int(proba[row, best] * len(calibration)), len(calibration) - 1)
        calibration[place, 0] += weight
        calibration[place, 1] += weight * proba[row, best]
        calibration[place, 2] += weight * (best == truth[row])
