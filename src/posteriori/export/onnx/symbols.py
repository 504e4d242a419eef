"""Strings as vectors of integers, so that arithmetic can do what ONNX has no exact operator for.

Its ``StringNormalizer`` lowers letters by the locale of the machine, and nothing composes accents. So each character
that matters to the model becomes a numbered symbol, and tables give its case and its parts. A string is then found
by a 64-bit fingerprint of its symbols, as in Python.
"""

import unicodedata
from collections.abc import Sequence

import numpy as np

from posteriori.encoding.token_rules import lower_case
from posteriori.export.arithmetic.characters import alphabet_of, capitals_of, decompositions
from posteriori.export.onnx.graph import Tensor
from posteriori.runtime.records import Array, offsets_of

_NONE = -1
_COMBINING_CLASSES = 256


def random_codes(count: int, seed: int) -> Array:
    """Odd 64-bit numbers. Their sums and products wrap round."""
    bounds = np.iinfo(np.int64)
    return np.random.default_rng(seed).integers(bounds.min, bounds.max, count) | 1


class Symbols:
    """The characters of an alphabet, with their capitals and parts, are numbered from 0. ``spare`` numbers follow.

    The first spare symbol ends every string, and the last stands for any character that is not listed.
    """

    def __init__(self, alphabet: set[str], longest: int, spare: int = 2) -> None:
        cased = alphabet | capitals_of(alphabet).keys()
        parts = alphabet_of(unicodedata.normalize("NFD", character) for character in cased)
        wholes = {whole for whole, its_parts in decompositions().items() if parts.issuperset(its_parts)}
        self.characters = sorted(cased | parts | wholes)
        self._numbers = {character: number for number, character in enumerate(self.characters)}
        self.count = len(self.characters) + spare
        self.end = len(self.characters)
        self.unlisted = self.count - 1
        self.codes = random_codes(self.count, seed=0)
        # Places past the longest known string share one weight, since such a string is unknown anyway.
        self._place_weights = random_codes(longest + 1, seed=1)

    def table(self, of_characters: Sequence[object], of_spares: object) -> Array:
        """An entry for each symbol."""
        return np.array([*of_characters, *[of_spares] * (self.count - self.end)])

    @property
    def lower_case_codes(self) -> Array:
        lowered = [self._numbers.get(lower_case(character), self.unlisted) for character in self.characters]
        return self.codes[self.table(lowered, self.unlisted)]

    # Fingerprints

    def coded(self, strings: Sequence[str]) -> tuple[Array, Array]:
        """The codes of the strings' characters end to end, and where each string starts."""
        points = np.frombuffer("".join(strings).encode("utf-32-le"), "<u4")
        symbols = np.searchsorted([*map(ord, self.characters)], points)
        return self.codes[symbols], offsets_of([*map(len, strings)])

    def fingerprints(self, strings: Sequence[str]) -> Array:
        """For strings of listed characters, the sum of what ``weighted`` gives."""
        codes, offsets = self.coded(strings)
        places = np.arange(len(codes)) - np.repeat(offsets[:-1], np.diff(offsets))
        running_total = np.concatenate([[0], np.cumsum(codes * self._place_weights[places])])
        return np.diff(running_total[offsets])

    def weighted(self, codes: Tensor, places: Tensor) -> Tensor:
        """Each code times the weight of its place in its string."""
        places = places.apply("Clip", 0, len(self._place_weights) - 1)
        return codes * places.positions_in(self._place_weights)

    # In the graph

    def split(self, string: Tensor) -> tuple[Tensor, Tensor]:
        """One string's characters, and their symbols followed by ``end``."""
        characters = string.reshape(1).apply("Tokenizer", mark=0, mincharnum=1, pad_value="", separators=[""])
        string.graph.declare(characters, object, [1, None])
        characters = characters.reshape(-1)
        symbols = characters.find(self._numbers, self.unlisted)
        return characters, string.graph.concatenate([symbols, [self.end]])

    @property
    def may_compose(self) -> Array:
        """Whether each symbol can keep a string from being in composed form."""
        later_parts = alphabet_of(parts[1:] for parts in self._parts())
        doubtful = [
            character in later_parts
            or unicodedata.combining(character) > 0
            or not unicodedata.is_normalized("NFC", character)
            for character in self.characters
        ]
        return self.table(doubtful, False)

    def _parts(self) -> list[str]:
        return [unicodedata.normalize("NFD", character) for character in self.characters]

    def composed(self, symbols: Tensor) -> Tensor:
        """The normal form NFC, in the three steps of Unicode Standard Annex 15."""
        most_parts = max(map(len, self._parts()))
        in_order = self._sort_accents(self._decompose(symbols, most_parts))
        if most_parts == 1:
            return in_order
        (composed,) = symbols.graph.repeat(
            most_parts - 1, lambda _, so_far: [self._compose_once(so_far)], [in_order]
        )
        return composed

    def _decompose(self, symbols: Tensor, most_parts: int) -> Tensor:
        table = np.full((self.count, most_parts), _NONE)
        table[:, 0] = np.arange(self.count)
        for row, parts in zip(table, self._parts(), strict=False):
            row[: len(parts)] = [self._numbers[part] for part in parts]
        parts_and_gaps = symbols.positions_in(table).reshape(-1)
        return parts_and_gaps.only(parts_and_gaps > _NONE)

    def _combining_classes(self, symbols: Tensor) -> Tensor:
        """Where each accent sits on its letter. A "starter", which is no accent, has class 0."""
        return symbols.positions_in(self.table([*map(unicodedata.combining, self.characters)], 0))

    def _sort_accents(self, symbols: Tensor) -> Tensor:
        classes = self._combining_classes(symbols)
        keys = classes.equals(0).running_count() * _COMBINING_CLASSES + classes
        # TopK keeps equal keys in their order.
        _, order = symbols.graph.apply_many("TopK", [keys, symbols.apply("Shape")], 2, largest=0)
        return symbols.take(order)

    def _compose_once(self, symbols: Tensor) -> Tensor:
        """Join each starter with the first later symbol that it can join. Before the first symbol comes ``end``."""
        composites = {_NONE: _NONE}  # a table may not be empty
        for whole, parts in zip(self.characters, self._parts(), strict=True):
            first = unicodedata.normalize("NFC", parts[:-1])
            if first in self._numbers and unicodedata.is_normalized("NFC", whole):
                composites[self._numbers[first] * self.count + self._numbers[parts[-1]]] = self._numbers[
                    whole
                ]

        classes = self._combining_classes(symbols)
        is_starter = classes.equals(0)
        starter_before = is_starter.nonzero().take(is_starter.running_count(exclusive=1) - 1)
        class_before = classes.take(symbols.positions() - 1)
        is_unblocked = class_before.equals(0) | (class_before < classes)

        composite = (symbols.take(starter_before) * self.count + symbols).find(composites, _NONE)
        can_join = is_unblocked & (composite > _NONE)
        joiners_so_far = can_join.running_count()
        joins = can_join & (joiners_so_far - joiners_so_far.take(starter_before)).equals(1)
        return symbols.replaced(starter_before.only(joins), composite.only(joins)).only(~joins)
