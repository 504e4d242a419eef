"""How well scores put the rows of one class above the others."""

from functools import cached_property

import numpy as np
from scipy.special import ndtri

from posteriori.runtime.records import Array


class Ranking:
    """The ROC curve, and the measures that come from it.

    Step 0 flags no row, and each later step flags the rows of the next lower score too. The *influence* of
    a row is the rate at which a measure changes with that row's weight; see ``uncertainty``.
    """

    def __init__(self, is_positive: Array, scores: Array, weights: Array) -> None:
        from sklearn.metrics import roc_curve

        self._is_positive = is_positive
        self._scores = scores
        self.positives = float(weights[is_positive].sum())
        self.negatives = float(weights[~is_positive].sum())
        self.false_rate, self.recall, self.thresholds = roc_curve(
            is_positive, scores, sample_weight=weights, drop_intermediate=False
        )

    @cached_property
    def _flagged_weight(self) -> Array:
        return self.recall * self.positives + self.false_rate * self.negatives

    @property
    def flagged(self) -> Array:
        """The share of all rows that each step flags."""
        return self._flagged_weight / (self.positives + self.negatives)

    @property
    def base_rate(self) -> float:
        return self.positives / (self.positives + self.negatives)

    @cached_property
    def precision(self) -> Array:
        precision = self.recall[1:] * self.positives / self._flagged_weight[1:]
        return np.concatenate([precision[:1], precision])

    @cached_property
    def _step_of_row(self) -> Array:
        return np.searchsorted(-self.thresholds, -self._scores)

    @property
    def auc(self) -> float:
        return float(np.trapezoid(self.recall, self.false_rate))

    def auc_influence(self) -> Array:
        """The placement values of DeLong, DeLong and Clarke-Pearson (1988), centred."""
        step = self._step_of_row
        negatives_below = 1 - (self.false_rate[step] + self.false_rate[step - 1]) / 2
        positives_above = (self.recall[step] + self.recall[step - 1]) / 2
        return self._per_weight(negatives_below - self.auc, positives_above - self.auc)

    @property
    def average_precision(self) -> float:
        return float(np.sum(np.diff(self.recall) * self.precision[1:]))

    def average_precision_influence(self) -> Array:
        """A row changes the precision at every step that flags it, and a positive row adds its own step."""
        step = self._step_of_row
        leverage = np.diff(self.recall) / self._flagged_weight[1:]
        gain = _sums_from_each(leverage * (1 - self.precision[1:]))[step - 1]
        loss = _sums_from_each(leverage * self.precision[1:])[step - 1]
        of_own_step = (self.precision[step] - self.average_precision) / self.positives
        return np.where(self._is_positive, gain + of_own_step, -loss)

    @cached_property
    def _widest_step(self) -> int:
        return int(np.abs(self.recall - self.false_rate).argmax())

    @property
    def ks(self) -> float:
        """The Kolmogorov-Smirnov statistic: the widest gap between the two classes' distributions of scores."""
        return float(abs(self.recall[self._widest_step] - self.false_rate[self._widest_step]))

    @property
    def ks_by_chance(self) -> float:
        """How much ``ks`` gains from being the widest of many noisy gaps, if weights count cases.

        Near its peak the gap is a parabola plus a random walk, whose maximum has a mean of almost exactly 1
        in standard units (Daniels and Skyrme, 1985). The parabola is taken from normal scores.
        """
        peak = ndtri(np.clip((1 + self.ks) / 2, 0.501, 0.999))
        density = np.exp(-(peak**2) / 2) / np.sqrt(2 * np.pi)
        noise = 1 / self.positives + 1 / self.negatives
        return float(np.cbrt(noise**2 * density / (2 * peak)))

    def ks_influence(self) -> Array:
        widest = self._widest_step
        is_flagged = self._step_of_row <= widest
        direction = 1 if self.recall[widest] >= self.false_rate[widest] else -1
        return direction * self._per_weight(
            is_flagged - self.recall[widest], self.false_rate[widest] - is_flagged
        )

    def _per_weight(self, if_positive: Array, if_negative: Array) -> Array:
        return np.where(self._is_positive, if_positive / self.positives, if_negative / self.negatives)


def _sums_from_each(values: Array) -> Array:
    return values[::-1].cumsum()[::-1]
