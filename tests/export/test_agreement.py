"""Every export, run in a real database or in ONNX Runtime, gives what the model gives."""

import datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from databases import DuckDB, Postgres, SQLite, as_arrow
from exports import OnnxRuntime, assert_agrees, is_refused
from numpy.testing import assert_allclose
from samples import FAMILIES, mixed_table, model_of
from scipy import sparse
from scipy.special import expit, softmax
from scipy.stats import multivariate_normal

import posteriori as po

pytestmark = pytest.mark.filterwarnings(
    "ignore:.*left out of the means and covariances:posteriori.DataWarning"
)

TABLE, QUERY = (
    mixed_table(300).drop(columns="note"),
    mixed_table(60, seed=1, blanks=0.25).drop(columns="note"),
)
QUERY.loc[:5, "colour"] = ["mauve", "", "RED", "red ", "7", "o'range"]
EXPRESSIBLE = [name for name in FAMILIES if not name.startswith("text")]
FAR_OUT = [0.0, 5e-324, -1e-200, 1e-30, -40.0, 1e3, -1e6, 1e12, 1e100, -1e150]


@pytest.fixture(scope="module", params=[DuckDB, SQLite, Postgres, OnnxRuntime])
def scorer(request):
    opened = request.param()
    yield opened
    opened.close()


@pytest.fixture(scope="module")
def auto():
    return po.AutoBayes().fit(TABLE, "label")


def fitted(name, **settings):
    model, columns = model_of(name, **settings)
    return model.fit(TABLE[columns], TABLE["label"])


@pytest.mark.parametrize("name", EXPRESSIBLE)
def test_every_family_with_nulls_and_unseen_categories(scorer, name):
    result = assert_agrees(scorer, fitted(name), QUERY)
    assert list(result) == [*QUERY, "prediction", "p_a", "p_b", "p_c"]


@pytest.mark.parametrize(
    "name", ["gaussian", "robust", "kernel", "own", "histogram", "lda", "qda", "poisson"]
)
@pytest.mark.filterwarnings("ignore:.*far outside its training range:posteriori.DataWarning")
def test_far_out_and_tiny_values(scorer, name):
    first, second = FAMILIES[name][1]
    values = np.abs(FAR_OUT) if name == "poisson" else FAR_OUT
    rows = pd.DataFrame(
        [(value, other) for value in values for other in (3.0, None)], columns=[first, second]
    )
    assert_agrees(scorer, fitted(name), rows)


def test_auto_bayes(scorer, auto):
    assert {type(own).__name__ for own in auto.fitted_model_.scorer.evidence} == {"Lookup", "DensityMargins"}
    far = QUERY.head(len(FAR_OUT)).assign(x=FAR_OUT, n=FAR_OUT[::-1])
    assert_agrees(scorer, auto, pd.concat([QUERY, far]))


def test_auto_bayes_with_pairs_and_several_prototypes(scorer):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(2000, 3)), columns=["u", "v", "w"])
    table["kind"] = random.choice(["p", "q"], len(table))
    labels = (np.sin(2 * table.u) * table.v > 0) ^ ((table.kind == "p") & (table.w > 1))
    model = po.AutoBayes().fit(table, labels)
    assert any(len(term) == 2 for own in model.fitted_model_.scorer.evidence for term in own.terms)
    assert_agrees(scorer, model, table.head(80).mask(random.random((80, 4)) < 0.1))


def test_auto_bayes_fitted_on_a_wide_sparse_matrix(scorer):
    random = np.random.default_rng(0)
    labels = np.arange(400) % 2
    counts = random.poisson(0.02 + 0.1 * (np.arange(220) % 2 == labels[:, None]) * (np.arange(220) < 60))
    model = po.AutoBayes().fit(sparse.csr_array(counts), labels)
    result = scorer.score(model, pd.DataFrame(counts[:30]).rename(columns=str))
    assert_allclose(result[["p_0", "p_1"]], model.predict_proba(sparse.csr_array(counts[:30])), atol=1e-6)


@pytest.mark.parametrize("name", ["gaussian", "robust", "loess", "categorical", "bernoulli"])
def test_caps_and_floors(scorer, name):
    assert_agrees(scorer, fitted(name, max_evidence=0.7), QUERY)
    assert_agrees(scorer, fitted(name, min_probability=0.2), QUERY)


@pytest.mark.parametrize("threshold", [0, 0.8, "accuracy"])
def test_thresholds(scorer, threshold):
    model = po.NaiveBayes(threshold=threshold).fit(TABLE.drop(columns="label"), TABLE["label"] == "b")
    assert_agrees(scorer, model, QUERY)


@pytest.mark.parametrize(
    "options", [{"positive": "b", "threshold": 0.1}, {"costs": {("a", "b"): 9, ("c", "c"): -1}}]
)
def test_a_positive_class_and_costs(scorer, options):
    assert_agrees(scorer, po.NaiveBayes(**options).fit(TABLE, "label ~ x + z"), QUERY)


@pytest.mark.parametrize("cap", [None, 2])
@pytest.mark.parametrize("family", [po.Categorical(alpha=0), po.Multinomial(alpha=0), po.Bernoulli(alpha=0)])
def test_a_value_that_rules_classes_out(scorer, family, cap):
    table = pd.DataFrame({"u": [1, 1, 0, 0, 1, 0], "v": [0, 0, 1, 1, 1, 1], "w": [1, 0, 1, 0, 0, 0]})
    model = po.NaiveBayes(columns={("u", "v", "w"): family}, max_evidence=cap).fit(table, list("aabbcc"))
    rows = pd.DataFrame(
        [(u, v, w) for u in (0, 1, None) for v in (0, 1) for w in (0, 1)], columns=list("uvw")
    )
    refused = np.array([is_refused(model, rows[at : at + 1]) for at in range(len(rows))])
    assert refused.any() == (cap is None)
    assert_agrees(scorer, model, rows[~refused])
    assert scorer.score(model, rows).iloc[refused, 3:].isna().all(axis=None)


@pytest.mark.parametrize(
    "name", ["gaussian", "robust", "kernel", "histogram", "lda", "qda", "poisson", "auto"]
)
def test_nan_is_missing_and_a_row_that_the_model_refuses_gets_null(scorer, auto, name):
    model, column = (auto, "x") if name == "auto" else (fitted(name), FAMILIES[name][1][0])
    values = [np.nan, 2.0, np.inf, -np.inf, 1e300, -1.0 if name == "poisson" else -1e200]
    rows = as_arrow(QUERY.head(6).drop(columns=column)).append_column(column, pa.array(values))
    assert_agrees(scorer, model, rows[:2])
    assert all(is_refused(model, rows[at : at + 1]) for at in range(2, 6))
    assert scorer.score(model, rows[2:]).iloc[:, -4:].isna().all(axis=None)


@pytest.mark.parametrize("shared", [True, False])
def test_nulls_are_marginalised_out_of_lda_and_qda(scorer, shared):
    random = np.random.default_rng(0)
    labels = np.arange(300) % 3
    values = (
        (random.normal(size=(300, 5)) + labels[:, None] / 3) @ random.normal(size=(5, 5)) * [1, 10, 1, 0.1, 1]
    )
    model = po.LinearDiscriminantAnalysis() if shared else po.QuadraticDiscriminantAnalysis()
    model.fit(pd.DataFrame(values, columns=list("abcde")), labels)
    means = [values[labels == label].mean(axis=0) for label in range(3)]
    covariances = np.array([np.cov(values[labels == label].T, bias=True) for label in range(3)])
    covariances = [covariances.mean(axis=0)] * 3 if shared else covariances
    known = (np.arange(1, 32)[:, None] >> np.arange(5)) % 2 == 1
    expected = [
        [
            multivariate_normal.logpdf(row[own], mean[own], cov[own][:, own])
            for mean, cov in zip(means, covariances, strict=True)
        ]
        for row, own in zip(values, known, strict=False)
    ]
    result = scorer.score(model, pd.DataFrame(np.where(known, values[:31], np.nan), columns=list("abcde")))
    assert_allclose(result.iloc[:, -3:], softmax(expected, axis=1), atol=1e-6)


def typed_table():
    random, label = np.random.default_rng(0), np.arange(90) % 2
    blank = random.random((8, 90)) < 0.1
    steps = random.integers(0, 6, (8, 90)) + 2 * label
    start = datetime.datetime(1969, 12, 25)
    moments = [start + datetime.timedelta(hours=31.3 * int(step), milliseconds=250) for step in steps[1]]
    columns = {
        "day": pa.array((steps[0] - 3).astype(np.int32), mask=blank[0]).cast(pa.date32()),
        "moment": pa.array(moments, pa.timestamp("us"), mask=blank[1]),
        "zoned": pa.array(moments[::-1], pa.timestamp("us", "UTC"), mask=blank[2]),
        "small": pa.array(steps[3].astype(np.int32) * 10**8, mask=blank[3]),
        "single": pa.array(steps[4].astype(np.float32) / 10, mask=blank[4]),
        "double": pa.array(steps[5] / 7, mask=blank[5]),
        "flag": pa.array(steps[6] > 3, mask=blank[6]),
    }
    return pa.table(columns), label


@pytest.mark.parametrize("family", [po.Gaussian(), po.Histogram(4), po.Categorical()])
def test_dates_booleans_and_narrow_numbers(scorer, family):
    table, labels = typed_table()
    model = po.NaiveBayes(columns=dict.fromkeys(table.column_names, family)).fit(table, labels)
    assert_agrees(scorer, model, table)


def test_many_categories(scorer):
    random = np.random.default_rng(0)
    table = pd.DataFrame(
        {"shop": random.integers(0, 700, 4000).astype(str), "till": random.integers(0, 90, 4000)}
    )
    model = po.NaiveBayes(numeric=po.Categorical()).fit(table[:2000], random.integers(0, 2, 2000))
    assert_agrees(scorer, model, table[1800:2300])


@pytest.mark.parametrize(
    "labels",
    [[True, False], [-3, 2**40], [1.0, 2.0], ["a", "A"], ["only", "only"], ["é" * 40 + "1", "é" * 40 + "2"]],
)
@pytest.mark.filterwarnings("ignore:.*(one class|cannot tell apart):posteriori.DataWarning")
def test_labels_keep_their_type(scorer, labels):
    assert_agrees(scorer, po.NaiveBayes().fit(TABLE[["x"]], labels * 150), QUERY[["x"]])


def test_an_empty_table(scorer, auto):
    assert scorer.score(auto, as_arrow(QUERY)[:0]).shape == (0, QUERY.shape[1] + 4)


WIDE = {
    "gaussian": po.NaiveBayes(),
    "capped": po.NaiveBayes(numeric=po.RobustGaussian(), max_evidence=1),
    "histogram": po.NaiveBayes(numeric=po.Histogram(4)),
    "lda": po.LinearDiscriminantAnalysis(),
    "qda": po.QuadraticDiscriminantAnalysis(reg_param=0.5),
    "auto": po.AutoBayes(),
}


@pytest.mark.parametrize("name", WIDE)
def test_two_hundred_columns(scorer, name):
    random, labels = np.random.default_rng(0), np.arange(700) % 2
    table = pd.DataFrame(random.normal(labels[:, None] * 0.12, 1, (700, 200))).add_prefix("c")
    model = WIDE[name].fit(table[:-6], labels[:-6])
    assert_agrees(scorer, model, table[-6:].mask(random.random((6, 200)) < 0.01))


def test_the_users_marks_for_missing_values(scorer, tmp_path):
    marked = TABLE[["x", "n", "colour", "label"]].fillna({"x": -999, "n": -999, "colour": "unknown"})
    marked.to_csv(tmp_path / "marked.csv", index=False)
    data = po.Files(tmp_path / "marked.csv", po.ReadOptions(missing=["-999", "unknown"]))
    for model in po.NaiveBayes(columns={"n": po.Poisson()}), po.AutoBayes():
        result = scorer.score(model.fit(data, "label"), marked.head(60))
        assert_allclose(result.iloc[:, -3:], model.predict_proba(TABLE.head(60)), atol=1e-6)


def untidy_loans(rows, seed):
    """Risk comes from a rule of three columns, the hour of the application, and a word of the job's title."""
    random = np.random.default_rng(seed)
    income, rate, debt = random.lognormal(10.8, 0.5, rows), random.uniform(5, 25, rows), random.random(rows)
    applied = pd.Timestamp("2023-01-01") + pd.to_timedelta(random.integers(0, 700 * 24, rows), "h")
    rank = random.choice(["Senior", "junior", "TEMPORARY", "Head", "assistant", "Trainee", "acting"], rows)
    trade = random.choice(["nurse", "Driver", "café manager", "Teacher", "engineer", "clerk", "welder"], rows)
    is_stretched = (income < 55_000) ^ (rate > 15) ^ (debt > 0.5)
    log_odds = 3 * is_stretched + 2 * (applied.hour < 6) + 2 * (rank == "TEMPORARY") - 3
    table = pd.DataFrame(
        {
            "income": income.round(),
            "rate": rate.round(2),
            "debt": debt,
            "applied": applied.as_unit("us"),
            "home": random.choice(["RENT", "OWN", "MORTGAGE"], rows),
            "job": pd.Series(rank) + " " + trade + " at branch " + random.integers(0, 300, rows).astype(str),
        }
    )
    return table.mask(random.random(table.shape) < 0.03), random.random(rows) < expit(log_odds)


@pytest.fixture(scope="module")
def loans_model():
    return po.AutoBayes().fit(*untidy_loans(4000, seed=0))


def test_the_default_model_of_an_untidy_table_with_dates_and_a_job_title(scorer, loans_model):
    assert {"applied", "job"} <= set(loans_model.fitted_model_.columns)
    if isinstance(scorer, SQLite):
        with pytest.raises(po.ParameterError, match=r"'job'.*free text"):
            loans_model.to_sql("loans", "sqlite")
        return
    rows, _ = untidy_loans(100, seed=1)
    rows.loc[:3, "home"] = ["rent ", "OTHER", "", "n/a"]
    assert_agrees(scorer, loans_model, rows)
