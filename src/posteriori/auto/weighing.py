"""The stages of the search: single columns, then whole rows, then pairs, then trees.

Only features that have shown themselves related to the class reach the later stages. A flexible term would
find some use for any column that it was given, and that use would then be cited as a reason.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from posteriori.auto.selection.admission import Stack
from posteriori.auto.selection.partners import partners_among
from posteriori.auto.selection.ranks import CATEGORY, DATE, NUMBER, Cut, Feature, by_encoding
from posteriori.auto.selection.relevance import Relevance, relevance_of, strictness_of
from posteriori.auto.selection.sample import Sample
from posteriori.auto.terms.column_terms import ColumnCandidates, share_intercept
from posteriori.auto.terms.pair_terms import PairCandidates
from posteriori.auto.terms.row_terms import RowCandidates
from posteriori.auto.terms.weighted import CandidateTerms, Weights
from posteriori.auto.trees.finding import find_trees, suits_trees
from posteriori.auto.undated import shifts_for_undated_rows, take_back
from posteriori.engine.statistics import used_columns
from posteriori.families.family import Block
from posteriori.runtime.records import Array

_RANGES = 96  # of a number; each holds about 1% of the rows
_LEVEL_CELLS, _FEWEST_LEVELS = 2_000_000, 100  # the search counts only the commonest levels that fit in these
_EVIDENCE_CELLS = 16_000_000  # terms times classes times validation rows, which each Newton step goes through
_FEWEST_VALIDATED = 1000  # with fewer, the weights would be mostly noise
_MOST_COLUMN_TERMS = 128  # of one encoding; a Newton step's cost grows with the square of their number
_MOST_CLASSES_FOR_PAIRS = 300  # a pair has hundreds of cells for each class
_COLUMN_VARIANTS, _TEXT_VARIANTS, _OTHER_VARIANTS = 4, 13, 20  # about as many as each brings


class Weighed(NamedTuple):
    blocks: list[Block]
    intercept: Weights
    found_nothing: bool


def validation_size(class_count: int, feature_count: int, text_count: int) -> int:
    """How many observations the weights can be fitted on."""
    column_terms = min(feature_count, _MOST_COLUMN_TERMS)
    variants = _COLUMN_VARIANTS * column_terms + _TEXT_VARIANTS * text_count + _OTHER_VARIANTS
    return max(_FEWEST_VALIDATED, _EVIDENCE_CELLS // (class_count * variants))


def weigh(
    sample: Sample,
    features: Sequence[Feature],
    passed_over: int,
    tokens: Sequence[CandidateTerms],
    interactions: bool,
) -> Weighed:
    """The blocks of the terms that earn a weight. ``passed_over`` features looked too idle to be given."""
    most_levels = max(_FEWEST_LEVELS, _LEVEL_CELLS // (len(sample.classes) * max(1, len(features))))
    cuts = [feature.cut(_RANGES if feature.is_ordered else most_levels) for feature in features]
    strictness = strictness_of(sample)
    relevance = relevance_of(sample, cuts, passed_over)
    admitted = relevance.admitted(strictness).tolist()
    for text in tokens:
        text.prior_weight = np.multiply(text.prior_weight, 1 - strictness)  # a guess, which no test backs
    stack = _stack_of_columns(sample, cuts, relevance, admitted, tokens)

    chosen = [features[position] for position in admitted]
    if interactions:
        outsiders = [features[position] for position in np.setdiff1d(np.arange(len(features)), admitted)]
        if partners := partners_among(outsiders, chosen, sample.validation, stack.validation, stack.proba):
            chosen += partners
            admitted += [features.index(feature) for feature in partners]
            stack = _stack_of_columns(sample, cuts, relevance, admitted, tokens)
        _add_interactions(stack, sample, chosen)
    weights, intercept = stack.finish()

    trees = None
    if interactions and len(chosen) > 1 and suits_trees(sample):
        trees = find_trees(sample, chosen, *_held_out_scores(sample, stack, weights, intercept))
    blocks = _blocks(weights, [trees.block] if trees else [])
    if trees:
        intercept = intercept + trees.intercept
    shifts = shifts_for_undated_rows(sample, weights, intercept, trees.evidence if trees else None)
    intercept = intercept + take_back(sample, blocks, shifts)
    share_intercept(blocks, features, intercept)
    is_unproven = relevance.finds_nothing and not stack.is_sure and not tokens
    return Weighed(blocks, Weights.of(sample, intercept[None, None]), is_unproven or not blocks)


def _blocks(weights: Mapping[CandidateTerms, Array], blocks: list[Block]) -> list[Block]:
    """The blocks of the terms that have weight, followed by those given.

    A column that only other terms use keeps its own counts too, for tables and plots. So the blocks are made
    from the last to the first, and each is told which columns are in use.
    """
    for candidates in reversed(list(weights)):
        if block := candidates.block(weights[candidates], set(used_columns(blocks))):
            blocks = [block, *blocks]
    return blocks


def _stack_of_columns(
    sample: Sample,
    cuts: Sequence[Cut],
    relevance: Relevance,
    admitted: Sequence[int],
    tokens: Sequence[CandidateTerms],
) -> Stack:
    """The weights of the terms of one column. A date's own term comes along with that of any of its parts."""
    names = {cuts[position].feature.name for position in admitted}
    dates = [
        place for place, cut in enumerate(cuts) if cut.feature.form == DATE and cut.feature.name in names
    ]
    beliefs = {cuts[position].feature: relevance.beliefs[position] for position in (*admitted, *dates)}
    affordable = _EVIDENCE_CELLS // (len(sample.classes) * _COLUMN_VARIANTS * len(sample.validation))
    most_terms = int(np.clip(affordable, 2, _MOST_COLUMN_TERMS))
    columns = [
        ColumnCandidates(sample, group, np.array([beliefs[cut.feature] for cut in group]), most_terms)
        for group in by_encoding([cuts[position] for position in dict.fromkeys([*admitted, *dates])])
    ]
    stack = Stack(sample)
    stack.add([*columns, *tokens])
    return stack


def _add_interactions(stack: Stack, sample: Sample, features: Sequence[Feature]) -> None:
    """Dates are left to the trees, which can decline to place one that lies outside the training rows."""
    joinable = [feature for feature in features if feature.form in (NUMBER, CATEGORY)]
    if len(joinable) < 2:
        return
    rows = RowCandidates(sample, joinable)
    stack.add([rows], as_corrections=True)
    if len(sample.classes) <= _MOST_CLASSES_FOR_PAIRS:
        pairs = PairCandidates(sample, joinable, stack.validation.residuals(stack.proba))
        stack.add([pairs], as_corrections=True)
    stack.prune(rows)


def _held_out_scores(
    sample: Sample, stack: Stack, weights: Mapping[CandidateTerms, Array], intercept: Array
) -> tuple[Array, Array]:
    """All the observations if their scores can be had, or else the validation rows, and those scores."""
    weighted = {candidates: values for candidates, values in weights.items() if values.any()}
    baseline = (np.log(stack.validation.prior) + intercept).astype(np.float32)[:, None]
    observations = np.arange(len(sample.labels))
    if len(sample.validation) < len(observations):
        parts = [candidates.held_out_scores(values) for candidates, values in weighted.items()]
        known = [part for part in parts if part is not None]
        if len(known) == len(parts):
            # The validation rows can hold more than their share of a rare class.
            sample_prior = np.bincount(sample.labels, sample.weights) / sample.weights.sum()
            baseline += np.log(sample_prior / stack.validation.prior)[:, None]
            return observations, sum(known, np.repeat(baseline, len(observations), axis=1))
    scores = np.repeat(baseline, len(sample.validation), axis=1)
    for candidates, values in weighted.items():
        scores += np.einsum("tvk,tvkr->kr", values.astype(np.float32), candidates.evidence)
    return sample.validation, scores
