"""The normal distribution."""

from collections.abc import Iterator

import numpy as np

from posteriori.data.labels import LabelledBatch
from posteriori.evidence.quadratic import Quadratic
from posteriori.families.context import Classes, Parameters
from posteriori.families.family import Block, Family
from posteriori.families.variance import FLOOR, overall_moments, settle
from posteriori.runtime.jit import light_kernel
from posteriori.runtime.records import Array
from posteriori.summaries.moments import Moments
from posteriori.summaries.running_moments import RunningMoments


class Gaussian(Family):
    """A normal density for each column in each class.

    A class with no spread in a column borrows the other classes' pooled variance, and a constant column is
    ignored.

    Parameters
    ----------
    ddof : float, default=0
        Variances divide by the class's weight less this. 1 gives R's numbers.
    var_smoothing : float, optional
        Use scikit-learn's rule instead, and add this share of the largest column variance to every variance.
        The result then depends on the columns' units.

    See Also
    --------
    RobustGaussian : The same, but not moved by wild values.
    MultivariateGaussian : For columns that are correlated.

    Examples
    --------
    >>> import posteriori as po
    >>> pets = {"kg": [3, 5, 20, 30], "kind": ["cat", "cat", "dog", "dog"]}
    >>> po.NaiveBayes(numeric=po.Gaussian()).fit(pets, "kind").tables_["kg"].loc["dog"].to_dict()
    {'mean': 25.0, 'sd': 5.0}
    """

    runs_in_place = True

    def __init__(self, ddof: float = 0, var_smoothing: float | None = None) -> None:
        self.ddof = ddof
        self.var_smoothing = var_smoothing

    def check(self) -> None:
        self._require_number("ddof")
        if self.var_smoothing is not None:
            self._require_number("var_smoothing")

    def summarise(self, rows: LabelledBatch, block: Block) -> Moments:
        return Moments.of(rows, block.columns)

    def running(self, summary: Moments) -> RunningMoments:
        return RunningMoments(summary)

    def estimate(self, summary: Moments, classes: Classes) -> Quadratic:
        weight, mean, columns = summary.weight, summary.mean, summary.columns
        centre, overall = overall_moments(weight, mean, summary.squares)
        added = self.var_smoothing * overall.max() if self.var_smoothing else 0.0
        variance = np.empty(weight.shape[::-1])
        is_plain = _class_variances(summary.squares, weight, float(self.ddof), added, overall, variance)
        if is_plain:
            return Quadratic(columns, mean.T.copy(), variance)
        is_empty = classes.note_empty(weight, columns)
        mean = np.where(is_empty, centre, mean)
        if added and not classes.version_1_variances:
            variance = np.where(is_empty, overall + added, variance.T)
            variance[:, ~weight.any(axis=0)] = np.inf  # a column with no values is ignored
        else:
            variance = settle(np.where(is_empty, overall, variance.T), weight, overall, classes, columns)
        return Quadratic(columns, mean.T.copy(), variance.T.copy())

    def tables(self, summary: Moments, classes: Classes) -> Iterator[Parameters]:
        return normal_tables(self.estimate(summary, classes))


@light_kernel
def _class_variances(
    squares: Array, weight: Array, ddof: float, added: float, overall: Array, variance: Array
) -> bool:
    """Write the variances, as (columns, classes). Returns False if some may need mending."""
    is_plain = True
    for label in range(len(weight)):
        for column in range(weight.shape[1]):
            freedom = weight[label, column] - ddof
            variance[column, label] = added + (squares[label, column] / freedom if freedom > 0 else 0.0)
            is_plain &= freedom > 0 and variance[column, label] > FLOOR * overall[column] > 0
    return is_plain


def normal_tables(evidence: Quadratic) -> Iterator[Parameters]:
    deviation = np.sqrt(np.where(np.isfinite(evidence.variance), evidence.variance, 0))
    for name, values in zip(evidence.columns, np.stack([evidence.mean, deviation], axis=2), strict=True):
        yield Parameters(name, ("mean", "sd"), values)
