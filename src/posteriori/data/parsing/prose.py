"""Telling free text from categories and identifiers, by the distinct values of some rows."""

import re
from collections import Counter
from collections.abc import Sequence

from posteriori.data.scripts import UNSPACED_RANGES

ENOUGH_ROWS = 200  # to settle that a column is not text
MANY_VALUES = 50

_SENTENCE = 4  # words
_VALUES_READ = 100
_CHARACTERS_READ = 200
# A word of a script without spaces has about two characters.
_WORD = re.compile(rf"[{UNSPACED_RANGES}]{{1,2}}|[^\s{UNSPACED_RANGES}]+")
_EMOJI = "\u2600-\u27bf\U0001f300-\U0001faff"
# Within a string that has no spaces: three or more letters that touch no digit, or one emoji.
_INNER_WORD = re.compile(rf"(?<![^\W_])[^\W\d_]{{3,}}(?![^\W_])|[{_EMOJI}]")
_GROUPED_DIGITS = re.compile(
    r"(?:[A-Z]{2}\d\d(?: [A-Z]{4})?|[+(\d])[-\d ()/.]{6,38}"
)  # an IBAN starts with letters
_LENGTHS_OF_NUMBERS = 4  # lists of numbers, which are text of a sort, vary more
_EMAIL_ADDRESS = re.compile(r"[^@\s/]+@[^@\s/]+\.\w+")


def are_sentences(values: Sequence[object]) -> bool:
    return _mean_word_count(values) >= _SENTENCE


def is_text(row_count: float, values: Sequence[object]) -> bool:
    """Whether these distinct values of so many rows say more as words than as wholes."""
    if _are_grouped_digits(values):
        return False
    length = _mean_word_count(values)
    if length >= _SENTENCE:
        return len(values) > MANY_VALUES or 2 * len(values) > row_count
    # Anything shorter is text if it seldom repeats while its words often do.
    if len(values) < (0.8 if len(values) <= MANY_VALUES else 0.4) * row_count:
        return False
    starts = [str(value)[:_CHARACTERS_READ] for value in values]
    if length >= 1.5:
        words = _WORD.findall(" ".join(starts))
        if len(set(words)) <= 0.8 * len(words):
            return True
    return _have_words_inside(starts[: 3 * _VALUES_READ])


def _mean_word_count(values: Sequence[object]) -> float:
    starts = [str(value)[:_CHARACTERS_READ] for value in values[:_VALUES_READ]]
    return len(_WORD.findall(" ".join(starts))) / max(1, len(starts))


def _are_grouped_digits(values: Sequence[object]) -> bool:
    """Account, card and telephone numbers have spaces, but no words."""
    some = values[:_VALUES_READ]
    if not all(isinstance(value, str) and _GROUPED_DIGITS.fullmatch(value) for value in some):
        return False
    return len({len(str(value)) for value in some}) <= _LENGTHS_OF_NUMBERS


def _have_words_inside(values: Sequence[str]) -> bool:
    """URLs, payees such as CARD*SHOP#123 and runs of emoji do. INV-00123 has only a word that all share."""
    if sum(_EMAIL_ADDRESS.fullmatch(value) is not None for value in values) > len(values) / 2:
        return False  # each names one person, whatever words it is made of
    words = [set(_INNER_WORD.findall(value.lower())) for value in values]
    holders = Counter(word for of_value in words for word in of_value)
    fewest, most = max(3, 0.01 * len(values)), 0.95 * len(values)
    telling = {word for word, count in holders.items() if fewest <= count <= most}
    if sum(not telling.isdisjoint(of_value) for of_value in words) < len(values) / 2:
        return False
    has_several_words = holders.total() >= 1.5 * len(values)
    return len(telling) >= (2 if has_several_words else 4)
