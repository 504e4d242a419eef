"""Terms of whole rows: LDA, and Student's t densities with one or several prototypes for each class.

Several prototypes are mixture discriminant analysis (Hastie and Tibshirani, 1996), and each covariance is drawn
toward the pooled one as in regularised discriminant analysis (Friedman, 1989).
"""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Annotated, Any, NamedTuple

import numpy as np

from posteriori.auto.selection.ranks import Feature
from posteriori.auto.selection.sample import FOLDS, Sample
from posteriori.auto.terms.embedding import CLIPPED, NORMAL, cluster_centres, coordinates_of, regressions_of
from posteriori.auto.terms.weighted import CandidateTerms, Weighted, Weights
from posteriori.data.labels import LabelledBatch
from posteriori.data.sources.table import TILE_CELLS
from posteriori.encoding.coordinates import Coordinates
from posteriori.evidence.densities import Normals, Prototypes
from posteriori.evidence.density_margins import DensityMargins, gap_terms, trust_in
from posteriori.families.context import Classes
from posteriori.families.family import Block
from posteriori.runtime.records import Array, Name, Names, Record
from posteriori.runtime.threads import parallel_map, serial_blas
from posteriori.summaries.cluster_sums import ClusterSums, nearest_centres, sum_products

LINEAR, QUADRATIC, CLUSTERED = "linear", "quadratic", "clustered"
_MOST_CLUSTERS = {CLIPPED: 14, NORMAL: 4}  # one fine and one coarse mixture
# Scoring a row takes a step for each entry of each covariance, so these bound the time of a prediction.
_MOST_DIMENSIONS = 200
_ENTRIES_A_CLASS, _ENTRIES = 40_000, 1_000_000
_INDICATOR_CELLS = (
    1_500_000  # over all the observations; where rows are many, trees do better with categories
)
_REGRESSION_ROWS = 4000  # plenty for filling in a missing value


class Density(NamedTuple):
    """How one term models the rows of a class."""

    view: int
    shape: str
    ridge: float  # added to each variance


# Saved models name their densities by these keys, so an entry must not change. The ridges differ so that the
# weights can choose between sharp densities and blunt ones.
_DENSITIES = {
    "LDA on values": Density(CLIPPED, LINEAR, 0.003),
    "LDA on ranks": Density(NORMAL, LINEAR, 0.003),
    "QDA on values": Density(CLIPPED, QUADRATIC, 0.0003),
    "clusters on ranks": Density(NORMAL, CLUSTERED, 0.01),
    "clusters on values": Density(CLIPPED, CLUSTERED, 0.03),
}


class Clusters(Record):
    """The centres that share out each class's rows, in one view."""

    centres: Annotated[Array, "learnt clusters dimensions"]
    counts: Sequence[int]

    def sums(self, points: Array, places: Array, groups: Array, weights: Array, group_count: int) -> Array:
        """Of shape (groups, clusters, ...). A class whose place is -1 is new, and has one cluster."""
        most = self.centres.shape[1]
        counts = np.minimum([*self.counts, 1], most)
        cluster = groups * most + nearest_centres(points, places, self.centres, counts)
        sums = sum_products(points, cluster, weights, group_count * most)
        return sums.reshape(group_count, most, *sums.shape[1:])

    def joined(self) -> "Clusters":
        """One cluster for each class."""
        return Clusters(np.zeros_like(self.centres[:, :1]), [1] * len(self.counts))


def fitted_density(density: Density, sums: Array) -> Normals | Prototypes:
    """From the ``ClusterSums`` of one view, in units of observations."""
    if density.shape != CLUSTERED:
        sums = sums.sum(axis=1, keepdims=True)
    width = sums.shape[-1] - 1
    diagonal = range(width), range(width)
    weight = np.where(sums[..., -1, -1] > 1e-6, sums[..., -1, -1], 0)  # subtracting a fold leaves crumbs
    mean = sums[..., -1, :-1] / np.where(weight > 0, weight, np.inf)[..., None]
    scatter = sums[..., :-1, :-1] - (weight[..., None] * mean)[..., None] * mean[..., None, :]
    pooled = scatter.sum(axis=(0, 1)) / max(1, weight.sum() - np.count_nonzero(weight))
    if density.shape == LINEAR:
        pooled[diagonal] += density.ridge
        return Normals(mean[:, 0], np.linalg.cholesky(pooled))

    # A covariance has about width ** 2 entries, so it needs that many more rows to outweigh the pooled one.
    pull = 1 + width**2 / 80
    covariance = scatter
    covariance += pull * pooled
    covariance /= (weight + pull)[..., None, None]
    covariance[..., *diagonal] += density.ridge * np.minimum(1, 2 * width / (weight[..., None] + 1))
    weight[~weight.any(axis=1), 0] = 1  # a class without rows sits at the overall mean
    return Prototypes(weight / weight.sum(axis=1, keepdims=True), mean, np.linalg.cholesky(covariance))


class RowTerms(Weighted):
    heading, variants = "whole rows", ("plain", "eased")

    def __init__(
        self,
        coordinates: Coordinates,
        clusters: Sequence[Clusters],
        densities: Sequence[str],
        weights: Weights,
    ) -> None:
        self.coordinates = coordinates
        self.clusters = clusters  # of each view
        self.densities = densities
        self.weights = weights

    def term_names(self) -> Names:
        return self.densities

    def by_column(self, columns: Names) -> dict[Any, Any]:
        return {}

    def summarise(self, rows: LabelledBatch, block: Block) -> ClusterSums:
        """The clusters of the views lie one after the other."""
        rows = rows.weighed_only()
        places = self.weights.places(rows.classes).astype(np.int32)
        height = max(4096, TILE_CELLS // len(self.coordinates.owners), 64 * len(rows.classes))
        sums = np.zeros(())
        with serial_blas():
            for top in range(0, len(rows.table), height):
                labels, weights = rows.labels[top : top + height], rows.weights[top : top + height]
                views, _ = self.coordinates.points(rows.table.slice(top, top + height))
                of_views = [
                    clusters.sums(points, places[labels], labels, weights, len(places))
                    for clusters, points in zip(self.clusters, views, strict=True)
                ]
                sums = sums + np.hstack(of_views)
        return ClusterSums(block.columns, sums)

    def estimate(self, summary: ClusterSums, classes: Classes) -> DensityMargins:
        units, weights = self.weights.among(classes)
        sums = summary.sums / units[:, None, None, None]
        of_views = np.split(sums, [self.clusters[0].centres.shape[1]], axis=1)
        densities = [_DENSITIES[name] for name in self.densities]
        views = [min(density.view, len(self.clusters) - 1) for density in densities]  # one may be dropped
        with serial_blas():
            fitted = [
                fitted_density(density, of_views[view])
                for density, view in zip(densities, views, strict=True)
            ]
        return DensityMargins(self.coordinates, fitted, views, weights)


class RowCandidates(CandidateTerms):
    """``features`` come strongest first."""

    price = 0.45  # low, since the test understates a term that could replace others
    ridge = (30, 30)  # heavy, since the gaps between log densities run to tens of nats
    tries = 100  # the features and the clusters were chosen with the validation rows' labels in sight

    def __init__(self, sample: Sample, features: Sequence[Feature]) -> None:
        self.sample = sample
        class_count = len(sample.classes)
        most = min(_MOST_DIMENSIONS, int(np.sqrt(2 * _ENTRIES / class_count)))
        self.coordinates = coordinates_of(features, most, _INDICATOR_CELLS // len(sample.rows))
        self.clusters: list[Clusters] = []
        self.by_fold: dict[str, list[Normals | Prototypes]] = {}  # each density, fitted without each fold
        self.evidence = np.zeros((0, 2, class_count, len(sample.validation)), np.float32)
        is_pair_of_categories = len(features) == 2 and not self.coordinates.numbers  # whose table says it all
        if len(self.coordinates.columns) < 2 or is_pair_of_categories:
            return
        spaced = slice(None, None, -(-len(sample.rows) // _REGRESSION_ROWS))
        self.views, known = self.coordinates.points(sample.table.take(sample.rows[spaced]))
        self.coordinates = replace(
            self.coordinates, regressions=regressions_of(self.views, sample.weights[spaced])
        )
        if len(known) < len(sample.rows) or not known.all():
            self.views, known = self.coordinates.points(sample.table.take(sample.rows))
        self.trust = trust_in(known)
        for clusters, by_fold in parallel_map(self._fit_view, range(len(self.views))):
            self.clusters.append(clusters)
            self.by_fold |= by_fold
        self.evidence = np.array(list(parallel_map(self._validation_evidence, self.by_fold)))

    def _fit_view(self, view: int) -> tuple[Clusters, dict[str, list[Normals | Prototypes]]]:
        sample, points = self.sample, self.views[view]
        class_count = len(sample.classes)
        affordable = min(_ENTRIES_A_CLASS, _ENTRIES // class_count) // points.shape[1] ** 2
        most = max(1, min(_MOST_CLUSTERS[view], affordable))
        centres, counts = cluster_centres(points, sample.labels, sample.weights, most)
        clusters = Clusters(centres, counts.tolist())
        sums = clusters.sums(points, sample.labels, sample.groups, sample.weights, FOLDS * class_count)
        repeats_qda = view == CLIPPED and counts.max() == 1
        by_fold = {
            name: [fitted_density(density, others) for others in sample.outside_folds(sums)]
            for name, density in _DENSITIES.items()
            if density.view == view and not (density.shape == CLUSTERED and repeats_qda)
        }
        return clusters, by_fold

    def _evidence(self, name: str, fold: int, observations: Array) -> Array:
        """Of shape (variants, classes, observations), for some that lie in one fold."""
        points = self.views[_DENSITIES[name].view].take(observations, axis=0)
        return gap_terms(self.by_fold[name][fold].scores(points)) * self.trust[observations]

    def _validation_evidence(self, name: str) -> Array:
        validation, folds = self.sample.validation, enumerate(self.sample.validation_folds)
        parts = [self._evidence(name, fold, validation[rows]) for fold, rows in folds]
        return np.concatenate(parts, axis=2, dtype=np.float32)

    def held_out_scores(self, weights: Array) -> Array:
        scores = np.zeros((len(self.sample.classes), len(self.sample.labels)), np.float32)
        for fold in range(FOLDS):
            observations = np.flatnonzero(self.sample.folds == fold)
            scores[:, observations] = sum(
                np.einsum("vk,vkr->kr", of_density, self._evidence(name, fold, observations))
                for name, of_density in zip(self.by_fold, weights, strict=True)
                if of_density.any()
            )
        return scores

    def block(self, weights: Array, used: Collection[Name]) -> Block | None:
        is_kept = [of_density.any() for of_density in weights]
        names = [name for name, kept in zip(self.by_fold, is_kept, strict=True) if kept]
        if not names:
            return None
        densities = [_DENSITIES[name] for name in names]
        views = sorted({density.view for density in densities})
        clustered = {density.view for density in densities if density.shape == CLUSTERED}
        coordinates = replace(
            self.coordinates,
            warps=[self.coordinates.warps[view] for view in views],
            regressions=self.coordinates.regressions[views],
        )
        clusters = [
            self.clusters[view] if view in clustered else self.clusters[view].joined() for view in views
        ]
        family = RowTerms(coordinates, clusters, names, Weights.of(self.sample, weights[is_kept]))
        return Block(family, coordinates.columns)
