"""What can be wrong with a cell, and what to do about it, as the rest of a sentence that starts with the cell."""

from collections.abc import Callable

from posteriori.data.parsing import numbers
from posteriori.runtime.kinds import Kind
from posteriori.runtime.mentions import mention
from posteriori.runtime.records import Name

Problem = Callable[[str], str]  # from the cell to those words, which are made only when they are needed


def ambiguous_number(_: str) -> str:
    return (
        "could have a decimal mark or a thousands separator. "
        f"Name the mark with {mention('ReadOptions.decimal', '.')} or {mention('ReadOptions.decimal', ',')}"
    )


def ambiguous_date(_: str) -> str:
    day_first, month_first = mention("ReadOptions.day_first", True), mention("ReadOptions.day_first", False)
    return f"could have the day or the month first. Say which with {day_first} or {month_first}"


def late_code(name: Name) -> str:
    as_string, as_number = (mention("ReadOptions.types", {name: kind}) for kind in ("string", "number"))
    return (
        "would lose digits as a number, though the other rows are numbers. "
        f"Say which the column holds with {as_string} or {as_number}"
    )


def unreadable(name: Name, kind: Kind) -> Problem:
    def problem(cell: str) -> str:
        remedy = f"Correct or empty the cell, or give {mention('ReadOptions.missing', [cell])}"
        if kind is Kind.BOOLEAN:
            return f"is neither true nor false. {remedy}"
        as_strings = f"To have the column read as categories, fit with {mention('ReadOptions.types', {name: 'string'})}"
        if kind is Kind.NUMBER:
            return f"is not a number like the others. {remedy}. {as_strings}"
        if numbers.may_be_one(cell):
            return "is not a date like the others. Have a spreadsheet show its day numbers as dates"
        return f"is not a date or time like the others. {remedy}. {as_strings}"

    return problem
