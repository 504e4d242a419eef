"""The command line, mostly run inside the test's process."""

import io
import json
import os
import shlex
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing, suppress
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

import fastexcel
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from parsed import cells_of
from sklearn import metrics
from sklearn.naive_bayes import GaussianNB

import posteriori as po
from posteriori import cli
from posteriori.data.files import reader

COMMANDS = [
    "demo",
    "fit",
    "predict",
    "evaluate",
    "cv",
    "explain",
    "show",
    "card",
    "report",
    "drift",
    "update",
    "merge",
    "sql",
    "onnx",
    "compile",
]
SPECIES = ["Adelie", "Chinstrap", "Gentoo"]
NUMBERS = ["bill_length_mm", "bill_depth_mm"]
PROGRAM = [sys.executable, "-m", "posteriori"]

on_posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and terminals")


class Run(NamedTuple):
    status: int
    out: str
    err: str

    def table(self):
        return pd.read_csv(io.StringIO(self.out))

    def json(self):
        return json.loads(self.out)


@pytest.fixture(autouse=True)
def penguins(tmp_path, monkeypatch):
    """A folder with the table, its two halves and a model of it."""
    monkeypatch.chdir(tmp_path)
    shutil.copyfile(files("posteriori.cli") / "demo_data" / "penguins.csv", "penguins.csv")
    table = pd.read_csv("penguins.csv", keep_default_na=False, na_values=dict.fromkeys(NUMBERS, "NA"))
    table[:200].to_csv("first.csv", index=False)
    table[200:].to_csv("second.csv", index=False)
    po.NaiveBayes().fit("penguins.csv", "species").save("model.bayes")
    return table


@pytest.fixture
def run(capsys):
    def run(line, status=0):
        with pytest.raises(SystemExit) as stop:
            cli.run(shlex.split(line))
        result = Run(stop.value.code, *capsys.readouterr())
        assert result.status == status, result.err
        return result

    return run


def proba_of(model):
    return po.load(model).predict_proba("penguins.csv")


def test_fit_and_predict_give_the_numbers_of_scikit_learn(run, penguins):
    known = penguins.dropna(subset=NUMBERS)
    known.to_csv("known.csv", index=False)
    fitted = run(f"fit known.csv --formula 'species ~ {'+'.join(NUMBERS)}' --model naive -o two.bayes")
    assert (fitted.out, fitted.err) == (
        "",
        "NaiveBayes of species: 342 rows, 2 columns, 3 classes. Saved to two.bayes.\n",
    )
    table = run("predict two.bayes known.csv --keep ISLAND").table()
    expected = GaussianNB().fit(known[NUMBERS], known["species"])
    assert list(table) == ["island", "prediction", *(f"p_{name}" for name in SPECIES)]
    assert table["prediction"].tolist() == expected.predict(known[NUMBERS]).tolist()
    assert_allclose(table.iloc[:, 2:], expected.predict_proba(known[NUMBERS]), atol=1e-6)


def test_the_default_model_is_auto(run):
    facts = run("fit first.csv second.csv -t Species -o auto.bayes --json").json()
    assert (facts["model"], facts["rows"], facts["classes"]) == ("AutoBayes", 344, SPECIES)
    assert run("evaluate auto.bayes penguins.csv --json").json()["accuracy"] > 0.98


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("--model 'robust(method=mad)'", po.NaiveBayes(numeric=po.RobustGaussian(method="mad"))),
        ("--model kernel --priors uniform", po.NaiveBayes(numeric=po.KernelDensity(), priors="uniform")),
        ("--model 'histogram(supervised)'", po.NaiveBayes(numeric=po.Histogram("supervised"))),
        ("--model 'mestimate(m=3)'", po.NaiveBayes(categorical=po.MEstimate(3))),
        ("--model poisson --max-evidence 2", po.NaiveBayes(numeric=po.Poisson(), max_evidence=2)),
        ("--model multinomial", po.NaiveBayes(numeric=po.Multinomial())),
        ("--model orange", po.NaiveBayes(numeric=po.Loess(), categorical=po.MEstimate(0))),
        ("--model lda", po.LinearDiscriminantAnalysis()),
        ("--model 'qda(reg_param=0.1)'", po.QuadraticDiscriminantAnalysis(reg_param=0.1)),
        (
            "--model qda --column year=categorical",
            po.NaiveBayes(numeric=po.MultivariateGaussian(shared=False), columns={"year": po.Categorical()}),
        ),
        (
            "--model 'naive(numeric=gaussian(ddof=1), categorical=mestimate)' --min-probability 0.01",
            po.NaiveBayes(numeric=po.Gaussian(ddof=1), categorical=po.MEstimate(), min_probability=0.01),
        ),
        (
            "--model naive --priors Adelie=0.2,Gentoo=0.3,Chinstrap=0.5 --column year=categorical"
            " --column 'body_mass_g=histogram(edges=[4000], names=[light, heavy])' --column 'island=text(ngrams=2)'"
            " --column 'flipper_length_mm=distribution(norm, fixed={scale: 7})'"
            " --column 'bill_length_mm,bill_depth_mm=multivariate(shared=false)'",
            po.NaiveBayes(
                priors=[0.2, 0.5, 0.3],
                columns={
                    "year": po.Categorical(),
                    "body_mass_g": po.Histogram(edges=[4000], names=["light", "heavy"]),
                    "island": po.Text(ngrams=2),
                    "flipper_length_mm": po.Distribution("norm", {"scale": 7}),
                    tuple(NUMBERS): po.MultivariateGaussian(shared=False),
                },
            ),
        ),
    ],
)
@pytest.mark.filterwarnings("ignore:.*left out of the means and covariances:posteriori.DataWarning")
def test_options_give_the_model_of_the_library(run, options, expected):
    run(f"fit penguins.csv -t species -o own.bayes {options}")
    assert_allclose(
        proba_of("own.bayes"), expected.fit("penguins.csv", "species").predict_proba("penguins.csv")
    )


def test_the_default_model_may_leave_a_number_unused(run):
    rows = "".join(f"{n // 2 * 7 % 11},{n % 2 * 5 + n // 2 % 7},{'ab'[n % 2]}\n" for n in range(900))
    Path("t.csv").write_text(f"noise,x,y\n{rows}")
    assert run("fit t.csv -t y -o t.bayes --json").json()["families"]["noise"].startswith("left out")


def test_weights_thresholds_and_labels_as_written(run):
    Path("t.csv").write_text("x,n,y\n1,3,007\n2,1,007\n8,1,1\n9,2,1\n")
    facts = run("fit t.csv -t y --weight n --model naive --threshold 0.9 -o t.bayes --json").json()
    assert (facts["classes"], facts["threshold"], facts["families"]) == (
        ["007", "1"],
        0.9,
        {"x": "Gaussian()"},
    )
    assert facts["priors"] == pytest.approx([4 / 7, 3 / 7])
    assert run("predict t.bayes t.csv").out.splitlines()[1].startswith("007,")


@pytest.mark.filterwarnings("ignore:.*has only one row")
def test_reading_options(run):
    Path("t.csv").write_bytes("x:zip:y\n1,234:10:é\n2,345:20:ü\n".encode("cp850"))
    reading = "--separator : --encoding cp850 --decimal , --type zip=string --jobs 1"
    shown = run(f"fit t.csv -t y --model naive -o t.bayes {reading}") and run("show t.bayes --json").json()
    assert (shown["tables"]["x"]["é"]["mean"], shown["families"]["zip"]) == (1.234, "Categorical()")


@pytest.mark.parametrize("suffix", ["csv", "tsv", "jsonl", "parquet", "xlsx"])
def test_output_formats(run, suffix):
    assert run(f"predict model.bayes penguins.csv --keep year --reasons 2 -o out.{suffix}").out == ""
    written = po.Files(f"out.{suffix}")
    table = pd.DataFrame(cells_of(written))
    assert list(table) == ["year", "prediction", *(f"p_{name}" for name in SPECIES), "reason_1", "reason_2"]
    assert_allclose(table.iloc[:, 2:5], proba_of("model.bayes"))
    assert table["reason_1"][0].startswith("bill_length_mm = 39.1: ")


def test_standard_input_and_json_lines(run, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(Path("penguins.csv").read_bytes())))
    rows = [json.loads(line) for line in run("predict model.bayes - --json").out.splitlines()]
    assert_allclose([row["p_Gentoo"] for row in rows], proba_of("model.bayes")[:, 2])


def test_a_file_without_rows_gets_a_header(run, penguins):
    penguins[:0].to_csv("none.csv", index=False)
    assert run("predict model.bayes none.csv").out == "prediction,p_Adelie,p_Chinstrap,p_Gentoo\n"


def test_evaluate_and_cv(run, penguins):
    result = run("evaluate model.bayes penguins.csv --json").json()
    assert result["log_loss"] == pytest.approx(metrics.log_loss(penguins["species"], proba_of("model.bayes")))
    assert f"{result['accuracy']:.4f}" in run("evaluate model.bayes penguins.csv").out
    line = "cv penguins.csv -t species --model naive --model lda --folds 3"
    naive, lda = run(f"{line} --json").json()
    assert (
        lda["log_loss"]
        == po.cross_validate(po.LinearDiscriminantAnalysis(), "penguins.csv", "species", 3).log_loss
    )
    assert run(line).out.splitlines()[1].split()[:2] == ["naive", f"{naive['accuracy']:.4f}"]


def test_cv_by_time_or_group_with_differences_and_curves(run):
    line = "cv penguins.csv --formula 'species ~ bill_length_mm' --model naive --model qda --time year"
    naive, qda = run(f"{line} --positive Adelie --plot roc.png --json").json()
    expected = po.cross_validate(
        po.NaiveBayes(positive="Adelie"), "penguins.csv", "species ~ bill_length_mm", time="year"
    )
    assert [fold["start"] for fold in naive["per_fold"]] == [2008, 2009]
    assert naive["intervals"]["auc"] == list(expected.interval("auc"))
    assert qda["differences"]["auc"]["difference"] == pytest.approx(qda["auc"] - naive["auc"])
    assert Path("roc.png").read_bytes().startswith(b"\x89PNG")
    (grouped,) = run("cv penguins.csv -t species --model naive --group year --repeats 2 --json").json()
    assert grouped["method"] == "3-fold cross-validation by year, repeated 2 times"


def test_fit_measures_its_report_by_group_and_decides_by_costs(run):
    line = (
        "fit penguins.csv -t species --model naive --cost Chinstrap:Adelie=50 --positive Chinstrap -o m.bayes"
    )
    run(f"{line} --group year --report r.html")
    assert "3-fold cross-validation by year" in Path("r.html").read_text("utf-8")
    model = po.load("m.bayes")
    assert "left out" in model.families_["year"]
    assert model.costs == {("Chinstrap", "Adelie"): 50}
    printed = run("evaluate m.bayes penguins.csv --cutoffs").out
    assert printed.splitlines()[-1].split()[1:5] == ["1.0000", f"{68 / 344:.4f}", "1.0000", "1.0000"]
    assert "--report" in run(f"{line} --time year", status=1).err


def test_explain_finds_rows_in_any_batch(run, monkeypatch):
    monkeypatch.setattr(reader, "CHUNK_BYTES", 2000)
    first, last = run("explain model.bayes penguins.csv --row 344 --row 1 --top 2 --json").json()
    assert (first["row"], first["prediction"], len(first["reasons"])) == (1, "Adelie", 2)
    assert_allclose(list(last["probabilities"].values()), proba_of("model.bayes")[-1])
    assert run("explain model.bayes penguins.csv").out.count("Row ") == 10


def test_show(run, penguins):
    assert "island: Categorical()" in run("show model.bayes").out
    facts = run("show model.bayes --json").json()
    means = penguins.groupby("species")["bill_depth_mm"].mean()
    assert facts["tables"]["bill_depth_mm"]["Gentoo"]["mean"] == pytest.approx(means["Gentoo"])
    assert sum(facts["importances"].values()) == pytest.approx(1)


@pytest.mark.filterwarnings("ignore:.*gives the target away")
def test_update_and_merge_equal_one_fit(run):
    for half in ("first", "second"):
        run(f"fit {half}.csv -t species --model naive -o {half}.bayes")
    run("merge first.bayes second.bayes -o merged.bayes")
    run("update first.bayes second.csv")
    for saved in ("merged.bayes", "first.bayes"):
        assert_allclose(proba_of(saved), proba_of("model.bayes"), atol=1e-9)


def test_update_forgets_and_decays(run):
    run("fit first.csv -t species --model naive -o first.bayes")
    run("update model.bayes second.csv --forget -o forgetful.bayes")
    assert_allclose(proba_of("forgetful.bayes"), proba_of("first.bayes"), atol=1e-9)
    run("update first.bayes --decay 0.5 -o older.bayes")
    run("update older.bayes second.csv --decay 0.5")
    expected = po.load("first.bayes").decay(0.25).partial_fit("second.csv")
    assert_allclose(po.load("older.bayes").class_count_, expected.class_count_)


def test_auto_models_merge_after_a_refit(run, penguins):
    penguins[::2].to_csv("even.csv", index=False)
    penguins[1::2].to_csv("odd.csv", index=False)
    run("fit even.csv -t species -o even.bayes")
    run("update even.bayes odd.csv --refit -o odd.bayes")
    assert run("merge even.bayes odd.bayes -o merged.bayes --json").json()["rows"] == 344
    run("update even.bayes odd.csv -o updated.bayes")
    assert_allclose(proba_of("merged.bayes"), proba_of("updated.bayes"), atol=1e-9)


def test_sql_scores_as_the_model_does(run):
    with closing(sqlite3.connect(":memory:")) as database:
        pd.read_csv("penguins.csv").fillna({"sex": "NA"}).to_sql("birds", database)
        scored = pd.read_sql(run("sql model.bayes --table birds --dialect sqlite").out, database)
    assert_allclose(scored[[f"p_{name}" for name in SPECIES]], proba_of("model.bayes"), atol=1e-6)
    assert run("sql model.bayes --json").json()["sql"] == run("sql model.bayes").out.rstrip()


def test_the_demo_writes_a_report_and_shows_commands_that_work(run):
    shown = run("demo").out
    assert "predicted to be Adelie" in shown
    assert "cross-validation" in Path("posteriori-demo/penguins.html").read_text(encoding="utf-8")
    commands = [
        line.removeprefix("  posteriori ") for line in shown.splitlines() if line.startswith("  posteriori ")
    ]
    for command in commands:
        run(command)
    assert len(pd.read_csv("posteriori-demo/predictions.csv")) == 344


def test_a_report_without_data(run):
    assert run("report model.bayes").err == "Wrote report.html.\n"
    assert "bill_length_mm" in Path("report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit absent.csv -t species -o model.bayes", "There is no file absent.csv"),
        ("fit penguins.csv -t species --separator ';' -o model.bayes", "name the --separator"),
        ("fit . -t species -o model.bayes", "is a folder"),
        ("fit penguins.csv -o model.bayes", "--target. The columns are 'species'"),
        ("fit penguins.csv -t specie -o model.bayes", "Did you mean 'species'?"),
        ("fit penguins.csv -t bill_length_mm -o model.bayes", "looks continuous"),
        ("fit penguins.csv -t species --formula 'sex ~ .' -o model.bayes", "not both"),
        ("fit penguins.csv -t species --model forest -o model.bayes", "Choose from 'auto'"),
        ("fit penguins.csv -t species --model 'kernel(width=1)' -o model.bayes", "'bandwidth'"),
        ("fit penguins.csv -t species --model 'naive(numeric=forest)' -o model.bayes", "no family 'forest'"),
        ("""fit penguins.csv -t species --model 'kernel(open("x", "w"))' -o model.bayes""", "Cannot read"),
        ("fit penguins.csv -t species --column sex -o model.bayes", "NAME=FAMILY"),
        ("fit penguins.csv -t species --max-evidence 3 -o model.bayes", "Try --model naive"),
        ("fit penguins.csv -t species --priors often -o model.bayes", "--priors must be"),
        ("fit penguins.csv -t species --type sex=colour -o model.bayes", "no type 'colour'"),
        ("fit penguins.csv -t species --jobs 0 -o model.bayes", "other than 0"),
        ("fit penguins.csv -t species -o absent/model.bayes", "does not exist"),
        ("fit penguins.csv -t species -o model.bayes --report model.bayes", "both"),
        ("fit -o first.csv second.csv -t species", "is a name for a table"),
        ("fit model.bayes -t species -o other.bayes", "is a zip archive"),
        ("predict model.bayes '*.csv' -o first.csv", "one of the input files"),
        ("predict model.bayes penguins.csv -o out.doc", "must end in"),
        ("predict model.bayes penguins.csv --keep id", "no column 'id'"),
        ("predict penguins.csv model.bayes", "name it before the data"),
        ("predict absent.bayes penguins.csv", "absent.bayes"),
        ("explain model.bayes penguins.csv --row 345", "no row 345"),
        ("update model.bayes first.csv --refit", "--model auto"),
        ("report model.bayes -o model.bayes", "one of the input files"),
        ("cv penguins.csv -t species --folds 1", "at least 2 folds, but --folds gives 1"),
        ("fit penguins.csv -t sex --cost male:female=inf -o model.bayes", "--cost must be finite"),
    ],
)
def test_bad_input_gets_one_message_and_changes_no_file(run, line, message):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    result = run(line, status=1)
    assert (result.out, result.err.count("\n"), result.err[:7]) == ("", 1, "Error: ")
    assert message in result.err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example_and_no_python_types(run, command):
    text = run(f"{command} --help").out
    assert f"  posteriori {command}" in text
    assert not set("<{") & set(text)


def test_the_list_of_commands_is_not_cut_off(run):
    listed = run("--help").out.partition("Commands:\n")[2]
    assert [line.split()[0] for line in listed.splitlines()] == COMMANDS
    assert "..." not in listed


def test_help_imports_nothing_heavy():
    result = subprocess.run(
        [sys.executable, "-X", "importtime", *PROGRAM[1:], "fit", "--help"],
        capture_output=True,
        text=True,
        check=True,
    )
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"numpy", "pyarrow", "sklearn"}


@pytest.mark.parametrize(("words", "offer"), [("pre", "predict"), ("fit --tar", "--target")])
def test_completion(run, monkeypatch, words, offer):
    monkeypatch.setenv("_POSTERIORI_COMPLETE", "complete_bash")
    monkeypatch.setenv("COMP_WORDS", f"posteriori {words}")
    monkeypatch.setenv("COMP_CWORD", str(len(words.split())))
    assert run("").out.split() == [offer]


@pytest.fixture
def long_file():
    header, _, rows = Path("penguins.csv").read_text().partition("\n")
    Path("long.csv").write_text(f"{header}\n{rows * 500}")


def test_drift_fails_only_when_asked_to_and_still_writes_its_page(run, penguins):
    penguins.assign(island=penguins.island.replace("Dream", "Humble")).to_csv("new.csv", index=False)
    assert run("drift model.bayes penguins.csv --fail").out.startswith("No drift found in 7 columns")
    assert "island, unseen: from 0.0% to 36.0%" in run("drift model.bayes new.csv").out
    result = run("drift model.bayes new.csv --fail --report drift.html --json", status=3).json()
    expected = po.load("model.bayes").drift("new.csv")
    assert (result["rows"], result["drifted"], list(result["columns"])) == (344, True, list(expected.index))
    assert result["columns"]["island"]["psi"] == pytest.approx(expected.psi["island"])
    assert "Drift in 1 of 7 columns" in Path("drift.html").read_text("utf-8")
    run("drift model.bayes new.csv --fail --ignore island")
    assert "'isle'" in run("drift model.bayes new.csv --ignore isle", status=1).err


def test_reasons_toward_a_class(run):
    expected = po.load("model.bayes").explain("penguins.csv").reasons(3, toward="Gentoo")
    table = run("predict model.bayes penguins.csv --reasons-toward Gentoo").table()
    assert [row.dropna().tolist() for _, row in table.filter(like="reason_").iterrows()] == expected
    (row,) = run("explain model.bayes penguins.csv --row 200 --top 3 --reasons-toward Gentoo --json").json()
    assert row["reasons"] == expected[199]
    refused = run("predict model.bayes penguins.csv --reasons-toward Emperor", status=1)
    assert "--reasons-toward names 'Emperor'" in refused.err


@on_posix
@pytest.mark.usefixtures("long_file")
def test_a_closed_pipe_ends_quietly():
    command = [*PROGRAM, "predict", "model.bayes", "long.csv"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline().startswith(b"prediction,")
        process.stdout.close()
        assert process.stderr.read() == b""


# `predict`, but after its first batch is written it says so and waits for a signal.
STALLING_PREDICT = """
import signal, sys, time
from posteriori import cli
from posteriori.cli import predictions

def stalling(*arguments, batches=predictions.predicted_batches, **keywords):
    yield next(batches(*arguments, **keywords))
    print("stalled", file=sys.stderr, flush=True)
    while True:
        time.sleep(0.05)

predictions.predicted_batches = stalling
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits "ignore"
cli.main()
"""


@on_posix
def test_a_terminal_shows_progress_and_an_interrupt_leaves_the_old_file():
    Path("out.xlsx").write_text("old")
    before = set(Path().iterdir())
    screen, terminal = os.openpty()
    arguments = ["predict", "model.bayes", "penguins.csv", "-o", "out.xlsx"]
    command = [sys.executable, "-c", STALLING_PREDICT, *arguments]
    with subprocess.Popen(command, stderr=terminal, env=os.environ | {"TERM": "xterm"}) as process:
        os.close(terminal)
        shown = b""
        while b"Predicting" not in shown or b"stalled" not in shown:
            shown += os.read(screen, 4096)
        half_written = set(Path().iterdir()) - before
        process.send_signal(signal.SIGINT)
        with suppress(OSError):  # raised when the process lets go of the terminal
            while piece := os.read(screen, 4096):
                shown += piece
    os.close(screen)
    assert (process.returncode, len(half_written)) == (130, 1)
    assert b"Traceback" not in shown
    assert (set(Path().iterdir()), Path("out.xlsx").read_text()) == (before, "old")


def test_a_report_is_never_written_over_a_table(run):
    before = Path("second.csv").read_bytes()
    for line in ("fit first.csv -t species -o new.bayes --report", "report model.bayes -o"):
        assert "not a name for a web page" in run(f"{line} second.csv", 1).err
    assert Path("second.csv").read_bytes() == before


def test_a_word_for_missing_is_refused_until_it_is_named(run, penguins):
    blank = penguins.index % 3 > 0
    penguins.assign(bill_length_mm=penguins.bill_length_mm.astype(object).mask(blank, "not given")).to_csv(
        "words.csv"
    )
    penguins.assign(bill_length_mm=penguins.bill_length_mm.mask(blank)).to_csv("blanks.csv")
    fit = "-t species --model naive -o"
    assert "--missing" in run(f"fit words.csv {fit} words.bayes", 1).err
    run(f"fit words.csv --missing 'not given' {fit} words.bayes")
    run(f"fit blanks.csv {fit} blanks.bayes")
    assert_allclose(proba_of("words.bayes"), proba_of("blanks.bayes"))


def test_a_dash_is_standard_output_and_a_workbook_keeps_numbers(run):
    assert len(run("predict model.bayes penguins.csv -o -").table()) == 344
    run("predict model.bayes penguins.csv --keep year -o scored.xlsx")
    assert fastexcel.read_excel("scored.xlsx").load_sheet(0).to_arrow()["year"][0].as_py() == 2007
