"""A search for slow corners: each model through each way in, on unusual shapes, against the fastest peer."""

import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import inputs
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import sweep_updates
from engine import fit_mixed, predict_mixed, working_memory
from inputs import Data
from pipelines import BY_HAND, mostly_same_classes
from scipy.stats import norm
from sklearn import discriminant_analysis, naive_bayes
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from timing import Case, Figure, Race, best_time, main, plain_read, same_numbers

import posteriori as po

LDA, QDA = "LinearDiscriminantAnalysis", "QuadraticDiscriminantAnalysis"
SCRATCH = tempfile.TemporaryDirectory()
Makers = dict[str, Callable[[], Any]]


def _frame(X: np.ndarray) -> pd.DataFrame:
    """With each column in its own array, as a frame that was read from a file has."""
    return pd.DataFrame({f"x{at}": column.copy() for at, column in enumerate(X.T)}, copy=False)


WAYS_IN: dict[str, Callable[[Any], Any]] = {
    "Fortran array": np.asfortranarray,
    "float32": lambda X: X.astype(np.float32),
    "float64": lambda X: X.astype(np.float64),
    "int64": lambda X: (X * 100 if X.dtype.kind == "f" else X).astype(np.int64),
    "uint8": lambda X: X.astype(np.uint8),
    "pandas": _frame,
    "polars": lambda X: pl.from_pandas(_frame(X)),
    "Arrow": lambda X: pa.table(_frame(X)),
    "CSR of int64": lambda X: X.astype(np.int64),
    "CSC": lambda X: X.tocsc(),
}


def through(way: str, data: Data) -> Data:
    def converted() -> tuple[Any, np.ndarray]:
        X, y = data()
        return WAYS_IN[way](X), y

    return converted


def with_labels(convert: Callable[[np.ndarray], Any], data: Data) -> Data:
    def relabelled() -> tuple[Any, Any]:
        X, y = data()
        return X, convert(np.array([f"class {label}" for label in range(y.max() + 1)])[y])

    return relabelled


def namesakes(model: str) -> Makers:
    """scikit-learn's class of the same name, with each solver that could be its fastest."""
    if model == LDA:
        solver = partial(discriminant_analysis.LinearDiscriminantAnalysis, solver="lsqr")
        return {"scikit-learn (lsqr)": solver}
    if model == QDA:
        solver = partial(discriminant_analysis.QuadraticDiscriminantAnalysis, solver="eigen")
        return {"scikit-learn (eigen)": solver}
    return {"scikit-learn": getattr(naive_bayes, model)}


def close(ours: np.ndarray, theirs: np.ndarray) -> None:
    """Loose enough for a peer that computes in float32."""
    np.testing.assert_allclose(ours, theirs, atol=2e-3)


def fit(model: str, data: Data, peers: Makers, check: Any) -> Race:
    X, y = data()
    ours = getattr(po, model)
    calls = {name: (lambda make=make: make().fit(X, y)) for name, make in peers.items()}
    return Race(
        lambda: ours().fit(X, y),
        calls,
        lambda *models: check(*(own.predict_proba(X[:200]) for own in models)),
    )


def predict(model: str, data: Data, peers: Makers, check: Any) -> Race:
    X, y = data()
    calls = {name: partial(make().fit(X, y).predict_proba, X) for name, make in peers.items()}
    return Race(partial(getattr(po, model)().fit(X, y).predict_proba, X), calls, check)


def both(
    model: str, shape: str, data: Data, peers: Makers | None = None, check: Any = close, *, large: bool = True
) -> Iterator[Case]:
    for call, race in (("fit", fit), ("predict_proba", predict)):
        prepare = partial(race, model, data, peers or namesakes(model), check)
        yield Case(f"{model}, {shape}: {call}", prepare, 2, large)


def ways_in() -> Iterator[Case]:
    numbers = partial(inputs.numbers, 500_000, 24, 3)
    codes = partial(inputs.codes, 500_000, 24, 3)
    words = partial(inputs.word_counts, 200_000, 50_000, 4, 50)
    chosen = [
        (
            "GaussianNB",
            "500k x 24",
            numbers,
            ["Fortran array", "float32", "int64", "pandas", "polars", "Arrow"],
        ),
        (LDA, "500k x 24", numbers, ["Fortran array", "pandas"]),
        (QDA, "500k x 24", numbers, ["float32", "polars"]),
        ("CategoricalNB", "500k x 24", codes, ["Fortran array", "float64", "uint8", "pandas", "Arrow"]),
        ("MultinomialNB", "500k x 24", codes, ["int64", "float64", "float32", "Fortran array", "pandas"]),
        ("BernoulliNB", "500k x 24", codes, ["uint8", "polars"]),
        ("MultinomialNB", "200k x 50k words", words, ["CSR of int64", "CSC"]),
        ("BernoulliNB", "200k x 50k words", words, ["CSC"]),
    ]
    for model, shape, data, ways in chosen:
        for way in ways:
            yield from both(model, f"{shape}, {way}", through(way, data))


def shapes() -> Iterator[Case]:
    dense = {"GaussianNB": inputs.numbers, "CategoricalNB": inputs.codes, "MultinomialNB": inputs.codes}
    sizes = {
        "5M x 8": (5_000_000, 8, 2),
        "1,000 x 20,000": (1000, 20_000, 3),
        "60k x 40, 300 classes": (60_000, 40, 300),
    }
    for model, make in dense.items():
        yield from both(model, "100 x 10", partial(make, 100, 10, 3), large=False)
        for shape, size in sizes.items():
            yield from both(model, shape, partial(make, *size))
    for model in (LDA, QDA):
        yield from both(model, "100 x 10", partial(inputs.numbers, 100, 10, 3), large=False)
    yield from both(
        "GaussianNB", "100 x 10, pandas", through("pandas", partial(inputs.numbers, 100, 10, 3)), large=False
    )
    yield from both(
        "GaussianNB", "1,000 x 20,000, pandas", through("pandas", partial(inputs.numbers, 1000, 20_000, 3))
    )
    yield from both(
        "BernoulliNB", "100 x 1,000 words", partial(inputs.word_counts, 100, 1000, 2, 20), large=False
    )
    yield from both(
        "MultinomialNB", "50k x 20k words, 300 classes", partial(inputs.word_counts, 50_000, 20_000, 300)
    )
    yield from both(
        "CategoricalNB", "1M x 4, 100,000 categories", partial(inputs.codes, 1_000_000, 4, 3, 100_000)
    )


def untidy_data() -> Iterator[Case]:
    numbers = partial(inputs.numbers, 500_000, 24, 3)
    for sort, convert in {"NumPy": np.asarray, "pandas": pd.Series, "list of": np.ndarray.tolist}.items():
        yield next(both("GaussianNB", f"500k x 24, {sort} string labels", with_labels(convert, numbers)))
    imputed = {"scikit-learn pipeline": lambda: make_pipeline(SimpleImputer(), naive_bayes.GaussianNB())}
    missing = partial(inputs.numbers, 500_000, 24, 2, 0.3)
    yield from both("GaussianNB", "500k x 24, 30% missing", missing, imputed, mostly_same_classes)
    frames = {
        "100 x 20": partial(inputs.mixed_frame, 100, levels=5),
        "200k x 20, 30% missing, non-ASCII": partial(
            inputs.mixed_frame, 200_000, missing=0.3, word="Größe東京"
        ),
        "500k x 12, 100,000 categories": partial(inputs.mixed_frame, 500_000, 10, 2, 100_000),
    }
    for shape, data in frames.items():
        for call, race in (("fit", fit_mixed), ("predict_proba", predict_mixed)):
            yield Case(
                f"NaiveBayes, strings and missing values, {shape}: {call}",
                partial(race, data, BY_HAND),
                2,
                shape != "100 x 20",
            )
    counted = {"scikit-learn pipeline": lambda: make_pipeline(CountVectorizer(), naive_bayes.MultinomialNB())}
    for script, alphabet in {"Latin": inputs.LATIN, "Cyrillic": "абвгдежзиклмнопрстуф"}.items():
        texts = partial(inputs.messages, 40_000, 30_000, alphabet=alphabet)
        yield from both("NaiveBayes", f"40k texts, {script}", texts, counted)


def from_file(suffix: str, call: str) -> Race:
    X, y = inputs.numbers(300_000, 24, 3)
    path = Path(SCRATCH.name, f"table.{suffix}")
    getattr(pl.from_pandas(_frame(X.round(4)).assign(y=y)), f"write_{suffix}")(path)
    read = {"csv": partial(pd.read_csv, path, engine="pyarrow"), "parquet": partial(pd.read_parquet, path)}[
        suffix
    ]

    def fit_theirs() -> Any:
        frame = read()
        return naive_bayes.GaussianNB().fit(frame.drop(columns="y"), frame["y"])

    peer = "pandas (pyarrow) and scikit-learn"
    if call == "fit":
        return Race(
            lambda: po.GaussianNB().fit(path, "y"),
            {peer: fit_theirs},
            lambda ours, theirs: same_numbers(ours.theta_, theirs.theta_),
        )
    ours, theirs = po.GaussianNB().fit(path, "y"), fit_theirs()
    return Race(
        lambda: ours.predict_proba(path), {peer: lambda: theirs.predict_proba(read().drop(columns="y"))}
    )


def explain(rows: int) -> Race:
    X, y = inputs.numbers(100_000, 24, 3)
    ours, theirs = po.GaussianNB().fit(X, y), naive_bayes.GaussianNB().fit(X, y)

    def by_hand() -> np.ndarray:
        terms = norm.logpdf(X[:rows, :, None], theirs.theta_.T, np.sqrt(theirs.var_.T))
        return terms - terms.mean(axis=2, keepdims=True)

    return Race(lambda: ours.explain(X[:rows]).values, {"SciPy on scikit-learn's parameters": by_hand})


def cross_validate(model: str, data: Data) -> Race:
    X, y = data()

    def check(ours: Any, proba: np.ndarray) -> None:
        assert abs(ours.accuracy - np.mean(proba.argmax(axis=1) == y)) < 2 / len(y) ** 0.5  # the folds differ

    theirs = partial(cross_val_predict, getattr(naive_bayes, model)(), X, y, cv=10, method="predict_proba")
    return Race(
        lambda: po.cross_validate(getattr(po, model)(), X, y, folds=10), {"scikit-learn": theirs}, check
    )


def other_calls() -> Iterator[Case]:
    for suffix in ("csv", "parquet"):
        for call in ("fit", "predict_proba"):
            yield Case(f"GaussianNB, 300k x 24, {suffix} file: {call}", partial(from_file, suffix, call), 2)
    yield Case("GaussianNB, 100k x 24: explain", partial(explain, 100_000), 2)
    yield Case("GaussianNB, one row of 24: explain", partial(explain, 1), 2, large=False)
    words = partial(inputs.word_counts, 200_000, 50_000, 4, 50)
    folded = [
        ("GaussianNB", "1M x 50", partial(inputs.numbers, 1_000_000, 50, 5), 30),
        ("GaussianNB", "100 x 10", partial(inputs.numbers, 100, 10, 3), 2),
        ("CategoricalNB", "200k x 24", partial(inputs.codes, 200_000, 24, 3), 2),
        ("MultinomialNB", "200k x 50k words", words, 2),
    ]
    for model, shape, data, target in folded:
        name = f"{model}, {shape}: 10-fold cross-validation"
        yield Case(name, partial(cross_validate, model, data), target, shape != "100 x 10")


def fit_in_reads() -> Figure:
    X, y = inputs.numbers(1_000_000, 50, 5)
    return Figure(
        best_time(lambda: po.GaussianNB().fit(X, y), warm_up=True)[0] / plain_read(X), "plain reads"
    )


def tenfold_time(model: str, make: Callable[[int], Any], rows: int) -> Figure:
    def seconds(X: Any, y: np.ndarray) -> float:
        return best_time(lambda: getattr(po, model)().fit(X, y).predict_proba(X), warm_up=True)[0]

    usual = seconds(*make(rows))
    return Figure(seconds(*make(10 * rows)) / usual, "times as long")


def growth() -> Iterator[Case]:
    yield Case("GaussianNB, 1M x 50: fit against one plain read", fit_in_reads, 2)
    usual = [
        ("GaussianNB", "1M x 50", partial(inputs.numbers, columns=50, classes=5), 1_000_000),
        (
            "MultinomialNB",
            "300k x 100k words",
            partial(inputs.word_counts, words=100_000, classes=2),
            300_000,
        ),
        ("NaiveBayes", "500k x 20", inputs.mixed_frame, 500_000),
    ]
    for model, shape, make, rows in usual:
        name = f"{model}, ten times {shape}"
        yield Case(f"{name}: fit and predict_proba", partial(tenfold_time, model, make, rows), 13)
        yield Case(f"{name}: working memory", partial(working_memory, model, partial(make, 10 * rows)), 200)


if __name__ == "__main__":
    main("sweep", [*ways_in(), *shapes(), *untidy_data(), *sweep_updates.cases(), *other_calls(), *growth()])
