"""Dates as people write them, with or without a time. Those with a time zone are given in UTC."""

import re
from contextlib import suppress
from functools import cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from posteriori.data.parsing import durations
from posteriori.data.parsing.cells import count, matching
from posteriori.runtime.records import Array

TYPE = pa.timestamp("us")
USUAL_FIRST_YEAR = 1969  # of the hundred that two digits stand for, as in POSIX
_LATEST_SHORT_YEAR = 2049  # as in RFC 5280

_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {
    name[:letters]: number for number, name in enumerate(_MONTH_NAMES.split(), 1) for letters in (3, 4, None)
}
WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?"
MONTH_NAME = r"(?P<name>(?:jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec)[a-z]{0,6})\.?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_FULL_YEAR = r"(?P<year>(?:1[89]|2[01])\d\d)"
_TIME = (
    r"(?:(?:T|,? +)(?P<hours>\d\d?):(?P<minutes>[0-5]\d)(?::(?P<seconds>[0-5]\d(?:[.,]\d+)?))? ?(?P<half>[ap]m)?"
    r" ?(?:Z|UTC|GMT)?(?:(?P<zone_sign>[-+])(?P<zone_hours>\d\d):?(?P<zone_minutes>\d\d)?)?)?"
)
# Both Arrow and Python read these patterns. The groups "first" and "second" are a day and a month in either order.
_FORMS = [
    f"(?i)^{form}$"
    for form in (
        rf"(?P<year>\d{{4}})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?){_TIME}",
        rf"(?P<first>\d\d?)[-/](?P<second>\d\d?)[-/]{_YEAR}{_TIME}",
        rf"(?P<first>\d\d?)\.(?P<second>\d\d?)\.(?P<year>\d{{4}}){_TIME}",
        rf"(?P<first>\d\d)\.(?P<second>\d\d)\.(?P<year>\d\d){_TIME}",  # but not a version, such as 1.2.10
        rf"{_FULL_YEAR}(?P<month>\d\d)(?P<day>\d\d){_TIME}",
        rf"{WEEKDAY}{_DAY}[-/ ]?{MONTH_NAME},?[-/ ]?{_YEAR}{_TIME}",
        rf"{WEEKDAY}{MONTH_NAME}[- ]{_DAY},?[- ]{_YEAR}{_TIME}",
        # A month or a quarter stands for its first day.
        rf"{_FULL_YEAR}[-/M](?P<month>\d\d)",
        rf"(?P<month>\d\d?)[-/]{_FULL_YEAR}",
        rf"{MONTH_NAME},?[-/ ]?{_FULL_YEAR}",
        rf"{MONTH_NAME}(?:-| ?')(?P<year>\d\d)",
        rf"{_FULL_YEAR}[-/ ]{MONTH_NAME}",
        rf"{_FULL_YEAR}[- ]?Q(?P<quarter>[1-4])",
        rf"Q(?P<quarter>[1-4])[-/ ]?{_FULL_YEAR}",
    )
]


class _WrittenDates(NamedTuple):
    """The numbers in each of some cells. The month is 0 for a cell that is no date."""

    year: Array
    month: Array
    day: Array
    microseconds: Array  # from midnight in UTC
    is_short_year: Array
    order_is_open: Array  # if so, ``day`` holds the first number and ``month`` the second

    def moments(self, day_first: bool, first_year: int) -> pa.Array:
        is_swapped = self.order_is_open & (not day_first)
        month = np.where(is_swapped, self.day, self.month)
        day = np.where(is_swapped, self.month, self.day)
        year = np.where(self.is_short_year, first_year + (self.year - first_year) % 100, self.year)
        months = (12 * (year - 1970) + month - 1).astype("datetime64[M]")
        days = months + (day - 1).astype("timedelta64[D]")
        exists = (month >= 1) & (month <= 12) & (days.astype("datetime64[M]") == months)
        return pa.array(days + self.microseconds.astype("timedelta64[us]"), TYPE, mask=~exists)


def may_be_one(cell: str) -> bool:
    """A quick test of one cell, which errs toward yes."""
    return _any_form().match(cell) is not None


@cache
def _any_form() -> re.Pattern[str]:
    unnamed = (re.sub(r"\?P<\w+>", "?:", form.removeprefix("(?i)")) for form in _FORMS)
    return re.compile("|".join(unnamed), re.IGNORECASE)


def _iso_moments(text: pa.Array) -> pa.Array | None:
    for iso in (TYPE, pa.timestamp("us", "UTC")):
        with suppress(pa.ArrowInvalid):
            text[:16].cast(iso)  # a cast is slow to fail, since it makes a message for each bad cell
            return text.cast(iso).cast(TYPE)
    return None


def read(text: pa.Array, day_first: bool, first_year: int = USUAL_FIRST_YEAR) -> pa.Array:
    """The moments that cells spell, and null for the other cells. Two-digit years run from ``first_year``."""
    moments = _iso_moments(text)
    return _split(text).moments(day_first, first_year) if moments is None else moments


def read_either_way(text: pa.Array, first_year: int = USUAL_FIRST_YEAR) -> tuple[pa.Array, pa.Array]:
    """As ``read``, in whichever order makes a date, and which of the cells make two different ones."""
    if (moments := _iso_moments(text)) is not None:
        return moments, pa.repeat(False, len(text))
    written = _split(text)
    by_day, by_month = written.moments(True, first_year), written.moments(False, first_year)
    return pc.coalesce(by_day, by_month), pc.not_equal(by_day, by_month)


def day_first(text: pa.Array) -> bool | None:
    """Whether these cells put the day before the month, if they show it."""
    numeric = matching(text, r"\d\d?[-/.]\d\d?[-/.]\d\d.*").drop_null()
    if not len(numeric):
        return None
    written = _split(numeric)
    by_day = count(written.moments(True, USUAL_FIRST_YEAR))
    by_month = count(written.moments(False, USUAL_FIRST_YEAR))
    if by_day != by_month:
        return by_day > by_month
    # No country writes month.day.year with points.
    return True if count(matching(numeric, r"\d+\..*")) == len(numeric) else None


def first_year_of(dates: pa.Array) -> int | None:
    """The start of the hundred years that have these dates, typed or written, in their middle."""
    if pa.types.is_string(dates.type) or pa.types.is_large_string(dates.type):
        moments = _iso_moments(dates)
        years = _years_written(_split(dates)) if moments is None else _years_of(moments)
    elif pa.types.is_timestamp(dates.type) or pa.types.is_date(dates.type):
        years = _years_of(dates)
    else:
        return None
    if not len(years):
        return None
    # A stand-in for "never", such as 9999, must not move the middle.
    median = np.median(years)
    near = years[np.abs(years - median) < 100]
    middle = (near.min() + near.max()) / 2 if len(near) else median
    return int(np.clip(np.ceil(middle) - 50, 1, 9900))


def _years_of(moments: pa.Array) -> Array:
    return moments.drop_null().to_numpy(zero_copy_only=False).astype("datetime64[Y]").astype(np.int64) + 1970


def _years_written(written: _WrittenDates) -> Array:
    """Years that all have two digits are laid out as one run, which ends where the longest gap begins."""
    is_date = written.month > 0
    full_years = written.year[is_date & ~written.is_short_year]
    short_years = np.unique(written.year[is_date & written.is_short_year])
    if len(full_years) or not len(short_years):
        return full_years
    gaps = np.diff(short_years, append=short_years[0] + 100)
    last = _LATEST_SHORT_YEAR - (_LATEST_SHORT_YEAR - short_years[gaps.argmax()]) % 100
    return last - (last - short_years) % 100


def _split(text: pa.Array) -> _WrittenDates:
    numbers, flags = np.zeros((4, len(text)), np.int64), np.zeros((2, len(text)), bool)
    written = _WrittenDates(*numbers, *flags)
    rows = np.flatnonzero(text.is_valid())
    if not len(rows):
        return written
    # A column usually keeps to one form, and each form that is tried takes time to compile.
    example = text[rows[0]].as_py()
    for form in sorted(_FORMS, key=lambda form: not re.match(form, example)):
        groups = pc.extract_regex(text.take(rows), form)
        matches = groups.is_valid().to_numpy(zero_copy_only=False)
        if matches.any():
            for part, found in zip(written, _parts(groups.drop_null()), strict=True):
                part[rows[matches]] = found
        rows = rows[~matches]
        if not len(rows):
            break
    return written


def _parts(groups: pa.StructArray) -> _WrittenDates:
    names = {field.name for field in groups.type}

    def number(group: str) -> Array:
        return durations.group_values(groups, group).astype(np.int64)

    day = np.ones(len(groups), np.int64)
    if "first" in names:
        day, month = number("first"), number("second")
    elif "name" in names:
        positions = pc.index_in(pc.ascii_lower(groups.field("name")), pa.array(_MONTHS))
        month = pa.array(_MONTHS.values()).take(positions).fill_null(0).to_numpy()
    elif "quarter" in names:
        month = 3 * number("quarter") - 2
    else:
        month = number("month")
    if "day" in names:
        day = number("day")
    microseconds = np.zeros(len(groups), np.int64)
    if "hours" in names:
        zone_sign = np.where(pc.equal(groups.field("zone_sign"), "-"), -1, 1)
        zone_minutes = zone_sign * (60 * number("zone_hours") + number("zone_minutes"))
        microseconds = durations.clock_microseconds(groups) - 60_000_000 * zone_minutes
        month = np.where(number("hours") <= 24, month, 0)
    is_short_year = pc.binary_length(groups.field("year")).to_numpy() == 2
    order_is_open = np.full(len(groups), "first" in names)
    return _WrittenDates(number("year"), month, day, microseconds, is_short_year, order_is_open)
