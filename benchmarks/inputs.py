"""Seeded synthetic data for the benchmarks. The latest of each sort is kept, since cases in a row share it."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

Data = Callable[[], tuple[Any, Any]]  # makes rows and their labels
LATIN = "abcdefghijklmnopqrst"
_latest = lru_cache(maxsize=1)


def _labels(rows: int, classes: int) -> tuple[np.random.Generator, np.ndarray]:
    random = np.random.default_rng(0)
    return random, random.permutation(np.arange(rows) % classes)


@_latest
def numbers(rows: int, columns: int, classes: int, missing: float = 0) -> tuple[np.ndarray, np.ndarray]:
    """Normal columns whose means depend a little on the class."""
    random, y = _labels(rows, classes)
    X = random.standard_normal((rows, columns))
    X += random.normal(0, columns**-0.5, (classes, columns))[y]
    if missing:
        X[random.random(X.shape, np.float32) < missing] = np.nan
    return X, y


@_latest
def codes(rows: int, columns: int, classes: int, levels: int = 10) -> tuple[np.ndarray, np.ndarray]:
    """Categories as whole numbers from 0, all of which occur."""
    random, y = _labels(rows, classes)
    X = random.integers(0, levels, (rows, columns))
    X[:, ::3] = np.minimum(X[:, ::3] + y[:, None] % 3, levels - 1)
    X[:levels] = np.arange(levels)[:, None]
    return X, y


@_latest
def word_counts(
    rows: int, words: int, classes: int, length: int = 80, *, zipf: bool = True
) -> tuple[sparse.csr_array, np.ndarray]:
    """Documents of ``length`` words, whose frequencies follow Zipf's law or are all the same."""
    random, y = _labels(rows, classes)
    draws = random.random((rows, length), np.float32)
    ranks = (words**draws - 1 if zipf else words * draws).astype(np.int32)
    ranks[:, :4] += y[:, None].astype(np.int32)
    columns = np.sort(random.permutation(words).astype(np.int32)[ranks % words], axis=1)
    starts = np.arange(rows + 1, dtype=np.int32) * length
    X = sparse.csr_array((np.ones(columns.size), columns.ravel(), starts), shape=(rows, words))
    X.sum_duplicates()
    return X, y


@_latest
def mixed_frame(
    rows: int,
    numeric: int = 10,
    strings: int = 10,
    levels: int = 20,
    missing: float = 0.05,
    word: str = "level",
) -> tuple[pd.DataFrame, np.ndarray]:
    """Columns of numbers (``x0``, ...) and of strings (``s0``, ...), all with missing values, in three classes."""
    random, y = _labels(rows, 3)
    names = pd.array([f"{word}-{level}" for level in range(levels)], "str")
    columns = {}
    for at in range(numeric):
        columns[f"x{at}"] = np.where(random.random(rows) < missing, np.nan, random.normal(y / 2))
    for at in range(strings):
        chosen = np.minimum(random.integers(0, levels, rows) + y, levels - 1)
        columns[f"s{at}"] = names.take(np.where(random.random(rows) < missing, -1, chosen), allow_fill=True)
    return pd.DataFrame(columns), y


@_latest
def messages(rows: int, words: int, length: int = 30, alphabet: str = LATIN) -> tuple[list[str], np.ndarray]:
    """Texts in two classes, with words drawn by Zipf's law."""
    random, y = _labels(rows, 2)
    letters = random.choice(list(alphabet), (words, 9)).tolist()
    spellings = np.array(["".join(own[: 4 + word % 6]) for word, own in enumerate(letters)], object)
    ranks = (words ** random.random((rows, length)) - 1).astype(int)
    ranks[:, :4] += y[:, None]
    return [" ".join(row) for row in spellings[ranks % words].tolist()], y
