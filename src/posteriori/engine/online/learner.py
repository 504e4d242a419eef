"""A fit that takes a few rows at a time, in place."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from math import isfinite, log
from typing import Any

import numpy as np

from posteriori.data.sources.table import Table
from posteriori.engine.fitted import FittedModel
from posteriori.engine.online.categories import RunningCategories
from posteriori.engine.online.counts import RunningTotals, RunningWords
from posteriori.engine.online.moments import RunningMoments
from posteriori.engine.online.running import Running
from posteriori.engine.priors import class_prior
from posteriori.engine.scorer import Scorer
from posteriori.engine.settings import Settings
from posteriori.families.categorical import Categorical, Codes
from posteriori.families.counts import Bernoulli, Complement, Multinomial, Poisson
from posteriori.families.gaussian import Gaussian
from posteriori.families.text import Text
from posteriori.runtime.records import Array

MOST_ROWS = 8  # a larger update is quicker as a batch

# By exact type, since a subclass may estimate in a way of its own.
_RUNNING: dict[type, Callable[[Any, Any], Running]] = {
    Gaussian: RunningMoments,
    Text: RunningWords,
    **dict.fromkeys([Categorical, Codes], RunningCategories),
    **dict.fromkeys([Multinomial, Complement, Bernoulli, Poisson], RunningTotals),
}


class OnlineLearner:
    def __init__(self, fit: FittedModel) -> None:
        self._fit, self._is_settled, self._lock = fit, True, threading.Lock()
        self.settings, statistics = fit.settings, fit.statistics
        self.first_model = fit
        self.positions = fit.class_positions
        self.class_weight, self.rows = statistics.class_weight.tolist(), statistics.rows
        self.parts = [
            _RUNNING[type(block.family)](block.family, summary)
            for block, summary in zip(statistics.blocks, statistics.summaries, strict=True)
        ]

    @staticmethod
    def can_continue(fit: FittedModel) -> bool:
        has_plan = not fit.schema.empty_columns
        return has_plan and all(type(block.family) in _RUNNING for block in fit.statistics.blocks)

    def learn(
        self, table: Table, labels: Sequence[Any], weights: Sequence[float], settings: Settings
    ) -> bool:
        """Learn all the rows, or none and return False. The labels must be among the classes."""
        rows = [table] if len(labels) == 1 else [table.slice(at, at + 1) for at in range(len(labels))]
        with self._lock:
            additions = []
            for row, label, weight in zip(rows, labels, weights, strict=True):
                for part in self.parts:
                    if (reading := part.read(row)) is None:
                        return False
                    additions.append((part, reading, self.positions[label], weight))
            for part, reading, position, weight in additions:
                part.add(reading, position, weight)
            for label, weight in zip(labels, weights, strict=True):
                self.class_weight[self.positions[label]] += weight
            self.rows += len(rows)
            self.settings, self._is_settled = settings, False
        return True

    def scorer_of(self, row: Table) -> Scorer | None:
        """A scorer for a table of one row, whose baseline holds all its evidence. None if the whole fit is needed."""
        if self._is_settled or row.row_count != 1:
            return None
        with self._lock:
            is_plain = self.settings.max_evidence is None and self.settings.min_probability is None
            if not is_plain or len(self.class_weight) < 2 or not all(self.class_weight):
                return None
            scores = self._log_prior()
            if not all(part.add_evidence(row, scores) for part in self.parts) or not isfinite(
                sum(scores.tolist())
            ):
                return None
        return Scorer(self._fit.statistics.classes, scores, ())

    def _log_prior(self) -> Array:
        statistics, weight = self._fit.statistics, self.class_weight
        if not self.settings.uses_prior(statistics.blocks):
            return np.zeros(len(weight))
        if self.settings.priors is None:
            total = sum(weight)
            return np.array([log(own / total) for own in weight])
        with np.errstate(divide="ignore"):
            return np.log(
                class_prior(self.settings.priors, statistics.classes, np.array(weight), complete=False)
            )

    def settled(self) -> FittedModel:
        """The fit of all the rows so far, which takes time in proportion to the model."""
        with self._lock:
            if not self._is_settled:
                summaries, weight = [part.summary() for part in self.parts], np.array(self.class_weight)
                statistics = replace(
                    self._fit.statistics, class_weight=weight, rows=self.rows, summaries=summaries
                )
                self._fit, self._is_settled = (
                    replace(self._fit, statistics=statistics, settings=self.settings),
                    True,
                )
            return self._fit
