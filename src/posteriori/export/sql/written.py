"""Numbers and dates that a table stores as text, such as ``13.5%`` or ``31/01/2024``, as regular expressions.

They cover the common forms among those that ``data.parsing`` reads. Any other makes the query refuse the row.
Both DuckDB and PostgreSQL understand these patterns.
"""

from posteriori.data.parsing.dates import USUAL_FIRST_YEAR

CURRENCY_SIGNS = "$€£¥₹"

_MONTH_NAME = "(jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec)[a-z]*"
_DAY = "([0-9][0-9]?)"
_YEAR = "([0-9]{4})"


def group_mark(decimal: str | None) -> str:
    """What stands between thousands. A model that never met a decimal mark cannot tell what 1,234 is."""
    return {".": ",", ",": ".", None: ""}[decimal]


def number_pattern(decimal: str | None) -> str:
    point = f"[{decimal or '.'}]"
    whole = f"([0-9]+|[1-9][0-9]?[0-9]?([ {group_mark(decimal)}][0-9]{{3}})+)"
    digits = f"({whole}({point}[0-9]*)?|{point}[0-9]+)([eE][-+]?[0-9]+)?"
    amount = f"([{CURRENCY_SIGNS}] ?)?{digits}( ?[%{CURRENCY_SIGNS}])?"
    return f"^([-+]?{amount}|[(]{amount}[)])$"  # accountants put a negative amount in brackets


def date_rewrites(day_first: bool | None, first_year: int | None) -> list[tuple[str, str]]:
    """Patterns and their replacements that, applied in order, put a date as year-month-day."""
    rewrites = [
        *_century_rewrites(first_year or USUAL_FIRST_YEAR),
        (f"^{_YEAR}[/.]{_DAY}[/.]{_DAY}", r"\1-\2-\3"),
        (f"^{_YEAR}([0-9][0-9])([0-9][0-9])$", r"\1-\2-\3"),
        (f"^{_YEAR}[-/]([0-9][0-9])$", r"\1-\2-1"),
        (f"^{_DAY}[-/ ]?{_MONTH_NAME},?[-/ ]?{_YEAR}", r"\3-\2-\1"),
        (f"^{_MONTH_NAME}[- ]{_DAY},?[- ]{_YEAR}", r"\3-\1-\2"),
        (f"^{_MONTH_NAME},?[-/ ]?{_YEAR}$", r"\2-\1-1"),
    ]
    if day_first is not None:
        rewrites.append((f"^{_DAY}[-/.]{_DAY}[-/.]{_YEAR}", r"\3-\2-\1" if day_first else r"\3-\1-\2"))
    return rewrites


def _century_rewrites(first_year: int) -> list[tuple[str, str]]:
    """Two digits stand for one of the hundred years from ``first_year``."""
    before_year = "^([0-9][0-9]?[-/.][0-9][0-9]?[-/.]|[0-9][0-9]?[- ][a-z]+[- ]|[a-z]+-)"
    century, (tens, ones) = first_year // 100, divmod(first_year % 100, 10)
    from_first_year = f"{tens}[{ones}-9]" + (f"|[{tens + 1}-9][0-9]" if tens < 9 else "")
    return [
        (f"{before_year}({from_first_year})( |$)", rf"\1{century:02}\2\3"),
        (f"{before_year}([0-9][0-9])( |$)", rf"\1{century + 1:02}\2\3"),
    ]
