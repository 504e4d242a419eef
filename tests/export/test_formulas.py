"""Every shape of evidence has a formula, and one without is refused."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from databases import DuckDB, Postgres, SQLite
from exports import OnnxRuntime, assert_agrees
from numpy.testing import assert_allclose
from scipy.special import expit

import posteriori as po
from posteriori.encoding.calendar import CalendarBins
from posteriori.encoding.cells import Bins, Levels
from posteriori.encoding.trees import STOP, Trees
from posteriori.evidence.lookup import Lookup
from posteriori.evidence.shape import Evidence
from posteriori.evidence.trees import TreeEvidence
from posteriori.export.arithmetic.shapes import FORMULAS
from posteriori.runtime.errors import ParameterError

TABLE = pd.DataFrame(
    {
        "x": [1.0, 2, 3, np.nan, 2, 5, 2, 1],
        "c": ["red", "red", "blue", "red", "mauve", "green", None, "blue"],
        "when": pd.date_range("1969-12-27 03:00", periods=8, freq="29h", unit="us"),
    }
)


def with_evidence(evidence):
    """A model of the table, with even priors and this evidence in place of its own."""
    model = po.NaiveBayes().fit(TABLE, [*"abababab"])
    vars(model.fitted_model_)["scorer"] = replace(model.fitted_model_.scorer, evidence=[evidence])
    return model


def subclasses(base):
    return {each for subclass in base.__subclasses__() for each in (subclass, *subclasses(subclass))}


def test_every_shape_has_a_formula():
    assert {shape for shape in subclasses(Evidence) if shape.__module__.startswith("posteriori.")} == {
        *FORMULAS
    }


def test_a_shape_without_one_is_refused_by_name(tmp_path):
    class Doubled(Lookup):
        def add_to(self, table, scores):
            super().add_to(table, scores)
            super().add_to(table, scores)

    model = with_evidence(Doubled(Levels(["c"], [["red"]]), np.eye(3, 2), np.ones((2, 3))))
    with pytest.raises(ParameterError, match=r"'c' is scored through Doubled.*as SQL"):
        model.to_sql("rows")
    with pytest.raises(ParameterError, match=r"'c' is scored through Doubled.*as ONNX"):
        model.to_onnx(tmp_path / "model.onnx")


@pytest.fixture(params=[DuckDB, SQLite, Postgres, OnnxRuntime])
def scorer(request):
    opened = request.param()
    yield opened
    opened.close()


def test_trees(scorer):
    """The first tree asks whether x is from 2 to under 3, and if so whether c is red. The second asks about c."""
    inputs = [Bins.of(["x"], [np.array([2.0, 3.0])]), Levels(["c"], [["red", "blue", "green"]])]
    ranks = np.array([STOP, 0, 1, 2, 3, STOP, 0, 1, 2, 3])  # the cells of each: unseen, missing, then its own
    #                 feature, low, high, left, log odds
    nodes = np.array([[0, 2, 2, 1, 0], [1, 1, 1, 3, 1], [0, 0, 0, 0, -1], [0, 0, 0, 0, 2], [0, 0, 0, 0, 3]])
    nodes = np.vstack([nodes, [[1, 0, 2, 1, 0], [0, 0, 0, 0, -2], [0, 0, 0, 0, 4]]])
    trees = Trees(["x", "c"], inputs, ranks, np.array([0, 5, 8]), *nodes.T[:4])
    model = with_evidence(TreeEvidence(trees, nodes[:, 4:] * [0.0, 1.0], np.ones(2)))
    result = assert_agrees(scorer, model, TABLE)
    assert_allclose(result["p_b"], expit([-1 - 2, 2 - 2, -1 - 2, -1 - 2, 1 + 0, -1 + 4, 3 - 2, -1 - 2]))


@pytest.mark.parametrize(("part", "attribute"), [("hour", "hour"), ("weekday", "day_of_week")])
def test_parts_of_dates(scorer, part, attribute):
    cells = CalendarBins(["when"], part, Bins.of(["when"], [np.arange(1.0, 24)]))
    log_odds = np.concatenate([[0, 0], np.arange(24) / 10])
    model = with_evidence(Lookup(cells, log_odds[:, None] * [0, 1], np.ones((2, 26))))
    result = assert_agrees(scorer, model, TABLE)
    assert_allclose(result["p_b"], expit(getattr(TABLE["when"].dt, attribute) / 10))
