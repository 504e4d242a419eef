"""The measures of a model's quality."""

from functools import cached_property
from html import escape
from typing import Any

import numpy as np
import pandas as pd

from posteriori.inspection.evaluation.outcomes import Kept, Outcomes
from posteriori.runtime.errors import DataError, listing
from posteriori.runtime.records import Array

MEASURES = ("accuracy", "log_loss", "brier", "auc", "calibration_error")


class Evaluation:
    """How well a model did. The measures are weighted, and equal scikit-learn's.

    Attributes
    ----------
    classes : array
        The model's classes.
    unseen_labels : dict
        The weight of each true label that the model does not know. Those rows count as mistakes.
    method : str
        Which rows were scored.
    """

    def __init__(self, classes: Array, outcomes: Outcomes, method: str) -> None:
        if not outcomes.rows:
            raise DataError("There is nothing to evaluate: no row has both a label and a weight above zero.")
        self.classes, self.method, self._outcomes = classes, method, outcomes
        self._weight = outcomes.calibration[:, 0].sum()
        unseen = self.confusion.iloc[len(classes) :].sum(axis=1)
        self.unseen_labels = dict(zip(unseen.index.tolist(), unseen.tolist(), strict=True))

    @property
    def rows(self) -> int:
        return self._outcomes.rows

    @cached_property
    def confusion(self) -> pd.DataFrame:
        """The weight of each true label (rows) by predicted class (columns)."""
        labels = {label: at for at, label in enumerate(self.classes.tolist())}
        for label, _ in self._outcomes.pairs:
            labels.setdefault(label, len(labels))
        counts = np.zeros((len(labels), len(self.classes)))
        for (label, decided), weight in self._outcomes.pairs.items():
            counts[labels[label], decided] = weight
        counts = counts.astype(np.int64) if (counts == np.round(counts)).all() else counts
        return pd.DataFrame(
            counts,
            pd.Index(list(labels), name="true", tupleize_cols=False),
            pd.Index(self.classes, name="predicted"),
        )

    @property
    def accuracy(self) -> float:
        return float(np.trace(self.confusion.to_numpy()) / self.confusion.to_numpy().sum())

    @property
    def log_loss(self) -> float:
        return float(self._outcomes.losses[0] / self._weight)

    @property
    def brier(self) -> float:
        """The mean squared error of the probabilities, summed over the classes and halved if there are two."""
        return float(self._outcomes.losses[1] / self._weight / (2 if len(self.classes) == 2 else 1))

    @cached_property
    def scored(self) -> Kept:
        """The scored rows in order: all of them up to about a million, and a random sample past that."""
        kept = Kept.joined(self._outcomes.kept)
        return kept.take(np.argsort(kept.position, kind="stable"))

    @cached_property
    def auc(self) -> float:
        """The area under the ROC curve; with more than two classes, the mean of each against the rest."""
        from sklearn.metrics import roc_auc_score

        rows = self.scored
        labels = [1] if len(self.classes) == 2 else range(len(self.classes))
        areas = [
            roc_auc_score(own, rows.proba[:, label], sample_weight=rows.weight)
            for label in labels
            if (own := rows.truth == label).any() and not own.all()
        ]
        return float(np.mean(areas)) if areas else np.nan

    @property
    def calibration(self) -> pd.DataFrame:
        """For ten equal ranges of the top probability: the rows' weight, mean confidence and share right."""
        weight, confidence, right = self._outcomes.calibration[self._outcomes.calibration[:, 0] > 0].T
        return pd.DataFrame({"weight": weight, "confidence": confidence / weight, "right": right / weight})

    @property
    def calibration_error(self) -> float:
        """The mean gap between confidence and the share right, over the ranges of ``calibration``."""
        return float(np.abs(np.diff(self._outcomes.calibration[:, 1:])).sum() / self._weight)

    @cached_property
    def per_class(self) -> pd.DataFrame:
        """The precision, recall, F1 score and support of each label."""
        from sklearn.metrics import precision_recall_fscore_support

        counts = self.confusion.to_numpy()
        true, said = counts.nonzero()
        measures = precision_recall_fscore_support(
            true, said, labels=np.arange(len(counts)), sample_weight=counts[true, said], zero_division=0
        )
        table = pd.DataFrame(
            dict(zip(("precision", "recall", "f1"), measures, strict=False)), self.confusion.index
        )
        return table.assign(support=counts.sum(axis=1)).rename_axis("class")

    def to_dict(self) -> dict[str, Any]:
        return {
            "method": self.method,
            "rows": self.rows,
            **{name: getattr(self, name) for name in MEASURES},
            "classes": self.classes.tolist(),
            "unseen_labels": [
                {"label": label, "weight": weight} for label, weight in self.unseen_labels.items()
            ],
            "confusion": self.confusion.to_numpy().tolist(),
            "per_class": self.per_class.reset_index().to_dict("records"),
        }

    def _headline(self) -> str:
        lines = [f"{self.rows:,} rows, {self.method}"]
        lines += [f"  {name.replace('_', ' '):<18}{getattr(self, name):.4f}" for name in MEASURES]
        if self.unseen_labels:
            count = sum(self.unseen_labels.values())
            lines.append(
                f"{count:,.10g} row(s) have a label never seen in training, "
                f"and count as mistakes: {listing(self.unseen_labels)}"
            )
        return "\n".join(lines)

    def __repr__(self) -> str:
        tables = (
            self.per_class.to_string(float_format="{:.3f}".format, max_rows=40),
            self.confusion.to_string(max_rows=20, max_cols=20),
        )
        return "\n\n".join([self._headline(), *tables])

    def _repr_html_(self) -> str:
        tables = (
            self.per_class.round(3).to_html(max_rows=40),
            self.confusion.to_html(max_rows=20, max_cols=20),
        )
        return f"<pre>{escape(self._headline())}</pre>{''.join(tables)}"
