"""AutoBayes against LightGBM, with all the cores.

The classic and the large tables are raced if POSTERIORI_REFERENCE_DATA is set: see accuracy.py.
"""

import os
import time
import tracemalloc
from collections.abc import Iterator
from functools import cache, partial
from typing import Any

import inputs
import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from peers import TunedLightGBM, text_svm
from sklearn.metrics import log_loss
from tables import for_lightgbm, quarter_held_out, real_tables, reference_folder
from timing import Case, Figure, Race, main

import posteriori as po

Tables = list[tuple[Any, Any]]


@cache
def many_tables() -> Tables:
    return [(for_lightgbm(table), y) for _, table, y in real_tables()]


@cache
def reference_tables(part: str) -> Tables:
    """The training rows of each table."""
    tables = [(for_lightgbm(table), y) for _, table, y in real_tables(reference_folder(part))]
    return [(X.iloc[rows], y[rows]) for X, y in tables for rows, _ in [quarter_held_out(y)]]


def one_table(*shape: int) -> Tables:
    return [inputs.numbers(*shape)]


def one_frame(rows: int) -> Tables:
    frame, y = inputs.mixed_frame(rows)
    return [(for_lightgbm(frame), y)]


def fitted(make: Any, tables: Tables) -> list[Any]:
    return [make().fit(X, y) for X, y in tables]


def probabilities(models: list[Any], tables: Tables) -> list[Any]:
    return [model.predict_proba(X) for model, (X, _) in zip(models, tables, strict=True)]


def same_shapes(ours: list[Any], theirs: list[Any]) -> None:
    assert [proba.shape for proba in ours] == [proba.shape for proba in theirs]


lightgbm = partial(LGBMClassifier, verbose=-1)


def fit(load: Any) -> Race:
    """The two are different models, so the check is only that ours has learnt."""
    tables = load()

    def check(ours: list[Any], _: Any) -> None:
        for model, (X, y) in zip(ours, tables, strict=True):
            assert log_loss(y, model.predict_proba(X)) < log_loss(y, [model.class_prior_] * len(y))

    return Race(
        partial(fitted, po.AutoBayes, tables), {"LightGBM": partial(fitted, lightgbm, tables)}, check, runs=2
    )


def predict(load: Any) -> Race:
    tables = load()
    ours, theirs = (
        fitted(po.AutoBayes, tables),
        fitted(lightgbm, [(X[:100_000], y[:100_000]) for X, y in tables]),
    )
    return Race(
        partial(probabilities, ours, tables),
        {"LightGBM": partial(probabilities, theirs, tables)},
        same_shapes,
        runs=3,
    )


@cache
def large_models() -> tuple[list[Any], list[Any]]:
    tables = reference_tables("large/tables")
    return fitted(po.AutoBayes, tables), fitted(TunedLightGBM, tables)


def predict_against_tuned(row_count: int) -> Race:
    tables = [(X[:row_count], y) for X, y in reference_tables("large/tables")]
    ours, theirs = large_models()
    return Race(
        partial(probabilities, ours, tables),
        {"tuned LightGBM": partial(probabilities, theirs, tables)},
        same_shapes,
        runs=3,
    )


def memory() -> Figure:
    X, y = inputs.numbers(1_000_000, 50, 5)
    tracemalloc.start()
    po.AutoBayes().fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return Figure(peak / 1e6, "MB")


def fit_against_svm(corpus: str) -> Race:
    table = pd.read_parquet(reference_folder("large/text") / f"{corpus}.parquet")
    training, test = (
        table.iloc[rows] for rows in quarter_held_out(np.unique(table["target"], return_inverse=True)[1])
    )

    def fitted_on_training(make: Any) -> Any:
        return make().fit(training["text"], training["target"])

    def check(*models: Any) -> None:
        ours, theirs = (model.score(test["text"], test["target"]) for model in models)
        assert ours > theirs - 0.005

    return Race(
        partial(fitted_on_training, po.AutoBayes),
        {"TF-IDF SVM": partial(fitted_on_training, text_svm)},
        check,
        runs=1,
    )


def learn_and_predict_text() -> Figure:
    texts, y = inputs.messages(22_000, 200_000)
    texts = [f"{text} topic{row % 50 + 25 * y[row]}" for row, text in enumerate(texts)]
    model = po.AutoBayes().fit(texts[:20_000], y[:20_000])
    times = []
    for row in range(20_000, 22_000):
        start = time.perf_counter()
        model.predict([texts[row]])
        model.partial_fit([texts[row]], y[row : row + 1])
        times.append(time.perf_counter() - start)
    return Figure(1000 * float(np.mean(times[100:])), "ms")  # the first few load kernels


def cases() -> Iterator[Case]:
    for name, load, target in (
        ("27 real tables", many_tables, 2),
        ("mixed frame, 500k x 20", partial(one_frame, 500_000), 3),
        ("1M x 50, 2 classes", partial(one_table, 1_000_000, 50, 2), 3),
        ("1M x 50, 5 classes", partial(one_table, 1_000_000, 50, 5), 3),
    ):
        yield Case(f"AutoBayes, {name}: fit", partial(fit, load), target, large=False)
        yield Case(f"AutoBayes, {name}: predict_proba", partial(predict, load), 3, large=False)
    if "POSTERIORI_REFERENCE_DATA" in os.environ:
        for name, part, target in ("17 classic tables", "tables", 2), ("13 large tables", "large/tables", 1):
            yield Case(
                f"AutoBayes, {name}: fit", partial(fit, partial(reference_tables, part)), target, large=False
            )
        for name, row_count in ("one row", 1), ("10,000 rows", 10_000):
            yield Case(
                f"AutoBayes, 13 large tables: {name}",
                partial(predict_against_tuned, row_count),
                2,
                large=False,
            )
        for corpus in "banking77", "language_id":
            yield Case(f"AutoBayes, {corpus}: fit", partial(fit_against_svm, corpus), 5, large=False)
    yield Case("AutoBayes, text: predict and learn one message", learn_and_predict_text, 1)
    yield Case("Working memory of AutoBayes, 1M x 50", memory, 1000)


if __name__ == "__main__":
    main("auto", cases())
