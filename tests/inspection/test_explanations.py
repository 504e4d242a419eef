"""Explanations, reasons, importances, telling words and the summary."""

import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from samples import FAMILIES, mixed_table, model_of
from scipy import sparse, stats
from scipy.special import softmax

import posteriori as po
from posteriori.inspection.explanation.wording import factor_text, share_text, value_text
from posteriori.runtime import limits

TABLE = mixed_table(240)
# Among 10 defaults 6 rent, and among 30 who paid 6 do.
LOANS = pd.DataFrame(
    {
        "home": ["rent"] * 6 + ["own"] * 4 + ["rent"] * 6 + ["own"] * 24,
        "status": ["default"] * 10 + ["paid"] * 30,
    }
)
MESSAGES = pd.DataFrame(
    {
        "note": [
            "win cash now",
            "win a prize now",
            "cash prize",
            "lunch now",
            "team lunch today",
            "the team",
        ],
        "label": ["spam"] * 3 + ["ham"] * 3,
    }
)


def assert_adds_up(model, rows):
    why, proba = model.explain(rows), model.predict_proba(rows)
    assert why.values.shape == (len(proba), len(why.terms), len(model.classes_))
    assert np.isfinite(why.values).all()
    assert_allclose(softmax(why.baseline + why.values.sum(1), axis=1), proba, rtol=0, atol=1e-9)
    assert_allclose(why.proba, proba, rtol=0, atol=1e-9)
    return why


def centred(values):
    return values - values.mean(axis=-1, keepdims=True)


def counts(rows=400, columns=300, seed=0):
    random = np.random.default_rng(seed)
    labels = np.arange(rows) % 3
    rates = np.where(np.arange(columns) % 12 == labels[:, None], 0.5, 0.03)
    return sparse.csr_array(random.poisson(rates).astype(float)), labels


def text_model(family=None, **settings):
    return po.NaiveBayes(columns={"note": family or po.Text()}, **settings).fit(MESSAGES, "label")


@pytest.fixture(scope="module")
def crossed():
    """A table whose class depends on two columns together, and AutoBayes fitted on it."""
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(1500, 2)).round(3), columns=["u", "v"])
    table["side"], table["constant"] = random.choice(["left", "right"], 1500), 1
    odds = 3 * np.sign(table.u) * np.where(table.side == "left", 1, -1) + table.v
    table["label"] = np.where(random.logistic(odds) > 0, "yes", "no")
    return table, po.AutoBayes().fit(table, "label")


@pytest.mark.filterwarnings("ignore:.*left out of the means:posteriori.DataWarning")
@pytest.mark.parametrize("name", FAMILIES)
@settings(max_examples=3)
@given(
    wild=st.sampled_from([40, 1e6, 1e12]),
    cap=st.sampled_from([None, 2]),
    floor=st.sampled_from([None, 0.01]),
)
def test_every_family_adds_up_with_a_wild_value(name, wild, cap, floor):
    model, columns = model_of(name, max_evidence=cap, min_probability=floor)
    rows = mixed_table(12, 1)
    rows.loc[::2, ["x", "n"]] = wild
    why = assert_adds_up(model.fit(TABLE[columns], TABLE.label), rows)
    assert ("(max_evidence)" in why.terms, "(min_probability)" in why.terms) == (bool(cap), bool(floor))
    assert all(" toward " in reason for reasons in why.reasons() for reason in reasons)


@pytest.mark.parametrize(
    "name",
    [
        "GaussianNB", "MultinomialNB", "BernoulliNB", "CategoricalNB", "ComplementNB",
        "LinearDiscriminantAnalysis", "QuadraticDiscriminantAnalysis",
    ],
)  # fmt: skip
def test_the_drop_ins_add_up_over_many_rows(name):
    labels = np.arange(5000) % 5
    table = np.random.default_rng(0).poisson(1 + labels[:, None] * [0, 0.3, 1])
    why = assert_adds_up(getattr(po, name)().fit(table, labels), table)
    assert why.terms == [0, 1, 2]
    assert re.fullmatch(r"column \d = \d+: .*x toward class \d", why.reasons()[0][0])


def test_gaussian_evidence_is_the_log_density():
    table = TABLE[["x", "z", "label"]].dropna()
    groups = table.groupby("label")
    density = stats.norm.logpdf(
        table[["x", "z"]].to_numpy()[:, :, None], groups.mean().T, groups.std(ddof=0).T
    )
    why = po.NaiveBayes().fit(table, "label").explain(table)
    assert why.terms == ["x", "z"]
    assert_allclose(why.values, centred(density), atol=1e-6)
    assert_allclose(why.baseline, np.log(groups.size() / len(table)))


def test_lda_gives_each_column_its_own_line():
    table = TABLE[["x", "z", "label"]].dropna()
    model = po.LinearDiscriminantAnalysis().fit(table, "label")
    before, after = (model.explain(own).values for own in (table, table.assign(x=table.x + 1)))
    assert_allclose((after - before)[:, 0] - centred(model.coef_[:, 0]), 0, atol=1e-9)
    assert_allclose(after[:, 1], before[:, 1])


def test_auto_bayes_names_its_pairs(crossed):
    table, model = crossed
    why = assert_adds_up(model, table.mask(np.random.default_rng(0).random(table.shape) < 0.1))
    assert {"u & side", "side & u"} & set(why.terms)
    assert "constant" not in why.terms
    reason = model.explain({"u": 1.25, "v": 0, "side": "left", "constant": 1}).reasons(1)[0][0]
    assert sorted(reason.split(":")[0].split(" and ")) == ["side = left", "u = 1.25"]
    assert reason.endswith("toward yes")


def test_auto_bayes_on_text_beside_other_columns():
    why = assert_adds_up(po.AutoBayes(columns={"note": po.Text()}).fit(TABLE, "label"), TABLE)
    assert {"x", "note: café"} <= set(why.terms)


@pytest.mark.parametrize("model", [po.MultinomialNB(), po.BernoulliNB(), po.ComplementNB(), po.AutoBayes()])
@pytest.mark.parametrize("layout", ["csr", "csc"])
def test_sparse_rows_get_the_evidence_of_dense_ones_and_show_their_real_values(model, layout):
    matrix, labels = counts()
    rows = 7 * matrix[:30].asformat(layout)
    why, dense = assert_adds_up(model.fit(matrix, labels), rows), rows.toarray()
    in_full = assert_adds_up(model, dense)
    stored = why.to_frame().drop("(columns that are 0)", level="term", errors="ignore")
    assert len(stored) == rows.nnz
    assert_allclose(stored, in_full.to_frame().loc[stored.index.tolist()], atol=1e-12)
    for row, term, text in why.strongest()[["row", "term", "text"]].to_numpy():
        assert isinstance(term, str) or text == f"column {term} = {dense[row, term]:g}"


def test_explaining_leaves_a_sparse_matrix_as_it_was():
    matrix = sparse.csr_array(([2.0, 0.0, 1.0, 3.0], [2, 1, 0, 1], [0, 3, 4]))
    assert_adds_up(po.MultinomialNB().fit(matrix, [0, 1]), matrix)
    assert (matrix.indices.tolist(), matrix.data.tolist()) == ([2, 1, 0, 1], [2, 0, 1, 3])


def test_a_reason_gives_the_likelihood_ratio():
    model = po.NaiveBayes(categorical=po.Categorical(alpha=0)).fit(LOANS, "status")
    reasons = model.explain({"home": ["rent", "own", None, "boat"]}).reasons()
    assert reasons == [["home = rent: 3.0x toward default"], ["home = own: 2.0x toward paid"], [], []]


def test_reasons_come_strongest_first_across_columns_and_words():
    why = po.NaiveBayes(columns={"note": po.Text()}).fit(TABLE, "label").explain(TABLE)
    order = np.argsort(-why.proba, axis=1)
    rows = np.arange(len(TABLE))
    pulls = np.abs(why.values[rows, :, order[:, 0]] - why.values[rows, :, order[:, 1]])
    found = why.strongest(3)
    assert_allclose(found.pull.abs().to_numpy().reshape(-1, 3), -np.sort(-pulls)[:, :3])
    assert_allclose(pulls[found.row, [why.terms.index(term) for term in found.term]], found.pull.abs())


def test_reasons_toward_a_class_never_favour_another():
    model = po.NaiveBayes(categorical=po.Categorical(alpha=0)).fit(LOANS, "status")
    why = model.explain({"home": ["rent", "own"]})
    assert why.reasons(toward="default") == [["home = rent: 3.0x toward default"], []]
    assert why.reasons(toward="paid") == [[], ["home = own: 2.0x toward paid"]]
    with pytest.raises(po.ParameterError, match="toward names 'late'"):
        why.reasons(toward="late")


@pytest.mark.parametrize("label", [0, 1, 2])
def test_among_many_classes_reasons_toward_one_are_its_largest_leads_over_the_best_other(label):
    why = po.NaiveBayes(columns={"note": po.Text()}).fit(TABLE, "label").explain(TABLE)
    other = np.where(np.arange(3) == label, -1, why.proba).argmax(axis=1)
    leads = why.values[:, :, label] - why.values[np.arange(len(TABLE)), :, other]
    expected = -np.sort(-leads)[:, :4]
    found = why.strongest(4, toward="abc"[label])
    assert_allclose(found.pull, expected[expected > 1e-9])
    assert set(found.toward) == {"abc"[label]}


def test_by_column_halves_a_pair_and_gives_an_unused_column_nothing(crossed):
    table, model = crossed
    why = model.explain(table[:50])
    folded = why.by_column()
    assert folded.terms == ["u", "v", "side", "constant"]
    for name, values in zip(folded.terms, folded.values.swapaxes(0, 1), strict=True):
        parts = [term.split(" & ") for term in why.terms]
        assert_allclose(values, [(name in names) / len(names) for names in parts] @ why.values, atol=1e-12)


@pytest.mark.parametrize("family", [po.Text(), po.Text("bernoulli")])
@pytest.mark.parametrize("limit", [{}, {"max_evidence": 1}])
def test_by_column_adds_up_the_words_of_a_text(family, limit):
    model = po.NaiveBayes(columns={"note": family}, **limit).fit(TABLE, "label")
    folded = model.explain(TABLE).by_column()
    assert folded.terms == [*TABLE.columns[:-1], *["(max_evidence)"] * len(limit)]
    assert_allclose(softmax(folded.baseline + folded.values.sum(1), axis=1), model.predict_proba(TABLE))


def test_by_column_gives_a_sparse_zero_its_own_evidence():
    matrix, labels = counts()
    model = po.BernoulliNB().fit(matrix, labels)
    dense = model.explain(matrix[:5].toarray())
    assert_allclose(model.explain(matrix[:5]).by_column().values, dense.values)


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
def test_shap_draws_the_log_odds_of_the_positive_class():
    shap, pyplot = pytest.importorskip("shap"), pytest.importorskip("matplotlib.pyplot")
    table = TABLE[TABLE.label != "c"]
    model = po.NaiveBayes(columns={"note": po.Text()}, positive="a").fit(table, "label")
    why, log_proba = model.explain(table).to_shap(), model.predict_log_proba(table)
    assert_allclose(why.base_values + why.values.sum(axis=1), log_proba[:, 0] - log_proba[:, 1])
    assert_allclose(why.data[:, 0].astype(float), table.x)
    for ax in (
        lambda: shap.plots.beeswarm(why, show=False),
        lambda: shap.plots.waterfall(why[0], show=False),
    ):
        assert any("colour" in tick.get_text() for tick in ax().figure.axes[0].get_yticklabels())
        pyplot.close("all")

    model.fit(TABLE, "label").set_params(positive=None)
    why = model.explain(TABLE).to_shap()
    assert_allclose(softmax(why.base_values + why.values.sum(axis=1), axis=1), model.predict_proba(TABLE))
    assert_allclose(model.explain(TABLE).to_shap("b").values, why[:, :, "b"].values)


def test_one_row_is_explained_as_it_is_among_many():
    model = po.NaiveBayes(columns={"note": po.Text()}).fit(TABLE, "label")
    among_many = model.explain(TABLE).reasons(20)
    for row in range(0, 240, 12):
        assert model.explain(TABLE[row : row + 1]).reasons(20) == [among_many[row]]
        assert model.explain(TABLE.iloc[row].to_dict()).reasons(20) == [among_many[row]]


def test_words_are_terms():
    why = assert_adds_up(text_model(), {"note": ["Win, win LUNCH zebra", None]})
    assert sorted(why.terms) == ["note: lunch", "note: win"]
    # With 9 words known, "win" has a share of 3/18 in spam and 1/16 in ham, and "lunch" 1/18 and 3/16.
    expected = ['note has "win" 2 times: 7.1x toward spam', 'note has "lunch": 3.4x toward ham']
    assert why.reasons() == [expected, []]


def test_values_read_as_they_were_written():
    table = pd.DataFrame(
        {
            "day": pd.to_datetime(["2024-03-01", "2024-03-09", "2025-01-01", "2025-02-03"]),
            "pay\n": [21000, 25e3, 9e4, 8e4],
        }
    )
    why = po.NaiveBayes().fit(table, [False, False, True, True]).explain(table[:1])
    assert set(why.strongest().text) == {"day = 2024-03-01", "pay = 21,000"}
    assert why.reasons()[0][0].endswith("toward False")
    values = [2007, 1234.56, 1234567.8, np.float32(0.1).item(), True, "a\x1b[2Jb"]
    assert list(map(value_text, values)) == ["2007", "1234.56", "1,234,568", "0.1", "True", "a [2Jb"]
    assert list(map(factor_text, np.log([1.002, 3.14, 250, 1e9]))) == [
        "1.002x",
        "3.1x",
        "250x",
        "over 1,000,000x",
    ]
    assert list(map(share_text, [0, 1e-9, 0.5, 0.99999])) == ["0.0%", "under 0.01%", "50.0%", "over 99.9%"]


def test_the_cap_is_a_term_of_what_it_takes_away():
    model = po.NaiveBayes(categorical=po.Categorical(alpha=0), max_evidence=np.log(2)).fit(LOANS, "status")
    assert model.explain({"home": "rent"}).reasons() == [
        ["home = rent: 3.0x toward default", "the cap on each column's evidence: 1.5x toward paid"]
    ]


@pytest.mark.parametrize("limit", [{}, {"min_probability": 0.01}, {"max_evidence": 3}])
def test_no_evidence_makes_up_for_a_class_that_is_ruled_out(limit):
    table = pd.DataFrame({"size": [-9, 9, -1, 1], "kind": ["p", "p", "q", "q"]})
    labels, row = ["wide", "wide", "narrow", "narrow"], {"size": 1e6, "kind": "q"}
    assert_adds_up(po.NaiveBayes(categorical=po.Categorical(alpha=0), **limit).fit(table, labels), row)
    assert_adds_up(po.NaiveBayes(priors={"wide": 0, "narrow": 1}, **limit).fit(table, labels), row)


@pytest.mark.parametrize("kind", ["multinomial", "bernoulli"])
@pytest.mark.parametrize("limit", [{}, {"max_evidence": 3}])
def test_unsmoothed_words_add_up(kind, limit):
    assert_adds_up(text_model(po.Text(kind, alpha=0), **limit), {"note": ["win now", "team", "now", None]})


def test_the_threshold_decides_which_side_reasons_compare():
    model = po.NaiveBayes(threshold=0.9).fit(LOANS, "status")
    assert model.explain(LOANS).predictions.tolist() == model.predict(LOANS).tolist() == ["default"] * 40


def test_the_frame_keeps_the_index():
    rows = TABLE[["x", "colour"]][:3].set_axis(["p", "q", "p"])
    why = po.NaiveBayes().fit(TABLE[["x", "colour"]], TABLE.label).explain(rows)
    frame = why.to_frame()
    assert frame.index.tolist() == [(row, term) for row in "pqp" for term in ("x", "colour")]
    assert frame.columns.tolist() == ["a", "b", "c"]
    assert_allclose(frame, why.values.reshape(6, 3))
    assert "Row q: " in repr(why)


def test_files_no_rows_and_one_class(tmp_path):
    model = po.NaiveBayes(columns={"note": po.Text()}).fit(TABLE, "label")
    TABLE.to_parquet(path := tmp_path / "rows.parquet")
    assert model.explain(path).reasons() == model.explain(TABLE).reasons()
    nothing = model.explain(TABLE[:0])
    assert (nothing.reasons(), len(nothing.to_frame()), len(nothing.values)) == ([], 0, 0)
    with pytest.warns(po.DataWarning, match="only one class"):
        of_one_class = po.NaiveBayes().fit([[1], [2]], ["a", "a"])
    assert of_one_class.explain([[3]]).reasons() == [[]]


def test_bad_requests(monkeypatch):
    model = po.NaiveBayes().fit(TABLE[["x"]], TABLE.label)
    with pytest.raises(po.DataError, match="'x' has inf in row 2"):
        model.explain({"x": [1, np.inf]})
    with pytest.raises(po.ParameterError, match="top must be"):
        model.explain(TABLE).reasons(0)
    with pytest.raises(po.ParameterError, match="no text column"):
        model.telling_words()
    monkeypatch.setattr(limits, "EXPLANATION_CELLS", 100)
    with pytest.raises(po.LimitError, match="fewer rows"):
        model.explain(TABLE)
    why = text_model().explain(pd.concat([MESSAGES] * 5))
    assert len(why.reasons()) == 30
    with pytest.raises(po.LimitError, match="reasons"):
        _ = why.values


@pytest.mark.parametrize(
    "model",
    [
        po.NaiveBayes(),
        po.NaiveBayes(numeric=po.KernelDensity()),
        po.QuadraticDiscriminantAnalysis(),
        po.AutoBayes(),
    ],
)
def test_importances_are_near_the_mean_absolute_evidence_of_the_training_rows(model):
    labels = np.arange(3000) % 2
    table = np.random.default_rng(0).normal(labels[:, None] * [0.5, 1.5, 0, 1])
    why = model.fit(table, labels).explain(table)
    means = np.abs(why.values).mean(axis=(0, 2))
    by_column = [sum(means[at] for at, term in enumerate(why.terms) if term == column) for column in range(4)]
    assert model.feature_importances_.sum() == pytest.approx(1)
    assert_allclose(model.feature_importances_, by_column / means.sum(), atol=0.04)


def test_a_telling_word_sets_one_class_apart_from_every_other():
    notes = ["bank rate", "bank dollar", "goal"] * 20
    model = po.NaiveBayes(columns={"note": po.Text()}).fit(
        {"note": notes}, ["interest", "money", "sport"] * 20
    )
    words = model.telling_words(top=1)
    assert words[["class", "word"]].to_numpy().tolist() == [
        ["interest", "rate"],
        ["money", "dollar"],
        ["sport", "goal"],
    ]
    assert words.evidence[0] == pytest.approx(np.log((21 / 44) / (1 / 24)))


def test_the_summary_of_auto_bayes_starts_with_its_terms_and_fits_a_terminal(crossed):
    summary = crossed[1].summary()
    assert summary.index("Weights of pairs") < summary.index("v: its own evidence")
    assert max(map(len, summary.splitlines())) <= 80
    assert "'constant' is left out" in summary
    assert "side: its own evidence" not in summary or crossed[1].tables_["side"].to_numpy().any()


@pytest.mark.parametrize("positive", ["default", "paid"])
def test_a_table_of_log_odds_for_two_classes_shows_the_whole_effect(positive):
    model = po.AutoBayes(positive=positive).fit(pd.concat([LOANS] * 100), "status")
    # Renting multiplies the odds of default by 3, and owning divides them by 2.
    expected = np.log([1 / 2, 3]) * (1 if positive == "default" else -1)
    assert_allclose(model.tables_["home"].loc[positive, ["own", "rent"]], expected, rtol=0.15)
    heading, _, line = model.summary().split("home: ")[1].splitlines()[:3]
    assert heading.endswith(f"log odds of {positive}")
    assert_allclose([float(cell) for cell in line.split()[1:]], expected, rtol=0.15)


def test_the_summary_calls_a_weighted_column_by_its_kind(crossed):
    summary = crossed[1].summary()
    assert re.search(r"^v +[\d.]+% +number$", summary, re.MULTILINE)
    assert re.search(r"^side +[\d.]+% +category$", summary, re.MULTILINE)


def test_the_summary_stays_short_and_escapes_names():
    matrix, labels = counts(columns=2000)
    assert len(po.MultinomialNB().fit(matrix, labels).summary().splitlines()) < 80
    summary = po.NaiveBayes().fit(LOANS.rename(columns={"home": "<b>home"}), "status").summary()
    assert re.search(r"default +0\.4167 +0\.5833", summary)
    assert "<b>" not in summary._repr_html_()
