"""CSV and its relatives. Arrow parses every block; one that it would get wrong is rewritten first."""

from abc import abstractmethod
from collections.abc import Collection, Iterator
from functools import partial
from itertools import islice

import pyarrow as pa
from pyarrow import csv

from posteriori.data.files.headers import usual_width
from posteriori.data.files.layout import SAMPLE_ROWS, Layout, find_layout
from posteriori.data.files.options import ReadOptions
from posteriori.data.files.reader import CellBatch, CellRequest
from posteriori.data.files.records import (
    Quoting,
    RawRow,
    has_leading_zero,
    quotes_a_separator,
    records,
    whole_records,
)
from posteriori.data.files.sieve import Sieve
from posteriori.data.files.text import TextBlock, TextFile, TextReader, arrow_copy, line_breaks
from posteriori.data.parsing import cells, numbers
from posteriori.runtime.errors import DataError
from posteriori.runtime.mentions import mention
from posteriori.runtime.threads import thread_count

_TEXT = pa.dictionary(pa.int32(), pa.string())  # so that each distinct cell is examined once
# Arrow gives each thread a piece of the block, which must hold several lines however many cells they have.
_BYTES_PER_THREAD = 2 * 2**20
_BYTES_PER_CELL = 500


class Delimited(TextReader):
    """Rows of cells between separators. ``head`` is the start of the file, from the first line to be read."""

    sieve: Sieve | None = None  # formats with strict rules have no notes to sift out

    def __init__(
        self,
        text: TextFile,
        head: TextBlock,
        separator: bytes,
        options: ReadOptions,
        expected: Collection[str] = (),
    ) -> None:
        super().__init__(text, head.offset)
        self.separator = separator
        self.points_may_group = separator == b";"
        self.quotes = options.quotes is not False
        # Tab-separated text is often written with no quoting at all, so its quotes can be plain text.
        self._doubts_quotes = options.quotes is None and separator == b"\t"

        converted = self.converted(head)
        sample = self._sample(converted)
        self.layout = self.read_header(converted, sample, options, expected)
        self.names = tuple(self.layout.positions)
        self.metas = self.layout.metas
        above, body = sample[: self.layout.first_row], sample[self.layout.first_row :]
        # Rows may go on past the last column with empty cells, or with anything if the header goes on too.
        self._header_width = len(above[self.layout.header].cells) if self.layout.header is not None else 0
        self._row_width = max(self.layout.width, usual_width([row.cells for row in body if row.is_filled]))
        if above:
            lines_above = (
                1 + line_breaks(converted.data[: above[-1].start]) + sum(map(line_breaks, above[-1].cells))
            )
            self.start = head.without_lines(lines_above).offset

    def converted(self, block: TextBlock) -> TextBlock:
        """The block as delimited text. Formats that are not quite that rewrite each line here."""
        return block

    def _sample(self, head: TextBlock) -> list[RawRow]:
        found = records(head.data, self.separator, quotes=self.quotes, complete=head.ends_file)
        sample = list(islice(found, SAMPLE_ROWS))
        if sample:
            self.text.decoded(head, 0, sample[-1].end)
        else:
            self.text.check_length(head, 0, len(head.data))
        return sample

    def read_header(
        self, head: TextBlock, sample: list[RawRow], options: ReadOptions, expected: Collection[str]
    ) -> Layout:
        rows = [row.texts() for row in sample]
        layout = find_layout(rows, self.origin.name, options, expected)
        if layout.header is not None:
            self._check_quotes(head, sample[layout.header])
        self.sieve = Sieve(
            self.text, self.separator, self.quotes, layout, head, sample, rows, options.missing
        )
        return layout

    def whole_records(self, data: bytearray, complete: bool) -> tuple[int, Quoting]:
        if self.quotes:
            return whole_records(data, self.separator, complete)
        return super().whole_records(data, complete)

    def batches(self, request: CellRequest) -> Iterator[CellBatch]:
        codes_as_text = request._replace(numbers=set(request.numbers) - set(request.maybe_codes))
        for block in map(self.converted, self.blocks(request.size)):
            if self.sieve is not None and block.ends_file:
                self.sieve.cut_footer(block)
            has_codes = bool(request.maybe_codes) and has_leading_zero(block.data, self.separator)
            table = self._table(block, codes_as_text if has_codes else request)
            if any(numbers.may_be_rounded(table[name]) for name in request.maybe_codes):
                table = self._table(block, codes_as_text)
            yield CellBatch(table, partial(self._place_of_row, block), block.progress)

    def _table(self, block: TextBlock, request: CellRequest) -> pa.Table:
        table = self._parsed_as_it_is(block, request)
        if self.sieve is not None and self.sieve.cut_headings(block, table):
            table = self._parsed_as_it_is(block, request)
        if table is not None:
            return table
        rewritten = bytearray()
        for row in self.rows(block):
            rewritten += self._rewritten(block, row)
        return self._parse(rewritten or bytearray(b"\n"), request, Quoting.IRREGULAR, self.layout.width)

    def is_regular(self, block: TextBlock) -> bool:
        """Whether Arrow splits this block's lines and cells as ``rows`` does."""
        if block.quoting is Quoting.MULTILINE and self._doubts_quotes:
            return not quotes_a_separator(block.data, self.separator)
        return block.quoting is not Quoting.IRREGULAR

    def _parsed_as_it_is(self, block: TextBlock, request: CellRequest) -> pa.Table | None:
        """The table, unless some line is not a plain row."""
        if not self.is_regular(block):
            return None
        try:
            table = self._parse(block.data, request, block.quoting, self._row_width)
        except pa.ArrowInvalid:
            return None
        past_the_end = table.columns[len(request.names) :]
        if any(cells.count(cells.trimmed(column)) for column in past_the_end):
            return None
        table = table.select(range(len(request.names)))
        return None if self.sieve is not None and self.sieve.finds_note(block, table) else table

    def _parse(self, data: bytearray, request: CellRequest, quoting: Quoting, width: int) -> pa.Table:
        """The requested columns and then any that must be empty. Numbers come as text unless all are plain."""
        positions = [self.layout.positions[name] for name in request.names]
        types = [pa.float64() if name in request.numbers else _TEXT for name in request.names]
        if width > self._header_width:
            positions += range(self.layout.width, width)
        keys = [str(position) for position in positions]
        is_rewritten = quoting is Quoting.IRREGULAR
        # Rewritten text may have lines of any length, so it is not divided among threads.
        piece = len(data) if is_rewritten else _BYTES_PER_THREAD + _BYTES_PER_CELL * width
        read = csv.ReadOptions(
            use_threads=thread_count() > 1, block_size=piece, column_names=list(map(str, range(width)))
        )
        parse = csv.ParseOptions(
            delimiter=self.separator.decode(),
            quote_char=False if quoting is Quoting.NONE else '"',
            newlines_in_values=quoting in (Quoting.MULTILINE, Quoting.IRREGULAR),
            ignore_empty_lines=width > 1 or is_rewritten,  # in a single column, they are missing values
        )
        convert = csv.ConvertOptions(
            include_columns=keys,
            column_types=dict.fromkeys(keys, _TEXT) | dict(zip(keys, types, strict=False)),
            null_values=[*self.missing_marks, *cells.MISSING_MARKS],
            decimal_point=request.decimal,
        )
        try:
            table = csv.read_csv(arrow_copy(data), read, parse, convert)
        except pa.ArrowInvalid:
            if not request.numbers:
                raise
            return self._parse(data, request._replace(numbers=()), quoting, width)
        return table.rename_columns([*request.names, *keys[len(request.names) :]])

    def rows(self, block: TextBlock) -> Iterator[RawRow]:
        """The records of a block that are rows of the table. An empty one is, if it has all its cells."""
        for record in records(block.data, self.separator, quotes=self.quotes):
            for row in self._unjoined(block, record) if self._doubts_quotes else [record]:
                if not row.is_filled:
                    if len(row.cells) >= self._row_width:
                        yield row
                elif self.sieve is None or not self.sieve.is_note(block, row):
                    yield row

    def _unjoined(self, block: TextBlock, record: RawRow) -> list[RawRow]:
        """A record or, if quotes have joined lines that are each a whole row, those lines."""
        if not any(self.separator in cell for cell in record.cells):
            return [record]
        lines = list(records(block.data[record.start : record.end], self.separator, quotes=False))
        if len(lines) == 1 or any(len(line.cells) != self._row_width for line in lines):
            return [record]
        # No program that quotes its cells writes irregular quotes.
        if block.quoting is not Quoting.IRREGULAR:
            raise DataError(
                f"{self.text.place(block, record.start)} opens a quote that joins {len(lines)} lines, each of "
                f"which could be a row. Give {mention('ReadOptions.quotes', False)} if they are rows, "
                f"or {mention('ReadOptions.quotes', True)} if they are one."
            )
        return [RawRow(record.start + line.start, record.start + line.end, line.cells) for line in lines]

    def _place_of_row(self, block: TextBlock, index: int) -> str:
        row = next(islice(self.rows(block), index, None))
        return self.text.place(block, row.start)

    def _rewritten(self, block: TextBlock, row: RawRow) -> bytes:
        """A row with the right number of cells, all quoted, or an error that says what is wrong with it."""
        self.text.check_length(block, row.start, row.end)
        self.text.decoded(block, row.start, row.end)
        self._check_quotes(block, row)
        self.check_width(block, row)
        padding = [b""] * (self.layout.width - len(row.cells))
        quoted = [b'"%b"' % cell.replace(b'"', b'""') for cell in row.cells[: self.layout.width] + padding]
        return self.separator.join(quoted) + b"\n"

    def _check_quotes(self, block: TextBlock, row: RawRow) -> None:
        if row.stray_quote and not self._doubts_quotes:
            raise DataError(
                f"{self.text.place(block, row.start)} opens a quote that does not close with its cell. "
                'Close it, and write a quote inside a quoted cell twice (""), '
                f"or give {mention('ReadOptions.quotes', False)}."
            )

    def check_width(self, block: TextBlock, row: RawRow) -> None:
        width, count = self.layout.width, len(row.cells)
        if count < width:
            absent = next(name for name, position in self.layout.positions.items() if position >= count)
            problem = f"ends before column {absent!r}"
        elif count > self._header_width and b"".join(row.cells[width:]).strip():
            problem = f"goes on past the last column, {self.names[-1]!r}"
        else:
            return
        raise DataError(
            f"{self.text.place(block, row.start)} {problem}: the table has {width} columns and this row has "
            f"{count} cells. {self.remedy_for_width()}"
        )

    def remedy_for_width(self) -> str:
        return (
            f"Correct the row, put quotes around cells that hold {self.separator.decode()!r}, "
            f"or give another {mention('ReadOptions.separator')} or {mention('ReadOptions.header_line')}."
        )


class Converted(Delimited):
    """A format of one row on each line, which ``converted_lines`` turns into delimited text."""

    @abstractmethod
    def converted_lines(self, data: bytearray) -> bytearray:
        """The same lines, with ``separator`` between their cells."""

    def whole_records(self, data: bytearray, complete: bool) -> tuple[int, Quoting]:
        return TextReader.whole_records(self, data, complete)

    def converted(self, block: TextBlock) -> TextBlock:
        data = self.converted_lines(block.data)
        _, quoting = super().whole_records(data, complete=True)
        return block._replace(data=data, quoting=quoting)
