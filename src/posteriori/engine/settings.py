"""The parameters of an estimator that still matter after its rows are summarised."""

from collections.abc import Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from posteriori.engine.decisions import check_costs
from posteriori.engine.tuning import TUNED_MEASURES
from posteriori.families.family import Block
from posteriori.runtime.errors import ParameterError, listing
from posteriori.runtime.mentions import mention


class Settings(NamedTuple):
    """See ``NaiveBayes`` for their meaning. ``ignore_prior`` is for scikit-learn's ComplementNB."""

    priors: Any = None
    max_evidence: float | None = None
    min_probability: float | None = None
    n_jobs: int | None = None
    ignore_prior: bool = False
    threshold: float | str | None = None
    positive: Any = None
    costs: Any = None

    def check(self) -> None:
        """Raise for a value that makes no sense, whatever the data."""
        _check_range("min_probability", self.min_probability, highest=0.5)
        _check_range("max_evidence", self.max_evidence, highest=np.inf)
        if self.threshold is not None and not _is_threshold(self.threshold):
            raise ParameterError(
                f"{mention('threshold')} must be a number from 0 to 1, or one of {listing(TUNED_MEASURES)}, "
                f"not {self.threshold!r}."
            )
        if self.positive is not None and np.ndim(self.positive):
            raise ParameterError(f"positive must be the label of one class, not {self.positive!r}.")
        if self.costs is not None:
            check_costs(self.costs)
        if self.costs is not None and self.threshold is not None:
            raise ParameterError(
                f"Give {mention('costs')} or {mention('threshold')}, not both: either settles the decision."
            )

    @property
    def tunes_threshold(self) -> bool:
        return isinstance(self.threshold, str)

    @property
    def tunes_on_held_out_rows(self) -> bool:
        """Accuracy is tuned on the training rows instead, which gives Orange's ``adjust_threshold``."""
        return self.tunes_threshold and self.threshold != "accuracy"

    def uses_prior(self, blocks: Sequence[Block]) -> bool:
        """A model made only of families that do without a prior has none, unless one is given."""
        if self.ignore_prior:
            return False
        if self.priors is not None or not blocks:
            return True
        return any(block.family.uses_prior() for block in blocks)


def _is_threshold(value: Any) -> bool:
    return value in TUNED_MEASURES if isinstance(value, str) else _is_in_range(value, highest=1)


def _is_in_range(value: Any, highest: float) -> bool:
    return isinstance(value, Real) and 0 <= float(value) <= highest


def _check_range(name: str, value: Any, highest: float) -> None:
    if value is not None and not _is_in_range(value, highest):
        raise ParameterError(f"{mention(name)} must be a number from 0 to {highest}, not {value!r}.")
