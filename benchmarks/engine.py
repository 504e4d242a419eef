"""The main jobs against scikit-learn, at a usual shape and its neighbours."""

import tracemalloc
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import inputs
import numpy as np
from inputs import Data
from pipelines import BY_HAND, PIPELINE, mostly_same_classes
from sklearn import naive_bayes
from timing import Case, Figure, Race, main, same_predictions

import posteriori as po


def fit(model: str, data: Data) -> Race:
    X, y = data()
    ours, theirs = getattr(po, model), getattr(naive_bayes, model)
    peers = {"scikit-learn": lambda: theirs().fit(X, y)}
    return Race(lambda: ours().fit(X, y), peers, same_predictions(X[:1000]), reads=X)


def predict(model: str, data: Data, rows: int | None = None) -> Race:
    X, y = data()
    ours, theirs = getattr(po, model)().fit(X, y), getattr(naive_bayes, model)().fit(X, y)
    new = X if rows is None else X[:rows]
    peers = {"scikit-learn": lambda: theirs.predict_proba(new)}
    return Race(lambda: ours.predict_proba(new), peers, reads=None if rows else X)


def fit_mixed(data: Data, makers: Mapping[str, Any] = PIPELINE | BY_HAND) -> Race:
    frame, y = data()
    peers = {name: (lambda make=make: make(frame).fit(frame, y)) for name, make in makers.items()}

    def check(*models: Any) -> None:
        mostly_same_classes(*(model.predict_proba(frame[:1000]) for model in models))

    return Race(lambda: po.NaiveBayes().fit(frame, y), peers, check)


def predict_mixed(
    data: Data, makers: Mapping[str, Any] = PIPELINE | BY_HAND, rows: int | None = None
) -> Race:
    frame, y = data()
    fitted = {name: make(frame).fit(frame, y) for name, make in makers.items()}
    ours, new = po.NaiveBayes().fit(frame, y), frame[:rows]
    peers = {name: partial(model.predict_proba, new) for name, model in fitted.items()}

    def check(*_: np.ndarray) -> None:
        for model in fitted.values():  # on many rows, since one may be a close call
            mostly_same_classes(ours.predict_proba(frame[:1000]), model.predict_proba(frame[:1000]))

    return Race(lambda: ours.predict_proba(new), peers, check)


def working_memory(model: str, data: Data) -> Figure:
    """The peak of what NumPy and the kernels allocate in a fit and a prediction, less what is kept after them."""
    X, y = data()
    estimator = getattr(po, model)
    estimator().fit(X, y).predict_proba(X)
    tracemalloc.start()
    fitted = estimator().fit(X, y)
    model_bytes, fit_peak = tracemalloc.get_traced_memory()
    tracemalloc.reset_peak()
    result = fitted.predict_proba(X)
    predict_peak = tracemalloc.get_traced_memory()[1] - result.nbytes
    tracemalloc.stop()
    return Figure((max(fit_peak, predict_peak) - model_bytes) / 1e6, "MB")


def both(model: str, shape: str, data: Data, fit_target: float, predict_target: float) -> Iterator[Case]:
    yield Case(f"{model}, {shape}: fit", partial(fit, model, data), fit_target)
    yield Case(f"{model}, {shape}: predict_proba", partial(predict, model, data), predict_target)


GAUSSIAN = {
    "1M x 50, 5 classes": partial(inputs.numbers, 1_000_000, 50, 5),
    "2M x 20, 2 classes": partial(inputs.numbers, 2_000_000, 20, 2),
    "300k x 100, 10 classes": partial(inputs.numbers, 300_000, 100, 10),
}
CATEGORICAL = {
    "1M x 30, 10 levels, 5 classes": partial(inputs.codes, 1_000_000, 30, 5),
    "2M x 12, 4 levels, 2 classes": partial(inputs.codes, 2_000_000, 12, 2, 4),
    "400k x 60, 300 levels, 10 classes": partial(inputs.codes, 400_000, 60, 10, 300),
}
SPARSE = {
    "300k x 100k words, 2 classes": partial(inputs.word_counts, 300_000, 100_000, 2),
    "300k x 100k words, 20 classes": partial(inputs.word_counts, 300_000, 100_000, 20),
    "300k x 100k equally common words, 2 classes": partial(
        inputs.word_counts, 300_000, 100_000, 2, zipf=False
    ),
    "300k x 100k equally common words, 20 classes": partial(
        inputs.word_counts, 300_000, 100_000, 20, zipf=False
    ),
    "500k x 30k words, 5 classes": partial(inputs.word_counts, 500_000, 30_000, 5, 40),
}
MIXED = {
    "500k x 20": partial(inputs.mixed_frame, 500_000),
    "300k x 35, mostly numbers": partial(inputs.mixed_frame, 300_000, 30, 5, 200),
}


def cases() -> Iterator[Case]:
    for shape, data in GAUSSIAN.items():
        yield from both("GaussianNB", shape, data, 20, 10)
    for shape, data in CATEGORICAL.items():
        yield from both("CategoricalNB", shape, data, 30, 15)
    for shape, data in SPARSE.items():
        yield from both("MultinomialNB", shape, data, 8, 6)
        yield from both("ComplementNB", shape, data, 8, 6)
        yield from both("BernoulliNB", shape, data, 8, 6)
    for shape, data in MIXED.items():
        yield Case(f"NaiveBayes, strings and missing values, {shape}: fit", partial(fit_mixed, data), 10)
        yield Case(
            f"NaiveBayes, strings and missing values, {shape}: predict_proba",
            partial(predict_mixed, data),
            10,
        )
    one_row = {
        "GaussianNB, one row of 50": partial(predict, "GaussianNB", partial(inputs.numbers, 1000, 50, 5)),
        "CategoricalNB, one row of 30": partial(predict, "CategoricalNB", partial(inputs.codes, 1000, 30, 5)),
        "MultinomialNB, one sparse row": partial(
            predict, "MultinomialNB", partial(inputs.word_counts, 1000, 100_000, 2)
        ),
        "NaiveBayes, one row of a frame": partial(predict_mixed, partial(inputs.mixed_frame, 1000)),
    }
    for name, prepare in one_row.items():
        yield Case(f"{name}: predict_proba", partial(prepare, rows=1), 10, large=False)
    usual = {"GaussianNB": GAUSSIAN, "CategoricalNB": CATEGORICAL, "BernoulliNB": SPARSE, "NaiveBayes": MIXED}
    for model, shapes in usual.items():
        shape, data = next(iter(shapes.items()))
        yield Case(f"Working memory of {model}, {shape}", partial(working_memory, model, data), 200)


if __name__ == "__main__":
    main("engine", cases())
