"""Queries run in real databases, and give what the model gives."""

import datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from databases import DuckDB, Postgres, SQLite, as_arrow, quoted
from hypothesis import example, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from samples import FAMILIES, mixed_table, model_of
from scipy import sparse
from scipy.special import softmax
from scipy.stats import multivariate_normal

import posteriori as po
from posteriori.runtime.errors import DataError, LimitError, ParameterError

TABLE, QUERY = (
    mixed_table(300).drop(columns="note"),
    mixed_table(60, seed=1, blanks=0.25).drop(columns="note"),
)
QUERY.loc[:5, "colour"] = ["mauve", "", "RED", "red ", "7", "o'range"]
EXPRESSIBLE = [name for name in FAMILIES if not name.startswith("text")]
FAR_OUT = [0.0, 5e-324, -1e-200, 1e-30, -40.0, 1e3, -1e6, 1e12, 1e100, -1e150]


@pytest.fixture(scope="module", params=[DuckDB, SQLite, Postgres])
def database(request):
    opened = request.param()
    yield opened
    opened.close()


@pytest.fixture(scope="module")
def auto():
    return po.AutoBayes().fit(TABLE, "label")


def scored(database, model, table, name="rows"):
    table = as_arrow(table)
    database.store(name, table.append_column("row number", pa.array(range(len(table)), pa.int64())))
    result = database.run(model.to_sql(quoted(name), database.dialect))
    return result.sort_values("row number").drop(columns="row number")


def assert_agrees(database, model, table, name="rows"):
    result, classes = scored(database, model, table, name), len(model.classes_)
    proba = model.predict_proba(table)
    assert_allclose(result.iloc[:, -classes:].to_numpy(float), proba, rtol=0, atol=1e-6)
    clear = np.sum(proba > proba.max(axis=1, keepdims=True) - 1e-8, axis=1) == 1
    assert result["prediction"][clear].tolist() == model.predict(table)[clear].tolist()
    return result


def fitted(name, **settings):
    model, columns = model_of(name, **settings)
    return model.fit(TABLE[columns], TABLE["label"])


def is_refused(model, row):
    try:
        model.predict_proba(row)
    except DataError:
        return True
    return False


@pytest.mark.parametrize("name", EXPRESSIBLE)
def test_every_family_with_nulls_and_unseen_categories(database, name):
    result = assert_agrees(database, fitted(name), QUERY)
    assert list(result) == [*QUERY, "prediction", "p_a", "p_b", "p_c"]


@pytest.mark.parametrize(
    "name", ["gaussian", "robust", "kernel", "own", "histogram", "lda", "qda", "poisson"]
)
def test_far_out_and_tiny_values(database, name):
    first, second = FAMILIES[name][1]
    values = np.abs(FAR_OUT) if name == "poisson" else FAR_OUT
    rows = pd.DataFrame(
        [(value, other) for value in values for other in (3.0, None)], columns=[first, second]
    )
    assert_agrees(database, fitted(name), rows)


def test_auto_bayes(database, auto):
    assert {type(own).__name__ for own in auto.fitted_model_.scorer.evidence} == {"Lookup", "DensityMargins"}
    far = QUERY.head(len(FAR_OUT)).assign(x=FAR_OUT, n=FAR_OUT[::-1])
    assert_agrees(database, auto, pd.concat([QUERY, far]))


def test_auto_bayes_with_pairs_and_several_prototypes(database):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(2000, 3)), columns=["u", "v", "w"])
    table["kind"] = random.choice(["p", "q"], len(table))
    labels = (np.sin(2 * table.u) * table.v > 0) ^ ((table.kind == "p") & (table.w > 1))
    model = po.AutoBayes().fit(table, labels)
    assert any(len(term) == 2 for own in model.fitted_model_.scorer.evidence for term in own.terms)
    assert_agrees(database, model, table.head(80).mask(random.random((80, 4)) < 0.1))


def test_auto_bayes_fitted_on_a_wide_sparse_matrix(database):
    random = np.random.default_rng(0)
    labels = np.arange(400) % 2
    counts = random.poisson(0.02 + 0.1 * (np.arange(220) % 2 == labels[:, None]) * (np.arange(220) < 60))
    model = po.AutoBayes().fit(sparse.csr_array(counts), labels)
    result = scored(database, model, pd.DataFrame(counts[:30]).rename(columns=str))
    assert_allclose(result[["p_0", "p_1"]], model.predict_proba(sparse.csr_array(counts[:30])), atol=1e-6)


@pytest.mark.parametrize("name", ["gaussian", "robust", "loess", "categorical", "bernoulli"])
def test_caps_and_floors(database, name):
    assert_agrees(database, fitted(name, max_evidence=0.7), QUERY)
    assert_agrees(database, fitted(name, min_probability=0.2), QUERY)


@pytest.mark.parametrize("threshold", [0, 0.8, "accuracy"])
def test_thresholds(database, threshold):
    model = po.NaiveBayes(threshold=threshold).fit(TABLE.drop(columns="label"), TABLE["label"] == "b")
    assert_agrees(database, model, QUERY)


@pytest.mark.parametrize(
    "options", [{"positive": "b", "threshold": 0.1}, {"costs": {("a", "b"): 9, ("c", "c"): -1}}]
)
def test_a_positive_class_and_costs(database, options):
    assert_agrees(database, po.NaiveBayes(**options).fit(TABLE, "label ~ x + z"), QUERY)


@pytest.mark.parametrize("cap", [None, 2])
@pytest.mark.parametrize("family", [po.Categorical(alpha=0), po.Multinomial(alpha=0), po.Bernoulli(alpha=0)])
def test_a_value_that_rules_classes_out(database, family, cap):
    table = pd.DataFrame({"u": [1, 1, 0, 0, 1, 0], "v": [0, 0, 1, 1, 1, 1], "w": [1, 0, 1, 0, 0, 0]})
    model = po.NaiveBayes(columns={("u", "v", "w"): family}, max_evidence=cap).fit(table, list("aabbcc"))
    rows = pd.DataFrame(
        [(u, v, w) for u in (0, 1, None) for v in (0, 1) for w in (0, 1)], columns=list("uvw")
    )
    refused = np.array([is_refused(model, rows[at : at + 1]) for at in range(len(rows))])
    assert refused.any() == (cap is None)
    assert_agrees(database, model, rows[~refused])
    assert scored(database, model, rows).iloc[refused, 3:].isna().all(axis=None)


@pytest.mark.parametrize(
    "name", ["gaussian", "robust", "kernel", "histogram", "lda", "qda", "poisson", "auto"]
)
def test_nan_is_a_blank_and_a_row_that_the_model_refuses_gets_null(database, auto, name):
    model, column = (auto, "x") if name == "auto" else (fitted(name), FAMILIES[name][1][0])
    values = [np.nan, 2.0, np.inf, -np.inf, 1e300, -1.0 if name == "poisson" else -1e200]
    rows = as_arrow(QUERY.head(6).drop(columns=column)).append_column(column, pa.array(values))
    assert_agrees(database, model, rows[:2])
    assert all(is_refused(model, rows[at : at + 1]) for at in range(2, 6))
    assert scored(database, model, rows[2:]).iloc[:, -4:].isna().all(axis=None)


@pytest.mark.parametrize("shared", [True, False])
def test_nulls_are_marginalised_out_of_lda_and_qda(database, shared):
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
    result = scored(
        database, model, pd.DataFrame(np.where(known, values[:31], np.nan), columns=list("abcde"))
    )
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
def test_dates_booleans_and_narrow_numbers(database, family):
    table, labels = typed_table()
    model = po.NaiveBayes(columns=dict.fromkeys(table.column_names, family)).fit(table, labels)
    assert_agrees(database, model, table)


@pytest.mark.parametrize("spelling", ["%Y-%m-%d", "%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S+02:00"])
def test_dates_that_are_stored_as_text(database, spelling):
    moments = pd.date_range("2024-01-30", periods=40, freq="31h")
    table = pd.DataFrame({"when": [*moments.strftime(spelling), None]})
    model = po.NaiveBayes().fit(table, np.arange(41) < 20)
    assert model.families_["when"] == po.Gaussian()
    assert_agrees(database, model, table)


def test_codes_match_as_numbers_or_as_text(database):
    codes, labels = [7, 7, 8, 8, 9, 7], list("aabbbb")
    for learnt in (codes, [str(code) for code in codes]):
        model = po.NaiveBayes(columns={"code": po.Categorical()}).fit({"code": learnt}, labels)
        for given_codes in ([7, 8, 10, None], [7.0, 8.5, 9.0, np.nan], ["7", "9", "10", None]):
            assert_agrees(database, model, pa.table({"code": given_codes}))
    large = pa.table({"code": [2**60 + code for code in codes]})
    assert_agrees(database, po.NaiveBayes(columns={"code": po.Categorical()}).fit(large, labels), large)


@pytest.mark.parametrize("learnt", [("yes", "no"), ("TRUE", "FALSE"), (True, False)])
@pytest.mark.parametrize("copies", [1, 150])
def test_truth_values_match_however_they_are_stored(database, learnt, copies):
    model = po.NaiveBayes().fit({"owner": [learnt[0]] * 3 + [learnt[1]] * 3}, list("aaabbb"))
    for stored in ([True, False], [1, 0], ["Yes", "No"], ["true", "false"]):
        result = assert_agrees(database, model, pa.table({"owner": stored * copies}))
        assert_allclose(result["p_a"], [4 / 5, 1 / 5] * copies)


@pytest.mark.parametrize("learnt", [["a", "b"], [" a", "b "], ["007", "08"], ["007", "7"]])
def test_aliases(database, learnt):
    model = po.NaiveBayes().fit({"c": [learnt[0]] * 3 + [learnt[1]] * 3}, list("aaabbb"))
    for given_values in (["a", " a", "b ", " b ", " ", "7", "007", " 8", "0007"], [7, 8, 9]):
        assert_agrees(database, model, pa.table({"c": given_values}))


def test_many_categories(database):
    random = np.random.default_rng(0)
    table = pd.DataFrame(
        {"shop": random.integers(0, 700, 4000).astype(str), "till": random.integers(0, 90, 4000)}
    )
    model = po.NaiveBayes(numeric=po.Categorical()).fit(table[:2000], random.integers(0, 2, 2000))
    assert_agrees(database, model, table[1800:2300])


@pytest.mark.parametrize(
    "labels",
    [[True, False], [-3, 2**40], [1.0, 2.0], ["a", "A"], ["only", "only"], ["é" * 40 + "1", "é" * 40 + "2"]],
)
def test_labels_keep_their_type(database, labels):
    assert_agrees(database, po.NaiveBayes().fit(TABLE[["x"]], labels * 150), QUERY[["x"]])


AWKWARD = st.text(st.sampled_from(list("'\"\\`%_$?:;-/*[]{},. \n\r\tané猫😀")), min_size=1, max_size=8)


@settings(max_examples=12)
@given(st.lists(AWKWARD.filter(str.strip), min_size=3, max_size=3, unique=True))
@example(["'; DROP TABLE rows; --", "\\'", 'a"\\'])
@example(["source", "score_source", "step_1_prior"])
@example(["the_column", "value", "a\n\\\n  b"])
def test_names_values_and_labels_stay_text(database, words):
    table = pd.DataFrame(
        {words[0]: [1.0, 2.5, 3.0, 0.5, 7.0, 4.0], words[1]: [*words, words[0], words[0], None]}
    )
    model = po.NaiveBayes(categorical=po.Categorical(), columns={words[1]: po.Categorical()}).fit(
        table, words * 2
    )
    result = assert_agrees(database, model, table, name=words[2])
    assert list(result) == list(model.augment(table))


def test_a_table_in_a_schema_and_a_view(database):
    model = fitted("gaussian")
    database.store("Odd.name", as_arrow(QUERY.head(1)))
    database.connection.execute('CREATE VIEW "order lines" AS SELECT * FROM "Odd.name"')
    for name in (f'{database.schema}."Odd.name"', "order lines"):
        result = database.run(f"SELECT p_b FROM ({model.to_sql(name, database.dialect)}) AS inner_query")
        assert_allclose(result["p_b"], model.predict_proba(QUERY.head(1))[:, 1])


def test_an_empty_table(database, auto):
    assert scored(database, auto, as_arrow(QUERY)[:0]).shape == (0, QUERY.shape[1] + 4)


def test_a_missing_column_is_an_error(database):
    with pytest.raises(Exception, match=r"\bz\b"):
        scored(database, fitted("gaussian"), QUERY[["x"]])


def test_text_among_sqlite_numbers_is_never_read_as_zero():
    database, model = SQLite(), fitted("gaussian")
    result = scored(database, model, pa.table({"x": ["4.5", "", " ", "n/a"], "z": [3.0] * 4}))
    expected = model.predict_proba({"x": [4.5, None, None], "z": [3.0] * 3})
    assert_allclose(result.iloc[:3, -3:], expected, atol=1e-6)
    assert result.iloc[3, 2:].isna().all()


WIDE = {
    "gaussian": po.NaiveBayes(),
    "capped": po.NaiveBayes(numeric=po.RobustGaussian(), max_evidence=1),
    "histogram": po.NaiveBayes(numeric=po.Histogram(4)),
    "lda": po.LinearDiscriminantAnalysis(),
    "qda": po.QuadraticDiscriminantAnalysis(reg_param=0.5),
    "auto": po.AutoBayes(),
}


@pytest.mark.parametrize("name", WIDE)
def test_two_hundred_columns(database, name):
    random, labels = np.random.default_rng(0), np.arange(700) % 2
    table = pd.DataFrame(random.normal(labels[:, None] * 0.12, 1, (700, 200))).add_prefix("c")
    model = WIDE[name].fit(table[:-6], labels[:-6])
    assert_agrees(database, model, table[-6:].mask(random.random((6, 200)) < 0.01))


def test_a_table_as_wide_as_postgres_allows(database):
    if isinstance(database, DuckDB):
        pytest.skip("DuckDB has no limit on columns, and takes most of a minute to plan this")
    table = pd.DataFrame(np.random.default_rng(0).poisson(1, (40, 1500)).astype(np.int32)).add_prefix("c")
    assert_agrees(database, po.MultinomialNB(alpha=500).fit(table, np.arange(40) % 2), table[:3])


def test_terms_that_say_nothing_are_left_out():
    query = po.NaiveBayes().fit(TABLE.assign(constant=1.0), "label").to_sql("rows")
    assert '"x"' in query
    assert "constant" not in query


@pytest.mark.parametrize("model", [po.NaiveBayes(), po.AutoBayes()])
def test_text_is_refused_by_name(model):
    model.set_params(columns={"note": po.Text()}).fit(mixed_table(300), "label")
    with pytest.raises(ParameterError, match=r"'note'.*free text"):
        model.to_sql("rows", "sqlite")


def test_other_refusals():
    model = fitted("gaussian")
    with pytest.raises(ParameterError, match="dialect must be"):
        model.to_sql("rows", "oracle")
    for name in ("", "a..b", "a.b.c.d", '"open', None):
        with pytest.raises(ParameterError, match="table must be a name"):
            model.to_sql(name)
    with pytest.raises(ParameterError, match=r"'x', 'z'.*max_evidence"):
        fitted("lda", max_evidence=1).to_sql("rows")
    with pytest.raises(ParameterError, match="'x' and 'X' have the same name in sqlite"):
        po.NaiveBayes().fit(TABLE.assign(X=TABLE["z"]), "label").to_sql("rows", "sqlite")
    with pytest.raises(ParameterError, match="column 'word' holds a NUL"):
        po.NaiveBayes().fit({"word": ["a\0b", "c"] * 2}, [0, 1] * 2).to_sql("rows")
    with pytest.raises(LimitError, match="postgres allows 1,664"):
        po.GaussianNB().fit(np.arange(2700.0)[:, None], np.arange(2700) // 3).to_sql("rows", "postgres")
