"""Telling whether a file's columns are lined up with spaces, and where they start."""

import re
from collections.abc import Sequence
from itertools import groupby, pairwise

import numpy as np

from posteriori.data.files.headers import is_rule, usual_width
from posteriori.data.files.layout import SAMPLE_ROWS
from posteriori.data.files.profiles import Row, TableProfile
from posteriori.data.files.records import whole_lines
from posteriori.data.files.separators import Steadiness
from posteriori.data.files.text import TextBlock
from posteriori.runtime.records import Array

_WORD = re.compile(r'"[^"]*"(?=\s|$)|\S+')
_COMMA_OUTSIDE_NUMBER = re.compile(r"(?<!\d),|,(?!\d)")
_LEAST_SHARE = 0.8  # of lines with the same number of words. The rest may be titles and notes
_FEWEST_FIXED_LINES = 3  # two lines of any text have some gaps in common
_MOST_FIXED_CHARACTERS = 2**24  # finding gaps takes room for the longest line, times the lines


def first_lines(head: TextBlock, count: int | None = SAMPLE_ROWS) -> list[str]:
    """Without comments."""
    data = head.data if head.ends_file else head.data[: whole_lines(head.data)]
    lines = (line.decode(errors="replace") for line in data.splitlines()[:count])
    return [line.rstrip() for line in lines if not line.startswith("#")]


def is_aligned(lines: Sequence[str], separator: bytes, rival: Steadiness) -> bool:
    """Whether spaces make a better table of these lines than ``separator``, which is as steady as ``rival``."""
    if rival.width > 1 and not _leaves_spaces_a_chance(separator, lines):
        # The separator may still be inside cells, if the header does without it.
        header = "".join(_longest_paragraph(lines)[:1])
        return "  " in header and separator.decode() not in header and fixed_starts(lines) is not None
    rows = [_WORD.findall(line) for line in lines if line]
    if len(rows) < 2 or (len(rows[0]) == 1 and not has_wide_gaps(lines)):
        return False  # one word above the rest names a single column
    width = usual_width(rows)
    table = [row for row in rows if len(row) == width]
    spaces = Steadiness(len(table) / len(rows), width)
    if separator == b"\t":
        return spaces > rival and 2 * _figure_columns(table) > width
    if spaces.share <= rival.share:
        return False
    if spaces.share >= _LEAST_SHARE and width > 1:
        return _looks_like_table(table, lines)
    return fixed_starts(lines) is not None


def _leaves_spaces_a_chance(separator: bytes, lines: Sequence[str]) -> bool:
    """Only tabs among runs of spaces do, and commas inside numbers or quotes."""
    if separator == b"\t":
        return has_wide_gaps(lines)
    words = (word for line in _longest_paragraph(lines) for word in _WORD.findall(line))
    return separator == b"," and not any(
        _COMMA_OUTSIDE_NUMBER.search(word) for word in words if word[0] != '"'
    )


def has_wide_gaps(lines: Sequence[str]) -> bool:
    return 2 * sum("  " in line for line in lines) >= sum(map(bool, lines))


def _figure_columns(table: Sequence[Row]) -> int:
    profile = TableProfile(table[1:])
    return sum(profile[position].holds_figures for position in range(len(table[0])))


def _looks_like_table(table: Sequence[Row], lines: Sequence[str]) -> bool:
    """Lines of text may also have the same number of words, but not in columns of figures or categories."""
    if has_wide_gaps(lines):
        return True
    profile = TableProfile(table[1:])
    columns = [profile[position] for position in range(len(table[0]))]
    if not any(column.holds_figures for column in columns):
        return all(column.holds_categories for column in columns)
    has_unit = len(columns) == 2 and any(len(column.values) == 1 for column in columns)  # as in 39 mm
    return not has_unit


def fixed_starts(lines: Sequence[str]) -> list[int] | None:
    """Where the columns start, if some cells are empty or hold spaces, so that words cannot be counted."""
    table = [line.expandtabs() for line in _longest_paragraph(lines)]
    word_counts = {len(_WORD.findall(line)) for line in table}
    if (
        len(word_counts) < 2
        or len(table) < _FEWEST_FIXED_LINES
        or not ("  " in table[0] or has_wide_gaps(table))
    ):
        return None
    length = max(map(len, table))
    if length * len(table) > _MOST_FIXED_CHARACTERS:
        return None
    characters = np.array([line.ljust(length) for line in table]).view(np.uint32).reshape(len(table), length)
    starts = _starts_after_gaps(characters != ord(" "))
    cells = (line[start:stop].strip() for line in table for start, stop in pairwise([*starts, None]))
    # A wide gap inside a cell shows that two columns are not lined up, and were taken for one.
    return starts if len(starts) > 1 and not any("  " in cell for cell in cells) else None


def _starts_after_gaps(is_ink: Array) -> list[int]:
    """Gaps that run down every line cut them into strips. A column is a strip, with any that are part of it."""
    edges = np.flatnonzero(np.diff(is_ink.any(axis=0), prepend=False, append=False)).tolist()
    strips = list(zip(edges[::2], edges[1::2], strict=True))
    starts, joins_next, previous_stop = [0], True, 0
    for start, stop in strips:
        has_name, has_cell = is_ink[0, start:stop].any(), is_ink[1:, start:stop].any(axis=1)
        # A strip without a name holds row names, or one word of a long cell. In columns that are flush right,
        # that is a first word. In others it is a last one.
        is_row_name = previous_stop == 0 and has_cell.all()
        is_first_word = not (has_name or is_row_name) and (joins_next or _is_flush(is_ink, previous_stop))
        if (has_name or is_first_word) and not joins_next:
            starts.append((previous_stop + start + 1) // 2)  # mid-gap, as later cells may be wider
        joins_next = is_first_word or not has_cell.any()  # a name's first word may have nothing below it
        previous_stop = stop
    return starts


def _is_flush(is_ink: Array, stop: int) -> bool:
    """Whether a strip that stops here ends with its name and most of its cells."""
    return bool(is_ink[0, stop - 1] and is_ink[1:, stop - 1].mean() > 0.5)


def _longest_paragraph(lines: Sequence[str]) -> list[str]:
    paragraphs = [list(group) for is_filled, group in groupby(lines, bool) if is_filled]
    return [line for line in max(paragraphs, key=len, default=[]) if not is_rule([line])]
