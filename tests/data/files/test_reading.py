import bz2
import gzip
import io
import json
import os
import pickle
from datetime import datetime
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
from parsed import kinds_of

from posteriori.data.files import Files, find_column
from posteriori.data.files.delimited import Delimited
from posteriori.data.sources.opening import open_source
from posteriori.data.sources.source import Request
from posteriori.runtime import limits
from posteriori.runtime.errors import DataError, DataWarning, LimitError
from posteriori.runtime.kinds import Kind

CLEAN = "size,city,ok\n1.5,Zürich,yes\n1200.25,NA,no\n,Genève,no\n"
TABLE = {"size": [1.5, 1200.25, None], "city": ["Zürich", "NA", "Genève"], "ok": ["yes", "no", "no"]}
SAVED = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";").replace(".", ",").replace("1200", "1.200"),
    "tabs": CLEAN.replace(",", "\t"),
    "sep line": "sep=:\n" + CLEAN.replace(",", ":"),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "cp1252": CLEAN.encode("cp1252"),
    "combining accents": CLEAN.replace("ü", "u\u0308"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "title": "Loans, 2024\n\n" + CLEAN,
    "padded title": "Loans,,\n,,\n" + CLEAN,
    "empty lines": CLEAN.replace("yes\n", "yes\n \n\n"),
    "empty columns": CLEAN.replace(",", ",,").replace("\n", ",,\n"),
    "spaces": CLEAN.replace(",", " , ").replace("NA", '"NA"'),
    "thousands": CLEAN.replace("1200.25", '"1,200.25"'),
    "missing mark": CLEAN.replace("\n,", "\n#N/A,"),
    "row names": "".join(f'"{n or ""}",{line}\n' for n, line in enumerate(CLEAN.splitlines())),
    "gzip": gzip.compress(CLEAN.encode(), mtime=0),
    "bzip2": bz2.compress(CLEAN.encode()),
    "json lines": "\n".join(json.dumps({name: TABLE[name][row] for name in TABLE}) for row in range(3)),
}


@pytest.mark.filterwarnings("ignore:.*is not UTF-8, and is read as")
@pytest.mark.parametrize("way", SAVED)
def test_every_way_of_saving_gives_the_same_table(save, read, way):
    assert read(save(SAVED[way], "d[1].csv")) == TABLE


DAYS = [datetime(2024, 1, 31), datetime(2024, 2, 1)]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["007", "12"], ["007", "12"]),
        (["+1", "-1"], ["+1", "-1"]),
        (["9007199254740993", "1"], ["9007199254740993", "1"]),
        (["TRUE", "false", "NA"], [True, False, None]),
        (["None", "NA", ""], ["None", "NA", None]),
        (["2", "4", "5more", "5more", "2"], ["2", "4", "5more", "5more", "2"]),
        (["$1,200.50", "−3", "50%"], [1200.5, -3, 0.5]),
        (["(1,200.50)", "3.5-", "2"], [-1200.5, -3.5, 2]),
        (["(1)", "(2)"], ["(1)", "(2)"]),
        (["9007199254740992", "1"], [2**53, 1]),
        (["1,234", "1,5"], [1.234, 1.5]),
        (["2024-01-31", "2024-02-01"], DAYS),
        (["31/01/2024", "01/02/2024"], DAYS),
        (["1/31/24", "2/1/24 12:00 AM"], DAYS),
        (["31 Jan 2024", "February 1, 2024"], DAYS),
        (["2024-01-31T01:00+01:00", "2024-02-01"], DAYS),
    ],
)
def test_spellings(save, read, cells, values):
    assert read(save("x\ty\n" + "".join(f"{cell}\ta\n" for cell in cells)))["x"] == values


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("x,y\n1,a\n\n2,b\noops,c\n", r"t.csv, line 5, column 'x': 'oops' is not a number"),
        ('x,y\n1,"a\nb"\n2\n3,c\n', "line 4 ends before column 'y'"),
        ("x,y\n1,a,b\n2,a\n3,a\n", "line 2 goes on past"),
        ('x,y\n"1,234",a\n', "line 2, column 'x'.*ReadOptions\\(decimal"),
        ("x;y\n1.234;a\n", "line 2, column 'x'.*ReadOptions\\(decimal"),
        ("x,y\n01/02/2024,a\n", "line 2, column 'x'.*day_first=True"),
        ('x,y\n1,a\n2,"b\n3,c\n', "line 3 opens a quote"),
        ('y\tx\na\t"one\nb\ttwo"\n', "line 2 opens a quote that joins 2 lines.*quotes=False"),
        ('{"x": 1}\n{"x": 2} {"x": 3}\n\n', "line 2 is not a JSON object"),
        ("x,x\n1,2\n", "two columns named 'x'"),
        ("1.5,a\n2.5,a\n", "header=False"),
        ("", "is empty"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "Cannot read"),
        (b"PK\x03\x04 broken", "as a workbook"),
        ('{"x": 1}\n{"x"\n', "line 2 is not a JSON object"),
    ],
)
def test_refusals(save, read, content, message):
    with pytest.raises(DataError, match=message):
        read(save(content))


def test_options_settle_ambiguity(save, read):
    path = save("x;day\n1,234;01/02/2024\n")
    assert read(path, decimal=".", day_first=True) == {"x": [1234], "day": DAYS[1:]}


def test_columns_are_read_as_asked_and_kept_as_written(save, read):
    files = Files(save("n,ok,x\n10,Yes, 1.50\n7,0,NA\n"))
    kinds = {"n": Kind.STRING, "ok": Kind.BOOLEAN, "x": Kind.NUMBER}
    (chunk,) = open_source(files).batches(Request(list(kinds), kinds, kept=["x"]))
    assert read(files, kinds) == {"n": ["10", "7"], "ok": [True, False], "x": [1.5, None]}
    assert chunk.kept.to_pydict() == {"x": [" 1.50", "NA"]}


@pytest.mark.usefixtures("small_chunks")
def test_what_first_appears_far_down(save, read):
    table = read(save("n;late;day;none\n" + "1;;01/02/2024;\n" * 200 + "2;3,5;31/01/2024;\n"))
    assert [column[-1] for column in table.values()] == [2, 3.5, DAYS[0], None]
    assert table["day"][0] == DAYS[1]
    assert read(save("n;y\n" + "1;a\n" * 200 + "1,5;a\n"))["n"][-1] == 1.5


@pytest.mark.usefixtures("small_chunks")
@pytest.mark.parametrize("code", ["007", "9007199254740993"])
@pytest.mark.parametrize("row", ["{},a\n", '"{}";a\n', '{{"n": "{}"}}\n'])
def test_a_code_far_below_numbers_is_named(save, read, code, row):
    header = "" if row.startswith("{{") else f"n{row[-3]}y\n"
    path = save(header + row.format(12) * 200 + row.format(code))
    with pytest.raises(DataError, match=rf"line 20[12], column 'n': '{code}'.*types=.*string"):
        read(path)
    assert read(path, types={"N": "string"})["n"][-2:] == ["12", code]
    assert read(path, types={"n": "number"})["n"][-1] == float(code)
    assert read(path, {"n": Kind.NUMBER})["n"][-1] == float(code)  # as for a fitted model


@pytest.mark.parametrize("rows", [3, 400])
@pytest.mark.usefixtures("small_chunks")
def test_a_totals_row_is_not_data(save, read, rows):
    path = save("firm;x;y\n" + "a;1,5;b\n" * rows + f"Total;{1.5 * rows};\n;;\n".replace(".", ","))
    with pytest.warns(DataWarning, match=f"line {rows + 2} holds totals"):
        assert read(path)["x"] == [1.5] * rows
    with pytest.warns(DataWarning, match="holds totals"):
        assert sum(len(read(part)["x"]) for part in open_source(path).parts()) == rows


@pytest.mark.parametrize("last", ["Total,20,", "Total,70,b", "Other,70,"])
def test_a_row_that_only_resembles_totals_is_data(save, read, last):
    assert len(read(save(f"firm,x,y\nShell,30,a\nEni,40,a\n{last}\n"))["x"]) == 3


def test_quotes_in_raw_tab_separated_text_join_no_rows(save, read):
    texts = ['"So it goes', "plain", 'he wrote"', 'a 5" disk']
    path = save("y\tx\n" + "".join(f"a\t{text}\n" for text in texts))
    assert read(path)["x"] == texts
    path = save("y\tx\n" + "".join(f"a\t{text}\n" for text in texts[:3]))
    assert read(path, quotes=False)["x"] == texts[:3]
    assert read(path, quotes=True)["x"] == ["So it goes\na\tplain\na\the wrote"]


def test_day_numbers_are_not_taken_for_dates(save, read):
    with pytest.raises(DataError, match=r"line 2.*'45493'.*day numbers"):
        read(save("day,y\n45493,a\n"), {"day": Kind.DATE})


@pytest.mark.usefixtures("small_chunks")
def test_columns_that_start_blank_share_their_passes(save, read, monkeypatch):
    requests, batches = [], Delimited.batches
    monkeypatch.setattr(Delimited, "batches", lambda *call: requests.append(call[1]) or batches(*call))
    table = read(save("n,a,b,c,d\n" + "1,,,,\n" * 100 + "1,2,3,4,5\n"))
    assert [column[-1] for column in table.values()] == [1, 2, 3, 4, 5]
    assert [len(request.names) for request in requests] == [5, 4, 4, 5]


def test_a_late_accent_in_another_encoding_is_named(save, read):
    path = save(("x,y\n" + "1,abcdefgh\n" * 20_000 + "2,é\n").encode("cp1252"))
    with pytest.raises(DataError, match=r"line 20002.*encoding='cp1252'"):
        read(path)
    assert read(path, encoding="cp1252")["y"][-1] == "é"


@pytest.mark.usefixtures("small_chunks")
@pytest.mark.parametrize(("cell", "value"), [("a", "a"), ('"a\n""b"', 'a\n"b'), ('5" disk', '5" disk')])
def test_chunks_and_parts_hold_every_row_once(save, read, cell, value):
    files = Files(save("x,y\r\n" + "".join(f"{n},{cell}\r\n" for n in range(400))))
    assert read(files) == {"x": list(range(400)), "y": [value] * 400}
    parts = pickle.loads(pickle.dumps(open_source(files).parts()))
    assert len(parts) > 2
    assert [x for part in parts for x in read(part)["x"]] == list(range(400))


@pytest.mark.usefixtures("small_chunks")
def test_line_limit(save, read, monkeypatch):
    monkeypatch.setattr(limits, "LINE_BYTES", 1000)
    with pytest.raises(LimitError, match="line 102"):
        read(save("x,y\n" + "1,a\n" * 100 + "2," + "b" * 5000 + "\n"))


def test_several_files_match_by_name(save, read):
    save("x,y\n,a\n", "part1.csv")
    last = save("y;x\nb;2,5\n", "part2.csv")
    assert read(last.with_name("part*.csv")) == {"x": [None, 2.5], "y": ["a", "b"]}


def test_standard_input_can_be_read_twice(read, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(CLEAN.encode())))
    files = Files("-")
    assert read(files) == read(files) == TABLE


@pytest.mark.usefixtures("small_chunks")
def test_json_values_may_change_type_and_keys_may_come_late(save, read):
    usual = '{"n": 1, "ok": true, "day": "2024-01-31", "code": 10, "deep": null}\n'
    odd = '\n{"n": "2.5", "ok": "false", "code": 1.50, "late": "é", "deep": %s}\n' % ("[" * 300 + "]" * 300)
    files = Files(save(usual * 50 + odd + usual))
    assert list(kinds_of(files).values()) == [
        Kind.NUMBER,
        Kind.BOOLEAN,
        Kind.DATE,
        Kind.NUMBER,
        Kind.OTHER,
        Kind.STRING,
    ]
    kinds = {"n": Kind.NUMBER, "ok": Kind.BOOLEAN, "day": Kind.DATE, "code": Kind.STRING, "late": Kind.STRING}
    rows = list(zip(*read(files, kinds).values(), strict=True))
    plain = (1, True, DAYS[0], "10", None)
    assert rows == [plain] * 50 + [(2.5, False, None, "1.50", "é"), plain]


def test_parquet(tmp_path, read):
    table = pa.table({"n": [10, None], "c": pa.array(["007", "1"]).dictionary_encode(), "l": [[1], []]})
    pq.write_table(table, tmp_path / "t.parquet", row_group_size=1)
    files = Files(tmp_path / "t.parquet")
    assert kinds_of(files) == {"n": Kind.NUMBER, "c": Kind.STRING, "l": Kind.OTHER}
    assert files.declared_categories == ("c",)
    assert read(files, {"n": Kind.STRING, "c": Kind.NUMBER}) == {"n": ["10", None], "c": [7, 1]}


def test_workbook(tmp_path, read):
    rows = [["Title"], [], ["x", "code", "n"], [1.25e-12, "007", 1], [], ["NA", "1", 2], [2, "2", "oops"]]
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        sheet = book.add_worksheet()
        for number, row in enumerate(rows, 1):
            sheet.write_row(number, 1, row)
    files = Files(tmp_path / "t.xlsx")
    assert kinds_of(files) == {"x": Kind.NUMBER, "code": Kind.STRING, "n": Kind.NUMBER}
    assert read(files, {"x": Kind.NUMBER}) == {"x": [1.25e-12, None, None, 2]}
    with pytest.raises(DataError, match="row 8, column 'n'"):
        read(files)


def test_a_workbook_with_totals_and_a_stray_cell(tmp_path, read):
    def write(stray):
        with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
            sheet = book.add_worksheet()
            for number, row in enumerate([["id", "x"], [1, 2], [2, 3], ["Total", 5]]):
                sheet.write_row(number, 0, row)
            sheet.write("XFD1000000", stray, book.add_format({"bold": True}))
        return tmp_path / "t.xlsx"

    with pytest.warns(DataWarning, match="row 4 holds totals"):
        assert read(write(None)) == {"id": [1, 2], "x": [2, 3]}
    with pytest.raises(LimitError, match="stray cell"):
        read(write("x"))


@pytest.mark.parametrize(
    "header", ["x\tskip\tid\ty\nc\td\tstring\t0 1\n\ti\t\tclass\n", "C#x\ti#skip\tmS#id\tcD#y\n"]
)
def test_tab(save, read, header):
    files = Files(save(header + '1.5\ta\t"b\t0\n| comment\n\n~\ta\tb\t?\n2\n', "t.tab"))
    assert (files.target, files.metas, files.declared_categories) == ("y", ("id",), ("y",))
    assert read(files) == {"x": [1.5, None, 2], "y": ["0", None, None]}


@pytest.mark.skipif("POSTERIORI_REFERENCE_DATA" not in os.environ, reason="needs Orange's files")
def test_orange_files(read):
    folder = Path(os.environ["POSTERIORI_REFERENCE_DATA"])
    for name, facts in json.loads((folder / "reference/orange2.json").read_text())["files"].items():
        files = Files(folder / "data" / f"{name}.tab")
        table = read(files)
        labels = table.pop(facts["class_name"])
        assert files.target == facts["class_name"]
        assert (len(labels), set(labels)) == (facts["n_rows"], set(facts["classes"]))
        assert list(table) == [feature["name"] for feature in facts["features"]]
        assert sum(column.count(None) for column in table.values()) == facts["n_missing_cells"]


def test_find_column():
    assert find_column(" label", ["x", "Label"]) == "Label"
    assert find_column("Label", ["LABEL", "Label"]) == "Label"
    assert find_column("label", ["LABEL", "Label"]) is None
