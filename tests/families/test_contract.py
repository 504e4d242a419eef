"""What holds for every family. A new one is covered by adding it to ``samples.FAMILIES``."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from samples import FAMILIES, mixed_table, model_of
from scipy.special import softmax
from sklearn.base import clone

import posteriori as po

pytestmark = [
    pytest.mark.parametrize("name", FAMILIES),
    # The tables have missing cells, and their parts are small.
    pytest.mark.filterwarnings(
        "ignore:.*(with a missing value|only one row|no values in):posteriori.DataWarning"
    ),
]
TABLE, QUERY = mixed_table(), mixed_table(40, seed=1)
few = settings(max_examples=4)


def fitted(name, table=TABLE, weights=None, **settings):
    model, columns = model_of(name, **settings)
    return model.fit(table[columns], table["label"], weights)


def assert_same(left, right):
    assert_array_equal(left.classes_, right.classes_)
    assert_allclose(left.predict_proba(QUERY), right.predict_proba(QUERY), atol=1e-9)


def test_it_learns(name):
    assert fitted(name).score(QUERY, "label") > 0.42


@few
@given(
    cuts=st.lists(st.integers(1, len(TABLE) - 1), min_size=1, max_size=5, unique=True), by_class=st.booleans()
)
def test_chunks_equal_a_whole_fit(name, cuts, by_class):
    table = TABLE.sort_values("label", ascending=False) if by_class else TABLE
    model, columns = model_of(name)
    for rows in np.split(np.arange(len(table)), sorted({1, *cuts})):
        model.partial_fit(table[columns].iloc[rows], table["label"].iloc[rows])
    assert_same(model, fitted(name))


def test_merging_equals_a_whole_fit_and_changes_neither_side(name):
    model, columns = model_of(name)
    first, second = TABLE[TABLE["label"] != "b"][:50], TABLE.drop(TABLE[TABLE["label"] != "b"][:50].index)
    left, right = fitted(name, first), model.fit(second[columns[::-1]], second["label"])
    assert_same(left.merge(right), fitted(name))
    assert_same(left, fitted(name, first))


@few
@given(seed=st.integers(0, 1000))
def test_weights_equal_repeated_rows(name, seed):
    weights = np.random.default_rng(seed).integers(0, 4, len(TABLE))
    assert_same(fitted(name, weights=weights), fitted(name, TABLE.loc[TABLE.index.repeat(weights)]))


@few
@given(seed=st.integers(0, 1000))
def test_forgetting_equals_a_fit_on_the_remaining_rows(name, seed):
    random, columns = np.random.default_rng(seed), FAMILIES[name][1]
    weights, order = random.uniform(0.5, 3, len(TABLE)), random.permutation(len(TABLE))
    model = fitted(name, weights=weights)
    for rows in order[:1], order[1:30], order[30:31], order[31:32]:
        model.forget(TABLE[columns].iloc[rows], TABLE["label"].iloc[rows], weights[rows])
    assert_same(model, fitted(name, TABLE.iloc[order[32:]], weights[order[32:]]))


def test_forgetting_a_class_removes_it(name):
    is_b, columns = TABLE["label"] == "b", FAMILIES[name][1]
    model = fitted(name).forget(TABLE[columns][is_b], TABLE["label"][is_b])
    assert_same(model, fitted(name, TABLE[~is_b]))


def test_rows_that_were_never_learnt_cannot_be_forgotten(name):
    model, columns = fitted(name), FAMILIES[name][1]
    of_c = TABLE[TABLE["label"] == "c"]
    with pytest.raises(po.DataError, match="did not learn"):
        model.forget(of_c[columns], ["a"] * len(of_c))
    assert_same(model, fitted(name))


def test_decay_equals_weighting_the_rows_so_far(name):
    model = fitted(name, TABLE[:70]).decay(0.5).decay(0.6)
    model.partial_fit(TABLE[FAMILIES[name][1]][70:], TABLE["label"][70:])
    assert_same(model, fitted(name, weights=np.where(np.arange(len(TABLE)) < 70, 0.3, 1)))


def test_a_row_of_missing_values_gets_the_prior(name):
    model = fitted(name, priors=[0.2, 0.3, 0.5])
    assert_allclose(model.predict_proba(dict.fromkeys(TABLE)), [[0.2, 0.3, 0.5]], atol=1e-12)


def test_saving_keeps_posteriors_and_learning(name, tmp_path):
    model, columns = fitted(name, TABLE[:70]), FAMILIES[name][1]
    model.save(tmp_path / "model.bayes")
    for twin in po.load(tmp_path / "model.bayes"), pickle.loads(pickle.dumps(model)):
        assert_array_equal(twin.predict_proba(QUERY), model.predict_proba(QUERY))
        assert_same(twin.partial_fit(TABLE[columns][70:], TABLE["label"][70:]), fitted(name))


def test_every_kind_of_table_gives_the_same(name):
    model, columns = model_of(name)
    expected, arrow = fitted(name).predict_proba(QUERY), pa.Table.from_pandas(TABLE[[*columns, "label"]])
    for table in arrow, pl.from_arrow(arrow), arrow.to_reader(7), arrow.to_pydict():
        assert_allclose(
            clone(model).fit(table, "label").predict_proba(pl.from_pandas(QUERY)), expected, atol=1e-9
        )
    one_by_one = [fitted(name).predict_proba(row)[0] for row in QUERY[:5].to_dict("records")]
    assert_allclose(one_by_one, expected[:5], atol=1e-9)


@few
@given(seed=st.integers(0, 1000), cap=st.sampled_from([None, 0.7]), floor=st.sampled_from([None, 0.05]))
def test_explanations_add_up(name, seed, cap, floor):
    model, query = fitted(name, max_evidence=cap, min_probability=floor), mixed_table(30, seed, blanks=0.3)
    why, proba = model.explain(query), model.predict_proba(query)
    assert why.values.shape == (30, len(why.terms), 3)
    assert_allclose(softmax(why.baseline + why.values.sum(1), axis=1), proba, atol=1e-9)
    assert_allclose(proba.sum(axis=1), 1, atol=1e-12)
    assert proba.min() >= (floor or 0)


def test_the_predict_methods_agree(name):
    model = fitted(name)
    proba = model.predict_proba(QUERY)
    assert_allclose(np.exp(model.predict_log_proba(QUERY)), proba, atol=1e-12)
    assert_allclose(softmax(model.predict_joint_log_proba(QUERY), axis=1), proba, atol=1e-12)
    assert_array_equal(model.predict(QUERY), model.classes_[proba.argmax(axis=1)])
    assert model.predict_proba(QUERY[:0]).shape == (0, 3)


def test_it_describes_itself(name):
    model, columns = fitted(name), FAMILIES[name][1]
    assert list(model.tables_) == columns
    assert all(table.index.tolist() == ["a", "b", "c"] for table in model.tables_.values())
    assert all(column in model.summary() for column in columns)
    assert_allclose(model.feature_importances_.sum(), 1)


@pytest.mark.filterwarnings("ignore:.*not seen in training:posteriori.DataWarning")
def test_an_empty_column_and_a_constant_one_do_no_harm(name):
    family, columns = FAMILIES[name]
    table = TABLE.assign(**{columns[0]: TABLE[columns[0]].dropna().iloc[0]})
    assert np.isfinite(fitted(name, table).predict_proba(QUERY)).all()
    if not isinstance(family, po.MultivariateGaussian):
        table = TABLE.assign(**{columns[0]: pd.Series(index=TABLE.index, dtype=TABLE[columns[0]].dtype)})
        assert np.isfinite(fitted(name, table).predict_proba(QUERY)).all()


def test_bad_numbers_are_named_and_change_nothing(name):
    model, columns = fitted(name), FAMILIES[name][1]
    bad = TABLE.assign(**{columns[0]: np.where(TABLE.index == 4, np.inf, 1.0)})
    if name.startswith("text"):
        bad = TABLE.assign(label=TABLE["label"].where(TABLE.index != 4))
    else:
        with pytest.raises(po.DataError, match=f"'{columns[0]}' has inf in row 5"):
            model.predict(bad)
    with pytest.raises(po.DataError, match="row 5"):
        model.partial_fit(bad[columns], bad["label"])
    assert_same(model, fitted(name))
