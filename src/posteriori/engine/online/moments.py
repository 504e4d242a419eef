"""Running means and variances, for the Gaussian family."""

import numpy as np

from posteriori.data.sources.table import LARGEST, Table
from posteriori.engine.online.running import Running
from posteriori.families.gaussian import Gaussian
from posteriori.families.variance import FLOOR
from posteriori.runtime.jit import kernel
from posteriori.runtime.records import Array
from posteriori.summaries.moments import Moments

_WEIGHT, _MEAN, _SQUARES = range(3)


class RunningMoments(Running):
    def __init__(self, family: Gaussian, summary: Moments) -> None:
        self.family, self.columns = family, summary.columns
        self.moments = np.stack([summary.weight, summary.mean, summary.squares])

    def read(self, row: Table) -> Array | None:
        values = row.gather(self.columns)
        return values if _is_sound(values) else None

    def add(self, reading: Array, label: int, weight: float) -> None:
        _add_row(reading, label, weight, self.moments)

    def add_evidence(self, row: Table, scores: Array) -> bool:
        if self.family.var_smoothing or (values := self.read(row)) is None:
            return False
        return _add_densities(values, self.moments, float(self.family.ddof), scores)

    def summary(self) -> Moments:
        return Moments(self.columns, *self.moments.copy())


@kernel
def _is_sound(values: Array) -> bool:
    sound = True
    for value in values[0]:
        sound &= not abs(value) > LARGEST
    return sound


@kernel
def _add_row(values: Array, label: int, weight: float, moments: Array) -> None:
    """West's weighted update (1979)."""
    for column, value in enumerate(values[0]):
        if not np.isnan(value):
            before, gap = moments[_WEIGHT, label, column], value - moments[_MEAN, label, column]
            share = weight / (before + weight)
            moments[_WEIGHT, label, column] += weight
            moments[_MEAN, label, column] += gap * share
            moments[_SQUARES, label, column] += gap * gap * before * share


@kernel
def _add_densities(values: Array, moments: Array, ddof: float, scores: Array) -> bool:
    """Returns False if a variance is so small that it may need mending."""
    for column, value in enumerate(values[0]):
        narrowest, widest, reach = np.inf, 0.0, 0.0
        for label in range(len(scores)):
            weight, mean = moments[_WEIGHT, label, column], moments[_MEAN, label, column]
            variance = moments[_SQUARES, label, column] / (weight - ddof) if weight > ddof else 0.0
            narrowest, widest = min(narrowest, variance), max(widest, variance)
            reach = max(reach, abs(mean - moments[_MEAN, 0, column]))
            if not np.isnan(value):
                scores[label] -= 0.5 * (np.log(2 * np.pi * variance) + (value - mean) ** 2 / variance)
        if narrowest <= FLOOR * (widest + reach**2):  # the column's overall variance is at most that sum
            return False
    return True
