"""Cutting text into lower-cased words, in any script."""

import unicodedata
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from posteriori.runtime.jit import inlined, kernel
from posteriori.runtime.records import Array

# What a character does. Scripts written without spaces have one token for each character.
GAP, LETTER, MARK, ALONE, PUNCTUATION = range(5)
_SPACE = ord(" ")
_TABULATED = 0x20000  # the planes above hold ideographs and little else
_UNSPACED = [
    (0x0E00, 0x0EFF),
    (0x1000, 0x109F),
    (0x1780, 0x17FF),
    (0x3040, 0x30FF),
    (0x3400, 0x9FFF),
    (0xF900, 0xFAFF),
]
# Accents that Unicode can also write as part of the letter before them.
_COMPOSING = [(0x0300, 0x036F), (0x1160, 0x11FF), (0x3099, 0x309A)]


class Tokens(NamedTuple):
    """The tokens of some documents, written out with a space before each."""

    text: Array  # UTF-8 bytes
    bounds: Array  # token i is text[bounds[i] + 1 : bounds[i + 1]]
    documents: Array  # document d has the tokens documents[d] up to documents[d + 1]


def _role(character: str) -> int:
    category = unicodedata.category(character)
    if category[0] == "M" or character in "\u200c\u200d":
        return MARK
    if category == "So":
        return ALONE  # emoji
    if category[0] in "LN" or character == "_":
        return LETTER
    return PUNCTUATION if category[0] in "PS" else GAP


@cache
def _characters(count: int) -> Array:
    """For each code point: its lower case times 16, plus 8 if it may compose, plus its role."""
    characters = list(map(chr, range(count)))
    roles = np.array([_role(character) for character in characters], np.int32)
    lower = np.array([ord(character.lower()[0]) for character in characters], np.int32)
    lower[lower == ord("ς")] = ord("σ")  # the two are one letter, and Σ does not say which it was
    for first, last in _UNSPACED:
        part = roles[first : last + 1]
        part[part == LETTER] = ALONE
    for first, last in _COMPOSING:
        roles[first : last + 1] |= 8
    return lower << 4 | roles


def tokenize(strings: pa.Array, *, punctuation: bool = False) -> Tokens:
    """Split a ``large_string`` array. With ``punctuation``, each mark is a token too."""
    tokens, may_compose = _tokenize(strings, punctuation)
    return _tokenize(pc.utf8_normalize(strings, "NFC"), punctuation)[0] if may_compose else tokens


def _tokenize(strings: pa.Array, punctuation: bool) -> tuple[Tokens, bool]:
    if strings.null_count:
        strings = strings.fill_null("")
    _, offset_buffer, byte_buffer = strings.buffers()
    offsets = np.frombuffer(offset_buffer, np.int64, len(strings) + 1, 8 * strings.offset)
    data = np.frombuffer(byte_buffer or b"", np.uint8)
    offsets.flags.writeable = data.flags.writeable = False
    size = int(offsets[-1] - offsets[0])
    table = _characters(128 if data[offsets[0] : offsets[-1]].max(initial=0) < 128 else _TABULATED)
    text, bounds = np.empty(2 * size + 16, np.uint8), np.empty(size + 2, np.int64)
    documents = np.empty(len(strings) + 1, np.int64)
    may_compose = _split(data, offsets, table, punctuation, text, bounds, documents)
    return Tokens(text, bounds, documents), may_compose


@inlined
def _decode(data: Array, at: int, stop: int) -> tuple[Any, int]:
    lead = np.int64(data[at])
    length = min(2 if lead < 0xE0 else 3 if lead < 0xF0 else 4, stop - at)
    point = lead & (0x7F >> length)
    for following in range(at + 1, at + length):
        point = point << 6 | data[following] & 0x3F
    return point, length


@inlined
def _encode(point: Any, text: Array, at: int) -> int:
    length = 1 if point < 0x80 else 2 if point < 0x800 else 3 if point < 0x10000 else 4
    for following in range(length - 1, 0, -1):
        text[at + following] = 0x80 | point & 0x3F
        point >>= 6
    text[at] = point if length == 1 else (0xF00 >> length) & 0xFF | point
    return at + length


@kernel
def _split(
    data: Array, offsets: Array, table: Array, punctuation: bool, text: Array, bounds: Array, documents: Array
) -> bool:
    written = count = 0
    flags = np.int64(0)
    for document in range(len(offsets) - 1):
        documents[document] = count
        at, stop, previous = offsets[document], offsets[document + 1], GAP
        while at < stop:
            point, length = np.int64(data[np.uint64(at)]), 1
            if point >= 128:
                point, length = _decode(data, at, stop)
            at += length
            entry = table[np.uint64(point)] if point < len(table) else point << 4 | ALONE
            flags |= entry
            role = entry & 7
            if role == MARK:
                starts, kept = False, previous != GAP
            else:
                kept = (role != GAP) & ((role != PUNCTUATION) | punctuation)
                starts = kept & ((role != LETTER) | (previous != LETTER))
                previous = role * kept
            # Writing first and advancing only if it counts avoids a mispredicted branch for each word.
            bounds[np.uint64(count)], text[np.uint64(written)] = written, _SPACE
            count += starts
            written += starts
            if length == 1:
                text[np.uint64(written)] = entry >> 4
                written += kept
            elif kept:
                written = _encode(entry >> 4, text, written)
    bounds[count], documents[-1] = written, count
    return flags & 8 != 0
