"""Keeping a model calibrated for rows that are dated outside its training rows.

Such a row gets no evidence from its date, which amounts to an average day in log odds. But the average of the
probabilities is not the probability of the average: bad days raise a rare class by more than good days lower it.
So the intercepts are moved to suit undated rows, and the dates inside the range take the difference back.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from posteriori.auto.selection.ranks import DATE
from posteriori.auto.selection.sample import Sample
from posteriori.auto.selection.solver import ValidationRows
from posteriori.auto.terms.column_terms import ColumnCandidates, NumberTerms
from posteriori.auto.terms.weighted import CandidateTerms, Weights
from posteriori.evidence.trees import TreeEvidence
from posteriori.families.family import Block
from posteriori.runtime.records import Array, Name

_ROWS = 2000  # the shift is a mean of differences, which so many rows give to about a hundredth
_STEPS = 8  # of iterative proportional fitting


def shifts_for_undated_rows(
    sample: Sample, weights: Mapping[CandidateTerms, Array], intercept: Array, trees: TreeEvidence | None
) -> dict[Name, Array]:
    """For each date, what the intercepts need for rows without it to get the same class shares as with it."""
    dates = [
        (candidates, cut.feature.name, term)
        for candidates in weights
        if isinstance(candidates, ColumnCandidates)
        for cut, term in zip(candidates.cuts, candidates.term_of_cut, strict=True)
        if cut.feature.form == DATE
    ]
    if not dates:
        return {}
    spaced = slice(None, None, -(-len(sample.validation) // _ROWS))
    observations = sample.validation[spaced]
    rows = ValidationRows(sample.labels[observations], sample.weights[observations], len(sample.classes))
    class_weight = np.bincount(sample.labels[sample.validation], sample.weights[sample.validation])
    scores = (np.log(class_weight) + intercept)[:, None] + sum(
        np.einsum("tvk,tvkr->kr", values, candidates.evidence[..., spaced])
        for candidates, values in weights.items()
    )
    table = sample.table.take(sample.rows[observations])

    def with_trees(scores: Array, unknown: Sequence[Name]) -> Array:
        if trees is None:
            return scores
        return scores + trees.split_given(table, set(trees.columns) - set(unknown)).sum(axis=1).T

    dated_shares = _mean_proba(rows, with_trees(scores, []))
    shifts = {}
    for candidates, name, term in dates:
        of_date = np.einsum("vk,vkr->kr", weights[candidates][term], candidates.evidence[term][..., spaced])
        undated = with_trees(scores - of_date, [name])
        shift = np.zeros(len(sample.classes))
        for _ in range(_STEPS):
            shift += np.log(dated_shares / _mean_proba(rows, undated + shift[:, None]))
        shifts[name] = shift - shift.mean()
    return shifts


def _mean_proba(rows: ValidationRows, scores: Array) -> Array:
    _, proba = rows.loss(scores)
    return proba @ rows.weights / rows.weights.sum()


def take_back(sample: Sample, blocks: Sequence[Block], shifts: Mapping[Name, Array]) -> Array:
    """Have the dates in these blocks take their shifts back. Returns what the intercepts are to gain."""
    total = np.zeros(len(sample.classes))
    for family, _, _ in blocks:
        if isinstance(family, NumberTerms) and family.dates:
            of_dates = np.array([shifts[name] for name in family.dates])
            family.if_dated = Weights.of(sample, -of_dates[:, None])
            total += of_dates.sum(axis=0)
    return total
