"""Finding the words and phrases of a vocabulary in a text, by the rules of ``encoding.token_rules``."""

from collections.abc import Callable
from functools import reduce
from itertools import chain
from typing import NamedTuple

import numpy as np

from posteriori.encoding.token_rules import FIRST_UNTABULATED, Role, code_point_ranges, roles
from posteriori.encoding.words import Words
from posteriori.export.arithmetic.characters import accents, character_class, re2_escape
from posteriori.export.arithmetic.vocabulary import Runs, Vocabulary
from posteriori.export.onnx.graph import Tensor
from posteriori.export.onnx.symbols import Symbols, random_codes
from posteriori.runtime.records import Array

# Listed so that ordinary text stays on the quick path: Latin-1, and dashes, quotes and the like.
_COMMON_CHARACTERS = set(map(chr, chain(range(1, 0x100), range(0x2010, 0x2030))))
# A run's fingerprint is a polynomial in this, of its items' fingerprints.
_RUN_FACTOR = random_codes(1, seed=3)


def word_totals(texts: Tensor, words: Words, weights: Array) -> Tensor:
    """``weights @ counts`` for each text, of shape (weights, rows).

    The texts are taken one at a time. Together they would all be padded to the length of the longest.
    """
    finder = _PhraseFinder(words)
    by_phrase = np.vstack([weights.T, np.zeros(len(weights))])  # the last row is that of unknown phrases

    def totals(text: Tensor) -> Tensor:
        return finder.positions(text).positions_in(by_phrase).sum()

    return texts.graph.for_each(totals, [texts], np.float64, len(weights)).transpose()


class _Characters(NamedTuple):
    """A text as vectors. Its last character is a token that no vocabulary has, so none of them is empty."""

    codes: Tensor  # in lower case, or 0 for a gap
    roles: Tensor  # a mark in a word counts as a letter, and one that follows no token as a gap


class _PhraseFinder:
    def __init__(self, words: Words) -> None:
        self._words = words
        self._vocabulary = Vocabulary.of(words)
        longest = int(np.diff(words.spelling_offsets).max())
        alphabet = self._vocabulary.alphabet | _COMMON_CHARACTERS
        if words.characters:
            # An unknown accent still changes its letter, and with it the n-grams that end there.
            alphabet |= accents()
        # After ``end``, a spare symbol for each role stands in for the characters that are not listed.
        spare = len(Role) + 2
        self._symbols = Symbols(alphabet, longest, spare)
        self._roles = self._role_table()

    def _stand_in(self, role: Role) -> int:
        return self._symbols.end + 1 + role

    def _role_table(self) -> Array:
        points = map(ord, self._symbols.characters)
        listed = [roles()[point] if point < FIRST_UNTABULATED else Role.ALONE for point in points]
        table = np.array([*listed, Role.ALONE, *Role, Role.GAP], np.int64)
        table[table == Role.PUNCTUATION] = Role.ALONE if self._words.punctuation else Role.GAP
        return table

    def positions(self, text: Tensor) -> Tensor:
        """The position in the vocabulary of each phrase that counts, or its size for an unknown one."""
        symbols, (token_runs, character_runs, _) = self._symbols, self._vocabulary
        codes, its_roles = self._read(text)
        places = its_roles.positions()
        role_pairs = its_roles.take(places - 1) * len(Role) + its_roles
        is_start = role_pairs.positions_in(_token_starts().ravel())

        found = []
        if token_runs:
            tokens = self._token_fingerprints(codes, is_start, places)
            found += self._find_runs(
                tokens, token_runs, lambda runs: symbols.fingerprints(" ".join(runs).split(" "))
            )
        if character_runs:
            characters = self._spaced_out(codes, is_start)
            found += self._find_runs(characters, character_runs, lambda runs: symbols.coded(runs)[0])
        positions = text.graph.concatenate(found)
        return positions.apply("Unique") if self._words.presence else positions

    def _find_runs(self, items: Tensor, known: Runs, items_of: Callable[[list[str]], Array]) -> list[Tensor]:
        """Look up every run of neighbouring items. ``items_of`` gives the items of some spellings, end to end."""
        runs, found = items, []
        for length in range(1, max(known) + 1):
            if length > 1:
                runs = runs.sliced(0, -1) * _RUN_FACTOR + items.sliced(length - 1)
            if length in known:
                known_items = items_of([*known[length]]).reshape(-1, length)
                fingerprints = reduce(lambda so_far, item: so_far * _RUN_FACTOR + item, known_items.T)
                positions = dict(zip(fingerprints.tolist(), known[length].values(), strict=True))
                found.append(runs.find(positions, len(self._words)))
        return found

    def _read(self, text: Tensor) -> _Characters:
        symbols = self._symbols
        characters, sequence = symbols.split(text)
        is_unusual = symbols.may_compose | np.isin(self._roles, [Role.MARK, Role.INVISIBLE])
        is_unusual[symbols.unlisted] = True
        codes = np.where(self._roles == Role.GAP, 0, symbols.lower_case_codes)

        def with_care() -> _Characters:
            composed = symbols.composed(self._with_stand_ins(characters, sequence))
            visible = composed.only(composed.positions_in(self._roles != Role.INVISIBLE))
            its_roles = _settle_marks(visible.positions_in(self._roles))
            return _Characters(
                its_roles.equals(int(Role.GAP)).choose(0, visible.positions_in(codes)), its_roles
            )

        needs_care = sequence.positions_in(is_unusual).max()
        plainly = _Characters(sequence.positions_in(codes), sequence.positions_in(self._roles))
        return _Characters(*text.graph.branch(needs_care, with_care, plainly))

    def _with_stand_ins(self, characters: Tensor, sequence: Tensor) -> Tensor:
        """With each character that is not listed as the stand-in of its role."""
        places = sequence.equals(self._symbols.unlisted).nonzero()
        unlisted = characters.take(places)
        stand_ins = places * 0 + self._stand_in(Role.GAP)
        for role in sorted(set(Role) - {Role.GAP}):
            has_role = unlisted.apply(
                "RegexFullMatch", pattern=character_class(code_point_ranges(role), re2_escape)
            )
            stand_ins = has_role.choose(self._stand_in(role), stand_ins)
        return sequence.replaced(places, stand_ins)

    def _token_fingerprints(self, codes: Tensor, is_start: Tensor, places: Tensor) -> Tensor:
        starts = places.only(is_start)
        token = is_start.running_count() - 1
        weighted = self._symbols.weighted(codes, places - starts.take(token))
        return (starts * 0).apply("ScatterElements", token, weighted, reduction="add")

    def _spaced_out(self, codes: Tensor, is_start: Tensor) -> Tensor:
        """The codes without the gaps, and with two spaces before each token."""
        space, _ = self._symbols.coded([" "])
        before = is_start.choose(space, 0).with_axis(1)
        spaced = codes.graph.concatenate([before, before, codes.with_axis(1)], axis=1).reshape(-1)
        return spaced.only(~spaced.equals(0))


def _token_starts() -> Array:
    """Whether a token starts, by the roles of the character before and of this one."""
    starts = np.zeros((len(Role), len(Role)), bool)
    starts[:, [Role.LETTER, Role.ALONE]] = True
    starts[Role.LETTER, Role.LETTER] = False
    return starts


def _settle_marks(its_roles: Tensor) -> Tensor:
    """A mark in a word acts as a letter, and one that follows no token as a gap. After a sign it stays a mark."""
    is_mark = its_roles.equals(int(Role.MARK))
    bearers = its_roles.graph.concatenate([[int(Role.GAP)], its_roles.only(~is_mark)])
    bearer = bearers.take((~is_mark).running_count())
    return bearer.equals(int(Role.ALONE)).choose(its_roles, bearer)
