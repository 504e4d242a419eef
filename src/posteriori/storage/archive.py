"""Writing and reading the zip. ``docs/model-format.md`` describes it."""

import io
import json
import math
import os
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from posteriori.models.classifier import Classifier
from posteriori.models.fit import Fit
from posteriori.runtime import limits
from posteriori.runtime.atomic import replacing
from posteriori.runtime.errors import LimitError, ModelFileError
from posteriori.runtime.records import Array
from posteriori.storage.codec import Decoder, Encoder
from posteriori.storage.frozen import Frozen, is_built_in
from posteriori.storage.soundness import check_fit

FORMAT = "posteriori model"
VERSION = 1
_MANIFEST = "model.json"
_HEADER_BYTES = 128  # of an array
# What reading raises when the content is not what the manifest promises.
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ArithmeticError, AssertionError,
           LookupError, AttributeError, TypeError, ValueError, SyntaxError)  # fmt: skip


def write(model: Classifier, path: str | os.PathLike[str]) -> None:
    fit, encoder = model._fit, Encoder()
    own_evidence = [
        None if is_built_in(type(block.family)) else block.family.evidence(summary, fit.new_classes())
        for block, summary in zip(fit.tally.blocks, fit.tally.summaries, strict=True)
    ]
    manifest = {
        "format": FORMAT,
        "version": VERSION,
        "estimator": next(
            base.__name__ for base in type(model).__mro__ if base.__module__.startswith("posteriori.")
        ),
        "parameters": encoder.encode(model.get_params(deep=False)),
        "fit": encoder.encode(replace(fit, told=None)),
        "evidence": encoder.encode(own_evidence),
    }
    text = json.dumps(manifest, separators=(",", ":"))
    if len(text) + sum(array.nbytes + _HEADER_BYTES for array in encoder.arrays) > limits.MODEL_BYTES:
        raise LimitError(
            f"The model takes more than {limits.MODEL_BYTES / 2**30:g} GiB, which is the limit for a model file. "
            "Use fewer categories, words or classes."
        )
    with replacing(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        # A ZipInfo has a fixed date, so the same model always gives the same bytes.
        archive.writestr(zipfile.ZipInfo(_MANIFEST), text)
        for number, array in enumerate(encoder.arrays):
            with archive.open(
                zipfile.ZipInfo(f"{number}.npy"), "w", force_zip64=array.nbytes > 2**30
            ) as member:
                np.lib.format.write_array(member, np.ascontiguousarray(array), (1, 0), allow_pickle=False)


def read(path: str | os.PathLike[str], estimators: Mapping[str, type[Classifier]]) -> Any:
    with Path(path).expanduser().open("rb") as file:
        if file.read(2) != b"PK":
            raise ModelFileError(f"{path} is not a posteriori model file.")
        try:
            with zipfile.ZipFile(file) as archive:
                return _restore(archive, _manifest(archive, path), estimators)
        except ModelFileError:
            raise
        except _DAMAGE as error:
            raise ModelFileError(f"{path} is damaged or cut off, and cannot be loaded ({error}).") from error


def _unpacked_size(archive: zipfile.ZipFile) -> int:
    return sum(member.file_size for member in archive.infolist())


def _manifest(archive: zipfile.ZipFile, path: object) -> dict[str, Any]:
    if _unpacked_size(archive) > limits.MODEL_BYTES:
        raise ModelFileError(
            f"{path} unpacks to more than {limits.MODEL_BYTES / 2**30:g} GiB, which is the limit."
        )
    manifest = json.loads(archive.read(_MANIFEST)) if _MANIFEST in archive.namelist() else None
    if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
        raise ModelFileError(f"{path} is not a posteriori model file.")
    if manifest["version"] > VERSION:
        raise ModelFileError(
            f"{path} has format version {manifest['version']}, but this release reads up to version {VERSION}. "
            "Upgrade posteriori to open it."
        )
    return manifest


def _restore(
    archive: zipfile.ZipFile, manifest: dict[str, Any], estimators: Mapping[str, type[Classifier]]
) -> Any:
    decoder = Decoder(lambda number: _read_array(archive.read(f"{number}.npy")), _unpacked_size(archive))
    model = estimators[manifest["estimator"]](**decoder.decode(manifest["parameters"]))
    fit: Fit = replace(decoder.decode(manifest["fit"]), told=None)
    for block, summary, saved in zip(
        fit.tally.blocks, fit.tally.summaries, manifest["evidence"], strict=True
    ):
        if isinstance(block.family, Frozen):
            block.family.saved, block.family.summary = decoder.decode(saved), summary
    check_fit(fit)
    model._state = fit
    return model


def _read_array(content: bytes) -> Array:
    """Unlike ``np.load``, this never allocates more than the bytes at hand, whatever the header claims."""
    stream = io.BytesIO(content)
    np.lib.format.read_magic(stream)
    shape, _, dtype = np.lib.format.read_array_header_1_0(stream)
    return np.frombuffer(content, dtype, math.prod(shape), stream.tell()).reshape(shape).copy()
