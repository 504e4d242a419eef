"""Times of day and lengths of time as people write them. A time of day is the time since midnight."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from posteriori.runtime.records import Array

TYPE = pa.duration("us")

_A_SECOND = 1_000_000
_A_DAY = 86_400 * _A_SECOND
_AMOUNT = r"\d{1,7}(?:[.,]\d+)?"  # longer ones could overflow
# Both Arrow and Python read these patterns.
_FORMS = [
    f"(?i)^{form}$"
    for form in (
        # 17:24, 5:24:17 pm, -0:30, and "2 days 01:02:03" as pandas and Python print it
        r"(?:(?P<days>-?\d{1,7}) days?,? \+?|(?P<minus>-))?(?P<hours>\d{1,4}):(?P<minutes>[0-5]\d)"
        r"(?::(?P<seconds>[0-5]\d(?:[.,]\d+)?))? ?(?P<half>[ap]\.?m\.?)?",
        r"(?P<hours>\d\d?) ?(?P<half>[ap]\.?m\.?)",
        # ISO 8601: P1DT2H30M
        rf"(?P<minus>-)?P(?:(?P<days>{_AMOUNT})D)?"
        rf"(?:T(?:(?P<hours>{_AMOUNT})H)?(?:(?P<minutes>{_AMOUNT})M)?(?:(?P<seconds>{_AMOUNT})S)?)?",
        # 1h 30m, 2 days, 45 min
        rf"(?P<minus>-)?(?:(?P<days>{_AMOUNT}) ?(?:days?|d),? ?)?(?:(?P<hours>{_AMOUNT}) ?(?:hours?|hrs?|h),? ?)?"
        rf"(?:(?P<minutes>{_AMOUNT}) ?(?:minutes?|mins?|m),? ?)?(?:(?P<seconds>{_AMOUNT}) ?(?:seconds?|secs?|s))?",
    )
]


def may_be_one(cell: str) -> bool:
    """Whether a cell shows that its column holds times. 5m may be metres, 3D a seat and 90s a decade."""
    is_lone_letter = re.fullmatch(rf"(?i)-?{_AMOUNT} ?[dhms]", cell)
    return not is_lone_letter and any(map(str.isdigit, cell)) and any(re.match(form, cell) for form in _FORMS)


def read(text: pa.Array) -> pa.Array:
    """The lengths of time that cells spell, and null for the other cells."""
    microseconds = np.zeros(len(text), np.int64)
    is_unread = np.ones(len(text), bool)
    rows = np.flatnonzero(pc.match_substring_regex(text, r"\d").fill_null(False))
    for form in _FORMS:
        if not len(rows):
            break
        groups = pc.extract_regex(text.take(rows), form)
        matches = groups.is_valid().to_numpy(zero_copy_only=False)
        groups = groups.drop_null()
        length = clock_microseconds(groups) + np.rint(group_values(groups, "days") * _A_DAY).astype(np.int64)
        microseconds[rows[matches]] = np.where(_begins_with(groups, "minus", "-"), -length, length)
        is_unread[rows[matches]] = False
        rows = rows[~matches]
    return pa.array(microseconds, TYPE, mask=is_unread)


def clock_microseconds(groups: pa.StructArray) -> Array:
    """The time that the groups ``hours``, ``minutes``, ``seconds`` and ``half`` (am or pm) of a pattern come to."""
    hours = group_values(groups, "hours")
    hours = np.where(_begins_with(groups, "half", "a"), hours % 12, hours)
    hours = np.where(_begins_with(groups, "half", "p"), hours % 12 + 12, hours)
    seconds = 3600 * hours + 60 * group_values(groups, "minutes") + group_values(groups, "seconds")
    return np.rint(seconds * _A_SECOND).astype(np.int64)


def group_values(groups: pa.StructArray, name: str) -> Array:
    """The numbers that a pattern's group caught, with 0 where it caught nothing or there is no such group."""
    if groups.type.get_field_index(name) < 0:
        return np.zeros(len(groups))
    digits = pc.ascii_lpad(groups.field(name), 1, "0")
    if name in ("days", "hours", "minutes", "seconds"):
        digits = pc.replace_substring(digits, ",", ".")
    return digits.cast(pa.float64()).to_numpy()


def _begins_with(groups: pa.StructArray, name: str, start: str) -> Array:
    if groups.type.get_field_index(name) < 0:
        return np.zeros(len(groups), bool)
    return pc.starts_with(pc.ascii_lower(groups.field(name)), start).to_numpy(zero_copy_only=False)
