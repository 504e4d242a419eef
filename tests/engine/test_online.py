"""Learning a row at a time, in place, gives what one fit on all the rows gives."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import naive_bayes
from sklearn.base import clone

import posteriori as po
from posteriori.engine.online import OnlineLearner

RANDOM = np.random.default_rng(0)
LABELS = RANDOM.permutation(np.arange(60) % 3)
NUMBERS = RANDOM.normal(LABELS[:, None] + 1e6, 1, (60, 4))
COUNTS = RANDOM.poisson(1 + LABELS[:, None] * [0, 1, 2, 0.5], (60, 4))
COUNTS[0] = COUNTS.max()
START = [
    {"size": 1.0 + at * at, "coat": coat, "note": note}
    for at, (coat, note) in enumerate(zip("aabbac", ["x y", "y", "z z", "x", "y z", "w"], strict=True))
]
START_LABELS = ["cat", "dog"] * 3


@pytest.fixture
def never_settles(monkeypatch):
    """Fails any call that takes time in proportion to the model."""
    return lambda: monkeypatch.setattr(
        OnlineLearner, "settled", lambda _: pytest.fail("the model was rebuilt")
    )


@pytest.mark.parametrize(
    ("name", "X", "parameters"),
    [
        ("GaussianNB", NUMBERS, {"var_smoothing": 0}),
        ("GaussianNB", NUMBERS, {"var_smoothing": 0, "priors": [0.2, 0.3, 0.5]}),
        ("CategoricalNB", COUNTS, {"alpha": 0.5}),
        ("CategoricalNB", COUNTS, {"min_categories": 30, "fit_prior": False}),
        ("MultinomialNB", COUNTS, {}),
        ("MultinomialNB", sparse.csr_array(COUNTS), {"alpha": 0.1}),
        ("ComplementNB", sparse.csr_array(COUNTS), {}),
    ],
)
def test_each_step_equals_scikit_learn_without_rebuilding(name, X, parameters, never_settles):
    weights = np.linspace(0.5, 2, 60)
    model = getattr(po, name)(**parameters).fit(X[:20], LABELS[:20], weights[:20])
    never_settles()
    for stop in range(21, 59):
        own = slice(stop - 1, stop)
        model.partial_fit(X[own], LABELS[own], classes=[0, 1, 2], sample_weight=weights[own])
        if stop % 6 == 0:
            peer = getattr(naive_bayes, name)(**parameters).fit(X[:stop], LABELS[:stop], weights[:stop])
            assert_allclose(
                model.predict_joint_log_proba(X[59:]), peer.predict_joint_log_proba(X[59:]), rtol=1e-7
            )
            assert model.predict(X[59:]) == peer.predict(X[59:])


def test_new_words_and_categories_need_no_rebuilding(never_settles):
    model = po.NaiveBayes(columns={"note": po.Text()}).fit(START, START_LABELS)
    rows = [{"size": 2.0, "coat": f"new {at % 40}", "note": f"x word{at} é{at}"} for at in range(100)]
    labels = ["cat", "dog", "dog", "dog"] * 25
    expected = clone(model).fit(START + rows, START_LABELS + labels).predict_proba(rows[7])
    never_settles()
    for row, label in zip(rows, labels, strict=True):
        model.partial_fit(row, [label])
    assert_allclose(model.predict_proba(rows[7]), expected)


ROWS = st.fixed_dictionaries(
    {
        "size": st.sampled_from([None, np.nan, 0.0, 3, 2.5, -40.0]),
        "coat": st.sampled_from([None, "", "a", "b", "new", "7", "é", " a", "A", "NEW", "NA", "07"]),
        "note": st.sampled_from([None, "", "x x", "new y", "Ünï code", "?"]),
    }
)
MODELS = [
    po.NaiveBayes(columns={"note": po.Text()}),
    po.NaiveBayes(columns={"note": po.Text("complement", 2)}, numeric=po.Gaussian(ddof=1), priors="laplace"),
    po.NaiveBayes(columns={"note": po.Text("bernoulli")}, max_evidence=1.0),
    po.NaiveBayes(columns={"note": po.Text()}, numeric=po.Gaussian(var_smoothing=0.1), min_probability=0.1),
]


@pytest.mark.filterwarnings("ignore:.*(only one row|no values in class):posteriori.DataWarning")
@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    st.sampled_from(MODELS),
    st.lists(st.tuples(ROWS, st.sampled_from(["cat", "dog", "dog", "eel"])), min_size=1, max_size=8),
    ROWS,
)
def test_any_run_of_updates_equals_one_fit(unfitted, updates, asked):
    model = clone(unfitted).fit(START, START_LABELS)
    for row, label in updates:
        model.partial_fit(row, [label]).predict(row)
    rows, labels = (list(side) for side in zip(*updates, strict=True))
    whole = clone(unfitted).fit(START + rows, START_LABELS + labels)
    assert_allclose(model.predict_joint_log_proba(asked), whole.predict_joint_log_proba(asked), atol=1e-9)
    assert_allclose(model.predict_proba(START), whole.predict_proba(START), atol=1e-12)
    assert_allclose(model.class_count_, whole.class_count_)


@pytest.mark.parametrize("size", [np.inf, 1e200, "tall"])
def test_a_failed_update_changes_nothing(size):
    model = po.NaiveBayes(columns={"note": po.Text()}).fit(START, START_LABELS).partial_fit(START[0], ["dog"])
    before = pickle.loads(pickle.dumps(model))
    rows = [{"note": "fresh", "coat": "fresh", "size": 1}, {"note": "x", "coat": "a", "size": size}]
    with pytest.raises(po.DataError, match=r"size.*row 2"):
        model.partial_fit(rows, ["cat", "cat"])
    with pytest.raises(po.DataError, match="size"):
        model.predict(rows[1])
    model.partial_fit(START[1], ["cat"])
    assert_allclose(model.predict_proba(START), before.partial_fit(START[1], ["cat"]).predict_proba(START))


def test_forgetting_one_row_needs_no_rebuilding(never_settles):
    model = po.NaiveBayes(columns={"note": po.Text()}).fit(START, START_LABELS)
    row = {"size": 2.0, "coat": "new", "note": "x fresh fresh"}
    expected = model.predict_proba(row)
    never_settles()
    for _ in range(2):
        assert_allclose(model.partial_fit(row, ["dog"]).forget(row, ["dog"]).predict_proba(row), expected)


def test_a_family_that_cannot_run_in_place_does_not_hold_up_the_others(never_settles):
    model = po.NaiveBayes(numeric=po.Histogram(2), columns={"note": po.Text()}, categorical=po.Categorical())
    row = {"size": 2.0, "coat": "a", "note": "x fresh"}
    expected = clone(model).fit([*START, row], [*START_LABELS, "dog"]).predict_proba(row)
    model.fit(START, START_LABELS)
    never_settles()
    assert_allclose(model.partial_fit(row, ["dog"]).predict_proba(row), expected)


def test_a_row_may_hold_its_own_label():
    frame = pd.DataFrame(START).drop(columns="note").assign(kind=START_LABELS)
    model = po.NaiveBayes().fit(frame, "kind").partial_fit({"size": 4, "coat": "b", "kind": "dog"})
    assert model.class_count_.tolist() == [3, 4]


def test_copies_and_saved_models_go_their_own_way(tmp_path):
    model = po.GaussianNB().fit(NUMBERS[:30], LABELS[:30]).partial_fit(NUMBERS[30:33], LABELS[30:33])
    model.save(tmp_path / "model.bayes")
    twins = copy.copy(model), po.load(tmp_path / "model.bayes"), pickle.loads(pickle.dumps(model))
    model.partial_fit(NUMBERS[33:34], LABELS[33:34])
    for twin in twins:
        assert_allclose(
            twin.theta_, naive_bayes.GaussianNB().fit(NUMBERS[:33], LABELS[:33]).theta_, rtol=1e-14
        )
    assert model.fit(NUMBERS[:9], LABELS[:9]).class_count_.sum() == 9


def test_a_changed_setting_applies_from_the_next_update():
    model = po.GaussianNB().fit(NUMBERS, LABELS).partial_fit(NUMBERS[:1], LABELS[:1])
    model.set_params(priors=[0, 0, 1]).partial_fit(NUMBERS[:1], LABELS[:1])
    assert model.predict_proba(NUMBERS[:1]).tolist() == [[0, 0, 1]]


def test_threads_may_predict_while_one_learns():
    model = po.NaiveBayes().fit(["spam offer", "hello friend"], [1, 0])
    with ThreadPoolExecutor(2) as pool:
        asked = [pool.submit(model.predict, ["spam offer"] * (1 + at % 2)) for at in range(200)]
        for at in range(200):
            model.partial_fit([f"{['hello', 'spam'][at % 2]} word{at}"], [at % 2])
    assert all(answer.result()[0] == 1 for answer in asked)
    assert model.class_count_.tolist() == [101, 101]
