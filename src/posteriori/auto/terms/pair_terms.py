"""Terms of two columns: what a two-way table says beyond what its margins predict."""

from collections.abc import Collection, Iterator, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from posteriori.auto.selection.ranks import Cut, Feature, bins_of, codes_of, levels_of, names_of
from posteriori.auto.selection.sample import Sample
from posteriori.auto.terms.column_terms import CellTerms
from posteriori.auto.terms.tables import class_shares, lift, smoothing
from posteriori.auto.terms.weighted import CandidateTerms, Weights
from posteriori.data.labels import LabelledBatch
from posteriori.encoding.cells import FIRST
from posteriori.encoding.grid import Grid
from posteriori.families.family import Block
from posteriori.runtime.jit import kernel
from posteriori.runtime.records import Array, Name, Names
from posteriori.summaries.cell_counts import CellCounts

Pair = tuple[Feature, Feature]

# Saved models go on using these.
_SIDE = 24  # the usual number of ranges along one side of a table
_MARGIN_PULL = 4  # observations with the overall class shares, added to each cell of a margin
_PULLS = (3, 15)  # toward what the margins predict, in observations, for the fine and the smooth variant
_FINE_BANDWIDTH, _SMOOTH_BANDWIDTH = 0.6, 0.1  # in ranges, and on the rank axis

_LONGEST_SIDE = 64  # a table's cost grows with the square of this
_MOST_PAIRS = 40  # fewer with many classes, so that the tables hold about `_CLASS_TABLES` in all
_CLASS_TABLES = 1200
_SCREENING_STEPS = 20_000_000  # a few hundredths of a second
_SCREENING_RANGES, _SCREENING_LEVELS = 4, 16  # coarse cells show an interaction best
_FEWEST_SCREENED = 12


def pair_tables(counts: Array, grid: Grid) -> Array:
    """From counts (folds, classes, cells), tables (variants, folds, classes, cells)."""
    shares = class_shares(counts) + 1e-12
    fold_count, class_count, _ = counts.shape
    pulls = np.array(_PULLS, counts.dtype)
    tables = np.empty((len(pulls), *counts.shape), counts.dtype)
    kernels: dict[int, Array] = {}
    for term, (first, second) in enumerate(grid.sides.tolist()):
        cells = slice(grid.offsets[term], grid.offsets[term + 1])
        height, width = grid.shapes[term].tolist()
        # With one side first and the other last, each is smoothed by a single product of matrices.
        both = np.empty((2, height, fold_count, class_count, width), counts.dtype)
        seen, expected = both
        seen[:] = counts[:, :, cells].reshape(fold_count, class_count, height, width).transpose(2, 0, 1, 3)
        first_margin = seen @ np.ones((width, 1), counts.dtype)
        second_margin = seen.sum(axis=0, keepdims=True)
        for side, margin in (first, first_margin.swapaxes(0, 3)), (second, second_margin):
            if side not in kernels:
                kernels[side] = _side_kernels(margin.sum(axis=(0, 1, 2)), side < len(grid.bins.columns))

        # Naive Bayes on the two columns gives each cell's predicted class shares.
        predicted = (first_margin / shares + _MARGIN_PULL) * (second_margin + _MARGIN_PULL * shares)
        predicted /= predicted.sum(axis=2, keepdims=True)
        np.multiply(predicted, seen.sum(axis=2, keepdims=True), out=expected)

        nearby = kernels[first][:, None] @ both.reshape(2, height, -1)
        nearby = (nearby.reshape(len(pulls), -1, width) @ kernels[second]).reshape(len(pulls), *both.shape)
        lifts = lift(nearby[:, 0], nearby[:, 1], np.multiply.outer(pulls, predicted))
        two_way = tables[..., cells].reshape(*tables.shape[:3], height, width)
        two_way[:] = lifts.transpose(0, 2, 3, 1, 4)
    return tables


def _side_kernels(weight: Array, is_ordered: bool) -> Array:
    """The fine and the smooth kernel for one side."""
    if not is_ordered:
        return np.array([np.eye(len(weight), dtype=weight.dtype)] * 2)
    fine = _FINE_BANDWIDTH / max(_SIDE, len(weight) - FIRST)
    return smoothing(weight, np.array([[fine], [_SMOOTH_BANDWIDTH]], weight.dtype))


class PairTerms(CellTerms):
    heading, variants = "pairs", ("fine", "smooth")

    def __init__(self, grid: Grid, weights: Weights) -> None:
        self.grid = grid
        self.weights = weights

    def term_names(self) -> Names:
        return [f"{first} & {second}" for first, second in self.grid.pairs]

    def summarise(self, rows: LabelledBatch, block: Block) -> CellCounts:
        return CellCounts.of(rows, self.grid)

    def variant_tables(self, counts: Array, cells: Grid) -> Array:
        return pair_tables(counts, cells)

    def by_column(self, columns: Names) -> dict[Any, Any]:
        return {}


class PairCandidates(CandidateTerms):
    """The pairs in whose cells the model so far errs most alike. ``features`` come strongest first."""

    price = 1.6  # high, since the pairs were picked for looking good on these very rows
    ridge = (3, 3)  # light, since the tables are already shrunk toward their margins

    def __init__(self, sample: Sample, features: Sequence[Feature], residuals: Array) -> None:
        self.sample = sample
        class_count = len(sample.classes)
        ranked = _ranked_pairs(sample, features, residuals)
        self.pairs = ranked[: min(_MOST_PAIRS, 1 + _CLASS_TABLES // class_count)]
        self.tries = len(ranked) / len(self.pairs)
        # About two observations of each class in a cell.
        side = int(np.clip(np.sqrt(len(sample.rows) / class_count) / 1.5, _SIDE, _LONGEST_SIDE))
        paired = {feature for pair in self.pairs for feature in pair}
        self.cuts = {feature: feature.cut(side) for feature in features if feature in paired}
        shape = len(self.pairs), len(self.ridge), class_count, len(sample.validation)
        self.evidence = np.zeros(shape, np.float32)
        for (table, codes), evidence in zip(self._tables(self.pairs), self.evidence, strict=True):
            sample.add_looked_up(table, codes, sample.validation, evidence)

    def _tables(self, pairs: Sequence[Pair]) -> Iterator[tuple[Array, Array]]:
        """Each pair's table (variants, folds, classes, cells), and the cell of each observation."""
        grid = self._grid(pairs)
        sides = [(self.cuts[first], self.cuts[second]) for first, second in pairs]
        codes = np.array([first.codes * np.int32(second.width) + second.codes for first, second in sides])
        tables = pair_tables(self.sample.counts(codes, grid.offsets).astype(np.float32), grid)
        return zip(np.split(tables, grid.offsets[1:-1], axis=3), codes, strict=True)

    def _grid(self, pairs: Sequence[Pair]) -> Grid:
        paired = {feature for pair in pairs for feature in pair}
        cuts = [cut for feature, cut in self.cuts.items() if feature in paired]
        numbers = [cut for cut in cuts if cut.feature.is_ordered]
        categories = [cut for cut in cuts if not cut.feature.is_ordered]
        names = [(first.name, second.name) for first, second in pairs]
        return Grid(names_of(numbers + categories), bins_of(numbers), levels_of(categories), names)

    def held_out_scores(self, weights: Array) -> Array:
        kept = np.flatnonzero(weights.any(axis=(1, 2)))
        tables = self._tables([self.pairs[place] for place in kept])
        return self.sample.weighted_sum(tables, weights[kept])

    def block(self, weights: Array, used: Collection[Name]) -> Block | None:
        kept = np.flatnonzero(weights.any(axis=(1, 2)))
        if not len(kept):
            return None
        grid = self._grid([self.pairs[place] for place in kept])
        return Block(PairTerms(grid, Weights.of(self.sample, weights[kept])), grid.columns)


def _ranked_pairs(sample: Sample, features: Sequence[Feature], residuals: Array) -> list[Pair]:
    """The pairs of as many features as there is time to screen, the most promising first.

    This is the idea of FAST (Lou, Caruana, Gehrke and Hooker, 2013), with a score that does not favour many cells.
    """
    squares = (residuals**2).sum(axis=0)
    erring = np.flatnonzero(squares > 1e-3 * squares.mean())
    steps_per_pair = max(1, len(erring) * (len(residuals) + 2))
    affordable = max(_FEWEST_SCREENED, int(np.sqrt(2 * _SCREENING_STEPS / steps_per_pair)))
    cuts: list[Cut] = [
        feature.cut(_SCREENING_RANGES if feature.is_ordered else _SCREENING_LEVELS)
        for feature in features[:affordable]
    ]
    sides = np.array(list(combinations(range(len(cuts)), 2)))
    scores = _agreement(
        codes_of(cuts).take(sample.validation[erring], axis=1),
        np.array([cut.width for cut in cuts]),
        sides,
        np.ascontiguousarray(np.vstack([residuals, squares]).T[erring], np.float64),
    )
    best_first = sides[np.argsort(-scores.round(6), kind="stable")]
    return [(features[first], features[second]) for first, second in best_first.tolist()]


@kernel
def _agreement(codes: Array, widths: Array, sides: Array, residuals: Array) -> Array:
    """For each pair, how far the residuals within its cells add up instead of cancelling.

    The last column of ``residuals`` is the sum of the squares of the others.
    """
    class_count = residuals.shape[1] - 1
    scores = np.zeros(len(sides))
    sums = np.zeros(((_SCREENING_LEVELS + FIRST) ** 2, class_count + 1))
    for pair in range(len(sides)):
        first, second = sides[pair, 0], sides[pair, 1]
        first_codes, second_codes, width = codes[first], codes[second], widths[second]
        for row in range(len(residuals)):
            row_cell = np.uint64(first_codes[row] * width + second_codes[row])
            for label in range(class_count + 1):
                sums[row_cell, label] += residuals[row, label]
        occupied_cells = 1e-9
        for cell in range(widths[first] * width):
            square_of_sum, sum_of_squares = 0.0, sums[cell, class_count]
            for label in range(class_count):
                square_of_sum += sums[cell, label] ** 2
                sums[cell, label] = 0
            sums[cell, class_count] = 0
            scores[pair] += (square_of_sum - sum_of_squares) / (sum_of_squares + 1)
            occupied_cells += sum_of_squares / (sum_of_squares + 1)
        scores[pair] /= np.sqrt(occupied_cells)
    return scores
