"""The base of all families: what a user's own gets from it."""

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal
from samples import FAMILIES
from scipy.special import softmax

import posteriori as po
from posteriori import families
from posteriori.evidence.quadratic import Quadratic
from posteriori.summaries.moments import Moments

X, Y = {"x": [0.0, 2.0, 9.0, 11.0]}, list("aabb")


class UnitGaussian(po.Family):
    """The example of the architecture page."""

    def summarise(self, rows, block):
        return Moments.of(rows, block.columns)

    def estimate(self, summary, classes):
        mean = summary.mean.T.copy()
        return Quadratic(summary.columns, mean, np.ones_like(mean))


def test_the_contract_covers_every_built_in_family():
    assert set(families.FAMILIES.values()) <= {type(family) for family, _ in FAMILIES.values()}


def test_a_family_with_its_own_summary_is_shown_explained_and_saved(tmp_path):
    model = po.NaiveBayes(numeric=UnitGaussian()).fit(X, Y)
    expected = softmax([[-((5 - 1) ** 2) / 2, -((5 - 10) ** 2) / 2]], axis=1)
    assert_allclose(model.predict_proba({"x": 5}), expected)
    assert "1 column" in model.summary()
    assert dict(model.tables_) == {}
    why = model.explain({"x": 5})
    assert_allclose(softmax(why.baseline + why.values.sum(axis=1), axis=1), expected)
    model.save(tmp_path / "unit.bayes")
    loaded = po.load(tmp_path / "unit.bayes")
    assert_array_equal(loaded.predict_proba({"x": 5}), model.predict_proba({"x": 5}))
    assert loaded.forget({"x": 2.0}, ["a"]).predict({"x": 5.2}).tolist() == ["b"]


def test_a_subclass_keeps_its_own_estimate_after_single_rows():
    class Halved(po.Multinomial):
        def fitted(self, summary, classes):
            return np.sqrt(super().fitted(summary, classes))

    counts = [[3, 0], [0, 2], [1, 1]]
    model = po.NaiveBayes(numeric=Halved()).fit(counts[:2], ["a", "b"]).partial_fit(counts[2:], ["b"])
    likelihood = np.sqrt([4 / 5, 2 / 6]) * [1, 2]
    assert_allclose(model.predict_proba([[1, 0]])[0], likelihood / likelihood.sum())
