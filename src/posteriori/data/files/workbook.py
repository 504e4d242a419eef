"""One sheet of a workbook, which is read whole."""

import logging
import zipfile
import zlib
from collections.abc import Collection, Sequence
from datetime import datetime
from functools import cached_property, reduce
from typing import Any
from xml.etree.ElementTree import ParseError

import fastexcel
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from posteriori.data.files.layout import SAMPLE_ROWS, Layout, find_layout
from posteriori.data.files.notes import FOOTER_ROWS, Aside, Asides
from posteriori.data.files.options import ReadOptions, find_column
from posteriori.data.files.origin import Origin
from posteriori.data.files.profiles import Row
from posteriori.data.files.reader import LoadedReader
from posteriori.data.files.sheets import MergedCells, SheetArchive
from posteriori.data.parsing import cells
from posteriori.runtime.errors import DataError, ParameterError, listing
from posteriori.runtime.mentions import mention
from posteriori.runtime.records import Array

_DAY_ZERO = datetime(1899, 12, 31)
# What reading raises for a damaged file. zipfile has RuntimeError for a password, and more for odd headers.
_DAMAGE = (
    *(fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error, ParseError),
    *(EOFError, KeyError, OSError, RuntimeError, UnicodeError),
)

# Without a handler, Python prints their remarks about empty columns and sheets of charts.
for library in ("fastexcel", "calamine"):
    logging.getLogger(library).addHandler(logging.NullHandler())


class Workbook(LoadedReader):
    """Rows are given by their index in the sheet, which is one less than their number."""

    def __init__(self, origin: Origin, options: ReadOptions, expected: Collection[str]) -> None:
        self.origin = origin
        try:
            archive = SheetArchive(origin.read_whole(), origin.name)
            book = fastexcel.read_excel(archive.content)
            name = self._sheet_name(book, options.sheet)
            self._where = f"{origin.name}, sheet {name!r}"
            self._load(_Sheet(book, name, archive.merged_cells(name)), options, expected)
        except _DAMAGE as error:
            reason = str(error).partition("\n")[0]
            raise DataError(f"Cannot read {origin.name} as a workbook: {reason}.") from None

    def _sheet_name(self, book: fastexcel.ExcelReader, asked: str | None) -> str:
        if asked is not None:
            found = find_column(asked, book.sheet_names)
            if found is None:
                raise ParameterError(
                    f"{self.origin.name} has no sheet {asked!r}, only {listing(book.sheet_names)}."
                )
            return found
        if len(book.sheet_names) == 1:
            return book.sheet_names[0]
        sheets = (book.load_sheet(name, n_rows=1) for name in book.sheet_names)
        widths = {sheet.name: sheet.width for sheet in sheets if sheet.visible == "visible" and sheet.width}
        # A sheet of notes is one column wide.
        names = [name for name, width in widths.items() if width > 1] or list(widths)
        if not names:
            raise DataError(f"{self.origin.name} is empty.")
        if len(names) > 1:
            raise DataError(
                f"{self.origin.name} has the sheets {listing(names)}. Choose one with {mention('ReadOptions.sheet')}."
            )
        return names[0]

    def _load(self, sheet: "_Sheet", options: ReadOptions, expected: Collection[str]) -> None:
        skipped = (options.header_line or 1) - 1
        head = sheet.texts(range(skipped, min(sheet.height, skipped + SAMPLE_ROWS)))
        if options.header_line is not None and not (head and any(head[0])):
            raise DataError(
                f"{self._where} has no header in row {options.header_line}. "
                f"Give another {mention('ReadOptions.header_line')}, counting from 1."
            )
        layout = find_layout(head, self._where, options, expected)
        self.names, self.metas = tuple(layout.positions), layout.metas
        asides = Asides(layout, head, options.missing)
        for index in layout.subheadings:
            self._tell(asides, "units or descriptions", skipped + index)
        self._rows = self._rows_of_data(sheet, asides, skipped + layout.first_row)
        self.table = sheet.table(layout, self._rows)

    def _rows_of_data(self, sheet: "_Sheet", asides: Asides, first: int) -> Array:
        fullness = sheet.fullness()
        stop = max(first, 1 + int(np.flatnonzero(fullness)[-1]))
        last_rows = range(max(first, stop - FOOTER_ROWS), stop)
        footer = asides.footer(sheet.texts(last_rows))
        for index, aside in footer:
            self._tell(asides, aside, last_rows[index])
        if footer:
            stop = last_rows[footer[0][0]]
            while stop > first and not fullness[stop - 1]:
                stop -= 1
        is_data = np.zeros(sheet.height, bool)
        is_data[first:stop] = True

        for heading in asides.headings:
            for index in np.flatnonzero(is_data & sheet.rows_like(heading)).tolist():
                is_data[index] = False
                self._tell(asides, "the header again", index)
        lone = np.flatnonzero(is_data & (fullness == 1)) if asides.may_hide_notes else np.empty(0, int)
        for index, row in zip(lone.tolist(), sheet.texts(lone), strict=True):
            if asides.is_note(row):
                is_data[index] = False
                self._tell(asides, "a note", index)
        return np.flatnonzero(is_data)

    def _tell(self, asides: Asides, aside: Aside, index: int) -> None:
        if asides.is_news(aside):
            asides.tell(aside, f"{self._where}, row {index + 1}")

    def place_of_row(self, row: int) -> str:
        return f"{self._where}, row {self._rows[row] + 1}"


class _Sheet:
    """The cells of a sheet. fastexcel gives each column one type, so they are read as text and again typed."""

    def __init__(self, book: fastexcel.ExcelReader, name: str, merged: Sequence[MergedCells]) -> None:
        self._book, self._name = book, name
        sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
        text = sheet.to_arrow()
        self.height = len(text)
        # For the columns that have merged cells, the row that holds each row's value.
        self._value_rows: dict[int, Array] = {}
        positions = (
            {column.absolute_index: column.index for column in sheet.available_columns()} if merged else {}
        )
        for column, top, bottom in merged:
            if column in positions:
                value_rows = self._value_rows.setdefault(positions[column], np.arange(self.height))
                value_rows[top : bottom + 1] = top
        self._text = [self._unmerged(column, position) for position, column in enumerate(text.columns)]
        self._trimmed = [cells.trimmed(column) for column in self._text]

    def _unmerged(self, column: pa.Array, position: int) -> pa.Array:
        return column.take(self._value_rows[position]) if position in self._value_rows else column

    def _columns(self, skipped: int, **options: Any) -> list[pa.Array]:
        """The columns below some rows, with nulls in place of those rows."""
        sheet = self._book.load_sheet(self._name, header_row=None, skip_rows=skipped, **options)
        padded = (pa.concat_arrays([pa.nulls(skipped, part.type), part]) for part in sheet.to_arrow().columns)
        return [self._unmerged(column, position) for position, column in enumerate(padded)]

    def texts(self, rows: Sequence[int] | Array) -> list[Row]:
        indexes = pa.array(rows, pa.int64())
        columns = [column.take(indexes).fill_null("").to_pylist() for column in self._trimmed]
        return [list(row) for row in zip(*columns, strict=True)]

    def fullness(self) -> Array:
        """The number of filled cells in each row."""
        return reduce(
            np.add, (np.asarray(column.is_valid()) for column in self._trimmed), np.zeros(self.height, int)
        )

    def rows_like(self, row: Row) -> Array:
        pairs = zip(self._trimmed, row, strict=True)
        return np.asarray(reduce(pc.and_, (pc.equal(column.fill_null(""), cell) for column, cell in pairs)))

    def table(self, layout: Layout, rows: Array) -> pa.Table:
        """Each column in its own type if every cell of these rows has that type, and else as text."""
        typed = self._columns(int(rows[0]), schema_sample_rows=None) if len(rows) else self._text
        columns = {}
        for name, position in layout.positions.items():
            values, text = typed[position].take(rows), self._text[position].take(rows)
            if not pa.types.is_string(values.type) and values.null_count == text.null_count:
                columns[name] = _without_day_zero(values)
            elif pc.match_substring_regex(text, r"^-?\d+(\.\d+)?$").true_count:
                columns[name] = _with_all_digits(text, self._numbers[position].take(rows))
            else:
                columns[name] = text
        return pa.table(columns)

    @cached_property
    def _numbers(self) -> list[pa.Array]:
        return self._columns(0, dtypes="float")


def _without_day_zero(values: pa.Array) -> pa.Array:
    """Excel keeps a time of day as a moment of the day before its calendar starts."""
    if not pa.types.is_timestamp(values.type):
        return values
    since_day_zero = pc.subtract(values, pa.scalar(_DAY_ZERO, values.type))
    is_on_day_zero = pc.equal(values.cast(pa.date32()), _DAY_ZERO.date())
    return values if is_on_day_zero.false_count else since_day_zero


def _with_all_digits(text: pa.Array, numbers: pa.Array) -> pa.Array:
    """As text, fastexcel rounds numbers to nine decimals."""
    shown = cells.matching(text, r"-?\d+(\.\d+)?").cast(pa.float64())
    is_rounded = pc.not_equal(shown, numbers).fill_null(False)
    return pc.if_else(is_rounded, numbers.cast(text.type), text)
