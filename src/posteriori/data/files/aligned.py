"""Columns that are lined up with spaces, as programs print them."""

import re
from collections.abc import Collection, Sequence
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from posteriori.data.files.delimited import Converted
from posteriori.data.files.gaps import first_lines, fixed_starts
from posteriori.data.files.headers import usual_width
from posteriori.data.files.layout import Layout
from posteriori.data.files.options import ReadOptions
from posteriori.data.files.profiles import is_figure
from posteriori.data.files.records import RawRow, whole_lines
from posteriori.data.files.text import TextBlock, TextFile
from posteriori.runtime.mentions import mention

_QUOTED_WORD_OR_GAP = re.compile(
    rb'((?<![^ \t\r\n])"[^"\r\n]*+")|(?<![^\r\n])[ \t]++|[ \t]++(?![^\r\n])|([ \t]++)'
)
_NO_BREAK_SPACE = "\xa0".encode()
_SPACE, _TAB, _LF, _CR = b" \t\n\r"


class Aligned(Converted):
    """Cells end at every run of spaces or, where that will not do, each column has a fixed place in the line."""

    def __init__(
        self,
        text: TextFile,
        head: TextBlock,
        options: ReadOptions,
        expected: Collection[str],
    ) -> None:
        self._starts = fixed_starts(first_lines(head, count=None))
        if not head.ends_file:
            head = head._replace(data=head.data[: whole_lines(head.data)])
        super().__init__(text, head, b"\t", options, expected)

    def read_header(
        self, head: TextBlock, sample: list[RawRow], options: ReadOptions, expected: Collection[str]
    ) -> Layout:
        if options.header is not False:
            sample = _with_names_over_their_cells(sample)
        return super().read_header(head, sample, options, expected)

    def converted_lines(self, data: bytearray) -> bytearray:
        data = data.replace(_NO_BREAK_SPACE, b" ")  # as in a table copied from a web page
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


def _with_names_over_their_cells(sample: list[RawRow]) -> list[RawRow]:
    """NumPy writes ``#`` before the names, and R writes none for its row names."""
    width = usual_width([row.cells for row in sample])
    first_row = next((index for index, row in enumerate(sample) if len(row.cells) == width), 0)
    if first_row == 0 or not any(map(is_figure, sample[first_row].texts())):
        return sample
    header = sample[first_row - 1]
    if header.cells[0] == b"#" and len(header.cells) == width + 1:
        header = header._replace(cells=header.cells[1:])
    elif len(header.cells) == width - 1 > 1 and not header.cells[0].startswith(b"#"):
        header = header._replace(cells=[b"", *header.cells])
    return [*sample[: first_row - 1], header, *sample[first_row:]]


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
    """A line that runs across the gap before a column is cut at every space, and must then have a row's cells."""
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
    words = pc.binary_join(pc.ascii_split_whitespace(pc.ascii_trim_whitespace(lines)), "\t")
    return bytearray("\n".join(pc.if_else(is_row, rows, words).to_pylist()).encode() + b"\n")
