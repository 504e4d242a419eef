"""The evidence of text and of sparse counts, where each row has only a few of the model's many tokens.

A token is a word or phrase of a text, or a column of a sparse matrix.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from posteriori.data.sources.sparse import Entries
from posteriori.data.sources.table import Table
from posteriori.encoding.counts import Counter
from posteriori.runtime.jit import kernel
from posteriori.runtime.records import Array, offsets_of
from posteriori.runtime.threads import parallel_map, row_ranges

_THREAD_ROWS = 1024  # fewer are not worth a thread


class TokenTerms(NamedTuple):
    """A term for each token that a row has."""

    counts: Entries  # its columns are positions among the model's tokens
    values: Array  # (entries, classes), each less its mean over the classes
    absent: Array | None  # (rows, classes): what the tokens that a row lacks say together, if anything
    names: Callable[[Array], list[Any]]  # the words or the columns at some positions
    is_finite: bool  # False if a token may rule a class out


class WordEvidence(NamedTuple):
    """What each word of a text column says."""

    words: pa.Array
    values: Array  # (words, classes): what one occurrence adds to a text of the usual length
    frequency: Array  # the mean count in a training text


def weigh_tokens(
    counter: Counter, table: Table, slope: Array, intercept: Array | None
) -> tuple[Entries, Array]:
    """The counts above 0 in each row, and ``intercept + slope * count`` for each of them."""
    shares = parallel_map(partial(_count, counter, table), row_ranges(len(table), _THREAD_ROWS))
    pieces = [piece for share in shares for piece in share]
    lengths = np.concatenate([np.zeros(0, int), *(np.diff(piece.starts) for piece in pieces)])
    starts, firsts = offsets_of(lengths), offsets_of([len(piece.values) for piece in pieces])
    tokens, counts = np.empty(starts[-1], np.int32), np.empty(starts[-1])
    values = np.empty((starts[-1], slope.shape[1]))

    def fill(share: slice) -> None:
        for piece, first in zip(pieces[share], firsts[share], strict=True):
            entries = slice(first, first + len(piece.values))
            tokens[entries], counts[entries] = piece.columns, piece.values
            _weigh(tokens[entries], counts[entries], slope, intercept, values[entries])

    list(parallel_map(fill, row_ranges(len(pieces), 1)))
    return Entries(starts, tokens, counts), values


def _count(counter: Counter, table: Table, rows: slice) -> list[Entries]:
    if rows.start == rows.stop:
        return []
    pieces = counter.count(table.slice(rows.start, rows.stop))
    return [Entries(*_merge_repeats(piece.counts, len(counter))) for piece in pieces]


@kernel
def _merge_repeats(entries: Entries, width: int) -> tuple[Array, Array, Array]:
    """New entries, without zeros, and with the repeats of a token in one row added up."""
    starts, tokens, counts = entries
    size = starts[-1] - starts[0]
    new_starts = np.zeros(len(starts), np.int64)
    new_tokens, new_counts = np.empty(size, np.int32), np.empty(size)
    # Where each token was last written. It is never cleared, so what it says is checked before it is believed.
    latest = np.empty(width, np.int32)
    written = 0
    for row in range(len(starts) - 1):
        for entry in range(starts[row], starts[row + 1]):
            token = tokens[entry]
            place = latest[token]
            if new_starts[row] <= place < written and new_tokens[place] == token:
                new_counts[place] += counts[entry]
            elif counts[entry] != 0:
                latest[token], new_tokens[written], new_counts[written] = written, token, counts[entry]
                written += 1
        new_starts[row + 1] = written
    return new_starts, new_tokens[:written], new_counts[:written]


@kernel
def _weigh(tokens: Array, counts: Array, slope: Array, intercept: Array | None, values: Array) -> None:
    for entry in range(len(tokens)):
        token = np.uint32(tokens[entry])
        for label in range(slope.shape[1]):
            values[entry, label] = counts[entry] * slope[token, label]
            if intercept is not None:
                values[entry, label] += intercept[token, label]
