"""Short ways to build sqlglot trees. Unlike its own operators, these never copy their operands."""

from collections.abc import Iterable, Sequence
from functools import reduce
from typing import Any, TypeAlias

from sqlglot import exp

from posteriori.runtime.errors import ParameterError

Sql: TypeAlias = Any  # a sqlglot expression; their common base class differs between its versions

_LONGEST_CHAIN = 50  # SQLite takes 127 arguments and a depth of 1,000; DuckDB's planner recurses too


def integer(value: int) -> Sql:
    return exp.Literal(this=str(int(value)), is_string=False)


def string(value: str) -> Sql:
    return exp.Literal.string(value)


def writable(text: str, what: str) -> str:
    """The text, if SQL can hold it. ``what`` starts the message if not."""
    if "\0" in text:
        raise ParameterError(
            f"{what} holds a NUL character, which SQL cannot: {text!r}. Remove it and fit again."
        )
    return text


def call(function: str, *arguments: Sql) -> Sql:
    return exp.Anonymous(this=function, expressions=list(arguments))


def cast(value: Sql, type_name: str) -> Sql:
    return exp.Cast(this=value, to=exp.DataType(this=exp.DataType.Type.USERDEFINED, kind=type_name))


def plus(left: Sql, right: Sql) -> Sql:
    return exp.Add(this=left, expression=_bracketed(right, exp.Add, exp.Sub))


def minus(left: Sql, right: Sql) -> Sql:
    return exp.Sub(this=left, expression=_bracketed(right, exp.Add, exp.Sub))


def times(left: Sql, right: Sql) -> Sql:
    return exp.Mul(this=_bracketed(left, exp.Add, exp.Sub), expression=_bracketed(right, exp.Binary))


def over(left: Sql, right: Sql) -> Sql:
    dividend = _bracketed(left, exp.Add, exp.Sub)
    return exp.Div(this=dividend, expression=_bracketed(right, exp.Binary), typed=True)


def squared(value: Sql) -> Sql:
    return call("POWER", value, integer(2))


def coalesce(*values: Sql) -> Sql:
    return values[0] if len(values) == 1 else call("COALESCE", *values)


def or_zero(value: Sql) -> Sql:
    return coalesce(value, integer(0))


def below(left: Sql, right: Sql) -> Sql:
    return exp.LT(this=left, expression=right)


def equal(left: Sql, right: Sql) -> Sql:
    return exp.EQ(this=left, expression=right)


def is_null(value: Sql) -> Sql:
    return exp.Is(this=value, expression=exp.Null())


def case(branches: Iterable[tuple[Sql, Sql]], otherwise: Sql = None, of: Sql = None) -> Sql:
    """Each branch is a test and its result. With ``of``, a branch's test is a value that ``of`` may equal."""
    ifs = [exp.If(this=test, true=result) for test, result in branches]
    return exp.Case(this=of, ifs=ifs, default=otherwise)


def when(test: Sql, result: Sql, otherwise: Sql = None) -> Sql:
    return case([(test, result)], otherwise)


def named(value: Sql, name: str, quoted: bool = False) -> Sql:
    return exp.Alias(this=value, alias=exp.Identifier(this=name, quoted=quoted))


def common_table(name: str, select: Sql, materialized: bool | None = None) -> Sql:
    return exp.CTE(this=select, alias=exp.TableAlias(this=exp.to_identifier(name)), materialized=materialized)


def with_tables(select: Sql, tables: Sequence[Sql]) -> Sql:
    for table in tables:
        select.with_(table.alias, table.this, materialized=table.args["materialized"], copy=False)
    return select


def total(terms: Sequence[Sql]) -> Sql:
    return chain(exp.Add, terms)


def listed_total(terms: Sequence[Sql]) -> Sql:
    """A sum that is printed with each formula on a line of its own."""
    if len(terms) == 1:
        return terms[0]
    return total([term if isinstance(term, exp.Column) else exp.Paren(this=term) for term in terms])


def chain(operator: type[exp.Binary], terms: Sequence[Sql]) -> Sql:
    """The terms joined by an associative operator, in brackets of a length that every database takes."""
    if len(terms) > _LONGEST_CHAIN:
        return chain(operator, [exp.Paren(this=chain(operator, run)) for run in _runs(terms)])
    return reduce(lambda left, right: operator(this=left, expression=right), terms)


def extreme(function: str, values: Sequence[Sql]) -> Sql:
    """A function such as GREATEST, of any number of values."""
    if len(values) > _LONGEST_CHAIN:
        return extreme(function, [extreme(function, run) for run in _runs(values)])
    return values[0] if len(values) == 1 else call(function, *values)


def _runs(values: Sequence[Sql]) -> list[Sequence[Sql]]:
    return [values[start : start + _LONGEST_CHAIN] for start in range(0, len(values), _LONGEST_CHAIN)]


def _bracketed(value: Sql, *loosely_binding: type) -> Sql:
    """As a call without a name, since sqlglot would spread its own brackets over three lines."""
    return call("", value) if isinstance(value, loosely_binding) else value
