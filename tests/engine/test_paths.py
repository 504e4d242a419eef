"""Each quick way through the engine gives scikit-learn's numbers, or those of the general way."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import log_softmax, softmax
from sklearn import naive_bayes

import posteriori as po
from posteriori.data.fingerprints import string_fingerprints
from posteriori.data.parsing.columns import factorize
from posteriori.data.sources.matrix import Matrix
from posteriori.encoding.cells import FIRST, MISSING, UNSEEN, Bins
from posteriori.encoding.finders import ColumnFinder, united_levels
from posteriori.engine.scorer import Scorer

QUICK = settings(max_examples=60, deadline=None, derandomize=True)
WAYS_IN = {
    "int64": lambda X: X,
    "float64": lambda X: X.astype(np.float64),
    "Fortran": lambda X: np.asfortranarray(X, np.float64),
    "Arrow": lambda X: pa.table(list(X.T), list(map(str, range(X.shape[1])))),
    "CSR": lambda X: sparse.csr_array(X.astype(np.float64)),
    "CSC": lambda X: sparse.csc_array(X.astype(np.float64)),
}


def counts(rows, columns, classes):
    random = np.random.default_rng(0)
    labels = random.permutation(np.arange(rows) % classes)
    return random.poisson(1 + labels[:, None] % 3 * random.random(columns)), labels


@pytest.mark.parametrize("way", WAYS_IN)
@pytest.mark.parametrize("name", ["GaussianNB", "CategoricalNB", "MultinomialNB", "BernoulliNB"])
@pytest.mark.parametrize("shape", [(203, 11, 3), (2103, 261, 11)], ids=["small", "in threads and strips"])
def test_every_way_in_gives_the_numbers_of_scikit_learn(name, way, shape):
    X, y = counts(*shape)
    weights = np.linspace(0.5, 2, len(y))
    expected = getattr(naive_bayes, name)().fit(X, y, weights).predict_proba(X)
    own = WAYS_IN[way](X)
    assert_allclose(getattr(po, name)().fit(own, y, weights).predict_proba(own), expected, atol=1e-6)


@pytest.mark.parametrize("way", ["float64", "CSR", "CSC"])
def test_kernels_give_up_at_a_blank_or_a_bad_count(way):
    X, y = counts(50, 9, 2)
    X = X.astype(np.float64)
    model = po.MultinomialNB().fit(X, y)
    X[41, 8] = np.nan
    expected = naive_bayes.MultinomialNB().fit(*counts(50, 9, 2)).predict_proba(np.nan_to_num(X))
    assert_allclose(model.predict_proba(WAYS_IN[way](X)), expected)
    for bad in (-1, np.inf, 1e200):
        X[41, 8] = bad
        for call in (model.predict, lambda own: po.MultinomialNB().fit(own, y)):
            with pytest.raises(po.DataError, match=r"Column 8 has .* in row 42"):
                call(WAYS_IN[way](X))


def test_very_many_codes_with_gaps_count_as_in_scikit_learn():
    random = np.random.default_rng(0)
    X, y = random.integers(0, 30_000, (20_000, 2)), random.integers(0, 2, 20_000)
    expected = naive_bayes.CategoricalNB().fit(X, y).predict_joint_log_proba(X)
    assert_allclose(po.CategoricalNB().fit(X, y).predict_joint_log_proba(X), expected)
    in_chunks = po.CategoricalNB().fit(X[:100], y[:100]).partial_fit(X[100:], y[100:])
    assert_allclose(in_chunks.predict_joint_log_proba(X), expected)


def test_gaps_between_codes_are_forgotten_when_a_column_turns_out_to_hold_names():
    model = po.CategoricalNB().fit([[0], [5]], [0, 1]).partial_fit([[-2]], [1])
    assert model.n_categories_.tolist() == [3]


TEXTS = st.lists(st.none() | st.text("ab\0é", max_size=40) | st.sampled_from(["a", "a" * 16, "a" * 17]))


@QUICK
@given(TEXTS, st.sampled_from([pa.string(), pa.large_string(), pa.string_view()]), st.integers(0, 9))
def test_strings_are_coded_as_python_tells_them_apart(texts, arrow_type, skipped):
    codes, values = factorize(pa.array(texts, arrow_type)[skipped:])
    assert [values[code] if code >= 0 else None for code in codes] == [
        text or None for text in texts[skipped:]
    ]
    assert len(set(values)) == len(values)


def test_similar_strings_have_different_fingerprints():
    texts = [
        pattern.format(at) for pattern in ("{}", "user-{:012}", "{}" + "x" * 30) for at in range(100_000)
    ]
    assert len(np.unique(string_fingerprints(pa.array(texts)))) == len(texts)


def test_text_under_a_null_is_ignored():
    _, offsets, text = pa.array(["a", "hidden", "a"]).buffers()
    strings = pa.StringArray.from_buffers(3, offsets, text, pa.py_buffer(bytes([0b101])))
    assert factorize(strings)[0].tolist() == [0, -1, 0]


@pytest.mark.parametrize(
    ("levels", "values", "expected"),
    [
        (
            ["a", "7", 8.0],
            ["7", "8", "a", "b", "", None],
            [FIRST + 1, FIRST + 2, FIRST, UNSEEN, MISSING, MISSING],
        ),
        (
            ["a", "7", 0, -2.5],
            [7.0, -0.0, -2.5, 3.0, np.nan],
            [FIRST + 1, FIRST + 2, FIRST + 3, UNSEEN, MISSING],
        ),
        ([2**60, 2**60 + 1], [2**60 + 1, 2**60, 2**60 + 2], [FIRST + 1, FIRST, UNSEEN]),
        (
            [-1, 0, 1],
            [-2.0, -1.0, 0.5, 1.0, 2.0, np.nan],
            [UNSEEN, FIRST, UNSEEN, FIRST + 2, UNSEEN, MISSING],
        ),
        (range(0), [0, 1], [UNSEEN, UNSEEN]),
    ],
)
@pytest.mark.parametrize("repeats", [1, 200])
def test_short_and_long_columns_find_the_same_cells(levels, values, expected, repeats):
    column = (pa.array if isinstance(values[0], str) else np.array)(values * repeats)
    found = np.empty((len(column), 2), np.int32)
    assert ColumnFinder(levels).find(column, found, 1)
    assert found[:, 1].tolist() == expected * repeats


def test_large_whole_numbers_stay_apart_among_other_columns():
    X = np.array([[2**60 + at % 2, at % 5, 2**61] for at in range(300)])
    model = po.NaiveBayes(columns={(0, 2): po.Categorical()}).fit(X, np.arange(300) % 2)
    assert (model.predict(X) == np.arange(300) % 2).all()


def test_long_lists_of_levels_unite():
    first, second = [f"a{at}" for at in range(3000)], [f"a{at}" for at in range(4000, 2000, -1)]
    levels, places = united_levels(first, second)
    assert levels == list(dict.fromkeys(first + second))
    assert [levels[at] for at in places] == second


@pytest.mark.parametrize(
    "convert", [lambda frame: frame, pl.from_pandas, lambda frame: frame.astype("category")]
)
def test_string_columns_give_the_numbers_of_their_codes(convert):
    X, y = counts(30_000, 8, 3)
    X[:, 0] = np.arange(len(X)) % 5000
    X = np.column_stack([np.unique(column, return_inverse=True)[1] for column in X.T])
    frame = convert(pd.DataFrame({f"c{at}": np.char.add("é", own.astype(str)) for at, own in enumerate(X.T)}))
    expected = naive_bayes.CategoricalNB().fit(X, y).predict_proba(X)
    assert_allclose(po.NaiveBayes().fit(frame, y).predict_proba(frame), expected)


@QUICK
@given(st.lists(st.sampled_from([-np.inf, -700.0, -1.5, 0.0, 3.0, 1e5]), max_size=20))
def test_softmax_for_any_number_of_classes(scores):
    scores = np.array([*scores, 2.0])
    scorer, rows = Scorer(np.arange(len(scores)), scores, ()), Matrix(np.zeros((3, 1)))
    assert_allclose(scorer.proba(rows), [softmax(scores)] * 3, rtol=1e-14)
    assert_allclose(scorer.log_proba(rows), [log_softmax(scores)] * 3, atol=1e-14)


@QUICK
@given(st.sets(st.integers(-5, 5)), st.integers(1, 150))
def test_bins_are_those_of_searchsorted(edges, rows):
    edges, values = np.array(sorted(edges), float), np.resize([*np.arange(-6, 6, 0.5), np.nan], (rows, 2))
    expected = np.where(np.isnan(values), MISSING, FIRST + np.searchsorted(edges, values, "right"))
    assert (Bins.of(range(2), [edges, edges]).codes(Matrix(values)) == expected).all()


def test_cross_validation_of_a_large_matrix_equals_refitting():
    X, y = counts(6000, 100, 3)
    folds = np.arange(len(y)) % 3
    right = [
        naive_bayes.GaussianNB().fit(X[folds != fold], y[folds != fold]).predict(X[folds == fold])
        == y[folds == fold]
        for fold in range(3)
    ]
    assert po.cross_validate(po.GaussianNB(), X, y, folds=folds).accuracy == pytest.approx(np.mean(right))


@pytest.mark.parametrize("family", [po.Multinomial(), po.Bernoulli(alpha=0), po.Poisson()], ids=repr)
def test_sparse_rows_are_capped_as_dense_ones_are(family):
    X, y = counts(12, 6, 3)
    model = po.NaiveBayes(numeric=family, max_evidence=0.3).fit(X, y)
    rows = np.where(np.eye(12, 6), np.nan, X[::-1, ::-1] * (X > 1))
    assert_allclose(
        model.predict_joint_log_proba(sparse.csr_array(rows)), model.predict_joint_log_proba(rows)
    )


def test_an_impossible_row_names_its_columns_whatever_its_form():
    model = po.MultinomialNB(alpha=0).fit([[1, 0, 1], [0, 1, 1]], [0, 1])
    for row in np.ones((1, 3)), sparse.csr_array(np.ones((1, 3))):
        with pytest.raises(po.DataError, match="values in 0, 1 rule them all out"):
            model.predict(row)
    with pytest.raises(po.DataError, match="values in 'text' rule them all out"):
        po.NaiveBayes(columns={"text": po.Text(alpha=0)}).fit(["a c", "b c"], [0, 1]).predict(["a b"])
