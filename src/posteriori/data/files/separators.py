"""Finding what separates the cells of a text file."""

from collections import Counter
from itertools import islice
from typing import NamedTuple

from posteriori.data.files.headers import LEAST_SHARE_OF_ROWS
from posteriori.data.files.layout import SAMPLE_ROWS
from posteriori.data.files.records import records
from posteriori.data.files.text import TextBlock

_SEPARATORS = (b"\t", b";", b"|", b",")  # of two that fit equally well, the first is rarer inside cells


class Steadiness(NamedTuple):
    """How evenly a separator splits the first lines."""

    share: float  # of the rows, that have the commonest width
    width: int


def steadiness(head: TextBlock, separator: bytes) -> Steadiness:
    sample = islice(records(head.data, separator, complete=head.ends_file), SAMPLE_ROWS)
    filled = [row for row in sample if any(cell.strip() for cell in row.cells)]
    rows = [row for row in filled if not row.cells[0].startswith(b"# ")] or filled
    widths = Counter(len(row.cells) for row in rows if len(row.cells) > 1 and not row.stray_quote)
    if not widths:
        return Steadiness(0, 1)
    width, count = widths.most_common(1)[0]
    if count == 1 and len(rows[0].cells) == 1:
        return Steadiness(0, 1)  # one cell that holds a separator makes no table out of a single column
    return Steadiness(count / len(rows), width)


def find_separator(head: TextBlock) -> tuple[bytes, Steadiness]:
    """The separator that splits the most rows into the same number of cells. A single column gets a comma."""
    scores = {separator: steadiness(head, separator) for separator in _SEPARATORS}
    best = max(scores, key=scores.__getitem__)
    return (best, scores[best]) if scores[best].share > LEAST_SHARE_OF_ROWS else (b",", Steadiness(0, 1))
