"""Finding the cells that a row falls into, for each kind of ``Cells``."""

from collections.abc import Callable
from typing import Any

import numpy as np

from posteriori.encoding.calendar import DAY, CalendarBins
from posteriori.encoding.cells import Bins, Cells, Levels
from posteriori.encoding.grid import Grid
from posteriori.export.arithmetic.refusals import formula_for
from posteriori.export.arithmetic.values import Values
from posteriori.export.arithmetic.writer import Writer
from posteriori.runtime.records import Array


def find_cells(cells: Cells, writer: Writer, terms: Array | None = None) -> Values:
    """The row's cell within each of these terms, or of all."""
    terms = np.arange(len(cells.terms)) if terms is None else terms
    return formula_for(cells, CELL_FORMULAS, writer)(cells, terms, writer)


def tables_by_term(cells: Cells, terms: Array, entries: Array) -> list[Array]:
    """An array of shape (cells, ...) as ``look_up`` takes it: for each term, one of shape (..., cells)."""
    tables = np.moveaxis(entries, 0, -1)
    return [tables[..., cells.offsets[term] : cells.offsets[term + 1]] for term in terms]


def _bins(bins: Bins, terms: Array, writer: Writer) -> Values:
    numbers = writer.numbers([bins.columns[term] for term in terms])
    return writer.bins(numbers, [bins.edges_of(term) for term in terms])


def _levels(levels: Levels, terms: Array, writer: Writer) -> Values:
    return writer.categories(levels, terms)


def _calendar_bins(calendar: CalendarBins, terms: Array, writer: Writer) -> Values:
    shift, period, unit = map(float, calendar.cycle)
    days = writer.numbers([calendar.columns[term] for term in terms])
    seconds = ((days * float(DAY) + 0.5).floor() + shift).kept("seconds")
    into_cycle = seconds - (seconds / period).floor() * period
    position = (into_cycle / unit).floor().kept(f"{calendar.part}_part")
    return writer.bins(position, [calendar.bins.edges_of(term) for term in terms])


def _grid(grid: Grid, terms: Array, writer: Writer) -> Values:
    sides = [find_cells(side, writer) for side in (grid.bins, grid.levels) if side.columns]
    by_column = writer.concatenate(sides)
    first, second = grid.sides[terms].T
    return (by_column[first] * grid.shapes[terms, 1] + by_column[second]).kept("pair_cell")


CELL_FORMULAS: dict[type, Callable[[Any, Array, Writer], Values]] = {
    Bins: _bins,
    Levels: _levels,
    CalendarBins: _calendar_bins,
    Grid: _grid,
}
