"""Parquet, whose columns come typed."""

import copy
from collections.abc import Iterator
from functools import partial
from typing import Self

import pyarrow as pa
import pyarrow.parquet as pq

from posteriori.data.files import cells, reader
from posteriori.data.files.layout import positions_by_name
from posteriori.data.files.origin import Origin
from posteriori.data.files.reader import CellBatch, CellRequest
from posteriori.runtime.threads import thread_count


class Parquet(reader.Reader):
    exact_text = True

    def __init__(self, origin: Origin) -> None:
        self.origin = origin
        with origin.explaining(), pq.ParquetFile(origin.path) as file:
            schema = file.schema_arrow
            groups = [file.metadata.row_group(index) for index in range(file.num_row_groups)]
        self.names = tuple(schema.names)
        positions_by_name(dict(enumerate(self.names)), origin.name)
        self.declared = {field.name: cells.kind_of(field.type) for field in schema}
        self.categories = tuple(field.name for field in schema if pa.types.is_dictionary(field.type))
        self.metas = tuple(name for name in self.names if name.startswith("__index_level_"))
        self._rows = [group.num_rows for group in groups]
        # Encoded sizes flatter columns that repeat their values.
        self._bytes = [max(group.total_byte_size, 8 * len(schema) * group.num_rows) for group in groups]
        self._groups = list(range(len(groups)))

    def batches(self, request: CellRequest) -> Iterator[CellBatch]:
        total = sum(self._rows)
        if not total:
            return
        rows = max(1, request.size * total // sum(self._bytes))
        done = sum(self._rows[: self._groups[0]])
        with (
            self.origin.explaining(),
            pq.ParquetFile(self.origin.path, buffer_size=2**16, pre_buffer=False) as file,
        ):
            for batch in file.iter_batches(rows, self._groups, list(request.names), thread_count() > 1):
                table = pa.table(batch).select(request.names)
                yield CellBatch(table, partial(self._place, done), (done + len(table)) / total)
                done += len(table)

    def parts(self) -> list[Self]:
        parts: list[Self] = []
        size = reader.PART_BYTES
        for group in self._groups:
            if size >= reader.PART_BYTES:
                parts.append(copy.copy(self))
                parts[-1]._groups, size = [], 0
            parts[-1]._groups.append(group)
            size += self._bytes[group]
        return parts or [self]

    def _place(self, before: int, row: int) -> str:
        return f"{self.origin.name}, row {before + row + 1}"
