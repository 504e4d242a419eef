"""Arrow streams, which are read as they go."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Self

import pyarrow as pa

from posteriori.data.sources.frame import distinct, from_arrow
from posteriori.data.sources.source import Request, Source, progress_listener
from posteriori.data.sources.table import Table
from posteriori.runtime.records import Names

# A batch of either size is worth a thread, and no burden to memory.
_BATCH_BYTES = 2**24
_BATCH_ROWS = 2**18


def cut_and_report(table: Table, start: int, progress: float | None, request: Request) -> Iterator[Table]:
    """Some rows of a longer source, in batches as the request needs them. Then the progress is reported."""
    table.start = start
    if request.scores and not request.even_batches:
        yield from table.batches(request)
    elif len(table):
        yield table
    if listener := progress_listener.get():
        listener(progress)


class ArrowStream(Source):
    """Record batches that can be read once."""

    def __init__(self, reader: pa.RecordBatchReader) -> None:
        self.schema = reader.schema
        self.names = distinct(self.schema.names)
        tables = _regrouped(reader)
        self._first = next(tables, self.schema.empty_table())
        self.tables: Iterable[pa.Table] = chain([self._first], tables)

    def _respelt(self, names: Names) -> Self:
        return self._like(names=names)

    def preview(self, columns: Names) -> Table:
        return from_arrow(self._first).renamed(self.names)

    def batches(self, request: Request) -> Iterator[Table]:
        conventions = self.conventions_for(request)
        start = 0
        for arrow in self.tables:
            table = from_arrow(arrow).renamed(self.names).remembering(conventions)
            table.overrides = self.overrides
            table.place = lambda row, start=start: Table.place(start + row)  # type: ignore[misc]
            yield from cut_and_report(table.parsed(request), start, None, request)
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


def _regrouped(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    """Join small batches and cut large ones."""
    waiting: list[pa.RecordBatch] = []
    rows = size = 0
    for batch in batches:
        for top in range(0, len(batch), _BATCH_ROWS):
            piece = batch.slice(top, _BATCH_ROWS)
            waiting.append(piece)
            rows += len(piece)
            size += piece.nbytes
            if size >= _BATCH_BYTES or rows >= _BATCH_ROWS:
                yield pa.Table.from_batches(waiting)
                waiting, rows, size = [], 0, 0
    if waiting:
        yield pa.Table.from_batches(waiting)
