"""Every shape of evidence in the package is scored, explained, drawn, watched, saved and exported."""

import importlib
import pkgutil
from functools import cache

import numpy as np
import pandas as pd
import pytest
from databases import DuckDB
from exports import OnnxRuntime, assert_agrees
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax

import posteriori as po
import posteriori.evidence
from posteriori.evidence.shape import Evidence


def make_table(rows, seed):
    """The class depends on each column alone, on all of them along a line, and on three of them together."""
    random = np.random.default_rng(seed)
    numbers = random.normal(size=(rows, 4)) + random.normal(size=(rows, 1))
    table = pd.DataFrame(numbers, columns=["a", "b", "c", "d"])
    table["count"] = random.poisson(2, rows).astype(float)
    rule = (table.a > 0.5) & (table.b < 0.5) & (table["count"] > 1)
    log_odds = table.a + 2 * (table.c - table.d) + 0.3 * (table["count"] - 2) - 6 * rule
    return table.assign(label=np.where(random.logistic(log_odds) > 0, "yes", "no"))


TABLE, NEW = make_table(6000, 0), make_table(300, 1)
NEW.loc[::7, "a"] = np.nan
MODELS = {
    "Quadratic": po.NaiveBayes,
    "Curve": lambda: po.NaiveBayes(numeric=po.KernelDensity()),
    "Lookup": lambda: po.NaiveBayes(numeric=po.Histogram()),
    "Linear": lambda: po.NaiveBayes(columns={"count": po.Poisson()}),
    "QuadraticForm": po.QuadraticDiscriminantAnalysis,
    "DensityMargins": po.AutoBayes,
    "TreeEvidence": po.AutoBayes,
}


def every_shape():
    for module in pkgutil.walk_packages(posteriori.evidence.__path__, "posteriori.evidence."):
        importlib.import_module(module.name)
    found, waiting = [], [Evidence]
    while waiting:
        children = [
            child for child in waiting.pop().__subclasses__() if child.__module__.startswith("posteriori.")
        ]
        found += children
        waiting += children
    return found


@cache
def fitted(make_model):
    return make_model().fit(TABLE, "label")


@pytest.fixture(params=every_shape(), ids=lambda shape: shape.__name__)
def example(request):
    """A model that has the shape, the shape itself, and the new rows as it reads them."""
    assert request.param.__name__ in MODELS, "A new shape needs a model here that has it."
    model = fitted(MODELS[request.param.__name__])
    shapes = [shape for shape in model.fitted_model_.scorer.evidence if type(shape) is request.param]
    assert shapes, "The model no longer has this shape."
    return model, shapes[0], model.fitted_model_.open(NEW)


def test_its_terms_add_up_to_its_scores_with_or_without_a_cap(example):
    _, shape, rows = example
    terms = shape.split(rows)
    plain, with_cap = np.zeros((2, len(NEW), 2))
    shape.add_to(rows, plain)
    shape.add_capped(rows, with_cap, 0.1)
    assert terms.shape == (len(NEW), len(shape.terms), 2)
    assert np.ptp(np.diff(plain)) > 0.01
    assert_allclose(np.diff(terms.sum(axis=1)), np.diff(plain), atol=1e-9)
    assert_allclose(np.diff(with_cap)[:, 0], np.diff(terms).clip(-0.1, 0.1).sum(axis=(1, 2)), atol=1e-9)
    assert shape.ruling_out(rows.slice(0, 1)) == []


def test_it_is_explained(example):
    model, shape, _ = example
    why = model.explain(NEW).by_column()
    assert_allclose(
        softmax(why.baseline + why.values.sum(axis=1), axis=1), model.predict_proba(NEW), atol=1e-9
    )
    importance = shape.importance(np.array([0.5, 0.5]))
    assert importance.shape == (len(shape.terms),)
    assert importance.min() >= 0 < importance.max()


def test_it_is_drawn(example):
    model, shape, _ = example
    assert all(shape.marginal(name, None).has_values for name in shape.columns)
    complete = model.fitted_model_.open(NEW.dropna())
    assert_allclose(
        np.diff(shape.split_given(complete, shape.columns).sum(axis=1)),
        np.diff(shape.split(complete).sum(axis=1)),
        atol=1e-9,
    )
    for kind in ("pdf", "posterior"):
        curve = model.plot(kind, features=shape.columns[0]).axes[0].lines[0]
        assert np.ptp(curve.get_ydata()) > 0.01


def test_its_columns_are_watched_for_drift(example):
    model, shape, _ = example
    found = model.drift(NEW.assign(**{name: NEW[name] + 3 for name in shape.columns}))
    assert found.drifted[list(shape.columns)].all()


def test_it_is_saved(example, tmp_path):
    model, _, _ = example
    model.save(tmp_path / "model.bayes")
    assert_array_equal(po.load(tmp_path / "model.bayes").predict_proba(NEW), model.predict_proba(NEW))


@pytest.mark.parametrize("target", [DuckDB, OnnxRuntime])
def test_it_is_exported(example, target):
    model, _, _ = example
    assert_agrees(target(), model, NEW[:40].drop(columns="label"))
