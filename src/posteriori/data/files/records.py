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
_CACHED_BYTES = 2**18  # with the masks made from it, this much stays in the processor's cache
_LINE = re.compile(rb"([^\r\n]*+)(?:\r\n?|\n|\Z)")
_UNQUOTED_LINE = re.compile(rb'([^"\r\n]*+)(?:\r\n?|\n|\Z)')
_UNFINISHED_CELL = re.compile(rb' *+"(?:[^"]++|"")*+\Z')


class RawRow(NamedTuple):
    """One record: a line, or several if a quoted cell holds line breaks."""

    start: int
    end: int
    cells: list[bytes]
    stray_quote: bool = False  # a cell opens a quote that does not close where a cell ends

    @property
    def is_filled(self) -> bool:
        return bool(b"".join(self.cells).strip())

    def texts(self) -> list[str]:
        """The cells, trimmed. Files that were joined end to end have byte-order marks among them."""
        return [cell.decode(errors="replace").removeprefix("\ufeff").strip() for cell in self.cells]


class Quoting(Enum):
    """How a block of text uses quotes, which decides whether Arrow can parse it as it is."""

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


def records(
    data: Bytes, separator: bytes, *, quotes: bool = True, complete: bool = True, start: int = 0
) -> Iterator[RawRow]:
    """Split text into records. If it is not ``complete``, stop before one that may go on past its end."""
    position = start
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
    is_left_open = complete and len(quotes) % 2 == 1
    if not is_left_open and _wrap_whole_cells(text, quotes, separator):
        controls = np.flatnonzero(text <= _CR)  # one quick pass finds both kinds of line break
        breaks = controls[(text[controls] == _LF) | (text[controls] == _CR)]
        record_ends = breaks[np.searchsorted(quotes, breaks) % 2 == 0]  # after an even number of quotes
        if not complete:
            end = int(record_ends[-1]) + 1 if len(record_ends) else 0
        return end, Quoting.SIMPLE if len(record_ends) == len(breaks) else Quoting.MULTILINE
    if not _may_open_a_cell(text, quotes, separator):
        return end, Quoting.NONE
    if not complete:
        end = max((record.end for record in records(data, separator, complete=False)), default=0)
    return end, Quoting.IRREGULAR


def _wrap_whole_cells(text: Array, quotes: Array, separator: bytes) -> bool:
    """Whether every opening quote follows a cell's border, and every closing one comes before one."""
    is_border = np.zeros(256, bool)
    is_border[[separator[0], _QUOTE, _LF, _CR]] = True
    # Clipping makes a quote at either end its own neighbour, which counts as a border.
    before_opening = text.take(quotes[::2] - 1, mode="clip")
    after_closing = text.take(quotes[1::2] + 1, mode="clip")
    return bool(is_border[before_opening].all() and is_border[after_closing].all())


def _may_open_a_cell(text: Array, quotes: Array, separator: bytes) -> bool:
    """Whether any of these quotes may be the first thing in its cell, spaces aside."""
    if separator == b" " or quotes[0] == 0:
        return True
    one_back = text.take(quotes - 1, mode="clip")
    two_back = text.take(quotes - 2, mode="clip")
    before_space = np.where(one_back == _SPACE, two_back, one_back)
    return bool(np.isin(before_space, [separator[0], _SPACE, _LF, _CR]).any())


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
        is_digit = second - np.uint8(_ZERO) < 10  # smaller bytes wrap around
        if (starts_cell & (first == _ZERO) & is_digit).any():
            return True
    return data[:1] == b"0" and data[1:2].isdigit()
