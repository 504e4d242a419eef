"""Which classes were taken for which. Only the pairs that occur are held, since classes may be many."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from posteriori.engine.decisions import Decision
from posteriori.inspection.evaluation.measures import averaged_decisions, weighted_mean
from posteriori.runtime.records import Array


class Flagging(NamedTuple):
    """What the decisions did for one class. Each is a share, and NaN if there is nothing to take it of."""

    base_rate: float
    flagged: float
    precision: float
    recall: float
    false_rate: float


class Confusion:
    """The true labels are the model's classes, and then any true labels that it does not know."""

    def __init__(self, classes: Array, pairs: Mapping[tuple[Any, int], float]) -> None:
        self._classes = classes
        positions = {label: position for position, label in enumerate(classes.tolist())}
        self._true = np.array([positions.setdefault(label, len(positions)) for label, _ in pairs], np.intp)
        self._decided = np.array([decided for _, decided in pairs], np.intp)
        self._labels = pd.Index(list(positions), tupleize_cols=False)
        weights = np.array(list(pairs.values()))
        are_whole = np.allclose(weights, weights.round(), rtol=1e-9, atol=0)
        self._weights = weights.round().astype(np.int64) if are_whole else weights
        self.support = np.bincount(self._true, self._weights, len(positions)).astype(self._weights.dtype)

    def value(self, measure: str, decision: Decision) -> float:
        truth = np.where(self._true < len(self._classes), self._true, -1)
        return weighted_mean(*averaged_decisions(measure, truth, self._decided, self._weights, decision))

    def flagging(self, position: int) -> Flagging:
        is_positive, is_flagged = self._true == position, self._decided == position
        return Flagging(
            base_rate=weighted_mean(is_positive, self._weights),
            flagged=weighted_mean(is_flagged, self._weights),
            precision=weighted_mean(is_positive, self._weights * is_flagged),
            recall=weighted_mean(is_flagged, self._weights * is_positive),
            false_rate=weighted_mean(is_flagged, self._weights * ~is_positive),
        )

    def unseen_labels(self) -> dict[Any, float]:
        known = len(self._classes)
        return dict(zip(self._labels[known:].tolist(), self.support[known:].tolist(), strict=True))

    def table(self, most: int | None = None) -> pd.DataFrame:
        """True labels down and predicted classes across; only the ``most`` commonest, if that is given."""
        shown = np.sort(np.argsort(-self.support, kind="stable")[:most])
        predicted = shown[shown < len(self._classes)]
        counts = np.zeros((len(shown), len(predicted)), self._weights.dtype)
        is_shown = np.isin(self._true, shown) & np.isin(self._decided, predicted)
        down = np.searchsorted(shown, self._true[is_shown])
        across = np.searchsorted(predicted, self._decided[is_shown])
        counts[down, across] = self._weights[is_shown]
        columns = pd.Index(self._classes[predicted], name="predicted")
        return pd.DataFrame(counts, self._labels[shown].rename("true"), columns)

    def per_class(self) -> pd.DataFrame:
        from sklearn.metrics import precision_recall_fscore_support

        precision, recall, f1, _ = precision_recall_fscore_support(
            self._true,
            self._decided,
            labels=np.arange(len(self._labels)),
            sample_weight=self._weights,
            zero_division=0,
            average=None,
        )
        columns = {"precision": precision, "recall": recall, "f1": f1, "support": self.support}
        return pd.DataFrame(columns, self._labels.rename("class"))
