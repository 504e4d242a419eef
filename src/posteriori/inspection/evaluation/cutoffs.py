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
    rising = np.sort(thresholds)
    thresholds_reached = np.searchsorted(rising, rows.proba[:, positive], side="right")

    def totals_flagged(values: Array) -> Array:
        by_reach = np.bincount(thresholds_reached, rows.weight * values, len(rising) + 1)
        from_each = by_reach[::-1].cumsum()[::-1]
        return from_each[np.searchsorted(rising, thresholds) + 1]

    is_positive = rows.truth == positive
    total = rows.weight.sum()
    positives = rows.weight[is_positive].sum()
    flagged = totals_flagged(np.ones(len(rows)))
    found = totals_flagged(is_positive)

    if_passed = costs_paid(rows.truth, Decision(positive, threshold=np.inf).choose(rows.proba), costs)
    if_flagged = costs_paid(rows.truth, np.full(len(rows), positive), costs)
    cost = ((rows.weight * if_passed).sum() + totals_flagged(if_flagged - if_passed)) / total

    with np.errstate(invalid="ignore"):  # a threshold may flag nothing
        precision = found / flagged
        measures = {
            "precision": precision,
            "recall": found / positives,
            "lift": precision * total / positives,
        }
    return pd.DataFrame({"threshold": thresholds, "flagged": flagged / total, **measures, "cost": cost})
