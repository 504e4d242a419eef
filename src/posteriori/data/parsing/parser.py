"""The one parser: it decides what each column of a table holds, and converts its cells, whatever their source."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property, partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from posteriori.data.parsing import cells, columns, dates, durations, inference, numbers, problems
from posteriori.data.parsing.columns import Column
from posteriori.data.parsing.conventions import Conventions, Overrides
from posteriori.data.parsing.inference import SAMPLE_ROWS, Guess
from posteriori.data.parsing.problems import Problem
from posteriori.runtime.errors import DataError
from posteriori.runtime.kinds import Kind
from posteriori.runtime.records import Name, Names

Place = Callable[[int], str]  # from a row to words such as "loans.csv, line 1042"
Refuse = Callable[[pa.Array, Problem], None]

_NO_STRINGS = pa.array([], pa.string())
_YEAR_ROWS = 1000  # enough to find the middle of the years
_GLANCE = 64  # cells of each other column that may show the table's decimal mark


class Parser(ABC):
    """Reads the columns of one table. A subclass says where the cells come from.

    A convention, such as the decimal mark, is the first of these that there is: what the user gives, what the
    column's own cells prove, what the model remembers, and what the other columns show.
    """

    names: Names
    points_may_group = False  # whether 1.234 could be a thousand or more
    refusal = "{place}, column {name!r}: {cell!r} {problem}."

    def __init__(self, overrides: Overrides, remembered: Conventions) -> None:
        self.overrides = overrides
        self.known = remembered.extended(Conventions(overrides.missing)) if overrides.missing else remembered
        self.missing_marks: tuple[str, ...] = ("", *self.known.missing)
        self.may_be_codes: set[Name] = set()  # see Guess
        self.decimal: dict[Name, str | None] = {}
        self.day_first: dict[Name, bool | None] = {}
        self.first_year: dict[Name, int | None] = {}

    @abstractmethod
    def at_hand(self, name: Name) -> Column:
        """The cells of a column that can be had without a pass, as they are stored."""

    def sample(self, name: Name) -> Column:
        return columns.spread(self.at_hand(name), SAMPLE_ROWS)

    @abstractmethod
    def scan(self, names: Names) -> Iterator[Mapping[Name, Column]]:
        """All the cells of some columns, a batch at a time."""

    def _look(self, names: Names, is_settled_by: Callable[[Name, Column], bool]) -> None:
        """Show each column's sample to ``is_settled_by`` and then, for those still open, as much as it takes."""
        names = [name for name in names if not is_settled_by(name, self.sample(name))]
        for batch in self.scan(names) if names else ():
            names = [name for name in names if not is_settled_by(name, batch[name])]
            if not names:
                break

    def _values(self, column: Column) -> pa.Array:
        """The cells that are strings and spell something."""
        if not columns.holds_objects(column) and columns.kind_of(column) is not Kind.STRING:
            return _NO_STRINGS
        column = columns.as_arrow(column)
        if cells.kind_of(column.type) is not Kind.STRING:
            return _NO_STRINGS
        text = cells.trimmed(column, (*self.missing_marks, *cells.MISSING_MARKS))
        return cells.plain(text).drop_null()

    # What the columns hold

    def guesses(self, names: Names) -> dict[Name, Guess | None]:
        """What each column holds, or None for one that has nothing but words such as NA."""
        found: dict[Name, Guess | None] = {name: Guess(self._evident_kind(name)) for name in names}

        def is_settled_by(name: Name, column: Column) -> bool:
            column = columns.as_arrow(column) if columns.holds_objects(column) else column
            stored = columns.kind_of(column)
            if stored is not Kind.STRING:
                found[name] = Guess(stored)
                return stored is not Kind.EMPTY
            values = self._values(column)[:SAMPLE_ROWS]
            if len(values):
                found[name] = inference.guess(values)
            elif cells.count(cells.trimmed(columns.as_arrow(column), self.missing_marks)):
                found[name] = None
            return len(values) > 0

        self._look([name for name in names if found[name] == Guess(Kind.EMPTY)], is_settled_by)
        self.may_be_codes.update(name for name, guess in found.items() if guess and guess.may_be_codes)
        return found

    def _evident_kind(self, name: Name) -> Kind:
        """The kind that a column's type or a few of its cells show, or else EMPTY."""
        column = self.at_hand(name)
        stored = Kind.STRING if columns.holds_objects(column) else columns.kind_of(column)
        if stored is not Kind.STRING:
            return stored
        probe = columns.as_list(columns.spread(column, inference.PROBE))
        strings = [cell for cell in probe if type(cell) is str and cell.strip() not in self.missing_marks]
        is_evident = 2 * len(strings) > len(probe) and inference.are_words(strings)
        return Kind.STRING if is_evident else Kind.EMPTY

    # How they write it

    def settle(self, kinds: Mapping[Name, Kind]) -> None:
        """Work out the conventions of the columns of numbers and dates among these."""
        amounts = [name for name, kind in kinds.items() if kind is Kind.NUMBER and name not in self.decimal]
        times = [name for name, kind in kinds.items() if kind is Kind.DATE and name not in self.day_first]
        if not amounts and not times:
            return
        given_decimal, given_order = self.overrides.decimal, self.overrides.day_first
        unsaid = [*(amounts if given_decimal is None else ()), *(times if given_order is None else ())]
        proven, doubtful = self._proofs({name: kinds[name] for name in unsaid})
        for name in amounts:
            self.decimal[name] = given_decimal or proven.get(name) or self.known.decimal.get(name)
        for name in times:
            order = proven.get(name, self.known.day_first.get(name)) if given_order is None else given_order
            self.first_year[name] = self.known.first_year.get(name) or self._first_year_of(name)
            self.day_first[name] = self._usual_order if order is None and name in doubtful else order

    def _proofs(self, kinds: Mapping[Name, Kind]) -> tuple[dict[Name, Any], set[Name]]:
        """The convention that each column shows, if any, and the columns with a cell that depends on one."""
        proven: dict[Name, str | bool] = {}
        doubtful: set[Name] = set()

        def is_settled_by(name: Name, column: Column) -> bool:
            distinct = self._values(column)
            if not len(distinct):
                return name not in doubtful and columns.kind_of(column) not in (Kind.STRING, Kind.EMPTY)
            distinct = distinct.unique()
            is_number = kinds[name] is Kind.NUMBER
            convention = self._decimal_of(name, distinct) if is_number else dates.day_first(distinct)
            if convention is not None:
                proven[name] = convention
                return True
            if is_number:
                is_ambiguous = numbers.ambiguous(distinct, self.points_may_group)
            else:
                _, is_ambiguous = dates.read_either_way(distinct)
            if is_ambiguous.true_count:
                doubtful.add(name)
            return name not in doubtful

        self._look(list(kinds), is_settled_by)
        return proven, doubtful

    def _decimal_of(self, name: Name, distinct: pa.Array) -> str | None:
        if proven := numbers.decimal_mark(distinct):
            return proven
        remembered = self.known.decimal.get(name)
        # Another column can overrule the model only with a mark that the model never met.
        if self._usual_decimal and not (remembered and self._usual_decimal in self.known.decimal.values()):
            return self._usual_decimal
        if not remembered and not self.points_may_group and numbers.commas_likely_group(distinct):
            return "."
        return None

    @cached_property
    def _glances(self) -> list[pa.Array]:
        glances = (self._values(columns.spread(self.at_hand(name), _GLANCE)) for name in self.names)
        return [glance.unique() for glance in glances if len(glance)]

    @cached_property
    def _usual_decimal(self) -> str | None:
        """The decimal mark of the whole table, if its columns agree on one."""
        amounts = (glance for glance in self._glances if numbers.may_be_one(glance[0].as_py()))
        marks = set(map(numbers.decimal_mark, amounts)) - {None}
        return marks.pop() if len(marks) == 1 else None

    @cached_property
    def _usual_order(self) -> bool | None:
        """Whether the table puts the day first, if its columns agree on that."""
        orders = set(map(dates.day_first, self._glances)) - {None}
        return orders.pop() if len(orders) == 1 else None

    def _first_year_of(self, name: Name) -> int | None:
        some = cells.whole(cells.plain(columns.as_arrow(columns.spread(self.at_hand(name), _YEAR_ROWS))))
        if cells.kind_of(some.type) is not Kind.STRING:
            return dates.first_year_of(some)
        distinct = self._values(self.sample(name) if some.null_count else some).unique()
        return None if _are_durations(distinct) else dates.first_year_of(distinct)

    def conventions(self) -> Conventions:
        """All that has been settled so far."""
        found: list[Any] = [
            {name: value for name, value in of_sort.items() if value is not None}
            for of_sort in (self.decimal, self.day_first, self.first_year)
        ]
        if not any(found):
            return self.known
        return self.known.extended(Conventions((), *found))

    # Converting

    def typed(self, name: Name, column: cells.ArrowColumn, kind: Kind, place: Place) -> cells.ArrowColumn:
        """Strings as numbers, dates or truth values. A cell that is none raises an error that names it."""
        self.settle({name: kind})
        text = cells.trimmed(cells.coded(column), (*self.missing_marks, *cells.MISSING_MARKS))
        refuse = partial(self._refuse, text, name, place)
        if kind is Kind.NUMBER:
            values = self._numbers(name, text.dictionary, refuse)
        elif kind is Kind.DATE:
            values = self._times(name, text.dictionary, refuse)
        else:
            positions = pc.index_in(
                pc.ascii_lower(text.dictionary), pa.array(cells.TRUTHS, text.type.value_type)
            )
            values = pa.array(cells.TRUTHS.values()).take(positions)
        if values.null_count > text.dictionary.null_count:
            refuse(pc.and_(text.dictionary.is_valid(), values.is_null()), problems.unreadable(name, kind))
        if kind is Kind.NUMBER:
            values = self.without_missing_numbers(values)
        return values.take(text.indices)

    def _numbers(self, name: Name, text: pa.Array, refuse: Refuse) -> pa.Array:
        if name in self.may_be_codes:
            refuse(numbers.codes(text), lambda _: problems.late_code(name))
        if decimal := self.decimal[name]:
            return numbers.read(text, decimal)
        refuse(numbers.ambiguous(text, self.points_may_group), problems.ambiguous_number)
        return numbers.read_either_way(text) if self.points_may_group else numbers.read(text, ".")

    def _times(self, name: Name, text: pa.Array, refuse: Refuse) -> pa.Array:
        first_year = self.first_year[name]
        if first_year is None and _are_durations(text):
            return durations.read(text)
        first_year = first_year or dates.USUAL_FIRST_YEAR
        if (day_first := self.day_first[name]) is not None:
            return dates.read(text, day_first, first_year)
        moments, is_ambiguous = dates.read_either_way(text, first_year)
        refuse(is_ambiguous, problems.ambiguous_date)
        return moments

    def _refuse(
        self, text: pa.DictionaryArray, name: Name, place: Place, is_wrong: pa.Array, problem: Problem
    ) -> None:
        """Raise for the first row whose cell is one of the wrong entries of the dictionary."""
        row = pc.index(is_wrong.take(text.indices), True).as_py() if is_wrong.true_count else -1
        if row >= 0:
            cell = text[row].as_py()[:60]
            raise DataError(
                self.refusal.format(place=place(row), name=name, cell=cell, problem=problem(cell))
            )

    def without_missing_numbers(self, column: Column) -> Column:
        """A column of numbers, with the user's marks such as -999 made missing."""
        if not self.known.missing_numbers:
            return column
        amounts = cells.plain(columns.as_arrow(column))
        marks = pa.array(self.known.missing_numbers)
        if pa.types.is_float32(amounts.type):  # in which -999.9 is not quite that
            marks = marks.cast(pa.float32(), safe=False).cast(pa.float64())
        is_mark = pc.is_in(amounts.cast(pa.float64(), safe=False), marks)
        return pc.if_else(is_mark, pa.scalar(None, amounts.type), amounts)


def _are_durations(text: pa.Array) -> bool:
    """In a column that is known to hold times, even 5m is one."""
    probe = inference.probe_of(text)
    return (
        bool(probe) and not any(map(dates.may_be_one, probe)) and cells.count(durations.read(text[:64])) > 0
    )
