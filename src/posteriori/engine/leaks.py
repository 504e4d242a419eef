"""Noticing a column that gives the target away, such as the same outcome under a code."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from posteriori.runtime.errors import warn
from posteriori.runtime.mentions import mention
from posteriori.runtime.records import Array, Name, Names

_FEWEST_ROWS = 50  # in fewer, an honest column may sort the classes by luck
_FEWEST_OF_OTHER_CLASSES = 10
_ROWS_A_VALUE = 10  # a column of many values would "predict" any labels
_SLIPS = 0.01  # of the mistakes that always guessing the commonest class would make
_FIRST_LOOK = 10  # rows of each of two classes


def warn_of_leaks(
    labels: Array, categories: Mapping[Name, Array], number_names: Names, numbers: Array
) -> None:
    """``labels`` and ``categories`` are the codes of some rows, and ``numbers`` has a column for each name."""
    if (labels < 0).any():
        is_labelled = labels >= 0
        categories = {name: codes[is_labelled] for name, codes in categories.items()}
        labels, numbers = labels[is_labelled], numbers[is_labelled]
    if len(labels) < _FEWEST_ROWS:
        return
    class_counts = np.bincount(labels)
    if len(labels) - class_counts.max() < _FEWEST_OF_OTHER_CLASSES:
        return
    codings = {name: [codes] for name, codes in categories.items()}
    for position in np.flatnonzero(_may_leak(numbers, labels, class_counts)).tolist():
        values = numbers[:, position]
        codings[number_names[position]] = [pd.factorize(values)[0], np.isnan(values).astype(np.intp)]
    for name, of_column in codings.items():
        if any(_gives_away(codes + 1, labels, class_counts) for codes in of_column):
            warn(
                f"Column {name!r} alone gives the target away. If it is not known when predictions are made, "
                f"leave it out with {mention('columns', {name: 'drop'})}."
            )


def _may_leak(numbers: Array, labels: Array, class_counts: Array) -> Array:
    """For each column, whether a few rows of one class repeat values that the other classes lack."""
    is_commonest = labels == class_counts.argmax()
    these, those = (numbers[np.flatnonzero(rows)[:_FIRST_LOOK]] for rows in (is_commonest, ~is_commonest))
    differ_in_missing = abs(np.isnan(these).sum(axis=0) - np.isnan(those).sum(axis=0)) >= _FIRST_LOOK - 1
    shared = (these[:, None] == those).any(axis=1).sum(axis=0)
    repeats = (these[:, None] == these).sum(axis=(0, 1)) - len(these)
    return differ_in_missing | ((shared <= 1) & (repeats > 0))


def _gives_away(codes: Array, labels: Array, class_counts: Array) -> bool:
    """Whether guessing the commonest class of each value is almost never wrong."""
    value_count, class_count = codes.max() + 1, len(class_counts)
    if np.count_nonzero(np.bincount(codes)) * _ROWS_A_VALUE > len(labels):
        return False
    counts = np.bincount(codes * class_count + labels, minlength=value_count * class_count)
    mistakes = len(labels) - counts.reshape(value_count, class_count).max(axis=1).sum()
    return bool(mistakes <= _SLIPS * (len(labels) - class_counts.max()))
