"""Reading one column of the user's table as the model does: as a number, as a category or as text."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sqlglot import exp

from posteriori.data.parsing.cells import TRUTHS
from posteriori.encoding.calendar import DAY
from posteriori.encoding.cells import MISSING, UNSEEN
from posteriori.engine.schema import Schema
from posteriori.export.arithmetic.categories import number_cells, text_cells
from posteriori.export.arithmetic.characters import alphabet_of
from posteriori.export.sql.dialect import Dialect
from posteriori.export.sql.steps import SOURCE
from posteriori.export.sql.syntax import (
    Sql,
    call,
    case,
    coalesce,
    integer,
    is_null,
    over,
    string,
    when,
    writable,
)
from posteriori.runtime.errors import ParameterError
from posteriori.runtime.kinds import Kind
from posteriori.runtime.records import Name


class SourceRow:
    def __init__(self, schema: Schema, dialect: Dialect) -> None:
        self._schema = schema
        self._dialect = dialect
        self._names: dict[bytes, Name] = {}

    def _column(self, name: Name) -> Sql:
        spelling = writable(str(name), f"The name of column {name!r}")
        first_name = self._names.setdefault(self._dialect.identity_of(spelling), name)
        if first_name != name:
            raise ParameterError(
                f"Columns {first_name!r} and {name!r} have the same name in {self._dialect.name}. "
                "Rename one and fit again."
            )
        return exp.Column(this=exp.Identifier(this=spelling, quoted=True), table=exp.to_identifier(SOURCE))

    def text(self, name: Name) -> Sql:
        return self._dialect.read_text(self._column(name))

    def code(self, name: Name) -> Sql:
        """The text of a category, which is empty if it is missing. A database may have taken "007" for 7."""
        dialect = self._dialect
        code = dialect.read_text(dialect.fill(dialect.code_template, column=self._column(name)))
        return coalesce(code, string(""))

    def number(self, name: Name) -> Sql:
        """NULL if it is missing."""
        dialect, kind = self._dialect, self._schema.kinds.get(name)
        if kind is Kind.DATE:
            return over(dialect.fill(dialect.seconds_template, column=self._column(name)), integer(DAY))
        if kind is Kind.BOOLEAN:
            return self._truth(name)
        return dialect.fill(dialect.number_template, column=self._column(name))

    def _truth(self, name: Name) -> Sql:
        """Through text, since it may be stored as a boolean, as a number or as a word."""
        number = self._dialect.number
        words = [(string(word), number(truth)) for word, truth in TRUTHS.items() if word == str(word).lower()]
        missing = [(string(word), exp.Null()) for word in ("", "nan")]
        return case([*words, *missing], number(np.inf), of=call("LOWER", self.code(name)))


def cell_of_number(number: Sql, levels: Sequence[Any], dialect: Dialect) -> Sql:
    cells = number_cells(levels)
    found = dialect.find_number(number, _in_single_precision(cells) | cells)
    return when(is_null(number), integer(MISSING), coalesce(found, integer(UNSEEN)))


def _in_single_precision(cells: dict[float, int]) -> dict[float, int]:
    """The levels as a REAL column holds them, unless that makes two of them one."""
    with np.errstate(over="ignore"):
        singles = np.array([*cells], np.float32)
    is_exact_enough = np.isfinite(singles).all() and len(np.unique(singles)) == len(cells)
    return dict(zip(singles.tolist(), cells.values(), strict=True)) if is_exact_enough else {}


def cell_of_code(code: Sql, name: Name, levels: Sequence[Any], dialect: Dialect) -> Sql:
    """COALESCE stops at the first match, so a value that is spelt as in training costs one lookup."""
    cells = text_cells(levels)
    for spelling in cells.as_written:
        writable(spelling, f"A category of column {name!r}")
    trimmed = dialect.trimmed(code)
    attempts = [
        (code, cells.as_written),
        (trimmed, cells.trimmed),
        (dialect.lowered(trimmed, alphabet_of(cells.by_key)), cells.by_key),
    ]
    return coalesce(*(dialect.find_text(text, found) for text, found in attempts if found), integer(UNSEEN))
