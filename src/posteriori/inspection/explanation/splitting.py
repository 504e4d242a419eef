"""Splitting a model's scores into the terms of an explanation."""

import math
from collections.abc import Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from scipy.special import log_softmax

from posteriori.data.sources.table import Table
from posteriori.engine.fitted import FittedModel
from posteriori.engine.scorer import Scorer
from posteriori.evidence.shape import IMPOSSIBLE, Evidence, Term, centred, pieces
from posteriori.evidence.tokens import TokenTerms
from posteriori.inspection.explanation.parts import Parts, Run, add_centred
from posteriori.inspection.explanation.terms import CAP, FLOOR, FoundTokens, Special, Terms, absent_term
from posteriori.runtime import limits
from posteriori.runtime.errors import LimitError
from posteriori.runtime.records import Array
from posteriori.runtime.threads import parallel_map, row_ranges

_MOST_TO_UNDO = 10_000.0  # a cap or floor could not cancel more evidence than this without losing digits
_THREAD_ROWS = 1024  # fewer are not worth a thread


class _TermLayout(NamedTuple):
    """The terms that every row has. What several shapes say about the same columns is added into one term."""

    terms: list[Term | Special]
    places: list[Array]  # for each shape, where its terms go
    is_first: list[Array]  # and whether it is the first to fill each of those places
    adjustments: list[Special]  # they are the last of the terms


# Laying the terms out takes longer than explaining a row. It depends on which shapes give tokens.
_layouts: WeakKeyDictionary[Scorer, dict[tuple[bool, ...], _TermLayout]] = WeakKeyDictionary()


def baseline_of(scorer: Scorer) -> Array:
    """The floor lifts even a class of prior 0, which no finite term could do from minus infinity."""
    return np.maximum(scorer.baseline, IMPOSSIBLE if scorer.min_probability else -np.inf)


def split_scores(model: FittedModel, table: Table) -> tuple[Parts, Terms]:
    """The evidence about each row, with a term for each column, pair and token."""
    return _split(model, table, [evidence.tokens(table) for evidence in model.scorer.evidence])


def split_by_column(model: FittedModel, table: Table) -> tuple[Parts, Terms]:
    """The same with a term for each predictor. A pair's evidence is halved, which is its Shapley value."""
    parts, terms = _split(model, table, [None] * len(model.scorer.evidence))
    specials = [term for term in terms.regular if isinstance(term, Special)]
    folded: list[Term | Special] = [*((name,) for name in model.schema.names), *specials]
    if folded == terms.regular:
        return parts, terms
    place = {term: position for position, term in enumerate(folded)}
    check_size(len(table), len(folded), len(model.classes))
    block = np.zeros((len(table), len(folded), len(model.classes)))
    for position, term in enumerate(terms.regular):
        owners = [term] if isinstance(term, Special) else [(name,) for name in term]
        for owner in owners:
            block[:, place[owner]] += parts.block[:, position] / len(owners)
    return Parts(block, []), Terms(folded, [], table, model.schema.kinds)


def check_size(*shape: int) -> None:
    if math.prod(shape) > limits.EXPLANATION_CELLS:
        raise LimitError(
            f"An array of {' x '.join(f'{length:,}' for length in shape)} values passes the limit of "
            f"{limits.EXPLANATION_CELLS:,}. Explain fewer rows at a time; for text, use reasons() or to_frame()."
        )


def _split(model: FittedModel, table: Table, tokens: Sequence[TokenTerms | None]) -> tuple[Parts, Terms]:
    """``tokens`` has those of each shape, or None where its terms are to come from ``split``."""
    scorer, layout = model.scorer, _layout_of(model, tokens)
    shape = len(table), len(layout.terms), len(scorer.classes)
    check_size(*shape)
    vocabularies = [
        FoundTokens(evidence, found) for evidence, found in zip(scorer.evidence, tokens, strict=True) if found
    ]
    parts = Parts(np.empty(shape), [Run(found.counts.starts, found.values) for found in tokens if found])

    def fill(share: slice) -> None:
        for rows in pieces(share, shape[1] * shape[2]):
            _fill(scorer, layout, tokens, table, rows, parts.of_rows(rows))

    if len(table) < 2 * _THREAD_ROWS:
        fill(slice(0, len(table)))
    else:
        list(parallel_map(fill, row_ranges(len(table), _THREAD_ROWS)))
    return parts, Terms(layout.terms, vocabularies, table, model.schema.kinds)


def _layout_of(model: FittedModel, tokens: Sequence[TokenTerms | None]) -> _TermLayout:
    known = _layouts.setdefault(model.scorer, {})
    key = tuple(found is None for found in tokens)
    if key not in known:
        known[key] = _lay_out(model, tokens)
    return known[key]


def _lay_out(model: FittedModel, tokens: Sequence[TokenTerms | None]) -> _TermLayout:
    """Single columns in the order of the data, then pairs, then the special terms."""
    scorer = model.scorer
    by_shape = list(map(_regular_terms, scorer.evidence, tokens))
    every = dict.fromkeys(term for of_shape in by_shape for term in of_shape)
    terms: list[Term | Special] = (
        [(name,) for name in model.schema.names if (name,) in every] if every else []
    )
    terms += [term for term in every if not isinstance(term, Special) and len(term) > 1]
    terms += [term for term in every if isinstance(term, Special)]
    adjustments = [CAP] if scorer.max_evidence is not None else []
    adjustments += [FLOOR] if scorer.min_probability else []

    place = {term: position for position, term in enumerate(terms)}
    places = [np.array([place[term] for term in of_shape], np.int64) for of_shape in by_shape]
    is_empty, is_first = np.ones(len(terms), bool), []
    for of_shape in places:
        is_first.append(is_empty[of_shape])
        is_empty[of_shape] = False
    return _TermLayout([*terms, *adjustments], places, is_first, adjustments)


def _regular_terms(evidence: Evidence, found: TokenTerms | None) -> Sequence[Term | Special]:
    if found is None:
        return evidence.terms
    return [] if found.absent is None else [absent_term(evidence)]


def _fill(
    scorer: Scorer,
    layout: _TermLayout,
    tokens: Sequence[TokenTerms | None],
    table: Table,
    rows: slice,
    parts: Parts,
) -> None:
    """Write the block of some rows, whose ``parts`` these are."""
    piece = table.slice(rows.start, rows.stop)
    is_finite = True
    for evidence, found, places, is_first in zip(
        scorer.evidence, tokens, layout.places, layout.is_first, strict=True
    ):
        if found is None:
            is_finite &= add_centred(evidence.split(piece), places, is_first, parts.block)
            continue
        is_finite &= found.is_finite
        if found.absent is not None:
            is_finite &= add_centred(found.absent[rows], places, is_first, parts.block)
    if not is_finite:
        scorer.checked_scores(piece)  # raises if the fault is in the data
    if layout.adjustments:
        _adjust(scorer, layout.adjustments, piece, parts)
    elif not is_finite:
        parts.make_finite()


def _adjust(scorer: Scorer, adjustments: list[Special], piece: Table, parts: Parts) -> None:
    """Fill in the terms of the cap and the floor. Each is the difference that it makes to the scores."""
    first = parts.block.shape[1] - len(adjustments)
    parts.block[:, first:] = 0
    parts.limit(_MOST_TO_UNDO)
    so_far = baseline_of(scorer) + parts.totals()
    for place, term in enumerate(adjustments, first):
        adjusted = scorer.relative_scores(piece) if term is CAP else scorer.log_proba(piece)
        change = log_softmax(np.maximum(adjusted, -_MOST_TO_UNDO), axis=1) - log_softmax(so_far, axis=1)
        change = centred(np.where(np.isinf(change), 0, change))  # a class of prior 0 needs none
        parts.block[:, place] = change
        so_far += change
