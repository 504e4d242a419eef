"""DuckDB works on whole columns, and would turn a subquery into a join. So its loops are list functions."""

import hashlib
from collections.abc import Mapping, Sequence

import numpy as np
from sqlglot import exp

from posteriori.export.arithmetic.characters import re2_escape
from posteriori.export.sql.dialect import Results
from posteriori.export.sql.steps import SOURCE, Steps
from posteriori.export.sql.syntax import (
    Sql,
    call,
    cast,
    common_table,
    integer,
    minus,
    named,
    string,
    with_tables,
)
from posteriori.export.sql.text_dialect import TextDialect
from posteriori.runtime.records import Array

_FEW_KEYS = 500  # searching through so many takes as long as hashing one
_KEYS_A_BUCKET = 8


class DuckDB(TextDialect):
    name = "duckdb"
    double_type = "DOUBLE"

    is_text_template = "TYPEOF(the_column) = 'VARCHAR' OR TYPEOF(the_column) LIKE 'ENUM%'"
    number_template = "NULLIF(CAST(the_column AS DOUBLE), 'NaN')"

    seconds_template = """
        CASE
          WHEN TYPEOF(the_column) = 'TIMESTAMP WITH TIME ZONE' THEN EPOCH(TRY_CAST(the_column AS TIMESTAMPTZ))
          WHEN TYPEOF(the_column) = 'DATE' OR TYPEOF(the_column) LIKE 'TIMESTAMP%'
          THEN EPOCH(TRY_CAST(the_column AS TIMESTAMP))
          WHEN TYPEOF(the_column) LIKE 'TIME%' THEN EPOCH(TRY_CAST(the_column AS TIME))
          WHEN TYPEOF(the_column) = 'INTERVAL' THEN EPOCH(TRY_CAST(the_column AS INTERVAL))
          WHEN the_column IS NOT NULL THEN CAST('Infinity' AS DOUBLE)
        END
    """

    iso_seconds_template = """
        CASE
          WHEN REGEXP_MATCHES(the_text, '^[0-9]+:[0-9:.]+$') THEN EPOCH(CAST(the_text AS INTERVAL))
          WHEN NOT REGEXP_MATCHES(the_text, '^[0-9]{4}-') THEN CAST('Infinity' AS DOUBLE)
          WHEN REGEXP_MATCHES(the_text, ':.*[-+Z]') THEN EPOCH(CAST(the_text AS TIMESTAMPTZ))
          WHEN REGEXP_MATCHES(the_text, '(?i)-[a-z]|[ap]m$') THEN EPOCH(STRPTIME(the_text, [
            '%Y-%b-%d', '%Y-%b-%d %H:%M', '%Y-%b-%d %H:%M:%S', '%Y-%m-%d %I:%M %p', '%Y-%m-%d %I:%M:%S %p'
          ]))
          ELSE EPOCH(CAST(the_text AS TIMESTAMP))
        END
    """

    code_template = """
        CASE
          WHEN TYPEOF(the_column) IN ('DOUBLE', 'FLOAT') OR TYPEOF(the_column) LIKE 'DECIMAL%'
          THEN REGEXP_REPLACE(NULLIF(CAST(the_column AS TEXT), 'nan'), '[.]0*$|([.][0-9]*[1-9])0+$', '\\1')
          ELSE CAST(the_column AS TEXT)
        END
    """

    # The matrix is the missing dimensions' block of the precision, bordered by their pulls. Each turn of the
    # reduction eliminates its first row and column, until only the corner is left.
    elimination_template = """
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
    sweeping_template = """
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

    walking_template = """
        [
          LIST_REDUCE(
            LIST_RESIZE([root], the_depth + 1),
            LAMBDA node, unused: CASE WHEN the_has_ended THEN node ELSE the_next_node END
          )
          FOR root IN the_roots
        ]
    """

    summing_template = "LIST_SUM([the_entry FOR place IN the_places])"
    composing_template = "NFC_NORMALIZE(the_text)"
    is_match_template = "REGEXP_MATCHES(the_text, the_pattern)"
    matching_template = "REGEXP_EXTRACT_ALL(the_text, the_pattern)"
    spelling_out_template = "STRING_SPLIT(' ' || ARRAY_TO_STRING(the_tokens, '  ') || ' ', '')"
    distinct_template = "LIST_DISTINCT(the_vector)"

    _hashing_template = """
        [
          the_results[bucket][LIST_POSITION(the_keys[bucket], the_text)]
          FOR bucket IN [CAST('0x' || SUBSTR(MD5(the_text), 1, 8) AS BIGINT) % the_bucket_count + 1]
        ][1]
    """

    def _double_literal(self, spelling: str) -> str:
        """Without an exponent it would be a DECIMAL, which does not always convert to the nearest double."""
        return spelling if "e" in spelling else f"{spelling}e0"

    def array(self, values: Array) -> Sql:
        item_type = "DOUBLE" if values.dtype.kind == "f" else "INTEGER"
        return cast(string(self.spelt(values)), item_type + "[]" * values.ndim)

    def least_squared_length(self, matrices: Array, point: Sequence[Sql]) -> Sql:
        return self.fill(
            "LIST_MIN([LIST_SUM([POWER(LIST_DOT_PRODUCT(r, the_point), 2) FOR r IN m]) FOR m IN the_matrices])",
            point=self.vector([integer(1), *point]),
            matrices=self.array(matrices),
        )

    def find_number(self, number: Sql, found: Mapping[float, int]) -> Sql:
        position = call("LIST_POSITION", self.array(np.array([*found])), number)
        return self.entry(np.array([*found.values()]), minus(position, integer(1)))

    def find_text(self, text: Sql, found: Mapping[str, int]) -> Sql:
        """A join would shuffle the rows, and a MAP is searched key by key. So a long table is hashed by hand."""
        if len(found) <= _FEW_KEYS:
            position = call("LIST_POSITION", self.vector([*map(string, found)]), text)
            return self.entry(np.array([*found.values()]), minus(position, integer(1)))

        buckets: list[dict[str, int]] = [{} for _ in range(len(found) // _KEYS_A_BUCKET)]
        for key, result in found.items():
            digest = hashlib.md5(key.encode(), usedforsecurity=False).hexdigest()
            buckets[int(digest[:8], 16) % len(buckets)][key] = result
        keys = ",\n".join(f"[{', '.join(map(_quoted, bucket))}]" for bucket in buckets)
        return self.fill(
            self._hashing_template,
            text=text,
            bucket_count=integer(len(buckets)),
            keys=cast(string(f"[{keys}]"), "TEXT[][]"),
            results=cast(string(str([[*bucket.values()] for bucket in buckets])), "INTEGER[][]"),
        )

    def edges_up_to(self, edges: Array, value: Sql) -> Sql:
        template = "LENGTH(LIST_FILTER(the_edges, LAMBDA edge: edge <= the_value))"
        return self.fill(template, edges=self.array(edges), value=value)

    def escape(self, point: int) -> str:
        return re2_escape(point)

    def find_runs(self, items: Sql, length: int, separator: str, found: Mapping[str, int]) -> Sql:
        run = " || the_separator || ".join(f"the_items[i + {offset}]" for offset in range(length))
        return self.fill(
            "[the_result FOR i IN RANGE(1, LENGTH(the_items) + 1)]",
            result=self.find_text(self.fill(f"({run})", items=items, separator=string(separator)), found),
            items=items,
        )

    def _select_step(self, select_list: list[Sql]) -> Sql:
        return exp.Select(expressions=[exp.column(SOURCE), *select_list])

    def query(self, table: Sql, steps: Steps, values: Sequence[Sql], results: Results) -> Sql:
        # As one struct, the table's columns cannot clash with the names of the steps' values.
        packed = exp.Select(expressions=[named(exp.Var(this="STRUCT_PACK(*COLUMNS(*))"), SOURCE)])
        rows = common_table("step_0_rows", packed.from_(table, copy=False))
        tables = [rows, *self._step_tables(steps, values, rows.alias)]
        select = exp.Select(expressions=[call("UNNEST", exp.column(SOURCE)), *results(values)])
        return with_tables(select.from_(tables[-1].alias, copy=False), tables)


def _quoted(item: str) -> str:
    """As it is written in a string that is cast to a list."""
    escaped = item.replace("\\", "\\\\").replace('"', '\\"')
    return f'"{escaped}"'
