"""Telling a file's format. Content decides, since pipes have no name and suffixes mislead."""

import os
import re
from collections.abc import Collection, Iterator
from itertools import takewhile
from pathlib import Path

from posteriori.data.files.encodings import (
    DETECTION_BYTES,
    detected_encoding,
    standard_name,
    tell_of_encoding,
)
from posteriori.data.files.folders import TextFolder, files_under
from posteriori.data.files.libsvm import Libsvm
from posteriori.data.files.options import ReadOptions
from posteriori.data.files.origin import Origin, Paths, matching_paths
from posteriori.data.files.reader import Reader
from posteriori.data.files.text import TextFile
from posteriori.data.files.text_formats import reader_of_text
from posteriori.runtime.errors import DataError, ParameterError
from posteriori.runtime.mentions import mention

# Only for telling the name of a table from other text.
SUFFIXES = (
    *(".csv", ".tsv", ".tab", ".txt", ".jsonl", ".ndjson", ".arff", ".svm", ".libsvm"),
    *(".parquet", ".pq", ".xlsx", ".dta", ".sas7bdat", ".xpt", ".sav"),
    *(".gz", ".zst", ".bz2", ".xz"),
)

_PARQUET = b"PAR1"
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_STATISTICAL = {
    # Until 2013, Stata's files began with just a version and a byte order.
    "Stata": re.compile(rb"<stata_dta>|[\x66-\x73][\x00-\x02]\x01\x00"),
    "SAS": re.compile(rb"\0{12}\xc2\xea\x81\x60"),
    "SAS transport": re.compile(rb"HEADER RECORD\*{7}LIB"),
    "SPSS": re.compile(rb"\$FL[23]"),
}
_MAGIC_BYTES = 32  # nearly every binary format has a zero this early, and no header of text does


def open_readers(paths: Paths, options: ReadOptions, expected: Collection[str]) -> list[Reader]:
    """A reader for each file that the paths stand for. ``expected`` are names that columns are known to have."""
    given = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    if not given:
        raise ParameterError("No file was given.")
    readers: list[Reader] = []
    for path in given:
        readers += _readers_of(os.path.expanduser(path), options, expected)
    # A libsvm file names only the columns that are not all zeros, so each takes on those of the others.
    sparse_readers = [reader for reader in readers if isinstance(reader, Libsvm)]
    indexes = {index for reader in sparse_readers for index in reader.indexes}
    for reader in sparse_readers:
        reader.name_columns(indexes)
    return readers


def _readers_of(path: str, options: ReadOptions, expected: Collection[str]) -> Iterator[Reader]:
    if path != "-" and os.path.isdir(path):
        yield from _readers_of_folder(path, options, expected)
        return
    matches = matching_paths(path)
    if not matches:
        raise DataError(f"There is no file {path}.")
    if matches != [path] and all(map(_is_parquet, matches)):
        # Folders that the pattern spells out are where the table is kept, and no columns of it.
        fixed_folders = takewhile(lambda name: not set(name) & set("*?["), Path(path).parent.parts)
        yield from _parquet_readers(str(Path(*fixed_folders)), matches)
    else:
        yield from (_reader_of_file(Origin(match), options, expected) for match in matches)


def _readers_of_folder(folder: str, options: ReadOptions, expected: Collection[str]) -> list[Reader]:
    paths = [path for path in files_under(folder) if os.path.isfile(path)]
    if not paths:
        raise DataError(f"{folder} is a folder without files.")
    tables = [path for path in paths if path.lower().endswith(SUFFIXES) and not path.lower().endswith(".txt")]
    if all(map(_is_parquet, tables or paths)):
        return _parquet_readers(folder, tables or paths)
    in_subfolders = [path for path in tables if Path(path).parent != Path(folder)]
    texts = [] if in_subfolders else TextFolder.texts_among(folder, paths, expected)
    if texts and set(texts).isdisjoint(tables):
        return [TextFolder(folder, texts, options)]
    example = os.path.join(folder, "**", "*" + Path((tables or paths)[0]).suffix)
    raise DataError(
        f"{folder} is a folder, but not of Parquet files, nor with a folder of texts for each class. "
        f"Name its files with a pattern such as '{example}'."
    )


def _is_parquet(path: str) -> bool:
    return os.path.isfile(path) and _starts_as_parquet(Origin(path).read(len(_PARQUET) + 1))


def _starts_as_parquet(start: bytes) -> bool:
    return start.startswith(_PARQUET + b"\x15")  # the fifth byte tells it from a column named PAR1


def _parquet_readers(folder: str, paths: list[str]) -> list[Reader]:
    from posteriori.data.files.parquet import Parquet, partitions

    return [Parquet(Origin(path), keys) for path, keys in zip(paths, partitions(folder, paths), strict=True)]


def _reader_of_file(origin: Origin, options: ReadOptions, expected: Collection[str]) -> Reader:
    """The libraries behind the other formats are imported only for a file that needs them."""
    start = origin.read(DETECTION_BYTES)
    if _starts_as_parquet(start):
        from posteriori.data.files.parquet import Parquet

        return Parquet(origin)
    if start.startswith(_WORKBOOKS):
        from posteriori.data.files.workbook import Workbook

        return Workbook(origin, options, expected)
    for program, magic in _STATISTICAL.items():
        if magic.match(start):
            from posteriori.data.files.statistical import Statistical

            return Statistical(origin, program, options)
    encoding = standard_name(options.encoding) if options.encoding else detected_encoding(start)
    if options.encoding is None:
        if encoding == "utf-8" and b"\0" in start[:_MAGIC_BYTES]:
            raise DataError(
                f"{origin.name} is in none of the formats that can be read. "
                f"If it is text, name its encoding with {mention('ReadOptions.encoding')}."
            )
        tell_of_encoding(origin.name, encoding)
    return reader_of_text(TextFile(origin, encoding), options, expected)
