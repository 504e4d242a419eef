"""The formulas of the shapes whose terms each read one or two columns."""

from collections.abc import Iterator

import numpy as np

from posteriori.encoding.cells import FIRST, Bins
from posteriori.evidence.curve import Curve
from posteriori.evidence.lookup import Lookup
from posteriori.evidence.mixture import FARTHEST
from posteriori.evidence.quadratic import Quadratic
from posteriori.export.arithmetic.cells import find_cells, tables_by_term
from posteriori.export.arithmetic.values import Values
from posteriori.export.arithmetic.writer import Writer
from posteriori.runtime.records import Array

# Each array has the shape (classes, terms), or (classes,) for one term, and no missing number.
# It is added to the scores before the next is asked for.
Terms = Iterator[Values]

DECIMALS = 10  # kept of a log likelihood: far more than an agreement of 1e-6 needs, and it shortens a query
ROOT_OF_LARGEST = 3e151  # a hundred thousand squares of this still add up to a double


def rounded(numbers: Array) -> Array:
    return numbers.round(DECIMALS) + 0.0  # adding 0 turns -0 into 0


def _tells_classes_apart(entries: Array, offsets: Array) -> Array:
    """Whether each term has a cell in which the classes, along the last axis, do not all get the same."""
    differs = (entries != entries[..., :1]).reshape(len(entries), -1).any(axis=1)
    return np.logical_or.reduceat(differs, offsets[:-1]) if len(differs) else differs


def lookup(evidence: Lookup, writer: Writer) -> Terms:
    cells, entries = evidence.cells, rounded(evidence.values)
    for terms in writer.groups(_tells_classes_apart(entries, cells.offsets)):
        yield find_cells(cells, writer, terms).look_up(tables_by_term(cells, terms, entries))


def quadratic(evidence: Quadratic, writer: Writer) -> Terms:
    _, _, peaks = evidence.parabola
    for terms in writer.groups(np.isfinite(evidence.variance[:, 0])):
        width = np.sqrt(2 * evidence.variance[terms]).T
        mean = evidence.mean[terms].T
        mean = np.where(np.abs(mean) < 1e-30 * width, 0.0, mean)  # so small a mean could only underflow
        narrowest = width.min(axis=0)
        names = [evidence.columns[term] for term in terms]
        x = writer.numbers(names) if evidence.background is not None else writer.numbers_to_square(names)
        x = x.bounded(narrowest, narrowest * ROOT_OF_LARGEST)
        log_density = peaks[terms].T - ((x - mean) / width).squared()
        if evidence.background is not None:
            log_density = _mixed_with_background(log_density, x, evidence.background[terms])
        yield log_density.or_zero()


def _mixed_with_background(log_density: Values, x: Values, background: Array) -> Values:
    """The log of the mixture's density over its Cauchy part."""
    centre, scale = background.T
    distance = abs(x - centre).at_most(FARTHEST * scale) / scale
    over_cauchy = (1.0 + distance.squared()).kept("tail")
    return (1.0 + log_density.exp() * over_cauchy).log()


def curve(evidence: Curve, writer: Writer) -> Terms:
    bins = evidence.bins
    for terms in writer.groups(_tells_classes_apart(evidence.coefficients, bins.offsets)):
        yield piecewise_polynomials(bins, terms, evidence.anchors, evidence.coefficients, writer).or_zero()


def piecewise_polynomials(
    bins: Bins, terms: Array, anchors: Array, coefficients: Array, writer: Writer
) -> Values:
    """For each term, a polynomial in the distance from the anchor of the row's bin. It is missing if the number is.

    ``coefficients`` has the shape (cells, powers, ...), from the constant up, and the result (..., terms).
    """
    x = writer.numbers([bins.columns[term] for term in terms])
    cells = find_cells(bins, writer, terms)
    distance = (x - cells.look_up(tables_by_term(bins, terms, anchors))).kept("distance")

    edges = [bins.edges_of(term) for term in terms]
    tables = tables_by_term(bins, terms, coefficients)
    distance = distance.bounded(np.array([*map(_narrowest_bin, edges)]), np.array([*map(_reach, tables)]))
    tables = [*map(_without_negligible, tables, edges)]

    *lower_powers, highest_power = range(coefficients.shape[1])
    result = cells.look_up([table[highest_power] for table in tables])
    for power in reversed(lower_powers):  # Horner's rule
        result = cells.look_up([table[power] for table in tables]) + distance * result
    return result


def _narrowest_bin(edges: Array) -> float:
    widths = np.diff(edges)
    return float(widths[widths > 0].min(initial=1))


def _reach(coefficients: Array) -> float:
    """How far the polynomials of the two outer bins, which are at most parabolas, can go without overflow."""
    outer = np.abs(coefficients[1:3][..., [FIRST, -1]])
    steepest = outer.reshape(len(outer), -1).max(axis=1).clip(1e-4)  # a flat tail gets a finite reach too
    powers = np.arange(1, len(outer) + 1)
    return float(((ROOT_OF_LARGEST**2 / steepest) ** (1 / powers)).min())


def _without_negligible(coefficients: Array, edges: Array) -> Array:
    """With 0 for the coefficients that are too small to matter across the whole range, and could only underflow."""
    span = np.ptp(edges) if len(edges) > 1 else 1.0
    with np.errstate(all="ignore"):
        effect = np.abs(coefficients.T) * span ** np.arange(len(coefficients))
    return np.where(effect.T < 1e-60, 0.0, coefficients)
