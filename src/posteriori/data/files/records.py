"""Where the records and cells of delimited text begin and end."""

import re
from collections.abc import Iterator
from enum import Enum, auto
from functools import cache
from typing import NamedTuple

import numpy as np

from posteriori.runtime.records import Array

Bytes = bytes | bytearray

_QUOTE, _LF, _CR, _SPACE, _ZERO = b'"\n\r 0'
_CACHED_BYTES = 2**18
_LINE = re.compile(rb"([^\r\n]*+)(?:\r\n?|\n|\Z)")
_UNQUOTED_LINE = re.compile(rb'([^"\r\n]*+)(?:\r\n?|\n|\Z)')
_UNFINISHED_CELL = re.compile(rb' *+"(?:[^"]++|"")*+\Z')


class RawRow(NamedTuple):
    start: int
    end: int
    cells: list[bytes]
    stray_quote: bool = False  # a cell opens a quote that does not close where a cell ends


class Quoting(Enum):
    NONE = auto()  # quotes are plain text
    SIMPLE = auto()  # quotes wrap whole cells, on one line each
    MULTILINE = auto()  # quotes wrap whole cells, and some hold line breaks
    IRREGULAR = auto()  # as in `a, "b"`, or `5" disk` beside `"c"`: only ``records`` reads it safely


@cache
def _cell_pattern(separator: bytes) -> re.Pattern[bytes]:
    mark = re.escape(separator)
    spaces = b"" if separator == b" " else b" *+"
    quoted = spaces + rb'"((?:[^"]++|"")*+)"' + spaces
    return re.compile(rb"(?:%b|([^%b\r\n]*+))(%b|\r\n?|\n|\Z)" % (quoted, mark, mark))


def records(data: Bytes, separator: bytes, *, quotes: bool = True, complete: bool = True) -> Iterator[RawRow]:
    """Split text into records. If it is not ``complete``, stop before one that may go on past its end."""
    position = 0
    while position < len(data):
        if line := (_UNQUOTED_LINE if quotes else _LINE).match(data, position):
            record: RawRow | None = RawRow(position, line.end(), line[1].split(separator))
        else:
            record = _quoted_record(data, position, separator, complete)
        if record is None or (record.end == len(data) and not complete):
            return
        yield record
        position = record.end


def _quoted_record(data: Bytes, start: int, separator: bytes, complete: bool) -> RawRow | None:
    cells, stray_quote = [], False
    for cell in _cell_pattern(separator).finditer(data, start):
        quoted, plain, ending = cell.groups()
        if quoted is None and plain.lstrip(b" ").startswith(b'"'):
            if not complete and _UNFINISHED_CELL.match(data, cell.start()):
                return None
            stray_quote = True
        cells.append(plain if quoted is None else quoted.replace(b'""', b'"'))
        if ending != separator:
            break
    return RawRow(start, cell.end(), cells, stray_quote)


def whole_lines(data: Bytes) -> int:
    """The length of the leading complete lines. A last CR may be half of a CRLF, so it does not count."""
    after_feed = data.rfind(b"\n") + 1
    return max(after_feed, data.rfind(b"\r", after_feed, -1) + 1)


def whole_records(data: Bytes, separator: bytes, complete: bool) -> tuple[int, Quoting]:
    """The length of the leading complete records, and how they are quoted."""
    end = len(data) if complete else whole_lines(data)
    if data.find(b'"', 0, end) < 0:
        return end, Quoting.SIMPLE
    text = np.frombuffer(data, np.uint8, end)
    quotes = np.flatnonzero(text == _QUOTE)
    borders = np.zeros(256, bool)
    borders[[separator[0], _QUOTE, _LF, _CR]] = True
    # Clipping makes a quote at either end its own neighbour, which counts as a border.
    if (
        borders[text.take(quotes[::2] - 1, mode="clip")].all()
        and borders[text.take(quotes[1::2] + 1, mode="clip")].all()
        and not (complete and len(quotes) % 2)
    ):
        controls = np.flatnonzero(text <= _CR)
        breaks = controls[(text[controls] == _LF) | (text[controls] == _CR)]
        outside = breaks[np.searchsorted(quotes, breaks) % 2 == 0]
        if not complete:
            end = int(outside[-1]) + 1 if len(outside) else 0
        return end, Quoting.SIMPLE if len(outside) == len(breaks) else Quoting.MULTILINE
    if not _may_open_a_cell(text, quotes, separator):
        return end, Quoting.NONE
    if not complete:
        end = max((record.end for record in records(data, separator, complete=False)), default=0)
    return end, Quoting.IRREGULAR


def _may_open_a_cell(text: Array, quotes: Array, separator: bytes) -> bool:
    """Whether any of these quotes may be the first thing in its cell, spaces aside."""
    before, earlier = (text.take(quotes - back, mode="clip") for back in (1, 2))
    nearest = np.where(before == _SPACE, earlier, before)
    return separator == b" " or bool(
        quotes[0] == 0 or np.isin(nearest, [separator[0], _SPACE, _LF, _CR]).any()
    )


def quotes_a_separator(data: Bytes, separator: bytes) -> bool:
    """Whether regularly quoted text has a separator inside quotes."""
    text = np.frombuffer(data, np.uint8)
    quotes, separators = np.flatnonzero(text == _QUOTE), np.flatnonzero(text == separator[0])
    return bool((np.searchsorted(quotes, separators) % 2).any())


def has_leading_zero(data: Bytes, separator: bytes) -> bool:
    """Whether a cell might start as 007 does."""
    text = np.frombuffer(data, np.uint8)
    for start in range(0, len(text), _CACHED_BYTES):
        piece = text[start : start + _CACHED_BYTES + 2]
        before, first, second = piece[:-2], piece[1:-1], piece[2:]
        # Line breaks and spaces come before the quote in ASCII.
        starts_cell = (before <= _QUOTE) | (before == separator[0])
        if (starts_cell & (first == _ZERO) & (second - np.uint8(_ZERO) < 10)).any():
            return True
    return data[:1] == b"0" and data[1:2].isdigit()
