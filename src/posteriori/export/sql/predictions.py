"""From a model's evidence to scores, probabilities and a decision, in the order that ``Scorer`` takes."""

import csv
import datetime
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from sqlglot import exp

from posteriori.engine.decisions import Decision
from posteriori.engine.fitted import FittedModel
from posteriori.engine.scorer import Scorer, result_names
from posteriori.evidence.curve import Curve
from posteriori.evidence.density_margins import DensityMargins
from posteriori.evidence.linear import Linear
from posteriori.evidence.lookup import Lookup
from posteriori.evidence.multivariate_normal import QuadraticForm
from posteriori.evidence.quadratic import Quadratic
from posteriori.evidence.shape import Evidence
from posteriori.export.sql import joint, terms
from posteriori.export.sql.duckdb import DuckDB
from posteriori.export.sql.engine import Engine
from posteriori.export.sql.postgres import Postgres
from posteriori.export.sql.row import Row, writable
from posteriori.export.sql.sqlite import SQLite
from posteriori.export.sql.syntax import (
    Sql,
    below,
    call,
    case,
    cast,
    equal,
    listed_total,
    minus,
    named,
    or_zero,
    over,
    times,
    total,
    when,
    whole,
)
from posteriori.runtime.errors import ParameterError, listing

_ENGINES: dict[str, Callable[[], Engine]] = {
    "duckdb": DuckDB,
    "sqlite": SQLite,
    "postgres": Postgres,
    "postgresql": Postgres,
}
_SHAPES: dict[type, Callable[[Any, Row], terms.Groups]] = {
    Quadratic: terms.quadratic,
    Lookup: terms.lookup,
    Curve: terms.curve,
    Linear: terms.linear,
    QuadraticForm: joint.quadratic_form,
    DensityMargins: joint.gaps,
}


def select_predictions(model: FittedModel, table: str, dialect: str) -> str:
    """A ``SELECT`` of the table's columns plus ``prediction`` and ``p_<class>``."""
    if not isinstance(dialect, str) or dialect.lower() not in _ENGINES:
        raise ParameterError(f"dialect must be 'duckdb', 'sqlite' or 'postgres', not {dialect!r}.")
    source, scorer, engine = _table(table), model.scorer, _ENGINES[dialect.lower()]()
    for evidence in scorer.evidence:
        _check_expressible(evidence, scorer)
    row, labels = Row(engine, model.schema.kinds), scorer.classes.tolist()
    engine.require_room(2 * len(labels) + 1)
    relative, weights = _weights(row, _scores(row, scorer), labels)
    proba = _probabilities(row, weights, labels, scorer.min_probability)
    (choice,) = row.steps.add("decision", [("chosen_class", _choice(row, relative, proba, model.decision))])

    def results(values: Sequence[Sql]) -> list[Sql]:
        label = case(((whole(at), _label(own, engine)) for at, own in enumerate(labels)), of=values[0])
        columns = [label, *(cast(own, engine.double) for own in values[1:])]
        names = [writable(name, "A class") for name in result_names(scorer.classes)]
        return [named(column, name, quoted=True) for column, name in zip(columns, names, strict=True)]

    query = engine.query(source, row.steps, [choice, *proba], results)
    return query.sql(engine.dialect, copy=False, pretty=True, max_text_width=110)


def _table(name: str) -> Sql:
    """Dots part the schema from the table, except between double quotes. The rest is taken as it is written."""
    try:
        (parts,) = csv.reader([writable(name, "The table's name")], delimiter=".", strict=True)
    except (csv.Error, TypeError):
        parts = []
    if not 0 < len(parts) <= 3 or not all(parts):
        raise ParameterError(f"table must be a name such as 'loans' or 'risk.loans', not {name!r}.")
    identifiers = [exp.Identifier(this=part, quoted=True) for part in reversed(parts)]
    return exp.Table(**dict(zip(("this", "db", "catalog"), identifiers, strict=False)))


def _check_expressible(evidence: Evidence, scorer: Scorer) -> None:
    columns = listing(evidence.columns)
    if evidence.is_text:
        raise ParameterError(
            f"Column {columns} is modelled as free text, which SQL cannot split into words as the model does. "
            "Fit without it, or give it Categorical() if it holds a fixed set of values."
        )
    if type(evidence) not in _SHAPES:
        raise ParameterError(f"The evidence of column {columns} has a shape that cannot be written as SQL.")
    if scorer.max_evidence is not None and isinstance(evidence, QuadraticForm | DensityMargins):
        raise ParameterError(
            f"Columns {columns} are modelled together, and SQL cannot cap each one's part of their evidence. "
            "Fit without max_evidence."
        )


def _scores(row: Row, scorer: Scorer) -> list[Sql]:
    engine, names = row.engine, [f"score_{label}" for label in scorer.classes.tolist()]
    priors = [cast(engine.number(own), engine.double) for own in scorer.baseline]
    scores = row.steps.add("prior", zip(names, priors, strict=True))
    for evidence in scorer.evidence:
        for group in _SHAPES[type(evidence)](evidence, row):
            if scorer.max_evidence is not None:
                group = _capped(row, group, scorer.max_evidence)
            sums = [listed_total(score, own) for score, *own in zip(scores, *group, strict=True)]
            scores = row.steps.add("scores", zip(names, sums, strict=True))
    return scores


def _capped(row: Row, group: list[terms.Term], cap: float) -> list[terms.Term]:
    """A term that rules out every class has NULL for its best, and says nothing."""
    engine = row.engine
    impossible, floor = engine.number(-np.inf), engine.number(-cap)
    bests = row.steps.add(
        "best", [("best_term", call("NULLIF", engine.greatest(*term), impossible)) for term in group]
    )
    return [
        [engine.greatest(or_zero(minus(own, best)), floor) for own in term]
        for term, best in zip(group, bests, strict=True)
    ]


def _weights(row: Row, scores: Sequence[Sql], labels: Sequence[Any]) -> tuple[list[Sql], list[Sql]]:
    """Each score less the best, and its exponential. They are NULL for a row that the model would refuse."""
    engine = row.engine
    highest = call("NULLIF", engine.greatest(*scores), engine.number(-np.inf))
    (best,) = row.steps.add("best", [("best_score", when(row.is_faulty(), exp.Null(), highest))])
    relative = [minus(own, best) for own in scores]
    weights = [(f"odds_{label}", terms.exp_or_zero(own)) for label, own in zip(labels, relative, strict=True)]
    return relative, row.steps.add("odds", weights)


def _probabilities(row: Row, weights: Sequence[Sql], labels: Sequence[Any], floor: float | None) -> list[Sql]:
    engine = row.engine
    (divisor,) = row.steps.add(
        "total", [("total_odds", _room_for(floor, weights, engine) if floor else total(weights))]
    )
    proba = [over(own, divisor) for own in weights]
    if floor:
        proba = [when(below(own, engine.number(floor)), engine.number(floor), own) for own in proba]
    return row.steps.add("probabilities", zip((f"p_{label}" for label in labels), proba, strict=True))


def _room_for(floor: float, weights: Sequence[Sql], engine: Engine) -> Sql:
    """The divisor after which the weights, none less than the floor, add up to 1.

    Each class proposes that those under it be lifted. Every wrong proposal leaves too small a divisor.
    """
    proposals = []
    for least in weights:
        kept = total([when(below(own, least), whole(0), own) for own in weights])
        lifted = total([when(below(own, least), whole(1), whole(0)) for own in weights])
        proposals.append(over(kept, minus(whole(1), times(engine.number(floor), lifted))))
    return engine.greatest(*proposals)


def _choice(row: Row, relative: Sequence[Sql], proba: Sequence[Sql], decision: Decision) -> Sql:
    """The position of the predicted class, as ``Decision.choose`` finds it."""
    engine = row.engine
    if decision.costs is not None:
        gains = [
            (
                "expected_gain",
                total([times(engine.number(-cost), p) for cost, p in zip(costs, proba, strict=True)]),
            )
            for costs in decision.costs.T
        ]
        return _first_greatest(row, dict(enumerate(row.steps.add("gains", gains))))
    if decision.threshold is None or decision.positive is None:
        return case((equal(score, whole(0)), whole(position)) for position, score in enumerate(relative))
    others = dict(enumerate(proba))
    positive = others.pop(decision.positive)
    cut = engine.number(decision.threshold)
    is_flagged = exp.GTE(this=positive, expression=cut)
    return case(
        [(is_flagged, whole(decision.positive)), (below(positive, cut), _first_greatest(row, others))]
    )


def _first_greatest(row: Row, values: dict[int, Sql]) -> Sql:
    """The key of the greatest value."""
    if len(values) == 1:
        return whole(*values)
    (greatest,) = row.steps.add("greatest", [("greatest_value", row.engine.greatest(*values.values()))])
    return case((equal(value, greatest), whole(position)) for position, value in values.items())


def _label(label: Any, engine: Engine) -> Sql:
    match label:
        case bool():
            return exp.Boolean(this=label)
        case int():
            return whole(label)
        case float():
            return cast(engine.number(label), engine.double)
        case datetime.date() if not isinstance(engine, SQLite):
            return cast(
                engine.text(str(label)), "TIMESTAMP" if isinstance(label, datetime.datetime) else "DATE"
            )
    return engine.text(str(label))
