"""Reading one column of the user's table as the model does: as a number, as a category or as text."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sqlglot import exp

from posteriori.data.parsing.cells import MISSING_MARKS, TRUTHS
from posteriori.encoding.calendar import DAY
from posteriori.encoding.cells import MISSING, UNSEEN
from posteriori.engine.fitted import FittedModel
from posteriori.export.arithmetic.categories import TextCells, number_cells
from posteriori.export.arithmetic.characters import alphabet_of
from posteriori.export.sql.dialect import Dialect
from posteriori.export.sql.steps import SOURCE, Steps
from posteriori.export.sql.syntax import (
    Sql,
    call,
    cast,
    chain,
    coalesce,
    equal,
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

# Reading numbers from text takes some twenty lines a column, which would make a wide table's query slow to plan.
_MOST_WRITTEN_COLUMNS = 100


class SourceRow:
    def __init__(self, model: FittedModel, dialect: Dialect) -> None:
        self._kinds = model.schema.kinds
        self._conventions = model.schema.conventions
        self._is_wide = len(model.columns) > _MOST_WRITTEN_COLUMNS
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
        """NULL if it is missing."""
        text = self._dialect.read_text(self._column(name))
        marks = self._conventions.missing
        return self._null_if_among(self._dialect.trimmed(text), ("", *marks), text) if marks else text

    def code(self, name: Name) -> Sql:
        """The text of a category, which is empty if it is missing. A database may have taken "007" for 7."""
        dialect = self._dialect
        code = dialect.read_text(dialect.fill(dialect.code_template, column=self._column(name)))
        return coalesce(code, string(""))

    def numbers(self, names: Sequence[Name], steps: Steps) -> list[Sql]:
        """Add the steps that read these columns as numbers, and return their results. NULL is missing."""
        dates = [name for name in names if self._kinds.get(name) is Kind.DATE]
        texts = steps.add("dates", [(f"date_{name}", self._iso_text(name)) for name in dates])
        days = {name: self._days(name, text) for name, text in zip(dates, texts, strict=True)}
        values = [(f"x_{name}", days[name] if name in days else self._number(name)) for name in names]
        return steps.add("numbers", values)

    def _is_text(self, name: Name) -> Sql:
        return self._dialect.fill(self._dialect.is_text_template, column=self._column(name))

    def _trimmed(self, name: Name) -> Sql:
        return call("TRIM", self._dialect.read_text(self._column(name)))

    def _iso_text(self, name: Name) -> Sql:
        text, conventions = self._trimmed(name), self._conventions
        iso = self._dialect.as_iso_date(
            text, conventions.day_first.get(name), conventions.first_year.get(name)
        )
        return when(self._is_text(name), self._unless_missing(text, iso))

    def _days(self, name: Name, iso_text: Sql) -> Sql:
        dialect = self._dialect
        written = dialect.fill(dialect.iso_seconds_template, text=iso_text)
        stored = dialect.fill(dialect.seconds_template, column=self._column(name))
        return over(when(self._is_text(name), written, stored), integer(DAY))

    def _number(self, name: Name) -> Sql:
        if self._kinds.get(name) is Kind.BOOLEAN:
            return self._truth(name)
        dialect, column = self._dialect, self._column(name)
        stored = dialect.fill(dialect.number_template, column=column)
        decimal = self._conventions.decimal.get(name)
        if self._is_wide and decimal != ",":  # a plain cast reads a decimal point rightly, or not at all
            return stored
        text = self._trimmed(name)
        written = self._unless_missing(text, dialect.written_number(text, decimal))
        return when(self._is_text(name), written, stored)

    def _truth(self, name: Name) -> Sql:
        """Through text, since it may be stored as a boolean, as a number or as a word."""
        dialect, text = self._dialect, call("TRIM", self.code(name))
        truth = dialect.find_text(call("LOWER", text), {word: int(truth) for word, truth in TRUTHS.items()})
        return self._unless_missing(text, coalesce(cast(truth, dialect.double_type), dialect.number(np.inf)))

    def _unless_missing(self, text: Sql, value: Sql) -> Sql:
        return self._null_if_among(text, ("", *self._conventions.missing, *MISSING_MARKS), value)

    def _null_if_among(self, text: Sql, marks: Sequence[str], otherwise: Sql) -> Sql:
        """NULL also where the text is. One string holds the marks, which IN would list on fifty lines."""
        listed = writable(f"|{'|'.join(marks)}|", "A mark for missing values")
        sought = chain(exp.DPipe, [string("|"), text, string("|")])
        place = call(self._dialect.search_function, self._dialect.text(listed), sought)
        return when(equal(place, integer(0)), otherwise)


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


def cell_of_code(code: Sql, name: Name, cells: TextCells, dialect: Dialect) -> Sql:
    """COALESCE stops at the first match, so a value that is spelt as in training costs one lookup."""
    for spelling in cells.as_written:
        writable(spelling, f"A category of column {name!r}")
    trimmed = dialect.trimmed(code)
    attempts = [
        (code, cells.as_written),
        (trimmed, cells.trimmed),
        (dialect.lowered(trimmed, alphabet_of(cells.by_key)), cells.by_key),
    ]
    return coalesce(*(dialect.find_text(text, found) for text, found in attempts if found), integer(UNSEEN))
