"""The columns that a model was fitted on, how it reads them, and matching new data to them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any, NamedTuple

import pandas as pd

from posteriori.data.files import SUFFIXES, is_numbered_name, numbered_name
from posteriori.data.parsing.conventions import NO_CONVENTIONS, Conventions
from posteriori.data.sources.opening import open_source
from posteriori.data.sources.source import Request, Source
from posteriori.data.sources.table import Table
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
    conventions: Conventions = NO_CONVENTIONS

    def open(self, data: Any, request: Request, model: str) -> Source:
        """New rows, under this schema's names and read by its conventions."""
        if isinstance(data, pd.Series) and self.named and set(request.columns) <= set(data.index):
            data = data.to_dict()
        self.refuse_lone_text(data)
        source = open_source(data, documents=self.documents, expected=self.names)
        return self.conform(source, request, model, source.names)

    def refuse_lone_text(self, data: object) -> None:
        if self.documents and isinstance(data, str) and not data.lower().endswith(SUFFIXES):
            raise DataError("A string is taken for the name of a file. To give one text, put it in a list.")

    def conform(self, source: Source, request: Request, model: str, offered: Names) -> Source:
        """As ``open``, for a source whose predictors are ``offered``."""
        if offered != self.names:
            source = self._matched(source, request.columns, model, offered)
        source = source.remembering(self.conventions)
        return source.parsed(request) if isinstance(source, Table) else source

    def _matched(self, source: Source, used: Names, model: str, offered: Names) -> Source:
        """Columns match by name, or by position if one side has none. As in scikit-learn, numbers are no names."""
        has_same_width = len(offered) == len(self.names)
        lacks_names = _are_numbers(self.names)
        if source.named and _are_numbers(offered) and all(map(is_numbered_name, self.names)):
            # Both sides had no header. pandas counts such columns from 0, and our reader from 1.
            as_in_file: dict[Name, Name] = {number: numbered_name(int(number)) for number in offered}
            if set(self.names) <= set(as_in_file.values()):
                return source.renamed(tuple(as_in_file.get(name, name) for name in source.names))
            lacks_names = True
        if source.named and self.named and not (has_same_width and lacks_names):
            return source.having(used)
        if not has_same_width:
            if source.named and set(self.names) <= set(offered):
                return source
            columns = f" They are {listing(self.names)}." if self.named else ""
            raise DataError(
                f"X has {len(offered)} features, but {model} is expecting {len(self.names)} features as input.{columns}"
            )
        if self.documents and source.named and self.names[0] in offered:
            return source
        if offered is source.names:
            return source.renamed(self.names)
        our_names = dict(zip(offered, self.names, strict=True))
        return source.renamed(tuple(our_names.get(name, name) for name in source.names))

    def extended(self, found: "Schema", planned: Names) -> "Schema":
        """With what has since been found out about the ``planned`` columns."""
        still_left_out = {name: reason for name, reason in self.left_out.items() if name not in planned}
        still_empty = [name for name in self.empty_columns if name not in planned]
        return replace(
            self,
            kinds={**self.kinds, **found.kinds},
            left_out={**still_left_out, **found.left_out},
            undecided=(*self.undecided, *found.undecided),
            empty_columns=(*still_empty, *found.empty_columns),
            conventions=self.conventions.extended(found.conventions),
        )

    def remembering(self, source: Source, request: Request) -> "Schema":
        """With any marks that an update was given, and its conventions for the columns that had none."""
        # A table was parsed when it was opened, and holds the result.
        found = source.conventions if isinstance(source, Table) else source.conventions_for(request)
        extended = self.conventions.extended(found)
        return self if extended is self.conventions else replace(self, conventions=extended)

    def merge(self, other: "Schema") -> "Schema":
        if self.names != other.names and (unshared := set(self.names) ^ set(other.names)):
            raise DataError(f"The models cannot be merged: only one of them has column {listing(unshared)}.")
        self._check_same_kinds(other)
        # A column that is only empty on one side takes its values from the other.
        empty = tuple(name for name in self.empty_columns if name in other.empty_columns)
        left_out = {
            name: reason
            for side in (self, other)
            for name, reason in side.left_out.items()
            if name not in side.empty_columns or name in empty
        }
        return replace(
            self,
            kinds={**other.kinds, **self.kinds},
            left_out=left_out,
            empty_columns=empty,
            conventions=self.conventions.extended(other.conventions),
        )

    def _check_same_kinds(self, other: "Schema") -> None:
        for name in (self.kinds.keys() | other.kinds.keys()) - {*self.left_out, *other.left_out}:
            kinds = {side.kinds.get(name, Kind.NUMBER).value for side in (self, other)}
            if len(kinds) > 1:
                raise DataError(
                    f"The models cannot be merged: column {name!r} holds {' and '.join(sorted(kinds))} values."
                )


def _are_numbers(names: Names) -> bool:
    return all(isinstance(name, Integral) for name in names)


class Plan(NamedTuple):
    """How each column is read, and which family models it."""

    schema: Schema
    blocks: Sequence[Block]
