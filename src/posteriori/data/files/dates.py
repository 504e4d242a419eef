"""Dates and times as people write them. Those with a time zone are given in UTC."""

import re
from contextlib import suppress
from datetime import UTC, datetime

import pyarrow as pa

from posteriori.data.files.cells import count, matching

TYPE = pa.timestamp("us")

_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name[:size]: n for n, name in enumerate(_MONTH_NAMES.split(), 1) for size in (3, 4, None)}
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_TIME = (
    r"(?:(?:T|,? +)(?P<hour>\d\d?):(?P<rest>\d\d(?::\d\d(?:[.,]\d+)?)?)\s?(?P<half>[ap]m)?"
    r" ?(?:Z|UTC|GMT)?(?P<zone>[-+]\d\d(?::?\d\d)?)?)?"
)
_FORMS = [
    re.compile(form + _TIME, re.IGNORECASE)
    for form in (
        r"(?P<year>\d{4})(?P<mark>[-/.])(?P<month>\d\d?)(?P=mark)(?P<day>\d\d?)",
        r"(?P<year>(?:19|20)\d\d)(?P<month>\d\d)(?P<day>\d\d)",
        # The look-ahead keeps out version numbers such as 1.2.10.
        rf"(?!\d\.\d\d?\.\d\d$|\d\d\.\d\.\d\d$)(?P<a>\d\d?)(?P<mark>[-/.])(?P<b>\d\d?)(?P=mark){_YEAR}",
        rf"{_WEEKDAY}{_DAY}[-/ ]?(?P<month>[a-z]{{3,9}})\.?,?[-/ ]?{_YEAR}",
        rf"{_WEEKDAY}(?P<month>[a-z]{{3,9}})\.?[- ]{_DAY},?[- ]{_YEAR}",
    )
]


def read(text: pa.Array, day_first: bool) -> pa.Array:
    """The moments that cells spell, and null for the other cells."""
    for iso in (TYPE, pa.timestamp("us", "UTC")):
        with suppress(pa.ArrowInvalid):
            return text.cast(iso).cast(TYPE)
    candidates = matching(text, r".{0,22}\d.{2,40}").to_pylist()
    return pa.array([cell and _moment(cell, day_first) for cell in candidates], TYPE)


def day_first(text: pa.Array) -> bool | None:
    """Whether these cells put the day before the month, if they show it."""
    numeric = matching(text, r"\d\d?[-/.]\d\d?[-/.]\d\d.*").drop_null()
    if not len(numeric):
        return None
    by_day, by_month = count(read(numeric, True)), count(read(numeric, False))
    if by_day != by_month:
        return by_day > by_month
    # No country writes month.day.year with points.
    return True if count(matching(numeric, r"\d+\..*")) == len(numeric) else None


def _moment(cell: str, day_first: bool) -> datetime | None:
    found = next(filter(None, (form.fullmatch(cell) for form in _FORMS)), None)
    if found is None:
        return None
    parts = found.groupdict()
    if "a" in parts:
        parts["day"], parts["month"] = found.group("a", "b") if day_first else found.group("b", "a")
    year, hour = int(parts["year"]), int(parts["hour"] or 0)
    if len(parts["year"]) == 2:
        year += 1900 if year >= 69 else 2000  # as in POSIX
    if parts["half"]:
        hour = hour % 12 + (12 if parts["half"].lower() == "pm" else 0)
    try:
        month = _MONTHS.get(parts["month"].lower()) or int(parts["month"])
        time = f"{hour:02}:{parts['rest'] or '00'}{parts['zone'] or ''}"
        moment = datetime.fromisoformat(f"{year:04}-{month:02}-{int(parts['day']):02}T{time}")
        return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
    except (ValueError, OverflowError):
        return None
