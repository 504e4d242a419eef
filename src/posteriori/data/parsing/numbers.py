"""Numbers as people write them: with either decimal mark, grouped digits, a currency or a percent sign."""

import re
import unicodedata
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

from posteriori.data.parsing.cells import count, is_ascii, matching

_SPACES = " \u00a0\u2009\u202f"
# A list, since any three capitals would also take in the likes of "INV 123".
_CURRENCY_CODES = (
    "USD EUR GBP JPY CNY RMB CHF CAD AUD NZD HKD SGD TWD KRW INR IDR MYR THB PHP VND PKR BDT SEK NOK DKK ISK "
    "PLN CZK HUF RON BGN TRY RUB UAH ILS AED SAR QAR EGP ZAR NGN KES MAD BRL MXN ARS CLP COP PEN"
)
_CURRENCY_SIGNS = r"(?:US|AU|CA|NZ|HK|[ACRS])?\$|[€£¥₹₩₽₺₪₫₴₦₱฿]|kr\.?|zł|Kč|Rs\.?|Fr\."
CURRENCY = f"[{_SPACES}]?(?:{_CURRENCY_SIGNS}|{_CURRENCY_CODES.replace(' ', '|')})[{_SPACES}]?"
_ADORNMENT = f"^([-+]?){CURRENCY}|(?:{CURRENCY}|[{_SPACES}]?%)$"
_ACCOUNTANTS_MINUS = r"^\(([^-+]+)\)$|^([^-+]+)-$"
_EITHER_WAY = r"[-+]?[1-9]\d{0,2}[.,]\d{3}"  # a thousand times larger with one decimal mark than the other
_EXACT_WHOLE_NUMBERS = 2**53

# So many different cells do not all have three digits after their mark by chance.
_TELLING_CELLS = 20
_TELLING_CELLS_BESIDE_HUNDREDS = 5
# Codes repeat, and amounts seldom do.
_MANY_AMOUNTS = 50


def _pattern(decimal: str) -> str:
    group = f"[{',' if decimal == '.' else '.'}'’{_SPACES}]"
    grouped = rf"[1-9]\d{{0,2}}(?:{group}\d{{3}})+"
    lakhs = r"|[1-9]\d?(?:,\d\d)+,\d{3}" if decimal == "." else ""
    digits = rf"(?:\d+|{grouped}{lakhs})(?:[{decimal}]\d*)?|[{decimal}]\d+"
    return rf"[-+]?(?:(?:{digits})(?:[eE][-+]?\d+)?|(?i:inf|infinity))"


def may_be_one(cell: str) -> bool:
    """A quick test of one cell, which errs toward yes."""
    bare = re.sub(_ADORNMENT, "", unicodedata.normalize("NFKC", cell).strip("()−-"))
    return re.fullmatch(rf"[-+−]?[\d.,][\d.,'’{_SPACES}]*(?:[eE][-+]?\d+)?", bare) is not None


def _bare(text: pa.Array) -> pa.Array:
    """Drop what stands around the digits and the sign."""
    if not pc.match_substring_regex(text, r"[^-+\d.,]|-$").true_count:
        return text
    if not is_ascii(text):
        has_wide_digits = pc.match_substring_regex(text, "[０-９]")
        text = pc.if_else(has_wide_digits, pc.utf8_normalize(text, "NFKC"), text)
        text = pc.replace_substring(text, "−", "-")
    text = pc.replace_substring_regex(text, _ACCOUNTANTS_MINUS, r"-\1\2")
    return pc.replace_substring_regex(text, _ADORNMENT, r"\1")


def _plain_numbers(text: pa.Array) -> pa.Array | None:
    """The numbers, if every cell is written as a program would write it."""
    with suppress(pa.ArrowInvalid):
        text[:16].cast(pa.float64())  # a cast is slow to fail, since it makes a message for each bad cell
        return text.cast(pa.float64())
    return None


def read(text: pa.Array, decimal: str) -> pa.Array:
    """The numbers that cells spell with this decimal mark, and null for the other cells."""
    if decimal == "." and (numbers := _plain_numbers(text)) is not None:
        return numbers
    digits = matching(_bare(text), _pattern(decimal))
    digits = pc.replace_substring_regex(digits, f"[^-+0-9A-Za-z{decimal}]", "")
    numbers = pc.replace_substring(digits, ",", ".").cast(pa.float64())
    return pc.if_else(pc.match_substring(text, "%"), pc.divide(numbers, 100.0), numbers)


def read_either_way(text: pa.Array) -> pa.Array:
    """As ``read``, with a point for the decimal mark or, failing that, a comma."""
    numbers = read(text, ".")
    return pc.coalesce(numbers, read(text, ",")) if numbers.null_count > text.null_count else numbers


def ambiguous(text: pa.Array, points_may_group: bool) -> pa.Array:
    """Which cells depend on the decimal mark. Unless ``points_may_group``, a point is taken to be it."""
    if are_whole(text):
        return pa.repeat(False, len(text))
    either_way = pc.match_substring_regex(_bare(text), f"^{_EITHER_WAY}$")
    return either_way if points_may_group else pc.and_(either_way, pc.match_substring(text, ","))


def decimal_mark(distinct: pa.Array) -> str | None:
    """The decimal mark that these distinct cells show, if they are mostly numbers and show one."""
    if _plain_numbers(distinct) is not None:
        if _has_sure_point(distinct[:16]) or _has_sure_point(distinct):
            return "."
        return _mark_beside_hundreds(distinct)
    with_point = count(read(distinct, "."))
    with_comma = count(read(distinct, ","))
    if 2 * max(with_point, with_comma) <= count(distinct):
        return None
    if with_point == with_comma:
        return _mark_beside_hundreds(_bare(distinct))
    return "." if with_point > with_comma else ","


def _has_sure_point(plain_numbers: pa.Array) -> bool:
    points = pc.match_substring(plain_numbers, ".").true_count
    return bool(points) and points > count(matching(plain_numbers, _EITHER_WAY))


def _mark_beside_hundreds(bare: pa.Array) -> str | None:
    """545 and 1.757 in one column: a writer of three decimals would have put 545.000, so the point groups."""
    if are_whole(bare):
        return None
    marked = matching(bare, _EITHER_WAY)
    hundreds = matching(bare, r"[-+]?[1-9]\d\d")
    if count(marked) < _TELLING_CELLS_BESIDE_HUNDREDS or count(hundreds) < 2:
        return None
    if count(matching(bare, r"[-+]?\d{4,}")):
        return None
    return "," if pc.match_substring(marked, ".").true_count else "."


def commas_likely_group(distinct: pa.Array) -> bool:
    """Whether many cells are like 58,731, and none like 58.731. A slip here would scale them all alike."""
    if pc.match_substring(distinct, ".").true_count:
        return False
    return bool(ambiguous(distinct, points_may_group=False).true_count >= _TELLING_CELLS)


def are_whole(text: pa.Array) -> bool:
    return not any(pc.match_substring(text, mark).true_count for mark in ".,")


def codes(text: pa.Array) -> pa.Array:
    """Which cells are whole numbers that would lose something as numbers: leading zeros, or their last digits."""
    return pc.or_(padded(text), _too_long(text))


def padded(text: pa.Array) -> pa.Array:
    return pc.match_substring_regex(text, r"^0\d+$")


def _too_long(text: pa.Array) -> pa.Array:
    digits = pc.utf8_ltrim(matching(text, r"-?\d{16,}"), "-")
    # Digits of one length sort as their numbers do.
    is_above = pc.greater(pc.utf8_lpad(digits, 17, "0"), f"{_EXACT_WHOLE_NUMBERS:017}")
    return pc.or_(pc.greater(pc.binary_length(digits), 17), is_above).fill_null(False)


def are_codes(distinct: pa.Array, cell_count: int) -> bool:
    """Whether the distinct values of so many cells are better kept as written: 007, +1 and -1, or (1) and (2)."""
    if not are_whole(distinct):
        return False
    with suppress(pa.ArrowInvalid):  # the usual case, without the cost of compiling patterns
        if distinct.cast(pa.int32()).cast(distinct.type).equals(distinct):
            return False
    if _too_long(distinct).true_count:
        return True
    if padded_count := padded(distinct).true_count:
        seldom_repeat = len(distinct) > max(_MANY_AMOUNTS, cell_count / 2)
        # Only some postal codes start with a zero, but a field of fixed width is made wide enough for any amount.
        return not (seldom_repeat and padded_count > 0.9 * len(distinct))
    are_two_signs = len(distinct) <= 2 and pc.starts_with(distinct, "+").true_count > 0
    are_telephones = count(matching(distinct, r"\+\d{8,}")) == len(distinct)
    are_bracketed = count(matching(distinct, _ACCOUNTANTS_MINUS)) == len(distinct)
    return bool(are_two_signs or are_telephones or (are_bracketed and len(distinct) <= _MANY_AMOUNTS))


def may_be_rounded(column: pa.ChunkedArray) -> bool:
    """Whether a column that was parsed as numbers holds one too large for all its digits."""
    return pa.types.is_floating(column.type) and (pc.max(pc.abs(column)).as_py() or 0) >= _EXACT_WHOLE_NUMBERS
