"""Raw text, as counts of its words."""

from collections.abc import Iterator
from dataclasses import replace
from numbers import Integral
from typing import cast

import numpy as np
import pyarrow.compute as pc

from posteriori.data.labels import LabelledBatch
from posteriori.data.sources.table import Table
from posteriori.encoding.phrases import MOST_CHARACTERS, are_character_lengths
from posteriori.encoding.words import Words
from posteriori.evidence.linear import Linear
from posteriori.families.context import Classes, Parameters
from posteriori.families.counts import Bernoulli, Complement, CountFamily, Multinomial
from posteriori.families.family import Block, Family
from posteriori.runtime.records import Array
from posteriori.summaries.running_totals import RunningWords
from posteriori.summaries.totals import Totals

_MODELS = {"multinomial": Multinomial, "bernoulli": Bernoulli, "complement": Complement}


class Text(Family):
    """Strings in any script, cut into lower-cased words. The vocabulary grows with each update.

    Parameters
    ----------
    model : {"multinomial", "bernoulli", "complement"}, default="multinomial"
        How words are evidence: by their counts, by their presence and absence, or by their counts in the
        other classes.
    ngrams : int, default=1
        Count phrases of up to this many words, at most 8.
    alpha : float, default=1
        Added to every count, so that a word never seen in a class does not rule it out.
    characters : (int, int), optional
        Also count the runs of characters in each word, from the first length to the second, which is at most 8.
        They recognise misspellings, inflections and languages. A word is taken with a space on either side, and
        a run is shown in brackets: those of three in "win" are ``[ wi]``, ``[win]`` and ``[in ]``.

    Attributes
    ----------
    character_lengths : (int, int) or None
        ``characters`` as plain whole numbers.

    See Also
    --------
    Multinomial, Bernoulli, Complement : The same models, for columns that already hold counts.

    Notes
    -----
    ``AutoBayes`` weighs words and pairs of words in its own way, and reads only ``characters``. There,
    ``columns={name: Text()}`` keeps a column to words.

    Examples
    --------
    >>> import posteriori as po
    >>> texts, kinds = ["refund my payment", "parcel not delivered"], ["billing", "shipping"]
    >>> model = po.NaiveBayes(columns={"text": po.Text(characters=(2, 4))}).fit(texts, kinds)
    >>> model.predict(["refnud please", "late delivery"]).tolist()
    ['billing', 'shipping']
    """

    reads = ("text",)
    one_column = True
    runs_in_place = True

    def __init__(
        self,
        model: str = "multinomial",
        ngrams: int = 1,
        alpha: float = 1,
        characters: tuple[int, int] | None = None,
    ) -> None:
        self.model = model
        self.ngrams = ngrams
        self.alpha = alpha
        self.characters = characters

    @property
    def character_lengths(self) -> tuple[int, int] | None:
        """The shortest and the longest run of characters, if they are counted."""
        return None if self.characters is None else (int(self.characters[0]), int(self.characters[1]))

    def check(self) -> None:
        self._require_choice("model", *_MODELS)
        self._require_number("ngrams", 1, 8, Integral)
        self._require_number("alpha")
        is_sound = self.characters is None or are_character_lengths(self.characters)
        self._require(
            "characters",
            is_sound,
            f"a shortest and a longest length from 1 to {MOST_CHARACTERS}, such as (2, 4)",
        )

    def _counts(self) -> CountFamily:
        return _MODELS[self.model](self.alpha)

    def uses_prior(self) -> bool:
        return self._counts().uses_prior()

    def summarise(self, rows: LabelledBatch, block: Block) -> Totals:
        words = Words.empty(block.columns[0], 1, int(self.ngrams), presence=self.model == "bernoulli")
        return Totals.of_text(rows, replace(words, characters=self.character_lengths))

    def estimate(self, summary: Totals, classes: Classes) -> Linear:
        return self._counts().estimate(summary, classes)

    def running(self, summary: Totals) -> RunningWords:
        return RunningWords(summary)

    def row_evidence(self, running: RunningWords, row: Table, classes: Classes) -> Array | None:
        return self._counts().row_evidence(running, row, classes)

    def tables(self, summary: Totals, classes: Classes) -> Iterator[Parameters]:
        phrases = cast(Words, summary.counter).phrases
        order = np.asarray(pc.sort_indices(phrases))
        probabilities = self._counts().fitted(summary, classes)
        yield Parameters(summary.columns[0], phrases.take(order).to_pylist(), probabilities[:, order])
