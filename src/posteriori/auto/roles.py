"""What each column holds, and how many rows of such columns the search can afford."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from posteriori.data.parsing.columns import strings_of
from posteriori.data.sources.source import Source
from posteriori.data.sources.sparse import SparseMatrix
from posteriori.families.family import Block, Family
from posteriori.runtime.records import Name, Names

_WIDEST_SPARSE = 200  # a sparse matrix with more columns is taken for counts of tokens
FEWEST_ROWS, _MOST_ROWS = 2_000, 300_000
_SAMPLE_CELLS = 6_000_000  # at some tens of bytes each, the search stays well within a gigabyte
_TOKEN_CELLS = 4  # a token costs the search about as much as this many numbers
_MOST_ROWS_OF_TOKENS = 40_000  # the weights of tokens are fitted afresh for each fold
_BYTES_A_TOKEN, _ENTRIES_A_TOKEN = 24, 4  # of those that cost anything, since most are rare or repeated


@dataclass
class Roles:
    """The planned columns by how they are to be read."""

    numbers: list[Name] = field(default_factory=list)
    categories: list[Name] = field(default_factory=list)
    texts: dict[Name, Family] = field(default_factory=dict)
    counts: Names = ()

    @classmethod
    def of(cls, blocks: Sequence[Block], source: Source) -> "Roles":
        roles = cls()
        for family, columns, discrete in blocks:
            if "text" in family.reads:
                roles.texts |= dict.fromkeys(columns, family)
            elif "numbers" not in family.reads:
                roles.categories += columns
            elif isinstance(source, SparseMatrix) and len(columns) > _WIDEST_SPARSE and not roles.counts:
                roles.counts = columns
            else:
                roles.categories += discrete
                roles.numbers += [name for name in columns if name not in discrete]
        return roles

    def sample_size(self, source: Source) -> int:
        tokens = 0
        if self.counts and isinstance(source, SparseMatrix):
            tokens += source.cells_per_row(0) // _ENTRIES_A_TOKEN
        for name in self.texts:
            head = strings_of(source.preview([name]).column(name)[:1000])
            tokens += 1 + head.nbytes // max(1, len(head)) // _BYTES_A_TOKEN
        cells_per_row = len(self.numbers) + len(self.categories) + _TOKEN_CELLS * tokens
        most = _MOST_ROWS_OF_TOKENS if self.counts or self.texts else _MOST_ROWS
        return int(np.clip(_SAMPLE_CELLS // max(1, cells_per_row), FEWEST_ROWS, most))
