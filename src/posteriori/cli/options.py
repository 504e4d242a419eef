"""The arguments and options that several commands share."""

import inspect
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from posteriori.runtime.errors import ParameterError

MODELS = (
    "auto, naive, lda, qda, orange, or the family for the numbers: robust, kernel, histogram, loess, poisson, "
    "multinomial, bernoulli, complement, categorical. Settings go in brackets: 'robust(method=mad)'."
)

Data = Annotated[list[str], Argument(metavar="DATA...", help="Files or patterns, or - for standard input.")]
ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A model file.")]
Target = Annotated[str | None, Option("--target", "-t", metavar="COL", help="The column of classes.")]
Formula = Annotated[str | None, Option(metavar="F", help="The target and predictors, as in 'y ~ . - id'.")]
Weight = Annotated[str | None, Option(metavar="COL", help="A column of row weights.")]
Columns = Annotated[
    list[str] | None,
    Option(
        "--column",
        metavar="NAME=FAMILY",
        help="A column's family, as in zip=categorical or note='text(ngrams=2)'.",
    ),
]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Jobs = Annotated[int | None, Option(metavar="N", help="The most threads to use.")]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="A Dask scheduler whose workers can open the same paths.")
]

_READING = {
    "encoding": Annotated[str | None, Option(help="The files' encoding, if it is guessed wrongly.")],
    "separator": Annotated[str | None, Option(help="The character between cells.")],
    "sheet": Annotated[str | None, Option(help="The sheet of a workbook.")],
    "decimal": Annotated[str | None, Option(help="The decimal mark: . or ,")],
    "day_first": Annotated[bool | None, Option("--day-first/--month-first", help="How to read 01/02/2024.")],
}


def reads_files(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options for reading to a command, whose ``data`` then arrives as opened files."""

    @wraps(command)
    def opening(**given: Any) -> None:
        from posteriori.files import Files, ReadOptions

        options = ReadOptions(**{name: given.pop(name) for name in _READING})
        for output in filter(None, (given.get("output"), given.get("report"))):
            _check_output(output, given["data"] or ())
        command(**given | {"data": Files(given["data"], options) if given["data"] else None})

    signature = inspect.signature(command)
    added = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=hint)
        for name, hint in _READING.items()
    ]
    opening.__signature__ = signature.replace(parameters=[*signature.parameters.values(), *added])  # type: ignore[attr-defined]
    opening.__annotations__ = command.__annotations__ | _READING
    return opening


def _check_output(output: Path, inputs: Any) -> None:
    """Fail before the work is done, and never write over the data."""
    import glob

    if not output.expanduser().absolute().parent.is_dir():
        raise ParameterError(f"Cannot write {output}: the folder {output.parent} does not exist.")
    paths = [
        path for pattern in inputs for path in ([pattern] if os.path.exists(pattern) else glob.glob(pattern))
    ]
    if output.is_file() and any(map(output.samefile, paths)):
        raise ParameterError(f"{output} is one of the input files. Choose another name for the output.")


def target_of(target: str | None, formula: str | None, files: Any) -> str | None:
    if target is not None and formula is not None:
        raise ParameterError("Give --target or --formula, not both.")
    if target is None and formula is None and files.target is None:
        from posteriori.runtime.errors import listing

        raise ParameterError(
            f"Say which column to predict with --target. The columns are {listing(files.names, 20)}."
        )
    return formula if target is None else target


@contextmanager
def on_cluster(files: Any, scheduler: str | None) -> Iterator[Any]:
    """The files as they are or, given a scheduler, as parts for its workers to read."""
    if scheduler is None:
        yield files
        return
    try:
        from distributed import Client
    except ImportError:
        raise ParameterError("--scheduler needs Dask. Install posteriori with its extra 'dask'.") from None
    from posteriori.data.cluster import FilePartitions

    try:
        client = Client(scheduler, timeout=10)
    except (OSError, ValueError) as error:
        raise ParameterError(f"No Dask scheduler answers at {scheduler}: {error}") from None
    with client:
        yield FilePartitions(files)
