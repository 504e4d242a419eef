"""The command line against a pandas and scikit-learn script, whole process against whole process.

It also measures how time and memory grow from 3M to 30M rows. The files take about 3 GB. They are made in a
temporary folder, or kept for the next run in the folder that POSTERIORI_BENCHMARK_FILES names.
"""

import os
import subprocess
import sys
import tempfile
import time
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow import csv, parquet
from timing import Case, Figure, Race, main

_SCRATCH = tempfile.TemporaryDirectory()
FOLDER = Path(os.environ.get("POSTERIORI_BENCHMARK_FILES", _SCRATCH.name))
PEER = "pandas and scikit-learn"
CLASSES = pa.array(["current", "late", "default"])
ROWS_AT_A_TIME = 250_000


class Shape(NamedTuple):
    rows: int
    numbers: int = 10
    strings: int = 5
    suffix: str = "csv"


SIZES = {"300 rows": Shape(300), "100 MB": Shape(1_000_000), "1 GB": Shape(10_000_000)}
FEW_ROWS, MANY_ROWS = 3_000_000, 30_000_000


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def some_rows(random: np.random.Generator, count: int, shape: Shape) -> pa.Table:
    """Numbers and strings that depend a little on the class. One cell in a hundred is missing."""
    labels = random.choice(3, count, p=[0.6, 0.3, 0.1])
    columns = {}
    for at in range(shape.numbers):
        values = random.normal(5 + labels * (at % 3) / 2) * 10 ** (at % 3)
        columns[f"number_{at}"] = pa.array(values.round(3 - at % 3), mask=random.random(count) < 0.01)
    for at in range(shape.strings):
        levels = pa.array([f"kind{level}" for level in range(3 + 10 * at)])
        codes = np.minimum(random.integers(len(levels), size=count) + labels, len(levels) - 1)
        columns[f"string_{at}"] = levels.take(pa.array(codes, mask=random.random(count) < 0.01))
    return pa.table(columns | {"status": CLASSES.take(labels)})


def file_of(shape: Shape) -> Path:
    path = FOLDER / "{}-{}-{}.{}".format(*shape)
    if path.exists():
        return path
    random, unfinished = np.random.default_rng(0), path.with_suffix(".part")
    as_csv = partial(csv.CSVWriter, write_options=csv.WriteOptions(quoting_style="none"))
    writer = as_csv if shape.suffix == "csv" else parquet.ParquetWriter
    with writer(unfinished, some_rows(random, 1, shape).schema) as file:
        for start in range(0, shape.rows, ROWS_AT_A_TIME):
            file.write_table(some_rows(random, min(ROWS_AT_A_TIME, shape.rows - start), shape))
    return unfinished.rename(path)


def cost_of(*arguments: object) -> Cost:
    """The wall time and the peak resident memory of one Python process."""
    start = time.perf_counter()
    command = [sys.executable, *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        messages = process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{command} failed: {messages}")
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return Cost(time.perf_counter() - start, megabytes)


def ours(command: str, data: Path, model: str = "naive") -> Cost:
    saved = data.with_suffix(f".{model}.bayes")
    if command != "fit" and not saved.exists():
        ours("fit", data, model)
    arguments = {
        "fit": [data, "--target", "status", "--model", model, "-o", saved],
        "predict": [saved, data, "-o", FOLDER / f"ours{data.suffix}"],
        "evaluate": [saved, data],
    }
    return cost_of("-m", "posteriori", command, *arguments[command])


def theirs(command: str, data: Path) -> Cost:
    saved = data.with_suffix(".pickle")
    if command != "fit" and not saved.exists():
        theirs("fit", data)
    arguments = {"fit": [data, "status", saved], "predict": [saved, data, FOLDER / "theirs.csv"]}
    return cost_of(Path(__file__).with_name("processes_peer.py"), command, *arguments[command])


def check_predictions(*_: Cost) -> None:
    """The script imputes missing values where we leave them out, so a few rows differ."""
    mine, others = (
        csv.open_csv(FOLDER / name).read_next_batch()[:1000] for name in ("ours.csv", "theirs.csv")
    )
    assert mine.schema == others.schema
    assert np.mean(np.equal(mine["prediction"].to_pylist(), others["prediction"].to_pylist())) > 0.98


# The costs of the latest run of each side, so that a race and its memory come from the same runs.
_latest: dict[tuple[object, str, str], Cost] = {}


def run(side: object, command: str, size: str) -> Cost:
    _latest[side, command, size] = side(command, file_of(SIZES[size]))
    return _latest[side, command, size]


def race(command: str, size: str) -> Race:
    file_of(SIZES[size])
    ours(command, file_of(SIZES["300 rows"]))  # so that nothing is left to compile
    return Race(
        ours=partial(run, ours, command, size),
        peers={PEER: partial(run, theirs, command, size)},
        check=check_predictions if command == "predict" else lambda *_: None,
        runs=1 if size == "1 GB" else 5,
    )


def memory_share(command: str, size: str) -> Figure:
    mine, others = (_latest.get((side, command, size)) or run(side, command, size) for side in (ours, theirs))
    return Figure(mine.megabytes / others.megabytes, "of the script's peak memory")


@cache
def streamed(command: str, model: str, suffix: str, rows: int) -> Cost:
    return ours(command, file_of(Shape(rows, numbers=3, strings=2, suffix=suffix)), model)


def growth_cases(command: str, model: str, suffix: str) -> list[Case]:
    cost, name = partial(streamed, command, model, suffix), f"{command} --model {model}, {suffix}"
    return [
        Case(f"{name}, 3M rows: memory", lambda: Figure(cost(FEW_ROWS).megabytes, "MB"), 1000),
        Case(f"{name}, 30M rows: memory", lambda: Figure(cost(MANY_ROWS).megabytes, "MB"), 1000),
        Case(f"{name}, 3M rows: time", lambda: Figure(cost(FEW_ROWS).seconds, "s")),
        Case(f"{name}, 30M rows: time", lambda: Figure(cost(MANY_ROWS).seconds, "s")),
    ]


def cases() -> list[Case]:
    found = []
    for command in ("fit", "predict"):
        for size, target in (("300 rows", 0.67), ("100 MB", None), ("1 GB", 5)):
            name = f"Command line, mixed CSV of {size}: {command}"
            found.append(Case(name, partial(race, command, size), target, large=False))
        found.append(Case(f"{name}, memory", partial(memory_share, command, "1 GB"), 0.2))
    for command in ("fit", "predict", "evaluate"):
        found += growth_cases(command, "naive", "csv") + growth_cases(command, "auto", "parquet")
    return found


if __name__ == "__main__":
    main("processes", cases())
