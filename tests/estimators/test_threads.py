"""Updates from several threads are all kept, and a prediction sees one state of the model."""

import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import naive_bayes

import posteriori as po

RANDOM = np.random.default_rng(0)
Y = np.arange(400) % 2
X = RANDOM.normal(Y[:, None], size=(400, 3))


@pytest.fixture(autouse=True)
def frequent_switches():
    before = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(before)


@pytest.mark.parametrize("sizes", [[1], [20], [1, 20, 2]])
def test_no_update_is_lost(sizes):
    cuts = np.cumsum(np.resize(sizes, 400))
    batches = np.split(np.arange(400), cuts[cuts < 400])
    model = po.GaussianNB()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda rows: model.partial_fit(X[rows], Y[rows]), batches))
    expected = naive_bayes.GaussianNB().fit(X, Y)
    assert_allclose(model.class_count_, expected.class_count_)
    assert_allclose(model.predict_proba(X), expected.predict_proba(X), atol=1e-9)


def test_a_prediction_sees_the_model_before_or_after_an_update():
    """Each update brings a class, so the width of a prediction says which state made it."""
    batches = [RANDOM.normal(label, size=(20, 3)) for label in range(2, 30)]
    model, reference = po.GaussianNB().fit(X, Y), naive_bayes.GaussianNB()
    expected = {}
    for count in range(len(batches) + 1):
        labels = np.concatenate([Y, np.repeat(np.arange(2, 2 + count), 20)])
        expected[2 + count] = reference.fit(np.vstack([X, *batches[:count]]), labels).predict_proba(X)

    def update():
        for label, rows in enumerate(batches, 2):
            model.partial_fit(rows, [label] * 20)

    with ThreadPoolExecutor(1) as pool:
        updating = pool.submit(update)
        while not updating.done():
            proba = model.predict_proba(X)
            assert_allclose(proba, expected[proba.shape[1]], atol=1e-6)
        updating.result()
    assert len(model.classes_) == 30
