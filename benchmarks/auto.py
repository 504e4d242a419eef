"""AutoBayes against LightGBM, both with default settings and all the cores."""

import tracemalloc
from collections.abc import Iterator
from functools import cache, partial
from typing import Any

import inputs
from lightgbm import LGBMClassifier
from sklearn.metrics import log_loss
from tables import for_lightgbm, real_tables
from timing import Case, Figure, Race, main

import posteriori as po

Tables = list[tuple[Any, Any]]


@cache
def many_tables() -> Tables:
    return [(for_lightgbm(table), y) for _, table, y in real_tables()]


def one_table(*shape: int) -> Tables:
    return [inputs.numbers(*shape)]


def one_frame(rows: int) -> Tables:
    frame, y = inputs.mixed_frame(rows)
    return [(for_lightgbm(frame), y)]


def fitted(make: Any, tables: Tables) -> list[Any]:
    return [make().fit(X, y) for X, y in tables]


def probabilities(models: list[Any], tables: Tables) -> list[Any]:
    return [model.predict_proba(X) for model, (X, _) in zip(models, tables, strict=True)]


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

    def check(left: list[Any], right: list[Any]) -> None:
        assert [own.shape for own in left] == [own.shape for own in right]

    return Race(
        partial(probabilities, ours, tables),
        {"LightGBM": partial(probabilities, theirs, tables)},
        check,
        runs=3,
    )


def memory() -> Figure:
    X, y = inputs.numbers(1_000_000, 50, 5)
    tracemalloc.start()
    po.AutoBayes().fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return Figure(peak / 1e6, "MB")


def cases() -> Iterator[Case]:
    for name, load, target in (
        ("27 real tables", many_tables, 2),
        ("mixed frame, 500k x 20", partial(one_frame, 500_000), 3),
        ("1M x 50, 2 classes", partial(one_table, 1_000_000, 50, 2), 3),
        ("1M x 50, 5 classes", partial(one_table, 1_000_000, 50, 5), 3),
    ):
        yield Case(f"AutoBayes, {name}: fit", partial(fit, load), target, large=False)
        yield Case(f"AutoBayes, {name}: predict_proba", partial(predict, load), 3, large=False)
    yield Case("Working memory of AutoBayes, 1M x 50", memory, 1000)


if __name__ == "__main__":
    main("auto", cases())
