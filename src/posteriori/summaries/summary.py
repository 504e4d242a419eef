"""What all summaries have in common."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Self

from posteriori.runtime.records import Array, Names, Record, union


class Summary(Record):
    """Arrays with a ``classes`` axis that describe some columns. A merge returns a new value."""

    if TYPE_CHECKING:

        @property
        def columns(self) -> Names: ...

    def merge(self, other: Self) -> Self:
        """The summary of both sets of rows. Both must have the same classes, but not the same columns."""
        raise NotImplementedError

    def among(self, positions: Array, class_count: int) -> Self:
        """The same statistics among more classes, of which the present ones stand at ``positions``."""
        return self if len(positions) == class_count else self.placed("classes", positions, class_count)

    def sizes(self) -> Mapping[str, int]:
        return {"columns": len(self.columns)}


def on_shared_columns(left: Any, right: Any) -> tuple[Any, Any]:
    """Two summaries with a ``columns`` field and axis, padded with zeros to the same columns."""
    if left.columns == right.columns:
        return left, right
    columns, places = union(left.columns, right.columns)
    return (
        left.placed("columns", slice(len(left.columns)), len(columns), columns=columns),
        right.placed("columns", places, len(columns), columns=columns),
    )
