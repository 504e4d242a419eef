"""Operations on Arrow columns of cells, and the words that stand for a missing value or a truth value."""

import unicodedata
from collections.abc import Sequence
from typing import TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from posteriori.runtime.kinds import Kind

ArrowColumn: TypeAlias = pa.Array | pa.ChunkedArray

_MISSING_WORDS = ("NA", "N/A", "N.A.", "#N/A", "<NA>", "NaN", "NaT", "Null", "(null)", "None", "Nil")
# In a column of numbers, dates or truth values. Among strings these are values like any other.
MISSING_MARKS = (
    *(spelling for word in _MISSING_WORDS for spelling in sorted({word, word.lower(), word.upper()})),
    *("#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!", "#SPILL!", "#CALC!"),  # Excel's errors
    *("?", "-", "--", "–", "—", ".", "\\N"),
)
# The words that ``pandas.read_csv`` turns into missing values, whatever their column holds.
MISSING_TO_PANDAS = frozenset(["NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "None"])

# In lower case.
TRUTHS = {
    **dict.fromkeys(["true", "t", "yes", "y", "on", "1", "1.0"], True),
    **dict.fromkeys(["false", "f", "no", "n", "off", "0", "0.0"], False),
}

_KIND_TESTS = {
    Kind.STRING: (pa.types.is_large_string, pa.types.is_string, pa.types.is_string_view),
    Kind.NUMBER: (pa.types.is_floating, pa.types.is_integer, pa.types.is_decimal),
    Kind.BOOLEAN: (pa.types.is_boolean,),
    Kind.DATE: (pa.types.is_timestamp, pa.types.is_date, pa.types.is_time, pa.types.is_duration),
    Kind.EMPTY: (pa.types.is_null,),
}


def kind_of(arrow_type: pa.DataType) -> Kind:
    if pa.types.is_dictionary(arrow_type):
        return kind_of(arrow_type.value_type)
    for kind, tests in _KIND_TESTS.items():
        for is_of_kind in tests:
            if is_of_kind(arrow_type):
                return kind
    return Kind.OTHER


def whole(column: ArrowColumn) -> pa.Array:
    """The column in one piece."""
    if isinstance(column, pa.Array):
        return column
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def plain(column: ArrowColumn) -> ArrowColumn:
    """The column without dictionary coding, and of a type that all of Arrow's functions take."""
    if pa.types.is_dictionary(column.type):
        coded = whole(column)
        return plain(coded.dictionary).take(coded.indices)
    return column.cast(pa.large_string()) if pa.types.is_string_view(column.type) else column


def coded(column: ArrowColumn) -> pa.DictionaryArray:
    """The column as codes into its distinct cells, so that each of those need be examined only once."""
    if not pa.types.is_dictionary(column.type):
        return whole(plain(column)).dictionary_encode()
    column = whole(column)
    if pa.types.is_string_view(column.type.value_type):
        return pa.DictionaryArray.from_arrays(column.indices, plain(column.dictionary))
    return column


def count(column: ArrowColumn) -> int:
    """The number of cells that are not null."""
    return int(len(column) - column.null_count)


def without(text: pa.Array, marks: Sequence[str]) -> pa.Array:
    """Make the cells that equal one of the marks null."""
    is_mark = pc.is_in(text, pa.array(marks, text.type))
    return pc.if_else(is_mark, pa.scalar(None, text.type), text) if is_mark.true_count else text


def matching(text: pa.Array, pattern: str) -> pa.Array:
    """Keep the cells that match a pattern in full, and make the others null."""
    matches = pc.match_substring_regex(text, f"^(?:{pattern})$")
    return pc.if_else(matches, text, pa.scalar(None, text.type))


def is_ascii(text: pa.Array) -> bool:
    return not pc.string_is_ascii(text).false_count


def tidy(cell: str) -> str:
    """One cell as ``trimmed`` leaves it."""
    return unicodedata.normalize("NFC", cell.strip())


def trimmed(column: ArrowColumn, missing_marks: Sequence[str] = ("",)) -> pa.Array:
    """Text without the spaces around it, with one spelling for each accented letter, and null for the marks."""
    if pa.types.is_dictionary(column.type):
        text = coded(column)
        distinct = trimmed(text.dictionary, missing_marks)
        return text if distinct.equals(text.dictionary) else distinct.dictionary_encode().take(text.indices)
    text = pc.utf8_trim_whitespace(whole(plain(column)))
    if not is_ascii(text):
        text = pc.utf8_normalize(text, "NFC")
    return without(text, missing_marks)
