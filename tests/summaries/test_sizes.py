"""A model that would be too large is refused before it is allocated, with its size."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

import posteriori as po
from posteriori.runtime import limits

ROWS = np.arange(60_000)


def refusal(model, X, y):
    """The message, once it is known that little memory was taken."""
    tracemalloc.start()
    try:
        with pytest.raises(po.LimitError) as caught:
            model.fit(X, y)
        assert tracemalloc.get_traced_memory()[1] < 300e6
    finally:
        tracemalloc.stop()
    return str(caught.value)


def test_categories_times_classes():
    table = pd.DataFrame({"shop": pd.Categorical(ROWS % 30_000)})
    message = refusal(po.NaiveBayes(n_jobs=1), table, ROWS % 5000)
    assert "30,000 categories in each of 5,000 classes would take 1.2 GB" in message
    assert "'shop'" in message


def test_words_times_classes():
    texts = [" ".join(f"w{row}x{word}" for word in range(6)) for row in range(5000)]
    message = refusal(po.NaiveBayes(n_jobs=1), texts, ROWS[:5000])
    assert "words of column 'text' in 5,000 classes would take 1." in message


def test_indicators_of_lda():
    table = pd.DataFrame({"x": ROWS % 7, "zip": pd.Categorical(ROWS % 10_000)})
    message = refusal(po.LinearDiscriminantAnalysis(n_jobs=1), table, ROWS % 3)
    assert "10,001 dimensions would take 0.8 GB" in message
    assert "'zip' has 10,000 categories" in message


def test_a_sketch_of_many_columns(monkeypatch):
    monkeypatch.setattr(limits, "SUMMARY_BYTES", 10**7)
    X = np.random.default_rng(0).normal(size=(200, 4000))
    assert "values of 4,000 columns" in refusal(po.NaiveBayes(numeric=po.Histogram()), X, ROWS[:200] % 2)


def test_an_update_that_would_be_too_large_changes_nothing(monkeypatch):
    model = po.CategoricalNB().fit(ROWS[:2000, None] % 1000, ROWS[:2000] % 2)
    monkeypatch.setattr(limits, "SUMMARY_BYTES", 10**5)
    with pytest.raises(po.LimitError, match="in each of 50 classes"):
        model.partial_fit(np.zeros((50, 1), int), ROWS[:50])
    assert model.class_count_.tolist() == [1000, 1000]
