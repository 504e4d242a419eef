"""The same untidy table gives the same model by every route, and the model remembers how it read."""

import csv
import json
import unicodedata
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from typer.testing import CliRunner

import posteriori as po
from posteriori.cli.app import app

CASES = Path(__file__).parents[1] / "cases"
ROWS = 90


def moments(numbers):
    return pd.Timestamp("2021-03-13") + pd.to_timedelta(numbers, "D")


def levels(*names):
    return lambda numbers: [names[number * len(names) // 1000] for number in numbers]


# From whole numbers under 1000 to cells as people write them, and to what they mean.
COLUMNS = {
    "plain": (lambda numbers: [str(number / 8) for number in numbers], lambda numbers: numbers / 8),
    "percent": (
        lambda numbers: [f"{number / 50:.2f}%" for number in numbers],
        lambda numbers: numbers / 5000,
    ),
    "grouped": (lambda numbers: [f"{number * 1730:,}" for number in numbers], lambda numbers: numbers * 1730),
    "euros": (
        lambda numbers: [f"{number / 4:.2f} €".replace(".", ",") for number in numbers],
        lambda numbers: numbers / 4,
    ),
    "signed": (lambda numbers: [f"{number - 500:+}" for number in numbers], lambda numbers: numbers - 500),
    "day first": (lambda numbers: list(moments(numbers).strftime("%d/%m/%Y")), moments),
    "named month": (lambda numbers: list(moments(numbers).strftime("%b %d, %Y")), moments),
    "clock": (
        lambda numbers: [f"{number // 60}:{number % 60:02}" for number in numbers],
        lambda numbers: pd.to_timedelta(numbers, "min"),
    ),
    "truth": (levels("FALSE", "TRUE"), lambda numbers: numbers >= 500),
    "code": (levels("A 1", "B 2", "C 3"), levels("A 1", "B 2", "C 3")),
    "city": (
        levels(" Bern", "Bern ", "Zürich", unicodedata.normalize("NFD", "Zürich")),
        levels("Bern", "Zürich"),
    ),
}
WORDS = {"code", "city"}


def untidy_and_clean(names, seed):
    random = np.random.default_rng(seed)
    label = np.arange(ROWS) % 2
    untidy, clean = {}, {}
    for name in names:
        write, mean = COLUMNS[name]
        numbers = random.integers(0, 700, ROWS) + 300 * label
        is_missing = random.random(ROWS) < 0.1
        mark = "" if name in WORDS else random.choice(["", " ", "NA", "?"])
        untidy[name] = [
            str(mark) if gap else cell for cell, gap in zip(write(numbers), is_missing, strict=True)
        ]
        clean[name] = pd.Series(mean(numbers)).convert_dtypes().mask(is_missing)
    labels = {"label": np.array(["no", "yes"])[label].tolist()}
    return untidy | labels, pd.DataFrame(clean | labels)


def records(table):
    return [dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True)]


def as_csv(table, folder):
    pd.DataFrame(table).to_csv(folder / "t.csv", index=False)
    return folder / "t.csv"


def as_xlsx(table, folder):
    with xlsxwriter.Workbook(folder / "t.xlsx") as book:
        sheet = book.add_worksheet()
        for position, (name, cells) in enumerate(table.items()):
            sheet.write_column(0, position, [name, *cells])
    return folder / "t.xlsx"


def as_json_lines(table, folder):
    (folder / "t.jsonl").write_text("\n".join(map(json.dumps, records(table))))
    return folder / "t.jsonl"


def as_parquet(table, folder):
    pq.write_table(pa.table(table), folder / "t.parquet")
    return folder / "t.parquet"


ROUTES = {
    "csv": as_csv,
    "xlsx": as_xlsx,
    "json lines": as_json_lines,
    "parquet": as_parquet,
    "pandas": lambda table, folder: pd.read_csv(as_csv(table, folder)),
    "pandas objects": lambda table, _: pd.DataFrame(table, dtype=object),
    "polars": lambda table, folder: pl.read_csv(as_csv(table, folder), infer_schema_length=None),
    "arrow": lambda table, _: pa.table(table),
    "arrow stream": lambda table, _: pa.table(table).to_reader(7),
    "DictReader": lambda table, folder: csv.DictReader(as_csv(table, folder).read_text("utf-8").splitlines()),
    "dict": lambda table, _: table,
}
tables = st.builds(
    untidy_and_clean,
    st.lists(st.sampled_from(list(COLUMNS)), min_size=1, max_size=5, unique=True),
    st.integers(0, 1000),
)


@settings(max_examples=50)
@given(tables, st.sampled_from(list(ROUTES)), st.sampled_from(list(ROUTES)))
def test_fit_by_any_route_and_predict_by_any_other(tmp_path, tables, fit_route, predict_route):
    untidy, clean = tables
    expected = po.NaiveBayes().fit(clean, "label").predict_proba(clean)
    model = po.NaiveBayes().fit(ROUTES[fit_route](untidy, tmp_path), "label")
    assert_allclose(model.predict_proba(ROUTES[predict_route](untidy, tmp_path)), expected, atol=1e-9)
    assert_allclose(model.predict_proba(clean), expected, atol=1e-9)
    # One row shows no conventions of its own.
    for row in range(3):
        assert_allclose(model.predict_proba(records(untidy)[row]), expected[[row]], atol=1e-9)


@pytest.mark.parametrize("estimator", [po.AutoBayes, po.QuadraticDiscriminantAnalysis])
@pytest.mark.filterwarnings("ignore:.*missing value:posteriori.DataWarning")
def test_other_models_and_the_command_line(estimator, tmp_path):
    untidy, clean = untidy_and_clean(["percent", "euros", "day first", "city"], seed=1)
    expected = estimator().fit(clean, "label").predict_proba(clean)
    estimator().fit(pd.DataFrame(untidy), "label").save(tmp_path / "m.bayes")
    paths = [tmp_path / "m.bayes", as_csv(untidy, tmp_path), "-o", tmp_path / "out.csv"]
    assert CliRunner().invoke(app, ["predict", *map(str, paths)]).exit_code == 0
    assert_allclose(pd.read_csv(tmp_path / "out.csv")[["p_no", "p_yes"]], expected, atol=1e-6)


@pytest.mark.parametrize("case", ["frame-numbers-with-a-space", "frame-percent-strings"])
def test_a_frame_from_read_csv_is_read_as_its_file(case):
    path = CASES / case / "accounts.csv"
    frame = pd.read_csv(path)
    from_file, from_frame = (po.NaiveBayes().fit(data, frame.columns[-1]) for data in (path, frame))
    assert po.Categorical() not in from_frame.families_.values()
    assert_allclose(from_file.predict_proba(frame), from_frame.predict_proba(path))


# Conventions


def remembered(model, tmp_path):
    model.save(tmp_path / "m.bayes")
    return po.load(tmp_path / "m.bayes")


MARKED = pd.DataFrame(
    {"x": [1, 3, -999, 7, 9, -999], "c": ["p", "p", "gone", "q", "gone", "q"], "y": list("aaabbb")}
)
SAVERS = {
    "t.csv": lambda path: MARKED.to_csv(path, index=False),
    "floats.csv": lambda path: MARKED.astype({"x": float}).to_csv(path, index=False),
    "t.xlsx": lambda path: MARKED.to_excel(path, index=False),
    "t.jsonl": lambda path: MARKED.to_json(path, orient="records", lines=True),
    "t.parquet": lambda path: MARKED.to_parquet(path),
}


@pytest.mark.parametrize("name", [*SAVERS, "frame"])
def test_missing_marks_are_remembered(name, tmp_path):
    data = MARKED if name == "frame" else tmp_path / name
    if name in SAVERS:
        SAVERS[name](data)
    options = po.ReadOptions(missing=["-999", "gone"])
    model = remembered(po.NaiveBayes().fit(po.Dataset(data, "y", options=options)), tmp_path)
    assert_allclose(model.predict_proba({"x": -999, "c": "gone"}), [[0.5, 0.5]])
    assert_allclose(
        model.predict_proba(data), model.predict_proba(MARKED.replace({-999: np.nan, "gone": None}))
    )
    model.partial_fit(data).partial_fit({"x": -999.0, "c": "gone", "y": "a"})
    assert model.tables_["x"]["mean"].tolist() == [2, 8]
    assert list(model.tables_["c"].columns) == ["p", "q"]


def test_a_mark_that_an_update_brings_is_remembered(tmp_path):
    model = po.NaiveBayes().fit(MARKED[MARKED["x"] > 0], "y")
    MARKED.to_csv(tmp_path / "t.csv", index=False)
    model.partial_fit(po.Files(tmp_path / "t.csv", po.ReadOptions(missing=["-999"])))
    assert model.partial_fit(MARKED).tables_["x"]["mean"].tolist() == [2, 8]


@pytest.mark.parametrize(
    ("training", "new", "meant"),
    [
        (["1.200,5", "1.900,5", "2.400,5", "3.100,5"], ["2.757"], 2757),
        (["1.200,5", "1.900,5", "2.400,5", "3.100,5"], ["2,757.0"], 2757),
        (["1200.5", "1900.5", "2400.5", "3100.5"], ["2,757"], 2757),
        (["13/01/2024", "20/02/2024", "14/03/2024", "25/04/2024"], ["01/03/2024"], "2024-03-01"),
        (["01/13/2024", "02/20/2024", "03/14/2024", "04/25/2024"], ["03/01/2024"], "2024-03-01"),
        (
            ["13/01/2024", "20/02/2024", "14/03/2024", "25/04/2024"],
            ["03/01/2024", "03/13/2024"],
            "2024-03-01",
        ),
        (["13/01/1940", "20/02/1950", "14/03/1960", "25/04/1990"], ["15/01/55"], "1955-01-15"),
        (["2030-01-13", "2050-02-20", "2060-03-14", "2090-04-25"], ["15/01/75"], "2075-01-15"),
        (["1940-01-13", "1950-02-20", "1960-03-14", "1990-04-25"], ["19550115"], "1955-01-15"),
        (["1940-01-13", "1950-02-20", "1960-03-14", "1990-04-25"], [19550115], "1955-01-15"),
    ],
)
def test_new_data_is_read_as_training_was_unless_it_proves_otherwise(training, new, meant, tmp_path):
    model = remembered(po.NaiveBayes().fit({"x": training}, list("aabb")), tmp_path)
    expected = model.predict_log_proba({"x": pd.Timestamp(meant) if isinstance(meant, str) else meant})
    pd.DataFrame({"x": new, "other": "z"}).to_csv(tmp_path / "new.tsv", sep="\t", index=False)
    for data in ({"x": new}, pd.DataFrame({"x": new}), tmp_path / "new.tsv"):
        assert_allclose(model.predict_log_proba(data)[:1], expected)


def test_what_the_user_gives_counts_for_more_than_the_model(tmp_path):
    model = po.NaiveBayes().fit({"x": ["1,5", "2,5", "3,5", "4,5"]}, list("aabb"))
    (tmp_path / "new.tsv").write_text("x\ty\n2.757\ta\n")
    told = po.Files(tmp_path / "new.tsv", po.ReadOptions(decimal="."))
    assert_allclose(model.predict_proba(told), model.predict_proba({"x": 2.757}))


def test_partitions_share_the_conventions_of_the_first_rows():
    dd = pytest.importorskip("dask.dataframe")
    table = pd.DataFrame({"x": ["13/01/2024", "20/02/2024", "01/03/2024", "02/04/2024"], "y": list("aabb")})
    lazy, expected = dd.from_pandas(table, 2), po.NaiveBayes().fit(table, "y").predict_proba(table)
    assert_allclose(po.NaiveBayes().fit(lazy, "y").predict_proba(lazy).compute(), expected)


# Categories


@pytest.mark.parametrize("copies", [1, 150])
@pytest.mark.parametrize(
    ("learnt", "given_as"),
    [
        (["Basic", "Premium"], ["basic", " PREMIUM"]),
        (["Zürich", "Genève"], [unicodedata.normalize("NFD", name) for name in ("ZÜRICH", "Genève")]),
        (["gold", "Gold"], ["gold ", "Gold"]),
        (["yes", "no"], [True, False]),
    ],
)
def test_a_category_is_found_in_another_spelling(learnt, given_as, copies):
    model = po.NaiveBayes().fit({"c": [learnt[0]] * 3 + [learnt[1]] * 3}, list("aaabbb"))
    for table in ({"c": given_as * copies}, pa.table({"c": given_as * copies})):
        assert_allclose(model.predict_proba(table)[:, 0], [4 / 5, 1 / 5] * copies)


def test_a_spelling_that_two_categories_share_means_neither():
    model = po.NaiveBayes().fit({"c": ["gold"] * 3 + ["Gold"] * 3}, list("aaabbb"))
    assert_allclose(model.predict_proba({"c": "GOLD"}), [[0.5, 0.5]])


@pytest.mark.parametrize(("last", "share"), [("Gold", 4 / 5), ("", 1 / 2)])
def test_a_category_that_pandas_lost_is_restored_if_nothing_else_was_missing(last, share, tmp_path):
    path = as_csv({"c": ["None"] * 3 + ["Gold"] * 2 + [last], "y": list("aaabbb")}, tmp_path)
    model = remembered(po.NaiveBayes().fit(path, "y"), tmp_path)
    assert model.predict_proba(pd.read_csv(path))[0, 0] == pytest.approx(share)
    assert model.predict_proba(pd.read_csv(path)[:1])[0, 0] == pytest.approx(share)
    assert_allclose(model.predict_proba({"c": None}), [[0.5, 0.5]])
