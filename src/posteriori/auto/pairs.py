"""Terms of two columns: what a two-way table says beyond what its margins predict."""

from collections.abc import Collection, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from posteriori.auto.columns import Cut, Ranked, bins_of, codes_of, levels_of
from posteriori.auto.sample import Sample
from posteriori.auto.shares import WeightedCells, class_shares, lift, smoothing
from posteriori.auto.weighted import Offer, Weights
from posteriori.data.labels import Labelled
from posteriori.encoding.cells import FIRST
from posteriori.encoding.grid import Grid
from posteriori.families.family import Block
from posteriori.runtime.jit import kernel
from posteriori.runtime.records import Array, Name, Names
from posteriori.summaries.cell_counts import CellCounts

_SIDE = 24
_BANDWIDTHS = (0.025, 0.1)
_PULL = 15
_SCREENING_STEPS = 20_000_000


def pair_evidence(counts: Array, grid: Grid) -> Array:
    """From counts (folds, classes, cells), tables (variants, folds, classes, cells)."""
    shares = class_shares(counts)
    tables = np.empty((len(_BANDWIDTHS), *counts.shape))
    blends: dict[int, Array] = {}
    for sides, shape, start in zip(
        grid.sides.tolist(), grid.shapes.tolist(), grid.offsets.tolist(), strict=False
    ):
        cells = slice(start, start + shape[0] * shape[1])
        seen = counts[:, :, cells].reshape(*counts.shape[:2], *shape)
        margins = np.einsum("fkab->fka", seen), np.einsum("fkab->fkb", seen)
        for side, margin in zip(sides, margins, strict=True):
            if side not in blends:
                weight, is_number = margin.sum(axis=(0, 1)), side < len(grid.bins.columns)
                blends[side] = np.array(
                    [smoothing(weight, own) if is_number else np.eye(len(weight)) for own in _BANDWIDTHS]
                )[:, None, None]
        down, across = (margin + 4 * shares + 1e-12 for margin in margins)
        predicted = (down / (shares + 1e-12))[..., None] * across[..., None, :]
        predicted /= predicted.sum(axis=1, keepdims=True)
        both = np.array([seen, predicted * seen.sum(axis=1, keepdims=True)])[:, None]
        near, expected = blends[sides[0]] @ both @ blends[sides[1]]
        tables[..., cells] = lift(near, expected, _PULL * predicted).reshape(*tables.shape[:3], -1)
    return tables


class PairEvidence(WeightedCells):
    heading, variants = "pairs", ("fine", "smooth")

    def __init__(self, grid: Grid, weights: Weights) -> None:
        self.grid = grid
        self.weights = weights

    def term_names(self) -> Names:
        return [f"{first} & {second}" for first, second in self.grid.pairs]

    def summarise(self, rows: Labelled, block: Block) -> CellCounts:
        return CellCounts.of(rows, self.grid)

    def variant_tables(self, counts: Array, cells: Any) -> Array:
        return pair_evidence(counts, cells)

    def by_column(self, columns: Names) -> dict[Any, Any]:
        return {}


class PairOffer(Offer):
    """The pairs in whose cells the model so far errs most alike. ``columns`` come strongest first."""

    ridge = (3, 3)

    def __init__(self, sample: Sample, columns: Sequence[Ranked], residuals: Array) -> None:
        self.sample = sample
        classes = len(sample.classes)
        self.pairs, self.tries = _promising(sample, columns, residuals, min(40, 1 + 1200 // classes))
        self.is_number = {column.name: column.is_number for column in columns}
        paired = {name for pair in self.pairs for name in pair}
        self.cuts = [column.cut(_SIDE) for column in columns if column.name in paired]
        grid, cuts = self._grid(self.pairs)
        codes = grid.combined(np.ascontiguousarray(codes_of(cuts).T)).T
        self.evidence = sample.look_up(
            pair_evidence(sample.counts(codes, grid.offsets), grid), codes, grid.offsets
        )

    def _grid(self, pairs: Sequence[tuple[Name, Name]]) -> tuple[Grid, list[Cut]]:
        paired = {name for pair in pairs for name in pair}
        numbers, categories = (
            [cut for cut in self.cuts if cut.name in paired and self.is_number[cut.name] == wanted]
            for wanted in (True, False)
        )
        cuts = numbers + categories
        return Grid(tuple(cut.name for cut in cuts), bins_of(numbers), levels_of(categories), pairs), cuts

    def block(self, weights: Array, used: Collection[Name]) -> Block | None:
        kept = np.flatnonzero(weights.any(axis=(1, 2))).tolist()
        if not kept:
            return None
        grid, _ = self._grid([self.pairs[at] for at in kept])
        return Block(PairEvidence(grid, Weights.of(self.sample, weights[kept])), grid.columns)


def _promising(
    sample: Sample, columns: Sequence[Ranked], residuals: Array, most: int
) -> tuple[list[tuple[Name, Name]], float]:
    """The best pairs, and how many were looked at for each."""
    size = (residuals**2).sum(axis=0)
    erring = np.flatnonzero(size > 1e-3 * size.mean())
    affordable = np.sqrt(2 * _SCREENING_STEPS / max(1, len(erring) * (len(residuals) + 2)))
    cuts = [column.cut(4 if column.is_number else 16) for column in columns[: max(12, int(affordable))]]
    sides = np.array(list(combinations(range(len(cuts)), 2)))
    scores = _agreement(
        np.ascontiguousarray(codes_of(cuts)[:, sample.judges[erring]]),
        np.array([cut.width for cut in cuts]),
        sides,
        np.ascontiguousarray(np.vstack([residuals, size]).T[erring], np.float64),
    )
    best = np.argsort(-scores.round(6), kind="stable")[:most]
    return [(cuts[first].name, cuts[second].name) for first, second in sides[best].tolist()], len(
        sides
    ) / len(best)


@kernel
def _agreement(codes: Array, widths: Array, sides: Array, residuals: Array) -> Array:
    """For each pair, how far the residuals within its cells add up instead of cancelling.

    The last column of ``residuals`` is the sum of the squares of the others.
    """
    classes = residuals.shape[1] - 1
    scores, sums = np.zeros(len(sides)), np.zeros(((16 + FIRST) ** 2, classes + 1))
    for pair in range(len(sides)):
        down, across, width = codes[sides[pair, 0]], codes[sides[pair, 1]], widths[sides[pair, 1]]
        for row in range(len(residuals)):
            own = np.uint64(down[row] * width + across[row])
            for label in range(classes + 1):
                sums[own, label] += residuals[row, label]
        occupied = 1e-9
        for cell in range(widths[sides[pair, 0]] * width):
            together, apart = 0.0, sums[cell, classes]
            for label in range(classes):
                together += sums[cell, label] ** 2
                sums[cell, label] = 0
            scores[pair] += (together - apart) / (apart + 1)
            occupied += apart / (apart + 1)
            sums[cell, classes] = 0
        scores[pair] /= np.sqrt(occupied)
    return scores
