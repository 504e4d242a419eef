"""What each threshold on the class of interest would do."""

import numpy as np
import pandas as pd

from posteriori.engine.decisions import Decision
from posteriori.inspection.evaluation.measures import costs_paid
from posteriori.inspection.evaluation.outcomes import ScoredRows
from posteriori.runtime.records import Array

# Deciles, with finer steps at the top, where a rare class is found.
_SHARES_FLAGGED = np.array([0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0])


def usual_thresholds(rows: ScoredRows, positive: int) -> Array:
    """Those that flag the usual shares of the rows, or as little more as ties allow. From high to low."""
    from_top = -rows.proba[:, positive]
    return -np.unique(np.quantile(from_top, _SHARES_FLAGGED, weights=rows.weight, method="inverted_cdf"))


def cutoff_table(rows: ScoredRows, positive: int, costs: Array | None, thresholds: Array) -> pd.DataFrame:
    is_positive = rows.truth == positive
    total, positives = rows.weight.sum(), rows.weight[is_positive].sum()
    flagged, found, cost = np.empty((3, len(thresholds)))
    for line, threshold in enumerate(thresholds):
        decided = Decision(positive, threshold).choose(rows.proba)
        flagged_weights = rows.weight * (decided == positive)
        flagged[line] = flagged_weights.sum()
        found[line] = flagged_weights[is_positive].sum()
        cost[line] = np.average(costs_paid(rows.truth, decided, costs), weights=rows.weight)
    with np.errstate(invalid="ignore"):  # a threshold may flag nothing
        precision = found / flagged
        measures = {
            "precision": precision,
            "recall": found / positives,
            "lift": precision * total / positives,
        }
    return pd.DataFrame({"threshold": thresholds, "flagged": flagged / total, **measures, "cost": cost})
