"""Files and Arrow streams that come in many batches must give what the table in memory gives."""

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics
from sklearn.base import clone

import posteriori as po
from posteriori.data.files import reader
from posteriori.data.sources import streams
from posteriori.runtime import limits

ROWS = 3000
MODELS = {
    "naive": po.NaiveBayes(),
    "tuned": po.NaiveBayes(threshold="accuracy"),
    "robust": po.NaiveBayes(numeric=po.RobustGaussian()),
    "kernel": po.NaiveBayes(numeric=po.KernelDensity()),
    "histogram": po.NaiveBayes(numeric=po.Histogram("supervised")),
    "loess": po.NaiveBayes(numeric=po.Loess(), categorical=po.MEstimate()),
    "lda": po.LinearDiscriminantAnalysis(),
    "qda": po.QuadraticDiscriminantAnalysis(),
}


def loans(seed):
    """Sorted by class, so that the first batches know only one, and with a column that starts empty."""
    random = np.random.default_rng(seed)
    late = np.arange(ROWS) >= 2000
    table = pd.DataFrame(
        {
            "income": random.normal(50 - 10 * late, 10).round(2),
            "debt": random.normal(5 + late, 1 + late).round(2),
            "region": np.array(list("nesw"))[random.integers(3, size=ROWS) + late],
            "late": np.where(late, "yes", "no"),
        }
    )
    return table.assign(debt=table["debt"].where(table.index >= 700))


@pytest.fixture(scope="module")
def table():
    return loans(0)


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(reader, "SAMPLE_BYTES", 2000)
    monkeypatch.setattr(reader, "CHUNK_BYTES", 10_000)
    monkeypatch.setattr(streams, "_BATCH_ROWS", 500)


@pytest.fixture(scope="module")
def openers(table, tmp_path_factory):
    """Ways to get the rows, afresh each time."""
    folder = tmp_path_factory.mktemp("streams")
    table.to_csv(folder / "loans.csv.gz", index=False)
    for number, start in enumerate(range(0, ROWS, 1000)):
        table[start : start + 1000].to_parquet(folder / f"{number}.parquet")
    return {
        "csv": lambda: folder / "loans.csv.gz",
        "parquet": lambda: str(folder / "*.parquet"),
        "arrow": lambda: pa.table(table).to_reader(70),
        "duckdb": lambda: duckdb.read_parquet(str(folder / "*.parquet")),
        "polars": lambda: pl.scan_parquet(folder / "*.parquet"),
    }


@pytest.mark.parametrize(
    ("name", "way"),
    [(name, way) for name in MODELS for way in ("csv", "arrow")]
    + [("tuned", way) for way in ("parquet", "duckdb", "polars")],
)
@pytest.mark.filterwarnings("ignore:700 row.* with a missing value:posteriori.DataWarning")
def test_batches_give_the_model_of_the_whole(table, openers, name, way):
    rows, whole = openers[way], clone(MODELS[name]).fit(table, "late")
    model, expected = clone(MODELS[name]).fit(rows(), "late"), whole.predict_proba(table)
    assert_allclose(model.predict_proba(rows()), expected, atol=1e-9)
    assert_array_equal(model.predict(rows()), whole.predict(table))
    result = po.evaluate(model, rows())
    assert result.log_loss == pytest.approx(metrics.log_loss(table["late"], expected))
    assert result.auc == pytest.approx(metrics.roc_auc_score(table["late"], expected[:, 1]))


@pytest.mark.parametrize("way", ["csv", "arrow"])
def test_auto_learns_as_well_from_sorted_batches_as_from_a_shuffled_table(table, openers, way):
    shuffled = po.AutoBayes().fit(table.sample(frac=1, random_state=0), "late")
    model = po.AutoBayes(threshold="accuracy").fit(openers[way](), "late")
    result, expected = po.evaluate(model, loans(1)), po.evaluate(shuffled, loans(1))
    assert result.log_loss == pytest.approx(expected.log_loss, abs=0.01)
    assert result.accuracy == pytest.approx(expected.accuracy, abs=0.01)
    assert_allclose(model.predict_proba(openers[way]()), model.predict_proba(table))


@pytest.mark.parametrize("way", ["csv", "arrow"])
def test_cross_validation_and_labels_given_apart(table, openers, way):
    folds = np.arange(ROWS) % 3
    expected = po.cross_validate(po.NaiveBayes(), table, "late", folds)
    assert po.cross_validate(po.NaiveBayes(), openers[way](), "late", folds).brier == pytest.approx(
        expected.brier
    )
    assert po.NaiveBayes().fit(openers[way](), folds).class_count_.tolist() == [1000] * 3
    with pytest.raises(po.DataError, match="3,000 rows but 2,999 labels"):
        po.NaiveBayes().fit(openers[way](), folds[1:])


@pytest.mark.parametrize("way", ["csv", "arrow", "duckdb"])
def test_augment(table, openers, way):
    model = po.NaiveBayes().fit(table, "late")
    augmented = pa.table(model.augment(openers[way]()))
    assert augmented["late"].to_pylist() == table["late"].tolist()
    assert_allclose(augmented["p_yes"], model.predict_proba(table)[:, 1])


def test_a_stream_that_was_read_is_not_taken_for_an_empty_table(table, openers):
    stream = openers["arrow"]()
    model = po.NaiveBayes().fit(stream, "late")
    with pytest.raises(po.DataError, match="no rows"):
        model.partial_fit(stream)


def test_an_error_far_down_leaves_the_model_as_it_was(table, tmp_path):
    model = po.NaiveBayes().fit(table, "late")
    (tmp_path / "more.csv").write_text(table.to_csv(index=False) + "lots,1,n,no\n")
    with pytest.raises(po.DataError, match="line 3002, column 'income'"):
        model.partial_fit(tmp_path / "more.csv")
    assert model.class_count_.tolist() == [2000, 1000]


def test_an_identifier_is_left_out_before_it_is_counted(tmp_path, monkeypatch):
    monkeypatch.setattr(reader, "CHUNK_BYTES", 2**18)
    monkeypatch.setattr(limits, "CATEGORIES", 100)
    (tmp_path / "t.csv").write_text("key,x,y\n" + "".join(f"k{n},{n % 7},{n % 2}\n" for n in range(50_000)))
    with pytest.warns(po.DataWarning, match="'key'"):
        model = po.NaiveBayes().fit(tmp_path / "t.csv", "y")
    assert model.families_["key"].startswith("left out")


@pytest.mark.parametrize(
    ("limit", "model", "target"),
    [
        ("CLASSES", po.NaiveBayes(), "word"),
        ("CATEGORIES", po.NaiveBayes(columns={"word": po.Categorical()}), "y"),
        ("VOCABULARY", po.NaiveBayes(columns={"word": po.Text()}), "y"),
    ],
)
def test_a_stream_past_a_limit_is_refused_before_its_end(monkeypatch, limit, model, target):
    monkeypatch.setattr(limits, limit, 1200)
    batches = (
        pa.record_batch({"word": [f"w{top + n}" for n in range(500)], "y": [0, 1] * 250})
        for top in range(0, 50_000, 500)
    )
    with pytest.raises(po.LimitError, match="more than 1,200"):
        model.fit(pa.RecordBatchReader.from_batches(next(batches).schema, batches), target)
    assert len(list(batches)) > 50
