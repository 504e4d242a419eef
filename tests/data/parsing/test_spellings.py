"""What the parser makes of numbers, dates and times as people write them, in a file and in memory alike."""

import datetime
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from parsed import cells_of, kinds_of

import posteriori as po
from posteriori.runtime.kinds import Kind


def day(year, month, number=1, *time):
    return datetime.datetime(year, month, number, *time)


SPELLINGS = [
    (["+1234", "-1234", "+7"], [1234, -1234, 7]),
    (["USD 12.00", "USD 1,200.50", "-USD 3.25"], [12, 1200.5, -3.25]),
    (["12,50 EUR", "1.200,00 EUR", "7 zł"], [12.5, 1200, 7]),
    (["R$ 1.200,50", "R$ 3,00"], [1200.5, 3]),
    (["13.57%", "7%", "NA"], [0.1357, 0.07, None]),
    (["８７８．２８", "1.5", "#DIV/0!"], [878.28, 1.5, None]),
    (["545", "980", "1.757", "2.300", "1.020", "3.001", "12.500"], [545, 980, 1757, 2300, 1020, 3001, 12500]),
    (["0.545", "1.757", "2.300"], [0.545, 1.757, 2.3]),
    (["INV 123", "INV 124"], ["INV 123", "INV 124"]),
    (
        ["+4915112345678", "+4915187654321", "+12025550143"],
        ["+4915112345678", "+4915187654321", "+12025550143"],
    ),
    (["0", "1", "2", "1", "3+"], ["0", "1", "2", "1", "3+"]),
    (["5m", "10m"], ["5m", "10m"]),
    (["1.2.10", "1.2.11"], ["1.2.10", "1.2.11"]),
    (["18-25", "26-35"], ["18-25", "26-35"]),
    (["17:24:17", "8:05"], [timedelta(hours=17, minutes=24, seconds=17), timedelta(hours=8, minutes=5)]),
    (["12:30 AM", "12:30 pm", "5 PM"], [timedelta(hours=0.5), timedelta(hours=12.5), timedelta(hours=17)]),
    (["36:10:00", "-0:30"], [timedelta(hours=36, minutes=10), timedelta(minutes=-30)]),
    (["2 days 01:00:00", "1 day, 0:00:01.5"], [timedelta(2, 3600), timedelta(1, 1.5)]),
    (["-1 days +23:00:00", "0 days 00:01:00"], [timedelta(hours=-1), timedelta(minutes=1)]),
    (["PT1H30M", "P2D"], [timedelta(minutes=90), timedelta(2)]),
    (["1h 30m", "45m", "2 days"], [timedelta(minutes=90), timedelta(minutes=45), timedelta(2)]),
    (["2024-01", "2023-12"], [day(2024, 1), day(2023, 12)]),
    (["Dec-2011", "March 2012", "07/2013"], [day(2011, 12), day(2012, 3), day(2013, 7)]),
    (["Jan-24", "Dec-99"], [day(2024, 1), day(1999, 12)]),
    (["2024Q3", "Q1 2023"], [day(2024, 7), day(2023, 1)]),
    (["31/12/40", "15/06/68", "15/06/99"], [day(1940, 12, 31), day(1968, 6, 15), day(1999, 6, 15)]),
    (["31/01/2024 10:22 pm", "1/2/2024 00:30+01:00"], [day(2024, 1, 31, 22, 22), day(2024, 1, 31, 23, 30)]),
    (["Wed, 31 Jan 2024", "Feb 1st, 2024"], [day(2024, 1, 31), day(2024, 2, 1)]),
]


@pytest.mark.parametrize("route", ["file", "dict", "pandas"])
@pytest.mark.parametrize(("written", "meant"), SPELLINGS, ids=[written[0] for written, _ in SPELLINGS])
def test_spellings(written, meant, route, tmp_path):
    data = {"x": written, "y": ["a"] * len(written)}
    if route == "file":
        pd.DataFrame(data).to_csv(tmp_path / "t.tsv", sep="\t", index=False)
    data = {"file": tmp_path / "t.tsv", "dict": data, "pandas": pd.DataFrame(data)}[route]
    is_numeric = isinstance(meant[0], int | float)
    assert cells_of(data)["x"] == (pytest.approx(meant) if is_numeric else meant)


@given(
    st.lists(st.datetimes(day(1900, 1), day(2099, 12)), min_size=1, max_size=20),
    st.sampled_from(["%d/%m/%Y %H:%M:%S", "%m-%d-%Y %I:%M:%S %p", "%d %b %Y, %H:%M:%S", "%Y/%m/%d %H:%M:%S"]),
)
def test_dates_come_back_as_they_were_written(moments, form):
    moments = [moment.replace(microsecond=0) for moment in [*moments, day(2000, 1, 31)]]
    assert cells_of({"x": [moment.strftime(form) for moment in moments]})["x"] == moments


@given(
    st.lists(st.integers(-(10**11), 10**11), min_size=1, max_size=20),
    st.sampled_from([",.", ".,", " ,", "'."]),
    st.sampled_from(["{}", "€{}", "{} CHF"]),
)
def test_amounts_come_back_as_they_were_written(cents, marks, form):
    amounts = [number / 100 for number in cents]
    written = [f"{abs(amount):,.2f}".translate(str.maketrans(",.", marks)) for amount in amounts]
    signed = ["-" * (amount < 0) + form.format(text) for amount, text in zip(amounts, written, strict=True)]
    assert cells_of({"x": signed})["x"] == amounts


@given(st.lists(st.text("0123456789.,-+:/ eEPTdhm%$(", max_size=12), min_size=1, max_size=8))
def test_any_strings_are_read_or_refused_clearly(written):
    try:
        assert len(cells_of({"x": written})["x"]) == len(written)
    except po.DataError as error:
        message = str(error)
    else:
        return
    assert message.startswith("Column 'x', row")


def test_a_day_that_does_not_exist_is_named():
    with pytest.raises(po.DataError, match=r"row 3.*'30/02/2024' is not a date"):
        cells_of({"x": ["28/02/2024", "29/02/2024", "30/02/2024"]})


AMOUNTS = np.random.default_rng(0).integers(30_000, 70_000, 300)
LABELS = np.arange(300) % 2


@pytest.mark.parametrize("form", ["{:08}", "{:,}", "{:+}"])
def test_amounts_that_look_like_codes_are_numbers(form):
    assert cells_of({"x": [form.format(amount) for amount in AMOUNTS]})["x"] == AMOUNTS.tolist()


def test_postal_codes_stay_strings():
    assert kinds_of({"x": [f"{code % 100 * 300:05}" for code in AMOUNTS]}) == {"x": Kind.STRING}


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (lambda amount: f"{amount % 40}.5 mm", "remove 'mm'"),
        (lambda amount: f"{amount % 100 * 300:05}", "leading zeros"),
        (lambda amount: f"{amount % 60}" if amount % 5 else f"<{amount % 45}", "among its numbers.*'<"),
    ],
)
def test_numbers_that_stay_strings_are_pointed_out(write, cause):
    with pytest.warns(po.DataWarning, match=f"'x' is read as strings.*{cause}"):
        po.NaiveBayes().fit({"x": list(map(write, AMOUNTS))}, LABELS)


def test_a_mark_among_numbers_is_named_and_can_be_given():
    table = {"x": ["<LOD" if amount < 31_000 else str(amount) for amount in AMOUNTS], "y": LABELS}
    with pytest.raises(po.DataError, match=r"'<LOD' is not a number.*missing=\['<LOD'\].*Dataset"):
        po.NaiveBayes().fit(table, "y")
    model = po.NaiveBayes().fit(po.Dataset(table, "y", options=po.ReadOptions(missing=["<LOD"])))
    expected = [AMOUNTS[(AMOUNTS >= 31_000) & (label == LABELS)].mean() for label in (0, 1)]
    assert model.tables_["x"]["mean"].tolist() == pytest.approx(expected)
    assert po.NaiveBayes(columns={"x": po.Categorical()}).fit(table, "y").families_["x"] == po.Categorical()


def test_other_columns_settle_the_order_of_day_and_month():
    table = cells_of({"start": ["01/02/2024", "03/04/2024"], "end": ["28/02/2024", "05/04/2024"]})
    assert table["start"] == [day(2024, 2, 1), day(2024, 4, 3)]
