"""Rows in memory. A table is a source, and it is also what every batch of any source is."""

import builtins
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa

from posteriori.data.parsing import columns as cells
from posteriori.data.parsing.conventions import Conventions
from posteriori.data.parsing.in_memory import MemoryParser
from posteriori.data.parsing.inference import Guess
from posteriori.data.sources.coded import Coded, as_codes
from posteriori.data.sources.source import Request, Source
from posteriori.runtime.errors import DataError
from posteriori.runtime.kinds import Kind
from posteriori.runtime.records import Array, Name, Names
from posteriori.runtime.threads import row_ranges

TILE_CELLS = 2**19  # copies are made in pieces of this size, which stay in the cache
STRIP = 64  # columns that are copied side by side
LARGEST = 1e150  # the square of anything larger overflows

_FEWEST_TILE_ROWS = 256  # with fewer, the calls for each column would outweigh the copying
_FIT_ROWS = 2**19  # bounds the labels, weights and codes that a batch sets aside
_EVEN_BATCH_CELLS = 2**23
_FEWEST_EVEN_ROWS = 4096
_THREAD_CELLS = 2**18  # less work than this is not worth a thread


class Tile(NamedTuple):
    """A rectangle of numbers, and where it lies among the rows and the columns asked for."""

    rows: slice
    columns: slice
    values: Array


def _position(row: int) -> str:
    return f"row {row + 1} (position {row})"


class Table(Source):
    """Columns of equal length, read as numbers, categories or strings."""

    row_count: int
    start = 0  # the position of the first row within the whole source
    partition = 0  # in a cluster, positions count from the start of each partition
    earlier_rows = 0  # in the partitions before this one, if the request asked for that
    kept: pa.Table = None  # see Request
    side_arrays: Mapping[str, cells.Column]
    place: Callable[[int], str] = staticmethod(_position)  # where a row is, in words for a message
    unseen_notes: list[Any] | None = None  # if there is one, whatever looks up categories reports to it
    is_from_pandas = False
    _fewest_batch_rows = 64

    def __len__(self) -> int:
        return self.row_count

    @abstractmethod
    def column(self, name: Name) -> cells.Column: ...

    @abstractmethod
    def _rows(self, rows: builtins.slice | Array) -> Self: ...

    def _with_columns(self, changed: Mapping[Name, cells.Column]) -> "Table":
        """The same table, with other cells in some columns."""
        raise NotImplementedError

    @cached_property
    def positions(self) -> Any:
        """The position of each column, by its name."""
        if isinstance(self.names, range):
            return self.names
        return {name: position for position, name in enumerate(self.names)}

    def _like(self, **changes: Any) -> Self:
        twin = object.__new__(type(self))
        twin.__dict__ = self.__dict__ | changes
        twin.__dict__.pop("parser", None)
        return twin

    def slice(self, start: int, stop: int) -> Self:
        if start == 0 and stop >= self.row_count:
            return self
        part = self._rows(slice(start, min(stop, self.row_count)))
        if self.kept is not None:
            part.kept = self.kept[start:stop]
        part.start = self.start + start
        part.place = lambda row: self.place(start + row)
        return part

    def take(self, rows: Array) -> Self:
        part = self._rows(rows)
        part.place = lambda row: self.place(int(rows[row]))
        return part

    def renamed(self, names: Names) -> Self:
        twin = self._like(names=names)
        twin.__dict__.pop("positions", None)
        return twin

    def noting_unseen(self, notes: list[Any]) -> Self:
        return self._like(unseen_notes=notes)

    # Parsing

    @cached_property
    def parser(self) -> MemoryParser:
        # It holds a copy of the table, since a cycle would keep converted columns alive after use.
        column = self._like().column
        return MemoryParser(self.names, column, self.overrides, self.conventions, self.is_from_pandas)

    def parsed(self, request: Request) -> "Table":
        """The table with the requested columns converted to their kinds, if any is not yet of its kind."""
        changed = self.parser.converted(request.kind_of_each, self.place)
        if not changed:
            return self
        table = self._with_columns(changed)
        table.conventions = self.parser.conventions()
        return table

    def preview(self, columns: Names) -> "Table":
        return self

    def head(self, request: Request, row_count: int) -> "Table":
        return self.parsed(request)

    def guesses(self, columns: Names) -> dict[Name, Guess]:
        found = self.parser.guesses([name for name in columns if name not in self.types])
        return {name: found.get(name) or Guess(self.types.get(name, Kind.STRING)) for name in columns}

    def conventions_for(self, request: Request) -> Conventions:
        if self.is_numeric and not self.overrides.missing:
            return self.conventions
        self.parser.converted(request.kind_of_each, self.place)
        # Dates that came typed still say which century a later two-digit year is in.
        has_century = self.conventions.first_year
        dates = (name for name, kind in request.kind_of_each.items() if kind is Kind.DATE)
        self.parser.settle({name: Kind.DATE for name in dates if name not in has_century})
        return self.parser.conventions()

    # Batches

    def cells_per_row(self, width: int) -> int:
        """Roughly what it costs to read ``width`` columns of one row."""
        return max(1, width)

    def batches(self, request: Request) -> Iterator["Table"]:
        table = self.parsed(request)
        for rows in self._cuts(request):
            yield table.slice(rows.start, rows.stop)

    def _cuts(self, request: Request) -> list[builtins.slice]:
        count = self.row_count
        if request.even_batches:
            size = max(_FEWEST_EVEN_ROWS, _EVEN_BATCH_CELLS // self.cells_per_row(len(self.names)))
            return [slice(top, top + size) for top in range(0, count, size)]
        if not count:
            return []
        row_cost = self.cells_per_row(len(request.columns)) + request.scores
        most_rows = max(self._fewest_batch_rows, 4 * TILE_CELLS // row_cost) if request.scores else _FIT_ROWS
        by_thread = row_ranges(count, max(1, _THREAD_CELLS // row_cost))
        if count <= most_rows * len(by_thread):
            return by_thread
        # Each thread gets the same number of batches, so that they finish together.
        rounds = -(-count // (most_rows * len(by_thread)))
        parts = rounds * len(by_thread)
        return [slice(count * part // parts, count * (part + 1) // parts) for part in range(parts)]

    # Numbers

    def numbers(self, columns: Names, *, whole_rows: bool = False) -> Iterable[Tile]:
        """The columns as float64 or float32, with NaN for missing values, in tiles of any memory layout."""
        strips = max(1, TILE_CELLS // STRIP // self.row_count)
        width = len(columns) if whole_rows else min(len(columns), strips * STRIP)
        height = max(TILE_CELLS // width, _FEWEST_TILE_ROWS)
        for top in range(0, self.row_count, height):
            part = self.slice(top, top + height)
            for left in range(0, len(columns), width):
                values = part.gather(columns[left : left + width])
                yield Tile(slice(top, top + height), slice(left, left + width), values)

    def gather(self, columns: Names) -> Array:
        """The columns as one new float64 matrix."""
        values = np.empty((len(columns), self.row_count))
        for of_column, name in zip(values, columns, strict=True):
            try:
                of_column[:] = cells.numbers_of(self.column(name))
            except cells.UnreadableCell as cell:
                raise DataError(
                    f"Column {name!r} should hold numbers, but {self.place(cell.row)} has {cell.value!r}. "
                    "Correct or empty the cell."
                ) from None
        return values.T

    def stored_numbers(self, columns: Names) -> Iterable[Tile]:
        """As ``numbers``, except that whole numbers may keep their type."""
        return self.numbers(columns)

    def check_numbers(self, columns: Names, *, counts: bool = False, weights: Array | None = None) -> None:
        """Raise for the first cell that is infinite or, among counts, negative.

        Kernels only notice that something is wrong. This slower search then finds it.
        """
        faults = []
        for rows, positions, values in self._odd_cells(columns):
            is_bad = (np.abs(values, dtype=np.float64) > LARGEST) | (counts & (values < 0))
            if weights is not None:
                is_bad &= weights[rows] > 0
            if is_bad.any():
                first = is_bad.argmax()
                faults.append((int(rows[first]), int(positions[first]), float(values[first])))
        if not faults:
            return
        row, position, value = min(faults)
        found = f"Column {columns[position]!r} has {value:g} in {self.place(row)}."
        if np.isinf(value):
            raise DataError(f"{found} Infinity is not a missing value: correct or empty the cell.")
        if abs(value) > LARGEST:
            raise DataError(f"{found} Numbers past {LARGEST:g} are too large to compute with: rescale it.")
        raise DataError(f"Negative values in data cannot be counts. {found} Correct it, or use Gaussian().")

    def _odd_cells(self, columns: Names) -> Iterator[tuple[Array, Array, Array]]:
        """Rows, columns and values of the cells that are negative or huge, row by row."""
        for tile in self.numbers(columns):
            rows, positions = np.nonzero((tile.values < 0) | (tile.values > np.float64(LARGEST)))
            yield rows + tile.rows.start, positions + tile.columns.start, tile.values[rows, positions]

    # Categories

    def categories(self, columns: Names, room: int) -> Iterator[Coded]:
        """The columns in order. Whole numbers serve as codes if that takes no more than ``room`` levels."""
        for name in columns:
            column = self.column(name)
            if isinstance(column, np.ndarray) and (coded := as_codes(column[:, None], room)):
                yield coded
                continue
            codes, levels = cells.categories_of(column)
            if cells.holds_infinity(levels):
                self.check_numbers([name])
            yield Coded(codes.astype(np.int32, copy=False)[:, None], [levels])

    def row_categories(self, columns: Names) -> list[Any]:
        """The categories of a table that has one row, with None for a missing one."""
        coded = (cells.categories_of(self.column(name)) for name in columns)
        return [None if codes[0] < 0 else levels[codes[0]] for codes, levels in coded]
