"""The parameters of an estimator that still matter after its rows are summarised."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from posteriori.families.family import Block


class Settings(NamedTuple):
    """See ``NaiveBayes`` for their meaning. ``ignore_prior`` is for scikit-learn's ComplementNB."""

    priors: Any = None
    max_evidence: float | None = None
    min_probability: float | None = None
    n_jobs: int | None = None
    ignore_prior: bool = False
    threshold: float | str | None = None

    @property
    def tunes_threshold(self) -> bool:
        return isinstance(self.threshold, str)

    def uses_prior(self, blocks: Sequence[Block]) -> bool:
        """A model made only of families that do without a prior has none, unless one is given."""
        if self.ignore_prior:
            return False
        if self.priors is not None or not blocks:
            return True
        return any(block.family.uses_prior() for block in blocks)
