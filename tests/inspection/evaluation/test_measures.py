"""The measures of an evaluation, against scikit-learn's and SciPy's."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from samples import mixed_table
from scipy import stats
from sklearn import metrics
from sklearn.calibration import calibration_curve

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
        result.per_class.T,
        metrics.precision_recall_fscore_support(truth, said, sample_weight=weight, average=None),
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


def loans(rows, seed):
    """One in twenty is bad. Debts are rounded, so that scores tie."""
    random = np.random.default_rng(seed)
    is_bad = random.random(rows) < 0.05
    debt = random.normal(1.2 * is_bad).round(1)
    return pd.DataFrame({"debt": debt, "status": np.where(is_bad, "bad", "good")})


LOANS = loans(3000, seed=1)
IS_BAD = (LOANS["status"] == "bad").to_numpy()


@pytest.fixture(scope="module")
def lender():
    return po.NaiveBayes(positive="bad", costs={("bad", "good"): 9}).fit(loans(2000, seed=0), "status")


def test_ranking_refers_to_the_positive_class(lender):
    result, risk = po.evaluate(lender, LOANS), lender.predict_proba(LOANS)[:, 0]
    assert_allclose(result.average_precision, metrics.average_precision_score(IS_BAD, risk))
    assert_allclose(result.ks, stats.ks_2samp(risk[IS_BAD], risk[~IS_BAD]).statistic)
    is_refused = lender.predict(LOANS) == "bad"
    assert_allclose(result.precision, metrics.precision_score(IS_BAD, is_refused))
    assert_allclose(result.recall, metrics.recall_score(IS_BAD, is_refused))
    of_good = po.evaluate(lender, LOANS, positive="good")
    assert_allclose(of_good.average_precision, metrics.average_precision_score(~IS_BAD, 1 - risk))


def test_with_more_classes_ranking_is_the_mean_of_each_or_that_of_the_one_named():
    model = po.NaiveBayes().fit(TABLE, "label ~ x")
    indicators, proba = pd.get_dummies(QUERY["label"]), model.predict_proba(QUERY)
    result = po.evaluate(model, QUERY)
    assert_allclose(result.average_precision, metrics.average_precision_score(indicators, proba))
    assert_allclose(
        po.evaluate(model, QUERY, positive="b").auc, metrics.roc_auc_score(indicators["b"], proba[:, 1])
    )
    with pytest.raises(po.ParameterError, match="Name it with positive"):
        result.cutoffs()


def test_cutoffs_say_what_each_threshold_would_do(lender):
    result, risk = po.evaluate(lender, LOANS), lender.predict_proba(LOANS)[:, 0]
    table = result.cutoffs()
    assert table["flagged"].iloc[0] < 0.02
    assert table["flagged"].iloc[-1] == 1
    for line in table.itertuples():
        is_flagged = risk >= line.threshold
        precision = IS_BAD[is_flagged].mean()
        cost = np.mean(9 * (IS_BAD & ~is_flagged) + (~IS_BAD & is_flagged))
        expected = is_flagged.mean(), precision, is_flagged[IS_BAD].mean(), precision / IS_BAD.mean(), cost
        assert_allclose([line.flagged, line.precision, line.recall, line.lift, line.cost], expected)
    assert_allclose(result.cutoffs([0.1])["cost"], result.cost)


def test_a_rare_class_is_calibrated_in_deciles_of_its_probability():
    table = LOANS.assign(debt=LOANS["debt"] + np.linspace(0, 0.01, len(LOANS)))
    model = po.NaiveBayes(positive="bad").fit(table, "status")
    stated, observed = calibration_curve(
        IS_BAD, model.predict_proba(table)[:, 0], n_bins=10, strategy="quantile"
    )[::-1]
    result = po.evaluate(model, table)
    assert_allclose(result.calibration[["stated", "observed"]].T, [stated, observed])
    assert_allclose(result.calibration_error, np.abs(stated - observed).mean())


def test_it_prints_pickles_and_turns_into_json(lender):
    result = po.evaluate(lender, LOANS)
    low, high = result.interval("cost")
    assert f"{result.cost:.4f}  {low:.4f} to {high:.4f}" in repr(result)
    assert json.loads(json.dumps(result.to_dict()))["intervals"]["cost"] == [low, high]
    assert pickle.loads(pickle.dumps(result)).auc == result.auc
    with pytest.raises(po.ParameterError, match="measure must be one of"):
        result.interval("gini")


def test_rows_of_one_class_have_no_ranking(lender):
    result = po.evaluate(lender, LOANS[~IS_BAD])
    assert np.isnan([result.auc, result.ks, result.recall, *result.interval("auc")]).all()
    assert result.plot().axes[2].get_title() == "A ranking needs two classes"


def test_past_the_limit_sums_stay_exact_and_single_rows_are_a_sample(lender, monkeypatch, tmp_path):
    whole = po.evaluate(lender, LOANS)
    expected = [whole.log_loss, whole.accuracy], whole.interval("log_loss"), whole.interval("auc")
    monkeypatch.setattr("posteriori.inspection.evaluation.outcomes._SAMPLE_ROWS", 1600)
    LOANS.to_parquet(tmp_path / "loans.parquet")
    result = po.evaluate(lender, tmp_path / "loans.parquet")
    assert_allclose([result.log_loss, result.accuracy], expected[0])
    assert np.ptp(result.interval("log_loss")) == pytest.approx(np.ptp(expected[1]), rel=0.2)
    assert np.ptp(result.interval("auc")) > 1.2 * np.ptp(expected[2])
    with pytest.raises(po.LimitError, match="too many to keep"):
        _ = result.proba
    assert_allclose(po.evaluate(lender, LOANS).proba, lender.predict_proba(LOANS))


@pytest.mark.parametrize("kind", ["precision_recall", "gains"])
def test_curves_of_the_ranking(lender, kind):
    risk = lender.predict_proba(LOANS)[:, 0]
    across, up = po.evaluate(lender, LOANS).plot(kind).axes[0].lines[0].get_xydata()[1:].T
    flags = risk >= np.unique(risk)[::-1, None]
    recall = flags[:, IS_BAD].mean(axis=1)
    precision = flags[:, IS_BAD].sum(axis=1) / flags.sum(axis=1)
    assert_allclose([across, up], [flags.mean(axis=1), recall] if kind == "gains" else [recall, precision])
