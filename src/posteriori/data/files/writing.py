"""Writing tables as they come, completely or not at all."""

import math
import os
import tempfile
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from json import JSONEncoder
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc

from posteriori.data.parsing import cells
from posteriori.runtime.atomic import replacing
from posteriori.runtime.errors import DataError, LimitError, ParameterError
from posteriori.runtime.kinds import Kind
from posteriori.runtime.threads import parallel_map

SHEET_ROWS = 1_048_576
SHEET_COLUMNS = 16_384
CELL_CHARACTERS = 32_767
_LINES_AT_A_TIME = 2**16

_FORMULA = r"^\s*[-+=@]"
# Signs alone, as in `+` or `--`, and signed numbers compute nothing.
_HARMLESS = r"^\s*(?:[-+=@]+|[-+][\d.,]+(?:[eE][-+]?\d+)?%?|[-+](?i:inf))\s*$"


def stream_table(tables: Iterable[pa.Table], stream: BinaryIO, suffix: str) -> None:
    """Write tables with the same columns to an open stream, in the format of files with this suffix."""
    _WRITERS[suffix](tables, stream)
    stream.flush()


def write_table(tables: Iterable[pa.Table], path: str | os.PathLike[str]) -> None:
    """Write tables with the same columns to one file, in the format of its suffix."""
    suffix = Path(path).suffix.lower()
    if suffix not in _WRITERS:
        raise ParameterError(
            f"Cannot write {path}: its name must end in .csv, .tsv, .jsonl, .parquet or .xlsx."
        )
    try:
        with replacing(path) as scratch, scratch.open("wb") as file:
            _WRITERS[suffix](tables, file)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise DataError(f"Cannot write {path}: {error.strerror or error}.") from None


def _write_delimited(tables: Iterable[pa.Table], file: BinaryIO, separator: str) -> None:
    for lines in parallel_map(partial(_lines, separator=separator), _with_header(tables)):
        file.write(lines)


def _with_header(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    for index, table in enumerate(tables):
        if index == 0:
            yield pa.table([[name] for name in table.column_names], table.column_names)
        yield from (table.slice(top, _LINES_AT_A_TIME) for top in range(0, len(table), _LINES_AT_A_TIME))


def _lines(table: pa.Table, separator: str) -> pa.Buffer:
    # Arrow's own writer quotes either every string or none.
    fields = [_fields(cells.whole(column), separator) for column in table.columns]
    if len(fields) == 1:
        fields[0] = fields[0].fill_null('""')  # or the row would be a blank line
    fields[-1] = pc.binary_join_element_wise(fields[-1], "\n", "", null_handling="replace")
    lines = pc.binary_join_element_wise(*fields, separator, null_handling="replace")
    return lines.buffers()[2][: pc.sum(pc.binary_length(lines)).as_py()]


def _fields(column: pa.Array, separator: str) -> pa.Array:
    if pa.types.is_dictionary(column.type):
        return _fields(column.dictionary, separator).take(column.indices)
    kind = cells.kind_of(column.type)
    if kind is Kind.DATE and not pa.types.is_duration(column.type):
        return pc.replace_substring_regex(column.cast(pa.string()), r"\.0+(Z|[-+]\d+)?$", r"\1")
    if kind in (Kind.NUMBER, Kind.BOOLEAN, Kind.EMPTY):
        return column.cast(pa.string())
    encoded = _as_text(column).dictionary_encode()
    text = encoded.dictionary
    runs = pc.and_not(pc.match_substring_regex(text, _FORMULA), pc.match_substring_regex(text, _HARMLESS))
    text = pc.if_else(runs, pc.binary_join_element_wise("'", text, ""), text)
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")
    # A spreadsheet may split at a semicolon or a tab too, and run what follows it.
    return pc.if_else(pc.match_substring_regex(text, f'[{separator};\t"\r\n]'), quoted, text).take(
        encoded.indices
    )


def _as_text(column: pa.Array) -> pa.Array:
    if cells.kind_of(column.type) is Kind.STRING:
        return column.cast(pa.string())
    return pa.array([None if value is None else str(value) for value in column.to_pylist()], pa.string())


def _write_json_lines(tables: Iterable[pa.Table], file: BinaryIO) -> None:
    encode = JSONEncoder(ensure_ascii=False, default=str).encode
    for table in tables:
        # JSON has no NaN or infinity.
        columns = [
            pc.if_else(pc.is_finite(column), column, None) if pa.types.is_floating(column.type) else column
            for column in table.columns
        ]
        for batch in pa.table(columns, table.column_names).to_batches(10_000):
            file.write("".join(f"{encode(row)}\n" for row in batch.to_pylist()).encode())


def _write_parquet(tables: Iterable[pa.Table], file: BinaryIO) -> None:
    import pyarrow.parquet as pq

    rest = iter(tables)
    first = next(rest, pa.table({}))
    # Fractions seldom repeat, so a dictionary of them only costs time.
    repeating = [field.name for field in first.schema if not pa.types.is_floating(field.type)]
    with pq.ParquetWriter(file, first.schema, use_dictionary=repeating) as writer:
        writer.write_table(first)
        for table in rest:
            try:
                writer.write_table(table.cast(first.schema))
            except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
                raise DataError(f"A column changes its type midway ({error}). Write CSV instead.") from None


def _write_workbook(tables: Iterable[pa.Table], file: BinaryIO) -> None:
    import xlsxwriter

    with tempfile.TemporaryDirectory() as scratch:
        options = {
            "constant_memory": True,
            "tmpdir": scratch,
            "use_zip64": True,
            "remove_timezone": True,
            "default_date_format": "yyyy-mm-dd hh:mm:ss",
        }
        with xlsxwriter.Workbook(file, options) as book:
            sheet = book.add_worksheet()
            for number, row in enumerate(_sheet_rows(tables)):
                for position, value in enumerate(row):
                    if isinstance(value, float) and not math.isfinite(value):
                        value = None if math.isnan(value) else str(value)
                    if isinstance(value, str) and len(value) > CELL_CHARACTERS:
                        raise _too_large(f"{CELL_CHARACTERS:,} characters in a cell")
                    # Only ``write_string`` never takes text for a formula or a link.
                    (sheet.write_string if isinstance(value, str) else sheet.write)(number, position, value)


def _sheet_rows(tables: Iterable[pa.Table]) -> Iterator[Iterable[Any]]:
    rows = 1
    for index, table in enumerate(tables):
        rows += len(table)
        if rows > SHEET_ROWS or table.num_columns > SHEET_COLUMNS:
            raise _too_large(f"{SHEET_ROWS:,} rows and {SHEET_COLUMNS:,} columns")
        if index == 0:
            yield table.column_names
        for batch in table.to_batches(10_000):
            columns = (_as_text(c) if cells.kind_of(c.type) is Kind.OTHER else c for c in batch.columns)
            yield from zip(*(column.to_pylist() for column in columns), strict=True)


def _too_large(limit: str) -> LimitError:
    return LimitError(f"A sheet holds at most {limit}. Write .csv or .parquet instead.")


_WRITERS: dict[str, Callable[[Iterable[pa.Table], BinaryIO], None]] = {
    ".csv": partial(_write_delimited, separator=","),
    "": partial(_write_delimited, separator=","),  # as /dev/stdout has no suffix
    ".tsv": partial(_write_delimited, separator="\t"),
    ".jsonl": _write_json_lines,
    ".parquet": _write_parquet,
    ".xlsx": _write_workbook,
}
