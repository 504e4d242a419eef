"""Sources that are read as they go: files and Arrow streams."""

import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow as pa

from posteriori.data.frame import distinct, from_arrow
from posteriori.data.source import Request, Result, Source, progress_listener
from posteriori.data.table import Table
from posteriori.files import Files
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

    def kind(self, name: Name) -> Kind:
        return self.files.kinds[str(name)]

    def preview(self, columns: Names) -> Table:
        first = next(self.files.chunks({name: self.kind(name) for name in columns}, ahead=False), None)
        return from_arrow(first.table if first else pa.table({name: [] for name in columns}))

    def batches(self, request: Request) -> Iterator[Table]:
        kinds = {name: request.kinds.get(name, Kind.NUMBER) for name in request.columns}
        start = 0
        for chunk in self.files.chunks(kinds, request.kept):
            table = from_arrow(chunk.table)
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

    def preview(self, columns: Names) -> Table:
        return self.head

    def batches(self, request: Request) -> Iterator[Table]:
        start = 0
        for arrow in self.tables:
            table = from_arrow(arrow)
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
