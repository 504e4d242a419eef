"""The parts of a timestamp are terms where they repeat, and the running date says nothing about the future."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from samples import DATA

import posteriori as po


def moments(days, rows=3000, start="2021-01-01"):
    seconds = np.random.default_rng(0).integers(days * 86_400, size=rows)
    return pd.DataFrame({"when": pd.Timestamp(start) + pd.to_timedelta(seconds, "s")})


RULES = {
    "hour": lambda when: when.dt.hour.between(9, 16),
    "weekday": lambda when: when.dt.day_of_week >= 5,
    "season": lambda when: when.dt.month.isin([12, 1, 2]),
}


@pytest.mark.filterwarnings("ignore:.*far outside its training range")
@pytest.mark.parametrize("start", ["1951-01-01", "2021-01-01"])
@pytest.mark.parametrize("part", RULES)
def test_each_part_predicts_later_years(part, start):
    past, future = moments(1100, start=start), moments(365, 1000, start="2030-01-01")
    model = po.AutoBayes().fit(past, RULES[part](past["when"]))
    assert model.score(future, RULES[part](future["when"])) > 0.97
    assert f"when ({part})" in model.summary()


def test_the_hour_of_a_timestamp_in_a_file_is_used(tmp_path):
    folder = DATA / "cases" / "timestamp-hour"
    model = po.AutoBayes().fit(folder / "train.csv", "shift")
    assert model.score(folder / "test.csv") >= 0.9
    model.save(tmp_path / "model.bayes")
    as_frame = pd.read_csv(folder / "test.csv", parse_dates=["when"])
    assert_allclose(
        po.load(tmp_path / "model.bayes").predict_proba(as_frame), model.predict_proba(folder / "test.csv")
    )


def test_the_last_days_say_nothing_about_the_future_and_one_year_has_no_season():
    table = moments(300)
    is_late = table["when"] > "2021-10-01"
    model = po.AutoBayes().fit(
        table, np.random.default_rng(1).random(len(table)) < np.where(is_late, 0.9, 0.2)
    )
    new = pd.DataFrame({"when": pd.to_datetime(["2021-10-20", "2021-11-05", "2022-10-20", "2020-01-01"])})
    last_days, *outside = model.predict_proba(new)[:, 1]
    assert last_days > 0.8
    assert_allclose(outside, model.class_prior_[1], atol=0.03)


def test_rows_of_the_future_get_the_overall_share_though_days_differ_wildly():
    table, random = moments(60, 6000), np.random.default_rng(1)
    risk_of_day = np.where(np.arange(61) // 5 % 3 == 0, 0.6, 0.02)
    model = po.AutoBayes().fit(table, random.random(6000) < risk_of_day[table["when"].dt.day_of_year - 1])
    future = moments(70, 500, start="2022-01-01")
    assert model.predict_proba(future)[:, 1].mean() == pytest.approx(model.class_prior_[1], abs=0.02)


def test_dates_print_as_dates():
    table = moments(300).apply(lambda when: when.dt.floor("D"))
    model = po.AutoBayes().fit(table, table["when"] > "2021-06-01")
    labels = model.tables_["when"].columns
    assert (labels[0], labels[1], labels[-1]) == ("before 2021-01-01", "from 2021-01-01", "from 2021-10-28")


def test_a_duration_is_a_plain_number():
    table = pd.DataFrame({"wait": pd.to_timedelta(np.random.default_rng(0).random(500) * 30, "D")})
    model = po.AutoBayes().fit(table, table["wait"] > pd.Timedelta(days=20))
    assert model.predict(pd.DataFrame({"wait": [pd.Timedelta(days=45)]})).tolist() == [True]
