"""What surrounds the families: datasets, thresholds, floors, caps, priors and kept rows."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from samples import mixed_table

import posteriori as po

TABLE = mixed_table()
TWO = TABLE[TABLE["label"] != "c"]


def test_a_dataset_carries_its_target_and_weights():
    table = TABLE.assign(count=np.arange(len(TABLE)) % 3 + 1)
    dataset = po.Dataset(table, "label ~ x + colour", weight="count")
    assert dataset.class_counts.to_dict() == {"a": 40, "b": 80, "c": 120}
    assert "240 rows, 2 predictors, 3 classes, target 'label'" in repr(dataset)
    expected = po.NaiveBayes().fit(table[["x", "colour"]], table["label"], table["count"])
    assert_array_equal(po.NaiveBayes().fit(dataset).predict_proba(dataset), expected.predict_proba(table))
    with pytest.raises(po.DataError, match="Did you mean 'label'"):
        po.Dataset(table, "lable")


@pytest.mark.filterwarnings("ignore:.*only one row:posteriori.DataWarning")
def test_the_flags_of_a_tab_file_choose_its_columns(tmp_path):
    rows = ["name\tkind\tlegs\tsize\tjunk", "s\td\td\tc\tc", "meta\tclass\t\t\tignore"]
    rows += ["tom\tcat\t4\t1\t0", "kit\tcat\t4\t2\t0", "tweety\tbird\t2\t?\t1", "polly\tbird\t2\t0.5\t1"]
    (tmp_path / "pets.tab").write_text("\n".join(rows))
    model = po.NaiveBayes().fit(po.Dataset(tmp_path / "pets.tab"))
    assert model.classes_.tolist() == ["bird", "cat"]
    assert model.feature_names_in_.tolist() == ["legs", "size"]
    assert model.families_["legs"] == po.Categorical()


@pytest.mark.parametrize("threshold", [0, 0.2, 0.9])
def test_a_threshold_moves_the_decision_and_nothing_else(threshold):
    model, plain = (po.NaiveBayes(threshold=own).fit(TWO, "label ~ x") for own in (threshold, None))
    assert_array_equal(model.predict_proba(TWO), plain.predict_proba(TWO))
    assert_array_equal(model.predict(TWO) == "b", plain.predict_proba(TWO)[:, 1] >= threshold)


@given(seed=st.integers(0, 1000), copies=st.sampled_from([1, 300]))
def test_no_threshold_beats_the_tuned_one(seed, copies):
    """Many copies of a column push the probabilities so near 0 and 1 that they round alike."""
    random = np.random.default_rng(seed)
    labels, weights = np.arange(60) % 3 == 0, random.integers(1, 5, 60)
    table = np.tile(random.normal(labels * random.normal(), 1)[:, None], copies)
    model = po.NaiveBayes(threshold="accuracy").fit(table, labels, weights)
    second = model.predict_proba(table)[:, 1]
    cuts = [2, *second[(second == 0) | (second > 1e-200) & (second < 1 - 1e-12)]]
    best = max(np.average((second >= cut) == labels, weights=weights) for cut in cuts)
    assert model.score(table, labels, weights) >= best - 1e-12


def test_always_predicting_one_class_is_a_candidate():
    table, labels = {"x": [1, 2, 3, 4, 5, 6, 7, 8, 9]}, list("aabaaabaa")
    model = po.NaiveBayes(threshold="accuracy", priors=[0.01, 0.99], numeric=po.Histogram(2)).fit(
        table, labels
    )
    assert set(model.predict(table)) == {"a"}


def test_a_threshold_is_saved_and_has_no_effect_on_three_classes(tmp_path):
    model = po.NaiveBayes(threshold="accuracy").fit(TWO, "label ~ x")
    model.save(tmp_path / "model.bayes")
    assert po.load(tmp_path / "model.bayes").threshold_ == model.threshold_ != 0.5
    with pytest.warns(po.DataWarning, match="with 3 it has no effect"):
        assert po.NaiveBayes(threshold=0.1).fit(TABLE, "label").threshold_ is None


def test_min_probability_lifts_only_what_is_below_it():
    plain, floored = (
        po.NaiveBayes(min_probability=floor).fit(TABLE, "label ~ x + z").predict_proba(TABLE)
        for floor in (None, 0.02)
    )
    is_above = plain.min(axis=1) >= 0.02
    assert 0 < is_above.mean() < 1
    assert_allclose(floored[is_above], plain[is_above])
    assert_allclose(floored[~is_above].min(axis=1), 0.02)
    assert_array_equal(floored.argmax(axis=1), plain.argmax(axis=1))


@pytest.mark.parametrize("unit", [1, 1e-9, 1e9])
def test_max_evidence_caps_each_column_in_any_units(unit):
    table = TWO.assign(x=TWO["x"] * unit)
    query = pd.DataFrame({"x": np.array([3.5, 100, -50]) * unit, "z": [5, 5, 1000]})

    def log_odds(formula, **settings):
        model = po.NaiveBayes(priors="uniform", **settings).fit(table, formula)
        return np.diff(model.predict_log_proba(query), axis=1)

    expected = log_odds("label ~ x").clip(-2, 2) + log_odds("label ~ z").clip(-2, 2)
    assert_allclose(log_odds("label ~ x + z", max_evidence=2), expected)


@pytest.mark.filterwarnings("ignore:.*only one row:posteriori.DataWarning")
def test_laplace_priors():
    assert_allclose(
        po.NaiveBayes(priors="laplace").fit([[1], [2], [3]], list("aab")).class_prior_, [0.6, 0.4]
    )


def test_kept_rows_reach_plots_but_never_a_file(tmp_path):
    table = TWO[["x", "label"]].assign(secret="do-not-leak")
    model = po.NaiveBayes(keep_data=True).fit(table, "label ~ x")
    assert model.plot("log_odds").axes
    model.save(tmp_path / "model.bayes")
    with pytest.raises(ValueError, match="keep_data"):
        po.load(tmp_path / "model.bayes").plot("log_odds")
    assert b"do-not-leak" not in pickle.dumps(model)


@pytest.mark.parametrize(
    "settings",
    [
        {"threshold": 2},
        {"threshold": "best"},
        {"min_probability": 0.4},
        {"max_evidence": -1},
        {"priors": "equal"},
    ],
)
def test_bad_settings_are_named(settings):
    with pytest.raises(po.ParameterError, match=f"(?i){next(iter(settings))}"):
        po.NaiveBayes(**settings).fit(TABLE, "label")
