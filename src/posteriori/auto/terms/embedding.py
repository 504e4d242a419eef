"""Choosing the coordinates in which whole rows are modelled, and each class's clusters there."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.special import ndtri

from posteriori.auto.selection.ranks import Ranked, levels_of
from posteriori.data.sampling import place_in_run
from posteriori.encoding.cells import Bins, Levels
from posteriori.encoding.coordinates import Coordinates, Warp
from posteriori.runtime.records import Array
from posteriori.summaries.cluster_sums import nearest_centres

CLIPPED, NORMAL = 0, 1  # the views
_KNOTS = 32
_REGRESSION_RIDGE = 0.02
_MOST_LEVELS = 20
_ROWS_A_CLUSTER = 16
_CLUSTERED_ROWS = 100  # for each cluster, of a large class


def coordinates_of(columns: Sequence[Ranked], most: int) -> Coordinates:
    """At most ``most`` dimensions, from columns that come strongest first."""
    numbers, cuts, counts, shares = [], [], [], []
    for column in columns:
        if most < 1 or len(column.values) < 2:
            continue
        if column.is_number:
            numbers.append(column)
            most -= 1
        elif (cut := column.cut(1 if len(column.values) == 2 else min(most, _MOST_LEVELS), 5)).marks:
            weight = dict(zip(column.values.tolist(), column.weight / column.weight.sum(), strict=True))
            cuts.append(cut._replace(marks=list(dict.fromkeys([*cut.marks, *weight]))))
            counts.append(len(cut.marks))
            shares += [weight[level] for level in cut.marks]
            most -= len(cut.marks)
    levels: Levels = levels_of(cuts)
    warps = [_warp(numbers, [shape(column) for column in numbers]) for shape in (_clipped, _normal)]
    warps, width = warps if numbers else warps[:1], len(numbers) + len(shares)
    return Coordinates(
        warps, levels, counts, np.array(shares, np.float64), np.zeros((len(warps), width, width))
    )


def regressions_of(views: Array, weights: Array) -> Array:
    """For each view, the slopes of each dimension on all the others."""
    weighted = views * np.sqrt(weights / weights.sum())[:, None]
    width = views.shape[2]
    ridge = _REGRESSION_RIDGE + width / weights.sum()
    covariance = weighted.swapaxes(1, 2) @ weighted
    variance = np.einsum("vjj->vj", covariance)
    variance += ridge * variance + 1e-6
    precision = np.linalg.inv(covariance)
    return np.eye(width) - precision / np.einsum("vjj->vj", precision)[:, :, None]


def _warp(columns: Sequence[Ranked], shapes: Sequence[tuple[Array, Array]]) -> Warp:
    heights = [
        own - np.interp(column.values, knots, own) @ column.weight / column.weight.sum()
        for column, (knots, own) in zip(columns, shapes, strict=True)
    ]
    knots = Bins.of(tuple(column.name for column in columns), [knots for knots, _ in shapes])
    return Warp(knots, np.concatenate([np.empty(0), *heights]))


def _quantile_places(column: Ranked, shares: Array) -> Array:
    below = np.cumsum(column.weight)
    return np.searchsorted(below[:-1], below[-1] * (shares + 1e-9))


def _clipped(column: Ranked) -> tuple[Array, Array]:
    """The values as they are, between bounds that wild ones cannot move."""
    low, start, stop, high = column.values[_quantile_places(column, np.array([0.001, 0.02, 0.98, 0.999]))]
    if start < stop:
        low, high = max(low, start - 3 * (stop - start)), min(high, stop + 3 * (stop - start))
    elif low == high:
        low, high = column.values[[0, -1]]
    return np.array([low, high]), np.array([0.0, 5 if len(column.values) > 2 else 2])


def _normal(column: Ranked) -> tuple[Array, Array]:
    """Normal scores of the ranks."""
    places = np.unique(_quantile_places(column, (np.arange(_KNOTS) + 0.5) / _KNOTS))
    if len(places) < 2:
        return _clipped(column)
    below = np.cumsum(column.weight)
    return column.values[places], ndtri((below - column.weight / 2)[places] / below[-1])


def cluster_centres(points: Array, labels: Array, weights: Array, most: int) -> tuple[Array, Array]:
    """k-means in each class: centres (classes, clusters, dimensions), and how many each class has.

    The points come sorted by class, and in random order within each.
    """
    sizes = np.bincount(labels)
    counts = np.clip(sizes // _ROWS_A_CLUSTER, 1, most)
    centres = np.zeros((len(sizes), counts.max(), points.shape[1]))
    if counts.max() == 1:
        return centres, counts
    kept = np.flatnonzero(place_in_run(labels) < _CLUSTERED_ROWS * most)
    points, labels, weights = points[kept], labels[kept], weights[kept]
    for own, members, count in zip(
        centres, np.split(points, np.bincount(labels).cumsum()), counts, strict=False
    ):
        own[:count] = _halvings(members, count)
    flat, starts = centres.reshape(-1, points.shape[1]), np.arange(len(points) + 1)
    for _ in range(4):
        groups = labels * centres.shape[1] + nearest_centres(points, labels, centres, counts)
        members = sparse.csc_array((weights, groups, starts), (len(flat), len(points)))
        weight = np.bincount(groups, weights, len(flat))[:, None]
        np.divide(members @ points, weight, out=flat, where=weight > 0)
    return centres, counts


def _halvings(points: Array, count: int) -> list[Array]:
    """The means of ``count`` parts, made by cutting the widest part across its longest axis again and again."""
    parts = [_part(points)]
    while len(parts) < count:
        mean, deviations, squares = parts.pop(int(np.argmax([round(own.sum(), 6) for _, _, own in parts])))
        along = deviations @ deviations[squares.round(9).argmax()]
        for _ in range(2):  # steps of the power method
            along = deviations @ (along @ deviations) / (squares.sum() + 1e-30)
        above = along > 1e-9
        parts += [_part(deviations[side] + mean if side.any() else mean[None]) for side in (above, ~above)]
    return [mean for mean, _, _ in parts]


def _part(points: Array) -> tuple[Array, Array, Array]:
    mean = np.ones(len(points)) @ points / len(points)
    deviations = points - mean
    return mean, deviations, np.einsum("rj,rj->r", deviations, deviations)
