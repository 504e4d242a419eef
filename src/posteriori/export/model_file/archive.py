"""Writing and reading the zip. ``docs/model-format.md`` describes it."""

import io
import json
import math
import os
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from posteriori.export.model_file.codec import Decoder, Encoder
from posteriori.export.model_file.manifest import FORMAT, VERSION, SavedModel, describe, restore
from posteriori.runtime import limits
from posteriori.runtime.atomic import replacing
from posteriori.runtime.errors import LimitError, ModelFileError
from posteriori.runtime.records import Array

_MANIFEST = "model.json"
_ARRAY_HEADER_BYTES = 128
_LARGE_MEMBER_BYTES = 2**30  # a member that may pass 2 GiB must be declared as ZIP64 before it is written

# What reading raises when the content is not what the manifest promises.
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    ArithmeticError,
    AssertionError,
    AttributeError,
    EOFError,
    LookupError,
    OSError,
    RuntimeError,
    SyntaxError,
    TypeError,
    ValueError,
)


def write(saved: SavedModel, path: str | os.PathLike[str]) -> None:
    """Write the file completely or not at all."""
    encoder = Encoder()
    manifest = json.dumps(describe(saved, encoder), separators=(",", ":"))
    size = len(manifest) + sum(array.nbytes + _ARRAY_HEADER_BYTES for array in encoder.arrays)
    if size > limits.MODEL_BYTES:
        raise LimitError(
            f"The model takes more than {limits.MODEL_BYTES / 2**30:g} GiB, which is the limit for a model file. "
            "Use fewer categories, words or classes."
        )
    with replacing(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        # A ZipInfo has a fixed date, so the same model always gives the same bytes.
        archive.writestr(zipfile.ZipInfo(_MANIFEST), manifest)
        for number, array in enumerate(encoder.arrays):
            is_large = array.nbytes > _LARGE_MEMBER_BYTES
            with archive.open(zipfile.ZipInfo(f"{number}.npy"), "w", force_zip64=is_large) as member:
                np.lib.format.write_array(member, np.ascontiguousarray(array), (1, 0), allow_pickle=False)


def read(path: str | os.PathLike[str]) -> SavedModel:
    """Open a file of any version up to this release's. It imports no scikit-learn, and runs no code."""
    with Path(path).expanduser().open("rb") as file:
        if file.read(2) != b"PK":
            raise ModelFileError(f"{path} is not a posteriori model file.")
        with reporting_damage(path), zipfile.ZipFile(file) as archive:
            size = sum(member.file_size for member in archive.infolist())
            if size > limits.MODEL_BYTES:
                raise ModelFileError(
                    f"{path} unpacks to more than {limits.MODEL_BYTES / 2**30:g} GiB, which is the limit."
                )
            decoder = Decoder(cache(partial(_read_array, archive)), size)
            return restore(_read_manifest(archive, path), decoder)


@contextmanager
def reporting_damage(path: object) -> Iterator[None]:
    """Turn whatever a bad file makes the block raise into one clear error."""
    try:
        yield
    except ModelFileError:
        raise
    except _DAMAGE as error:
        raise ModelFileError(f"{path} is damaged or cut off, and cannot be loaded ({error}).") from error


def _read_manifest(archive: zipfile.ZipFile, path: object) -> dict[str, Any]:
    manifest = json.loads(archive.read(_MANIFEST)) if _MANIFEST in archive.namelist() else None
    if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
        raise ModelFileError(f"{path} is not a posteriori model file.")
    if manifest["version"] > VERSION:
        raise ModelFileError(
            f"{path} has format version {manifest['version']}, but this release reads up to version {VERSION}. "
            "Upgrade posteriori to open it."
        )
    return manifest


def _read_array(archive: zipfile.ZipFile, number: int) -> Array:
    """Unlike ``np.load``, this never allocates more than the bytes at hand, whatever the header claims."""
    content = archive.read(f"{number}.npy")
    stream = io.BytesIO(content)
    np.lib.format.read_magic(stream)
    shape, _, dtype = np.lib.format.read_array_header_1_0(stream)
    return np.frombuffer(content, dtype, math.prod(shape), stream.tell()).reshape(shape).copy()
