"""Dates and times of every sort become numbers, or are left out with a reason."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

import posteriori as po

STEPS = np.arange(40)
LABELS = STEPS + 6 * np.sin(STEPS) > 20
DAYS = pd.date_range("2020-01-01", periods=len(STEPS))
ARROW_32, ARROW_64 = (
    [pa.date32(), pa.time32("s")],
    [pa.time64("ns"), pa.duration("us"), pa.timestamp("s", "Asia/Tokyo")],
)
models = pytest.mark.parametrize("model", [po.NaiveBayes, po.LinearDiscriminantAnalysis])


def objects(values):
    return pd.Series(list(values), dtype=object)


EVENLY_SPACED = {
    "pandas": DAYS,
    "zoned": DAYS.tz_localize("Asia/Tokyo"),
    "periods": DAYS.to_period("D"),
    "durations": DAYS - DAYS[0],
    "dates": objects(DAYS.date),
    "dates and datetimes": objects(day.date() if day.day % 2 else day for day in DAYS),
    "zoned and not": objects(day.tz_localize("UTC") if day.day % 2 else day for day in DAYS),
    "times": objects(datetime.time(step // 2, 30 * (step % 2)) for step in STEPS),
    "vast durations": objects(datetime.timedelta(20_000_000 * int(step)) for step in STEPS),
    "first days": objects(datetime.date(1, 1, 1) + datetime.timedelta(int(step)) for step in STEPS),
    "polars": pl.Series(DAYS.date.tolist()),
    "ISO dates": DAYS.strftime("%Y-%m-%d"),
    "ISO moments": DAYS.strftime("%Y-%m-%d %H:%M:%S"),
    "ISO zoned": DAYS.strftime("%Y-%m-%dT%H:%M:%SZ"),
    **{
        unit: (1000 * STEPS).astype(unit)
        for unit in ("M8[W]", "M8[ms]", "M8[ps]", "m8[Y]", "m8[M]", "m8[h]", "m8[ps]")
    },
    **{str(kind): pa.array(np.int32(STEPS)).cast(kind) for kind in ARROW_32},
    **{str(kind): pa.array(STEPS).cast(kind) for kind in ARROW_64},
}
UNORDERED = {
    "intervals": pd.interval_range(DAYS[0], periods=len(STEPS)),
    "offsets": objects(pd.DateOffset(months=int(step)) for step in STEPS),
    "arrow intervals": pa.array([pa.MonthDayNano([step, 0, 0]) for step in STEPS]),
}


@models
@pytest.mark.parametrize("sort", EVENLY_SPACED)
def test_they_give_the_posteriors_of_the_numbers_they_stand_for(model, sort):
    table, numbers = {"when": EVENLY_SPACED[sort]}, {"when": STEPS}
    expected = model().fit(numbers, LABELS).predict_proba(numbers)
    assert_allclose(model().fit(table, LABELS).predict_proba(table), expected, atol=1e-6)


@models
@pytest.mark.parametrize("sort", UNORDERED)
def test_the_rest_are_left_out_with_a_reason(model, sort):
    with pytest.warns(po.DataWarning, match="'when' is left out"):
        fitted = model().fit({"when": UNORDERED[sort], "x": np.sin(STEPS)}, LABELS)
    assert "not numbers, dates or strings" in fitted.families_["when"]


@pytest.mark.filterwarnings("ignore:.*with a missing value:posteriori.DataWarning")
@models
def test_one_moment_is_the_same_in_any_form_and_a_missing_one_is_blank(model):
    fitted = model().fit({"when": DAYS.where(STEPS != 3)}, LABELS)
    day = DAYS[18]
    forms = [day.date(), day.to_datetime64(), day.tz_localize("UTC").tz_convert("Asia/Tokyo"), "2020-01-19"]
    for form in forms:
        assert_allclose(fitted.predict_proba({"when": form}), fitted.predict_proba({"when": day}))
    assert_allclose(fitted.predict_proba({"when": pd.NaT}), [fitted.class_prior_])
