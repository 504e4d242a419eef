"""CSV and its relatives. Arrow parses every block; one that it would get wrong is rewritten first."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import islice

import pyarrow as pa
from pyarrow import csv

from posteriori.data.files import cells, numbers, reader
from posteriori.data.files.layout import SAMPLE_ROWS, Layout, find_layout, find_separator
from posteriori.data.files.origin import Origin
from posteriori.data.files.reader import CellBatch, CellRequest
from posteriori.data.files.records import (
    Quoting,
    RawRow,
    has_leading_zero,
    quotes_a_separator,
    records,
    whole_lines,
    whole_records,
)
from posteriori.data.files.text import TextBlock, TextReader, arrow_copy
from posteriori.data.files.totals import is_totals_row, tell_of_totals
from posteriori.runtime import limits
from posteriori.runtime.errors import DataError
from posteriori.runtime.threads import thread_count

_SEPARATOR_LINE = re.compile(rb'"?sep=([ -~\t])"?[,;\t ]*(?:\r\n?|\n)', re.IGNORECASE)
_TEXT = pa.dictionary(pa.int32(), pa.string())  # so that each distinct cell is examined once
_BYTES_PER_THREAD = 2 * 2**20


class Delimited(TextReader):
    def __init__(self, origin: Origin, encoding: str, separator: str | None, quotes: bool | None) -> None:
        super().__init__(origin, encoding)
        head, complete = self._head()
        self.separator = separator.encode() if separator else b""
        if declaration := _SEPARATOR_LINE.match(head):
            self.separator = self.separator or declaration[1]
            self.start, head = self.start + declaration.end(), head[declaration.end() :]
        self.separator = self.separator or find_separator(head, complete)
        self.points_may_group = self.separator == b";"
        self.quotes = quotes is not False
        # Tab-separated text is often written with no quoting at all, so its quotes can be plain text.
        self._doubts_quotes = quotes is None and self.separator == b"\t"
        self._told_of_totals = False

        found = records(head, self.separator, quotes=self.quotes, complete=complete)
        sample = list(islice(found, SAMPLE_ROWS))
        if not sample and not complete:
            self.check_length(len(head), self.start)
        self.decoded(head[: sample[-1].end if sample else 0], self.start)
        rows = list(map(_texts, sample))
        self.layout = self.read_header(rows)
        self._first_rows = rows[self.layout.header + 1 :]
        self.names = tuple(self.layout.positions)
        self.metas = self.layout.metas
        self.spare = max(0, len(sample[-1].cells) - self.layout.width)  # separators that end every row
        self.check_quotes(sample[self.layout.header], self.start)
        self.start += sample[self.layout.header].end

    def _head(self) -> tuple[bytes, bool]:
        """The first few lines, however wide, and whether they are the whole file."""
        for size in (reader.SAMPLE_BYTES, 2 * limits.LINE_BYTES):
            head = self.origin.head(size, self.encoding)
            if len(head) < size or head.count(b"\n") + head.count(b"\r") > 8:
                break
        return head[self.start :], len(head) < size

    def read_header(self, rows: list[list[str]]) -> Layout:
        return find_layout(rows, self.origin.name)

    def whole_records(self, data: bytearray, complete: bool) -> tuple[int, Quoting]:
        if self.quotes:
            return whole_records(data, self.separator, complete)
        return len(data) if complete else whole_lines(data), Quoting.NONE

    def batches(self, request: CellRequest) -> Iterator[CellBatch]:
        codes_as_text = request._replace(numbers=set(request.numbers) - set(request.maybe_codes))
        for block in self.blocks(request.size):
            if block.ends_file:
                self._drop_totals(block)
            has_codes = bool(request.maybe_codes) and has_leading_zero(block.data, self.separator)
            table = self._table(block, codes_as_text if has_codes else request)
            if any(numbers.may_be_rounded(table[name]) for name in request.maybe_codes):
                table = self._table(block, codes_as_text)
            yield CellBatch(table, partial(self._place_of_row, block), block.progress)

    def _drop_totals(self, block: TextBlock) -> None:
        end = len(block.data.rstrip(b" \t\r\n" + self.separator))
        start = max(block.data.rfind(ending, 0, end) for ending in (b"\n", b"\r")) + 1
        last = next(records(block.data[start:], self.separator, quotes=self.quotes), None)
        if last and is_totals_row(_texts(last), self._first_rows):
            del block.data[start:]
            if not self._told_of_totals:
                self._told_of_totals = True
                tell_of_totals(self.place(block.offset + start))

    def _table(self, block: TextBlock, request: CellRequest) -> pa.Table:
        if self._is_regular(block):
            with suppress(pa.ArrowInvalid):
                table = self._parse(block.data, request, block.quoting, self.spare)
                asked, spare = table.columns[: len(request.names)], table.columns[len(request.names) :]
                has_empty_rows = cells.may_have_blank_row(asked) and self._has_empty_rows(block.data)
                if not has_empty_rows and not any(cells.count(cells.trimmed(column)) for column in spare):
                    return table.select(request.names)
        rewritten = bytearray()
        for record in self.rows(block):
            rewritten += self._rewritten(record, block)
        return self._parse(rewritten + b"\n", request, Quoting.IRREGULAR)

    def _is_regular(self, block: TextBlock) -> bool:
        if block.quoting is Quoting.MULTILINE and self._doubts_quotes:
            return not quotes_a_separator(block.data, self.separator)
        return block.quoting is not Quoting.IRREGULAR

    def _parse(self, data: bytearray, request: CellRequest, quoting: Quoting, spare: int = 0) -> pa.Table:
        width = self.layout.width + spare
        keys = {name: str(self.layout.positions[name]) for name in request.names}
        keys |= {" " * position: str(position) for position in range(self.layout.width, width)}
        # Rewritten text may have lines of any length, so it is not divided among threads.
        share = len(data) if quoting is Quoting.IRREGULAR else _BYTES_PER_THREAD + 500 * width
        read = csv.ReadOptions(
            use_threads=thread_count() > 1, block_size=share, column_names=list(map(str, range(width)))
        )
        parse = csv.ParseOptions(
            delimiter=self.separator.decode(),
            quote_char=quoting is not Quoting.NONE and '"',
            newlines_in_values=quoting in (Quoting.MULTILINE, Quoting.IRREGULAR),
        )
        convert = csv.ConvertOptions(
            include_columns=list(keys.values()),
            column_types={
                key: pa.float64() if name in request.numbers else _TEXT for name, key in keys.items()
            },
            null_values=[*self.missing_marks, *cells.MISSING_MARKS],
            decimal_point=request.decimal,
        )
        try:
            return csv.read_csv(arrow_copy(data), read, parse, convert).rename_columns(list(keys))
        except pa.ArrowInvalid:
            if not request.numbers:
                raise
        return self._parse(data, request._replace(numbers=()), quoting, spare)

    def _has_empty_rows(self, data: bytearray) -> bool:
        filler = rb'[ \t\v\f"%b]++(?![^\r\n])' % re.escape(self.separator)
        return any(re.search(start + filler, data) for start in (rb"\A", rb"\n", rb"\r"))

    def rows(self, block: TextBlock) -> Iterator[RawRow]:
        """The records of a block that are rows of the table."""
        found = records(block.data, self.separator, quotes=self.quotes)
        if self._doubts_quotes:
            found = (row for record in found for row in self._unjoined(record, block))
        return (record for record in found if b"".join(record.cells).strip())

    def _unjoined(self, record: RawRow, block: TextBlock) -> list[RawRow]:
        """A record or, if quotes have joined lines that are each a whole row, those lines."""
        if not any(self.separator in cell for cell in record.cells):
            return [record]
        lines = list(records(block.data[record.start : record.end], self.separator, quotes=False))
        if len(lines) == 1 or any(len(line.cells) != self.layout.width + self.spare for line in lines):
            return [record]
        # No program that quotes its cells writes irregular quotes.
        if block.quoting is not Quoting.IRREGULAR:
            raise DataError(
                f"{self.place(block.offset + record.start)} opens a quote that joins {len(lines)} lines, each of "
                "which could be a row. Give --no-quotes if they are rows, or --quotes if they are one."
            )
        return [RawRow(record.start + line.start, record.start + line.end, line.cells) for line in lines]

    def _place_of_row(self, block: TextBlock, row: int) -> str:
        return self.place(block.offset + next(islice(self.rows(block), row, None)).start)

    def _rewritten(self, record: RawRow, block: TextBlock) -> bytes:
        """A row with the right number of cells, all quoted, or an error that says what is wrong with it."""
        offset, width = block.offset + record.start, self.layout.width
        self.check_length(record.end - record.start, offset)
        self.decoded(block.data[record.start : record.end], offset)
        self.check_quotes(record, block.offset)
        self.check_width(record.cells, offset)
        row = record.cells[:width] + [b""] * (width - len(record.cells))
        return self.separator.join([b'"%b"' % cell.replace(b'"', b'""') for cell in row]) + b"\n"

    def check_quotes(self, record: RawRow, offset: int) -> None:
        if record.stray_quote and not self._doubts_quotes:
            raise DataError(
                f"{self.place(offset + record.start)} opens a quote that does not close with its cell. "
                'Close it, and write a quote inside a quoted cell twice (""), or give --no-quotes.'
            )

    def check_width(self, row: list[bytes], offset: int) -> None:
        needed = self.layout.width
        if len(row) < needed:
            absent = next(name for name, position in self.layout.positions.items() if position >= len(row))
            problem = f"ends before column {absent!r}"
        elif b"".join(row[needed:]).strip():
            problem = f"goes on past the last column, {self.names[-1]!r}"
        else:
            return
        raise DataError(
            f"{self.place(offset)} {problem}: the header has {needed} cells and this row has {len(row)}. "
            f"Correct the row, put quotes around cells that hold {self.separator.decode()!r}, "
            "or name another --separator."
        )


def _texts(record: RawRow) -> list[str]:
    return [cell.decode(errors="replace").strip() for cell in record.cells]
