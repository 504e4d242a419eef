"""Categories, by smoothed P(value | class) or by m-estimates of P(class | value)."""

from collections.abc import Iterator
from math import inf, log
from numbers import Real
from typing import Any

import numpy as np

from posteriori.data.labels import LabelledBatch
from posteriori.data.sources.table import Table
from posteriori.encoding.cells import FIRST, MISSING, UNSEEN, Cells, Levels
from posteriori.evidence.lookup import Lookup
from posteriori.families.context import TINY, Classes, Parameters
from posteriori.families.family import Block, Family
from posteriori.runtime.records import Array
from posteriori.summaries.cell_counts import CellCounts
from posteriori.summaries.centring import Number
from posteriori.summaries.running_categories import RunningCategories

_TILE_CELLS = 2**16  # which stay in the cache


class Categorical(Family):
    """The share of each category within each class. A category that training never saw gives no evidence.

    Parameters
    ----------
    alpha : float, default=1
        Added to every count, so that a category never seen in a class does not rule it out.

    See Also
    --------
    MEstimate : Smooths toward the class shares instead.

    Examples
    --------
    Integer codes are numbers unless they are given this family:

    >>> import posteriori as po
    >>> orders = {"zip": [10115, 10115, 80331, 80331], "late": ["no", "no", "no", "yes"]}
    >>> model = po.NaiveBayes(columns={"zip": po.Categorical()}).fit(orders, "late")
    >>> model.tables_["zip"].loc["no"].round(2).to_dict()
    {10115: 0.6, 80331: 0.4}
    """

    reads = ("categories",)
    runs_in_place = True

    def __init__(self, alpha: float = 1) -> None:
        self.alpha = alpha

    def check(self) -> None:
        self._require_number("alpha")

    def summarise(self, rows: LabelledBatch, block: Block) -> CellCounts:
        return CellCounts.of_categories(rows, block.columns)

    def estimate(self, summary: CellCounts, classes: Classes) -> Lookup:
        return smoothed_frequencies(summary, classes, self.alpha)

    def running(self, summary: CellCounts) -> RunningCategories:
        return RunningCategories(summary)

    def row_evidence(self, running: RunningCategories, row: Table, classes: Classes) -> Array | None:
        if not self.alpha:
            return None  # a class may be ruled out
        evidence = [0.0] * len(classes)
        for column, value in zip(running.columns, row.row_categories(running.names), strict=True):
            counts = column.counts(value)
            if not all(column.known):
                return None  # a class has no values
            if counts is None and (value in (inf, -inf) or column.may_be_respelt(value)):
                return None
            if counts is not None and value is not None:
                for label, count in enumerate(counts):
                    evidence[label] += log(_share(count, column.known[label], column.level_count, self.alpha))
        return np.array(evidence)

    def tables(self, summary: CellCounts, classes: Classes) -> Iterator[Parameters]:
        return probability_tables(self.estimate(summary, classes))


class MEstimate(Family):
    """Orange's estimate of P(class | value): ``(count + m * share) / (value's count + m)``.

    Parameters
    ----------
    m : float or "laplace", default=2
        The weight given to the class shares. ``"laplace"`` adds 1 to each class's count instead.

    References
    ----------
    Cestnik (1990), "Estimating probabilities: a crucial task in machine learning".

    Examples
    --------
    >>> import posteriori as po
    >>> days = {"sky": ["sun", "sun", "rain", "rain"], "play": ["yes", "yes", "no", "no"]}
    >>> po.NaiveBayes(categorical=po.MEstimate(m=2)).fit(days, "play").predict_proba({"sky": "sun"}).round(2).tolist()
    [[0.25, 0.75]]
    """

    reads = ("categories",)

    def __init__(self, m: float | str = 2) -> None:
        self.m = m

    def check(self) -> None:
        is_sound = self.m == "laplace" or (isinstance(self.m, Real) and self.m >= 0)
        self._require("m", is_sound, "at least 0, or 'laplace'")

    def summarise(self, rows: LabelledBatch, block: Block) -> CellCounts:
        return CellCounts.of_categories(rows, block.columns)

    def estimate(self, summary: CellCounts, classes: Classes) -> Lookup:
        """The evidence is P(class | value) over the class's share."""
        counts, known = _known_counts(summary)
        counts += 1.0 if isinstance(self.m, str) else self.m * classes.shares
        ratio = counts / counts.sum(axis=1, keepdims=True).clip(TINY) / classes.shares.clip(TINY)
        is_empty = np.repeat(classes.note_empty(known.T, summary.columns), summary.cells.widths, axis=1)
        ratio = lend_ratios(ratio.T, is_empty, classes.shares).T
        return _lookup(summary, np.ascontiguousarray(ratio))

    def tables(self, summary: CellCounts, classes: Classes) -> Iterator[Parameters]:
        for name, levels, ratio in probability_tables(self.estimate(summary, classes)):
            yield Parameters(name, levels, ratio * classes.shares[:, None])


def lend_ratios(ratio: Array, is_empty: Array, shares: Array) -> Array:
    """Give each class with no values the likelihood of the others together. Classes run along the first axis."""
    if not is_empty.any():
        return ratio
    lenders = ~is_empty * shares[:, None]
    return np.where(is_empty, (lenders * ratio).sum(axis=0) / lenders.sum(axis=0), ratio)


def _known_counts(summary: CellCounts) -> tuple[Array, Array]:
    """A copy of the counts without those of missing values, as (cells, classes), and each column's sum of them."""
    starts = summary.cells.offsets[:-1]
    counts = summary.counts.T.copy()
    counts[starts + MISSING] = 0
    return counts, np.add.reduceat(counts, starts, axis=0)


def _share(count: Number, known: Number, level_count: Number, alpha: float) -> Number:
    """Lidstone's estimate of P(value | class), which is Laplace's with an ``alpha`` of 1."""
    return (count + alpha) / (known + alpha * level_count + TINY)


def smoothed_frequencies(summary: CellCounts, classes: Classes, alpha: float) -> Lookup:
    counts, known = _known_counts(summary)
    widths = summary.cells.widths
    if not known.all():
        is_empty = classes.note_empty(known.T, summary.columns).T
        counts += np.repeat(is_empty, widths, axis=0) * counts.sum(axis=1, keepdims=True)
        known = known + is_empty * known.sum(axis=1, keepdims=True)
    terms = np.repeat(np.arange(len(widths)), widths)
    height = max(1, _TILE_CELLS // len(classes))
    for top in range(0, len(counts), height):  # in pieces, since the table may be vast
        cells = slice(top, top + height)
        counts[cells] = _share(counts[cells], known[terms[cells]], widths[terms[cells], None] - FIRST, alpha)
    return _lookup(summary, counts)


def _lookup(summary: CellCounts, likelihood: Array) -> Lookup:
    """This overwrites ``likelihood``, of shape (cells, classes), with its logs."""
    starts = summary.cells.offsets[:-1]
    likelihood[starts + UNSEEN] = likelihood[starts + MISSING] = 1
    if not likelihood.all():
        likelihood[~likelihood.any(axis=1)] = 1  # a cell that no class has is as good as unseen
    with np.errstate(divide="ignore"):
        return Lookup(summary.cells, np.log(likelihood, out=likelihood), summary.counts)


def level_order(level: Any) -> tuple[bool, Any]:
    """A key that sorts numbers before strings."""
    return isinstance(level, str), level


def sorted_labels(cells: Cells, term: int) -> tuple[list[Any], list[int]]:
    """A term's labels in the order to show them, and their positions."""
    labels = cells.labels(term)
    order = list(range(len(labels)))
    if isinstance(cells, Levels):
        order.sort(key=lambda position: level_order(labels[position]))
    return [labels[position] for position in order], order


def probability_tables(evidence: Lookup) -> Iterator[Parameters]:
    for term, name in enumerate(evidence.columns):
        labels, order = sorted_labels(evidence.cells, term)
        span = evidence.cells.span(term)
        values = evidence.values[span].T
        # A cell that no class can have gives no evidence, as if its probability were 1 in all.
        is_impossible = ~values.any(axis=0) & ~evidence.counts[:, span].any(axis=0)
        yield Parameters(name, labels, np.where(is_impossible, 0, np.exp(values))[:, order])
