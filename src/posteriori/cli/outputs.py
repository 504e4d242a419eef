"""Checking the name of an output before the work is done, so that no input is ever written over."""

from collections.abc import Iterable
from pathlib import Path

from posteriori.runtime.errors import ParameterError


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
        if any(map(output.samefile, paths)):
            raise ParameterError(f"{output} is one of the input files. Choose another name for the output.")


def check_model_output(output: Path, inputs: Iterable[str | Path] = ()) -> None:
    """Also catch ``-o *.csv``, with which a shell makes the first table the output."""
    from posteriori.data.files import SUFFIXES

    check_output(output, inputs)
    if output.suffix.lower() in SUFFIXES:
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
