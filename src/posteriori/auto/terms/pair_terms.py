"""Terms of two columns: what a two-way table says beyond what its margins predict."""

from collections.abc import Collection, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from posteriori.auto.selection.ranks import Cut, Ranked, bins_of, codes_of, levels_of
from posteriori.auto.selection.sample import Sample
from posteriori.auto.terms.column_terms import WeightedCells, class_shares, lift, smoothing
from posteriori.auto.terms.weighted import CandidateTerms, Weights
from posteriori.data.labels import LabelledBatch
from posteriori.encoding.cells import FIRST
from posteriori.encoding.grid import Grid
from posteriori.families.family import Block
from posteriori.runtime.jit import kernel
from posteriori.runtime.records import Array, Name, Names
from posteriori.summaries.cell_counts import CellCounts

_SIDE, _LONGEST_SIDE = 24, 64
_PULLS = (3, 15)  # toward what the margins predict, in observations
_SCREENING_STEPS = 20_000_000


def pair_evidence(counts: Array, grid: Grid) -> Array:
    """From counts (folds, classes, cells), tables (variants, folds, classes, cells)."""
    shares = class_shares(counts) + 1e-12
    tables = np.empty((2, *counts.shape), counts.dtype)
    blends: dict[int, Array] = {}
    for term, (sides, shape) in enumerate(zip(grid.sides.tolist(), grid.shapes.tolist(), strict=True)):
        cells = slice(*grid.offsets[term : term + 2])
        # With one side first and the other last, each is smoothed by a single product of matrices.
        seen, expected = both = np.empty((2, shape[0], *counts.shape[:2], shape[1]), counts.dtype)
        seen[:] = counts[:, :, cells].reshape(*counts.shape[:2], *shape).transpose(2, 0, 1, 3)
        down, across = seen @ np.ones((shape[1], 1), counts.dtype), seen.sum(axis=0, keepdims=True)
        for side, margin in zip(sides, (down.swapaxes(0, 3), across), strict=True):
            if side not in blends:
                blends[side] = _blends(margin.sum(axis=(0, 1, 2)), side < len(grid.bins.columns))
        predicted = (down / shares + 4) * (across + 4 * shares)
        predicted /= predicted.sum(axis=2, keepdims=True)
        np.multiply(predicted, seen.sum(axis=2, keepdims=True), out=expected)
        near = (blends[sides[0]][:, None] @ both.reshape(2, shape[0], -1)).reshape(2, -1, shape[1])
        near = (near @ blends[sides[1]]).reshape(2, *both.shape)
        lifts = lift(near[:, 0], near[:, 1], np.multiply.outer(np.array(_PULLS, counts.dtype), predicted))
        tables[..., cells].reshape(*tables.shape[:3], *shape)[:] = lifts.transpose(0, 2, 3, 1, 4)
    return tables


def _blends(weight: Array, is_number: bool) -> Array:
    """The fine and the smooth matrix for one side."""
    if not is_number:
        return np.array([np.eye(len(weight), dtype=weight.dtype)] * 2)
    return smoothing(weight, np.array([[0.6 / max(_SIDE, len(weight) - FIRST)], [0.1]], weight.dtype))


class PairEvidence(WeightedCells):
    heading, variants = "pairs", ("fine", "smooth")

    def __init__(self, grid: Grid, weights: Weights) -> None:
        self.grid = grid
        self.weights = weights

    def term_names(self) -> Names:
        return [f"{first} & {second}" for first, second in self.grid.pairs]

    def summarise(self, rows: LabelledBatch, block: Block) -> CellCounts:
        return CellCounts.of(rows, self.grid)

    def variant_tables(self, counts: Array, cells: Any) -> Array:
        return pair_evidence(counts, cells)

    def by_column(self, columns: Names) -> dict[Any, Any]:
        return {}


class PairOffer(CandidateTerms):
    """The pairs in whose cells the model so far errs most alike. ``columns`` come strongest first."""

    ridge = (3, 3)

    def __init__(self, sample: Sample, columns: Sequence[Ranked], residuals: Array) -> None:
        self.sample = sample
        classes = len(sample.classes)
        self.pairs, self.tries = _promising(sample, columns, residuals, min(40, 1 + 1200 // classes))
        self.is_number = {column.name: column.is_number for column in columns}
        paired = {name for pair in self.pairs for name in pair}
        side = int(np.clip(np.sqrt(len(sample.rows) / classes) / 1.5, _SIDE, _LONGEST_SIDE))
        self.cuts = [column.cut(side) for column in columns if column.name in paired]
        grid, cuts = self._grid(self.pairs)
        codes = grid.combined(np.ascontiguousarray(codes_of(cuts).T)).T
        self.evidence = sample.look_up(
            pair_evidence(sample.counts(codes, grid.offsets).astype(np.float32), grid), codes, grid.offsets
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
        np.ascontiguousarray(codes_of(cuts)[:, sample.validation[erring]]),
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
