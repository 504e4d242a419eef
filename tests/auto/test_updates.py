"""Updates that bring what AutoBayes's search never saw, against a fresh fit of the same rows."""

import pickle
import zipfile

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import posteriori as po
from posteriori.auto.updates import memory, recovery

pytestmark = pytest.mark.filterwarnings(
    "ignore:(The data has only one class|AutoBayes found no column):posteriori.DataWarning"
)


def rows(count, classes=2, seed=0):
    random = np.random.default_rng(seed)
    labels = random.integers(classes, size=count)
    return pd.DataFrame(
        {
            "weak": random.normal(0.5 * labels),
            "strong": random.normal(3.0 * labels),
            "colour": np.array(["red", "green", "blue"])[(labels + (random.random(count) < 0.4)) % 3],
            "noise": random.random(count),
            "y": np.array(["a", "b", "c"])[labels],
        }
    )


def reloaded(model):
    return pickle.loads(pickle.dumps(model))


def fresh_score(test, *parts):
    return po.AutoBayes().fit(pd.concat(parts), "y").score(test)


@pytest.mark.parametrize("hold", [lambda model: model, reloaded], ids=["in memory", "loaded"])
@pytest.mark.parametrize("later_rows", [600, 4000])
def test_a_column_that_was_empty_at_first_is_used(hold, later_rows):
    first, later, test = rows(600).assign(strong=np.nan), rows(later_rows, seed=1), rows(2000, seed=2)
    model = hold(po.AutoBayes().fit(first, "y")).partial_fit(later)
    assert model.score(test) > fresh_score(test, first, later) - 0.02
    assert model.class_count_.sum() == 600 + later_rows


def test_a_late_column_of_strings_comes_in_a_file_and_the_model_saves(tmp_path):
    first, later, test = (
        part.assign(strong=np.where(part.strong > 1.5, "high", "low"))
        for part in (rows(600), rows(400, seed=1), rows(1000, seed=2))
    )
    later.to_csv(tmp_path / "later.csv", index=False)
    for model in (fitted := po.AutoBayes().fit(first.assign(strong=None), "y")), reloaded(fitted):
        model.partial_fit(tmp_path / "later.csv").save(tmp_path / "model.bayes")
        assert po.load(tmp_path / "model.bayes").score(test) > 0.9


def test_a_late_column_that_repeats_another_is_not_counted_twice():
    first, later, test = (
        part.assign(copy=part.strong * 2) for part in (rows(2000), rows(500, seed=1), rows(500, seed=2))
    )
    model = reloaded(po.AutoBayes().fit(first.assign(copy=np.nan), "y"))
    without = reloaded(model).partial_fit(later.assign(copy=np.nan))
    assert_allclose(model.partial_fit(later).predict_proba(test), without.predict_proba(test), atol=1e-12)


def test_a_new_class_gives_the_model_of_a_fresh_fit():
    table, test = rows(900, classes=3), rows(500, classes=3, seed=1)
    old, new = table[table.y != "c"], table[table.y == "c"][:20]
    expected = po.AutoBayes().fit(pd.concat([old, new]), "y").predict_proba(test)
    assert_allclose(po.AutoBayes().fit(old, "y").partial_fit(new).predict_proba(test), expected, atol=1e-9)


def test_a_new_class_is_learnt_from_the_sample_of_a_large_fit_with_a_warning(monkeypatch):
    monkeypatch.setattr("posteriori.auto.roles.Roles.sample_size", lambda *_: 600)
    table, test = rows(4000, classes=3), rows(900, classes=3, seed=1)
    old, new = table[table.y != "c"], table[table.y == "c"][:20]
    model = po.AutoBayes().fit(old, "y")
    with pytest.warns(po.DataWarning, match="chose its terms again for a new class"):
        model.partial_fit(new)
    assert model.class_count_.sum() == len(old) + 20
    assert model.score(test) > fresh_score(test, old, new) - 0.02


def test_a_column_that_an_update_lacks_is_no_sign_of_its_class():
    table, test = rows(900, classes=3), rows(500, classes=3, seed=1)
    model = po.AutoBayes().fit(table[table.y != "c"].assign(noise=1.5), "y")
    model.partial_fit(table[table.y == "c"][:40].drop(columns="noise"))
    assert_allclose(model.predict_proba(test.assign(noise=np.nan)), model.predict_proba(test))


@pytest.mark.parametrize("form", ["dicts", "arrays", "sparse"])
def test_learning_row_by_row_keeps_up_with_a_fresh_fit(form):
    table, test = rows(150), rows(1000, seed=1)

    def given(part):
        numbers = part[["weak", "strong"]].to_numpy()
        return {"dicts": part.drop(columns="y"), "arrays": numbers, "sparse": sparse.csr_array(numbers)}[form]

    model = po.AutoBayes()
    for row in range(len(table)):
        one = given(table[row : row + 1])
        model.partial_fit(one.iloc[0].to_dict() if form == "dicts" else one, [table.y[row]])
    assert (
        model.score(given(test), test.y)
        > po.AutoBayes().fit(given(table), table.y).score(given(test), test.y) - 0.02
    )


def test_values_past_the_searched_range_are_learnt():
    def days(first, seed):
        day = first + np.random.default_rng(seed).integers(365, size=1500)
        return pd.DataFrame({"day": day * 1.0, "y": day // 120 % 2})

    assert po.AutoBayes().fit(days(0, 0), "y").partial_fit(days(365, 1)).score(days(365, 2)) > 0.95


def test_an_update_too_large_to_hold_is_counted_whole(monkeypatch):
    monkeypatch.setattr(recovery, "MOST_BYTES", 10_000)
    model = po.AutoBayes().fit(rows(30), "y").partial_fit(rows(3000, seed=1))
    counts = model.fitted_model_.statistics.summaries[0].counts
    assert counts.sum() % 3030 == 0
    assert model.score(rows(1000, seed=2)) > 0.92


def test_an_ordinary_update_keeps_the_terms():
    model, more = po.AutoBayes().fit(rows(500), "y"), rows(500, seed=1)
    expected = model.merge(model.refit(more)).predict_proba(more)
    assert_allclose(model.partial_fit(more).predict_proba(more), expected, atol=1e-9)


def test_rows_are_copied_and_stay_out_of_files_and_pickles(tmp_path):
    table, test = rows(900, classes=3), rows(300, classes=3, seed=1)
    old, new = table[table.y != "c"].copy(), table[table.y == "c"][:20]
    expected = po.AutoBayes().fit(pd.concat([old, new]), "y").predict_proba(test)
    model = po.AutoBayes().fit(old, "y")
    model.save(tmp_path / "model.bayes")
    with zipfile.ZipFile(tmp_path / "model.bayes") as archive:
        stored = b"".join(map(archive.read, archive.namelist())) + pickle.dumps(model)
    assert (
        sum(value.tobytes() in stored for value in old.noise.to_numpy()) < 100
    )  # only the edges of its ranges
    old.loc[:, "strong"] = 0.0
    assert_allclose(model.partial_fit(new).predict_proba(test), expected, atol=1e-9)


def test_forgotten_rows_do_not_come_back_with_a_search():
    table = rows(300).assign(colour=lambda part: part.colour.mask(part.index < 20, "mauve"))
    model = po.AutoBayes().fit(table, "y").forget(table[:20]).partial_fit(rows(3000, seed=1))
    assert "mauve" not in model.tables_["colour"]


def test_held_rows_age_with_the_model():
    first, later = rows(100), rows(400, seed=1)
    model = po.AutoBayes().fit(first, "y").decay(0.5).partial_fit(later)
    expected = po.AutoBayes().fit(pd.concat([first, later]), "y", np.repeat([0.5, 1], [100, 400]))
    assert_allclose(model.predict_proba(later), expected.predict_proba(later), atol=1e-9)


def test_the_memory_is_bounded(monkeypatch):
    monkeypatch.setattr(memory, "MOST_BYTES", 100_000)
    model = po.AutoBayes().fit(rows(1500), "y")
    for seed in range(1, 5):
        model.partial_fit(rows(700, seed=seed))
        assert sum(piece.nbytes for piece in model._memory.pieces()) <= 100_000
    assert model.class_count_.sum() == 4300


def test_a_failed_update_leaves_no_rows_behind():
    table, test = rows(600, classes=3), rows(300, classes=3, seed=1)
    old, new = table[table.y != "c"], table[table.y == "c"][:20]
    model = po.AutoBayes().fit(old, "y")
    with pytest.raises(po.DataError, match="inf"):
        model.partial_fit(new.assign(strong=np.inf))
    expected = po.AutoBayes().fit(pd.concat([old, new]), "y").predict_proba(test)
    assert_allclose(model.partial_fit(new).predict_proba(test), expected, atol=1e-9)


@pytest.mark.filterwarnings("ignore:Column 'email' .* identifier:posteriori.DataWarning")
def test_a_stream_keeps_no_identifier():
    table = rows(400).assign(email=[f"person{row * 7919}@example.org" for row in range(400)])
    model = po.AutoBayes()
    for top in range(0, 400, 10):
        model.partial_fit(table[top : top + 10], "y")
    assert b"example.org" not in pickle.dumps(model)
