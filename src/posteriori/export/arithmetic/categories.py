"""The tables through which an export finds a column's categories, by the rules of ``encoding.aliases``."""

from collections.abc import Sequence
from typing import NamedTuple

from posteriori.encoding.aliases import MISSING_SPELLINGS, Level, key
from posteriori.encoding.cells import FIRST, MISSING
from posteriori.encoding.finders import ColumnFinder

_EXACT_WHOLE_NUMBERS = 2**53


class TextCells(NamedTuple):
    """The cell of a string is in the first of these that has it, or else it is ``UNSEEN``."""

    as_written: dict[str, int]
    trimmed: dict[str, int]  # for the string without the spaces around it, where its key would not do
    by_key: dict[str, int]  # for that, composed and in lower case

    @classmethod
    def of(cls, levels: Sequence[Level], missing_marks: Sequence[str]) -> "TextCells":
        finder = ColumnFinder(levels)
        by_key = {spelling: FIRST + position for spelling, position in finder.spellings.by_key.items()}
        # A code too long for a double is compared as text.
        as_written = {
            str(level): cell for cell, level in enumerate(levels, FIRST) if type(level) in (str, int)
        }
        as_written |= {spelling: finder.by_value[spelling] for spelling in sorted(MISSING_SPELLINGS)}
        as_written |= dict.fromkeys(missing_marks, MISSING)
        trimmed = {
            spelling: cell for spelling, cell in as_written.items() if by_key.get(key(spelling)) != cell
        }
        return cls(as_written, trimmed, by_key)


def are_doubles(levels: Sequence[Level]) -> bool:
    """Whether the categories are numbers that a double tells apart."""
    return all(
        isinstance(level, float) or (isinstance(level, int) and abs(level) < _EXACT_WHOLE_NUMBERS)
        for level in levels
    )


def number_cells(levels: Sequence[Level]) -> dict[float, int]:
    return {float(level): cell for cell, level in enumerate(levels, FIRST)}
