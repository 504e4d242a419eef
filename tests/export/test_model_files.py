"""Model files of every version open, and a damaged or forged one gets a clear error."""

import copy
import inspect
import io
import json
import pickle
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from samples import DATA, dated_table, saved_models, wide_counts

import posteriori as po
from posteriori.engine.estimate import Estimate
from posteriori.export.model_file.manifest import VERSION
from posteriori.export.model_file.vocabulary import PARTS
from posteriori.runtime import limits
from posteriori.runtime.errors import ModelFileError, PosterioriError

SAMPLES = sorted(DATA.glob("models/version-*/*.bayes"))
ROWS = dated_table(12, seed=3)


@pytest.fixture(scope="module")
def current(tmp_path_factory):
    """A folder of every kind of model, as this release saves it."""
    folder = tmp_path_factory.mktemp("models")
    for name, model in saved_models().items():
        model.save(folder / f"{name}.bayes")
    return folder


def members_of(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def write(path, members, **options):
    with zipfile.ZipFile(path, "w", **options) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


def test_every_version_has_samples():
    assert {path.parent.name for path in SAMPLES} == {f"version-{own + 1}" for own in range(VERSION)}


def test_the_samples_of_this_version_hold_every_part():
    paths = DATA.glob(f"models/version-{VERSION}/**/*.bayes")
    manifests = "".join(members_of(path)["model.json"].decode() for path in paths)
    assert [tag for tag in PARTS if f'"{tag}"' not in manifests] == []


@pytest.mark.parametrize("path", SAMPLES, ids=lambda path: f"{path.parent.name}-{path.stem}")
@pytest.mark.filterwarnings(
    "ignore:.*(left out of the means and covariances|have no label):posteriori.DataWarning"
)
def test_a_saved_sample_predicts_and_learns_as_it_did(path):
    before, after = json.loads(path.with_name("expected.json").read_text())[path.stem]
    rows, more = (pd.read_parquet(path.with_name(f"{name}.parquet")) for name in ("rows", "more"))
    model = po.load(path)
    assert_allclose(model.predict_proba(rows), before, atol=1e-6)
    assert_allclose(model.partial_fit(more).predict_proba(rows), after, atol=1e-6)


@pytest.mark.parametrize("version", range(1, VERSION + 1))
def test_a_saved_sample_of_sparse_counts_predicts_as_it_did(version):
    folder = DATA / f"models/version-{version}/sparse"
    expected = json.loads((folder / "expected.json").read_text())
    log_proba = po.load(folder / "auto.bayes").predict_log_proba(wide_counts()[0][:6])
    assert_allclose(log_proba, expected, atol=1e-6)


def test_a_model_is_saved_as_the_same_bytes_again(current, tmp_path):
    po.load(current / "auto.bayes").save(tmp_path / "first.bayes")
    po.load(tmp_path / "first.bayes").save(tmp_path / "second.bayes")
    assert (tmp_path / "first.bayes").read_bytes() == (tmp_path / "second.bayes").read_bytes()


CELLS = st.sampled_from([[0, 1], [0.5, -3.0, 1e6, None], ["p", "q", None], [True, False], [None], [7]])


@settings(max_examples=60)
@given(st.sampled_from([po.AutoBayes, po.NaiveBayes]), st.lists(CELLS, min_size=1, max_size=3), st.data())
@pytest.mark.filterwarnings("ignore::posteriori.DataWarning")
def test_whatever_can_be_fitted_can_be_loaded(tmp_path, estimator, options, data):
    random = np.random.default_rng(data.draw(st.integers(0, 99)))
    rows = data.draw(st.sampled_from([1, 4, 30, 200]))
    picks = [random.integers(0, len(own), rows) for own in options]
    table = {f"c{at}": [options[at][pick] for pick in own] for at, own in enumerate(picks)}
    assume(any(cell is not None for column in table.values() for cell in column))
    model = estimator().fit(table, sum(picks) % 3)
    model.save(tmp_path / "model.bayes")
    assert_allclose(po.load(tmp_path / "model.bayes").predict_proba(table), model.predict_proba(table))


def test_foreign_files_are_refused(tmp_path):
    (tmp_path / "pickle").write_bytes(pickle.dumps(po.GaussianNB()))
    (tmp_path / "empty").touch()
    write(tmp_path / "zip", {"model.json": "[]"})
    for name in ("pickle", "empty", "zip"):
        with pytest.raises(ModelFileError, match="is not a posteriori model"):
            po.load(tmp_path / name)


def test_a_pickled_array_is_never_opened(current, tmp_path):
    class Touch:
        def __reduce__(self):
            return open, (str(tmp_path / "touched"), "w")

    np.save(buffer := io.BytesIO(), np.array([Touch()]))
    members = members_of(current / "gaussian.bayes") | {"0.npy": buffer.getvalue()}
    with pytest.raises(ModelFileError, match="damaged"):
        po.load(write(tmp_path / "model.bayes", members))
    assert not (tmp_path / "touched").exists()


def test_a_model_that_could_not_be_opened_is_not_saved(current, tmp_path, monkeypatch):
    model = po.load(current / "auto.bayes")
    monkeypatch.setattr(limits, "MODEL_BYTES", 2**10)
    with pytest.raises(po.LimitError, match="limit for a model file"):
        model.save(tmp_path / "model.bayes")
    assert not list(tmp_path.iterdir())


def test_a_file_that_unpacks_past_the_limit_is_refused(current, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MODEL_BYTES", 2**20)
    members = members_of(current / "gaussian.bayes") | {"0.npy": bytes(2**21)}
    with pytest.raises(ModelFileError, match="which is the limit"):
        po.load(write(tmp_path / "model.bayes", members, compression=zipfile.ZIP_DEFLATED))


@settings(max_examples=100)
@given(st.data())
def test_a_changed_byte_is_noticed_or_harmless(current, tmp_path, data):
    content = bytearray((current / "settings.bayes").read_bytes())
    content[data.draw(st.integers(0, len(content) - 1))] ^= data.draw(st.integers(1, 255))
    (tmp_path / "model.bayes").write_bytes(content)
    try:
        model = po.load(tmp_path / "model.bayes")
    except ModelFileError:
        return
    assert_allclose(model.predict_proba(ROWS), po.load(current / "settings.bayes").predict_proba(ROWS))


def places_in(tree):
    """Each container of a JSON tree, with each of its keys."""
    for key in tree if isinstance(tree, dict) else range(len(tree)) if isinstance(tree, list) else ():
        yield tree, key
        yield from places_in(tree[key])


VAST_RANGE = {"type": "range", "value": [0, 10**12, 1]}
ODD_VALUES = [None, True, -1, 0, 1, 3, 10**12, 0.5, "", "x", [], [0], {}, VAST_RANGE]
ODD_ARRAYS = [
    lambda array: array[:0],
    lambda array: array[1:],
    lambda array: array[..., 1:],
    lambda array: array[None],
    lambda array: array[::-1],
    lambda array: np.concatenate([array, array]),
    lambda array: array.astype(str),
    *(lambda array, own=own: np.full(array.shape, own) for own in (0.0, -1, 10**12, 1e300, np.nan)),
]


def forged(members, choose):
    """The members of a model file with one value or array changed. ``choose`` picks from a list."""
    name = choose(["model.json", choose(list(members))])
    if name != "model.json":
        np.save(buffer := io.BytesIO(), choose(ODD_ARRAYS)(np.load(io.BytesIO(members[name]))))
        return members | {name: buffer.getvalue()}
    places = list(places_in(manifest := json.loads(members[name])))
    (container, key), (other, other_key) = (places[choose(range(len(places)))] for _ in range(2))
    container[key] = json.loads(json.dumps(choose([choose(ODD_VALUES), other[other_key]])))
    return members | {name: json.dumps(manifest)}


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@settings(max_examples=400, deadline=20_000)
@given(st.data())
def test_a_forged_file_gives_probabilities_or_an_error_of_ours(current, tmp_path, data):
    path = data.draw(st.sampled_from([*sorted(current.glob("*.bayes")), *SAMPLES]))
    members = forged(members_of(path), lambda options: data.draw(st.sampled_from(options)))
    try:
        proba = po.load(write(tmp_path / "model.bayes", members)).predict_proba(ROWS)
    except PosterioriError:
        return
    assert_allclose(proba.sum(axis=1), 1)


def test_a_retuned_formula_does_not_move_a_saved_model(current, monkeypatch):
    expected = {path: po.load(path).predict_proba(ROWS) for path in current.glob("*.bayes")}

    def estimate_otherwise(*_):
        raise AssertionError("The model was estimated again.")

    monkeypatch.setattr(Estimate, "of", estimate_otherwise)
    for path, proba in expected.items():
        model = po.load(path)
        assert_array_equal(model.predict_proba(ROWS), proba)
        assert_array_equal(copy.deepcopy(model).predict_proba(ROWS), proba)


def test_a_loaded_model_predicts_exactly_as_it_did(tmp_path):
    for name, model in saved_models().items():
        model.save(tmp_path / "model.bayes")
        assert_array_equal(
            po.load(tmp_path / "model.bayes").predict_proba(ROWS), model.predict_proba(ROWS), name
        )


def test_renaming_a_class_leaves_the_file_as_it_was(current, tmp_path):
    names = {part.python_class: part.python_class.__name__ for part in PARTS.values()}
    try:
        for python_class, name in names.items():
            python_class.__name__ = f"Renamed{name}"
        po.load(current / "auto.bayes").save(tmp_path / "auto.bayes")
    finally:
        for python_class, name in names.items():
            python_class.__name__ = name
    assert (tmp_path / "auto.bayes").read_bytes() == (current / "auto.bayes").read_bytes()


@pytest.mark.parametrize("tag", PARTS)
def test_the_vocabulary_names_every_field_of_a_part(tag):
    python_class, attributes = PARTS[tag]
    assert sorted(attributes.values()) == sorted(inspect.signature(python_class).parameters)


def test_a_model_is_read_and_scored_without_scikit_learn(current):
    script = (
        "import sys; from posteriori.export.model_file import archive;"
        "archive.read(sys.argv[1]).model.score({'x': 3.0, 'z': 4.0});"
        "print({'sklearn', 'scipy.stats'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", script, current / "gaussian.bayes"]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip() == "set()"
