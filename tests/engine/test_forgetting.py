"""Forgetting and decay, beyond what the contract of each family covers."""

import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from samples import mixed_table
from sklearn import naive_bayes

import posteriori as po

RANDOM = np.random.default_rng(0)
LABELS = np.arange(300) % 2
NUMBERS = RANDOM.normal(5 + LABELS[:, None], 1, (300, 3))
MAIL = pd.DataFrame(
    {
        "text": ["cheap pills", "lunch today", "cheap lunch", "today pills pills"],
        "from": ["shop", "home", "home", "shop"],
        "kind": ["spam", "ham", "ham", "spam"],
    }
)


def saved_bytes(model, path):
    model.save(path)
    with zipfile.ZipFile(path) as archive:
        return b"".join(map(archive.read, archive.namelist()))


@pytest.mark.parametrize("label", ["ham", "quokkaclass"])
@pytest.mark.parametrize("copies", [1, 20])
def test_what_only_the_forgotten_rows_had_is_gone_from_the_file(copies, label, tmp_path):
    model = po.NaiveBayes(columns={"text": po.Text(ngrams=2)}).fit(MAIL, "kind")
    expected = model.predict_proba(MAIL)
    rows = pd.DataFrame({"text": ["lunch quokkaword"] * copies, "from": "quokkaplace"})
    assert b"quokka" in saved_bytes(model.partial_fit(rows, [label] * copies), tmp_path / "model.bayes")
    model.forget(rows, [label] * copies)
    assert_allclose(model.predict_proba(rows[:1]), model.predict_proba({"text": "lunch", "from": None}))
    assert_allclose(model.predict_proba(MAIL), expected)
    assert b"quokka" not in saved_bytes(model, tmp_path / "model.bayes")


def test_lda_loses_the_indicator_of_a_forgotten_category():
    table = pd.DataFrame({"x": NUMBERS[:, 0], "c": np.where(NUMBERS[:, 1] > 5, "p", "q")})
    table.loc[:3, "c"] = "rare"
    model = po.LinearDiscriminantAnalysis().fit(table, LABELS).forget(table[:4], LABELS[:4])
    assert_allclose(model.coef_.sum(), po.LinearDiscriminantAnalysis().fit(table[4:], LABELS[4:]).coef_.sum())
    assert set(model.tables_["c"]) == {"p", "q"}


@pytest.mark.parametrize("huge", [1e5, 1e9, -1e15, 1e100])
@pytest.mark.parametrize("learnt", ["with the rest", "alone", "in a batch"])
@pytest.mark.parametrize(
    "estimator", [po.NaiveBayes, po.LinearDiscriminantAnalysis, po.QuadraticDiscriminantAnalysis]
)
def test_a_huge_value_is_forgotten_exactly(estimator, learnt, huge, tmp_path):
    X = NUMBERS.copy()
    X[200, 1] = huge
    model = estimator()
    cuts = {"with the rest": [], "alone": [200, 201], "in a batch": [190, 230]}[learnt]
    for rows in np.split(np.arange(300), cuts):
        model.partial_fit(X[rows], LABELS[rows])
    model.partial_fit(X[:1], LABELS[:1]).forget(X[:1], LABELS[:1]).save(tmp_path / "model.bayes")
    for gone in [200], range(195, 225):
        rest = np.delete(np.arange(300), gone)
        forgetful = po.load(tmp_path / "model.bayes").forget(X[gone], LABELS[gone])
        expected = estimator().fit(X[rest], LABELS[rest]).predict_proba(NUMBERS)
        assert_allclose(forgetful.predict_proba(NUMBERS), expected, atol=1e-9)


def test_a_spread_that_rounding_has_swallowed_is_refused_and_not_made_up():
    X = NUMBERS.copy()
    X[100:200:2, 0] = 1e12 + 1e11 * np.arange(50)  # too many to be kept apart
    model = po.GaussianNB().fit(X, LABELS)
    before = model.var_
    with pytest.raises(po.DataError, match=r"column 0 are so large.*Fit the model again"):
        model.forget(X[100:200], LABELS[100:200])
    assert_array_equal(model.var_, before)


def test_counts_that_rounding_has_swallowed_are_not_taken_for_zero():
    model = po.MultinomialNB().fit(NUMBERS, LABELS).partial_fit([[1e17, 1, 1]], [0])
    with pytest.raises(po.DataError, match="column 0 are so large"):
        model.forget([[1e17, 1, 1]], [0])


@pytest.mark.parametrize("value", [0, 0.1, 1e9 + 0.1])
@pytest.mark.parametrize(
    "estimator", [po.NaiveBayes, po.LinearDiscriminantAnalysis, po.QuadraticDiscriminantAnalysis]
)
def test_a_column_that_becomes_constant_is_ignored(estimator, value):
    X = NUMBERS.copy()
    X[:, 2] = value + np.where(np.arange(300) < 40, X[:, 2], 0)
    model = estimator().fit(X, LABELS).forget(X[:40], LABELS[:40])
    expected = estimator().fit(X[40:, :2], LABELS[40:]).predict_proba(X[:, :2])
    assert_allclose(model.predict_proba(X), expected, atol=1e-9)


def test_a_window_that_slides_row_by_row_does_not_drift():
    model = po.GaussianNB().fit(NUMBERS[:20], LABELS[:20])
    for row in range(20, 300):
        model.partial_fit(NUMBERS[[row]], LABELS[[row]]).forget(NUMBERS[[row - 20]], LABELS[[row - 20]])
    assert_allclose(model.var_, naive_bayes.GaussianNB().fit(NUMBERS[280:], LABELS[280:]).var_, rtol=1e-9)


def test_a_coarsened_sketch_forgets_within_its_error():
    labels = np.arange(30_000) % 2
    X = RANDOM.normal(labels, 1)[:, None]
    model = po.NaiveBayes(numeric=po.KernelDensity())
    expected = model.fit(X[10_000:], labels[10_000:]).predict_proba(X[:200])
    model.fit(X, labels).forget(X[:10_000], labels[:10_000])
    assert_allclose(model.predict_proba(X[:200]), expected, atol=1e-3)


@pytest.mark.filterwarnings("ignore:AutoBayes:posteriori.DataWarning")
def test_auto_bayes_keeps_its_structure():
    table = mixed_table(240)
    model = po.AutoBayes(columns={"note": po.Text()}).fit(table, "label")
    expected = model.refit(table[31:], sample_weight=np.full(209, 0.5)).predict_proba(table)
    model.forget(table[:30]).forget(table[30:31], table["label"][30:31]).decay(0.5)
    assert_allclose(model.predict_proba(table), expected, atol=1e-6)


@pytest.mark.parametrize(
    ("row", "label", "weight", "message"),
    [
        ({"text": "cheap pills", "from": "shop"}, "eggs", 1, "no class 'eggs'"),
        ({"text": "cheap pills", "from": "shop"}, "spam", 3, "outweigh"),
        ({"text": "cheap cheap", "from": "shop"}, "spam", 1, "'cheap' less often"),
        ({"text": "cheap zebra", "from": "shop"}, "spam", 1, "'zebra' less often"),
        ({"text": "cheap pills", "from": "home"}, "spam", 1, "column 'from'"),
        ({"text": "cheap pills", "from": None}, "spam", 1, "column 'from'"),
    ],
)
def test_a_row_that_was_not_learnt_is_refused(row, label, weight, message):
    model = po.NaiveBayes(columns={"text": po.Text()}).fit(MAIL[:3], "kind").partial_fit(MAIL[3:], ["spam"])
    before = model.predict_proba(MAIL)
    with pytest.raises(po.DataError, match=message):
        model.forget(row, [label], [weight])
    assert_array_equal(model.predict_proba(MAIL), before)


def test_a_model_cannot_forget_everything():
    with pytest.raises(po.DataError, match="none left"):
        po.GaussianNB().fit(NUMBERS, LABELS).forget(NUMBERS, LABELS)


@pytest.mark.parametrize("factor", [0, -1, 1.5, np.nan, "half", None])
def test_decay_takes_a_share(factor):
    with pytest.raises(po.ParameterError, match="above 0 and at most 1"):
        po.GaussianNB().fit(NUMBERS, LABELS).decay(factor)


ROWS = st.fixed_dictionaries(
    {
        "size": st.sampled_from([None, 0.0, 1, 2.5, -40.0]),
        "from": st.sampled_from([None, "shop", "home", "work"]),
        "text": st.sampled_from([None, "cheap cheap", "new lunch", "other"]),
    }
)


@pytest.mark.filterwarnings("ignore:.*(only one row|no values in class):posteriori.DataWarning")
@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(st.tuples(ROWS, st.sampled_from(["spam", "ham", "eggs"]), st.booleans()), max_size=8), ROWS)
def test_any_run_of_learning_and_forgetting_equals_one_fit(steps, asked):
    start = MAIL.drop(columns="kind").assign(size=[1.0, 4.0, 6.0, 2.0]).to_dict("records")
    model = po.NaiveBayes(columns={"text": po.Text()}).fit(start, MAIL["kind"])
    for row, label, _ in steps:
        model.partial_fit(row, [label])
    for row, label, is_forgotten in steps:
        if is_forgotten:
            model.forget(row, [label])
    kept = [(row, label) for row, label, is_forgotten in steps if not is_forgotten]
    rows, labels = [*start, *(row for row, _ in kept)], [*MAIL["kind"], *(label for _, label in kept)]
    whole = po.NaiveBayes(columns={"text": po.Text()}).fit(rows, labels)
    assert_allclose(model.predict_proba(asked), whole.predict_proba(asked), atol=1e-9)
    assert_allclose(model.predict_proba(rows), whole.predict_proba(rows), atol=1e-9)
