"""The parser, for columns that are in memory."""

import datetime
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from posteriori.data.parsing import cells, columns, dates
from posteriori.data.parsing.columns import Column
from posteriori.data.parsing.conventions import Conventions, Overrides
from posteriori.data.parsing.inference import PROBE, SAMPLE_ROWS
from posteriori.data.parsing.parser import Parser, Place
from posteriori.runtime.errors import DataError
from posteriori.runtime.kinds import Kind
from posteriori.runtime.records import Name, Names

_AS_STORED = (Kind.EMPTY, Kind.OTHER)
_TYPED_CELLS = {
    Kind.NUMBER: {float, int, bool, np.float64, np.float32, np.int64, np.int32, np.bool_},
    Kind.BOOLEAN: {float, int, bool, np.bool_},
    Kind.DATE: {
        datetime.date,
        datetime.datetime,
        datetime.time,
        datetime.timedelta,
        pd.Timestamp,
        pd.Timedelta,
    },
}


class MemoryParser(Parser):
    """Columns that already have the right type are left as they are, and so cost nothing."""

    refusal = (
        "Column {name!r}, {place}: {cell!r} {problem}. "
        "A table in memory takes such options through Dataset(..., options=...)."
    )

    def __init__(
        self,
        names: Names,
        column: Callable[[Name], Column],
        overrides: Overrides,
        remembered: Conventions,
        is_from_pandas: bool,
    ) -> None:
        super().__init__(overrides, remembered)
        self.names = names
        self._column = column
        self._lost_words = remembered.lost_to_pandas if is_from_pandas else {}
        self._converted: dict[tuple[Name, Kind], Column] = {}  # since a fit may take several passes
        self._typed_objects: dict[Name, Column] = {}

    def at_hand(self, name: Name) -> Column:
        """Objects other than strings are given their own type here, once for all later uses."""
        column = self._column(name)
        if not columns.holds_objects(column):
            return column
        if name not in self._typed_objects:
            has_strings = str in map(type, columns.spread(column, PROBE))
            self._typed_objects[name] = column if has_strings else columns.as_arrow(column)
        return self._typed_objects[name]

    def scan(self, names: Names) -> Iterator[Mapping[Name, Column]]:
        whole_columns = {name: self.at_hand(name) for name in names}
        if any(len(column) > SAMPLE_ROWS for column in whole_columns.values()):
            yield whole_columns

    def converted(self, kinds: Mapping[Name, Kind], place: Place) -> dict[Name, Column]:
        """Those of the columns that are not yet of these kinds, converted."""
        changed = {}
        for name, kind in kinds.items():
            if kind is Kind.STRING and not self.known.missing and name not in self._lost_words:
                continue
            column = self._column(name)
            if kind is Kind.NUMBER and columns.holds_plain_numbers(column) and not self.known.missing:
                continue
            if (name, kind) not in self._converted:
                self._converted[name, kind] = self._convert(name, column, kind, place)
            if self._converted[name, kind] is not column:
                changed[name] = self._converted[name, kind]
        return changed

    def _convert(self, name: Name, column: Column, kind: Kind, place: Place) -> Column:
        if kind in _AS_STORED or not len(column):
            return column
        if kind is Kind.STRING:
            return self._strings(name, column)
        if columns.holds_objects(column):
            column = columns.as_arrow(self.at_hand(name))
        stored = columns.kind_of(column)
        if (kind, stored) == (Kind.BOOLEAN, Kind.STRING):
            with suppress(DataError):
                return self.typed(name, columns.as_arrow(column), kind, place)
            return column  # in which any other word is a category that was never seen
        if stored is Kind.STRING:
            return self.typed(name, columns.as_arrow(column), kind, place)
        if (kind, stored) == (Kind.DATE, Kind.NUMBER):
            return _dates_from_numbers(name, self.without_missing_numbers(column))
        if stored is Kind.DATE and kind is not Kind.DATE and not columns.is_empty(column):
            raise _exchanged(name, "dates", "numbers")
        return self.without_missing_numbers(column) if stored is Kind.NUMBER else column

    def _strings(self, name: Name, column: Column) -> Column:
        stored = columns.kind_of(column)
        if stored is Kind.NUMBER and not columns.is_empty(column):
            return self.without_missing_numbers(column)
        if stored in (Kind.BOOLEAN, Kind.DATE, Kind.OTHER):
            return column
        text = columns.strings_of(column)
        lost_word = self._lost_words.get(name)
        # If the word is there, pandas was told to keep it, and the missing values are real.
        if lost_word and text.null_count and not pc.any(pc.equal(text, lost_word)).as_py():
            text = text.fill_null(lost_word)
        if self.known.missing:
            text = cells.trimmed(text, self.missing_marks)
        return text.dictionary_encode() if columns.is_declared_categorical(column) else text


def _dates_from_numbers(name: Name, column: Column) -> Column:
    """Whole numbers may be dates such as 19500103. Floats may also be days, as the model itself gives them."""
    amounts = cells.plain(columns.as_arrow(column))
    values = columns.numbers_of(amounts)
    if not (values < 10_000_000).any() and not (values % 1 > 0).any():
        digits = pa.array(values, from_pandas=True).cast(pa.int64(), safe=False).cast(pa.string())
        moments = dates.read(digits, day_first=True)
        if moments.null_count == digits.null_count:
            return moments
    if pa.types.is_floating(amounts.type):
        return column
    raise _exchanged(name, "numbers", "dates")


def _exchanged(name: Name, given: str, fitted: str) -> DataError:
    """Days, seconds and nanoseconds all pass for numbers, so neither kind can stand for the other."""
    return DataError(f"Column {name!r} holds {given}, but the model was fitted on {fitted}. Convert it.")


def plain_row(
    row: list[object], names: Names, kinds: Mapping[Name, Kind], conventions: Conventions
) -> list[object] | None:
    """One row as these kinds, without the cost of a parser: the same list if no cell has to change.

    Returns None if a cell is written in any way but the plainest, and so needs the parser.
    """
    parsed = row
    for position, kind in enumerate(map(kinds.get, names)):
        cell = row[position]
        if kind not in _TYPED_CELLS or cell is None or type(cell) in _TYPED_CELLS[kind]:
            continue
        if parsed is row:
            parsed = row.copy()
        try:
            parsed[position] = _plain_cell(cell, kind, conventions.decimal.get(names[position]))
        except ValueError:
            return None
    return parsed


def _plain_cell(cell: object, kind: Kind, decimal: str | None) -> object:
    if not isinstance(cell, str):
        if pd.isna(cell) is True:
            return None
    elif not cell:
        return None
    elif kind is Kind.DATE:
        return datetime.datetime.fromisoformat(cell)
    elif kind is Kind.NUMBER and "_" not in cell and (decimal != "," or "." not in cell):
        return float(cell)
    raise ValueError
