"""The models of counts: multinomial, complement, Bernoulli and Poisson."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from posteriori.data.labels import LabelledBatch
from posteriori.encoding.counts import ColumnCounts
from posteriori.evidence.linear import Linear
from posteriori.families.context import Classes, Parameters
from posteriori.families.family import Block, Family
from posteriori.runtime.records import Array
from posteriori.summaries.totals import Totals


class CountFamily(Family):
    """A family that needs only the total of each count in each class."""

    alpha: Any
    parameter = "probability"

    def check(self) -> None:
        alpha = np.asarray(self.alpha)
        sound = alpha.dtype.kind in "fiu" and alpha.ndim <= 1 and ((alpha >= 0) & (alpha < np.inf)).all()
        self._require("alpha", bool(sound), "at least 0")

    def summarise(self, rows: LabelledBatch, block: Block) -> Totals:
        return Totals.of(rows, ColumnCounts(block.columns))

    def fitted(self, summary: Totals, classes: Classes) -> Array:
        """The parameter of each class and count."""
        raise NotImplementedError

    def estimate(self, summary: Totals, classes: Classes) -> Linear:
        return _line(summary, self.fitted(summary, classes))

    def tables(self, summary: Any, classes: Classes) -> Iterator[Parameters]:
        for name, values in zip(summary.columns, self.fitted(summary, classes).T[:, :, None], strict=True):
            yield Parameters(name, (self.parameter,), values)

    def _smoothed(self, totals: Array, alpha: Any) -> Array:
        self._require(
            "alpha", np.shape(alpha) in ((), totals.shape[1:]), "one number, or one for each column"
        )
        return totals + np.asarray(alpha)

    def _shares(self, totals: Array) -> Array:
        shares = self._smoothed(totals, self.alpha)
        shares[~shares.any(axis=1)] = 1
        shares /= shares.sum(axis=1, keepdims=True)
        return shares

    def _filled(self, summary: Totals, classes: Classes) -> tuple[Array, Array]:
        """Totals and the weight behind them, with the whole column's in a class that has only blanks."""
        if summary.missing is None:
            return summary.totals, summary.known
        known = summary.known * (summary.known > 1e-12 * summary.rows[:, None])
        empty = classes.note_empty(known, summary.columns)
        return summary.totals + empty * summary.totals.sum(axis=0), known + empty * known.sum(axis=0)


def _log(likelihood: Array) -> tuple[Array, Array | None]:
    """Logs of shape (counted, classes) with 0 where the likelihood is 0, and 1 in a second array there."""
    if likelihood.all():
        return np.log(likelihood.T, order="C"), None
    impossible = (likelihood == 0) & likelihood.any(axis=0)  # what no class has is as good as unseen
    return np.log(np.where(likelihood == 0, 1, likelihood).T, order="C"), impossible.T.astype(
        np.float64, order="C"
    )


def _line(summary: Totals, factor: Array) -> Linear:
    """The evidence of a likelihood that each count multiplies by ``factor``."""
    slope, ruled_out = _log(factor)
    mean_count = summary.totals.sum(axis=0) / summary.known.sum(axis=0).clip(1e-300)
    return Linear(
        summary.counter,
        slope,
        mean_count,
        veto=None if ruled_out is None else Linear(summary.counter, ruled_out, mean_count),
    )


class Multinomial(CountFamily):
    """Each row is a bag of counts, drawn from its class's shares. ``alpha`` is added to every total."""

    joint = True

    def __init__(self, alpha: Any = 1) -> None:
        self.alpha = alpha

    def fitted(self, summary: Totals, classes: Classes) -> Array:
        if summary.missing is None:
            return self._shares(summary.totals)
        # A blank is not a 0: it is taken to hold what the class's other rows hold on average.
        totals, known = self._filled(summary, classes)
        return self._shares(totals * summary.rows[:, None] / known.clip(1e-300))


class Complement(CountFamily):
    """Scores a class by how badly all the other classes fit (Rennie et al. 2003). It uses no prior.

    Parameters
    ----------
    alpha : number, default 1
    norm : bool, default False
        Scale each class's weights to sum to 1.
    """

    joint = True
    parameter = "weight"

    def __init__(self, alpha: Any = 1, norm: bool = False) -> None:
        self.alpha = alpha
        self.norm = norm

    def uses_prior(self) -> bool:
        return False

    def fitted(self, summary: Totals, classes: Classes) -> Array:
        others = np.maximum(summary.totals.sum(axis=0) - summary.totals, 0)
        weights = -np.log(self._shares(others).clip(1e-300))
        return weights / weights.sum(axis=1, keepdims=True).clip(1e-300) if self.norm else weights

    def estimate(self, summary: Totals, classes: Classes) -> Linear:
        mean_count = summary.totals.sum(axis=0) / summary.rows.sum()
        return Linear(summary.counter, self.fitted(summary, classes).T.copy(), mean_count)


class Bernoulli(CountFamily):
    """Each column is present or absent, and both are evidence.

    Parameters
    ----------
    alpha : number, default 1
    binarize : number, optional
        A value above this is present. By default the values are counts, and any but 0 is present.
    """

    def __init__(self, alpha: Any = 1, binarize: float | None = None) -> None:
        self.alpha = alpha
        self.binarize = binarize

    def check(self) -> None:
        super().check()
        if self.binarize is not None:
            self._require_number("binarize", -np.inf)

    def summarise(self, rows: LabelledBatch, block: Block) -> Totals:
        return Totals.of(
            rows, ColumnCounts(block.columns, float(self.binarize or 0), self.binarize is not None)
        )

    def fitted(self, summary: Totals, classes: Classes) -> Array:
        totals, known = self._filled(summary, classes)
        return np.minimum(
            self._smoothed(totals, self.alpha) / (known + 2 * np.asarray(self.alpha)).clip(1e-300), 1
        )

    def estimate(self, summary: Totals, classes: Classes) -> Linear:
        present = self.fitted(summary, classes)
        line, (absent, never_absent) = _line(summary, present), _log(1 - present)
        veto = line.veto
        if never_absent is not None:
            veto = Linear(
                line.counter,
                (0 if veto is None else veto.slope) - never_absent,
                line.mean_count,
                never_absent,
            )
        return replace(line, slope=line.slope - absent, intercept=absent, veto=veto)


class Poisson(CountFamily):
    """Each column is a count with its own rate in each class.

    Parameters
    ----------
    alpha : number, optional
        Added to each total, as R's ``laplace`` is. By default the rate is the mean count, except that a
        total of 0 is taken as half a count, so that no class is ruled out.
    """

    parameter = "rate"

    def __init__(self, alpha: Any = None) -> None:
        self.alpha = alpha

    def check(self) -> None:
        if self.alpha is not None:
            super().check()

    def fitted(self, summary: Totals, classes: Classes) -> Array:
        totals, known = self._filled(summary, classes)
        alpha = np.where(totals == 0, 0.5 * totals.any(axis=0), 0) if self.alpha is None else None
        smoothed = totals + alpha if alpha is not None else self._smoothed(totals, self.alpha)
        return smoothed / np.where(known > 0, known, 1)

    def estimate(self, summary: Totals, classes: Classes) -> Linear:
        rate = self.fitted(summary, classes)
        return replace(_line(summary, rate), intercept=-rate.T.copy(), factorial=True)
