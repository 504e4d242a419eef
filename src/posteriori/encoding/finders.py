"""Finding the cell of each category: one value at a time, a column at a time, or a matrix of codes at once."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from posteriori.data.fingerprint_table import FingerprintTable, numbered
from posteriori.data.fingerprints import MISSING_FINGERPRINT, number_fingerprints, string_fingerprints
from posteriori.data.parsing import cells, columns
from posteriori.encoding.aliases import MISSING_SPELLINGS, Level, Spellings, key, keys, twin_of
from posteriori.runtime.jit import inlined, kernel
from posteriori.runtime.records import Array, union

UNSEEN, MISSING, FIRST = 0, 1, 2  # the cells of one column: these two, then its levels or bins

_FEW_ROWS = 200  # for fewer, a look at each value is quicker than building a table
_MANY_ROWS = 5000  # enough to be worth loading one more kernel
_MANY_LEVELS = 1000  # from here on, fingerprints unite two lists faster than a dict does
_EXACT_WHOLE_NUMBERS = 2**53
_LARGEST_CODE = 2**31
_NOT_A_CODE = 2**40  # stands for any larger number, which might not fit an integer


class Finder(dict[Level | None, int]):
    """The cell of each value of one column, under any of its spellings. See ``aliases`` for the rules."""

    def __init__(self, spellings: Spellings) -> None:
        levels = spellings.levels
        super().__init__(zip(levels, range(FIRST, FIRST + len(levels)), strict=True))
        self[None] = MISSING
        self.spellings = spellings

    def __missing__(self, value: Level) -> int:
        text = value if isinstance(value, str) else twin_of(value)
        if not isinstance(text, str):
            return UNSEEN
        text = text.strip()
        if text in self:
            return self[text]
        position = self.spellings.by_key.get(key(text))
        if position is not None:
            return FIRST + position
        return MISSING if text in MISSING_SPELLINGS else UNSEEN


class ColumnFinder:
    """The cells of a whole column. What it needs for each sort of column is built on first use."""

    def __init__(self, levels: Sequence[Level]) -> None:
        self.levels = levels
        self.spellings = Spellings(levels)

    @cached_property
    def by_value(self) -> Finder:
        return Finder(self.spellings)

    @cached_property
    def _by_string(self) -> FingerprintTable:
        strings = {level: cell for cell, level in enumerate(self.levels, FIRST) if isinstance(level, str)}
        return _string_table(strings)

    @cached_property
    def _by_key(self) -> FingerprintTable:
        return _string_table({text: FIRST + position for text, position in self.spellings.by_key.items()})

    @cached_property
    def _by_number(self) -> FingerprintTable:
        found = {level: cell for cell, level in enumerate(self.levels, FIRST) if not isinstance(level, str)}
        if len(found) < len(self.levels):
            found = {
                number: FIRST + position for number, position in self.spellings.by_number.items()
            } | found
        fingerprints = number_fingerprints(np.array(list(found), np.float64))
        # A float would round these.
        for index, number in enumerate(found):
            if type(number) is int and _EXACT_WHOLE_NUMBERS < abs(number) < 2**64:
                fingerprints[index] = number_fingerprints(np.array([number % 2**64], np.uint64))[0]
        return _table(fingerprints, list(found.values()))

    @cached_property
    def _by_run(self) -> "RunFinder | None":
        return RunFinder.of([self.levels])

    def find(self, column: columns.Column, found: Array, term: int) -> bool:
        """Write the cells down ``found[:, term]``. Returns False if the column holds infinity."""
        is_long = len(column) > _FEW_ROWS
        if not is_long and isinstance(column, pa.DictionaryArray) and len(column) < len(column.dictionary):
            column = column.dictionary_decode()  # or one row would pay for looking up every category
        if columns.holds_arrow_strings(column):
            if is_long:
                self._find_strings(cells.whole(cells.plain(column)), found[:, term])
            else:
                found[:, term] = [self.by_value[value] for value in column.to_pylist()]
            return True
        if is_long and columns.holds_plain_numbers(column):
            if self._by_run is not None:
                return self._by_run.find(np.ascontiguousarray(column)[:, None], found, term, 0)
            self._by_number.find_into(number_fingerprints(column), UNSEEN, found[:, term])
            return not np.isinf(column).any()
        codes, values = columns.categories_as_written(column)
        cell_of_code = np.array([*map(self.by_value.__getitem__, values), MISSING], np.int32)
        if len(codes) > _MANY_ROWS:
            _write_cells(codes.astype(np.int32, copy=False), cell_of_code, found[:, term])
        else:
            found[:, term] = cell_of_code[codes]
        return not columns.holds_infinity(values)

    def _find_strings(self, strings: pa.Array, found: Array) -> None:
        """The steps of ``Finder``, each on just the rows that the one before left unseen."""
        if not self._by_string.find_into(string_fingerprints(strings), UNSEEN, found):
            return
        rows = np.flatnonzero(found == UNSEEN)
        strings = pc.utf8_trim_whitespace(strings.take(rows))
        as_trimmed, by_key = np.empty((2, len(rows)), found.dtype)
        self._by_string.find_into(string_fingerprints(strings), UNSEEN, as_trimmed)
        self._by_key.find_into(string_fingerprints(keys(strings)), UNSEEN, by_key)
        means_missing = pc.is_in(strings, pa.array(MISSING_SPELLINGS, strings.type)).to_numpy(False)
        choices = [as_trimmed != UNSEEN, by_key != UNSEEN, means_missing]
        found[rows] = np.select(choices, [as_trimmed, by_key, MISSING], UNSEEN)


@kernel
def _write_cells(codes: Array, cell_of_code: Array, found: Array) -> None:
    """In one pass, where NumPy would widen the codes, gather and then copy."""
    for row in range(len(codes)):
        found[row] = cell_of_code[codes[row]]


def _string_table(cell_of: Mapping[str, int]) -> FingerprintTable:
    strings = columns.strings_of(np.array(list(cell_of), object))
    return _table(string_fingerprints(strings), list(cell_of.values()))


def _table(fingerprints: Array, their_cells: list[int]) -> FingerprintTable:
    return FingerprintTable(np.append(fingerprints, MISSING_FINGERPRINT), np.array([*their_cells, MISSING]))


class RunFinder(NamedTuple):
    """The cells of columns whose levels are consecutive whole numbers, which is what encoders produce."""

    lowest: Array
    counts: Array

    @classmethod
    def of(cls, levels: Sequence[Sequence[Any]]) -> "RunFinder | None":
        """A finder for columns with these levels, or None unless those of every column are such a run."""
        if not all(map(_is_run, levels)):
            return None
        lowest = [run[0] if run else 0 for run in levels]
        return cls(np.array(lowest, np.int64), np.array([len(run) for run in levels], np.int64))

    def find(self, values: Array, found: Array, left: int, first: int) -> bool:
        """Write the cells of its columns from ``first`` on to ``found[:, left:]``. Returns False for infinity."""
        return _find_in_runs(values, self.lowest[first:], self.counts[first:], found, left)


def _is_run(levels: Sequence[Any]) -> bool:
    if isinstance(levels, range) or not levels:
        return True
    if type(levels[0]) not in (int, float) or not abs(levels[0]) < _LARGEST_CODE:
        return False
    lowest = int(levels[0])
    return list(levels) == list(range(lowest, lowest + len(levels)))


@inlined
def _cell_in_run(value: Any, lowest: int, count: int) -> Any:
    code = np.int64(value if abs(value) < _NOT_A_CODE else _NOT_A_CODE)
    # As an unsigned number, a code below the run is far above it, so one comparison tests both ends.
    is_level = (code == value) & (np.uint64(code - lowest) < np.uint64(count))
    otherwise = UNSEEN if value == value else MISSING
    return FIRST + code - lowest if is_level else otherwise


@kernel
def _find_in_runs(values: Array, lowest: Array, counts: Array, found: Array, left: int) -> bool:
    finite = True
    if values.shape[1] == 1:  # an inner loop of one step would take most of the time
        for row in range(len(values)):
            found[row, np.uint64(left)] = _cell_in_run(values[row, 0], lowest[0], counts[0])
            finite &= abs(values[row, 0]) != np.inf
        return finite
    for row in range(len(values)):
        for column in range(values.shape[1]):
            value = values[row, column]
            found[row, np.uint64(left + column)] = _cell_in_run(value, lowest[column], counts[column])
            finite &= abs(value) != np.inf
    return finite


def united_levels(first: Sequence[Level], second: Sequence[Level]) -> tuple[list[Level], Array]:
    """As ``union``, which is slow for very many strings."""
    both = [*first, *second]
    if len(second) < _MANY_LEVELS or set(map(type, both)) != {str}:
        levels, places = union(first, second)
        return list(levels), places
    strings = np.array(both, object)
    codes, first_rows = numbered(string_fingerprints(columns.strings_of(strings)))
    return strings[first_rows].tolist(), codes[len(first) :]
