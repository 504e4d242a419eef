"""Parquet, whose columns come typed."""

import copy
import json
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Self
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from posteriori.data.files import reader
from posteriori.data.files.layout import positions_by_name
from posteriori.data.files.origin import Origin, naming_failures
from posteriori.data.files.reader import CellBatch, CellRequest
from posteriori.data.parsing import cells
from posteriori.runtime.kinds import Kind
from posteriori.runtime.threads import thread_count

_UNNAMED_INDEXES = ("__index_level_", "__null_dask_index__")
_LAST_ASCII = 127
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
_BUFFER_BYTES = 2**16  # of each column, so that a large row group is not read whole


class Parquet(reader.Reader):
    """One file. ``partition`` holds the columns that its folders' names give, which are the same in every row."""

    exact_text = True

    def __init__(self, origin: Origin, partition: Mapping[str, pa.Scalar] | None = None) -> None:
        self.origin = origin
        with naming_failures(origin.name), self._open() as file:
            schema = file.schema_arrow
            groups = [file.metadata.row_group(index) for index in range(file.num_row_groups)]
            stored = schema.names
        positions_by_name(dict(enumerate(stored)), origin.name)
        self._partition = {name: value for name, value in (partition or {}).items() if name not in stored}
        self.names = (*stored, *self._partition)
        types = [*schema.types, *(value.type for value in self._partition.values())]
        self.declared = {name: cells.kind_of(kind) for name, kind in zip(self.names, types, strict=True)}
        self.categories = tuple(field.name for field in schema if pa.types.is_dictionary(field.type))
        indexes = _index_columns(schema)
        self.metas = tuple(name for name in stored if name in indexes or name.startswith(_UNNAMED_INDEXES))
        self._group_rows = [group.num_rows for group in groups]
        # Encoded sizes flatter columns that repeat their values, so a cell counts for at least eight bytes.
        self._group_bytes = [max(group.total_byte_size, 8 * len(schema) * group.num_rows) for group in groups]
        self._groups = list(range(len(groups)))

    def _open(self) -> pq.ParquetFile:
        # In nanoseconds, Spark's INT96 times would wrap around at 2262, and 9999-12-31 is a usual end date.
        return pq.ParquetFile(
            self.origin.path, buffer_size=_BUFFER_BYTES, pre_buffer=False, coerce_int96_timestamp_unit="us"
        )

    def batches(self, request: CellRequest) -> Iterator[CellBatch]:
        row_count = sum(self._group_rows)
        if row_count <= 0:
            return
        step = max(1, request.size * row_count // max(1, sum(self._group_bytes)))
        done = sum(self._group_rows[: self._groups[0]])
        stored = [name for name in request.names if name not in self._partition]
        with naming_failures(self.origin.name), self._open() as file:
            for batch in file.iter_batches(step, self._groups, stored, use_threads=thread_count() > 1):
                table = pa.table({name: self._column(batch, name) for name in request.names})
                yield CellBatch(table, partial(self._place, done), (done + len(table)) / row_count)
                done += len(table)

    def _column(self, batch: pa.RecordBatch, name: str) -> pa.Array:
        if name in self._partition:
            return pa.repeat(self._partition[name], len(batch))
        _check_utf8(batch[name])
        return batch[name]

    def parts(self) -> list[Self]:
        parts: list[Self] = []
        size = reader.PART_BYTES
        for group in self._groups:
            if size >= reader.PART_BYTES:
                parts.append(copy.copy(self))
                parts[-1]._groups, size = [], 0
            parts[-1]._groups.append(group)
            size += self._group_bytes[group]
        return parts or [self]

    def _place(self, before: int, row: int) -> str:
        return f"{self.origin.name}, row {before + row + 1}"


def _check_utf8(column: pa.Array) -> None:
    """Arrow takes a file's word for it that its strings are UTF-8. ASCII, which is quickly seen, always is."""
    if cells.kind_of(column.type) is not Kind.STRING:
        return
    strings = column.dictionary if pa.types.is_dictionary(column.type) else column
    characters = strings.buffers()[2] if len(strings.buffers()) == 3 else None
    if characters is None or np.frombuffer(characters, np.uint8).max(initial=0) > _LAST_ASCII:
        strings.validate(full=True)


def _index_columns(schema: pa.Schema) -> list[object]:
    """The columns in which pandas or Dask stored a frame's index."""
    try:
        return list(json.loads(schema.metadata[b"pandas"])["index_columns"])
    except (LookupError, TypeError, ValueError):
        return []


def partitions(folder: str, paths: Sequence[str]) -> list[dict[str, pa.Scalar]]:
    """For each file under a folder, the columns that folders such as ``year=2024`` stand for."""
    keys_by_file = []
    for path in paths:
        pairs = (name.partition("=") for name in Path(path).relative_to(folder).parent.parts)
        keys_by_file.append({unquote(key): unquote(value) for key, sign, value in pairs if key and sign})
    names = dict.fromkeys(name for keys in keys_by_file for name in keys)
    columns = {name: _typed([keys.get(name, _HIVE_NULL) for keys in keys_by_file]) for name in names}
    return [{name: column[file] for name, column in columns.items()} for file in range(len(paths))]


def _typed(values: list[str]) -> pa.Array:
    """A partition's values over all files, as numbers, truth values or dates if they are written as such."""
    text = cells.without(pa.array(values, pa.string()), [_HIVE_NULL])
    for kind in (pa.int64(), pa.bool_(), pa.date32()):
        try:
            typed = text.cast(kind)
        except pa.ArrowInvalid:
            continue
        if typed.cast(pa.string()).equals(text):  # or 007 would lose its zeros
            return typed
    return text
