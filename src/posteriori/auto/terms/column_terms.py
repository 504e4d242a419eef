"""Terms of one column: the classes' shares among rows with the same category, or with a number nearby."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np

from posteriori.auto.selection.ranks import Cut, Ranked, bins_of, codes_of, rank_axis
from posteriori.auto.selection.sample import Sample
from posteriori.auto.terms.weighted import CandidateTerms, Weighted, Weights
from posteriori.data.labels import LabelledBatch
from posteriori.encoding.cells import FIRST, MISSING, UNSEEN, Bins, Cells
from posteriori.engine.statistics import used_columns
from posteriori.evidence.lookup import Lookup
from posteriori.families.categorical import sorted_labels
from posteriori.families.context import Classes, Parameters
from posteriori.families.family import Block
from posteriori.runtime.records import Array, Name, Names, offsets_of
from posteriori.summaries.cell_counts import CellCounts

_BANDWIDTHS = (0.01, 0.07)  # on the rank axis
_MANY_BLANKS = 20
_SLACK = 0.3  # added to both counts, so that a rare class's absence from a cell says little


def lift(seen: Array, expected: Array, pull: Array) -> Array:
    """The log of a count over its expectation, once ``pull`` is added to both."""
    return np.log((seen + (pull + _SLACK)) / (expected + (pull + _SLACK)))


def smoothing(weight: Array, bandwidth: Any) -> Array:
    """Matrices that blend neighbouring ranges, given the cells' weights along the last axis."""
    ranks = rank_axis(weight[..., FIRST:]) / bandwidth
    matrices = np.zeros((*ranks.shape[:-1], weight.shape[-1], weight.shape[-1]), weight.dtype)
    matrices[..., FIRST:, FIRST:] = np.exp(
        -0.5 * np.minimum((ranks[..., None] - ranks[..., None, :]) ** 2, 60)
    )
    matrices[..., range(FIRST), range(FIRST)] = 1
    return matrices


def class_shares(counts: Array) -> Array:
    """From counts (..., classes, cells)."""
    weight = counts.sum(axis=-1, keepdims=True)
    return weight / (weight.sum(axis=-2, keepdims=True) + 1e-30)


def category_evidence(counts: Array) -> Array:
    """From counts (folds, classes, cells), tables (variants, folds, classes, cells)."""
    shares = class_shares(counts)
    return lift(counts, shares * counts.sum(axis=1, keepdims=True), 2 * shares)[None]


def number_evidence(counts: Array, bins: Bins) -> Array:
    """As ``category_evidence``. The columns are padded to one width, to be smoothed together."""
    folds, classes, _ = counts.shape
    is_cell = np.arange(bins.widths.max()) < bins.widths[:, None]
    padded = np.zeros((folds, classes, *is_cell.shape))
    padded[:, :, is_cell] = counts
    padded = np.ascontiguousarray(padded.transpose(2, 0, 1, 3))
    shares, tables = class_shares(counts), []
    for bandwidth in _BANDWIDTHS:
        blend = smoothing(padded.sum(axis=(1, 2)), bandwidth)
        near = (padded.reshape(len(padded), folds * classes, -1) @ blend).reshape(padded.shape)
        tables.append(lift(near, shares * near.sum(axis=2, keepdims=True), 4 * shares))
    tables.append(_line(padded, _middles(bins, is_cell.shape[1])))
    return np.array(tables).transpose(0, 2, 3, 1, 4)[..., is_cell]


def _middles(bins: Bins, width: int) -> Array:
    """A value for each range, on a scale that puts the outer edges at 0 and 1."""
    middles = np.zeros((len(bins.columns), width - FIRST))
    for term, own in enumerate(middles):
        if len(edges := bins.edges_of(term)) > 1:
            edges = (edges - edges[0]) / (edges[-1] - edges[0])
            own[1 : len(edges)] = (edges[1:] + edges[:-1]) / 2
            own[0], own[len(edges)] = -own[1], 2 - own[len(edges) - 1]
    return middles[:, None, None]


def _line(padded: Array, middles: Array) -> Array:
    """The evidence of normal densities that share a variance, against that of their mixture's mean."""
    counts = padded[..., FIRST:]
    weight = counts.sum(axis=3, keepdims=True)
    total = weight.sum(axis=2, keepdims=True) + 1e-300
    known = counts.sum(axis=2, keepdims=True)
    centred = middles - (known * middles).sum(axis=3, keepdims=True) / total
    means = counts @ centred.swapaxes(2, 3) / (weight + 1)
    overall = (known * centred**2).sum(axis=3, keepdims=True) / total
    within = overall - (weight * means**2).sum(axis=2, keepdims=True) / total
    line = np.zeros_like(padded)
    line[..., FIRST:] = means * (centred - means / 2) / (within + 0.05 * overall + 1e-9)
    return line


class WeightedCells(Weighted):
    """A family whose terms are tables over cells."""

    def variant_tables(self, counts: Array, cells: Any) -> Array:
        raise NotImplementedError

    def estimate(self, summary: CellCounts, classes: Classes) -> Lookup:
        units, weights = self.weights.among(classes)
        tables = self.variant_tables(summary.counts[None] / units[:, None], summary.cells)[:, 0]
        values = np.einsum("cvk,vkc->ck", np.repeat(weights, summary.cells.widths, axis=0), tables)
        return Lookup(summary.cells, np.ascontiguousarray(values), summary.counts)


class OneColumn(WeightedCells):
    if_missing: Weights  # what a blank or unseen value adds, beside whatever the blanks in training taught

    def estimate(self, summary: CellCounts, classes: Classes) -> Lookup:
        evidence = super().estimate(summary, classes)
        _, if_missing = self.if_missing.among(classes)
        for cell in (MISSING, UNSEEN):
            evidence.values[summary.cells.offsets[:-1] + cell] += if_missing[:, 0]
        return evidence

    def tables(self, summary: Any, classes: Classes) -> Iterator[Parameters]:
        evidence = self.estimate(summary, classes)
        cells: Cells = evidence.cells
        for term, name in enumerate(cells.columns):
            labels, order = sorted_labels(cells, term)
            values = evidence.values[cells.span(term)][order].T
            yield Parameters(name, labels, values - values.mean(axis=0))


class NumberEvidence(OneColumn):
    heading, variants = "numbers", ("fine", "smooth", "linear")

    def __init__(self, bins: Bins, weights: Weights, if_missing: Weights) -> None:
        self.bins = bins
        self.weights = weights
        self.if_missing = if_missing

    def term_names(self) -> Names:
        return self.bins.columns

    def summarise(self, rows: LabelledBatch, block: Block) -> CellCounts:
        return CellCounts.of(rows, self.bins)

    def variant_tables(self, counts: Array, cells: Any) -> Array:
        return number_evidence(counts, cells)


class CategoryEvidence(OneColumn):
    heading, variants = "categories", ("weight",)

    def __init__(self, columns: Names, weights: Weights, if_missing: Weights) -> None:
        self.columns = columns
        self.weights = weights
        self.if_missing = if_missing

    def term_names(self) -> Names:
        return self.columns

    def summarise(self, rows: LabelledBatch, block: Block) -> CellCounts:
        return CellCounts.of_categories(rows, self.columns)

    def variant_tables(self, counts: Array, cells: Any) -> Array:
        return category_evidence(counts)


class ColumnOffer(CandidateTerms):
    def __init__(self, sample: Sample, cuts: Sequence[Cut], is_number: bool, tries: float) -> None:
        self.sample, self.cuts, self.is_number, self.tries = sample, cuts, is_number, tries
        self.ridge = (16, 8, 6) if is_number else (6,)
        codes, offsets = codes_of(cuts), offsets_of([cut.width for cut in cuts])
        counts = sample.counts(codes, offsets)
        tables = number_evidence(counts, bins_of(cuts)) if is_number else category_evidence(counts)
        self.evidence = sample.look_up(tables, codes, offsets)

    def block(self, weights: Array, used: Collection[Name]) -> Block | None:
        # A column that only other terms use keeps its counts too, for tables and plots.
        kept = [at for at, cut in enumerate(self.cuts) if weights[at].any() or cut.name in used]
        if not kept:
            return None
        cuts, learnt = [self.cuts[at] for at in kept], Weights.of(self.sample, weights[kept])
        names = tuple(cut.name for cut in cuts)
        if_missing = Weights.of(self.sample, np.zeros_like(weights[kept, :1]))
        if self.is_number:
            return Block(NumberEvidence(bins_of(cuts), learnt, if_missing), names)
        return Block(CategoryEvidence(names, learnt, if_missing), names)


def share_intercept(blocks: Sequence[Block], columns: Sequence[Ranked], intercept: Array) -> None:
    """The intercepts offset the evidence of a whole row, so each blank takes its share of them away.

    Where training had blanks, the weights already allow for them.
    """
    missing, count = (
        {own.name: np.count_nonzero(own.ranks == 0) for own in columns},
        len(used_columns(blocks)),
    )
    for family, names, _ in blocks:
        if isinstance(family, OneColumn):
            shares = np.array([1 / (1 + missing[name] / _MANY_BLANKS) for name in names]) / count
            family.if_missing.values[:, 0] = -np.outer(shares, intercept)
