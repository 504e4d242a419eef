"""Inputs on which generative classifiers tend to fail. The expected numbers are worked out by hand."""

import itertools
import tracemalloc
import zipfile

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import posteriori as po

NB, LDA, QDA = po.NaiveBayes, po.LinearDiscriminantAnalysis, po.QuadraticDiscriminantAnalysis
T = pd.DataFrame(
    {
        "x": [1.0, 2, 3, 4, 5, 7, 8],
        "z": [2.0, 1, 4, 3, 6, 2, 5],
        "c": ["red", "red", "blue", "blue", "blue", "green", "red"],
    }
)
Y = list("aaabbbb")
Q = {"x": 3, "z": 4, "c": "red"}
XZ = T[["x", "z"]]
ON_X = {NB: 0.8058, LDA: 0.8855, QDA: 0.8058}
ON_XZ = {NB: 0.6830, LDA: 0.8260, QDA: 0.8443}
TEXTS, TEXT_LABELS = ["sale sale now", "sale", "team lunch", "team now", "team team lunch"], list("aabbb")
COUNTS = pd.DataFrame(
    [{word: text.split().count(word) for word in ("sale", "now", "team", "lunch")} for text in TEXTS]
)
every_model = pytest.mark.parametrize("model", [NB, LDA, QDA])


def p(model, query=Q):
    return model.predict_proba(query)[0, 0]


def near(value):
    return pytest.approx(value, abs=5e-5)


def equal(value, within=1e-9):
    return pytest.approx(value, abs=within)


@every_model
def test_baselines(model):
    assert p(model().fit(T[["x"]], Y)) == near(ON_X[model])
    assert p(model().fit(XZ, Y)) == near(ON_XZ[model])


def test_unseen_category():
    assert p(NB().fit(T, Y)) == near(0.7904)
    assert p(NB().fit(T[["x", "c"]], Y), Q | {"c": "violet"}) == near(0.8058)
    assert p(NB().fit(T[["c"]], Y), {"c": "violet"}) == equal(3 / 7)


def test_category_never_seen_in_one_class():
    assert p(NB().fit(T[["c"]], Y), {"c": "green"}) == equal(7 / 23)


@every_model
@pytest.mark.parametrize(
    "query",
    [
        {"x": 3, "z": np.nan},
        {"x": 3, "z": None},
        {"x": 3, "z": pd.NA},
        pd.DataFrame({"x": [3], "z": pd.array([None], "Int64")}),
        pl.DataFrame({"x": [3], "z": [None]}),
    ],
)
def test_missing_at_predict(model, query):
    fitted = model().fit(XZ, Y)
    assert p(fitted, query) == equal(p(model().fit(T[["x"]], Y)))
    assert p(fitted, {"x": None, "z": None}) == equal(3 / 7)


def test_missing_at_fit():
    table = XZ.assign(z=T.z.where(T.index != 3))
    assert p(NB().fit(table, Y)) == near(0.7025)
    for model, expected in (LDA, 0.9911), (QDA, 0.9945):
        with pytest.warns(po.DataWarning, match="1 row"):
            assert p(model().fit(table, Y)) == near(expected)


@pytest.mark.parametrize(
    "family",
    [po.Gaussian(), po.RobustGaussian(), po.KernelDensity(), po.Histogram(2), po.Loess(), po.Poisson()],
)
def test_column_empty_in_one_class(family):
    table = XZ.assign(z=T.z.where(T.index < 3))
    with pytest.warns(po.DataWarning, match="'z' has no values in class 'b'"):
        assert p(NB(columns={"z": family}).fit(table, Y)) == near(0.8058)


@pytest.mark.parametrize("model", [LDA, QDA])
def test_no_complete_row(model):
    with pytest.raises(po.DataError, match=r"'b' has no complete row.*'z'"):
        model().fit(XZ.assign(z=T.z.where(T.index < 3)), Y)


@pytest.mark.parametrize("blank", [None, np.nan])
def test_missing_label(blank):
    with pytest.raises(po.DataError, match="row 7"):
        NB().fit(XZ, [*Y[:6], blank])
    with pytest.warns(po.DataWarning, match="1 row"):
        model = NB().fit(T.assign(y=[*Y[:6], blank]), "y")
    assert model.classes_.tolist() == ["a", "b"]
    assert p(model) == equal(p(NB().fit(T[:6], Y[:6])))


@every_model
def test_infinity(model):
    with pytest.raises(po.DataError, match="'x' has inf in row 3"):
        model().fit(XZ.assign(x=T.x.replace(3, np.inf)), Y)
    for name in "x", "k":
        with pytest.raises(po.DataError, match=f"'{name}' has -inf"):
            p(model().fit(XZ.assign(k=1.0), Y), Q | {"k": 1, name: -np.inf})


@every_model
def test_constant_column(model):
    assert p(model().fit(T[["x"]].assign(k=0.1), Y), Q | {"k": 1000}) == equal(p(model().fit(T[["x"]], Y)))
    assert p(model().fit(pd.DataFrame({"k": [0.1] * 7}), Y), {"k": 1000}) == equal(3 / 7)


@pytest.mark.parametrize(
    "model", [NB(), QDA(), NB(numeric=po.KernelDensity()), NB(numeric=po.RobustGaussian(outliers=0))]
)
def test_no_spread_in_one_class(model):
    model.fit({"x": [2, 2, 2, 4, 5, 7, 8]}, Y)
    assert 0.5 < p(model, {"x": 2}) < 0.99  # likely, but no spike
    assert p(model, {"x": 5}) < 0.5


def test_one_row_class():
    table, labels = {"x": [*T.x, 20]}, [*Y, "d"]
    assert LDA().fit(table, labels).predict_proba({"x": 19})[0, 2] > 0.99
    for model in NB(), QDA():
        with pytest.warns(po.DataWarning, match="'d'"):
            assert model.fit(table, labels).predict_proba({"x": 19})[0, 2] > 0.99
    with pytest.warns(po.DataWarning, match="borrows the others' spread"):
        naive = NB().fit(table, labels)
    assert naive.tables_["x"].loc["d", "sd"] ** 2 == equal(12 / 7)


@every_model
@pytest.mark.parametrize("unit", [1e9, 1e-9])
def test_units(model, unit):
    assert p(model().fit(XZ.assign(z=T.z * unit), Y), Q | {"z": 4 * unit}) == equal(p(model().fit(XZ, Y)))


@every_model
def test_large_offset_and_float32(model):
    expected, query = equal(p(model().fit(XZ, Y)), 1e-6), np.array([[3, 4]])
    assert p(model().fit(XZ + 1e9, Y), query + 1e9) == expected
    assert (
        p(model().partial_fit(XZ[:2] + 1e9, Y[:2]).partial_fit(XZ[2:] + 1e9, Y[2:]), query + 1e9) == expected
    )
    assert p(model().fit(np.float32(XZ + 1e7), Y), np.float32(query + 1e7)) == expected


def test_underflow_and_far_queries():
    wide = NB().fit(np.tile(T[["x"]], 2000), Y).predict_log_proba(np.full((1, 2000), 4))
    assert_allclose(wide, [[-3078.53, 0]], atol=0.005)
    assert_allclose(NB().fit(T[["x"]], Y).predict_log_proba({"x": 1000}), [[-549395.43, 0]], atol=0.005)


@pytest.mark.parametrize(
    ("family", "table", "query"),
    [
        (po.Categorical(0), {"u": ["p", "q"], "v": ["r", "s"]}, ["p", "s"]),
        (po.MEstimate(0), {"u": ["p", "q"], "v": ["r", "s"]}, ["p", "s"]),
        (po.Multinomial(0), {"u": [1, 0], "v": [0, 1]}, [1, 1]),
        (po.Bernoulli(0), {"u": [1, 0], "v": [1, 0]}, [1, 0]),
        (po.Poisson(0), {"u": [1, 0], "v": [0, 1]}, [1, 1]),
    ],
)
def test_every_class_impossible(family, table, query):
    model = NB(columns={("u", "v"): family}).fit(table, ["a", "b"])
    with pytest.raises(po.DataError, match=r"row 1 .*'u', 'v'.*smoothing"):
        model.predict([query])
    assert p(model, [[table["u"][0], table["v"][0]]]) == 1
    assert model.explain([[table["u"][0], table["v"][0]]]).proba.tolist() == [[1, 0]]


@every_model
def test_columns_match_by_name(model):
    fitted = model().fit(XZ, Y)
    assert p(fitted, pd.DataFrame({"z": [4], "note": ["hi"], "x": [3]})) == near(ON_XZ[model])
    with pytest.raises(po.DataError, match="no column 'z'"):
        p(fitted, {"x": 3})


def test_categories_match_by_value():
    model = NB().fit(pd.DataFrame({"c": pd.Categorical(T.c, ["blue", "green", "red", "unused"])}), Y)
    assert p(model, pd.DataFrame({"c": pd.Categorical(["red"], ["red", "blue"])})) == equal(21 / 37)


@pytest.mark.parametrize("green", [90210, -1, 2e9])
def test_integer_coded_categories(green):
    table = pd.DataFrame({"c": T.c.map({"red": 10, "blue": 20, "green": green})})
    for model in NB(columns={"c": po.Categorical()}), po.CategoricalNB():
        assert p(model.fit(table, Y), {"c": 10}) == p(model, {"c": "10"}) == equal(21 / 37)
    assert NB().fit(table, Y).families_["c"] == po.Gaussian()


@every_model
def test_text_in_a_numeric_column(model):
    for query in Q | {"x": "4 kg"}, pl.DataFrame(Q | {"x": "4 kg"}):
        with pytest.raises(po.DataError, match=r"'x'.*'4 kg'"):
            p(model().fit(XZ, Y), query)


def test_identifier():
    with pytest.warns(po.DataWarning, match="'id' has a different value in every row"):
        model = NB().fit(T[["c"]].assign(id=[f"r{n}" for n in range(1, 8)]), Y)
    assert p(model, Q | {"id": "r8"}) == equal(21 / 37)


@pytest.mark.parametrize("rows", [200, 20_000])
@pytest.mark.parametrize("spell", [str, int])
def test_a_long_identifier_is_left_out(rows, spell):
    table = pd.DataFrame({"id": map(spell, range(rows)), "y": np.arange(rows) < rows / 4, "x": 1.0})
    with pytest.warns(po.DataWarning, match="left out as an identifier"):
        model = NB().fit(table, "y")
    assert "identifier" in model.families_["id"]
    assert p(model, table[:1]) == equal(0.75)


@pytest.mark.parametrize("family", [po.Multinomial(), po.Complement(), po.Bernoulli(), po.Poisson()])
def test_negative_count(family):
    bad = COUNTS.assign(sale=[2, -1, 0, 0, 0])
    model = NB(numeric=family).fit(COUNTS / 2, TEXT_LABELS)
    for call in lambda: NB(numeric=family).fit(bad, TEXT_LABELS), lambda: model.predict(bad):
        with pytest.raises(po.DataError, match="'sale' has -1 in row 2"):
            call()
    with pytest.raises(po.DataError, match="Column 0 has -1 in row 2"):
        NB(numeric=family).fit(sparse.csr_array(bad), TEXT_LABELS)


def test_unknown_words_and_new_labels():
    model = NB().fit(TEXTS, TEXT_LABELS)
    assert_allclose(model.predict_proba(["zebra", "", "sale now zebra"])[:, 0], [0.4, 0.4, 121 / 145])
    assert model.partial_fit(["free prize"], ["promo"]).class_count_.tolist() == [2, 3, 1]
    assert model.predict(["prize"]).tolist() == ["promo"]


@every_model
@pytest.mark.parametrize("layout", [sparse.csr_array, sparse.csc_matrix, sparse.coo_array])
def test_sparse_input(model, layout):
    assert p(model().fit(layout(XZ - 1), Y), layout([[2.0, 3]])) == equal(p(model().fit(XZ, Y)))


@every_model
def test_weights(model):
    table, labels, weights = np.append(T.x, 1e9)[:, None], [*Y, "b"], [2, 1, 1, 1, 1, 1, 3, 0]
    weighted = p(model().fit(table, labels, weights), [[3]])
    assert weighted == equal(p(model().fit(np.repeat(table, weights, 0), np.repeat(labels, weights)), [[3]]))
    assert model is LDA or weighted == near(0.8513)


@pytest.mark.parametrize(
    ("fifth", "others", "cause"), [(-1, 1, "row 5.*negative"), (np.nan, 1, "row 5.*NaN"), (0, 0, "all zero")]
)
def test_bad_weights(fifth, others, cause):
    with pytest.raises(po.DataError, match=f"weights.*{cause}"):
        NB().fit(XZ, Y, [*[others] * 4, fifth, others, others])


def test_given_priors():
    assert p(NB(priors={"b": 0.9, "a": 0.1}).fit(T[["x"]], Y)) == near(0.3808)
    for priors, cause in (
        ({"a": 0.5, "b": 0.2}, r"0\.7"),
        ([-0.1, 1.1], "negative"),
        ([1.0], "number of classes"),
    ):
        with pytest.raises(po.ParameterError, match=cause):
            NB(priors=priors).fit(XZ, Y)


@every_model
def test_unusual_labels(model):
    with pytest.warns(po.DataWarning, match="only one class"):
        assert model().fit(XZ[:3], Y[:3]).predict_proba(Q).tolist() == [[1]]
    predicted = model().fit(XZ, np.int8([-1] * 3 + [7] * 4)).predict(Q)
    assert (predicted.tolist(), predicted.dtype) == ([-1], np.int8)


@every_model
@pytest.mark.parametrize("order", list(itertools.permutations([slice(1), slice(1, 3), slice(3, 7)])))
@pytest.mark.filterwarnings("ignore:.*(only one class|only one row|shrunk toward 0):posteriori.DataWarning")
def test_chunks_and_merges(model, order):
    table = (T if model is NB else XZ).assign(z=T.z * 1e5)
    expected, query = equal(p(model().fit(T if model is NB else XZ, Y))), Q | {"z": 4e5}
    chunked = model()
    for rows in order:
        chunked.partial_fit(table[rows], Y[rows])
    first, second, third = (model().fit(table[rows], Y[rows]) for rows in order)
    assert p(chunked, query) == expected
    assert p(first.merge(second).merge(third), query) == expected


@pytest.mark.filterwarnings("ignore:.*(only one class|only one row):posteriori.DataWarning")
def test_a_column_may_be_blank_in_the_first_chunk():
    table = T.assign(c=[None, None, *T.c[2:]])
    first = pd.DataFrame({"x": T.x[:2], "z": T.z[:2], "c": np.nan})
    expected = equal(p(NB().fit(table, Y)))
    assert p(NB().partial_fit(first, Y[:2]).partial_fit(table[2:], Y[2:])) == expected
    assert p(NB().fit(first, Y[:2]).merge(NB().fit(table[2:], Y[2:]))) == expected


def test_failed_call(tmp_path):
    model, untouched = (po.MultinomialNB().fit(COUNTS, TEXT_LABELS) for _ in range(2))
    for call in model.fit, model.partial_fit:
        with pytest.raises(po.DataError):
            call(COUNTS - 1, list("ccccc"))
    for own, name in (model, "failed"), (untouched, "untouched"):
        own.partial_fit(COUNTS, TEXT_LABELS).save(tmp_path / name)
    assert (tmp_path / "failed").read_bytes() == (tmp_path / "untouched").read_bytes()


@pytest.mark.parametrize("model", [LDA, QDA])
def test_collinear_columns(model):
    with pytest.warns(po.DataWarning, match="'s' is collinear with the columns 'x', 'z'"):
        fitted = model().fit(XZ.assign(s=T.x + T.z), Y)
    assert p(fitted, Q | {"s": 7}) == equal(p(model().fit(XZ, Y)), 1e-6)


@every_model
def test_column_that_separates_perfectly(model):
    assert p(model().fit(T[["x"]].assign(f=[0] * 3 + [1] * 4), Y), {"x": 5, "f": 0}) > 0.99


@pytest.mark.parametrize("model", [LDA, QDA])
def test_more_columns_than_rows(model):
    table = np.array([[0, 1, 0, 1, 0], [1, 0, 1, 0, 2], [5, 6, 6, 5, 7], [6, 5, 5, 6, 5]])
    with pytest.warns(po.DataWarning, match="shrunk toward 0"):
        fitted = model().fit(table, list("aabb"))
    assert fitted.predict([[1] * 5, [5] * 5]).tolist() == ["a", "b"]
    units, query = np.array([1, 1e9, 1, 1e-9, 1]), np.full((1, 5), 3.2)
    with pytest.warns(po.DataWarning, match="shrunk toward 0"):
        rescaled = model().fit(table * units, list("aabb"))
    assert p(rescaled, query * units) == equal(p(fitted, query))


def peak_megabytes(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()


def test_memory():
    random = np.random.default_rng(0)
    table = random.normal(size=(500_000, 20))
    model = NB(n_jobs=2).fit(table, random.integers(100, size=len(table)))
    model.predict(table[:100])
    assert peak_megabytes(lambda: model.predict(table)) < 100
    counts, labels = (
        sparse.random_array((200_000, 1000), density=0.005, format="csr", rng=0),
        np.arange(200_000) % 2000,
    )
    po.MultinomialNB().fit(counts[:100], labels[:100])
    assert peak_megabytes(lambda: po.MultinomialNB(n_jobs=2).fit(counts, labels)) < 200


def test_damaged_and_newer_files(tmp_path):
    path = tmp_path / "model.bayes"
    NB().fit(T, Y).save(path)
    (tmp_path / "cut.bayes").write_bytes(path.read_bytes()[:-200])
    with pytest.raises(po.ModelFileError, match=r"cut\.bayes is damaged"):
        po.load(tmp_path / "cut.bayes")
    with zipfile.ZipFile(tmp_path / "new.bayes", "w") as archive:
        archive.writestr("model.json", '{"format": "posteriori model", "version": 99}')
    with pytest.raises(po.ModelFileError, match=r"new\.bayes has format version 99.*version 2"):
        po.load(tmp_path / "new.bayes")


@pytest.mark.parametrize(
    "family", [po.RobustGaussian(), po.KernelDensity(), po.Histogram(), po.Loess(), None]
)
def test_one_wild_training_value(family):
    random = np.random.default_rng(0)
    x = np.concatenate([random.normal(0, 1, 200), [1e12], random.normal(4, 1, 200)])
    model = (NB(numeric=family) if family else po.AutoBayes()).fit(x[:, None], ["a"] * 201 + ["b"] * 200)
    assert np.diag(model.predict_proba([[0], [4]])).min() > 0.9


def test_label_and_category_types_across_parts():
    table, labels = pd.DataFrame({"c": [1, 2, 1, 2]}), np.array([1, 2, 2, 2])
    whole, floating = (
        NB(numeric=po.Categorical()).fit(table.astype(kind), labels.astype(kind)) for kind in (int, float)
    )
    merged = whole.merge(floating)
    assert_array_equal(merged.classes_, np.array([1, 2]), strict=True)
    assert merged.tables_["c"].shape == (2, 2)
