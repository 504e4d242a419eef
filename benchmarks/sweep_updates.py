"""The part of the sweep that learns and predicts a few rows at a time, where river is the peer to beat."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import cycle
from typing import Any

import inputs
import numpy as np
from inputs import Data
from river import feature_extraction
from river import naive_bayes as river_bayes
from sklearn import naive_bayes
from timing import Case, Race

import posteriori as po

STEPS = 200  # each timed call takes this many rows, one by one
Step = Callable[[Any, Any], Any]


def stream(step: Step, rows: list[Any], labels: list[Any]) -> Callable[[], list[Any]]:
    """A call that takes the next rows, so that a model keeps meeting words and categories that are new to it."""
    pairs = cycle(zip(rows, labels, strict=True))
    return lambda: [step(*next(pairs)) for _ in range(STEPS)]


def steps(ours: Any, theirs: Any, call: str) -> tuple[Step, Step]:
    def our_step(row: Any, label: Any) -> Any:
        proba = ours.predict_proba(row)[0, 1] if "predict" in call else None
        if "learn" in call:
            ours.partial_fit(row, [label])
        return proba

    def their_step(row: Any, label: Any) -> Any:
        proba = theirs.predict_proba_one(row)[1] if "predict" in call else None
        if "learn" in call:
            theirs.learn_one(row, label)
        return proba

    return our_step, their_step


def against_river(ours: Any, theirs: Any, rows: list[Any], y: np.ndarray, call: str) -> Race:
    """Both sides have learnt the first three quarters of the rows, and go on with the rest."""
    learnt, labels = len(rows) * 3 // 4, y.tolist()
    ours.fit(rows[:learnt], y[:learnt])
    for row, label in zip(rows[:learnt], labels, strict=False):
        theirs.learn_one(row, label)
    our_rows = [[row] if isinstance(row, str) else row for row in rows[learnt:]]
    our_step, their_step = steps(ours, theirs, call)

    def check(*results: list[Any]) -> None:
        """river's variances divide by n - 1, and it smooths unseen words where posteriori skips them."""
        if "predict" in call:
            assert np.median(np.abs(np.subtract(*results))) < 0.05

    peers = {"river": stream(their_step, rows[learnt:], labels[learnt:])}
    return Race(stream(our_step, our_rows, labels[learnt:]), peers, check)


def numbers(call: str) -> Race:
    X, y = inputs.numbers(4000, 20, 3)
    rows = [{f"x{at}": value for at, value in enumerate(row)} for row in X.tolist()]
    return against_river(po.GaussianNB(), river_bayes.GaussianNB(), rows, y, call)


def texts(call: str) -> Race:
    rows, y = inputs.messages(40_000, 200_000)
    return against_river(
        po.NaiveBayes(), feature_extraction.BagOfWords() | river_bayes.MultinomialNB(), rows, y, call
    )


def categories(call: str) -> Race:
    X, y = inputs.codes(160_000, 1, 2, 100_000)
    order = np.random.default_rng(0).permutation(len(y))
    rows = [{"user": f"user-{code}"} for code in X[order, 0].tolist()]
    return against_river(po.CategoricalNB(), river_bayes.CategoricalNB(), rows, y[order], call)


def update(model: str, data: Data, rows: int) -> Race:
    X, y = data()
    ours, theirs = getattr(po, model)().fit(X, y), getattr(naive_bayes, model)().fit(X, y)
    part = X[:rows], y[:rows]

    def check(*models: Any) -> None:
        """The two have had different numbers of updates, so only their classes can agree."""
        assert np.array_equal(*(own.classes_ for own in models))

    return Race(partial(ours.partial_fit, *part), {"scikit-learn": partial(theirs.partial_fit, *part)}, check)


def cases() -> Iterator[Case]:
    streams = {
        "GaussianNB, dicts of 20 numbers": numbers,
        "NaiveBayes, texts, 100,000 words": texts,
        "CategoricalNB, dicts, 100,000 categories": categories,
    }
    for name, race in streams.items():
        for call in ("predict", "learn", "predict and learn"):
            yield Case(f"{name}: {call} {STEPS} rows one by one", partial(race, call), 2, large=False)
    fitted = [
        ("GaussianNB", "20 columns", partial(inputs.numbers, 1000, 20, 3)),
        ("CategoricalNB", "20 columns", partial(inputs.codes, 1000, 20, 3)),
        ("MultinomialNB", "100k words", partial(inputs.word_counts, 1000, 100_000, 2)),
    ]
    for model, shape, data in fitted:
        for rows in (1, 100):
            name = f"{model}, {shape}: partial_fit of {rows} row{'s' * (rows > 1)}"
            yield Case(name, partial(update, model, data, rows), 2, large=False)
