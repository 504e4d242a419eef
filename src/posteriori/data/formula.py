"""Formulas such as ``default ~ . - id``, which choose the target and the predictors. Nothing in them is run."""

import re
from difflib import get_close_matches
from numbers import Integral
from textwrap import shorten
from typing import Any

from posteriori.data.files import find_column
from posteriori.runtime.errors import DataError, ParameterError, listing
from posteriori.runtime.records import Name, Names

# Anything else is a call, an interaction or a power, none of which names a column.
_PLAIN = re.compile(r"(?:`[^`\\]+`|[\w.\s~+-])*")


def column_named(name: Any, names: Names, role: str) -> Name:
    """The column that a user means by ``name``, which may be typed in another letter case."""
    if name in names:
        return name
    by_text = {str(column): column for column in names}
    if (found := find_column(str(name), list(by_text))) is not None:
        return by_text[found]
    numbered = f"column {name}"  # as the columns of a file without a header are called
    close = [numbered] if numbered in by_text else get_close_matches(str(name), by_text, 1)
    advice = f"Did you mean {close[0]!r}?" if close else f"Its columns are {listing(names, 20)}."
    raise DataError(f"The data has no column {name!r} to use as {role}. {advice}")


def column_named_or_at(key: Any, names: Names, role: str) -> Name:
    """A whole number that names no column is a position."""
    if isinstance(key, Integral) and key not in names and -len(names) <= int(key) < len(names):
        return names[int(key)]
    return column_named(key, names, role)


def parse_formula(formula: str, names: Names) -> tuple[Name, list[Name]]:
    """The target and the predictors, in the order of the table."""
    response, terms = _read(formula)
    target = column_named(response, names, "the target")
    spelt = {str(name): name for name in names}
    chosen: set[Name] = set()
    for sign, word in terms:
        if word is None:
            named = set(names) - {target}
        elif word in spelt:
            named = {spelt[word]}
        elif word in ("0", "1"):
            continue  # R's intercept, whose part the prior plays
        else:
            named = {column_named(word, names, "a predictor")}
        if sign == "-":
            chosen -= named
        elif target in named:
            raise _refusal(formula, f"the target {target!r} cannot also be a predictor.")
        else:
            chosen |= named
    if not chosen:
        raise _refusal(formula, "it leaves no predictors.")
    return target, [name for name in names if name in chosen]


def _read(formula: str) -> tuple[str, list[tuple[str, str | None]]]:
    """The target, and each term's sign and name. The name of ``.`` is None."""
    shape, words = _tokens(formula)
    if not re.match("n~.", shape):
        raise _refusal(
            formula,
            "it must be one target column, then '~', then the predictors, as in 'y ~ a + b'. "
            "Put names with spaces in `backticks`.",
        )
    if not re.fullmatch("n~[-+]?[n.]([-+][n.])*", shape):
        raise _refusal(
            formula, "join the predictors with '+' or '-', and put names with spaces in `backticks`."
        )
    terms = [position for position in range(2, len(shape)) if shape[position] in "n."]
    return words[0], [(shape[term - 1], words[term] if shape[term] == "n" else None) for term in terms]


def _tokens(formula: str) -> tuple[str, list[str]]:
    """One character for each token, which is ``n`` for a name and otherwise the operator, and the tokens' text."""
    from formulaic.errors import FormulaicError
    from formulaic.parser.algos import tokenize

    if not _PLAIN.fullmatch(formula):
        raise _refusal(
            formula,
            "it may hold only column names, '~', '+', '-' and '.'. Put unusual names in `backticks`, "
            "and compute transformations or interactions as columns beforehand.",
        )
    shape: list[str] = []
    words: list[str] = []
    try:
        for token in tokenize(formula):
            is_quoted = formula[token.source_start or 0] == "`"
            # The tokenizer runs operators together, and takes a lone point for a name or a number.
            is_operator = not is_quoted and (token.token == "." or token.kind is token.Kind.OPERATOR)
            shape += token.token if is_operator else "n"
            words += token.token if is_operator else [token.token]
    except FormulaicError as error:
        raise _refusal(formula, str(error).splitlines()[0]) from None
    return "".join(shape), words


def _refusal(formula: str, reason: str) -> ParameterError:
    return ParameterError(f"Cannot use the formula {shorten(formula, 200, placeholder=' ...')!r}: {reason}")
