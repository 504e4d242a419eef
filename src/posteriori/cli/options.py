"""The arguments and options that several commands share."""

import glob
import inspect
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from posteriori.cli.console import say
from posteriori.runtime.errors import ParameterError, listing

Data = Annotated[list[str], Argument(metavar="DATA...", help="Files or patterns, or - for standard input.")]
ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A model file.")]
Target = Annotated[str | None, Option("--target", "-t", metavar="COL", help="The column of classes.")]
Weight = Annotated[str | None, Option(metavar="COL", help="A column of row weights.")]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Work on a Dask cluster whose workers see the same paths.")
]


def _reading(*names: str, metavar: str | None = None, help: str) -> Any:
    return Option(*names, metavar=metavar, help=help, rich_help_panel="Reading files")


_READING = {
    "encoding": Annotated[str | None, _reading(metavar="NAME", help="The encoding, such as cp1252.")],
    "separator": Annotated[
        str | None, _reading(metavar="CHAR", help="The character between cells, or 'tab'.")
    ],
    "sheet": Annotated[str | None, _reading(metavar="NAME", help="The sheet of a workbook.")],
    "decimal": Annotated[str | None, _reading(metavar="CHAR", help="The decimal mark, a point or a comma.")],
    "day_first": Annotated[
        bool | None, _reading("--day-first/--month-first", help="How to read 01/02/2024.")
    ],
    "quotes": Annotated[bool | None, _reading("--quotes/--no-quotes", help="Whether quotes wrap cells.")],
    "types": Annotated[
        list[str] | None,
        _reading("--type", metavar="COL=TYPE", help="Read a column as string, number, date or boolean."),
    ],
    "missing": Annotated[list[str] | None, _reading(metavar="WORD", help="A word that stands for a blank.")],
    "jobs": Annotated[int | None, Option(metavar="N", help="The most threads to use.")],
}


def reads_files(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options for reading to a command, whose ``data`` then arrives as opened files."""

    @wraps(command)
    def opening(data: list[str] | None, **given: Any) -> None:
        from posteriori.data.files import Files, ReadOptions

        reading = {name: given.pop(name) for name in _READING}
        jobs, types = reading.pop("jobs"), dict(map(_type, reading.pop("types") or ()))
        missing = reading.pop("missing") or ()
        options = ReadOptions(**reading, types=types, missing=missing)
        for output in filter(None, (given.get("output"), given.get("report"))):
            check_output(output, data or ())
        with _threads(jobs):
            command(data=Files(data, options) if data else None, **given)

    signature = inspect.signature(command)
    added = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=hint)
        for name, hint in _READING.items()
    ]
    opening.__signature__ = signature.replace(parameters=[*signature.parameters.values(), *added])  # type: ignore[attr-defined]
    opening.__annotations__ = command.__annotations__ | _READING
    return opening


def _type(text: str) -> tuple[str, str]:
    name, _, kind = text.rpartition("=")
    if not name:
        raise ParameterError(f"--type must be COL=TYPE, as in zip=string, not {text!r}.")
    return name, kind


@contextmanager
def _threads(jobs: int | None) -> Iterator[None]:
    """Bound our own threads, and those with which Arrow parses."""
    import pyarrow as pa

    from posteriori.runtime.threads import thread_count, thread_limit

    with thread_limit(jobs):
        pa.set_cpu_count(thread_count())
        yield


def check_output(output: Path, inputs: Iterable[str | Path]) -> None:
    """Fail before the work is done, and never write over an input."""
    output = output.expanduser()
    if not output.absolute().parent.is_dir():
        raise ParameterError(f"Cannot write {output}: the folder {output.parent} does not exist.")
    if output.is_dir():
        raise ParameterError(f"Cannot write {output}: it is a folder. Give a file name.")
    for pattern in map(os.path.expanduser, inputs):
        pattern = "/dev/stdin" if pattern == "-" else pattern
        paths = [pattern] if os.path.exists(pattern) else glob.glob(pattern, recursive=True)
        if output.is_file() and any(map(output.samefile, paths)):
            raise ParameterError(f"{output} is one of the input files. Choose another name for the output.")


def check_report(output: Path) -> None:
    """``--report holdout.csv`` reads as if it named the rows to report on."""
    from posteriori.data.files import SUFFIXES

    if output.suffix.lower() in (*SUFFIXES, ".bayes"):
        raise ParameterError(
            f"{output} is not a name for a web page. Save the report as {output.stem}.html, say."
        )


def target_of(target: str | None, formula: str | None, files: Any) -> str | None:
    if target is not None and formula is not None:
        raise ParameterError("Give --target or --formula, not both.")
    if len(files.names) == 1:
        raise ParameterError(
            f"The data has one column, {files.names[0]!r}. If it has more, name the --separator."
        )
    if target is None and formula is None and files.target is None:
        columns = listing(files.names, 20)
        raise ParameterError(f"Say which column to predict with --target. The columns are {columns}.")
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
    from posteriori.data.sources.cluster import FilePartitions

    try:
        client = Client(scheduler, timeout=10)
    except (OSError, ValueError) as error:
        raise ParameterError(f"No Dask scheduler answers at {scheduler}: {error}") from None
    with client:
        if not client.nthreads():
            say(f"Waiting for a worker to join {scheduler}.")
        yield FilePartitions(files, client)
