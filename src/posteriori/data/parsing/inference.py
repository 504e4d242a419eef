"""Telling what a column of strings holds, from a sample of its cells."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from posteriori.data.parsing import cells, dates, durations, numbers
from posteriori.runtime.errors import listing
from posteriori.runtime.kinds import Kind

SAMPLE_ROWS = 10_000
PROBE = 24  # cells that Python looks at first, since each of Arrow's patterns takes as long to compile
_LONGEST_VALUE = 64  # characters; no number or date has more
_MANY_VALUES = 20
_MANY_CODES = 50
_OPENING = re.compile(
    rf"\W*(?:{numbers.CURRENCY}\W*)?\d|(?i:{dates.WEEKDAY}(?:{dates.MONTH_NAME}\W*)?\d|-?PT?\d|Q\d)"
)
_NO_SIGN_OF_WORDS = {"", *cells.MISSING_MARKS, "true", "True", "TRUE", "false", "False", "FALSE"}
_NUMBER_WITH_UNIT = r"[-+]?\d[\d.,]* ?(?P<unit>[^\W\d_][^\W\d_]{0,3}(?:/[^\W\d_]{1,3})?[²³]?|°[CF]?)"


class Guess(NamedTuple):
    """What a column seems to hold."""

    kind: Kind
    has_strays: bool = False  # whether a few cells are not of that kind
    may_be_codes: bool = False  # whole numbers, among which a later 007 would be out of place


def guess(values: pa.Array) -> Guess:
    """What these trimmed strings spell. None of them is null or a mark for missing."""
    probe = probe_of(values)
    if all(cell.lower() in ("true", "false") for cell in probe):
        are_truths = pc.is_in(pc.ascii_lower(values), pa.array(["true", "false"], values.type))
        return Guess(Kind.STRING if are_truths.false_count else Kind.BOOLEAN)
    probe = _candidates(probe)
    if not probe:
        return Guess(Kind.STRING)
    coded = values.dictionary_encode()
    distinct = coded.dictionary
    if any(map(numbers.may_be_one, probe)):
        understood = numbers.read_either_way(distinct)
        if _is_mostly(understood, coded):
            if numbers.are_codes(distinct, len(values)) or _are_top_coded(distinct, understood):
                return Guess(Kind.STRING)
            may_be_codes = numbers.are_whole(distinct) and not numbers.padded(distinct).true_count
            return Guess(Kind.NUMBER, understood.null_count > 0, may_be_codes)
    if any(map(durations.may_be_one, probe)):
        understood = durations.read(distinct)
    elif any(dates.may_be_one(cell) for cell in probe):
        understood, _ = dates.read_either_way(distinct)
    else:
        return Guess(Kind.STRING)
    return (
        Guess(Kind.DATE, understood.null_count > 0) if _is_mostly(understood, coded) else Guess(Kind.STRING)
    )


def _candidates(some_cells: Sequence[str]) -> list[str]:
    """Those that begin as a number, a date or a time does. This one test rules out most columns of words."""
    return [cell for cell in filter(_OPENING.match, some_cells) if len(cell) <= _LONGEST_VALUE]


def are_words(some_cells: Sequence[str]) -> bool:
    """Whether a few cells, as they are stored, are enough to show that their column holds strings."""
    values = set(map(str.strip, some_cells)) - _NO_SIGN_OF_WORDS
    return bool(values) and not _candidates(list(values))


def probe_of(values: pa.Array) -> list[str]:
    """A few of the cells, from all over."""
    if len(values) > PROBE:
        values = values.take([index * len(values) // PROBE for index in range(PROBE)])
    return list(dict.fromkeys(values.drop_null().to_pylist()))


def _is_mostly(understood: pa.Array, coded: pa.DictionaryArray) -> bool:
    """Whether the distinct cells that were not understood look like slips, and not like categories."""
    values, words = cells.count(understood), understood.null_count
    if values > 30 * words:
        return True  # however often the odd word comes
    fitting_cells = cells.count(understood.take(coded.indices))
    stray_cells = len(coded) - fitting_cells
    are_rare = stray_cells <= max(1, len(coded) // 100)
    return fitting_cells > stray_cells and (are_rare or values > 10 * words)


def _are_top_coded(distinct: pa.Array, understood: pa.Array) -> bool:
    """In 0, 1, 2 and "3+", the last is no slip, however rare."""
    if not understood.null_count or len(distinct) > _MANY_VALUES:
        return False
    strays = distinct.filter(understood.is_null())
    return not cells.matching(strays, r"\d+ ?(?:\+|(?:or )?more)|[<>]=? ?\d+").null_count


def near_miss(distinct: Sequence[str]) -> str | None:
    """Why these distinct strings, most of which look like numbers or dates, are not read as such."""
    if len(distinct) <= _MANY_VALUES:
        return None
    probe = distinct[: 2 * PROBE]
    if 3 * len(_candidates(probe)) < len(probe):
        return None
    units = [re.fullmatch(_NUMBER_WITH_UNIT, cell) for cell in distinct]
    if all(units) and len(names := {unit["unit"] for unit in units if unit}) <= 2:
        return f"its numbers have a unit. To have them read as numbers, remove {listing(sorted(names))} from its cells"
    text = pa.array(distinct, pa.string())
    amounts = numbers.read_either_way(text)
    if not amounts.null_count:
        padded = text.filter(numbers.padded(text))
        if len(padded) and len(distinct) > _MANY_CODES:
            return f"cells such as {padded[0].as_py()!r} have leading zeros, as codes do"
        return None
    for noun, understood in (("numbers", amounts), ("dates", dates.read_either_way(text)[0])):
        if cells.count(understood) > max(_MANY_VALUES, understood.null_count) and understood.null_count:
            strays = text.filter(understood.is_null())
            return (
                f"among its {noun} are cells such as {listing(strays[:3].to_pylist())}. Correct or empty them"
            )
    return None
