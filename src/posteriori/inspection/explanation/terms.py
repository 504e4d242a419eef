"""The terms of an explanation: what each is called, and how it reads for a given row."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, cast

import numpy as np

from posteriori.data.sources.sparse import SparseMatrix
from posteriori.data.sources.table import Table
from posteriori.evidence.shape import Evidence, Term
from posteriori.evidence.tokens import TokenTerms
from posteriori.inspection.explanation.parts import Pulls
from posteriori.inspection.explanation.wording import cell_texts, column_title, one_line, value_text
from posteriori.runtime.kinds import Kind
from posteriori.runtime.records import Array, Name, offsets_of


@dataclass(frozen=True)
class Special:
    """A term that is not about the value of any one column."""

    label: str
    text: str


CAP = Special("(max_evidence)", "the cap on each column's evidence")
FLOOR = Special("(min_probability)", "the floor under the probabilities")


def absent_term(evidence: Evidence) -> Special:
    """The term of all the tokens that a row lacks."""
    if not evidence.is_text:
        return Special("(columns that are 0)", "the columns that are 0")
    (column,) = evidence.columns
    return Special(f"({column}: absent words)", f"the words that {column_title(column)} lacks")


@dataclass(frozen=True)
class FoundTokens:
    """The words of one text column, or the columns of a sparse matrix, that occur in the explained rows."""

    evidence: Evidence
    found: TokenTerms

    @cached_property
    def tokens(self) -> Array:
        """Their positions among the model's tokens, in rising order."""
        return np.flatnonzero(np.bincount(self.found.counts.columns))

    def labels(self, tokens: Array) -> list[Any]:
        names = self.found.names(tokens)
        if not self.evidence.is_text:
            return names
        return [f"{self.evidence.columns[0]}: {word}" for word in names]

    def texts(self, table: Table, rows: Array, entries: Array) -> list[str]:
        names = self.found.names(self.found.counts.columns[entries])
        if self.evidence.is_text:
            subject, counts = column_title(self.evidence.columns[0]), self.found.counts.values[entries]
            return [
                _has_word(subject, word, count) for word, count in zip(names, counts.tolist(), strict=True)
            ]
        # The model's count may be binarized or damped, so the value comes from the matrix itself.
        sparse = cast(SparseMatrix, table)
        values = sparse.matrix[rows + sparse.first, [table.positions[name] for name in names]]
        texts = map(value_text, np.asarray(values).ravel().tolist())
        return [_equation(column_title(name), text) for name, text in zip(names, texts, strict=True)]


@dataclass(frozen=True)
class Terms:
    """Those that every row has, followed by those of each vocabulary."""

    regular: Sequence[Term | Special]
    vocabularies: Sequence[FoundTokens]
    table: Table
    kinds: Mapping[Name, Kind]

    @cached_property
    def labels(self) -> list[Any]:
        labels = list(map(_label, self.regular))
        for vocabulary in self.vocabularies:
            labels += vocabulary.labels(vocabulary.tokens)
        return labels

    def places(self, run: int, entries: Array | slice) -> Array:
        """Where some entries of a run of tokens stand among all the terms. The first such run is run 1."""
        firsts = len(self.regular) + offsets_of([len(vocabulary.tokens) for vocabulary in self.vocabularies])
        vocabulary = self.vocabularies[run - 1]
        return firsts[run - 1] + np.searchsorted(vocabulary.tokens, vocabulary.found.counts.columns[entries])

    def describe(self, pulls: Pulls) -> list[str]:
        """The terms in words, with the rows' values."""
        # Values are fetched and written a column at a time, so the pulls are first sorted by where they come from.
        by_source: dict[int, list[int]] = defaultdict(list)
        width = len(self.regular)
        for position, (run, entry) in enumerate(
            zip(pulls.runs.tolist(), pulls.entries.tolist(), strict=True)
        ):
            by_source[width + run - 1 if run else entry % width].append(position)
        texts = [""] * len(pulls.rows)
        for source, positions in by_source.items():
            rows = pulls.rows.take(positions)
            if source < width:
                of_source = self._regular_texts(self.regular[source], rows)
            else:
                of_source = self.vocabularies[source - width].texts(
                    self.table, rows, pulls.entries[positions]
                )
            for position, text in zip(positions, of_source, strict=True):
                texts[position] = text
        return texts

    def _regular_texts(self, term: Term | Special, rows: Array) -> list[str]:
        if isinstance(term, Special):
            return [term.text] * len(rows)
        if len(term) == 1:
            return self._equations(term[0], rows)
        by_column = [self._equations(name, rows) for name in term]
        return [" and ".join(equations) for equations in zip(*by_column, strict=True)]

    def _equations(self, name: Name, rows: Array) -> list[str]:
        subject = column_title(name)
        texts = cell_texts(self.table.column(name), rows, is_date=self.kinds.get(name) is Kind.DATE)
        return [_equation(subject, text) for text in texts]


def _label(term: Term | Special) -> Any:
    if isinstance(term, Special):
        return term.label
    return term[0] if len(term) == 1 else " & ".join(map(str, term))


def _equation(subject: str, value: str | None) -> str:
    return f"{subject} is missing" if value is None else f"{subject} = {value}"


def _has_word(subject: str, word: str, count: float) -> str:
    times = f" {count:,.0f} times" if count > 1 else ""
    return f'{subject} has "{one_line(word)}"{times}'
