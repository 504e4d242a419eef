"""The whole query: the table that it reads, the model's arithmetic, and the columns that it adds."""

import csv
import datetime
from collections import Counter
from collections.abc import Sequence
from typing import Any

from sqlglot import exp

from posteriori.engine.fitted import FittedModel
from posteriori.engine.scorer import result_names
from posteriori.export.arithmetic.posterior import posterior, total_points
from posteriori.export.sql.dialect import Dialect
from posteriori.export.sql.duckdb import DuckDB
from posteriori.export.sql.postgres import Postgres
from posteriori.export.sql.sqlite import SQLite
from posteriori.export.sql.syntax import Sql, case, cast, integer, named, writable
from posteriori.export.sql.writer import SqlWriter
from posteriori.runtime.errors import ParameterError, listing, warn
from posteriori.runtime.mentions import mention
from posteriori.scorecard.card import POINTS, card_of

_DIALECTS: dict[str, type[Dialect]] = {
    "duckdb": DuckDB,
    "sqlite": SQLite,
    "postgres": Postgres,
    "postgresql": Postgres,
}
_LINE_WIDTH = 110


def select_predictions(model: FittedModel, table: str, dialect_name: str) -> str:
    """A ``SELECT`` of the table's columns plus ``prediction``, ``p_<class>`` and a scorecard's ``points``."""
    dialect = _dialect(dialect_name)
    source = _table(table)
    labels = model.classes.tolist()
    dialect.require_room(2 * len(labels) + 1)  # a step may hold a score and a probability for each class
    names = _distinct_names([writable(name, "A class") for name in result_names(model.classes)], dialect)
    card = card_of(model)
    names += [POINTS] if card else []

    def results(values: Sequence[Sql]) -> list[Sql]:
        choice, proba, points = values[0], values[1 : 1 + len(labels)], values[1 + len(labels) :]
        prediction = case(
            ((integer(index), _label(label, dialect)) for index, label in enumerate(labels)), of=choice
        )
        columns = [prediction, *(cast(value, dialect.double_type) for value in proba)]
        columns += [cast(total, "INTEGER") for total in points]
        return [named(column, name, quoted=True) for column, name in zip(columns, names, strict=True)]

    writer = SqlWriter(model, dialect)
    proba, choice = posterior(model, writer)
    values = [*choice.elements.flat, *proba.elements]
    if card:
        values += [*total_points(card, writer).elements.flat]
    query = dialect.query(source, writer.steps, values, results)
    return query.sql(dialect.name, copy=False, pretty=True, max_text_width=_LINE_WIDTH)


def _dialect(name: str) -> Dialect:
    if not isinstance(name, str) or name.lower() not in _DIALECTS:
        raise ParameterError(f"{mention('dialect')} must be 'duckdb', 'sqlite' or 'postgres', not {name!r}.")
    return _DIALECTS[name.lower()]()


def _table(name: str) -> Sql:
    """Dots part the schema from the table, except between double quotes. The rest is taken as it is written."""
    try:
        (parts,) = csv.reader([writable(name, "The table's name")], delimiter=".", strict=True)
    except (csv.Error, TypeError):
        parts = []
    if not 0 < len(parts) <= 3 or not all(parts):
        raise ParameterError(
            f"{mention('table')} must be a name such as 'loans' or 'risk.loans', not {name!r}."
        )
    identifiers = [exp.Identifier(this=part, quoted=True) for part in reversed(parts)]
    return exp.Table(**dict(zip(("this", "db", "catalog"), identifiers, strict=False)))


def _distinct_names(names: Sequence[str], dialect: Dialect) -> list[str]:
    """Names that the database would confuse, by their case or their length, get their class's number."""
    counts = Counter(map(dialect.identity_of, names))
    taken = set(counts)
    distinct, changed = [], []
    for number, name in enumerate(names):  # the prediction comes first, so the classes count from 1
        if counts[dialect.identity_of(name)] > 1:
            suffix = f"_{number}"
            while dialect.identity_of(_with_suffix(name, suffix, dialect)) in taken:
                suffix = f"_{suffix}"
            name = _with_suffix(name, suffix, dialect)
            changed.append(name)
        distinct.append(name)
    if changed:
        warn(
            f"Some classes have names that {dialect.name} cannot tell apart, so their columns end in the "
            f"class's number: {listing(changed)}."
        )
    return distinct


def _with_suffix(name: str, suffix: str, dialect: Dialect) -> str:
    if dialect.longest_name is None:
        return name + suffix
    return name.encode()[: dialect.longest_name - len(suffix)].decode(errors="ignore") + suffix


def _label(label: Any, dialect: Dialect) -> Sql:
    match label:
        case bool():
            return exp.Boolean(this=label)
        case int():
            return integer(label)
        case float():
            return cast(dialect.number(label), dialect.double_type)
        case datetime.datetime() if dialect.has_date_types:
            return cast(dialect.text(str(label)), "TIMESTAMP")
        case datetime.date() if dialect.has_date_types:
            return cast(dialect.text(str(label)), "DATE")
    return dialect.text(str(label))
