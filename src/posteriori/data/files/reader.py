"""What every file format provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import NamedTuple, Self

import pyarrow as pa

from posteriori.data.files.origin import Origin
from posteriori.runtime.kinds import Kind

CHUNK_BYTES = 16 * 2**20
SAMPLE_BYTES = 2**20
PART_BYTES = 64 * 2**20


class CellBatch(NamedTuple):
    """Rows as a file stores them."""

    table: pa.Table
    place: Callable[[int], str]
    progress: float


class CellRequest(NamedTuple):
    """The columns to read, and those that a format may parse as plain numbers if it does that faster."""

    names: Sequence[str]
    size: int
    numbers: Collection[str] = ()
    decimal: str = "."
    maybe_codes: Collection[str] = ()  # numbers that must come as text where a cell could be like 007


class Reader(ABC):
    """One file in one format."""

    origin: Origin
    names: tuple[str, ...]
    target: str | None = None
    metas: tuple[str, ...] = ()
    categories: tuple[str, ...] = ()
    declared: Mapping[str, Kind] = {}  # kinds that need no inference
    missing_marks: tuple[str, ...] = ("",)  # cells that are missing in a column of any kind
    exact_text = False  # whether spaces around a string are part of it
    points_may_group = False  # whether 1.234 could be a thousand or more

    @abstractmethod
    def batches(self, request: CellRequest) -> Iterator[CellBatch]:
        """Yield the requested columns in batches of about ``request.size`` bytes."""

    def parts(self) -> list[Self]:
        """Pieces that can be read independently and together hold every row."""
        return [self]
