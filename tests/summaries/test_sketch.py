"""The value sketch: exact up to its cap, close past it, and the same however the rows arrive."""

from functools import reduce

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from posteriori.data.labels import LabelledBatch
from posteriori.data.sources.matrix import Matrix
from posteriori.families.smooth import quantiles
from posteriori.summaries.sketch import Sketch, cap_for

CAP = cap_for(2)
SHAPES = {
    "normal": lambda random, rows: random.normal(size=rows),
    "log-normal": lambda random, rows: random.lognormal(0, 2, rows),
    "offset": lambda random, rows: 1e9 + random.normal(size=rows),
    "wild": lambda random, rows: np.append(random.normal(size=rows - 1), 1e12),
}
finite = st.floats(-1e100, 1e100)


def sketch_of(values, labels=None, weights=None):
    values = np.array(values, float).reshape(len(values), -1)
    labels = np.zeros(len(values), np.int32) if labels is None else np.int32(labels)
    weights = np.ones(len(values)) if weights is None else np.array(weights, float)
    rows = LabelledBatch(Matrix(values), np.arange(2), labels, weights, np.bincount(labels, weights, 2))
    return Sketch.of(rows, range(values.shape[1]))


@given(st.lists(st.tuples(finite | st.just(np.nan), st.integers(0, 1), st.integers(0, 3)), min_size=1))
def test_it_holds_each_distinct_value_with_its_weight(rows):
    values, labels, weights = map(np.array, zip(*rows, strict=True))
    sketch, distinct = (
        sketch_of(values, labels, weights),
        np.unique(values[(weights > 0) & ~np.isnan(values)]),
    )
    assert_array_equal(sketch.values, distinct)
    for label in 0, 1:
        assert_array_equal(
            sketch.weights[label], (distinct[:, None] == values) @ (weights * (labels == label))
        )


@given(st.lists(st.tuples(st.floats(-1e6, 1e6), st.integers(1, 4)), min_size=1))
def test_quantiles_equal_numpys_on_repeated_rows(rows):
    values, weights = zip(*rows, strict=True)
    levels = np.linspace(0, 1, 11)
    found = quantiles(sketch_of(values, weights=weights), levels)[0, 0]
    assert_allclose(found, np.quantile(np.repeat(values, weights), levels), atol=1e-6)


def test_it_is_exact_right_up_to_the_cap():
    values = np.random.default_rng(0).normal(size=CAP + 1)
    assert_array_equal(sketch_of(np.tile(values[:CAP], 3)).values, np.sort(values[:CAP]))
    assert len(sketch_of(values).values) <= CAP


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("pieces", [1, 3, 40])
def test_past_the_cap_neither_order_nor_chunks_matter(shape, pieces):
    random = np.random.default_rng(pieces)
    values, labels, weights = (
        SHAPES[shape](random, 40_000),
        *random.integers([[0], [1]], [[2], [4]], (2, 40_000)),
    )
    whole = sketch_of(values, labels, weights)
    assert CAP / 2 <= len(whole.values) <= CAP
    for order in random.permutation(len(values)), values.argsort():
        parts = [sketch_of(values[at], labels[at], weights[at]) for at in np.array_split(order, pieces)]
        merged = reduce(Sketch.merge, parts)
        assert_array_equal(merged.keys, whole.keys)
        assert_array_equal(merged.weights, whole.weights)
        assert_allclose(merged.values, whole.values, 1e-13)


@pytest.mark.parametrize("shape", SHAPES)
def test_ranks_and_the_mean_survive_the_cap(shape):
    values = np.sort(SHAPES[shape](np.random.default_rng(0), 400_000))
    sketch = sketch_of(values)
    weights = sketch.weights[0]
    middle_ranks = weights.cumsum() - weights / 2
    assert np.abs(np.searchsorted(values, sketch.values) - middle_ranks).max() / len(values) < 1e-4
    assert np.average(sketch.values, weights=weights) == pytest.approx(values.mean(), rel=1e-9)


def test_each_column_is_coarsened_by_itself():
    random = np.random.default_rng(0)
    table = np.column_stack([random.normal(size=(20_000, 9)), random.normal(size=20_000).round(2)])
    for column, (values, _) in zip(table.T, sketch_of(table), strict=True):
        assert_array_equal(values, sketch_of(column).values)
    assert_array_equal(values, np.unique(table[:, -1]))
