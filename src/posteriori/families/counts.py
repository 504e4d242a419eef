"""The models of counts: multinomial, complement, Bernoulli and Poisson."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import ArrayLike

from posteriori.data.labels import LabelledBatch
from posteriori.data.sources.table import Table
from posteriori.encoding.counts import ColumnCounts
from posteriori.evidence.linear import Linear
from posteriori.families.context import TINY, Classes, Parameters
from posteriori.families.family import Block, Family
from posteriori.runtime.records import Array
from posteriori.summaries.running_totals import RunningTotals, Touched
from posteriori.summaries.totals import Totals

_MANY_CLASSES = 8


class CountFamily(Family):
    """A family that needs only the total of each count in each class."""

    runs_in_place = True
    parameter: ClassVar[str] = "probability"  # what ``fitted`` gives, as a heading
    alpha: ArrayLike | None

    def check(self) -> None:
        alpha = np.asarray(self.alpha)
        is_sound = alpha.dtype.kind in "fiu" and alpha.ndim <= 1 and ((alpha >= 0) & (alpha < np.inf)).all()
        self._require("alpha", bool(is_sound), "at least 0")

    def summarise(self, rows: LabelledBatch, block: Block) -> Totals:
        return Totals.of(rows, ColumnCounts(block.columns))

    def running(self, summary: Totals) -> RunningTotals:
        return RunningTotals(summary)

    def fitted(self, summary: Totals, classes: Classes) -> Array:
        """The parameter of each class and count."""
        raise NotImplementedError

    def estimate(self, summary: Totals, classes: Classes) -> Linear:
        return _line(summary, self.fitted(summary, classes))

    def tables(self, summary: Totals, classes: Classes) -> Iterator[Parameters]:
        for name, values in zip(summary.columns, self.fitted(summary, classes).T[:, :, None], strict=True):
            yield Parameters(name, (self.parameter,), values)

    def _alpha(self, size: int) -> Any:
        if isinstance(self.alpha, int | float):
            return self.alpha
        alpha = np.asarray(self.alpha, np.float64)
        self._require("alpha", alpha.shape in ((), (size,)), "one number, or one for each column")
        return alpha if alpha.ndim else float(alpha)

    def _shares(self, totals: Array, class_totals: Array, size: int) -> Array:
        """Lidstone's estimate of some of ``size`` things' shares in each class."""
        alpha = self._alpha(size)
        all_added = alpha.sum() if isinstance(alpha, np.ndarray) else alpha * size
        whole = class_totals + all_added
        shares = np.add(totals, alpha, order=_layout(totals))
        if not all_added:  # with no counts and no smoothing, all are equally likely
            shares[whole == 0], whole[whole == 0] = 1, size
        shares /= whole[:, None]
        return shares

    def _touched(self, running: RunningTotals, row: Table) -> Touched | None:
        """The row's totals, if one smoothing above 0 serves them all, so that no class can be ruled out."""
        is_smoothed = isinstance(self.alpha, int | float) and self.alpha > 0
        return running.touched(row) if is_smoothed else None


def _layout(totals: Array) -> Literal["C", "F"]:
    """Evidence has the classes side by side, but NumPy is slow along so short an axis as a few classes make."""
    return "F" if len(totals) >= _MANY_CLASSES else "C"


def _filled(summary: Totals, classes: Classes) -> tuple[Array, Array]:
    """Totals and the weight behind them, with the whole column's in a class that has no values."""
    if summary.missing is None:
        return summary.totals, summary.known
    known = summary.known * (summary.known > 1e-12 * summary.rows[:, None])  # less what rounding left
    is_empty = classes.note_empty(known, summary.columns)
    return summary.totals + is_empty * summary.totals.sum(axis=0), known + is_empty * known.sum(axis=0)


def _logs(likelihood: Array) -> tuple[Array, Array | None]:
    """Logs of shape (counted, classes), with 0 where the likelihood is 0, and 1 in a second array there.

    The likelihood may be overwritten.
    """
    logs = np.ascontiguousarray(likelihood.T)
    if logs.min(initial=1) > 0:
        return np.log(logs, out=logs), None
    is_impossible = (logs == 0) & logs.any(axis=1, keepdims=True)  # what no class has is as good as unseen
    logs[logs == 0] = 1
    return np.log(logs, out=logs), is_impossible.astype(np.float64)


def _line(summary: Totals, factor: Array) -> Linear:
    """The evidence of a likelihood that each count multiplies by ``factor``, which may be overwritten."""
    slope, ruled_out = _logs(factor)
    mean_count = summary.totals.sum(axis=0) / summary.known.sum(axis=0).clip(TINY)
    veto = None if ruled_out is None else Linear(summary.counter, ruled_out, mean_count)
    return Linear(summary.counter, slope, mean_count, veto=veto)


class Multinomial(CountFamily):
    """Each row is a bag of counts, drawn from its class's shares of the columns.

    Parameters
    ----------
    alpha : float or array of shape (n_columns,), default=1
        Added to every total, so that a column never counted in a class does not rule it out.

    See Also
    --------
    Complement : Often better when the classes differ much in size.
    Text : Counts the words of raw strings for you.

    Examples
    --------
    >>> import posteriori as po
    >>> mail = {"offer": [3, 0], "lunch": [0, 2], "kind": ["spam", "ham"]}
    >>> model = po.NaiveBayes(numeric=po.Multinomial()).fit(mail, "kind")
    >>> model.tables_["offer"]["probability"].to_dict()
    {'ham': 0.25, 'spam': 0.8}
    """

    joint = True

    def __init__(self, alpha: ArrayLike = 1) -> None:
        self.alpha = alpha

    def fitted(self, summary: Totals, classes: Classes) -> Array:
        totals, known = _filled(summary, classes)
        if summary.missing is not None:
            # A missing cell is not a 0: it is taken to hold what the class's other rows hold on average.
            totals = totals * summary.rows[:, None] / known.clip(TINY)
        return self._shares(totals, totals.sum(axis=1), totals.shape[1])

    def row_evidence(self, running: RunningTotals, row: Table, classes: Classes) -> Array | None:
        touched = self._touched(running, row)
        if touched is None:
            return None
        return np.log(self._shares(touched.totals, touched.class_totals, touched.size)) @ touched.counts


class Complement(CountFamily):
    """Scores a class by how badly the counts of all the other classes fit the row. It uses no prior.

    Parameters
    ----------
    alpha : float or array of shape (n_columns,), default=1
        Added to every total.
    norm : bool, default=False
        Scale each class's weights to sum to 1.

    References
    ----------
    Rennie, Shih, Teevan and Karger (2003), "Tackling the poor assumptions of naive Bayes text classifiers".

    Examples
    --------
    >>> import posteriori as po
    >>> mail = {"offer": [3, 0, 0, 1], "lunch": [0, 2, 1, 3], "kind": ["spam", "ham", "ham", "ham"]}
    >>> po.NaiveBayes(numeric=po.Complement()).fit(mail, "kind").predict({"offer": 1, "lunch": 0}).tolist()
    ['spam']
    """

    joint = True
    parameter = "weight"

    def __init__(self, alpha: ArrayLike = 1, norm: bool = False) -> None:
        self.alpha = alpha
        self.norm = norm

    def uses_prior(self) -> bool:
        return False

    def _weights(self, totals: Array, class_totals: Array, size: int) -> Array:
        weights = self._shares(_of_other_classes(totals), _of_other_classes(class_totals), size)
        np.maximum(weights, TINY, out=weights)
        np.log(weights, out=weights)
        return np.negative(weights, out=weights)

    def fitted(self, summary: Totals, classes: Classes) -> Array:
        weights = self._weights(summary.totals, summary.totals.sum(axis=1), len(summary.counter))
        if self.norm:
            weights /= weights.sum(axis=1, keepdims=True).clip(TINY)
        return weights

    def estimate(self, summary: Totals, classes: Classes) -> Linear:
        mean_count = summary.totals.sum(axis=0) / summary.rows.sum()
        return Linear(summary.counter, np.ascontiguousarray(self.fitted(summary, classes).T), mean_count)

    def row_evidence(self, running: RunningTotals, row: Table, classes: Classes) -> Array | None:
        touched = None if self.norm else self._touched(running, row)
        if touched is None:
            return None
        return self._weights(touched.totals, touched.class_totals, touched.size) @ touched.counts


def _of_other_classes(totals: Array) -> Array:
    others = totals.sum(axis=0) - totals
    return np.maximum(others, 0, out=others)


class Bernoulli(CountFamily):
    """Each column is present or absent, and both are evidence.

    Parameters
    ----------
    alpha : float or array of shape (n_columns,), default=1
        Added to the number of rows in which a column is present, and to that in which it is absent.
    binarize : float, optional
        A value above this is present. By default the values are counts, and any but 0 is present.

    Examples
    --------
    >>> import posteriori as po
    >>> visits = {"coughs": [2, 1, 0, 0], "ill": [True, True, False, False]}
    >>> po.NaiveBayes(numeric=po.Bernoulli()).fit(visits, "ill").tables_["coughs"]["probability"].to_dict()
    {False: 0.25, True: 0.75}
    """

    def __init__(self, alpha: ArrayLike = 1, binarize: float | None = None) -> None:
        self.alpha = alpha
        self.binarize = binarize

    def check(self) -> None:
        super().check()
        if self.binarize is not None:
            self._require_number("binarize", -np.inf)

    def summarise(self, rows: LabelledBatch, block: Block) -> Totals:
        counter = ColumnCounts(
            block.columns, above=float(self.binarize or 0), signed=self.binarize is not None
        )
        return Totals.of(rows, counter)

    def fitted(self, summary: Totals, classes: Classes) -> Array:
        totals, known = _filled(summary, classes)
        alpha = self._alpha(totals.shape[1])
        present = np.add(totals, alpha, order=_layout(totals))
        present /= (known + 2 * alpha).clip(TINY)
        return np.minimum(present, 1, out=present)

    def estimate(self, summary: Totals, classes: Classes) -> Linear:
        """The evidence of absence is the intercept, and presence adds the difference."""
        present = self.fitted(summary, classes)
        log_absent, never_absent = _logs(1 - present)
        line = _line(summary, present)
        veto = line.veto
        if never_absent is not None:
            never_present = 0 if veto is None else veto.slope
            veto = Linear(line.counter, never_present - never_absent, line.mean_count, never_absent)
        slope = np.subtract(line.slope, log_absent, out=line.slope)
        return replace(line, slope=slope, intercept=log_absent, veto=veto)


class UnroundedBernoulli(Bernoulli):
    """Takes the values as they are, so that 0.3 is three tenths of a presence, as scikit-learn's can."""

    def summarise(self, rows: LabelledBatch, block: Block) -> Totals:
        return Totals.of(rows, ColumnCounts(block.columns))


class Poisson(CountFamily):
    """Each column is a count with its own rate in each class.

    Parameters
    ----------
    alpha : float or array of shape (n_columns,), optional
        Added to each total, as R's ``laplace`` is. By default the rate is the mean count, except that a
        total of 0 is taken as half a count, so that no class is ruled out.

    Examples
    --------
    >>> import posteriori as po
    >>> drivers = {"claims": [0, 1, 2, 4], "risk": ["low", "low", "high", "high"]}
    >>> po.NaiveBayes(numeric=po.Poisson()).fit(drivers, "risk").tables_["claims"]["rate"].to_dict()
    {'high': 3.0, 'low': 0.5}
    """

    parameter = "rate"

    def __init__(self, alpha: ArrayLike | None = None) -> None:
        self.alpha = alpha

    def check(self) -> None:
        if self.alpha is not None:
            super().check()

    def fitted(self, summary: Totals, classes: Classes) -> Array:
        totals, known = _filled(summary, classes)
        has_default = self.alpha is None
        added = 0.5 * ((totals == 0) & totals.any(axis=0)) if has_default else self._alpha(totals.shape[1])
        return (totals + added) / np.where(known > 0, known, 1)

    def estimate(self, summary: Totals, classes: Classes) -> Linear:
        rate = self.fitted(summary, classes)
        intercept = np.negative(rate.T, order="C")
        return replace(_line(summary, rate), intercept=intercept, factorial=True)
