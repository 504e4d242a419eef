"""What the report says of a model's quality, ready for its template."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from posteriori.engine.fitted import FittedModel
from posteriori.inspection.evaluation.confusion import Flagging
from posteriori.inspection.evaluation.cutoffs import usual_thresholds
from posteriori.inspection.evaluation.evaluation import Evaluation
from posteriori.inspection.plots.quality import MOST_CONFUSED, has_curve_for_each_class
from posteriori.inspection.report.pictures import quality_picture

TOP_SHARE = 0.1  # lift is quoted for the top decile, as in credit scoring and marketing
_LOPSIDED = 0.75  # once guessing one class scores this much, accuracy says little
_FEW_CASES = 30  # with fewer of a class, the page warns that its figures are rough


class Quoted(NamedTuple):
    """A measure with its 95% interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Quality:
    evaluation: Evaluation
    model: FittedModel

    def quoted(self, measure: str) -> Quoted:
        return Quoted(self.evaluation.trial.value(measure), *self.evaluation.interval(measure))

    @property
    def is_ranked(self) -> bool:
        """Whether the rows had more than one class."""
        return not np.isnan(self.evaluation.auc)

    @property
    def has_focus(self) -> bool:
        return self.evaluation.positive is not None and self.is_ranked

    # What guessing would do

    @cached_property
    def _shares(self) -> pd.Series:
        support = self.evaluation.per_class["support"]
        return support[support > 0] / support.sum()

    @property
    def commonest(self) -> Any:
        return self._shares.idxmax()

    @property
    def accuracy_of_guessing(self) -> float:
        return float(self._shares.max())

    @property
    def log_loss_of_guessing(self) -> float:
        return float(-(self._shares * np.log(self._shares)).sum())

    @property
    def brier_of_guessing(self) -> float:
        return float(1 - np.square(self._shares).sum()) / (2 if len(self.evaluation.classes) == 2 else 1)

    @property
    def leads_with_ranking(self) -> bool:
        """Accuracy says little of a rare class, or of decisions that do not aim at it."""
        aims_at_accuracy = self.model.decision.is_likeliest or self.model.settings.threshold == "accuracy"
        return self.is_ranked and (self.accuracy_of_guessing > _LOPSIDED or not aims_at_accuracy)

    @property
    def cost_of_guessing(self) -> float:
        """Of always giving the one answer that costs least."""
        trial = self.evaluation.trial
        assert trial.decision.costs is not None
        support = trial.confusion.support[: len(trial.classes)]
        return float((support @ trial.decision.costs).min() / support.sum())

    @property
    def mean_recall(self) -> float:
        return float(self.evaluation.per_class["recall"][self.evaluation.per_class["support"] > 0].mean())

    # The class of interest

    @cached_property
    def flagging(self) -> Flagging:
        position = self.evaluation.trial.decision.positive
        assert position is not None
        return self.evaluation.trial.confusion.flagging(position)

    @property
    def has_few_positives(self) -> bool:
        return self.flagging.base_rate * self.evaluation.trial.confusion.support.sum() < _FEW_CASES

    @cached_property
    def found_at_top(self) -> float:
        """The share of the class that lies among the rows of highest score."""
        ((_, ranking),) = self.evaluation.trial.of_ranking.rankings()
        return float(np.interp(TOP_SHARE, ranking.flagged, ranking.recall))

    @property
    def is_about_positive_class(self) -> bool:
        """False where the page is about the rarer class, while the model's threshold would refer to the other."""
        return self.model.decision.positive == self.evaluation.trial.decision.positive

    @property
    def cutoff(self) -> float | None:
        """The model's own, on the probability of the class of interest. None if no one number describes it."""
        decision = self.model.decision
        if len(self.evaluation.classes) != 2 and decision.threshold is None:
            return None
        return decision.cutoff if self.is_about_positive_class else 1 - decision.cutoff

    def cutoffs(self) -> list[dict[Any, Any]]:
        """The usual thresholds that flag up to half the rows or all that are positive, and the model's own."""
        trial = self.evaluation.trial
        assert trial.decision.positive is not None
        usual = usual_thresholds(trial.of_ranking.rows, trial.decision.positive)
        thresholds = np.unique([*usual] if self.cutoff is None else [*usual, self.cutoff])[::-1]
        table = self.evaluation.cutoffs(thresholds.tolist())
        table["is_model"] = table["threshold"] == self.cutoff
        is_useful = table["flagged"].shift(fill_value=0) < max(0.499, 1.5 * self.flagging.base_rate)
        return table[is_useful | table["is_model"]].to_dict("records")

    # Tables and pictures

    def per_class(self) -> list[dict[Any, Any]]:
        return self.evaluation.per_class.reset_index().to_dict("records")

    def per_fold(self) -> list[dict[Any, Any]]:
        return self.evaluation.per_fold.reset_index().to_dict("records")

    def confusion(self) -> tuple[list[Any], list[tuple[Any, list[float]]]]:
        """The predicted classes, and each true label with its counts."""
        table = self.evaluation.trial.confusion.table(MOST_CONFUSED)
        return table.columns.tolist(), list(zip(table.index.tolist(), table.to_numpy().tolist(), strict=True))

    @property
    def has_curve_for_each_class(self) -> bool:
        return has_curve_for_each_class(self.evaluation)

    def picture(self, kind: str) -> str:
        return quality_picture(self.evaluation, kind)
