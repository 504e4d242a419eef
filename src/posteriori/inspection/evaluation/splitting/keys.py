"""Each row's time or group, which comes from a column or from values given beside the rows."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from posteriori.data.formula import column_named
from posteriori.data.labels import LabelledBatch
from posteriori.data.parsing import columns as cells
from posteriori.data.sources.frame import from_columns
from posteriori.data.sources.opening import is_dask
from posteriori.data.training import TrainingData
from posteriori.runtime.errors import DataError, ParameterError
from posteriori.runtime.kinds import Kind
from posteriori.runtime.mentions import mention
from posteriori.runtime.records import Array, Name

_SPARE_BITS = 11  # of a 64-bit hash, which a double cannot hold


@dataclass(frozen=True)
class RowKey:
    """What folds go by. ``column`` is None if the values travel beside the rows, under the role's name."""

    role: Literal["time", "groups"]
    column: Name | None
    is_date: bool = False

    def numbers(self, batch: LabelledBatch) -> Array:
        """The times, or for groups a number that looks random and is the same for a group in every batch."""
        if self.role == "time":
            numbers = np.asarray(cells.numbers_of(self._cells(batch)), np.float64)
        else:
            codes, groups = cells.factorize(self._cells(batch))
            numbers = np.append(_hashed(groups), np.nan)[codes]
        is_missing = ~np.isfinite(numbers)
        self._refuse_missing(batch, is_missing)
        return np.where(is_missing, 0, numbers)

    def values(self, batch: LabelledBatch) -> Array:
        """The times, or the groups as they are named."""
        if self.role == "time":
            return self.numbers(batch)
        codes, groups = cells.factorize(self._cells(batch))
        self._refuse_missing(batch, codes < 0)
        return groups[codes]

    def _cells(self, batch: LabelledBatch) -> cells.Column:
        table = batch.table
        if self.column is None:
            return table.side_arrays[self.role]
        return table.gather([self.column])[:, 0] if self.role == "time" else table.column(self.column)

    def _refuse_missing(self, batch: LabelledBatch, is_missing: Array) -> None:
        faulty = np.flatnonzero(is_missing & (batch.weights > 0))
        if len(faulty):
            where = "" if self.column is None else f" in column {self.column!r}"
            raise DataError(
                f"{mention(self.role)} needs a value for every row, but that of "
                f"{batch.table.place(int(faulty[0]))} is missing{where}. Fill it in, or remove the row."
            )


def _hashed(groups: Array) -> Array:
    if groups.dtype.kind in "fiubMm":  # one batch may hold as floats what another holds as integers
        groups = cells.numbers_of(groups).astype(np.float64) + 0.0
    else:
        groups = groups.astype(object)
    return (pd.util.hash_array(groups, categorize=False) >> np.uint64(_SPARE_BITS)).astype(np.float64)


def with_key(
    training: TrainingData, role: Literal["time", "groups"], given: Any
) -> tuple[TrainingData, RowKey]:
    """The same rows, whose every batch carries the key. A column of groups is no longer a predictor."""
    if isinstance(given, str | int):
        column = column_named(given, training.source.names, mention(role))
        if column == training.target:
            raise ParameterError(f"{mention(role)} cannot be the target, {column!r}.")
        kind = training.source.kind(column)
        training = replace(training, also_read={column: kind})
        if role == "groups":
            features = tuple(name for name in training.features if name != column)
            excluded = {**training.excluded, column: "it holds the groups"}
            training = replace(training, features=features, excluded=excluded)
    else:
        column = None
        kind = _kind_of(given)
        training = replace(training, side_arrays={**training.side_arrays, role: given})
    if role == "time" and kind not in (Kind.NUMBER, Kind.DATE):
        found = "these are" if column is None else f"column {column!r} holds"
        raise ParameterError(f"{mention('time')} must be dates or numbers, but {found} neither.")
    return training, RowKey(role, column, is_date=kind is Kind.DATE)


def _kind_of(values: Any) -> Kind:
    if is_dask(values):  # a look at the values would compute them
        return Kind.DATE if values.dtype.kind == "M" else Kind.NUMBER
    return from_columns({"values": values}).kind("values")
