"""LDA, QDA, raw text and the families built on the value sketch, against scikit-learn's fastest solvers."""

from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from typing import Any

import inputs
import numpy as np
import pandas as pd
from sklearn import discriminant_analysis
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.pipeline import make_pipeline
from timing import Case, Figure, Race, best_time, main, same_numbers

import posteriori as po

Data = Callable[[], tuple[Any, np.ndarray]]
Maker = Callable[[], Any]
LDA, QDA = "LinearDiscriminantAnalysis", "QuadraticDiscriminantAnalysis"
FASTEST_SOLVERS = {LDA: "lsqr", QDA: "eigen"}
FAMILIES = {
    "Robust": po.RobustGaussian(),
    "Kernel": po.KernelDensity(),
    "Histogram": po.Histogram(),
    "LOESS": po.Loess(),
}
LAYOUTS = {"Fortran order": np.asfortranarray, "float32": np.float32, "pandas": pd.DataFrame}


def similar_probabilities(ours: np.ndarray, theirs: np.ndarray) -> None:
    """For models that estimate the same densities in different ways."""
    assert np.abs(ours - theirs).mean() < 0.1


def nearly_same_numbers(ours: np.ndarray, theirs: np.ndarray) -> None:
    """scikit-learn computes in float32 when it is given that."""
    np.testing.assert_allclose(ours, theirs, atol=0.01)


def fit(ours: Maker, theirs: Maker, data: Data, check: Any = same_numbers) -> Race:
    X, y = data()
    return Race(
        lambda: ours().fit(X, y),
        {"scikit-learn": lambda: theirs().fit(X, y)},
        lambda *models: check(*(model.predict_proba(X[:1000]) for model in models)),
    )


@lru_cache(maxsize=2)
def fitted(make: Maker, data: Data) -> Any:
    """Fitted on at most 50,000 rows, since no model here predicts more slowly for having seen more."""
    X, y = data()
    return make().fit(X[:50_000], y[:50_000])


def predict(ours: Maker, theirs: Maker, data: Data, check: Any = same_numbers, rows: Any = None) -> Race:
    new = data()[0][:rows]
    our_call, their_call = (partial(fitted(make, data).predict_proba, new) for make in (ours, theirs))
    return Race(our_call, {"scikit-learn": their_call}, check)


def both(name: str, *race: Any, targets: tuple[float, float] = (2, 2), large: bool = True) -> Iterator[Case]:
    yield Case(f"{name}: fit", partial(fit, *race), targets[0], large)
    yield Case(f"{name}: predict_proba", partial(predict, *race), targets[1], large)


def numbers(*shape: Any, layout: Callable[[np.ndarray], Any] = np.asarray) -> Data:
    def data() -> tuple[Any, np.ndarray]:
        X, y = inputs.numbers(*shape)
        return layout(X), y

    return data


def discriminant_cases() -> Iterator[Case]:
    for short, name in ("LDA", LDA), ("QDA", QDA):
        sides = getattr(po, name), partial(getattr(discriminant_analysis, name), solver=FASTEST_SOLVERS[name])
        for label, shape in {
            "1M x 50, 5 classes": (1_000_000, 50, 5),
            "1M x 50, 2 classes": (1_000_000, 50, 2),
            "2M x 5, 3 classes": (2_000_000, 5, 3),
            "200k x 50, 50 classes": (200_000, 50, 50),
            "30k x 500, 5 classes": (30_000, 500, 5),
        }.items():
            yield from both(f"{short}, {label}", *sides, numbers(*shape))
        for label, layout in LAYOUTS.items():
            data = numbers(300_000, 50, 5, layout=layout)
            yield from both(f"{short}, 300k x 50, {label}", *sides, data, nearly_same_numbers)
        small = numbers(100, 10, 3)
        yield from both(f"{short}, 100 x 10", *sides, small, large=False)
        yield Case(
            f"{short}, one row: predict_proba", partial(predict, *sides, small, rows=1), 2, large=False
        )


def counting_pipeline() -> Any:
    return make_pipeline(CountVectorizer(), MultinomialNB())


def text_cases() -> Iterator[Case]:
    sides = po.NaiveBayes, counting_pipeline
    for label, shape in {
        "200k messages of 15 words": (200_000, 50_000, 15),
        "3k documents of 1,000 words": (3000, 50_000, 1000),
        "100k Cyrillic messages of 15 words": (100_000, 50_000, 15, "абвгдежзиклмнопрстуф"),
    }.items():
        yield from both(f"Raw text, {label}", *sides, partial(inputs.messages, *shape), targets=(10, 10))
    small = partial(inputs.messages, 100, 1000, 15)
    yield from both("Raw text, 100 messages", *sides, small, large=False)
    yield Case(
        "Raw text, one message: predict_proba", partial(predict, *sides, small, rows=1), 2, large=False
    )


def growth(make: Maker) -> Figure:
    X, y = inputs.numbers(1_000_000, 50, 5)
    models = [make().fit(X[:rows], y[:rows]) for rows in (10_000, len(X))]
    few, many = (best_time(partial(model.predict_proba, X[:200_000]), warm_up=True)[0] for model in models)
    return Figure(many / few, "times as long")


def wide_robust_fit() -> Figure:
    X, y = inputs.numbers(300, 7000, 2)
    model = po.NaiveBayes(numeric=po.RobustGaussian())
    return Figure(best_time(lambda: model.fit(X, y), warm_up=True)[0], "s")


def sketch_cases() -> Iterator[Case]:
    """scikit-learn has none of these, so the yardstick is its plain Gaussian model, which does far less."""
    usual = numbers(1_000_000, 50, 5)
    for name, family in FAMILIES.items():
        ours = partial(po.NaiveBayes, numeric=family)
        race = ours, GaussianNB, usual, similar_probabilities
        yield from both(f"{name} against GaussianNB, 1M x 50, 5 classes", *race, targets=(1, 2), large=False)
        yield Case(f"{name}: predict_proba after 1M training rows, against 10k", partial(growth, ours), 1.25)
    yield Case("Robust, 300 x 7,000: fit", wide_robust_fit, 2)


if __name__ == "__main__":
    main("classical", [*discriminant_cases(), *text_cases(), *sketch_cases()])
