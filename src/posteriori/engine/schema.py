"""The columns that a model was fitted on, and matching new data to them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import pandas as pd

from posteriori.data.files import SUFFIXES
from posteriori.data.parsing.columns import holds_integers, holds_times
from posteriori.data.sources.frame import Frame
from posteriori.data.sources.opening import open_source
from posteriori.data.sources.source import Source
from posteriori.families.family import Block
from posteriori.runtime.errors import DataError, listing
from posteriori.runtime.kinds import Kind
from posteriori.runtime.records import Name, Names, Record


class Schema(Record):
    names: Names  # the predictors as they were given, including those left out
    named: bool
    documents: bool
    kinds: Mapping[Name, Kind]  # of the columns that do not hold numbers
    left_out: Mapping[Name, str]
    target: Name | None
    weight: Name | None
    undecided: Names = ()  # strings that passed for categories in too few rows to be sure
    empty_columns: Names = ()  # left out only until an update brings a value

    def open(self, data: Any, used: Names, model: str) -> Source:
        """New rows, under this schema's names."""
        if isinstance(data, pd.Series) and self.named and set(used) <= set(data.index):
            data = data.to_dict()
        elif self.documents and isinstance(data, str) and not data.lower().endswith(SUFFIXES):
            raise DataError("A string is taken for the name of a file. To give one text, put it in a list.")
        return self.conform(open_source(data, documents=self.documents), used, model)

    def conform(self, source: Source, used: Names, model: str, offered: Names | None = None) -> Source:
        """The source with this schema's names. Columns match by name, or by position if one side has none."""
        source = self._matched(source, used, model, source.names if offered is None else offered)
        if isinstance(source, Frame):
            self._check_times(source, used)
        return source

    def _matched(self, source: Source, used: Names, model: str, offered: Names) -> Source:
        if offered == self.names:
            return source
        if source.named and (self.named or set(self.names) <= set(offered)):
            return source.having(used)
        if len(offered) != len(self.names):
            columns = f" They are {listing(self.names)}." if self.named else ""
            raise DataError(
                f"X has {len(offered)} features, but {model} is expecting {len(self.names)} features as input.{columns}"
            )
        if offered is source.names:
            return source.renamed(self.names)
        own = dict(zip(offered, self.names, strict=True))
        return source.renamed(tuple(own.get(name, name) for name in source.names))

    def _check_times(self, frame: Frame, used: Names) -> None:
        """Days, seconds and nanoseconds all pass for numbers, so dates and numbers must not be exchanged."""
        for name in used:
            kind, column = self.kinds.get(name, Kind.NUMBER), frame.column(name)
            if (kind is Kind.NUMBER and holds_times(column)) or (
                kind is Kind.DATE and holds_integers(column)
            ):
                given = "dates" if kind is Kind.NUMBER else "numbers"
                raise DataError(
                    f"Column {name!r} holds {given}, but the model was fitted on {kind}s. Convert it."
                )

    def extended(self, found: "Schema", planned: Names) -> "Schema":
        """With what has since been found out about some columns."""
        left_out = {name: why for name, why in self.left_out.items() if name not in planned} | {
            **found.left_out
        }
        kinds, undecided = {**self.kinds, **found.kinds}, (*self.undecided, *found.undecided)
        empty = (*(name for name in self.empty_columns if name not in planned), *found.empty_columns)
        return replace(self, kinds=kinds, left_out=left_out, undecided=undecided, empty_columns=empty)

    def merge(self, other: "Schema") -> "Schema":
        if self.names != other.names and (unshared := set(self.names) ^ set(other.names)):
            raise DataError(f"The models cannot be merged: only one of them has column {listing(unshared)}.")
        left_out = {
            name: reason
            for side, opposite in ((self, other), (other, self))
            for name, reason in side.left_out.items()
            if name not in side.empty_columns or name in opposite.empty_columns
        }
        for name in (self.kinds.keys() | other.kinds.keys()) - {*self.left_out, *other.left_out}:
            if len(kinds := {side.kinds.get(name, Kind.NUMBER).value for side in (self, other)}) > 1:
                raise DataError(
                    f"The models cannot be merged: column {name!r} holds {' and '.join(sorted(kinds))} values."
                )
        empty = tuple(name for name in self.empty_columns if name in other.empty_columns)
        return replace(self, kinds={**other.kinds, **self.kinds}, left_out=left_out, empty_columns=empty)


class Plan(NamedTuple):
    """How each column is read, and which family models it."""

    schema: Schema
    blocks: Sequence[Block]
