"""One sheet of a workbook, which is read whole."""

import logging
from collections.abc import Iterator
from functools import partial, reduce
from typing import Any

import fastexcel
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from posteriori.files import cells
from posteriori.files.layout import SAMPLE_ROWS, find_layout
from posteriori.files.options import find_column
from posteriori.files.origin import Origin
from posteriori.files.source import Batch, Request, Source
from posteriori.runtime.errors import DataError, ParameterError, listing

# Without a handler, Python prints its remarks about empty columns.
logging.getLogger("fastexcel").addHandler(logging.NullHandler())


class Workbook(Source):
    def __init__(self, origin: Origin, sheet: str | None) -> None:
        self.origin = origin
        try:
            with origin.open() as (content, _):
                book = fastexcel.read_excel(content.read())
            self._load(book, self._sheet(book, sheet))
        except fastexcel.FastExcelError as error:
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
        head = zip(*(column.to_pylist() for column in text.slice(0, SAMPLE_ROWS).columns), strict=True)
        layout = find_layout([[(cell or "").strip() for cell in row] for row in head], self._where)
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
        self._table = pa.table(columns).filter(filled)
        self._row_numbers = np.flatnonzero(filled) + skip + 1

    def batches(self, request: Request) -> Iterator[Batch]:
        total = len(self._table)
        rows = max(1, request.size * total // max(1, self._table.nbytes))
        for start in range(0, total, rows):
            table = self._table.select(request.names).slice(start, rows)
            yield Batch(table, partial(self._place, start), (start + len(table)) / total)

    def _place(self, before: int, row: int) -> str:
        return f"{self._where}, row {self._row_numbers[before + row]}"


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
