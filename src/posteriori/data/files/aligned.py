"""Columns that are lined up with spaces, as programs print them."""

import re
from collections.abc import Collection, Sequence
from itertools import groupby, pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from posteriori.data.files.delimited import Converted
from posteriori.data.files.headers import is_rule, usual_width
from posteriori.data.files.layout import SAMPLE_ROWS
from posteriori.data.files.options import ReadOptions
from posteriori.data.files.profiles import TableProfile, column_of
from posteriori.data.files.records import whole_lines
from posteriori.data.files.separators import Steadiness
from posteriori.data.files.text import TextBlock, TextFile
from posteriori.runtime.mentions import mention

_WORD = re.compile(r'"[^"]*"(?=\s|$)|\S+')
_QUOTED_WORD_OR_GAP = re.compile(
    rb'((?<![^ \t\r\n])"[^"\r\n]*+")|^[ \t]++|[ \t]++(?![^\r\n])|([ \t]++)', re.M
)
_SPACE, _TAB, _LF, _CR = b" \t\n\r"
_LEAST_SHARE = 0.8  # of lines with the same number of words. The rest may be titles and notes


class Aligned(Converted):
    """Cells end at every run of spaces or, given ``starts``, each column starts at a fixed place in the line."""

    def __init__(
        self,
        text: TextFile,
        head: TextBlock,
        starts: Sequence[int] | None,
        options: ReadOptions,
        expected: Collection[str],
    ) -> None:
        self._starts = starts
        if not head.ends_file:
            head = head._replace(data=head.data[: whole_lines(head.data)])
        super().__init__(text, head, b"\t", options, expected)

    def converted_lines(self, data: bytearray) -> bytearray:
        if self._starts is not None:
            return _cut_at(self._starts, data)
        if b'"' in data:
            return bytearray(_QUOTED_WORD_OR_GAP.sub(lambda found: found[1] or b"\t" * bool(found[2]), data))
        return _with_tabs_for_gaps(data)

    def remedy_for_width(self) -> str:
        return (
            "Its columns are lined up with spaces, so write NA for a missing cell and put quotes around a cell "
            f"of several words, or give {mention('ReadOptions.separator')}."
        )


def _with_tabs_for_gaps(data: bytearray) -> bytearray:
    """One tab in place of each run of spaces between two words, and nothing for any other."""
    text = np.frombuffer(data + b"\n", np.uint8)
    is_space = (text == _SPACE) | (text == _TAB)
    follows_space = np.concatenate([[False], is_space[:-1]])
    is_break = (text == _LF) | (text == _CR)
    # Keep the last space of each run that a word follows.
    ends_gap = np.concatenate([(follows_space & ~is_space & ~is_break)[1:], [False]])
    text = np.where(ends_gap, np.uint8(_TAB), text)[~is_space | ends_gap]
    lines = text[:-1].tobytes().replace(b"\n\t", b"\n").replace(b"\r\t", b"\r")
    return bytearray(lines.removeprefix(b"\t"))


def _cut_at(starts: Sequence[int], data: bytearray) -> bytearray:
    """A line that runs across the gap before a column is no row, and stays in one piece."""
    try:
        lines = pa.array(data.expandtabs().splitlines(), pa.binary()).cast(pa.string())
    except pa.ArrowInvalid:
        return data  # it is not UTF-8, which the reader refuses with the number of the line
    is_row = pc.invert(pc.equal(pc.utf8_trim_whitespace(lines), ""))
    for start in starts[1:]:
        gap = pc.utf8_slice_codeunits(lines, start - 1, start)
        is_row = pc.and_(is_row, pc.is_in(gap, pa.array(["", " "])))
    pieces = [pc.utf8_slice_codeunits(lines, start, stop) for start, stop in pairwise([*starts, None])]
    rows = pc.binary_join_element_wise(*map(pc.utf8_trim_whitespace, pieces), "\t")
    return bytearray("\n".join(pc.if_else(is_row, rows, lines).to_pylist()).encode() + b"\n")


def first_lines(head: TextBlock) -> list[str]:
    data = head.data if head.ends_file else head.data[: whole_lines(head.data)]
    lines = (line.decode(errors="replace") for line in data.splitlines()[:SAMPLE_ROWS])
    return [line.expandtabs().rstrip() for line in lines if not line.startswith("#")]


def is_aligned(lines: Sequence[str], separator: bytes, rival: Steadiness) -> bool:
    """Whether spaces make a better table of these lines than ``separator``, which is as steady as ``rival``."""
    rows = [_WORD.findall(line) for line in lines if line]
    if len(rows) < 2 or (len(rows[0]) == 1 == rival.width and not _has_wide_gaps(lines)):
        return False  # one word above the rest names a single column
    width = usual_width(rows)
    table = [row for row in rows if len(row) == width]
    share = len(table) / len(rows)
    if rival.width > 1 and not _beats(separator, rival, Steadiness(share, width), table, lines):
        return False
    if share >= _LEAST_SHARE and width > 1:
        return _looks_like_table(table, lines)
    starts = column_starts(lines)
    if starts is None or not _has_wide_gaps(lines):
        return False
    return _looks_like_table([_cells(line, starts) for line in _longest_paragraph(lines)], lines)


def _beats(
    separator: bytes,
    rival: Steadiness,
    spaces: Steadiness,
    table: Sequence[Sequence[str]],
    lines: Sequence[str],
) -> bool:
    """Only tabs among the spaces, and commas inside numbers or quotes, leave spaces a chance."""
    if separator == b"\t":
        return spaces > rival and any("  " in line for line in lines) and _holds_mostly_figures(table)
    unquoted = (cell for row in table for cell in row if not cell.startswith('"'))
    is_inside_numbers = not any(re.search(r"(?<!\d),|,(?!\d)", cell) for cell in unquoted)
    return separator == b"," and is_inside_numbers and spaces.share > rival.share


def _holds_mostly_figures(table: Sequence[Sequence[str]]) -> bool:
    profile, width = TableProfile(table), len(table[0])
    return 2 * sum(profile[position].holds_figures for position in range(width)) > width


def _has_wide_gaps(lines: Sequence[str]) -> bool:
    return 2 * sum("  " in line for line in lines) >= sum(map(bool, lines))


def _looks_like_table(rows: Sequence[Sequence[str]], lines: Sequence[str]) -> bool:
    """Lines of text may also have the same number of words, but not in columns of figures or categories."""
    profile = TableProfile(rows[1:])
    columns = [profile[position] for position in range(len(rows[0]))]
    if len(columns) == 2 and any(len(set(column_of(rows[1:], position))) == 1 for position in (0, 1)):
        return _has_wide_gaps(lines)  # numbers with their unit, as in 39 mm
    has_figures = any(column.holds_figures for column in columns)
    return has_figures or _has_wide_gaps(lines) or all(column.holds_categories for column in columns)


def fixed_starts(lines: Sequence[str]) -> list[int] | None:
    """Where the columns start, if cells have spaces in them or are empty, so that words cannot be counted."""
    rows = [_WORD.findall(line) for line in _longest_paragraph(lines)]
    width = usual_width(rows)
    is_steady = all(len(row) == width for row in rows)
    return None if is_steady else column_starts(lines)


def column_starts(lines: Sequence[str]) -> list[int] | None:
    """The places that follow a gap which runs down the whole table."""
    table = _longest_paragraph(lines)
    if len(table) < 3:
        return None
    length = max(map(len, table))
    is_ink = (
        np.array([line.ljust(length) for line in table]).view(np.uint32).reshape(len(table), -1) != _SPACE
    )
    has_ink = is_ink.any(axis=0)
    edges = np.flatnonzero(np.diff(has_ink, prepend=False, append=False)).tolist()
    starts, is_continued, previous_stop = [0], True, 0
    for start, stop in zip(edges[::2], edges[1::2], strict=True):
        in_header, in_body = is_ink[0, start:stop].any(), is_ink[1:, start:stop].any()
        # The second word of a cell has no name above it, and the first word of a name may have nothing below.
        if in_header and not is_continued:
            starts.append((previous_stop + start + 1) // 2)  # mid-gap, as later cells may be wider
        is_continued, previous_stop = not in_body, stop
    return starts if len(starts) > 1 else None


def _longest_paragraph(lines: Sequence[str]) -> list[str]:
    paragraphs = [list(group) for is_filled, group in groupby(lines, bool) if is_filled]
    return [line for line in max(paragraphs, key=len, default=[]) if not is_rule([line])]


def _cells(line: str, starts: Sequence[int]) -> list[str]:
    return [line[start:stop].strip() for start, stop in pairwise([*starts, None])]
