"""The default for numbers: a normal density, unless the column is a flag that holds only 0 and 1."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from posteriori.encoding.counts import ColumnCounts
from posteriori.evidence.shape import Evidence
from posteriori.families.context import Classes, Parameters
from posteriori.families.counts import Bernoulli
from posteriori.families.family import Family
from posteriori.families.gaussian import Gaussian
from posteriori.runtime.jit import light_kernel
from posteriori.runtime.records import Array, Name, Names
from posteriori.summaries.moments import Moments
from posteriori.summaries.summary import ROUNDING, remainder
from posteriori.summaries.totals import Totals

_HALF = 0.5  # in new rows, any other value counts as the nearer of 0 and 1
_YES_OR_NO = Bernoulli(binarize=_HALF)


class GaussianOrFlag(Gaussian):
    """As ``Gaussian``, except that a column of only 0 and 1 is a yes or no, as a boolean column would be.

    That is judged from the moments of all the rows so far, so chunks give what one fit gives.
    """

    def evidence(self, summary: Moments, classes: Classes) -> list[Evidence]:
        is_flag = _is_flag(summary)
        if not np.count_nonzero(is_flag):
            return [self.estimate(summary, classes)]
        flags = _YES_OR_NO.estimate(_as_totals(_only(summary, is_flag), classes), classes)
        return [flags] if is_flag.all() else [self.estimate(_only(summary, ~is_flag), classes), flags]

    def tables(self, summary: Moments, classes: Classes) -> Iterator[Parameters]:
        is_flag = _is_flag(summary)
        of_flags = _YES_OR_NO.tables(_as_totals(_only(summary, is_flag), classes), classes)
        for flag, of_numbers in zip(is_flag, super().tables(summary, classes), strict=True):
            yield next(of_flags) if flag else of_numbers

    def by_column(self, columns: Names) -> dict[Name, Family]:
        return dict.fromkeys(columns, Gaussian(self.ddof, self.var_smoothing))

    def delegates(self, summary: Moments) -> dict[Name, Family]:
        return dict.fromkeys(_only(summary, _is_flag(summary)).columns, _YES_OR_NO)


def _is_flag(moments: Moments) -> Array:
    """Values of 0 and 1 equal their squares, so their variance is ``mean * (1 - mean)``.

    No other whole numbers have that variance, and fractions would need the same coincidence in every class.
    A flag that no class varies in is constant or separates the classes perfectly, and stays a number.
    """
    is_flag = np.empty(len(moments.columns), bool)
    _mark_flags(moments.weight, moments.mean, moments.squares, is_flag)
    return is_flag


@light_kernel
def _mark_flags(weight: Array, mean: Array, squares: Array, is_flag: Array) -> None:
    for column in range(len(is_flag)):
        fits, varies = True, False
        for label in range(len(weight)):
            ones = weight[label, column] * mean[label, column]
            fits &= abs(squares[label, column] - ones * (1 - mean[label, column])) <= ROUNDING * ones
            varies |= squares[label, column] > ROUNDING * ones
        is_flag[column] = fits and varies


def _only(moments: Moments, is_kept: Array) -> Moments:
    if is_kept.all():
        return moments
    positions = np.flatnonzero(is_kept)
    columns = tuple(moments.columns[position] for position in positions.tolist())
    return replace(moments, parts=()).taken("columns", positions, columns=columns)


def _as_totals(flags: Moments, classes: Classes) -> Totals:
    counter = ColumnCounts(flags.columns, _HALF, signed=True)
    missing = remainder(np.broadcast_to(classes.weight[:, None], flags.weight.shape), flags.weight).clip(0)
    return Totals(counter, flags.weight * flags.mean, classes.weight, missing if missing.any() else None)
