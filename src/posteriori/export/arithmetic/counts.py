"""The formulas of evidence that is a straight line in each count, be it of a column or of a word."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from posteriori.encoding.counts import ColumnCounts
from posteriori.encoding.damping import DampedCounts, DampedWords
from posteriori.encoding.words import Words
from posteriori.evidence.linear import Linear
from posteriori.export.arithmetic.columnwise import Terms
from posteriori.export.arithmetic.refusals import formula_for
from posteriori.export.arithmetic.values import Operand, Values, where
from posteriori.export.arithmetic.writer import Writer
from posteriori.runtime.records import Array

# Between these, no product with a log likelihood overflows or underflows.
_SMALLEST_COUNT, _LARGEST_COUNT = 1e-200, 1e200


def linear(evidence: Linear, writer: Writer) -> Terms:
    return formula_for(evidence.counter, COUNTER_FORMULAS, writer)(evidence, evidence.counter, writer)


def _columns(evidence: Linear, counter: ColumnCounts, writer: Writer, damping: Values | None = None) -> Terms:
    for terms in writer.groups(_says_something(evidence)):
        counts = _counts(counter, terms, writer)
        if damping is not None:
            counts = counts / damping
        line = _line(evidence, terms, counts).or_zero()
        yield line if evidence.veto is None else _vetoed(line, _line(evidence.veto, terms, counts))


def _damped_columns(evidence: Linear, counter: DampedCounts, writer: Writer) -> Terms:
    present: Operand = 0.0
    for terms in writer.groups(np.ones(len(counter))):
        present = (_counts(counter, terms, writer).or_zero().sum() + present).kept("present")
    assert isinstance(present, Values)
    return _columns(evidence, counter, writer, _damping(present))


def _says_something(evidence: Linear) -> Array:
    """Whether each counted thing has any evidence at all."""
    used = np.asarray(evidence.slope.any(axis=1))
    if evidence.intercept is not None:
        used |= evidence.intercept.any(axis=1)
    return used if evidence.veto is None else used | _says_something(evidence.veto)


def _counts(counter: ColumnCounts, terms: Array, writer: Writer) -> Values:
    x = writer.numbers([counter.columns[term] for term in terms], are_counts=not counter.signed)
    if counter.above is None:
        return x.bounded(_SMALLEST_COUNT, _LARGEST_COUNT)
    presence = where(x > float(counter.above), 1.0, 0.0)
    return where(x.is_missing(), x, presence).kept("has")


def _line(evidence: Linear, terms: Array, counts: Values) -> Values:
    rise = counts * evidence.slope[terms].T
    return rise if evidence.intercept is None else rise + evidence.intercept[terms].T


def _damping(present: Values) -> Values:
    return present.at_least(1.0).root().kept("damping")


def _vetoed(line: Values, reasons_against: Values) -> Values:
    return where(reasons_against > 0.0, -np.inf, line)


def _text(evidence: Linear, words: Words, writer: Writer, *, is_damped: bool) -> Terms:
    """A text is one term. Every sum over its words is taken in one pass over it."""
    if not len(words):
        return
    classes = evidence.slope.shape[1]
    weights = [evidence.slope.T]
    if evidence.veto is not None:
        weights.append(evidence.veto.slope.T)
    if is_damped:
        weights.append(np.ones((1, len(words))))
    totals = writer.word_totals(words, np.concatenate(weights))

    def summed(line: Linear, first: int) -> Values:
        rise = totals[np.arange(first, first + classes)]
        if is_damped:
            rise = rise / _damping(totals[totals.shape[0] - 1])
        return rise if line.intercept is None else rise + line.intercept.sum(axis=0)

    line = summed(evidence, 0).or_zero()
    if evidence.veto is not None:
        line = _vetoed(line, summed(evidence.veto, classes))
    yield line


COUNTER_FORMULAS: dict[type, Callable[[Linear, Any, Writer], Terms]] = {
    ColumnCounts: _columns,
    DampedCounts: _damped_columns,
    Words: partial(_text, is_damped=False),
    DampedWords: partial(_text, is_damped=True),
}
