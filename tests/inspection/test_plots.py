"""Every kind of plot: that it draws the model's own numbers, and stays readable on hard data."""

from io import BytesIO

import dask.dataframe as dd
import matplotlib
import matplotlib.style
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.text import Text
from numpy.testing import assert_allclose
from samples import FAMILIES, mixed_table, model_of
from scipy import stats
from scipy.special import expit
from sklearn.datasets import load_iris
from sklearn.metrics import auc, confusion_matrix, log_loss, roc_auc_score

import posteriori as po
from posteriori.inspection.plots import style
from posteriori.inspection.plots.effects import margin_of_error
from posteriori.inspection.plots.probing import evidence_given, posterior_given
from posteriori.inspection.plots.variables import variable_of

TABLE = mixed_table(240).set_axis([f"r{row}" for row in range(240)])
NUMBERS = TABLE[["x", "z", "label"]].dropna()
KINDS = ["pdf", "cdf", "posterior", "log_odds", "boundary", "importance"]


def curves(figure):
    """The model's line for each class, in the first panel."""
    return {own.get_label(): own.get_xydata().T for own in figure.axes[0].lines if own.get_label()[0] != "_"}


def ticks(ax):
    return [tick.get_text() for tick in ax.get_xticklabels()]


def marked(figure):
    return next(own for own in figure.axes[0].lines if own.get_gid() == "marked").get_xydata()[0]


def texts(figure):
    return [own.get_text() for own in figure.findobj(Text) if own.get_text()]


@pytest.fixture(scope="module")
def gaussian():
    return po.NaiveBayes().fit(NUMBERS, "label")


@pytest.fixture(scope="module")
def auto():
    return po.AutoBayes().fit(TABLE.drop(columns="note"), "label")


@pytest.mark.filterwarnings("ignore:.*left out of the means:posteriori.DataWarning")
@pytest.mark.parametrize("name", FAMILIES)
def test_every_family_draws_with_and_without_data(name):
    model, columns = model_of(name)
    model.fit(TABLE[[*columns, "label"]], "label")
    panels = iter(Figure().subplots(1, 4))
    for kind, data in [("pdf", None), ("pdf", TABLE), ("cdf", TABLE), ("posterior", None)]:
        model.plot(kind, data, columns[0], ax=(ax := next(panels)))
        assert ax.has_data() or (name, kind, data) == ("complement", "pdf", None)
        assert all(np.isfinite(own.get_ydata()).all() for own in ax.lines if kind != "posterior")


@pytest.mark.parametrize("kind", KINDS)
def test_auto_bayes_draws_every_kind(auto, kind):
    assert auto.plot(kind, TABLE, row="r7").axes[0].has_data()
    assert kind == "log_odds" or auto.plot(kind).axes[0].has_data()


@pytest.mark.parametrize("kind", ["pdf", "cdf"])
def test_the_curves_are_the_fitted_normals(gaussian, kind):
    for label, (x, y) in curves(gaussian.plot(kind, features="x")).items():
        own = NUMBERS.x[NUMBERS.label == label]
        assert_allclose(y, getattr(stats.norm(own.mean(), own.std(ddof=0)), kind)(x), atol=1e-6)


@pytest.mark.parametrize("name", ["robust", "kernel", "histogram", "loess", "gamma", "qda", "auto"])
def test_a_cdf_is_the_area_under_its_pdf_and_follows_the_data(name, auto):
    model = auto if name == "auto" else model_of(name)[0].fit(NUMBERS, "label")
    (x, height), (_, below) = (curves(model.plot(kind, TABLE, "x"))["b"] for kind in ("pdf", "cdf"))
    assert np.trapezoid(height, x) == pytest.approx(below[-1] - below[0], abs=0.01)
    assert_allclose(below, stats.ecdf(NUMBERS.x[NUMBERS.label == "b"]).cdf.evaluate(x), atol=0.2)


def test_bars_are_the_shares_of_the_categories():
    table = TABLE[["colour", "label"]].dropna()
    ax = po.NaiveBayes(categorical=po.Categorical(alpha=0)).fit(table, "label").plot().axes[0]
    expected = pd.crosstab(table.label, table.colour, normalize="index")
    assert sorted(ticks(ax)) == list(expected)
    assert_allclose([bars.datavalues for bars in ax.containers], expected[ticks(ax)])


@pytest.mark.parametrize(
    "order",
    [
        ["jan", "mar", "may", "sept", "dec"],
        ["Monday", "Tuesday", "Thursday", "Saturday", "Sunday"],
        [1, 2, 9, 10, 30],
    ],
)
def test_months_weekdays_and_numbers_keep_their_order(order):
    values = np.random.default_rng(0).choice(order, 300)
    model = po.NaiveBayes(columns={"when": po.Categorical()}).fit({"when": values}, np.arange(300) % 2)
    assert ticks(model.plot().axes[0]) == list(map(str, order))


@pytest.mark.parametrize("positive", [True, False])
def test_other_categories_are_in_the_order_of_their_effect(positive):
    rates = {"clerk": 5, "cook": 9, "may": 1, "vet": 3}
    table = pd.DataFrame([(job, row < rate) for job, rate in rates.items() for row in range(10)])
    model = po.NaiveBayes(categorical=po.Categorical(alpha=0), positive=positive).fit(table[[0]], table[1])
    ax = model.plot("posterior").axes[0]
    assert ticks(ax) == sorted(rates, key=rates.get, reverse=positive)
    expected = [rates[job] / 10 if positive else 1 - rates[job] / 10 for job in ticks(ax)]
    assert_allclose([bar.get_height() for bar in ax.patches], expected)


def test_two_classes_get_one_curve_for_the_positive_class():
    table = NUMBERS[NUMBERS.label != "c"]
    model = po.NaiveBayes(positive="a").fit(table, "label")
    figure = model.plot("posterior", features="x")
    ((label, (x, y)),) = curves(figure).items()
    assert label == "a"
    assert_allclose(y, model.predict_proba({"x": x, "z": x * np.nan})[:, 0])
    assert [shape.get_gid() for shape in figure.axes[0].collections] == ["band"]


@pytest.mark.parametrize("family", [po.Gaussian(), po.Histogram(edges=[-0.5, 0.5, 1.5]), po.KernelDensity()])
def test_the_band_is_as_wide_as_the_curve_varies_between_samples(family):
    random, labels, x = np.random.default_rng(0), np.arange(3000) < 600, np.array([-0.7, 0.3, 1.6])
    estimates = []
    for _ in range(60):
        values = np.where(random.random(3000) < 0.7, np.nan, random.normal(labels))
        model = po.NaiveBayes(numeric=family).fit(values[:, None], labels).fitted_model_
        estimates.append(evidence_given(model, {0: x})[:, 1])
    margin = margin_of_error(model, variable_of(model, 0, None), x)
    assert_allclose(margin, 1.96 * np.std(estimates, axis=0), rtol=0.35)


def test_a_pair_is_tinted_by_the_class_that_its_term_favours():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"left": random.choice(["p", "q"], 800), "right": random.choice(["r", "s"], 800)})
    labels = ((table.left == "p") == (table.right == "r")) ^ (random.random(800) < 0.1)
    ax = po.AutoBayes().fit(table, labels).plot("pairs").axes[0]
    up = [tick.get_text() for tick in ax.get_yticklabels()]
    for row, tints in zip(up, ax.images[0].get_array(), strict=True):
        for column, tint in zip(ticks(ax), tints, strict=True):
            agree = {row, column} in ({"p", "r"}, {"q", "s"})
            assert to_hex(tint[:3]) == style.colour(int(agree))


@pytest.mark.parametrize("name", ["gaussian", "kernel", "lda", "qda"])
def test_the_posterior_is_the_prediction_from_that_column_alone(name):
    model = model_of(name)[0].fit(NUMBERS, "label")
    x, y = curves(model.plot("posterior", features="x"))["c"]
    assert_allclose(y, model.predict_proba({"x": x, "z": x * np.nan})[:, 2], atol=1e-9)


def test_the_loess_figure_of_iris_changes_its_lead_where_orange_s_does():
    lines = curves(
        po.NaiveBayes(numeric=po.Loess()).fit(*load_iris(return_X_y=True)).plot("posterior", None, 0)
    )
    leading = np.argmax([y for _, y in lines.values()], axis=0)
    assert_allclose(lines["0"][0][np.flatnonzero(np.diff(leading))], [5.46, 6.15], atol=0.06)


def test_auto_bayes_knows_more_from_one_column_than_from_none():
    random, labels = np.random.default_rng(0), np.arange(900) % 3
    table = random.normal(size=(900, 1)) + random.normal(labels[:, None] * [0.5, 0, 1, -0.3], 0.3)
    fit = po.AutoBayes().fit(table, labels).fitted_model_
    losses = [log_loss(labels, posterior_given(fit, {at: table[:, at]})) for at in range(4)]
    assert max(losses) < np.log(3) + 0.05
    assert min(losses) < np.log(3) - 0.1


def test_with_every_column_known_the_posterior_is_the_prediction():
    model = po.AutoBayes().fit(NUMBERS, "label")
    known = {name: NUMBERS[name].to_numpy() for name in ("x", "z")}
    assert_allclose(posterior_given(model.fitted_model_, known), model.predict_proba(NUMBERS))


def test_the_boundary_lies_at_the_threshold():
    table = NUMBERS[NUMBERS.label != "c"]
    model = po.NaiveBayes(threshold=0.8).fit(table, "label")
    x, z = model.plot("boundary", table, ["x", "z"]).axes[0].collections[0].get_paths()[0].vertices.T
    assert_allclose(model.predict_proba({"x": x, "z": z})[:, 1], 0.8, atol=0.005)


def test_log_odds_mark_the_mistakes_and_the_row():
    table = NUMBERS[NUMBERS.label != "c"]
    model = po.NaiveBayes().fit(table, "label")
    figure, odds = model.plot("log_odds", table, row=4), np.diff(model.predict_log_proba(table))[:, 0]
    right, wrong = (own.get_offsets() for own in figure.axes[0].collections)
    assert_allclose(wrong[:, 0], odds[model.predict(table) != table.label])
    assert marked(figure)[0] == pytest.approx(odds[4])
    assert marked(figure).tolist() in np.vstack([right, wrong]).tolist()


def test_discriminant_axes_are_those_of_transform():
    model = po.LinearDiscriminantAnalysis().fit(NUMBERS, "label")
    assert_allclose(marked(model.plot("axes", NUMBERS, row=3)), np.asarray(model.transform(NUMBERS))[3])


@pytest.mark.parametrize(("shift", "lowest", "highest"), [(0, 0.3, 0.65), (1, 0.9, 1)])
def test_on_wide_data_the_axes_separate_only_classes_that_differ(shift, lowest, highest):
    labels = np.arange(120) % 3
    table = np.random.default_rng(0).normal(size=(120, 70)) + shift * (np.arange(70) % 3 == labels[:, None])
    model = po.LinearDiscriminantAnalysis().fit(table, labels)
    figure = model.plot("axes", table, row=0, y=labels)
    points = np.vstack([cloud.get_offsets() for cloud in figure.axes[0].collections[:3]])
    toward_first = model.transform(table[labels == 0]).mean(axis=0)
    assert roc_auc_score(labels == 0, model.transform(table) @ toward_first) > 0.9
    assert lowest < roc_auc_score(np.arange(120) < 40, points @ toward_first) <= highest
    assert_allclose(marked(figure), points[0])
    assert any(text.startswith("held out") for text in texts(figure))
    assert any(
        text.startswith("not held out") for text in texts(model.plot("axes", table[:60], y=labels[:60]))
    )


@pytest.mark.parametrize("source", ["frame", "file", "stream", "dask", "unlabelled", "kept"])
def test_a_row_is_found_in_any_source(source, tmp_path):
    NUMBERS.to_csv(path := tmp_path / "rows.csv", index=False)
    model = po.NaiveBayes(keep_data=True).fit(NUMBERS, "label")
    data = {
        "frame": NUMBERS,
        "file": path,
        "stream": pa.table(NUMBERS).to_reader(50),
        "dask": dd.from_pandas(NUMBERS, 3, sort=False),
        "unlabelled": NUMBERS[["x", "z"]],
        "kept": None,
    }[source]
    assert marked(model.plot("pdf", data, "x", row=-20))[0] == NUMBERS.x.iloc[-20]


def test_a_row_may_be_an_index_label_and_have_no_class(gaussian):
    table = NUMBERS.assign(label=NUMBERS.label.mask(NUMBERS.index == "r10"))
    figure = gaussian.plot("cdf", table, "x", row="r10")
    assert marked(figure)[0] == NUMBERS.x["r10"]
    assert f"row r10: {NUMBERS.x['r10']}" in texts(figure)


def test_many_rows_are_sampled_fairly_and_a_rare_class_keeps_its_histogram():
    labels = np.arange(200_000) < 20
    table = np.random.default_rng(0).normal(labels[:, None] * [3, 3])
    model = po.GaussianNB().fit(table, labels)
    assert len(model.plot("pdf", table, 0, y=labels).axes[0].patches) == 2
    figure = model.plot("boundary", table, y=labels)
    assert "a random 3,000 of 200,000 rows" in texts(figure)
    assert len(figure.axes[0].collections[-1].get_offsets()) <= 3


def test_the_waterfall_steps_from_the_prior_to_the_log_odds(auto):
    ax = auto.explain(TABLE).plot("r5", top=2).axes[0]
    *steps, total = (bar.get_width() for bar in ax.patches)
    second, first = np.sort(auto.predict_log_proba(TABLE)[5])[-2:]
    assert len(steps) == 5  # the prior, the intercept, two terms and the rest
    assert_allclose([sum(steps), total], first - second)


@pytest.mark.parametrize("rule", [{"threshold": 0.2}, {"costs": {("a", "rest"): 4}}])
def test_the_waterfall_starts_at_the_true_prior_and_shows_the_cut_off(rule):
    name = "the share of the household's income that goes on repaying unsecured loans"
    table, labels = (
        NUMBERS[["x", "z"]].rename(columns={"x": name}),
        NUMBERS.label.where(NUMBERS.label == "a", "rest"),
    )
    model = po.AutoBayes(positive="a", **rule).fit(table, labels)
    ax = model.explain(table).plot(1).axes[0]
    assert expit(ax.patches[0].get_width()) == pytest.approx((labels == "a").mean())
    assert expit(ax.patches[-1].get_width()) == pytest.approx(model.predict_proba(table)[1, 0])
    (cutoff,) = (line for line in ax.lines if line.get_gid() == "cutoff")
    assert expit(cutoff.get_xdata()[0]) == pytest.approx(0.2)
    assert any(name in tick.get_text().replace("\n", " ") for tick in ax.get_yticklabels())


def test_among_many_classes_the_total_passes_the_cut_off_just_when_the_row_is_flagged():
    model = po.NaiveBayes(positive="b", threshold=0.3).fit(NUMBERS, "label")
    rows = NUMBERS.iloc[np.argsort(np.abs(model.predict_proba(NUMBERS)[:, 1] - 0.3))[:6]]
    why = model.explain(rows)
    for row, prediction in enumerate(model.predict(rows)):
        ax = why.plot(row).axes[0]
        assert (ax.patches[-1].get_width() >= ax.lines[-1].get_xdata()[0]) == (prediction == "b")


def test_the_user_s_settings_change_no_figure(gaussian):
    def pictures():
        figures = gaussian.plot("boundary", NUMBERS), gaussian.explain(NUMBERS).plot()
        return [figure._repr_png_() for figure in figures]

    plain = pictures()
    with matplotlib.style.context(["dark_background", {"text.usetex": True, "font.size": 30}]):
        before = dict(matplotlib.rcParams)
        assert pictures() == plain
        assert dict(matplotlib.rcParams) == before


def test_text_is_light_on_the_user_s_dark_axes(gaussian):
    with matplotlib.style.context("dark_background"):
        ax = Figure().subplots()
        gaussian.plot("pdf", ax=ax)
    labels = [*ax.get_xticklabels(), ax.xaxis.label, *ax.get_legend().get_texts()]
    assert {to_hex(label.get_color()) for label in labels} == {"#ffffff"}


def test_the_plots_of_an_evaluation(gaussian):
    result = po.evaluate(gaussian, NUMBERS)
    confusion, calibration, roc = result.plot().axes
    expected = confusion_matrix(NUMBERS.label, gaussian.predict(NUMBERS))
    assert [int(own.get_text()) for own in confusion.texts] == expected.ravel().tolist()
    assert_allclose(calibration.lines[0].get_ydata(), result.calibration["observed"])
    assert np.mean([auc(*own.get_xydata().T) for own in roc.lines[:3]]) == pytest.approx(result.auc)


def test_axes_labels_and_line_styles_are_the_caller_s(gaussian):
    before, figure = dict(matplotlib.rcParams), Figure()
    ax = figure.subplots()
    assert gaussian.plot("pdf", ax=ax, xlabel="across", ylabel="up", title="over", ls=":", lw=3) is figure
    assert (ax.get_xlabel(), ax.get_ylabel(), ax.get_title()) == ("across", "up", "over")
    assert {(own.get_linestyle(), own.get_linewidth()) for own in ax.lines} == {(":", 3)}
    assert dict(matplotlib.rcParams) == before


def test_twenty_classes_long_names_dollars_and_an_outlier():
    random, labels = np.random.default_rng(0), np.arange(600) % 20
    name, bad_maths = "a long name, " * 20 + "in $", r"$\frac{$"
    table = pd.DataFrame(
        {name: random.normal(labels), bad_maths: [f"{bad_maths}{own % 7}" for own in labels]}
    )
    table.loc[0, name] = 1e12
    table[f"{bad_maths} kind"] = [f"{bad_maths} {own}" for own in labels]
    model = po.NaiveBayes(numeric=po.RobustGaussian()).fit(table, f"{bad_maths} kind")
    figures = [model.plot(kind, table, row=0) for kind in ("pdf", "log_odds", "boundary", "importance")]
    for figure in [*figures, model.explain(table).plot(), po.evaluate(model, table).plot("confusion")]:
        figure.savefig(BytesIO(), format="png", dpi=40)  # it would raise on reading the names as mathematics
        drawn, (width, height) = figure.get_tightbbox(), figure.get_size_inches()
        assert min(drawn.x0, drawn.y0, width - drawn.x1, height - drawn.y1) > -0.1
    figure = model.plot("pdf", table, name)
    assert figure.axes[0].get_xlim()[1] < 30
    assert "1 row beyond the axis" in texts(figure)
    assert len({(own.get_color(), own.get_linestyle()) for own in figure.axes[0].lines}) == 20


def test_among_7000_columns_the_most_important_are_drawn():
    labels = np.arange(100) % 2
    table = np.random.default_rng(0).normal(size=(100, 7000))
    table[:, 4321] += 5 * labels
    model = po.GaussianNB().fit(table, labels)
    panels = model.plot("pdf", table, y=labels).axes
    assert (len(panels), panels[0].get_xlabel()) == (6, "column 4321")
    bars = model.plot("importance").axes[0].containers[0].datavalues
    assert_allclose(bars, np.sort(model.feature_importances_)[:-21:-1])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"kind": "pie"}, "kind must be one of"),
        ({"features": "y"}, "'y'"),
        ({"row": 3}, "no data"),
        ({"data": NUMBERS, "row": 999}, "no row 999"),
        ({"kind": "log_odds"}, "keep_data"),
        ({"kind": "boundary", "features": ["x"]}, "two columns"),
        ({"kind": "axes"}, "Only LDA"),
        ({"kind": "pairs"}, "no term for a pair"),
        ({"colour": "red"}, "no option 'colour'"),
    ],
)
def test_bad_requests(gaussian, arguments, message):
    with pytest.raises(po.PosterioriError, match=message):
        gaussian.plot(**arguments)
