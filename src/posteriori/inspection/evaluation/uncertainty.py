"""95% intervals, by the delta method.

Every measure is nearly a sum over rows of their weight times their *influence*, the rate at which the measure
changes with the row's weight. So its variance is a sum of squares over the independent units, which are the
rows or their groups. For AUC that is DeLong's variance, and for groups it is Obuchowski's (1997).
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtrit

from posteriori.inspection.evaluation.outcomes import ScoredRows
from posteriori.runtime.records import Array

_UPPER_TAIL = 0.975
_NORMAL_QUANTILE = float(ndtri(_UPPER_TAIL))


@dataclass(frozen=True)
class SamplingError:
    """What each independent unit adds to the error of a measure. Two of these subtract, unit by unit."""

    parts: pd.Series
    cases: float  # the independent cases that the units stand for

    def __sub__(self, other: "SamplingError") -> "SamplingError":
        return SamplingError(self.parts.sub(other.parts, fill_value=0), min(self.cases, other.cases))

    def of_at_most(self, cases: float) -> "SamplingError":
        return SamplingError(self.parts, min(self.cases, cases))

    def scaled(self, factor: float) -> "SamplingError":
        return SamplingError(self.parts * factor, self.cases)

    @property
    def margin(self) -> float:
        """Half the width of a symmetric interval. Student's t allows for few cases."""
        if self.cases < 2:
            return np.inf
        variance = np.square(self.parts.to_numpy()).sum() * self.cases / (self.cases - 1)
        return float(stdtrit(self.cases - 1, _UPPER_TAIL) * np.sqrt(variance))


class Units:
    """The independent units among some scored rows."""

    def __init__(self, rows: ScoredRows, *, are_groups: bool) -> None:
        self._entry_weights = rows.weight
        self._unit_of_entry, self._names = pd.factorize(rows.unit)
        weights = np.bincount(self._unit_of_entry, rows.weight)
        # A row of whole weight stands for so many independent cases. Any other unit is one case.
        are_counts = not are_groups and np.allclose(weights, weights.round(), rtol=1e-9, atol=0)
        self._cases = weights.round() if are_counts else np.ones(len(weights))
        self.cases_per_weight = float(weights.sum() / (np.square(weights) / self._cases).sum())  # Kish (1965)

    def error_of(self, influence: Array) -> SamplingError:
        totals = np.bincount(self._unit_of_entry, self._entry_weights * influence)
        return SamplingError(pd.Series(totals / np.sqrt(self._cases), self._names), float(self._cases.sum()))


def wilson_interval(share: Any, cases: Any) -> tuple[Any, Any]:
    """The interval of a share of so many cases, which need not be a whole number (Wilson, 1927)."""
    pull = _NORMAL_QUANTILE**2 / cases
    centre = (share + pull / 2) / (1 + pull)
    reach = np.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    return np.clip(centre - reach, 0, share), np.clip(centre + reach, share, 1)


def share_interval(share: float, margin: float, cases: float) -> tuple[float, float]:
    """Wilson's interval, for the number of cases that gives this margin (Korn and Graubard, 1998).

    A share of 0 or 1 shows no spread, so the actual ``cases`` behind it are used instead.
    """
    share = float(np.clip(share, 0, 1))
    spread = share * (1 - share)
    if not np.isfinite(margin):
        return 0.0, 1.0
    if spread > 1e-12:
        if not margin:
            return share, share
        cases = spread * (_NORMAL_QUANTILE / margin) ** 2
    low, high = wilson_interval(share, cases)
    return float(low), float(high)


def loss_interval(loss: float, margin: float) -> tuple[float, float]:
    """Symmetric in the logarithm, since a few rows with large losses skew the mean."""
    if not loss > 0 or not np.isfinite(margin):
        return 0.0, loss + margin
    factor = float(np.exp(margin / loss))
    return loss / factor, loss * factor
