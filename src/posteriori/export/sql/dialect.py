"""What a query needs from a database, and the parts that the three have in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import ClassVar

import numpy as np
import sqlglot
from sqlglot import exp

from posteriori.export.sql.steps import Steps
from posteriori.export.sql.syntax import (
    Sql,
    call,
    case,
    cast,
    common_table,
    extreme,
    integer,
    plus,
    string,
)
from posteriori.runtime.errors import LimitError
from posteriori.runtime.records import Array

Results = Callable[[Sequence[Sql]], list[Sql]]  # from the values of the last step to the query's columns


class Dialect(ABC):
    """One is made for each query. Positions count from 0, whatever the database does.

    A template is SQL in which a column named ``the_<key>`` stands for a value that ``fill`` puts in.
    """

    name: ClassVar[str]
    double_type: ClassVar[str]
    infinity: ClassVar[str] = "Infinity"  # as it is spelt inside a string
    most_columns: ClassVar[float] = np.inf
    longest_name: ClassVar[int | None] = None  # in bytes
    has_date_types: ClassVar[bool] = True
    greatest_function: ClassVar[str] = "GREATEST"
    least_function: ClassVar[str] = "LEAST"
    search_function: ClassVar[str] = "STRPOS"  # where one string is in another, or 0

    # Templates that read the_column, whatever its type. A missing value gives NULL.
    is_text_template: ClassVar[str]
    number_template: ClassVar[str]  # what is not a number must give infinity or an error
    seconds_template: ClassVar[str]  # since 1970 or since midnight; what is not a time must give infinity
    code_template: ClassVar[str]  # as text, in which the number 7.0 is "7"

    # The same seconds, from the_text in ISO 8601. Other text gives infinity or an error.
    iso_seconds_template: ClassVar[str]

    # Templates of loops. See ``Writer.marginal_correction`` and ``Writer.filled_in`` for the first two.
    elimination_template: ClassVar[str]  # of the_precision, the_point, the_left and the_right
    sweeping_template: ClassVar[str]  # of the_point, the_slopes and the_sweeps
    # The vector of the nodes at which walks from the_roots end. A walk goes from ``node`` to the_next_node
    # unless it the_has_ended, which takes at most the_depth steps.
    walking_template: ClassVar[str]
    # The sum of the_entry, a formula in ``place``, over the vector the_places.
    summing_template: ClassVar[str]

    def __init__(self) -> None:
        self.tables: list[Sql] = []  # of constants, for the WITH clause of the whole query

    def fill(self, template: str, **values: Sql) -> Sql:
        tree = _parsed(template, self.name).copy()
        for column in list(tree.find_all(exp.Column)):
            if column.name.startswith("the_"):
                column.replace(values[column.name.removeprefix("the_")])
        return tree

    def identity_of(self, name: str) -> bytes:
        """Names with the same result are one column to the database."""
        return name.encode().lower()

    # Constants

    def spelling(self, value: float) -> str:
        if np.isinf(value):
            return "-" * (value < 0) + self.infinity
        return repr(value).removesuffix(".0")

    def number(self, value: float) -> Sql:
        if np.isnan(value):
            return exp.Null()
        spelling = self.spelling(float(value))
        if np.isinf(value):
            return cast(string(spelling), self.double_type)
        return exp.Literal(this=self._double_literal(spelling), is_string=False)

    def _double_literal(self, spelling: str) -> str:
        return spelling

    def constant(self, value: float) -> Sql:
        """An integer stays one."""
        return integer(value) if isinstance(value, int | np.integer) else self.number(value)

    def as_double(self, constants: Sql) -> Sql:
        """For a formula whose type only constants from ``number`` decide."""
        return constants

    def text(self, value: str) -> Sql:
        return string(value)

    def spelt(self, values: Array, brackets: str = "[]") -> str:
        """An array of any depth, as it is written inside a string."""
        opening, closing = brackets[0], brackets[1]
        if values.ndim == 1:
            return opening + ", ".join(map(self.spelling, values.tolist())) + closing
        return opening + ",\n".join(self.spelt(row, brackets) for row in values) + closing

    @abstractmethod
    def array(self, values: Array) -> Sql:
        """A constant array of numbers or of integers."""

    # Arithmetic

    def greatest(self, *values: Sql) -> Sql:
        return extreme(self.greatest_function, values)

    def least(self, *values: Sql) -> Sql:
        return extreme(self.least_function, values)

    def exp(self, value: Sql) -> Sql:
        return call("EXP", value)

    def bounded(self, value: Sql, scale: float, farthest: float) -> Sql:
        """See ``Values.bounded``."""
        return value

    @abstractmethod
    def least_squared_length(self, matrices: Array, point: Sequence[Sql]) -> Sql:
        """The least squared length of ``matrix @ (1, *point)`` among the matrices."""

    def swept(self, point: Sql, slopes: Array, sweeps: int) -> Sql:
        """See ``Writer.filled_in``."""
        return self.fill(
            self.sweeping_template, point=point, slopes=self.array(slopes), sweeps=integer(sweeps)
        )

    # Vectors and tables

    def vector(self, values: Sequence[Sql]) -> Sql:
        return exp.Array(expressions=list(values))

    def item(self, vector: Sql, position: Sql) -> Sql:
        return exp.Bracket(this=vector, expressions=[plus(position, integer(1))], offset=1)

    def entry(self, table: Array, position: Sql) -> Sql:
        """``item`` of a constant array."""
        return self.item(exp.Paren(this=self.array(table)), position)

    def find_number(self, number: Sql, found: Mapping[float, int]) -> Sql:
        """``found[number]``, or NULL."""
        return case(((self.number(key), integer(result)) for key, result in found.items()), of=number)

    def find_text(self, text: Sql, found: Mapping[str, int]) -> Sql:
        """``found[text]``, or NULL."""
        return case(((self.text(key), integer(result)) for key, result in found.items()), of=text)

    @abstractmethod
    def edges_up_to(self, edges: Array, value: Sql) -> Sql:
        """How many of the rising edges are at most the value, which is not NULL."""

    # Strings

    def read_text(self, column: Sql) -> Sql:
        """As text that compares exactly, whatever the column's collation."""
        return cast(column, "TEXT")

    @abstractmethod
    def written_number(self, text: Sql, decimal: str | None) -> Sql:
        """The number that the text spells, as in ``$1,200`` or ``13.5%``, or else infinity."""

    @abstractmethod
    def as_iso_date(self, text: Sql, day_first: bool | None, first_year: int | None) -> Sql:
        """The text with a date such as ``31/01/2024`` rewritten for ``iso_seconds_template``."""

    @abstractmethod
    def trimmed(self, text: Sql) -> Sql:
        """As ``str.strip``."""

    @abstractmethod
    def lowered(self, text: Sql, alphabet: set[str]) -> Sql:
        """In Unicode's composed form and in lower case, at least where that gives characters of the alphabet."""

    # The whole query

    @abstractmethod
    def query(self, table: Sql, steps: Steps, values: Sequence[Sql], results: Results) -> Sql:
        """The table's columns, and the results of running the steps on each of its rows."""

    @abstractmethod
    def _select_step(self, select_list: list[Sql]) -> Sql: ...

    def _step_tables(self, steps: Steps, values: Sequence[Sql], first: str | None = None) -> list[Sql]:
        """A common table expression for each step. Each reads the one before, and the first reads ``first``."""
        tables, previous = [], first
        for step in steps.leading_to(values):
            self.require_room(len(step.select_list))
            select = self._select_step(step.select_list)
            tables.append(common_table(step.name, select.from_(previous, copy=False) if previous else select))
            previous = step.name
        return tables

    def require_room(self, columns: int) -> None:
        if columns > self.most_columns:
            raise LimitError(
                f"The query would need {columns:,} columns at once, and {self.name} allows {self.most_columns:,}. "
                "Use the duckdb dialect, or a model with fewer classes or fewer columns in one family."
            )


@cache
def _parsed(template: str, dialect: str) -> Sql:
    return sqlglot.parse_one(template, dialect)
