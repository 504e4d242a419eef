"""Finding the cell of each category: one value at a time, a column at a time, or a matrix of codes at once."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from posteriori.data import columns as cells
from posteriori.data.fingerprints import BLANK_PRINT, PrintTable, number_prints, string_prints
from posteriori.runtime.jit import kernel
from posteriori.runtime.lanes import prefetch
from posteriori.runtime.records import Array, offsets_of

UNSEEN, BLANK, FIRST = 0, 1, 2  # the cells of one column: these two, then its levels or bins
_FEW_ROWS = 200  # for fewer, a look at each distinct value is quicker than building a table


class Finder(dict[Any, int]):
    """The cell of each value of one column. The number 7 and the text "7" find each other."""

    def __init__(self, levels: Sequence[Any]) -> None:
        super().__init__(zip(levels, range(FIRST, FIRST + len(levels)), strict=True))
        self[None] = BLANK

    def __missing__(self, value: Any) -> int:
        return UNSEEN if (twin := _twin(value)) is None else self.get(twin, UNSEEN)


class ColumnFinder:
    """The cells of a whole column. What it needs for each sort of column is built on first use."""

    def __init__(self, levels: Sequence[Any]) -> None:
        self.levels = levels

    @cached_property
    def by_value(self) -> Finder:
        return Finder(self.levels)

    @cached_property
    def _by_string(self) -> PrintTable:
        spellings, own = _with_twins(self.levels, str)
        return _table(string_prints(cells.strings_of(np.array(spellings, object))), own)

    @cached_property
    def _by_number(self) -> PrintTable:
        numbers, own = _with_twins(self.levels, float)
        prints = number_prints(np.array(numbers, np.float64))
        if large := [
            at for at, number in enumerate(numbers) if type(number) is int and 2**53 < abs(number) < 2**64
        ]:
            prints[large] = number_prints(np.array([numbers[at] % 2**64 for at in large], np.uint64))
        return _table(prints, own)

    @cached_property
    def _by_code(self) -> "CodeFinder | None":
        return CodeFinder.of([self.levels])

    def find(self, column: cells.Column, found: Array, term: int) -> bool:
        """Write the cells down ``found[:, term]``. Returns False if the column holds infinity."""
        if len(column) > _FEW_ROWS:
            if cells.holds_arrow_strings(column):
                self._by_string.look_up(string_prints(cells.flat_strings(column)), UNSEEN, found, term)
                return True
            if cells.holds_plain_numbers(column):
                if self._by_code is not None:
                    return self._by_code.find(np.ascontiguousarray(column)[:, None], found, term, 0)
                self._by_number.look_up(number_prints(column), UNSEEN, found, term)
                return not np.isinf(column).any()
        codes, values = cells.categories_of(column)
        found[:, term] = np.array([*map(self.by_value.__getitem__, values), BLANK], np.int32)[codes]
        return not cells.holds_infinity(values)


def _table(prints: Array, own: list[int]) -> PrintTable:
    return PrintTable(np.append(prints, BLANK_PRINT), np.array([*own, BLANK]))


def _with_twins(levels: Sequence[Any], sort: type) -> tuple[Sequence[Any], list[int]]:
    """The levels as strings or as numbers, and their cells. Twins come first, so that true levels overrule them."""
    cell_numbers, wants_strings = range(FIRST, FIRST + len(levels)), sort is str
    if all((kind is str) == wants_strings for kind in set(map(type, levels))):
        return levels, list(cell_numbers)
    pairs = list(zip(levels, cell_numbers, strict=True))
    twins = [(_twin(level), cell) for level, cell in pairs if isinstance(level, str) != wants_strings]
    known = [
        pair for pair in twins + pairs if pair[0] is not None and isinstance(pair[0], str) == wants_strings
    ]
    return [level for level, _ in known], [cell for _, cell in known]


def _twin(value: Any) -> Any:
    """The plain spelling of a number, or the number that a string plainly spells. None if there is no such thing."""
    try:
        spelling = f"{float(value):.15g}"
    except (ValueError, OverflowError):
        return None
    if isinstance(value, str):
        return float(value) if spelling == value and np.isfinite(float(value)) else None
    return spelling if float(spelling) == value else None


class CodeFinder:
    """The cells of columns whose levels are all small whole numbers, which is what encoders produce."""

    def __init__(self, tables: list[Array]) -> None:
        self.offsets = offsets_of([len(table) for table in tables])
        self.cells = np.concatenate(tables, dtype=np.int32)

    @classmethod
    def of(cls, levels: Sequence[Sequence[Any]]) -> "CodeFinder | None":
        tables = []
        for own in levels:
            codes = np.arange(len(own)) if own == range(len(own)) else _as_codes(own)
            if codes is None:
                return None
            # The cell of each code, then of anything else.
            tables.append(table := np.full(codes.max(initial=-1) + 2, UNSEEN, np.int32))
            table[codes] = np.arange(FIRST, FIRST + len(codes))
        return cls(tables)

    def find(self, values: Array, found: Array, left: int, first: int) -> bool:
        """Write the cells of its columns from ``first`` on to ``found[:, left:]``. Returns False for infinity."""
        return _find_codes(values, self.offsets[first:], self.cells, found, left)


def _as_codes(levels: Sequence[Any]) -> Array | None:
    if not set(map(type, levels)) <= {int, float, bool}:
        return None
    numbers = np.array(levels, np.float64)
    is_code = (numbers >= 0) & (numbers < 256 + 16 * len(numbers)) & (numbers == np.floor(numbers))
    return numbers.astype(np.int64) if is_code.all() else None


@kernel
def _find_codes(values: Array, offsets: Array, cells: Array, found: Array, left: int) -> bool:
    finite = True
    for top in range(0, len(values), 128):
        for column in range(values.shape[1]):
            first, count = np.uint64(offsets[column]), np.uint64(offsets[column + 1] - offsets[column] - 1)
            for row in range(np.uint64(top), np.uint64(min(top + 128, len(values)))):
                prefetch(values, row + np.uint64(128), column)
                value = values[row, column]
                code = np.int64(value if abs(value) < 2**31 else -1)
                cell = cells[first + min(np.uint64(code if code == value else -1), count)]
                found[row, np.uint64(left + column)] = cell if value == value else BLANK
                finite &= abs(value) != np.inf
    return finite
