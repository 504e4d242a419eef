"""Drift: that it finds a change and names it, raises no false alarm, and is the same by every route."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from samples import FAMILIES, mixed_table, model_of
from scipy import sparse, stats

import posteriori as po
from posteriori.inspection.drift.measures import chance_of_counts

TABLE, NEW = mixed_table(900), mixed_table(600, seed=1)
CHANGED = NEW.assign(
    x=NEW.x * 2,
    n=NEW.n + 2,
    colour=NEW.colour.replace("red", "mauve"),
    note=NEW.note.str.replace("sale", "offer"),
)


def awkward_table(rows, seed):
    """Columns whose samples differ most from each other: skewed, rare, or of many categories."""
    random = np.random.default_rng(seed)
    label = random.random(rows) < 0.3
    return pd.DataFrame(
        {
            "lognormal": random.lognormal(label, 2),
            "pareto": random.pareto(1.2, rows) + label,
            "student": random.standard_t(2, rows) + label,
            "mostly zero": random.lognormal(5 + label) * (random.random(rows) < 0.05),
            "rare flag": (random.random(rows) < 0.01 + 0.02 * label).astype(int),
            "gappy": np.where(random.random(rows) < 0.2, np.nan, random.normal(label)),
            "zipf": [f"z{value}" for value in random.zipf(2, rows) + label],
            "flat": [f"f{value}" for value in random.integers(0, 30 + 20 * label)],
            "label": label,
        }
    )


def psi_of(before, after):
    before, after = (np.divide(counts, np.sum(counts)) for counts in (before, after))
    return stats.entropy(before, after) + stats.entropy(after, before)


@pytest.fixture(scope="module")
def model():
    return po.NaiveBayes(columns={"note": po.Text()}).fit(TABLE, "label")


@pytest.mark.filterwarnings("ignore:.*left out of the means:posteriori.DataWarning")
@pytest.mark.parametrize("name", FAMILIES)
def test_every_family_finds_the_changed_column_and_no_other(name):
    model, columns = model_of(name)
    model.fit(TABLE[columns], TABLE.label)
    assert not model.drift(NEW).drifted.any()
    found = model.drift(CHANGED)
    assert set(found.index[found.drifted]) == {"x", "n", "colour", "note"} & set(columns)
    assert_allclose(found.missing, CHANGED[found.index].isna().mean())
    assert np.isfinite(found[["psi", "effect"]]).all(axis=None)


def test_auto_bayes_watches_every_column_that_it_uses():
    model = po.AutoBayes(columns={"note": po.Text()}).fit(TABLE, "label")
    used = {name for name, family in model.families_.items() if not isinstance(family, str)}
    found = model.drift(CHANGED)
    assert set(found.index) == used
    assert set(found.index[found.drifted]) == {"x", "n", "colour", "note"} & used
    assert not model.drift(NEW).drifted.any()


@settings(max_examples=12)
@given(
    seed=st.integers(0, 999),
    training=st.sampled_from([150, 3000]),
    family=st.sampled_from([po.Gaussian(), po.Histogram()]),
)
def test_a_second_sample_raises_no_alarm_however_skewed_or_small(seed, training, family):
    model = po.NaiveBayes(numeric=family).fit(awkward_table(training, seed), "label")
    for rows in (1, 25, 2000):
        assert model.drift(awkward_table(rows, 1000 + seed)).query("drifted").change.to_dict() == {}


def test_the_psi_of_categories_is_the_textbook_one():
    before, after = {"a": 5000, "b": 3000, None: 2000}, {"a": 2000, "b": 4000, None: 4000}
    training, new = (
        {"kind": pd.Series(list(counts)).repeat(list(counts.values()))} for counts in (before, after)
    )
    found = po.NaiveBayes().fit(training, np.arange(10_000) % 2).drift(new).loc["kind"]
    assert found.psi == pytest.approx(psi_of([*before.values()], [*after.values()]), rel=1e-3)
    assert (found.missing, found.unseen, found.drifted) == (0.4, 0, True)
    assert found.change == "a: from 50.0% to 20.0%"


@pytest.mark.parametrize("family", [po.Gaussian(), po.KernelDensity(), po.MultivariateGaussian()])
@pytest.mark.parametrize(("shift", "scale"), [(0.6, 1), (0, 1.7), (0.1, 1)])
def test_the_psi_of_numbers_is_that_of_their_deciles(family, shift, scale):
    random = np.random.default_rng(0)
    training, new = random.normal(size=20_000), random.normal(shift, scale, 20_000)
    edges = np.quantile(training, np.arange(1, 10) / 10)
    expected = psi_of(*(np.bincount(np.searchsorted(edges, values)) for values in (training, new)))
    model = po.NaiveBayes(numeric=family).fit({"x": training}, np.arange(20_000) % 2)
    found = model.drift({"x": new}).loc["x"]
    assert found.psi == pytest.approx(expected, rel=0.1, abs=0.005)
    assert found.drifted == (expected > 0.1)


def test_the_chance_of_two_sets_of_counts_is_that_of_the_g_test():
    before, after = np.array([[30.0, 12, 0, 8]]), np.array([[9.0, 14, 0, 3]])
    table = np.vstack([before, after])[:, [0, 1, 3]]
    assert_allclose(chance_of_counts(before, after), stats.chi2_contingency(table, lambda_=0).pvalue)


def test_columns_are_ordered_by_how_far_they_move_the_log_odds():
    random, labels = np.random.default_rng(0), np.arange(8000) % 2
    gaps = pd.Series({"idle": 0, "strong": 2, "weak": 0.5, "steady": 3})
    table = pd.DataFrame(random.normal(np.outer(labels, gaps)), columns=gaps.index)
    shifts = pd.Series({"idle": 3, "strong": 1, "weak": 1, "steady": 0})
    found = po.LinearDiscriminantAnalysis().fit(table, labels).drift(table + shifts)
    assert found.index.tolist() == ["strong", "weak", "idle", "steady"]
    # With unit variances, the slope of the log odds is the gap between the classes' means.
    assert_allclose(found.effect, (gaps * shifts)[found.index], atol=0.15)
    assert found.psi.idxmax() == "idle"


def test_the_shares_that_are_missing_and_unseen(model):
    found = model.drift(CHANGED.assign(z=np.nan))
    assert found.unseen["colour"] == pytest.approx((NEW.colour == "red").mean())
    words = NEW.note.dropna().str.split().explode()
    assert found.unseen["note"] == pytest.approx((words == "sale").mean())
    assert found.change["z"] == f"missing: from {TABLE.z.isna().mean():.1%} to 100.0%"
    assert model.drift(NEW.assign(note=None)).drifted["note"]


def test_values_far_outside_the_range_are_drift_though_the_deciles_hardly_move():
    model = po.NaiveBayes(numeric=po.Histogram()).fit(TABLE[["x"]], TABLE.label)
    new = NEW.x.mask(NEW.x > NEW.x.quantile(0.92), 9999)
    found = model.drift({"x": new}).loc["x"]
    assert found.outside == pytest.approx(((new < TABLE.x.min()) | (new > TABLE.x.max())).mean())
    assert found.psi < 0.1
    assert found.change.startswith("outside the training range")


def test_a_column_that_has_become_its_mean_has_drifted(model):
    assert model.drift(NEW.assign(z=NEW.z * 0 + TABLE.z.mean())).change["z"].startswith("deviation")


@pytest.mark.parametrize("route", ["csv", "parquet", "dask", "dict", "saved", "updated"])
def test_every_route_gives_the_same_table(model, route, tmp_path):
    expected, rows = model.drift(CHANGED), CHANGED.drop(columns="label")
    if route in ("csv", "parquet"):
        getattr(rows, f"to_{route}")(rows := tmp_path / f"new.{route}", index=False)
    elif route == "dask":
        rows = dd.from_pandas(rows, 3)
    elif route == "dict":
        rows = rows.to_dict("list")
    elif route == "saved":
        model.save(tmp_path / "model.bayes")
        model = po.load(tmp_path / "model.bayes")
    else:
        model = po.NaiveBayes(columns={"note": po.Text()}).fit(TABLE[:400], "label").partial_fit(TABLE[400:])
    found = model.drift(rows)
    assert_frame_equal(
        found.drop(columns="effect"), expected.drop(columns="effect"), check_like=True, atol=0.01
    )
    assert_allclose(found.effect, expected.effect, atol=0.02)


@pytest.mark.parametrize("name", ["MultinomialNB", "BernoulliNB", "GaussianNB"])
def test_sparse_rows_give_what_dense_ones_do(name):
    random, labels = np.random.default_rng(0), np.arange(1000) % 2
    rates = np.where(np.arange(40) % 5 == labels[:, None], 0.5, 0.1)
    training, new = random.poisson(rates).astype(float), random.poisson(rates + (np.arange(40) == 6))
    model = getattr(po, name)().fit(sparse.csr_array(training), labels)
    found = model.drift(sparse.csr_array(new))
    assert found.index[found.drifted].tolist() == [6] == found.index[:1].tolist()
    assert_frame_equal(found, model.drift(new))


def test_a_wide_matrix_in_which_most_columns_are_never_seen_again():
    matrix = sparse.random_array((600, 5000), density=0.002, rng=0, format="csr").ceil()
    model = po.MultinomialNB().fit(matrix[:400], np.arange(400) % 2)
    assert not model.drift(matrix[400:]).drifted.any()


def test_a_table_of_frequencies_counts_as_its_rows():
    def counted(table):
        return table.groupby(["n", "colour", "label"], dropna=False).size().reset_index(name="count")

    by_counts = po.NaiveBayes().fit(counted(TABLE), "label", "count").drift(counted(CHANGED))
    by_rows = po.NaiveBayes().fit(TABLE, "label ~ n + colour").drift(CHANGED)
    assert_frame_equal(by_counts, by_rows, atol=0.01)


def test_the_page_shows_the_change_and_keeps_names_as_text(tmp_path):
    names = {"colour": "<script>colour"}
    model = po.NaiveBayes().fit(TABLE[["z", "colour"]].rename(columns=names), TABLE.label)
    model.drift(CHANGED.rename(columns=names), report=tmp_path / "drift.html")
    page = (tmp_path / "drift.html").read_text("utf-8")
    assert "<h1>Drift in 1 of 2 columns</h1>" in page
    assert f"0.0% → {(NEW.colour == 'red').mean():.1%}" in page
    assert "<script" not in page


def test_bad_rows_are_refused(model):
    with pytest.raises(po.DataError, match="no column 'x'"):
        model.drift(NEW.drop(columns="x"))
    with pytest.raises(po.DataError, match="no rows"):
        model.drift(NEW[:0])
    with pytest.raises(po.DataError, match="'x' has inf"):
        model.drift(NEW.assign(x=np.inf))
