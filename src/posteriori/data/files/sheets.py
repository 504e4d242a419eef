"""What fastexcel leaves to its caller in an xlsx archive: its size, newer error cells and merged cells."""

import io
import posixpath
import re
import zipfile
from functools import reduce
from typing import NamedTuple
from xml.etree import ElementTree

from posteriori.runtime import limits
from posteriori.runtime.errors import DataError, LimitError

_SHEET = re.compile(r"xl/worksheets/[^/]+\.xml")
_ADDRESS = rb"([A-Z]{1,3})(\d{1,7})"
_ROW = re.compile(rb'<row r="(\d{1,7})')
_THREE_LETTERS = re.compile(rb'<c r="[A-Z]{3}')
_FILLED = re.compile(rb'<c r="%b"[^<>]*(?<!/)>' % _ADDRESS)
_MERGED = re.compile(rb'mergeCell ref="%b:%b"' % (_ADDRESS, _ADDRESS))
# The value of an error cell, unless it is one of the seven errors of Excel 97, which are all that fastexcel knows.
_NEWER_ERROR = re.compile(
    rb'(t="e"[^<>]*+>(?:<f[^<>]*/>|<f[^<>]*+>[^<>]*+</f>)?<v>)'
    rb"(?!#(?:DIV/0!|N/A|NAME\?|NULL!|NUM!|REF!|VALUE!)<)[^<>]*+"
)
_RELATIONSHIP_ID = "{http://schemas.openxmlformats.org/officeDocument/2006/relationships}id"


class MergedCells(NamedTuple):
    """Cells that show one value over several rows. Positions count from 0."""

    column: int
    top: int
    bottom: int


class SheetArchive:
    """An xlsx file. ``content`` is its bytes, with every error cell made one that fastexcel reads as missing."""

    def __init__(self, content: bytes, name: str) -> None:
        self.content = content
        self._merged_by_sheet: dict[str, list[MergedCells]] = {}
        if not zipfile.is_zipfile(io.BytesIO(content)):
            return  # an older workbook
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            _check_members(archive, name)
            mended: dict[str, bytes] = {}
            merged: dict[str, list[MergedCells]] = {}
            for member in filter(_SHEET.fullmatch, archive.namelist()):
                xml = archive.read(member)
                _check_area(xml, name)
                merged[member] = _merged_cells(xml)
                if _NEWER_ERROR.search(xml):
                    mended[member] = _NEWER_ERROR.sub(rb"\1#N/A", xml)
            if any(merged.values()):
                members = _members_by_sheet(archive)
                self._merged_by_sheet = {sheet: merged.get(member, []) for sheet, member in members.items()}
            if mended:
                self.content = _with_members(archive, mended)

    def merged_cells(self, sheet: str) -> list[MergedCells]:
        return self._merged_by_sheet.get(sheet, [])


def _check_members(archive: zipfile.ZipFile, name: str) -> None:
    if not any(member.startswith(("xl/", "content.xml")) for member in archive.namelist()):
        raise DataError(
            f"{name} is a zip archive, not a table. Unpack it first. If it is a model, name it before the data."
        )
    if sum(member.file_size for member in archive.infolist()) > limits.LOADED_BYTES:
        raise LimitError(
            f"{name} unpacks to more than {limits.LOADED_BYTES / 2**30:g} GiB, which is the limit. Save it as CSV."
        )


def _check_area(xml: bytes, name: str) -> None:
    """A sheet takes room for every cell up to its farthest, however small its file."""
    # A bound is quickly found. It also counts rows that are only formatted, which take no room.
    last_row = _ROW.match(xml, max(0, xml.rfind(b'<row r="')))
    widest = b"XFD" if _THREE_LETTERS.search(xml) else b"ZZ"
    bound = _area([(widest, last_row[1])]) if last_row else 0
    if bound > limits.SHEET_CELLS and _area(_FILLED.findall(xml)) > limits.SHEET_CELLS:
        raise LimitError(
            f"{name} has a sheet that spans more than {limits.SHEET_CELLS:,} cells, which is the limit. "
            "Delete any stray cell far from the table, or save the table as CSV."
        )


def _area(addresses: list[tuple[bytes, bytes]]) -> int:
    """The cells from A1 to the farthest of some columns' letters and rows' numbers."""
    width = max(map(_column_number, {letters for letters, _ in addresses}), default=0)
    return width * max((int(row) for _, row in addresses), default=0)


def _column_number(letters: bytes) -> int:
    """1 for A, and 27 for AA."""
    return reduce(lambda number, letter: 26 * number + letter - ord("A") + 1, letters, 0)


def _merged_cells(xml: bytes) -> list[MergedCells]:
    """Only the first column of each range gets its value, so that a title across the table stays one cell."""
    ranges = _MERGED.findall(xml, max(0, xml.rfind(b"sheetData>")))
    merged = [
        MergedCells(_column_number(left) - 1, int(top) - 1, int(bottom) - 1)
        for left, top, _, bottom in ranges
    ]
    return [cells for cells in merged if 0 <= cells.top < cells.bottom]


def _members_by_sheet(archive: zipfile.ZipFile) -> dict[str, str]:
    relationships = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = {link.get("Id"): link.get("Target", "") for link in relationships}
    sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
    return {
        sheet.get("name", ""): posixpath.join("/xl", targets.get(sheet.get(_RELATIONSHIP_ID), "")).lstrip("/")
        for sheet in sheets
    }


def _with_members(archive: zipfile.ZipFile, replacements: dict[str, bytes]) -> bytes:
    copy = io.BytesIO()
    with zipfile.ZipFile(copy, "w") as rewritten:
        for member in archive.namelist():
            rewritten.writestr(member, replacements.get(member) or archive.read(member))
    return copy.getvalue()
