"""The two safeguards that a user may ask for: a cap on each column's evidence, and a floor on probabilities."""

import numpy as np

from posteriori.data.sources.sparse import SparseMatrix
from posteriori.data.sources.table import TILE_CELLS, Table
from posteriori.encoding.words import Words
from posteriori.evidence.linear import Linear
from posteriori.evidence.shape import IMPOSSIBLE, Evidence
from posteriori.runtime.records import Array


def add_capped(evidence: Evidence, table: Table, scores: Array, cap: float) -> None:
    """Add each term after capping it. The words of a text are capped together, as one column."""
    if isinstance(evidence, Linear) and isinstance(evidence.counter, Words):
        evidence.add_to(table, text := np.zeros_like(scores))
        scores += _capped(text, cap)
    elif isinstance(evidence, Linear) and isinstance(table, SparseMatrix):
        _add_capped_entries(evidence, table, scores, cap)
    else:
        height = max(16, TILE_CELLS // max(1, len(evidence.terms) * scores.shape[1]))
        for top in range(0, len(table), height):
            scores[top : top + height] += _capped(evidence.split(table.slice(top, top + height)), cap).sum(
                axis=1
            )


def _add_capped_entries(line: Linear, table: Table, scores: Array, cap: float) -> None:
    """Start from a row of zeros, and exchange the evidence of each column that holds something else."""
    of_zero = _capped(line.at(np.arange(len(line.slope)), np.zeros(len(line.slope))), cap)
    scores += of_zero.sum(axis=0)
    for rows, _, counts, missing in line.counter.count(table):
        changes = _capped(line.at(counts.columns, counts.values), cap) - of_zero[counts.columns]
        np.add.at(scores[rows], counts.rows(), changes)
        if missing is not None:
            np.subtract.at(scores[rows], missing.rows(), of_zero[missing.columns])


def _capped(values: Array, cap: float) -> Array:
    """With no class more than ``cap`` below the best, along the last axis."""
    best = values.max(axis=-1, keepdims=True)
    return np.maximum(values, np.where(np.isneginf(best), IMPOSSIBLE, best) - cap)


def floored(proba: Array, floor: float) -> Array:
    """Lift the probabilities under ``floor`` to it, and scale the others down to make room."""
    low = proba < floor
    while True:
        room = 1 - floor * low.sum(axis=1, keepdims=True)
        result = np.where(low, floor, proba * room / np.where(low, 0, proba).sum(axis=1, keepdims=True))
        if not (sunk := result < floor).any():
            return result
        low |= sunk
