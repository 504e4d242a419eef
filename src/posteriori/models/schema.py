"""The columns that a model was fitted on, and matching new data to them."""

from collections.abc import Mapping
from dataclasses import replace

from posteriori.data.source import Source
from posteriori.runtime.errors import DataError, listing
from posteriori.runtime.kinds import Kind
from posteriori.runtime.records import Name, Names, Record

BLANK = "it is blank in every row"


class Schema(Record):
    names: Names  # the predictors as they were given, including those left out
    named: bool
    documents: bool
    kinds: Mapping[Name, Kind]  # of the columns that do not hold numbers
    left_out: Mapping[Name, str]
    target: Name | None
    weight: Name | None

    def conform(self, source: Source, used: Names, model: str, offered: Names | None = None) -> Source:
        """The source with this schema's names. Columns match by name, or by position if one side has none."""
        offered = source.names if offered is None else offered
        if offered == self.names:
            return source
        if source.named and (self.named or set(self.names) <= set(offered)):
            source.require(used)
            return source
        if len(offered) != len(self.names):
            columns = f" They are {listing(self.names)}." if self.named else ""
            raise DataError(
                f"X has {len(offered)} features, but {model} is expecting {len(self.names)} features as input.{columns}"
            )
        if offered is source.names:
            return source.renamed(self.names)
        own = dict(zip(offered, self.names, strict=True))
        return source.renamed(tuple(own.get(name, name) for name in source.names))

    def merge(self, other: "Schema") -> "Schema":
        if self.names != other.names and (unshared := set(self.names) ^ set(other.names)):
            raise DataError(f"The models cannot be merged: only one of them has column {listing(unshared)}.")
        left_out = {
            name: reason
            for side, opposite in ((self, other), (other, self))
            for name, reason in side.left_out.items()
            if reason != BLANK or opposite.left_out.get(name) == BLANK
        }
        for name in (self.kinds.keys() | other.kinds.keys()) - {*self.left_out, *other.left_out}:
            if len(kinds := {side.kinds.get(name, Kind.NUMBER).value for side in (self, other)}) > 1:
                raise DataError(
                    f"The models cannot be merged: column {name!r} holds {' and '.join(sorted(kinds))} values."
                )
        return replace(self, kinds={**other.kinds, **self.kinds}, left_out=left_out)
