"""What a family is told about the model that it is part of."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from posteriori.runtime.errors import listing
from posteriori.runtime.records import Array, Name, Names

TINY = 1e-300  # stands in for a divisor of 0, where the dividend is 0 too


@dataclass
class Classes:
    """The classes of a model, and a place to leave notes about the data, which become warnings."""

    labels: Array
    weight: Array
    shares: Array  # in the training rows
    prior: Array
    version_1_variances: bool = False  # see FittedModel
    notes: list[str] = field(default_factory=list)
    left_out: dict[Name, str] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.labels)

    def note_cells(self, cells: Array, columns: Names, message: str) -> None:
        """Leave a note about the cells that are true in a (classes, columns) mask.

        ``message`` has the fields ``{classes}`` and ``{columns}``.
        """
        cells = cells & (self.weight > 0)[:, None]
        if cells.any():
            named_columns = listing(columns[column] for column in np.flatnonzero(cells.any(axis=0)).tolist())
            named_classes = listing(self.labels[cells.any(axis=1)].tolist())
            self.notes.append(message.format(classes=named_classes, columns=named_columns))

    def note_empty(self, weight: Array, columns: Names) -> Array:
        """The (classes, columns) cells that have no values in a column that has some. They get a note."""
        is_empty = (weight == 0) & weight.any(axis=0)
        message = "Column {columns} has no values in class {classes}, which takes the column's overall distribution."
        self.note_cells(is_empty, columns, message)
        return is_empty


class Parameters(NamedTuple):
    """The fitted parameters of one column, for people to read."""

    column: Name
    labels: Sequence[Any] | Array
    values: Array  # (classes, labels)


class Coefficients(NamedTuple):
    """Evidence that is linear in some terms, for people to read."""

    terms: Sequence[Any]
    slopes: Array  # (terms, classes)
    intercepts: Array  # (classes,), without the prior
