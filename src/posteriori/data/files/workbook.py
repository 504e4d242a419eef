"""One sheet of a workbook, which is read whole."""

import io
import logging
import re
import zipfile
import zlib
from collections.abc import Iterator
from functools import partial, reduce
from typing import Any

import fastexcel
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from posteriori.data.files import cells
from posteriori.data.files.layout import SAMPLE_ROWS, find_layout
from posteriori.data.files.options import find_column
from posteriori.data.files.origin import Origin
from posteriori.data.files.reader import CellBatch, CellRequest, Reader
from posteriori.data.files.totals import is_totals_row, tell_of_totals
from posteriori.runtime.errors import DataError, LimitError, ParameterError, listing

UNPACKED_BYTES = 2 * 2**30
SHEET_CELLS = 100_000_000

_SHEET = re.compile(r"xl/worksheets/[^/]+\.xml")
_EXTENT = re.compile(rb'<dimension ref="\w+:([A-Z]{1,3})(\d{1,7})"')
_FILLED = re.compile(rb'<c r="([A-Z]{1,3})(\d{1,7})"[^<>]*(?<!/)>')

# Without a handler, Python prints its remarks about empty columns.
logging.getLogger("fastexcel").addHandler(logging.NullHandler())


class Workbook(Reader):
    def __init__(self, origin: Origin, sheet: str | None) -> None:
        self.origin = origin
        try:
            with origin.open() as (content, _):
                stored = content.read()
            _check_archive(stored, origin.name)
            book = fastexcel.read_excel(stored)
            self._load(book, self._sheet(book, sheet))
        except (fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error) as error:
            reason = str(error).splitlines()[0]
            raise DataError(f"Cannot read {origin.name} as a workbook: {reason}.") from None

    def _sheet(self, book: fastexcel.ExcelReader, asked: str | None) -> str:
        if asked is not None:
            if found := find_column(asked, book.sheet_names):
                return found
            raise ParameterError(
                f"{self.origin.name} has no sheet {asked!r}, only {listing(book.sheet_names)}."
            )
        sheets = (book.load_sheet(name, n_rows=1) for name in book.sheet_names)
        tables = [sheet for sheet in sheets if sheet.visible == "visible" and sheet.width]
        # A sheet of notes is one column wide.
        names = [sheet.name for sheet in [table for table in tables if table.width > 1] or tables]
        if not names:
            raise DataError(f"{self.origin.name} is empty.")
        if len(names) > 1:
            raise DataError(f"{self.origin.name} has the sheets {listing(names)}. Choose one with --sheet.")
        return names[0]

    def _load(self, book: fastexcel.ExcelReader, sheet: str) -> None:
        def load(skip: int, **options: Any) -> pa.RecordBatch:
            return book.load_sheet(sheet, header_row=None, skip_rows=skip, **options).to_arrow()

        self._where = f"{self.origin.name}, sheet {sheet!r}"
        text = load(0, dtypes="string")
        head = _rows(text.slice(0, SAMPLE_ROWS))
        layout = find_layout(head, self._where)
        self.names, self.metas = tuple(layout.positions), layout.metas
        skip = layout.header + 1
        text = text.slice(skip)
        typed = load(skip, schema_sample_rows=None) if len(text) else text
        numbers = load(skip, dtypes="float") if len(text) else text
        columns = {
            name: _faithful(typed[position], text[position], numbers[position])
            for name, position in layout.positions.items()
        }
        filled = reduce(pc.or_, (cells.trimmed(column).is_valid() for column in text.columns))
        rows = np.flatnonzero(filled)
        if len(rows) and is_totals_row(_rows(text.slice(rows[-1], 1))[0], head[skip:]):
            tell_of_totals(f"{self._where}, row {rows[-1] + skip + 1}")
            rows = rows[:-1]
        self._table = pa.table(columns).take(rows)
        self._row_numbers = rows + skip + 1

    def batches(self, request: CellRequest) -> Iterator[CellBatch]:
        total = len(self._table)
        rows = max(1, request.size * total // max(1, self._table.nbytes))
        for start in range(0, total, rows):
            table = self._table.select(request.names).slice(start, rows)
            yield CellBatch(table, partial(self._place, start), (start + len(table)) / total)

    def _place(self, before: int, row: int) -> str:
        return f"{self._where}, row {self._row_numbers[before + row]}"


def _check_archive(stored: bytes, name: str) -> None:
    """A small file can unpack to a huge one, and a sheet takes room for every cell up to its farthest."""
    if not zipfile.is_zipfile(io.BytesIO(stored)):
        return
    with zipfile.ZipFile(io.BytesIO(stored)) as archive:
        if not any(member.startswith(("xl/", "content.xml")) for member in archive.namelist()):
            raise DataError(
                f"{name} is a zip archive, not a table. Unpack it first. If it is a model, name it before the data."
            )
        if sum(member.file_size for member in archive.infolist()) > UNPACKED_BYTES:
            raise LimitError(
                f"{name} unpacks to more than {UNPACKED_BYTES / 2**30:g} GiB, which is the limit. Save it as CSV."
            )
        for member in filter(_SHEET.fullmatch, archive.namelist()):
            with archive.open(member) as sheet:
                start = sheet.read(4096)
                # The stated extent also counts cells that are only formatted, which take no room.
                if (
                    _area(_EXTENT.findall(start)) > SHEET_CELLS
                    and _area(_FILLED.findall(start + sheet.read())) > SHEET_CELLS
                ):
                    raise LimitError(
                        f"{name} has a sheet that spans more than {SHEET_CELLS:,} cells, which is the limit. "
                        "Delete any stray cell far from the table, or save the table as CSV."
                    )


def _area(addresses: list[tuple[bytes, bytes]]) -> int:
    """The cells from A1 to the farthest of some columns' letters and rows' numbers."""
    letters = max((column for column, _ in addresses), key=lambda column: (len(column), column), default=b"")
    width = reduce(lambda number, letter: 26 * number + letter - ord("A") + 1, letters, 0)
    return width * max((int(row) for _, row in addresses), default=0)


def _rows(text: pa.RecordBatch) -> list[list[str]]:
    rows = zip(*(column.to_pylist() for column in text.columns), strict=True)
    return [[(cell or "").strip() for cell in row] for row in rows]


def _faithful(typed: pa.Array, text: pa.Array, numbers: pa.Array) -> pa.Array:
    """A column in its own type if every cell has that type, else as text."""
    if not pa.types.is_string(typed.type) and typed.null_count == text.null_count:
        return typed
    # As text, fastexcel rounds numbers to nine decimals.
    rounded = [
        repr(number) if number is not None and _differs(cell, number) else cell
        for cell, number in zip(text.to_pylist(), numbers.to_pylist(), strict=True)
    ]
    return pa.array(rounded, pa.string())


def _differs(cell: str | None, number: float) -> bool:
    try:
        return abs(float(cell or "") - number) > 0
    except ValueError:
        return False
