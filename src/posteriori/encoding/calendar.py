"""The parts of a timestamp that come round again: its hour, its weekday and its season."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from posteriori.data.sources.matrix import Matrix
from posteriori.data.sources.table import LARGEST, Table
from posteriori.encoding.cells import Bins, Cells
from posteriori.runtime.records import Array

HOUR = 3600
DAY = 24 * HOUR
_MEAN_YEAR = 31_556_952  # 365.2425 days, which keeps within two days of the calendar
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")


class Cycle(NamedTuple):
    """A repeating stretch of time, in whole seconds."""

    shift: int  # how far into the cycle the year 1970 began
    period: int
    unit: int

    def position(self, days: Array) -> Array:
        """The whole units since the cycle last began, given days since 1970. Missing values stay NaN."""
        seconds = np.floor(np.asarray(days, np.float64) * DAY + 0.5) + self.shift
        into_cycle = seconds - np.floor(seconds / self.period) * self.period
        return np.floor(into_cycle / self.unit)


CYCLES = {
    "hour": Cycle(0, DAY, HOUR),
    "weekday": Cycle(3 * DAY, 7 * DAY, DAY),  # 1970 began on a Thursday, and Monday is 0
    "season": Cycle(0, _MEAN_YEAR, DAY),
}


class CalendarBins(Cells):
    """Ranges of one part of some date columns."""

    part: str
    bins: Bins  # of the positions in the part's cycle

    @property
    def cycle(self) -> Cycle:
        return CYCLES[self.part]

    @property
    def widths(self) -> Array:
        return self.bins.widths

    def sizes(self) -> Mapping[str, int]:
        if self.part not in CYCLES or list(self.bins.columns) != list(self.columns):
            raise ValueError("the part of a date does not match its ranges")
        return {}

    def codes(self, table: Table) -> Array:
        days = table.gather(self.columns)
        if (np.abs(days) > LARGEST).any():
            table.check_numbers(self.columns)
        return self.bins.codes(Matrix(self.cycle.position(days), self.columns))

    def labels(self, term: int) -> list[str]:
        firsts = [0, *np.ceil(self.bins.edges_of(term)).astype(int).tolist()]
        ends = [*firsts[1:], self.cycle.period // self.cycle.unit]
        return [self._range_text(first, max(first, end - 1)) for first, end in zip(firsts, ends, strict=True)]

    def _range_text(self, first: int, last: int) -> str:
        if self.part == "hour":
            return f"{first:02}:00 to {last:02}:59"
        name = _weekday_text if self.part == "weekday" else _day_of_year_text
        return name(first) if first == last else f"{name(first)} to {name(last)}"


def _weekday_text(weekday: int) -> str:
    return _WEEKDAYS[weekday % 7]


def _day_of_year_text(day: int) -> str:
    date = np.datetime64(day, "D").item()
    return f"{date.day} {date:%b}"


def date_ranges(edges: Array) -> list[str]:
    """The labels of the ranges between edges that are days since 1970: dates, with times only if they are needed."""
    seconds = np.ceil(edges * DAY).astype("datetime64[s]")
    # An edge lies between two values, so the first whole day after it begins its range.
    days = np.ceil(edges).astype("datetime64[D]")
    starts = days if len(np.unique(days)) == len(edges) else seconds
    texts = [text.replace("T", " ") for text in np.datetime_as_string(starts).tolist()]
    return [f"before {texts[0]}", *(f"from {text}" for text in texts)]
