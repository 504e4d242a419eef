"""PostgreSQL runs the steps in a lateral subquery. It raises an error where others overflow or underflow."""

from collections.abc import Sequence

from sqlglot import exp

from posteriori.export.sql.engine import Results, RowEngine, days, with_tables
from posteriori.export.sql.steps import Steps
from posteriori.export.sql.syntax import Sql, below, call, case, cast, named, or_zero, string, times, whole
from posteriori.runtime.records import Array

_NAME_BYTES = 63


class Postgres(RowEngine):
    dialect, double, most_columns = "postgres", "DOUBLE PRECISION", 1664

    # Adding and subtracting 1e-100 turns what is far smaller into 0.
    elimination = """(
        WITH RECURSIVE gone AS (
          SELECT
            i,
            SUM(the_precision[i][j] * the_left[j]) AS left_pull,
            SUM(the_precision[i][j] * the_right[j]) AS right_pull
          FROM GENERATE_SUBSCRIPTS(the_point, 1) AS i CROSS JOIN GENERATE_SUBSCRIPTS(the_point, 1) AS j
          WHERE the_point[i] IS NULL
          GROUP BY i
          UNION ALL SELECT NULL, 0, 0
        ), reduced(m) AS (
          SELECT ARRAY(
            SELECT ARRAY(
              SELECT COALESCE(
                the_precision[a.i][b.i], CASE WHEN b.i IS NULL THEN a.right_pull ELSE b.left_pull END
              )
              FROM gone AS b ORDER BY b.i
            )
            FROM gone AS a ORDER BY a.i
          )
          UNION ALL
          SELECT ARRAY(
            SELECT ARRAY(
              SELECT m[i][j] - m[i][1] * (m[1][j] / m[1][1]) + 1e-100 - 1e-100
                - CASE WHEN i = j AND i = ARRAY_LENGTH(m, 1) THEN LN(m[1][1]) / 2 ELSE 0 END
              FROM GENERATE_SERIES(2, ARRAY_LENGTH(m, 1)) AS j
            )
            FROM GENERATE_SERIES(2, ARRAY_LENGTH(m, 1)) AS i
          )
          FROM reduced WHERE ARRAY_LENGTH(m, 1) > 1
        )
        SELECT m[1][1] FROM reduced WHERE ARRAY_LENGTH(m, 1) = 1
    )"""

    sweeping = """(
        WITH RECURSIVE gone AS (
          SELECT ARRAY_POSITIONS(the_point, NULL) AS places
        ), swept(n, x) AS (
          SELECT 0, ARRAY_REPLACE(the_point, NULL, 0)
          UNION ALL
          SELECT
            n + 1,
            x[1:(j - 1)] || (SELECT SUM(the_slopes[j][k] * x[k]) FROM GENERATE_SUBSCRIPTS(x, 1) AS k) || x[j + 1:]
          FROM swept CROSS JOIN gone CROSS JOIN LATERAL (SELECT places[n % CARDINALITY(places) + 1] AS j) AS turn
          WHERE n < the_sweeps * CARDINALITY(places)
        )
        SELECT x FROM swept ORDER BY n DESC LIMIT 1
    )"""

    def folded(self, name: str) -> bytes:
        return name.encode()[:_NAME_BYTES]

    def text(self, value: str) -> Sql:
        """What a backslash means in a plain string depends on the server's settings. In an E string it does not."""
        if "\\" not in value:
            return string(value)
        escaped = value.replace("\\", "\\\\").replace("'", "''").replace("\n", "\\n")
        return exp.Var(this=f"E'{escaped}'")

    def tamed(self, value: Sql, scale: float, farthest: float) -> Sql:
        size, far = call("ABS", value), self._roughly(min(farthest, 1e300))
        return case(
            [
                (below(size, self._roughly(scale * 1e-30)), whole(0)),
                (below(far, size), times(call("SIGN", value), far)),
            ],
            value,
        )

    def _roughly(self, value: float) -> Sql:
        return self.number(float(f"{value:.0e}"))

    def read_days(self, column: Sql) -> Sql:
        """Through text, since dates may be stored as that."""
        seconds = self.filled(
            """CASE WHEN CAST(PG_TYPEOF(the_column) AS TEXT) = 'interval' OR CAST(the_column AS TEXT) LIKE '__:%'
               THEN EXTRACT(EPOCH FROM CAST(CAST(the_column AS TEXT) AS INTERVAL))
               WHEN CAST(the_column AS TEXT) ~ ':.*[-+Z]' OR CAST(PG_TYPEOF(the_column) AS TEXT) LIKE '%with time zone'
               THEN EXTRACT(EPOCH FROM CAST(CAST(the_column AS TEXT) AS TIMESTAMPTZ))
               ELSE EXTRACT(EPOCH FROM CAST(NULLIF(CAST(the_column AS TEXT), '') AS TIMESTAMP)) END""",
            column=column,
        )
        return days(cast(seconds, self.double))

    def constants(self, values: Array) -> Sql:
        return cast(string(self.spelt(values, "{}")), f"{self.double}[]")

    def place(self, value: Sql, options: Sequence[Sql]) -> Sql:
        array = self.vector(options)
        is_text = options[0].is_string
        return or_zero(call("ARRAY_POSITION", array if is_text else cast(array, f"{self.double}[]"), value))

    def edges_up_to(self, edges: Array, value: Sql) -> Sql:
        return call("WIDTH_BUCKET", value, self.constants(edges))

    def _rows_of(self, matrix: Array, names: Sequence[str]) -> Sql:
        row = exp.Bracket(this=exp.column("m"), expressions=[exp.column("i")], offset=1)
        entries = [
            named(exp.Bracket(this=row, expressions=[whole(at)], offset=1), name)
            for at, name in enumerate(names, 1)
        ]
        select = self.filled(
            "SELECT 1 FROM (SELECT the_matrix AS m OFFSET 0) AS given CROSS JOIN GENERATE_SUBSCRIPTS(m, 1) AS i",
            matrix=self.constants(matrix),
        )
        return select.select(*entries, append=False, copy=False)

    def _step(self, columns: list[Sql]) -> Sql:
        """The OFFSET stops the planner from pasting each value's formula into every place that reads it."""
        return exp.Select(expressions=columns).offset(0, copy=False)

    def query(self, table: Sql, steps: Steps, values: Sequence[Sql], results: Results) -> Sql:
        chain, last = self._chained(steps, values)
        row = with_tables(exp.Select(expressions=list(values)).from_(last, copy=False), chain)
        scored = exp.Lateral(
            this=row.subquery(copy=False), alias=exp.TableAlias(this=exp.to_identifier("scored"))
        )
        return self._beside_source(table, scored, results([exp.column(own.name, "scored") for own in values]))
