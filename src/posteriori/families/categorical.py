"""Categories, by smoothed P(value | class) or by m-estimates of P(class | value)."""

from collections.abc import Iterator, Sequence
from numbers import Real
from typing import Any

import numpy as np

from posteriori.data.labels import LabelledBatch
from posteriori.encoding.cells import FIRST, MISSING, UNSEEN, Cells, Levels
from posteriori.evidence.lookup import Lookup
from posteriori.families.context import Classes, Parameters
from posteriori.families.family import Block, Family
from posteriori.runtime.records import Array
from posteriori.summaries.cell_counts import CellCounts

_WARN_OF_IDENTIFIER = 5  # with this many rows and no value repeated
_DROP_IDENTIFIER = 100
# Whole numbers are codes if they stay small, or leave few gaps. Otherwise they are names, as postal codes are.
_SMALL_CODES = 10_000
_CODES_A_LEVEL = 16


class Categorical(Family):
    """The share of each category within each class, with ``alpha`` added to every count.

    A category that training never saw gives no evidence.
    """

    reads = ("categories",)

    def __init__(self, alpha: float = 1) -> None:
        self.alpha = alpha

    def check(self) -> None:
        self._require_number("alpha")

    def summarise(self, rows: LabelledBatch, block: Block) -> CellCounts:
        return CellCounts.of_categories(rows, block.columns)

    def estimate(self, summary: CellCounts, classes: Classes) -> Lookup:
        return _without_identifiers(smoothed_frequencies(summary, classes, self.alpha), classes)

    def tables(self, summary: Any, classes: Classes) -> Iterator[Parameters]:
        return probability_tables(self.estimate(summary, classes))


class Codes(Categorical):
    """Categories as scikit-learn's CategoricalNB takes them: every code up to the largest one counts."""

    def __init__(self, alpha: float = 1, min_categories: Any = None) -> None:
        self.alpha = alpha
        self.min_categories = min_categories

    def summarise(self, rows: LabelledBatch, block: Block) -> CellCounts:
        return CellCounts.of_categories(rows, block.columns, gaps=True)

    def completed(self, summary: CellCounts) -> CellCounts:
        """With the levels of each column in order, and every code among them."""
        fewest = self._fewest(len(summary.columns))
        cells: Any = summary.cells
        occurs = summary.occurs()
        occurs[cells.offsets[:-1] + MISSING] = False
        counts = list(
            map(_code_count, cells.levels, np.add.reduceat(occurs, cells.offsets[:-1], dtype=int).tolist())
        )
        if None in counts:
            summary = summary.occupied()  # gaps were kept for codes, which some turned out not to be
            cells = summary.cells
        levels = [
            sorted(own, key=_order) if count is None else range(max(least, count))
            for own, count, least in zip(cells.levels, counts, fewest, strict=True)
        ]
        if levels == cells.levels:
            return summary
        complete = Levels(summary.columns, levels)
        return CellCounts(complete, np.zeros((len(summary.counts), complete.offsets[-1]))).merge(summary)

    def _fewest(self, columns: int) -> list[int]:
        if self.min_categories is None:
            return [1] * columns
        fewest = np.asarray(self.min_categories)
        sound = fewest.dtype.kind in "iu" and fewest.shape in ((), (columns,)) and fewest.min() > 0
        self._require("min_categories", sound, "a positive whole number, or one for each column")
        return np.broadcast_to(fewest, columns).tolist()

    def estimate(self, summary: CellCounts, classes: Classes) -> Lookup:
        return smoothed_frequencies(self.completed(summary), classes, self.alpha)


def _code_count(levels: Sequence[Any], occurring: int) -> int | None:
    """How many codes the levels imply, or None if they are not codes."""
    if isinstance(levels, range):
        count = len(levels)
    elif all(not isinstance(level, str) and level >= 0 and level == int(level) for level in levels):
        count = int(max(levels, default=0)) + 1
    else:
        return None
    return count if count <= max(_SMALL_CODES, _CODES_A_LEVEL * occurring) else None


class MEstimate(Family):
    """Orange's estimate of P(class | value): ``(count + m * share) / (value's count + m)``.

    Parameters
    ----------
    m : number or "laplace", default 2
        The weight given to the class shares. ``"laplace"`` adds 1 to each class's count instead.
    """

    reads = ("categories",)

    def __init__(self, m: float | str = 2) -> None:
        self.m = m

    def check(self) -> None:
        self._require(
            "m", self.m == "laplace" or (isinstance(self.m, Real) and self.m >= 0), "at least 0, or 'laplace'"
        )

    def summarise(self, rows: LabelledBatch, block: Block) -> CellCounts:
        return CellCounts.of_categories(rows, block.columns)

    def estimate(self, summary: CellCounts, classes: Classes) -> Lookup:
        counts, weight = _known_counts(summary)
        counts = counts + (1.0 if isinstance(self.m, str) else self.m * classes.shares[:, None])
        ratio = counts / counts.sum(axis=0).clip(1e-300) / classes.shares.clip(1e-300)[:, None]
        empty = np.repeat(classes.note_empty(weight, summary.columns), summary.cells.widths, axis=1)
        return _without_identifiers(_lookup(summary, lend_ratios(ratio, empty, classes.shares)), classes)

    def tables(self, summary: Any, classes: Classes) -> Iterator[Parameters]:
        for name, levels, ratio in probability_tables(self.estimate(summary, classes)):
            yield Parameters(name, levels, ratio * classes.shares[:, None])


def lend_ratios(ratio: Array, empty: Array, shares: Array) -> Array:
    """Give each class with no values the likelihood of the others together. Classes run along the first axis."""
    if not empty.any():
        return ratio
    lenders = ~empty * shares[:, None]
    return np.where(empty, (lenders * ratio).sum(axis=0) / lenders.sum(axis=0), ratio)


def _known_counts(summary: CellCounts) -> tuple[Array, Array]:
    """The counts without those of blanks, and their sum for each class and column."""
    counts, starts = summary.counts.copy(), summary.cells.offsets[:-1]
    counts[:, starts + MISSING] = 0
    return counts, np.add.reduceat(counts, starts, axis=1)


def smoothed_frequencies(summary: CellCounts, classes: Classes, alpha: float) -> Lookup:
    counts, weight = _known_counts(summary)
    widths = summary.cells.widths
    if not weight.all():
        empty = classes.note_empty(weight, summary.columns)
        counts += np.repeat(empty, widths, axis=1) * counts.sum(axis=0)
        weight = weight + empty * weight.sum(axis=0)
    totals = (weight + alpha * (widths - FIRST)).clip(1e-300)
    return _lookup(summary, (counts + alpha) / np.repeat(totals, widths, axis=1))


def _lookup(summary: CellCounts, likelihood: Array) -> Lookup:
    with np.errstate(divide="ignore"):
        values = np.log(likelihood.T, order="C")
    starts = summary.cells.offsets[:-1]
    values[starts + UNSEEN] = values[starts + MISSING] = 0
    values[~likelihood.any(axis=0)] = 0  # a cell that no class has is as good as unseen
    return Lookup(summary.cells, values, summary.counts)


def _without_identifiers(evidence: Lookup, classes: Classes) -> Lookup:
    cells = evidence.cells
    for term in np.flatnonzero(cells.widths >= _WARN_OF_IDENTIFIER + FIRST).tolist():
        if (evidence.counts[:, cells.span(term)].sum(axis=0) == 1).all():
            if dropped := cells.widths[term] >= _DROP_IDENTIFIER + FIRST:
                evidence.values[cells.span(term)] = 0
                classes.left_out[cells.columns[term]] = IDENTIFIER
            else:
                classes.notes.append(identifier_note(cells.columns[term], dropped))
    return evidence


IDENTIFIER = "an identifier: it has a different value in every row"


def identifier_note(column: Any, dropped: bool) -> str:
    outcome = (
        "so it is left out as an identifier"
        if dropped
        else "like an identifier, so it says nothing about new rows"
    )
    return f"Column {column!r} has a different value in every row, {outcome}."


def _order(level: Any) -> tuple[bool, Any]:
    return isinstance(level, str), level


def sorted_labels(cells: Cells, term: int) -> tuple[list[Any], list[int]]:
    """A term's labels in the order to show them, and their positions."""
    labels = cells.labels(term)
    order = list(range(len(labels)))
    if isinstance(cells, Levels):
        order.sort(key=lambda at: _order(labels[at]))
    return [labels[at] for at in order], order


def probability_tables(evidence: Lookup) -> Iterator[Parameters]:
    for term, name in enumerate(evidence.columns):
        labels, order = sorted_labels(evidence.cells, term)
        span = evidence.cells.span(term)
        values = evidence.values[span].T
        # A cell that no class can have gives no evidence, as if its probability were 1 in all.
        is_impossible = ~values.any(axis=0) & ~evidence.counts[:, span].any(axis=0)
        yield Parameters(name, labels, np.where(is_impossible, 0, np.exp(values))[:, order])
