"""PostgreSQL runs the steps in a lateral subquery. It raises an error where others overflow or underflow."""

import json
from collections.abc import Mapping, Sequence

import numpy as np
from sqlglot import exp

from posteriori.export.sql.dialect import Results
from posteriori.export.sql.row_dialect import RowDialect
from posteriori.export.sql.steps import Steps
from posteriori.export.sql.syntax import (
    Sql,
    below,
    call,
    case,
    cast,
    integer,
    minus,
    named,
    string,
    times,
    when,
    with_tables,
)
from posteriori.export.sql.text_dialect import TextDialect
from posteriori.runtime.records import Array

_LEAST_LOG = -700  # a little below this, EXP underflows
_FEW_BRANCHES = 12  # for more, a search is quicker than a CASE
_IMAGINARY_COPIES = 10**9  # see ``query``


class Postgres(RowDialect, TextDialect):
    name = "postgres"
    double_type = "DOUBLE PRECISION"
    most_columns = 1664
    longest_name = 63

    is_text_template = "PG_TYPEOF(the_column) IN (CAST('text' AS REGTYPE), 'varchar', 'bpchar', 'money')"

    # Every branch must be valid for every type of column, and only a cast to text is.
    number_template = """
        NULLIF(
          CASE PG_TYPEOF(the_column)
            WHEN CAST('boolean' AS REGTYPE) THEN CAST(CAST(CAST(the_column AS TEXT) AS BOOLEAN) AS INT)
            WHEN CAST('real' AS REGTYPE) THEN CAST(CAST(the_column AS TEXT) AS REAL)
            ELSE CAST(CAST(the_column AS TEXT) AS DOUBLE PRECISION)
          END,
          'NaN'
        )
    """

    # JSON spells a time zone in one way, whatever the DateStyle.
    seconds_template = """
        CASE
          WHEN PG_TYPEOF(the_column) IN (CAST('date' AS REGTYPE), 'timestamp')
          THEN DATE_PART('epoch', CAST(CAST(the_column AS TEXT) AS TIMESTAMP))
          WHEN PG_TYPEOF(the_column) = CAST('timestamptz' AS REGTYPE)
          THEN DATE_PART('epoch', CAST(JSONB_BUILD_ARRAY(the_column) ->> 0 AS TIMESTAMPTZ))
          WHEN PG_TYPEOF(the_column) IN (CAST('time' AS REGTYPE), 'timetz')
          THEN DATE_PART('epoch', CAST(CAST(the_column AS TEXT) AS TIME))
          WHEN PG_TYPEOF(the_column) = CAST('interval' AS REGTYPE)
          THEN DATE_PART('epoch', CAST(CAST(the_column AS TEXT) AS INTERVAL))
          WHEN the_column IS NOT NULL THEN 'Infinity'
        END
    """

    iso_seconds_template = """
        CASE
          WHEN the_text ~ '^[0-9]+:[0-9:.]+$' THEN DATE_PART('epoch', CAST(the_text AS INTERVAL))
          WHEN NOT the_text ~ '^[0-9]{4}-' THEN 'Infinity'
          WHEN the_text ~ ':.*[-+Z]' THEN DATE_PART('epoch', CAST(the_text AS TIMESTAMPTZ))
          ELSE DATE_PART('epoch', CAST(the_text AS TIMESTAMP))
        END
    """

    code_template = """
        CASE
          WHEN PG_TYPEOF(the_column) IN (CAST('numeric' AS REGTYPE), 'float8', 'real')
          THEN NULLIF(CAST(TRIM_SCALE(CAST(CAST(the_column AS TEXT) AS NUMERIC)) AS TEXT), 'NaN')
          ELSE CAST(the_column AS TEXT)
        END
    """

    # The matrix is the missing dimensions' block of the precision, bordered by their pulls. Each turn of the
    # recursion eliminates its first row and column. Adding and subtracting 1e-100 turns what is far smaller into 0.
    elimination_template = """(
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

    sweeping_template = """(
        WITH RECURSIVE gone AS (
          SELECT ARRAY_POSITIONS(the_point, NULL) AS places
        ), swept(n, x) AS (
          SELECT 0, ARRAY_REPLACE(the_point, NULL, 0)
          UNION ALL
          SELECT
            n + 1,
            x[1:(j - 1)] || (SELECT SUM((the_slopes)[j][k] * x[k]) FROM GENERATE_SUBSCRIPTS(x, 1) AS k) || x[j + 1:]
          FROM swept CROSS JOIN gone CROSS JOIN LATERAL (SELECT places[n % CARDINALITY(places) + 1] AS j) AS turn
          WHERE n < the_sweeps * CARDINALITY(places)
        )
        SELECT x FROM swept ORDER BY n DESC LIMIT 1
    )"""

    walking_template = """(
        WITH RECURSIVE walk(node) AS (
          SELECT UNNEST(the_roots) UNION ALL SELECT the_next_node FROM walk WHERE NOT the_has_ended
        )
        SELECT ARRAY_AGG(node) FROM walk WHERE the_has_ended
    )"""

    summing_template = "(SELECT SUM(the_entry) FROM UNNEST(the_places) AS place)"
    composing_template = "NORMALIZE(the_text)"
    is_match_template = "the_text ~ the_pattern"
    matching_template = "ARRAY(SELECT found[1] FROM REGEXP_MATCHES(the_text, the_pattern, 'g') AS found)"
    spelling_out_template = "STRING_TO_ARRAY(' ' || ARRAY_TO_STRING(the_tokens, '  ') || ' ', NULL)"
    distinct_template = "ARRAY(SELECT DISTINCT item FROM UNNEST(the_vector) AS item)"

    def identity_of(self, name: str) -> bytes:
        return name.encode()[: self.longest_name].decode(errors="ignore").encode()

    def as_double(self, constants: Sql) -> Sql:
        return cast(constants, self.double_type)

    def text(self, value: str) -> Sql:
        """What a backslash means in a plain string depends on the server's settings. In an E string it does not."""
        if "\\" not in value:
            return string(value)
        escaped = value.replace("\\", "\\\\").replace("'", "''").replace("\n", "\\n")
        return exp.Var(this=f"E'{escaped}'")

    def array(self, values: Array) -> Sql:
        item_type = self.double_type if values.dtype.kind == "f" else "INTEGER"
        return cast(string(self.spelt(values, "{}")), f"{item_type}[]")

    def exp(self, value: Sql) -> Sql:
        return when(below(value, integer(_LEAST_LOG)), integer(0), call("EXP", value))

    def bounded(self, value: Sql, scale: float, farthest: float) -> Sql:
        size = call("ABS", value)
        negligible, far = self._roughly(scale * 1e-30), self._roughly(min(farthest, 1e300))
        branches = [
            (below(size, negligible), integer(0)),
            (below(far, size), times(call("SIGN", value), far)),
        ]
        return case(branches, value)

    def _roughly(self, value: float) -> Sql:
        return self.number(float(f"{value:.0e}"))

    def find_number(self, number: Sql, found: Mapping[float, int]) -> Sql:
        position = call("ARRAY_POSITION", self.array(np.array([*found])), number)
        return self.entry(np.array([*found.values()]), minus(position, integer(1)))

    def find_text(self, text: Sql, found: Mapping[str, int]) -> Sql:
        if len(found) <= _FEW_BRANCHES:
            return super().find_text(text, found)
        table = cast(self.text(json.dumps(found, ensure_ascii=False)), "JSONB")
        return cast(call("JSONB_EXTRACT_PATH_TEXT", table, text), "INTEGER")

    def edges_up_to(self, edges: Array, value: Sql) -> Sql:
        return call("WIDTH_BUCKET", value, self.array(edges))

    def escape(self, point: int) -> str:
        return f"\\u{point:04X}" if point <= 0xFFFF else f"\\U{point:08X}"

    def find_runs(self, items: Sql, length: int, separator: str, found: Mapping[str, int]) -> Sql:
        """Copies of the vector, each shifted by one more, are read side by side. Indexing would be quadratic."""
        names = [f"item{offset}" for offset in range(length)]
        copies = ", ".join(f"the_items[{offset + 1}:]" for offset in range(length))
        run = self.fill(f"({' || the_separator || '.join(names)})", separator=string(separator))
        return self.fill(
            f"ARRAY(SELECT the_result FROM UNNEST({copies}) AS run({', '.join(names)}))",
            result=self.find_text(run, found),
            items=items,
        )

    def _select_rows(self, matrix: Array, names: Sequence[str]) -> Sql:
        row = exp.Bracket(this=exp.column("m"), expressions=[exp.column("i")], offset=1)
        entries = [named(self.item(row, integer(position)), name) for position, name in enumerate(names)]
        select = self.fill(
            "SELECT 1 FROM (SELECT the_matrix AS m OFFSET 0) AS given CROSS JOIN GENERATE_SUBSCRIPTS(m, 1) AS i",
            matrix=self.array(matrix),
        )
        return select.select(*entries, append=False, copy=False)

    def _select_step(self, select_list: list[Sql]) -> Sql:
        """The OFFSET stops the planner from pasting each value's formula into every place that reads it."""
        return exp.Select(expressions=select_list).offset(0, copy=False)

    def query(self, table: Sql, steps: Steps, values: Sequence[Sql], results: Results) -> Sql:
        """The results are taken as the first of many copies, of which no more are ever made.

        The planner then counts only a sliver of their cost. At their full cost it would compile every formula to
        machine code (JIT), which takes many times longer than scoring the rows.
        """
        tables = self._step_tables(steps, values)
        copies = named(
            call("GENERATE_SERIES", integer(1), integer(_IMAGINARY_COPIES)), "copy_to_keep_jit_off"
        )
        row = (
            exp.Select(expressions=[*values, copies]).from_(tables[-1].alias, copy=False).limit(1, copy=False)
        )
        alias = exp.TableAlias(this=exp.to_identifier("scored"))
        scored = exp.Lateral(this=with_tables(row, tables).subquery(copy=False), alias=alias)
        return self._beside_source(
            table, scored, results([exp.column(value.name, "scored") for value in values])
        )
