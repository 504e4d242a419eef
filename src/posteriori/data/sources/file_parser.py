"""The parser, for the cells that the reader of one file delivers."""

from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from functools import cached_property
from typing import Any, NamedTuple, Self

import pyarrow as pa

from posteriori.data.files import reader as readers
from posteriori.data.files.reader import CellBatch, CellRequest, Reader
from posteriori.data.parsing import cells
from posteriori.data.parsing.conventions import Conventions, Overrides
from posteriori.data.parsing.inference import SAMPLE_ROWS, Guess
from posteriori.data.parsing.parser import Parser, Place
from posteriori.runtime.errors import DataError
from posteriori.runtime.kinds import Kind
from posteriori.runtime.records import Name, Names


class ParsedBatch(NamedTuple):
    """Consecutive rows of one file, with each column of the kind that was asked for."""

    table: pa.Table
    place: Place
    progress: float
    kept: pa.Table  # the columns that were asked for as written


class FileParser(Parser):
    """Reads a file, or a part of it with the conventions of the whole."""

    def __init__(self, reader: Reader, overrides: Overrides, remembered: Conventions) -> None:
        super().__init__(overrides, remembered)
        self.missing_marks = tuple(dict.fromkeys([*self.missing_marks, *reader.missing_marks]))
        # A reader that parses plain numbers itself must know the marks too.
        self.reader = self._part = copy(reader)
        self.reader.missing_marks = self.missing_marks
        self.names = reader.names
        self.present = set(reader.names)
        self.points_may_group = reader.points_may_group

    def of_part(self, part: Reader) -> Self:
        twin = copy(self)
        twin._part = part
        twin.forget_sample()
        return twin

    @cached_property
    def _first_batch(self) -> CellBatch | None:
        """Its progress is 1 if it is the whole file, and otherwise 0."""
        batches = self.reader.batches(CellRequest(self.names, readers.SAMPLE_BYTES))
        first = next(batches, None)
        if first is None:
            return None
        # A reader's own figure runs ahead when it unpacks a file.
        is_everything = first.progress >= 1 and next(batches, None) is None
        return first._replace(progress=float(is_everything))

    def forget_sample(self) -> None:
        """Keep memory flat however many files there are."""
        self.__dict__.pop("_first_batch", None)
        self.__dict__.pop("_glances", None)

    def at_hand(self, name: Name) -> cells.ArrowColumn:
        return pa.nulls(0) if self._first_batch is None else self._first_batch.table[name][:SAMPLE_ROWS]

    def scan(self, names: Names) -> Iterator[Mapping[Name, cells.ArrowColumn]]:
        first = self._first_batch
        if first is not None and first.progress >= 1:
            yield first.table
            return
        for batch in self.reader.batches(CellRequest(tuple(names), readers.CHUNK_BYTES)):
            yield batch.table

    def _declared_kind(self, name: Any) -> Kind | None:
        """A typed format may hold numbers or dates in a column of strings, as a frame may."""
        kind = self.reader.declared.get(name)
        may_spell_more = kind is Kind.STRING and self.reader.exact_text and name not in self.reader.categories
        return None if may_spell_more else kind

    def guesses(self, names: Names) -> dict[Name, Guess | None]:
        declared = {name: Guess(kind) for name in names if (kind := self._declared_kind(name))}
        return {**super().guesses([name for name in names if name not in declared]), **declared}

    def settle(self, kinds: Mapping[Any, Kind]) -> None:
        # Numbers that a format stores as such have no decimal mark to look for.
        for name, kind in kinds.items():
            if kind is Kind.NUMBER and self.reader.exact_text and self.reader.declared.get(name) is kind:
                self.decimal.setdefault(name, self.overrides.decimal)
        super().settle(kinds)

    def parsed_sample(self, kinds: Mapping[str, Kind]) -> ParsedBatch | None:
        self.settle(kinds)
        return None if self._first_batch is None else self._parsed(self._first_batch, kinds, ())

    def batches(self, kinds: Mapping[str, Kind], as_written: Sequence[str]) -> Iterator[ParsedBatch]:
        """Read the columns of ``kinds``, each as that kind, and those of ``as_written`` untouched."""
        self.settle(kinds)
        first = self.__dict__.get("_first_batch")
        self.forget_sample()
        is_read_already = first is not None and first.progress >= 1 and self._part is self.reader
        for batch in (
            [first] if first and is_read_already else self._part.batches(self._request(kinds, as_written))
        ):
            yield self._parsed(batch, kinds, as_written)

    def _request(self, kinds: Mapping[str, Kind], as_written: Sequence[str]) -> CellRequest:
        """The reader may itself parse the columns of numbers that share one decimal mark, which is faster."""
        presumed = None if self.points_may_group else "."
        marks = {
            name: self.decimal[name] or presumed
            for name, kind in kinds.items()
            if kind is Kind.NUMBER and name not in as_written
        }
        decimal = "," if "," in marks.values() else "."
        plain_numbers = {name for name, mark in marks.items() if mark == decimal}
        # With no column asked for, one must still be read to count the rows.
        names = list(dict.fromkeys([*kinds, *as_written])) or self.names[:1]
        return CellRequest(
            names, readers.CHUNK_BYTES, plain_numbers, decimal, plain_numbers & self.may_be_codes
        )

    def _parsed(self, batch: CellBatch, kinds: Mapping[str, Kind], as_written: Sequence[str]) -> ParsedBatch:
        def table_of(columns: Mapping[str, cells.ArrowColumn]) -> pa.Table:
            return pa.table(columns) if columns else batch.table.select([])  # which keeps the number of rows

        typed = {
            name: self._convert(name, batch.table[name], kind, batch.place) for name, kind in kinds.items()
        }
        kept = {name: cells.plain(batch.table[name]) for name in as_written}
        return ParsedBatch(table_of(typed), batch.place, batch.progress, table_of(kept))

    def _convert(self, name: str, column: cells.ArrowColumn, kind: Kind, place: Place) -> cells.ArrowColumn:
        stored = cells.kind_of(column.type)
        if kind is Kind.EMPTY:
            return pa.nulls(len(column))
        if kind is Kind.OTHER:
            return column
        if stored is Kind.OTHER:
            raise DataError(f"{self.reader.origin.name}: column {name!r} holds {column.type}, not a {kind}.")
        if stored is not Kind.STRING:
            column = cells.plain(self.without_missing_numbers(column) if stored is Kind.NUMBER else column)
            if pa.types.is_decimal(column.type) or (kind, stored) == (Kind.NUMBER, Kind.BOOLEAN):
                column = column.cast(pa.float64())
            if kind is cells.kind_of(column.type):
                return column
            column = column.cast(pa.string())
        if kind is not Kind.STRING:
            return self.typed(name, column, kind, place)
        if (
            self.reader.exact_text and not self.known.missing
        ):  # categories are trimmed later, as a frame's are
            return column.cast(pa.large_string()) if pa.types.is_string_view(column.type) else column
        return cells.trimmed(column, self.missing_marks)
