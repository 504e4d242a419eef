"""Noticing a column that gives the target away, such as the same outcome under a code."""

import numpy as np
import pandas as pd

from posteriori.runtime.errors import warn
from posteriori.runtime.mentions import mention
from posteriori.runtime.records import Array, Names

_FEWEST_ROWS = 50  # in fewer, an honest column may sort the classes by luck
_FEWEST_OF_OTHER_CLASSES = 10
_ROWS_A_VALUE = 10  # a column of many values would "predict" any labels
_SLIPS = 0.01  # of the mistakes that always guessing the commonest class would make
_FIRST_LOOK = 24  # rows of each of two classes


def warn_of_leaks(labels: Array, names: Names, values: Array) -> None:
    """``labels`` are the codes of some rows. ``values`` has numbers or codes for each name, with NaN if missing."""
    if labels.min() < 0:
        labels, values = labels[labels >= 0], values[labels >= 0]
    if len(labels) < _FEWEST_ROWS:
        return
    class_counts = np.bincount(labels)
    if len(labels) - class_counts.max() < _FEWEST_OF_OTHER_CLASSES:
        return
    for position in np.flatnonzero(_may_leak(values, labels == class_counts.argmax())).tolist():
        by_value, _ = pd.factorize(values[:, position], use_na_sentinel=False)
        by_presence = np.isnan(values[:, position]).astype(np.intp)
        if _gives_away(by_value, labels, class_counts) or _gives_away(by_presence, labels, class_counts):
            name = names[position]
            warn(
                f"Column {name!r} alone gives the target away. If it is not known when predictions are made, "
                f"leave it out with {mention('columns', {name: 'drop'})}."
            )


def _may_leak(values: Array, is_commonest_class: Array) -> Array:
    """For each column, whether a few rows of one class repeat values that the other classes lack."""
    these = values[np.flatnonzero(is_commonest_class)[:_FIRST_LOOK]]
    those = values[np.flatnonzero(~is_commonest_class)[:_FIRST_LOOK]]
    differ_in_missing = abs(np.isnan(these).mean(axis=0) - np.isnan(those).mean(axis=0)) > 0.8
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
