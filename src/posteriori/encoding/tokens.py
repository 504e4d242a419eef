"""Cutting text into lower-cased words, in any script, by the rules of ``token_rules``.

The tokenizer is a machine with three states. All that it needs to know of a character is one 64-bit entry of a table:

- bytes 0 to 2 hold the step to take in each state, so a state is just the shift that finds its step;
- byte 3 holds two flags, which say that the text may not be in composed form;
- bytes 4 to 7 hold the character's lower case in UTF-8.
"""

import unicodedata
from functools import cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from posteriori.data.fingerprints import PADDING, eight_at_a_time, string_buffers
from posteriori.encoding.token_rules import FIRST_UNTABULATED, Role, lower_case, roles
from posteriori.runtime.jit import inlined, kernel
from posteriori.runtime.records import Array

_ASCII = 128
_SPACE = ord(" ")
_HANGUL_VOWELS_AND_FINALS = slice(0x1161, 0x11C3)  # they compose by a formula, so no decomposition lists them

_STATES = _OUTSIDE, _IN_WORD, _AFTER_SIGN = 0, 8, 16
# The parts of a step: how many bytes of the character are kept, the next state, and whether a token starts.
_WIDTH, _NEXT_STATE, _STARTS_TOKEN = 0b000111, 0b011000, 0b100000
_IN_EVERY_STATE = 0x010101  # a step times this is that step for all three states
_ALL_STEPS = 0xFF * _IN_EVERY_STATE
_COMPOSES, _STACKS = 1 << 24, 1 << 25
_LOWER_CASE_SHIFT = 32
_UNTABULATED_STEPS = (4 | _AFTER_SIGN | _STARTS_TOKEN) * _IN_EVERY_STATE


class TokenizedText(NamedTuple):
    """The tokens of some documents, written out with a space before each."""

    text: Array  # UTF-8 bytes, then padding
    bounds: Array  # token i is text[bounds[i] + 1 : bounds[i + 1]]
    documents: Array  # document d has the tokens documents[d] up to documents[d + 1]


def tokenize(strings: pa.Array, *, punctuation: bool = False) -> TokenizedText:
    """Split a ``large_string`` array. With ``punctuation``, each mark is a token too."""
    tokens, is_composed = _tokenize(strings, punctuation)
    if not is_composed:  # rare, and normalising takes longer than splitting
        tokens, _ = _tokenize(pc.utf8_normalize(strings, "NFC"), punctuation)
    return tokens


def _tokenize(strings: pa.Array, punctuation: bool) -> tuple[TokenizedText, bool]:
    if strings.null_count:
        strings = strings.fill_null("")
    source, offsets = string_buffers(strings)
    source.flags.writeable = offsets.flags.writeable = False  # one compiled version serves every buffer
    used = source[offsets[0] : offsets[-1]]
    is_ascii = used.max(initial=0) < _ASCII
    table = _table(_ASCII if is_ascii else FIRST_UNTABULATED, punctuation)
    # At worst, every byte is a token with a space before it.
    text = np.empty(2 * len(used) + PADDING, np.uint8)
    bounds = np.empty(len(used) + 2, np.int64)
    documents = np.empty(len(strings) + 1, np.int64)
    is_composed = _split(source, offsets, table, eight_at_a_time(text), bounds, documents)
    return TokenizedText(text, bounds, documents), is_composed


@cache
def _table(count: int, punctuation: bool) -> Array:
    """The entries of the first ``count`` code points."""
    steps = np.array([sum(_step(role, state, punctuation) << state for state in _STATES) for role in Role])
    return _entries_with_open_steps(count) & (steps | ~_ALL_STEPS)[roles(count)]


def _step(role: Role, state: int, punctuation: bool) -> int:
    """A mask over a character's open step. It has every bit of the width set if the character is kept."""
    if role is Role.LETTER:
        return _WIDTH | _IN_WORD | (0 if state == _IN_WORD else _STARTS_TOKEN)
    if role is Role.ALONE or (role is Role.PUNCTUATION and punctuation):
        return _WIDTH | _AFTER_SIGN | _STARTS_TOKEN
    if role is Role.MARK and state != _OUTSIDE:
        return _WIDTH | state
    return state if role is Role.INVISIBLE else _OUTSIDE


@cache
def _entries_with_open_steps(count: int) -> Array:
    """Entries whose steps hold the character's width, and have all their other bits set."""
    characters = list(map(chr, range(count)))
    lower = np.array([lower_case(character).encode(errors="replace") for character in characters], "S4")
    open_steps = (np.strings.str_len(lower) | _NEXT_STATE | _STARTS_TOKEN) * _IN_EVERY_STATE
    lower_bytes = lower.view("<u4").astype(np.int64) << _LOWER_CASE_SHIFT
    return lower_bytes | _normalisation_flags(characters) | open_steps


def _normalisation_flags(characters: list[str]) -> Array:
    """Which characters NFC may change or join to the one before, and which it may reorder when they meet."""
    flags = np.where(np.fromiter(map(unicodedata.combining, characters), bool), _STACKS, 0)
    flags[_HANGUL_VOWELS_AND_FINALS] |= _COMPOSES
    for character in filter(unicodedata.decomposition, characters):
        parts = unicodedata.decomposition(character).split()
        is_canonical = not parts[0].startswith("<")
        if not unicodedata.is_normalized("NFC", character):
            flags[ord(character)] |= _COMPOSES
        elif is_canonical:
            flags[int(parts[-1], 16)] |= _COMPOSES
    return flags


@inlined
def _wide_entry(source: Array, position: int, stop: int, table: Array) -> tuple[np.int64, int]:
    """The entry of the UTF-8 character of several bytes that starts here, and how many bytes it has."""
    last = stop - 1  # a character that is cut short must not read past its document
    lead = np.int64(source[np.uint64(position)])
    second = np.int64(source[np.uint64(min(position + 1, last))])
    if lead < 0xE0:
        return table[np.uint64((lead & 0x1F) << 6 | second & 0x3F)], 2
    third = np.int64(source[np.uint64(min(position + 2, last))])
    point = (lead & 0x0F) << 12 | (second & 0x3F) << 6 | third & 0x3F
    if lead < 0xF0:
        return table[np.uint64(point)], 3
    fourth = np.int64(source[np.uint64(min(position + 3, last))])
    point = point << 6 | fourth & 0x3F
    if point < len(table):
        return table[np.uint64(point)], 4
    unchanged = lead | second << 8 | third << 16 | fourth << 24
    is_complete = position + 3 <= last
    return unchanged << _LOWER_CASE_SHIFT | _UNTABULATED_STEPS * is_complete, 4


@kernel
def _split(source: Array, offsets: Array, table: Array, text: Array, bounds: Array, documents: Array) -> bool:
    """Fill the last three arrays. Returns whether the source is surely in Unicode's composed form."""
    written = count = 0
    doubts = np.int64(0)
    for document in range(len(offsets) - 1):
        documents[document] = count
        position, stop = offsets[document], offsets[document + 1]
        state, previous = _OUTSIDE, 0
        while position < stop:
            if source[np.uint64(position)] < _ASCII:
                entry = table[source[np.uint64(position)]]
                position += 1
            else:
                entry, length = _wide_entry(source, position, stop, table)
                position += length
                doubts |= entry & (_COMPOSES | (previous & _STACKS))
            previous = entry
            step = entry >> state
            state = step & _NEXT_STATE
            starts_token = (step & _STARTS_TOKEN) // _STARTS_TOKEN
            # Writing first and advancing only if it counts avoids a mispredicted branch for each word.
            bounds[np.uint64(count)] = written
            text[np.uint64(written)] = _SPACE
            text[np.uint64(written + starts_token)] = entry >> _LOWER_CASE_SHIFT
            count += starts_token
            written += starts_token + (step & _WIDTH)
    bounds[count] = written
    documents[-1] = count
    return doubts == 0
