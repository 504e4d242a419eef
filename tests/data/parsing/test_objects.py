"""Columns of Python objects and of unusual types are read as their plain equivalents."""

import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import posteriori as po
from posteriori.data.parsing import objects

ROWS = 6000  # enough for the kernels
RANDOM = np.random.default_rng(0)
LABELS = RANDOM.integers(0, 2, ROWS)
NUMBERS = RANDOM.integers(0, 20, ROWS) + 5 * LABELS
IS_MISSING = RANDOM.random(ROWS) < 0.1


@pytest.mark.parametrize("shared", [True, False])
@pytest.mark.parametrize("odd", [None, np.nan, pd.NA, "", 7, ["a list"]])
def test_objects_are_told_apart_as_pandas_does(shared, odd):
    column = np.array([f"level {number}" for number in range(25)], object)[NUMBERS]
    column = column if shared else column.astype(str).astype(object)
    for row in np.flatnonzero(IS_MISSING):
        column[row] = odd
    codes, values = objects.factorize(column)
    expected, _ = pd.factorize(pd.Series(column).map(str, na_action="ignore"))
    assert codes.tolist() == expected.tolist()
    assert len(values) == expected.max() + 1


FIRST_DAY = datetime.date(2024, 1, 1)
DAYS = [FIRST_DAY + datetime.timedelta(days) for days in range(25)]


@pytest.mark.parametrize("nothing", [None, pd.NA, pd.NaT, np.nan, "?"])
@pytest.mark.parametrize(
    "make",
    [
        Decimal,
        float,
        lambda number: str(number) if number % 2 else number / 1,
        DAYS.__getitem__,
        lambda number: FIRST_DAY + datetime.timedelta(number),
        lambda number: datetime.time(0, number),
    ],
)
def test_objects_give_the_posteriors_of_their_numbers(make, nothing):
    cells = [
        nothing if gap else make(number) for number, gap in zip(NUMBERS.tolist(), IS_MISSING, strict=True)
    ]
    table, plain = pd.DataFrame({"x": cells}, dtype=object), {"x": np.where(IS_MISSING, np.nan, NUMBERS)}
    expected = po.NaiveBayes().fit(plain, LABELS).predict_proba(plain)
    assert_allclose(po.NaiveBayes().fit(table, LABELS).predict_proba(table), expected, atol=1e-6)


def test_a_number_among_strings_keeps_its_own_decimal_mark():
    model = po.NaiveBayes().fit({"x": ["1,5", 1.757, "2,5", "3,5"]}, list("aabb"))
    assert model.tables_["x"]["mean"].tolist() == pytest.approx([(1.5 + 1.757) / 2, 3])


COUNTS = RANDOM.poisson(2, (60, 3)).astype(float)
WIDE_TYPES = {
    "big-endian": lambda values: values.astype(">f8"),
    "long double": lambda values: values.astype(np.longdouble),
    "half": lambda values: values.astype(np.float16),
    "big-endian frame": lambda values: pd.DataFrame(values.astype(">i4")),
    "long double frame": lambda values: pd.DataFrame(values.astype(np.longdouble)),
    "long double sparse": lambda values: sparse.csr_array(values.astype(np.longdouble)),
    "Int128": lambda values: pl.DataFrame(values).cast(pl.Int128),
    "lazy Int128": lambda values: pl.DataFrame(values).cast(pl.Int128).lazy(),
}


@pytest.mark.parametrize("estimator", [po.GaussianNB, po.MultinomialNB, po.CategoricalNB])
@pytest.mark.parametrize("sort", WIDE_TYPES)
def test_unusual_types_of_numbers(estimator, sort):
    labels, table = LABELS[:60], WIDE_TYPES[sort](COUNTS)
    expected = estimator().fit(COUNTS, labels).predict_proba(COUNTS)
    assert_allclose(estimator().fit(table, labels).predict_proba(table), expected)


@pytest.mark.parametrize(
    "labels",
    [LABELS[:60].astype(">f8"), LABELS[:60].astype(np.longdouble), pl.Series(LABELS[:60], dtype=pl.Int128)],
)
def test_unusual_types_of_labels(labels):
    assert po.GaussianNB().fit(COUNTS, labels).classes_.tolist() == [0, 1]


def test_masked_cells_are_missing():
    masked = np.ma.array([1, 3, -9999, 7, 9, -9999], mask=[0, 0, 1, 0, 0, 1])
    for table in ({"x": masked}, masked[:, None], masked.astype([("x", int)])):
        (means,) = (
            table["mean"].tolist() for table in po.NaiveBayes().fit(table, list("aaabbb")).tables_.values()
        )
        assert means == [2, 8]
    with pytest.raises(po.DataError, match=r"label of row 3 .* is missing"):
        po.GaussianNB().fit(np.arange(6)[:, None], masked)


def test_rows_may_lack_keys():
    rows = [{"x": 1}, {"x": 3, "c": "p"}, {"c": "q", "x": 7}, {"x": 9, "c": "q"}]
    expected = po.NaiveBayes().fit(pd.DataFrame(rows), list("aabb")).predict_proba(pd.DataFrame(rows))
    assert_allclose(po.NaiveBayes().fit(rows, list("aabb")).predict_proba(rows), expected)
