"""Telling a file's format. Content decides, since pipes have no name and suffixes mislead."""

import re

from posteriori.data.files import reader
from posteriori.data.files.delimited import Delimited
from posteriori.data.files.jsonl import JsonLines
from posteriori.data.files.options import ReadOptions
from posteriori.data.files.origin import Origin
from posteriori.data.files.tab import Tab, has_tab_header
from posteriori.runtime.errors import DataError

# Only for telling the name of a table from other text.
SUFFIXES = (
    ".csv",
    ".tsv",
    ".tab",
    ".txt",
    ".parquet",
    ".pq",
    ".xlsx",
    ".jsonl",
    ".ndjson",
    ".gz",
    ".zst",
    ".bz2",
)

_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_JSON = re.compile(rb'(?:\xef\xbb\xbf)?\s*(\[\s*)?\{\s*["}]')


def open_reader(origin: Origin, options: ReadOptions) -> reader.Reader:
    magic = origin.head(5)
    if magic == b"PAR1\x15":
        from posteriori.data.files.parquet import Parquet

        return Parquet(origin)
    if magic.startswith(_WORKBOOKS):
        from posteriori.data.files.workbook import Workbook

        return Workbook(origin, options.sheet)
    encoding = origin.encoding(options.encoding)
    head = origin.head(reader.SAMPLE_BYTES, encoding)
    if json := _JSON.match(head):
        if json[1]:
            raise DataError(
                f"{origin.name} is one JSON list. Save it as JSON Lines, with an object on each line."
            )
        return JsonLines(origin, encoding)
    if has_tab_header(head, named_tab=bool(re.search(r"\.tab(\.gz|\.zst)?$", origin.name.lower()))):
        return Tab(origin, encoding, "\t", quotes=False)
    return Delimited(origin, encoding, options.separator, options.quotes)
