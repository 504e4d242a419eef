"""JSON Lines: one object on each line. Arrow parses the blocks that it can, and Python the rest."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.json as arrow_json

from posteriori.data.files import reader
from posteriori.data.files.reader import CellBatch, CellRequest
from posteriori.data.files.text import TextBlock, TextFile, TextReader, arrow_copy
from posteriori.data.parsing import numbers
from posteriori.runtime.errors import DataError
from posteriori.runtime.kinds import Kind
from posteriori.runtime.threads import thread_count

# Numbers stay text, so that they are typed by the same rules as the cells of any other file.
_DECODER = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str)
_NESTED = pa.struct([])
_SAFE_DEPTH = 200  # of nesting. Arrow's parser recurses without a limit, and would overflow its stack
_HIGH, _LOW = rb"\\u[dD][89abAB]..", rb"\\u[dD][c-fC-F].."
_LONE_SURROGATE = re.compile(rb"%b(?!%b)|%b(?<!%b%b)" % (_HIGH, _LOW, _LOW, _HIGH, _LOW))
_ESCAPES = re.compile(rb"\\\\|%b%b|(?P<lone>%b|%b)" % (_HIGH, _LOW, _HIGH, _LOW))


class JsonLines(TextReader):
    """The keys of the objects are the columns."""

    def __init__(self, text: TextFile, head: TextBlock) -> None:
        super().__init__(text, head.offset)
        # There is no header, and any line may bring a new key.
        self._types: dict[str, pa.DataType] = {}
        for block in self.blocks(reader.SAMPLE_BYTES):
            for name, type_ in self._types_in(block).items():
                known = self._types.get(name, pa.null())
                if pa.types.is_null(known) or pa.types.is_nested(type_):
                    self._types[name] = type_
        if not self._types:
            raise DataError(f"{self.origin.name} is empty.")
        self.names = tuple(self._types)
        self.declared = {name: Kind.OTHER for name in self.names if pa.types.is_nested(self._types[name])}

    def _types_in(self, block: TextBlock) -> dict[str, pa.DataType]:
        if (table := _parse(block, None)) is not None:
            return dict(zip(table.column_names, table.schema.types, strict=True))
        types: dict[str, pa.DataType] = {}
        for _, row in self._rows(block):
            for name, value in row.items():
                types[name] = _NESTED if isinstance(value, list | dict) else types.get(name, pa.string())
        return types

    def blocks(self, size: int) -> Iterator[TextBlock]:
        """Half of an emoji, as where a text was cut short, becomes the replacement character."""
        for block in super().blocks(size):
            if b"\\" in block.data and _LONE_SURROGATE.search(block.data):
                block.data[:] = _ESCAPES.sub(_without_lone_surrogate, block.data)
            yield block

    def batches(self, request: CellRequest) -> Iterator[CellBatch]:
        # Python's objects take several times the room of their text.
        for block in self.blocks(request.size // 4):
            table = self._parsed_by_arrow(block, request)
            if table is None:
                rows = [row for _, row in self._rows(block)]
                table = pa.table({name: _text([row.get(name) for row in rows]) for name in request.names})
            yield CellBatch(table, partial(self._place_of_row, block), block.progress)

    def _parsed_by_arrow(self, block: TextBlock, request: CellRequest) -> pa.Table | None:
        """Plain numbers as numbers and all else as text, if the block's values have the usual types."""
        stored, wanted = {}, {}
        for name in request.names:
            usual = self._types[name]
            is_number = (
                name in request.numbers and request.decimal == "." and usual in (pa.int64(), pa.float64())
            )
            wanted[name] = pa.float64() if is_number else pa.string()
            stored[name] = usual if usual in (pa.int64(), pa.bool_()) and not is_number else wanted[name]
        table = _parse(block, pa.schema(stored))
        if table is None or any(numbers.may_be_rounded(table[name]) for name in request.maybe_codes):
            return None
        return table.cast(pa.schema(wanted))

    def _rows(self, block: TextBlock) -> Iterator[tuple[int, dict[str, Any]]]:
        """Each object, with the position of its line in the block."""
        start = 0
        for line in block.data.splitlines(keepends=True):
            if not line.isspace():
                yield start, self._object(block, start, start + len(line))
            start += len(line)

    def _object(self, block: TextBlock, start: int, end: int) -> dict[str, Any]:
        self.text.check_length(block, start, end)
        try:
            row = _DECODER.decode(self.text.decoded(block, start, end))
        except (json.JSONDecodeError, RecursionError):
            row = None
        if not isinstance(row, dict):
            raise DataError(
                f"{self.text.place(block, start)} is not a JSON object. JSON Lines has one whole object on each line."
            )
        return row

    def _place_of_row(self, block: TextBlock, row: int) -> str:
        start, _ = next(islice(self._rows(block), row, None))
        return self.text.place(block, start)


def _without_lone_surrogate(escape: re.Match[bytes]) -> bytes:
    return rb"\ufffd" if escape["lone"] else escape[0]


def _parse(block: TextBlock, schema: pa.Schema | None) -> pa.Table | None:
    """The columns of a schema, by default all, or None unless each line is one sound object."""
    data = block.data
    if _depth(data) > _SAFE_DEPTH:
        return None
    read = arrow_json.ReadOptions(use_threads=thread_count() > 1)
    parse = arrow_json.ParseOptions(schema, unexpected_field_behavior="infer" if schema is None else "ignore")
    with suppress(pa.ArrowException, UnicodeError):
        data.decode()  # Arrow does not check that it is UTF-8
        table = arrow_json.read_json(arrow_copy(data), read, parse)
        lines = data.count(b"\n") + (not data.endswith(b"\n"))
        lines_with_objects = data.count(b"\n{") + data.startswith(b"{")
        if len(table) == lines == lines_with_objects:
            return table
    return None


def _depth(data: bytearray) -> int:
    """A bound on how deeply a line nests: the most brackets that any line opens."""
    text = np.frombuffer(data, np.uint8)
    brackets = np.flatnonzero((text == ord("{")) | (text == ord("[")))
    line_ends = np.flatnonzero(text == ord("\n"))
    line_of_bracket = np.searchsorted(line_ends, brackets)
    return int(np.bincount(line_of_bracket).max(initial=0))


def _text(values: list[Any]) -> pa.Array:
    texts = [value if value is None or isinstance(value, str) else json.dumps(value) for value in values]
    return pa.array(texts, pa.string())
