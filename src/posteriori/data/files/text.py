"""Reading a text file in blocks of whole records."""

import codecs
import copy
from abc import abstractmethod
from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from posteriori.data.files import reader
from posteriori.data.files.origin import Origin
from posteriori.data.files.records import Bytes, Quoting, whole_lines
from posteriori.runtime import limits
from posteriori.runtime.errors import DataError, LimitError


class TextBlock(NamedTuple):
    data: bytearray
    offset: int
    quoting: Quoting
    progress: float
    ends_file: bool


def arrow_copy(data: bytearray) -> pa.Buffer:
    """Arrow's threads may let go of a buffer while Python exits, which aborts the process if Python owns it."""
    buffer = pa.allocate_buffer(len(data))
    np.frombuffer(buffer, np.uint8)[:] = np.frombuffer(data, np.uint8)
    return buffer


class TextReader(reader.Reader):
    """A format whose records are lines. Offsets count bytes of the content as UTF-8."""

    def __init__(self, origin: Origin, encoding: str) -> None:
        self.origin, self.encoding = origin, encoding
        self.start = len(codecs.BOM_UTF8) if origin.head(3, encoding) == codecs.BOM_UTF8 else 0
        # Only a file that is read as it is stored has a known length, and can be entered midway.
        self.stop = None if origin.compression or encoding != "utf-8" else origin.size

    @abstractmethod
    def whole_records(self, data: bytearray, complete: bool) -> tuple[int, Quoting]:
        """The length of the leading complete records, and how they are quoted."""

    def blocks(self, size: int) -> Iterator[TextBlock]:
        with self.origin.open(self.encoding) as (content, file):
            (content.read if self.stop is None else content.seek)(self.start)
            offset, rest, complete = self.start, bytearray(), False
            while not complete:
                wanted = size if self.stop is None else min(size, self.stop - offset - len(rest))
                data = bytearray(len(rest) + wanted)
                data[: len(rest)] = rest
                read = content.readinto(memoryview(data)[len(rest) :])
                del data[len(rest) + read :]
                complete = read < size or offset + len(data) == self.stop
                end, quoting = self.whole_records(data, complete)
                rest = data[end:]
                del data[end:]
                if data:
                    ends_file = complete and self.stop in (None, self.origin.size)
                    yield TextBlock(
                        data, offset, quoting, min(1.0, file.tell() / self.origin.size), ends_file
                    )
                offset += end
                self.check_length(len(rest), offset)

    def parts(self) -> list[Self]:
        if self.stop is None or self.stop - self.start <= reader.PART_BYTES:
            return [self]
        starts = self._plain_starts(self.stop) or self._searched_starts()
        parts = [copy.copy(self) for _ in starts]
        for part, start, stop in zip(parts, starts, [*starts[1:], self.stop], strict=True):
            part.start, part.stop = start, stop
        return parts

    def _plain_starts(self, stop: int) -> list[int] | None:
        """Where parts start, found without reading between them, unless quotes leave that in doubt."""
        starts = [self.start]
        with self.origin.open() as (content, _):
            while starts[-1] + reader.PART_BYTES + reader.SAMPLE_BYTES < stop:
                content.seek(starts[-1] + reader.PART_BYTES)
                skipped, _, lines = content.read(reader.SAMPLE_BYTES).partition(b"\n")
                window = bytearray(lines[: whole_lines(lines)])
                if not window or self.whole_records(window, True)[1] not in (Quoting.NONE, Quoting.SIMPLE):
                    return None
                starts.append(starts[-1] + reader.PART_BYTES + len(skipped) + 1)
        return starts

    def _searched_starts(self) -> list[int]:
        starts = [self.start]
        for block in self.blocks(reader.CHUNK_BYTES):
            if block.offset - starts[-1] >= reader.PART_BYTES:
                starts.append(block.offset)
        return starts

    def place(self, offset: int) -> str:
        return f"{self.origin.name}, line {self.origin.line_at(offset, self.encoding)}"

    def check_length(self, length: int, offset: int) -> None:
        if length > limits.LINE_BYTES:
            raise LimitError(
                f"{self.place(offset)} is longer than the limit of {limits.LINE_BYTES:,} bytes. "
                "Look there for a quote that is never closed. If quotes are plain text, give --no-quotes."
            )

    def decoded(self, data: Bytes, offset: int) -> str:
        try:
            return data.decode()
        except UnicodeDecodeError as error:
            raise DataError(
                f"{self.place(offset + error.start)} is not UTF-8 text. "
                "Name the file's encoding, for example with --encoding cp1252."
            ) from None
