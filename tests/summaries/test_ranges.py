"""The training range of each numeric column, by every way of learning."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from samples import NUMBERS, mixed_table, model_of
from scipy import sparse

import posteriori as po

TABLE = mixed_table(120)[[*NUMBERS, "label"]]


def limits(model, columns):
    ranges = model.fitted_model_.statistics.ranges.of_columns(columns)
    return np.array([ranges.low, ranges.high])


@pytest.mark.filterwarnings("ignore:.*left out of the means:posteriori.DataWarning")
@pytest.mark.parametrize("name", ["gaussian", "kernel", "edges", "lda", "qda"])
@settings(max_examples=4)
@given(rows=st.sampled_from([40, 5000]), order=st.sampled_from("CF"), seed=st.integers(0, 99))
def test_the_range_is_that_of_the_known_values_that_have_weight(name, rows, order, seed):
    random = np.random.default_rng(seed)
    values = np.asarray(random.normal(4, 1, (rows, 11)), order=order)
    values[random.random(values.shape) < 0.01] = np.nan
    weights = np.ones(rows)
    values[3], weights[3] = 1e6, 0
    family = model_of(name)[0].columns[tuple(NUMBERS)]
    model = po.NaiveBayes(numeric=family).fit(values, np.arange(rows) % 2, weights)
    counted = values[weights > 0]
    assert_array_equal(limits(model, range(11)), [np.nanmin(counted, axis=0), np.nanmax(counted, axis=0)])


@pytest.mark.parametrize("step", [1, 50])
def test_updates_and_a_saved_model_keep_the_range(step, tmp_path):
    model = po.NaiveBayes(columns={"z": po.Histogram()}).fit(TABLE[:20], "label")
    for top in range(20, 120, step):
        model.partial_fit(TABLE[top : top + step][NUMBERS], TABLE.label[top : top + step].tolist())
    model.save(tmp_path / "model.bayes")
    assert_array_equal(limits(po.load(tmp_path / "model.bayes"), NUMBERS), TABLE[NUMBERS].agg(["min", "max"]))


def test_the_zeros_of_a_sparse_matrix_are_in_its_range():
    values = np.array([[1, 0, -2], [2, 3, 0], [4, 5, -1], [3, 0, -7]])
    model = po.GaussianNB().fit(sparse.csr_array(values), [0, 0, 1, 1])
    assert_array_equal(limits(model, range(3)), [values.min(axis=0), values.max(axis=0)])
    new = np.array([[0, 6, 0], [2, 0, 1], [0, 0, -8], [4, 5, 0]])
    for rows in (new, sparse.csr_array(new)):
        assert model.drift(rows).outside.sort_index().tolist() == [0.5, 0.25, 0.5]


@pytest.mark.parametrize("count", [1, 20])
def test_a_forgotten_extreme_does_not_stay_as_the_end_of_the_range(count):
    table = TABLE.dropna().copy()
    table.iloc[0, 0] = 17.3456
    model = po.NaiveBayes().fit(table, "label").forget(table[:count][NUMBERS], table.label[:count].tolist())
    assert limits(model, ["x"])[1] == 18
