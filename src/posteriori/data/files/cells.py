"""Operations on columns of cells, whatever they spell."""

from collections.abc import Sequence
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

from posteriori.runtime.kinds import Kind

_MISSING_WORDS = ("NA", "N/A", "N.A.", "#N/A", "<NA>", "NaN", "NaT", "Null", "(null)", "None", "Nil")
# In a column of numbers, dates or truth values. Among strings these are values like any other.
MISSING_MARKS = (
    *(spelling for word in _MISSING_WORDS for spelling in {word, word.lower(), word.upper()}),
    *("?", "-", "--", "–", "—", ".", "\\N"),
)

_KIND_TESTS = {
    Kind.NUMBER: (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal),
    Kind.BOOLEAN: (pa.types.is_boolean,),
    Kind.DATE: (pa.types.is_timestamp, pa.types.is_date, pa.types.is_time, pa.types.is_duration),
    Kind.STRING: (pa.types.is_string, pa.types.is_large_string, pa.types.is_string_view),
    Kind.EMPTY: (pa.types.is_null,),
}


def kind_of(type_: pa.DataType) -> Kind:
    if pa.types.is_dictionary(type_):
        return kind_of(type_.value_type)
    return next((kind for kind, tests in _KIND_TESTS.items() if any(is_(type_) for is_ in tests)), Kind.OTHER)


def whole(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    return column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column


def plain(column: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    return column.cast(column.type.value_type) if pa.types.is_dictionary(column.type) else column


def without(text: pa.Array, marks: Sequence[str]) -> pa.Array:
    """Make the cells that equal one of the marks null."""
    marked = pc.is_in(text, pa.array(marks, text.type))
    return pc.if_else(marked, None, text) if marked.true_count else text


def trimmed(column: pa.Array | pa.ChunkedArray, missing_marks: Sequence[str] = ("",)) -> pa.Array:
    """Text without the spaces around it, and with nulls for blanks."""
    text = whole(column)
    if not pa.types.is_dictionary(text.type):
        return without(_composed(pc.utf8_trim_whitespace(text)), missing_marks)
    values = trimmed(text.dictionary, missing_marks)
    return text if values.equals(text.dictionary) else values.dictionary_encode().take(text.indices)


def _composed(text: pa.Array) -> pa.Array:
    """Spell each accented letter one way."""
    return pc.utf8_normalize(text, "NFC") if pc.string_is_ascii(text).false_count else text


def may_have_blank_row(columns: Sequence[pa.ChunkedArray]) -> bool:
    """A quick test, on columns of numbers and of dictionary-coded text, that errs toward yes."""
    gaps = [column.is_null() for column in columns if not pa.types.is_dictionary(column.type)]
    if gaps and not pc.any(reduce(pc.and_, gaps)).as_py():
        return False
    texts = (column for column in columns if pa.types.is_dictionary(column.type))
    return all(any(trimmed(chunk.dictionary).null_count for chunk in text.chunks) for text in texts)


def matching(text: pa.Array, pattern: str) -> pa.Array:
    """Keep the cells that match a pattern in full, and make the others null."""
    return pc.if_else(pc.match_substring_regex(text, f"^(?:{pattern})$"), text, None)


def count(column: pa.Array) -> int:
    return len(column) - column.null_count
