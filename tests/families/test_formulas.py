"""Formulas choose columns, and never run anything."""

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import posteriori as po
from posteriori.data.formula import parse_formula
from posteriori.runtime.errors import PosterioriError

NAMES = ["y", "a", "b", "Sepal.Length", "net worth", "größe", "2020", "a+b", "x:y~z", "हिन्दी", "."]
PLAIN = NAMES[:4] + NAMES[5:7]


@pytest.mark.parametrize(
    ("formula", "predictors"),
    [
        ("y ~ .", ["a", "b", "Sepal.Length", "net worth"]),
        ("y~b+a", ["a", "b"]),
        ("y ~ . - a - `net worth`", ["b", "Sepal.Length"]),
        ("y ~.-a-b", ["Sepal.Length", "net worth"]),
        ("y ~ Sepal.Length + a - 1", ["a", "Sepal.Length"]),
        ("y ~ 0 + a + a", ["a"]),
        ("Y ~ A +\n  b", ["a", "b"]),
    ],
)
def test_a_formula_chooses_the_predictors(formula, predictors):
    table = pd.DataFrame(dict.fromkeys(NAMES[:5], (1, 1, 2, 2)))
    model = po.NaiveBayes().fit(table, formula)
    assert model.feature_names_in_.tolist() == predictors
    assert model.predict(table[predictors]).tolist() == [1, 1, 2, 2]


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ . - aa", "no column 'aa'.*Did you mean 'a'"),
        ("y ~ a + y", "cannot also be a predictor"),
        ("y ~ a - a", "no predictors"),
        ("y ~ log(a)", "compute transformations"),
        ("y ~ a * b", "interactions"),
        ("y ~ a:b", "interactions"),
        ("y ~ {print(1)}", "only column names"),
        ("y ~ a b", "backticks"),
        ("y ~ net worth", "backticks"),
        ("y ~ `a", "backticks"),
        ("y ~ a +", "join the predictors"),
        ("y ~ a ~ b", "join the predictors"),
        ("y + a ~ b", "one target column"),
        ("~ a", "one target column"),
        ("y ~", "one target column"),
    ],
)
def test_a_bad_formula_says_what_is_wrong(formula, message):
    with pytest.raises(PosterioriError, match=message):
        parse_formula(formula, NAMES)


spaces = st.sampled_from(["", " ", "  ", "\n"])
terms = st.lists(st.tuples(st.sampled_from("+-"), st.sampled_from([None, *NAMES[1:]]), st.booleans(), spaces))


@settings(max_examples=300)
@given(first=st.sampled_from([None, *NAMES[1:]]), rest=terms)
def test_a_well_formed_formula_means_what_it_says(first, rest):
    formula, chosen = "y ~", set()
    for sign, name, quoted, space in [("", first, False, " "), *rest]:
        formula += (
            space
            + sign
            + space
            + ("." if name is None else name if name in PLAIN and not quoted else f"`{name}`")
        )
        named = set(NAMES[1:]) if name is None else {name}
        chosen = chosen - named if sign == "-" else chosen | named
    if chosen:
        assert parse_formula(formula, NAMES) == ("y", [name for name in NAMES if name in chosen])
    else:
        with pytest.raises(po.ParameterError, match="no predictors"):
            parse_formula(formula, NAMES)


pieces = st.sampled_from([*NAMES, *"~+-.`01 \t(){}%'\"\\", "``", "`a`", "..", "1.5"]) | st.text(max_size=2)


@settings(max_examples=500)
@given(start=st.sampled_from(["y ~ ", "y ~ a", "y ~ . ", ""]), rest=st.lists(pieces, max_size=6))
def test_any_other_text_gives_named_columns_or_an_error_of_ours(start, rest):
    formula = start + "".join(rest)
    try:
        target, predictors = parse_formula(formula, NAMES)
    except PosterioriError:
        return
    assert predictors
    assert target not in predictors
    assert all(name.casefold() in formula.casefold() or "." in formula for name in [target, *predictors])


@pytest.mark.parametrize("piece", ["a+", "`", "a", " ", "."])
def test_a_very_long_formula_is_refused_like_any_other(piece):
    with pytest.raises(PosterioriError):
        parse_formula("y ~ " + piece * 100_000 + "(", NAMES)
