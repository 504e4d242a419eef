"""SQLite has neither arrays nor lateral joins. JSON stands in for both.

Its planner compares every constant with every other, so long lists of numbers are kept inside strings.
"""

import json
from collections.abc import Mapping, Sequence

from sqlglot import exp

from posteriori.export.arithmetic.characters import SPACES, respellings
from posteriori.export.sql.dialect import Results
from posteriori.export.sql.row_dialect import RowDialect
from posteriori.export.sql.steps import Steps
from posteriori.export.sql.syntax import (
    Sql,
    below,
    call,
    case,
    cast,
    chain,
    integer,
    named,
    plus,
    string,
    times,
    with_tables,
)
from posteriori.export.sql.written import CURRENCY_SIGNS, group_mark
from posteriori.runtime.records import Array

_FEW_ENTRIES = 12  # up to here, a CASE is quicker than parsing a number out of a string
_FEW_BRANCHES = 70  # up to here, it is quicker than a subquery


class SQLite(RowDialect):
    name = "sqlite"
    double_type = "REAL"
    infinity = "9e999"
    most_columns = 2000
    has_date_types = False
    greatest_function = "MAX"
    least_function = "MIN"
    search_function = "INSTR"

    is_text_template = "TYPEOF(the_column) = 'text'"

    number_template = """
        CASE
          WHEN CAST(the_column AS REAL) = the_column OR TYPEOF(the_column) = 'integer' THEN CAST(the_column AS REAL)
          WHEN NOT LOWER(TRIM(the_column)) IN ('', 'nan') THEN 9e999
        END
    """

    seconds_template = "CASE WHEN the_column IS NOT NULL THEN 9e999 END"  # a number could be in any unit

    # JULIANDAY knows a time zone only as +00:00.
    iso_seconds_template = """
        CASE
          WHEN the_text LIKE '____-__-__%' OR the_text LIKE '__:__%'
          THEN COALESCE(
            ROUND(86400000 * (
              JULIANDAY(CASE
                WHEN the_text GLOB '*:*[-+][0-9][0-9]' THEN the_text || ':00'
                WHEN the_text GLOB '*:*[-+][0-9][0-9][0-9][0-9]'
                THEN SUBSTR(the_text, 1, LENGTH(the_text) - 2) || ':' || SUBSTR(the_text, -2)
                ELSE the_text
              END)
              - JULIANDAY(CASE WHEN the_text LIKE '__:%' THEN '00:00' ELSE '1970-01-01' END)
            )) / 1000,
            9e999
          )
          WHEN the_text IS NOT NULL THEN 9e999
        END
    """

    code_template = """
        CASE TYPEOF(the_column) WHEN 'real' THEN PRINTF('%.15g', the_column) ELSE CAST(the_column AS TEXT) END
    """

    # The matrix is the missing dimensions' block of the precision, bordered by their pulls. Each turn of the
    # recursion eliminates its first row and column. JSON_GROUP_ARRAY alone would keep 15 digits of each number.
    elimination_template = """(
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

    sweeping_template = """(
        WITH RECURSIVE gone AS MATERIALIZED (
          SELECT key AS j, ROW_NUMBER() OVER (ORDER BY key) - 1 AS turn, COUNT(*) OVER () AS turns
          FROM JSON_EACH(the_point) WHERE value IS NULL
        ), swept(n, x) AS (
          SELECT 0, REPLACE(the_point, 'null', '0')
          UNION ALL
          SELECT n + 1, JSON_SET(x, '$[' || j || ']', JSON(PRINTF(
            '%!.17g', (SELECT SUM(e.value * the_slope) FROM JSON_EACH(x) AS e)
          )))
          FROM swept JOIN gone ON turn = n % turns WHERE n < the_sweeps * turns
        )
        SELECT x FROM swept ORDER BY n DESC LIMIT 1
    )"""

    walking_template = """(
        WITH RECURSIVE walk(node) AS (
          SELECT value FROM JSON_EACH(the_roots) UNION ALL SELECT the_next_node FROM walk WHERE NOT the_has_ended
        )
        SELECT JSON_GROUP_ARRAY(node) FROM walk WHERE the_has_ended
    )"""

    summing_template = "(SELECT SUM(the_entry) FROM (SELECT value AS place FROM JSON_EACH(the_places)))"

    _respelling_template = """(
        WITH RECURSIVE respelt(turn, spelling) AS (
          SELECT 0, the_text
          UNION ALL
          SELECT turn + 1, REPLACE(spelling, the_old ->> turn, the_new ->> turn) FROM respelt WHERE turn < the_count
        )
        SELECT spelling FROM respelt WHERE turn = the_count
    )"""

    def _double_literal(self, spelling: str) -> str:
        return f"{spelling}.0" if spelling.lstrip("-").isdigit() else spelling

    def _exact_spelling(self, value: float) -> str:
        """SQLite may misread the last bit of a number's shortest spelling, which would move a bin's edge."""
        return self.spelling(value) if value == round(value, 3) else f"{value:.17g}"

    def array(self, values: Array) -> Sql:
        return string(self.spelt(values))

    def bounded(self, value: Sql, scale: float, farthest: float) -> Sql:
        """JSON cannot hold infinity."""
        far = min(farthest, 1e300)
        return self.greatest(self.least(value, self.number(far)), self.number(-far))

    def swept(self, point: Sql, slopes: Array, sweeps: int) -> Sql:
        """The slopes are read as one flat table, since JSON would be parsed again for each of them."""
        position = self.fill(f"j * {len(slopes)} + e.key")
        slope = self.entry(slopes.ravel(), position)
        return self.fill(self.sweeping_template, point=point, slope=slope, sweeps=integer(sweeps))

    def vector(self, values: Sequence[Sql]) -> Sql:
        parts = [string("[")]
        for value in values:
            parts += [call("QUOTE", value), string(",")]
        parts[-1] = string("]")
        return call("LOWER", chain(exp.DPipe, parts))  # JSON spells NULL in lower case

    def item(self, vector: Sql, position: Sql) -> Sql:
        return call("JSON_EXTRACT", vector, chain(exp.DPipe, [string("$["), position, string("]")]))

    def entry(self, table: Array, position: Sql) -> Sql:
        """A long table is a blob of fields of one width, in which SUBSTR goes straight to its place."""
        if len(table) <= _FEW_ENTRIES:
            return case(
                ((integer(index), self.constant(value)) for index, value in enumerate(table)), of=position
            )
        spellings = [*map(self.spelling, table.tolist())]
        width = max(map(len, spellings)) + 1
        fields = cast(string("".join(spelling.ljust(width) for spelling in spellings)), "BLOB")
        start = plus(times(position, integer(width)), integer(1))
        return cast(
            call("SUBSTR", fields, start, integer(width)), "REAL" if table.dtype.kind == "f" else "INTEGER"
        )

    def find_number(self, number: Sql, found: Mapping[float, int]) -> Sql:
        keys = (exp.Literal(this=self._exact_spelling(key), is_string=False) for key in found)
        return self._find(number, [*zip(keys, map(integer, found.values()), strict=True)])

    def find_text(self, text: Sql, found: Mapping[str, int]) -> Sql:
        return self._find(text, [(string(key), integer(result)) for key, result in found.items()])

    def _find(self, value: Sql, pairs: list[tuple[Sql, Sql]]) -> Sql:
        if len(pairs) <= _FEW_BRANCHES:
            return case(pairs, of=value)
        rows = exp.Values(expressions=[exp.Tuple(expressions=list(pair)) for pair in pairs])
        table = self._new_table("levels", exp.select("*").from_(rows, copy=False))
        return self.fill(f"(SELECT column2 FROM {table} WHERE column1 = the_value)", value=value)

    def edges_up_to(self, edges: Array, value: Sql) -> Sql:
        spellings = [*map(self._exact_spelling, edges.tolist())]
        if len(edges) > _FEW_BRANCHES:
            template = "(SELECT COUNT(*) FROM JSON_EACH(the_edges) WHERE value <= the_value)"
            return self.fill(template, edges=string(f"[{', '.join(spellings)}]"), value=value)
        tests = (below(value, exp.Literal(this=edge, is_string=False)) for edge in spellings)
        return case(((test, integer(count)) for count, test in enumerate(tests)), integer(len(edges)))

    def written_number(self, text: Sql, decimal: str | None) -> Sql:
        point, group = decimal or ".", group_mark(decimal)
        plain = text
        for old, new in [*((sign, "") for sign in f"{group}%){CURRENCY_SIGNS}"), ("(", "-"), (point, ".")]:
            plain = call("REPLACE", plain, string(old), string(new))
        # A group mark that three digits do not follow may be a decimal mark after all.
        misplaced = ("[^0-9]", "[0-9][^0-9]", "[0-9][0-9][^0-9]", "[0-9][0-9][0-9][0-9]") if group else ()
        tests = "".join(f" AND NOT (the_text || ' ') GLOB '*{group}{after}*'" for after in misplaced)
        template = f"""(
            SELECT CASE
              WHEN CAST(plain AS REAL) = plain{tests}
              THEN CAST(plain AS REAL) / CASE WHEN INSTR(the_text, '%') > 0 THEN 100 ELSE 1 END
              ELSE 9e999
            END
            FROM (SELECT the_plain AS plain)
        )"""
        return self.fill(template, text=text, plain=plain)

    def as_iso_date(self, text: Sql, day_first: bool | None, first_year: int | None) -> Sql:
        """Without regular expressions, only the form of fixed width: 31/01/2024."""
        if day_first is None:
            return text
        template = """
            CASE
              WHEN the_text GLOB '[0-9][0-9][-/.][0-9][0-9][-/.][0-9][0-9][0-9][0-9]*'
              THEN SUBSTR(the_text, 7, 4) || '-' || SUBSTR(the_text, the_month, 2)
                || '-' || SUBSTR(the_text, the_day, 2) || SUBSTR(the_text, 11)
              ELSE the_text
            END
        """
        day, month = (1, 4) if day_first else (4, 1)
        return self.fill(template, text=text, day=integer(day), month=integer(month))

    def trimmed(self, text: Sql) -> Sql:
        return call("TRIM", text, exp.Var(this=f"CHAR({', '.join(str(ord(space)) for space in SPACES)})"))

    def lowered(self, text: Sql, alphabet: set[str]) -> Sql:
        """LOWER knows only A to Z, and nothing composes accents. The rest is done by replacing, pair by pair."""
        pairs = respellings(alphabet)
        if pairs:
            old, new = (string(json.dumps(side)) for side in zip(*pairs, strict=True))
            text = self.fill(
                self._respelling_template, text=text, old=old, new=new, count=integer(len(pairs))
            )
        return call("LOWER", text)

    def _select_rows(self, matrix: Array, names: Sequence[str]) -> Sql:
        row = exp.column("value")
        entries = [named(self.item(row, integer(position)), name) for position, name in enumerate(names)]
        return exp.Select(expressions=entries).from_(call("JSON_EACH", self.array(matrix)), copy=False)

    def _select_step(self, select_list: list[Sql]) -> Sql:
        """The OFFSET stops the planner from pasting each value's formula into every place that reads it."""
        return exp.Select(expressions=select_list).limit(-1, copy=False).offset(0, copy=False)

    def query(self, table: Sql, steps: Steps, values: Sequence[Sql], results: Results) -> Sql:
        """Only a function may read the row that it is joined to, so the results pass through JSON_EACH."""
        tables = self._step_tables(steps, values)
        packed = call("JSON_ARRAY", call("JSON", self.vector(values)))
        row = with_tables(exp.Select(expressions=[packed]).from_(tables[-1].alias, copy=False), tables)
        function = exp.Table(this=call("JSON_EACH", row.subquery(copy=False)))
        scored = exp.alias_(function, "scored", table=True, copy=False)
        unpacked = [self.item(exp.column("value", "scored"), integer(index)) for index in range(len(values))]
        return self._beside_source(table, scored, results(unpacked))
