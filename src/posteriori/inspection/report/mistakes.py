"""The worst mistakes among the tested rows, each explained by the very model that made it."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from posteriori.engine.fitted import FittedModel
from posteriori.inspection.evaluation.outcomes import ScoredRows
from posteriori.inspection.evaluation.running import Validated
from posteriori.inspection.explanation.explanation import Explanation
from posteriori.inspection.explanation.wording import factor_text
from posteriori.inspection.plots.sample import ShownRows
from posteriori.runtime.records import Array

_MISTAKES = 6
_REASONS = 4


class Reason(NamedTuple):
    text: str
    factor: str
    toward: Any
    length: float  # as a share of the row's strongest


class Mistake(NamedTuple):
    row: Any
    truth: Any
    predicted: Any
    probability: float  # of the predicted class
    reasons: list[Reason]


def worst_mistakes(result: Validated, sample: ShownRows, index: pd.Index | None) -> list[Mistake]:
    """Among the rows of the sample, whose names are their positions in the data."""
    trial = result.evaluation.trial
    scored = trial.of_rows.rows
    row_numbers = trial.outcomes.row_numbers(scored.position)
    in_sample = sample.names.get_indexer(pd.Index(row_numbers))
    mistakes = []
    for entry in _worst(scored, in_sample >= 0):
        name = row_numbers[entry] if index is None else index[row_numbers[entry]]
        mistakes.append(_explained(result.models[scored.fold[entry]], sample, in_sample[entry], name))
    return mistakes


def _worst(scored: ScoredRows, is_available: Array) -> Array:
    """The mistaken entries that gave their true class the least probability, one for each row."""
    wrong = np.flatnonzero(is_available & (scored.decided != scored.truth))
    truth = scored.truth[wrong]
    chance_of_truth = np.where(truth < 0, 0, scored.proba[wrong, truth])
    worst_first = wrong[np.argsort(chance_of_truth, kind="stable")]
    is_repeat = pd.Index(scored.position[worst_first]).duplicated()
    return worst_first[~is_repeat][:_MISTAKES]


def _explained(model: FittedModel, sample: ShownRows, row: int, name: Any) -> Mistake:
    assert sample.labels is not None
    truth = sample.labels.item(row)
    explanation = Explanation(model, sample.table.take(np.array([row])))
    (predicted,), (rival,) = explanation.contest
    against = np.array([model.class_positions.get(truth, rival)])
    strongest = explanation.strongest(_REASONS, against=against)
    pulls = strongest["pull"].abs()
    reasons = map(
        Reason, strongest["text"], map(factor_text, pulls), strongest["toward"], pulls / pulls.max()
    )
    return Mistake(name, truth, model.classes.item(predicted), explanation.proba[0, predicted], list(reasons))
