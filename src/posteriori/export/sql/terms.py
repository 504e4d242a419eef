"""The shapes of evidence whose terms each read one or two columns."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from sqlglot import exp

from posteriori.data.sources.table import LARGEST
from posteriori.encoding.cells import FIRST, Bins
from posteriori.encoding.damping import DampedCounts
from posteriori.encoding.grid import Grid
from posteriori.evidence.curve import Curve
from posteriori.evidence.linear import Linear
from posteriori.evidence.lookup import Lookup
from posteriori.evidence.quadratic import FARTHEST, Quadratic
from posteriori.export.sql.row import Row
from posteriori.export.sql.syntax import (
    Sql,
    below,
    call,
    case,
    cast,
    minus,
    or_zero,
    over,
    plus,
    squared,
    times,
    total,
    when,
    whole,
)
from posteriori.runtime.records import Array

Term = Sequence[Sql]  # what each class gets, which is never NULL
Groups = Iterator[list[Term]]  # each group is added to the scores before the next is read

_GROUP = 100  # terms, so that no step is too wide for a database however wide the table
_DECIMALS = 10  # of a log likelihood
ROOT_OF_LARGEST = 3e151  # a hundred thousand squares of this still add up to a double
LEAST_LOG = -700  # PostgreSQL raises an error where EXP would give 0


def _groups(is_used: Any) -> Iterator[list[int]]:
    used = np.flatnonzero(is_used).tolist()
    return (used[start : start + _GROUP] for start in range(0, len(used), _GROUP))


def _differs(values: Array, offsets: Array) -> Array:
    """Whether each term has a cell in which the classes do not all get the same."""
    differs = (values != values[..., :1]).reshape(len(values), -1).any(axis=1)
    return np.logical_or.reduceat(differs, offsets[:-1]) if len(differs) else differs


def exp_or_zero(value: Sql) -> Sql:
    return when(below(value, whole(LEAST_LOG)), whole(0), call("EXP", value))


def lookup(evidence: Lookup, row: Row) -> Groups:
    cells: Any = evidence.cells
    values = evidence.values.round(_DECIMALS) + 0.0
    for terms in _groups(_differs(values, cells.offsets)):
        found = _pair_cells(cells, terms, row) if isinstance(cells, Grid) else row.cells(cells, terms)
        yield [
            [row.engine.element(own, cell) for own in values[cells.offsets[term] : cells.offsets[term + 1]].T]
            for term, cell in zip(terms, found, strict=True)
        ]


def _pair_cells(grid: Grid, terms: Sequence[int], row: Row) -> list[Sql]:
    alone = [
        cell for cells in (grid.bins, grid.levels) for cell in row.cells(cells, range(len(cells.columns)))
    ]
    found = []
    for term in terms:
        first, second = grid.sides[term]
        cell = plus(times(alone[first], whole(grid.shapes[term, 1])), alone[second])
        found.append(("cell_{}_and_{}".format(*grid.pairs[term]), cell))
    return row.steps.add("pairs", found)


def tamed(row: Row, values: Sequence[Sql], scales: Any, farthest: Any) -> list[Sql]:
    """The values in a form that is safe to multiply, in a step of their own if they need one."""
    safe = list(map(row.engine.tamed, values, scales, farthest))
    if all(own is value for own, value in zip(safe, values, strict=True)):
        return safe
    return row.steps.add("in_range", [(value.name, own) for value, own in zip(values, safe, strict=True)])


def quadratic(evidence: Quadratic, row: Row) -> Groups:
    deviation = np.sqrt(evidence.variance)
    for terms in _groups(np.isfinite(deviation).all(axis=1)):
        scales = deviation[terms].min(axis=1)
        numbers = tamed(
            row, row.numbers(evidence.columns[at] for at in terms), scales, scales * ROOT_OF_LARGEST
        )
        parabolas = [_parabolas(evidence, term, x, row) for term, x in zip(terms, numbers, strict=True)]
        if evidence.background is not None:
            parabolas = _mixtures(evidence.background[terms], numbers, parabolas, row)
        yield [[or_zero(own) for own in term] for term in parabolas]


def _parabolas(evidence: Quadratic, term: int, x: Sql, row: Row) -> list[Sql]:
    number, deviations = row.engine.number, np.sqrt(evidence.variance[term])
    means = np.where(np.abs(evidence.mean[term]) < 1e-30 * deviations, 0, evidence.mean[term])
    return [
        minus(number(peak), over(squared(over(minus(x, number(mean)), number(deviation))), whole(2)))
        for mean, deviation, peak in zip(means, deviations, evidence.parabola[2][term], strict=True)
    ]


def _mixtures(
    background: Array, numbers: Sequence[Sql], parabolas: list[list[Sql]], row: Row
) -> list[list[Sql]]:
    engine, tails = row.engine, []
    for x, (centre, scale) in zip(numbers, background, strict=True):
        distance = engine.least(call("ABS", minus(x, engine.number(centre))), engine.number(FARTHEST * scale))
        tails.append((f"tail_{x.name}", plus(whole(1), squared(over(distance, engine.number(scale))))))
    return [
        [call("LN", plus(whole(1), times(exp_or_zero(own), tail))) for own in term]
        for term, tail in zip(parabolas, row.steps.add("background", tails), strict=True)
    ]


def polynomials(
    row: Row, bins: Bins, terms: Sequence[int], anchors: Array, coefficients: Array
) -> list[Term]:
    """For each term and output, a polynomial in the distance from the anchor of the row's bin; 0 for a blank.

    ``coefficients`` has the shape (cells, powers, outputs).
    """
    element, numbers = row.engine.element, row.numbers(bins.columns[term] for term in terms)
    cells = row.bins(bins, terms, numbers)
    spans = [slice(bins.offsets[term], bins.offsets[term + 1]) for term in terms]
    distances = row.steps.add(
        "distances",
        [
            (f"distance_{x.name}", minus(x, element(anchors[span], cell)))
            for x, cell, span in zip(numbers, cells, spans, strict=True)
        ],
    )
    reaches = [
        _reach(bins.edges_of(term), coefficients[span]) for term, span in zip(terms, spans, strict=True)
    ]
    distances = tamed(row, distances, *zip(*reaches, strict=True))
    found: list[Term] = []
    for term, span, cell, distance in zip(terms, spans, cells, distances, strict=True):
        outputs = _without_dust(coefficients[span], bins.edges_of(term)).T
        found.append(
            [or_zero(_horner([element(own, cell) for own in powers], distance)) for powers in outputs]
        )
    return found


def _horner(coefficients: Sequence[Sql], x: Sql) -> Sql:
    constant, *higher = coefficients
    return plus(constant, times(x, _horner(higher, x))) if higher else constant


def _reach(edges: Array, coefficients: Array) -> tuple[float, float]:
    """The narrowest bin, and how far the outer bins' polynomials can be followed without overflow."""
    widths = np.diff(edges)
    outer = np.abs(coefficients[[FIRST, -1], 1:]).max(axis=(0, 2)).clip(1e-100)
    farthest = ((ROOT_OF_LARGEST**2 / outer.clip(1e-4)) ** (1 / np.arange(1, len(outer) + 1)))[:2].min()
    return widths[widths > 0].min(initial=1), farthest


def _without_dust(coefficients: Array, edges: Array) -> Array:
    """With 0 for the coefficients that are too small to matter, and could only underflow."""
    with np.errstate(all="ignore"):
        reach = (np.ptp(edges) if len(edges) > 1 else 1.0) ** np.arange(coefficients.shape[1])
        return np.where(np.abs(coefficients) * reach[:, None] < 1e-60, 0, coefficients)


def curve(evidence: Curve, row: Row) -> Groups:
    for terms in _groups(_differs(evidence.coefficients, evidence.bins.offsets)):
        yield polynomials(row, evidence.bins, terms, evidence.anchors, evidence.coefficients)


def linear(evidence: Linear, row: Row) -> Groups:
    counter: Any = evidence.counter
    engine, lowest = row.engine, -LARGEST if counter.signed else 0

    def is_present(x: Sql) -> Sql:
        above = engine.number(counter.above)
        return case(
            [(below(above, x), engine.number(1)), (exp.LTE(this=x, expression=above), engine.number(0))]
        )

    damping = None
    if isinstance(counter, DampedCounts):
        present = total([or_zero(is_present(row.number(name, lowest))) for name in counter.columns])
        root = call("SQRT", cast(engine.greatest(present, whole(1)), engine.double))
        (damping,) = row.steps.add("damping", [("root_of_present", root)])
    lines = [evidence] if evidence.veto is None else [evidence, evidence.veto]
    parts = [part for line in lines for part in (line.slope, line.intercept) if part is not None]
    for terms in _groups(np.hstack(parts).any(axis=1)):
        counts = row.numbers((counter.columns[term] for term in terms), lowest)
        if counter.above is None:
            counts = tamed(row, counts, [1e-200] * len(terms), [1e200] * len(terms))
        else:
            marks = [is_present(x) if damping is None else over(is_present(x), damping) for x in counts]
            counts = row.steps.add(
                "presence", [(f"has_{x.name}", own) for x, own in zip(counts, marks, strict=True)]
            )
        yield [
            [_line_or_veto(evidence, (term, label), count, row) for label in range(evidence.slope.shape[1])]
            for term, count in zip(terms, counts, strict=True)
        ]


def _line_or_veto(evidence: Linear, at: tuple[int, int], count: Sql, row: Row) -> Sql:
    value, veto = or_zero(_line(evidence, at, count, row)), evidence.veto
    if veto is None or not (veto.slope[at] or (veto.intercept is not None and veto.intercept[at])):
        return value
    return when(below(whole(0), _line(veto, at, count, row)), row.engine.number(-np.inf), value)


def _line(evidence: Linear, at: tuple[int, int], count: Sql, row: Row) -> Sql:
    rise = times(row.engine.number(evidence.slope[at]), count)
    return rise if evidence.intercept is None else plus(row.engine.number(evidence.intercept[at]), rise)
