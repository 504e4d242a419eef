"""Small jobs that between them call every kernel, with the types of array that users' data gives it.

Numba compiles a kernel for each combination of types that it meets, so running the jobs is the one way to
compile just the versions that will be needed.
"""

import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

import posteriori as po
from posteriori.estimators.model import Model

_ROWS = 3000  # enough for kernels to take over from the plain Python that serves small input
_CALLS = 6  # of one row, since Python itself takes the first few
_NUMBERS = list("abcdef")


def jobs() -> Iterator[tuple[str, Callable[[], None]]]:
    """Each job, with what it is for."""
    table, labels = _table(_ROWS)
    yield "arrays", partial(_arrays, table[_NUMBERS].to_numpy(), labels)
    yield "sparse matrices", partial(_sparse_matrices, labels)
    yield "tables and text", partial(_tables, table, labels)
    yield "densities", partial(_densities, table[_NUMBERS], labels)
    yield "AutoBayes and scorecards", _searches
    yield "files and reports", partial(_files, table.assign(label=labels))


def run_quietly(job: Callable[[], None]) -> None:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", po.DataWarning)  # they are about made-up data
        job()


def _table(rows: int) -> tuple[pd.DataFrame, np.ndarray]:
    """Columns of every type, which tell three classes apart both alone and together."""
    random = np.random.default_rng(0)
    numbers = random.normal(size=(rows, len(_NUMBERS)))
    labels = (numbers[:, 0] * numbers[:, 1] * numbers[:, 2] > 0).astype(int) + (
        numbers[:, 3:].sum(axis=1) > 0.5
    )
    words = np.array(["red", "green", "blue", "größe", "sale", "team", "lunch", "now"])
    table = pd.DataFrame(numbers.round(3), columns=_NUMBERS)
    table["count"] = random.poisson(1 + labels)
    table["flag"] = random.random(rows) < 0.2 + 0.2 * labels
    table["colour"] = words[(labels + random.poisson(1, rows)) % 4]
    table["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(0, 900, rows), "D")
    table["note"] = [
        " ".join(choice) for choice in words[(labels[:, None] + random.poisson(2, (rows, 6))) % 8]
    ]
    table.loc[::50, "f"] = np.nan
    return table, labels


def _use(model: Model, rows: Any, labels: np.ndarray) -> None:
    """All that a program does with a model, on many rows and on one."""
    model.fit(rows, labels).predict(rows)
    for count in (len(labels), 1):
        model.predict_proba(rows[:count])
        model.explain(rows[: min(count, 300)]).reasons()
    for _ in range(_CALLS):
        model.partial_fit(rows[:1], labels[:1]).predict_proba(rows[:1])
    model.forget(rows[:1], labels[:1])
    model.partial_fit(rows, labels).forget(rows, labels)


def _arrays(numbers: np.ndarray, labels: np.ndarray) -> None:
    model: Model
    complete = np.nan_to_num(numbers)
    layouts = (
        np.ascontiguousarray(numbers),
        np.asfortranarray(complete),
        complete.astype(np.float32, order="C"),
    )
    for rows in (*layouts, pd.DataFrame(complete)):
        for model in (po.GaussianNB(), po.LinearDiscriminantAnalysis(), po.QuadraticDiscriminantAnalysis()):
            _use(model, rows, labels)
    counts = np.ascontiguousarray(np.abs(complete).round())
    for rows in (counts, counts.astype(np.int64), pd.DataFrame(counts.astype(np.int64))):
        for model in (po.MultinomialNB(), po.BernoulliNB(), po.CategoricalNB()):
            _use(model, rows, labels)
    by_name = pd.DataFrame(complete, columns=_NUMBERS).to_dict("records")
    model = po.GaussianNB().fit(by_name, labels)
    for row, label in zip(by_name[:_CALLS], labels.tolist(), strict=False):
        model.partial_fit(row, [label]).predict_proba(row)
    many = np.tile(complete, (20, 10))
    po.cross_validate(po.GaussianNB(), np.ascontiguousarray(many), np.tile(labels, 20), 2)
    po.NaiveBayes(columns={3: "drop"}).fit(np.ascontiguousarray(many), np.tile(labels, 20))


def _sparse_matrices(labels: np.ndarray) -> None:
    counts = np.random.default_rng(0).poisson(0.05 * (1 + (np.arange(300) % 3 == labels[:, None])))
    for rows in (
        sparse.csr_array(counts),
        sparse.csr_array(counts, dtype=float),
        sparse.csc_array(counts, dtype=float),
    ):
        for model in (po.MultinomialNB(), po.BernoulliNB(), po.GaussianNB()):
            _use(model, rows, labels)
            model.drift(rows)
    by_columns = sparse.csc_array(np.tile(counts, (30, 1)), dtype=float)  # enough to be cut into batches
    po.MultinomialNB().fit(by_columns, np.tile(labels, 30)).predict(by_columns)
    _use(po.AutoBayes(), sparse.csr_array(counts, dtype=float), labels)


def _tables(table: pd.DataFrame, labels: np.ndarray) -> None:
    with_objects = table.astype({"colour": object, "note": object}).assign(day=table["day"].dt.date)
    for rows in (table, with_objects, pa.Table.from_pandas(table), table.to_dict("records")):
        _use(po.NaiveBayes(), rows, labels)
    many = pd.concat([with_objects] * 4, ignore_index=True)
    # A reader shares one object among equal cells, and a computation makes one for each.
    shared = pd.Series([sys.intern(word) for word in many["colour"]], dtype=object)
    for rows in (many.assign(colour=shared), many.assign(colour=shared + "!")):
        po.NaiveBayes().fit(rows, np.tile(labels, 4)).predict(rows)
    _use(po.NaiveBayes(columns={"note": po.Text(characters=(2, 3))}, max_evidence=2), table, labels)
    _use(po.LinearDiscriminantAnalysis(shrinkage="auto", solver="lsqr"), table.drop(columns="note"), labels)


def _densities(numbers: pd.DataFrame, labels: np.ndarray) -> None:
    for family in (po.RobustGaussian(), po.KernelDensity(), po.Histogram(), po.Loess()):
        for rows in (numbers, np.ascontiguousarray(numbers.to_numpy())):
            _use(po.NaiveBayes(numeric=family), rows, labels)


def _searches() -> None:
    table, labels = _table(3 * _ROWS)
    for rows in (table, np.ascontiguousarray(table[_NUMBERS].to_numpy())):
        for target in (labels, labels > 0):
            _use(po.AutoBayes(), rows, target)
        po.Scorecard().fit(rows, labels > 0).score_points(rows)


def _files(table: pd.DataFrame) -> None:
    with tempfile.TemporaryDirectory(prefix="posteriori-") as folder:
        table.to_csv(csv := Path(folder, "rows.csv"), index=False)
        table.to_parquet(parquet := Path(folder, "rows.parquet"))
        for path in (csv, parquet):
            for model in (po.AutoBayes(), po.NaiveBayes()):
                model.fit(path, "label").save(saved := Path(folder, "model.bayes"))
                loaded = po.load(saved)
                po.evaluate(loaded, path)
                loaded.explain(path).reasons()
                loaded.drift(path)
        po.AutoBayes().fit(csv, "label").report(Path(folder, "report.html"), csv)
