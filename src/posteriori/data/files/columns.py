"""The columns of one file: their kinds, how they spell their values, and reading them as a given kind."""

import shlex
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import cached_property, partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from posteriori.data.files import cells, dates, numbers, reader
from posteriori.data.files.inference import infer_kind
from posteriori.data.files.options import ReadOptions
from posteriori.data.files.reader import CellBatch, CellRequest, Reader
from posteriori.runtime.errors import DataError, warn
from posteriori.runtime.kinds import Kind

_SAMPLE_ROWS = 10_000
_TRUE = ("true", "t", "yes", "y", "on", "1", "1.0")
_FALSE = ("false", "f", "no", "n", "off", "0", "0.0")
_AMBIGUOUS_NUMBER = "could have a decimal mark or a thousands separator. Name the mark with --decimal"
_AMBIGUOUS_DATE = "could have the day or the month first. Say which with --day-first or --month-first"
_LATE_CODE = (
    "would lose digits as a number, though the rows above it are numbers. "
    "Say which the column holds with --type {name}=string or --type {name}=number"
)
_UNREADABLE = {
    Kind.NUMBER: "is not a number. Correct or empty the cell, name it with --missing, name the --decimal mark, "
    "or fit with --type {name}=string",
    Kind.BOOLEAN: "is neither true nor false. Correct or empty the cell",
    Kind.DATE: "is not a date like the others. Correct or empty the cell, "
    "and have a spreadsheet show its day numbers as dates",
}
_MANY_VALUES = 20


class Columns:
    """Reads ``part`` of a file, by default all of it, with the conventions of the whole."""

    def __init__(self, file: Reader, options: ReadOptions, part: Reader | None = None) -> None:
        self.file, self.options, self._part = file, options, part or file
        self._conventions: dict[tuple[str, Kind], Any] = {}
        self.whole_numbers: set[str] = set()  # columns whose sample leaves open whether they are codes

    def kinds(self, names: Sequence[str]) -> dict[str, Kind | None]:
        """The kind of each column, or ``None`` for one that holds nothing but marks for missing."""
        kinds: dict[str, Kind | None] = {name: self.file.declared.get(name, Kind.EMPTY) for name in names}

        def settles(name: str, column: pa.ChunkedArray) -> bool:
            kinds[name] = self._kind(name, column, kinds[name])
            return kinds[name] not in (Kind.EMPTY, None)

        self._scan([name for name in names if name not in self.file.declared], settles)
        return kinds

    def _kind(self, name: str, column: pa.ChunkedArray, so_far: Kind | None) -> Kind | None:
        if cells.kind_of(column.type) is not Kind.STRING:
            return cells.kind_of(column.type)
        if not len(values := self._values(column)[:_SAMPLE_ROWS]):
            return None if cells.count(cells.trimmed(column, self.file.missing_marks)) else so_far
        kind, distinct = infer_kind(values), values.unique()
        if kind is Kind.NUMBER and numbers.are_whole(distinct):
            self.whole_numbers.add(name)
        elif kind is Kind.STRING and len(distinct) > _MANY_VALUES and (unit := numbers.common_unit(distinct)):
            warn(
                f"Column {name!r} is read as strings. To have it read as numbers, remove {unit!r} from its cells."
            )
        return kind

    @cached_property
    def _sample(self) -> list[pa.Table]:
        first = next(self.file.batches(CellRequest(self.file.names, reader.SAMPLE_BYTES)), None)
        return [first.table[:_SAMPLE_ROWS]] if first else []

    def forget_sample(self) -> None:
        """Keep memory flat however many files there are."""
        self.__dict__.pop("_sample", None)

    def _scan(self, names: Sequence[str], settles: Callable[[str, pa.ChunkedArray], bool]) -> None:
        """Show each column's sample to ``settles`` and then, for those still open, as much as it takes."""
        for table in self._sample if names else ():
            names = [name for name in names if not settles(name, table[name])]
        for batch in self.file.batches(CellRequest(tuple(names), reader.CHUNK_BYTES)) if names else ():
            if not (names := [name for name in names if not settles(name, batch.table[name])]):
                break

    def _values(self, column: pa.ChunkedArray) -> pa.Array:
        """The cells that spell something."""
        if cells.kind_of(column.type) is not Kind.STRING:
            return pa.array([], pa.string())
        text = cells.plain(column).cast(pa.string())
        return cells.trimmed(text, (*self.file.missing_marks, *cells.MISSING_MARKS)).drop_null()

    def _distinct(self, column: pa.ChunkedArray) -> pa.Array:
        """The same, with few repeats."""
        if pa.types.is_dictionary(column.type) and column.num_chunks == 1:
            return self._values(column.chunk(0).dictionary)
        return self._values(column).unique()

    def _settle(self, kinds: Mapping[str, Kind]) -> None:
        """Work out the decimal mark or the order of day and month for each column that needs one."""
        given = {Kind.NUMBER: self.options.decimal, Kind.DATE: self.options.day_first}
        new = {
            name: kind
            for name, kind in kinds.items()
            if kind in given and (name, kind) not in self._conventions
        }
        found = {name: given[kind] for name, kind in new.items()}
        doubtful: set[str] = set()

        def settles(name: str, column: pa.ChunkedArray) -> bool:
            values, kind = self._distinct(column), new[name]
            if kind is Kind.NUMBER:
                found[name] = numbers.decimal_mark(values) or self._usual_decimal
            else:
                found[name] = dates.day_first(values)
            if found[name] is None and self._ambiguous(values, kind).true_count:
                doubtful.add(name)
            return found[name] is not None or (len(values) > 0 and name not in doubtful)

        spelled = (
            name for name in new if not self.file.exact_text or self.file.declared[name] is Kind.STRING
        )
        self._scan([name for name in spelled if found[name] is None], settles)
        self._conventions |= {(name, kind): found[name] for name, kind in new.items()}

    @cached_property
    def _usual_decimal(self) -> str | None:
        """The decimal mark of the whole file, if its columns agree on one."""
        columns = (column for table in self._sample for column in table.columns)
        marks = {numbers.decimal_mark(self._distinct(column)) for column in columns} - {None}
        return marks.pop() if len(marks) == 1 else None

    def _ambiguous(self, text: pa.Array, kind: Kind) -> pa.Array:
        if kind is Kind.NUMBER:
            return numbers.ambiguous(text, self.file.points_may_group)
        return pc.not_equal(dates.read(text, True), dates.read(text, False))

    def read(
        self, kinds: Mapping[str, Kind], as_written: Sequence[str], maybe_codes: Collection[str]
    ) -> Iterator[tuple[CellBatch, pa.Table]]:
        """Yield batches of typed columns, each with the columns that were wanted as written.

        The columns of ``maybe_codes`` were guessed to be numbers, so a cell like 007 in one is refused.
        """
        self._settle(kinds)
        self.forget_sample()
        marks = {
            name: self._conventions[name, kind] or (None if self.file.points_may_group else ".")
            for name, kind in kinds.items()
            if kind is Kind.NUMBER and name not in as_written
        }
        decimal = "," if "," in marks.values() else "."
        plain_numbers = {name for name, mark in marks.items() if mark == decimal}
        # With no column asked for, one must still be read to count the rows.
        names = list(dict.fromkeys([*kinds, *as_written])) or self.file.names[:1]
        request = CellRequest(
            names, reader.CHUNK_BYTES, plain_numbers, decimal, plain_numbers & set(maybe_codes)
        )
        for batch in self._part.batches(request):
            typed = {
                name: self._typed(batch, name, kind, name in maybe_codes) for name, kind in kinds.items()
            }
            kept = {name: cells.plain(batch.table[name]) for name in as_written}
            no_columns = batch.table.select([])
            table, written = (pa.table(columns) if columns else no_columns for columns in (typed, kept))
            yield batch._replace(table=table), written

    def _typed(
        self, batch: CellBatch, name: str, kind: Kind, refuse_codes: bool
    ) -> pa.Array | pa.ChunkedArray:
        column = batch.table[name]
        stored = cells.kind_of(column.type)
        if kind is Kind.EMPTY:
            return pa.nulls(len(column))
        if kind is Kind.OTHER or (kind is stored is Kind.STRING and self.file.exact_text):
            return column.cast(pa.large_string()) if pa.types.is_string_view(column.type) else column
        if kind is stored is not Kind.STRING or (kind, stored) == (Kind.NUMBER, Kind.BOOLEAN):
            column = cells.plain(column)
            exact = kind is stored and not pa.types.is_decimal(column.type)
            return column if exact else column.cast(pa.float64())
        if stored is Kind.OTHER:
            raise DataError(f"{self.file.origin.name}: column {name!r} holds {column.type}, not a {kind}.")
        if stored is not Kind.STRING or pa.types.is_string_view(column.type):
            column = cells.plain(column).cast(pa.string())
        text = cells.trimmed(column, self.file.missing_marks)
        if kind is Kind.STRING:
            return text
        text = text.dictionary_encode()
        refuse = partial(_refuse, text, name, batch.place)
        spelled = cells.without(text.dictionary, cells.MISSING_MARKS)
        if refuse_codes and kind is Kind.NUMBER:
            refuse(numbers.codes(spelled), _LATE_CODE)
        values = self._parsed(spelled, name, kind, refuse)
        refuse(pc.and_(spelled.is_valid(), values.is_null()), _UNREADABLE[kind])
        return values.take(text.indices)

    def _parsed(
        self, text: pa.Array, name: str, kind: Kind, refuse: Callable[[pa.Array, str], None]
    ) -> pa.Array:
        """The values that distinct cells spell, and null for those that spell none."""
        if kind is Kind.BOOLEAN:
            return pc.less(pc.index_in(pc.ascii_lower(text), pa.array(_TRUE + _FALSE)), len(_TRUE))
        convention = self._conventions[name, kind]
        if convention is not None:
            return numbers.read(text, convention) if kind is Kind.NUMBER else dates.read(text, convention)
        if kind is Kind.DATE:
            refuse(self._ambiguous(text, kind), _AMBIGUOUS_DATE)
            return pc.coalesce(dates.read(text, True), dates.read(text, False))
        refuse(self._ambiguous(text, kind), _AMBIGUOUS_NUMBER)
        with_point = numbers.read(text, ".")
        return pc.coalesce(with_point, numbers.read(text, ",")) if self.file.points_may_group else with_point


def _refuse(
    text: pa.DictionaryArray, name: str, place: Callable[[int], str], wrong: pa.Array, problem: str
) -> None:
    """Raise for the first row whose cell is one of the ``wrong`` entries of the dictionary."""
    row = pc.index(wrong.take(text.indices), True).as_py() if wrong.true_count else -1
    if row >= 0:
        problem = problem.format(name=shlex.quote(name))
        raise DataError(f"{place(row)}, column {name!r}: {text[row].as_py()[:60]!r} {problem}.")
