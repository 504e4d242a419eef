"""A vocabulary, sorted into the tables in which an export looks up runs of neighbouring tokens."""

from collections import defaultdict

from posteriori.encoding.words import Words


def runs_of(words: Words) -> dict[int, dict[str, int]]:
    """For each number of tokens, the position in the vocabulary of each phrase that has so many."""
    by_length: dict[int, dict[str, int]] = defaultdict(dict)
    for position, phrase in enumerate(words.phrases.to_pylist()):
        by_length[phrase.count(" ") + 1][phrase] = position
    return dict(sorted(by_length.items()))
