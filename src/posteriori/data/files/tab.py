"""Orange's .tab format: tab-separated text whose header gives each column a type and a role."""

import re
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import NamedTuple

from posteriori.data.files.delimited import Delimited
from posteriori.data.files.layout import Layout, Row, positions_by_name
from posteriori.data.files.records import Quoting, RawRow
from posteriori.data.files.text import TextBlock
from posteriori.runtime.errors import DataError
from posteriori.runtime.kinds import Kind

_TYPES = {
    **dict.fromkeys(("d", "discrete"), "discrete"),
    **dict.fromkeys(("c", "continuous"), "continuous"),
    **dict.fromkeys(("s", "string", "text", "basket"), "string"),
    **dict.fromkeys(("t", "time"), "time"),
    "": "",
}
_KINDS = {"discrete": Kind.STRING, "continuous": Kind.NUMBER, "string": Kind.STRING, "time": Kind.DATE}
_ROLES = {
    **dict.fromkeys(("c", "class"), "class"),
    **dict.fromkeys(("m", "meta", "multiclass", "w", "weight"), "meta"),
    **dict.fromkeys(("i", "ignore", "s", "skip"), "ignore"),
}
_TAGGED_NAME = re.compile(r"(?=[^#])([cmi]?)([CDST]?)#(.+)")


class _Column(NamedTuple):
    name: str
    type: str
    role: str


def has_tab_header(head: bytes, named_tab: bool) -> bool:
    """Whether text starts as a .tab file does. Without that suffix, it must also mark a class."""
    lines = [line for line in head.decode("utf-8-sig", "replace").splitlines() if not line.startswith("|")]
    names, types, flags = ([cell.strip() for cell in line.split("\t")] for line in [*lines, "", "", ""][:3])
    if named_tab:
        typed = [cell in _TYPES for cell in types if cell]
        flagged = all(_is_flag(word) for cell in flags for word in _words(cell))
        listed = any(types) and all(cell in _TYPES or " " in cell for cell in types)
        return (
            any(map(_TAGGED_NAME.fullmatch, names))
            or (flagged and (listed or any(typed) or "class" in flags))
            or (bool(typed) and all(typed))
        )
    return len(types) > 1 and "class" in flags and all(cell in _TYPES or " " in cell for cell in types)


def _words(cell: str) -> list[str]:
    return [word for word in re.split(r"(?<!\\) ", cell) if word]


def _is_flag(word: str) -> bool:
    return word in _ROLES or "=" in word or re.match("-[a-z]", word) is not None


class Tab(Delimited):
    missing_marks = ("", "?", "NA", ".", "~", "*")

    def read_header(self, rows: list[list[str]]) -> Layout:
        lines = [index for index, row in enumerate(rows) if not row[0].startswith("|")]
        if lines and any(map(_TAGGED_NAME.fullmatch, rows[lines[0]])):
            last, columns = lines[0], [_tagged(name) for name in rows[lines[0]]]
        elif len(lines) >= 3:
            last, columns = lines[2], self._described([rows[line] for line in lines[:3]])
        else:
            raise DataError(f"{self.origin.name} needs three header lines: names, types and flags.")
        while columns and not any(columns[-1]):
            columns.pop()
        used = {position: column for position, column in enumerate(columns) if column.role != "ignore"}
        if not used or not all(column.name for column in used.values()):
            raise DataError(f"{self.origin.name} lacks a column name. Name every column in the first line.")
        positions = positions_by_name({at: column.name for at, column in used.items()}, self.origin.name)
        named = {name: used[position] for name, position in positions.items()}

        targets = [name for name, column in named.items() if column.role == "class"]
        if len(targets) > 1:
            raise DataError(
                f"{self.origin.name} marks both {targets[0]!r} and {targets[1]!r} as the class. Keep one."
            )
        self.target = targets[0] if targets else None
        self.declared = {name: _KINDS[column.type] for name, column in named.items() if column.type}
        self.categories = tuple(name for name, column in named.items() if column.type == "discrete")
        metas = (
            name
            for name, column in named.items()
            if column.role == "meta" or (column.type == "string" and column.role != "class")
        )
        return Layout(last, positions, len(columns), tuple(metas))

    def _described(self, header: Sequence[Row]) -> list[_Column]:
        columns = []
        for name, type_, flags in zip_longest(*header, fillvalue=""):
            if type_ not in _TYPES and " " not in type_:
                raise DataError(
                    f"{self.origin.name}, column {name!r}: {type_!r} is not a type. "
                    "Use discrete, continuous, string or a list of values."
                )
            roles = {_ROLES[word] for word in _words(flags) if word in _ROLES}
            if len(roles) > 1 or not all(map(_is_flag, _words(flags))):
                raise DataError(
                    f"{self.origin.name}, column {name!r}: {flags!r} is not a flag. "
                    "Use one of class, meta and ignore, or leave the third line empty."
                )
            columns.append(_Column(name, _TYPES.get(type_, "discrete"), roles.pop() if roles else ""))
        return columns

    def whole_records(self, data: bytearray, complete: bool) -> tuple[int, Quoting]:
        end, quoting = super().whole_records(data, complete)
        return end, Quoting.IRREGULAR if b"|" in data else quoting  # a line may be a comment

    def rows(self, block: TextBlock) -> Iterator[RawRow]:
        return (record for record in super().rows(block) if not record.cells[0].startswith(b"|"))

    def check_width(self, row: list[bytes], offset: int) -> None:
        if len(row) > self.layout.width:  # the format lets short rows end in missing cells
            super().check_width(row, offset)


def _tagged(name: str) -> _Column:
    if tags := _TAGGED_NAME.fullmatch(name):
        return _Column(tags[3].strip(), _TYPES[tags[2].lower()], _ROLES.get(tags[1], ""))
    return _Column(name, "", "")
