"""Evidence from how far each class's density of a whole row falls short of the best class's."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import cached_property
from typing import Annotated

import numpy as np

from posteriori.data.sources.table import Table
from posteriori.encoding.coordinates import Coordinates
from posteriori.evidence.densities import Normals, Prototypes, marginal_factors
from posteriori.evidence.marginals import Continuous, Marginal, Span, categories
from posteriori.evidence.shape import Evidence, labels_in_proportion, strength
from posteriori.runtime.jit import kernel
from posteriori.runtime.records import Array, Name, Names
from posteriori.runtime.threads import serial_blas

KNEE = 4.0  # the gap, in nats, past which the eased term gives way
_TILE_CELLS = 2**17  # 1 MB, which stays in the second-level cache
_FEW_ROWS = 16  # BLAS starts no threads for them
_DRAWS = 256  # enough to rank the columns by importance
_LEAST_TIE = 1e-6  # so that a column that leans on no other still hands its evidence to someone


def gap_terms(scores: Array) -> Array:
    """From log densities (classes, points): minus the gap to the best, as it is and eased."""
    gap = scores.max(axis=0) - scores
    return np.array([-gap, -KNEE * np.log1p(gap / KNEE)])


def weighted_gaps(scores: Array, weights: Array) -> Array:
    """One density's evidence, of shape (points, classes)."""
    plain, eased = gap_terms(scores)
    return plain.T * weights[0] + eased.T * weights[1]


def trust_in(known: Array) -> Array:
    """The factor on each row's terms, given which columns it has. A filled-in value is no observation."""
    return np.ones(len(known)) if known.all() else known.mean(axis=1)


class DensityMargins(Evidence):
    """Each density adds its two ``gap_terms``, each times a weight for the class."""

    coordinates: Coordinates
    densities: Sequence[Normals | Prototypes]
    views: Sequence[int]  # the view of the points that each density is of
    weights: Annotated[Array, "densities 2 classes"]

    @property
    def columns(self) -> Names:
        return self.coordinates.columns

    def sizes(self) -> Mapping[str, int]:
        if any(density.mean.shape[-1] != len(self.coordinates.owners) for density in self.densities):
            raise ValueError("the densities do not match the coordinates")
        return {"densities": len(self.densities)}

    def _points(self, table: Table, cells_per_row: int) -> Iterator[tuple[slice, Array, Array]]:
        """Columns are read in long runs, which is cheaper, and scored in short ones, which stay in the cache."""
        run = max(2048, 4 * _TILE_CELLS // len(self.coordinates.owners))
        height = max(32, _TILE_CELLS // cells_per_row)
        with serial_blas() if len(table) > _FEW_ROWS else nullcontext():
            for start in range(0, len(table), run):
                points, known = self.coordinates.points(table.slice(start, start + run))
                for top in range(0, len(known), height):
                    tile = slice(top, min(top + height, len(known)))
                    yield slice(start + top, start + tile.stop), points[:, tile], known[tile]

    def add_to(self, table: Table, scores: Array) -> None:
        for rows, points, known in self._points(table, len(self.coordinates.owners) + 4 * scores.shape[1]):
            total = np.zeros((len(known), scores.shape[1]))
            for density, view, weights in zip(self.densities, self.views, self.weights, strict=True):
                total += weighted_gaps(density.scores(points[view]), weights)
            scores[rows] += trust_in(known)[:, None] * total

    def split(self, table: Table) -> Array:
        owners, classes = self.coordinates.owners, self.weights.shape[2]
        terms = np.zeros((len(table), len(self.columns), classes))
        for rows, points, known in self._points(table, len(owners) * classes):
            for density, view, weights in zip(self.densities, self.views, self.weights, strict=True):
                _add_gap_parts(density.parts(points[view]), weights, owners, terms[rows])
            if not known.all():
                incomplete = np.flatnonzero(~known.all(axis=1))
                terms[rows][incomplete] = self._handed_over(terms[rows][incomplete], known[incomplete])
        return terms

    def _handed_over(self, terms: Array, known: Array) -> Array:
        """What a filled-in value says belongs to the known columns that it was filled in from."""
        total_ties = (known @ self._ties.T).clip(1e-300)  # of each column to the row's known ones
        per_tie = terms * (~known / total_ties)[:, :, None]
        received = self._ties.T @ per_tie
        return np.where(known[:, :, None], terms + received, 0) * trust_in(known)[:, None, None]

    @cached_property
    def _ties(self) -> Array:
        """How much each column's regressions lean on each other column."""
        membership = np.eye(len(self.columns))[self.coordinates.owners]
        return membership.T @ (self.coordinates.regressions**2).sum(axis=0) @ membership + _LEAST_TIE

    def importance(self, shares: Array) -> Array:
        labels = labels_in_proportion(shares, _DRAWS)
        total = np.zeros(len(self.columns))
        for density, weights in zip(self.densities, self.weights, strict=True):
            terms = np.zeros((len(labels), len(self.columns), len(shares)))
            points = density.draw(labels, np.random.default_rng(0))
            _add_gap_parts(density.parts(points), weights, self.coordinates.owners, terms)
            total += strength(terms).mean(axis=0)
        return total

    def split_given(self, table: Table, known: Collection[Name]) -> Array:
        """Each density's marginal over the known columns takes its place."""
        is_known = np.array([self.columns[owner] in known for owner in self.coordinates.owners], bool)
        points = self.coordinates.points(table)[0].compress(is_known, axis=2)
        total = np.zeros((len(table), self.weights.shape[2]))
        for density, view, weights in zip(self.densities, self.views, self.weights, strict=True):
            mean = density.mean.compress(is_known, axis=-1)
            narrowed = replace(density, mean=mean, cholesky=marginal_factors(density.cholesky, is_known))
            total += weighted_gaps(narrowed.scores(points[view]), weights)
        return total[:, None]

    def marginal(self, name: Name, seen: Span | None) -> Marginal:
        """The densities are of warped values, so they tell only where the values lie."""
        numbers, levels = self.coordinates.numbers, self.coordinates.levels
        if name in numbers:
            return Continuous(self.coordinates.warps[0].knots.edges_of(numbers.index(name)))
        return categories(name, levels.labels(levels.columns.index(name)))

    def check(self, table: Table) -> None:
        """Taking the coordinates has already checked the values."""


@kernel
def _add_gap_parts(parts: Array, weights: Array, owners: Array, terms: Array) -> None:
    """Each dimension takes a class's evidence in proportion to its part of that class's gap."""
    scores = np.empty(parts.shape[1])
    for row in range(len(parts)):
        best = 0
        for label in range(len(scores)):
            score = 0.0
            for j in range(len(owners)):
                score += parts[row, label, j]
            scores[label] = score
            best = label if score > scores[best] else best
        for label in range(len(scores)):
            gap = (scores[best] - scores[label]) / KNEE + 1e-300  # so that the rate has its limit at 0
            rate = weights[0, label] + weights[1, label] * np.log1p(gap) / gap
            if label == best:
                continue
            for j in range(len(owners)):
                terms[row, np.uint64(owners[j]), label] += rate * (parts[row, label, j] - parts[row, best, j])
