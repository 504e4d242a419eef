"""JSON Lines: one object on each line."""

import json
from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import Any

import pyarrow as pa

from posteriori.files import source
from posteriori.files.origin import Origin
from posteriori.files.records import Quoting, whole_lines
from posteriori.files.source import Batch, Request
from posteriori.files.text import Block, TextSource
from posteriori.runtime.errors import DataError
from posteriori.runtime.kinds import Kind

# Numbers stay text, so that they are typed by the same rules as the cells of any other file.
_DECODER = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str)


class JsonLines(TextSource):
    def __init__(self, origin: Origin, encoding: str) -> None:
        super().__init__(origin, encoding)
        # There is no header, and any line may bring a new key.
        examples: dict[str, Any] = {}
        nested: set[str] = set()
        for block in self.blocks(source.SAMPLE_BYTES):
            for _, row in self._rows(block):
                examples |= row
                if not {list, dict}.isdisjoint(map(type, row.values())):
                    nested.update(name for name, value in row.items() if isinstance(value, list | dict))
        if not examples:
            raise DataError(f"{origin.name} is empty.")
        self.names = tuple(examples)
        self.declared = dict.fromkeys(nested, Kind.OTHER)

    def whole_records(self, data: bytearray, complete: bool) -> tuple[int, Quoting]:
        return len(data) if complete else whole_lines(data), Quoting.SIMPLE

    def batches(self, request: Request) -> Iterator[Batch]:
        # Python's objects take several times the room of their text.
        for block in self.blocks(request.size // 4):
            rows = [row for _, row in self._rows(block)]
            columns = {name: _text([row.get(name) for row in rows]) for name in request.names}
            yield Batch(pa.table(columns), partial(self._place_of_row, block), block.progress)

    def _rows(self, block: Block) -> Iterator[tuple[int, dict[str, Any]]]:
        offset = block.offset
        for line in block.data.splitlines(keepends=True):
            if not line.isspace():
                yield offset, self._object(line, offset)
            offset += len(line)

    def _object(self, line: bytearray, offset: int) -> dict[str, Any]:
        self.check_length(len(line), offset)
        try:
            row = _DECODER.decode(self.decoded(line, offset))
        except (json.JSONDecodeError, RecursionError):
            row = None
        if not isinstance(row, dict):
            raise DataError(
                f"{self.place(offset)} is not a JSON object. JSON Lines has one whole object on each line."
            )
        return row

    def _place_of_row(self, block: Block, row: int) -> str:
        return self.place(next(islice(self._rows(block), row, None))[0])


def _text(values: list[Any]) -> pa.Array:
    texts = [value if value is None or isinstance(value, str) else json.dumps(value) for value in values]
    return pa.array(texts, pa.string())
