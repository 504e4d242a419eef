"""Where people wait: first runs, start-up, columns of Python objects, one explanation, saving and loading."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import inputs
import joblib
import numpy as np
import pandas as pd
from engine import fit_mixed, predict_mixed
from pipelines import PIPELINE
from processes import FOLDER, Shape, file_of
from sklearn import naive_bayes
from timing import Case, Figure, Race, best_time, main, timed

import posteriori as po

PEER_SCRIPT = Path(__file__).with_name("processes_peer.py")
FOUR_ROWS = (
    "import {} as library; library.GaussianNB().fit([[1], [2], [8], [9]], list('aabb')).predict([[3]])"
)
OF_THE_PEER = "times the peer's time"


def seconds_of(*arguments: object, is_first_run: bool = False) -> float:
    """The best of three runs of a Python process. A first run has no compiled kernels to load."""

    def run() -> float:
        with tempfile.TemporaryDirectory() as folder:
            environment = os.environ | ({"NUMBA_CACHE_DIR": folder} if is_first_run else {})
            command = [sys.executable, *map(str, arguments)]
            return timed(
                partial(subprocess.run, command, cwd=folder, env=environment, capture_output=True, check=True)
            )[0]

    return min(run() for _ in range(3))


def command_line(command: str, is_first_run: bool, model: str = "auto") -> Figure:
    data, ours, theirs = file_of(Shape(900)), FOLDER / f"{model}.bayes", FOLDER / "model.pickle"
    our_arguments = {
        "fit": [data, "-t", "status", "--model", model, "-o", ours],
        "predict": [ours, data, "-o", "out.csv"],
    }
    their_arguments = {"fit": [data, "status", theirs], "predict": [theirs, data, "out.csv"]}
    if command == "predict":
        seconds_of("-m", "posteriori", "fit", *our_arguments["fit"])
        seconds_of(PEER_SCRIPT, "fit", *their_arguments["fit"])
    our_time = seconds_of("-m", "posteriori", command, *our_arguments[command], is_first_run=is_first_run)
    return Figure(our_time / seconds_of(PEER_SCRIPT, command, *their_arguments[command]), OF_THE_PEER)


def first_gaussian() -> Figure:
    ours = seconds_of("-c", FOUR_ROWS.format("posteriori"), is_first_run=True)
    return Figure(ours / seconds_of("-c", FOUR_ROWS.format("sklearn.naive_bayes")), OF_THE_PEER)


def first_demo() -> Figure:
    return Figure(seconds_of("-m", "posteriori", "demo", is_first_run=True), "s")


def frame_of_objects() -> tuple[pd.DataFrame, np.ndarray]:
    frame, y = inputs.mixed_frame(420_000, 9, 10)
    return frame.astype({name: object for name in frame if name.startswith("s")}), y


def date_objects() -> Figure:
    frame, y = inputs.mixed_frame(420_000, 9, 10)
    days = pd.Series(pd.to_datetime(np.random.default_rng(0).integers(18_000, 20_000, len(y)), unit="D"))
    typed, objects = (
        best_time(partial(po.NaiveBayes().fit, frame.assign(day=column), y), warm_up=True)[0]
        for column in (days, days.dt.date)
    )
    return Figure(objects / typed, "times as long as with datetime64")


def one_explanation(model: str) -> Figure:
    frame, y = inputs.mixed_frame(5000)
    fitted, row = getattr(po, model)().fit(frame, y), frame.iloc[0].to_dict()
    return Figure(1000 * best_time(lambda: fitted.explain(row).reasons(), warm_up=True)[0], "ms")


def storage(call: str, model: str, data: inputs.Data) -> Race:
    """joblib's file is flushed to disk too, as ours always is."""
    X, y = data()
    ours, theirs = getattr(po, model)().fit(X, y), getattr(naive_bayes, model)().fit(X, y)
    our_path, their_path = FOLDER / "stored.bayes", FOLDER / "stored.joblib"

    def dump() -> None:
        with their_path.open("wb") as file:
            joblib.dump(theirs, file)
            file.flush()
            os.fsync(file.fileno())

    def check(*_: Any) -> None:
        np.testing.assert_allclose(
            po.load(our_path).predict_proba(X[:9]), joblib.load(their_path).predict_proba(X[:9]), atol=1e-9
        )

    ours.save(our_path)
    dump()
    if call == "save":
        return Race(partial(ours.save, our_path), {"joblib": dump}, check)
    return Race(partial(po.load, our_path), {"joblib": partial(joblib.load, their_path)}, check)


def cases() -> Iterator[Case]:
    yield Case("First `posteriori fit` ever, 900 rows", partial(command_line, "fit", True), 3)
    yield Case(
        "First `posteriori fit --model naive` ever, 900 rows", partial(command_line, "fit", True, "naive"), 3
    )
    yield Case("First GaussianNB fit and prediction ever, 4 rows", first_gaussian, 1.5)
    yield Case("First `posteriori demo` ever", first_demo, 15)
    yield Case("Later `posteriori fit`, 900 rows", partial(command_line, "fit", False), 1.5)
    yield Case("Later `posteriori predict`, 900 rows", partial(command_line, "predict", False), 0.7)
    for call, race in (("fit", fit_mixed), ("predict_proba", predict_mixed)):
        name = f"NaiveBayes, 420k x 19 with strings as objects: {call}"
        yield Case(name, partial(race, frame_of_objects, PIPELINE), 15, large=False)
    yield Case("NaiveBayes, 420k x 20 with a column of date objects: fit", date_objects, 1.3)
    for model in ("NaiveBayes", "AutoBayes"):
        yield Case(f"{model}, one dict of 20: explain with reasons", partial(one_explanation, model), 0.15)
    stored = {
        ("GaussianNB", "24 columns"): partial(inputs.numbers, 1000, 24, 3),
        ("MultinomialNB", "50k words"): partial(inputs.word_counts, 20_000, 50_000, 4, 50),
    }
    for (model, shape), data in stored.items():
        for call in ("save", "load"):
            yield Case(f"{model}, {shape}: {call}", partial(storage, call, model, data), 1, large=False)


if __name__ == "__main__":
    main("waiting", cases())
