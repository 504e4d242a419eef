"""Any number of files, in any format, read as one table."""

import copy
from collections.abc import Callable, Collection, Generator, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from contextvars import copy_context
from functools import cached_property
from typing import NamedTuple

import pyarrow as pa

from posteriori.data.files.columns import Columns
from posteriori.data.files.formats import open_readers
from posteriori.data.files.options import ReadOptions, find_column
from posteriori.data.files.origin import Paths
from posteriori.runtime.errors import DataError, listing
from posteriori.runtime.kinds import Kind
from posteriori.runtime.threads import thread_count

_NO_OVERRIDES = ReadOptions()


class Chunk(NamedTuple):
    """Consecutive rows of one file."""

    table: pa.Table
    place: Callable[[int], str]  # from a row of this chunk to "loans.csv, line 1042"; slow
    progress: float | None  # the share of all input that has been read
    kept: pa.Table  # the columns that were asked for as written


class Files:
    """A table stored in files, which can be read in chunks any number of times.

    Parameters
    ----------
    paths : path or list of paths
        Files, folders, glob patterns, or ``"-"`` for standard input. Columns are matched by name.
    options : ReadOptions, optional
        Overrides for what is otherwise taken from each file.
    expected : collection of str, optional
        The columns that a model needs. They show whether a file has a header, and which columns of a libsvm
        file are all zeros. A model that is given a path passes its own.

    Attributes
    ----------
    names : tuple of str
        The columns.
    target, weight : str or None
        The columns of classes and of row weights, if the format marks them.
    metas : tuple of str
        Columns that are no predictors, such as row names or a stored index.

    Examples
    --------
    >>> import pathlib, tempfile, posteriori as po
    >>> path = pathlib.Path(tempfile.mkdtemp(), "plants.csv")
    >>> _ = path.write_text("length;kind\\n6,8;reed\\n7,1;reed\\n15,5;rush\\n-999;rush\\n16,1;rush\\n")
    >>> files = po.Files(path, po.ReadOptions(missing=["-999"]))
    >>> files.names
    ('length', 'kind')
    >>> po.NaiveBayes().fit(files, "kind").predict({"length": 15.0}).tolist()
    ['rush']
    """

    def __init__(
        self, paths: Paths, options: ReadOptions = _NO_OVERRIDES, *, expected: Collection[str] = ()
    ) -> None:
        self.options = options
        self.readers = sources = open_readers(paths, options, expected)
        self._files = [Columns(reader, options) for reader in self.readers]
        for file in sources:
            file.missing_marks = (*file.missing_marks, *options.missing)
        self.names = tuple(dict.fromkeys(name for file in sources for name in file.names))
        self.target = sources[0].target
        self.weight = sources[0].weight
        self.metas = tuple(dict.fromkeys(name for file in sources for name in file.metas))
        self.declared_categories = tuple(dict.fromkeys(name for file in sources for name in file.categories))
        self._types = {self._column(name): Kind(kind) for name, kind in options.types.items()}
        self._maybe_codes: set[str] = set()  # filled in with ``kinds``, and shared with the parts

    def _column(self, name: str) -> str:
        if (found := find_column(name, self.names)) is None:
            raise DataError(f"A type is given for {name!r}, but the columns are {listing(self.names, 20)}.")
        return found

    @cached_property
    def kinds(self) -> dict[str, Kind]:
        """The kind of each column, from the first cells that hold a value."""
        kinds: dict[str, Kind | None] = {name: self._types.get(name, Kind.EMPTY) for name in self.names}
        for columns in self._files:
            unknown = [name for name in columns.file.names if kinds[name] in (Kind.EMPTY, None)]
            kinds |= {name: kind for name, kind in columns.kinds(unknown).items() if kind is not Kind.EMPTY}
            self._maybe_codes |= columns.whole_numbers
            if columns is not self._files[0]:
                columns.forget_sample()
        return {name: kind or Kind.STRING for name, kind in kinds.items()}

    def chunks(
        self, kinds: Mapping[str, Kind], as_written: Sequence[str] = (), *, ahead: bool = True
    ) -> Iterator[Chunk]:
        """Read the columns of ``kinds``, each as that kind, and those of ``as_written`` untouched."""
        for columns in self._files:
            file, present = columns.file, set(columns.file.names)
            if absent := [name for name in (*kinds, *as_written) if name not in present]:
                raise DataError(
                    f"{file.origin.name} has no column {listing(absent)}, only {listing(file.names)}."
                )
        chunks = self._chunks(dict(kinds), as_written)
        return _one_ahead(chunks) if ahead and thread_count() > 1 else chunks

    def _chunks(self, kinds: Mapping[str, Kind], as_written: Sequence[str]) -> Generator[Chunk, None, None]:
        total, done = sum(columns.file.origin.size for columns in self._files), 0
        for columns in self._files:
            size = columns.file.origin.size
            for (table, place, progress), kept in columns.read(kinds, as_written, self._maybe_codes):
                if len(table):
                    yield Chunk(table, place, (done + progress * size) / total, kept)
            done += size

    def parts(self) -> list["Files"]:
        """Picklable pieces that together hold every row, in order, for workers that see the same paths."""
        parts = []
        for columns in self._files:
            for piece in columns.file.parts():
                part = copy.copy(self)
                part._files = [Columns(columns.file, columns.options, piece)]
                parts.append(part)
        return parts


def _one_ahead(chunks: Generator[Chunk, None, None]) -> Iterator[Chunk]:
    """Read the next chunk while the caller works on this one."""
    context = copy_context()
    with closing(chunks), ThreadPoolExecutor(1) as reader:
        coming = reader.submit(context.run, lambda: next(chunks, None))
        while (chunk := coming.result()) is not None:
            coming = reader.submit(context.run, lambda: next(chunks, None))
            yield chunk
