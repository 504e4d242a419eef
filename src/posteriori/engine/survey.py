"""A look at some training rows before the fit: which columns are text, empty or identifiers, or leak the target."""

import re
from collections import defaultdict
from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np

from posteriori.data.parsing import columns as cells
from posteriori.data.parsing import inference, prose
from posteriori.data.parsing.cells import MISSING_TO_PANDAS
from posteriori.data.sources.source import Request
from posteriori.data.sources.table import Table
from posteriori.data.training import TrainingData
from posteriori.engine import identifiers
from posteriori.engine.leaks import warn_of_leaks
from posteriori.runtime.kinds import Kind
from posteriori.runtime.records import Array, Name, Names

_GLANCE = 1000  # rows
_GLANCE_CELLS = 2**16
_FEWEST_GLANCE_ROWS = 64
_MOST_COLUMNS = _GLANCE_CELLS // _FEWEST_GLANCE_ROWS  # among more, some would seem to leak by chance
_FIRST_ROWS = 32
_STAND_IN_SHARE = 0.05
_STRING_ROWS = 20_000  # the top of a file may be empty or sorted
_CODE_NAME = re.compile(r"zip|post|plz|code|fips|sku|phone|account", re.IGNORECASE)


class Seen(NamedTuple):
    """The cells of a column in some rows."""

    codes: Array  # -1 for a missing value
    row_count: int  # with a value
    values: list[cells.Category]

    @classmethod
    def of(cls, column: cells.Column) -> "Seen":
        codes, values = cells.categories_of(column)
        codes = codes.astype(np.intp)
        counts = np.bincount(codes + 1, minlength=len(values) + 1)[1:]
        if not counts.all():
            occurs = counts > 0
            codes = cells.recoded(codes, np.cumsum(occurs) - 1).astype(np.intp)
            values = [values[code] for code in np.flatnonzero(occurs)]
        return cls(codes, int(counts.sum()), values)


class Survey:
    """What the first rows show about the columns of ``kinds``. Each question reads no more than it needs."""

    def __init__(self, training: TrainingData, kinds: Mapping[Name, Kind]) -> None:
        self.training = training
        self.source = training.source
        self.kinds = kinds
        self._seen: dict[Name, Seen] = {}
        self._names_by_kind: dict[Kind, list[Name]] = defaultdict(list)
        for name, kind in kinds.items():
            self._names_by_kind[kind].append(name)

    def _named(self, *wanted: Kind) -> list[Name]:
        return [name for kind in wanted for name in self._names_by_kind[kind]]

    def _head(self, names: Names, row_count: int) -> Table:
        return self.source.head(Request(names, {name: self.kinds[name] for name in names}), row_count)

    @cached_property
    def head(self) -> Table:
        return self.source.head(Request(tuple(self.kinds), self.kinds), _FEWEST_GLANCE_ROWS)

    # Strings

    @cached_property
    def _strings(self) -> Table:
        return self._head(self._named(Kind.STRING), _STRING_ROWS)

    def seen(self, name: Name) -> Seen:
        """A column of strings, in rows from all over."""
        if name not in self._seen:
            column = self._strings.column(name)
            seen = Seen.of(cells.spread(column, _GLANCE))
            is_mostly_missing = seen.row_count < _GLANCE // 10 and len(column) > _GLANCE
            self._seen[name] = Seen.of(column[: identifiers.MOST_ROWS]) if is_mostly_missing else seen
        return self._seen[name]

    def is_text(self, name: Name) -> bool:
        seen = self.seen(name)
        return prose.is_text(seen.row_count, seen.values)

    @property
    def is_too_short_to_tell_text(self) -> bool:
        return len(self._strings) < prose.ENOUGH_ROWS

    def variety(self, name: Name) -> tuple[int, int]:
        """How many rows have a value, and how many distinct ones. It looks further for as long as few repeat."""
        codes = self.seen(name).codes
        variety = _variety(codes)
        for wanted in (_STRING_ROWS, identifiers.MOST_ROWS):
            if len(codes) < _GLANCE or not identifiers.is_nearly_unique(*variety):
                break
            table = self._strings if len(self._strings) >= wanted else self._head([name], wanted)
            if len(table) > len(codes):
                codes, _ = cells.factorize(table.column(name)[:wanted])
                variety = _variety(codes)
        return variety

    def near_miss(self, name: Name) -> str | None:
        """Why a column that looks like numbers or dates is not read as such."""
        if name in self.source.types or _CODE_NAME.search(str(name)) or identifiers.is_named_like_one(name):
            return None
        return inference.near_miss([value for value in self.seen(name).values if isinstance(value, str)])

    def word_lost_to_pandas(self, name: Name) -> str | None:
        """See ``Conventions.lost_to_pandas``."""
        if MISSING_TO_PANDAS.isdisjoint(self.seen(name).values):
            return None
        seen = Seen.of(self._strings.column(name))
        words = MISSING_TO_PANDAS.intersection(seen.values)
        return min(words) if len(words) == 1 and seen.row_count == len(seen.codes) else None

    # Numbers

    @cached_property
    def _number_names(self) -> Names:
        return tuple(self._named(Kind.NUMBER))

    @cached_property
    def _first_numbers(self) -> Array:
        if not self._number_names or not len(self.head):
            return np.zeros((0, len(self._number_names)))
        return self.head.slice(0, _FIRST_ROWS).gather(self._number_names)

    def serial_numbers(self) -> dict[Name, str]:
        """The columns that hold them, each with the reason for leaving it out."""
        if len(self._first_numbers) < identifiers.FEWEST_ROWS:
            return {}
        with np.errstate(invalid="ignore"):
            positions = np.flatnonzero(identifiers.may_be_serial(self._first_numbers))
        suspects = [self._number_names[position] for position in positions.tolist()]
        reasons = {name: identifiers.reason_for_numbers(name, self.head.column(name)) for name in suspects}
        return {name: reason for name, reason in reasons.items() if reason}

    # Any kind

    def empty_columns(self) -> set[Name]:
        """Those with no value at all. Only in memory can a typed column be seen whole."""
        empty = set(self._named(Kind.EMPTY))
        if isinstance(self.source, Table) and self.source.named and len(self.head):
            starts_empty = np.flatnonzero(np.isnan(self._first_numbers).all(axis=0))
            suspects = [self._number_names[position] for position in starts_empty.tolist()]
            suspects += self._named(Kind.DATE, Kind.BOOLEAN)
            empty.update(name for name in suspects if cells.is_empty(self.head.column(name)))
        return empty

    def warn_of_leaks(self, used: Names) -> None:
        """Look among the columns that will be used for one that gives the target away."""
        labels = self.training.first_labels(len(self.head)) if 0 < len(used) <= _MOST_COLUMNS else None
        if labels is None or not len(labels):
            return
        wanted = int(min(_GLANCE_CELLS // len(used), _GLANCE))
        rows = cells.spread_rows(min(len(labels), len(self.head)), wanted)
        glance = self.head if len(rows) == len(self.head) else self.head.take(rows)
        strings = [name for name in used if self.kinds[name] is Kind.STRING]
        dates = [name for name in used if self.kinds[name] is Kind.DATE]
        numbers = [name for name in used if self.kinds[name] in (Kind.NUMBER, Kind.BOOLEAN)]
        parts = [glance.gather(numbers)] if numbers else []
        if dates:  # they often sort the classes honestly, so only whether they are missing counts
            parts.append(0 * glance.gather(dates))
        if strings:
            codes = np.array([self._codes_in(glance, name) for name in strings]).T
            parts.append(np.where(codes < 0, np.nan, codes))
        if parts and len(rows):
            label_codes, _ = cells.factorize(labels if len(rows) == len(labels) else cells.take(labels, rows))
            values = parts[0] if len(parts) == 1 else np.hstack(parts)
            warn_of_leaks(label_codes.astype(np.intp), [*numbers, *dates, *strings], values)

    def _codes_in(self, glance: Table, name: Name) -> Array:
        seen = self._seen.get(name)
        has_same_rows = seen and len(seen.codes) == len(glance) and len(self._strings) == len(self.head)
        return seen.codes if seen and has_same_rows else Seen.of(glance.column(name)).codes


def _variety(codes: Array) -> tuple[int, int]:
    """The numbers of rows and of values, without a stand-in such as "unknown" that fills many rows."""
    counts = np.bincount(codes + 1)[1:]
    row_count, value_count = int(counts.sum()), int(np.count_nonzero(counts))
    commonest = int(counts.max(initial=0))
    if _STAND_IN_SHARE * row_count < commonest <= row_count / 2 and value_count > identifiers.FEWEST_ROWS:
        return row_count - commonest + 1, value_count
    return row_count, value_count
