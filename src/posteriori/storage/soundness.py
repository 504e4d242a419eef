"""Checking the arrays of a loaded model against each other, since kernels index them without checks."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from posteriori.models.fit import Fit
from posteriori.runtime.errors import DataError, ParameterError
from posteriori.runtime.kinds import Kind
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
    _check_settings(fit)
    names = fit.schema.names if isinstance(fit.schema.names, range) else set(fit.schema.names)
    for block, summary in zip(tally.blocks, tally.summaries, strict=True):
        for part in (summary, *vars(block.family).values()):
            check_arrays(part, {"classes": count})
        _require(
            _are_among(block.columns, names) and len(block.columns) == len(summary.columns), "the columns"
        )
        block.family.check()
    if fit.training_scores is not None:
        check_arrays(fit.training_scores, {"classes": 2})
    _check_evidence(fit, names)


def _check_settings(fit: Fit) -> None:
    cap, floor = fit.settings.max_evidence, fit.settings.min_probability
    _require(all(own is None or own >= 0 for own in (cap, floor)), "the settings")
    _require(all(isinstance(kind, Kind) for kind in fit.schema.kinds.values()), "the columns' types")
    _require(all(isinstance(why, str) for why in fit.schema.left_out.values()), "the columns left out")


def _check_evidence(fit: Fit, names: Collection[Any]) -> None:
    try:
        scorer = fit.scorer
    except (DataError, ParameterError):
        return  # a model that is still learning may have too few rows to predict
    check_arrays(scorer.evidence, {"classes": len(scorer.classes)})
    _require(scorer.baseline.shape == scorer.classes.shape and scorer.baseline.max() < np.inf, "the priors")
    _require(all(_are_among(own.columns, names) for own in scorer.evidence), "the columns")


def _are_among(columns: Any, names: Collection[Any]) -> bool:
    return isinstance(columns, range | tuple | list) and (
        columns == names or all(own in names for own in columns)
    )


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
