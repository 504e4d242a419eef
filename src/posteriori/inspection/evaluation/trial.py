"""The outcomes of one model, and which of them each measure is taken from."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from posteriori.engine.decisions import Decision
from posteriori.inspection.evaluation.confusion import Confusion
from posteriori.inspection.evaluation.measures import (
    MEASURES,
    OF_DECISIONS,
    OF_PROBABILITIES,
    OF_RANKING,
    Measures,
)
from posteriori.inspection.evaluation.outcomes import Outcomes, ScoredRows, sample_size
from posteriori.inspection.evaluation.uncertainty import SamplingError
from posteriori.runtime.errors import LimitError, ParameterError, listing
from posteriori.runtime.records import Array

_SUMMED_LOSSES = ("log_loss", "brier")  # in the order of Outcomes.losses
_ALL_MEASURES = (*OF_DECISIONS, *OF_RANKING, *OF_PROBABILITIES)


@dataclass(frozen=True, eq=False)
class Trial:
    """Decisions and losses are summed over all rows. Other measures need single rows, which may be a sample."""

    classes: Array
    decision: Decision  # for its class of interest and its costs
    outcomes: Outcomes
    method: str
    folds: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(index=pd.RangeIndex(1, name="fold")))
    are_groups: bool = False
    has_probabilities: bool = True
    in_larger_folds: Outcomes | None = None  # for the ranking, if the folds were too small to measure it

    @property
    def positive_label(self) -> Any:
        return None if self.decision.positive is None else self.classes.tolist()[self.decision.positive]

    @property
    def caption(self) -> str:
        caption = f"{self.outcomes.rows:,} rows, {self.method}"
        return (
            caption if self.positive_label is None else f"{caption}; positive class {self.positive_label!r}"
        )

    @property
    def shown_measures(self) -> tuple[str, ...]:
        return MEASURES if self.decision.costs is None else (*MEASURES, "cost")

    @cached_property
    def confusion(self) -> Confusion:
        return Confusion(self.classes, self.outcomes.pairs)

    @cached_property
    def _sample(self) -> Outcomes:
        return self.outcomes.within(sample_size(len(self.classes)))

    @cached_property
    def of_rows(self) -> Measures:
        return self._measures(ScoredRows.joined([*self._sample.kept]))

    @cached_property
    def of_ranking(self) -> Measures:
        if self.in_larger_folds is None:
            return self.of_rows
        return self._measures(ScoredRows.joined([*self.in_larger_folds.kept]))

    def _measures(self, rows: ScoredRows) -> Measures:
        return Measures(rows, self.decision, are_groups=self.are_groups)

    def _source_of(self, measure: str) -> Measures:
        return self.of_ranking if measure in OF_RANKING else self.of_rows

    def value(self, measure: str) -> float:
        if measure not in _ALL_MEASURES:
            raise ParameterError(f"measure must be one of {listing(_ALL_MEASURES, 20)}, not {measure!r}.")
        if measure in OF_PROBABILITIES and not self.has_probabilities:
            return np.nan
        if measure in OF_DECISIONS:
            return self.confusion.value(measure, self.decision)
        if measure in _SUMMED_LOSSES:
            return float(self.outcomes.losses[_SUMMED_LOSSES.index(measure)] / self.confusion.support.sum())
        if measure == "auc" and self.in_larger_folds is not None:
            return self._auc_within_folds
        return self._source_of(measure).value(measure)

    @cached_property
    def _auc_within_folds(self) -> float:
        areas = [self._measures(rows).value("auc") for rows in self.of_ranking.rows.by_fold().values()]
        return float(pd.Series(areas).mean())  # which passes over a fold of one class

    def error(self, measure: str) -> SamplingError:
        error = self._source_of(measure).error(measure)
        is_of_all_rows = measure in (*OF_DECISIONS, *_SUMMED_LOSSES) and not self.are_groups
        return error.scaled(np.sqrt(self._sample.kept_share)) if is_of_all_rows else error

    def interval(self, measure: str) -> tuple[float, float]:
        value = self.value(measure)
        if np.isnan(value):
            return np.nan, np.nan
        return self._source_of(measure).interval(measure, value, self.error(measure).margin)

    def per_fold(self) -> pd.DataFrame:
        measures = [
            name for name in self.shown_measures if self.has_probabilities or name not in OF_PROBABILITIES
        ]
        lines = {}
        for fold, rows in self.of_rows.rows.by_fold().items():
            of_fold = self._measures(rows)
            row_count = round(len(rows) / self._sample.kept_share)
            lines[fold] = {"rows": row_count} | {measure: of_fold.value(measure) for measure in measures}
        return self.folds.join(pd.DataFrame.from_dict(lines, orient="index"), how="inner").rename_axis("fold")

    def proba(self) -> Array:
        outcomes = self.outcomes
        if outcomes.kept_share < 1:
            raise LimitError(
                f"The held-out probabilities of {outcomes.rows:,} rows were too many to keep: the limit is "
                f"{outcomes.room:,}, counting repeats. Data in memory has a higher limit than files and Dask."
            )
        totals = np.zeros((outcomes.source_rows, len(self.classes)))
        weights = np.zeros((outcomes.source_rows, 1))
        for part in outcomes.kept if self.has_probabilities else ():
            rows = outcomes.row_numbers(part.position)  # a part is of one fold, so it has no row twice
            totals[rows] += part.proba * part.weight[:, None]
            weights[rows, 0] += part.weight
        return np.divide(totals, weights, out=np.full_like(totals, np.nan), where=weights > 0)
