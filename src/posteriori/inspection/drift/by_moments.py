"""Drift in columns of which the model holds only the mean, and perhaps the variance.

Two moments do not give a distribution, so the same simple one is fitted to each side, and the PSI is that between
the two fits. Like is then compared with like, however skewed the column is.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri, stdtr

from posteriori.data.sources.table import Table
from posteriori.encoding.cells import FIRST, MISSING
from posteriori.inspection.drift.measures import and_the_rest, chance_of_counts, ratio
from posteriori.inspection.drift.power_sums import SampleMoments, Standardiser, power_sums
from posteriori.inspection.drift.watch import (
    RANGES,
    BeforeAndAfter,
    Change,
    StandIns,
    Watch,
    changes_of_cells,
)
from posteriori.inspection.explanation.wording import date_text, value_text
from posteriori.runtime.records import Array, Names

_DECILES = ndtri(np.arange(1, RANGES) / RANGES)  # of the standard normal distribution
_NORMAL_KURTOSIS = 3  # no tail is trusted to be lighter than this
_BEYOND_CHANCE = 0.001  # a variance is taken as unchanged unless its p-value is under this
_ROUNDING = 1e-6  # as a share of the mean; it covers a column that was stored in single precision


class TrainingMoments(NamedTuple):
    """Of each column's known values. What the model does not hold is NaN."""

    known: Array  # their count
    mean: Array
    variance: Array
    low: Array
    high: Array


class _Fit(NamedTuple):
    """A normal distribution of each column's values or, where they are never negative, of their logs."""

    centre: Array
    scale: Array
    is_lognormal: Array

    @classmethod
    def of(cls, mean: Array, deviation: Array, is_lognormal: Array) -> "_Fit":
        log_variance = np.log1p(ratio(deviation, mean) ** 2)
        log_centre = np.log(np.where(is_lognormal, mean, 1)) - log_variance / 2
        centre = np.where(is_lognormal, log_centre, mean)
        return cls(centre, np.where(is_lognormal, np.sqrt(log_variance), deviation), is_lognormal)

    def values(self, quantiles: Array) -> Array:
        """From quantiles of shape (rows, columns)."""
        values = self.centre + self.scale * ndtri(quantiles.clip(_ROUNDING, 1 - _ROUNDING))
        values[:, self.is_lognormal] = np.exp(values[:, self.is_lognormal])
        return values


class MomentWatch(Watch):
    """With ``above``, only whether a value is above that counts."""

    def __init__(
        self,
        columns: Names,
        rows: float,
        training: TrainingMoments,
        is_date: Array,
        above: float | None = None,
    ) -> None:
        self.columns = columns
        self.rows = rows
        self.training = training
        self.is_date = is_date
        self.above = np.nan if above is None else above
        mean, variance = training.mean, training.variance
        self.is_count = np.isnan(variance)
        is_zero_or_one = np.isclose(
            variance, mean * (1 - mean), rtol=1e-9, atol=0
        )  # they have just this variance
        self.is_flag = is_zero_or_one | (above is not None)
        # A count's variance is at least Poisson's, and a constant column gets one that any real change exceeds.
        deviation = np.sqrt(np.where(self.is_count, np.abs(mean), variance))
        least = _ROUNDING * np.where(mean == 0, 1, np.abs(mean))
        self.is_constant = deviation < least
        self.deviation = np.maximum(deviation, least)

    def share_known(self, column: int) -> float:
        return self.training.known[column] / self.rows

    def tally(self, table: Table, weights: Array) -> Array:
        return power_sums(
            table, self.columns, weights, Standardiser(self.training.mean, self.deviation, self.above)
        )

    def compare(self, tally: Array) -> BeforeAndAfter:
        new = SampleMoments.of(tally)
        old_known, rows = self.training.known, new.rows
        before, after = np.zeros((2, len(self.columns), FIRST + RANGES))
        before[:, MISSING], after[:, MISSING] = _missing(self.rows, old_known), _missing(rows, new.known)
        before[:, FIRST:] = old_known[:, None] / RANGES
        after[:, FIRST:] = new.known[:, None] * self._decile_shares(new)
        of_missing = chance_of_counts(and_the_rest(old_known, self.rows), and_the_rest(new.known, rows))
        chances = [of_missing, self._chance_of_mean(new), self._chance_of_variance(new)]
        chance = len(chances) * np.min(chances, axis=0)  # Bonferroni's correction

        # The mean of a flag gives its shares exactly.
        flags = self.is_flag
        for counts, known, mean in (
            (before, old_known, self.training.mean),
            (after, new.known, self._mean(new)),
        ):
            counts[flags, FIRST:] = 0
            counts[flags, FIRST : FIRST + 2] = and_the_rest(known * mean.clip(0, 1), known)[flags]
        chance[flags] = chance_of_counts(before[flags], after[flags])
        return BeforeAndAfter(before, after, chance, ratio(after[:, MISSING], rows), np.zeros(len(rows)))

    def _mean(self, new: SampleMoments) -> Array:
        return self.training.mean + new.mean * self.deviation

    def _sampling_factor(self, new: SampleMoments) -> Array:
        """The variance of the difference between the two sides' means of anything whose own variance is 1."""
        with np.errstate(divide="ignore"):
            return 1 / self.training.known + 1 / new.known

    def _chance_of_mean(self, new: SampleMoments) -> Array:
        """It takes the larger variance, since either side may have missed the tail of a skewed column."""
        error = np.sqrt(np.maximum(1, new.variance) * self._sampling_factor(new))
        freedom = np.maximum(self.training.known - 1, 1)
        return 2 * stdtr(freedom, -np.abs(new.mean) / error)

    def _chance_of_variance(self, new: SampleMoments) -> Array:
        """A test that takes no shape for granted. Its error comes from the fourth moment of the wider side."""
        training = self.training
        # The training rows' fourth moment is not kept, but their farthest value bounds it.
        farthest = np.maximum(training.high - training.mean, training.mean - training.low) / self.deviation
        old_fourth = np.where(np.isnan(farthest), training.known, farthest**2)
        has_widened = new.variance > 1
        variance = np.where(has_widened, new.variance, 1)
        fourth = np.maximum(np.where(has_widened, new.fourth, old_fourth), _NORMAL_KURTOSIS * variance**2)
        error = np.sqrt((fourth - variance**2) * self._sampling_factor(new))
        chance = 2 * ndtr(-np.abs(new.variance - 1) / error)
        return np.where(self.is_count | (self.is_constant & ~has_widened), 1, chance)

    def _fits(self, new: SampleMoments) -> tuple[_Fit, _Fit]:
        """The distributions that stand for the training values and the new ones."""
        old_mean, new_mean = self.training.mean, self._mean(new)
        new_deviation = self.deviation * np.sqrt(np.maximum(new.variance, _ROUNDING**2))
        old_deviation = np.where(self.is_count, np.maximum(self.deviation, new_deviation), self.deviation)
        is_lognormal = (self.training.low >= 0) & (old_mean > 0) & (new_mean > 0) & ~self.is_count
        # A heavy tail makes a variance very noisy, so the new one counts only where chance does not explain it.
        # Elsewhere the spread stays as it was or, in a lognormal column, in proportion to the mean.
        unchanged = old_deviation * np.where(is_lognormal, ratio(new_mean, old_mean), 1)
        new_deviation = np.where(self._chance_of_variance(new) < _BEYOND_CHANCE, new_deviation, unchanged)
        return _Fit.of(old_mean, old_deviation, is_lognormal), _Fit.of(new_mean, new_deviation, is_lognormal)

    def _decile_shares(self, new: SampleMoments) -> Array:
        """The share of the new fit in each decile of the training one."""
        old_fit, new_fit = self._fits(new)
        edges = (old_fit.centre - new_fit.centre + np.outer(_DECILES, old_fit.scale)) / new_fit.scale
        return np.diff(ndtr(edges), axis=0, prepend=0, append=1).T

    def changes(self, tally: Array, comparison: BeforeAndAfter, column: int) -> list[Change]:
        if self.is_flag[column]:
            ends = ["1", "0"] if np.isnan(self.above) else [f"over {self.above:g}", f"up to {self.above:g}"]
            return changes_of_cells(["unseen", "missing", *ends], comparison, column)
        changes = changes_of_cells(["unseen", "missing"], comparison, column)
        new = SampleMoments.of(tally[[column]])
        if not new.known[0]:
            return changes
        shift, variance = new.mean.item(), new.variance.item()
        mean, deviation = self.training.mean[column].item(), self.deviation[column].item()
        write = (lambda days: date_text(round(days))) if self.is_date[column] else _rounded
        # The sizes are those of the squared differences, each in units of its own sampling error.
        size = shift**2 / max(1, variance)
        changes.append(Change("mean", write(mean), write(mean + shift * deviation), size))
        if not self.is_count[column]:
            size = (variance - 1) ** 2 / max(new.fourth.item(), _NORMAL_KURTOSIS * max(1, variance) ** 2)
            old, now = np.sqrt(self.training.variance[column]), deviation * np.sqrt(variance)
            changes.append(Change("deviation", _rounded(old), _rounded(now), size))
        return changes

    def stand_ins(self, tally: Array, quantiles: Array) -> StandIns:
        new = SampleMoments.of(tally)
        old_fit, new_fit = self._fits(new)
        before = self._made_up(
            quantiles.T, old_fit, self.training.mean, ratio(self.training.known, self.rows)
        )
        after = self._made_up(quantiles.T, new_fit, self._mean(new), ratio(new.known, new.rows))
        return StandIns(list(before.T), list(after.T))

    def _made_up(self, quantiles: Array, fit: _Fit, mean: Array, share_known: Array) -> Array:
        """The highest quantiles go to the missing values. A count's evidence is linear, so its mean will do."""
        among_known = ratio(quantiles, share_known)
        values = np.where(self.is_count, mean.clip(0), fit.values(among_known))
        flags = np.nan_to_num(self.above) + (among_known > 1 - mean)
        return np.where(quantiles < share_known, np.where(self.is_flag, flags, values), np.nan)


def _missing(rows: Array | float, known: Array) -> Array:
    """With no trace of rounding."""
    return np.where(rows - known > 1e-9 * rows, rows - known, 0)


def _rounded(value: float) -> str:
    return value_text(float(f"{value:.4g}"))
