"""What the query needs from a database, and the parts that the three have in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, ClassVar

import numpy as np
import sqlglot
from sqlglot import exp

from posteriori.export.sql.steps import SOURCE, Steps
from posteriori.export.sql.syntax import (
    Sql,
    call,
    cast,
    extreme,
    named,
    over,
    plus,
    squared,
    string,
    times,
    total,
    whole,
)
from posteriori.runtime.errors import LimitError
from posteriori.runtime.records import Array

Results = Callable[[Sequence[Sql]], list[Sql]]  # from the values of the last step to the query's columns


class Engine(ABC):
    """One is made for each query. Positions count from 0, whatever the database does."""

    dialect: ClassVar[str]
    double: ClassVar[str]
    infinity: ClassVar[str] = "Infinity"  # as it is spelt inside a string
    most_columns: ClassVar[float] = np.inf
    greatest_name, least_name = "GREATEST", "LEAST"

    # With the square matrix P, and m the positions where ``point`` is NULL, this gives
    # -(P left)[m] @ inverse(P[m, m]) @ (P right)[m] - log(det(P[m, m])) / 2, by Gaussian elimination.
    elimination: ClassVar[str]

    # This gives ``point`` with 0 for each NULL, and then, ``sweeps`` times over, with each such place j in turn
    # set to slopes[j] @ point.
    sweeping: ClassVar[str]

    def __init__(self) -> None:
        self.tables: list[Sql] = []  # of constants, for the WITH clause of the whole query

    def folded(self, name: str) -> bytes:
        """Names with the same result are one column to the database."""
        return name.encode().lower()

    def spelling(self, value: float) -> str:
        if abs(value) == np.inf:
            return "-" * (value < 0) + self.infinity
        return repr(value).removesuffix(".0")

    def number(self, value: Any) -> Sql:
        spelling = self.spelling(float(value))
        if abs(value) == np.inf:
            return cast(string(spelling), self.double)
        return exp.Literal(this=self._as_double(spelling), is_string=False)

    def _as_double(self, spelling: str) -> str:
        return spelling

    def text(self, value: str) -> Sql:
        return string(value)

    def spelt(self, values: Array, brackets: str = "[]") -> str:
        """An array of any depth, as it is written inside a string."""
        if values.ndim == 1:
            return brackets[0] + ", ".join(map(self.spelling, values.tolist())) + brackets[1]
        return brackets[0] + ",\n".join(self.spelt(row, brackets) for row in values) + brackets[1]

    def greatest(self, *values: Sql) -> Sql:
        return extreme(self.greatest_name, values)

    def least(self, *values: Sql) -> Sql:
        return extreme(self.least_name, values)

    def tamed(self, value: Sql, scale: float, farthest: float) -> Sql:
        """The value, in a form whose products cannot raise an error by being too large or too small."""
        return value

    def eliminated(self, precision: Sql, point: Sql, left: Sql, right: Sql) -> Sql:
        return self.filled(self.elimination, precision=precision, point=point, left=left, right=right)

    def filled(self, template: str, **values: Sql) -> Sql:
        """The template, with a value in place of each column that is named ``the_<key>``."""
        tree = _parsed(template, self.dialect).copy()
        for column in list(tree.find_all(exp.Column)):
            if column.name.startswith("the_"):
                column.replace(values[column.name.removeprefix("the_")])
        return tree

    def read_number(self, column: Sql) -> Sql:
        """NULL for a blank. What is not a number must give infinity or an error."""
        return call("NULLIF", cast(column, self.double), string("NaN"))

    @abstractmethod
    def read_days(self, column: Sql) -> Sql: ...

    def read_code(self, column: Sql) -> Sql:
        """As text, in which the number 7.0 is "7"."""
        return cast(column, "TEXT")

    @abstractmethod
    def constants(self, values: Array) -> Sql:
        """An array of one or two dimensions."""

    def vector(self, values: Sequence[Sql]) -> Sql:
        return exp.Array(expressions=list(values))

    def element(self, values: Array, position: Sql) -> Sql:
        array = exp.Paren(this=self.constants(values))
        return exp.Bracket(this=array, expressions=[plus(position, whole(1))], offset=1)

    def item(self, vector: Sql, position: int) -> Sql:
        return exp.Bracket(this=vector, expressions=[whole(position + 1)], offset=1)

    @abstractmethod
    def place(self, value: Sql, options: Sequence[Sql]) -> Sql:
        """Which of the options the value is, counting from 1, or else 0."""

    @abstractmethod
    def edges_up_to(self, edges: Array, value: Sql) -> Sql:
        """How many of the rising edges are at most the value, which is not NULL."""

    @abstractmethod
    def shortest(self, matrices: Array, point: Sequence[Sql]) -> Sql:
        """The least squared length of ``matrix @ (1, *point)`` among the matrices."""

    @abstractmethod
    def query(self, table: Sql, steps: Steps, values: Sequence[Sql], results: Results) -> Sql:
        """The table's columns, and the results of running the steps on each of its rows."""

    def _chained(
        self, steps: Steps, values: Sequence[Sql], first: str | None = None
    ) -> tuple[list[Sql], str]:
        """A common table expression for each step, and the name of the last."""
        chain, previous = [], first
        for name, columns in steps.leading_to(values):
            self.require_room(len(columns))
            select = self._step(columns)
            chain.append(common_table(name, select.from_(previous, copy=False) if previous else select))
            previous = name
        assert previous is not None
        return chain, previous

    @abstractmethod
    def _step(self, columns: list[Sql]) -> Sql: ...

    def require_room(self, columns: int) -> None:
        if columns > self.most_columns:
            raise LimitError(
                f"The query would need {columns:,} columns at once, and {self.dialect} allows {self.most_columns:,}. "
                "Use the duckdb dialect, or a model with fewer classes or fewer columns in one family."
            )


class RowEngine(Engine):
    """A database that runs the steps as a subquery for each row, and keeps matrices in tables."""

    @abstractmethod
    def _rows_of(self, matrix: Array, names: Sequence[str]) -> Sql:
        """A SELECT of the matrix."""

    def shortest(self, matrices: Array, point: Sequence[Sql]) -> Sql:
        count, height, width = matrices.shape
        self.require_room(width + 1)
        name, names = f"posteriori_matrices_{len(self.tables) + 1}", [f"c{at}" for at in range(width)]
        numbered = np.column_stack([np.repeat(np.arange(count), height), matrices.reshape(-1, width)])
        self.tables.append(common_table(name, self._rows_of(numbered, ["matrix", *names]), materialized=True))
        constant, *slopes = map(exp.column, names)
        square = squared(total([constant, *map(times, slopes, point)]))
        if count == 1:
            return exp.Subquery(this=exp.Select(expressions=[call("SUM", square)]).from_(name, copy=False))
        squares = self._step([exp.column("matrix"), named(square, "square")]).from_(name, copy=False)
        sums = exp.select("SUM(square) AS length").from_(squares.subquery("squares", copy=False), copy=False)
        lengths = sums.group_by("matrix", copy=False).subquery("lengths", copy=False)
        return exp.Subquery(this=exp.select("MIN(length)").from_(lengths, copy=False))

    def _beside_source(self, table: Sql, scored: Sql, results: list[Sql]) -> Sql:
        select = exp.Select(
            expressions=[exp.Column(this=exp.Star(), table=exp.to_identifier(SOURCE)), *results]
        )
        select.from_(exp.alias_(table, SOURCE, table=True), copy=False)
        select.append("joins", exp.Join(this=scored, kind="CROSS"))
        return with_tables(select, self.tables)


def days(seconds: Sql) -> Sql:
    return over(seconds, whole(86_400))


def common_table(name: str, select: Sql, materialized: bool | None = None) -> Sql:
    return exp.CTE(this=select, alias=exp.TableAlias(this=exp.to_identifier(name)), materialized=materialized)


def with_tables(select: Sql, tables: Sequence[Sql]) -> Sql:
    for table in tables:
        select.with_(table.alias, table.this, materialized=table.args["materialized"], copy=False)
    return select


@cache
def _parsed(template: str, dialect: str) -> Sql:
    return sqlglot.parse_one(template, dialect)
