"""A scorecard as an Excel workbook, laid out to be read and printed."""

import io
import os
from pathlib import Path

import xlsxwriter

from posteriori.runtime.atomic import replacing
from posteriori.runtime.errors import ParameterError
from posteriori.scorecard.card import Card

# The width and the number format of each column of the card's table.
_LAYOUT = {
    "column": (32, "@"),
    "range": (48, "@"),
    "rows": (10, "#,##0"),
    "rate": (9, "0.0%"),
    "woe": (9, "0.000"),
    "iv": (9, "0.0000"),
    "points": (8, "0"),
}
# Names and categories are users' text, which must stay text.
_OPTIONS = {"in_memory": True, "strings_to_formulas": False, "strings_to_urls": False}


def write_card(card: Card, path: str | os.PathLike[str]) -> None:
    """The first sheet is the table. The second says what the points mean, and which columns are left out."""
    if Path(path).suffix.lower() != ".xlsx":
        raise ParameterError(f"Cannot write the card to {path}: the name must end in .xlsx.")
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, _OPTIONS) as book:
        _write_table(book, card)
        notes = book.add_worksheet("Notes")
        left_out = [f"{name} is left out: {reason}." for name, reason in card.model.left_out.items()]
        notes.write_column(
            0, 0, [card.scale_text(), "A row's score is the sum of one line of each column.", *left_out]
        )
    with replacing(path) as scratch:
        scratch.write_bytes(content.getvalue())


def _write_table(book: xlsxwriter.Workbook, card: Card) -> None:
    sheet, table = book.add_worksheet("Scorecard"), card.table().astype({"column": str})
    starts_a_column = table["column"].ne(table["column"].shift()).tolist()
    for position, (heading, (width, number_format)) in enumerate(_LAYOUT.items()):
        is_text = number_format == "@"
        style = {"num_format": number_format, "align": "left" if is_text else "right", "valign": "top"}
        plain, ruled = (book.add_format(style | {"text_wrap": is_text, "top": rule}) for rule in (0, 1))
        sheet.set_column(position, position, width)
        sheet.write_string(0, position, heading, book.add_format(style | {"bold": True}))
        cells = table[heading].astype(object).where(table[heading].notna(), None)
        for line, (cell, is_first) in enumerate(zip(cells, starts_a_column, strict=True), 1):
            write = sheet.write_string if is_text else sheet.write
            write(line, position, cell, ruled if is_first else plain)
    sheet.freeze_panes(1, 0)
    sheet.repeat_rows(0)
    sheet.fit_to_pages(1, 0)
