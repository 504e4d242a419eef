"""The facts about a fitted model: its tables, its families and what it left out."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import Any

import pandas as pd

from posteriori.auto.terms.weighted import Weighted
from posteriori.engine.fitted import FittedModel
from posteriori.inspection.explanation.importance import text_columns
from posteriori.runtime.kinds import Kind
from posteriori.runtime.records import Name
from posteriori.scorecard.terms import WeightOfEvidence

_MOST_PRINTED = 30  # tables
_KIND_TEXTS = {Kind.STRING: "category", Kind.BOOLEAN: "category", Kind.DATE: "date"}


class Tables(Mapping[Name, pd.DataFrame]):
    """For each column, its fitted parameters with one row for each class. Frames are made when asked for.

    Where the parameters are evidence and there are two classes, the positive class's row has the whole log odds.
    """

    def __init__(self, model: FittedModel) -> None:
        self._classes = pd.Index(model.classes, name="class")
        found = {table.column: table for table in model.parameters()}
        self._parameters = {name: found[name] for name in model.schema.names if name in found}
        self._positive = model.decision.positive if len(model.classes) == 2 else None
        self._weighted = weighted_columns(model)

    def __getitem__(self, column: Name) -> pd.DataFrame:
        _, labels, values = self._parameters[column]
        if self._positive is not None and column in self._weighted:
            values = values - values[1 - self._positive]
        return pd.DataFrame(values, self._classes, list(labels))

    def __iter__(self) -> Iterator[Name]:
        return iter(self._parameters)

    def __len__(self) -> int:
        return len(self._parameters)

    def __repr__(self) -> str:
        return repr(dict(islice(self.items(), _MOST_PRINTED)))


def families(model: FittedModel) -> dict[Name, Any]:
    """Each column's family, or the reason that it is left out."""
    chosen: dict[Name, Any] = dict.fromkeys(model.schema.names)
    for block, summary in model.statistics.by_block():
        chosen |= block.family.by_column(block.columns) | block.family.delegates(summary)
    return chosen | {name: f"left out: {reason}" for name, reason in model.left_out.items()}


def weighted_columns(model: FittedModel) -> set[Name]:
    """The columns whose terms have learnt weights, so that their tables hold evidence and not a distribution."""
    blocks = [block for block in model.statistics.blocks if isinstance(block.family, Weighted)]
    return {name for block in blocks for name in block.columns}


def family_texts(model: FittedModel, names: Iterable[Name]) -> dict[Name, str]:
    """How some columns are modelled, in a few words each."""
    chosen, weighted, texts = families(model), weighted_columns(model), text_columns(model)

    def describe(name: Name) -> str:
        if name not in weighted and not isinstance(chosen[name], WeightOfEvidence):
            return " ".join(repr(chosen[name]).split())
        # Weighted families are not ones that a user can ask for, so their names would say nothing.
        return (
            "text" if name in texts else _KIND_TEXTS.get(model.schema.kinds.get(name, Kind.NUMBER), "number")
        )

    return {name: describe(name) for name in names}
