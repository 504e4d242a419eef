"""From the paths that a user gives to streams of bytes."""

import codecs
import glob
import os
import shutil
import sys
import tempfile
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa

from posteriori.runtime.errors import DataError, ParameterError

Paths = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]

_COMPRESSIONS = {b"\x1f\x8b": "gzip", b"\x28\xb5\x2f\xfd": "zstd", b"BZh9": "bz2"}
_ENCODING_SAMPLE_BYTES = 200_000
# An ASCII start says nothing about the rest, and readers skip a byte-order mark themselves.
_READ_AS_UTF8 = ("ascii", "utf-8", "utf-8-sig")


class Origin:
    """A file that can be read again and again. Pipes are copied to a temporary file first."""

    def __init__(self, given: str) -> None:
        self.name = "standard input" if given == "-" else given
        with self.explaining():
            if given == "-":
                self._spool(sys.stdin.buffer)
            elif os.path.isfile(given):
                self.path = os.path.abspath(given)
            else:
                with open(given, "rb") as pipe:
                    self._spool(pipe)
            self.size = os.path.getsize(self.path)
            with open(self.path, "rb") as file:
                magic = file.read(4)
        self.compression = next((how for mark, how in _COMPRESSIONS.items() if magic.startswith(mark)), None)

    def _spool(self, pipe: BinaryIO) -> None:
        handle, self.path = tempfile.mkstemp(prefix="posteriori-")
        weakref.finalize(self, Path(self.path).unlink, missing_ok=True)
        with open(handle, "wb") as copy:
            shutil.copyfileobj(pipe, copy)

    @contextmanager
    def explaining(self) -> Iterator[None]:
        """Turn the failures of the system and of Arrow into errors that name this file."""
        try:
            yield
        except UnicodeError as error:
            raise DataError(
                f"Cannot decode {self.name}: {error}. Name its encoding with --encoding."
            ) from None
        except (OSError, pa.ArrowException) as error:
            reason = getattr(error, "strerror", None) or str(error)
            raise DataError(f"Cannot read {self.name}: {reason.rstrip('.')}.") from None

    @contextmanager
    def open(self, encoding: str = "utf-8") -> Iterator[tuple[Any, Any]]:
        """Yield the content, unpacked and as UTF-8, and the file under it, which tells the progress."""
        with self.explaining(), pa.OSFile(self.path) as file:
            content = pa.CompressedInputStream(file, self.compression) if self.compression else file
            yield pa.transcoding_input_stream(content, encoding, "utf-8"), file

    def head(self, size: int, encoding: str = "utf-8") -> bytes:
        with self.open(encoding) as (content, _):
            return content.read(size)

    def encoding(self, given: str | None) -> str:
        import chardet

        found = given or chardet.detect(self.head(_ENCODING_SAMPLE_BYTES), prefer_superset=False)["encoding"]
        if found is None:
            raise DataError(
                f"{self.name} is not text, Parquet or a workbook. If it is text, name its --encoding."
            )
        return "utf-8" if codecs.lookup(found).name in _READ_AS_UTF8 else found

    def line_at(self, offset: int, encoding: str) -> int:
        """The line that holds a byte of the content. Only errors need it, so it is counted on demand."""
        line, previous = 1, b""
        with self.open(encoding) as (content, _):
            while offset and (piece := content.read(min(offset, 2**20))):
                line += _line_breaks(previous + piece) - _line_breaks(previous)
                offset, previous = offset - len(piece), piece[-1:]
        return line


def _line_breaks(text: bytes) -> int:
    return text.count(b"\n") + text.count(b"\r") - text.count(b"\r\n")


def origins(paths: Paths) -> list[Origin]:
    given = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    if not given:
        raise ParameterError("No file was given.")
    return [Origin(match) for path in given for match in _matches(os.path.expanduser(path))]


def matching_paths(pattern: str) -> list[str]:
    """The files that a name or a pattern stands for. There may be none."""
    pattern = os.path.expanduser(pattern)
    # A name that exists is never a pattern, or d[1].csv would open d1.csv.
    if pattern == "-" or os.path.exists(pattern):
        return [pattern]
    return sorted(match for match in glob.glob(pattern, recursive=True) if not os.path.isdir(match))


def _matches(pattern: str) -> list[str]:
    if os.path.isdir(pattern):
        suffix = next((path.suffix for path in Path(pattern).rglob("[!._]*.*") if path.is_file()), ".csv")
        example = os.path.join(pattern, "**", f"*{suffix}")
        raise DataError(f"{pattern} is a folder. Name its files with a pattern such as '{example}'.")
    found = matching_paths(pattern)
    if not found:
        raise DataError(f"There is no file {pattern}.")
    return found
