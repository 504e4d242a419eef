"""Numbers as people write them: with either decimal mark, grouped digits, a currency or a percent sign."""

from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

from posteriori.data.files.cells import count, matching

_SPACES = " \u00a0\u2009\u202f"
_CURRENCY = f"[{_SPACES}]?[$€£¥₹][{_SPACES}]?"
_EITHER_WAY = r"[-+]?[1-9]\d{0,2}[.,]\d{3}"
_ACCOUNTANTS_MINUS = r"^\(([^-+]+)\)$|^([^-+]+)-$"
_EXACT_WHOLE_NUMBERS = 2**53


def _pattern(decimal: str) -> str:
    group = f"[{',' if decimal == '.' else '.'}'’{_SPACES}]"
    grouped = rf"[1-9]\d{{0,2}}(?:{group}\d{{3}})+"
    lakhs = r"|[1-9]\d?(?:,\d\d)+,\d{3}" if decimal == "." else ""
    digits = rf"(?:\d+|{grouped}{lakhs})(?:[{decimal}]\d*)?|[{decimal}]\d+"
    return rf"[-+]?(?:(?:{digits})(?:[eE][-+]?\d+)?|(?i:inf|infinity))"


def _bare(text: pa.Array) -> pa.Array:
    """Drop what stands around the digits and the sign."""
    text = pc.replace_substring(text, "−", "-")
    text = pc.replace_substring_regex(text, _ACCOUNTANTS_MINUS, r"-\1\2")
    return pc.replace_substring_regex(text, f"^([-+]?){_CURRENCY}|(?:{_CURRENCY}|[{_SPACES}]?%)$", r"\1")


def read(text: pa.Array, decimal: str) -> pa.Array:
    """The numbers that cells spell with this decimal mark, and null for the other cells."""
    if decimal == ".":
        with suppress(pa.ArrowInvalid):
            return text.cast(pa.float64())
    digits = matching(_bare(text), _pattern(decimal))
    digits = pc.replace_substring_regex(digits, f"[^-+0-9A-Za-z{decimal}]", "")
    values = pc.replace_substring(digits, ",", ".").cast(pa.float64())
    return pc.if_else(pc.match_substring(text, "%"), pc.divide(values, 100.0), values)


def ambiguous(text: pa.Array, points_may_group: bool) -> pa.Array:
    """Which cells are a thousand times larger with one decimal mark than with the other."""
    if are_whole(text):
        return pa.repeat(False, len(text))
    either = pc.match_substring_regex(_bare(text), f"^{_EITHER_WAY}$")
    return either if points_may_group else pc.and_(either, pc.match_substring(text, ","))


def decimal_mark(text: pa.Array) -> str | None:
    """The decimal mark that these cells show, if they are mostly numbers and show one."""
    with suppress(pa.ArrowInvalid):
        text.cast(pa.float64())
        return "." if _show_a_point(text[:16]) or _show_a_point(text) else None
    with_point, with_comma = count(read(text, ".")), count(read(text, ","))
    if with_point == with_comma or 2 * max(with_point, with_comma) <= count(text):
        return None
    return "." if with_point > with_comma else ","


def _show_a_point(plain: pa.Array) -> bool:
    points = pc.match_substring(plain, ".").true_count
    return bool(points) and points > count(matching(plain, _EITHER_WAY))


def are_whole(text: pa.Array) -> bool:
    return not any(pc.match_substring(text, mark).true_count for mark in ".,")


def codes(text: pa.Array) -> pa.Array:
    """Which cells are whole numbers that would lose something as numbers: leading zeros, or their last digits."""
    long = matching(text, r"-?\d{16,}")
    digits = pc.utf8_lpad(pc.utf8_ltrim(long, "-"), 17, "0")
    too_long = pc.or_(
        pc.greater(pc.binary_length(digits), 17), pc.greater(digits, f"{_EXACT_WHOLE_NUMBERS:017}")
    )
    return pc.or_(pc.match_substring_regex(text, r"^0\d+$"), too_long.fill_null(False))


def are_codes(text: pa.Array) -> bool:
    """Whether these whole numbers are better kept as written: 007, +1, or (1) and (2)."""
    if not are_whole(text):
        return False
    with suppress(pa.ArrowInvalid):  # the usual case, without the cost of compiling patterns
        if text.cast(pa.int32()).cast(text.type).equals(text):
            return False
    signed = pc.match_substring_regex(text, r"^\+\d+$").true_count
    bracketed = pc.match_substring_regex(text, _ACCOUNTANTS_MINUS).false_count == 0
    return bool(codes(text).true_count or signed or bracketed)


def may_be_rounded(column: pa.ChunkedArray) -> bool:
    """Whether a column that was parsed as numbers holds one too large for all its digits."""
    return pa.types.is_floating(column.type) and (pc.max(pc.abs(column)).as_py() or 0) >= _EXACT_WHOLE_NUMBERS


def common_unit(text: pa.Array) -> str | None:
    """The unit that follows a number in every cell, as in 39.1 mm."""
    units = pc.struct_field(
        pc.extract_regex(text, r"^[-+]?\d[\d.,]* ?(?P<unit>[\pL°][\pL/²³]{0,7})$"), 0
    ).unique()
    return units[0].as_py() if len(units) == 1 else None
