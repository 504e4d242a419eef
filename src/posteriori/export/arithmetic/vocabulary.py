"""A vocabulary, sorted into the tables in which an export looks up runs of neighbouring tokens or characters."""

from collections import defaultdict
from typing import NamedTuple

from posteriori.encoding.words import Words
from posteriori.export.arithmetic.characters import alphabet_of

Runs = dict[int, dict[str, int]]  # for each length of run, the position in the vocabulary of each spelling


class Vocabulary(NamedTuple):
    """Runs of characters are taken from the tokens with two spaces between them, and a space at either end.

    No character n-gram has two spaces together, so a run that spans two tokens is never found.
    """

    token_runs: Runs  # spelt with one space between their tokens
    character_runs: Runs  # spelt without their brackets
    alphabet: set[str]

    @classmethod
    def of(cls, words: Words) -> "Vocabulary":
        phrases = words.phrases.to_pylist()
        token_runs: Runs = defaultdict(dict)
        character_runs: Runs = defaultdict(dict)
        shortest, longest = words.characters or (1, 0)
        for position, phrase in enumerate(phrases):
            is_bracketed = len(phrase) > 2 and phrase[0] == "[" and phrase[-1] == "]"
            inside = phrase[1:-1]
            if is_bracketed and shortest <= len(inside) <= longest and inside != " ":
                character_runs[len(inside)][inside] = position
            # Where punctuation counts, "[ a ]" is also a phrase of three tokens.
            tokens = phrase.split(" ")
            is_phrase = not is_bracketed or (tokens[0] == "[" and tokens[-1] == "]")
            if is_phrase and words.shortest <= len(tokens) <= words.longest:
                token_runs[len(tokens)][phrase] = position
        return cls(dict(token_runs), dict(character_runs), alphabet_of(phrases))
