"""Sorting each value of some columns into one of a fixed set of cells."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Annotated, Any, Self

import numpy as np

from posteriori.data.matrix import SMALL_CODES
from posteriori.data.table import LARGEST, Table
from posteriori.runtime.jit import inlined, kernel
from posteriori.runtime.records import Array, Name, Names, Record, checked_end, offsets_of, union

UNSEEN, BLANK, FIRST = 0, 1, 2  # the cells of one column: these two, then its levels or bins
Places = Array | slice
_ALL = slice(None)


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
    """The categories of some columns. They are matched by value, never by code."""

    levels: Sequence[Sequence[Any]]

    @cached_property
    def widths(self) -> Array:
        return np.array([len(levels) + FIRST for levels in self.levels], np.int64)

    def labels(self, term: int) -> list[Any]:
        return list(self.levels[term])

    def sizes(self) -> Mapping[str, int]:
        if len(self.levels) != len(self.columns):
            raise ValueError("levels do not match columns")
        return {}

    def united(self, other: "Levels") -> tuple["Levels", Places, Places]:
        if self.columns == other.columns and self.levels == other.levels:
            return self, _ALL, _ALL
        columns, terms = union(self.columns, other.columns)
        levels = [*self.levels, *[[]] * (len(columns) - len(self.columns))]
        places = []
        for term, theirs in zip(terms, other.levels, strict=True):
            united, own = union(levels[term], theirs)
            levels[term] = list(united)
            places.append(np.concatenate([np.arange(FIRST), own + FIRST]))
        cells = Levels(columns, levels)
        theirs = np.concatenate(places) + np.repeat(cells.offsets[terms], other.widths)
        return cells, _moved(self, cells.offsets[: len(self.columns)]), theirs

    @cached_property
    def _finders(self) -> list["_Finder"]:
        return [_Finder(levels) for levels in self.levels]

    @cached_property
    def _small_codes(self) -> Array:
        """The cell of each small whole number in each column, after that of a blank."""
        cells = np.zeros((len(self.columns), SMALL_CODES + 1), np.int32)
        cells[:, 0] = BLANK
        for own, levels in zip(cells, self.levels, strict=True):
            for cell, level in enumerate(levels, FIRST):
                if (number := _as_number(level)) is not None and number in range(SMALL_CODES):
                    own[int(number) + 1] = cell
        return cells

    def codes(self, table: Table) -> Array:
        cells = np.empty((len(table), len(self.columns)), np.int32)
        if (row := table.only_row(self.columns)) is not None:
            cells[0] = [finder[value] for finder, value in zip(self._finders, row, strict=True)]
            return cells
        for strip, codes, values in table.categories(self.columns):
            if isinstance(values, range):
                translation = self._small_codes[strip]
            else:
                translation = np.array(
                    [[BLANK, *map(self._finders[strip.start].__getitem__, values)]], np.int32
                )
            _translate(codes, translation, cells, strip.start)
        return cells


def _moved(cells: Cells, starts: Array) -> Array:
    """The place of each cell when the run of each term starts elsewhere."""
    return np.arange(cells.offsets[-1]) + np.repeat(starts - cells.offsets[:-1], cells.widths)


class _Finder(dict[Any, int]):
    """The cell of each value of one column. The number 7 and the text "7" find each other."""

    def __init__(self, levels: Sequence[Any]) -> None:
        super().__init__(zip(levels, range(FIRST, FIRST + len(levels)), strict=True))
        self[None] = BLANK

    def __missing__(self, value: Any) -> int:
        number = _as_number(value)
        if number is None:
            return UNSEEN
        return self.get(number if isinstance(value, str) else f"{number:.15g}", UNSEEN)


def _as_number(value: Any) -> float | None:
    """The number that a value is, or is the plain spelling of."""
    if not isinstance(value, str):
        return value
    try:
        return float(value) if f"{float(value):.15g}" == value else None
    except ValueError:
        return None


@kernel
def _translate(codes: Array, translation: Array, cells: Array, left: int) -> None:
    for row in range(codes.shape[0]):
        for column in range(codes.shape[1]):
            code = codes[row, column]
            cells[row, np.uint64(left + column)] = translation[
                column, np.uint64(code + 1 if code >= 0 else 0)
            ]


class Bins(Cells):
    """Ranges of numeric columns. A value equal to an edge falls in the range above it."""

    edges: Annotated[Array, "edges"]
    edge_offsets: Array

    @classmethod
    def of(cls, columns: Names, edges: Sequence[Array]) -> "Bins":
        return cls(columns, np.concatenate([np.empty(0), *edges]), offsets_of([len(own) for own in edges]))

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
        edges = {name: side.edges_of(at) for side in (self, other) for at, name in enumerate(side.columns)}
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
    sound = True
    for top in range(0, len(values), 256):
        for column in range(values.shape[1]):
            first, count = offsets[column], offsets[column + 1] - offsets[column]
            for row in range(top, min(top + 256, len(values))):
                value = values[np.uint64(row), column]
                sound &= not abs(value) > LARGEST
                cell = FIRST + edges_up_to(edges, first, count, value)
                cells[np.uint64(row), np.uint64(left + column)] = cell if value == value else BLANK
    return sound
