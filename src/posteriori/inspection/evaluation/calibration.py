"""Whether stated probabilities come true as often as they say."""

import numpy as np
import pandas as pd

from posteriori.inspection.evaluation.outcomes import ScoredRows
from posteriori.inspection.evaluation.uncertainty import wilson_interval
from posteriori.runtime.records import Array

_BINS = 10  # deciles, as in Hosmer and Lemeshow's test (1980)


class Calibration:
    """Rows in bins of their stated probability.

    With a class of interest, it is that class's probability, in bins of equal weight, so that a rare class
    still fills them all. Otherwise it is the top probability, in bins of equal width.
    """

    def __init__(self, rows: ScoredRows, positive: int | None) -> None:
        self._weights = rows.weight
        if positive is None:
            self._stated = rows.proba.max(axis=1)
            self._came_true = rows.proba.argmax(axis=1) == rows.truth
            bins = np.minimum(self._stated * _BINS, _BINS - 1).astype(np.intp)
        else:
            self._stated = rows.proba[:, positive]
            self._came_true = rows.truth == positive
            shares = np.arange(1, _BINS) / _BINS
            edges = np.quantile(self._stated, shares, weights=rows.weight, method="inverted_cdf")
            bins = np.searchsorted(edges, self._stated)
        is_filled = np.bincount(bins) > 0
        self._bin_of_row = (is_filled.cumsum() - 1)[bins]
        self._bin_weights = np.bincount(self._bin_of_row, rows.weight)
        self._gaps = self._means(self._came_true - self._stated)

    def _means(self, values: Array) -> Array:
        return np.bincount(self._bin_of_row, self._weights * values) / self._bin_weights

    def table(self, cases_per_weight: float) -> pd.DataFrame:
        observed = self._means(self._came_true)
        low, high = wilson_interval(observed, self._bin_weights * cases_per_weight)
        stated = self._means(self._stated)
        return pd.DataFrame(
            {"weight": self._bin_weights, "stated": stated, "observed": observed, "low": low, "high": high}
        )

    @property
    def error(self) -> float:
        return float(np.average(np.abs(self._gaps), weights=self._bin_weights))

    def error_influence(self) -> Array:
        direction = np.where(self._gaps < 0, -1, 1)[self._bin_of_row]
        return (direction * (self._came_true - self._stated) - self.error) / self._weights.sum()

    def error_by_chance(self, cases_per_weight: float) -> float:
        """The mean error that true probabilities would show in bins of these sizes."""
        variances = self._means(self._stated * (1 - self._stated)) / (self._bin_weights * cases_per_weight)
        mean_gaps = np.sqrt(2 / np.pi * variances)  # the mean of a half-normal
        return float(np.average(mean_gaps, weights=self._bin_weights))
