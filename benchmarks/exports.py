"""One row in ONNX Runtime, against skl2onnx's export of the like pipeline. Run ``python benchmarks/exports.py``.

Both sides take the same named columns, and run on one thread. The peer works in single precision, and its
probabilities come as an array, which is quicker than its default list of dicts.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import inputs
import numpy as np
import onnxruntime
import pandas as pd
import skl2onnx
from skl2onnx.common.data_types import FloatTensorType, StringTensorType
from sklearn import discriminant_analysis, naive_bayes
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder
from timing import Call, Case, Race, main

import posteriori as po

ROWS = 5_000
Data = Callable[[], tuple[pd.DataFrame, Any]]


def numbers() -> tuple[pd.DataFrame, Any]:
    X, y = inputs.numbers(ROWS, 10, 3)
    return pd.DataFrame(X).add_prefix("x"), y


def categories() -> tuple[pd.DataFrame, Any]:
    X, y = inputs.codes(ROWS, 10, 3)
    return "level " + pd.DataFrame(X).add_prefix("c").astype(str), y


def mixed() -> tuple[pd.DataFrame, Any]:
    (X, y), (more, _) = numbers(), categories()
    return X.join(more.iloc[:, :5]), y


def texts() -> tuple[pd.DataFrame, Any]:
    X, y = inputs.messages(ROWS, 20_000)
    return pd.DataFrame({"text": np.ravel(X)}), y


def is_number(column: pd.Series) -> bool:
    return column.dtype.kind == "f"


def like_pipeline(X: pd.DataFrame, classifier: Any, encoder: Any) -> Any:
    """It takes missing numbers and unseen categories, as ours does."""
    numeric = [name for name in X if is_number(X[name])]
    strings = [name for name in X if name not in numeric]
    steps = [(SimpleImputer(), numeric)] if numeric else []
    if strings:
        steps.append((encoder, "text" if strings == ["text"] else strings))
    return make_pipeline(make_column_transformer(*steps, sparse_threshold=strings == ["text"]), classifier)


def scoring(exported: bytes, feed: dict[str, Any]) -> Call:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(exported, options)
    return lambda: session.run(["label", "probabilities"], feed)[1]


def one_row(model: Any, data: Data, classifier: Any, encoder: Any = None) -> Race:
    X, y = data()
    row = X.head(1)
    with TemporaryDirectory() as folder:
        model.fit(X, y).to_onnx(Path(folder, "model.onnx"))
        ours = Path(folder, "model.onnx").read_bytes()
    feed = {name: row[name].to_numpy(float if is_number(X[name]) else object) for name in X}

    pipeline = like_pipeline(X, classifier, encoder).fit(X, y)
    types = [(name, (FloatTensorType if is_number(X[name]) else StringTensorType)([None, 1])) for name in X]
    options = {type(classifier): {"zipmap": False}, CountVectorizer: {"locale": "C"}}
    theirs = skl2onnx.to_onnx(pipeline, initial_types=types, options=options).SerializeToString()
    their_feed = {name: row[[name]].to_numpy(np.float32 if is_number(X[name]) else object) for name in X}

    def each_agrees_with_its_model(our_proba: Any, their_proba: Any) -> None:
        np.testing.assert_allclose(our_proba, model.predict_proba(row), atol=1e-6)
        np.testing.assert_allclose(their_proba, pipeline.predict_proba(row), atol=1e-3)

    return Race(scoring(ours, feed), {"skl2onnx": scoring(theirs, their_feed)}, each_agrees_with_its_model)


RACES = {
    "Gaussian, 10 columns": (po.GaussianNB(), numbers, naive_bayes.GaussianNB()),
    "LDA, 10 columns": (
        po.LinearDiscriminantAnalysis(),
        numbers,
        discriminant_analysis.LinearDiscriminantAnalysis(),
    ),
    "QDA, 10 columns": (
        po.QuadraticDiscriminantAnalysis(),
        numbers,
        discriminant_analysis.QuadraticDiscriminantAnalysis(),
    ),
    "10 columns of strings": (po.NaiveBayes(), categories, naive_bayes.CategoricalNB(), OrdinalEncoder()),
    "10 numbers and 5 strings": (
        po.NaiveBayes(),
        mixed,
        naive_bayes.GaussianNB(),
        OneHotEncoder(handle_unknown="ignore"),
    ),
    "text": (po.NaiveBayes(), texts, naive_bayes.MultinomialNB(), CountVectorizer()),
}
CASES = [
    Case(f"ONNX, one row: {name}", partial(one_row, *race), target=1, large=False)
    for name, race in RACES.items()
]

if __name__ == "__main__":
    main("exports", CASES)
