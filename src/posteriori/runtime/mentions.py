"""Naming a parameter in a message the way its reader would type it: ``sample_weight`` or ``--weight``."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

# From a name in Python and its value (``...`` for none) to an interface's own words, or None if it has none.
Speller = Callable[[str, object], str | None]

current_speller: ContextVar[Speller | None] = ContextVar("speller", default=None)


def mention(name: str, value: object = ...) -> str:
    """A parameter, estimator or method, given by its name in Python, in the words of the interface in use.

    Call it when the message is made. Text that is saved with a model should mention nothing, since another
    interface may show it.

    Examples
    --------
    >>> mention("sample_weight")
    'sample_weight'
    >>> mention("columns", {"id": "drop"})
    "columns={'id': 'drop'}"
    >>> mention("ReadOptions.header", False)
    'ReadOptions(header=False)'
    """
    speller = current_speller.get()
    spelling = speller(name, value) if speller else None
    return spelling or _in_python(name, value)


def _in_python(name: str, value: object) -> str:
    owner, _, parameter = name.rpartition(".")
    if owner:
        return f"{owner}({parameter}={'...' if value is ... else repr(value)})"
    return name if value is ... else f"{name}={value!r}"


@contextmanager
def spelled_by(speller: Speller | None) -> Iterator[None]:
    """Have the messages that arise inside the block use an interface's own words."""
    token = current_speller.set(speller)
    try:
        yield
    finally:
        current_speller.reset(token)
