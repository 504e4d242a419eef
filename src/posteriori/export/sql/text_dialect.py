"""What DuckDB and PostgreSQL share: regular expressions, Unicode's normal forms and arrays of strings."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import ClassVar

import numpy as np
from sqlglot import exp

from posteriori.encoding.token_rules import Role, code_point_ranges
from posteriori.export.arithmetic.characters import SPACES, capitals_of, character_class
from posteriori.export.sql.dialect import Dialect
from posteriori.export.sql.syntax import Sql, call, string, when
from posteriori.export.sql.written import CURRENCY_SIGNS, date_rewrites, group_mark, number_pattern


class TextDialect(Dialect):
    """A database that can cut text into words."""

    composing_template: ClassVar[str]  # the_text in the normal form NFC
    is_match_template: ClassVar[str]  # whether the_pattern is found in the_text
    matching_template: ClassVar[str]  # the vector of the matches of the_pattern in the_text
    # The vector of the characters of the_tokens, spaced as ``Vocabulary`` says.
    spelling_out_template: ClassVar[str]
    distinct_template: ClassVar[str]  # the_vector without repeats

    @abstractmethod
    def escape(self, point: int) -> str:
        """A code point, as it is written in a regular expression."""

    @abstractmethod
    def find_runs(self, items: Sql, length: int, separator: str, found: Mapping[str, int]) -> Sql:
        """The vector of ``found[separator.join(run)]``, for those runs of neighbouring items that it has."""

    def read_text(self, column: Sql) -> Sql:
        return self.fill('CAST(the_column AS TEXT) COLLATE "C"', column=column)

    def written_number(self, text: Sql, decimal: str | None) -> Sql:
        return self.fill(
            f"""
            CASE
              WHEN the_is_number
              THEN CAST(TRANSLATE(the_text, the_old, '.-') AS {self.double_type})
                / CASE WHEN STRPOS(the_text, '%') > 0 THEN 100 ELSE 1 END
              ELSE the_infinity
            END
            """,
            is_number=self.fill(self.is_match_template, text=text, pattern=string(number_pattern(decimal))),
            text=text,
            # TRANSLATE drops the characters that have no replacement.
            old=string(f"{decimal or '.'}({group_mark(decimal)}) %{CURRENCY_SIGNS}"),
            infinity=self.number(np.inf),
        )

    def as_iso_date(self, text: Sql, day_first: bool | None, first_year: int | None) -> Sql:
        rewritten = text
        for pattern, replacement in date_rewrites(day_first, first_year):
            rewritten = call(
                "REGEXP_REPLACE", rewritten, string(pattern), self.text(replacement), string("i")
            )
        return when(exp.Like(this=text, expression=string("____-__-__%")), text, rewritten)

    def trimmed(self, text: Sql) -> Sql:
        space = character_class(((point, point) for point in map(ord, SPACES)), self.escape)
        return call("REGEXP_REPLACE", text, self.text(f"^{space}+|{space}+$"), string(""), string("g"))

    def lowered(self, text: Sql, alphabet: set[str]) -> Sql:
        composed = self.fill(self.composing_template, text=text)
        capitals = capitals_of(alphabet)
        if not capitals:
            return composed
        return call("TRANSLATE", composed, string("".join(capitals)), string("".join(capitals.values())))

    def tokens(self, text: Sql, alphabet: set[str], punctuation: bool) -> Sql:
        """The vector of the text's tokens, by the rules of ``encoding.token_rules``."""

        def one_of(*roles: Role) -> str:
            return character_class(code_point_ranges(*roles), self.escape)

        word = f"{one_of(Role.LETTER)}{one_of(Role.LETTER, Role.MARK)}*"
        sign = one_of(Role.ALONE, Role.PUNCTUATION) if punctuation else one_of(Role.ALONE)
        pattern = f"{word}|{sign}{one_of(Role.MARK)}*"
        lowered = self.lowered(text, alphabet)
        visible = call("REGEXP_REPLACE", lowered, self.text(one_of(Role.INVISIBLE)), string(""), string("g"))
        return self.fill(self.matching_template, text=visible, pattern=self.text(pattern))
