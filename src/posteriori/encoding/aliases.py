"""The other spellings that a category takes on its way through readers, spreadsheets and databases.

A value is looked up in three steps, and every export follows them:

1. as it is, and then without the spaces around it, among the levels;
2. by its ``key``, which ignores letter case and Unicode form, in ``Spellings.by_key``;
3. in ``MISSING_SPELLINGS``. A value that is not there either was never seen.

A number that is not a level itself is looked up by its plain spelling, ``twin_of(number)``.
"""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from posteriori.data.parsing import cells
from posteriori.data.parsing.cells import MISSING_TO_PANDAS, TRUTHS
from posteriori.data.parsing.columns import Category
from posteriori.encoding.token_rules import lower_case

Level = Category  # one that a model knows

# A model that was fitted through pandas knows these words only as missing values.
MISSING_SPELLINGS = MISSING_TO_PANDAS | {""}

_FEW_LEVELS = 8  # among more, "no" may as well be Norway
_EXACT_DIGITS = 15  # that any float64 keeps


def key(text: str) -> str:
    """What all the spellings of a category have in common."""
    text = cells.tidy(text)
    return text.lower() if text.isascii() else "".join(map(lower_case, text))


def keys(texts: pa.Array) -> pa.Array:
    """The key of each of some trimmed strings."""
    if cells.is_ascii(texts):
        return pc.ascii_lower(texts)
    distinct = texts.dictionary_encode()
    return pa.array(map(key, distinct.dictionary.to_pylist()), texts.type).take(distinct.indices)


def twin_of(value: Level) -> str | float | None:
    """The plain spelling of a number, or the number that a string plainly spells. None if there is none."""
    try:
        number = float(value)
    except (ValueError, OverflowError):
        return None
    spelling = f"{number:.{_EXACT_DIGITS}g}"
    if isinstance(value, str):
        return number if spelling == value and math.isfinite(number) else None
    return spelling if float(spelling) == value else None


class Spellings:
    """The ways to find the levels of one column, as tables that an export can write out."""

    def __init__(self, levels: Sequence[Level]) -> None:
        self.levels = levels

    @cached_property
    def by_key(self) -> dict[str, int]:
        """The position of the level that each key means. A key that two levels share means neither.

        Beside the levels' own keys it holds "7" for "007" or "7.0", and "true" or "1" for "yes".
        """
        level_keys = [key(level) if isinstance(level, str) else _number_key(level) for level in self.levels]
        taken = set(level_keys)
        aliases = _unshared([*_bare_numbers(level_keys), *_truth_words(level_keys)])
        by_key = {alias: position for alias, position in aliases.items() if alias not in taken}
        by_key |= _unshared(zip(level_keys, range(len(level_keys)), strict=True))
        by_key.pop("", None)
        return by_key

    @cached_property
    def by_number(self) -> dict[float, int]:
        """The position of the level that each number means, where it is not a level itself."""
        numbers = ((twin_of(text), position) for text, position in self.by_key.items() if text[-1].isdigit())
        return {number: position for number, position in numbers if isinstance(number, float)}


def _number_key(level: float) -> str:
    if isinstance(level, bool):
        return str(level).lower()
    return str(twin_of(level) or "")


def _bare_numbers(level_keys: Sequence[str]) -> Iterable[tuple[str, int]]:
    """Whole numbers as a spreadsheet or pandas would write them back."""
    for position, text in enumerate(level_keys):
        if text.startswith(("0", "+")) or text.endswith(".0"):
            digits = text.removeprefix("+").removesuffix(".0")
            if digits.isascii() and digits.isdigit() and len(digits) <= _EXACT_DIGITS:
                yield str(int(digits)), position


def _truth_words(level_keys: Sequence[str]) -> Iterable[tuple[str, int]]:
    if len(level_keys) > _FEW_LEVELS:
        return
    words = {text: position for position, text in enumerate(level_keys) if text in TRUTHS and text.isalpha()}
    has_both_truths = len({TRUTHS[word] for word in words}) == 2
    for word, position in words.items():
        if len(word) > 1 or has_both_truths:  # the F of "M" and "F" is not false
            yield from ((alias, position) for alias, truth in TRUTHS.items() if truth == TRUTHS[word])


def _unshared(claims: Iterable[tuple[str, int]]) -> dict[str, int]:
    """The keys that just one level claims."""
    claims = list(claims)
    found = dict(claims)
    if len(found) == len(claims):
        return found
    claimants = Counter(text for text, _ in claims)
    return {text: position for text, position in found.items() if claimants[text] == 1}
