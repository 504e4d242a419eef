"""The normal distribution."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from posteriori.data.labels import LabelledBatch
from posteriori.evidence.quadratic import Quadratic
from posteriori.families.context import Classes, Parameters
from posteriori.families.family import Block, Family
from posteriori.families.variance import overall_moments, settle
from posteriori.summaries.moments import Moments


class Gaussian(Family):
    """A normal density for each column in each class.

    Parameters
    ----------
    ddof : number, default 0
        Variances divide by the class's weight less this. 1 gives R's numbers.
    var_smoothing : number, optional
        Add this share of the largest column variance to every variance, as scikit-learn does. By default
        a variance is only kept above 1e-9 of its own column's, so that units do not matter.
    """

    def __init__(self, ddof: float = 0, var_smoothing: float | None = None) -> None:
        self.ddof = ddof
        self.var_smoothing = var_smoothing

    def check(self) -> None:
        self._require_number("ddof")
        if self.var_smoothing is not None:
            self._require_number("var_smoothing")

    def summarise(self, rows: LabelledBatch, block: Block) -> Moments:
        return Moments.of(rows, block.columns)

    def estimate(self, summary: Moments, classes: Classes) -> Quadratic:
        weight, mean, columns = summary.weight, summary.mean, summary.columns
        centre, overall = overall_moments(weight, mean, summary.squares)
        variance = summary.squares / np.where(weight > self.ddof, weight - self.ddof, np.inf)
        if self.var_smoothing:
            variance = variance + self.var_smoothing * overall.max()
        if weight.all():
            variance = settle(variance, weight, overall, classes, columns)
        else:
            empty = classes.note_empty(weight, columns)
            variance = settle(np.where(empty, overall, variance), weight, overall, classes, columns)
            mean = np.where(empty, centre, mean)
        return Quadratic(columns, mean.T.copy(), variance.T.copy())

    def tables(self, summary: Any, classes: Classes) -> Iterator[Parameters]:
        return normal_tables(self.estimate(summary, classes))


def normal_tables(evidence: Quadratic) -> Iterator[Parameters]:
    deviation = np.sqrt(np.where(np.isfinite(evidence.variance), evidence.variance, 0))
    for name, values in zip(evidence.columns, np.stack([evidence.mean, deviation], axis=2), strict=True):
        yield Parameters(name, ("mean", "sd"), values)
