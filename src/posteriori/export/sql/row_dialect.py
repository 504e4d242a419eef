"""What PostgreSQL and SQLite share: they run the steps as a subquery for each row, and keep matrices in tables."""

from abc import abstractmethod
from collections.abc import Sequence

import numpy as np
from sqlglot import exp

from posteriori.export.sql.dialect import Dialect
from posteriori.export.sql.steps import SOURCE
from posteriori.export.sql.syntax import Sql, call, common_table, named, squared, times, total, with_tables
from posteriori.runtime.records import Array


class RowDialect(Dialect):
    @abstractmethod
    def _select_rows(self, matrix: Array, names: Sequence[str]) -> Sql:
        """A SELECT of the matrix, with these names for its columns."""

    def _new_table(self, title: str, select: Sql) -> str:
        """Have some constants worked out once for the whole query. Returns the name of their table."""
        name = f"posteriori_{title}_{len(self.tables) + 1}"
        self.tables.append(common_table(name, select, materialized=True))
        return name

    def least_squared_length(self, matrices: Array, point: Sequence[Sql]) -> Sql:
        count, height, width = matrices.shape
        self.require_room(width + 1)
        names = [f"c{position}" for position in range(width)]
        numbered_rows = np.column_stack([np.repeat(np.arange(count), height), matrices.reshape(-1, width)])
        table = self._new_table("matrices", self._select_rows(numbered_rows, ["matrix", *names]))

        constant, *slopes = map(exp.column, names)
        square = squared(total([constant, *map(times, slopes, point)]))
        if count == 1:
            return exp.Subquery(this=exp.Select(expressions=[call("SUM", square)]).from_(table, copy=False))
        squares = self._select_step([exp.column("matrix"), named(square, "square")]).from_(table, copy=False)
        lengths = exp.select("SUM(square) AS length").from_(
            squares.subquery("squares", copy=False), copy=False
        )
        by_matrix = lengths.group_by("matrix", copy=False).subquery("lengths", copy=False)
        return exp.Subquery(this=exp.select("MIN(length)").from_(by_matrix, copy=False))

    def _beside_source(self, table: Sql, scored: Sql, results: list[Sql]) -> Sql:
        """Each row of the table, joined to the one row that ``scored`` gives for it."""
        source_columns = exp.Column(this=exp.Star(), table=exp.to_identifier(SOURCE))
        select = exp.Select(expressions=[source_columns, *results])
        select.from_(exp.alias_(table, SOURCE, table=True), copy=False)
        select.append("joins", exp.Join(this=scored, kind="CROSS"))
        return with_tables(select, self.tables)
