"""Results go to standard output; messages and progress go to standard error."""

import json
import math
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import typer


def say(message: str) -> None:
    print(message, file=sys.stderr)


def print_json(value: Any) -> None:
    typer.echo(json.dumps(_finite(value), default=str))


def _finite(value: Any) -> Any:
    """JSON has no NaN or infinity, so they become null."""
    if isinstance(value, dict):
        return {str(key): _finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


@contextmanager
def progress(activity: str) -> Iterator[None]:
    """On a terminal, show how far each pass over the files has come."""
    if not sys.stderr.isatty():
        yield
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    from posteriori.data.sources.source import progress_listener

    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
    )
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(activity, total=None)
        # A full bar would stop the clock, though another pass may follow.
        token = progress_listener.set(lambda done: bar.update(task, total=1, completed=min(done or 0, 0.99)))
        try:
            yield
        finally:
            progress_listener.reset(token)
