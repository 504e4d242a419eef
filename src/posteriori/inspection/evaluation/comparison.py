"""Several models on the same folds."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from html import escape
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from posteriori.inspection.evaluation.evaluation import Evaluation
from posteriori.runtime.errors import ParameterError, listing

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_LOWER_IS_BETTER = ("log_loss", "brier", "cost")


class Comparison(Mapping[str, Evaluation]):
    """The evaluations of several models, by name. ``compare`` returns one.

    The models were tested on the same rows, so their differences are known much more closely than their own
    intervals suggest.

    Parameters
    ----------
    evaluations : mapping of str to Evaluation
        From the same folds. The first is the baseline.
    seconds : mapping of str to float
        The time that each took.

    Attributes
    ----------
    baseline : str
        The name of the model that ``differences`` sets the others against.

    Examples
    --------
    >>> import posteriori as po
    >>> from sklearn.datasets import load_digits
    >>> models = {"naive": po.GaussianNB(), "lda": po.LinearDiscriminantAnalysis()}
    >>> comparison = po.compare(models, *load_digits(return_X_y=True))
    >>> comparison.differences.loc[("lda", "accuracy"), "verdict"]
    'better'
    >>> comparison["lda"].accuracy > 0.9
    True
    """

    def __init__(self, evaluations: Mapping[str, Evaluation], seconds: Mapping[str, float]) -> None:
        self._evaluations = dict(evaluations)
        self._seconds = seconds
        self.baseline = next(iter(evaluations))

    def __getitem__(self, name: str) -> Evaluation:
        return self._evaluations[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._evaluations)

    def __len__(self) -> int:
        return len(self._evaluations)

    @property
    def _measures(self) -> tuple[str, ...]:
        return self[self.baseline].trial.shown_measures

    @cached_property
    def table(self) -> pd.DataFrame:
        """The measures of each model, and the ``seconds`` that it took."""
        lines = [[result.trial.value(measure) for measure in self._measures] for result in self.values()]
        table = pd.DataFrame(lines, pd.Index(list(self), name="model"), list(self._measures))
        return table.assign(seconds=[self._seconds[name] for name in self])

    @cached_property
    def differences(self) -> pd.DataFrame:
        """For each other model and measure: its ``difference`` from the baseline, with a 95% interval.

        The ``verdict`` is "better" or "worse" where the interval from ``low`` to ``high`` excludes 0, and
        otherwise "unclear". Calibration error is left out, since chance alone raises it.
        """
        lines = []
        for name in list(self)[1:]:
            for measure in self._measures:
                difference, low, high = self.difference(name, self.baseline, measure)
                if measure != "calibration_error" and not np.isnan(difference):
                    lines.append((name, measure, difference, low, high, _verdict(measure, low, high)))
        columns = ["model", "measure", "difference", "low", "high", "verdict"]
        return pd.DataFrame(lines, columns=columns).set_index(["model", "measure"])

    def difference(self, model: str, other: str, measure: str = "auc") -> tuple[float, float, float]:
        """Set any two of the models against each other, row by row.

        Parameters
        ----------
        model, other : str
            Their names.
        measure : str, default="auc"
            Any that ``Evaluation.interval`` takes. For AUC this is DeLong's paired test.

        Returns
        -------
        difference, low, high : float
            The measure of ``model`` less that of ``other``, and its 95% interval.

        Examples
        --------
        >>> import posteriori as po
        >>> from sklearn.datasets import load_iris
        >>> twins = po.compare({"a": po.GaussianNB(), "b": po.GaussianNB()}, *load_iris(return_X_y=True))
        >>> twins.difference("b", "a", "accuracy")
        (0.0, 0.0, 0.0)
        """
        for name in model, other:
            if name not in self:
                raise ParameterError(f"There is no model {name!r}. The models are {listing(self)}.")
        first, second = self[model].trial, self[other].trial
        difference = first.value(measure) - second.value(measure)
        if np.isnan(difference):
            return np.nan, np.nan, np.nan
        margin = (first.error(measure) - second.error(measure)).margin
        return difference, difference - margin, difference + margin

    def plot(self, kind: str = "roc", **style: Any) -> "Figure":
        """Draw one curve for each model, on the same axes.

        Parameters
        ----------
        kind : {"roc", "precision_recall", "gains", "calibration"}, default="roc"
            Without a class of interest, a model's curve is the mean of each class against the rest.
        **style
            ``ax``, ``figsize``, ``xlabel``, ``ylabel``, ``title``, and properties of lines.

        Returns
        -------
        matplotlib.figure.Figure
            The figure, which pyplot does not hold.

        Examples
        --------
        >>> import posteriori as po
        >>> from sklearn.datasets import load_iris
        >>> models = {"naive": po.GaussianNB(), "lda": po.LinearDiscriminantAnalysis()}
        >>> figure = po.compare(models, *load_iris(return_X_y=True)).plot()
        """
        from posteriori.inspection.plots.quality import plot_comparison

        return plot_comparison(self, kind, **style)

    def to_list(self) -> list[dict[str, Any]]:
        """Give each model's evaluation as plain values, ready for JSON.

        Returns
        -------
        list of dict
            As from ``Evaluation.to_dict``, with the ``model``'s name, its ``seconds`` and its ``differences``.

        Examples
        --------
        >>> import posteriori as po
        >>> from sklearn.datasets import load_iris
        >>> po.compare({"naive": po.GaussianNB()}, *load_iris(return_X_y=True)).to_list()[0]["model"]
        'naive'
        """
        differences: dict[Any, dict[Any, Any]] = {name: {} for name in self}
        for line in self.differences.reset_index().to_dict("records"):
            name, measure = line.pop("model"), line.pop("measure")
            differences[name][measure] = line
        return [
            {
                "model": name,
                **result.to_dict(),
                "seconds": self._seconds[name],
                "differences": differences[name],
            }
            for name, result in self.items()
        ]

    def __repr__(self) -> str:
        return f"{self[self.baseline].trial.caption}\n{comparison_text(self)}"

    def _repr_html_(self) -> str:
        page = f"<p>{escape(self[self.baseline].trial.caption)}</p>{self.table.round(4).to_html()}"
        if len(self.differences):
            page += f"<p>{escape(_differences_title(self))}</p>{self.differences.round(4).to_html()}"
        return page


def comparison_text(comparison: Comparison) -> str:
    """The table of measures, and then that of the differences."""
    formats = {"seconds": "{:.2f}".format}
    text = comparison.table.reset_index().to_string(
        index=False, float_format="{:.4f}".format, formatters=formats
    )
    if comparison.differences.empty:
        return text
    differences = comparison.differences.to_string(float_format="{:+.4f}".format)
    return f"{text}\n\n{_differences_title(comparison)}\n{differences}"


def _differences_title(comparison: Comparison) -> str:
    return f"Differences from {comparison.baseline}, with 95% intervals"


def _verdict(measure: str, low: float, high: float) -> str:
    if low <= 0 <= high:
        return "unclear"
    return "better" if (high < 0) == (measure in _LOWER_IS_BETTER) else "worse"
