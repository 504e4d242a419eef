"""The command line. Nothing heavy is imported until a command runs, so that help is instant."""

import signal
import sys
import warnings

import typer

from posteriori import __version__
from posteriori.cli import demo, inspecting, learning, scoring
from posteriori.cli.console import say
from posteriori.runtime.errors import PosterioriError

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)
for command in (
    *(demo.demo, learning.fit, scoring.predict, scoring.evaluate, learning.cv, scoring.explain),
    *(inspecting.show, inspecting.report, learning.update, learning.merge, inspecting.sql),
):
    app.command()(command)


@app.callback(invoke_without_command=True)
def _root(version: bool = typer.Option(False, "--version", help="Show the version and exit.")) -> None:
    """Naive Bayes, LDA and QDA on your files as they are.

    \b
    Examples:
      posteriori demo
      posteriori fit loans.csv --target default -o loans.bayes
      posteriori predict loans.bayes new.csv --keep id --reasons 3
    """
    if version:
        typer.echo(__version__)


def main() -> None:
    warnings.showwarning = lambda message, *_, **__: say(f"Warning: {message}")
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    # Leaving by an exception is what removes a half-written file.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        app(prog_name="posteriori")
    except PosterioriError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        sys.exit(f"Error: {error.filename}: {error.strerror}." if error.filename else f"Error: {error}")
