"""From tokens to the things that are counted: words, phrases of several, and runs of characters.

A character n-gram lies within one token, taken with a space on either side. It is spelled between square brackets,
so that it can share a vocabulary with words: the 3-grams of "win" are "[ wi]", "[win]" and "[in ]".
"""

from collections.abc import Sequence
from numbers import Integral

import numpy as np

from posteriori.data.fingerprints import PADDING, eight_at_a_time
from posteriori.encoding.phrase_index import Spans
from posteriori.encoding.tokens import TokenizedText
from posteriori.runtime.jit import inlined, kernel, light_kernel
from posteriori.runtime.records import Array

Lengths = Sequence[int]  # the least and the most

MOST_CHARACTERS = 8
_SPACE, _OPENING, _CLOSING = map(ord, " []")


def are_character_lengths(lengths: object) -> bool:
    if not isinstance(lengths, tuple | list) or len(lengths) != 2:
        return False
    is_whole = all(isinstance(length, Integral) for length in lengths)
    return is_whole and 1 <= lengths[0] <= lengths[1] <= MOST_CHARACTERS


def list_phrases(tokens: TokenizedText, words: Lengths, characters: Lengths | None) -> tuple[Array, Spans]:
    """Where each document starts in the list of all phrases and character n-grams, and that list."""
    document_starts, starts, stops = _word_ngrams(tokens.bounds, tokens.documents, *words)
    if characters is None:
        return document_starts, Spans(tokens.text, starts, stops)
    token_count = tokens.documents[-1]
    text_bytes = tokens.bounds[token_count]
    # A byte starts at most one n-gram of each length, and is part of at most n of length n.
    shortest, longest = characters
    lengths = range(shortest, longest + 1)
    padded_bytes = text_bytes + token_count
    text = np.empty(text_bytes + 1 + padded_bytes * sum(n + 2 for n in lengths) + PADDING, np.uint8)
    text[:text_bytes] = tokens.text[:text_bytes]
    text[text_bytes] = _SPACE  # every other token is followed by the space of the next
    most = len(starts) + padded_bytes * len(lengths)
    every = Spans(text, np.empty(most, np.int64), np.empty(most, np.int64))
    phrases = Spans(tokens.text, starts, stops)
    document_starts = _add_characters(
        tokens, document_starts, phrases, shortest, longest, every, eight_at_a_time(text)
    )
    count = document_starts[-1]
    return document_starts, Spans(text, every.starts[:count], every.stops[:count])


@light_kernel
def _word_ngrams(bounds: Array, documents: Array, shortest: int, longest: int) -> tuple[Array, Array, Array]:
    """Where each document's phrases start in the list of all, and the bytes at which each starts and stops."""
    token_count = documents[-1]
    longest = min(longest, token_count)
    most_phrases = token_count * max(0, longest - shortest + 1)
    starts = np.empty(most_phrases, np.int64)
    stops = np.empty(most_phrases, np.int64)
    document_starts = np.zeros(len(documents), np.int64)
    count = 0
    for document in range(len(documents) - 1):
        for length in range(shortest, longest + 1):
            for token in range(documents[document], documents[document + 1] - length + 1):
                starts[count] = bounds[token] + 1
                stops[count] = bounds[token + length]
                count += 1
        document_starts[document + 1] = count
    return document_starts, starts[:count], stops[:count]


@inlined
def _next_character(text: Array, position: int, stop: int) -> int:
    """In UTF-8, the bytes that continue a character start with the bits 10."""
    position += 1
    while position < stop and text[np.uint64(position)] & 0xC0 == 0x80:
        position += 1
    return position


@inlined
def _bracket(text: Array, eights: Array, start: int, stop: int, written: int) -> int:
    """Copy ``text[start:stop]``, in brackets, to ``text[written:]``. Returns where that ends."""
    text[np.uint64(written)] = _OPENING
    for offset in range(0, stop - start, 8):
        eights[np.uint64(written + 1 + offset)] = eights[np.uint64(start + offset)]
    text[np.uint64(written + 1 + stop - start)] = _CLOSING
    return written + stop - start + 2


@kernel
def _add_characters(
    tokens: TokenizedText,
    phrase_starts: Array,
    phrases: Spans,
    shortest: int,
    longest: int,
    every: Spans,
    eights: Array,
) -> Array:
    """Fill ``every`` with each document's phrases and then its n-grams, which are spelled after the tokens."""
    bounds, documents = tokens.bounds, tokens.documents
    text, starts, stops = every
    document_starts = np.zeros(len(documents), np.int64)
    count, written = 0, bounds[documents[-1]] + 1
    for document in range(len(documents) - 1):
        for phrase in range(phrase_starts[document], phrase_starts[document + 1]):
            starts[count] = phrases.starts[phrase]
            stops[count] = phrases.stops[phrase]
            count += 1
        for token in range(documents[document], documents[document + 1]):
            start, end = bounds[token], bounds[token + 1] + 1  # with the space on either side
            while start < end - 1:
                stop = start
                for length in range(1, longest + 1):
                    stop = _next_character(text, stop, end)
                    is_lone_space = stop == bounds[token] + 1
                    if length >= shortest and not is_lone_space:
                        starts[np.uint64(count)] = written
                        written = _bracket(text, eights, start, stop, written)
                        stops[np.uint64(count)] = written
                        count += 1
                    if stop == end:
                        break
                start = _next_character(text, start, end)
        document_starts[document + 1] = count
    return document_starts
