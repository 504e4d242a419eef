"""A computation on one row, as a chain of named steps. Each value is worked out once and then passed on."""

import re
from collections.abc import Iterable, Iterator
from itertools import count

from sqlglot import exp

from posteriori.export.sql.syntax import Sql, named

SOURCE = "source"  # under this name, every step can read the row of the user's table


class Steps:
    def __init__(self) -> None:
        self._steps: list[tuple[str, dict[str, Sql]]] = []
        self._taken: set[str] = set()

    def add(self, title: str, values: Iterable[tuple[str, Sql]]) -> list[Sql]:
        """Work out some values, each with a hint for its name. Returns the columns that hold them from now on."""
        own = {self._new_name(hint): value for hint, value in values}
        self._steps.append((title, own))
        return [exp.Column(this=exp.Identifier(this=name, quoted=False)) for name in own]

    def _new_name(self, hint: str) -> str:
        """Hints start with a word of ours and an underscore, so that no name is a keyword."""
        stem = re.sub("[^a-z0-9]+", "_", hint.lower())[:40]
        name = next(name for at in count(1) if (name := stem + f"_{at}" * (at > 1)) not in self._taken)
        self._taken.add(name)
        return name

    def leading_to(self, results: Iterable[Sql]) -> Iterator[tuple[str, list[Sql]]]:
        """The name and the select list of each step, with only what the results still need."""
        needed, kept = self._read_by(results), []
        for title, own in reversed(self._steps):
            if new := {name: value for name, value in own.items() if name in needed}:
                passed = [name for name in needed if name not in new]
                kept.append((title, [*map(exp.column, passed), *map(named, new.values(), new)]))
                needed = dict.fromkeys(passed) | self._read_by(new.values())
        return ((f"step_{at}_{title}", columns) for at, (title, columns) in enumerate(reversed(kept), 1))

    def _read_by(self, values: Iterable[Sql]) -> dict[str, None]:
        columns = (column for value in values for column in value.find_all(exp.Column, bfs=False))
        return dict.fromkeys(own.name for own in columns if not own.table and own.name in self._taken)
