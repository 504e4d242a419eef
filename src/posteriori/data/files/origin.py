"""From the paths that a user gives to streams of bytes."""

import glob
import lzma
import os
import re
import shutil
import sys
import tempfile
import weakref
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa

from posteriori.runtime import limits
from posteriori.runtime.errors import DataError, LimitError
from posteriori.runtime.mentions import mention

Paths = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]

# How the files of each compression begin.
_COMPRESSIONS = {
    "gzip": re.compile(rb"\x1f\x8b"),
    "zstd": re.compile(rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18"),  # a frame of data, or one to skip
    "bz2": re.compile(rb"BZh[1-9]1AY&SY"),
    "xz": re.compile(rb"\xfd7zXZ\0"),
}
_MAGIC_BYTES = 10
_PIECE_BYTES = 2**24


@contextmanager
def naming_failures(name: str) -> Iterator[None]:
    """Turn the failures of the system and of Arrow into errors that name the file."""
    try:
        yield
    except UnicodeError as error:
        raise DataError(
            f"Cannot decode {name}: {error}. Name its encoding with {mention('ReadOptions.encoding')}."
        ) from None
    except (OSError, EOFError, lzma.LZMAError, pa.ArrowException) as error:
        reason = getattr(error, "strerror", None) or str(error)
        raise DataError(f"Cannot read {name}: {reason.strip().rstrip('.')}.") from None


class Origin:
    """A file that can be read again and again. Pipes are copied to a temporary file first."""

    def __init__(self, given: str) -> None:
        self.name = "standard input" if given == "-" else given
        self.path = os.path.abspath(given)
        self.size = 1  # what a folder counts for in the progress
        self.compression: str | None = None
        if os.path.isdir(given) and given != "-":
            return
        with naming_failures(self.name):
            if given == "-":
                self._spool(sys.stdin.buffer)
            elif not os.path.isfile(given):
                with open(given, "rb") as pipe:
                    self._spool(pipe)
            self.size = os.path.getsize(self.path)
            with open(self.path, "rb") as file:
                magic = file.read(_MAGIC_BYTES)
        self.compression = next((name for name, start in _COMPRESSIONS.items() if start.match(magic)), None)

    def _spool(self, pipe: BinaryIO) -> None:
        handle, self.path = tempfile.mkstemp(prefix="posteriori-")
        weakref.finalize(self, Path(self.path).unlink, missing_ok=True)
        with open(handle, "wb") as copy:
            shutil.copyfileobj(pipe, copy)

    @contextmanager
    def open(self, encoding: str = "utf-8") -> Iterator[tuple[pa.NativeFile, pa.NativeFile]]:
        """Yield the content, unpacked and as UTF-8, and the file under it, which tells the progress."""
        with naming_failures(self.name), pa.OSFile(self.path) as file, ExitStack() as closing:
            if self.compression is None:
                content = file
            elif self.compression == "xz":  # which Arrow lacks
                content = pa.PythonFile(closing.enter_context(lzma.open(file)), "r")
            else:
                content = pa.CompressedInputStream(file, self.compression)
            yield pa.transcoding_input_stream(content, encoding, "utf-8"), file

    def read(self, size: int, encoding: str = "utf-8") -> bytes:
        """The first bytes of the content."""
        with self.open(encoding) as (content, _):
            return content.read(size)

    def read_whole(self) -> bytes:
        pieces, size = [], 0
        with self.open() as (content, _):
            while piece := content.read(_PIECE_BYTES):
                pieces.append(piece)
                size += len(piece)
                if size > limits.LOADED_BYTES:
                    raise LimitError(
                        f"{self.name} is larger than {limits.LOADED_BYTES / 2**30:g} GiB, which is the limit for a "
                        "format that must be read whole. Save it as CSV or Parquet."
                    )
        return b"".join(pieces)


def matching_paths(pattern: str) -> list[str]:
    """The files that a name or a pattern stands for. There may be none."""
    pattern = os.path.expanduser(pattern)
    # A name that exists is never a pattern, or d[1].csv would open d1.csv.
    if pattern == "-" or os.path.exists(pattern):
        return [pattern]
    return sorted(match for match in glob.glob(pattern, recursive=True) if not os.path.isdir(match))
