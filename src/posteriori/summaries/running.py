"""Summaries that change in place, so that one row costs only what it touches."""

from abc import ABC, abstractmethod
from typing import Any

from posteriori.data.sources.table import Table
from posteriori.runtime.records import Name
from posteriori.summaries.ranges import Ranges
from posteriori.summaries.summary import Summary


class RunningSummary(ABC):
    """A summary that takes one row at a time. A negative weight forgets the row.

    A row is first read and then added, so that a model can refuse it before any of its summaries has changed.
    Reading gives None for whatever is unusual, which is then left to ``merge`` or ``subtract``.
    """

    @abstractmethod
    def read(self, row: Table, label: int, weight: float) -> Any:
        """What ``add`` needs of a table of one row. ``label`` is the position of its class."""

    def read_cells(self, cells: dict[Name, Any], label: int, weight: float) -> Any:
        """As ``read``, from a dict whose cells need no parsing. This spares making a table of it."""
        return None

    def add_cells(self, cells: dict[Name, Any], label: int, weight: float) -> bool:
        """Read and add in one step. Returns False, with nothing changed, where ``read_cells`` gives None."""
        reading = self.read_cells(cells, label, weight)
        if reading is not None:
            self.add(reading, label, weight)
        return reading is not None

    @abstractmethod
    def add(self, reading: Any, label: int, weight: float) -> None:
        """Learn or forget the row. This cannot fail."""

    @abstractmethod
    def frozen(self) -> Summary:
        """All that is learnt so far, which later rows will not change."""

    def updated(self, ranges: Ranges) -> Ranges:
        """The model's training ranges, once the rows that came and went here are allowed for."""
        return ranges
