"""Saying on a terminal what a wait is for, and how far the work has come."""

import gc
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from importlib import import_module
from typing import TYPE_CHECKING

from posteriori.cli.console import visible

if TYPE_CHECKING:
    from rich.progress import Progress

# A command that ends sooner than this shows nothing, and never pays for importing Rich.
_PATIENCE_SECONDS = 0.7
_STARTED = time.monotonic()


class _StatusLine:
    """One line with an activity, a bar and a clock. It appears once the command has run for a while."""

    def __init__(self, activity: str) -> None:
        self._activity = visible(activity)
        self._is_compiling = False
        self._display: Progress | None = None
        self._timer = threading.Timer(_STARTED + _PATIENCE_SECONDS - time.monotonic(), self._appear)

    def __enter__(self) -> "_StatusLine":
        self._timer.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._timer.cancel()
        self._timer.join()
        if self._display is not None:
            self._display.stop()

    @property
    def text(self) -> str:
        return self._activity + (": compiling, which only a first run needs" if self._is_compiling else "")

    def show_compiling(self, is_compiling: bool) -> None:
        self._is_compiling = is_compiling

    def _appear(self) -> None:
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

        activity = TextColumn("{task.fields[line].text}", markup=False)
        columns = activity, BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
        display = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
        self._task = display.add_task("", total=None, line=self)
        display.start()
        self._display = display

    def show_share(self, done: float | None) -> None:
        if self._display is not None and done is not None:
            # A full bar would stop the clock, though another pass may follow.
            self._display.update(self._task, total=1, completed=min(done, 0.99))


@contextmanager
def progress(activity: str) -> Iterator[None]:
    """On a terminal, name the activity of the block, and show how far each pass over the files has come."""
    if not sys.stderr.isatty():
        yield
        return
    from posteriori.data.sources.source import progress_listener
    from posteriori.runtime.jit import watching_compilation

    with _StatusLine(activity) as line, watching_compilation(line.show_compiling):
        token = progress_listener.set(line.show_share)
        try:
            yield
        finally:
            progress_listener.reset(token)


def import_library(module: str) -> None:
    """Import a heavy part of the library, as a command's first step."""
    if module in sys.modules:
        return
    # Imports make a million objects that last. Searching them for garbage would take a fifth of a short run.
    gc.disable()
    try:
        with _StatusLine("Loading the libraries") if sys.stderr.isatty() else nullcontext():
            import_module(module)
    finally:
        gc.freeze()
        gc.enable()
