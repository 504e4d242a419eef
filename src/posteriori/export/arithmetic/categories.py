"""The tables through which an export finds a column's categories, by the rules of ``encoding.aliases``."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from posteriori.encoding.aliases import MISSING_SPELLINGS
from posteriori.encoding.cells import FIRST
from posteriori.encoding.finders import ColumnFinder

_EXACT_WHOLE_NUMBERS = 2**53


class TextCells(NamedTuple):
    """The cell of a string is in the first of these that has it, or else it is ``UNSEEN``."""

    as_written: dict[str, int]
    trimmed: dict[str, int]  # for the string without the spaces around it
    by_key: dict[str, int]  # for that, composed and in lower case


def are_doubles(levels: Sequence[Any]) -> bool:
    """Whether the categories are numbers that a double tells apart."""
    return all(
        isinstance(level, float) or (isinstance(level, int) and abs(level) < _EXACT_WHOLE_NUMBERS)
        for level in levels
    )


def number_cells(levels: Sequence[Any]) -> dict[float, int]:
    return {float(level): cell for cell, level in enumerate(levels, FIRST)}


def text_cells(levels: Sequence[Any]) -> TextCells:
    finder = ColumnFinder(levels)
    spellings = [*(str(level) for level in levels if type(level) in (str, int)), *sorted(MISSING_SPELLINGS)]
    written = {spelling: finder.by_value[spelling] for spelling in spellings}
    by_key = {key: FIRST + position for key, position in finder.spellings.by_key.items()}
    return TextCells(written, written, by_key)
