"""How a table writes its values. A model keeps the conventions of its training data, and reads new data by them."""

from collections.abc import Mapping, Sequence
from dataclasses import field
from functools import cached_property
from typing import Any, NamedTuple

import pyarrow as pa

from posteriori.data.parsing import numbers
from posteriori.runtime.records import Name, Record


class Conventions(Record):
    """What was found in the data or given by the user. A column is listed only where it has a convention."""

    missing: Sequence[str] = ()  # the user's own marks for a missing value, in every column
    decimal: Mapping[Name, str] = field(default_factory=dict)
    day_first: Mapping[Name, bool] = field(default_factory=dict)
    first_year: Mapping[Name, int] = field(default_factory=dict)  # of the hundred that two digits stand for
    # In a column with no missing value, the one category, such as "None", that pandas would read as missing.
    lost_to_pandas: Mapping[Name, str] = field(default_factory=dict)

    def sizes(self) -> Mapping[str, int]:
        is_sound = (
            all(mark in (".", ",") for mark in self.decimal.values())
            and all(type(order) is bool for order in self.day_first.values())
            and all(type(year) is int and 0 < year < 10_000 for year in self.first_year.values())
            and all(type(word) is str for word in self.lost_to_pandas.values())
        )
        if not is_sound:
            raise ValueError("the conventions make no sense")
        return {}

    @cached_property
    def missing_numbers(self) -> tuple[float, ...]:
        """The marks that are numbers. They stand for a missing value however a cell writes them."""
        if not self.missing:
            return ()
        marks = numbers.read_either_way(pa.array(self.missing, pa.string()))
        return tuple(marks.drop_null().to_pylist())

    def extended(self, other: "Conventions") -> "Conventions":
        """With the marks of both, and the other's conventions for the columns that have none here."""
        if other is self or other is NO_CONVENTIONS:
            return self
        return Conventions(
            tuple(dict.fromkeys([*self.missing, *other.missing])),
            {**other.decimal, **self.decimal},
            {**other.day_first, **self.day_first},
            {**other.first_year, **self.first_year},
            {**other.lost_to_pandas, **self.lost_to_pandas},
        )

    def renamed(self, new_names: Mapping[Name, Name]) -> "Conventions":
        """The conventions of just the columns in ``new_names``, under those names."""
        by_column = (self.decimal, self.day_first, self.first_year, self.lost_to_pandas)
        renamed: list[Any] = [
            {new_names[name]: value for name, value in of_sort.items() if name in new_names}
            for of_sort in by_column
        ]
        return Conventions(self.missing, *renamed)


NO_CONVENTIONS = Conventions()


class Overrides(NamedTuple):
    """What the user says about the data at hand. It counts for more than its cells or the model do."""

    decimal: str | None = None
    day_first: bool | None = None
    missing: Sequence[str] = ()
