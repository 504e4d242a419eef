"""The command line. Nothing heavy is imported until a command runs, so that help is instant."""

import gc
import signal
import sys
import warnings
from collections.abc import Sequence
from contextlib import suppress

from posteriori.cli.app import app
from posteriori.cli.console import prepare_streams, say
from posteriori.cli.flags import as_flag
from posteriori.runtime.errors import PosterioriError
from posteriori.runtime.mentions import spelled_by


def run(arguments: Sequence[str] | None = None) -> None:
    """Run one command, and exit with its status."""
    try:
        with warnings.catch_warnings(), spelled_by(as_flag):
            warnings.showwarning = _show_warning
            app(arguments, prog_name="posteriori")
    except PosterioriError as error:
        problem = str(error)
    except OSError as error:
        problem = f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror or error}."
    except MemoryError:
        problem = "Memory ran out. Use fewer columns, or a simpler --model."
    say(f"Error: {problem}")
    sys.exit(1)


def _show_warning(message: Warning | str, *_place: object, **_more: object) -> None:
    say(f"Warning: {message}")


def main() -> None:
    """The ``posteriori`` program."""
    prepare_streams()
    # Leaving by an exception is what removes a half-written file.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        run()
    finally:
        with suppress(OSError):
            sys.stdout.close()  # if its disk is full, Python would try again and print the error a second time
        gc.freeze()  # or Python searches every object for garbage on its way out
