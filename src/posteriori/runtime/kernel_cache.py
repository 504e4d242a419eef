"""Compiled kernels kept on disk, in a way that can neither change an answer nor stop a command.

Numba's own cache looks only at a kernel's own file, so it misses a change to an inlined helper or to a constant,
and it raises when its index is damaged or the disk is full. Here each compiled version is one file, named
by a digest of all that went into it. A file that cannot be read or written only costs a compilation.
"""

import hashlib
import inspect
import pickle
import sys
import tempfile
import uuid
import zlib
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys
from numba.misc.appdirs import user_cache_dir

_CONSTANT_TYPES = (bool, int, float, str, tuple, np.generic, np.ndarray)


def cache_folders() -> list[Path]:
    """Where kernels are looked for, in order. A new one goes into the first that takes it."""
    if numba.config.CACHE_DIR:
        return [Path(numba.config.CACHE_DIR, "posteriori")]
    return [Path(__file__).with_name("__pycache__"), Path(user_cache_dir("posteriori", False))]


def writable_folder() -> Path | None:
    """The folder that new kernels will go into, if there is any."""
    for folder in cache_folders():
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
            return folder
    return None


class KernelCache(NullCache):
    """The compiled versions of one kernel. Numba's dispatcher calls the two public methods."""

    def __init__(self, function: FunctionType, options: dict[str, Any]) -> None:
        self.function = function
        self.options = options

    def load_overload(self, signature: Any, context: Any) -> CompileResult | None:
        name = self._file_name(signature, context.codegen())
        for folder in cache_folders():
            # Whatever is wrong with the file, the kernel can be compiled again.
            with suppress(Exception):
                content = zlib.decompress((folder / name).read_bytes())  # which verifies a checksum
                rtsys.initialize(context)  # Numba's own cache also imports all that it takes to compile
                return CompileResult._rebuild(context, *pickle.loads(content))
        return None

    def save_overload(self, signature: Any, compiled: CompileResult) -> None:
        if compiled.library.has_dynamic_globals:
            return  # it holds addresses that mean nothing in another process
        name = self._file_name(signature, compiled.codegen)
        content = zlib.compress(numba.core.serialize.dumps(compiled._reduce()), level=1)
        for folder in cache_folders():
            with suppress(OSError):
                _write_whole(folder / name, content)
                return

    def _file_name(self, signature: Any, codegen: Any) -> str:
        toolchain = sys.version, numba.__version__, np.__version__, numba.config.BOUNDSCHECK
        described = toolchain, codegen.magic_tuple(), self.options, [_describe(kind) for kind in signature]
        digest = hashlib.sha256(self._source_digest + repr(described).encode())
        return f"{self.function.__name__}-{digest.hexdigest()[:32]}.kernel"

    @cached_property
    def _source_digest(self) -> bytes:
        digest = hashlib.sha256(f"{self.function.__module__}.{self.function.__qualname__}".encode())
        for ingredient in _ingredients(self.function, set()):
            digest.update(ingredient)
        return digest.digest()


def _write_whole(path: Path, content: bytes) -> None:
    """Write under another name first, so that another process never reads half a file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f"{uuid.uuid4().hex}.tmp")
    try:
        scratch.write_bytes(content)
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def _describe(kind: Any) -> tuple[Any, ...]:
    """An argument's Numba type, with the fields of named tuples, which its name leaves out."""
    members = [_describe(member) for member in getattr(kind, "types", ())]
    return str(kind), getattr(kind, "fields", ()), members


def _ingredients(function: FunctionType, visited: set[FunctionType]) -> Iterator[bytes]:
    """The source file of a function and the constants that it reads, then the same for each helper that it calls."""
    visited.add(function)
    yield _file_digest(function.__code__.co_filename)
    names = sorted(_names_read(function.__code__))
    package = function.__module__.partition(".")[0]
    values = [function.__globals__.get(name) for name in names]
    modules = [value for value in values if isinstance(value, ModuleType) and _is_in(value.__name__, package)]
    values += [vars(module).get(name) for module in modules for name in names]
    for value in values:
        helper = inspect.unwrap(value) if callable(value) else None
        if isinstance(value, _CONSTANT_TYPES):
            yield value.tobytes() if isinstance(value, np.ndarray) else repr(value).encode()
        elif isinstance(value, type):
            yield repr(getattr(value, "_fields", ())).encode()
        elif (
            isinstance(helper, FunctionType) and _is_in(helper.__module__, package) and helper not in visited
        ):
            yield from _ingredients(helper, visited)


def _is_in(module: str, package: str) -> bool:
    return module.partition(".")[0] == package


def _names_read(code: CodeType) -> set[str]:
    """The globals and attributes that some code names, nested functions included."""
    nested = [_names_read(constant) for constant in code.co_consts if isinstance(constant, CodeType)]
    return set(code.co_names).union(*nested)


@cache
def _file_digest(path: str) -> bytes:
    try:
        return hashlib.sha256(Path(path).read_bytes()).digest()
    except OSError:
        return uuid.uuid4().bytes  # without its source, no stored kernel can be trusted
