"""Sources that are read as they go: files and Arrow streams."""

import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from copy import copy
from itertools import chain
from pathlib import Path
from typing import Any, Self

import pyarrow as pa

from posteriori.data.files import Files
from posteriori.data.sources.frame import distinct, from_arrow
from posteriori.data.sources.source import Request, Result, Source, progress_listener
from posteriori.data.sources.table import Table
from posteriori.runtime.kinds import Kind
from posteriori.runtime.records import Name, Names
from posteriori.runtime.threads import parallel_map

_BATCH_BYTES = 2**24
_BATCH_ROWS = 2**18


def _pieces(table: Table, start: int, progress: float | None, request: Request) -> Iterator[Table]:
    table.start = start
    if request.scores and not request.even_batches:
        yield from table.batches(request)
    elif len(table):
        yield table
    if listener := progress_listener.get():
        listener(progress)


class FileSource(Source):
    """Files of any supported format, read with the types that the request asks for."""

    def __init__(self, files: Files) -> None:
        self.files = files
        self.names = files.names
        self.target = files.target
        self.metas = files.metas
        self.declared_categories = files.declared_categories
        # Each name as the files spell it.
        self._written: dict[Any, Any] = {name: name for name in files.names}

    def _respelt(self, names: Names) -> Self:
        twin = copy(self)
        twin.names, twin._written = names, dict(zip(names, self.files.names, strict=True))
        return twin

    def kind(self, name: Name) -> Kind:
        return self.files.kinds[self._written[name]]

    def preview(self, columns: Names) -> Table:
        kinds = {self._written[name]: self.kind(name) for name in columns}
        first = next(self.files.chunks(kinds, ahead=False), None)
        return self._named(first.table if first else pa.table({name: [] for name in kinds}), columns)

    def _named(self, table: pa.Table, columns: Names) -> Table:
        return from_arrow(table).renamed(tuple(dict.fromkeys(columns)))

    def batches(self, request: Request) -> Iterator[Table]:
        kinds: dict[Any, Kind] = {
            self._written.get(name, name): request.kinds.get(name, Kind.NUMBER) for name in request.columns
        }
        start = 0
        for chunk in self.files.chunks(kinds, [self._written[name] for name in request.kept]):
            table = self._named(chunk.table, request.columns)
            table.place, table.kept = chunk.place, chunk.kept
            yield from _pieces(table, start, chunk.progress, request)
            start += len(table)

    def map(self, compute: Callable[[Table], Result], request: Request) -> Iterator[Result]:
        """The result for each batch, in order, as they come."""
        return parallel_map(compute, self.batches(request))


class ArrowStream(Source):
    """Record batches that can be read once."""

    def __init__(self, reader: pa.RecordBatchReader) -> None:
        self.schema = reader.schema
        self.names = distinct(self.schema.names)
        tables = _regrouped(reader)
        first = next(tables, self.schema.empty_table())
        self.head = from_arrow(first)
        self.tables: Iterable[pa.Table] = chain([first], tables)

    def _respelt(self, names: Names) -> Self:
        self.names, self.head = names, self.head.renamed(names)
        return self

    def preview(self, columns: Names) -> Table:
        return self.head

    def batches(self, request: Request) -> Iterator[Table]:
        start = 0
        for arrow in self.tables:
            table = from_arrow(arrow).renamed(self.names)
            table.place = lambda row, start=start: Table.place(start + row)  # type: ignore[misc]
            yield from _pieces(table, start, None, request)
            start += len(table)

    @contextmanager
    def repeatable(self) -> Iterator[Source]:
        if isinstance(self.tables, _Spool):
            yield self
            return
        with tempfile.TemporaryDirectory(prefix="posteriori-") as folder:
            self.tables = _Spool(Path(folder, "rows.arrow"), self.schema, self.tables)
            yield self


class _Spool:
    """A stream copied to disk, for the models that need a second pass."""

    def __init__(self, path: Path, schema: pa.Schema, tables: Iterable[pa.Table]) -> None:
        self.path = str(path)
        with pa.ipc.new_stream(self.path, schema) as writer:
            for table in tables:
                writer.write_table(table)

    def __iter__(self) -> Iterator[pa.Table]:
        with pa.OSFile(self.path) as file:
            yield from _regrouped(pa.ipc.open_stream(file))


def _regrouped(batches: Iterable[Any]) -> Iterator[pa.Table]:
    """Join small batches and cut large ones, so that each is worth a thread and none is a burden."""
    waiting: list[pa.RecordBatch] = []
    rows = size = 0
    for batch in batches:
        for top in range(0, len(batch), _BATCH_ROWS):
            waiting.append(batch.slice(top, _BATCH_ROWS))
            rows, size = rows + len(waiting[-1]), size + waiting[-1].nbytes
            if size >= _BATCH_BYTES or rows >= _BATCH_ROWS:
                yield pa.Table.from_batches(waiting)
                waiting, rows, size = [], 0, 0
    if waiting:
        yield pa.Table.from_batches(waiting)
