"""A scorecard's ranges, arithmetic and points, by every route."""

import sqlite3
from decimal import Decimal

import dask.dataframe as dd
import duckdb
import fastexcel
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.utils.estimator_checks import parametrize_with_checks

import posteriori as po
from posteriori import cli
from posteriori.scorecard.edges import count_special_codes, roundest


def loans(rows=20_000, seed=0):
    random = np.random.default_rng(seed)
    age, income = random.integers(18, 80, rows), random.lognormal(8, 0.5, rows)
    months = np.where(random.random(rows) < 0.1, -9, random.integers(0, 60, rows))
    homes = ["own", "rent", "=family", "boat", "tent"]
    home = random.choice(homes, rows, p=[0.5, 0.3, 0.198, 0.001, 0.001])
    risk = (
        ((age - 48) / 20) ** 2
        - np.log(income / 3000)
        + np.where(months < 0, -1, 1 - months / 30)
        + (home == "rent")
    )
    table = pd.DataFrame({"age": age, "income": income, "months": months, "home": home})
    table = table.assign(noise=random.normal(size=rows), risk=risk)
    table.loc[::25, "income"] = np.nan
    return table.assign(outcome=np.where(random.random(rows) < expit(risk - 3.5), "bad", "good"))


TRAIN, NEW = loans().drop(columns="risk"), loans(4000, seed=1)


@pytest.fixture(scope="module")
def card():
    return po.Scorecard(positive="bad").fit(TRAIN, "outcome")


def lines(card, column):
    return card.table_.query("column == @column").set_index("range")


def test_it_ranks_nearly_as_well_as_the_true_risk(card):
    is_bad = NEW["outcome"] == "bad"
    assert roc_auc_score(is_bad, -card.score_points(NEW)) > roc_auc_score(is_bad, NEW["risk"]) - 0.015
    assert card.predict_proba(TRAIN)[:, 0].mean() == pytest.approx(
        (TRAIN["outcome"] == "bad").mean(), abs=1e-3
    )


def test_the_ranges_are_few_large_and_round(card):
    for column, table in card.table_.groupby("column"):
        assert len(table) <= 11
        assert table["range"].iloc[-1] == "missing"
        assert table["rows"].sum() == len(TRAIN)
        assert table["rows"].iloc[:-1].min() >= 0.01 * TRAIN[column].count()
    assert all(float(label.split()[0]) % 50 == 0 for label in lines(card, "income").index[1:-1])


def test_effects_are_monotone_unless_the_data_turn(card):
    assert lines(card, "income")["points"].iloc[:-1].is_monotonic_increasing
    assert 0 < lines(card, "age")["points"].iloc[:-1].argmax() < len(lines(card, "age")) - 2


@pytest.mark.parametrize("positive", ["bad", "good"])
@pytest.mark.parametrize("direction", [1, -1])
def test_a_direction_that_is_given_holds(positive, direction):
    card = po.Scorecard({"age": direction}, positive=positive).fit(TRAIN, "outcome")
    ages = lines(card, "age").iloc[:-1]
    assert len(ages) > 1
    assert (direction * ages["rate"]).is_monotonic_increasing
    assert (direction * ages["points"]).is_monotonic_decreasing


def test_a_special_code_keeps_its_own_range(card):
    months = lines(card, "months")
    assert months.loc["-9 (special)", "rows"] == (TRAIN["months"] == -9).sum()
    assert months["points"].iloc[1:-1].is_monotonic_increasing
    assert months["points"].iloc[0] > months["points"].iloc[1]


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        ([-9, -8, -7, 0, 1, 2], (3, 0)),
        ([-1, *range(20)], (1, 0)),
        ([*range(14), 96, 98], (0, 2)),
        ([-999, -20.5, -3, -1, 4, 30, 9999], (1, 1)),
        ([-2, -1, 0, 1, 2], (0, 0)),
        (range(100), (0, 0)),
        ([-0.5, 3, 4, 5], (0, 0)),
    ],
)
def test_which_values_are_codes(values, codes):
    assert count_special_codes(np.array(values, float)) == codes


@given(st.floats(-1e12, 1e12), st.floats(1e-6, 1e6))
def test_an_edge_is_as_round_as_its_gap_allows(low, width):
    high = max(low + width, np.nextafter(low, np.inf))
    edge = roundest(low, high)
    assert low < edge <= high
    if high - low > 1e-12 * abs(high):
        assert Decimal(repr(edge)).normalize().as_tuple().exponent >= min(0, np.floor(np.log10(high - low)))


def test_rare_and_new_categories_are_pooled(card):
    assert not any("boat" in label for label in lines(card, "home").index)
    row = NEW.iloc[0].to_dict()
    assert card.score_points(row | {"home": "castle"}) == card.score_points(row | {"home": "tent"})


def test_a_few_lucky_rows_do_not_put_new_categories_among_the_safest():
    grades = {
        "grade": list("AABBCCG"),
        "bad": [0, 1, 0, 1, 0, 1, 0],
        "count": [1990, 10, 1960, 40, 1900, 100, 6],
    }
    card = po.Scorecard().fit(grades, "bad", "count")
    best, middle, new = card.score_points({"grade": ["A", "B", "Z"]})
    assert new <= middle < best


def test_the_table_is_the_arithmetic_of_given_edges():
    edges = {"age": [25, 26, 70], "income": [2000, 4000.5]}
    card = po.Scorecard(bins=edges, positive="bad").fit(TRAIN, "outcome ~ age + income")
    expected = ["under 2000", "2000 to under 4000.5", "4000.5 and over", "missing"]
    assert lines(card, "income").index.tolist() == expected
    woe_of_rows, points_of_rows = [], []
    for column, cuts in edges.items():
        ranges = np.where(TRAIN[column].isna(), len(cuts) + 1, np.digitize(TRAIN[column], cuts))
        counts = pd.crosstab(ranges, TRAIN["outcome"])
        shares, table = counts / counts.sum(), lines(card, column)[: len(counts)]
        woe = np.log(shares["good"] / shares["bad"]).to_numpy()
        assert_array_equal(table["rows"], counts.sum(axis=1))
        assert_allclose(table["rate"], counts["bad"] / counts.sum(axis=1))
        assert_allclose(table["woe"], woe)
        assert_allclose(table["iv"], (shares["good"] - shares["bad"]) * woe)
        woe_of_rows.append(woe[ranges])
        points_of_rows.append(table["points"].to_numpy()[ranges])
    assert_array_equal(card.score_points(TRAIN), sum(points_of_rows))
    regression = LogisticRegression(C=1e6).fit(np.transpose(woe_of_rows), TRAIN["outcome"])
    assert_allclose(card.predict_proba(TRAIN), regression.predict_proba(np.transpose(woe_of_rows)), atol=0.01)


@pytest.mark.parametrize(("points", "odds", "double_every"), [(600, 50, 20), (0, 0.5, 100)])
def test_points_are_the_scaled_odds(points, odds, double_every):
    card = po.Scorecard(points=points, odds=odds, double_every=double_every, positive="bad").fit(
        TRAIN, "outcome"
    )
    bad, good = card.predict_proba(NEW).T
    totals = card.score_points(NEW)
    assert totals.dtype.kind == "i"
    rounding = (card.table_["column"].nunique() + 1) / 2
    assert_allclose(totals, points + double_every * np.log2(good / bad / odds), atol=rounding, rtol=0)


def test_a_fact_that_many_columns_record_counts_once():
    random = np.random.default_rng(0)
    values, is_new = random.normal(size=(20_000, 8)), random.random(20_000) < 0.1
    is_bad = random.random(20_000) < np.where(is_new, 0.5, expit(values.sum(axis=1) / 2 - 2))
    values[is_new] = np.nan
    assert po.Scorecard().fit(values, is_bad).predict_proba(values[is_new][:1])[0, 1] == pytest.approx(
        0.5, abs=0.1
    )


def test_by_default_points_are_against_the_rarer_class(card):
    pd.testing.assert_frame_equal(po.Scorecard().fit(TRAIN, "outcome").table_, card.table_)


def test_weights_are_frequencies():
    few, weights = TRAIN[:3000], np.arange(3000) % 3
    repeated = po.Scorecard().fit(few.loc[few.index.repeat(weights)], "outcome")
    pd.testing.assert_frame_equal(po.Scorecard().fit(few, "outcome", weights).table_, repeated.table_)


def test_a_file_and_dask_give_the_card_of_a_frame(card, tmp_path):
    TRAIN.to_csv(tmp_path / "loans.csv", index=False)
    for rows in (tmp_path / "loans.csv", dd.from_pandas(TRAIN, 3)):
        other = po.Scorecard(positive="bad").fit(rows, "outcome")
        pd.testing.assert_frame_equal(other.table_, card.table_)
        assert_array_equal(np.asarray(other.score_points(rows)), card.score_points(TRAIN))


def test_a_saved_card_scores_explains_and_goes_on_learning(card, tmp_path):
    card.save(tmp_path / "card.bayes")
    loaded = po.load(tmp_path / "card.bayes")
    pd.testing.assert_frame_equal(loaded.table_, card.table_)
    assert_allclose(loaded.explain(NEW).proba, card.predict_proba(NEW))
    loaded.partial_fit(NEW)
    assert loaded.table_["range"].tolist() == card.table_["range"].tolist()
    assert lines(loaded, "age")["rows"].sum() == len(TRAIN) + len(NEW)
    with pytest.raises(po.DataError, match="cannot learn 'fraud'"):
        loaded.partial_fit(NEW[:50].assign(outcome="fraud"))


def test_points_in_sql(card):
    rows = NEW[:300].assign(home=["castle", None, *NEW["home"][2:300]])
    rows.to_sql("loans", sqlite := sqlite3.connect(":memory:"), index=False)
    from_sqlite = pd.read_sql(card.to_sql("loans", "sqlite"), sqlite)
    from_duckdb = duckdb.connect().register("loans", rows).execute(card.to_sql("loans")).df()
    sqlite.close()
    for scored in (from_sqlite, from_duckdb):
        assert_array_equal(scored["points"], card.score_points(rows))
        assert_allclose(scored["p_bad"], card.predict_proba(rows)[:, 0], atol=1e-9)


def test_the_command_line_and_the_workbook(card, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TRAIN.to_csv("loans.csv", index=False)
    for line in (
        "fit loans.csv --target outcome --positive bad --model scorecard -o card.bayes",
        "predict card.bayes loans.csv -o scored.csv",
        "card card.bayes -o card.xlsx",
    ):
        with pytest.raises(SystemExit, match=r"^0$"):
            cli.run(line.split())
    assert_array_equal(pd.read_csv("scored.csv")["points"], card.score_points(TRAIN))
    sheet = fastexcel.read_excel("card.xlsx").load_sheet("Scorecard").to_pandas()
    pd.testing.assert_frame_equal(sheet, card.table_, check_dtype=False)


def test_text_and_dates_are_left_out_with_the_reason():
    notes = [f"called about account number {row} today" for row in range(3000)]
    table = TRAIN[:3000].assign(opened=pd.date_range("2020-01-01", periods=3000), note=notes)
    with pytest.warns(po.DataWarning) as caught:
        card = po.Scorecard().fit(table, "outcome")
    assert len(caught) == 2
    assert "free text" in card.families_["note"]
    assert "date" in card.families_["opened"]


def test_a_card_that_found_nothing_says_so():
    with pytest.warns(po.DataWarning, match="same points"):
        card = po.Scorecard().fit({"x": [0, 1] * 50}, [0, 0, 1, 1] * 25)
    assert card.score_points({"x": [0, 1]}).tolist() == [round(600 - 20 * np.log2(50))] * 2


@pytest.mark.parametrize(
    ("settings", "target", "message"),
    [
        ({}, "home", "needs two classes"),
        ({"monotone": {"age": 2}}, "outcome", "monotone must be"),
        ({"monotone": {"home": 1}}, "outcome", "not a column of numbers"),
        ({"bins": {"agee": [1]}}, "outcome", "Did you mean 'age'"),
        ({"bins": {"age": [2, 1]}}, "outcome", "rising order"),
        ({"odds": 0}, "outcome", "above 0"),
        ({"positive": "awful"}, "outcome", "not among the classes"),
    ],
)
def test_mistakes_are_named(settings, target, message):
    with pytest.raises(po.PosterioriError, match=message):
        po.Scorecard(**settings).fit(TRAIN[:500], target)


@pytest.mark.filterwarnings("ignore::posteriori.DataWarning")  # the checks use a few rows of noise
@parametrize_with_checks([po.Scorecard()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_the_threshold_and_the_measures_are_about_the_risky_class_by_default(tmp_path):
    model = po.Scorecard(threshold=0.1).fit(TRAIN, "outcome")
    model.save(tmp_path / "card.bayes")
    is_flagged = model.predict_proba(NEW)[:, 0] >= 0.1
    for route in (model, po.load(tmp_path / "card.bayes")):
        assert_array_equal(route.predict(NEW), np.where(is_flagged, "bad", "good"))
    unnamed, named = (
        po.cross_validate(po.Scorecard(threshold=0.1, **settings), TRAIN[:4000], "outcome", folds=2)
        for settings in ({}, {"positive": "bad"})
    )
    assert str(unnamed) == str(named)
