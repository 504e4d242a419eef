"""Unicode's rules as explicit tables and patterns.

Every database and runtime has its own idea of a letter and of lower case, which may depend on its locale and its
age. An export therefore carries Python's, cut down to the characters that its model knows.
"""

import unicodedata
from collections.abc import Callable, Iterable
from functools import cache
from itertools import permutations

from posteriori.encoding.token_rules import FIRST_UNTABULATED, lower_case

Escape = Callable[[int], str]  # how a kind of regular expression writes a code point

_LAST_SPACE = 0x3000
SPACES = "".join(filter(str.isspace, map(chr, range(_LAST_SPACE + 1))))  # what ``str.strip`` removes

_MOST_ACCENTS = 4  # on one letter; pointed Hebrew has this many
_END_OF_DECOMPOSABLE = 0x30000
_SURROGATES = range(0xD800, 0xE000)


def alphabet_of(texts: Iterable[str]) -> set[str]:
    return set("".join(texts))


def capitals_of(alphabet: set[str]) -> dict[str, str]:
    """The other characters that become one of the alphabet's in lower case."""
    return {capital: small for capital, small in _case_changes().items() if small in alphabet}


@cache
def _case_changes() -> dict[str, str]:
    characters = map(chr, range(FIRST_UNTABULATED))
    return {character: small for character in characters if (small := lower_case(character)) != character}


@cache
def decompositions() -> dict[str, str]:
    """The parts of each character that has any, such as a letter and its accent."""
    points = (point for point in range(_END_OF_DECOMPOSABLE) if point not in _SURROGATES)
    characters = map(chr, points)
    return {whole: parts for whole in characters if (parts := unicodedata.normalize("NFD", whole)) != whole}


def accents() -> set[str]:
    """The characters that composition may move, or join to an earlier one."""
    later_parts = alphabet_of(parts[1:] for parts in decompositions().values())
    return later_parts | set(filter(unicodedata.combining, map(chr, range(FIRST_UNTABULATED))))


def respellings(alphabet: set[str]) -> list[tuple[str, str]]:
    """Replacements that, made in order, compose a text and put it in lower case, as far as the alphabet goes.

    They take characters apart, sort the accents on a letter, and put the parts together as small letters.
    The capitals A to Z are left to the caller.
    """
    final_forms = {character: character for character in alphabet} | capitals_of(alphabet)
    by_parts = {unicodedata.normalize("NFD", character): small for character, small in final_forms.items()}
    known_parts = alphabet_of(by_parts)
    taking_apart = [(whole, parts) for whole, parts in decompositions().items() if set(parts) <= known_parts]

    accents = sorted(filter(unicodedata.combining, known_parts))
    swaps = [
        (first + second, second + first)
        for first, second in permutations(accents, 2)
        if unicodedata.combining(first) > unicodedata.combining(second)
    ]

    longest_first = sorted(by_parts.items(), key=lambda pair: (-len(pair[0]), pair))
    putting_together = [
        (parts, small) for parts, small in longest_first if not parts.isascii() and parts != small
    ]
    return taking_apart + swaps * (_MOST_ACCENTS - 1) + putting_together


def character_class(ranges: Iterable[tuple[int, int]], escape: Escape) -> str:
    """A regular expression for one character from these ranges of code points."""
    spans = (escape(first) if first == last else f"{escape(first)}-{escape(last)}" for first, last in ranges)
    return f"[{''.join(spans)}]"


def re2_escape(point: int) -> str:
    """For the regular expressions of DuckDB and ONNX."""
    return f"\\x{{{point:X}}}"
