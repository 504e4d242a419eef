"""Noticing a target that cannot be what the user meant."""

from collections import defaultdict
from typing import Any

import numpy as np

from posteriori.data.label_spellings import spelling_key
from posteriori.data.labels import continuous_target
from posteriori.data.parsing.intake import as_column
from posteriori.engine.statistics import Statistics
from posteriori.runtime.errors import DataError, ParameterError, listing, warn
from posteriori.runtime.mentions import mention
from posteriori.runtime.records import Array, Name

_MANY_CLASSES = 50  # up to so many, a small table may well have a row or two of each


def check_has_rows(statistics: Statistics) -> None:
    if not statistics.rows:
        cause = "no row has a label" if statistics.unlabelled else "the sample weights are all zero"
        raise DataError(f"There is nothing to learn from: {cause}.")


def check_is_categorical(statistics: Statistics, target: Name | None) -> None:
    """A target column with nearly as many classes as rows is a measurement or an identifier."""
    classes = statistics.classes
    if target is None or len(classes) <= max(_MANY_CLASSES, statistics.rows / 2):
        return
    if classes.dtype.kind in "fiu":
        raise continuous_target(classes)
    if len(classes) == statistics.rows:
        warn(f"The target {target!r} has a different class in every row, like an identifier.")


def with_declared_classes(
    statistics: Statistics, declared: Any, new_rows: int, known: Array | None = None
) -> Statistics:
    """Add the classes that the user lists. Without a list, look for a class that is another one misspelt."""
    if declared is None:
        check_spellings(statistics.classes, known)
        return statistics
    return statistics.with_classes(declared_classes(declared, statistics.classes, new_rows))


def check_spellings(classes: Array, before: Array | None) -> None:
    """Look for spellings of one class that could not be matched as the labels were read.

    In a first fit that is only worth a warning, since an array of labels is taken as scikit-learn takes it.
    """
    if classes.dtype.kind not in "OU" or (before is not None and len(before) == len(classes)):
        return
    alike = defaultdict(list)
    for label in classes.tolist():
        alike[spelling_key(label, len(classes))].append(label)
    known = set() if before is None else set(before.tolist())
    for labels in alike.values():
        if len(labels) == 1 or known.issuperset(labels):
            continue
        found = f"The labels {listing(labels)} look like one class."
        if known:
            raise DataError(f"{found} Spell it one way, or list both in {mention('classes')}.")
        warn(f"{found} They are learnt as separate ones, so if they are one, spell it one way.")


def declared_classes(declared: Any, seen: Array, row_count: int) -> Array:
    declared = np.asarray(as_column(declared))
    # The third argument of partial_fit is the classes, where that of fit is the weights.
    may_be_weights = len(declared) == row_count > 2 and declared.dtype.kind in "fiu"
    if may_be_weights and not set(declared.tolist()) >= set(seen.tolist()):
        raise ParameterError(
            "classes has a number for each row. If these are weights, pass them as sample_weight=."
        )
    return np.unique(declared)
