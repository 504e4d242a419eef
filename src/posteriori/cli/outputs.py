"""Checking the name of an output before the work is done, so that no input is ever written over."""

import zipfile
from collections.abc import Iterable
from pathlib import Path

from posteriori.runtime.errors import ParameterError

_ALSO_FOR_MODELS = (".sav", ".svm")


def check_output(output: Path, inputs: Iterable[str | Path]) -> None:
    """``inputs`` are names of files or folders, or patterns, as they were typed."""
    from posteriori.data.files.origin import matching_paths

    output = output.expanduser()
    if not output.absolute().parent.is_dir():
        raise ParameterError(f"Cannot write {output}: the folder {output.parent} does not exist.")
    if output.is_dir():
        raise ParameterError(f"Cannot write {output}: it is a folder. Give a file name.")
    if not output.is_file():
        return
    for given in map(str, inputs):
        paths = matching_paths("/dev/stdin" if given == "-" else given)
        if any(output.samefile(path) or _is_read_from(path, output) for path in paths):
            raise ParameterError(f"{output} is one of the input files. Choose another name for the output.")


def _is_read_from(folder: str, file: Path) -> bool:
    """Whether a file is one of a folder's tables, or lies among the texts of its classes."""
    from posteriori.data.files import SUFFIXES

    top, file = Path(folder).resolve(), file.resolve()
    return top in file.parents and (file.parent != top or file.suffix.lower() in SUFFIXES)


def check_model_output(output: Path, inputs: Iterable[str | Path] = ()) -> None:
    """Also catch ``-o *.csv``, with which a shell makes the first table the output."""
    from posteriori.data.files import SUFFIXES

    check_output(output, inputs)
    suffix = output.suffix.lower()
    if suffix in _ALSO_FOR_MODELS and (not output.exists() or zipfile.is_zipfile(output)):
        return
    if suffix in SUFFIXES:
        raise ParameterError(f"{output} is a name for a table. Save the model as {output.stem}.bayes, say.")


def check_report_output(output: Path, inputs: Iterable[str | Path]) -> None:
    """Also catch ``--report holdout.csv``, which reads as if it named the rows to report on."""
    from posteriori.data.files import SUFFIXES

    check_output(output, inputs)
    if output.suffix.lower() in (*SUFFIXES, ".bayes"):
        raise ParameterError(
            f"{output} is not a name for a web page. Save the report as {output.stem}.html, say."
        )


def check_picture_output(output: Path, inputs: Iterable[str | Path]) -> None:
    check_output(output, inputs)
    if output.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise ParameterError(f"{output} is not a name for a picture. End it in .png, .svg or .pdf.")
