"""What all summaries have in common: they merge, subtract and scale."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar

import numpy as np

from posteriori.runtime import limits
from posteriori.runtime.errors import DataError, LimitError
from posteriori.runtime.jit import formula
from posteriori.runtime.records import Array, Name, Names, Record, union

ROUNDING = 1e-9  # the share of a sum that a long run of additions and subtractions may leave behind
_LARGEST_RESIDUE = 1e-6  # so that taking a huge count away does not wipe out a small one beside it
_BYTES_A_NUMBER = 8


class Summary(Record):
    """Arrays with a ``classes`` axis that describe some columns. Every operation returns a new value."""

    weighted_fields: ClassVar[tuple[str, ...]] = ()  # those that double when the weight of every row does

    if TYPE_CHECKING:

        @property
        def columns(self) -> Names: ...

    @property
    def numbers(self) -> Names:
        """The columns that it reads as measurements, whose training range is worth keeping."""
        return ()

    def sizes(self) -> Mapping[str, int]:
        return {"columns": len(self.columns)}

    def merge(self, other: Self) -> Self:
        """The summary of both sets of rows. Both must have the same classes, but not the same columns."""
        raise NotImplementedError

    def subtract(self, other: Self) -> Self:
        """The summary of these rows without those of ``other``. Raises ``NotLearnt`` if they were never here."""
        raise NotImplementedError

    def scaled(self, factor: float) -> Self:
        """The summary that the same rows would have with their weights multiplied by ``factor``."""
        arrays = {name: getattr(self, name) for name in self.weighted_fields}
        return replace(self, **{name: array * factor for name, array in arrays.items() if array is not None})

    def among(self, positions: Array, class_count: int) -> Self:
        """The same statistics among more classes, of which the present ones stand at ``positions``."""
        if len(positions) == class_count:
            return self
        for _, array, axes in self.arrays():
            if "classes" in axes and len(positions):
                cells = array.size // len(positions) * class_count
                check_size(cells, f"A model of {class_count:,} classes", limit=limits.MODEL_BYTES // 2)
        return self.placed("classes", positions, class_count)

    def without_classes(self, is_gone: Array) -> Self:
        """The same statistics among fewer classes. Raises ``NotLearnt`` if one that goes still holds anything."""
        for name, array, axes in self.arrays():
            if name in self.weighted_fields and axes[0] == "classes" and array[is_gone].any():
                raise NotLearnt("they empty a class, but differ from the rows that it had")
        return self.taken("classes", np.flatnonzero(~is_gone))

    def taken(self, axis: str, positions: Array, **changes: Any) -> Self:
        """Only these entries of an axis: the inverse of ``placed``."""
        for name, array, axes in self.arrays():
            for dimension, label in enumerate(axes):
                if label == axis:
                    changes[name] = array = array.take(positions, axis=dimension)
        return replace(self, **changes)


class NotLearnt(DataError):
    """A summary was asked to give up rows that it cannot hold."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason

    def __str__(self) -> str:
        return (
            f"These rows cannot be forgotten, since the model did not learn them: {self.reason}. "
            "Give each row with the label and weight that it has in the model, after any decay."
        )

    @classmethod
    def in_column(cls, column: Name) -> "NotLearnt":
        return cls(f"their class does not hold their values in column {column!r}")


def lost_in_rounding(column: Name) -> DataError:
    return DataError(
        f"These rows cannot be forgotten: their values in column {column!r} are so large that those of the "
        "other rows were lost in rounding. Fit the model again without them."
    )


def remainder(before: Array, removed: Array) -> Array:
    """``before - removed`` for weights or counts, with exactly 0 where only rounding error would be left."""
    left = before - removed
    left[np.abs(left) <= residue(before)] = 0
    return left


@formula
def residue(before: Array) -> Array:
    """The most that rounding may leave of a weight or count when all of it is taken away."""
    return np.minimum(ROUNDING * before, np.maximum(_LARGEST_RESIDUE, 1e-14 * before))


def refuse_negative(left: Array, columns: Names, owners: Array | None = None) -> None:
    """Raise ``NotLearnt`` if a remainder is negative. ``owners`` gives the column of each entry of its last axis."""
    if left.min(initial=0) < 0:
        entry = int(np.nonzero(left < 0)[-1][0])
        raise NotLearnt.in_column(columns[entry if owners is None else owners[entry]])


def check_size(cells: float, subject: str, remedy: str = "", limit: int | None = None) -> None:
    """Refuse a table of this many numbers before it is allocated. ``subject`` starts the message."""
    limit = limit or limits.SUMMARY_BYTES
    size = cells * _BYTES_A_NUMBER
    if size > limit:
        raise LimitError(
            f"{subject} would take {size / 1e9:,.1f} GB, and the limit is {limit / 1e9:,.1f} GB. "
            + (remedy or "Use fewer columns, or group the classes.")
        )


ByColumn = TypeVar("ByColumn", bound=Summary)


def on_shared_columns(left: ByColumn, right: ByColumn) -> tuple[ByColumn, ByColumn]:
    """Two summaries with a ``columns`` field and axis, padded with zeros to the same columns."""
    if left.columns == right.columns:
        return left, right
    columns, right_positions = union(left.columns, right.columns)
    left_positions = np.arange(len(left.columns))
    return (
        left.placed("columns", left_positions, len(columns), columns=columns),
        right.placed("columns", right_positions, len(columns), columns=columns),
    )
