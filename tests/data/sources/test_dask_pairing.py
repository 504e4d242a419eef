"""Labels, weights and lazy predictions stay with their own rows, whatever Dask does to the table."""

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose
from sklearn import metrics, naive_bayes

import posteriori as po
from posteriori.data.sampling import draw
from posteriori.data.sources.source import Request
from posteriori.data.training import TrainingData

COLUMNS = ["a", "b"]
REGIONS = pd.DataFrame({"key": np.arange(50), "area": np.arange(50.0)})
SHUFFLES = {
    "merge": lambda table: table.merge(dd.from_pandas(REGIONS, 3), on="key", broadcast=False),
    "shuffle": lambda table: table.shuffle("key"),
    "sort_values": lambda table: table.sort_values("key"),
    "set_index": lambda table: table.set_index("key"),
}
STEPS = SHUFFLES | {
    "filter": lambda table: table[table["key"] > 5],
    "fillna": lambda table: table.fillna(0),
    "reordered at random": lambda table: table.map_partitions(lambda rows: rows.sample(frac=1)),
}


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    """Read from Parquet, where Dask joins partitions when few of their columns are wanted."""
    random = np.random.default_rng(0)
    label = random.integers(2, size=900)
    frame = pd.DataFrame({name: random.normal(label) for name in "abcdefgh"})
    frame = frame.assign(key=random.integers(50, size=900), weight=random.integers(1, 4, 900), label=label)
    folder = tmp_path_factory.mktemp("parquet")
    dd.from_pandas(frame, 6).to_parquet(folder, write_index=False)
    return dd.read_parquet(folder)


@pytest.fixture(autouse=True)
def local_threads():
    with dask.config.set(scheduler="threads"):
        yield


def assert_pairs(lazy):
    rows = lazy.compute()
    expected = naive_bayes.GaussianNB().fit(rows[COLUMNS], rows["label"], rows["weight"])
    model = po.GaussianNB().fit(lazy[COLUMNS], lazy["label"], lazy["weight"])
    assert_allclose(model.theta_, expected.theta_, atol=1e-12)
    assert model.score(lazy[COLUMNS], lazy["label"]) == pytest.approx(
        expected.score(rows[COLUMNS], rows["label"])
    )
    loss = metrics.log_loss(rows["label"], expected.predict_proba(rows[COLUMNS]))
    assert po.evaluate(model, lazy[COLUMNS], lazy["label"]).log_loss == pytest.approx(loss)
    scored = lazy.assign(predicted=model.predict(lazy))[[*COLUMNS, "predicted"]].compute()
    assert (scored["predicted"] == expected.predict(scored[COLUMNS])).all()


@pytest.mark.parametrize("step", STEPS)
def test_rows_keep_their_labels_and_predictions(table, step):
    assert_pairs(STEPS[step](table))


def test_a_merge_on_a_cluster(table):
    settings = {"n_workers": 2, "threads_per_worker": 1, "processes": False, "dashboard_address": None}
    with LocalCluster(**settings, silence_logs=50) as cluster, Client(cluster):
        assert_pairs(SHUFFLES["merge"](table))


def test_probabilities_can_be_assigned_after_a_shuffle(table):
    model, lazy = po.GaussianNB().fit(table, "label ~ a + b"), table.shuffle("key")
    scored = lazy.assign(risk=model.predict_proba(lazy)[1])[[*COLUMNS, "risk"]].compute()
    assert_allclose(scored["risk"], model.predict_proba(scored)[:, 1])


@pytest.mark.parametrize("labels", [lambda lazy: lazy["label"].compute(), lambda lazy: lazy["label"].values])
def test_labels_that_cannot_follow_a_shuffle_are_refused(table, labels):
    lazy = table.shuffle("key")
    with pytest.raises(po.DataError, match=r"another order on every run.*persist"):
        po.GaussianNB().fit(lazy[COLUMNS], labels(lazy))
    kept = lazy.persist()
    expected = po.GaussianNB().fit(table, "label ~ a + b").theta_
    assert_allclose(po.GaussianNB().fit(kept[COLUMNS], labels(kept)).theta_, expected)


def test_labels_in_memory_follow_a_filter(table):
    lazy = STEPS["filter"](table)
    rows = lazy.compute()
    expected = naive_bayes.GaussianNB().fit(rows[COLUMNS], rows["label"]).theta_
    assert_allclose(po.GaussianNB().fit(lazy[COLUMNS], rows["label"].to_numpy()).theta_, expected)


def test_both_passes_of_cross_validation_see_the_same_folds(table):
    """A row that changed folds would be scored by a model that had learnt its one-off category."""
    lazy = table.assign(tag=(table["c"] * 1000).astype(int).astype(str)).shuffle("key")[["tag", "key"]]
    lazy = lazy.assign(noise=lazy["key"] % 2)[["tag", "noise"]]
    model = po.NaiveBayes(columns={"tag": po.Categorical(alpha=0.01)})
    first, second = (po.cross_validate(model, lazy, "noise", 3) for _ in range(2))
    assert first.log_loss == second.log_loss
    assert first.accuracy < 0.6


def test_a_sample_is_that_of_one_machine(table):
    def sample(rows):
        drawn, _ = draw(TrainingData.of(rows, "label"), Request(["a"]), size=100, seed=3)
        return np.asarray(drawn.table.column("a"))

    assert_allclose(sample(table), sample(table.compute()))
