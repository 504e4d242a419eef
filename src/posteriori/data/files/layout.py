"""Finding the table in rows that people laid out: its separator, its header and its columns."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from posteriori.data.files.records import Bytes, records
from posteriori.runtime.errors import DataError

SAMPLE_ROWS = 200

Row = Sequence[str]

_SEPARATORS = (b"\t", b";", b"|", b",")  # of two that fit equally well, the first is rarer inside cells
_NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,]*(?:[eE][-+]?\d+)?")


class Layout(NamedTuple):
    header: int  # its index among the rows
    positions: Mapping[str, int]  # of each column within a row
    width: int  # cells in a row, up to the last column
    metas: tuple[str, ...] = ()


def find_separator(head: Bytes, complete: bool) -> bytes:
    """The separator that splits the most rows into the same number of cells."""

    def steadiness(separator: bytes) -> tuple[float, int]:
        sample = islice(records(head, separator, complete=complete), SAMPLE_ROWS)
        rows = [record for record in sample if any(cell.strip() for cell in record.cells)]
        widths = Counter(len(row.cells) for row in rows if len(row.cells) > 1 and not row.stray_quote)
        width, count = widths.most_common(1)[0] if widths else (1, 0)
        # A few cells that hold a separator do not make a table out of a single column.
        return (count / len(rows), width) if count > 1 or (rows and len(rows[0].cells) > 1) else (0, 1)

    scores = {separator: steadiness(separator) for separator in _SEPARATORS}
    best = max(scores, key=scores.__getitem__)
    return best if scores[best][0] > 0.3 else b","


def find_layout(rows: Sequence[Row], where: str) -> Layout:
    """Find the header among the first rows of a table, whose cells are already trimmed."""
    filled = [index for index, row in enumerate(rows) if any(row)]
    if not filled:
        raise DataError(f"{where} is empty.")
    table = [rows[index] for index in filled]
    first = _header_index(table)
    header, body = list(table[first]), table[first + 1 :]
    if _is_data(header, body):
        raise DataError(f"{where} starts with data, not with column names. Add a header row.")
    if body and all(len(row) == len(header) + 1 and row[0] == str(n) for n, row in enumerate(body, 1)):
        header.insert(0, "")  # R's write.table gives its row numbers no header cell
    names = {
        position: name or f"column {position + 1}"
        for position, name in enumerate(header)
        if name or any(column_of(body, position))
    }
    leftmost = min(names)
    metas = () if header[leftmost] else (names[leftmost],)
    return Layout(filled[first], positions_by_name(names, where), max(names) + 1, metas)


def positions_by_name(names: Mapping[int, str], where: str) -> dict[str, int]:
    positions: dict[str, int] = {}
    for position, written in names.items():
        name = unicodedata.normalize("NFC", written)
        if positions.setdefault(name, position) != position:
            raise DataError(
                f"{where} has two columns named {name!r}: numbers {positions[name] + 1} and {position + 1}. "
                "Rename one."
            )
    return positions


def _usual_width(rows: Sequence[Row]) -> int:
    # Counting from the end settles a tie for the table, not for a title above it.
    return Counter(map(len, reversed(rows))).most_common(1)[0][0] if rows else 0


def column_of(rows: Sequence[Row], position: int) -> list[str]:
    return [row[position] for row in rows if position < len(row)]


def _fullness(row: Row) -> int:
    return sum(map(bool, row))


def _header_index(rows: Sequence[Row]) -> int:
    """The first row that is more than half full, unless a better header follows it."""
    width = _usual_width(rows)
    fullest = max(_fullness(row) for row in rows if len(row) == width)
    for index, row in enumerate(rows):
        over_row_names = len(row) == width and not row[0] and all(row[1:])
        if row[0].startswith("#") and len(row) != width:
            continue
        if over_row_names or 2 * _fullness(row) > fullest:
            better = (
                later
                for later in range(index + 1, min(index + 10, len(rows)))
                if _fullness(rows[later]) > _fullness(row)
            )
            rival = next(better, None)
            return rival if rival and not over_row_names and _names_numbers(rows[rival:]) else index
    return next(index for index, row in enumerate(rows) if len(row) == width)


def _names_numbers(rows: Sequence[Row]) -> bool:
    """Whether the first row is all different words, with numbers under some."""
    words = [cell for cell in rows[0] if cell]
    return (
        len(set(words)) == len(words)
        and not any(_NUMBER.fullmatch(word) for word in words)
        and not any(name and name in column_of(rows[1:], position) for position, name in enumerate(rows[0]))
        and any(_NUMBER.fullmatch(cell) for row in rows[1:3] for cell in row)
    )


def _is_data(row: Row, body: Sequence[Row]) -> bool:
    """Whether each cell of a supposed header is a number, or a value from its own column."""
    cells = {position: cell for position, cell in enumerate(row) if cell}
    numbers = [cell for cell in cells.values() if _NUMBER.fullmatch(cell)]
    numbered_columns = numbers == [str(number) for number in range(len(cells))]
    return (
        bool(numbers)
        and not numbered_columns
        and all(
            _NUMBER.fullmatch(cell) or cell in column_of(body, position) for position, cell in cells.items()
        )
    )
