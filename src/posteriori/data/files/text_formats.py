"""Telling which format a text file has, from its first lines."""

import re
from collections.abc import Collection

from posteriori.data.files.aligned import Aligned
from posteriori.data.files.arff import STARTS_AS_ARFF, Arff
from posteriori.data.files.delimited import Delimited
from posteriori.data.files.fasttext import STARTS_AS_FASTTEXT, FastText
from posteriori.data.files.gaps import first_lines, has_wide_gaps, is_aligned
from posteriori.data.files.libsvm import STARTS_AS_LIBSVM, Libsvm
from posteriori.data.files.options import ReadOptions
from posteriori.data.files.reader import Reader
from posteriori.data.files.separators import find_separator
from posteriori.data.files.tab import Tab, has_tab_header
from posteriori.data.files.text import TextBlock, TextFile, line_breaks
from posteriori.runtime.errors import DataError
from posteriori.runtime.mentions import mention

_RUNS_OF_SPACES = b"  "
_NO_SEPARATOR = b"\x1f"  # a control character that text does not hold
_JSON = re.compile(rb'(?:(?://|```)[^\r\n]*+)?\s*+(?P<list>\[\s*+)?\{\s*+["}]')
_SEPARATOR_LINE = re.compile(rb'"?sep=([ -~\t])"?[,;\t ]*(?:\r\n?|\n)', re.IGNORECASE)
_COMMENTS_BUT_THE_LAST = re.compile(rb"(?:#[# ][^\r\n]*+(?:\r\n?|\n)(?=#[# ]))*+")
_MOST_COMMENTS_SAMPLED = 50  # more would crowd the rows out of the sample
_NAMED_TAB = re.compile(r"\.tab(\.(gz|zst|bz2|xz))?$", re.IGNORECASE)


def reader_of_text(text: TextFile, options: ReadOptions, expected: Collection[str]) -> Reader:
    head = text.head()
    if json := _JSON.match(head.data):
        from posteriori.data.files.jsonl import JsonLines

        if json["list"]:
            raise DataError(
                f"{text.origin.name} is one JSON list. Save it as JSON Lines, with an object on each line."
            )
        return JsonLines(text, head)
    if STARTS_AS_ARFF.match(head.data):
        return Arff(text, head)
    if options.separator is None and not options.header:
        if STARTS_AS_FASTTEXT.match(head.data):
            return FastText(text, head)
        if STARTS_AS_LIBSVM.match(head.data):
            return Libsvm(text, head, expected)
    return _reader_of_table(text, head, options, expected)


def _reader_of_table(
    text: TextFile, head: TextBlock, options: ReadOptions, expected: Collection[str]
) -> Reader:
    if options.header is not False and options.header_line is None:
        is_named_tab = _NAMED_TAB.search(text.origin.name) is not None
        for tab_separator, is_named in ((b"\t", is_named_tab), (b",", False), (b";", False)):
            if has_tab_header(head, tab_separator, is_named):
                return Tab(text, head, tab_separator, options)

    declaration = _SEPARATOR_LINE.match(head.data)
    declared = bytes(declaration[1]) if declaration else None
    separator = options.separator.encode() if options.separator else declared
    head = _from_first_line(text, head, options.header_line, has_declaration=declaration is not None)
    separator = separator or _likeliest_separator(head, expected)
    if separator == _RUNS_OF_SPACES or (separator == b" " and _is_padded(head)):
        return Aligned(text, head, options, expected)
    return Delimited(text, head, separator, options, expected)


def _likeliest_separator(head: TextBlock, expected: Collection[str]) -> bytes:
    lines = first_lines(head)
    if len(expected) == 1 and lines[:1] == list(expected) and not set(lines[0]) & set(",;|"):
        return _NO_SEPARATOR  # the file has just the one column that a model needs, commas and all
    separator, steadiness = find_separator(head)
    return _RUNS_OF_SPACES if is_aligned(lines, separator, steadiness) else separator


def _is_padded(head: TextBlock) -> bool:
    """Whether spaces line the cells up. If single ones divide them, two in a row stand around an empty cell."""
    lines = first_lines(head)
    return any("  " in line or line.startswith(" ") for line in lines[:1]) or has_wide_gaps(lines)


def _from_first_line(
    text: TextFile, head: TextBlock, header_line: int | None, has_declaration: bool
) -> TextBlock:
    """The head without the lines that are known to come before the table."""
    if header_line is not None:
        head = head.without_lines(header_line - 1)
        if not head.data[:1].strip(b"\r\n"):
            raise DataError(
                f"{text.origin.name} has no header on line {header_line}. "
                f"Give another {mention('ReadOptions.header_line')}, counting from 1."
            )
        return head
    if has_declaration:
        head = head.without_lines(1)
    comments = _COMMENTS_BUT_THE_LAST.match(head.data)
    count = line_breaks(comments[0]) if comments else 0
    return head.without_lines(count) if count > _MOST_COMMENTS_SAMPLED else head
