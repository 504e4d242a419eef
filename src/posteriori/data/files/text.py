"""Reading a text file in blocks of whole records. Offsets count bytes of the content as UTF-8."""

import codecs
import copy
import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from posteriori.data.files import reader
from posteriori.data.files.origin import Origin
from posteriori.data.files.records import Bytes, Quoting, whole_lines
from posteriori.runtime import limits
from posteriori.runtime.errors import DataError, LimitError
from posteriori.runtime.mentions import mention

_LINE_BREAK = re.compile(rb"\r\n?|\n")
_FEWEST_HEAD_LINES = 8  # a header and enough rows to tell it from them


class TextBlock(NamedTuple):
    """Consecutive lines. A reader may rewrite ``data``, as long as each line stays on its own line."""

    data: bytearray
    offset: int  # where the first line starts in the file
    ends_file: bool
    quoting: Quoting = Quoting.NONE
    progress: float = 0.0

    def without_lines(self, count: int) -> "TextBlock":
        """The block that starts so many lines further down."""
        ends = [0, *(found.end() for found in islice(_LINE_BREAK.finditer(self.data), count))]
        start = ends[-1] if len(ends) > count else len(self.data)
        return self._replace(data=self.data[start:], offset=self.offset + start)


def line_breaks(text: Bytes) -> int:
    return text.count(b"\n") + text.count(b"\r") - text.count(b"\r\n")


def arrow_copy(data: bytearray) -> pa.Buffer:
    """Arrow's threads may let go of a buffer while Python exits, which aborts the process if Python owns it."""
    buffer = pa.allocate_buffer(len(data))
    np.frombuffer(buffer, np.uint8)[:] = np.frombuffer(data, np.uint8)
    return buffer


class TextFile(NamedTuple):
    """A file with its encoding, and the errors that name one of its lines."""

    origin: Origin
    encoding: str

    def head(self, size: int | None = None) -> TextBlock:
        """The first ``size`` bytes, without a byte-order mark. By default, a few lines however wide they are."""
        wanted = size or reader.SAMPLE_BYTES
        data = self.origin.read(wanted, self.encoding)
        is_whole = len(data) < wanted
        if not (size or is_whole) and line_breaks(data) <= _FEWEST_HEAD_LINES:
            return self.head(2 * limits.LINE_BYTES)
        start = len(codecs.BOM_UTF8) if data.startswith(codecs.BOM_UTF8) else 0
        return TextBlock(bytearray(data[start:]), start, is_whole)

    def place(self, block: TextBlock, position: int = 0) -> str:
        """The line that holds a byte of a block. Only messages need it, so the lines are counted on demand."""
        line, left, last_byte = 1 + line_breaks(block.data[:position]), block.offset, b""
        with self.origin.open(self.encoding) as (content, _):
            while left and (piece := content.read(min(left, reader.CHUNK_BYTES))):
                # The last byte may be the first half of a CRLF.
                line += line_breaks(last_byte + piece) - line_breaks(last_byte)
                left, last_byte = left - len(piece), piece[-1:]
        return f"{self.origin.name}, line {line}"

    def check_length(self, block: TextBlock, start: int, end: int) -> None:
        if end - start > limits.LINE_BYTES:
            raise LimitError(
                f"{self.place(block, start)} is longer than the limit of {limits.LINE_BYTES:,} bytes. "
                "Look there for a quote that is never closed. "
                f"If quotes are plain text, give {mention('ReadOptions.quotes', False)}."
            )

    def decoded(self, block: TextBlock, start: int = 0, end: int | None = None) -> str:
        try:
            return block.data[start:end].decode()
        except UnicodeDecodeError as error:
            raise DataError(
                f"{self.place(block, start + error.start)} is not UTF-8 text. "
                f"Name the file's encoding, for example with {mention('ReadOptions.encoding', 'cp1252')}."
            ) from None


class TextReader(reader.Reader):
    """A format whose records are lines. It reads from the offset ``start`` up to ``stop``."""

    def __init__(self, text: TextFile, start: int) -> None:
        self.text, self.origin, self.start = text, text.origin, start
        # Only a file that is read as it is stored has a known length, and can be entered midway.
        is_plain = text.origin.compression is None and text.encoding == "utf-8"
        self.stop = text.origin.size if is_plain else None

    def whole_records(self, data: bytearray, complete: bool) -> tuple[int, Quoting]:
        """The length of the leading complete records, and how they are quoted."""
        return len(data) if complete else whole_lines(data), Quoting.NONE

    def blocks(self, size: int) -> Iterator[TextBlock]:
        with self.origin.open(self.text.encoding) as (content, file):
            if self.stop is None:
                content.read(self.start)
            else:
                content.seek(self.start)
            offset, unfinished, complete = self.start, bytearray(), False
            while not complete:
                wanted = size if self.stop is None else min(size, self.stop - offset - len(unfinished))
                data = _extended(unfinished, content, wanted)
                complete = len(data) < len(unfinished) + size or offset + len(data) == self.stop
                end, quoting = self.whole_records(data, complete)
                unfinished = data[end:]
                del data[end:]
                if data:
                    ends_file = complete and self.stop in (None, self.origin.size)
                    progress = min(1.0, file.tell() / self.origin.size)
                    yield TextBlock(data, offset, ends_file, quoting, progress)
                offset += end
                self.text.check_length(TextBlock(unfinished, offset, False), 0, len(unfinished))

    def lines(self, block: TextBlock) -> pa.Array:
        """The lines of a block, for formats that have no quotes."""
        text = self.text.decoded(block)
        if "\r" in text:
            text = text.replace("\r\n", "\n").replace("\r", "\n")
        return pa.array(text.split("\n"), pa.string())

    def place_of_line(self, block: TextBlock, index: int) -> str:
        return self.text.place(block.without_lines(index))

    def parts(self) -> list[Self]:
        if self.stop is None or self.stop - self.start <= reader.PART_BYTES:
            return [self]
        starts = self._starts_by_seeking(self.stop) or self._starts_by_reading()
        parts = [copy.copy(self) for _ in starts]
        for part, start, stop in zip(parts, starts, [*starts[1:], self.stop], strict=True):
            part.start, part.stop = start, stop
        return parts

    def _starts_by_seeking(self, stop: int) -> list[int] | None:
        """Where parts start, found without reading between them, unless quotes leave that in doubt."""
        starts = [self.start]
        with self.origin.open() as (content, _):
            while starts[-1] + reader.PART_BYTES + reader.SAMPLE_BYTES < stop:
                content.seek(starts[-1] + reader.PART_BYTES)
                skipped, _, lines = content.read(reader.SAMPLE_BYTES).partition(b"\n")
                window = bytearray(lines[: whole_lines(lines)])
                _, quoting = self.whole_records(window, complete=True)
                if not window or quoting not in (Quoting.NONE, Quoting.SIMPLE):
                    return None
                starts.append(starts[-1] + reader.PART_BYTES + len(skipped) + 1)
        return starts

    def _starts_by_reading(self) -> list[int]:
        starts = [self.start]
        for block in self.blocks(reader.CHUNK_BYTES):
            if block.offset - starts[-1] >= reader.PART_BYTES:
                starts.append(block.offset)
        return starts


def _extended(start: bytearray, content: pa.NativeFile, size: int) -> bytearray:
    """``start`` and up to ``size`` more bytes, which are read straight into their place."""
    data = bytearray(len(start) + size)
    data[: len(start)] = start
    count = content.readinto(memoryview(data)[len(start) :])
    del data[len(start) + count :]
    return data
