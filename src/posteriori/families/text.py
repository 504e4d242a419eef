"""Raw text, as counts of its words."""

from collections.abc import Iterator
from numbers import Integral
from typing import Any

import numpy as np
import pyarrow.compute as pc

from posteriori.data.labels import LabelledBatch
from posteriori.encoding.words import Words
from posteriori.evidence.linear import Linear
from posteriori.families.context import Classes, Parameters
from posteriori.families.counts import Bernoulli, Complement, CountFamily, Multinomial
from posteriori.families.family import Block, Family
from posteriori.summaries.totals import Totals

_MODELS = {"multinomial": Multinomial, "bernoulli": Bernoulli, "complement": Complement}


class Text(Family):
    """Strings in any script, cut into lower-cased words. The vocabulary grows with each update.

    Parameters
    ----------
    model : {"multinomial", "bernoulli", "complement"}, default "multinomial"
    ngrams : int, default 1
        Count phrases of up to this many words.
    alpha : number, default 1
    """

    reads = ("text",)
    one_column = True

    def __init__(self, model: str = "multinomial", ngrams: int = 1, alpha: float = 1) -> None:
        self.model = model
        self.ngrams = ngrams
        self.alpha = alpha

    def check(self) -> None:
        self._require_choice("model", *_MODELS)
        self._require_number("ngrams", 1, 8, Integral)
        self._require_number("alpha")

    def _counts(self) -> CountFamily:
        return _MODELS[self.model](self.alpha)

    def uses_prior(self) -> bool:
        return self._counts().uses_prior()

    def summarise(self, rows: LabelledBatch, block: Block) -> Totals:
        return Totals.of_text(
            rows, Words.empty(block.columns[0], 1, int(self.ngrams), self.model == "bernoulli")
        )

    def estimate(self, summary: Totals, classes: Classes) -> Linear:
        return self._counts().estimate(summary, classes)

    def tables(self, summary: Any, classes: Classes) -> Iterator[Parameters]:
        phrases = summary.counter.phrases
        order = np.asarray(pc.sort_indices(phrases))
        yield Parameters(
            summary.columns[0],
            phrases.take(order).to_pylist(),
            self._counts().fitted(summary, classes)[:, order],
        )
