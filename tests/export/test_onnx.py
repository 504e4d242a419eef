"""What is particular to ONNX: its inputs and outputs, the hard cases, refusals, and another runtime."""

import datetime
import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pandas as pd
import pytest
from exports import OnnxRuntime, assert_agrees, onnx_bytes, onnx_feed, onnx_session
from numpy.testing import assert_allclose
from samples import mixed_table

import posteriori as po
from posteriori.cli import run
from posteriori.runtime.errors import ParameterError

T = pd.DataFrame(
    {
        "x": [1.0, 2, 3, 4, 5, 7, 8],
        "z": [2.0, 1, 4, 3, 6, 2, 5],
        "c": ["red", "red", "blue", "blue", "blue", "green", "red"],
    }
)
LABELS = list("aaabbbb")
NB, LDA, QDA = po.NaiveBayes, po.LinearDiscriminantAnalysis, po.QuadraticDiscriminantAnalysis


def first_probability(model, **row):
    return OnnxRuntime().score(model, pd.DataFrame([row]))["p_a"].item()


@pytest.mark.parametrize(
    ("estimator", "row", "expected"),
    [
        (NB, {"x": 3, "z": 4, "c": "red"}, 0.7904),
        (NB, {"x": 3, "c": "violet"}, 0.8058),
        (NB, {"x": 3, "c": ""}, 0.8058),
        (NB, {"c": "green"}, 7 / 23),
        (NB, {"x": 1000}, 0),
        (LDA, {"x": 3, "z": 4}, 0.8260),
        (QDA, {"x": 3, "z": 4}, 0.8443),
        (NB, {"x": 3, "z": np.nan}, 0.8058),
        (LDA, {"x": 3, "z": np.nan}, 0.8855),
        (QDA, {"x": 3, "z": np.nan}, 0.8058),
        (LDA, {"x": np.nan, "z": np.nan}, 3 / 7),
        (QDA, {"x": np.nan, "z": np.nan}, 3 / 7),
    ],
)
def test_numbers_worked_out_by_hand(estimator, row, expected):
    assert first_probability(estimator().fit(T[list(row)], LABELS), **row) == pytest.approx(
        expected, abs=5e-5
    )


@pytest.mark.parametrize("estimator", [NB, LDA, QDA])
@pytest.mark.parametrize(("factor", "offset"), [(1e9, 0), (1e-9, 0), (1, 1e9)])
def test_units_and_offsets_change_nothing(estimator, factor, offset):
    expected = estimator().fit(T[["x", "z"]], LABELS).predict_proba({"x": 3, "z": 4})[0, 0]
    model = estimator().fit(T[["x", "z"]] * [1, factor] + offset, LABELS)
    assert first_probability(model, x=3 + offset, z=4 * factor + offset) == pytest.approx(expected, abs=1e-6)


@pytest.mark.filterwarnings("ignore::posteriori.DataWarning")
@pytest.mark.parametrize("estimator", [NB, LDA, QDA, po.AutoBayes])
def test_degenerate_columns_and_classes(estimator):
    table = T.assign(constant=0.1, collinear=T.x + T.z, separating=[0, 0, 0, 1, 1, 1, 1])
    rows = pd.concat([table, table.assign(constant=1000.0), table.mask(np.eye(7, 6, dtype=bool))])
    assert_agrees(OnnxRuntime(), estimator().fit(table, [*"aaabbb", "d"]), rows)


def test_two_thousand_columns_do_not_underflow():
    table = pd.DataFrame(np.tile(T[["x"]], 2000)).add_prefix("x")
    assert_agrees(OnnxRuntime(), NB().fit(table, LABELS), table)


def test_integer_codes():
    codes = pd.DataFrame({"c": T.c.map({"red": 10, "blue": -1, "green": 2 * 10**9})})
    model = NB(columns={"c": po.Categorical()}).fit(codes, LABELS)
    assert [first_probability(model, c=code) for code in (10, 11, np.nan)] == pytest.approx(
        [21 / 37, 3 / 7, 3 / 7]
    )


def test_inputs_and_outputs():
    table = T.assign(day=pd.date_range("2024-01-30", periods=7, freq="31h"), flag=T.z > 2, note="unused")
    session = onnx_session(NB(columns={"note": "drop"}).fit(table, LABELS))
    assert {port.name: (port.type, port.shape) for port in session.get_inputs()} == {
        **dict.fromkeys(["x", "z", "day", "flag"], ("tensor(double)", ["rows"])),
        "c": ("tensor(string)", ["rows"]),
    }
    assert [(port.name, port.type, port.shape) for port in session.get_outputs()] == [
        ("label", "tensor(string)", ["rows"]),
        ("probabilities", "tensor(double)", ["rows", 2]),
    ]
    assert json.loads(session.get_modelmeta().custom_metadata_map["classes"]) == ["a", "b"]


def test_a_model_of_an_array_numbers_its_inputs():
    values = T[["x", "z"]].to_numpy()
    model = po.GaussianNB().fit(values, LABELS)
    _, proba = onnx_session(model).run(None, {"0": values[:, 0], "1": values[:, 1]})
    assert_allclose(proba, model.predict_proba(values), atol=1e-9)


def test_columns_may_have_the_names_of_the_graphs_own_tensors():
    table = T.set_axis(["t0", "t3", "größe / 猫"], axis=1)
    assert_agrees(OnnxRuntime(), NB().fit(table, LABELS), table)


@pytest.mark.parametrize(
    ("classes", "refused"),
    [(["a", "b"], ""), ([-1, 7], -(2**63)), ([False, True], False), ([1.0, 2.0], np.nan)],
)
def test_the_label_of_a_refused_row(classes, refused):
    model = NB().fit(T[["x"]], np.repeat(classes, [3, 4]))
    labels, proba = onnx_session(model).run(None, {"x": np.array([8, np.inf])})
    np.testing.assert_equal(labels.tolist(), [classes[1], refused])
    assert np.isnan(proba).tolist() == [[False, False], [True, True]]


def test_labels_of_other_types_become_strings():
    model = NB().fit(T[["x"]], [datetime.date(2024, 1, day) for day in (1, 1, 1, 2, 2, 2, 2)])
    assert onnx_session(model).run(["label"], {"x": np.array([8.0])})[0].tolist() == ["2024-01-02"]


def test_a_refusal_names_the_column_and_leaves_the_file(tmp_path):
    path = tmp_path / "model.onnx"
    path.write_text("before")
    with pytest.raises(ParameterError, match=r"Column 'label' cannot be an input.*Rename"):
        NB().fit(T.rename(columns={"x": "label"}), LABELS).to_onnx(path)
    with pytest.raises(ParameterError, match=r"'x', 'z'.*ONNX.*max_evidence"):
        NB(numeric=po.MultivariateGaussian(), max_evidence=1).fit(T, LABELS).to_onnx(path)
    with pytest.raises(ParameterError, match=r"Column 'code' has codes of more than 15 digits.*strings"):
        NB(numeric=po.Categorical()).fit({"code": 2**60 + np.arange(7) % 2}, LABELS).to_onnx(path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["before"]


def test_the_command_writes_what_python_does(tmp_path, capsys):
    model = NB().fit(T, LABELS)
    model.save(tmp_path / "t.bayes")
    with pytest.raises(SystemExit) as stopped:
        run(["onnx", str(tmp_path / "t.bayes"), "--json"])
    assert stopped.value.code == 0
    assert json.loads(capsys.readouterr().out)["inputs"] == {"x": "double", "z": "double", "c": "string"}
    assert onnx.load(tmp_path / "t.onnx") == onnx.load_from_string(onnx_bytes(model))


def has_onnxruntime_web():
    probe = ["node", "--eval", "require.resolve('onnxruntime-web')"]
    return shutil.which("node") and subprocess.run(probe, capture_output=True).returncode == 0


def test_scoring_in_node(tmp_path):
    if not has_onnxruntime_web():
        pytest.skip("Node.js cannot find onnxruntime-web. Install it, and name its node_modules in NODE_PATH")
    families = {"note": po.Text(ngrams=2), ("x", "z"): po.MultivariateGaussian(), "n": po.Histogram(3)}
    model = NB(columns=families).fit(mixed_table(120, blanks=0), "label")
    rows = mixed_table(20, seed=1, blanks=0.2)
    rows.loc[:2, "colour"] = ["mauve", " RED", ""]
    rows.loc[:2, "note"] = ["GRÖSSE, Größe!", "Cafe\u0301 猫😀", "Привет sale"]
    model.to_onnx(tmp_path / "model.onnx")

    columns = {
        name: {"type": "string" if values.dtype == object else "float64", "values": pd.Series(values)}
        for name, values in onnx_feed(onnx_session(model), rows).items()
    }
    command = ["node", Path(__file__).with_name("score_in_node.js"), tmp_path / "model.onnx"]
    as_json = json.dumps(
        columns, default=lambda values: values.astype(object).where(values.notna(), None).tolist()
    )
    scored = json.loads(
        subprocess.run(command, input=as_json.encode(), capture_output=True, check=True).stdout
    )
    assert_allclose(
        np.reshape(scored["probabilities"], (-1, 3)), model.predict_proba(rows), rtol=0, atol=1e-6
    )
    assert scored["label"] == model.predict(rows).tolist()
