"""Finding the table in rows that people laid out: where it starts, and what its columns are called."""

import unicodedata
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from posteriori.data.files.headers import HeaderFinder, is_rule
from posteriori.data.files.options import ReadOptions
from posteriori.data.files.profiles import Row, TableProfile, column_of, fullness
from posteriori.runtime.errors import DataError, listing, warn
from posteriori.runtime.mentions import mention

SAMPLE_ROWS = 200


class Layout(NamedTuple):
    """Where a table stands among the first rows of a file or a sheet. Rows are given by their index."""

    first_row: int  # of data
    positions: Mapping[str, int]  # of each column within a row
    width: int  # the cells of a row, up to the last column
    metas: tuple[str, ...] = ()
    header: int | None = None
    subheadings: tuple[int, ...] = ()  # rows of units or descriptions under the header
    repeatable: tuple[int, ...] = ()  # rows above the data that may come again below, as on a new page


def find_layout(rows: Sequence[Row], where: str, options: ReadOptions, expected: Collection[str]) -> Layout:
    """Lay out the first rows of a table. ``expected`` are names that its columns are known to have."""
    finder = HeaderFinder(rows, options.missing)
    if not finder.filled:
        raise DataError(f"{where} is empty.")
    if options.header_line is not None:
        return _with_header(finder, finder.filled[0], where)
    if options.header is False:
        return _without_header(finder)
    header = finder.row_with(expected)
    if header is not None:
        return _with_header(finder, header, where)
    header = finder.likeliest_header()
    if options.header is None:
        votes = finder.votes(header)
        if expected and all(map(is_numbered_name, expected)) and not votes.proves_header:
            return _without_header(finder)
        _question_header(rows[header], votes.for_data, votes.for_header, where)
    return _with_header(finder, header, where)


def numbered_name(position: int) -> str:
    return f"column {position + 1}"


def is_numbered_name(name: object) -> bool:
    """Whether a column has the name that a file without a header would give it."""
    number = str(name).rpartition(" ")[2]
    return number.isdecimal() and name == numbered_name(int(number) - 1)


def _question_header(row: Row, for_data: int, for_header: int, where: str) -> None:
    if not for_data or for_data < for_header:
        return
    shown = listing((cell[:30] for cell in row), 5)
    remedy = (
        f"If it has no header, give {mention('ReadOptions.header', False)}, and its columns are called "
        "'column 1', 'column 2' and so on. "
        f"If it has one, name its line, as with {mention('ReadOptions.header_line', 1)}."
    )
    if for_data > for_header:
        raise DataError(f"{where} starts with what looks like data, not column names: {shown}. {remedy}")
    warn(f"{where} starts with {shown}, which are taken for column names but could be data. {remedy}")


def _without_header(finder: HeaderFinder) -> Layout:
    first_row = finder.first_row_of_data()
    positions = {numbered_name(position): position for position in range(finder.width)}
    return Layout(first_row, positions, finder.width)


def _with_header(finder: HeaderFinder, header: int, where: str) -> Layout:
    subheadings = finder.subheadings(header)
    first_row = max([header, *subheadings]) + 1
    body = [finder.rows[index] for index in finder.filled if index >= first_row]
    written = list(finder.rows[header])
    if _lacks_cell_for_row_names(written, body):
        written.insert(0, "")

    names: dict[int, str] = {}
    metas: list[str] = []
    for position, name in enumerate(written):
        filled = 0 if name else fullness(column_of(body, position))
        if name or filled:
            names[position] = name or numbered_name(position)
        # Without a name, a first column holds row names, and a mostly empty one holds stray remarks.
        if filled and (len(names) == 1 or 2 * filled < len(body)):
            metas.append(names[position])

    headings = [finder.rows[index] for index in (header, *subheadings)]
    profile = TableProfile([row for row in body if row not in headings])
    repeatable = [index for index in (header, *subheadings) if finder.could_not_be_data(index, profile)]
    described = [index for index in subheadings if not is_rule(finder.rows[index])]
    positions = positions_by_name(names, where)
    width = max(names) + 1
    return Layout(first_row, positions, width, tuple(metas), header, tuple(described), tuple(repeatable))


def _lacks_cell_for_row_names(header: Row, body: Sequence[Row]) -> bool:
    """R's ``write.table`` and a printed pandas frame start each row, but not the header, with a row name."""
    if not body or any(len(row) != len(header) + 1 for row in body):
        return False
    row_names = column_of(body, 0)
    return any(row_names == [str(first + row) for row in range(len(body))] for first in (0, 1))


def positions_by_name(names: Mapping[int, str], where: str) -> dict[str, int]:
    positions: dict[str, int] = {}
    for position, written in names.items():
        name = unicodedata.normalize("NFC", written)
        if name in positions:
            raise DataError(
                f"{where} has two columns named {name!r}: numbers {positions[name] + 1} and {position + 1}. "
                "Rename one."
            )
        positions[name] = position
    return positions
