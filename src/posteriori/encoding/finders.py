"""Finding the cell of each category: one value at a time, a column at a time, or a matrix of codes at once."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from posteriori.data.fingerprint_table import FingerprintTable, numbered
from posteriori.data.fingerprints import MISSING_FINGERPRINT, number_fingerprints, string_fingerprints
from posteriori.data.parsing import columns as cells
from posteriori.encoding.aliases import aliases_of, spaces_matter, twin_of
from posteriori.runtime.jit import inlined, kernel
from posteriori.runtime.records import Array, union

UNSEEN, MISSING, FIRST = 0, 1, 2  # the cells of one column: these two, then its levels or bins
_FEW_ROWS = 200  # for fewer, a look at each value is quicker than building a table


class Finder(dict[Any, int]):
    """The cell of each value of one column, under any of its spellings."""

    def __init__(self, levels: Sequence[Any]) -> None:
        super().__init__(zip(levels, range(FIRST, FIRST + len(levels)), strict=True))
        self[None], self.levels = MISSING, levels

    @cached_property
    def aliases(self) -> dict[Any, int]:
        return aliases_of(self.levels)

    @cached_property
    def trims(self) -> bool:
        return not spaces_matter(self.levels)

    def __missing__(self, value: Any) -> int:
        if value in self.aliases:
            return FIRST + self.aliases[value]
        if isinstance(value, str) and value != value.strip(" ") and self.trims:
            return self[value.strip(" ") or None]
        return UNSEEN if (twin := twin_of(value)) is None else self.get(twin, UNSEEN)


class ColumnFinder:
    """The cells of a whole column. What it needs for each sort of column is built on first use."""

    def __init__(self, levels: Sequence[Any]) -> None:
        self.levels = levels

    @cached_property
    def by_value(self) -> Finder:
        return Finder(self.levels)

    @cached_property
    def _by_string(self) -> FingerprintTable:
        spellings, own = _with_twins(self.levels, str)
        return _table(string_fingerprints(cells.strings_of(np.array(spellings, object))), own)

    @cached_property
    def _by_number(self) -> FingerprintTable:
        numbers, own = _with_twins(self.levels, float)
        prints = number_fingerprints(np.array(numbers, np.float64))
        if large := [
            at for at, number in enumerate(numbers) if type(number) is int and 2**53 < abs(number) < 2**64
        ]:
            prints[large] = number_fingerprints(np.array([numbers[at] % 2**64 for at in large], np.uint64))
        return _table(prints, own)

    @cached_property
    def _trims(self) -> bool:
        return not spaces_matter(self.levels)

    @cached_property
    def _by_run(self) -> "RunFinder | None":
        return RunFinder.of([self.levels])

    def find(self, column: cells.Column, found: Array, term: int) -> bool:
        """Write the cells down ``found[:, term]``. Returns False if the column holds infinity."""
        if len(column) > _FEW_ROWS:
            if cells.holds_arrow_strings(column):
                self._find_strings(cells.flat_strings(column), found, term)
                return True
            if cells.holds_plain_numbers(column):
                if self._by_run is not None:
                    return self._by_run.find(np.ascontiguousarray(column)[:, None], found, term, 0)
                self._by_number.find_into(number_fingerprints(column), UNSEEN, found[:, term])
                return not np.isinf(column).any()
        elif cells.holds_arrow_strings(column):
            found[:, term] = [self.by_value[value or None] for value in column.to_pylist()]
            return True
        codes, values = cells.categories_of(column)
        found[:, term] = np.array([*map(self.by_value.__getitem__, values), MISSING], np.int32)[codes]
        return not cells.holds_infinity(values)

    def _find_strings(self, strings: pa.Array, found: Array, term: int) -> None:
        if self._by_string.find_into(string_fingerprints(strings), UNSEEN, found[:, term]) and self._trims:
            rows = np.flatnonzero(found[:, term] == UNSEEN)
            again = np.empty(len(rows), found.dtype)
            self._by_string.find_into(
                string_fingerprints(pc.utf8_trim(strings.take(rows), " ")), UNSEEN, again
            )
            found[rows, term] = again


def _table(prints: Array, own: list[int]) -> FingerprintTable:
    return FingerprintTable(np.append(prints, MISSING_FINGERPRINT), np.array([*own, MISSING]))


def _with_twins(levels: Sequence[Any], sort: type) -> tuple[Sequence[Any], list[int]]:
    """The levels as strings or as numbers, and their cells. Twins come first, so that true levels overrule them."""
    cell_numbers, wants_strings = range(FIRST, FIRST + len(levels)), sort is str
    aliases = [(alias, FIRST + at) for alias, at in aliases_of(levels).items()]
    if not aliases and all((kind is str) == wants_strings for kind in set(map(type, levels))):
        return levels, list(cell_numbers)
    pairs = list(zip(levels, cell_numbers, strict=True))
    twins = [(twin_of(level), cell) for level, cell in pairs if isinstance(level, str) != wants_strings]
    known = [
        pair
        for pair in aliases + twins + pairs
        if pair[0] is not None and isinstance(pair[0], str) == wants_strings
    ]
    return [level for level, _ in known], [cell for _, cell in known]


class RunFinder(NamedTuple):
    """The cells of columns whose levels are consecutive whole numbers, which is what encoders produce."""

    lowest: Array
    counts: Array

    @classmethod
    def of(cls, levels: Sequence[Sequence[Any]]) -> "RunFinder | None":
        lowest = [own[0] if own else 0 for own in levels]
        if not all(map(_is_run, levels, lowest)):
            return None
        return cls(np.array(lowest, np.int64), np.array(list(map(len, levels)), np.int64))

    def find(self, values: Array, found: Array, left: int, first: int) -> bool:
        """Write the cells of its columns from ``first`` on to ``found[:, left:]``. Returns False for infinity."""
        return _find_in_runs(values, self.lowest[first:], self.counts[first:], found, left)


def _is_run(levels: Sequence[Any], lowest: Any) -> bool:
    if isinstance(levels, range):
        return True
    is_code = type(lowest) in (int, float) and abs(lowest) < 2**31
    return is_code and list(levels) == list(range(int(lowest), int(lowest) + len(levels)))


@inlined
def _cell_in_run(value: Any, lowest: int, count: int) -> Any:
    code = np.int64(value if abs(value) < 2**40 else 2**40)
    is_level = (code == value) & (np.uint64(code - lowest) < np.uint64(count))
    return FIRST + code - lowest if is_level else UNSEEN if value == value else MISSING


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
            found[row, np.uint64(left + column)] = _cell_in_run(
                values[row, column], lowest[column], counts[column]
            )
            finite &= abs(values[row, column]) != np.inf
    return finite


def united_levels(first: Sequence[Any], second: Sequence[Any]) -> tuple[list[Any], Array]:
    """As ``union``, which is slow for very many strings."""
    both = [*first, *second]
    if len(second) < 1000 or set(map(type, both)) != {str}:
        levels, places = union(first, second)
        return list(levels), places
    strings = np.array(both, object)
    codes, first_rows = numbered(string_fingerprints(cells.strings_of(strings)))
    return strings[first_rows].tolist(), codes[len(first) :]
