"""Comparing models, other libraries' among them."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import metrics
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import posteriori as po

RANDOM = np.random.default_rng(0)
IS_BAD = RANDOM.random(400) < 0.3
LOANS = pd.DataFrame(
    {
        "debt": RANDOM.normal(IS_BAD),
        "job": np.where(RANDOM.random(400) < 0.3 + 0.3 * IS_BAD, "none", "fixed"),
        "status": np.where(IS_BAD, "bad", "good"),
    }
)
PIPELINE = make_pipeline(
    make_column_transformer((OneHotEncoder(), ["job"]), remainder="passthrough"), LogisticRegression()
)


def test_every_model_gets_the_same_folds():
    comparison = po.compare({"ours": po.GaussianNB(), "theirs": GaussianNB()}, LOANS, "status ~ debt", 5)
    assert_allclose(comparison["ours"].proba, comparison["theirs"].proba, atol=1e-6)
    assert_allclose(comparison.differences[["difference", "low", "high"]], 0, atol=1e-6)


def test_a_pipeline_takes_part_from_any_source(tmp_path):
    LOANS.to_csv(tmp_path / "loans.csv", index=False)
    expected = cross_val_predict(
        PIPELINE, LOANS[["debt", "job"]], LOANS["status"], cv=KFold(3), method="predict_proba"
    )
    for data in LOANS, pl.from_pandas(LOANS), tmp_path / "loans.csv":
        assert_allclose(po.compare({"theirs": PIPELINE}, data, "status", KFold(3))["theirs"].proba, expected)


def test_texts_and_sparse_matrices_reach_a_pipeline_as_they_are():
    texts = [f"{job} job, and some more words" for job in LOANS["job"]]
    result = po.cross_validate(make_pipeline(CountVectorizer(), MultinomialNB()), texts, IS_BAD, 3)
    counts = sparse.coo_array(CountVectorizer().fit_transform(texts))
    assert_allclose(result.proba, po.cross_validate(MultinomialNB(), counts, IS_BAD, 3).proba)


def test_a_pipeline_gets_frequencies_as_repeated_rows_and_no_other_weights():
    weights = np.arange(400) % 3
    result = po.cross_validate(PIPELINE, LOANS, "status", 3, sample_weight=weights)
    assert_allclose(
        result.log_loss,
        po.cross_validate(PIPELINE, LOANS.loc[LOANS.index.repeat(weights)], "status", 3).log_loss,
    )
    with pytest.raises(po.ParameterError, match="takes no sample_weight"):
        po.cross_validate(PIPELINE, LOANS, "status", sample_weight=weights / 7)


def test_a_classifier_without_probabilities_is_measured_by_its_ranking():
    X, models = LOANS[["debt"]], {"naive": po.NaiveBayes(), "ridge": RidgeClassifier()}
    comparison = po.compare(models, X, IS_BAD, KFold(3))
    scores = cross_val_predict(RidgeClassifier(), X, IS_BAD, cv=KFold(3), method="decision_function")
    assert_allclose(comparison["ridge"].auc, metrics.roc_auc_score(IS_BAD, scores))
    assert np.isnan(comparison.table.loc["ridge", "log_loss"])
    assert ("ridge", "log_loss") not in comparison.differences.index
    assert len(comparison.plot("calibration").axes[0].lines) == 2  # one model, and the diagonal


def test_verdicts_curves_and_the_positive_class():
    models = {"guess": DummyClassifier(), "naive": po.NaiveBayes(positive="bad")}
    comparison = po.compare(models, LOANS, "status")
    assert comparison["guess"].positive == "bad"
    assert comparison.differences.loc["naive", "verdict"][["auc", "log_loss"]].tolist() == ["better"] * 2
    curves = comparison.plot().axes[0].lines[:2]
    assert_allclose([metrics.auc(*curve.get_xydata().T) for curve in curves], comparison.table["auc"])
    assert json.loads(json.dumps(comparison.to_list()))[1]["differences"]["auc"]["low"] > 0
    assert "Differences from guess" in repr(comparison)


@pytest.mark.parametrize(
    "models", [{}, [po.NaiveBayes()], {"class": po.NaiveBayes}, {"line": LinearRegression()}]
)
def test_what_is_no_mapping_of_classifiers_is_refused(models):
    with pytest.raises(po.ParameterError, match=r"models must map|Expected a classifier"):
        po.compare(models, LOANS, "status")
