"""Terms of one column: the classes' shares among rows with the same category, or with a number nearby."""

from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from posteriori.auto.selection.ranks import DATE, Cut, Feature, bins_of, cells_of, codes_of
from posteriori.auto.selection.sample import FOLDS, Sample
from posteriori.auto.terms.tables import NUMBER_VARIANTS, category_tables, number_tables
from posteriori.auto.terms.weighted import CandidateTerms, Weighted, Weights
from posteriori.data.labels import LabelledBatch
from posteriori.encoding.calendar import CYCLES, CalendarBins, date_ranges
from posteriori.encoding.cells import MISSING, UNSEEN, Bins, Cells
from posteriori.engine.statistics import used_columns
from posteriori.evidence.lookup import Lookup
from posteriori.families.categorical import sorted_labels
from posteriori.families.context import Classes, Parameters
from posteriori.families.family import Block
from posteriori.runtime.records import Array, Name, Names, offsets_of
from posteriori.summaries.cell_counts import CellCounts

_MANY_MISSING = 20  # with this many missing values in training, the weights half allow for them
_NUMBER_RIDGES = (16, 8, 6, 6)  # the more a variant can bend, the more its weight is held back
_CATEGORY_RIDGES = (6,)
_TABLE_CELLS = 2**19  # the tables of candidates are made in strips of about this size
_FAINTEST_PRIOR = 0.01  # a smaller prior weight would only add reasons that change nothing


class CellTerms(Weighted):
    """A family whose terms are tables over cells."""

    def variant_tables(self, counts: Array, cells: Any) -> Array:
        raise NotImplementedError

    def estimate(self, summary: CellCounts, classes: Classes) -> Lookup:
        units, weights = self.weights.among(classes)
        observations = summary.counts / units[:, None]
        # Older models have weights for only the first few variants.
        tables = self.variant_tables(observations[None], summary.cells)[: weights.shape[1], 0]
        cell_weights = np.repeat(weights, summary.cells.widths, axis=0)
        values = np.einsum("cvk,vkc->ck", cell_weights, tables)
        return Lookup(summary.cells, np.ascontiguousarray(values), summary.counts)


class OneColumnTerms(CellTerms):
    if_missing: Weights  # what a missing or unseen value adds, beside what such values in training taught

    def estimate(self, summary: CellCounts, classes: Classes) -> Lookup:
        evidence = super().estimate(summary, classes)
        _, if_missing = self.if_missing.among(classes)
        for cell in (MISSING, UNSEEN):
            evidence.values[summary.cells.offsets[:-1] + cell] += if_missing[:, 0]
        return evidence

    def tables(self, summary: Any, classes: Classes) -> Iterator[Parameters]:
        evidence = self.estimate(summary, classes)
        for term, name in enumerate(evidence.columns):
            labels, order = sorted_labels(evidence.cells, term)
            values = evidence.values[evidence.cells.span(term)][order].T
            yield Parameters(name, labels, values - values.mean(axis=0))


class NumberTerms(OneColumnTerms):
    """The first and last ranges of ``dates`` lie outside the training rows, and give no evidence.

    What happened in the last few days says little about a day to come.
    """

    heading, variants = "numbers", NUMBER_VARIANTS

    def __init__(
        self,
        bins: Bins,
        weights: Weights,
        if_missing: Weights,
        dates: Names = (),
        if_dated: Weights | None = None,
    ) -> None:
        self.bins = bins
        self.weights = weights
        self.if_missing = if_missing
        self.dates = dates
        self.if_dated = if_dated  # what each date adds wherever it lies inside the training rows

    def term_names(self) -> Names:
        return self.bins.columns

    def summarise(self, rows: LabelledBatch, block: Block) -> CellCounts:
        return CellCounts.of(rows, self.bins)

    def variant_tables(self, counts: Array, cells: Bins) -> Array:
        return number_tables(counts, cells)

    def estimate(self, summary: CellCounts, classes: Classes) -> Lookup:
        evidence = super().estimate(summary, classes)
        if self.if_dated is None:
            return evidence
        _, if_dated = self.if_dated.among(classes)
        for name, (shift,) in zip(self.dates, if_dated, strict=True):
            ranges = self.bins.span(self.bins.columns.index(name))
            evidence.values[ranges] += shift
            evidence.values[[ranges.start, ranges.stop - 1]] = 0
        return evidence

    def tables(self, summary: Any, classes: Classes) -> Iterator[Parameters]:
        for term, table in enumerate(super().tables(summary, classes)):
            is_date = table.column in self.dates
            yield table._replace(labels=date_ranges(self.bins.edges_of(term))) if is_date else table


class CategoryTerms(OneColumnTerms):
    heading, variants = "categories", ("weight",)

    def __init__(self, columns: Names, weights: Weights, if_missing: Weights) -> None:
        self.columns = columns
        self.weights = weights
        self.if_missing = if_missing

    def term_names(self) -> Names:
        return self.columns

    def summarise(self, rows: LabelledBatch, block: Block) -> CellCounts:
        return CellCounts.of_categories(rows, self.columns)

    def variant_tables(self, counts: Array, cells: Cells) -> Array:
        return category_tables(counts)


class CalendarTerms(CellTerms):
    """The hour, the weekday or the season of some dates."""

    heading, variants = "parts of dates", NUMBER_VARIANTS

    def __init__(self, cells: CalendarBins, weights: Weights) -> None:
        self.cells = cells
        self.weights = weights

    def term_names(self) -> Names:
        return [f"{name} ({self.cells.part})" for name in self.cells.columns]

    def summarise(self, rows: LabelledBatch, block: Block) -> CellCounts:
        return CellCounts.of(rows, self.cells)

    def variant_tables(self, counts: Array, cells: CalendarBins) -> Array:
        return number_tables(counts, cells.bins)

    def by_column(self, columns: Names) -> dict[Any, Any]:
        return {}


class ColumnCandidates(CandidateTerms):
    """Features of one encoding, strongest first, with the beliefs (features, 2) in their trends and cells.

    If they are more than ``most_terms``, the weaker ones are bundled, and each bundle shares its weights. That
    bounds the work, and a weak feature's own weight could not be learnt anyway.
    """

    def __init__(self, sample: Sample, cuts: Sequence[Cut], beliefs: Array, most_terms: int) -> None:
        self.sample, self.cuts = sample, cuts
        self.is_ordered = cuts[0].feature.is_ordered
        self.ridge = _NUMBER_RIDGES if self.is_ordered else _CATEGORY_RIDGES
        self.term_of_cut = _bundles(len(cuts), most_terms)
        term_count = self.term_of_cut[-1] + 1
        first_cuts = np.flatnonzero(np.diff(self.term_of_cut, prepend=-1))
        in_trend, in_cells = np.add.reduceat(beliefs, first_cuts).T / np.bincount(self.term_of_cut)
        by_variant = {"smooth": in_cells, "trend": in_trend}
        of_numbers = [by_variant.get(name, np.zeros(term_count)) for name in NUMBER_VARIANTS]
        prior = np.transpose(of_numbers if self.is_ordered else [in_cells])
        self.prior_weight = np.where(prior > _FAINTEST_PRIOR, prior, 0)

        shape = term_count, len(self.ridge), len(sample.classes), len(sample.validation)
        self.evidence = np.zeros(shape, np.float32)
        for cut, term, table in zip(cuts, self.term_of_cut, self._tables(cuts), strict=True):
            sample.add_looked_up(table, cut.codes, sample.validation, self.evidence[term])
        if self.is_ordered:
            # Where a trend explains a feature, its fine detail is noise, which some folds would favour by luck.
            self.evidence[in_trend > in_cells, NUMBER_VARIANTS.index("fine")] = 0

    def _tables(self, cuts: Sequence[Cut]) -> Iterator[Array]:
        """Each feature's table (variants, folds, classes, cells)."""
        widest = max((cut.width for cut in cuts), default=1)
        strip_width = max(1, _TABLE_CELLS // (FOLDS * len(self.sample.classes) * widest))
        for left in range(0, len(cuts), strip_width):
            strip = cuts[left : left + strip_width]
            offsets = offsets_of([cut.width for cut in strip])
            counts = self.sample.counts(codes_of(strip), offsets)
            tables = number_tables(counts, bins_of(strip)) if self.is_ordered else category_tables(counts)
            for start, stop in pairwise(offsets.tolist()):
                yield tables[..., start:stop]

    def held_out_scores(self, weights: Array) -> Array:
        weights = weights[self.term_of_cut]
        weighted = np.flatnonzero(weights.any(axis=(1, 2))).tolist()
        cuts = [self.cuts[position] for position in weighted]
        terms = zip(self._tables(cuts), (cut.codes for cut in cuts), strict=True)
        return self.sample.weighted_sum(terms, weights[weighted])

    def block(self, weights: Array, used: Collection[Name]) -> Block | None:
        weights = weights[self.term_of_cut]
        is_used = [cut.feature.name in used and cut.feature.form not in CYCLES for cut in self.cuts]
        kept = np.flatnonzero(np.logical_or(weights.any(axis=(1, 2)), is_used)).tolist()
        return (
            column_block(self.sample, [self.cuts[place] for place in kept], weights[kept]) if kept else None
        )


def _bundles(feature_count: int, most_terms: int) -> Array:
    """The term of each feature. Three quarters of the terms go to the strongest features, one each."""
    if feature_count <= most_terms:
        return np.arange(feature_count)
    alone = most_terms * 3 // 4
    bundled = np.arange(feature_count - alone) * (most_terms - alone) // (feature_count - alone)
    return np.concatenate([np.arange(alone), alone + bundled])


def column_block(sample: Sample, cuts: Sequence[Cut], weights: Array) -> Block:
    """The family of some features of one encoding, with weights (features, variants, classes)."""
    cells, learnt = cells_of(cuts), Weights.of(sample, weights)
    if isinstance(cells, CalendarBins):
        return Block(CalendarTerms(cells, learnt), cells.columns)
    if_missing = Weights.of(sample, np.zeros_like(weights[:, :1]))
    if isinstance(cells, Bins):
        dates = tuple(cut.feature.name for cut in cuts if cut.feature.form == DATE)
        return Block(NumberTerms(cells, learnt, if_missing, dates), cells.columns)
    return Block(CategoryTerms(cells.columns, learnt, if_missing), cells.columns)


def share_intercept(blocks: Sequence[Block], features: Sequence[Feature], intercept: Array) -> None:
    """The intercepts offset the evidence of a whole row, so each missing value takes its share of them away.

    Where training had missing values, the weights already allow for them.
    """
    missing_count = {feature.name: np.count_nonzero(feature.ranks == 0) for feature in features}
    column_count = len(used_columns(blocks))
    for family, names, _ in blocks:
        if isinstance(family, OneColumnTerms):
            novelty = np.array([1 / (1 + missing_count[name] / _MANY_MISSING) for name in names])
            family.if_missing.values[:, 0] = -np.outer(novelty / column_count, intercept)
