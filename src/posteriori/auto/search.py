"""From rows to the blocks of a model: sample, offer terms, weigh them, and keep those that help."""

import heapq
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from posteriori.auto.selection.admission import Stack
from posteriori.auto.selection.ranks import Ranked, association, ranked_columns
from posteriori.auto.selection.sample import Sample, assign_folds
from posteriori.auto.terms.column_terms import ColumnOffer, share_intercept
from posteriori.auto.terms.pair_terms import PairOffer
from posteriori.auto.terms.row_terms import RowOffer
from posteriori.auto.terms.text_terms import TokenOffer
from posteriori.auto.terms.token_matrix import Bag
from posteriori.auto.terms.weighted import CandidateTerms, Intercept, Weights
from posteriori.data.labels import LabelledBatch
from posteriori.data.parsing.columns import strings_of
from posteriori.data.sampling import draw
from posteriori.data.sources.source import Request
from posteriori.data.sources.sparse import SparseMatrix
from posteriori.data.training import TrainingData
from posteriori.engine.identifiers import IDENTIFIER, warn_of_leaving_out
from posteriori.engine.schema import Schema
from posteriori.engine.statistics import used_columns
from posteriori.families.family import Block, Family
from posteriori.runtime import limits
from posteriori.runtime.errors import LimitError
from posteriori.runtime.records import Array, Name, Names
from posteriori.runtime.threads import serial_blas

_SAMPLE_CELLS, _FEWEST_ROWS, _MOST_ROWS = 1_500_000, 2_000, 40_000
_EVIDENCE_CELLS = 12_000_000
_MOST_COLUMNS = 200
_RANGES = 96
_LEAST_SHARE, _MOST_EMPHASIS = 0.1, 100


@dataclass
class Roles:
    """The planned columns by how they are to be read."""

    numbers: list[Name] = field(default_factory=list)
    categories: list[Name] = field(default_factory=list)
    texts: dict[Name, Family] = field(default_factory=dict)
    counts: Names = ()

    @classmethod
    def of(cls, blocks: Sequence[Block], is_sparse: bool) -> "Roles":
        roles = cls()
        for family, columns, discrete in blocks:
            if "text" in family.reads:
                roles.texts |= dict.fromkeys(columns, family)
            elif "numbers" not in family.reads:
                roles.categories += columns
            elif is_sparse and len(columns) > _MOST_COLUMNS and not roles.counts:
                roles.counts = columns
            else:
                roles.categories += discrete
                roles.numbers += [name for name in columns if name not in discrete]
        return roles


def search(
    training: TrainingData, schema: Schema, planned: Sequence[Block], interactions: bool, seed: int
) -> tuple[Schema, list[Block]]:
    """``planned`` says which columns hold what."""
    roles, names = Roles.of(planned, isinstance(training.source, SparseMatrix)), used_columns(planned)
    drawn, total = draw(training, Request(names, schema.kinds), _sample_size(training, roles), seed)
    if len(drawn.classes) > limits.AUTO_CLASSES:
        raise LimitError(
            f"The target has more than {limits.AUTO_CLASSES:,} classes, which is the limit for AutoBayes. "
            "If it is the right column, use NaiveBayes (--model naive)."
        )
    blocks: list[Block] = []
    weights = Weights(drawn.classes, np.ones(len(drawn.classes)), np.zeros((1, 1, len(drawn.classes))))
    if len(drawn.classes) > 1:
        with serial_blas():
            columns, tries, identifiers = _candidates(drawn, roles)
            bags = [Bag.of_text(drawn.table, name, family) for name, family in roles.texts.items()]
            bags += [Bag.of_counts(drawn.table, roles.counts)] if roles.counts else []
            terms = len(drawn.classes) * (3 * len(columns) + 10 * len(bags) + 20)
            sample = assign_folds(
                drawn, columns, [bag.marks for bag in bags], max(1000, _EVIDENCE_CELLS // terms), seed
            )
            emphasis = _emphasis(sample)
            columns = [column.over(sample.rows, emphasis) for column in columns]
            blocks, weights = _weigh(
                sample,
                columns,
                [TokenOffer(sample, bag, total == len(drawn.labels)) for bag in bags],
                tries,
                interactions,
            )
        for name in identifiers:
            warn_of_leaving_out(name, IDENTIFIER, None)
        schema = replace(schema, left_out={**schema.left_out, **dict.fromkeys(identifiers, IDENTIFIER)})
    used = {*used_columns(blocks), *schema.left_out}
    numbers = tuple(name for name in (*roles.numbers, *roles.counts) if name not in used)
    outgrown_at = 10 * float(drawn.weights.sum()) if total < _FEWEST_ROWS // 2 else None
    return replace(schema, undecided=()), [
        *blocks,
        Block(Intercept(weights, numbers, outgrown_at), tuple(name for name in names if name not in used)),
    ]


def _emphasis(sample: Sample) -> Array:
    """Weights by which to cut and clip columns. A rare class counts for more, so that its ranges keep detail."""
    shares = np.bincount(sample.labels, sample.weights) / sample.weights.sum()
    return sample.weights * np.clip(_LEAST_SHARE / len(shares) / shares, 1, _MOST_EMPHASIS)[sample.labels]


def _sample_size(training: TrainingData, roles: Roles) -> int:
    source: Any = training.source
    width = len(roles.numbers) + len(roles.categories) + (source.cells_per_row(0) // 4 if roles.counts else 0)
    for name in roles.texts:
        head = strings_of(source.preview([name]).column(name)[:1000])
        width += 1 + head.nbytes // max(1, len(head)) // 24
    return int(np.clip(_SAMPLE_CELLS // max(1, width), _FEWEST_ROWS, _MOST_ROWS))


def _candidates(drawn: LabelledBatch, roles: Roles) -> tuple[list[Ranked], float, list[Name]]:
    """The columns worth a closer look, how many were passed over for each, and the identifiers."""
    classes, identifiers = len(drawn.classes), []

    def varies(column: Ranked) -> bool:
        if not column.is_number and len(column.values) == np.count_nonzero(column.ranks) >= 100:
            identifiers.append(column.name)
            return False
        return len(column.values) + (not column.ranks.all()) > 1

    columns = filter(varies, ranked_columns(drawn.table, roles.numbers, roles.categories, drawn.weights))
    count, most = (
        len(roles.numbers) + len(roles.categories),
        int(np.clip(60_000 // classes, 10, _MOST_COLUMNS)),
    )
    if count <= most:
        return list(columns), 1, identifiers
    weights = drawn.weights / drawn.weights.mean()
    best = heapq.nlargest(
        most, columns, lambda column: round(association(column, drawn.labels, weights, classes), 6)
    )
    return best, count / most, identifiers


def _weigh(
    sample: Sample,
    columns: Sequence[Ranked],
    tokens: Sequence[CandidateTerms],
    tries: float,
    interactions: bool,
) -> tuple[list[Block], Weights]:
    stack = Stack(sample)
    levels = max(100, 2_000_000 // (len(sample.classes) * max(1, len(columns))))
    singles = [
        ColumnOffer(sample, cuts, is_number, tries)
        for is_number, most in ((True, _RANGES), (False, levels))
        if (cuts := [column.cut(most) for column in columns if column.is_number == is_number])
    ]
    offers: list[CandidateTerms] = [*singles, *tokens]
    strength = dict(
        zip((cut.name for offer in singles for cut in offer.cuts), stack.strengths(singles), strict=True)
    )
    # Among many columns, those that were picked but then failed their test are most likely noise.
    ordered = sorted(columns, key=lambda column: -strength[column.name])
    joinable = [column for column in ordered if tries == 1 or strength[column.name] > 0]
    interactions &= len(joinable) > 1
    if interactions:
        offers.insert(0, rows := RowOffer(sample, joinable))
    if offers:
        stack.add(offers)
    if interactions:
        stack.add([PairOffer(sample, joinable, stack.residuals)])
        stack.prune(rows)
    weights, intercept = stack.finish()
    blocks: list[Block] = []
    for offer in sorted(weights, key=lambda offer: offer in singles):
        if block := offer.block(weights[offer], set(used_columns(blocks))):
            blocks.insert(0, block)
    share_intercept(blocks, columns, intercept)
    return blocks, Weights.of(sample, intercept[None, None])
