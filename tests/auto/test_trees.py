"""Trees are admitted where they help, and then behave as any other term."""

import tracemalloc
from dataclasses import replace

import duckdb
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax

import posteriori as po
from posteriori.evidence.trees import TreeEvidence


def nested_rules(rows, seed):
    """Three classes that turn on four columns at once. Only ``size`` is ever missing."""
    random = np.random.default_rng(seed)
    size, depth = random.random((2, rows))
    shop = random.integers(6, size=rows)
    when = pd.Timestamp("2022-01-01") + pd.to_timedelta(random.integers(200 * 1440, size=rows), "min")
    steps = (size > 0.3).astype(int) + (depth > 0.7) + (shop < 2) * (when.hour > 17)
    table = pd.DataFrame({"size": size, "depth": depth, "shop": np.array(list("uvwxyz"))[shop], "when": when})
    table.loc[random.random(rows) < 0.02, "size"] = np.nan
    return table.assign(idle=random.random(rows), label=np.array(list("abca"))[steps])


TABLE, QUERY = nested_rules(5000, 0), nested_rules(1000, 1)


def trees_of(model):
    return [shape for shape in model.fitted_model_.scorer.evidence if isinstance(shape, TreeEvidence)]


@pytest.fixture(scope="module")
def model():
    return po.AutoBayes().fit(TABLE, "label")


def test_they_learn_what_pairs_cannot_and_leave_an_idle_column_alone(model):
    (evidence,) = trees_of(model)
    assert set(evidence.columns) == {"size", "depth", "shop", "when"}
    assert model.score(QUERY) > 0.96
    assert "trees with" in model.summary()


def test_a_simple_table_keeps_a_simple_model():
    labels = np.arange(8000) % 2
    table = np.random.default_rng(0).normal(labels[:, None] * 0.8, 1, (8000, 4))
    assert not trees_of(po.AutoBayes().fit(table, labels))
    assert not trees_of(po.AutoBayes(interactions=False).fit(TABLE, "label"))


def test_explanations_add_up(model):
    why = model.explain(QUERY)
    assert_allclose(softmax(why.baseline + why.values.sum(1), axis=1), model.predict_proba(QUERY), atol=1e-9)


def test_a_value_that_training_never_had_stops_the_walk(model):
    (evidence,) = trees_of(model)
    strange = QUERY.assign(depth=np.nan, shop="new", when=pd.NaT)
    terms = evidence.split(model.fitted_model_.open(strange))
    for name, of_column in zip(evidence.columns, terms.swapaxes(0, 1), strict=True):
        assert of_column.any() == (name == "size")


def test_every_route_gives_the_same_model(model, tmp_path):
    dask = pytest.importorskip("dask.dataframe")
    TABLE.to_csv(tmp_path / "table.csv", index=False)
    expected = model.predict_proba(QUERY)
    assert_array_equal(po.AutoBayes(n_jobs=1).fit(TABLE, "label").predict_proba(QUERY), expected)
    for source in tmp_path / "table.csv", dask.from_pandas(TABLE, npartitions=3), TABLE[::-1]:
        assert_allclose(po.AutoBayes().fit(source, "label").predict_proba(QUERY), expected, atol=1e-6)


def test_saved_exported_and_one_row_at_a_time(model, tmp_path):
    query = QUERY[:60].assign(shop=["new", *QUERY["shop"][1:60]])
    expected = model.predict_proba(query)
    model.save(tmp_path / "model.bayes")
    assert_array_equal(po.load(tmp_path / "model.bayes").predict_proba(query), expected)
    assert_allclose(model.predict_proba(query.iloc[3].to_dict())[0], expected[3], atol=1e-12)
    with duckdb.connect() as database:
        database.register("shops", query)
        assert_allclose(database.sql(model.to_sql("shops")).df()[["p_a", "p_b", "p_c"]], expected, atol=1e-6)


def test_counts_merge_and_are_forgotten(model):
    expected = model.predict_proba(QUERY)
    merged = model.refit(TABLE[:1500]).merge(model.refit(TABLE[1500:]))
    assert_allclose(merged.predict_proba(QUERY), expected, atol=1e-9)
    more = nested_rules(3000, 2)
    (before,), (after,) = trees_of(model), trees_of(merged.partial_fit(more))
    assert not np.allclose(before.values, after.values)
    assert merged.score(QUERY) > 0.96
    assert_allclose(merged.forget(more).predict_proba(QUERY), expected, atol=1e-6)


def test_corrections_give_way_to_rows_that_contradict_them(model):
    def relabelled(table):
        return table.assign(label=table["label"].map({"a": "b", "b": "c", "c": "a"}))

    assert model.refit(relabelled(TABLE)).score(relabelled(QUERY)) > 0.85


@pytest.mark.parametrize(("field", "value"), [("left", 10**6), ("left", 1), ("feature", 99), ("low", -1)])
def test_nodes_that_would_lead_a_kernel_astray_are_refused(model, field, value):
    trees = trees_of(model)[0].trees
    damaged = getattr(trees, field).copy()
    damaged[1] = value
    with pytest.raises(ValueError, match="tree"):
        replace(trees, **{field: damaged}).sizes()


def test_a_thousand_classes_stay_within_memory():
    random, labels = np.random.default_rng(0), np.arange(3000) % 1000
    table = random.normal(size=(1000, 16))[labels] + random.normal(0, 0.3, (3000, 16))
    tracemalloc.start()
    model = po.AutoBayes().fit(table, labels)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 500e6  # a table for every column, fold and variant at once would take over a gigabyte
    assert model.score(table[:200], labels[:200]) > 0.7
