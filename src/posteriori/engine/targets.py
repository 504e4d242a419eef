"""Noticing a target that cannot be what the user meant."""

from collections import defaultdict
from typing import Any

import numpy as np

from posteriori.data.labels import continuous_target
from posteriori.data.parsing import columns as cells
from posteriori.encoding.aliases import TRUTHS
from posteriori.engine.statistics import Statistics
from posteriori.runtime.errors import DataError, ParameterError, listing, warn
from posteriori.runtime.records import Array, Name


def check_has_rows(statistics: Statistics) -> None:
    if not statistics.rows:
        cause = "no row has a label" if statistics.unlabelled else "the sample weights are all zero"
        raise DataError(f"There is nothing to learn from: {cause}.")


def check_is_categorical(statistics: Statistics, target: Name | None) -> None:
    """A target column with nearly as many classes as rows is a measurement or an identifier."""
    classes = statistics.classes
    if target is None or len(classes) <= max(50, statistics.rows / 2):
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
    """An update that respells a class is refused. Within one table, the spellings may differ on purpose."""
    if classes.dtype.kind not in "OU" or (before is not None and len(before) == len(classes)):
        return
    alike = defaultdict(list)
    for label in classes.tolist():
        if isinstance(label, str) and len(word := label.strip().lower()) > 1:
            alike[TRUTHS.get(word, word)].append(label)
    known = set() if before is None else set(before.tolist())
    for labels in alike.values():
        if len(labels) > 1 and not known.issuperset(labels):
            found = f"The labels {listing(labels)} look like one class."
            if not known.isdisjoint(labels):
                raise DataError(f"{found} Spell it as before, or list both in `classes`.")
            warn(f"{found} They are learnt as separate ones, so if they are one, spell it one way.")


def declared_classes(declared: Any, seen: Array, rows: int) -> Array:
    declared = np.asarray(cells.as_column(declared))
    is_one_a_row = len(declared) == rows > 2 and declared.dtype.kind in "fiu"
    if is_one_a_row and not set(declared.tolist()) >= set(seen.tolist()):
        raise ParameterError(
            "classes has a number for each row. If these are weights, pass them as sample_weight=."
        )
    return np.unique(declared)
