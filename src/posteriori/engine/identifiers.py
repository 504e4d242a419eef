"""The one rule for which columns are identifiers. These are left out before any value of theirs is stored."""

import re
from typing import Any

import numpy as np

from posteriori.data.parsing import columns as cells
from posteriori.runtime.errors import warn
from posteriori.runtime.mentions import mention
from posteriori.runtime.records import Array, Name

IDENTIFIER = "an identifier: it has a different value in every row"
NEAR_IDENTIFIER = "an identifier: it has a different value in nearly every row"

FEWEST_ROWS = 30  # fewer may all differ by chance
MOST_ROWS = 2**19  # among so many, even five million categories repeat often enough to be seen
_FEWEST_ROWS_TO_WARN = 5
_NEARLY_ALL = 0.95
# When more rows are to come, the first may just be too few for a column of many categories to repeat.
_MOST_CATEGORIES_AWAITED = 20_000
_SERIAL_ROWS = (2000, 20_000)  # a short look rules out most columns
_TELLING_REPEATS = 10  # that so many are expected and none occurs has a chance of 1 in 20,000

_IDENTIFIER_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|no|nr|number|key|row|serial|idx|index)\.?|id[\W_].*|row_?names?|unnamed: 0)"
    r"|.*[a-z](I[dD]|No|Number|Key)"
)


def is_named_like_one(name: Name) -> bool:
    return isinstance(name, str) and _IDENTIFIER_NAME.fullmatch(name) is not None


def is_nearly_unique(row_count: float, value_count: int) -> bool:
    return value_count >= _NEARLY_ALL * row_count


def reason_for_strings(row_count: float, value_count: int, *, more_to_come: bool) -> str | None:
    """Why a column with so many distinct values in so many rows is an identifier. None if it is not, or not yet."""
    if row_count < FEWEST_ROWS or not is_nearly_unique(row_count, value_count):
        return None
    repeats = max(0, row_count - value_count)
    # As in the birthday problem, n rows of k categories have about n² / 2k repeats.
    if more_to_come and row_count**2 / (2 * (repeats + 1)) < _MOST_CATEGORIES_AWAITED:
        return None
    return NEAR_IDENTIFIER if repeats else IDENTIFIER


def may_be_serial(first_rows: Array) -> Array:
    """For each column of a few rows, whether it holds whole numbers that seldom repeat."""
    are_whole: Any = ~(first_rows - np.floor(first_rows) > 0).any(axis=0)
    if are_whole.any():
        ordered = np.sort(first_rows[:, are_whole], axis=0)
        are_whole[are_whole] = (ordered[1:] == ordered[:-1]).sum(axis=0) <= 3
    return are_whole


def reason_for_numbers(name: Name, column: cells.Column) -> str | None:
    """Why a column holds serial numbers, or None. Measurements that lay so close together would repeat."""
    for row_count in _SERIAL_ROWS:
        numbers = cells.numbers_of(column[:row_count]).astype(np.float64)
        numbers = numbers[np.isfinite(numbers)]
        if len(numbers) < FEWEST_ROWS or (numbers != np.round(numbers)).any():
            return None
        gaps = np.diff(np.unique(numbers))
        repeats = len(numbers) - len(gaps) - 1
        if not is_nearly_unique(len(numbers), len(gaps) + 1):
            return None
        # Among random numbers with this median gap, each has about this chance of meeting an earlier one.
        expected_repeats = len(numbers) * np.log(2) / 2 / np.median(gaps)
        lie_too_close = expected_repeats >= _TELLING_REPEATS * (repeats + 1)
        counts_in_steps = not np.ptp(np.diff(numbers))
        if lie_too_close or counts_in_steps or is_named_like_one(name):
            return NEAR_IDENTIFIER if repeats else IDENTIFIER
        if repeats or len(column) <= row_count:
            break
    return None


def warn_of_leaving_out(name: Name, reason: str, family: object) -> None:
    how_many = "every" if reason == IDENTIFIER else "nearly every"
    warn(
        f"Column {name!r} has a different value in {how_many} row, so it is left out as an identifier."
        + ("" if family is None else f" To keep it, give {mention('columns', {name: family})}.")
    )


def warn_if_all_differ(name: Name, row_count: int, value_count: int) -> None:
    """For a table too small to be sure of."""
    if row_count == value_count >= _FEWEST_ROWS_TO_WARN:
        warn(
            f"Column {name!r} has a different value in every row, like an identifier, "
            "so it says nothing about new rows."
        )
