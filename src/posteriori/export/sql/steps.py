"""A computation on one row, as a chain of named steps. Each value is worked out once and then passed on."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from sqlglot import exp

from posteriori.export.sql.syntax import Sql, named

SOURCE = "source"  # under this name, every step can read the row of the user's table

_LONGEST_STEM = 40  # which leaves room for a number within PostgreSQL's 63 bytes


class Step(NamedTuple):
    name: str
    select_list: list[Sql]


class Steps:
    def __init__(self) -> None:
        self._steps: list[tuple[str, dict[str, Sql]]] = []
        self._names: set[str] = set()
        self._stem_counts: Counter[str] = Counter()

    def add(self, title: str, values: Iterable[tuple[str, Sql]]) -> list[Sql]:
        """Work out some values, each with a hint for its name. Returns the columns that hold them from now on."""
        by_name = {self._new_name(hint): value for hint, value in values}
        self._steps.append((title, by_name))
        return [exp.Column(this=exp.Identifier(this=name, quoted=False)) for name in by_name]

    def add_one(self, hint: str, value: Sql) -> Sql:
        (column,) = self.add(hint, [(hint, value)])
        return column

    def _new_name(self, hint: str) -> str:
        """Every name ends in a number, so that none is a keyword or a name that a dialect's templates use."""
        stem = re.sub("[^a-z0-9]+", "_", hint.lower())[:_LONGEST_STEM]
        self._stem_counts[stem] += 1
        name = f"{stem}_{self._stem_counts[stem]}"
        self._names.add(name)
        return name

    def leading_to(self, results: Iterable[Sql]) -> list[Step]:
        """The steps in order, each with only the values that the results still need."""
        needed = self._read_by(results)
        backwards = []
        for title, by_name in reversed(self._steps):
            worked_out = {name: value for name, value in by_name.items() if name in needed}
            if not worked_out:
                continue
            passed_on = [name for name in needed if name not in worked_out]
            formulas = [named(value, name) for name, value in worked_out.items()]
            backwards.append((title, [*map(exp.column, passed_on), *formulas]))
            needed = dict.fromkeys(passed_on) | self._read_by(worked_out.values())
        numbered = enumerate(reversed(backwards), 1)
        return [Step(f"step_{number}_{title}", select_list) for number, (title, select_list) in numbered]

    def _read_by(self, values: Iterable[Sql]) -> dict[str, None]:
        """The names of the earlier values that these read, as an ordered set."""
        columns = (column for value in values for column in value.find_all(exp.Column, bfs=False))
        return dict.fromkeys(
            column.name for column in columns if not column.table and column.name in self._names
        )
