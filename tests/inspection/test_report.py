"""The report: what it says, that it is honest about quality, and how a browser lays it out."""

import html
import json
import os
import re
import shutil
import subprocess

import matplotlib.style
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from samples import mixed_table
from scipy import sparse
from sklearn.metrics import roc_auc_score

import posteriori as po

TABLE = mixed_table(240).drop(columns=["n", "m", "z"])
BROWSER = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
needs_browser = pytest.mark.skipif(BROWSER is None, reason="there is no Chromium on the PATH")
MARKUP = "\"'><i id=planted></i><script>document.title='ran'</script>{{ 7*7 }}"


@pytest.fixture
def report(tmp_path):
    def words_of(model, *data, **options):
        model.report(path := tmp_path / "report.html", *data, **options)
        body = path.read_text(encoding="utf-8").partition("<body>")[2]
        return " ".join(html.unescape(re.sub(r"</?(b|i|span)\b[^>]*>", "", body)).split())

    return words_of


def accuracy_in(words):
    return float(re.search(r"it is right ([\d.]+)%", words)[1]) / 100


def noise(rows):
    """Random labels, and codes by which a model can learn them by heart."""
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.integers(0, rows // 3, (rows, 6)).astype(str)).add_prefix("code")
    return table.assign(label=random.choice(["p", "q"], rows))


@pytest.mark.parametrize(
    "model", [po.AutoBayes(columns={"note": po.Text()}), po.NaiveBayes(columns={"note": po.Text()})]
)
def test_it_says_what_was_fitted_and_left_out(model, report):
    table = TABLE.assign(key=[f"k{row}" for row in TABLE.index])
    with pytest.warns(po.DataWarning, match="identifier"):
        model.fit(table, "label")
    words = report(model, table)
    assert f"{type(model).__name__} learnt 3 classes from 240 rows" in words
    assert re.search(r"Left out.*key: [^<]*identifier", words)
    assert f"{model.feature_importances_.max():.1%}" in words
    assert "<q>café</q>" in words
    assert "5-fold cross-validation on the 240 rows" in words


@pytest.mark.parametrize("held_out", [False, True])
@pytest.mark.parametrize(("rows", "threshold"), [(600, None), (4000, "accuracy")])
def test_training_scores_are_never_shown(report, held_out, rows, threshold):
    table = noise(rows)
    model = po.NaiveBayes(threshold=threshold, columns={tuple(table)[:-1]: po.Categorical()})
    assert model.fit(table, "label").score(table) > 0.9
    words = report(model, table.sample(frac=1, random_state=0), held_out=held_out)
    assert accuracy_in(words) < 0.58
    assert ("the ones that the model learnt from" in words) == held_out
    assert ("measured on the other 1,000" in words) == (threshold is not None)


def test_held_out_rows_are_scored_by_the_model_itself_and_its_worst_mistake_explained(report):
    model = po.NaiveBayes().fit(TABLE[["x", "label"]], "label")
    new = mixed_table(240, seed=1).set_axis([f"case-{row}" for row in range(240)])
    new.loc["case-30", "x"] = 14.25
    words = report(model, new, held_out=True)
    assert accuracy_in(words) == pytest.approx(model.score(new), abs=0.0005)
    assert re.search(r"<h3>Row ([^<]*)", words)[1] == "case-30"
    assert re.search(r"It is a, but was taken for c .*?x = 14.25 [^<]*x toward c", words)


def test_with_a_rare_class_it_leads_with_ranking_lift_and_the_cut_off(report):
    """The rare class sorts first, and is not named as positive."""
    random = np.random.default_rng(0)
    is_bad = random.random(60_000) < 0.014
    table = pd.DataFrame({"debt": random.normal(1.5 * is_bad), "status": np.where(is_bad, "bad", "good")})
    model = po.NaiveBayes(threshold=0.97).fit(table[:20_000], "status")
    new, is_bad = table[20_000:], is_bad[20_000:]
    risk = model.predict_proba(new)[:, 0]
    headline = report(model, new, held_out=True).partition("</header>")[0]
    assert "it is right" not in headline
    assert (
        f"“bad”, which is {is_bad.mean():.1%} of the rows, with an AUC of {roc_auc_score(is_bad, risk):.3f} ("
        in headline
    )
    assert f"holds {(risk[is_bad] > np.quantile(risk, 0.9)).mean():.1%} of that class" in headline
    flagged = risk > 0.03
    assert (
        f"cut-off of 3.0%, it flags {flagged.mean():.1%} of the rows and finds {flagged[is_bad].mean():.1%}"
        in headline
    )


def test_it_takes_the_options_of_cross_validation(report):
    table = TABLE[["x", "label"]].assign(month=np.arange(240) % 6, customer=np.arange(240) // 4)
    model = po.NaiveBayes().fit(table, "label ~ x")
    for options in {"time": "month"}, {"groups": "customer", "repeats": 2}:
        expected = po.cross_validate(model, table, "label ~ x", folds=5, **options)
        words = report(model, table, **options)
        assert f"Measured by {expected.method} on the 240 rows" in words
        assert accuracy_in(words) == pytest.approx(expected.accuracy, abs=0.0005)
    with pytest.raises(po.ParameterError, match="no held_out"):
        report(model, table, time="month", held_out=True)


@pytest.mark.filterwarnings("ignore:.*left out of the means and covariances:posteriori.DataWarning")
def test_without_data_or_labels_no_quality_is_claimed(report):
    model = po.LinearDiscriminantAnalysis().fit(TABLE[["x", "colour", "label"]], "label")
    for data in (None, TABLE.drop(columns="label")):
        words = report(model, data)
        assert "Quality was not measured" in words
        assert "it is right" not in words


def test_streams_kept_data_sparse_matrices_and_tiny_tables(report):
    table = TABLE[["colour", "flag", "label"]]
    model = po.NaiveBayes(keep_data=True).fit(table, "label")
    assert accuracy_in(report(model)) == accuracy_in(report(model, pa.table(table).to_reader(50)))
    matrix = sparse.csr_array(np.random.default_rng(0).poisson(0.1, (240, 500)))
    assert "from 240 rows and 500 columns" in report(
        po.BernoulliNB().fit(matrix, table.label), matrix, y=table.label
    )
    with pytest.warns(po.DataWarning, match="only one class"):
        model = po.NaiveBayes().fit([[1]], ["a"])
    assert "1 class from 1 row" in report(model, [[1]], y=["a"])


def test_a_user_s_matplotlib_settings_change_nothing(tmp_path):
    model = po.NaiveBayes().fit(TABLE, "label ~ x")
    model.report(tmp_path / "plain.html", TABLE)
    with matplotlib.style.context(["dark_background", {"text.usetex": True, "lines.linewidth": 9}]):
        model.report(tmp_path / "styled.html", TABLE)
    assert (tmp_path / "styled.html").read_bytes() == (tmp_path / "plain.html").read_bytes()


def test_the_page_does_not_grow_with_the_classes(tmp_path):
    random, sizes = np.random.default_rng(0), []
    for class_count in 70, 200:
        labels = np.arange(1000) % class_count
        table = random.normal(labels / class_count)[:, None]
        po.GaussianNB().fit(table, labels).report(tmp_path / "report.html", table, y=labels)
        sizes.append((tmp_path / "report.html").stat().st_size)
    assert sizes[1] < 1.3 * sizes[0]


def test_a_failure_leaves_the_old_page(tmp_path):
    (path := tmp_path / "report.html").write_text("old")
    with pytest.raises(po.DataError, match="no column 'x'"):
        po.NaiveBayes().fit(TABLE, "label").report(path, TABLE.drop(columns="x"))
    assert [own.read_text() for own in tmp_path.iterdir()] == ["old"]


@pytest.fixture(scope="module")
def awkward_page(tmp_path_factory):
    """Twelve classes, and markup or a long unbroken word in every name and value."""
    random, labels = np.random.default_rng(0), np.arange(360) % 12
    table = pd.DataFrame(
        {
            f"number{MARKUP}": random.normal(labels, 2),
            "W" * 200: [f"{own}{MARKUP}" for own in (labels + random.integers(0, 3, 360)) % 5],
            f"blank{MARKUP}": np.nan,
            f"label{MARKUP}": [f"{own}{MARKUP}{'W' * 40}" for own in labels],
        },
        index=[f"{row}{MARKUP}" for row in range(360)],
    )
    path = tmp_path_factory.mktemp("page") / "report.html"
    po.NaiveBayes().fit(table, f"label{MARKUP}").report(path, table)
    return path


def test_the_page_is_self_contained_and_names_stay_text(awkward_page):
    page = awkward_page.read_text(encoding="utf-8")
    assert not re.search(r"<(script|link|iframe)|<i id=planted|url\(|@import", page)
    assert set(re.findall(r'\b(?:src|href)="(\w*)', page)) == {"data"}
    assert f"Predicting label{MARKUP}" in html.unescape(page)


def browse(page, *options):
    flags = [
        "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
        "--disable-background-networking", "--disable-component-update",
        f"--user-data-dir={page.parent / 'profile'}",
    ]  # fmt: skip
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags.append("--no-sandbox")  # without which Chromium refuses to run as root
    command = [BROWSER, *flags, *options, page.as_uri()]
    return subprocess.run(command, capture_output=True, encoding="utf-8", timeout=60, check=True).stdout


# The report allows no script, so a page around it does the measuring. Frames can be narrower than windows.
MEASURING = """<!DOCTYPE html><meta charset="utf-8">
<iframe width="360" srcdoc="{page}"></iframe><iframe width="1200" srcdoc="{page}"></iframe><pre></pre>
<script>
onload = () => document.querySelector("pre").textContent = JSON.stringify(
  [...document.querySelectorAll("iframe")].map(({{contentDocument: page}}) => ({{
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    pictures: [...page.images].map(image => image.naturalWidth > 0),
    planted: page.querySelectorAll("#planted, script").length,
    heading: page.querySelector("h1").textContent,
  }})));
</script>"""


@needs_browser
def test_a_browser_shows_it_whole_on_a_phone_and_on_a_desktop(awkward_page):
    outer = awkward_page.with_name("measuring.html")
    outer.write_text(MEASURING.format(page=html.escape(awkward_page.read_text("utf-8"))), "utf-8")
    found = re.search(r"<pre>(\[.*\])</pre>", browse(outer, "--dump-dom"))[1]
    expected = {"overflow": 0, "pictures": [True] * 5, "planted": 0, "heading": f"Predicting label{MARKUP}"}
    assert json.loads(html.unescape(found)) == [expected, expected]


@needs_browser
def test_a_browser_prints_it_on_a_few_pages(awkward_page):
    pdf = awkward_page.with_suffix(".pdf")
    browse(awkward_page, f"--print-to-pdf={pdf}")
    assert 2 <= len(re.findall(rb"/Type /Page\b", pdf.read_bytes())) <= 10


@pytest.mark.parametrize(("positive", "is_told"), [(None, True), ("bad", False)])
def test_cut_offs_for_a_class_that_a_threshold_would_not_refer_to_say_so(tmp_path, positive, is_told):
    rows = {"x": [1.5, 2.5, 3.5] * 100, "y": ["bad"] * 30 + ["good"] * 270}
    po.NaiveBayes(positive=positive).fit(rows, "y").report(tmp_path / "page.html", rows)
    text = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert ("name it as the positive class" in text) is is_told
    assert ("To use one as the threshold" in text) is is_told
