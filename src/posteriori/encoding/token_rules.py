"""How text is cut into tokens, as plain data that the tokenizer and the exports share.

1. The text is put into Unicode's composed form, NFC.
2. Each character has a ``Role``, which says whether it starts a token, joins one, ends one or is skipped.
3. Each character that is kept becomes its ``lower_case``.
4. A phrase is neighbouring tokens of one document, with one space between them.
"""

import sys
import unicodedata
from enum import IntEnum
from functools import cache

import numpy as np

from posteriori.data.scripts import UNSPACED_SCRIPTS
from posteriori.runtime.records import Array


class Role(IntEnum):
    GAP = 0  # ends a token
    LETTER = 1  # a run of these is a token; digits are letters too
    MARK = 2  # joins the token that it follows, and is a gap if it follows none
    ALONE = 3  # a token by itself, with any marks that follow it
    PUNCTUATION = 4  # as ALONE in a model that counts punctuation, and otherwise a gap
    INVISIBLE = 5  # skipped, as if it were not there


# By Unicode's general category or, failing that, by its first letter. Any other character is a gap.
CATEGORY_ROLES = {
    "So": Role.ALONE,  # emoji and other pictures
    "L": Role.LETTER,
    "N": Role.LETTER,
    "M": Role.MARK,
    "P": Role.PUNCTUATION,
    "S": Role.PUNCTUATION,
}
# The letters of UNSPACED_SCRIPTS stand ALONE, and these code points overrule their category.
SPECIAL_ROLES = {
    ord("_"): Role.LETTER,
    0x200C: Role.MARK,  # zero-width non-joiner, a part of Persian and Indic words
    0x200D: Role.MARK,  # zero-width joiner
    0x00AD: Role.INVISIBLE,  # soft hyphen
    0x2060: Role.INVISIBLE,  # word joiner
    0xFEFF: Role.INVISIBLE,  # byte order mark
    **dict.fromkeys(range(0xFE00, 0xFE10), Role.INVISIBLE),  # variation selectors
}
# The planes from here on hold ideographs and little else. Their characters stand ALONE, and keep their case.
FIRST_UNTABULATED = 0x20000


def lower_case(character: str) -> str:
    """Always one character: that of "İ" is "i". The two small sigmas are one, since "Σ" stands for both."""
    return character.lower()[0].replace("ς", "σ")


@cache
def roles(count: int = FIRST_UNTABULATED) -> Array:
    """The role of each of the first ``count`` code points."""
    categories = map(unicodedata.category, map(chr, range(count)))
    found = np.fromiter(map(_role_of_category, categories), np.int64)
    for first, last in UNSPACED_SCRIPTS:
        script = found[first : last + 1]
        script[script == Role.LETTER] = Role.ALONE
    for point, role in SPECIAL_ROLES.items():
        if point < count:
            found[point] = role
    return found


def code_point_ranges(*wanted: Role) -> list[tuple[int, int]]:
    """The first and the last of each run of code points that have one of these roles."""
    is_wanted = np.full(sys.maxunicode + 1, Role.ALONE in wanted)
    is_wanted[:FIRST_UNTABULATED] = np.isin(roles(), wanted)
    changes = np.flatnonzero(np.diff(is_wanted, prepend=False, append=False))
    return list(zip(changes[::2].tolist(), (changes[1::2] - 1).tolist(), strict=True))


@cache
def _role_of_category(category: str) -> int:
    return int(CATEGORY_ROLES.get(category, CATEGORY_ROLES.get(category[0], Role.GAP)))
