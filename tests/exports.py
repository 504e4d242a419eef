"""Scoring a table with a model's export, in a database or in ONNX Runtime, and comparing that with the model."""

import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pyarrow as pa
from databases import as_arrow
from numpy.testing import assert_allclose

from posteriori.runtime.errors import DataError


def onnx_bytes(model):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.onnx")
        model.to_onnx(path)
        onnx.checker.check_model(path, full_check=True)
        return path.read_bytes()


def onnx_session(model):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(onnx_bytes(model), options)


def onnx_feed(session, table):
    """The table's columns as the export takes them: strings, or doubles with dates as days since 1970."""
    table, feed = as_arrow(table), {}
    for declared in session.get_inputs():
        column = table[declared.name]
        if declared.type == "tensor(string)":
            feed[declared.name] = np.array(column.cast(pa.string()).fill_null("").to_pylist(), object)
        elif pa.types.is_temporal(column.type):
            microseconds = column.cast(pa.timestamp("us")).cast(pa.int64()).to_numpy()
            feed[declared.name] = microseconds / 10**6 / 86_400
        else:
            feed[declared.name] = column.cast(pa.float64(), safe=False).to_numpy()
    return feed


class OnnxRuntime:
    """Scores a table as a ``Database`` does."""

    dialect = "onnx"

    def score(self, model, table):
        session = onnx_session(model)
        labels, proba = session.run(["label", "probabilities"], onnx_feed(session, table))
        added = pd.DataFrame(proba, columns=[f"p_{label}" for label in model.classes_.tolist()])
        added.insert(0, "prediction", pd.Series(labels.tolist(), dtype=object).mask(np.isnan(proba[:, 0])))
        return pd.concat([as_arrow(table).to_pandas(), added], axis=1)

    def close(self):
        pass


def assert_agrees(scorer, model, table, **where):
    """Returns the table with the columns that the export added."""
    result, classes = scorer.score(model, table, **where), len(model.classes_)
    proba = model.predict_proba(table)
    assert_allclose(result.iloc[:, -classes:].to_numpy(float), proba, rtol=0, atol=1e-6)
    is_clear = np.sum(proba > proba.max(axis=1, keepdims=True) - 1e-8, axis=1) == 1
    assert result["prediction"][is_clear].tolist() == model.predict(table)[is_clear].tolist()
    return result


def is_refused(model, row):
    try:
        model.predict_proba(row)
    except DataError:
        return True
    return False
