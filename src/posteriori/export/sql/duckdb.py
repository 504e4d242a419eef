"""DuckDB works on whole columns, and would turn a subquery into a join. So loops are list functions."""

from collections.abc import Sequence

from sqlglot import exp

from posteriori.export.sql.engine import Engine, Results, common_table, days, with_tables
from posteriori.export.sql.steps import SOURCE, Steps
from posteriori.export.sql.syntax import Sql, call, cast, named, or_zero, string, whole
from posteriori.runtime.records import Array


class DuckDB(Engine):
    dialect, double = "duckdb", "DOUBLE"

    elimination = """
        [
          LIST_REDUCE(
            LIST_RESIZE(
              [
                LIST_APPEND(
                  [LIST_APPEND(LIST_SELECT(r, gone), LIST_DOT_PRODUCT(r, the_right))
                   FOR r IN LIST_SELECT(the_precision, gone)],
                  LIST_APPEND([LIST_DOT_PRODUCT(r, the_left) FOR r IN LIST_SELECT(the_precision, gone)], 0)
                )
              ],
              LENGTH(gone) + 1
            ),
            LAMBDA m, unused: [
              [
                m[i][j] - m[i][1] * (m[1][j] / m[1][1])
                - CASE WHEN i = j AND i = LENGTH(m) THEN LN(m[1][1]) / 2 ELSE 0 END
                FOR j IN RANGE(2, LENGTH(m) + 1)
              ]
              FOR i IN RANGE(2, LENGTH(m) + 1)
            ]
          )[1][1]
          FOR gone IN [[i FOR i IN RANGE(1, LENGTH(the_point) + 1) IF the_point[i] IS NULL]]
        ][1]
    """

    # The items of the reduced list must be of one type, so each place comes in a list of its own.
    sweeping = """
        LIST_REDUCE(
          LIST_PREPEND(
            [COALESCE(v, 0) FOR v IN the_point],
            REPEAT(
              [[CAST(j AS DOUBLE)] FOR j IN RANGE(1, LENGTH(the_point) + 1) IF the_point[j] IS NULL], the_sweeps
            )
          ),
          LAMBDA x, j: LIST_CONCAT(
            x[:CAST(j[1] AS INT) - 1], [LIST_DOT_PRODUCT(the_slopes[CAST(j[1] AS INT)], x)], x[CAST(j[1] AS INT) + 1:]
          )
        )
    """

    def _as_double(self, spelling: str) -> str:
        """Without an exponent it would be a DECIMAL, which does not always convert to the nearest double."""
        return spelling if "e" in spelling else f"{spelling}e0"

    def read_days(self, column: Sql) -> Sql:
        """Through text, since dates may be stored as that."""
        seconds = self.filled(
            """CASE WHEN TYPEOF(the_column) = 'INTERVAL' OR CAST(the_column AS TEXT) LIKE '__:%'
               THEN EPOCH(CAST(CAST(the_column AS TEXT) AS INTERVAL))
               WHEN REGEXP_MATCHES(CAST(the_column AS TEXT), ':.*[-+Z]')
               THEN EPOCH(CAST(CAST(the_column AS TEXT) AS TIMESTAMPTZ))
               ELSE EPOCH(CAST(NULLIF(CAST(the_column AS TEXT), '') AS TIMESTAMP)) END""",
            column=column,
        )
        return days(seconds)

    def read_code(self, column: Sql) -> Sql:
        return self.filled(
            """CASE WHEN TYPEOF(the_column) IN ('DOUBLE', 'FLOAT') OR TYPEOF(the_column) LIKE 'DECIMAL%'
               THEN PRINTF('%.15g', NULLIF(TRY_CAST(the_column AS DOUBLE), 'NaN')) ELSE CAST(the_column AS TEXT) END""",
            column=column,
        )

    def constants(self, values: Array) -> Sql:
        return cast(string(self.spelt(values)), "DOUBLE" + "[]" * values.ndim)

    def place(self, value: Sql, options: Sequence[Sql]) -> Sql:
        return or_zero(call("LIST_POSITION", self.vector(options), value))

    def edges_up_to(self, edges: Array, value: Sql) -> Sql:
        return self.filled(
            "LENGTH(LIST_FILTER(the_edges, LAMBDA edge: edge <= the_value))",
            edges=self.constants(edges),
            value=value,
        )

    def shortest(self, matrices: Array, point: Sequence[Sql]) -> Sql:
        return self.filled(
            "LIST_MIN([LIST_SUM([POWER(LIST_DOT_PRODUCT(r, the_point), 2) FOR r IN m]) FOR m IN the_matrices])",
            point=self.vector([whole(1), *point]),
            matrices=self.constants(matrices),
        )

    def _step(self, columns: list[Sql]) -> Sql:
        return exp.Select(expressions=[exp.column(SOURCE), *columns])

    def query(self, table: Sql, steps: Steps, values: Sequence[Sql], results: Results) -> Sql:
        # As one struct, the table's columns cannot clash with the names of the steps' values.
        packed = exp.Select(expressions=[named(exp.Var(this="STRUCT_PACK(*COLUMNS(*))"), SOURCE)])
        chain, last = self._chained(steps, values, "step_0_rows")
        select = exp.Select(expressions=[call("UNNEST", exp.column(SOURCE)), *results(values)])
        first = common_table("step_0_rows", packed.from_(table, copy=False))
        return with_tables(select.from_(last, copy=False), [first, *chain])
