"""What a summary that changes in place can do."""

from abc import ABC, abstractmethod
from typing import Any

from posteriori.data.sources.table import Table
from posteriori.runtime.records import Array
from posteriori.summaries.summary import Summary


class Running(ABC):
    """The summary of one block, made from its family and its summary so far. Each table has one row."""

    @abstractmethod
    def read(self, row: Table) -> Any:
        """What ``add`` needs of the row, or None if the general path must take it. This changes nothing."""

    @abstractmethod
    def add(self, reading: Any, label: int, weight: float) -> None:
        """Learn the row. This cannot fail."""

    @abstractmethod
    def add_evidence(self, row: Table, scores: Array) -> bool:
        """Add what the family's evidence would to each class's score, or return False."""

    @abstractmethod
    def summary(self) -> Summary:
        """All that is learnt so far, which later rows will not change."""
