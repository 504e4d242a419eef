"""Short ways to build sqlglot trees. Unlike its own operators, these never copy their operands."""

from collections.abc import Iterable, Sequence
from functools import reduce
from typing import Any

from sqlglot import exp

Sql = Any  # a sqlglot expression
_LONGEST_CHAIN = 50  # SQLite takes 127 arguments and a depth of 1,000; DuckDB's planner recurses too


def whole(value: Any) -> Sql:
    return exp.Literal(this=str(int(value)), is_string=False)


def string(value: str) -> Sql:
    return exp.Literal.string(value)


def call(name: str, *arguments: Sql) -> Sql:
    return exp.Anonymous(this=name, expressions=list(arguments))


def cast(value: Sql, type_name: str) -> Sql:
    return exp.Cast(this=value, to=exp.DataType(this=exp.DataType.Type.USERDEFINED, kind=type_name))


def plus(left: Sql, right: Sql) -> Sql:
    return exp.Add(this=left, expression=_enclosed(right, exp.Add, exp.Sub))


def minus(left: Sql, right: Sql) -> Sql:
    return exp.Sub(this=left, expression=_enclosed(right, exp.Add, exp.Sub))


def times(left: Sql, right: Sql) -> Sql:
    return exp.Mul(this=_enclosed(left, exp.Add, exp.Sub), expression=_enclosed(right, exp.Binary))


def over(left: Sql, right: Sql) -> Sql:
    return exp.Div(
        this=_enclosed(left, exp.Add, exp.Sub), expression=_enclosed(right, exp.Binary), typed=True
    )


def squared(value: Sql) -> Sql:
    return call("POWER", value, whole(2))


def or_zero(value: Sql) -> Sql:
    return call("COALESCE", value, whole(0))


def below(left: Sql, right: Sql) -> Sql:
    return exp.LT(this=left, expression=right)


def equal(left: Sql, right: Sql) -> Sql:
    return exp.EQ(this=left, expression=right)


def is_null(value: Sql) -> Sql:
    return exp.Is(this=value, expression=exp.Null())


def case(branches: Iterable[tuple[Sql, Sql]], otherwise: Sql = None, of: Sql = None) -> Sql:
    return exp.Case(this=of, ifs=[exp.If(this=test, true=then) for test, then in branches], default=otherwise)


def when(test: Sql, then: Sql, otherwise: Sql = None) -> Sql:
    return case([(test, then)], otherwise)


def named(value: Sql, name: str, quoted: bool = False) -> Sql:
    return exp.Alias(this=value, alias=exp.Identifier(this=name, quoted=quoted))


def total(terms: Sequence[Sql]) -> Sql:
    return chain(exp.Add, terms) if terms else whole(0)


def listed_total(first: Sql, terms: Sequence[Sql]) -> Sql:
    """A sum that is printed with each term on a line of its own."""
    return total([first, *(exp.Paren(this=term) for term in terms)])


def chain(operator: type[exp.Binary], terms: Sequence[Sql]) -> Sql:
    """The terms joined by an associative operator, in brackets of a length that every engine takes."""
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


def _enclosed(value: Sql, *loose: type) -> Sql:
    """As a call without a name, since sqlglot would spread its own brackets over three lines."""
    return call("", value) if isinstance(value, loose) else value
