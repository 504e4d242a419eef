"""SQLite has neither arrays nor lateral joins. JSON stands in for both.

Its planner compares every constant with every other, so long lists of numbers are kept inside strings.
"""

from collections.abc import Sequence

from sqlglot import exp

from posteriori.export.sql.engine import Results, RowEngine, common_table, days, with_tables
from posteriori.export.sql.steps import Steps
from posteriori.export.sql.syntax import (
    Sql,
    below,
    call,
    case,
    cast,
    chain,
    minus,
    named,
    or_zero,
    plus,
    string,
    times,
    whole,
)
from posteriori.runtime.records import Array

_FEW_CELLS, _FEW_BRANCHES = 12, 70
_RUN = 256  # numbers in one string, which SUBSTR has to walk along


class SQLite(RowEngine):
    dialect, double, infinity, most_columns = "sqlite", "REAL", "9e999", 2000
    greatest_name, least_name = "MAX", "MIN"

    # JSON_GROUP_ARRAY alone would keep 15 digits of each number.
    elimination = """(
        WITH RECURSIVE gone AS MATERIALIZED (
          SELECT
            r.key AS i,
            r.value AS entries,
            (SELECT SUM(e.value * (the_left ->> e.key)) FROM JSON_EACH(r.value) AS e) AS left_pull,
            (SELECT SUM(e.value * (the_right ->> e.key)) FROM JSON_EACH(r.value) AS e) AS right_pull
          FROM JSON_EACH(the_precision) AS r
          WHERE (the_point ->> r.key) IS NULL
          UNION ALL SELECT NULL, NULL, 0, 0
        ), reduced(m) AS (
          SELECT (
            SELECT JSON_GROUP_ARRAY(JSON((
              SELECT JSON_GROUP_ARRAY(JSON(PRINTF('%!.17g', CASE
                WHEN b.i IS NULL THEN a.right_pull WHEN a.i IS NULL THEN b.left_pull ELSE a.entries ->> b.i
              END)))
              FROM gone AS b
            )))
            FROM gone AS a
          )
          UNION ALL
          SELECT (
            SELECT JSON_GROUP_ARRAY(JSON((
              SELECT JSON_GROUP_ARRAY(JSON(PRINTF(
                '%!.17g',
                e.value - r.head * ((r.top ->> e.key) / r.pivot)
                - CASE WHEN e.key = r.i AND r.i = r.size - 1 THEN LN(r.pivot) / 2 ELSE 0 END
              )))
              FROM JSON_EACH(r.entries) AS e WHERE e.key > 0
            )))
            FROM (
              SELECT key AS i, value AS entries, value ->> 0 AS head, top, top ->> 0 AS pivot, size
              FROM (SELECT m -> 0 AS top, JSON_ARRAY_LENGTH(m) AS size LIMIT -1 OFFSET 0) CROSS JOIN JSON_EACH(m)
              WHERE key > 0 LIMIT -1 OFFSET 0
            ) AS r
          )
          FROM reduced WHERE JSON_ARRAY_LENGTH(m) > 1
        )
        SELECT m ->> '$[0][0]' FROM reduced WHERE JSON_ARRAY_LENGTH(m) = 1
    )"""

    sweeping = """(
        WITH RECURSIVE gone AS MATERIALIZED (
          SELECT key AS j, ROW_NUMBER() OVER (ORDER BY key) - 1 AS turn, COUNT(*) OVER () AS turns,
            the_slopes -> key AS slopes
          FROM JSON_EACH(the_point) WHERE value IS NULL
        ), swept(n, x) AS (
          SELECT 0, REPLACE(the_point, 'null', '0')
          UNION ALL
          SELECT n + 1, JSON_SET(x, '$[' || j || ']', JSON(PRINTF(
            '%!.17g', (SELECT SUM(e.value * (x ->> e.key)) FROM JSON_EACH(slopes) AS e)
          )))
          FROM swept JOIN gone ON turn = n % turns WHERE n < the_sweeps * turns
        )
        SELECT x FROM swept ORDER BY n DESC LIMIT 1
    )"""

    def _as_double(self, spelling: str) -> str:
        return f"{spelling}.0" if spelling.lstrip("-").isdigit() else spelling

    def _exactly(self, value: float) -> str:
        """SQLite may misread the last bit of a number's shortest spelling, which would move a bin's edge."""
        return self.spelling(value) if value == round(value, 3) else f"{value:.17g}"

    def tamed(self, value: Sql, scale: float, farthest: float) -> Sql:
        """JSON cannot hold infinity."""
        far = min(farthest, 1e300)
        return self.greatest(self.least(value, self.number(far)), self.number(-far))

    def read_number(self, column: Sql) -> Sql:
        return self.filled(
            """CASE WHEN CAST(the_column AS REAL) = the_column OR TYPEOF(the_column) = 'integer'
               THEN CAST(the_column AS REAL) WHEN NOT LOWER(TRIM(the_column)) IN ('', 'nan') THEN 9e999 END""",
            column=column,
        )

    def read_days(self, column: Sql) -> Sql:
        """A date must be ISO 8601 text. A number could be in any unit."""
        seconds = self.filled(
            """CASE WHEN the_column LIKE '____-__-__%' OR the_column LIKE '__:__%'
               THEN COALESCE(ROUND((JULIANDAY(the_column) - the_origin) * 86400000) / 1000, 9e999)
               WHEN TRIM(the_column) <> '' THEN 9e999 END""",
            column=column,
            origin=self.filled(
                "CASE WHEN the_column LIKE '__:%' THEN JULIANDAY('00:00') ELSE JULIANDAY('1970-01-01') END",
                column=column,
            ),
        )
        return days(seconds)

    def read_code(self, column: Sql) -> Sql:
        return self.filled(
            "CASE TYPEOF(the_column) WHEN 'real' THEN PRINTF('%.15g', the_column) ELSE CAST(the_column AS TEXT) END",
            column=column,
        )

    def constants(self, values: Array) -> Sql:
        return string(self.spelt(values))

    def vector(self, values: Sequence[Sql]) -> Sql:
        parts = [part for value in values for part in (string(","), call("QUOTE", value))]
        return call("LOWER", chain(exp.DPipe, [string("["), *parts[1:], string("]")]))

    def element(self, values: Array, position: Sql) -> Sql:
        if len(values) <= _FEW_CELLS:
            return case(((whole(at), self.number(value)) for at, value in enumerate(values)), of=position)
        runs = [
            (
                below(position, whole(start + _RUN)),
                self._in_string(values[start : start + _RUN], position, start),
            )
            for start in range(0, len(values), _RUN)
        ]
        return cast(case(runs) if len(runs) > 1 else runs[0][1], self.double)

    def item(self, vector: Sql, position: int) -> Sql:
        return call("JSON_EXTRACT", vector, string(f"$[{position}]"))

    def _in_string(self, values: Array, position: Sql, start: int) -> Sql:
        spellings = [self.spelling(value) for value in values.tolist()]
        width = max(map(len, spellings)) + 1
        first = plus(times(minus(position, whole(start)) if start else position, whole(width)), whole(1))
        return call("SUBSTR", string("".join(own.ljust(width) for own in spellings)), first, whole(width))

    def place(self, value: Sql, options: Sequence[Sql]) -> Sql:
        places = [(option, whole(at)) for at, option in enumerate(options, 1)]
        if len(places) <= _FEW_BRANCHES:
            return case(places, whole(0), of=value)
        rows = exp.Values(expressions=[exp.Tuple(expressions=list(pair)) for pair in places])
        name = f"posteriori_levels_{len(self.tables) + 1}"
        self.tables.append(common_table(name, exp.select("*").from_(rows, copy=False), materialized=True))
        return or_zero(self.filled(f"(SELECT column2 FROM {name} WHERE column1 = the_value)", value=value))

    def edges_up_to(self, edges: Array, value: Sql) -> Sql:
        spellings = [self._exactly(edge) for edge in edges.tolist()]
        if len(edges) > _FEW_BRANCHES:
            return self.filled(
                "(SELECT COUNT(*) FROM JSON_EACH(the_edges) WHERE value <= the_value)",
                edges=string(f"[{', '.join(spellings)}]"),
                value=value,
            )
        tests = (below(value, exp.Literal(this=edge, is_string=False)) for edge in spellings)
        return case(((test, whole(at)) for at, test in enumerate(tests)), whole(len(edges)))

    def _rows_of(self, matrix: Array, names: Sequence[str]) -> Sql:
        entries = [named(self.item(exp.column("value"), at), name) for at, name in enumerate(names)]
        return exp.Select(expressions=entries).from_(call("JSON_EACH", self.constants(matrix)), copy=False)

    def _step(self, columns: list[Sql]) -> Sql:
        """The OFFSET stops the planner from pasting each value's formula into every place that reads it."""
        return exp.Select(expressions=columns).limit(-1, copy=False).offset(0, copy=False)

    def query(self, table: Sql, steps: Steps, values: Sequence[Sql], results: Results) -> Sql:
        tables, last = self._chained(steps, values)
        packed = call("JSON_ARRAY", call("JSON", self.vector(values)))
        row = with_tables(exp.Select(expressions=[packed]).from_(last, copy=False), tables)
        scored = exp.alias_(
            exp.Table(this=call("JSON_EACH", row.subquery(copy=False))), "scored", table=True, copy=False
        )
        unpacked = [self.item(exp.column("value", "scored"), at) for at in range(len(values))]
        return self._beside_source(table, scored, results(unpacked))
