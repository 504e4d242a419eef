"""The terms of an explanation: what each is called, and how it reads for a given row."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from posteriori.data.parsing import columns as cells
from posteriori.data.sources.table import Table
from posteriori.evidence.linear import Linear
from posteriori.evidence.shape import Term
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


def absent_term(line: Linear) -> Special:
    if not line.is_text:
        return Special("(columns that are 0)", "the columns that are 0")
    column = line.columns[0]
    return Special(f"({column}: absent words)", f"the words that {column_title(column)} lacks")


class Vocabulary(NamedTuple):
    """The words or sparse columns that occur in some rows."""

    line: Linear
    tokens: Array  # their positions among the model's, in rising order

    def labels(self) -> list[Any]:
        columns = self.line.columns
        if self.line.is_text:
            return [f"{columns[0]}: {word}" for word in self._words(self.tokens)]
        return [columns[token] for token in self.tokens.tolist()]

    def texts(self, table: Any, rows: Array, tokens: Array, counts: Array) -> list[str]:
        if self.line.is_text:
            subject, words = column_title(self.line.columns[0]), self._words(tokens)
            times = [f" {count:,.0f} times" if count > 1 else "" for count in counts.tolist()]
            return [f'{subject} has "{one_line(word)}"{own}' for word, own in zip(words, times, strict=True)]
        # The model's count may be binarized or damped, so the value comes from the matrix itself.
        names = [self.line.columns[token] for token in tokens.tolist()]
        values = table.matrix[rows + table.first, [table.positions[name] for name in names]]
        texts = map(value_text, np.asarray(values).ravel().tolist())
        return [_equation(column_title(name), text) for name, text in zip(names, texts, strict=True)]

    def _words(self, tokens: Array) -> list[str]:
        counter: Any = self.line.counter
        return counter.phrases.take(tokens).to_pylist()


@dataclass(frozen=True)
class Terms:
    """Those that every row has, followed by those of each vocabulary."""

    regular: Sequence[Term | Special]
    vocabularies: Sequence[Vocabulary]
    table: Table
    kinds: Mapping[Name, Kind]

    def labels(self) -> list[Any]:
        tokens = [label for vocabulary in self.vocabularies for label in vocabulary.labels()]
        return [*map(_label, self.regular), *tokens]

    def places(self, vocabulary: int, tokens: Array) -> Array:
        """Where some tokens stand among all the terms."""
        firsts = len(self.regular) + offsets_of([len(own.tokens) for own in self.vocabularies])
        return firsts[vocabulary] + np.searchsorted(self.vocabularies[vocabulary].tokens, tokens)

    def texts(self, rows: Array, places: Array) -> Array:
        """Regular terms in words, with the rows' values."""
        texts = np.empty(len(rows), object)
        for place, at in pd.Series(places).groupby(places).indices.items():
            if isinstance(term := self.regular[place], Special):
                texts[at] = term.text
            else:
                sides = zip(*(self._equations(name, rows[at]) for name in term), strict=True)
                texts[at] = [" and ".join(own) for own in sides]
        return texts

    def _equations(self, name: Name, rows: Array) -> list[str]:
        subject, column = column_title(name), cells.take(self.table.column(name), rows)
        return [_equation(subject, text) for text in cell_texts(column, self.kinds.get(name) is Kind.DATE)]


def _label(term: Term | Special) -> Any:
    if isinstance(term, Special):
        return term.label
    return term[0] if len(term) == 1 else " & ".join(map(str, term))


def _equation(subject: str, value: str | None) -> str:
    return f"{subject} is blank" if value is None else f"{subject} = {value}"
