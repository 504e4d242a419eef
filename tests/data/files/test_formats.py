"""Each format as the program that owns it writes it."""

import bz2
import csv
import gzip
import io
import lzma
import zipfile
from datetime import date, datetime, time
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
from numpy.testing import assert_allclose
from scipy.io import arff
from sklearn.datasets import dump_svmlight_file, load_files, load_svmlight_file

import posteriori as po
from posteriori.data.files import Files, ReadOptions
from posteriori.runtime import limits
from posteriori.runtime.errors import DataError, DataWarning, LimitError

CASES = Path(__file__).parents[1] / "cases"
TEXT = b"x,y\n1.5,a\n2.5,b\n"
TABLE = {"x": [1.5, 2.5], "y": ["a", "b"]}


def lists(frame):
    """The columns of a frame, with None for what is missing."""
    return frame.astype(object).where(frame.notna(), None).to_dict("list")


@pytest.mark.parametrize(
    "content",
    [
        *(bz2.compress(TEXT, level) for level in (1, 6, 9)),
        lzma.compress(TEXT),
        gzip.compress(TEXT[:10], mtime=0) + gzip.compress(TEXT[10:], mtime=0),
        b"\x50\x2a\x4d\x18\0\0\0\0" + pa.compress(TEXT, "zstd", asbytes=True),
    ],
    ids=["bzip2 -1", "bzip2 -6", "bzip2 -9", "xz", "gzip in members", "pzstd"],
)
def test_compressions(save, read, content):
    assert read(save(content)) == TABLE


@pytest.mark.parametrize(
    ("cell", "encoding"),
    [
        *((cell, "cp1252") for cell in ["tea £", "£ only", "Muñoz", "€ only", "Tromsø", "it’s"]),
        ("Москва и Казань", "cp1251"),
        ("明日の会議は東京で行われます", "cp932"),
        ("é", "utf-16"),
    ],
)
def test_an_encoding_is_found_and_named(save, read, cell, encoding):
    path = save(("item,n\n" + "".join(f"{cell},{n}\ncake,7\n" for n in range(20))).encode(encoding))
    with pytest.warns(DataWarning, match=f"is read as {encoding}"):
        assert read(path)["item"][0] == cell


@pytest.mark.filterwarnings("error")
def test_an_encoding_that_is_given_or_usual_draws_no_warning(save, read):
    assert read(save("a,n\nŁódź,1\n".encode("cp1250")), encoding="cp1250")["a"] == ["Łódź"]
    assert read(save("a,n\n\x1b[31m£\x07,1\n"))["a"] == ["\x1b[31m£\x07"]


def test_half_an_emoji_in_json_lines(save, read):
    cells = [r"cut \ud83d", r"\ude00 start", r"whole \ud83d\ude00", r"plain \\ud83d"]
    path = save("".join(f'{{"x": "{cell}"}}\n' for cell in cells))
    assert read(path)["x"] == ["cut \ufffd", "\ufffd start", "whole 😀", r"plain \ud83d"]


@pytest.mark.parametrize("path", ["space-separated/plants.txt", "arff/plants.arff", "stata/plants.dta"])
def test_published_tables(path):
    model = po.NaiveBayes().fit(CASES / path, "kind")
    assert model.feature_names_in_.tolist() == ["length", "width", "shade"]
    assert model.class_count_.tolist() == [20, 20]


def test_arff_is_read_as_scipy_reads_it(read):
    expected = pd.DataFrame(arff.loadarff(CASES / "arff/plants.arff")[0])
    expected = expected.map(lambda cell: cell.decode() if isinstance(cell, bytes) else cell).replace(
        "?", None
    )
    assert read(CASES / "arff/plants.arff") == lists(expected)


ARFF_HEADER = """% a comment
@RELATION 'my data'
@ATTRIBUTE 'word count' NUMERIC
@attribute note string
@attribute seen date "yyyy-MM-dd"
@attribute grade{'top class', 1,2}
@DATA
"""


def test_arff_with_tabs_for_commas(save, read):
    assert read(save("@relation r\r@attribute x real\r@attribute y {a,b}\r@data\r1.5\ta\r2.5 b\r")) == TABLE


def test_arff_with_strings_comments_and_sparse_rows(save, read):
    rows = [
        r"1, 'it\'s 5% off, \"now\"', 2024-01-31, 1 % remark",
        "% comment",
        '?,"x",?,?',
        "{1 'a, b'}",
        "{0 7, 3 2}",
    ]
    files = Files(save(ARFF_HEADER + "\n".join(rows)))
    assert files.declared_categories == ("grade",)
    assert read(files) == {
        "word count": [1, None, 0, 7],
        "note": ['it\'s 5% off, "now"', "x", "a, b", None],
        "seen": [datetime(2024, 1, 31), None, None, None],
        "grade": ["1", None, "top class", "2"],
    }


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (ARFF_HEADER + "% comment\n1,a\n", "line 9 ends before column 'seen'"),
        (ARFF_HEADER + "{9 1}\n", "line 8 goes on past"),
        ("@relation r\n@attribute bag relational\n@data\n", "line 2 is not an attribute"),
        ("@relation r\n@attribute x numeric\n", "no line @data"),
        ("1 1:0.5\n\n0 1:x\n", "line 3 is not one label"),
        ("1,2 1:0.5\n", "line 1 is not one label"),
        ("__label__a one\n__label__a __label__b two\n", "line 2 has several labels"),
        (b"<stata_dta><header>", "as a file of Stata"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(range(256)), "none of the formats"),
    ],
)
def test_refusals(save, read, content, message):
    with pytest.raises(DataError, match=message):
        read(save(content))


@pytest.mark.usefixtures("small_chunks")
def test_libsvm_is_read_as_scikit_learn_reads_it(tmp_path, read):
    random = np.random.default_rng(0)
    X = random.normal(size=(60, 12)) * (random.random((60, 12)) < 0.2)
    X[0] = 0
    path = str(tmp_path / "t")
    dump_svmlight_file(X, np.arange(60) % 3, path, comment="made up", query_id=np.arange(60) // 10)
    expected, labels = load_svmlight_file(path, zero_based=True)
    table = pd.DataFrame(read(path))
    assert table.pop("label").tolist() == labels.tolist()
    assert list(table) == [str(index) for index in range(12)]
    assert_allclose(table, expected.toarray())


def test_a_libsvm_file_names_its_target_and_may_lack_a_column(save):
    model = po.NaiveBayes().fit(CASES / "libsvm/plants.svm")
    assert (model.classes_.tolist(), model.class_count_.tolist()) == ([-1, 1], [20, 20])
    expected = model.predict_proba({"1": 9.5, "2": 0, "3": 0})
    assert_allclose(model.predict_proba(save("+1 1:9.5 77:1\n")), expected)


def test_the_limit_on_libsvm_columns(save, monkeypatch):
    monkeypatch.setattr(limits, "LIBSVM_COLUMNS", 2)
    with pytest.raises(LimitError, match="load_svmlight_file"):
        Files(save("1 1:1 2:1 9:1\n"))


def test_fasttext(save, read):
    assert po.NaiveBayes().fit(CASES / "fasttext/messages.train").class_count_.tolist() == [20, 20]
    path = save('__label__a one, "two"\r\n\r\nthree __label__b\r\n__label__a , four\r\nfive\r\n')
    assert read(path) == {"text": ['one, "two"', "three", "four", "five"], "label": ["a", "b", "a", None]}


def test_a_folder_for_each_class_is_read_as_scikit_learn_reads_it(read):
    folder = CASES / "folder-per-class/mail"
    expected = load_files(folder, encoding="utf-8", shuffle=False)
    labels = [expected.target_names[index] for index in expected.target]
    assert read(folder) == {"text": [text.strip() for text in expected.data], "label": labels}
    model = po.NaiveBayes().fit(folder)
    assert model.predict(folder / "ad").tolist() == ["ad"] * 20


def test_what_else_lies_in_a_folder_of_texts(tmp_path, read):
    files = {
        "README": b"about",
        "a/1": "café au lait £5".encode("cp1252"),
        "a/.DS_Store": b"\0",
        "b/2.eml": b"tea",
    }
    for name, content in files.items():
        (tmp_path / "mail" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "mail" / name).write_bytes(content)
    with pytest.warns(DataWarning, match="is read as cp1252"):
        assert read(tmp_path / "mail") == {"text": ["café au lait £5", "tea"], "label": ["a", "b"]}
    with pytest.raises(DataError, match=r"folders within folders.*mail"):
        Files(tmp_path)


SURVEY = pd.DataFrame(
    {
        "age": [31.0, 0, None],
        "vote": pd.Categorical(["no", "yes", None]),
        "town": ["Zürich", "Oslo", "Oslo"],
        "seen": pd.to_datetime(["2024-01-31", "2024-02-01", None]),
    }
)


@pytest.mark.parametrize("version", [114, 118])
def test_stata(tmp_path, read, version):
    SURVEY.to_stata(tmp_path / "t.dta", version=version, convert_dates={"seen": "td"})
    assert read(tmp_path / "t.dta") == lists(SURVEY)
    assert Files(tmp_path / "t.dta").declared_categories == ("vote",)


def test_spss_and_sas(tmp_path, read):
    pyreadstat = pytest.importorskip("pyreadstat")
    coded = SURVEY.assign(vote=[1.0, 2.0, None])
    pyreadstat.write_sav(coded, tmp_path / "t.sav", variable_value_labels={"vote": {1: "no", 2: "yes"}})
    assert read(tmp_path / "t.sav") == lists(SURVEY)
    plain = pd.DataFrame(
        {"AGE": SURVEY["age"], "TOWN": ["Newcastle upon Tyne", "Oslo", "Ely"], "SIZE": [1.5, 2, 3]}
    )
    pyreadstat.write_xport(plain, tmp_path / "t.xpt", file_format_version=5)
    assert read(tmp_path / "t.xpt") == lists(plain)


def test_spss_without_its_extra_names_it(save, monkeypatch):
    monkeypatch.setattr("posteriori.data.files.statistical.find_spec", lambda name: None)
    with pytest.raises(DataError, match="extra 'spss'"):
        Files(save(b"$FL2@(#) SPSS DATA FILE"))


@pytest.mark.parametrize("pattern", ["", "**/*.parquet"])
def test_the_folders_of_a_parquet_table_are_columns(tmp_path, read, pattern):
    table = {
        "x": [1, 2, 3],
        "year": [2023, 2024, 2024],
        "shop": ["007", "7", "a/b c"],
        "day": [date(2024, 1, 2), date(2024, 1, 3), None],
    }
    folder = tmp_path / "run=1" / "sales"
    pq.write_to_dataset(pa.table(table), folder, partition_cols=["year", "shop", "day"])
    (folder / "_SUCCESS").touch()
    assert read(folder / pattern) == table


@pytest.mark.parametrize("name", [None, "when", "__null_dask_index__"])
def test_a_stored_index_is_no_predictor(tmp_path, name):
    frame = pd.DataFrame({"x": [1.0, 2, 4, 7], "y": list("aabb")}, pd.Index([3, 9, 10, 40], name=name))
    frame.to_parquet(tmp_path / "t.parquet")
    assert po.NaiveBayes().fit(tmp_path / "t.parquet", "y").feature_names_in_.tolist() == ["x"]


def test_the_far_dates_of_spark(tmp_path, read):
    table = {"until": [datetime(9999, 12, 31), datetime(1500, 1, 1)]}
    pq.write_table(pa.table(table), tmp_path / "t", use_deprecated_int96_timestamps=True, store_schema=False)
    assert read(tmp_path / "t") == table


@pytest.mark.parametrize(("name", "separator"), [("t.tab", "\t"), ("t.csv", ",")])
def test_orange_files_as_orange_writes_them(save, read, name, separator):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows(
        [
            ["weights", "y", "size", "note"],
            ["continuous", "a b", '5"\\ disk 3"\\ disk', "string"],
            ["weight", "class", "", "meta"],
            [100, "a", '5" disk', "one\ntwo"],
            [1, "b", '3" disk', "ok"],
            [2, "b", "nan", "ok"],
        ]
    )
    path = save(text.getvalue(), name)
    assert read(path) == {"y": ["a", "b", "b"], "size": ['5" disk', '3" disk', None]}
    assert po.NaiveBayes().fit(path).class_count_.tolist() == [100, 3]


@pytest.mark.parametrize("tags", ["cD", "Dc"])
def test_orange_tags_in_either_order(save, tags):
    files = Files(save(bz2.compress(f"C#x\t{tags}#y\n1\ta\n".encode()), "t.tab.bz2"))
    assert (files.names, files.target) == (("x", "y"), "y")


def workbook(fill):
    content = io.BytesIO()
    with xlsxwriter.Workbook(content) as book:
        book.add_worksheet("notes").write(0, 0, "About the data")
        fill(book.add_worksheet("data"))
    return content


@pytest.mark.parametrize("error", ["#DIV/0!", "#SPILL!", "#CALC!", "#GETTING_DATA"])
def test_error_cells_are_missing(save, read, error):
    def fill(sheet):
        sheet.write_column(0, 0, ["x", 1.5, None, 2.5])
        sheet.write_column(0, 1, ["y", "a", "b", "#SPILL!"])
        sheet.write_formula(2, 0, "=1/0", None, "#DIV/0!")

    changed = io.BytesIO()
    with zipfile.ZipFile(workbook(fill)) as written, zipfile.ZipFile(changed, "w") as archive:
        for member in written.namelist():
            archive.writestr(member, written.read(member).replace(b"#DIV/0!", error.encode()))
    assert read(save(changed.getvalue())) == {"x": [1.5, None, 2.5], "y": ["a", "b", "#SPILL!"]}


def test_a_merged_cell_belongs_to_each_of_its_rows(save, read):
    def fill(sheet):
        sheet.merge_range("C1:E1", "Sales by region")
        sheet.merge_range("C2:C3", "region")
        sheet.merge_range("D2:E2", "Figures")
        sheet.write_row("D3", ["x", "n"])
        sheet.merge_range("C4:C5", "north")
        sheet.merge_range("C6:C7", "south")
        sheet.write_column("D4", [1.5, 2.5, 3.5, 4.5])
        sheet.merge_range("E4:E7", 7)

    expected = {"region": ["north", "north", "south", "south"], "x": [1.5, 2.5, 3.5, 4.5], "n": [7] * 4}
    assert read(save(workbook(fill).getvalue())) == expected


@pytest.mark.parametrize(
    "suffix", ["csv", "float.csv", "txt", "xlsx", "jsonl", "parquet", "dta", "arff", "svm"]
)
def test_a_number_may_stand_for_missing_in_every_format(tmp_path, suffix):
    frame = pd.DataFrame({"1": [49, 51, -999, 59, 61, -999], "label": [0, 0, 0, 1, 1, 1]})
    path = tmp_path / f"t.{suffix}"
    rows = frame.to_csv(index=False, header=False)
    writers = {
        "csv": lambda: frame.to_csv(path, index=False),
        "float.csv": lambda: frame.astype({"1": float}).to_csv(path, index=False),
        "txt": lambda: frame.to_string(path, index=False),
        "xlsx": lambda: frame.to_excel(path, index=False),
        "jsonl": lambda: frame.to_json(path, orient="records", lines=True),
        "parquet": lambda: frame.to_parquet(path),
        "dta": lambda: frame.rename(columns={"1": "x"}).to_stata(path, write_index=False),
        "arff": lambda: path.write_text(
            f"@relation r\n@attribute x real\n@attribute label real\n@data\n{rows}"
        ),
        "svm": lambda: dump_svmlight_file(frame[["1"]], frame["label"], str(path)),
    }
    writers[suffix]()
    model = po.NaiveBayes().fit(Files(path, ReadOptions(missing=[-999])), "label")
    assert model.tables_[model.feature_names_in_[0]]["mean"].tolist() == [50, 60]


def test_strings_of_a_parquet_file_that_are_not_utf8_are_refused(tmp_path, read):
    pq.write_table(pa.table({"x": pa.array([b"caf\xe9"]).view(pa.string())}), tmp_path / "t.parquet")
    with pytest.raises(DataError, match=r"Cannot read.*UTF8"):
        read(tmp_path / "t.parquet")


def test_libsvm_files_share_their_columns(save, read):
    files = Files([save("0 1:5\n", "first.svm"), save("1 2:7\n", "second.svm")])
    assert read(files) == {"1": [5, 0], "2": [0, 7], "label": [0, 1]}


def test_a_time_of_day_in_a_workbook_is_as_in_a_csv_file(save, read):
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"default_date_format": "hh:mm"}) as book:
        book.add_worksheet().write_column(0, 0, ["at", time(6), time(18, 30)])
    assert read(save(content.getvalue())) == read(save("at\n06:00\n18:30\n"))
