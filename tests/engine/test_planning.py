"""Which columns a fit uses, which it leaves out, and what it says about them."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import naive_bayes

import posteriori as po

CASES = Path(__file__).parents[1] / "data" / "cases"
ROWS = 400
RANDOM = np.random.default_rng(0)
LABELS = RANDOM.integers(0, 2, ROWS)
TABLE = pd.DataFrame({"x": RANDOM.normal(2 * LABELS), "y": np.array(["no", "yes"])[LABELS]})
ADDRESSES = [f"person.{row}@example.org" for row in range(ROWS)]
ESTIMATORS = [po.NaiveBayes, po.LinearDiscriminantAnalysis, po.AutoBayes]


@pytest.mark.parametrize(("case", "target"), [("url-column", "site"), ("emoji-only", "mood")])
def test_strings_without_spaces_may_be_text(case, target):
    model = po.NaiveBayes().fit(CASES / case / "train.csv", target)
    assert list(model.families_.values()) == [po.Text()]
    assert model.score(CASES / case / "test.csv") >= 0.9


def test_payees_are_text():
    shops = np.array([["SHOP", "MART"], ["TAXI", "RAIL"]])[LABELS, RANDOM.integers(0, 2, ROWS)]
    payees = [f"CARD*{shop}#{number}" for shop, number in zip(shops, RANDOM.permutation(9999), strict=False)]
    model = po.NaiveBayes().fit({"payee": payees}, TABLE["y"])
    assert model.predict({"payee": ["CARD*MART#1", "CARD*TAXI#2"]}).tolist() == ["no", "yes"]


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize("repeats", [0, 12])
def test_an_identifier_is_in_no_file_report_or_query(estimator, repeats, tmp_path):
    table = TABLE.assign(email=ADDRESSES[:1] * repeats + ADDRESSES[repeats:])
    with pytest.warns(po.DataWarning, match="'email'.*left out as an identifier"):
        model = estimator().fit(table, "y")
    model.partial_fit(table).save(tmp_path / "m.bayes")
    contents = [(tmp_path / "m.bayes").read_bytes(), pickle.dumps(model), model.to_sql("t").encode()]
    if estimator is po.AutoBayes and repeats:
        model.report(tmp_path / "report.html", table)
        contents.append((tmp_path / "report.html").read_bytes())
    assert not any(b"@example" in content for content in contents)
    assert_allclose(model.predict_proba(TABLE), model.predict_proba(table))


@pytest.mark.parametrize("size", [1, 20])
def test_an_identifier_that_comes_in_small_updates_is_dropped_in_time(size):
    table, model = TABLE.assign(email=ADDRESSES), po.NaiveBayes()

    def learn():
        for top in range(0, ROWS, size):
            model.partial_fit(table[top : top + size], "y")

    with pytest.warns(po.DataWarning, match="'email'.*left out as an identifier"):
        learn()
    assert b"example" not in pickle.dumps(model)


def test_many_categories_are_not_taken_for_an_identifier():
    random = np.random.default_rng(1)
    table = pd.DataFrame({"town": random.integers(0, 15_000, 30_000), "y": random.integers(0, 2, 30_000)})
    table["town"] = "t" + table["town"].astype(str)
    assert po.NaiveBayes().fit(table, "y").families_ == {"town": po.Categorical()}
    assert po.NaiveBayes().partial_fit(table[:100], "y").families_ == {"town": po.Categorical()}


def test_an_identifier_is_kept_on_request():
    model = po.NaiveBayes(columns={"email": po.Categorical()}).fit(TABLE.assign(email=ADDRESSES), "y")
    assert model.tables_["email"].shape == (2, ROWS)


SERIALS = {
    "counting": np.arange(ROWS) + 1001,
    "in tens": 10 * np.arange(ROWS),
    "a shuffled sample": RANDOM.permutation(3 * ROWS)[:ROWS],
    "accounts": [f"DE44 3704 0044 {row:04} {7 * row:04} 00" for row in range(ROWS)],
    "with a stand-in": [address if row % 3 else "unknown" for row, address in enumerate(ADDRESSES)],
    "padded": [f"{row:06}" for row in range(ROWS)],
    "with a prefix": [f"INV-2024-{row}" for row in range(ROWS)],
}


@pytest.mark.parametrize("sort", SERIALS)
def test_a_serial_number_is_left_out_whatever_its_name(sort):
    with pytest.warns(po.DataWarning, match="'client'.*identifier"):
        model = po.NaiveBayes().fit(TABLE.assign(client=SERIALS[sort]), "y")
    assert "identifier" in model.families_["client"]


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_a_serial_number_down_a_sorted_file(estimator):
    with pytest.warns(po.DataWarning, match="'customerid'.*identifier"):
        model = estimator().fit(CASES / "serial-number-used" / "clients.csv", "outcome")
    assert "identifier" in model.families_["customerid"]


def test_whole_measurements_that_never_repeat_are_kept():
    incomes = np.unique(RANDOM.lognormal(12, 1, 2 * ROWS).astype(int))[::2][: ROWS - 10]
    model = po.NaiveBayes().fit(TABLE[: len(incomes)].assign(income=incomes), "y")
    assert model.families_["income"] == po.Gaussian()


def test_a_recoded_target_draws_a_warning():
    with pytest.warns(po.DataWarning, match="'outcome_code' alone gives the target away.*'drop'"):
        po.AutoBayes().fit(CASES / "label-leak" / "clients.csv", "outcome")


@pytest.mark.parametrize(
    "leak",
    [
        np.where(LABELS, RANDOM.choice(["paid", "late"], ROWS), "open"),
        np.where(LABELS, RANDOM.normal(size=ROWS), np.nan),
        pd.Series(pd.date_range("2024", periods=ROWS)).where(LABELS == 1),
    ],
)
@pytest.mark.filterwarnings("ignore:.*no values in class:posteriori.DataWarning")
def test_other_leaks(leak):
    with pytest.warns(po.DataWarning, match="'closed' alone gives the target away"):
        po.NaiveBayes().fit(TABLE.assign(closed=leak), "y")


@pytest.mark.filterwarnings("error::posteriori.DataWarning")
def test_a_strong_column_is_no_leak():
    strong = np.where(RANDOM.random(ROWS) < 0.04, 1 - LABELS, LABELS)
    assert (
        po.NaiveBayes()
        .fit(TABLE.assign(strong=strong, far=TABLE["x"] + 50 * LABELS), "y")
        .score(TABLE.assign(strong=strong, far=TABLE["x"] + 50 * LABELS))
        == 1
    )


@pytest.mark.parametrize("estimator", [po.NaiveBayes, po.AutoBayes])
def test_a_dropped_column_is_never_read(estimator, tmp_path):
    table = TABLE.assign(junk=["oops", *range(ROWS - 1)])
    estimator(columns={"JUNK": "drop"}).fit(table, "y").save(tmp_path / "m.bayes")
    model = po.load(tmp_path / "m.bayes")
    assert "dropped" in model.families_["junk"]
    assert_allclose(model.predict_proba(TABLE), estimator().fit(TABLE, "y").predict_proba(TABLE))


def test_prediction_needs_only_the_columns_that_are_used(tmp_path):
    table = TABLE.assign(constant=1.0)
    model = po.AutoBayes().fit(table, "y")
    TABLE.to_csv(tmp_path / "t.csv", index=False)
    for data in (TABLE, tmp_path / "t.csv"):
        assert_allclose(model.predict_proba(data), model.predict_proba(table))
    assert model.predict({"x": 3.0}).tolist() == ["yes"]


@pytest.mark.parametrize("estimator", [po.NaiveBayes, po.AutoBayes])
@pytest.mark.filterwarnings("ignore:.*identifier:posteriori.DataWarning")
def test_a_fit_with_no_usable_column_is_an_error(estimator):
    with pytest.raises(po.DataError, match=r"No column is left.*'email' \(an identifier.*'none'.*missing"):
        estimator().fit({"email": ADDRESSES, "none": [None] * ROWS}, LABELS)
    with pytest.raises(po.DataError, match="No column is left"):
        estimator(columns={"x": "drop"}).fit(TABLE, "y")


def test_a_slip_in_columns_is_an_error():
    with pytest.raises(po.ParameterError, match="or 'drop', not 'ignore'"):
        po.NaiveBayes(columns={"x": "ignore"}).fit(TABLE, "y")
    with pytest.raises(po.DataError, match="no column 'z'"):
        po.NaiveBayes(columns={"z": "drop"}).fit(TABLE, "y")


@pytest.mark.parametrize("fitted_names", [None, [0, 1, 2], [2, 0, 1]])
def test_numbered_columns_go_by_position_as_in_scikit_learn(fitted_names):
    X = RANDOM.normal(LABELS[:, None] * [0, 1, 3], [1, 2, 3])
    fitted_on = X if fitted_names is None else pd.DataFrame(X, columns=fitted_names)
    frame = pd.DataFrame(X, columns=[1, 2, 0])
    ours, theirs = (model.fit(fitted_on, LABELS) for model in (po.GaussianNB(), naive_bayes.GaussianNB()))
    assert_allclose(ours.predict_proba(frame), theirs.predict_proba(frame), atol=1e-6)


@pytest.mark.filterwarnings("ignore:.*identifier:posteriori.DataWarning")
def test_a_merge_forgets_an_identifier_that_one_model_kept():
    table = TABLE.assign(email=ADDRESSES, shade=RANDOM.choice(["dark", "pale"], ROWS))
    merged = po.NaiveBayes().fit(table[:20], "y").merge(po.NaiveBayes().fit(table[20:], "y"))
    assert b"@example" not in pickle.dumps(merged)
    assert_allclose(merged.predict_proba(table), po.NaiveBayes().fit(table, "y").predict_proba(table))


def test_a_setting_that_cannot_be_honoured_is_an_error():
    with pytest.raises(po.ParameterError, match="Histogram"):
        po.AutoBayes(columns={"x": po.Histogram(edges=[0, 1])}).fit(TABLE, "y")
    with pytest.raises(po.ParameterError, match="options are for paths"):
        po.Dataset(TABLE, "y", options=po.ReadOptions(separator=";"))
