"""Writing a file completely or not at all."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from posteriori.runtime.errors import ParameterError


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a scratch path that takes the place of ``path`` only if the block succeeds."""
    given = Path(path).expanduser()
    if given.exists() and not given.is_file():
        if given.is_dir():
            raise ParameterError(f"Cannot write {given}: it is a folder. Give a file name.")
        yield given  # a pipe or a device must be written to, never replaced
        return
    target = given.resolve()
    if not target.parent.is_dir():
        raise ParameterError(f"Cannot write {given}: the folder {given.parent} does not exist.")
    scratch = target.with_name(f".{uuid.uuid4().hex}{target.suffix}")
    try:
        scratch.touch()
        if target.exists():
            shutil.copymode(target, scratch)
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)


@contextmanager
def locked(path: str | os.PathLike[str]) -> Iterator[None]:
    """Wait until no other process is changing the file, and keep others waiting until the block ends.

    The lock is a hidden file beside it. That file stays: removing it would let two processes lock different ones.
    """
    from filelock import FileLock

    target = Path(path).expanduser().resolve()
    if not target.is_file():
        yield  # there is nothing to lose yet, and whoever reads it will say so
        return
    with FileLock(target.with_name(f".{target.name}.lock")):
        yield
