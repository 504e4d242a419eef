"""Two worker processes on loopback must give the results of one machine."""

import itertools
import json
import os
from functools import partial

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster, get_task_stream
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics, naive_bayes

import posteriori as po
from posteriori import cli
from posteriori.data.files import reader
from posteriori.data.sources.opening import open_source

CUTS = [0, 0, 150, 150, 400, 450, 900, 900]  # the first, a middle and the last partition are empty
MODELS = {
    "naive": po.NaiveBayes(),
    "kernel": po.NaiveBayes(numeric=po.KernelDensity(), categorical=po.MEstimate()),
    "robust": po.NaiveBayes(numeric=po.RobustGaussian()),
    "histogram": po.NaiveBayes(numeric=po.Histogram()),
    "lda": po.LinearDiscriminantAnalysis(),
    "qda": po.QuadraticDiscriminantAnalysis(),
}

close = partial(assert_allclose, rtol=0, atol=1e-9)


@pytest.fixture(scope="module")
def client():
    settings = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1"}
    no_dashboard = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(**settings, scheduler_kwargs=no_dashboard, silence_logs=50) as cluster,
        Client(cluster) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def frame():
    """Sorted by class, so that most partitions lack some."""
    random = np.random.default_rng(0)
    kind = np.repeat([0, 1, 2], 300)
    words = np.array(["red fox runs", "blue bird sings", "green frog jumps", "old owl sleeps"])
    frame = pd.DataFrame(
        {
            "size": random.normal(kind),
            "mass": random.normal(2 * (kind == 1), 1 + kind),
            "coat": np.array(list("pqrst"))[kind + random.integers(3, size=900)],
            "note": [f"{words[own + random.integers(2)]} on day {random.integers(99)}" for own in kind],
            "count": random.integers(1, 4, 900),
            "kind": np.array(["ant", "bee", "cow"])[kind],
        }
    )
    frame.loc[::17, ["size", "coat"]] = None
    return frame


def partitioned(frame, cuts=CUTS):
    parts = [dask.delayed(frame.iloc[start:stop]) for start, stop in itertools.pairwise(cuts)]
    return dd.from_delayed(parts, meta=frame.iloc[:0])


@pytest.mark.usefixtures("client")
@pytest.mark.parametrize("name", MODELS)
@pytest.mark.filterwarnings("ignore:.*left out of the means and covariances:posteriori.DataWarning")
def test_a_dataframe_gives_the_model_of_one_machine(frame, name):
    formula = "kind ~ . - note" if name.endswith("da") else "kind"
    expected = MODELS[name].fit(frame, formula, "count").predict_proba(frame)
    model = MODELS[name].fit(partitioned(frame), formula, "count")
    close(model.predict_proba(frame), expected)
    close(model.predict_proba(partitioned(frame)).compute(), expected)


@pytest.mark.usefixtures("client")
@pytest.mark.parametrize(
    "beside", [np.asarray, partial(da.from_array, chunks=333), partial(dd.from_array, chunksize=300)]
)
def test_an_array_gives_the_model_of_scikit_learn(beside):
    random = np.random.default_rng(1)
    y, weights = np.repeat([3, 5, 8], 300), random.random(900)
    X = random.normal(y[:, None] / 4, size=(900, 4))
    array = da.from_array(X, ((0, 150, 0, 750), (3, 1)))
    expected = naive_bayes.GaussianNB(var_smoothing=0).fit(X, y, weights)
    model = po.GaussianNB().fit(array, beside(y), beside(weights))
    close(model.predict_proba(array).compute(), expected.predict_proba(X))
    assert_array_equal(model.predict(array).compute(), expected.predict(X))
    assert model.score(array, beside(y)) == pytest.approx(expected.score(X, y))


@pytest.mark.usefixtures("client")
@pytest.mark.parametrize("label_cuts", [CUTS, [0, 100, 200, 300, 400, 500, 600, 900], [0, 900]])
def test_labels_may_be_partitioned_otherwise(frame, label_cuts):
    X = frame.drop(columns="kind")
    model = po.NaiveBayes().fit(partitioned(X), partitioned(frame, label_cuts)["kind"])
    close(model.predict_proba(X), po.NaiveBayes().fit(frame, "kind").predict_proba(X))


@pytest.mark.usefixtures("client")
def test_arrays_of_unknown_length(frame):
    table = partitioned(frame)
    X, y = table[["size", "mass"]].to_dask_array(), table["count"].to_dask_array()
    local = frame[["size", "mass"]].to_numpy()
    expected = po.NaiveBayes().fit(local, frame["count"]).predict_proba(local)
    close(po.NaiveBayes().fit(X, y).predict_proba(X).compute(), expected)


@pytest.mark.usefixtures("client")
def test_a_column_that_is_blank_in_the_first_partition(frame):
    frame = frame.assign(**{name: frame[name].where(frame.index >= 150) for name in ("mass", "note")})
    model = po.NaiveBayes().fit(partitioned(frame), "kind")
    close(model.predict_proba(frame), po.NaiveBayes().fit(frame, "kind").predict_proba(frame))


@pytest.mark.usefixtures("client")
def test_augment_evaluate_and_update(frame):
    local = po.NaiveBayes().fit(frame, "kind")
    model = po.NaiveBayes().fit(frame[:400], "kind").partial_fit(partitioned(frame[400:], [0, 100, 500]))
    augmented = model.augment(partitioned(frame))
    assert isinstance(augmented, dd.DataFrame)
    pd.testing.assert_frame_equal(augmented.compute(), local.augment(frame), check_dtype=False, atol=1e-9)
    result, proba = po.evaluate(model, partitioned(frame)), local.predict_proba(frame)
    close(result.log_loss, metrics.log_loss(frame["kind"], proba))
    close(result.auc, metrics.roc_auc_score(frame["kind"], proba, multi_class="ovr"))
    assert_array_equal(result.confusion, metrics.confusion_matrix(frame["kind"], local.predict(frame)))


@pytest.mark.usefixtures("client")
def test_tuned_thresholds_and_cross_validation(frame):
    frame = frame.assign(kind=frame["kind"] == "cow")
    model, folds = po.NaiveBayes(threshold="accuracy"), np.arange(900) % 3
    expected = po.cross_validate(model, frame, "kind", folds)
    result = po.cross_validate(model, partitioned(frame), "kind", folds)
    close([result.accuracy, result.log_loss], [expected.accuracy, expected.log_loss])
    close(model.fit(partitioned(frame), "kind").threshold_, model.fit(frame, "kind").threshold_)


@pytest.mark.usefixtures("client")
def test_predictions_are_lazy(frame):
    def fail(part):
        raise RuntimeError("computed")

    model = po.NaiveBayes().fit(frame, "kind")
    table = partitioned(frame).map_partitions(fail, meta=frame.iloc[:0])
    for lazy in (model.predict(table), model.predict_proba(table), model.augment(table)):
        with pytest.raises(RuntimeError, match="computed"):
            lazy.compute()


@pytest.mark.usefixtures("client")
def test_errors_name_the_partition(frame):
    spoilt = frame.assign(size=frame["size"].mask(frame.index == 402, np.inf))
    with pytest.raises(po.DataError, match=r"'size' has inf in partition 4, row 3"):
        po.NaiveBayes().fit(partitioned(spoilt), "kind")
    with pytest.raises(po.DataError, match="900 rows but 899 labels"):
        po.NaiveBayes().fit(partitioned(frame), partitioned(frame[1:])["kind"])
    with pytest.raises(po.DataError, match="no rows"):
        po.NaiveBayes().fit(partitioned(frame[:0]), "kind")
    with pytest.raises(po.DataError, match="no column 'size'"):
        po.NaiveBayes().fit(frame, "kind").predict(partitioned(frame).drop(columns="size"))


@pytest.mark.usefixtures("client")
def test_auto_is_as_good_as_on_one_machine(frame):
    train, test = frame[frame.index % 3 > 0].reset_index(drop=True), frame[::3]
    model = po.AutoBayes().fit(partitioned(train, [0, 0, 150, 400, 600]), "kind")
    result, expected = po.evaluate(model, test), po.evaluate(po.AutoBayes().fit(train, "kind"), test)
    assert result.log_loss == pytest.approx(expected.log_loss, abs=0.02)
    close(model.predict_proba(partitioned(frame)).compute(), model.predict_proba(frame))


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_the_command_line_sends_files_to_a_scheduler(client, frame, suffix, tmp_path, monkeypatch, capsys):
    def run(line):
        with pytest.raises(SystemExit, match="0"):
            cli.run([*line.split(), "--scheduler", client.scheduler.address, "--json"])
        return [json.loads(line) for line in capsys.readouterr().out.splitlines()]

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(reader, "SAMPLE_BYTES", 2000)
    monkeypatch.setattr(reader, "CHUNK_BYTES", 5000)
    monkeypatch.setattr(reader, "PART_BYTES", 5000)
    frame.to_csv("t.csv", index=False)
    frame.to_parquet("t.parquet", row_group_size=100)
    assert len(open_source(f"t.{suffix}").parts()) > 3
    expected = po.NaiveBayes().fit(frame, "kind").predict_proba(frame)

    with get_task_stream(client) as stream:
        run(f"fit t.{suffix} --target kind --model naive -o t.bayes")
    assert len(stream.data) > 3
    rows = pd.DataFrame(run(f"predict t.bayes t.{suffix} --keep note --reasons 1"))
    close(rows[["p_ant", "p_bee", "p_cow"]], expected)
    assert rows["note"].tolist() == frame["note"].tolist()
    close(run(f"evaluate t.bayes t.{suffix}")[0]["log_loss"], metrics.log_loss(frame["kind"], expected))
    assert run(f"update t.bayes t.{suffix}")[0]["rows"] == 1800
    assert run(f"cv t.{suffix} --target kind --model auto --folds 2")[0][0]["accuracy"] > 0.8


def test_a_worker_dies_during_the_fit(client, frame, tmp_path):
    epitaph = tmp_path / "pid"

    def die_once(part):
        if 899 in part.index and not epitaph.exists():
            epitaph.write_text(str(os.getpid()))
            os._exit(1)
        return part

    workers = client.run(os.getpid).values()
    model = po.NaiveBayes().fit(partitioned(frame).map_partitions(die_once, meta=frame.iloc[:0]), "kind")
    assert int(epitaph.read_text()) in workers
    assert model.class_count_.tolist() == [300, 300, 300]
    close(model.predict_proba(frame), po.NaiveBayes().fit(frame, "kind").predict_proba(frame))
