"""Writing tables as they come, completely or not at all."""

import os
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from json import JSONEncoder
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc

from posteriori.data.files.workbook_writing import as_text, write_workbook
from posteriori.data.parsing import cells
from posteriori.runtime.atomic import replacing
from posteriori.runtime.errors import DataError, ParameterError
from posteriori.runtime.kinds import Kind
from posteriori.runtime.threads import parallel_map

_LINES_AT_A_TIME = 2**16  # a task for one thread, whose text stays far under Arrow's 2 GiB
_OBJECTS_AT_A_TIME = 10_000  # Python's objects take many times the room of Arrow's cells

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
            stream_table(tables, file, suffix)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise DataError(f"Cannot write {path}: {error.strerror or error}.") from None


def _write_delimited(tables: Iterable[pa.Table], file: BinaryIO, separator: str) -> None:
    """Arrow's own writer quotes either every string or none, so the lines are put together here."""
    for lines in parallel_map(partial(_lines, separator=separator), _with_header(tables)):
        file.write(lines)


def _with_header(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    for index, table in enumerate(tables):
        if index == 0:
            yield pa.table([[name] for name in table.column_names], table.column_names)
        yield from (table.slice(top, _LINES_AT_A_TIME) for top in range(0, len(table), _LINES_AT_A_TIME))


def _lines(table: pa.Table, separator: str) -> pa.Buffer:
    fields = [_fields(cells.whole(column), separator) for column in table.columns]
    if len(fields) == 1:
        fields[0] = fields[0].fill_null('""')  # or the row would be an empty line, which many programs skip
    fields[-1] = pc.binary_join_element_wise(fields[-1], "\n", "", null_handling="replace")
    lines = pc.binary_join_element_wise(*fields, separator, null_handling="replace")
    _validity, _offsets, characters = lines.buffers()
    return characters[: pc.sum(pc.binary_length(lines)).as_py()]


def _fields(column: pa.Array, separator: str) -> pa.Array:
    """The cells as they stand in a line."""
    if pa.types.is_dictionary(column.type):
        return _fields(column.dictionary, separator).take(column.indices)
    kind = cells.kind_of(column.type)
    if kind is Kind.DATE and not pa.types.is_duration(column.type):
        zero_fraction = r"\.0+(Z|[-+]\d+)?$"
        return pc.replace_substring_regex(column.cast(pa.string()), zero_fraction, r"\1")
    if kind in (Kind.NUMBER, Kind.BOOLEAN, Kind.EMPTY):
        return column.cast(pa.string())
    coded = as_text(column).dictionary_encode()
    return _quoted(_defused(coded.dictionary), separator).take(coded.indices)


def _defused(text: pa.Array) -> pa.Array:
    """With an apostrophe before each cell that a spreadsheet would run."""
    would_run = pc.and_not(
        pc.match_substring_regex(text, _FORMULA), pc.match_substring_regex(text, _HARMLESS)
    )
    return pc.if_else(would_run, pc.binary_join_element_wise("'", text, ""), text)


def _quoted(text: pa.Array, separator: str) -> pa.Array:
    # A spreadsheet may split at a semicolon or a tab too, and run what follows it.
    needs_quotes = pc.match_substring_regex(text, f'[{separator};\t"\r\n]')
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")
    return pc.if_else(needs_quotes, quoted, text)


def _write_json_lines(tables: Iterable[pa.Table], file: BinaryIO) -> None:
    encode = JSONEncoder(ensure_ascii=False, default=str).encode
    for table in tables:
        finite = pa.table(list(map(_finite, table.columns)), table.column_names)
        for batch in finite.to_batches(_OBJECTS_AT_A_TIME):
            lines = "".join(f"{encode(row)}\n" for row in batch.to_pylist())
            file.write(lines.encode())


def _finite(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """JSON has no NaN or infinity, so they become null."""
    if not pa.types.is_floating(column.type):
        return column
    doubles = column.cast(pa.float64())
    return pc.if_else(pc.is_finite(doubles), doubles, None)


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


_WRITERS: dict[str, Callable[[Iterable[pa.Table], BinaryIO], None]] = {
    ".csv": partial(_write_delimited, separator=","),
    "": partial(_write_delimited, separator=","),  # as /dev/stdout has no suffix
    ".tsv": partial(_write_delimited, separator="\t"),
    ".jsonl": _write_json_lines,
    ".parquet": _write_parquet,
    ".xlsx": write_workbook,
}
