"""Cutting text into lower-cased words, in any script."""

import unicodedata
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from posteriori.runtime.jit import inlined, kernel
from posteriori.runtime.records import Array

PADDING = 16  # spare bytes after a text, so that it can be read and written eight bytes at a time

# What a character does. Scripts written without spaces have one token for each character.
_GAP, _LETTER, _MARK, _ALONE, _PUNCTUATION, _INVISIBLE = range(6)
_UNSPACED = [
    (0x0E00, 0x0EFF),  # Thai and Lao
    (0x1000, 0x109F),  # Myanmar
    (0x1780, 0x17FF),  # Khmer
    (0x3040, 0x30FF),  # kana
    (0x3400, 0x9FFF),  # ideographs
    (0xF900, 0xFAFF),  # more ideographs
    (0xFF66, 0xFF9F),  # half-width kana
]
_INVISIBLES = {
    0x00AD,
    0x2060,
    0xFEFF,
    *range(0xFE00, 0xFE10),
}  # soft hyphens, variation selectors and the like
_TABULATED = 0x20000  # the planes above hold ideographs and little else
_SPACE = ord(" ")

# The tokenizer is a machine with three states. A character's entry in its table holds a step for each state,
# one byte apiece, so a state is just the shift that finds its step. Two flags and the lower case lie above.
_OUTSIDE, _IN_WORD, _AFTER_SIGN = 0, 8, 16
_WIDTH, _STATE, _STARTS = 0b111, 0b11000, 0b100000  # a step: the bytes kept, the next state, a new token
_COMPOSES, _STACKS = 1 << 24, 1 << 25
_BEYOND = (4 | _AFTER_SIGN | _STARTS) * 0x010101


class Tokens(NamedTuple):
    """The tokens of some documents, written out with a space before each."""

    text: Array  # UTF-8 bytes, then the padding
    bounds: Array  # token i is text[bounds[i] + 1 : bounds[i + 1]]
    documents: Array  # document d has the tokens documents[d] up to documents[d + 1]


def tokenize(strings: pa.Array, *, punctuation: bool = False) -> Tokens:
    """Split a ``large_string`` array. With ``punctuation``, each mark is a token too."""
    tokens, is_normal = _tokenize(strings, punctuation)
    return tokens if is_normal else _tokenize(pc.utf8_normalize(strings, "NFC"), punctuation)[0]


def eight_at_a_time(text: Array) -> Array:
    """A view of padded bytes in which item ``i`` is ``text[i : i + 8]`` as one little-endian number."""
    return np.ndarray(len(text) - 7, np.uint64, text, strides=(1,))


def _tokenize(strings: pa.Array, punctuation: bool) -> tuple[Tokens, bool]:
    if strings.null_count:
        strings = strings.fill_null("")
    _, offset_buffer, byte_buffer = strings.buffers()
    offsets = np.frombuffer(offset_buffer, np.int64, len(strings) + 1, 8 * strings.offset)
    data = np.frombuffer(byte_buffer or b"", np.uint8)
    offsets.flags.writeable = data.flags.writeable = False
    own = data[offsets[0] : offsets[-1]]
    table = _table(128 if own.max(initial=0) < 128 else _TABULATED, punctuation)
    text, bounds = np.empty(2 * len(own) + PADDING, np.uint8), np.empty(len(own) + 2, np.int64)
    documents = np.empty(len(strings) + 1, np.int64)
    is_normal = _split(data, offsets, table, eight_at_a_time(text), bounds, documents)
    return Tokens(text, bounds, documents), is_normal


def _role(category: str) -> int:
    if category == "So":
        return _ALONE  # emoji
    return {"L": _LETTER, "N": _LETTER, "M": _MARK, "P": _PUNCTUATION, "S": _PUNCTUATION}.get(
        category[0], _GAP
    )


def _step(role: int, state: int, punctuation: bool) -> int:
    """With every bit of the width set if the character is kept."""
    if role == _LETTER:
        return _WIDTH | _IN_WORD | (_STARTS if state != _IN_WORD else 0)
    if role == _ALONE or (role == _PUNCTUATION and punctuation):
        return _WIDTH | _AFTER_SIGN | _STARTS
    if role == _MARK and state != _OUTSIDE:
        return _WIDTH | state
    return state if role == _INVISIBLE else _OUTSIDE


@cache
def _characters(count: int) -> tuple[Array, Array]:
    """The role of each code point, and its entry with every step as a plain copy of its lower case."""
    characters = list(map(chr, range(count)))
    roles = np.fromiter(map(cache(_role), map(unicodedata.category, characters)), np.int64)
    for first, last in _UNSPACED:
        part = roles[first : last + 1]
        part[part == _LETTER] = _ALONE
    for role, points in (_LETTER, [ord("_")]), (_MARK, [0x200C, 0x200D]), (_INVISIBLE, _INVISIBLES):
        roles[[point for point in points if point < count]] = role
    # The two small sigmas are one letter, and the capital does not say which it was.
    lower = np.array([own.lower()[0].replace("ς", "σ").encode(errors="replace") for own in characters], "S4")
    steps = (np.strings.str_len(lower) | _STATE | _STARTS) * 0x010101
    return roles, lower.view("<u4").astype(np.int64) << 32 | _normalisation_flags(characters) | steps


def _normalisation_flags(characters: list[str]) -> Array:
    """Which characters NFC may change or join to the one before, and which it may reorder when they meet."""
    flags = np.where(np.fromiter(map(unicodedata.combining, characters), bool), _STACKS, 0)
    flags[0x1161:0x11C3] |= _COMPOSES  # Hangul's vowels and finals
    for character in filter(unicodedata.decomposition, characters):
        if not unicodedata.is_normalized("NFC", character):
            flags[ord(character)] |= _COMPOSES
        elif not (parts := unicodedata.decomposition(character)).startswith("<"):
            flags[int(parts.split()[-1], 16)] |= _COMPOSES
    return flags


@cache
def _table(count: int, punctuation: bool) -> Array:
    roles, entries = _characters(count)
    steps = [
        sum(_step(role, state, punctuation) << state for state in (_OUTSIDE, _IN_WORD, _AFTER_SIGN))
        for role in range(_INVISIBLE + 1)
    ]
    return entries & (np.array(steps) | ~0xFFFFFF)[roles]


@inlined
def _wide_entry(data: Array, at: Any, stop: Any, table: Array) -> tuple[int, int]:
    """The entry of the character of several bytes that starts here, and how many it has."""
    lead, last = np.int64(data[np.uint64(at)]), stop - 1
    second = np.int64(data[np.uint64(min(at + 1, last))])
    if lead < 0xE0:
        return table[np.uint64((lead & 0x1F) << 6 | second & 0x3F)], 2
    third = np.int64(data[np.uint64(min(at + 2, last))])
    point = (lead & 0x0F) << 12 | (second & 0x3F) << 6 | third & 0x3F
    if lead < 0xF0:
        return table[np.uint64(point)], 3
    fourth = np.int64(data[np.uint64(min(at + 3, last))])
    point = point << 6 | fourth & 0x3F
    if point < len(table):
        return table[np.uint64(point)], 4
    return (lead | second << 8 | third << 16 | fourth << 24) << 32 | _BEYOND * (at + 3 <= last), 4


@kernel
def _split(data: Array, offsets: Array, table: Array, text: Array, bounds: Array, documents: Array) -> bool:
    """Fill the last three arrays. Returns whether the data is surely in Unicode's composed form."""
    written = count = doubts = 0
    for document in range(len(offsets) - 1):
        documents[document] = count
        at, stop, state, previous = offsets[document], offsets[document + 1], _OUTSIDE, 0
        while at < stop:
            if data[np.uint64(at)] < 128:
                entry = table[data[np.uint64(at)]]
                at += 1
            else:
                entry, length = _wide_entry(data, at, stop, table)
                at += length
                doubts |= entry & (_COMPOSES | previous & _STACKS)
            step, previous = entry >> state, entry
            starts, state = (step & _STARTS) // _STARTS, step & _STATE
            # Writing first and advancing only if it counts avoids a mispredicted branch for each word.
            bounds[np.uint64(count)], text[np.uint64(written)] = written, _SPACE
            count += starts
            text[np.uint64(written + starts)] = entry >> 32
            written += starts + (step & _WIDTH)
    bounds[count], documents[-1] = written, count
    return doubts == 0
