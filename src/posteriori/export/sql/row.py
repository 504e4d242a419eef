"""Reading one row of the user's table as the model does: as numbers, and as cells."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from sqlglot import exp

from posteriori.data.sources.table import LARGEST
from posteriori.encoding.aliases import TRUTHS, aliases_of, spaces_matter
from posteriori.encoding.cells import FIRST, MISSING, Bins, Levels
from posteriori.export.sql.engine import Engine
from posteriori.export.sql.steps import SOURCE, Steps
from posteriori.export.sql.syntax import (
    Sql,
    below,
    call,
    case,
    cast,
    chain,
    is_null,
    plus,
    string,
    when,
    whole,
)
from posteriori.runtime.errors import ParameterError
from posteriori.runtime.kinds import Kind
from posteriori.runtime.records import Name

_EXACT_DOUBLES = 2**53  # larger codes are compared as text


class Row:
    def __init__(self, engine: Engine, kinds: Mapping[Name, Kind]) -> None:
        self.engine, self.steps, self._kinds = engine, Steps(), kinds
        self._columns: dict[bytes, Name] = {}
        # The least value allowed in each column that is read as a number.
        self._lowest: dict[Name, float] = {}

    def _column(self, name: Name) -> Sql:
        spelling = writable(str(name), f"The name of column {name!r}")
        if (other := self._columns.setdefault(self.engine.folded(spelling), name)) != name:
            raise ParameterError(
                f"Columns {other!r} and {name!r} have the same name in {self.engine.dialect}. Rename one and fit again."
            )
        return exp.Column(this=exp.Identifier(this=spelling, quoted=True), table=exp.to_identifier(SOURCE))

    def _number(self, name: Name) -> Sql:
        column, kind = self._column(name), self._kinds.get(name)
        if kind is Kind.DATE:
            return self.engine.read_days(column)
        if kind is not Kind.BOOLEAN:
            return self.engine.read_number(column)
        # Through text, since a boolean may be stored as one, as a number or as a word.
        known = [(string(word), whole(truth)) for word, truth in TRUTHS.items() if word == str(word).lower()]
        blank = [(string(word), exp.Null()) for word in ("", "nan")]
        word = call("LOWER", _or_empty(cast(column, "TEXT")))
        return case([*known, *blank], self.engine.number(np.inf), of=word)

    def number(self, name: Name, lowest: float = -LARGEST) -> Sql:
        """The column as a number, or NULL."""
        self._lowest[name] = max(lowest, self._lowest.get(name, lowest))
        return self._number(name)

    def numbers(self, names: Iterable[Name], lowest: float = -LARGEST) -> list[Sql]:
        return self.steps.add("numbers", [(f"x_{name}", self.number(name, lowest)) for name in names])

    def is_faulty(self) -> Sql:
        """Whether any number read so far is one that the model refuses. It may be NULL instead of false."""
        largest = self.engine.number(LARGEST)
        tests = [below(largest, call("ABS", self._number(name))) for name in self._lowest]
        tests += [below(self._number(name), whole(0)) for name, lowest in self._lowest.items() if lowest == 0]
        return chain(exp.Or, tests) if tests else exp.false()

    def cells(self, cells: Bins | Levels, terms: Sequence[int]) -> list[Sql]:
        """The cell of the row in each of these terms."""
        names = [cells.columns[term] for term in terms]
        if isinstance(cells, Bins):
            return self.bins(cells, terms, self.numbers(names))
        found = [self._level(name, cells.labels(term)) for name, term in zip(names, terms, strict=True)]
        return self.steps.add("categories", zip((f"cell_{name}" for name in names), found, strict=True))

    def bins(self, bins: Bins, terms: Sequence[int], numbers: Sequence[Sql]) -> list[Sql]:
        found = []
        for term, number in zip(terms, numbers, strict=True):
            edges = bins.edges_of(term)
            cell = plus(whole(FIRST), self.engine.edges_up_to(edges, number)) if len(edges) else whole(FIRST)
            found.append((f"cell_{bins.columns[term]}", when(is_null(number), whole(MISSING), cell)))
        return self.steps.add("bins", found)

    def _level(self, name: Name, levels: Sequence[Any]) -> Sql:
        """A blank takes the first place among the options, so that each place is the number of its cell."""
        engine = self.engine
        if levels and all(map(_is_double, levels)):
            blank = engine.number(-np.inf)
            return engine.place(
                call("COALESCE", self._number(name), blank), [blank, *map(engine.number, levels)]
            )
        spellings = [_spelling(level) for level in levels]
        column = self._column(name)
        text = engine.read_code(column) if any(map(_is_numeral, spellings)) else cast(column, "TEXT")
        text = _respelt(_or_empty(text), levels, engine)
        what = f"A category of column {name!r}"
        return engine.place(text, [engine.text(writable(own, what)) for own in ("", *spellings)])


def writable(text: str, what: str) -> str:
    if "\0" in text:
        raise ParameterError(
            f"{what} holds a NUL character, which SQL cannot: {text!r}. Remove it and fit again."
        )
    return text


def _or_empty(text: Sql) -> Sql:
    return call("COALESCE", text, string(""))


def _respelt(text: Sql, levels: Sequence[Any], engine: Engine) -> Sql:
    """With each alias as its level is spelt: a database may have taken "yes" for TRUE, or "007" for 7."""
    text = text if spaces_matter(levels) else call("TRIM", text)
    aliases = [(own, levels[at]) for own, at in aliases_of(levels).items() if type(own) is str]
    branches = [(engine.text(own), engine.text(_spelling(level))) for own, level in aliases]
    return case(branches, text.copy(), of=text) if branches else text


def _is_double(level: Any) -> bool:
    return isinstance(level, float) or (isinstance(level, int) and abs(level) < _EXACT_DOUBLES)


def _spelling(level: Any) -> str:
    return str(level) if type(level) in (str, int) else f"{level:.15g}"


def _is_numeral(text: str) -> bool:
    return text.lstrip("-").replace(".", "", 1).isdigit()
