"""The shapes of evidence that read many columns at once: LDA, QDA, and AutoBayes's densities of whole rows."""

from collections.abc import Sequence

import numpy as np
from sqlglot import exp

from posteriori.encoding.cells import FIRST, MISSING, Levels
from posteriori.encoding.coordinates import SWEEPS, Coordinates, Warp
from posteriori.evidence.densities import FREEDOM, Normals, Prototypes
from posteriori.evidence.density_margins import KNEE, DensityMargins
from posteriori.evidence.multivariate_normal import QuadraticForm
from posteriori.export.sql.row import Row
from posteriori.export.sql.syntax import (
    Sql,
    below,
    call,
    case,
    cast,
    equal,
    is_null,
    minus,
    or_zero,
    over,
    plus,
    times,
    total,
    when,
    whole,
)
from posteriori.export.sql.terms import ROOT_OF_LARGEST, Groups, polynomials, tamed
from posteriori.runtime.records import Array

_DECIMALS = 10  # of a coefficient of a bounded coordinate


def _levels(levels: Levels, counts: Sequence[int] | Array, row: Row) -> list[tuple[str, Sql, Sql]]:
    """For the first ``counts`` levels of each column: a name, the row's cell, and the level's own."""
    cells = row.cells(levels, range(len(levels.columns)))
    return [
        (f"is_{name}_{level}", cell, whole(at))
        for term, (name, cell) in enumerate(zip(levels.columns, cells, strict=True))
        for at, level in enumerate(levels.labels(term)[: counts[term]], FIRST)
    ]


def _affine(row: Row, constant: float, slopes: Array, point: Sequence[Sql]) -> Sql:
    number = row.engine.number
    return total(
        [number(constant), *(times(number(own), x) for own, x in zip(slopes, point, strict=True) if own)]
    )


def _whitening(cholesky: Array, mean: Array) -> Array:
    """Matrices that take ``(1, *point)`` to coordinates of mean 0 and unit covariance."""
    inverse = np.tril(np.linalg.inv(cholesky))
    return np.concatenate([-inverse @ mean[..., None], inverse], axis=-1)


def _cleaned(values: Array) -> Array:
    """With 0 for what is too small to matter beside numbers near 1, and could only underflow."""
    return np.where(np.abs(values) < 1e-40, 0, values)


def quadratic_form(evidence: QuadraticForm, row: Row) -> Groups:
    """Blanks first count as the centre. Rows that have any then get a correction, which marginalises them out."""
    if not len(evidence.used):
        return
    engine, scale = row.engine, np.linalg.norm(evidence.cholesky, axis=2).max(axis=0)
    means = _cleaned(evidence.offset / scale)
    whitening = _whitening(evidence.cholesky / scale[:, None], np.zeros(len(scale)))[..., 1:]
    precision = _cleaned(whitening.swapaxes(1, 2) @ whitening)
    farthest = 1e200 if evidence.shared else ROOT_OF_LARGEST / np.abs(whitening).sum(axis=2).max()
    point = _standardised(evidence, scale, farthest, row)
    known = row.steps.add("known", [(f"known_{x.name}", or_zero(x)) for x in point])
    listed, missing, *matrices = row.steps.add(
        "blanks",
        [
            ("whole_point", engine.vector(point)),
            ("blank_count", total([when(is_null(x), whole(1), whole(0)) for x in point])),
            *(("precision_matrix", engine.constants(matrix)) for matrix in precision),
        ],
    )
    scores = []
    for label, mean in enumerate(means):
        if evidence.shared:
            slope = _cleaned(precision[0] @ mean)
            complete = _affine(row, -slope @ mean / 2, slope, known)
            left = engine.vector(
                [minus(x, engine.number(own / 2)) for x, own in zip(known, mean, strict=True)]
            )
            right = engine.constants(mean)
        else:
            matrix = _cleaned(_whitening(evidence.cholesky[label] / scale[:, None], mean))
            height = engine.number(np.log(np.diagonal(whitening[label])).sum())
            complete = minus(height, over(engine.shortest(matrix[None], known), whole(2)))
            apart = [minus(x, engine.number(own)) for x, own in zip(known, mean, strict=True)]
            left, right = engine.vector(apart), engine.vector([over(own, whole(-2)) for own in apart])
        sides = [("left_side", left), ("right_side", right)]
        unused = engine.constants(np.zeros(0))
        left, right = row.steps.add(
            "sides", [(name, when(equal(missing, whole(0)), unused, own)) for name, own in sides]
        )
        correction = engine.eliminated(matrices[0 if evidence.shared else label], listed, left, right)
        score = plus(complete, when(equal(missing, whole(0)), whole(0), correction))
        scores += row.steps.add(
            "density", [("log_density", when(equal(missing, whole(len(point))), whole(0), score))]
        )
    yield [scores]


def _standardised(evidence: QuadraticForm, scale: Array, farthest: float, row: Row) -> list[Sql]:
    """The used dimensions, less the centre and over the scale. A blank or an unseen category is NULL."""
    design, engine = evidence.design, row.engine
    values = [(x.name, x) for x in row.numbers(design.numbers)]
    for name, cell, own in _levels(design.levels, design.levels.widths, row):
        indicator = case([(equal(cell, own), whole(1)), (below(whole(MISSING), cell), whole(0))])
        values.append((name, cast(indicator, engine.double)))
    used = [values[at] for at in evidence.used]
    apart = row.steps.add(
        "centred",
        [(name, minus(x, engine.number(own))) for (name, x), own in zip(used, evidence.centre, strict=True)],
    )
    apart = tamed(row, apart, scale, np.minimum(scale, 1e100) * farthest)
    return row.steps.add(
        "scaled",
        [
            (f"z_{name}", over(x, engine.number(own)))
            for (name, _), x, own in zip(used, apart, scale, strict=True)
        ],
    )


def gaps(evidence: DensityMargins, row: Row) -> Groups:
    engine, (views, trust) = row.engine, _points(evidence.coordinates, row)
    for density, view, weights in zip(evidence.densities, evidence.views, evidence.weights, strict=True):
        if not weights.any():
            continue
        logs = row.steps.add(
            "densities", [("log_density", own) for own in _log_densities(density, views[view], row)]
        )
        (best,) = row.steps.add("best", [("best_density", engine.greatest(*logs))])
        term = []
        for own, (plain, eased) in zip(logs, weights.T, strict=True):
            gap = minus(best, own)
            eased_gap = call("LN", plus(whole(1), over(gap, engine.number(KNEE))))
            term.append(times(trust, _affine(row, 0, np.array([-plain, -KNEE * eased]), [gap, eased_gap])))
        yield [term]


def _points(coordinates: Coordinates, row: Row) -> tuple[list[list[Sql]], Sql]:
    """The point in each view, with its blanks filled in, and the share of the columns that are known."""
    engine, indicators = row.engine, []
    for (name, cell, own), share in zip(
        _levels(coordinates.levels, coordinates.counts, row), coordinates.shares, strict=True
    ):
        branches = [(equal(cell, own), 2 - 2 * share), (below(whole(MISSING), cell), -2 * share)]
        value = case((test, engine.number(number)) for test, number in branches)
        indicators.append((name, cast(value, engine.double)))
    shared = row.steps.add("indicators", indicators)
    views = [[*_warped(warp, row), *shared] for warp in coordinates.warps]
    firsts = np.unique(coordinates.owners, return_index=True)[1]
    known = total([when(is_null(views[0][at]), whole(0), whole(1)) for at in firsts])
    (trust,) = row.steps.add("known", [("known_share", over(cast(known, engine.double), whole(len(firsts))))])
    return [_filled(*own, trust, row) for own in zip(views, coordinates.regressions, strict=True)], trust


def _filled(point: Sequence[Sql], regressions: Array, trust: Sql, row: Row) -> list[Sql]:
    engine, has_blanks = row.engine, below(trust, whole(1))
    listed, slopes = row.steps.add(
        "blanks",
        [
            ("whole_point", when(has_blanks, engine.vector(point))),
            ("regression_slopes", engine.constants(regressions.round(_DECIMALS) + 0.0)),
        ],
    )
    swept = engine.filled(engine.sweeping, point=listed, slopes=slopes, sweeps=whole(SWEEPS))
    (whole_point,) = row.steps.add("sweeps", [("filled_point", when(has_blanks, swept))])
    values = [(x.name, call("COALESCE", x, engine.item(whole_point, at))) for at, x in enumerate(point)]
    return row.steps.add("filled", values)


def _warped(warp: Warp, row: Row) -> list[Sql]:
    """A warp is a line in each bin between two knots, and a constant in the two outer bins."""
    bins = warp.knots
    if not bins.columns:
        return []
    anchors, lines = np.zeros(bins.offsets[-1]), np.zeros((bins.offsets[-1], 2, 1))
    for term in range(len(bins.columns)):
        first, end = bins.edge_offsets[term : term + 2]
        knots = [first, *range(first, end)]
        anchors[bins.span(term)] = bins.edges[knots]
        slopes = np.diff(warp.heights[first:end]) / np.diff(bins.edges[first:end]).clip(1e-300)
        lines[bins.span(term), :, 0] = np.transpose([warp.heights[knots], [0, *slopes, 0]])
    heights = polynomials(row, bins, range(len(bins.columns)), anchors, lines)
    values = [
        (f"z_{name}", when(is_null(row.number(name)), exp.Null(), own))
        for name, (own,) in zip(bins.columns, heights, strict=True)
    ]
    return row.steps.add("coordinates", values)


def _log_densities(density: Normals | Prototypes, point: Sequence[Sql], row: Row) -> list[Sql]:
    if isinstance(density, Normals):
        slopes, constants = (part.round(_DECIMALS) for part in density.line)
        return [_affine(row, constant, own, point) for constant, own in zip(constants, slopes, strict=True)]
    # With one more row, for the constant, a matrix's squared length is handicap * (FREEDOM + squared distance).
    matrices = _whitening(density.cholesky, density.mean)
    matrices = np.concatenate([np.zeros_like(matrices[:, :, :1]), matrices], axis=2)
    matrices[:, :, 0, 0] = np.sqrt(FREEDOM)
    logs = []
    for own, handicap in zip(matrices, density.handicap, strict=True):
        real = np.isfinite(handicap)
        scaled = (own[real] * np.sqrt(handicap[real, None, None])).round(_DECIMALS) + 0.0
        logs.append(times(row.engine.number(-density.power), call("LN", row.engine.shortest(scaled, point))))
    return logs
