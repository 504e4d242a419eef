"""The families that the user gives, and the columns that the user drops."""

from collections.abc import Mapping
from copy import copy
from typing import NamedTuple

from posteriori.data.formula import column_named_or_at
from posteriori.data.training import TrainingData
from posteriori.families.family import Family
from posteriori.runtime.errors import ParameterError
from posteriori.runtime.mentions import mention
from posteriori.runtime.records import Name, Names

DROP = "drop"


class Choice(NamedTuple):
    """A column's family. Columns with equal choices share a block."""

    family: Family
    group: Names | None = None  # the columns that are to have a block to themselves


def checked_family(family: object, role: str) -> Family:
    """A copy of the family, so that changing its settings later cannot alter a fitted model."""
    if not isinstance(family, Family):
        or_drop = f", or {DROP!r}" if role.startswith("columns") else ""
        raise ParameterError(
            f"{role} must be a family such as Gaussian() or Categorical(){or_drop}, not {family!r}."
        )
    family.check()
    return copy(family)


def declarations(columns: object, training: TrainingData) -> dict[Name, Choice | None]:
    """What the user chose for each column. None means that it is dropped."""
    if columns is None:
        return {}
    if not isinstance(columns, Mapping):
        raise ParameterError(f"columns must map column names to families, not {columns!r}.")
    declared: dict[Name, Choice | None] = {}
    features = training.features
    for key, family in columns.items():
        is_dropped = isinstance(family, str) and family == DROP
        keys = key if isinstance(key, tuple | range) and key not in features else [key]
        if is_dropped:
            keys = [key for key in keys if key not in training.excluded]
        names = tuple(
            column_named_or_at(key, features, f"a predictor in {mention('columns')}") for key in keys
        )
        choice = None
        if not is_dropped:
            family = checked_family(family, f"columns[{key!r}]")
            choice = Choice(family, names if family.joint and len(names) > 1 else None)
        for name in names:
            if name in declared:
                raise ParameterError(f"{mention('columns')} gives column {name!r} more than one family.")
            declared[name] = choice
    return declared
