"""Formulas such as ``default ~ . - id``, which choose the target and the predictors. Nothing in them is run."""

import re
from difflib import get_close_matches
from typing import Any

from posteriori.files import find_column
from posteriori.runtime.errors import DataError, ParameterError, listing
from posteriori.runtime.records import Name, Names

# Anything else is a call, an interaction or a power, none of which names a column.
_PLAIN = re.compile(r"(?:`[^`\\]+`|[\w.\s~+-])*")


def column_named(name: Any, names: Names, role: str) -> Name:
    """The column that a user means by ``name``, which may be typed in another letter case."""
    if name in names:
        return name
    by_text = {str(own): own for own in names}
    if (found := find_column(str(name), list(by_text))) is not None:
        return by_text[found]
    close = get_close_matches(str(name), by_text, 1)
    advice = f"Did you mean {close[0]!r}?" if close else f"Its columns are {listing(names, 20)}."
    raise DataError(f"The data has no column {name!r} to use as {role}. {advice}")


def parse_formula(formula: str, names: Names) -> tuple[Name, list[Name]]:
    """The target and the predictors, in the order of the table."""
    from formulaic.errors import FormulaicError
    from formulaic.parser.algos import tokenize

    def refuse(reason: str) -> ParameterError:
        return ParameterError(f"Cannot use the formula {formula!r}: {reason}")

    if not _PLAIN.fullmatch(formula):
        raise refuse(
            "it may hold only column names, '~', '+', '-' and '.'. Put unusual names in `backticks`, "
            "and compute transformations or interactions as columns beforehand."
        )
    try:
        tokens = [(token.token, token.kind is not None and token.kind.value) for token in tokenize(formula)]
    except FormulaicError as error:
        raise refuse(str(error).splitlines()[0]) from None
    words = _split_operators(tokens)
    if len(words) < 3 or words[0][1] or words[1] != ("~", True):
        raise refuse("it must be one target column, then '~', then the predictors, as in 'y ~ a + b'.")
    target = column_named(words[0][0], names, "the target")
    terms = words[2:] if words[2] == ("-", True) else [("+", True), *words[2:]]
    chosen: set[Name] = set()
    for at in range(0, len(terms), 2):
        (sign, is_sign), (word, is_operator) = terms[at], terms[at + 1] if at + 1 < len(terms) else ("", True)
        if not is_sign or sign not in "+-" or (is_operator and word != "."):
            raise refuse("join the predictors with '+' or '-', and put names with spaces in `backticks`.")
        if word in ("0", "1") and word not in map(str, names):
            continue  # R's intercept, whose part the prior plays
        named = set(names) - {target} if is_operator else {column_named(word, names, "a predictor")}
        if sign == "+" and target in named:
            raise refuse(f"the target {target!r} cannot also be a predictor.")
        chosen = chosen | named if sign == "+" else chosen - named
    if not chosen:
        raise refuse("it leaves no predictors.")
    return target, [name for name in names if name in chosen]


def _split_operators(tokens: list[tuple[str, Any]]) -> list[tuple[str, bool]]:
    """Each name or single operator, and whether it is an operator. The tokenizer runs operators together."""
    words: list[tuple[str, bool]] = []
    for text, kind in tokens:
        words += [(sign, True) for sign in text] if kind == "operator" or text == "." else [(text, False)]
    return words
