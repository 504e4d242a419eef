"""The positive class, costs and tuned thresholds, against arithmetic and scikit-learn's metrics."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from samples import mixed_table
from sklearn.metrics import balanced_accuracy_score, f1_score

import posteriori as po

THREE = mixed_table()[["x", "z", "label"]]
TWO = THREE[THREE["label"] != "c"]


def loans(rows, seed):
    """One in ten is bad."""
    random = np.random.default_rng(seed)
    is_bad = random.random(rows) < 0.1
    return pd.DataFrame({"debt": random.normal(1.2 * is_bad), "status": np.where(is_bad, "bad", "good")})


@pytest.mark.parametrize("table", [TWO, THREE])
def test_a_threshold_refers_to_the_positive_class(table):
    model = po.NaiveBayes(positive="a", threshold=0.1).fit(table, "label")
    proba = model.predict_proba(table)
    likeliest_other = model.classes_[1 + proba[:, 1:].argmax(axis=1)]
    assert_array_equal(model.predict(table), np.where(proba[:, 0] >= 0.1, "a", likeliest_other))


@settings(max_examples=15)
@given(st.dictionaries(st.sampled_from(list(product("abc", repeat=2))), st.floats(-3, 20)))
def test_costs_pick_the_class_of_least_expected_cost(costs):
    model = po.NaiveBayes(costs=costs).fit(THREE, "label")
    proba = pd.DataFrame(model.predict_proba(THREE), columns=list("abc"))
    expected = {
        said: sum(proba[true] * costs.get((true, said), true != said) for true in "abc") for said in "abc"
    }
    paid = [expected[said][row] for row, said in enumerate(model.predict(THREE))]
    assert_allclose(paid, pd.DataFrame(expected).min(axis=1), atol=1e-12)


def test_costs_for_two_classes_come_to_a_threshold():
    model = po.NaiveBayes(positive="a", costs={("a", "b"): 3}).fit(TWO, "label")
    assert model.threshold_ == 0.25
    assert_array_equal(model.predict(TWO) == "a", model.predict_proba(TWO)[:, 0] > 0.25)


@pytest.mark.parametrize(("name", "measure"), [("f1", f1_score), ("balanced", balanced_accuracy_score)])
@pytest.mark.parametrize("estimator", [po.NaiveBayes, po.AutoBayes])
def test_a_tuned_threshold_is_near_the_best_on_new_rows(estimator, name, measure):
    model, new = estimator(positive="bad", threshold=name).fit(loans(20_000, 0), "status"), loans(20_000, 1)
    is_bad, risk = (new["status"] == "bad").to_numpy(), model.predict_proba(new)[:, 0]
    best = max(measure(is_bad, risk >= cut) for cut in np.linspace(0.05, 0.5, 10))
    assert measure(is_bad, model.predict(new) == "bad") > best - 0.02


def test_tuning_is_not_fooled_by_a_model_that_remembers_its_rows():
    """Training scores part the classes almost perfectly. On noise, the best F1 comes from flagging nearly all."""
    random = np.random.default_rng(0)
    noise, labels = random.normal(size=(800, 1500)), random.random(800) < 0.3
    model = po.NaiveBayes(threshold="f1").fit(noise[:400], labels[:400])
    assert model.predict(noise[400:]).mean() > 0.7


def test_tuning_counts_rows_and_says_when_there_are_too_few():
    table = loans(500, 0)
    assert po.NaiveBayes(threshold="f1").fit(table, "status", np.full(500, 1 / 500)).threshold_ is not None
    with pytest.warns(po.DataWarning, match="too few rows to tune"):
        assert po.NaiveBayes(threshold="f1").fit([[1], [2], [3], [5]], list("abab")).threshold_ is None


def test_an_update_tunes_on_rows_that_the_model_had_not_seen():
    model = po.NaiveBayes(positive="bad", threshold="balanced")
    for seed in range(8):
        model.partial_fit(loans(500 if seed else 3, seed), "status")
    assert model.threshold_ == pytest.approx(0.1, abs=0.04)  # the share of bad loans, in theory


@pytest.mark.parametrize(
    "options", [{"positive": "a", "threshold": "f1"}, {"costs": {("a", "b"): 9, ("c", "c"): -1}}]
)
def test_decisions_are_saved_explained_and_augmented(options, tmp_path):
    model = po.NaiveBayes(**options).fit(THREE, "label")
    predictions = model.predict(THREE)
    assert (predictions != po.NaiveBayes().fit(THREE, "label").predict(THREE)).any()
    model.save(tmp_path / "model.bayes")
    assert_array_equal(po.load(tmp_path / "model.bayes").predict(THREE), predictions)
    assert_array_equal(model.explain(THREE).predictions, predictions)
    assert_array_equal(model.augment(THREE)["prediction"], predictions)


def test_a_decision_changes_without_another_fit():
    model = po.NaiveBayes().fit(TWO, "label").set_params(costs={("a", "b"): 9})
    assert_array_equal(model.predict(TWO) == "a", model.predict_proba(TWO)[:, 0] > 0.1)
    with pytest.warns(po.DataWarning, match="tuned by fit"):
        assert model.set_params(costs=None, threshold="f1").threshold_ is None


@pytest.mark.parametrize(
    ("labels", "typed"), [([0, 1], "0"), ([False, True], "false"), (["No", "Yes"], "no")]
)
def test_a_class_is_found_as_typed_in_a_shell(labels, typed):
    model = po.NaiveBayes(positive=typed, threshold=0).fit([[1], [2], [3], [5]], labels * 2)
    assert model.predict([[9]]).tolist() == labels[:1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"positive": "z"}, "positive names 'z'.*'a', 'b'"),
        ({"costs": {("a", "z"): 2}}, "costs names 'z'"),
        ({"costs": {"a": 2}}, "true, predicted"),
        ({"costs": [[0, 1], [5, 0]]}, "true, predicted"),
        ({"costs": {("a", "b"): np.nan}}, "finite"),
        ({"costs": {("a", "b"): 2}, "threshold": 0.3}, "not both"),
    ],
)
def test_bad_decisions_are_refused(options, message):
    with pytest.raises(po.ParameterError, match=message):
        po.NaiveBayes(**options).fit(TWO, "label")
