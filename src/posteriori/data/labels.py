"""Labels and weights: checking them, and coding labels as positions in a sorted array of classes."""

from typing import Any, NamedTuple

import numpy as np

from posteriori.data.parsing import columns as cells
from posteriori.data.sources.table import Table
from posteriori.runtime import limits
from posteriori.runtime.errors import DataError, LimitError, listing
from posteriori.runtime.jit import light_kernel
from posteriori.runtime.records import Array

_MOST_FRACTIONAL_CLASSES = 10  # half stars from 0.5 to 5 are classes, and more fractions are a measurement


class LabelledBatch(NamedTuple):
    """A batch with its classes. A row of weight 0 is to be skipped, whatever it holds."""

    table: Table
    classes: Array
    labels: Array  # int32 positions in classes
    weights: Array
    class_weight: Array
    unlabelled: int = 0
    noted_ranges: list[Any] | None = None  # where a summary leaves the ranges of the numbers that it has read

    def take(self, rows: Array) -> "LabelledBatch":
        labels, weights = self.labels[rows], self.weights[rows]
        class_weight = np.bincount(labels, weights, len(self.classes))
        return LabelledBatch(self.table.take(rows), self.classes, labels, weights, class_weight)

    def compact(self) -> "LabelledBatch":
        """Without the classes that have no weight."""
        present = self.class_weight > 0
        if present.all():
            return self
        new_positions = np.maximum(np.cumsum(present, dtype=np.int32) - 1, 0)
        labels = new_positions[self.labels]
        return self._replace(
            classes=self.classes[present], labels=labels, class_weight=self.class_weight[present]
        )

    def weighed_only(self) -> "LabelledBatch":
        """Without the rows of weight 0, for code that would otherwise learn or check their values."""
        return self if self.weights.all() else self.take(self.weights.nonzero()[0])


def labelled(table: Table, codes: Array, values: Array, weights: Array | None) -> LabelledBatch:
    """The batch whose labels are these codes into ``values``. A row with a negative code gets no weight."""
    labels = codes.astype(np.int32)
    weights = np.ones(len(labels)) if weights is None else weights
    value_weight = np.zeros(len(values))
    unlabelled = _weigh(labels, weights, value_weight)
    if unlabelled:
        weights = np.where(labels < 0, 0.0, weights)
        labels = np.maximum(labels, 0)
    present = value_weight.nonzero()[0]
    order = present[_sorting(values[present])]
    classes = values[order]
    _check_classes(classes)
    # A row of weight 0 may have a value that is no class, and its label must still be within bounds.
    has_stray_labels = len(order) < len(values) and not weights.all()
    if has_stray_labels or order.tolist() != list(range(len(order))):
        position = np.zeros(len(values), np.int32)
        position[order] = np.arange(len(order))
        labels = position.take(labels)
    return LabelledBatch(table, classes, labels, weights, value_weight[order], unlabelled)


@light_kernel
def _weigh(codes: Array, weights: Array, totals: Array) -> int:
    """Add up the weight of each code, and count the rows that have none."""
    unlabelled = 0
    for row in range(len(codes)):
        if codes[row] < 0:
            unlabelled += 1
        else:
            totals[np.uint32(codes[row])] += weights[row]
    return unlabelled


def _sorting(values: Array) -> Array:
    try:
        return values.argsort()
    except TypeError:
        raise _mixed(values) from None


def _mixed(values: Array) -> DataError:
    examples = {type(value): value for value in values.tolist()}.values()
    return DataError(
        f"Unknown label type: the labels mix types, as in {listing(examples)}. Make them all one."
    )


def _check_classes(classes: Array) -> None:
    if classes.dtype.kind in "fO" and len(classes) and isinstance(classes[0], float | np.floating):
        numbers = classes.astype(np.float64)
        if np.isinf(numbers).any():
            raise DataError("The labels hold infinity, which cannot be a class. Correct those rows.")
        if len(classes) > _MOST_FRACTIONAL_CLASSES and (numbers != np.round(numbers)).any():
            raise continuous_target(classes)
    if len(classes) > limits.CLASSES:
        raise LimitError(
            f"The target has more than {limits.CLASSES:,} classes, which is the limit. "
            "If it is continuous or an identifier, choose another column or cut it into ranges."
        )


def continuous_target(classes: Array) -> DataError:
    return DataError(
        f"Unknown label type: the target looks continuous, with values such as {listing(classes.tolist(), 3)}. "
        "A classifier needs classes, so cut it into ranges or choose another column."
    )


def unite_classes(first: Array, second: Array) -> tuple[Array, Array, Array]:
    """All the classes in order, and where those of each side stand among them. 1 and 1.0 are one class."""
    if not len(first):
        classes = second
    elif set(second.tolist()) <= set(first.tolist()):
        classes = first
    else:
        classes = _all_classes(first, second)
    position_of = {label: position for position, label in enumerate(classes.tolist())}

    def positions(side: Array) -> Array:
        return np.array([position_of[label] for label in side.tolist()], np.intp)

    return classes, positions(first), positions(second)


def _all_classes(first: Array, second: Array) -> Array:
    # NumPy would turn numbers into strings to join the two, so mixed types are looked for beforehand.
    _sorting(np.array([*first.tolist(), *second.tolist()], object))
    classes = np.unique(np.concatenate([first, second]))
    became_floats = first.dtype.kind in "iu" and classes.dtype.kind == "f"
    if became_floats and (classes == classes.astype(first.dtype)).all():
        classes = classes.astype(first.dtype)
    _check_classes(classes)
    return classes


def weights_of(table: Table, column: cells.Column, called: str, is_unlabelled: Array | None = None) -> Array:
    """The checked weights of a batch. ``called`` starts a sentence about them. Unlabelled rows need none."""
    try:
        weights = np.array(cells.numbers_of(column), np.float64)
    except cells.UnreadableCell as cell:
        raise DataError(
            f"{called} must be numbers, but {table.place(cell.row)} has {cell.value!r}."
        ) from None
    if weights.ndim != 1:
        raise DataError(f"{called} must have one dimension: one number for each row.")
    if is_unlabelled is not None:
        weights[is_unlabelled] = 0
    if not (weights.min() >= 0 and weights.max() < np.inf):
        row = int(np.argmin((weights >= 0) & (weights < np.inf)))
        fault = "negative" if weights[row] < 0 else "infinite" if weights[row] > 0 else "missing (NaN)"
        raise DataError(f"{called} must be finite and at least 0, but that of {table.place(row)} is {fault}.")
    return weights
