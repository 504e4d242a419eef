"""Sorting each value of some columns into one of a fixed set of cells."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Annotated, Any, NamedTuple, Self

import numpy as np

from posteriori.data.parsing.columns import categories_of, spread_rows, take
from posteriori.data.sources.matrix import Matrix
from posteriori.data.sources.table import LARGEST, Table
from posteriori.encoding.finders import FIRST, MISSING, UNSEEN, ColumnFinder, RunFinder, united_levels
from posteriori.runtime.jit import inlined, kernel
from posteriori.runtime.lanes import prefetch
from posteriori.runtime.records import Array, Name, Names, Record, checked_end, offsets_of, union

__all__ = ["FIRST", "MISSING", "UNSEEN", "Bins", "Cells", "Levels", "Unseen", "edges_up_to"]

Places = Array | slice
_ALL = slice(None)
_NOTED_ROWS = 250  # of a batch, which is enough to tell a large share of unseen values
_NOTED_SHARE = 0.2
_NOTED_EXAMPLES = 8
_IN_STEP = 64  # searches that go side by side, so that none waits for its own loads


class Cells(Record):
    """Each term owns a run of cells, and each row falls into one cell of every term."""

    columns: Names

    @property
    def terms(self) -> Sequence[tuple[Name, ...]]:
        return [(name,) for name in self.columns]

    @property
    def widths(self) -> Array:
        """The number of cells of each term."""
        raise NotImplementedError

    @cached_property
    def offsets(self) -> Array:
        return offsets_of(self.widths)

    def codes(self, table: Table) -> Array:
        """The cell of each row within each term, as int32 of shape (rows, terms)."""
        raise NotImplementedError

    def quiet_codes(self, table: Table) -> Array:
        """As ``codes``, without any warning about the values."""
        return self.codes(table)

    def labels(self, term: int) -> list[Any]:
        """What the cells of a one-column term stand for, from ``FIRST`` on."""
        raise NotImplementedError

    def span(self, term: int) -> slice:
        """Where those cells lie among all."""
        return slice(self.offsets[term] + FIRST, self.offsets[term + 1])

    def united(self, other: Self) -> tuple[Self, Places, Places]:
        """The cells of both, and where those of each side stand among them."""
        return self, _ALL, _ALL


class Levels(Cells):
    """The categories of some columns. They are matched by value, never by code.

    A column that has every whole number from 0 on may hold a ``range``, which costs nothing however long it is.
    """

    levels: Sequence[Sequence[Any]]

    @cached_property
    def widths(self) -> Array:
        return np.array([len(levels) + FIRST for levels in self.levels], np.int64)

    def labels(self, term: int) -> list[Any]:
        return list(self.levels[term])

    def sizes(self) -> Mapping[str, int]:
        if len(self.levels) != len(self.columns):
            raise ValueError("levels do not match columns")
        if any(isinstance(levels, range) and (levels.start, levels.step) != (0, 1) for levels in self.levels):
            raise ValueError("codes do not start from 0")
        return {}

    def united(self, other: "Levels") -> tuple["Levels", Places, Places]:
        if self.columns == other.columns and self.levels == other.levels:
            return self, _ALL, _ALL
        columns, terms = union(self.columns, other.columns)
        levels = [*self.levels, *[range(0)] * (len(columns) - len(self.columns))]
        rearranged = {}  # for each of the other's terms whose levels move, where they go
        for other_term, (term, theirs) in enumerate(zip(terms.tolist(), other.levels, strict=True)):
            if isinstance(theirs, range) and isinstance(levels[term], range):
                levels[term] = max(levels[term], theirs, key=len)
            elif theirs != levels[term]:
                levels[term], rearranged[other_term] = united_levels(levels[term], theirs)
        cells = Levels(columns, levels)
        places = _moved(other, cells.offsets[terms])
        for other_term, positions in rearranged.items():
            places[other.span(other_term)] = cells.offsets[terms[other_term]] + FIRST + positions
        return cells, _moved(self, cells.offsets[: len(self.columns)]), places

    @cached_property
    def finders(self) -> list[ColumnFinder]:
        return [ColumnFinder(levels) for levels in self.levels]

    @cached_property
    def _run_finder(self) -> RunFinder | None:
        return RunFinder.of(self.levels)

    def codes(self, table: Table) -> Array:
        cells = self.quiet_codes(table)
        if table.unseen_notes is not None and len(cells):
            table.unseen_notes.append(self._unseen(table, cells))
        return cells

    def _unseen(self, table: Table, cells: Array) -> "Unseen":
        rows = spread_rows(len(cells), _NOTED_ROWS)
        some = cells[rows]
        known, unseen = (some != MISSING).sum(axis=0), (some == UNSEEN).sum(axis=0)
        examples = {}
        for term in np.flatnonzero(unseen > _NOTED_SHARE * known).tolist():
            first_rows = rows[some[:, term] == UNSEEN][:_NOTED_EXAMPLES]
            _, examples[term] = categories_of(take(table.column(self.columns[term]), first_rows))
        scale = len(cells) / len(rows)
        return Unseen(self, len(cells), scale * known, scale * unseen, examples)

    def quiet_codes(self, table: Table) -> Array:
        """For levels that are only some of those that training had, so that an unseen value means nothing amiss."""
        cells = np.empty((len(table), len(self.columns)), np.int32)
        if table.is_numeric:
            for rows, strip, values in table.stored_numbers(self.columns):
                if not self._find_numbers(values, cells[rows], strip.start):
                    table.check_numbers(self.columns)
        elif table.row_count == 1 and isinstance(table, Matrix):
            row = table.row_categories(self.columns)
            if np.inf in row or -np.inf in row:
                pairs = zip(self.columns, row, strict=True)
                table.check_numbers([name for name, value in pairs if value in (np.inf, -np.inf)])
            cells[0] = [finder.by_value[value] for finder, value in zip(self.finders, row, strict=True)]
        else:
            for term, (name, finder) in enumerate(zip(self.columns, self.finders, strict=True)):
                if not finder.find(table.column(name), cells, term):
                    table.check_numbers([name])
        return cells

    def _find_numbers(self, values: Array, cells: Array, left: int) -> bool:
        if self._run_finder is not None:
            return self._run_finder.find(values, cells, left, left)
        return all(self.finders[term].find(column, cells, term) for term, column in enumerate(values.T, left))


class Unseen(NamedTuple):
    """For each column of some levels, about how many of a batch's rows have a value, and one that is not a level."""

    levels: Levels
    row_count: int
    known: Array
    unseen: Array
    examples: dict[int, list[Any]]  # by term, where they are common


def _moved(cells: Cells, starts: Array) -> Array:
    """The place of each cell when the run of each term starts elsewhere."""
    return np.arange(cells.offsets[-1]) + np.repeat(starts - cells.offsets[:-1], cells.widths)


class Bins(Cells):
    """Ranges of numeric columns. A value equal to an edge falls in the range above it."""

    edges: Annotated[Array, "edges"]
    edge_offsets: Array

    @classmethod
    def of(cls, columns: Names, edges: Sequence[Array]) -> "Bins":
        return cls(columns, np.concatenate([np.empty(0), *edges]), offsets_of(list(map(len, edges))))

    def sizes(self) -> Mapping[str, int]:
        return {"edges": checked_end(self.edge_offsets, len(self.columns))}

    @cached_property
    def widths(self) -> Array:
        return np.diff(self.edge_offsets) + 1 + FIRST

    def edges_of(self, term: int) -> Array:
        return self.edges[self.edge_offsets[term] : self.edge_offsets[term + 1]]

    def united(self, other: "Bins") -> tuple["Bins", Places, Places]:
        """A column that both have must have the same edges in both."""
        if self.columns == other.columns:
            return self, _ALL, _ALL
        columns, terms = union(self.columns, other.columns)
        edges = {
            name: side.edges_of(term) for side in (self, other) for term, name in enumerate(side.columns)
        }
        bins = Bins.of(columns, [edges[name] for name in columns])
        return bins, slice(self.offsets[-1]), _moved(other, bins.offsets[terms])

    def cells_of(self, term: int, values: Array) -> Array:
        """The cells, among those of all terms, of some known values of one column."""
        return self.offsets[term] + FIRST + np.searchsorted(self.edges_of(term), values, "right")

    def labels(self, term: int) -> list[Any]:
        edges = [f"{edge:.6g}" for edge in self.edges_of(term)]
        if not edges:
            return ["any"]
        inner = [f"{low} to {high}" for low, high in pairwise(edges)]
        return [f"under {edges[0]}", *inner, f"{edges[-1]} and over"]

    def codes(self, table: Table) -> Array:
        cells = np.empty((len(table), len(self.columns)), np.int32)
        for rows, strip, values in table.numbers(self.columns):
            if not _bin(values, self.edges, self.edge_offsets[strip.start :], cells[rows], strip.start):
                table.check_numbers(self.columns)
        return cells


@inlined
def edges_up_to(edges: Array, first: int, count: int, value: float) -> int:
    """How many of the sorted ``edges[first : first + count]`` are at most ``value``, without branching."""
    low = first
    while count > 1:
        half = count >> 1
        low += half * (edges[np.uint64(low + half - 1)] <= value)
        count -= half
    return low - first + (count > 0 and edges[np.uint64(low)] <= value)


@kernel
def _bin(values: Array, edges: Array, offsets: Array, cells: Array, left: int) -> bool:
    """The search of ``edges_up_to``, for many rows at once. Returns False if a value is too large."""
    sound = True
    numbers, low = np.empty(_IN_STEP), np.empty(_IN_STEP, np.uint64)
    for top in range(0, len(values), _IN_STEP):
        height = min(_IN_STEP, len(values) - top)
        for column in range(values.shape[1]):
            first, count = offsets[column], offsets[column + 1] - offsets[column] + 1
            for row in range(height):
                prefetch(values, top + row + _IN_STEP, column)
                numbers[row], low[row] = values[np.uint64(top + row), column], first
            while count > 1:
                half = np.uint64(count >> 1)
                for row in range(height):
                    is_above = edges[low[row] + half - np.uint64(1)] <= numbers[row]
                    low[row] += half & -np.uint64(is_above)  # a mask, since a branch would be mispredicted
                count -= count >> 1
            for row in range(height):
                sound &= not abs(numbers[row]) > LARGEST
                cell = FIRST + np.int64(low[row]) - first
                cells[np.uint64(top + row), np.uint64(left + column)] = (
                    MISSING if np.isnan(numbers[row]) else cell
                )
    return sound
