"""Choosing the coordinates in which whole rows are modelled, and each class's clusters there."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import ndtri

from posteriori.auto.selection.ranks import Feature
from posteriori.data.sampling import place_in_run
from posteriori.encoding.cells import Bins, Levels
from posteriori.encoding.coordinates import Coordinates, Warp
from posteriori.runtime.records import Array
from posteriori.summaries.cluster_sums import nearest_centres

CLIPPED, NORMAL = 0, 1  # the views of a number: its value within bounds, and the normal score of its rank
_KNOTS = 32  # enough straight pieces to follow a normal score closely
_CLIPPED_SPAN = 5  # about the range of a normal score, so that one ridge suits both views
_INDICATOR_SPAN = 2
_REGRESSION_RIDGE = 0.02  # keeps a filled-in value from leaning on columns that nearly cancel
_MOST_LEVELS = 20  # of one category; each takes a dimension
_LEAST_LEVEL_WEIGHT = 5  # a rarer level would be missing from whole folds
_ROWS_A_CLUSTER = 16  # with fewer, a cluster's covariance would be all pooled
_CLUSTERED_ROWS = 100  # for each cluster; more rows would hardly move the centres
_LLOYD_STEPS = 4  # the first centres are already good


def coordinates_of(features: Sequence[Feature], most: int, most_indicators: int) -> Coordinates:
    """At most ``most`` dimensions, from features that come strongest first. The regressions are still 0."""
    numbers: list[Feature] = []
    levels: dict[object, list[object]] = {}
    indicator_counts: list[int] = []
    level_shares: list[float] = []
    for feature in features:
        room = most - len(numbers) - len(level_shares)
        if room < 1 or len(feature.values) < 2:
            continue
        if feature.is_ordered:
            numbers.append(feature)
            continue
        wanted = min(
            room, most_indicators - len(level_shares), 1 if len(feature.values) == 2 else _MOST_LEVELS
        )
        if indicated := feature.cut(wanted, _LEAST_LEVEL_WEIGHT).marks:
            share = dict(zip(feature.values.tolist(), feature.weight / feature.weight.sum(), strict=True))
            # The other levels are listed after them, so that they are known and not filled in.
            levels[feature.name] = list(dict.fromkeys([*indicated, *share]))
            indicator_counts.append(len(indicated))
            level_shares += [share[level] for level in indicated]
    warps = [_warp(numbers, view) for view in ((_clipped, _normal) if numbers else (_clipped,))]
    width = len(numbers) + len(level_shares)
    return Coordinates(
        warps,
        Levels(tuple(levels), list(levels.values())),
        indicator_counts,
        np.array(level_shares, np.float64),
        np.zeros((len(warps), width, width)),
    )


def regressions_of(views: Array, weights: Array) -> Array:
    """For each view, the slopes of each dimension on all the others, which the precision matrix holds."""
    width = views.shape[2]
    weighted = views * np.sqrt(weights / weights.sum())[:, None]
    covariance = weighted.swapaxes(1, 2) @ weighted
    variance = np.einsum("vjj->vj", covariance)  # a view, through which the diagonal is changed
    variance += (_REGRESSION_RIDGE + width / weights.sum()) * variance + 1e-6
    precision = np.linalg.inv(covariance)
    return np.eye(width) - precision / np.einsum("vjj->vj", precision)[:, :, None]


class Knots(NamedTuple):
    """A rising map of one column."""

    values: Array
    heights: Array


def _warp(features: Sequence[Feature], view: Callable[[Feature], Knots]) -> Warp:
    """The maps of all the features, each moved to a mean of 0."""
    maps = [view(feature) for feature in features]
    centred = [
        knots.heights - np.average(np.interp(feature.values, *knots), weights=feature.weight)
        for feature, knots in zip(features, maps, strict=True)
    ]
    bins = Bins.of(tuple(feature.name for feature in features), [knots.values for knots in maps])
    return Warp(bins, np.concatenate([np.empty(0), *centred]))


def _quantile_places(feature: Feature, shares: Array) -> Array:
    up_to = np.cumsum(feature.weight)
    return np.searchsorted(up_to[:-1], up_to[-1] * (shares + 1e-9))


def _clipped(feature: Feature) -> Knots:
    """The values as they are, between bounds that wild ones cannot move."""
    places = _quantile_places(feature, np.array([0.001, 0.02, 0.98, 0.999]))
    low, bulk_start, bulk_end, high = feature.values[places]
    if bulk_start < bulk_end:
        reach = 3 * (bulk_end - bulk_start)
        low, high = max(low, bulk_start - reach), min(high, bulk_end + reach)
    elif low == high:
        low, high = feature.values[[0, -1]]
    span = _CLIPPED_SPAN if len(feature.values) > 2 else _INDICATOR_SPAN
    return Knots(np.array([low, high]), np.array([0.0, span]))


def _normal(feature: Feature) -> Knots:
    """Normal scores of the ranks (van der Waerden, 1952)."""
    places = np.unique(_quantile_places(feature, (np.arange(_KNOTS) + 0.5) / _KNOTS))
    if len(places) < 2:
        return _clipped(feature)
    up_to = np.cumsum(feature.weight)
    mid_ranks = (up_to - feature.weight / 2)[places] / up_to[-1]
    return Knots(feature.values[places], ndtri(mid_ranks))


def cluster_centres(points: Array, labels: Array, weights: Array, most: int) -> tuple[Array, Array]:
    """k-means in each class: centres (classes, clusters, dimensions), and how many each class has.

    The points come sorted by class, and in random order within each. All the classes take each of Lloyd's steps
    together, from a start that has no chance in it, which is why no library's k-means serves.
    """
    class_sizes = np.bincount(labels)
    counts = np.clip(class_sizes // _ROWS_A_CLUSTER, 1, most)
    centres = np.zeros((len(class_sizes), counts.max(), points.shape[1]))
    if counts.max() == 1:
        return centres, counts
    kept = np.flatnonzero(place_in_run(labels) < _CLUSTERED_ROWS * most)
    points, labels, weights = points[kept], labels[kept], weights[kept]
    for label, members in enumerate(np.split(points, np.bincount(labels).cumsum()[:-1])):
        centres[label, : counts[label]] = _first_centres(members, counts[label])
    every_centre = centres.reshape(-1, points.shape[1])
    for _ in range(_LLOYD_STEPS):
        cluster = labels * centres.shape[1] + nearest_centres(points, labels, centres, counts)
        shape = len(every_centre), len(points)
        membership = sparse.csc_array((weights, cluster, np.arange(len(points) + 1)), shape)
        cluster_weight = np.bincount(cluster, weights, len(every_centre))[:, None]
        np.divide(membership @ points, cluster_weight, out=every_centre, where=cluster_weight > 0)
    return centres, counts


class Cloud(NamedTuple):
    """Some points, about their mean."""

    mean: Array
    deviations: Array
    squares: Array  # of each point's distance from the mean

    @classmethod
    def of(cls, points: Array) -> "Cloud":
        mean = np.ones(len(points)) @ points / len(points)
        deviations = points - mean
        return cls(mean, deviations, np.einsum("rj,rj->r", deviations, deviations))


def _first_centres(points: Array, count: int) -> list[Array]:
    """Cut the widest cloud across its longest axis, again and again (Boley's divisive partitioning, 1998)."""
    clouds = [Cloud.of(points)]
    while len(clouds) < count:
        # Rounding keeps a change of units from breaking a tie.
        widest = int(np.argmax([round(cloud.squares.sum(), 6) for cloud in clouds]))
        mean, deviations, squares = clouds.pop(widest)
        along_axis = deviations @ deviations[squares.round(9).argmax()]
        for _ in range(2):  # steps of the power method
            along_axis = deviations @ (along_axis @ deviations) / (squares.sum() + 1e-30)
        is_above = along_axis > 1e-9
        for side in is_above, ~is_above:
            clouds.append(Cloud.of(deviations[side] + mean if side.any() else mean[None]))
    return [cloud.mean for cloud in clouds]
