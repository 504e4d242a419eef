"""Cross-validation against refitting by hand, for every way of dividing the rows."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from samples import mixed_table, model_of
from sklearn import metrics
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    LeaveOneOut,
    PredefinedSplit,
    RepeatedKFold,
    ShuffleSplit,
    TimeSeriesSplit,
    cross_val_predict,
    cross_val_score,
)

import posteriori as po
from posteriori.data.sources.source import Source

TABLE = mixed_table(150)


def visits(rows=900):
    """Customers come several times, and their label goes with their town by mere chance."""
    random = np.random.default_rng(0)
    customer = random.integers(0, 300, rows)
    is_late = (random.random(300) < 0.4)[customer]
    return pd.DataFrame(
        {
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(0, 700, rows), "D"),
            "customer": [f"c{number}" for number in customer],
            "town": [f"t{number}" for number in random.integers(0, 150, 300)[customer]],
            "debt": random.normal(is_late),
            "late": is_late,
        }
    )


VISITS = visits()
REFITTED = po.NaiveBayes(threshold="accuracy")  # whose folds cannot be merged


@pytest.mark.parametrize(
    "name", ["gaussian", "kernel", "histogram", "categorical", "text", "qda", "auto", "tuned"]
)
@pytest.mark.filterwarnings("ignore:.*left out of the means and covariances:posteriori.DataWarning")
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


@pytest.mark.parametrize("model", [po.NaiveBayes(), REFITTED])
@pytest.mark.parametrize(
    "splitter",
    [
        TimeSeriesSplit(4, gap=10),
        ShuffleSplit(3, train_size=0.5, random_state=0),
        RepeatedKFold(n_splits=3, n_repeats=2, random_state=0),
    ],
)
def test_any_splitter_gives_scikit_learn_s_figure_for_each_fold(model, splitter):
    X, y = VISITS[["debt"]], VISITS["late"]
    result = po.cross_validate(model, X, y, splitter)
    assert_allclose(result.per_fold["auc"], cross_val_score(model, X, y, cv=splitter, scoring="roc_auc"))
    tested = np.unique(np.concatenate([test for _, test in splitter.split(X)]))
    assert_array_equal(np.flatnonzero(~np.isnan(result.proba[:, 0])), tested)
    assert result.rows == len(tested) == pytest.approx(result.confusion.to_numpy().sum())


@pytest.mark.parametrize("model", [po.NaiveBayes(), REFITTED])
def test_time_tests_each_period_with_a_model_of_the_earlier_ones(model):
    result = po.cross_validate(model, VISITS, "late ~ debt", 4, time="day")
    starts = result.per_fold["start"].tolist()
    expected = np.full((len(VISITS), 2), np.nan)
    for start in starts:
        is_past = VISITS["day"] < start
        expected[~is_past] = (
            po.NaiveBayes().fit(VISITS[is_past], "late ~ debt").predict_proba(VISITS[~is_past])
        )
    assert_allclose(result.proba, expected)
    assert_allclose(result.per_fold["rows"], [180] * 4, rtol=0.15)
    assert result.method == "4-fold out-of-time validation by day"


@settings(max_examples=15)
@given(st.lists(st.floats(-1e18, 1e18) | st.integers(0, 5), min_size=30, max_size=150))
def test_whatever_the_times_no_row_is_tested_before_its_past(times):
    times = np.array([-2e18, -2e18, *times], float)
    labels = np.arange(len(times)) % 2
    result = po.cross_validate(po.NaiveBayes(), {"c": ["u"] * len(times)}, labels, 2, time=times)
    is_tested = ~np.isnan(result.proba[:, 0])
    assert times[~is_tested].max() < times[is_tested].min()


def test_a_splitter_is_given_the_times_and_the_groups():
    times = np.random.default_rng(0).permutation(len(VISITS))
    in_order = VISITS.iloc[np.argsort(times)]
    result = po.cross_validate(po.NaiveBayes(), VISITS, "late ~ debt", TimeSeriesSplit(3), time=times)
    assert_allclose(
        result.auc, po.cross_validate(po.NaiveBayes(), in_order, "late ~ debt", TimeSeriesSplit(3)).auc
    )
    X, y, options = VISITS[["debt"]], VISITS["late"], {"groups": VISITS["customer"]}
    expected = cross_val_predict(po.NaiveBayes(), X, y, cv=GroupKFold(3), method="predict_proba", **options)
    assert_allclose(po.cross_validate(po.NaiveBayes(), X, y, GroupKFold(3), **options).proba, expected)


@pytest.mark.parametrize("model", [po.NaiveBayes(), REFITTED])
def test_groups_stop_a_model_from_recognising_its_customers(model):
    table = VISITS[["customer", "town", "late"]]
    assert po.cross_validate(model, table, "late ~ town", 5).auc > 0.8
    result = po.cross_validate(model, table, "late", 5, groups="customer")
    assert result.auc < 0.6
    assert_allclose(result.per_fold["rows"], [180] * 5, rtol=0.15)


def test_few_groups_are_left_out_one_by_one_and_are_no_predictor():
    table = VISITS[["debt", "late"]].assign(branch=np.arange(len(VISITS)) % 3)
    result = po.cross_validate(po.NaiveBayes(), table, "late", groups="branch")
    assert_allclose(
        result.proba, po.cross_validate(po.NaiveBayes(), table, "late ~ debt", table["branch"]).proba
    )


@pytest.mark.parametrize("options", [{}, {"groups": "customer"}])
def test_repeats_average_rounds_of_other_folds(options):
    def validated(**more):
        return po.cross_validate(po.NaiveBayes(), VISITS, "late ~ debt", 3, **options, **more)

    result, rounds = validated(repeats=2), [validated(random_state=seed) for seed in (0, 1)]
    assert rounds[0].log_loss != rounds[1].log_loss
    assert_allclose(result.log_loss, np.mean([one.log_loss for one in rounds]))
    assert_allclose(result.proba, np.mean([one.proba for one in rounds], axis=0))
    assert result.per_fold["repeat"].tolist() == [0, 0, 0, 1, 1, 1]
    assert_allclose(result.interval("auc"), rounds[0].interval("auc"), atol=0.005)  # it has no more rows


@pytest.mark.parametrize("model", [po.NaiveBayes(), REFITTED, LogisticRegression()])
@pytest.mark.parametrize("options", [{"time": "day"}, {"groups": "customer", "repeats": 2}])
def test_files_and_dask_give_the_folds_of_a_frame(model, options, tmp_path):
    VISITS[:500].to_csv(tmp_path / "a.csv", index=False)
    VISITS[500:].to_csv(tmp_path / "b.csv", index=False)
    expected = po.cross_validate(model, VISITS, "late ~ debt", 2, **options)
    for data in tmp_path / "*.csv", dd.from_pandas(VISITS, npartitions=3):
        result = po.cross_validate(model, data, "late ~ debt", 2, **options)
        assert_allclose(result.proba, expected.proba)
        assert_allclose(result.interval("auc"), expected.interval("auc"))


@pytest.mark.parametrize("options", [{}, {"time": "day"}, {"groups": "customer", "repeats": 3}])
def test_a_model_of_one_pass_reads_a_file_twice(options, tmp_path, monkeypatch):
    VISITS.to_parquet(tmp_path / "visits.parquet")
    passes, one_pass = [], Source.map_reduce
    monkeypatch.setattr(Source, "map_reduce", lambda *given: passes.append(given) or one_pass(*given))
    po.cross_validate(po.NaiveBayes(), tmp_path / "visits.parquet", "late ~ debt", **options)
    assert len(passes) == 2


@pytest.mark.parametrize(
    "model", [po.NaiveBayes(), po.NaiveBayes(threshold="f1"), LogisticRegression(tol=1e-10)]
)
def test_a_table_of_frequencies_equals_its_rows_written_out(model):
    counts = VISITS.assign(debt=VISITS["debt"].round())[["debt", "late"]].value_counts().reset_index()
    rows = counts.loc[counts.index.repeat(counts["count"]), ["debt", "late"]]
    result = po.cross_validate(model, counts, "late", 4, sample_weight="count")
    expected = po.cross_validate(model, rows, "late", 4)
    assert_allclose([result.auc, result.log_loss], [expected.auc, expected.log_loss], rtol=1e-6)
    assert_allclose(result.interval("auc"), expected.interval("auc"), atol=0.002)


def test_frequencies_too_large_to_write_out_are_divided_too():
    counts = {"flag": list("uuvv"), "late": [0, 1, 0, 1], "count": np.array([3, 1, 1, 3]) * 10**9}
    result = po.cross_validate(po.NaiveBayes(), counts, "late", sample_weight="count")
    assert_allclose([result.auc, result.accuracy], 0.75, atol=1e-4)


def test_a_row_of_fractional_weight_never_trains_its_own_test():
    table = VISITS.drop_duplicates("town")[["town", "late"]]
    model = po.NaiveBayes(columns={"town": po.Categorical()})
    assert po.cross_validate(model, table, "late", sample_weight=np.full(len(table), 7.5)).auc < 0.6


@pytest.mark.parametrize("model", [po.NaiveBayes(), LogisticRegression()])
def test_leave_one_out_gives_an_auc_of_one_half_to_a_model_that_knows_nothing(model):
    X, y = np.ones((30, 1)), np.arange(30) < 13
    result = po.cross_validate(model, X, y, LeaveOneOut())
    assert metrics.roc_auc_score(y, result.proba[:, 1]) == 0
    assert result.auc == 0.5


def test_leave_one_out_is_not_biased_by_a_useless_column_and_keeps_a_perfect_one():
    random, y = np.random.default_rng(0), np.arange(30) < 13
    areas = [
        po.cross_validate(po.NaiveBayes(), {"flag": random.choice(["u", "v"], 30)}, y, 30).auc
        for _ in range(25)
    ]
    assert np.mean(areas) == pytest.approx(0.5, abs=0.07)
    assert po.cross_validate(po.NaiveBayes(), random.normal(20 * y)[:, None], y, 30).auc == 1


def test_groups_of_one_class_each_do_not_bias_the_auc_either():
    patient = np.arange(800) // 100
    assert po.cross_validate(po.NaiveBayes(), np.ones((800, 1)), patient < 4, groups=patient).auc == 0.5


@pytest.mark.parametrize(
    "model", [po.NaiveBayes(positive=True), po.NaiveBayes(positive=True, threshold="f1")]
)
def test_the_earliest_periods_may_lack_the_positive_class(model):
    table = VISITS.assign(late=VISITS["late"] & (VISITS["day"] > "2024-08"))
    result = po.cross_validate(model, table, "late ~ debt", 4, time="day")
    assert result.per_fold["auc"].iloc[0] == 0.5
    assert result.per_fold["auc"].iloc[-1] > 0.7


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"time": "dya"}, "Did you mean 'day'"),
        ({"time": "town"}, "dates or numbers"),
        ({"time": np.zeros(900)}, "same for all"),
        ({"time": np.where(np.arange(900) == 4, np.nan, np.arange(900))}, "row 5 .* is missing"),
        ({"groups": ["a", "b"]}, "900 rows but 2 groups"),
        ({"time": "day", "groups": "customer"}, "not both"),
        ({"time": "day", "repeats": 2}, "needs random folds"),
        ({"groups": "late"}, "cannot be the target"),
        ({"repeats": 0}, "whole number"),
        ({"time": "day", "folds": KFold(3)}, "train on the future"),
        ({"groups": "customer", "folds": KFold(3)}, "divide a group"),
        ({"folds": GroupKFold(3)}, "groups"),
        ({"folds": [([0, 1, 2], [2, 3])]}, "rows that it trains on"),
        ({"folds": [([0, 1], [5000])]}, "among the 900 rows"),
        ({"positive": "maybe"}, "not among the classes"),
    ],
)
@pytest.mark.filterwarnings("ignore:The groups parameter is ignored")
def test_bad_options_are_refused(options, message):
    with pytest.raises(po.PosterioriError, match=message):
        po.cross_validate(po.NaiveBayes(), VISITS, "late ~ debt", **options)
