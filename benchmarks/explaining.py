"""What explanations and the report cost. Run ``python benchmarks/explaining.py``."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import inputs
import numpy as np
from timing import Case, Figure, best_time, main, timed

import posteriori as po

ROWS = 100_000
Model = Callable[[], Any]


def explaining(model: Model, data: inputs.Data) -> Figure:
    """The time to explain, over its bound: three predictions, and filling fresh memory as large as the result."""
    X, y = data()
    fitted = model().fit(X, y)
    predicting, proba = best_time(lambda: fitted.predict_proba(X), warm_up=True)
    seconds, explanation = best_time(lambda: fitted.explain(X), warm_up=True)
    np.testing.assert_allclose(explanation.proba, proba, atol=1e-9)
    allocating, _ = best_time(lambda: np.ones(explanation.nbytes // 8))
    return Figure(seconds / (3 * predicting + allocating), "of 3 x predicting + allocating the result")


def one_row(model: Model, data: inputs.Data) -> Figure:
    """A frame's row is given as a dict, as a service would have it."""
    X, y = data()
    fitted = model().fit(X, y)
    row = X.iloc[0].to_dict() if hasattr(X, "iloc") else X[:1]
    seconds, _ = best_time(lambda: [fitted.explain(row).reasons() for _ in range(1000)], warm_up=True)
    return Figure(seconds, "ms for a row and its reasons")


def watching(model: Model, data: inputs.Data) -> Figure:
    X, y = data()
    fitted = model().fit(X, y)
    predicting, _ = best_time(lambda: fitted.predict_proba(X), warm_up=True)
    seconds, _ = best_time(lambda: fitted.drift(X), warm_up=True)
    return Figure(seconds / predicting, "times predicting")


def reporting(model: Model, data: inputs.Data) -> Figure:
    X, y = data()
    fitted = model().fit(X, y)
    with TemporaryDirectory() as folder:
        return Figure(timed(lambda: fitted.report(Path(folder, "report.html"), X, y=y))[0], "seconds")


numbers = partial(inputs.numbers, ROWS, 20, 3)
mixed = partial(inputs.mixed_frame, ROWS)
messages = partial(inputs.messages, ROWS, 20_000)
counts = partial(inputs.word_counts, ROWS, 20_000, 3)
EXPLAINED: dict[str, tuple[Model, inputs.Data]] = {
    "Gaussian, 20 columns": (po.NaiveBayes, numbers),
    "robust, 20 columns": (lambda: po.NaiveBayes(numeric=po.RobustGaussian()), numbers),
    "kernel, 20 columns": (lambda: po.NaiveBayes(numeric=po.KernelDensity()), numbers),
    "capped Gaussian, 20 columns": (lambda: po.NaiveBayes(max_evidence=2), numbers),
    "LDA, 20 columns": (po.LinearDiscriminantAnalysis, numbers),
    "QDA, 20 columns": (po.QuadraticDiscriminantAnalysis, numbers),
    "AutoBayes, 20 columns": (po.AutoBayes, numbers),
    "Gaussian, 20 columns, 10 classes": (po.NaiveBayes, partial(inputs.numbers, ROWS, 20, 10)),
    "categorical, 20 columns": (po.CategoricalNB, partial(inputs.codes, ROWS, 20, 3)),
    "NaiveBayes, mixed frame": (po.NaiveBayes, mixed),
    "AutoBayes, mixed frame": (po.AutoBayes, mixed),
    "multinomial, sparse": (po.MultinomialNB, counts),
    "NaiveBayes, text": (po.NaiveBayes, messages),
    "AutoBayes, text": (po.AutoBayes, messages),
}
REPORTED: dict[str, tuple[Model, inputs.Data]] = {
    "NaiveBayes, mixed frame": (po.NaiveBayes, mixed),
    "AutoBayes, mixed frame": (po.AutoBayes, mixed),
    "AutoBayes, numbers": (po.AutoBayes, numbers),
}

if __name__ == "__main__":
    main(
        "explaining",
        [
            *(
                Case(f"explain 100k rows: {name}", partial(explaining, *own), 1)
                for name, own in EXPLAINED.items()
            ),
            *(
                Case(f"explain one row: {name}", partial(one_row, *EXPLAINED[name]), 0.15)
                for name in (
                    "Gaussian, 20 columns",
                    "NaiveBayes, mixed frame",
                    "AutoBayes, mixed frame",
                    "NaiveBayes, text",
                )
            ),
            Case("drift, 100k rows: NaiveBayes, mixed frame", partial(watching, po.NaiveBayes, mixed), 10),
            *(
                Case(f"report, 100k x 20: {name}", partial(reporting, *own), 5)
                for name, own in REPORTED.items()
            ),
        ],
    )
