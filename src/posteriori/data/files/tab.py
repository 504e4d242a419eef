"""Orange's format: delimited text whose header gives each column a type and a role."""

import re
from collections.abc import Collection, Iterator, Sequence
from itertools import islice, zip_longest
from typing import NamedTuple

from posteriori.data.files.delimited import Delimited
from posteriori.data.files.layout import Layout, positions_by_name
from posteriori.data.files.options import ReadOptions
from posteriori.data.files.profiles import Row
from posteriori.data.files.records import RawRow, records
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
    **dict.fromkeys(("m", "meta", "multiclass"), "meta"),
    **dict.fromkeys(("w", "weight"), "weight"),
    **dict.fromkeys(("i", "ignore", "s", "skip"), "ignore"),
}
# A role in lower case and a type in upper case, in either order, as in cD#species.
_TAGGED_NAME = re.compile(r"(?P<tags>[cmiw][CDST]?|[CDST][cmiw]?)#(?P<name>.+)")
_COMMENT = "|"


class _TabColumn(NamedTuple):
    name: str
    type: str
    role: str


def has_tab_header(head: TextBlock, separator: bytes, is_named_tab: bool) -> bool:
    """Whether text starts as Orange's files do. Unless it is named .tab, it must also mark a class."""
    rows = (row.texts() for row in records(head.data, separator))
    header = islice((row for row in rows if not row[0].startswith(_COMMENT)), 3)
    names, types, flags = [*header, [], [], []][:3]
    are_types = all(cell in _TYPES or " " in cell for cell in types)  # with spaces, it lists the values
    if not is_named_tab:
        marks_class = "class" in flags and all(_is_flag(word) for cell in flags for word in _words(cell))
        return len(types) > 1 and are_types and marks_class
    if any(map(_TAGGED_NAME.fullmatch, names)):
        return True
    is_known_type = [cell in _TYPES for cell in types if cell]
    if is_known_type and all(is_known_type):
        return True
    are_flags = all(_is_flag(word) for cell in flags for word in _words(cell))
    return are_flags and (any(is_known_type) or "class" in flags or (any(types) and are_types))


def _words(cell: str) -> list[str]:
    """A backslash keeps a space inside a word."""
    return [word for word in re.split(r"(?<!\\) ", cell) if word]


def _is_flag(word: str) -> bool:
    return word in _ROLES or "=" in word or re.match("-[a-z]", word) is not None


class Tab(Delimited):
    """Three header lines of names, types and flags, or one line of tagged names."""

    missing_marks = ("", "?", "NA", "nan", ".", "~", "*")

    def read_header(
        self, head: TextBlock, sample: list[RawRow], options: ReadOptions, expected: Collection[str]
    ) -> Layout:
        last_line, columns = self._columns([row.texts() for row in sample])
        while columns and not any(columns[-1]):
            columns.pop()
        used = {position: column for position, column in enumerate(columns) if column.role != "ignore"}
        if not used or not all(column.name for column in used.values()):
            raise DataError(f"{self.origin.name} lacks a column name. Name every column in the first line.")
        names = {position: column.name for position, column in used.items()}
        positions = positions_by_name(names, self.origin.name)
        named = {name: used[position] for name, position in positions.items()}

        self.target = self._only_column("class", named)
        self.weight = self._only_column("weight", named)
        self.declared = {name: _KINDS[column.type] for name, column in named.items() if column.type}
        self.categories = tuple(name for name, column in named.items() if column.type == "discrete")
        metas = tuple(name for name, column in named.items() if _is_meta(column))
        return Layout(last_line + 1, positions, len(columns), metas)

    def _columns(self, rows: Sequence[Row]) -> tuple[int, list[_TabColumn]]:
        """The index of the header's last line, and what the header says."""
        lines = [index for index, row in enumerate(rows) if not row[0].startswith(_COMMENT)]
        if lines and any(map(_TAGGED_NAME.fullmatch, rows[lines[0]])):
            return lines[0], [_tagged(name) for name in rows[lines[0]]]
        if len(lines) < 3:
            raise DataError(f"{self.origin.name} needs three header lines: names, types and flags.")
        described = zip_longest(*(rows[line] for line in lines[:3]), fillvalue="")
        return lines[2], [self._described(name, type_word, flags) for name, type_word, flags in described]

    def _described(self, name: str, type_word: str, flags: str) -> _TabColumn:
        if type_word not in _TYPES and " " not in type_word:
            raise DataError(
                f"{self.origin.name}, column {name!r}: {type_word!r} is not a type. "
                "Use discrete, continuous, string or a list of values."
            )
        roles = {_ROLES[word] for word in _words(flags) if word in _ROLES}
        if len(roles) > 1 or not all(map(_is_flag, _words(flags))):
            raise DataError(
                f"{self.origin.name}, column {name!r}: {flags!r} is not a flag. "
                "Use one of class, meta, weight and ignore, or leave the third line empty."
            )
        return _TabColumn(name, _TYPES.get(type_word, "discrete"), roles.pop() if roles else "")

    def _only_column(self, role: str, columns: dict[str, _TabColumn]) -> str | None:
        names = [name for name, column in columns.items() if column.role == role]
        if len(names) > 1:
            raise DataError(
                f"{self.origin.name} marks both {names[0]!r} and {names[1]!r} as the {role}. Keep one."
            )
        return names[0] if names else None

    def is_regular(self, block: TextBlock) -> bool:
        return _COMMENT.encode() not in block.data and super().is_regular(block)

    def rows(self, block: TextBlock) -> Iterator[RawRow]:
        return (row for row in super().rows(block) if not row.cells[0].startswith(_COMMENT.encode()))

    def check_width(self, block: TextBlock, row: RawRow) -> None:
        if len(row.cells) > self.layout.width:  # the format lets short rows end in missing cells
            super().check_width(block, row)


def _is_meta(column: _TabColumn) -> bool:
    return column.role in ("meta", "weight") or (column.type == "string" and column.role != "class")


def _tagged(name: str) -> _TabColumn:
    found = _TAGGED_NAME.fullmatch(name)
    if found is None:
        return _TabColumn(name, "", "")
    type_letter = "".join(filter(str.isupper, found["tags"]))
    role_letter = "".join(filter(str.islower, found["tags"]))
    return _TabColumn(found["name"].strip(), _TYPES[type_letter.lower()], _ROLES.get(role_letter, ""))
