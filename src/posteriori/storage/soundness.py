"""Checking the arrays of a loaded model against each other, since kernels index them without checks."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from posteriori.models.fit import Fit
from posteriori.runtime.records import Record

_WHOLE_NUMBERS = {"dropped_bits": np.int64, "keys": np.uint64, "tokens": np.int64, "used": np.int64}
_MAY_BE_INFINITE = {"coefficients", "values", "variance"}
_NEVER_NEGATIVE = {"weight", "weights", "counts", "totals", "squares", "rows", "dropped_bits"}


def check_fit(fit: Fit) -> None:
    """Raise a ValueError unless the fit could have come from data."""
    tally, count = fit.tally, len(fit.tally.classes)
    _require(tally.classes.ndim == 1 and len(set(tally.classes.tolist())) == count > 0, "the classes")
    weight = tally.class_weight
    _require(
        weight.shape == (count,) and (weight >= 0).all() and 0 < weight.sum() < np.inf, "the class weights"
    )
    for block, summary in zip(tally.blocks, tally.summaries, strict=True):
        check_arrays(summary, {"classes": count})
        _require(
            len(block.columns) == len(summary.columns) and len(block.columns) <= len(fit.schema.names),
            "the columns",
        )
        block.family.check()
    if fit.training_scores is not None:
        check_arrays(fit.training_scores, {"classes": 2})


def check_arrays(value: Any, known: Mapping[str, int]) -> None:
    if isinstance(value, list | tuple) and value and isinstance(value[0], Record):
        for item in value:
            check_arrays(item, known)
    if not isinstance(value, Record):
        return
    for part in value.contents().values():
        check_arrays(part, known)
    sizes = {**known, **value.sizes()}
    for name, array, axes in value.arrays():
        _require(isinstance(array, np.ndarray) and array.dtype == _WHOLE_NUMBERS.get(name, np.float64), name)
        for axis, length in zip(axes, array.shape, strict=True):
            _require(length == (int(axis) if axis.isdigit() else sizes.setdefault(axis, length)), name)
        if array.size:
            low, high = array.min(), array.max()
            _require(low <= high and (name in _MAY_BE_INFINITE or np.isfinite([low, high]).all()), name)
            _require(low >= 0 or name not in _NEVER_NEGATIVE, name)


def _require(sound: Any, what: str) -> None:
    if not sound:
        raise ValueError(f"{what} do not fit the rest")
