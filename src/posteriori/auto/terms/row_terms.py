"""Terms of whole rows: LDA, and Student's t densities with one or several prototypes for each class."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Annotated, Any, NamedTuple

import numpy as np

from posteriori.auto.selection.ranks import Ranked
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
_MOST_DIMENSIONS = 200
_MOST_CLUSTERS = {CLIPPED: 14, NORMAL: 4}
_CELLS_A_CLASS, _CELLS = 40_000, 1_000_000  # of covariance, which bound the cost of scoring a row


class Kind(NamedTuple):
    view: int
    shape: str
    ridge: float  # added to each variance


_KINDS = {
    "LDA on values": Kind(CLIPPED, LINEAR, 0.003),
    "LDA on ranks": Kind(NORMAL, LINEAR, 0.003),
    "QDA on values": Kind(CLIPPED, QUADRATIC, 0.0003),
    "clusters on ranks": Kind(NORMAL, CLUSTERED, 0.01),
    "clusters on values": Kind(CLIPPED, CLUSTERED, 0.03),
}


class Clusters(Record):
    """The centres that share out each class's rows, in one view."""

    centres: Annotated[Array, "learnt clusters dimensions"]
    counts: Sequence[int]

    def sums(self, points: Array, places: Array, groups: Array, weights: Array, count: int) -> Array:
        """Of shape (count, clusters, ...). A class whose place is -1 is new, and has one cluster."""
        width = self.centres.shape[1]
        counts = np.minimum([*self.counts, 1], width)
        groups = groups * width + nearest_centres(points, places, self.centres, counts)
        sums = sum_products(points, groups, weights, count * width)
        return sums.reshape(count, width, *sums.shape[1:])

    def joined(self) -> "Clusters":
        return Clusters(np.zeros_like(self.centres[:, :1]), [1] * len(self.counts))


def density_of(kind: Kind, sums: Array) -> Normals | Prototypes:
    """From the ``ClusterSums`` of one view, in units of observations."""
    sums = sums if kind.shape == CLUSTERED else sums.sum(axis=1, keepdims=True)
    weight, width = sums[..., -1, -1] * (sums[..., -1, -1] > 1e-6), sums.shape[-1] - 1
    mean = sums[..., -1, :-1] / np.where(weight > 0, weight, np.inf)[..., None]
    scatter = sums[..., :-1, :-1] - (weight[..., None] * mean)[..., None] * mean[..., None, :]
    pooled = scatter.sum(axis=(0, 1)) / max(1, weight.sum() - np.count_nonzero(weight))
    diagonal = range(width), range(width)
    if kind.shape == LINEAR:
        pooled[diagonal] += kind.ridge
        return Normals(mean[:, 0], np.linalg.cholesky(pooled))
    pull = 1 + width**2 / 80
    scatter += pull * pooled
    scatter /= (weight + pull)[..., None, None]
    scatter[..., *diagonal] += kind.ridge * np.minimum(1, 2 * width / (weight[..., None] + 1))
    weight[~weight.any(axis=1), 0] = 1  # a class without rows sits at the overall mean
    return Prototypes(weight / weight.sum(axis=1, keepdims=True), mean, np.linalg.cholesky(scatter))


class RowEvidence(Weighted):
    heading, variants = "whole rows", ("plain", "eased")

    def __init__(
        self, coordinates: Coordinates, clusters: Sequence[Clusters], kinds: Sequence[str], weights: Weights
    ) -> None:
        self.coordinates = coordinates
        self.clusters = clusters
        self.kinds = kinds
        self.weights = weights

    def term_names(self) -> Names:
        return self.kinds

    def by_column(self, columns: Names) -> dict[Any, Any]:
        return {}

    def summarise(self, rows: LabelledBatch, block: Block) -> ClusterSums:
        """The clusters of the views lie one after the other."""
        rows, sums = rows.weighed_only(), np.zeros(())
        places = self.weights.places(rows.classes).astype(np.int32)
        height = max(4096, TILE_CELLS // len(self.coordinates.owners), 64 * len(rows.classes))
        with serial_blas():
            for top in range(0, len(rows.table), height):
                labels, weights = rows.labels[top : top + height], rows.weights[top : top + height]
                views, _ = self.coordinates.points(rows.table.slice(top, top + height))
                sums = sums + np.hstack(
                    [
                        clusters.sums(points, places[labels], labels, weights, len(places))
                        for clusters, points in zip(self.clusters, views, strict=True)
                    ]
                )
        return ClusterSums(block.columns, sums)

    def estimate(self, summary: ClusterSums, classes: Classes) -> DensityMargins:
        units, weights = self.weights.among(classes)
        views = np.split(
            summary.sums / units[:, None, None, None], [self.clusters[0].centres.shape[1]], axis=1
        )
        kinds = [_KINDS[name] for name in self.kinds]
        places = [min(kind.view, len(self.clusters) - 1) for kind in kinds]
        with serial_blas():
            densities = [density_of(kind, views[at]) for kind, at in zip(kinds, places, strict=True)]
        return DensityMargins(self.coordinates, densities, places, weights)


class RowOffer(CandidateTerms):
    """``columns`` come strongest first."""

    ridge = (30, 30)
    tries = 100  # the columns and the clusters were chosen with the judges' labels in sight

    def __init__(self, sample: Sample, columns: Sequence[Ranked]) -> None:
        self.sample, classes = sample, len(sample.classes)
        self.coordinates = coordinates_of(columns, min(_MOST_DIMENSIONS, int(np.sqrt(2 * _CELLS / classes))))
        self.clusters: list[Clusters] = []
        self.kinds: list[str] = []
        self.evidence = np.zeros((0, 2, classes, len(sample.validation)), np.float32)
        if len(self.coordinates.columns) > 1:
            views, known = self._points()
            self.coordinates = replace(self.coordinates, regressions=regressions_of(views, sample.weights))
            if not known.all():
                views, known = self._points()
            self.trust = trust_in(known[sample.validation])
            offered = list(parallel_map(lambda view: self._offer(view, views[view]), range(len(views))))
            self.clusters = [clusters for clusters, _ in offered]
            self.kinds = [name for _, terms in offered for name in terms]
            self.evidence = np.array([evidence for _, terms in offered for evidence in terms.values()])

    def _points(self) -> tuple[Array, Array]:
        views, known = self.coordinates.points(self.sample.table)
        return views.take(self.sample.rows, axis=1), known[self.sample.rows]

    def _offer(self, view: int, points: Array) -> tuple[Clusters, dict[str, Array]]:
        sample, classes = self.sample, len(self.sample.classes)
        affordable = min(_CELLS_A_CLASS, _CELLS // classes) // points.shape[1] ** 2
        most = max(1, min(_MOST_CLUSTERS[view], affordable))
        centres, counts = cluster_centres(points, sample.labels, sample.weights, most)
        clusters = Clusters(centres, counts.tolist())
        sums = sample.outside_folds(
            clusters.sums(points, sample.labels, sample.groups, sample.weights, FOLDS * classes)
        )
        judged = points[sample.validation]
        terms = {
            name: np.concatenate(
                [
                    gap_terms(density_of(kind, own).scores(judged[fold])) * self.trust[fold]
                    for own, fold in zip(sums, sample.validation_folds, strict=True)
                ],
                axis=2,
                dtype=np.float32,
            )
            for name, kind in _KINDS.items()
            if kind.view == view and (kind.shape != CLUSTERED or view == NORMAL or counts.max() > 1)
        }
        return clusters, terms

    def block(self, weights: Array, used: Collection[Name]) -> Block | None:
        kept = np.flatnonzero(weights.any(axis=(1, 2))).tolist()
        if not kept:
            return None
        names, whole = [self.kinds[at] for at in kept], self.coordinates
        views = sorted({_KINDS[name].view for name in names})
        clustered = {_KINDS[name].view for name in names if _KINDS[name].shape == CLUSTERED}
        family = RowEvidence(
            replace(whole, warps=[whole.warps[view] for view in views], regressions=whole.regressions[views]),
            [self.clusters[view] if view in clustered else self.clusters[view].joined() for view in views],
            names,
            Weights.of(self.sample, weights[kept]),
        )
        return Block(family, self.coordinates.columns)
