"""The flags for reading files, and opening the files that a command is given."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from functools import partial
from typing import TYPE_CHECKING, Annotated

from typer import Option

from posteriori.cli.console import say
from posteriori.cli.waiting import progress
from posteriori.runtime.errors import ParameterError, listing

if TYPE_CHECKING:
    from posteriori.data.files import Files, ReadOptions
    from posteriori.data.sources.cluster import FilePartitions
    from posteriori.engine.fitted import FittedModel

_SCHEDULER_TIMEOUT_SECONDS = 10

_flag = partial(Option, rich_help_panel="Reading files")


@dataclass(frozen=True)
class ReadingFlags:
    """The fields of ``ReadOptions``, and a bound on the threads."""

    encoding: Annotated[str | None, _flag(metavar="NAME", help="The encoding, such as cp1252.")] = None
    separator: Annotated[
        str | None, _flag(metavar="CHAR", help="The character between cells, 'tab' or 'space'.")
    ] = None
    header: Annotated[
        bool | None,
        _flag("--header/--no-header", help="Without one, the columns are 'column 1', 'column 2' and so on."),
    ] = None
    header_line: Annotated[int | None, _flag(metavar="N", help="The line with the column names, from 1.")] = (
        None
    )
    sheet: Annotated[str | None, _flag(metavar="NAME", help="The sheet of a workbook.")] = None
    decimal: Annotated[str | None, _flag(metavar="CHAR", help="The decimal mark, a point or a comma.")] = None
    day_first: Annotated[bool | None, _flag("--day-first/--month-first", help="How to read 01/02/2024.")] = (
        None
    )
    quotes: Annotated[bool | None, _flag("--quotes/--no-quotes", help="Whether quotes wrap cells.")] = None
    types: Annotated[
        list[str] | None,
        _flag("--type", metavar="COL=TYPE", help="Read a column as string, number, date or boolean."),
    ] = None
    missing: Annotated[
        list[str] | None, _flag(metavar="MARK", help="A word or number that stands for a missing value.")
    ] = None
    jobs: Annotated[int | None, Option(metavar="N", help="The most threads to use.")] = None

    def options(self) -> "ReadOptions":
        from posteriori.data.files import ReadOptions

        given = {name: value for name, value in asdict(self).items() if value is not None and name != "jobs"}
        given["types"] = dict(map(_column_and_type, self.types or ()))
        return ReadOptions(**given)

    @contextmanager
    def open(self, paths: Sequence[str], model: "FittedModel | None" = None) -> Iterator["Files"]:
        """The files, to be read for ``model`` if there is one. Inside the block, all threads keep to ``--jobs``."""
        import pyarrow as pa

        from posteriori.data.files import Files
        from posteriori.runtime.threads import thread_count, thread_limit

        expected = [name for name in model.schema.names if isinstance(name, str)] if model else []
        with thread_limit(self.jobs):
            pa.set_cpu_count(thread_count())
            with progress("Reading standard input" if "-" in paths else "Opening the data"):
                files = Files(paths, self.options(), expected=expected)
            yield files


def _column_and_type(text: str) -> tuple[str, str]:
    column, _, kind = text.rpartition("=")
    if not column:
        raise ParameterError(f"--type must be COL=TYPE, as in zip=string, not {text!r}.")
    return column, kind


def target_of(target: str | None, formula: str | None, files: "Files") -> str | None:
    """What to pass as ``y``. It is None where the files name their own target."""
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
def on_cluster(files: "Files", scheduler: str | None) -> Iterator["Files | FilePartitions"]:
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
        with progress(f"Connecting to {scheduler}"):
            client = Client(scheduler, timeout=_SCHEDULER_TIMEOUT_SECONDS)
    except (OSError, ValueError) as error:
        raise ParameterError(f"No Dask scheduler answers at {scheduler}: {error}") from None
    with client:
        if not client.nthreads():
            say(f"Waiting for a worker to join {scheduler}.")
        yield FilePartitions(files, client)
