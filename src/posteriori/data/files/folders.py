"""Folders: of Parquet files that make one table, or of texts that are sorted by class."""

import os
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

import pyarrow as pa

from posteriori.data.files.encodings import detected_encoding, standard_name, tell_of_encoding
from posteriori.data.files.options import ReadOptions
from posteriori.data.files.origin import Origin, naming_failures
from posteriori.data.files.reader import LABEL, TEXT, CellBatch, CellRequest, Reader
from posteriori.runtime import limits
from posteriori.runtime.errors import DataError, LimitError
from posteriori.runtime.kinds import Kind

FILE = "file"
_WINDOWS_FILES = ("thumbs.db", "desktop.ini")


def files_under(folder: str) -> list[str]:
    """The files at any depth, in order, but for hidden ones and bookkeeping such as Spark's ``_SUCCESS``."""
    found = []
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith((".", "_")) or "=" in name]
        visible = (name for name in files if not name.startswith((".", "_")))
        found += [os.path.join(parent, name) for name in visible if name.lower() not in _WINDOWS_FILES]
    return sorted(found)


class TextFolder(Reader):
    """Each file is one text, and the folder that it lies in is its class."""

    names = (FILE, TEXT, LABEL)
    target = LABEL
    metas = (FILE,)

    def __init__(self, folder: str, paths: Sequence[str], options: ReadOptions) -> None:
        self.origin = Origin(folder)
        self.declared = {FILE: Kind.STRING, TEXT: Kind.STRING}
        self._files = [Path(path).relative_to(folder) for path in paths]
        self._given_encoding = options.encoding and standard_name(options.encoding)
        self._has_told_of_encoding = False

    @staticmethod
    def texts_among(folder: str, paths: Sequence[str], expected: Collection[str]) -> list[str]:
        """The files that are texts: those in subfolders or, for a model of texts, those of a flat folder."""
        depths = [len(Path(path).relative_to(folder).parts) for path in paths]
        if max(depths) > 2:
            deep = Path(paths[depths.index(max(depths))])
            raise DataError(
                f"{folder} has folders within folders. Name the one that holds a folder of texts for each class, "
                f"such as {deep.parent.parent}."
            )
        if max(depths) == 1:
            return list(paths) if set(expected) == {TEXT} else []
        return [
            path for path, depth in zip(paths, depths, strict=True) if depth == 2
        ]  # not a README beside them

    def batches(self, request: CellRequest) -> Iterator[CellBatch]:
        files: list[Path] = []
        texts: list[str | None] = []
        size = 0
        for done, file in enumerate(self._files, 1):
            files.append(file)
            texts.append(self._text(file) if TEXT in request.names else None)
            size += len(texts[-1] or "")
            if size >= request.size or done == len(self._files):
                yield self._batch(files, texts, request, done / len(self._files))
                files, texts, size = [], [], 0

    def _batch(
        self, files: list[Path], texts: list[str | None], request: CellRequest, progress: float
    ) -> CellBatch:
        # A file's name may be any bytes, which Arrow would refuse.
        names = [os.fsencode(file.as_posix()).decode(errors="replace") for file in files]
        labels = [name.rpartition("/")[0] or None for name in names]
        columns = {FILE: names, TEXT: texts, LABEL: labels}
        table = pa.table({name: pa.array(columns[name], pa.string()) for name in request.names})
        return CellBatch(table, lambda row: os.path.join(self.origin.name, files[row]), progress)

    def _text(self, file: Path) -> str:
        name = os.path.join(self.origin.name, file)
        with naming_failures(name), Path(self.origin.path, file).open("rb") as stream:
            if os.fstat(stream.fileno()).st_size > limits.LINE_BYTES:
                raise LimitError(
                    f"{name} is longer than the limit for one text, {limits.LINE_BYTES:,} bytes."
                )
            content = stream.read()
            encoding = self._given_encoding or detected_encoding(content)
            text = content.decode(encoding).removeprefix("\ufeff")
        if encoding != "utf-8" and not (self._given_encoding or self._has_told_of_encoding):
            self._has_told_of_encoding = True
            tell_of_encoding(name, encoding)
        return text
