"""The other spellings that a category takes on its way through readers, spreadsheets and databases.

An alias counts only where it is not a category of its own.
"""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

TRUTHS: dict[Any, bool] = {
    spelling: truth
    for truth, words in ((True, ("true", "yes", "y", "1", "1.0")), (False, ("false", "no", "n", "0", "0.0")))
    for word in words
    for spelling in (truth, word, word.title(), word.upper())
}
_FEW_LEVELS = 8  # among more, "no" may as well be Norway


def aliases_of(levels: Sequence[Any]) -> dict[Any, int]:
    """The position of the level that each alias means: True for "yes", "a" for " a", and 7 for "007"."""
    if isinstance(levels, range):
        return {}
    odd = [
        at
        for at, own in enumerate(levels)
        if type(own) is str and (own[0] in "0 " or own.endswith((" ", ".0")))
    ]
    pairs = [(bare, at) for at in odd for bare in _bare(levels[at]) if bare != levels[at]]
    claims = Counter(bare for bare, _ in pairs)
    aliases: dict[Any, int] = {bare: at for bare, at in pairs if claims[bare] == 1}
    for at, level in enumerate(levels if len(levels) <= _FEW_LEVELS else ()):
        if level in TRUTHS and str(level).isalpha():
            aliases |= {spelling: at for spelling, truth in TRUTHS.items() if truth == TRUTHS[level]}
    if not aliases:
        return aliases
    taken = {*levels, *(twin_of(level) for level in levels)}
    return {alias: at for alias, at in aliases.items() if alias not in taken}


def _bare(level: str) -> set[Any]:
    text = level.strip(" ")
    digits = text.removesuffix(".0")
    is_number = digits.isascii() and digits.isdigit() and len(digits) <= 15
    return {text, str(int(digits)), int(digits)} if is_number else {text} - {""}


def twin_of(value: Any) -> Any:
    """The plain spelling of a number, or the number that a string plainly spells. None if there is no such thing."""
    try:
        spelling = f"{float(value):.15g}"
    except (ValueError, OverflowError):
        return None
    if isinstance(value, str):
        return float(value) if spelling == value and np.isfinite(float(value)) else None
    return spelling if float(spelling) == value else None


def spaces_matter(levels: Sequence[Any]) -> bool:
    """Unless some level has spaces around it, those around a value are ignored."""
    return not isinstance(levels, range) and any(type(own) is str and own != own.strip(" ") for own in levels)
