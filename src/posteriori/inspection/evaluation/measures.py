"""The measures of some scored rows: the value of each, each row's influence on it, and its interval."""

from collections.abc import Iterator
from functools import cached_property
from operator import attrgetter

import numpy as np

from posteriori.engine.decisions import Decision
from posteriori.inspection.evaluation.calibration import Calibration
from posteriori.inspection.evaluation.outcomes import ScoredRows
from posteriori.inspection.evaluation.ranking import Ranking
from posteriori.inspection.evaluation.uncertainty import SamplingError, Units, loss_interval, share_interval
from posteriori.runtime.records import Array

OF_RANKING = ("auc", "average_precision", "ks")
OF_PROBABILITIES = ("log_loss", "brier", "calibration_error")
MEASURES = ("accuracy", *OF_RANKING, *OF_PROBABILITIES)  # those that every evaluation prints
OF_DECISIONS = ("accuracy", "precision", "recall", "cost")


def costs_paid(truth: Array, decided: Array, costs: Array | None) -> Array:
    """A mistake costs 1 unless ``costs`` says otherwise, as it cannot for a label that the model lacks."""
    if costs is None:
        return (truth != decided).astype(np.float64)
    return np.where(truth < 0, 1.0, costs[truth, decided])


def averaged_decisions(
    measure: str, truth: Array, decided: Array, weights: Array, decision: Decision
) -> tuple[Array, Array]:
    """The values, and their weights, whose mean is a measure of the decisions."""
    if measure == "cost":
        return costs_paid(truth, decided, decision.costs), weights
    if measure == "precision":
        weights = weights * (decided == decision.positive)
    elif measure == "recall":
        weights = weights * (truth == decision.positive)
    return truth == decided, weights


def weighted_mean(values: Array, weights: Array) -> float:
    return float(np.average(values, weights=weights)) if weights.any() else np.nan


class Measures:
    """``decision`` gives the class of interest and the costs. The rows hold what was decided."""

    def __init__(self, rows: ScoredRows, decision: Decision, *, are_groups: bool = False) -> None:
        self.rows = rows
        self.decision = decision
        self.are_groups = are_groups

    def value(self, measure: str) -> float:
        if measure in OF_RANKING:
            return self._of_ranking[measure]
        if measure == "calibration_error":
            return self.calibration.error
        return weighted_mean(*self._averaged(measure))

    def error(self, measure: str) -> SamplingError:
        error = self.units.error_of(self._influence(measure))
        # A ranking is only as sure as the rows of its rarer side allow.
        return error.of_at_most(self._cases_behind(measure)) if measure in OF_RANKING else error

    def interval(self, measure: str, value: float, margin: float) -> tuple[float, float]:
        """An interval of the form that suits the measure."""
        if measure == "cost":
            return value - margin, value + margin
        if measure in ("log_loss", "brier"):
            return loss_interval(value, margin)
        if (
            measure == "calibration_error"
        ):  # chance alone leaves gaps, so the true error may be lower by so much
            by_chance = self.calibration.error_by_chance(self.units.cases_per_weight)
            return max(0.0, value - margin - by_chance), min(1.0, value + margin)
        low, high = share_interval(value, margin, self._cases_behind(measure))
        if measure == "ks":
            by_chance = self._of_ranking["ks_by_chance"] / self.units.cases_per_weight ** (2 / 3)
            low = max(0.0, low - by_chance)
        return low, high

    @cached_property
    def units(self) -> Units:
        return Units(self.rows, are_groups=self.are_groups)

    @cached_property
    def calibration(self) -> Calibration:
        return Calibration(self.rows, self.decision.positive)

    def rankings(self) -> Iterator[tuple[int, Ranking]]:
        """Of the class of interest, or else of each class that has rows, against the rest."""
        if self.decision.positive is not None:
            yield from self._of_positive
            return
        for position in np.unique(self.rows.truth[self.rows.truth >= 0]).tolist():
            yield from self._ranking_of(position)  # not kept, since there may be thousands

    @cached_property
    def _of_positive(self) -> list[tuple[int, Ranking]]:
        return [] if self.decision.positive is None else self._ranking_of(self.decision.positive)

    def _ranking_of(self, position: int) -> list[tuple[int, Ranking]]:
        is_positive = self.rows.truth == position
        if is_positive.all() or not is_positive.any():
            return []
        return [(position, Ranking(is_positive, self.rows.proba[:, position], self.rows.weight))]

    @cached_property
    def _of_ranking(self) -> dict[str, float]:
        names = (*OF_RANKING, "ks_by_chance")
        by_class = [attrgetter(*names)(ranking) for _, ranking in self.rankings()]
        means = np.mean(by_class, axis=0).tolist() if by_class else [np.nan] * len(names)
        return dict(zip(names, means, strict=True))

    @cached_property
    def _influence_on_ranking(self) -> Array:
        """Of shape (measures of ranking, rows). They are found together, so that each class is sorted once."""
        totals = np.zeros((len(OF_RANKING), len(self.rows)))
        class_count = 0
        for _, ranking in self.rankings():
            totals += ranking.auc_influence(), ranking.average_precision_influence(), ranking.ks_influence()
            class_count += 1
        return totals / class_count

    @cached_property
    def _losses(self) -> Array:
        return self.rows.losses()

    def _averaged(self, measure: str) -> tuple[Array, Array]:
        """The values of the rows, and their weights, whose mean is this measure."""
        rows = self.rows
        if measure in OF_DECISIONS:
            return averaged_decisions(measure, rows.truth, rows.decided, rows.weight, self.decision)
        log_losses, squared_errors = self._losses
        return log_losses if measure == "log_loss" else squared_errors, rows.weight

    def _influence(self, measure: str) -> Array:
        if measure == "calibration_error":
            return self.calibration.error_influence()
        if measure in OF_RANKING:
            return self._influence_on_ranking[OF_RANKING.index(measure)]
        values, weights = self._averaged(measure)
        return (weights > 0) * (values - self.value(measure)) / weights.sum()

    def _cases_behind(self, measure: str) -> float:
        """The cases that a share is taken of. For a ranking, those outside the commonest class."""
        if measure in OF_RANKING:
            class_weights = np.bincount(self.rows.truth + 1, self.rows.weight)
            weight = class_weights.sum() - class_weights.max()
        else:
            weight = self._averaged(measure)[1].sum()
        return float(weight * self.units.cases_per_weight)
