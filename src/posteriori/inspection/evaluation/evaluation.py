"""How well a model did, as users get it."""

from collections.abc import Sequence
from functools import cached_property
from html import escape
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from posteriori.inspection.evaluation.cutoffs import cutoff_table, usual_thresholds
from posteriori.inspection.evaluation.trial import Trial
from posteriori.runtime.errors import DataError, ParameterError, listing
from posteriori.runtime.mentions import mention
from posteriori.runtime.records import Array

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Evaluation:
    """How well a model did on labelled rows. ``evaluate`` and ``cross_validate`` return one.

    The measures are weighted, and equal scikit-learn's. Those of ranking refer to the class of interest,
    ``positive``. With more than two classes and none named, they are the mean of each class against the rest.

    Parameters
    ----------
    trial : Trial
        What happened when the rows were scored.

    Attributes
    ----------
    classes : ndarray of shape (n_classes,)
        The model's classes.
    positive : label or None
        The class of interest.
    method : str
        How the rows were held out.
    rows : int
        The number of rows tested.

    See Also
    --------
    compare : Evaluate several models on the same folds.

    Examples
    --------
    >>> import posteriori as po
    >>> from sklearn.datasets import load_breast_cancer
    >>> result = po.cross_validate(po.NaiveBayes(positive=0), *load_breast_cancer(return_X_y=True))
    >>> low, high = result.interval("auc")
    >>> 0.97 < low < result.auc < high < 1
    True
    """

    def __init__(self, trial: Trial) -> None:
        if not trial.outcomes.rows:
            raise DataError("There is nothing to evaluate: no row has both a label and a weight above zero.")
        self.trial = trial
        self.classes = trial.classes
        self.method = trial.method
        self.rows = int(trial.outcomes.rows)
        self.positive = trial.positive_label

    # Decisions

    @property
    def accuracy(self) -> float:
        """The share of rows that were classified correctly."""
        return self.trial.value("accuracy")

    @property
    def precision(self) -> float:
        """The share of the rows predicted positive that are positive. NaN if there are none."""
        return self.trial.value("precision")

    @property
    def recall(self) -> float:
        """The share of the positive rows that were predicted positive. NaN if there are none."""
        return self.trial.value("recall")

    @property
    def cost(self) -> float:
        """The mean cost of a decision. Unless ``costs`` says otherwise, a mistake costs 1."""
        return self.trial.value("cost")

    @cached_property
    def confusion(self) -> pd.DataFrame:
        """The weight of each true label (rows) by predicted class (columns)."""
        return self.trial.confusion.table()

    @cached_property
    def per_class(self) -> pd.DataFrame:
        """The precision, recall, F1 score and support of each label."""
        return self.trial.confusion.per_class()

    @property
    def unseen_labels(self) -> dict[Any, float]:
        """The weight of each true label that the model does not know. Those rows count as mistakes."""
        return self.trial.confusion.unseen_labels()

    # Ranking

    @property
    def auc(self) -> float:
        """The area under the ROC curve.

        Folds too small to hold a mix of classes, as in leave-one-out, would understate it. They are then
        joined into at most ten, and this is the mean of the areas within those.
        """
        return self.trial.value("auc")

    @property
    def average_precision(self) -> float:
        """The mean precision at the scores of the positive rows. Guessing gives their share of all rows."""
        return self.trial.value("average_precision")

    @property
    def ks(self) -> float:
        """The Kolmogorov-Smirnov statistic: the widest gap between the true and false positive rates."""
        return self.trial.value("ks")

    def cutoffs(self, thresholds: Sequence[float] | None = None) -> pd.DataFrame:
        """Tabulate what flagging the positive class from various probabilities on would do.

        Parameters
        ----------
        thresholds : sequence of float, optional
            By default, those that flag the top 1%, 2%, 5%, 10%, 20% and so on up to all of the rows.

        Returns
        -------
        DataFrame
            For each ``threshold``: the share of rows ``flagged``, their ``precision``, the ``recall``, the
            ``lift`` of that precision over the share of the class, and the mean ``cost`` of a decision.

        Examples
        --------
        >>> import posteriori as po
        >>> pets = {"kg": [3, 4, 4, 5, 5, 6, 20, 30], "kind": ["cat"] * 6 + ["dog"] * 2}
        >>> po.evaluate(po.NaiveBayes().fit(pets, "kind"), pets).cutoffs([0.5])
           threshold  flagged  precision  recall  lift  cost
        0        0.5     0.25        1.0     1.0   4.0   0.0
        """
        positive, rows = self.trial.decision.positive, self.trial.of_ranking.rows
        if positive is None:
            raise ParameterError(f"Cut-offs are for one class. Name it with {mention('positive')}.")
        cuts = (
            usual_thresholds(rows, positive) if thresholds is None else np.array(thresholds, float, ndmin=1)
        )
        return cutoff_table(rows, positive, self.trial.decision.costs, cuts)

    # Probabilities

    @property
    def log_loss(self) -> float:
        """The mean of minus the log of the probability given to the true class."""
        return self.trial.value("log_loss")

    @property
    def brier(self) -> float:
        """The mean squared error of the probabilities, summed over the classes and halved if there are two."""
        return self.trial.value("brier")

    @property
    def calibration(self) -> pd.DataFrame:
        """For ten bins of rows: their ``weight``, ``stated`` probability, and share ``observed``, with bounds.

        The bins are the deciles of the positive class's probability. Without such a class, they are equal
        ranges of the top probability, and what is observed is the share of right answers.
        """
        measures = self.trial.of_rows
        return measures.calibration.table(measures.units.cases_per_weight)

    @property
    def calibration_error(self) -> float:
        """The mean gap between what is stated and what is observed, over the bins of ``calibration``."""
        return self.trial.value("calibration_error")

    @cached_property
    def proba(self) -> Array:
        """The held-out probabilities, of shape (n_rows, n_classes), in the order of the data.

        A row that was never tested has NaN, and one that was tested several times has the mean.
        """
        return self.trial.proba()

    # Uncertainty

    def interval(self, measure: str = "auc") -> tuple[float, float]:
        """Find the 95% confidence interval of a measure.

        It allows for the chance in which rows, or groups, were drawn. That of AUC uses DeLong's variance.

        Parameters
        ----------
        measure : str, default="auc"
            ``"accuracy"``, ``"precision"``, ``"recall"``, ``"cost"``, ``"auc"``, ``"average_precision"``,
            ``"ks"``, ``"log_loss"``, ``"brier"`` or ``"calibration_error"``.

        Returns
        -------
        low, high : float
            Both are NaN if the measure is.

        Examples
        --------
        >>> import posteriori as po
        >>> pets = {"kg": [3, 4, 20, 30], "kind": ["cat", "cat", "dog", "dog"]}
        >>> low, high = po.evaluate(po.NaiveBayes().fit(pets, "kind"), pets).interval("accuracy")
        >>> round(low, 2), high
        (0.51, 1.0)
        """
        return self.trial.interval(measure)

    @cached_property
    def per_fold(self) -> pd.DataFrame:
        """The rows and measures of each fold, with its ``repeat``, or the ``start`` of its period."""
        return self.trial.per_fold()

    # Showing it

    def plot(self, kind: str | None = None, **style: Any) -> "Figure":
        """Draw the evaluation.

        Parameters
        ----------
        kind : {"confusion", "calibration", "roc", "precision_recall", "gains"}, optional
            By default, the first three side by side.
        **style
            ``ax``, ``figsize``, ``xlabel``, ``ylabel``, ``title``, and properties of lines such as ``color``.

        Returns
        -------
        matplotlib.figure.Figure
            The figure, which pyplot does not hold.

        Examples
        --------
        >>> import posteriori as po
        >>> pets = {"kg": [3, 4, 20, 30], "kind": ["cat", "cat", "dog", "dog"]}
        >>> figure = po.evaluate(po.NaiveBayes().fit(pets, "kind"), pets).plot("gains")
        """
        from posteriori.inspection.plots.quality import plot_evaluation

        return plot_evaluation(self, kind, **style)

    def to_dict(self) -> dict[str, Any]:
        """Give the measures and tables as plain values, ready for JSON.

        Returns
        -------
        dict
            Each measure under its name, their ``intervals``, and the tables as lists.

        Examples
        --------
        >>> import posteriori as po
        >>> pets = {"kg": [3, 4, 20, 30], "kind": ["cat", "cat", "dog", "dog"]}
        >>> po.evaluate(po.NaiveBayes().fit(pets, "kind"), pets).to_dict()["confusion"]
        [[2, 0], [0, 2]]
        """
        measures = self.trial.shown_measures
        folds = self.per_fold.reset_index()
        dates = dict.fromkeys(folds.select_dtypes("datetime"), str)
        return {
            "method": self.method,
            "rows": self.rows,
            **{measure: self.trial.value(measure) for measure in measures},
            "intervals": {measure: list(self.interval(measure)) for measure in measures},
            "classes": self.classes.tolist(),
            "positive": self.positive,
            "unseen_labels": [
                {"label": label, "weight": weight} for label, weight in self.unseen_labels.items()
            ],
            "confusion": self.confusion.to_numpy().tolist(),
            "per_class": self.per_class.reset_index().to_dict("records"),
            "per_fold": folds.astype(dates).to_dict("records"),
            "cutoffs": [] if self.positive is None else self.cutoffs().to_dict("records"),
        }

    def _headline(self) -> str:
        lines = [self.trial.caption, f"{'95% interval':>44}"]
        for measure in self.trial.shown_measures:
            low, high = self.interval(measure)
            lines.append(
                f"  {measure.replace('_', ' '):<18}{self.trial.value(measure):.4f}  {low:.4f} to {high:.4f}"
            )
        if self.unseen_labels:
            count = sum(self.unseen_labels.values())
            lines.append(
                f"{count:,.10g} row(s) have a label never seen in training, "
                f"and count as mistakes: {listing(self.unseen_labels)}"
            )
        return "\n".join(lines)

    def __repr__(self) -> str:
        per_class = self.per_class.to_string(float_format="{:.3f}".format, max_rows=40)
        confusion = self.trial.confusion.table(most=20).to_string(float_format="{:.1f}".format)
        return f"{self._headline()}\n\n{per_class}\n\n{confusion}"

    def _repr_html_(self) -> str:
        per_class = self.per_class.round(3).to_html(max_rows=40)
        confusion = self.trial.confusion.table(most=20).round(1).to_html()
        return f"<pre>{escape(self._headline())}</pre>{per_class}{confusion}"
