"""``evaluate`` and ``cross_validate`` against scikit-learn's metrics and against refitting."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from samples import mixed_table, model_of
from sklearn import metrics
from sklearn.model_selection import KFold, PredefinedSplit, cross_val_predict

import posteriori as po

TABLE, QUERY = mixed_table(150), mixed_table(200, seed=1)


@settings(max_examples=6)
@given(seed=st.integers(0, 100), classes=st.sampled_from(["ab", "abc"]))
def test_measures_equal_scikit_learn_s(seed, classes):
    train, test = (table[table["label"].isin(list(classes))][["x", "n", "label"]] for table in (TABLE, QUERY))
    model, truth = po.NaiveBayes().fit(train, "label"), test["label"]
    weight = np.random.default_rng(seed).random(len(test))
    result, proba, said = (
        po.evaluate(model, test, sample_weight=weight),
        model.predict_proba(test),
        model.predict(test),
    )
    scores = proba[:, 1] if len(classes) == 2 else proba
    assert_allclose(result.accuracy, metrics.accuracy_score(truth, said, sample_weight=weight))
    assert_allclose(result.log_loss, metrics.log_loss(truth, proba, sample_weight=weight))
    assert_allclose(result.brier, metrics.brier_score_loss(truth, proba, sample_weight=weight))
    assert_allclose(result.auc, metrics.roc_auc_score(truth, scores, sample_weight=weight, multi_class="ovr"))
    assert_allclose(result.confusion, metrics.confusion_matrix(truth, said, sample_weight=weight))
    assert_allclose(
        result.per_class.T, metrics.precision_recall_fscore_support(truth, said, sample_weight=weight)
    )


def test_calibration_error_is_the_mean_gap_between_confidence_and_being_right():
    model = po.NaiveBayes(categorical=po.Categorical(0)).fit({"c": list("uuuuvvvvv")}, list("aaabbbbba"))
    # u says a at 0.75 and is right once in two; v says b at 0.8 and is right in both.
    assert_allclose(po.evaluate(model, {"c": list("uuvv")}, list("abbb")).calibration_error, (0.25 + 0.2) / 2)


def test_a_label_that_training_never_saw_is_reported_and_counts_as_a_mistake():
    model = po.NaiveBayes().fit(TABLE, "label")
    test = QUERY.assign(label=QUERY["label"].mask(QUERY.index < 7, "new"))
    result = po.evaluate(model, test)
    assert result.unseen_labels == {"new": 7}
    assert result.accuracy == (model.predict(test) == test["label"]).mean()
    assert "never seen in training" in repr(result)


@pytest.mark.parametrize(
    "name", ["gaussian", "kernel", "histogram", "categorical", "text", "qda", "auto", "tuned"]
)
def test_cross_validation_equals_refitting(name):
    special = {"auto": po.AutoBayes(), "tuned": po.NaiveBayes(threshold="accuracy")}
    model, columns = (special[name], ["x", "n", "colour"]) if name in special else model_of(name)
    table, truth, folds = TABLE[columns], TABLE["label"] == "a", np.arange(len(TABLE)) % 4
    result = po.cross_validate(model, table, truth, folds)
    said, proba = (
        cross_val_predict(model, table, truth, cv=PredefinedSplit(folds), method=method)
        for method in ("predict", "predict_proba")
    )
    assert_array_equal(result.confusion, metrics.confusion_matrix(truth, said))
    assert_allclose(result.log_loss, metrics.log_loss(truth, proba), 1e-6)
    assert not hasattr(model, "classes_")


def test_folds_may_be_a_splitter_or_its_splits():
    splitter = KFold(3, shuffle=True, random_state=0)
    proba = cross_val_predict(
        po.NaiveBayes(), TABLE[["x"]], TABLE["label"], cv=splitter, method="predict_proba"
    )
    for folds in splitter, splitter.split(TABLE):
        result = po.cross_validate(po.NaiveBayes(), TABLE, "label ~ x", folds)
        assert_allclose(result.log_loss, metrics.log_loss(TABLE["label"], proba))


def test_folds_are_stratified():
    """With nothing but the prior to go on, each stratified fold's model says exactly 0.1."""
    table = pd.DataFrame({"x": 1.0, "label": np.arange(100) < 10})
    result = po.cross_validate(po.NaiveBayes(), table, "label", folds=10)
    assert_allclose(result.log_loss, -0.1 * np.log(0.1) - 0.9 * np.log(0.9))


def test_a_file_gives_the_same_as_a_frame(tmp_path):
    TABLE.to_parquet(tmp_path / "table.parquet")
    results = [
        po.cross_validate(po.NaiveBayes(), data, "label") for data in (TABLE, tmp_path / "table.parquet")
    ]
    assert_allclose(results[0].log_loss, results[1].log_loss)


@pytest.mark.parametrize("folds", [1, "ten", [0, 1]])
def test_bad_folds_are_refused(folds):
    with pytest.raises(po.PosterioriError, match="folds"):
        po.cross_validate(po.NaiveBayes(), TABLE, "label", folds)
