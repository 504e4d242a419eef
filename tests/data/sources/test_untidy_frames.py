"""Tables as readers leave them, and updates that start from very little."""

from copy import copy

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from samples import mixed_table
from scipy import sparse
from sklearn import naive_bayes
from sklearn.model_selection import GridSearchCV, GroupKFold

import posteriori as po

TABLE = mixed_table(3000, blanks=0)


@pytest.mark.parametrize("top", [None, "no comment"])
def test_text_is_recognised_below_an_empty_or_constant_top(top):
    table = TABLE.assign(note=TABLE["note"].where(TABLE.index >= 1500, top))
    assert po.NaiveBayes().fit(table, "label").families_["note"] == po.Text()


def test_a_short_first_message_does_not_settle_what_a_column_is():
    table = TABLE[["note", "colour", "x", "label"]][:260].copy()
    table.loc[:1, "note"] = ["ok", None]
    model = po.NaiveBayes()
    for row in table.to_dict("records"):
        model.partial_fit(row, "label")
    whole = po.NaiveBayes().fit(table, "label")
    assert (
        model.families_
        == whole.families_
        == {"note": po.Text(), "colour": po.Categorical(), "x": po.Gaussian()}
    )
    assert_allclose(model.predict_proba(TABLE[:50]), whole.predict_proba(TABLE[:50]), atol=1e-9)


@pytest.mark.parametrize("idle", [{"y": None}, {"y": "a", "w": 0}])
@pytest.mark.filterwarnings("ignore:1 row.* no label:posteriori.DataWarning")
def test_an_update_without_weight_does_not_lose_a_column_that_was_empty(idle):
    rows = pd.DataFrame(
        {"x": [1, 2, 3, 4, 5, 7, 8.0], "z": [None, 1, 3, 9, 8, 9, 7], "y": list("aaabbbb"), "w": 1}
    )
    model = po.NaiveBayes().partial_fit(rows.iloc[0].to_dict(), "y", sample_weight="w")
    model.partial_fit({"x": 1.0, "z": 5.0, "w": 1} | idle).partial_fit(rows[1:])
    assert_allclose(model.predict_proba(rows), po.NaiveBayes().fit(rows, "y", "w").predict_proba(rows))


def test_auto_bayes_searches_again_while_it_has_no_terms():
    model = po.AutoBayes().partial_fit(TABLE[:3], "label").partial_fit(TABLE[3:2000])
    assert model.score(TABLE[2000:]) > 0.9
    assert model.class_count_.sum() == 2000


def test_auto_bayes_says_when_it_has_outgrown_its_structure():
    model = copy(po.AutoBayes().fit(TABLE[:100], "label").partial_fit(TABLE[100:300]))  # which holds no rows
    with pytest.warns(po.DataWarning, match="chose its terms from few rows"):
        model.partial_fit(TABLE[300:1200]).predict(TABLE[:1])


@pytest.mark.parametrize("name", ["GaussianNB", "BernoulliNB", "MultinomialNB", "LinearDiscriminantAnalysis"])
@pytest.mark.parametrize("layout", [sparse.csr_array, sparse.csc_array])
@pytest.mark.filterwarnings("ignore:The covariance is singular:posteriori.DataWarning")
def test_a_cell_that_is_stored_twice_is_the_sum(name, layout):
    positions = np.random.default_rng(0).integers(0, 12, 12 * 9)
    matrix = layout((np.ones(len(positions)), positions, np.arange(13) * 9), shape=(12, 12))
    dense, labels = matrix.toarray(), np.arange(12) % 2
    ours, expected = getattr(po, name)().fit(matrix, labels), getattr(po, name)().fit(dense, labels)
    assert_allclose(ours.predict_log_proba(matrix), expected.predict_log_proba(dense), 1e-6, 1e-6)
    assert matrix.nnz == len(positions)


@pytest.mark.parametrize("copies", [1, 150])
@pytest.mark.parametrize(
    ("learnt", "given"),
    [
        (["Private", "State"], [" Private", "State  "]),
        ([" Private", " State"], ["Private", "State"]),
        (["02139", "01002"], [2139, 1002]),
        (["02139", "01002"], ["2139", "1002"]),
        (["007", "7"], ["007", 7]),
    ],
)
def test_a_category_is_found_as_another_reader_spells_it(learnt, given, copies):
    model = po.NaiveBayes().fit({"c": [learnt[0]] * 3 + [learnt[1]] * 3}, list("aaabbb"))
    assert_allclose(model.predict_proba(pd.DataFrame({"c": given * copies}))[:, 0], [4 / 5, 1 / 5] * copies)


def test_a_column_of_nothing_but_unseen_categories_draws_a_warning():
    model = po.NaiveBayes().fit(TABLE, "label")
    with pytest.warns(po.DataWarning, match="100% of the values of column 'colour' were not seen"):
        model.predict(TABLE.assign(colour=TABLE["colour"] + "ish"))


def test_numbers_that_a_mark_for_missing_left_as_strings():
    blank = TABLE.index % 50 == 0
    numbers, strings = TABLE["x"].mask(blank), TABLE["x"].astype(str).mask(blank, "?")
    expected = po.NaiveBayes().fit(TABLE.assign(x=numbers), "label").predict_proba(TABLE.assign(x=numbers))
    model = po.NaiveBayes().fit(TABLE.assign(x=strings), "label")
    assert_allclose(model.predict_proba(TABLE.assign(x=strings)), expected)


def test_ranges_and_periods_can_be_categories():
    months = pd.period_range("2024-01", periods=3, freq="M")[TABLE.index % 3]
    table = pd.DataFrame({"range": pd.cut(TABLE["x"], 4), "month": months})
    model = po.NaiveBayes(columns={"month": po.Categorical()}).fit(table, TABLE["label"])
    assert model.families_ == {"range": po.Categorical(), "month": po.Categorical()}
    assert model.score(table, TABLE["label"]) == 1


@pytest.mark.parametrize("name", ["customer_no", "Invoice Number", "rowKey"])
def test_unique_numbers_that_are_named_like_identifiers_are_left_out(name):
    with pytest.warns(po.DataWarning, match="identifier"):
        model = po.NaiveBayes().fit(TABLE.assign(**{name: 7919 * TABLE.index**2}), "label")
    assert "identifier" in model.families_[name]


def test_dates_and_numbers_are_not_exchanged():
    dates = pd.DataFrame({"when": pd.date_range("2024-01-01", periods=6), "c": list("pqpqpq")})
    numbers = dates.astype({"when": "int64"})
    for learnt, given in ((dates, numbers), (numbers, pa.table(dates))):
        with pytest.raises(po.DataError, match=r"'when' holds .* but the model was fitted on"):
            po.NaiveBayes().fit(learnt, list("aaabbb")).predict(given)


def test_a_duration_is_explained_as_one():
    table = pd.DataFrame({"wait": pd.to_timedelta([60, 90, 600, 700], unit="s")})
    assert (
        po.NaiveBayes().fit(table, list("aabb")).explain(table).reasons(1)[0][0].startswith("wait = 0:01:00")
    )


@pytest.mark.parametrize("rows", [1, 20])
def test_an_update_takes_up_new_smoothing_as_in_scikit_learn(rows):
    X, y = TABLE[["n", "m"]][:50].to_numpy(), TABLE["label"][:50].to_numpy(object)
    ours, theirs = (
        model.fit(X, y).partial_fit(X[:1], y[:1]).set_params(alpha=100).partial_fit(X[:rows], y[:rows])
        for model in (po.MultinomialNB(), naive_bayes.MultinomialNB())
    )
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X))


def test_a_search_reaches_the_default_families():
    search = GridSearchCV(po.NaiveBayes(), {"numeric__ddof": [1]}).fit(TABLE[["x"]], TABLE["label"])
    assert search.best_estimator_.families_ == {"x": po.Gaussian(ddof=1)}


def test_a_series_is_one_row():
    model = po.NaiveBayes().fit(TABLE, "label")
    assert_allclose(model.predict_proba(TABLE.iloc[7]), model.predict_proba(TABLE[7:8]))


def test_slips_are_named():
    texts = po.NaiveBayes().fit(["win cash now", "see you soon"], ["spam", "ham"])
    with pytest.raises(po.DataError, match="put it in a list"):
        texts.predict("win cash")
    for change in (texts.partial_fit, texts.forget):
        with pytest.raises(po.DataError, match="put it in a list"):
            change("win cash now", "spam")
    with pytest.raises(po.DataError, match="put it in a list"):
        po.NaiveBayes().partial_fit({"text": "win cash"}, "spam")
    with pytest.raises(po.ParameterError, match="sample_weight="):
        po.GaussianNB().partial_fit([[1], [2], [3]], [0, 1, 1], np.full(3, 3.0))
    with pytest.raises(po.ParameterError, match="GroupKFold cannot split these rows"):
        po.cross_validate(po.NaiveBayes(), TABLE, "label", GroupKFold())


@pytest.mark.parametrize("way", ["frame", "stream", "csv", "parquet"])
def test_columns_are_found_in_another_letter_case(way, tmp_path):
    model, shouted = po.NaiveBayes().fit(TABLE, "label"), TABLE.rename(columns=str.upper)
    if way in ("csv", "parquet"):
        getattr(shouted, f"to_{way}")(tmp_path / f"new.{way}", index=False)
    new = {"frame": shouted, "stream": pa.table(shouted).to_reader()}.get(way, tmp_path / f"new.{way}")
    assert_allclose(model.predict_proba(new), model.predict_proba(TABLE))


@pytest.mark.parametrize(
    ("model", "name"), [(po.LinearDiscriminantAnalysis(), "loan"), (po.NaiveBayes(), "id")]
)
def test_an_identifier_in_a_small_table_is_not_needed_later(model, name):
    table = TABLE[["x", "label"]][:300]
    with pytest.warns(po.DataWarning, match="identifier"):
        model.fit(table.assign(**{name: [f"L{row}" for row in table.index]}), "label")
    assert_allclose(model.predict_proba(table), type(model)().fit(table, "label").predict_proba(table))
