"""Results go to standard output and messages to standard error. No cell's text can steer a terminal."""

import io
import json
import math
import re
import sys
from typing import BinaryIO, cast

# Control characters but the tab and the line feed, and those that make a line read from right to left.
_STEERING = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def prepare_streams() -> None:
    """Write UTF-8 to files and pipes, where Windows would use a code page that lacks most letters."""
    output, messages = cast(io.TextIOWrapper, sys.stdout), cast(io.TextIOWrapper, sys.stderr)
    output.reconfigure(encoding=None if output.isatty() else "utf-8", errors="backslashreplace")
    messages.reconfigure(errors="backslashreplace")


def visible(text: str) -> str:
    """The text with its control characters spelt out, as in ``\\x1b``."""
    return _STEERING.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def say(message: str) -> None:
    """Print a message, which is no part of the result."""
    print(visible(message), file=sys.stderr)


def print_text(result: object) -> None:
    """Print a result that is for people to read."""
    print(visible(str(result)), flush=True)


def print_exactly(result: str) -> None:
    """Print a result that is for a program to read, such as a query."""
    output = exact_output()
    output.write(f"{result}\n".encode())
    output.flush()


def print_json(result: object) -> None:
    print_exactly(json.dumps(_with_nulls(result), default=str))


def _with_nulls(value: object) -> object:
    """JSON has no NaN or infinity, so they become null."""
    if isinstance(value, dict):
        return {str(key): _with_nulls(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_nulls(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value


def exact_output() -> BinaryIO:
    """Standard output for lines of UTF-8. A file or a pipe gets every byte as it is."""
    sys.stdout.flush()
    return cast(BinaryIO, _Terminal()) if sys.stdout.isatty() else sys.stdout.buffer


class _Terminal:
    def write(self, lines: bytes) -> None:
        sys.stdout.write(visible(str(lines, "utf-8", "backslashreplace")))

    def flush(self) -> None:
        sys.stdout.flush()
