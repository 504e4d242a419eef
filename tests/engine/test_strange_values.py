"""Prediction warns of a column that is largely unseen or far from its training range, and of nothing ordinary."""

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import posteriori as po
from posteriori.cli.app import app


def loans(seed, rows=600, first_day="2022-01-01"):
    random = np.random.default_rng(seed)
    bad = random.integers(0, 2, rows)
    return pd.DataFrame(
        {
            "rate": random.uniform(5, 20, rows) + 5 * bad,
            "income": random.lognormal(11 - bad, 0.6),
            "grade": np.array(list("ABCD"))[random.integers(0, 3, rows) + bad],
            "town": [f"t{number}" for number in random.zipf(1.2, rows) + bad],
            "day": pd.Timestamp(first_day) + pd.to_timedelta(random.integers(0, 60, rows) + 20 * bad, "D"),
            "bad": bad,
        }
    )


@pytest.fixture(scope="module", params=[po.NaiveBayes, po.AutoBayes])
def model(request):
    return request.param().fit(loans(0), "bad")


@pytest.mark.filterwarnings("error::posteriori.DataWarning")
def test_ordinary_new_data_draws_no_warning(model):
    later = loans(1, first_day="2024-01-01")
    later.loc[:50, "grade"] = "E"
    for table in (
        later,
        later[:30].assign(grade="A"),
        later.nlargest(40, "income"),
        later.assign(rate=np.nan),
    ):
        assert len(model.predict(table)) == len(table)


SLIPS = {
    "rate": (
        lambda table: table["rate"] / 100,
        r"100% of the values of column 'rate', such as 0\.\d+, lie far",
    ),
    "income": (lambda table: table["income"] * 100, "of column 'income'.*far outside its training range"),
    "grade": (
        lambda table: table["grade"].replace({"B": "2", "C": "3"}),
        "'grade' were not seen in training.*'[23]'",
    ),
}


@pytest.mark.parametrize("name", SLIPS)
@pytest.mark.parametrize("route", ["frame", "file", "evaluate"])
def test_a_slip_is_named(model, name, route, tmp_path):
    slip, message = SLIPS[name]
    table = loans(1).assign(**{name: slip})
    table.to_csv(tmp_path / "t.csv", index=False)
    call = model.score if route == "evaluate" else model.predict
    with pytest.warns(po.DataWarning, match=message) as caught:
        call(tmp_path / "t.csv" if route == "file" else table)
    assert len(caught) == 1


def test_fractions_are_named_inside_a_range_of_percentages_too():
    old, new = (loans(seed).assign(rate=lambda table: table["rate"] - 5) for seed in (0, 1))
    with pytest.warns(po.DataWarning, match=r"'rate' are all under 0\.4, where training had up to 19\.9"):
        po.NaiveBayes().fit(old, "bad").predict(new.assign(rate=new["rate"] / 100))


def test_dates_of_another_century_are_named():
    with pytest.warns(po.DataWarning, match=r"'day', such as 1922-.*range, 2022-01-01 to"):
        po.NaiveBayes().fit(loans(0), "bad").predict(loans(1, first_day="1922-01-01"))


def test_the_command_line_passes_it_on(model, tmp_path):
    model.save(tmp_path / "m.bayes")
    loans(1).assign(rate=SLIPS["rate"][0]).to_csv(tmp_path / "t.csv", index=False)
    with pytest.warns(po.DataWarning, match="column 'rate'"):
        CliRunner().invoke(app, ["predict", str(tmp_path / "m.bayes"), str(tmp_path / "t.csv")])
