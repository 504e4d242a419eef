"""What the reader of every file format provides. Readers only deliver cells; the parser says what they mean."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import NamedTuple, Self

import pyarrow as pa

from posteriori.data.files.origin import Origin
from posteriori.runtime.kinds import Kind

CHUNK_BYTES = 16 * 2**20  # enough for Arrow to share among its threads, and little beside a machine's memory
SAMPLE_BYTES = 2**20  # the start of a file, from which its layout and its columns' kinds are judged
PART_BYTES = 64 * 2**20  # one task of a cluster, long enough to hide the cost of scheduling it

# The names of the columns in formats that have no names of their own.
LABEL = "label"
TEXT = "text"


class CellBatch(NamedTuple):
    """Consecutive rows, as a file stores them."""

    table: pa.Table
    place: Callable[[int], str]  # from a row of this batch to "loans.csv, line 1042"; slow
    progress: float  # the share of the file that has been read


class CellRequest(NamedTuple):
    """The columns to read, and those that a format may parse as plain numbers if it does that faster."""

    names: Sequence[str]
    size: int  # of a batch, in bytes
    numbers: Collection[str] = ()
    decimal: str = "."
    maybe_codes: Collection[str] = ()  # numbers that must come as text where a cell could be like 007


class Reader(ABC):
    """One file in one format."""

    origin: Origin
    names: tuple[str, ...]
    target: str | None = None
    weight: str | None = None  # the column of row weights
    metas: tuple[str, ...] = ()  # columns that are no predictors, such as row names
    categories: tuple[str, ...] = ()  # columns that the file declares to be categorical
    declared: Mapping[str, Kind] = {}  # kinds that need no inference
    missing_marks: tuple[str, ...] = ("",)  # cells that are missing in a column of any kind
    exact_text = False  # whether spaces around a string are part of it
    points_may_group = False  # whether 1.234 could be a thousand or more

    @abstractmethod
    def batches(self, request: CellRequest) -> Iterator[CellBatch]:
        """Yield the requested columns. Every request gets the same rows."""

    def parts(self) -> list[Self]:
        """Pieces that can be read independently and together hold every row."""
        return [self]


class LoadedReader(Reader):
    """A format that can only be read whole, and so is held in memory."""

    table: pa.Table

    def place_of_row(self, row: int) -> str:
        return f"{self.origin.name}, row {row + 1}"

    def batches(self, request: CellRequest) -> Iterator[CellBatch]:
        requested, row_count = self.table.select(request.names), len(self.table)
        step = max(1, request.size * row_count // max(1, self.table.nbytes))
        for start in range(0, row_count, step):
            table = requested.slice(start, step)
            progress = (start + len(table)) / row_count
            yield CellBatch(table, lambda row, start=start: self.place_of_row(start + row), progress)  # type: ignore[misc]
