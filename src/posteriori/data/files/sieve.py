"""Taking notes, totals and repeated headers out of delimited text, without a look at each of its rows."""

import codecs
import re
from collections.abc import Collection, Iterator, Sequence
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

from posteriori.data.files.layout import Layout
from posteriori.data.files.notes import FOOTER_ROWS, Aside, Asides
from posteriori.data.files.profiles import Row
from posteriori.data.files.records import Quoting, RawRow, records
from posteriori.data.files.text import TextBlock, TextFile
from posteriori.data.parsing.cells import MISSING_MARKS

_LINE_EDGES = (b"", b"\r", b"\n")


class Sieve:
    """Finds the few lines that may not be rows by searching bytes, and has ``Asides`` judge those."""

    def __init__(
        self,
        text: TextFile,
        separator: bytes,
        quotes: bool,
        layout: Layout,
        head: TextBlock,
        sample: Sequence[RawRow],
        rows: Sequence[Row],
        missing: Collection[str],
    ) -> None:
        self._text, self._separator, self._quotes = text, separator, quotes
        self._positions = layout.positions
        self._asides = Asides(layout, rows, missing)
        headings = (sample[index] for index in layout.repeatable)
        self._heading_lines = [bytes(head.data[row.start : row.end]).rstrip(b"\r\n") for row in headings]
        for index in layout.subheadings:
            self._tell("units or descriptions", head, sample[index].start)
        # A comment, or one cell of several words or with a note's label, and then only separators.
        mark = re.escape(separator)
        wordy = rb'(?="?(?i:note|source)|[^\r\n ]*+ )'
        lone_cell = rb'%b*+%b(?:"[^"\r\n]*+"|[^"\r\n%b]*+)%b++(?![^\r\n])' % (mark, wordy, mark, mark)
        self._suspect = re.compile(rb"#|%b" % lone_cell)
        self._suspect_line = re.compile(rb"[\r\n](?=#|%b)" % lone_cell)

    def _tell(self, aside: Aside, block: TextBlock, position: int) -> None:
        if self._asides.is_news(aside):
            self._asides.tell(aside, self._text.place(block, position))

    def _row_at(self, block: TextBlock, start: int, end: int) -> Row:
        found = next(records(block.data[start:end], self._separator, quotes=self._quotes), None)
        return found.texts() if found else []

    def cut_headings(self, block: TextBlock, table: pa.Table | None) -> bool:
        """Cut out any copies of the header and its units, and say if there were some.

        ``table`` is some columns of the block. No copy can be where one of its words would have been a number.
        """
        numbers = [field.name for field in table.schema if pa.types.is_floating(field.type)] if table else []
        positions = [self._positions[name] for name in numbers]
        length = len(block.data)
        for line, row in zip(self._heading_lines, self._asides.headings, strict=True):
            if not any(_is_word(cell) for position in positions for cell in row[position : position + 1]):
                self._cut_copies(block, line)
        return len(block.data) < length

    def _cut_copies(self, block: TextBlock, line: bytes) -> None:
        """Each copy leaves an empty line, so that the others keep their numbers."""
        data, kept = block.data, bytearray()
        end = kept_to = counted_to = quotes_before = 0
        while (start := data.find(line, end)) >= 0:
            end = start + len(line)
            if block.quoting is Quoting.MULTILINE:
                quotes_before += data.count(b'"', counted_to, start)
                counted_to = start
            if data.endswith(codecs.BOM_UTF8, 0, start):  # as when files are joined end to end
                start -= len(codecs.BOM_UTF8)
            before, after = data[max(0, start - 1) : start], data[end : end + 1]
            if before in _LINE_EDGES and after in _LINE_EDGES and quotes_before % 2 == 0:
                self._tell("the header again", block, start)
                kept += data[kept_to:start]
                kept_to = end
        if kept_to:
            data[:kept_to] = kept

    def cut_footer(self, block: TextBlock) -> None:
        """Cut off the notes and totals at the end, with the empty rows around them."""
        spans = _last_lines(block)
        rows = [self._row_at(block, start, end) for start, end in spans]
        footer = self._asides.footer(rows)
        if not footer:
            return
        first = footer[0][0]
        while first > 0 and not any(rows[first - 1]):
            first -= 1
        cut = spans[first][0]
        if block.quoting in (Quoting.MULTILINE, Quoting.IRREGULAR) and not self._starts_record(block, cut):
            return  # these lines end a long quoted cell
        for index, aside in footer:
            self._tell(aside, block, spans[index][0])
        del block.data[cut:]

    def _starts_record(self, block: TextBlock, position: int) -> bool:
        if block.quoting is Quoting.MULTILINE:
            return block.data.count(b'"', 0, position) % 2 == 0
        return any(row.start == position for row in records(block.data, self._separator))

    def finds_note(self, block: TextBlock, table: pa.Table) -> bool:
        """Whether a note hides in a block whose lines all have a row's width. ``table`` is some of its columns."""
        if not self._asides.may_hide_notes:
            return False
        data = block.data
        has_comment = b"#" in data and (data.startswith(b"#") or b"\n#" in data or b"\r#" in data)
        if not has_comment and not (self._may_have_lone_cell(table) and self._has_padded_line(data)):
            return False
        return any(self._asides.is_note(row.texts()) for row in self._suspects(block))

    def _may_have_lone_cell(self, table: pa.Table) -> bool:
        """False if no row has all its numbers missing, or some column of text is never empty, the first aside."""
        others = [
            table[name] for name in table.column_names if self._positions[name] != self._asides.leftmost
        ]
        numbers = [column for column in others if pa.types.is_floating(column.type)]
        if not all(column.null_count for column in numbers):
            return False
        missing_numbers = [column.is_null() for column in numbers]
        if missing_numbers and not pc.any(reduce(pc.and_, missing_numbers)).as_py():
            return False
        texts = (column for column in others if pa.types.is_dictionary(column.type))
        return all(any(pc.equal(chunk.dictionary, "").true_count for chunk in text.chunks) for text in texts)

    def _has_padded_line(self, data: bytearray) -> bool:
        padding = self._separator * max(1, self._asides.width - self._asides.leftmost - 1)
        ending = b"\r" if b"\r" in data else b"\n"
        return padding + ending in data

    def _suspects(self, block: TextBlock) -> Iterator[RawRow]:
        starts = [found.end() for found in self._suspect_line.finditer(block.data)]
        if self._suspect.match(block.data):
            starts.insert(0, 0)
        for start in starts:
            yield next(records(block.data, self._separator, quotes=self._quotes, start=start))

    def is_note(self, block: TextBlock, row: RawRow) -> bool:
        """Judges the same lines as ``finds_note``, and also those that are too short to be rows."""
        if len(row.cells) >= self._asides.width and not self._suspect.match(block.data, row.start):
            return False
        if not self._asides.is_note(row.texts()):
            return False
        self._tell("a note", block, row.start)
        return True


def _last_lines(block: TextBlock) -> list[tuple[int, int]]:
    """Where each of the last lines starts and ends."""
    ending = b"\n" if b"\n" in block.data else b"\r"
    spans: list[tuple[int, int]] = []
    end = len(block.data)
    while end and len(spans) < FOOTER_ROWS:
        start = block.data.rfind(ending, 0, end - 1) + 1
        spans.append((start, end))
        end = start
    return spans[::-1]


def _is_word(cell: str) -> bool:
    """Whether Arrow would refuse this cell among numbers."""
    return cell[:1].isalpha() and cell.lower() not in ("inf", "infinity") and cell not in MISSING_MARKS
