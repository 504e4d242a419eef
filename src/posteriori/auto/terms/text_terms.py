"""Candidate terms of text and of wide sparse matrices."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from posteriori.auto.selection.sample import Sample
from posteriori.auto.terms.character_trial import CHARACTER_LENGTHS, characters_help
from posteriori.auto.terms.token_estimates import ESTIMATES, Observations, out_of_fold
from posteriori.auto.terms.token_family import TokenEvidence
from posteriori.auto.terms.token_matrix import Bag, TokenMatrix
from posteriori.auto.terms.token_tuning import Tuned, tuned_slopes
from posteriori.auto.terms.weighted import CandidateTerms, Weights
from posteriori.encoding.words import Words
from posteriori.families.family import Block
from posteriori.runtime.records import Array, Name

# A model holds a few numbers for each token and class. Past the usual count, rarer tokens add little; but very many
# classes need a vocabulary all the same, and may take up to the most.
_USUAL_CELLS, _MOST_CELLS = 4_000_000, 24_000_000
_NEEDED_TOKENS = 50_000
_RIDGE = 4.0


class TokenOffer(CandidateTerms):
    """The estimates of each sort of token, and the tuned evidence.

    ``has_all_rows`` says that the sample is all the data, and so that its vocabulary is the whole one.
    """

    def __init__(self, sample: Sample, bag: Bag, has_all_rows: bool) -> None:
        self.sample = sample
        rows, table, counter = Observations.of(sample), sample.table.take(sample.rows), bag.counter
        most_tokens = _most_tokens(rows.class_count)
        has_room = most_tokens >= _NEEDED_TOKENS  # or characters would crowd out the words
        if bag.may_add_characters and has_room and isinstance(counter, Words):
            with_characters = replace(counter, characters=CHARACTER_LENGTHS)
            if characters_help(table, with_characters, rows, most_tokens):
                counter = with_characters
        every = TokenMatrix.of(table, counter)
        searched = every.commonest(most_tokens)
        self.grows = has_all_rows and len(every.tokens) * rows.class_count <= _MOST_CELLS
        counts_every_token = self.grows or not isinstance(counter, Words)
        row_lengths = (every if counts_every_token else searched).row_lengths()
        estimates, informativeness = out_of_fold(searched, rows, row_lengths)
        tuned_evidence, self.tuned_slope = tuned_slopes(searched, rows, informativeness)
        self.counter, self.tokens = searched.counter, searched.tokens
        self.evidence = np.concatenate([estimates, tuned_evidence[None]], dtype=np.float32)[None]
        variant_count = len(estimates) + 1
        self.ridge = [_RIDGE] * variant_count
        # With too few rows to validate anything, this is about naive Bayes on single words.
        self.prior_weight = [float(variant == ESTIMATES.index("bold")) for variant in range(variant_count)]

    def block(self, weights: Array, used: Collection[Name]) -> Block | None:
        if not weights.any():
            return None
        counter, tokens, slope, tuned_words = self.counter, self.tokens, self.tuned_slope, None
        if not weights[0, -1].any():
            tokens, slope = tokens[:0], slope[:0].copy()
        if isinstance(counter, Words):
            tuned_words = counter.subset(tokens)
            counter = counter.subset(self.tokens[:0] if self.grows else self.tokens)
        tuned = Tuned(tuned_words, tokens, slope)
        family = TokenEvidence(
            counter, self.grows, tuned, Weights.of(self.sample, weights), lifts_new_classes=True
        )
        return Block(family, counter.columns)


def _most_tokens(class_count: int) -> int:
    return int(np.clip(_NEEDED_TOKENS, _USUAL_CELLS // class_count, _MOST_CELLS // class_count))
