"""The evidence of text and of sparse counts, where each row has only a few of the model's many terms."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy import sparse

from posteriori.data.sources.table import Table
from posteriori.evidence.linear import Linear
from posteriori.inspection.explanation.parts import Tokens, centred
from posteriori.runtime.jit import kernel
from posteriori.runtime.lanes import WIDTH, load, spread, store
from posteriori.runtime.records import Array, offsets_of
from posteriori.runtime.threads import parallel_map, row_ranges


def split_tokens(line: Linear, table: Table) -> tuple[Tokens, Array]:
    """The evidence of the tokens that each row has, and which of the model's tokens occur at all."""
    cuts = row_ranges(len(table), 1024) if len(table) else []
    pieces = [piece for own in parallel_map(partial(_counted, line, table), cuts) for piece in own]
    starts = offsets_of(np.concatenate([np.zeros(0, int), *(np.diff(piece.indptr) for piece in pieces)]))
    size, classes = starts[-1], line.slope.shape[1]
    found = Tokens(starts, np.empty(size, np.int32), np.empty(size), np.empty((size, classes)))
    slope = centred(line.slope)
    intercept = None if line.intercept is None else centred(line.intercept)
    occurs, firsts = np.zeros(len(slope), bool), offsets_of([piece.nnz for piece in pieces])

    def fill(run: slice) -> None:
        for piece, first in zip(pieces[run], firsts[run], strict=True):
            own = slice(first, first + piece.nnz)
            found.tokens[own], found.counts[own] = piece.indices, piece.data
            _weigh(found.tokens[own], found.counts[own], slope, intercept, found.values[own], occurs)

    list(parallel_map(fill, row_ranges(len(pieces), 1)))
    if line.veto is not None:
        reasons = line.veto.slope + (0 if line.veto.intercept is None else line.veto.intercept)
        found.values[reasons[found.tokens] > 0] = -np.inf
    return found, np.flatnonzero(occurs)


def _counted(line: Linear, table: Table, rows: slice) -> list[sparse.csr_array]:
    """The counts above 0, with the repeats of a word in one row added up."""
    pieces = []
    for counted in line.counter.count(table.slice(rows.start, rows.stop)):
        piece = counted.counts.as_scipy(len(line.counter))
        if not piece.has_canonical_format or not piece.data.all():
            piece = piece.copy()  # it may share memory with the user's matrix
            piece.sum_duplicates()
            piece.eliminate_zeros()
        pieces.append(piece)
    return pieces


def absent_evidence(line: Linear, table: Table, found: Tokens) -> Array:
    """What all the tokens that a row lacks say together, of shape (rows, 1, classes)."""
    present = sparse.csr_array(
        (np.ones(len(found.tokens)), found.tokens, found.starts), (len(table), len(line.counter))
    )

    def over_absent(own: Linear) -> Array:
        sums = -(present @ own.intercept)
        replace(own, slope=np.zeros_like(own.slope), veto=None).add_to(table, sums)
        return sums

    evidence = over_absent(line)
    if line.veto is not None and line.veto.intercept is not None:
        evidence[over_absent(line.veto) > 0] = -np.inf
    return evidence[:, None]


@kernel
def _weigh(
    tokens: Array, counts: Array, slope: Array, intercept: Array | None, values: Array, occurs: Array
) -> None:
    for entry in range(len(tokens)):
        token = np.uint32(tokens[entry])
        if not occurs[token]:  # threads that only read a flag do not fight over its memory
            occurs[token] = True
        for k in range(0, slope.shape[1], WIDTH):
            own = spread(counts[entry]) * load(slope, token, k)
            if intercept is not None:
                own = own + load(intercept, token, k)
            store(values, entry, k, own)
