"""The formulas of the shapes that read many columns at once: LDA, QDA, trees, and densities of whole rows."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from posteriori.encoding.cells import FIRST, Levels
from posteriori.encoding.coordinates import SWEEPS, Coordinates, Warp
from posteriori.evidence.densities import FREEDOM, Normals, Prototypes
from posteriori.evidence.density_margins import KNEE, DensityMargins
from posteriori.evidence.multivariate_normal import QuadraticForm
from posteriori.evidence.trees import TreeEvidence
from posteriori.export.arithmetic.cells import find_cells
from posteriori.export.arithmetic.columnwise import ROOT_OF_LARGEST, Terms, piecewise_polynomials, rounded
from posteriori.export.arithmetic.values import Values, missing_where, where
from posteriori.export.arithmetic.writer import Writer
from posteriori.runtime.records import Array


def _indicators(levels: Levels, counts: Sequence[int] | Array, writer: Writer) -> Values:
    """1 or 0 for each of the first ``counts`` levels of each column, or missing if the row's value is no level."""
    columns = np.repeat(np.arange(len(counts)), counts)
    level_cells = FIRST + np.concatenate([np.arange(count) for count in counts])
    cells = find_cells(levels, writer)[columns]
    return missing_where(cells < FIRST, where(cells.equals(level_cells), 1.0, 0.0))


def _whitening(cholesky: Array, mean: Array) -> Array:
    """Matrices that take ``(1, *point)`` to coordinates of mean 0 and unit covariance."""
    inverse = np.tril(np.linalg.inv(cholesky))
    return np.concatenate([-inverse @ mean[..., None], inverse], axis=-1)


def _without_negligible(numbers: Array) -> Array:
    """With 0 for what is too small to matter beside numbers near 1, and could only underflow."""
    return np.where(np.abs(numbers) < 1e-40, 0.0, numbers)


# LDA and QDA


def quadratic_form(evidence: QuadraticForm, writer: Writer) -> Terms:
    """A missing number first counts as the centre. A correction then marginalises it out."""
    if not len(evidence.used):
        return
    # In units of each dimension's largest deviation, every constant is of a size that no database minds.
    scale = np.linalg.norm(evidence.cholesky, axis=2).max(axis=0)
    means = _without_negligible(evidence.offset / scale)
    cholesky = evidence.cholesky / scale[:, None]
    inverse = np.tril(np.linalg.inv(cholesky))
    precision = _without_negligible(inverse.swapaxes(1, 2) @ inverse)

    # A line may go much further than a sum of squares before it overflows.
    farthest = 1e200 if evidence.shared else ROOT_OF_LARGEST / np.abs(inverse).sum(axis=2).max()
    centred = (_dimensions(evidence, writer) - evidence.centre).kept("centred")
    point = (centred.bounded(scale, np.minimum(scale, 1e100) * farthest) / scale).kept("z")
    known = point.or_zero().kept("known")

    if evidence.shared:
        slopes = _without_negligible(means @ precision[0])
        if_complete = slopes @ known - (slopes * means).sum(axis=1) / 2
    else:
        whitening = _without_negligible(_whitening(cholesky, means) / np.sqrt(2))
        heights = np.log(np.diagonal(inverse, axis1=1, axis2=2)).sum(axis=1)
        if_complete = heights - writer.least_squared_lengths(list(whitening[:, None]), known)

    def marginalised() -> Values:
        if evidence.shared:
            correction = writer.marginal_correction(precision, point, known - means / 2, means)
        else:
            deviations = known - means
            correction = writer.marginal_correction(precision, point, deviations, deviations / -2.0)
        # With nothing known, the two parts cancel only to within rounding, which would break a tie of the priors.
        is_empty = point.is_missing().count().kept("missing_count").equals(float(len(scale)))
        return where(is_empty, 0.0, if_complete + correction)

    yield writer.with_shortcut(point, marginalised, if_complete).kept("log_density")


def _dimensions(evidence: QuadraticForm, writer: Writer) -> Values:
    design, parts = evidence.design, []
    if design.numbers:
        parts.append(writer.numbers(design.numbers))
    if design.levels.columns:
        parts.append(_indicators(design.levels, design.levels.widths - FIRST, writer))
    return writer.concatenate(parts)[evidence.used]


# Trees


def tree_evidence(evidence: TreeEvidence, writer: Writer) -> Terms:
    trees = evidence.trees
    cells = writer.concatenate([find_cells(cells, writer) for cells in trees.inputs])
    ranks = cells.look_up(np.split(trees.ranks, trees.feature_offsets[1:-1]))
    yield writer.tree_totals(trees, ranks, rounded(evidence.values).T)


# AutoBayes's densities of whole rows


def density_margins(evidence: DensityMargins, writer: Writer) -> Terms:
    coordinates = evidence.coordinates
    used = np.flatnonzero(evidence.weights.any(axis=(1, 2))).tolist()
    if not used:
        return
    views = sorted({evidence.views[index] for index in used})
    points = {view: _point(coordinates, coordinates.warps[view], writer) for view in views}
    trust = _known_share(points[views[0]], coordinates.owners)
    for view, point in points.items():
        fill_in = partial(writer.filled_in, point, rounded(coordinates.regressions[view]), SWEEPS)
        points[view] = writer.with_shortcut(point, fill_in, point)

    for index in used:
        density, point = evidence.densities[index], points[evidence.views[index]]
        log_density = _DENSITY_FORMULAS[type(density)](density, point, writer).kept("log_density")
        gap = log_density.max().kept("best_density") - log_density
        eased_gap = (1.0 + gap / KNEE).log()
        plain_weight, eased_weight = evidence.weights[index]
        margin = gap * -plain_weight - eased_gap * (KNEE * eased_weight)
        yield trust * margin


def _point(coordinates: Coordinates, warp: Warp, writer: Writer) -> Values:
    parts = []
    if warp.knots.columns:
        parts.append(_warped(warp, writer))
    if sum(coordinates.counts):
        indicators = _indicators(coordinates.levels, coordinates.counts, writer)
        parts.append((indicators - coordinates.shares) * 2.0)
    return writer.concatenate(parts).kept("z")


def _known_share(point: Values, owners: Array) -> Values:
    """The share of the columns that the row has. A column's dimensions are missing together."""
    _, first_dimensions = np.unique(owners, return_index=True)
    missing_count = point[first_dimensions].is_missing().count()
    return (1.0 - missing_count / float(len(first_dimensions))).kept("known_share")


def _warped(warp: Warp, writer: Writer) -> Values:
    """A warp is a line in each bin between two knots, and a constant in the two outer bins."""
    bins = warp.knots
    anchors, lines = np.zeros(bins.offsets[-1]), np.zeros((bins.offsets[-1], 2))
    for term in range(len(bins.columns)):
        first, end = bins.edge_offsets[term : term + 2]
        knot_of_bin = [first, *range(first, end)]
        slopes = np.diff(warp.heights[first:end]) / np.diff(bins.edges[first:end]).clip(1e-300)
        anchors[bins.span(term)] = bins.edges[knot_of_bin]
        lines[bins.span(term), 0] = warp.heights[knot_of_bin]
        lines[bins.span(term), 1] = [0, *slopes, 0]
    return piecewise_polynomials(bins, np.arange(len(bins.columns)), anchors, lines, writer)


def _normals(density: Normals, point: Values, writer: Writer) -> Values:
    slopes, intercepts = density.line
    return rounded(slopes) @ point + rounded(intercepts)


def _prototypes(density: Prototypes, point: Values, writer: Writer) -> Values:
    # With one more row, for the constant, a matrix's squared length is FREEDOM + the squared distance.
    whitening = _whitening(density.cholesky, density.mean)
    constant_row = np.zeros_like(whitening[:, :, :1])
    constant_row[..., 0] = np.sqrt(FREEDOM)
    matrices = np.concatenate([constant_row, whitening], axis=2)

    handicapped = []
    for of_class, handicap in zip(matrices, density.handicap, strict=True):
        exists = np.isfinite(handicap)
        handicapped.append(rounded(of_class[exists] * np.sqrt(handicap[exists, None, None])))
    return writer.least_squared_lengths(handicapped, point).log() * -density.power


_DENSITY_FORMULAS: dict[type, Callable[[Any, Values, Writer], Values]] = {
    Normals: _normals,
    Prototypes: _prototypes,
}
