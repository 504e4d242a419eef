"""Checking the arrays of a loaded model against each other, since kernels index them without checks."""

from collections.abc import Collection, Iterator
from typing import Any

import numpy as np

from posteriori.engine.estimate import Estimate
from posteriori.engine.fitted import FittedModel
from posteriori.export.model_file.vocabulary import PARTS, TAGS
from posteriori.runtime.kinds import Kind
from posteriori.runtime.records import Array, Record

# These go by the names of fields in the file. Any other array with named axes holds finite float64.
_WHOLE_NUMBERS = {
    "cell_ranks": np.int64,
    "dropped_bits": np.int64,
    "highest_rank": np.int64,
    "keys": np.uint64,
    "left_child": np.int64,
    "lowest_rank": np.int64,
    "tested_feature": np.int64,
    "tokens": np.int64,
    "used_dimensions": np.int64,
}
_MAY_BE_INFINITE = {"baseline", "coefficients", "values", "variance"}
_NEVER_NEGATIVE = {
    "counts",
    "dropped_bits",
    "row_weight",
    "squared_deviations",
    "totals",
    "weight",
    "weights",
}


def check_model(model: FittedModel) -> None:
    """Raise a ValueError unless the summaries and settings could have come from data."""
    class_count = len(model.classes)
    _require(model.classes.ndim == 1 and len(set(model.classes.tolist())) == class_count > 0, "the classes")
    weight = model.class_weight
    _require(
        weight.shape == (class_count,) and weight.min() >= 0 and 0 < weight.sum() < np.inf, "the weights"
    )
    _check_settings(model)
    _check_arrays(model.statistics, class_count)
    _check_arrays([model.training_scores, model.held_out_scores], class_count=2)
    predictors = _predictors(model)
    for block, summary in model.statistics.by_block():
        _require(_are_among(block.columns, predictors), "the columns")
        _require(len(block.columns) == len(summary.columns), "the columns")
        block.family.check()


def check_estimate(estimate: Estimate, model: FittedModel) -> None:
    """Raise a ValueError unless the kernels can safely score rows with this evidence."""
    _check_arrays(estimate, len(model.classes))
    _require(-np.inf < estimate.baseline.max() < np.inf, "the priors")
    _require(len(estimate.evidence) == len(model.statistics.blocks), "the blocks")
    predictors = _predictors(model)
    for of_block in estimate.evidence:
        _require(all(_are_among(shape.columns, predictors) for shape in of_block), "the columns")


def _check_settings(model: FittedModel) -> None:
    model.settings.check()
    _require(all(isinstance(kind, Kind) for kind in model.schema.kinds.values()), "the columns' types")
    model.schema.conventions.sizes()
    _require(all(isinstance(why, str) for why in model.schema.left_out.values()), "the columns left out")


def _predictors(model: FittedModel) -> Collection[Any]:
    names = model.schema.names
    return names if isinstance(names, range) else set(names)


def _are_among(columns: Any, predictors: Collection[Any]) -> bool:
    if not isinstance(columns, range | tuple | list):
        return False
    return columns == predictors or all(name in predictors for name in columns)


def _check_arrays(value: Any, class_count: int) -> None:
    """Every axis must have one length throughout a part, and the axis of classes throughout the model."""
    for part in _parts_within(value, set()):
        if not isinstance(part, Record):
            continue
        field_of = {attribute: field for field, attribute in PARTS[TAGS[type(part)]].attributes.items()}
        lengths = {"classes": class_count, **part.sizes()}
        for attribute, array, axes in part.arrays():
            field = field_of[attribute]
            for axis, length in zip(axes, array.shape, strict=True):
                expected = int(axis) if axis.isdigit() else lengths.setdefault(axis, length)
                _require(length == expected, field)
            _check_values(field, array)


def _parts_within(value: Any, visited: set[int]) -> Iterator[Any]:
    """Each part once, after the parts that it holds."""
    if type(value) in TAGS:
        if id(value) not in visited:
            visited.add(id(value))
            for attribute in PARTS[TAGS[type(value)]].attributes.values():
                yield from _parts_within(getattr(value, attribute), visited)
            yield value
    elif isinstance(value, list | tuple) and value and not isinstance(value[0], str | int | float):
        for item in value:
            yield from _parts_within(item, visited)


def _check_values(field: str, array: Array) -> None:
    _require(array.dtype == _WHOLE_NUMBERS.get(field, np.float64), field)
    if not array.size:
        return
    lowest, highest = array.min(), array.max()
    _require(lowest <= highest, field)  # which is false of NaN
    _require(field in _MAY_BE_INFINITE or -np.inf < lowest <= highest < np.inf, field)
    _require(field not in _NEVER_NEGATIVE or lowest >= 0, field)


def _require(sound: Any, what: str) -> None:
    if not sound:
        raise ValueError(f"{what} do not fit the rest")
