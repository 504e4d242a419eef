"""Weka's ARFF: a header of typed attributes, and then rows much like CSV's.

SciPy's reader lacks strings and sparse rows, and holds the whole file in memory.
"""

import re
from collections.abc import Collection, Iterator

from posteriori.data.files.delimited import Converted
from posteriori.data.files.layout import Layout, positions_by_name
from posteriori.data.files.options import ReadOptions
from posteriori.data.files.records import RawRow
from posteriori.data.files.text import TextBlock, TextFile
from posteriori.runtime import limits
from posteriori.runtime.errors import DataError
from posteriori.runtime.kinds import Kind

STARTS_AS_ARFF = re.compile(rb"(?:\s*+%[^\r\n]*+)*+\s*+@relation\s", re.IGNORECASE)

_LINE_START = rb"(?<![^\r\n])[ \t]*+"
_QUOTED = rb"""'(?:[^'\\\r\n]|\\.)*+'|"(?:[^"\\\r\n]|\\.)*+\""""
_DATA_LINE = re.compile(_LINE_START + rb"@data[ \t]*+(?:%[^\r\n]*+)?(?:\r\n?|\n|\Z)", re.IGNORECASE)
_ATTRIBUTE_LINE = re.compile(_LINE_START + rb"@attribute[ \t]([^\r\n]*+)", re.IGNORECASE)
_ATTRIBUTE = re.compile(
    rb"\s*+(?P<name>%b|[^\s{]++)\s*+(?:\{\s*+(?P<first>%b|[^,}]*+)|(?P<type>\w++))" % (_QUOTED, _QUOTED)
)
_QUOTED_OR_COMMENT = re.compile(rb"(?:(?<![ \t])[ \t]++)?(%b)[ \t]*+|(?<![^\s,])%%[^\r\n]*+" % _QUOTED)
_SPARSE_ROW = re.compile(_LINE_START + rb"\{([^\r\n]*)\}[ \t]*+(?![^\r\n])")
_SPARSE_ENTRY = re.compile(rb'(\d{1,9})\s*+("(?:[^"]|"")*+"|[^,]*+)')
_GAP_BETWEEN_CELLS = re.compile(rb"(?<=\S)[ \t]++(?=[^\s%])")
_ESCAPE = re.compile(rb"\\(.)")
_KINDS = {
    **dict.fromkeys((b"numeric", b"real", b"integer"), Kind.NUMBER),
    b"string": Kind.STRING,
    b"date": Kind.DATE,
}
_SPARSE_ROW_BYTES = 16  # a short sparse row, from which the size of a block is reckoned


class Arff(Converted):
    """The header is read here, and each row is rewritten as a row of CSV."""

    missing_marks = ("", "?")

    def __init__(self, text: TextFile, head: TextBlock) -> None:
        self.text, self.origin = text, text.origin
        if not _DATA_LINE.search(head.data):
            head = text.head(2 * limits.LINE_BYTES)
        data_line = _DATA_LINE.search(head.data)
        if data_line is None:
            raise DataError(f"{text.origin.name} starts as an ARFF file, but has no line @data.")
        text.decoded(head, 0, data_line.start())
        self._read_attributes(head, data_line.start())
        self._is_sparse = _SPARSE_ROW.search(head.data, data_line.end()) is not None
        no_rows = TextBlock(bytearray(), head.offset + data_line.end(), ends_file=True)
        super().__init__(text, no_rows, b",", ReadOptions())

    def _read_attributes(self, head: TextBlock, stop: int) -> None:
        names, kinds, is_nominal = [], [], []
        self._zeros: list[bytes] = []  # what a sparse row leaves out: 0, or a nominal attribute's first value
        for line in _ATTRIBUTE_LINE.finditer(head.data, 0, stop):
            found = _ATTRIBUTE.match(bytes(line[1]))
            if found is None or (found["type"] and found["type"].lower() not in _KINDS):
                raise DataError(
                    f"{self.text.place(head, line.start())} is not an attribute that can be read. Its type must "
                    "be numeric, string, date or a list such as {yes, no}."
                )
            names.append(_unquoted(found["name"]).decode())
            is_nominal.append(found["type"] is None)
            kinds.append(Kind.STRING if is_nominal[-1] else _KINDS[found["type"].lower()])
            zero = b"0" if kinds[-1] is Kind.NUMBER else _as_csv_cell(found["first"] or b"")
            self._zeros.append(zero)
        if not names:
            raise DataError(f"{self.origin.name} starts as an ARFF file, but has no line @attribute.")
        self._positions = positions_by_name(dict(enumerate(names)), self.origin.name)
        self.declared = dict(zip(self._positions, kinds, strict=True))
        self.categories = tuple(name for name, position in self._positions.items() if is_nominal[position])

    def read_header(
        self, head: TextBlock, sample: list[RawRow], options: ReadOptions, expected: Collection[str]
    ) -> Layout:
        return Layout(0, self._positions, len(self._positions))

    def blocks(self, size: int) -> Iterator[TextBlock]:
        growth = max(1, len(self._zeros) // _SPARSE_ROW_BYTES) if self._is_sparse else 1
        return super().blocks(max(1, size // growth))

    def converted_lines(self, data: bytearray) -> bytearray:
        if len(self._zeros) > 1 and not any(mark in data for mark in (b",", b"{", b"'", b'"')):
            data = bytearray(_GAP_BETWEEN_CELLS.sub(b",", data))  # Weka also takes tabs and spaces for commas
        if any(mark in data for mark in (b'"', b"\\", b"%", b" '")):
            lines = _QUOTED_OR_COMMENT.sub(lambda found: _as_csv_cell(found[1]) if found[1] else b"", data)
        else:
            lines = bytes(data).replace(b"'", b'"')  # the same in the usual case, and much faster
        return bytearray(_SPARSE_ROW.sub(self._dense_row, lines) if b"{" in lines else lines)

    def _dense_row(self, sparse_row: re.Match[bytes]) -> bytes:
        row = self._zeros.copy()
        for index, value in _SPARSE_ENTRY.findall(sparse_row[1]):
            if int(index) < len(self._zeros):
                row[int(index)] = value
            else:
                row.append(value)  # which has the row refused as too long
        return b",".join(row)

    def remedy_for_width(self) -> str:
        return "Correct the row, or put quotes around cells that hold a comma."


def _unquoted(word: bytes) -> bytes:
    if word[:1] not in (b"'", b'"'):
        return word.strip()
    # An escaped line break or tab becomes a space, so that the row stays on its line.
    return _ESCAPE.sub(lambda found: b" " if found[1] in b"nrt" else found[1], word[1:-1])


def _as_csv_cell(word: bytes) -> bytes:
    return b'"%b"' % _unquoted(bytes(word)).replace(b'"', b'""')
