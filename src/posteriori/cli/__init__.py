"""The command line. Nothing heavy is imported until a command runs, so that help is instant."""

import gc
import signal
import sys
import warnings
from collections.abc import Sequence
from typing import Annotated

import typer

from posteriori import __version__
from posteriori.cli import demo, inspecting, learning, scoring
from posteriori.cli.command import Command
from posteriori.cli.console import say
from posteriori.cli.flags import as_flag
from posteriori.runtime.errors import PosterioriError
from posteriori.runtime.mentions import spelled_by

app = typer.Typer(
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
for command in (
    *(demo.demo, learning.fit, scoring.predict, scoring.evaluate, learning.cv, scoring.explain),
    *(inspecting.show, inspecting.report, learning.update, learning.merge, inspecting.sql),
):
    app.command(cls=Command)(command)


@app.callback(invoke_without_command=True)
def _root(
    version: Annotated[bool, typer.Option("--version", help="Show the version and exit.")] = False,
) -> None:
    """Naive Bayes, LDA and QDA on your files as they are.

    \b
    Examples:
      posteriori demo
      posteriori fit loans.csv --target default -o loans.bayes
      posteriori predict loans.bayes new.csv --keep id --reasons 3
    """
    if version:
        typer.echo(__version__)
        raise typer.Exit


def run(arguments: Sequence[str] | None = None) -> None:
    """Run one command, and exit with its status."""
    try:
        with warnings.catch_warnings(), spelled_by(as_flag):
            warnings.showwarning = lambda message, *_, **__: say(f"Warning: {message}")
            app(arguments, prog_name="posteriori")
    except PosterioriError as error:
        problem = str(error)
    except OSError as error:
        problem = f"{error.filename}: {error.strerror}." if error.filename else str(error)
    except MemoryError:
        problem = "Memory ran out. Use fewer columns, or a simpler --model."
    say(f"Error: {problem}")
    sys.exit(1)


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    # Leaving by an exception is what removes a half-written file.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        run()
    finally:
        gc.freeze()  # or Python searches every object for garbage on its way out
