"""The facts about a fitted model: its tables, its families and what it left out."""

from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

import pandas as pd

from posteriori.auto.terms.weighted import Weighted
from posteriori.engine.fitted import FittedModel
from posteriori.runtime.records import Name

_MOST_TABLES = 30


class Tables(Mapping[Name, pd.DataFrame]):
    """For each column, its fitted parameters with one row for each class. Frames are made when asked for."""

    def __init__(self, fit: FittedModel) -> None:
        self._classes = pd.Index(fit.statistics.classes, name="class")
        found = {table.column: table for table in fit.parameters()}
        self._parameters = {name: found[name] for name in fit.schema.names if name in found}

    def __getitem__(self, column: Name) -> pd.DataFrame:
        _, labels, values = self._parameters[column]
        return pd.DataFrame(values, self._classes, list(labels))

    def __iter__(self) -> Iterator[Name]:
        return iter(self._parameters)

    def __len__(self) -> int:
        return len(self._parameters)

    def __repr__(self) -> str:
        return repr(dict(islice(self.items(), _MOST_TABLES)))


def families(fit: FittedModel) -> dict[Name, Any]:
    """Each column's family, or the reason that it is left out."""
    chosen: dict[Name, Any] = dict.fromkeys(fit.schema.names)
    for block in fit.statistics.blocks:
        chosen |= block.family.by_column(block.columns)
    return chosen | {name: f"left out: {reason}" for name, reason in fit.left_out.items()}


def family_text(family: Any) -> str:
    """AutoBayes's families are not ones that a user can ask for, so their names would say nothing."""
    return f"weighted {family.heading}" if isinstance(family, Weighted) else " ".join(repr(family).split())
