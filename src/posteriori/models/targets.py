"""Noticing a target that cannot be what the user meant."""

from collections import defaultdict
from typing import Any

import numpy as np

from posteriori.data import columns as cells
from posteriori.data.examples import Examples
from posteriori.data.labels import continuous_target
from posteriori.encoding.aliases import TRUTHS
from posteriori.models.tally import Tally
from posteriori.runtime.errors import DataError, ParameterError, listing, warn
from posteriori.runtime.records import Array


def check_tally(tally: Tally, examples: Examples, whole: bool) -> None:
    if not tally.rows:
        cause = "no row has a label" if tally.unlabelled else "the sample weights are all zero"
        raise DataError(f"There is nothing to learn from: {cause}.")
    if not whole or examples.target is None or len(tally.classes) <= max(50, tally.rows / 2):
        return
    if tally.classes.dtype.kind in "fiu":
        raise continuous_target(tally.classes)
    if len(tally.classes) == tally.rows:
        warn(f"The target {examples.target!r} has a different class in every row, like an identifier.")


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
