"""Writing tables to one sheet of an xlsx file, in which text stays text and no value changes."""

import datetime
import io
import math
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, BinaryIO

import pyarrow as pa

from posteriori.data.parsing import cells
from posteriori.runtime.errors import LimitError
from posteriori.runtime.kinds import Kind

if TYPE_CHECKING:
    from xlsxwriter.worksheet import Worksheet

# Excel's own limits.
SHEET_ROWS = 1_048_576
SHEET_COLUMNS = 16_384
CELL_CHARACTERS = 32_767
_LONGEST_WHOLE_NUMBER = 10**15  # it keeps 15 digits
_FIRST_SOUND_MONTH = (1900, 3)  # its calendar starts in 1900, and gives that year a 29 February

_ROWS_AT_A_TIME = 10_000  # Python's objects take many times the room of Arrow's cells
_OPTIONS = {
    "constant_memory": True,
    "use_zip64": True,
    "remove_timezone": True,
    "default_date_format": "yyyy-mm-dd hh:mm:ss",
}


def write_workbook(tables: Iterable[pa.Table], file: BinaryIO) -> None:
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    # XlsxWriter leaves its zip open if the disk fills, so the zip is made in memory.
    packed = io.BytesIO()
    with tempfile.TemporaryDirectory(prefix="posteriori-", ignore_cleanup_errors=True) as scratch:
        book = Workbook(packed, _OPTIONS | {"tmpdir": scratch})
        sheet = book.add_worksheet()
        try:
            for row, values in enumerate(_rows(tables)):
                for column, value in enumerate(values):
                    _write_cell(sheet, row, column, value)
            book.close()
        except FileCreateError as error:
            raise error.args[0] from None  # the OSError that it wraps
        finally:
            with suppress(OSError):
                sheet.row_data_fh.close()
    file.write(packed.getbuffer())


def _write_cell(sheet: "Worksheet", row: int, column: int, value: object) -> None:
    if isinstance(value, float) and math.isfinite(value):
        sheet.write_number(row, column, value)
    elif isinstance(value, str) or _would_change(value):
        _write_text(sheet, row, column, str(value))
    elif not isinstance(value, float):  # which would be NaN, a missing value
        sheet.write(row, column, value)


def _would_change(value: object) -> bool:
    """Whether Excel has no such number or date."""
    if isinstance(value, datetime.date):
        return (value.year, value.month) < _FIRST_SOUND_MONTH
    if isinstance(value, float):
        return math.isinf(value)
    return isinstance(value, int) and abs(value) >= _LONGEST_WHOLE_NUMBER


def _write_text(sheet: "Worksheet", row: int, column: int, text: str) -> None:
    """Never as a formula or a link, as ``write`` might."""
    if len(text) > CELL_CHARACTERS:
        raise _too_large(f"{CELL_CHARACTERS:,} characters in a cell")
    if text.startswith("<r>") and text.endswith("</r>"):
        # XlsxWriter would copy this into the sheet as XML. In pieces, it is escaped.
        sheet.write_rich_string(row, column, text[0], text[1], text[2:])
    else:
        sheet.write_string(row, column, text)


def _rows(tables: Iterable[pa.Table]) -> Iterator[Iterable[object]]:
    """The header, and then each row."""
    row_count = 1
    for index, table in enumerate(tables):
        row_count += len(table)
        if row_count > SHEET_ROWS or table.num_columns > SHEET_COLUMNS:
            raise _too_large(f"{SHEET_ROWS:,} rows and {SHEET_COLUMNS:,} columns")
        if index == 0:
            yield table.column_names
        for batch in table.to_batches(_ROWS_AT_A_TIME):
            yield from zip(*map(_values, batch.columns), strict=True)


def _values(column: pa.Array) -> list[object]:
    is_nested = cells.kind_of(column.type) is Kind.OTHER
    return list((as_text(column) if is_nested else column).to_pylist())


def as_text(column: pa.Array) -> pa.Array:
    """Strings as they are, and anything else as Python prints it."""
    if cells.kind_of(column.type) is Kind.STRING:
        return column.cast(pa.string())
    return pa.array([None if value is None else str(value) for value in column.to_pylist()], pa.string())


def _too_large(limit: str) -> LimitError:
    return LimitError(f"A sheet holds at most {limit}. Write .csv or .parquet instead.")
