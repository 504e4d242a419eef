"""Files as a source: their readers deliver cells, and the parser makes columns of them."""

from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from contextvars import copy_context
from copy import copy
from functools import cached_property
from typing import Any, Self

import pyarrow as pa

from posteriori.data.files import Files
from posteriori.data.parsing.conventions import Conventions
from posteriori.data.parsing.inference import Guess
from posteriori.data.sources.file_parser import FileParser, ParsedBatch
from posteriori.data.sources.frame import from_arrow
from posteriori.data.sources.source import Request, Result, Source
from posteriori.data.sources.streams import cut_and_report
from posteriori.data.sources.table import Table
from posteriori.runtime.errors import DataError, listing
from posteriori.runtime.kinds import Kind
from posteriori.runtime.records import Name, Names
from posteriori.runtime.threads import parallel_map, thread_count


class FileSource(Source):
    """Files of any supported format, read with the kinds that the request asks for."""

    def __init__(self, files: Files) -> None:
        self.files = files
        self.names = files.names
        self.target = files.target
        self.weight = files.weight
        self.metas = files.metas
        self.declared_categories = files.declared_categories
        self._written: dict[Any, str] = {
            name: name for name in files.names
        }  # each name as the files spell it
        self._guesses: dict[str, Guess] = {}
        told = self.with_options(files.options)
        self.overrides, self.types = told.overrides, told.types

    def _like(self, **changes: Any) -> Self:
        twin = super()._like(**changes)
        twin.__dict__.pop("_parsers", None)
        twin._guesses = {}
        return twin

    def _respelt(self, names: Names) -> Self:
        return self._like(names=names, _written=dict(zip(names, self.files.names, strict=True)))

    @cached_property
    def _parsers(self) -> list[FileParser]:
        """One for each file, since each may have its own conventions."""
        remembered = self.conventions.renamed(self._written)
        parsers = [FileParser(reader, self.overrides, remembered) for reader in self.files.readers]
        for parser in parsers[1:]:
            parser.may_be_codes = parsers[0].may_be_codes
        return parsers

    def _spelling(self, name: Name) -> str:
        return self._written.get(name, name)  # type: ignore[arg-type]

    # How the cells are read

    def guesses(self, columns: Names) -> dict[Name, Guess]:
        """Each column is judged by the first file that has a value in it."""
        names = [self._written[name] for name in columns]
        found: dict[Any, Guess | None] = {name: Guess(Kind.EMPTY) for name in names}
        found |= {name: Guess(self.types[name]) for name in names if name in self.types}
        found |= {name: self._guesses[name] for name in names if name in self._guesses}
        unsettled = [name for name in names if name not in self.types and name not in self._guesses]
        for number, parser in enumerate(self._parsers):
            if not unsettled:
                break
            guesses = parser.guesses([name for name in unsettled if name in parser.present])
            found |= {name: guess for name, guess in guesses.items() if guess != Guess(Kind.EMPTY)}
            unsettled = [name for name in unsettled if found[name] in (None, Guess(Kind.EMPTY))]
            if number:
                parser.forget_sample()
        self._guesses |= {name: guess or Guess(Kind.STRING) for name, guess in found.items()}
        return {name: self._guesses[self._written[name]] for name in columns}

    def label_kind(self, name: Name) -> Kind:
        """Labels that are written as numbers or truth values are read as such, unless the file says otherwise."""
        written = self._written[name]
        kind = self.types.get(written) or self.files.readers[0].declared.get(written)
        if kind is None:
            kind = self.kind(name)
            return Kind.STRING if kind is Kind.DATE else kind
        return kind

    def conventions_for(self, request: Request) -> Conventions:
        parser = self._parsers[0]
        kinds = self._kinds(request)
        parser.settle({name: kind for name, kind in kinds.items() if name in parser.present})
        our_names: dict[Name, Name] = {written: name for name, written in self._written.items()}
        return self.conventions.extended(parser.conventions().renamed(our_names))

    def _kinds(self, request: Request) -> dict[str, Kind]:
        return {self._spelling(name): kind for name, kind in request.kind_of_each.items()}

    # Rows

    def preview(self, columns: Names) -> Table:
        kinds = {name: guess.kind for name, guess in self.guesses(columns).items()}
        return self.head(Request(columns, kinds), row_count=1)

    def head(self, request: Request, row_count: int) -> Table:
        kinds = self._kinds(request)
        self._check_has(kinds)
        sample = self._parsers[0].parsed_sample(kinds)
        is_everything = sample is not None and sample.progress >= 1 and len(self._parsers) == 1
        if sample is not None and (is_everything or len(sample.table) >= row_count):
            return self._named(sample, request.columns)
        tables: list[pa.Table] = []
        with closing(self._read(kinds, ())) as batches:
            for batch in batches:
                tables.append(batch.table)
                if sum(map(len, tables)) >= row_count:
                    break
        if len({table.schema for table in tables}) > 1:  # files of several formats
            tables = [table for table in tables if table.schema == tables[0].schema]
        head = pa.concat_tables(tables) if tables else pa.table({name: [] for name in kinds})
        return from_arrow(head).renamed(tuple(request.kind_of_each))

    def _named(self, batch: ParsedBatch, columns: Names) -> Table:
        table = from_arrow(batch.table).renamed(tuple(dict.fromkeys(columns)))
        table.place, table.kept = batch.place, batch.kept
        return table

    def batches(self, request: Request) -> Iterator[Table]:
        kinds, as_written = self._kinds(request), [self._written[name] for name in request.kept]
        self._check_has([*kinds, *as_written])
        batches = self._read(kinds, as_written)
        start = 0
        for batch in _one_ahead(batches) if thread_count() > 1 else batches:
            yield from cut_and_report(self._named(batch, request.columns), start, batch.progress, request)
            start += len(batch.table)

    def _check_has(self, names: Sequence[str] | Mapping[str, Kind]) -> None:
        for parser in self._parsers:
            if absent := [name for name in names if name not in parser.present]:
                raise DataError(
                    f"{parser.reader.origin.name} has no column {listing(absent)}, only {listing(parser.names)}."
                )

    def _read(
        self, kinds: Mapping[str, Kind], as_written: Sequence[str]
    ) -> Generator[ParsedBatch, None, None]:
        """The batches of all the files, each with the share of all input that has been read."""
        sizes = [parser.reader.origin.size for parser in self._parsers]
        total, done = max(1, sum(sizes)), 0
        for parser, size in zip(self._parsers, sizes, strict=True):
            for batch in parser.batches(kinds, as_written):
                if len(batch.table):
                    yield batch._replace(progress=(done + batch.progress * size) / total)
            done += size

    def map(self, compute: Callable[[Table], Result], request: Request) -> Iterator[Result]:
        """The result for each batch, in order, as they come."""
        return parallel_map(compute, self.batches(request))

    def parts(self) -> list["FileSource"]:
        """Picklable pieces that together hold every row, in order, for workers that see the same paths."""
        parts = []
        for parser in self._parsers:
            for piece in parser.reader.parts():
                part = object.__new__(FileSource)
                vars(part).update({name: vars(self)[name] for name in _TRAVELLING if name in vars(self)})
                part.files = copy(self.files)
                part.files.readers = [parser.reader]
                part._parsers = [parser.of_part(piece)]
                parts.append(part)
        return parts


# What a part needs of its source. A subclass may hold more, such as a connection.
_TRAVELLING = ("names", "conventions", "overrides", "types", "_written", "_guesses")


def _one_ahead(batches: Generator[ParsedBatch, None, None]) -> Iterator[ParsedBatch]:
    """Read the next batch while the caller works on this one."""
    context = copy_context()
    with closing(batches), ThreadPoolExecutor(1) as reader:
        coming = reader.submit(context.run, lambda: next(batches, None))
        while (batch := coming.result()) is not None:
            coming = reader.submit(context.run, lambda: next(batches, None))
            yield batch
