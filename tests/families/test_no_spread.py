"""A class with no spread in a column never overrules the other columns, and 0 and 1 are no and yes."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.stats import norm
from sklearn.datasets import load_digits
from sklearn.naive_bayes import GaussianNB

import posteriori as po


def rare_flag(rows=2000):
    random = np.random.default_rng(0)
    label = random.integers(0, 2, rows)
    flag = (label == 0) & (random.random(rows) < 0.01)
    return pd.DataFrame({"x": random.normal(2 * label), "flag": flag.astype(int)}), label


@pytest.mark.parametrize("step", [1, 7])
@pytest.mark.parametrize(
    "model",
    [
        po.NaiveBayes(),
        po.NaiveBayes(numeric=po.Gaussian()),
        po.NaiveBayes(numeric=po.RobustGaussian()),
        po.QuadraticDiscriminantAnalysis(),
    ],
)
def test_a_rare_value_costs_no_accuracy(model, step):
    X, y = rare_flag()
    X["flag"] *= step
    assert model.fit(X, y).score(X, y) > model.fit(X[["x"]], y).score(X[["x"]], y) - 0.01


def test_a_class_with_no_spread_borrows_the_pooled_variance_of_those_with_some():
    model = po.NaiveBayes().fit({"x": [2, 2, 2, 4, 6, 10, 16]}, list("aaabbcc"))
    density = norm.pdf(3, [2, 5, 13], np.sqrt([(1 + 9) / 2, 1, 9])) * [3, 2, 2]
    assert_allclose(model.predict_proba({"x": 3})[0], density / density.sum())


def test_pixels_that_are_always_dark_in_one_class_do_not_decide():
    X, y = load_digits(return_X_y=True)
    spiked = GaussianNB().fit(X[::2], y[::2]).score(X[1::2], y[1::2])
    assert po.NaiveBayes().fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > spiked + 0.04


def test_zeros_and_ones_equal_booleans(tmp_path):
    X, y = rare_flag()
    X["flag"] = X["flag"].mask(X.index % 9 == 0)
    as_booleans = X.astype({"flag": "boolean"})
    expected = po.NaiveBayes().fit(as_booleans, y).predict_proba(as_booleans)
    model = po.NaiveBayes().fit(X, y)
    model.save(tmp_path / "flag.bayes")
    assert_allclose(po.load(tmp_path / "flag.bayes").predict_proba(X), expected)
    for matrix in X.to_numpy(), sparse.csr_array(X.to_numpy()):
        assert_allclose(po.NaiveBayes().fit(matrix, y).predict_proba(matrix), expected)
    assert model.families_ == {"x": po.Gaussian(), "flag": po.Bernoulli(binarize=0.5)}
    assert model.tables_["flag"]["probability"][1] == 1 / (X["flag"][y == 1].count() + 2)


@pytest.mark.parametrize("scale", [1e-12, 0.5, -1, 2])
def test_two_other_values_are_numbers(scale):
    X, y = rare_flag()
    assert po.NaiveBayes().fit(X.assign(flag=X["flag"] * scale), y).families_["flag"] == po.Gaussian()


def test_a_flag_is_judged_on_all_the_rows_so_far():
    X, y = rare_flag()
    model, third_value = po.NaiveBayes().fit(X, y), {"x": 0.0, "flag": 2}
    as_flag = model.predict_proba(X)
    whole = po.NaiveBayes(numeric=po.Gaussian()).fit(pd.concat([X, pd.DataFrame([third_value])]), [*y, 0])
    assert_allclose(model.partial_fit(third_value, [0]).predict_proba(X), whole.predict_proba(X))
    assert_allclose(model.forget(third_value, [0]).predict_proba(X), as_flag)
